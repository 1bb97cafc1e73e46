"""Bias, spread, refusals and wrong acceptances of the energy calibration, on simulated runs.

python -m studies.calibration [--trials N] [--seed N] [--verbose]
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace

import numpy as np

from neutronid.calibration.scale import CheckSource, fit_calibration
from neutronid.core.detector.cells import Cell
from neutronid.core.errors import FitError
from neutronid.simulation.scene import RunPlan, Scene
from neutronid.simulation.simulate import simulate_events
from studies._gamma_toy import Setup, record

EDGE_MEVEE = {"Cs-137": 0.477, "Na-22": 1.062, "Co-60": 1.118, "Am-Be": 4.197}
CELLS_MM = (6, 13, 25, 51, 76, 127)
WRONG = 0.10


def random_run(nuclide, rng):
    """A detector and a run length from the whole range that is meant to work."""
    # A cell under 25 mm cannot stop the electrons of the 4.44 MeV line, so it has no such edge.
    cells_mm = CELLS_MM[2:] if "Be" in nuclide else CELLS_MM
    edge_mevee = EDGE_MEVEE[nuclide.split()[-1]]
    lowest_mevee = 0.341 if nuclide == "Na-22" else edge_mevee
    whole = rng.random() < 0.3
    setup = Setup(
        cell_mm=rng.choice(cells_mm),
        charge_per_mevee=rng.uniform(30, 300) / lowest_mevee if whole else 10 ** rng.uniform(-3, 6),
        whole_charges=whole,
        threshold_mevee=rng.uniform(0.03, 0.15),
        background_share=rng.uniform(0, 0.2),
        pile_up_share=rng.uniform(0, 0.02),
        fwhm_at_1_mevee=1.0,
    )
    fwhm = log_uniform(0.05, 0.30 if lowest_mevee < 2 else 0.22, rng)  # at the lowest edge
    setup = replace(setup, fwhm_at_1_mevee=fwhm / setup.fwhm(lowest_mevee))
    return setup, int(log_uniform(3e3, 1e6, rng)), fwhm


def log_uniform(low, high, rng):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def attempt(named, charges, clipped, setup):
    """The relative errors of light and of resolution at the named edge, or the refusal."""
    try:
        calibration = fit_calibration([CheckSource(named, charges, clipped)]).calibration
    except FitError as error:
        return str(error)
    light = np.array(EDGE_MEVEE[named])
    resolution = calibration.resolution
    fwhm = 2.355 * resolution.sigma_mevee(light) / light if resolution else np.nan
    found = calibration.light_mevee(light * setup.charge_per_mevee)
    return float(found / light - 1), float(fwhm / setup.fwhm(light) - 1), calibration.offset_mevee


def good_runs(trials, rng, log):
    groups, seconds = defaultdict(list), []
    for source in (*EDGE_MEVEE, "moderated Am-Be"):
        for _ in range(trials):
            setup, events, fwhm = random_run(source, rng)
            run = record(source, events, setup, rng)
            start = time.process_time()
            outcome = attempt(source.split()[-1], *run, setup)
            seconds.append(time.process_time() - start)
            if isinstance(outcome, str) or abs(outcome[0]) > 0.05:
                log(source, events, f"{setup.cell_mm} mm, FWHM {fwhm:.2f}", outcome)
            size = "under 10,000" if events < 1e4 else "10,000 or more"
            width = "under 15 %" if fwhm < 0.15 else "15 % or more"
            for group in (source, f"cell {setup.cell_mm:3} mm", f"events {size}", f"FWHM {width}"):
                groups[group].append(outcome)
    print("Good runs: error of light, and of resolution, at the highest edge")
    print(f"{'':24}runs refused    bias  spread   worst  offsets  FWHM bias  spread")
    for group, outcomes in sorted(groups.items()):
        light, width, offset = np.array([o for o in outcomes if not isinstance(o, str)]).T
        print(
            f"{group:24}{len(outcomes):4}{len(outcomes) - len(light):8}{light.mean():+8.1%}"
            f"{light.std():8.1%}{np.abs(light).max():8.1%}{np.count_nonzero(offset):9}"
            f"{np.nanmean(width):+11.0%}{np.nanstd(width):8.0%}"
        )
    print(f"CPU time a source: median {np.median(seconds):.3f} s, 99th percentile ", end="")
    print(f"{np.quantile(seconds, 0.99):.3f} s (target 0.1 s)")


def faults(named, setup, events, rng):
    """Runs called ``named`` that must be refused, unless they still give the right scale."""
    edge_mevee, none = EDGE_MEVEE[named], np.empty(0)
    high = replace(setup, threshold_mevee=edge_mevee * rng.uniform(0.2, 1.3))
    yield "high threshold", record(named, min(events, 30_000), high, rng)
    low = replace(setup, clip_mevee=edge_mevee * rng.uniform(0.25, 1.1))
    clean, clipped = record(named, events, low, rng)
    yield "clipping, flagged", (clean, clipped)
    yield "clipping, unflagged", (clean, none)
    yield "room background alone", record("room", events, setup, rng)
    noise = rng.normal(rng.uniform(0, 8), 1, events) * setup.charge_per_mevee / 50
    yield "noise alone", (noise, none)
    falling = (setup.threshold_mevee + rng.exponential(0.3, events)) * rng.normal(1, 0.1, events)
    yield "threshold and a falling continuum", (falling * setup.charge_per_mevee, none)
    yield "inorganic crystal", (crystal(named, events, setup, rng), none)
    if named == "Am-Be":
        small = replace(setup, cell_mm=rng.choice(CELLS_MM[:2]))
        yield "4.44 MeV in a 6 or 13 mm cell", record(named, events, small, rng)
        capture = replace(setup, clip_mevee=rng.uniform(2.2, 4.2))
        yield "clipping above the 2.2 MeV edge", record("moderated Am-Be", events, capture, rng)
    for source in EDGE_MEVEE:
        if source != named:
            yield f"{source} called {named}", record(source, events, setup, rng)


def crystal(named, events, setup, rng):
    lines = {"Cs-137": [0.662], "Na-22": [0.511] * 5 + [1.275], "Co-60": [1.173, 1.332]}
    peaks = rng.choice(lines.get(named, [3.417, 3.928, 4.439]), int(events * rng.uniform(0.1, 0.6)))
    sharp = replace(setup, cell_mm=25, fwhm_at_1_mevee=rng.uniform(0.03, 0.1))
    peaks *= 1 + rng.normal(size=len(peaks)) * sharp.fwhm(peaks) / 2.355
    return np.append(record(named, events, sharp, rng)[0], peaks * setup.charge_per_mevee)


def bad_runs(trials, rng, log):
    groups = defaultdict(list)
    for named in EDGE_MEVEE:
        for _ in range(trials):
            setup, events, fwhm = random_run(named, rng)
            for fault, run in faults(named, setup, min(events, 100_000), rng):
                outcome = attempt(named, *run, setup)
                refused = isinstance(outcome, str)
                wrong = not refused and (abs(outcome[0]) > WRONG or "called" in fault)
                groups[fault].append((refused, wrong))
                if wrong:
                    log(fault, named, events, f"{setup.cell_mm} mm, FWHM {fwhm:.2f}", outcome)
    print(f"\nBad runs: wrong is accepted with a scale over {WRONG:.0%} off (target 0)")
    print(f"{'':36}runs refused   wrong")
    for fault, outcomes in sorted(groups.items()):
        refused, wrong = np.sum(outcomes, axis=0)
        print(f"{fault:36}{len(outcomes):4}{refused:8}{wrong:8}")


def source_sets(trials, rng):
    """Offsets, drift and disagreement, in a 51 mm cell with 50,000 events a run."""

    def run(nuclide, **changes):
        return CheckSource(nuclide, *record(nuclide, 50_000, Setup(**changes), rng))

    found = defaultdict(list)
    for _ in range(trials):
        gain = rng.uniform(0.9, 1.1)
        for end in ("Na-22", "Cs-137", "Am-Be"):
            fit = fit_calibration([run("Na-22")], [run(end, charge_per_mevee=1000 * gain)])
            error = fit.calibration.end_gain_ratio / gain - 1
            found[f"drift error in %, Na-22 then {end}"].append(100 * error)
        for kevee in (0, 20, 40):
            fit = fit_calibration([run("Na-22", offset_mevee=kevee / 1000)])
            found[f"offset in keVee, truly {kevee}"].append(1000 * fit.calibration.offset_mevee)
        for named, truly in (("Cs-137", "Co-60"), ("Co-60", "Am-Be"), ("Am-Be", "Cs-137")):
            misnamed = replace(run(truly), nuclide=named)
            try:
                accepted = bool(fit_calibration([run("Na-22"), misnamed]))
            except FitError:
                accepted = False
            found["share accepted of misnamed runs beside Na-22"].append(accepted)
    print(f"\nSets of runs{'':34}runs    mean  spread")
    for name, values in found.items():
        print(f"{name:46}{len(values):4}{np.mean(values):8.2f}{np.std(values):8.2f}")


def simulator_runs(trials):
    """The product's own simulator, whose photon transport is a third, separate one."""
    print("\nThe product's simulator, 30,000 events: error of light at the highest edge")
    for nuclide, source in zip(EDGE_MEVEE, ("Cs-137", "Na-22", "Co-60", "C-12"), strict=True):
        for size_mm in (25, 51, 127):
            cell = Cell(scintillator="EJ-309", size_mm=(size_mm, size_mm))
            scene = Scene(sources={source: 1e5}, cell=cell, ambient_gammas=True)
            errors = []
            for seed in range(trials):
                events = simulate_events(RunPlan(scene=scene, events=30_000, seed=seed))
                clean = events.light_mevee[events.flags == 0]
                errors.append(attempt(nuclide, clean, np.empty(0), Setup(charge_per_mevee=1)))
            light = [error[0] for error in errors if not isinstance(error, str)]
            figures = f"bias {np.mean(light):+.1%}, spread {np.std(light):.1%}" if light else ""
            print(
                f"{nuclide:7}{size_mm:4} mm: {trials - len(light)} of {trials} refused, {figures}"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="good runs of each source")
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument("--verbose", action="store_true", help="list each miss")
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    log = print if options.verbose else lambda *_: None
    good_runs(options.trials, rng, log)
    bad_runs(options.trials // 4, rng, log)
    source_sets(options.trials // 5, rng)
    simulator_runs(options.trials // 20)


if __name__ == "__main__":
    main()
