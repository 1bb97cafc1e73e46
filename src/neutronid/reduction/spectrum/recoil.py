"""The recoil spectrum of one or more channels, and the number of neutrons that it stands for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neutronid.core import binning
from neutronid.core.arrays import Bools, Floats
from neutronid.core.detector.bands import CutQuality
from neutronid.core.detector.calibration import Resolution
from neutronid.core.detector.layout import Channel
from neutronid.core.errors import FitError, MissingFactError
from neutronid.core.flags import Flag
from neutronid.core.spectra import LEAKAGE_ERROR, NeutronCount, Spectrum
from neutronid.psd.classifiers.apply import classifier_quality
from neutronid.pulses.measuring import PulseMeter
from neutronid.reduction.spectrum import tally as rows
from neutronid.reduction.spectrum.pooling import upper_limits_mevee
from neutronid.reduction.spectrum.tally import RECOIL_EDGES_MEVEE, Tally
from neutronid.reduction.spectrum.usable import highest_light_mevee, unspoilt_mevee, usable_bins

RECOIL_CENTRES_MEVEE = binning.centres(RECOIL_EDGES_MEVEE)
_MIN_USABLE_BINS = 3
"""Fewer bins have no shape to fit. This is a judgement."""
_LEAST_TOP_MEVEE = 0.4
"""A band that stops below this holds under half of the light range of D-D neutrons, and lies
where gammas leak most."""
_PAIRED_LOG_WIDTH = 0.3
"""The sigma in log light that smooths the paired share, trading noise against detail. This is a
judgement."""
_PILE_UP_LOG_WIDTH = 0.15
"""The same for the leakage that pile-up is expected to give."""
_NO_USABLE_RANGE = (
    "no stretch of the spectrum is above the trigger threshold, below clipping, and has "
    "neutrons apart from gammas; check the energy scale and the gates"
)
LOWEST_MEVEE = 0.2
"""The light from which neutrons are counted. Lower down, most cells cannot tell them. This is a
judgement."""
_LEAST_ACCEPTANCE = 0.15
"""A smaller acceptance would multiply a bin's counts and noise by more than 7. This is a
judgement."""
_LOSS_ERROR = 0.25
"""Relative, of the neutrons that fail the cuts. All bins share it, as they do the leakage's. This
is a judgement."""


@dataclass(frozen=True, eq=False)
class ChannelRecoil:
    """One channel's share of a recoil spectrum, with what is known of its PSD cut."""

    tally: Tally
    quality: CutQuality
    """At `RECOIL_CENTRES_MEVEE`."""
    resolution: Resolution | None
    unresolved_pile_up: float
    """Pairs of pulses too close to be seen as two, for each pair that is flagged."""
    limit_mevee: float | None = None
    """The upper limit that stands against the other channels, if there are others."""

    @cached_property
    def usable(self) -> Bools:
        """Whether each bin may be fitted."""
        return usable_bins(self.tally, self.quality, self.limit_mevee)

    @property
    def whole_below_mevee(self) -> float:
        """The light up to which every pulse is recorded whole, whatever PSD makes of it."""
        return unspoilt_mevee(self.tally, self.quality, self.limit_mevee)[1]

    @property
    def acceptance(self) -> Floats:
        """The share of neutrons that pass all cuts, in each bin.

        Pile-up and badly placed records take neutrons of every size alike.
        """
        by_flags = self.tally.by_flags
        lost = by_flags[Flag.PILE_UP] + by_flags[Flag.GATE_OUTSIDE_RECORD]
        lost += by_flags[Flag.BEYOND_BANDS]
        return np.asarray(self.quality.acceptance * by_flags[0] / (by_flags[0] + lost))

    @property
    def leakage(self) -> Floats:
        """The gammas that are expected to pass for neutrons, in each bin."""
        recoil, quality = self.tally.recoil, self.quality
        gamma_share = 1 - self.tally.neutrons / self.tally.classified
        pile_up = (
            recoil[rows.PILE_UP] * self.unresolved_pile_up * gamma_share
            + recoil[rows.BEYOND_BANDS] * quality.leakage_per_stray
        )
        # An expectation, which must not spike wherever one stray event happened to fall.
        pile_up = smoothed(pile_up, RECOIL_CENTRES_MEVEE, _PILE_UP_LOG_WIDTH)
        return np.asarray(pile_up + recoil[rows.GAMMA] * quality.leakage_per_gamma)


