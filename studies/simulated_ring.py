"""The simulator's gammas and pairs in a ring of twelve cells, against Geant4's scenes.

The scenes have housings, a floor and gammas that neutrons make in the cells, and their fission
neutrons are isotropic. The simulator has one model for all such gammas.
"""

import argparse

import numpy as np

from neutronid.core.detector.cells import Cell
from neutronid.physics.scintillators import scintillator_named
from neutronid.simulation.scene import RunPlan, Scene
from neutronid.simulation.simulate import simulate_events
from studies import _scenes
from studies.reference import SEED

CELLS, RATE_PER_S, WINDOW_NS, FAR_NS = 12, 1e5, 30, 10_000
CASES = (
    *((source, scene) for source in ("Am-Be", "Cf-252") for scene in ("bare", "lead5", "poly10")),
    ("Am-Be", "iron5"),
    ("Pu-240", "bare"),
    ("D-T", "bare"),
    ("D-T", "lead5"),
)
FIGURES = ("neutrons", "above 1", "3.3-4.6", "1.6-2.2", "n-n", "gamma-n", "gamma-gamma")
RING = tuple(
    Cell(
        scintillator="EJ-309",
        size_mm=(76, 76),
        position_cm=(23.8 * np.sin(angle), 0, 23.8 * np.cos(angle)),
        source_cm=(0, 0, 0),
        channels=[(0, channel)],
    )
    for channel, angle in enumerate(np.arange(CELLS) * 2 * np.pi / CELLS)
)


def simulated(source, scene, emitted, seed):
    """The columns that the scenes' composer gives, from the simulator."""
    shield = tuple(f"{material}:{cm}" for material, cm in _scenes.SHIELDS[scene])
    setup = Scene(sources={source: RATE_PER_S}, cells=RING, cell=RING[0], shield=shield or None)
    events = simulate_events(RunPlan(scene=setup, duration_s=emitted / RATE_PER_S, seed=seed))
    # The true light is smeared here, since each simulated channel has a gain of its own.
    light = events.extra["true_light_mevee"]
    sigma = scintillator_named("EJ-309").resolution.sigma_mevee
    light = light + sigma(light) * np.random.default_rng(seed).standard_normal(len(light))
    return {
        "channel": events.channel,
        "time_ps": events.time_ps,
        "light_mevee": light,
        "true_neutron": events.extra["label"] == 1,
    }


def composed(source, scene, emitted, seed):
    histories = _scenes.histories(scene)
    return _scenes.composer().compose(histories, {source: RATE_PER_S}, emitted / RATE_PER_S, seed)


def pairs(columns, first, second):
    """Ordered pairs in cells 90 degrees or more apart, less accidentals."""
    time_ns, channel = columns["time_ps"] / 1e3, columns["channel"].astype(int)
    count = 0.0
    for cell in range(CELLS):
        apart = abs((channel - cell + CELLS // 2) % CELLS - CELLS // 2)
        own, others = time_ns[first & (apart == 0)], np.sort(time_ns[second & (apart >= 3)])
        near, far = (
            np.sum(others.searchsorted(own + reach) - others.searchsorted(own - reach))
            for reach in (WINDOW_NS, FAR_NS)
        )
        count += near - (far - near) * WINDOW_NS / (FAR_NS - WINDOW_NS)
    return count


def figures(columns, emitted):
    """The neutrons above 0.2 MeVee for each one emitted, and the rest for each of those."""
    light = columns["light_mevee"]
    neutron, gamma = (
        (light > 0.2) & kind for kind in (columns["true_neutron"], ~columns["true_neutron"])
    )
    counts = [
        np.sum(neutron & (light > 1)),
        np.sum(gamma & (light > 3.3) & (light < 4.6)),
        np.sum(gamma & (light > 1.6) & (light < 2.2)),
        pairs(columns, neutron, neutron) / 2,
        pairs(columns, gamma, neutron),
        pairs(columns, gamma, gamma) / 2,
    ]
    return dict(zip(FIGURES, [neutron.sum() / emitted, *(counts / neutron.sum())], strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--emitted", type=float, default=2e6, help="neutrons in each run")
    given = parser.parse_args()
    print(
        "For each neutron above 0.2 MeVee. Target: within 30 % of Geant4 where a source or shield"
    )
    print("makes the signal, apart from the anisotropy of fission pairs.")
    print(f"{'':26}" + "".join(f"{name:>12}" for name in FIGURES))
    for source, scene in CASES:
        if _scenes.histories(scene) is None:
            continue
        for label, make in (("simulate", simulated), ("Geant4", composed)):
            found = figures(make(source, scene, given.emitted, given.seed), given.emitted)
            print(f"{source:8}{scene:8}{label:10}" + "".join(f"{x:12.4f}" for x in found.values()))


if __name__ == "__main__":
    main()
