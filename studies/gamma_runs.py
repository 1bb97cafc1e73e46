"""Gammas with pile-up and cosmic neutrons, alone and with 1 % of fission neutrons. Simulated.

Each run is a digitizer's event list, or its waveforms, and goes through the whole chain.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import neutronid
from neutronid.simulation.scene import RunPlan, Scene
from neutronid.simulation.simulate import simulate_events
from studies.reference import SEED

CHECK_SOURCES = ("Cs-137", "Na-22", "Co-60")
DECAYS_PER_S = (3e5, 3e6, 3e7, 1e8)
_DISTANCE_CM = 30.0


def fission_rate_for(share, gammas):
    """The emission rate of Cf-252 that gives this many neutron events for each gamma."""
    scene = Scene(sources=gammas | {"Cf-252": sum(gammas.values())}, distance_cm=_DISTANCE_CM)
    extra = simulate_events(RunPlan(scene=scene, events=20_000)).extra
    neutrons, background = (extra["label"] == 1).sum(), (extra["source"] != "Cf-252").sum()
    return share * sum(gammas.values()) * background / neutrons


def verdict(sources, folder, calibration, **settings):
    """The verdict with the sources that it names, and its sentence."""
    run = folder / "run"
    neutronid.simulate(sources, output=run, distance_cm=_DISTANCE_CM, **settings)
    try:
        result = neutronid.identify(
            run, calibration=calibration, scintillator="EJ-309", cross_checks=False, threads=1
        )
    except neutronid.NeutronidError as error:
        return ("refused",), str(error)
    return (result.verdict, *result.present), result.sentence


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--events", type=float, default=1e7)
    parser.add_argument("--seed", type=int, default=SEED, help="of the first run")
    parser.add_argument("--waveforms", action="store_true", help="1e7 of them fill 8 GB")
    arguments = parser.parse_args()
    settings = {"events": int(arguments.events), "waveforms": arguments.waveforms}
    alone, mixed = Counter(), Counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        calibration = {"Na-22": folder / "check"}
        neutronid.simulate("Na-22", output=folder / "check", **settings | {"events": 200_000})
        for seed in range(arguments.seed, arguments.seed + arguments.runs):
            gammas = {CHECK_SOURCES[seed % 3]: DECAYS_PER_S[seed % 4]}
            both = gammas | {"Cf-252": fission_rate_for(0.01, gammas)}
            for tally, sources in (alone, gammas), (mixed, both):
                outcome, sentence = verdict(sources, folder, calibration, seed=seed, **settings)
                tally[outcome] += 1
                rate = f"{DECAYS_PER_S[seed % 4]:.0e}/s"
                print(f"  {' + '.join(sources)} at {rate}: {sentence}", flush=True)
    print(f"Gammas alone (target: no_neutrons in 95 %): {dict(alone)}")
    print(f"With 1 % of fission neutrons (target: never no_neutrons): {dict(mixed)}")


if __name__ == "__main__":
    main()
