"""What measured templates can tell apart, and the faintest second source. Simulated.

The templates are fitted, as `bank add` does, to Geant4 spectra of 1e6 events in 0.1 to 3.5 MeVee.
Each run has its gain off by a Gaussian 1 %, or by nothing for the paper's model, which needs that.
"""

import argparse

import numpy as np

from neutronid.banks.measured import template_from_measurement
from neutronid.core.bank import Bank
from neutronid.core.options.fit import FitOptions
from neutronid.inference.claims import claim
from neutronid.inference.submodels.comparison import FULL
from neutronid.inference.weighing import compute_evidences
from neutronid.model.forward import build_forward
from studies import _geant4 as geant4

SOURCES = {"Cf-252": "cf252", "Pu-Be": "pube"}
EDGES = geant4.band(0.1, 3.5)
SHARES = (0.5, 0.3, 0.2, 0.1, 0.05, 0.03, 0.02, 0.01, 0.005, 0.003)


def measured_bank(random):
    runs = {
        name: geant4.measurement(random, EDGES, [geant4.shape(source, EDGES)], [1], 1e6)
        for name, source in SOURCES.items()
    }
    return Bank(
        templates=tuple(
            template_from_measurement(run, name, emission_rate_per_s=None)[0]
            for name, run in runs.items()
        )
    )


def claims(random, bank, shares, events, options, runs, gain_error=0.01, shield=None):
    """What each of so many runs claims."""
    found = []
    for _ in range(runs):
        detector = geant4.Detector(gain=1 + gain_error * random.normal())
        shapes = [geant4.shape(SOURCES[name], EDGES, detector, shield) for name in shares]
        run = geant4.measurement(random, EDGES, shapes, shares.values(), events)
        found.append(
            set(
                claim(compute_evidences(build_forward([run], bank, options), options, FULL)).present
            )
        )
    return found


def success(random, bank, shares, events, options, runs):
    gain_error = 0.0 if options.model == "paper" else 0.01
    found = claims(random, bank, shares, events, options, runs, gain_error)
    return np.mean([each == set(shares) for each in found])


def faintest(random, bank, main, second, events, options, runs):
    """The least share of the counts at which the second source is claimed in 90 % of runs."""
    least = None
    for share in SHARES:
        if success(random, bank, {main: 1 - share, second: share}, events, options, runs) < 0.9:
            break
        least = share
    return f"{100 * least:g} %" if least else "-"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs, random = parser.parse_args().runs, np.random.default_rng(0)
    bank, both = measured_bank(random), {"Cf-252": 0.5, "Pu-Be": 0.5}
    print("Runs that claim the truth and nothing else (target 90 %)")
    for shield, few, many in (None, 300, 1e5), ("none", 50, 2000):
        for shares, events in ({"Cf-252": 1}, few), ({"Pu-Be": 1}, few), (both, many):
            share = success(random, bank, shares, events, FitOptions(shield=shield), runs)
            label = f"{' + '.join(shares)}, {events:g} events, shield {shield or 'unknown'}"
            print(f"  {label:50} {100 * share:.1f} % of {runs}", flush=True)
    print("Cf-252 behind a shield, with the templates bare: runs that claim Pu-Be")
    for shield in geant4.SHIELDS:
        found = claims(random, bank, {"Cf-252": 1}, 1e5, FitOptions(), runs // 5, shield=shield)
        print(f"  {shield:5} {sum('Pu-Be' in each for each in found)} of {len(found)}")
    print("The faintest second source that is claimed in 90 % of runs, as a share of the counts")
    events = (1e3, 1e4, 1e5, 1e6)
    print(f"  {'events':48}" + "".join(f"{n:>8.0e}" for n in events))
    for label, options in (
        ("paper", FitOptions(model="paper")),
        ("tolerant, shield none", FitOptions(shield="none")),
        ("tolerant", FitOptions()),
    ):
        for first, second in ("Cf-252", "Pu-Be"), ("Pu-Be", "Cf-252"):
            cells = [faintest(random, bank, first, second, n, options, runs // 5) for n in events]
            row = f"{label}: {second} beside {first}"
            print(f"  {row:48}" + "".join(f"{cell:>8}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