def channel_recoil(channel: Channel, tally: Tally, sample_ns: float | None) -> ChannelRecoil:
    """Return a channel's share of the recoil spectrum, or raise the reason why it has none.

    Parameters
    ----------
    channel
        The fitted channel.
    tally
        The histograms of the channel's events.
    sample_ns
        The sample period, for waveforms.
    """
    if not tally.by_flags[0]:
        raise FitError("none of its events could be measured")
    if not tally.classified:
        raise MissingFactError(
            "the list has no PSD value to tell neutrons from gammas by; name its column with "
            "--column psd=NAME, or give --neutrons-only if it holds no gammas"
        )
    if not tally.fine.any():
        raise MissingFactError(
            f"the energy scale of {channel.label} is unknown; give a check-source run with "
            "--calibration NUCLIDE=PATH, or a calibrated --detector. For a CoMPASS list without "
            "waveforms, a known scale will do: --convert light_mevee=SCALE[:OFFSET]"
        )
    calibration, size = channel.calibration, RECOIL_CENTRES_MEVEE
    if channel.bands and channel.bands.axis == "charge":
        # From the events, since a list that has both columns comes with no calibration.
        offset_mevee = calibration.offset_mevee if calibration else 0.0
        scale = tally.charge / (tally.light_mevee - offset_mevee * tally.by_flags[0])
        size = (size - offset_mevee) * scale
    quality = CutQuality.perfect(len(size))
    if channel.bands:
        quality = classifier_quality(channel.classifier, channel.bands, size, RECOIL_CENTRES_MEVEE)
    meter = PulseMeter.of(channel, sample_ns)
    resolution = calibration.resolution if calibration else None
    recoil = ChannelRecoil(tally, quality, resolution, meter.unresolved_pile_up if meter else 0.0)
    if recoil.usable.sum() < _MIN_USABLE_BINS:
        raise FitError(_NO_USABLE_RANGE)
    return recoil


def with_checked_limits(channels: Sequence[ChannelRecoil]) -> Sequence[ChannelRecoil]:
    """Return some channels, each with the upper limit that stands against the others.

    Parameters
    ----------
    channels
        Those that are counted together.
    """
    if len(channels) < 2:
        return channels
    limits = upper_limits_mevee([c.tally for c in channels], [c.quality for c in channels])
    return [replace(c, limit_mevee=top) for c, top in zip(channels, limits, strict=True)]


def recoil_spectrum(channels: Sequence[ChannelRecoil], live_time_s: float | None) -> Spectrum:
    """Return the summed spectrum of some channels, which is usable where all of them are.

    Parameters
    ----------
    channels
        The channels to add up.
    live_time_s
        The live time, if it is known.
    """
    channels = with_checked_limits(channels)
    fine = np.sum([channel.tally.fine for channel in channels], axis=(0, 1))
    reach_mevee = highest_light_mevee(fine)
    usable = np.flatnonzero(
        np.all([channel.usable for channel in channels], axis=0)
        & (RECOIL_EDGES_MEVEE[1:] <= reach_mevee)
    )
    if len(usable) < _MIN_USABLE_BINS:
        raise FitError(_NO_USABLE_RANGE)
    recoil = np.sum([channel.tally.recoil for channel in channels], axis=0).astype(np.float64)
    weights = [float(channel.tally.neutrons + 1) for channel in channels]
    acceptance = np.average([channel.acceptance for channel in channels], 0, weights)
    shown = slice(max(usable[-1], *np.flatnonzero(recoil[rows.NEUTRON])[-1:], 0) + 1)
    low_mevee, high_mevee = RECOIL_EDGES_MEVEE[[usable[0], usable[-1] + 1]].tolist()
    is_cut_short = high_mevee < _LEAST_TOP_MEVEE
    return Spectrum(
        edges=RECOIL_EDGES_MEVEE[: shown.stop + 1],
        counts=recoil[rows.NEUTRON, shown],
        live_time_s=live_time_s,
        acceptance=acceptance[shown].round(6),
        gamma_leakage=np.sum([channel.leakage for channel in channels], axis=0)[shown].round(6),
        gamma_counts=recoil[rows.GAMMA, shown],
        usable_band=(low_mevee, high_mevee),
        blind_spots=(f"pulses were recorded whole only up to {high_mevee:g} MeVee",) * is_cut_short,
        resolution=_mean_resolution(channels, weights),
    )


