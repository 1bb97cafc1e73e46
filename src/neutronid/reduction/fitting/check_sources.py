"""Check-source runs to a channel's energy scale and gamma band."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from neutronid.core.arrays import Floats
from neutronid.core.detector.bands import Bands
from neutronid.core.errors import FitError, InputError, concerning
from neutronid.core.flags import Flag
from neutronid.core.options.run import CheckSourceRuns, RunOptions
from neutronid.core.options.values import check_source_runs
from neutronid.core.origin import Origin
from neutronid.core.runs import Run
from neutronid.formats.contents import Histograms
from neutronid.formats.memory import as_input
from neutronid.formats.opening import run_or_spectrum
from neutronid.psd.bands.fit import fit_bands
from neutronid.psd.bands.probability import neutron_probability
from neutronid.reduction.companions import for_check_source
from neutronid.reduction.fitting.channel_sample import ChannelFit, ChannelSample
from neutronid.reduction.fitting.charge_scale import (
    check_against_spectrum,
    gain_settings_of,
    is_ours,
    on_scale_of,
)
from neutronid.reduction.fitting.check_spectra import SPECTRUM_FORMAT, as_charges, open_check_source
from neutronid.reduction.selection import Sample, Selection

if TYPE_CHECKING:
    from neutronid.calibration.scale import CalibrationFit, CheckSource

_MOST_NEUTRONS = 0.2
"""The share of neutrons that a gamma source's run may have, which is a judgement.

