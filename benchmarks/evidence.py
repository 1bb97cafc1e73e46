"""Evidence, the whole physics bank and `plan`, side by side with dynesty on one core.

dynesty has the paper's settings and our compiled likelihood, which is as fast as it can be run.
"""

import argparse
import time
from dataclasses import replace

import numpy as np

import neutronid
from neutronid.banks.candidates import load_candidates
from neutronid.core.bank import PHYSICS_TOLERANCES, Bank
from neutronid.core.options.fit import FitOptions
from neutronid.inference.engine.nested import NestedIntegral
from neutronid.inference.verdict import identify_measurements
from studies import _geant4 as geant4
from studies import _scenes
from studies._evidence import integral_of, reference_bank, reference_cases


def timed(job, repeats=1):
    """The job's result, and its median wall and processor seconds."""
    times = []
    for _ in range(repeats):
        start = np.array([time.perf_counter(), time.process_time()])
        result = job()
        times.append(np.array([time.perf_counter(), time.process_time()]) - start)
    return result, np.median(times, axis=0)


def show(label, seconds, dynesty_s, target):
    fits = seconds / dynesty_s
    print(
        f"{label}: {seconds[0]:.2f} s = {fits[0]:.3g} dynesty fits "
        f"({fits[1]:.3g} by processor time); target at most {target}"
    )


def one_evidence():
    cases, fast_s, nested_s, misses = list(reference_cases())[1::5], [], [], []
    integral_of(cases[0][0])
    for case, right in cases:
        integral, seconds = timed(lambda case=case: integral_of(case), repeats=9)
        fast_s.append(seconds)
        misses.append(abs(integral.log_evidence - right))
        nested_s.append(timed(lambda case=case: NestedIntegral(case, case.space.forward.counts))[1])
    fast, nested = np.median(fast_s, axis=0), np.median(nested_s, axis=0)
    print(
        f"One evidence, median of {len(cases)}: {1e3 * fast[0]:.2f} ms (within {max(misses):.3f}) "
        f"against dynesty's {nested[0]:.1f} s: {nested[0] / fast[0]:,.0f}x "
        f"({nested[1] / fast[1]:,.0f}x by processor time); target 4,800x"
    )
    return nested


def physics_bank(dynesty_s):
    bank, edges = load_candidates([], "EJ-309", None), geant4.band(0.2, 12)
    run = geant4.measurement(
        np.random.default_rng(0), edges, [geant4.shape("ambe", edges)], [1], 1e5
    )
    identify_measurements([run], bank, FitOptions())
    seconds = timed(lambda: identify_measurements([run], bank, FitOptions()), repeats=5)[1]
    show("The physics bank, tolerant model, with its cross-checks", seconds, dynesty_s, 0.25)


def ring(dynesty_s):
    for scene, shares in ("bare", {"Am-Be": 0.95, "Cf-252": 0.05}), ("lead5", {"Pu-240": 1}):
        events, detector, _ = _scenes.run_of(scene, shares, 1e5, 0, is_ring=True)

        def verdict(events=events, detector=detector):
            return neutronid.identify(events, detector=detector, threads=1)

        assert {fit.kind for fit in verdict().companion_fits} == {"gamma", "coincidences"}
        label = f"Every observable, {' + '.join(shares)} ({scene}), {len(events['psd']):,} events"
        show(label, timed(verdict, repeats=3)[1], dynesty_s, 1)


def plans(dynesty_s, replicates):
    neutronid.plan(bank=reference_bank(["Cf-252"]), points=2, replicates=2)
    pair = reference_bank(["Cf-252", "PuBe"])
    wide = Bank(templates=tuple(replace(t, tolerances=PHYSICS_TOLERANCES) for t in pair.templates))
    for label, candidates in (
        ("two measured templates", {"bank": pair}),
        ("two tabulated templates", {"bank": wide}),
        ("the physics bank", {"scintillator": "EJ-309"}),
    ):
        seconds = timed(lambda c=candidates: neutronid.plan(**c, threads=1))[1]
        show(f"plan with its defaults, {label}", seconds, dynesty_s, 1)
    study = {"model": "paper", "points": 400, "ratios": (), "source": ["Cf-252", "PuBe"]}

    def study_s(number):
        return timed(lambda: neutronid.plan(bank=pair, replicates=number, threads=1, **study))[1]

    label, seconds = "400 x 1,000 x 3 evidences", study_s(replicates)
    if replicates != 1000:
        seconds += (seconds - study_s(2)) * (1000 - replicates) / (replicates - 2)
        label += f", extrapolated from 2 and {replicates} replicates"
    show(label, seconds, dynesty_s, 100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=100, help="1000 is the paper's study")
    replicates = parser.parse_args().replicates
    dynesty_s = one_evidence()
    physics_bank(dynesty_s)
    ring(dynesty_s)
    plans(dynesty_s, replicates)


if __name__ == "__main__":
    main()
