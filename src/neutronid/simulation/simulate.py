"""Simulated runs, in memory or as CoMPASS would have written them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from neutronid.banks.stated import stated_sources
from neutronid.coincidences.building.wiring import Wiring
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Detector
from neutronid.core.errors import InputError
from neutronid.core.events import Events, Waveforms
from neutronid.core.progress import Progress, silent
from neutronid.physics.items import ITEMS
from neutronid.physics.sources import GAMMA_SOURCES, NEUTRON_SOURCES
from neutronid.runtime.outputs import writing
from neutronid.simulation.array import ArraySimulator
from neutronid.simulation.runs import Simulator
from neutronid.simulation.scene import RunPlan, Simulation, Stretch

_PROGRESS_STEPS = 1000


def simulate_waveforms(plan: RunPlan) -> Waveforms:
    """Return a whole run's records in memory, with the truth in ``extra`` (see `Stretch`).

    Parameters
    ----------
    plan
        The scene, the digitizer, and the run's length and seed.
    """
    first, *rest = (each.waveforms for each in _some(_simulator(plan).stretches(waveforms=True)))
    return first.followed_by(*rest)


def simulate_events(plan: RunPlan) -> Events:
    """Return a whole run's events as the board lists them, with the truth in ``extra``.

    No waveforms are drawn, which is far quicker.

    Parameters
    ----------
    plan
        The scene, the digitizer, and the run's length and seed.
    """
    first, *rest = (each.events for each in _some(_simulator(plan).stretches(waveforms=False)))
    return first.followed_by(*rest)


def write_run(
    plan: RunPlan,
    folder: Path | None,
    *,
    waveforms: bool = True,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Simulation:
    """Write a run of any length as CoMPASS would, in bounded memory, and return its summary.

    Parameters
    ----------
    plan
        The scene, the digitizer, and the run's length and seed.
    folder
        A new or empty folder, or one that holds an earlier simulated run. With None, the run is
        kept in memory.
    waveforms
        Whether to draw the samples, or only the board's two charges.
    overwrite
        Whether to replace files of that run which have been changed since.
    progress
        Is told how far the work has come.
    """
    from neutronid.simulation import compass_files as simulated_run

    simulator = _simulator(plan)
    if folder is None:
        kept = simulated_run.RunInMemory()
        result = _simulate(simulator, plan, kept.append, waveforms, progress)
        run, truth = kept.finish(plan, result.real_time_s, result.live_time_s)
        return replace(result, run=run, truth=truth)
    simulated_run.check_folder(
        folder, (plan.events or 0) * (20 + waveforms * 2 * plan.digitizer.samples)
    )
    with writing(folder, simulated_run.NAMES, "simulate", overwrite=overwrite) as outputs:
        with simulated_run.appending(outputs.staging, plan) as append:
            result = _simulate(simulator, plan, append, waveforms, progress)
        simulated_run.write_records(outputs.staging, plan, result.real_time_s, result.live_time_s)
        for name in simulated_run.NAMES:
            outputs.path(name)
        outputs.commit()
    return replace(result, path=folder, truth_path=folder / simulated_run.TRUTH_NAME)


def _simulate(
    simulator: Simulator,
    plan: RunPlan,
    append: Callable[[Stretch], None],
    waveforms: bool,
    progress: Progress,
) -> Simulation:
    gammas, neutrons, faults = Counter[str](), Counter[str](), Counter[str]()
    progress("Simulating", 0, _PROGRESS_STEPS)
    for stretch in _some(simulator.stretches(waveforms=waveforms)):
        append(stretch)
        truth = stretch.events.extra
        for label, counter in enumerate((gammas, neutrons)):
            counter.update(truth["source"][truth["label"] == label].tolist())
        faults.update({name: int(np.sum(truth[name])) for name in ("pile_up", "clipped")})
        progress("Simulating", int(stretch.done * _PROGRESS_STEPS), _PROGRESS_STEPS)
    return Simulation(
        plan=plan,
        events=simulator.events,
        neutrons=dict(neutrons.most_common()),
        gammas=dict(gammas.most_common()),
        piled_up=faults["pile_up"],
        clipped=faults["clipped"],
        real_time_s=simulator.real_time_s,
        live_time_s=simulator.live_time_s,
    )


def wired_cells(detector: Detector, cells: Sequence[Cell]) -> tuple[Cell, ...]:
    """Return the cells of an array or start-stop set-up with their channels; none for one cell.

    Parameters
    ----------
    detector
        The detector, which gives the wiring.
    cells
        Its cells, with the user's options applied.
    """
    if len(cells) == 1 and not detector.needs_coincidences:
        return ()
    wiring = Wiring.of(detector.model_copy(update={"cells": tuple(cells)}))
    if unwired := [cell.name for cell in wiring.cells if not cell.channels]:
        raise InputError(f"simulate needs the channels of {unwired[0]} in the detector file")
    return wiring.cells


def _simulator(plan: RunPlan) -> Simulator:
    return (ArraySimulator if plan.scene.cells else Simulator)(
        plan, stated_sources(list(plan.scene.sources), NEUTRON_SOURCES + ITEMS + GAMMA_SOURCES)
    )


def _some(stretches: Iterable[Stretch]) -> Iterator[Stretch]:
    stretch = None
    for stretch in stretches:
        yield stretch
    if stretch is None:
        raise InputError(
            "nothing triggers in so short a run; raise --duration-s or the source's rate"
        )
