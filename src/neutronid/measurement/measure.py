"""Any input to a measurement, whichever stage it enters at."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from neutronid.core.errors import InputError, MissingFactError, concerning
from neutronid.core.options.run import RunOptions, option_name
from neutronid.core.progress import Progress, silent
from neutronid.core.runs import Run
from neutronid.core.spectra import Measurement, Spectrum
from neutronid.formats.lists.pairs import holds_pairs
from neutronid.formats.opening import open_input
from neutronid.reduction.companions import for_background
from neutronid.reduction.fitting.setup import stated_detector
from neutronid.reduction.result import Reduction

if TYPE_CHECKING:
    from neutronid.reduction.fitting.check_sources import CheckRuns

_ONLY_FOR_EVENTS = (
    "channel",
    "events",
    "time_s",
    "calibration",
    "calibration_end",
    "gates_ns",
    "psd",
)
_COUNTS_BEYOND_CHANCE = 50
_OWN_BACKGROUND = "is the run itself; --background takes a run with the sources taken away"


@dataclass(frozen=True, eq=False)
class Measured:
    measurement: Measurement
    reduction: Reduction | None = None
    """None for an input that was a spectrum already."""


def open_path(path: Path, options: RunOptions) -> Run | Spectrum:
    """A cluster's workers have working folders of their own, so they need the whole path."""
    with concerning(path):
        opened = open_input(path.absolute() if options.scheduler else path, options)
    return replace(opened, path=path) if isinstance(opened, Run) and options.scheduler else opened


def shared_check_runs(options: RunOptions) -> "CheckRuns | None":
    """Opened once for several runs, which then share every calibration that they can."""
    if not (options.calibration or options.calibration_end):
        return None
    from neutronid.reduction.fitting.check_sources import CheckRuns

    return CheckRuns.open(options)


def measure(
    path: Path,
    options: RunOptions | None = None,
    progress: Progress = silent,
    background: Path | None = None,
    check_runs: "CheckRuns | None" = None,
) -> Measured:
    """The spectra of a raw run, an event list or a spectrum file."""
    options = options or RunOptions()
    check_background(path, background, options)
    measured = _measure_alone(path, options, progress, check_runs)
    if background is None:
        return measured
    own = measured.measurement.spectra
    if not all(spectrum.live_time_s for spectrum in own):
        raise MissingFactError("needs a live time beside a background: give --live-time-s", path)
    spectra = background_spectra(background, measured.reduction, options, progress)
    if any(map(_are_one_run, own, spectra)):
        raise InputError(_OWN_BACKGROUND, background)
    return replace(measured, measurement=replace(measured.measurement, background=spectra))


def check_background(path: Path, background: Path | None, options: RunOptions) -> None:
    if background is None and options.background_live_time_s:
        raise InputError("--background-live-time-s needs a --background")
    if background and background.resolve() == path.resolve():
        raise InputError(_OWN_BACKGROUND, background)


def background_spectra(
    path: Path, foreground: Reduction | None, options: RunOptions, progress: Progress
) -> tuple[Spectrum, ...]:
    """The background is read whole, and classified as the run's own events were."""
    options = for_background(path, options)
    if foreground:
        options = replace(options, calibration=(), calibration_end=(), gates_ns=None)
        options = replace(options, detector=foreground.detector)
    spectra = _measure_alone(path, options, progress, None, is_background=True).measurement.spectra
    if not all(spectrum.live_time_s for spectrum in spectra):
        raise MissingFactError("has no live time: give --background-live-time-s", path)
    return spectra


def _are_one_run(one: Spectrum, other: Spectrum) -> bool:
    return one.counts.sum() > _COUNTS_BEYOND_CHANCE and np.array_equal(one.counts, other.counts)


def _measure_alone(
    path: Path,
    options: RunOptions,
    progress: Progress,
    check_runs: "CheckRuns | None",
    is_background: bool = False,
) -> Measured:
    if options.detector and holds_pairs(path, options):
        from neutronid.coincidences.double_scatter.table import reduce_table

        reduction = reduce_table(path, options)
        return Measured(reduction.measurement, reduction)
    with concerning(path):
        opened = open_path(path, options)
        if isinstance(opened, Spectrum):
            unusable = [name for name in _ONLY_FOR_EVENTS if name in options.stated()]
            if unusable and not is_background:
                raise InputError(f"is a spectrum, and {option_name(unusable[0])} needs events")
            return Measured(_as_measurement(path, opened, options))
        # Late, so that a spectrum does not wait for the pulse pass to load.
        from neutronid.measurement.reduce import reduce_run

        summary = reduce_run(opened, options, progress, check_runs, keep_bands=is_background)
        if summary.obstacle:
            raise summary.obstacle
        return Measured(summary.reduction.measurement, summary.reduction)


def _as_measurement(path: Path, spectrum: Spectrum, options: RunOptions) -> Measurement:
    detector = stated_detector(options.detector)
    return Measurement(
        name=path.name,
        spectra=(replace(spectrum, live_time_s=options.live_time_s or spectrum.live_time_s),),
        distance_cm=options.distance_cm or (detector.distance_cm if detector else None),
    )
