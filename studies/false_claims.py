"""How often each model claims a source that is not there, and names one that is. Simulated.

The spectra come from the Geant4 tables, with the gain off by up to 8 %, the resolution by up to
30 %, one of four published light curves, and a shield around half of the Cf-252 and Am-Be sources.
"""

import argparse
from dataclasses import dataclass

import numpy as np

from neutronid.banks.candidates import load_candidates
from neutronid.core.options.fit import FitOptions
from neutronid.inference.verdict import identify_measurements
from studies import _geant4 as geant4
from studies.reference import SEED

FAMILIES = tuple(geant4.MEMBERS)


@dataclass(frozen=True)
class Truth:
    shares: dict
    """The first family is the one that the spectrum is reported under."""
    events: float
    detector: geant4.Detector
    members: tuple


def simulate(number, seed=0):
    random = np.random.default_rng([seed, number])
    families = [FAMILIES[number % 4]]
    if number // 4 % 3 == 0:
        families.append(str(random.choice([f for f in FAMILIES if f != families[0]])))
    first = random.uniform(0.05, 0.95) if len(families) > 1 else 1.0
    shares = dict(zip(families, (first, 1 - first), strict=False))
    detector = geant4.random_detector(random)
    edges = geant4.band(random.choice([0.1, 0.2, 0.3, 0.5]), random.choice([6.0, 10.0, 12.0]))
    members = []
    for family in families:
        shielded = family in ("fission", "alpha-Be") and random.random() < 0.5
        choices = geant4.MEMBERS[family][: 1 if shielded else None]
        members.append(
            (str(random.choice(choices)), str(random.choice(geant4.SHIELDS)) if shielded else None)
        )
    shapes = [geant4.shape(source, edges, detector, shield) for source, shield in members]
    events = 10 ** random.uniform(2, 6)
    measurement = geant4.measurement(random, edges, shapes, shares.values(), events)
    return measurement, Truth(shares, events, detector, tuple(members))


def score(result, truth):
    """Lists of outcomes, by the figure that they count towards."""
    alone = len(truth.shares) == 1 and truth.events >= 2000
    unclaimed = [
        s for s in result.sources if s.name in truth.shares and s.name not in result.present
    ]
    return {
        "false claim": [bool(set(result.present) - set(truth.shares))],
        "no_fit": [result.verdict == "no_fit"],
        "limit covers": [s.share_upper >= truth.shares[s.name] for s in unclaimed],
        "named alone": [set(truth.shares) <= set(result.present)] if alone else [],
    }


def report(model, scores):
    figures = list(scores[0][1])
    print(f"\n{model:10}" + "".join(f"{figure:>20}" for figure in figures))
    for family in (*FAMILIES, "all"):
        cells = []
        for figure in figures:
            hits = [hit for f, s in scores if family in (f, "all") for hit in s[figure]]
            cells.append(f"{100 * np.mean(hits):.1f} % of {len(hits)}" if hits else "-")
        print(f"{family:10}" + "".join(f"{cell:>20}" for cell in cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spectra", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=SEED)
    arguments = parser.parse_args()
    bank = load_candidates([], "EJ-309", None)
    for model in ("tolerant", "paper"):
        scores, options = [], FitOptions(model=model, cross_checks=False)
        for number in range(arguments.spectra):
            measurement, truth = simulate(number, arguments.seed)
            result = identify_measurements([measurement], bank, options)
            scores.append((next(iter(truth.shares)), score(result, truth)))
        report(model, scores)
    print(
        "\nTargets for the tolerant model: false claims at most 1 %, no_fit at most 2 %; the limit "
        "covers at least 93 % of true sources that are not claimed; a fission, alpha-Be or D-T "
        "source alone is named in at least 90 % from 2,000 events up."
    )


if __name__ == "__main__":
    main()
