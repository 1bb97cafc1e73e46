"""How well drift is seen in a run's own events, and how often it is seen where there is none.

Simulated lists, shuffled afresh for each trial, with a trigger and a ceiling that stay put.
"""

import argparse
from dataclasses import replace

import numpy as np

from neutronid.reduction.drift.summary import measure_drift
from neutronid.reduction.spectrum.tally import Tally
from neutronid.simulation.scene import RunPlan, Scene
from neutronid.simulation.simulate import simulate_events

SOURCES = ("Cf-252", "Am-Be", "D-T")
EVENTS = (10_000, 100_000, 1_000_000)
DRIFT = 0.05
LIMITS_MEVEE = (0.1, 6.0)


def seen(pool, events, drift, random):
    """The change of gain that is reported, and whether the spectrum is said to have changed."""
    run = pool.select(random.choice(len(pool), events, replace=False))
    light = (run.light_mevee * np.linspace(1, 1 + drift, events)).astype(np.float32)
    run = replace(run, light_mevee=light, time_ps=pool.time_ps[:events])
    run = run.select((light > LIMITS_MEVEE[0]) & (light < LIMITS_MEVEE[1]))
    found = measure_drift(Tally.of(run, None).history, "")
    return found.gain.change if found.gain else 0.0, found.spectrum_changed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    trials, random = parser.parse_args().trials, np.random.default_rng(0)
    print(f"{'':7} {'events':>9}  false alarms  {DRIFT:.0%} seen  median size, in {trials} trials")
    for source in SOURCES:
        pool = simulate_events(RunPlan(scene=Scene(sources={source: 1e6}), events=max(EVENTS)))
        pool = replace(pool, p_neutron=pool.extra["label"].astype(np.float32), extra={})
        for events in EVENTS:
            steady, drifting = (
                np.array([seen(pool, events, drift, random) for _ in range(trials)])
                for drift in (0.0, DRIFT)
            )
            sizes = drifting[drifting[:, 0] > 0, 0]
            median = f"{np.median(sizes):.1%}" if len(sizes) else ""
            alarms = np.count_nonzero(steady.any(axis=1))
            print(f"{source:7} {events:9,}  {alarms:12}  {len(sizes):7}  {median:>11}", flush=True)


if __name__ == "__main__":
    main()
