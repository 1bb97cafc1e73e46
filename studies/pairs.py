"""The model of coincidences against Geant4 scenes of a ring, and against the measured Chi-Nu hits.

For the scenes, the model has the true shield and the efficiency that the singles show.
"""

import argparse

import numpy as np

import neutronid
from neutronid.banks.candidates import load_candidates
from neutronid.core.options.fit import FitOptions
from neutronid.model.forward import observe
from neutronid.model.observables.pairs import Multiplicity
from neutronid.model.pairs.bins import LABELS, NEUTRONS
from neutronid.physics.multiplicity import FISSIONS
from neutronid.reduction.fitting.setup import stated_detector
from studies import _scenes
from studies.reference import DATA, SEED

SCENES, SOURCES = ("bare", "lead5", "iron5", "poly10"), ("Cf-252", "Pu-240", "Am-Be", "D-T")
CHI_NU_TRIGGERS = 23_003
"""Fissions, by the file's header."""


def against_scene(scene, name, neutrons, seed):
    columns, detector, _ = _scenes.run_of(scene, {name: 1}, neutrons, seed, is_ring=True)
    run = neutronid.reduce(columns, detector=detector).measurement
    bank = load_candidates([], None, stated_detector(detector))
    candidates, (recoil,), _ = observe([run], bank, FitOptions())
    source = next(each for each in candidates if each.name == name)
    pairs, shields = Multiplicity.of(recoil, candidates), (_scenes.SHIELDS[scene],)
    bare = _scenes.RATE_PER_S * recoil.expected(source)
    efficiency = recoil.counts.sum() / (bare @ np.exp(recoil.log_transmissions(source, shields)[0]))
    expected = (
        bare.sum() * pairs.per_neutron(source, shields)[0] * efficiency ** pairs.own(NEUTRONS)
    )
    shown = {
        label: f"{counted:6.0f} /{model:6.0f}"
        for label, counted, model in zip(
            pairs.labels, pairs.counts - pairs.known_counts, expected, strict=True
        )
    }
    print(f"  {scene:7}{name:7}{efficiency:5.2f}", *(f"{shown.get(n, ''):15}" for n in LABELS))


def chi_nu():
    """Doubles over singles squared, for one fission, do not depend on the efficiency."""
    names = {"time_ps": "trigger_time_ns", "channel": "cell", "psd": "tail_fraction"}
    path = DATA / "measured/chinu-hits/hits.csv"
    found = neutronid.reduce(path, columns=names | {"light_mevee": "light"}).measurement.pairs
    totals = found.totals()
    print(f"Chi-Nu, measured, {len(found.cells)} cells:")
    for name, each in totals.items():
        print(f"  {name:14}{each.net:6.0f} +- {each.error:.0f}")
    doubles, scale = totals["doubles"], CHI_NU_TRIGGERS / totals["singles"].net ** 2
    expected = (f"{n} {f.moment(2) / f.moment(1) ** 2 / 2:.2f}" for n, f in FISSIONS.items())
    print(
        f"  doubles x fissions / singles^2: {scale * doubles.net:.2f} +- "
        f"{scale * doubles.error:.2f}; isotropic and with no cross-talk: {', '.join(expected)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--neutrons", type=float, default=5e4)
    parser.add_argument("--seed", type=int, default=SEED)
    given = parser.parse_args()
    print(f"Simulated. Singles over the model's; then counted / model for: {', '.join(LABELS)}")
    for scene in filter(_scenes.histories, SCENES):
        for name in SOURCES:
            against_scene(scene, name, given.neutrons, given.seed)
    chi_nu()


if __name__ == "__main__":
    main()
