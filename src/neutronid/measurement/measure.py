"""Any input to a measurement, whichever stage it enters at."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from neutronid.core.detector.placement import agreed_distance_cm
from neutronid.core.errors import InputError, MissingFactError, concerning
from neutronid.core.options.run import RunOptions
from neutronid.core.origin import InMemory, Origin
from neutronid.core.progress import Progress, silent
from neutronid.core.spectra import Measurement, Spectrum
from neutronid.formats.lists.pairs import holds_pairs
from neutronid.measurement.opening import open_path
from neutronid.reduction.companions import for_background
from neutronid.reduction.exposure.cells import placed_as
from neutronid.reduction.fitting.setup import stated_detector
from neutronid.reduction.result import Reduction

if TYPE_CHECKING:
    from neutronid.reduction.fitting.check_sources import CheckRuns

_LEAVE_SPECTRA_ALONE = {"distance_cm", "background_live_time_s"}
_COUNTS_BEYOND_CHANCE = 50
"""Two runs with fewer counts may well be equal bin by bin. The value is a judgement."""
_NEEDS_LIVE_TIME = "needs a live time beside a background: give --live-time-s"
_OWN_BACKGROUND = "is the run itself; --background takes a run with the sources taken away"


@dataclass(frozen=True, eq=False)
class Measured:
    """An input's spectra, with the reduction that gave them."""

    measurement: Measurement
    reduction: Reduction | None = None
    """None for an input that was a spectrum already."""


def shared_check_runs(options: RunOptions) -> "CheckRuns | None":
    """Open the check-source runs once, so that several runs share every calibration they can.

    Parameters
    ----------
    options
        The options that name them. Without any, the result is None.
    """
    if not (options.calibration or options.calibration_end):
        return None
    from neutronid.reduction.fitting.check_sources import CheckRuns

    return CheckRuns.open(options)


def measure(
    path: Origin,
    options: RunOptions | None = None,
    progress: Progress = silent,
    background: Origin | None = None,
    check_runs: "CheckRuns | None" = None,
) -> Measured:
    """Return the spectra of a raw run, an event list or a spectrum, with their background.

    Parameters
    ----------
    path
        A path, or data in memory.
    options
        How to read and reduce it.
    progress
        Called as the work advances.
    background
        A run with the sources taken away.
    check_runs
        The check-source runs, where they are open already.
    """
    options = options or RunOptions()
    check_background(path, background, options)
    measured = _measure_alone(path, options, progress, check_runs)
    if background is None:
        return measured
    if measured.measurement.background:
        raise InputError("has a background already, so leave out --background", path)
    own = measured.measurement.spectra
    if not all(spectrum.live_time_s for spectrum in own):
        raise MissingFactError(_NEEDS_LIVE_TIME, path)
    spectra = background_spectra(background, measured.reduction, options, progress)
    if any(map(_are_one_run, own, spectra)):
        raise InputError(_OWN_BACKGROUND, background)
    return replace(measured, measurement=replace(measured.measurement, background=spectra))


def check_background(path: Origin, background: Origin | None, options: RunOptions) -> None:
    """Refuse a background that is the run itself, and a live time for one that is not given.

    Parameters
    ----------
    path, background
        The run, and its background if it has one.
    options
        The run's options.
    """
    if background is None and options.background_live_time_s:
        raise InputError("--background-live-time-s needs a --background")
    if background and background.resolve() == path.resolve():
        raise InputError(_OWN_BACKGROUND, background)


def background_spectra(
    path: Origin, foreground: Reduction | None, options: RunOptions, progress: Progress
) -> tuple[Spectrum, ...]:
    """Return the spectra of a whole background run, classified as the run's own events were.

    Parameters
    ----------
    path
        The background.
    foreground
        The run's reduction, or None if the run was a spectrum already.
    options
        The run's options.
    progress
        Called as the work advances.
    """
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
    path: Origin,
    options: RunOptions,
    progress: Progress,
    check_runs: "CheckRuns | None",
    is_background: bool = False,
) -> Measured:
    value = path.value if isinstance(path, InMemory) else None
    if isinstance(value, Reduction) and value.replay is None:
        # It came from a table of coincidences, so its spectra are all that it has.
        value = value.measurement
        path = InMemory(value, path.name)
    if isinstance(value, Reduction) and not _needs_its_events(value, options):
        return Measured(_restated(value.measurement, options), value)
    if options.detector and holds_pairs(path, options):
        from neutronid.coincidences.double_scatter.table import reduce_table

        reduction = reduce_table(path, options)
        return Measured(reduction.measurement, reduction)
    with concerning(path):
        opened = open_path(path, options)
        if isinstance(opened, Spectrum):
            if not is_background:
                # `open_path` has used the check sources, or refused them.
                replace(options, calibration=()).refuse_for("spectrum")
            if isinstance(value, Measurement):
                return Measured(_restated(_checked(value, options), options))
            alone = Measurement(name=path.name, spectra=(opened,))
            return Measured(_restated(alone, options))
        # Late, so that a spectrum does not wait for the pulse pass to load.
        from neutronid.measurement.reduce import reduce_run

        summary = reduce_run(opened, options, progress, check_runs, keep_bands=is_background)
        if summary.obstacle:
            raise summary.obstacle
        return Measured(summary.reduction.measurement, summary.reduction)


def _needs_its_events(reduction: Reduction, options: RunOptions) -> bool:
    """Return whether its spectra cannot serve, so that it is read as its event list would be."""
    changes_spectra = options.stated().keys() - _LEAVE_SPECTRA_ALONE
    return bool(changes_spectra or not reduction.measurement.spectra)


def _checked(measurement: Measurement, options: RunOptions) -> Measurement:
    """Return it with each spectrum checked as one from a file is."""

    def each_of(spectra: Sequence[Spectrum], name: str) -> tuple[Spectrum, ...]:
        opened = [open_path(InMemory(spectrum, name), options) for spectrum in spectra]
        checked = tuple(each for each in opened if isinstance(each, Spectrum))
        if len({each.kind for each in checked}) < len(opened):
            raise InputError("must hold at most one Spectrum of each kind", name)
        return checked

    name = measurement.name
    spectra = each_of(measurement.spectra, name)
    background = each_of(measurement.background, f"the background of {name}")
    if not all(each.live_time_s for each in background):
        raise MissingFactError("its background has no live_time_s")
    if background and not all(options.live_time_s or each.live_time_s for each in spectra):
        raise MissingFactError(_NEEDS_LIVE_TIME)
    if any(map(_are_one_run, spectra, background)):
        raise InputError("its background is the run itself")
    if measurement.distance_cm is not None and not 0 < measurement.distance_cm < np.inf:
        raise InputError(f"its distance_cm is {measurement.distance_cm}, and must be above zero")
    return replace(measurement, spectra=spectra, background=background)


def _restated(measurement: Measurement, options: RunOptions) -> Measurement:
    """Return it with the live time and the distance that the options state."""
    detector = stated_detector(options.detector)
    spectra = tuple(
        replace(each, live_time_s=options.live_time_s or each.live_time_s)
        for each in measurement.spectra
    )
    stated_cm = options.distance_cm or (detector.distance_cm if detector else None)
    cells = [cell for each in spectra for cell in (*each.cells, *each.idle_cells)]
    if detector and detector.source_cm:
        spectra, cells = tuple(placed_as(detector, each) for each in spectra), [*detector.cells]
    stated_cm = agreed_distance_cm(stated_cm, cells)
    return replace(measurement, spectra=spectra, distance_cm=stated_cm or measurement.distance_cm)