A neutron source stored nearby may add some; with more, its gammas would add edges too.
"""


@dataclass(frozen=True, eq=False)
class CheckRun:
    """An opened run of one check source, with a sample of its events."""

    nuclide: str
    run: Run
    sample: Sample
    warnings: tuple[str, ...] = ()

    @property
    def is_spectrum(self) -> bool:
        """Whether its events stand for the counts of a spectrum."""
        return self.run.format == SPECTRUM_FORMAT

    def for_channels(self, addresses: Collection[tuple[int, int]]) -> "CheckRun":
        """Return it for a run's channels. A spectrum names none, so it is that of the only one.

        Parameters
        ----------
        addresses
            The (board, channel) of each channel in the run.
        """
        if not self.is_spectrum:
            return self
        if len(addresses) > 1:
            cause = "is the spectrum of one channel, and the run has several; give --channel N"
            raise InputError(cause, self.run.path)
        (batches,), (settings,) = self.sample.values(), self.run.channels.values()
        run = replace(self.run, channels=dict.fromkeys(addresses, settings))
        return replace(self, run=run, sample=dict.fromkeys(addresses, batches))


@dataclass(frozen=True, eq=False)
class CheckRuns:
    """The check-source runs from before a run and from after it."""

    start: Sequence[CheckRun]
    end: Sequence[CheckRun]
    fits: dict[str, tuple["CalibrationFit", Bands | None]] = field(default_factory=dict)
    """By what they depend on, so that runs with the same gates and settings share them."""

    @property
    def files(self) -> list[Path]:
        """Every file that the runs were read from."""
        return [path for each in (*self.start, *self.end) for path in each.run.files]

    def for_channels(self, addresses: Collection[tuple[int, int]]) -> "CheckRuns":
        """Return them for a run's channels, as `CheckRun.for_channels` does.

        Parameters
        ----------
        addresses
            The (board, channel) of each channel in the run.
        """
        start, end = (
            [run.for_channels(addresses) for run in runs] for runs in (self.start, self.end)
        )
        return replace(self, start=start, end=end)

    @classmethod
    def open(cls, options: RunOptions, *, alone: bool = False) -> "CheckRuns | None":
        """Open the check-source runs that the options name, or return None if they name none.

        Parameters
        ----------
        options
            The runs, and how to read them.
        alone
            Whether the options are for these runs, and not for another beside them.
        """
        if not options.calibration:
            if options.calibration_end:
                raise InputError("--calibration-end needs --calibration, for the start of the run")
            return None
        start, end = options.calibration, options.calibration_end
        return cls(_open(start, options, alone), _open(end, options, alone))


def calibrate_channel(measured: ChannelSample, runs: CheckRuns) -> ChannelFit:
    """Calibrate a channel under the gates and settings of the run that the scale is for.

    Parameters
    ----------
    measured
        That run's sample of the channel.
    runs
        The check-source runs.
    """
    channel = measured.channel
    of_spectra = [
        warning
        for check in (*runs.start, *runs.end)
        for settings in check.run.channels.values()
        for warning in check_against_spectrum(measured, settings.gain_settings)
    ]
    how = channel.model_copy(update={"layout": None}), measured.first_tail_ns, measured.sample_ns
    key = repr((how, gain_settings_of(measured), measured.has_waveforms, is_ours(measured)))
    if key not in runs.fits:
        runs.fits[key] = _fit_check_sources(measured, runs)
    fit, gamma_band = runs.fits[key]
    holds_for = {
        "gate_ns": channel.gates.total_ns if channel.gates else None,
        "gain_settings": gain_settings_of(measured),
    }
    update = {
        "calibration": fit.calibration.model_copy(update=holds_for),
        "bands": channel.bands or gamma_band,
    }
    warnings = (*fit.warnings, *(w for run in (*runs.start, *runs.end) for w in run.warnings))
    return ChannelFit(
        channel.model_copy(update=update), fit.edge_fits, (*warnings, *of_spectra[:1])
    )


def _fit_check_sources(
    measured: ChannelSample, runs: CheckRuns
) -> tuple["CalibrationFit", Bands | None]:
    from neutronid.calibration.scale import fit_calibration

    start = [_check_source(run, measured) for run in runs.start]
    end = [_check_source(run, measured) for run in runs.end]
    with concerning(", ".join(str(run.run.path) for run in (*runs.start, *runs.end))):
        fit = fit_calibration([source for source, _ in start], [source for source, _ in end])
    found = (bands for _, bands in start if bands)
    return fit, max(found, key=lambda bands: len(bands.knots), default=None)


def _open(runs: CheckSourceRuns, options: RunOptions, alone: bool) -> list[CheckRun]:
    from neutronid.calibration.nuclides import canonical_nuclide

    return [
        open_check_run(canonical_nuclide(name), as_input(path), options, alone=alone, spectra=True)
        for name, path in check_source_runs(runs)
    ]


def open_check_run(
    nuclide: str, path: Origin, options: RunOptions, *, alone: bool = False, spectra: bool = False
) -> CheckRun:
    """Open a check source's run, and draw a sample of its events.

    Parameters
    ----------
    nuclide
        The source's name.
    path
        A path, or data in memory.
    options
        What the user said about how to read it.
    alone
        Whether the options are for this run, and not for another beside it.
    spectra
        Whether counts by channel will do in place of events.
    """
    options, warnings = (options, ()) if alone else for_check_source(path, options)
    with concerning(path):
        contents = open_check_source(path, options)
        if spectra and isinstance(contents, Histograms):
            return CheckRun(nuclide, *as_charges(path, contents, options), warnings)
        run = run_or_spectrum(path, contents, options)
        if not isinstance(run, Run):
            others = ", or counts by channel" * spectra
            raise InputError(f"is a spectrum of light; what is needed is the run's events{others}")
        return CheckRun(nuclide, run, Selection(run, options).sample(), warnings)


def _check_source(check: CheckRun, measured: ChannelSample) -> tuple["CheckSource", Bands | None]:
    from neutronid.calibration.scale import CheckSource

    with concerning(check.run.path):
        sample = under_same_gates(check, measured)
        if sample.charge is None:
            raise InputError("has no charges to calibrate with")
        charges, bands = sample.charge[sample.flags == 0], None
        if events := sample.psd_sample(sample.first_tail_ns):
            with suppress(FitError):
                bands = fit_bands(events, lone_band="gamma")
        if events and bands:
            _require_expected_neutrons(check.nuclide, bands, events.size)
        if events and bands and bands.neutron:
            good = sample.flags[sample.flags == 0]
            charges = charges[neutron_probability(bands, events.size, events.psd, good)[0] < 0.5]
            no_neutrons = {"neutron": None, "neutron_share": (0.0,) * len(bands.knots)}
            bands = bands.model_copy(update=no_neutrons)
        clipped = sample.charge[sample.flags == Flag.CLIPPED]
        return CheckSource(check.nuclide, charges, clipped), bands


def _require_expected_neutrons(nuclide: str, bands: Bands, size: Floats) -> None:
    """One edge looks much like another, but the neutrons show whether the source is misnamed."""
    from neutronid.calibration.nuclides import emits_neutrons

    share = float(bands.at(bands.neutron_share, size).mean())
    if emits_neutrons(nuclide) and not bands.neutron:
        raise FitError(f"shows no neutron band, so it is not a source of the {nuclide} line")
    if not emits_neutrons(nuclide) and share > _MOST_NEUTRONS:
        raise FitError(f"{share:.0%} of its events are neutrons, so it is not a {nuclide} run")


def under_same_gates(check: CheckRun, measured: ChannelSample) -> ChannelSample:
    """Return a check source's sample of a channel, measured as another run's was.

    Parameters
    ----------
    check
        The check source's run.
    measured
        The other run's sample of the channel.
    """
    channel = measured.channel
    if channel.address not in check.sample:
        raise FitError(f"has no events in {channel.label}")
    if check.run is measured.run:
        return measured
    periods_ns = {period for period in (check.run.sample_ns, measured.sample_ns) if period}
    if len(periods_ns) > 1:
        raise InputError(
            f"has {check.run.sample_ns:g} ns samples, but the run has {measured.sample_ns:g} ns"
        )
    made_by = check.run.detector and check.run.detector.channel_at(channel.address)
    stated = made_by or channel.model_copy(update={"layout": None})
    if not made_by and channel.gates and (tail_ns := measured.first_tail_ns):
        stated = stated.model_copy(update={"gates": channel.gates.with_tail(tail_ns)})
    sample = ChannelSample(check.run, check.sample[channel.address], stated, measured.sample_ns)
    if sample.has_waveforms and not is_ours(measured):
        raise InputError("holds waveforms, but the run holds only charges, on another scale")
    return on_scale_of(measured, sample)