def without_paired(spectrum: Spectrum, paired: Floats) -> Spectrum:
    """Return a recoil spectrum less the hits that time of flight holds, so none is fitted twice.

    They go into the acceptance, so that recoil templates hold as they are. The paired share is
    smooth, and carries no bin's noise.

    Parameters
    ----------
    spectrum
        The recoil spectrum of all hits.
    paired
        The hits to leave out, in the bins of `RECOIL_EDGES_MEVEE`.
    """
    bins = len(spectrum.counts)
    centres, paired = RECOIL_CENTRES_MEVEE[:bins], np.minimum(paired[:bins], spectrum.counts)
    # Dimmer hits cannot be paired at all, and must not blur that step.
    pairable = np.cumsum(paired) > 0
    part, whole = (
        smoothed(counts * pairable, centres, _PAIRED_LOG_WIDTH)
        for counts in (paired, spectrum.counts)
    )
    left = 1 - pairable * part / (whole + 1e-9)
    acceptance = left if spectrum.acceptance is None else left * spectrum.acceptance
    return replace(spectrum, counts=spectrum.counts - paired, acceptance=acceptance.round(6))


def smoothed(counts: Floats, centres: Floats, log_width: float) -> Floats:
    """Return a histogram with each bin's counts spread by a Gaussian in the logarithm.

    Parameters
    ----------
    counts, centres
        The histogram, whose bins are equally wide and have positive centres.
    log_width
        The Gaussian's sigma, in the natural logarithm of ``centres``.
    """
    kernel = np.exp(-0.5 * (np.log(centres / centres[:, None]) / log_width) ** 2) / centres
    return np.asarray(counts @ (kernel / kernel.sum(axis=1, keepdims=True)))


def _mean_resolution(channels: Sequence[ChannelRecoil], weights: list[float]) -> Resolution | None:
    terms = [(r.alpha, r.beta, r.gamma) for channel in channels if (r := channel.resolution)]
    if len(terms) < len(channels):
        return None
    alpha, beta, gamma = np.sqrt(np.average(np.square(terms), 0, weights))
    return Resolution(alpha=alpha, beta=beta, gamma=gamma)


def count_neutrons(spectrum: Spectrum) -> NeutronCount | None:
    """Return how many neutrons a spectrum stands for, or None if it does not say enough.

    The count is the sum of ``(counts - leakage) / acceptance`` from `LOWEST_MEVEE`, or from where
    the cut lets enough neutrons through.

    Parameters
    ----------
    spectrum
        A recoil spectrum, with its acceptance and gamma leakage.
    """
    if spectrum.acceptance is None or spectrum.gamma_leakage is None:
        return None
    is_dim = spectrum.edges[:-1] < LOWEST_MEVEE - 1e-9
    is_blind = is_dim | (spectrum.acceptance < _LEAST_ACCEPTANCE)
    if is_blind[-1]:
        return None
    first = int(np.flatnonzero(is_blind).max(initial=-1)) + 1
    acceptance = spectrum.acceptance[first:]
    counts = spectrum.counts[first:] / acceptance
    leaked = spectrum.gamma_leakage[first:] / acceptance
    neutrons = counts - leaked
    variance = (np.maximum(counts, leaked) / acceptance).sum() + 1
    loss_error = _LOSS_ERROR * neutrons @ (1 - acceptance)
    error = float(np.sqrt(variance + ((LEAKAGE_ERROR * leaked.sum()) ** 2 + loss_error**2)))
    above_mevee = float(spectrum.edges[first])
    return NeutronCount(above_mevee=above_mevee, count=float(neutrons.sum()), error=error)
