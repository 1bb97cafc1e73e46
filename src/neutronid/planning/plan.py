"""How many events, and seconds, it takes to name a mixture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from neutronid.coincidences.multiplicity.run import FEW_HITS
from neutronid.core.arrays import Floats
from neutronid.core.bank import Bank
from neutronid.core.detector.cells import Cell
from neutronid.core.errors import InputError
from neutronid.core.options.fit import FitOptions, PlanOptions
from neutronid.core.options.run import RunOptions
from neutronid.core.progress import Progress, silent
from neutronid.core.spectra import UNITS, Measurement
from neutronid.inference.weighing import model_space, prior_exponent
from neutronid.inference.wording import duration, rounded_up
from neutronid.model.backgrounds import COSMIC
from neutronid.model.forward import build_forward
from neutronid.planning.result import Plan, PlanCurve
from neutronid.planning.scaling import Trials, crossing, curve_of, run_trials
from neutronid.planning.scenes import Scene, scene_from_measurement, scenes_from_templates
from neutronid.runtime.executors import map_in_order

_POINTS_A_DECADE = 1.5
_FEWEST_EVENTS = 3.0
_SIDE_RANGES: dict[str, tuple[float, float]] = {"ratio": (100, math.inf), "alone": (30, 3e3)}
_SCAN_BUDGET = 200
"""Integrals at each number of events, where the replicates are not stated."""
_CLOSER_BUDGET = 1200
"""The same near the answer. These budgets and the spacing of the scan are judgements, which trade
the time that a plan takes against the error that it states."""


@dataclass(frozen=True, eq=False)
class _Point:
    scene: Scene
    events: int
    budget: int


def plan_counting(
    bank: Bank,
    options: PlanOptions,
    fit_options: FitOptions,
    run_options: RunOptions,
    measurement: Measurement | None = None,
    progress: Progress = silent,
    cells: Sequence[Cell] = (),
) -> Plan:
    """Return how many events, and seconds, it takes to name a mixture.

    Parameters
    ----------
    bank
        The templates of the candidates.
    options, fit_options, run_options
        The mixture and the wanted success, how each trial run is fitted, and the distance and
        workers.
    measurement
        A run to resample. Without one, trial runs are drawn from the bank's templates.
    progress
        Told of the work done.
    cells
        Those that the detector file states, for the coincidences of runs drawn from templates.
    """
    if measurement is None:
        scenes, notes = scenes_from_templates(
            bank, options, fit_options, run_options.distance_cm, cells
        )
    else:
        scenes = [scene_from_measurement(measurement, bank, options, fit_options)]
        notes = [f"The runs are drawn from {measurement.name}, and are no longer than it."]
    main, exponent = scenes[0], prior_exponent(fit_options)
    task = partial(_trials_at, bank=bank, options=options, fit_options=fit_options)
    trials: dict[Scene, list[Trials]] = {scene: [] for scene in scenes}

    def run(title: str, points: Sequence[_Point]) -> None:
        results = map_in_order(
            task, points, threads=run_options.threads, scheduler=run_options.scheduler
        )
        for done, (point, result) in enumerate(zip(points, results, strict=True), start=1):
            trials[point.scene].append(result)
            progress(title, done, len(points))

    def needed(scene: Scene) -> float | None:
        known = sorted(trials[scene], key=lambda each: each.events)
        margins = [each.margins(scene.truth, exponent) for each in known]
        return crossing(np.array([each.events for each in known], float), margins, options.success)

    def closer(scene: Scene, factors: Sequence[float]) -> list[_Point]:
        if options.points is not None or not (answer := needed(scene)):
            return []
        wanted = {math.ceil(min(factor * answer, scene.most_events)) for factor in factors}
        budget = _CLOSER_BUDGET if scene.role == "main" else _SCAN_BUDGET
        return [
            _Point(scene, n, budget) for n in sorted(wanted - {t.events for t in trials[scene]})
        ]

    run("Trial runs", _scan(main, options))
    # Where the mixture is out of reach, a fainter second source is too; each alone may not be.
    if needed(main) is None and options.points is None:
        scenes = [scene for scene in scenes if scene.role != "ratio"]
    others = [point for scene in scenes[1:] for point in _scan(scene, options)]
    # A fainter second source will not be found in far fewer events than the first mixture needs.
    hopeless = 0 if options.points else min(needed(main) or 0, main.most_events) / 40
    run("Other mixtures", [p for p in others if p.scene.role != "ratio" or p.events > hopeless])
    run("A closer look", [point for scene in scenes for point in closer(scene, (0.7, 1.2))])
    run("A last look", closer(main, (1.0,)))
    curves = tuple(
        curve_of(s.label, trials[s], s.truth, exponent, options.success, s.count_rate_per_s)
        for s in scenes
    )
    spectrum = main.measurement.spectra[0]
    low, high = spectrum.edges[[0, -1]]
    band = f"Events are neutrons from {low:g} to {high:g} {UNITS[spectrum.kind]}."
    return Plan(
        sentence=_sentence(curves, options.success),
        curves=curves,
        exponent=exponent,
        options=options,
        fit_options=fit_options,
        notes=(band, *notes, *bank.notes),
    )


def _scan(scene: Scene, options: PlanOptions) -> list[_Point]:
    """Event counts that are evenly spaced in their logarithm, as far as whole numbers can be."""
    fewest, most = _SIDE_RANGES.get(scene.role, (_FEWEST_EVENTS, math.inf))
    most = min(most, scene.most_events)
    fewest, a_decade = min(fewest, most / 3), _POINTS_A_DECADE if scene.role == "main" else 1
    number = options.points or 1 + round(a_decade * math.log10(most / fewest))
    spaced = np.geomspace(1 if options.points else fewest, most, max(number, 2))
    events = np.maximum(np.rint(spaced), np.arange(len(spaced)) + 1)
    return [_Point(scene, int(n), _SCAN_BUDGET) for n in events if n <= most + 1]


def _trials_at(point: _Point, bank: Bank, options: PlanOptions, fit_options: FitOptions) -> Trials:
    scene, events = point.scene, point.events
    spectrum = scene.measurement.spectra[0]
    scale = events / (scene.measured_events or 1)

    def shortened(counts: Floats | None) -> Floats | None:
        return None if counts is None else counts * scale

    expected = replace(
        spectrum,
        counts=events * spectrum.counts,
        live_time_s=scene.count_rate_per_s and events / scene.count_rate_per_s,
        gamma_leakage=shortened(spectrum.gamma_leakage),
        gamma_counts=shortened(spectrum.gamma_counts),
        accidentals=shortened(spectrum.accidentals),
    )
    pairs = scene.measurement.pairs and scene.measurement.pairs.lengthened(scale)
    # So short a run could not tell its pairs' particles apart.
    if pairs and pairs.singles.sum() < FEW_HITS * len(pairs.cells):
        pairs = None
    run = replace(scene.measurement, spectra=(expected,), pairs=pairs)
    forward = build_forward([run], bank, fit_options)
    chances, cosmic = forward.neutron_counts / forward.neutron_counts.sum(), 0 * forward.counts
    if expected.live_time_s and not scene.measured_events:
        for background in (each for each in forward.backgrounds if each.name == COSMIC):
            cosmic += background.counts * background.shape
    space = model_space(replace(forward, counts=forward.counts + cosmic), fit_options)
    if scene.truth not in space.models:
        raise InputError(f"a mixture of {len(scene.truth)} needs --max-sources {len(scene.truth)}")
    random = np.random.default_rng([options.seed, events])

    def simulate() -> Floats:
        beside = random.poisson(forward.counts[len(chances) :])
        return np.append(random.multinomial(events, chances), beside) + 1.0 * random.poisson(cosmic)

    exponent = prior_exponent(fit_options)
    return run_trials(
        space, scene.truth, exponent, simulate, events, options.replicates, point.budget
    )


def _sentence(curves: Sequence[PlanCurve], success: float) -> str:
    main = curves[0]
    if main.events_needed is not None:
        return _advice(main, success)
    failure = (
        f"Even {main.events[-1]:,.0f} events do not find {' and '.join(main.truth)} in "
        f"{100 * success:g} % of runs (the best is {100 * main.success.max():.0f} %): state the "
        "--shield, widen the fit range, measure templates with `bank add`, or raise "
        "--most-events."
    )
    alone = [curve for curve in curves[1:] if len(curve.truth) == 1 and curve.events_needed]
    return " ".join([failure, *(_advice(curve, success) for curve in alone)])


def _advice(curve: PlanCurve, success: float) -> str:
    aim = f"to find {' and '.join(curve.truth)}, and nothing else, in {100 * success:g} % of runs"
    events = f"{rounded_up(curve.events_needed or 1):,.0f} events"
    if curve.seconds_needed is None:
        return f"Count {events} {aim}."
    return f"Count for {duration(curve.seconds_needed)} ({events}) {aim}."
