"""Fitting a channel's bands, and naming them."""

from dataclasses import dataclass, replace
from typing import Literal, NoReturn, TypeAlias

import numpy as np

from neutronid.core.arrays import Bools, Floats
from neutronid.core.detector.bands import Band, Bands
from neutronid.core.errors import FitError, MissingFactError
from neutronid.psd.bands.mixture import (
    LOG_ODDS,
    Mixture,
    find_mode,
    follow_outwards,
    merit_errors,
    seeded,
)
from neutronid.psd.bands.probability import band_at
from neutronid.psd.bands.shape import Shape
from neutronid.psd.bands.slices import (
    Histograms,
    Peak,
    Seed,
    Slices,
    find_seed,
    lone_seed,
    quantiles,
    slice_events,
    widest_gap,
)
from neutronid.psd.bands.spurious import is_escaping, is_pile_up, without_alphas, without_escaping
from neutronid.psd.screening.reference import falls_like_protons, has_gammas_at

Particle: TypeAlias = Literal["gamma", "neutron"]

MIN_EVENTS = 30
"""The fewest events to which a band is fitted. It is a judgement: they give its width to 13
%."""
SHORT_RUN_EVENTS = 300
"""With fewer, two bands may show no significant valley, and a lone band is poorly measured. The
number is a judgement."""
_SAME_BAND_SHIFT = 0.02
"""In tail over total: more than a gamma band moves between runs, less than neutrons lie from it.
The value is a judgement between the two."""
MOVED_SHIFT = 2 * _SAME_BAND_SHIFT
"""A band that lies this far from the gammas holds other particles, or pulses of another shape."""
_SCORE_NOISE_SHIFT = 0.15
"""The filter takes out most of the shift that noise gives to faint pulses. This replaces the
mixture's own allowance for it, and was chosen on simulated runs."""
_SAME_FIT_LOSS = 0.03
"""Log likelihood for each event. A shift of a quarter of a band's width costs this much."""


@dataclass(frozen=True, eq=False)
class PsdSample:
    """Unflagged events of one channel."""

    axis: Literal["charge", "light_mevee"]
    size: Floats
    psd: Floats
    tail_ns: tuple[float, float] | None = None

    @property
    def usable(self) -> Bools:
        """A mask of the measured events. A PSD value of exactly 0 or 1 marks a gate that failed."""
        is_finite = np.isfinite(self.size) & np.isfinite(self.psd)
        return np.asarray(is_finite & (self.size > 0) & (self.psd != 0) & (self.psd != 1))

    def select(self, rows: Bools | slice) -> "PsdSample":
        """Return the same sample with only ``rows``.

        Parameters
        ----------
        rows
            A mask or the indices of the events to keep.
        """
        return replace(self, size=self.size[rows], psd=self.psd[rows])

    def slices(self) -> Slices:
        """Return the usable events sliced by size, or raise `FitError` if they are too few."""
        usable = self.usable
        if usable.sum() < MIN_EVENTS:
            raise FitError(
                f"too few events to tell neutrons from gammas: {usable.sum()} are usable, and "
                f"{MIN_EVENTS} are needed unless --detector gives the bands from a longer run"
            )
        return slice_events(self.size[usable], self.psd[usable])


