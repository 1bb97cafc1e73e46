"""Makes the Geant4 scenes that the reference data lack: ``python -m tools.scenes`` (an hour).

Each is the reference ring of twelve cells around another shield, with no floor.
"""

import subprocess
import tempfile

import numpy as np

from studies import _scenes
from tools import geant4
from tools.transfer_tables import SHIELDS

HISTORIES = {"neutron": 3_000_000, "gamma": 1_000_000}
RING = "12", "7.6", "20", "0"
INNER_RADIUS_CM = 1.0


def simulate(particle, layers, rng):
    """The arrays of one kind of particle, as the reference scenes store them."""
    composer = _scenes.composer()
    spectrum = composer.SIMULATED[particle]
    bins = rng.choice(len(spectrum), HISTORIES[particle], p=spectrum / spectrum.sum())
    energies_mev = composer.EDGES[bins] + 0.02 * rng.random(len(bins))
    radii_cm = INNER_RADIUS_CM + np.cumsum([cm for _, cm in layers])
    shells = [
        word
        for (material, _), radius_cm in zip(layers, radii_cm, strict=True)
        for word in (SHIELDS[material][0], str(radius_cm))
    ]
    with tempfile.NamedTemporaryFile() as out:
        subprocess.run(
            [geant4.program(_scenes.REFERENCE / "scene.cc"), particle, out.name, *RING, *shells],
            input=energies_mev.astype(np.float32).tobytes(),
            env=geant4.environment(),
            stdout=subprocess.DEVNULL,
            check=True,
        )
        rows = np.fromfile(out.name, np.float32).reshape(-1, 6)
    history, pulses = np.unique(rows[:, 0].astype(int), return_counts=True)
    names = "cell", "time_ns", "electron_mevee", "ion_mevee"
    arrays = dict(zip(names, rows[:, 2:].T, strict=True))
    arrays |= {"pulses": pulses, "bin": bins[history], "emitted": len(bins)}
    return {f"{particle}_{name}": values for name, values in arrays.items()}


def main():
    _scenes.OWN.mkdir(parents=True, exist_ok=True)
    for seed, (scene, layers) in enumerate(_scenes.SHIELDS.items()):
        if not _scenes.histories(scene):
            rng = np.random.default_rng(seed)
            arrays = simulate("neutron", layers, rng) | simulate("gamma", layers, rng)
            np.savez_compressed(_scenes.OWN / scene, **arrays)
            print(scene, flush=True)


if __name__ == "__main__":
    main()
