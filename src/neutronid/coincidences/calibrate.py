"""What ``calibrate`` adds for an array: each bar's scales, and the cells' time offsets."""

from collections import Counter
from dataclasses import replace

from neutronid.coincidences.bars.fit import dead_cells, fit_bars
from neutronid.coincidences.building.wiring import Wiring
from neutronid.coincidences.double_scatter.array import time_cells
from neutronid.coincidences.health import cell_health, wiring_warnings
from neutronid.coincidences.timeline import RUN_START, Timeline
from neutronid.core.coincidences import Coincidences
from neutronid.core.errors import FitError
from neutronid.core.options.run import RunOptions
from neutronid.reduction.fitting.check_sources import CheckRuns
from neutronid.reduction.fitting.fit import DetectorFit
from neutronid.reduction.selection import Selection


def calibrate_array(
    fitted: DetectorFit, checks: CheckRuns, options: RunOptions
) -> tuple[DetectorFit, Coincidences]:
    """Match an array's bar ends and time its cells, from the first check-source run.

    Parameters
    ----------
    fitted
        The channels of that run, with their pulse layouts.
    checks
        All the check-source runs.
    options
        The options that the user gave.

    Returns
    -------
    The calibrated detector, and the cells' health and timing for the report.
    """
    first = checks.start[0]
    selection = Selection(first.run, options)
    wiring = Wiring.of(fitted.detector, first.sample)
    stamped = Timeline.of_raw(selection, fitted.detector).sample(wiring)
    fired = Counter(stamped["input"].tolist())
    pulses = {address: sum(map(len, batches)) for address, batches in first.sample.items()}
    pulses |= {address: fired[index] for index, address in enumerate(wiring.inputs)}
    pulses |= dict.fromkeys(fitted.obstacles, 0)
    fitted = replace(fitted, check_runs=checks, is_check_source=True)
    faults = dead_cells(wiring, pulses, fitted)
    cells, _ = fit_bars(selection, fitted, wiring.with_triggers(stamped), stamped, faults)
    faults = cells.faults | {
        cell: error
        for cell in cells.working
        if (error := cells.fitted.obstacles.get(cells.address(cell)))
    }
    cells = replace(cells, faults=faults, span=RUN_START)
    warnings = wiring_warnings(cells, pulses)
    if not cells.working:
        raise FitError("no cell can be calibrated. " + " ".join(warnings[:3]))
    result = Coincidences(kind="start_stop" if wiring.settings.start else "double_scatter")
    if len(wiring.cells) > 1 and not wiring.settings.start:
        timed = time_cells(cells, [stamped])
        cells, result = timed.cells, replace(result, gamma_times=timed.gamma_times)
        warnings += timed.warnings
    tallies = cells.bar_tallies(cells.sample_hits(stamped))
    detector, warnings = cells.wiring.detector, [*cells.fitted.warnings, *warnings]
    calibrated = replace(cells.fitted, detector=detector, warnings=tuple(warnings), obstacles={})
    return calibrated, replace(result, health=cell_health(cells, None, pulses, tallies))