def fit_bands(
    sample: PsdSample, reference: Bands | None = None, lone_band: Particle | None = None
) -> Bands:
    """Fit one band or two to a sample, and name them as gammas or neutrons.

    A lone band is named by ``lone_band``, or else by comparison with ``reference``: bands from
    another run with the same gates, such as the calibration's. A run that is too short to show
    two bands, and has gammas where a reference of gammas alone has them, gets that reference.

    Parameters
    ----------
    sample
        The unflagged events of one channel.
    reference
        Bands from another run with the same gates, such as the calibration's.
    lone_band
        What the events are if they form only one band.
    """
    slices = sample.slices()
    if reference and (reference.axis, reference.tail_ns) != (sample.axis, sample.tail_ns):
        reference = None
    bright = quantiles(sample.size[sample.size > 0], [0.6, 0.7, 0.8, 0.9])
    if reference:
        # Where it has events: saturation may have lifted brighter gammas, and its last are few.
        bright = np.minimum(bright, reference.knots[len(reference.knots) * 3 // 4])
    seed = find_seed(slices)
    if len(seed.peaks) == 2:
        mixture = _fitted(slices, seed)
        bands = _as_bands(mixture, slices, sample)
        lowest = _name_lowest(bands, reference, bright)
        if lowest != "gamma" and is_escaping(mixture, slices, _gamma_psd(reference, bright)):
            lowest = "neutron"
        elif lowest == "neutron" and not falls_like_protons(bands, sample.size, sample.psd):
            lowest = lone_band or _refuse_as_moved(bands, reference, bright)
        elif lowest is None and not lone_band and _has_moved(bands, reference, bright):
            _refuse_as_moved(bands, reference, bright)
        # With no gammas, two bands are protons with alphas above them or escaping ones below.
        if lowest != "neutron" and not is_pile_up(mixture, slices):
            return bands
    if reference and lone_band != "neutron" and has_gammas_at(reference, sample.size, sample.psd):
        if len(sample.size) < SHORT_RUN_EVENTS:
            return reference
        if both := _seed_above(reference, slices, seed):
            return _as_bands(_fitted(slices, both), slices, sample)
    bands = _as_bands(_fitted(slices, lone_seed(slices)), slices, sample)
    name = lone_band or _name_lowest(bands, reference, bright)
    is_above_gammas = name == "neutron" and not lone_band and reference and reference.gamma
    if is_above_gammas and not falls_like_protons(bands, sample.size, sample.psd):
        _refuse_as_moved(bands, reference, bright)
    if name is None:
        raise MissingFactError(
            "the events form one band, and "
            + (
                "it is neither where the calibration run's gamma band is nor clearly apart from "
                "it, as when pulses have changed shape since, or a pulser or LED makes most of them"
                if reference
                else "nothing says whether it is gammas or neutrons"
            )
            + "; give a gamma run of this set-up with --calibration, or name the band with "
            "--lone-band gamma or --lone-band neutron"
        )
    if name == "gamma":
        return bands
    share = (1.0,) * len(bands.knots)
    return bands.model_copy(update={"gamma": None, "neutron": bands.gamma, "neutron_share": share})


def adapt_bands(stored: Bands, sample: PsdSample) -> Bands | None:
    """Return two stored bands as they apply to another run.

    Parameters
    ----------
    stored
        The gamma and neutron bands of a detector file.
    sample
        The unflagged events of one channel.

    Returns
    -------
    The same bands if they fit, or those with new neutron shares, or None if the bands have
    moved.
    """
    if len(sample.size) < 10 * MIN_EVENTS:
        return stored
    slices = sample.slices()
    tolerance = _SAME_FIT_LOSS * slices.counts.sum() + 25
    seen = _seen_around(stored, slices)
    as_stored = _as_mixture(stored, slices)
    refilled = find_mode(as_stored, seen, shares_only=True)
    log_likelihood = refilled.log_likelihood(seen)
    afresh = _fitted(slices, find_seed(slices), seen)
    if afresh.log_likelihood(seen) - log_likelihood > 3 * tolerance:
        return None
    if log_likelihood - Mixture(as_stored.curves, refilled.stray).log_likelihood(seen) < tolerance:
        return stored
    log_odds = np.interp(np.log(stored.knots), slices.log_size, refilled.curves[LOG_ODDS])
    return stored.model_copy(update={"neutron_share": rounded(1 / (1 + np.exp(-log_odds)))})


def refit_bands(start: Bands, sample: PsdSample) -> Bands:
    """Fit the two bands of a filter's score.

    Parameters
    ----------
    start
        Bands that lie near those to be found.
    sample
        The events, with the score in place of the PSD value.
    """
    slices = sample.slices()
    seen = _seen_around(start, slices)
    mixture = find_mode(_as_mixture(start, slices), seen, noise_shift=_SCORE_NOISE_SHIFT)
    return _as_bands(without_escaping(mixture, slices), slices, sample)


def rounded(values: Floats) -> tuple[float, ...]:
    """Return values to five significant digits, which keeps a detector file readable.

    Parameters
    ----------
    values
        A one-dimensional array.
    """
    return tuple(float(f"{value:.5g}") for value in values)


def _fitted(slices: Slices, seed: Seed, seen: Histograms | None = None) -> Mixture:
    lower, upper = seed.peaks[0], seed.peaks[-1]
    gap = upper.mean - lower.mean or 8 * lower.sigma
    seen = seen or slices.binned(lower.mean - 0.7 * gap, upper.mean + gap)
    mixture = follow_outwards(seeded(seed, slices.log_size), seen, seed.slices)
    return without_escaping(without_alphas(mixture, seen), slices)


def _seed_above(reference: Bands, slices: Slices, seed: Seed) -> Seed | None:
    """The reference's gammas and the seed's lowest peak, if a third band made it pass them over."""
    size = np.exp([slices.log_size[seed.slices].mean()])
    mean, sigma = (float(each[0]) for each in band_at(reference, reference.lone, size))
    gap = seed.peaks[0].mean - mean
    if not max(MOVED_SHIFT, 3 * sigma) < gap < widest_gap(np.array(mean)):
        return None
    return Seed(seed.slices, (Peak(mean, sigma), seed.peaks[0]))


def _seen_around(bands: Bands, slices: Slices) -> Histograms:
    lower, upper = (np.median(band.mean) for band in (bands.gamma, bands.neutron) if band)
    return slices.binned(float(lower - 0.7 * (upper - lower)), float(2 * upper - lower))


def _gamma_psd(reference: Bands | None, size: Floats) -> float | None:
    if not (reference and reference.gamma):
        return None
    return float(np.median(reference.at(reference.gamma.mean, size)))


def band_shift(bands: Bands, reference: Bands, size: Floats) -> float:
    """Return how far in PSD the lowest band lies above that of the reference.

    Parameters
    ----------
    bands
        The channel's fitted bands.
    reference
        Bands from another run with the same gates, such as the calibration's.
    size
        The pulse sizes over which the median is taken.
    """
    mean, known = (each.at(each.lone.mean, size) for each in (bands, reference))
    return float(np.median(mean - known))


def _has_moved(bands: Bands, reference: Bands | None, size: Floats) -> bool:
    """Return whether the lowest band is so far from a calibration's that its scale is in doubt."""
    if not reference or reference.neutron:
        return False
    return abs(band_shift(bands, reference, size)) > MOVED_SHIFT


def _refuse_as_moved(bands: Bands, reference: Bands | None, size: Floats) -> NoReturn:
    assert reference
    raise MissingFactError(
        "the pulses have changed shape since the calibration, or come from a pulser or LED: the "
        f"lowest band lies {band_shift(bands, reference, size):+.2f} in PSD from the calibration's "
        "gamma band, and does not fall with pulse size as a neutron band does. A change of cable, "
        "termination or filter does this; calibrate again with the set-up as it is now. If "
        "nothing has changed, name that band with --lone-band gamma or --lone-band neutron"
    )


def _name_lowest(bands: Bands, reference: Bands | None, size: Floats) -> Particle | None:
    if reference is None:
        return None
    sigma = bands.at(bands.lone.sigma, size)
    known, known_sigma = band_at(reference, reference.lone, size)
    shift, width = band_shift(bands, reference, size), float(np.median(known_sigma))
    # Two bands that have merged make one that is too wide.
    if abs(shift) < max(_SAME_BAND_SHIFT, 0.5 * width) and np.median(sigma / known_sigma) < 1.4:
        return "gamma" if reference.gamma else "neutron"
    furthest = np.median(widest_gap(known))
    if reference.gamma and max(MOVED_SHIFT, 2.5 * width) < shift < furthest:
        return "neutron"
    return None


def _as_bands(mixture: Mixture, slices: Slices, sample: PsdSample) -> Bands:
    """A lone band comes out as gammas, to be renamed."""
    lower, *upper = (
        Band(
            mean=rounded(shape.mean[:, 0]),
            sigma=rounded(shape.sigma[:, 0]),
            lean=rounded(shape.skew[:, 0].round(3)),
        )
        for shape in mixture.shapes
    )
    events = np.bincount(slices.rows, minlength=len(slices.log_size)).astype(float)
    return Bands(
        axis=sample.axis,
        knots=rounded(np.exp(slices.log_size)),
        gamma=lower,
        neutron=upper[0] if upper else None,
        neutron_share=rounded(1 - mixture.shares[0]),
        merit_error=rounded(merit_errors(mixture, slices.log_size, events).round(4))
        if upper
        else (),
        tail_ns=sample.tail_ns,
    )


def _as_mixture(bands: Bands, slices: Slices) -> Mixture:
    size = np.exp(slices.log_size)
    lower, upper = (Shape.of(bands, band, size) for band in (bands.gamma, bands.neutron) if band)
    return Mixture.of(lower, upper, bands.at(bands.neutron_share, size))
