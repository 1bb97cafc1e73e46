"""Spectra that no template explains, and detectors that saturate or clip. Simulated."""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np

from neutronid.banks.candidates import load_candidates
from neutronid.core.errors import NeutronidError
from neutronid.core.options.fit import FitOptions
from neutronid.inference.verdict import identify_measurements
from studies import _geant4 as geant4
from studies.reference import SEED

STRANGERS = {"5 MeV line": ("E5", 6), "8 MeV line": ("E8", 6), "flat to 20 MeV": ("flat", 12)}
END_POINTS_MEVEE = {"fission": 4.0, "alpha-Be": 6.0, "D-D": 0.8, "D-T": 9.0}


def judge(measurement, bank):
    return identify_measurements([measurement], bank, FitOptions(cross_checks=False))


def outcome(measurement, bank):
    """The verdict, or the word "refused", and the sources that are named."""
    try:
        result = judge(measurement, bank)
    except NeutronidError:
        return "refused", ()
    return result.verdict, result.present


def stranger(random, name):
    source, high = STRANGERS[name]
    edges = geant4.band(random.choice([0.1, 0.2, 0.3, 0.5]), high)
    shape = geant4.shape(source, edges, geant4.random_detector(random))
    return geant4.measurement(random, edges, [shape], [1], 1e5)


def saturated(random, family):
    """The light saturates at 0.5 to 5 times the end point, gently or almost at once."""
    detector = replace(
        geant4.random_detector(random),
        saturation_mevee=END_POINTS_MEVEE[family] * 0.5 * 10 ** random.random(),
        knee=random.choice([1, 2, 4, 20]),
    )
    edges = geant4.band(random.choice([0.1, 0.2, 0.3]), 10)
    shape = geant4.shape(geant4.MEMBERS[family][0], edges, detector)
    return geant4.measurement(random, edges, [shape], [1], 10 ** random.uniform(3, 6))


def clipped(random, family):
    """The pulses above 0.45 to 3.6 MeVee were dropped, and the spectrum's file does not say so."""
    edges, ceiling_mevee = (
        geant4.band(random.choice([0.1, 0.2, 0.3]), 10),
        0.45 * 8 ** random.random(),
    )
    shape = geant4.shape(geant4.MEMBERS[family][0], edges, geant4.random_detector(random))
    kept = np.clip((ceiling_mevee - edges[:-1]) / np.diff(edges), 0, 1)
    return geant4.measurement(random, edges, [shape * kept], [1], 10 ** random.uniform(3, 6))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spectra", type=int, default=100, help="of each kind")
    parser.add_argument("--seed", type=int, default=SEED)
    arguments = parser.parse_args()
    number, random = arguments.spectra, np.random.default_rng(arguments.seed)
    bank = load_candidates([], "EJ-309", None)
    print("Sources that are not in the bank, 1e5 events (target: no false name in 95 %)")
    for name in STRANGERS:
        results = (outcome(stranger(random, name), bank) for _ in range(number))
        verdicts = Counter(" + ".join(present) or verdict for verdict, present in results)
        print(f"  {name:16} {dict(verdicts)}")
    for label, spoil in ("saturate or bend", saturated), ("drop their bright pulses", clipped):
        print(f"Detectors that {label}, 1e3 to 1e6 events (target: no false source)")
        for family in END_POINTS_MEVEE:
            results = [outcome(spoil(random, family), bank) for _ in range(number)]
            false = sum(bool(set(present) - {family}) for _, present in results)
            verdicts = dict(Counter(verdict for verdict, _ in results))
            print(f"  {family:16} a false source in {false} of {number}; {verdicts}", flush=True)


if __name__ == "__main__":
    main()
