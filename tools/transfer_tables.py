"""Makes physics/data/transfer.npz with Geant4: ``python -m tools.transfer_tables`` (minutes).

For each group of incident energy, a table has the neutrons that come out for one that goes in,
in bins of outgoing over incident energy. The last column is those that did not collide.
"""

import numpy as np

from tools import geant4

GROUP_EDGES_MEV = np.r_[np.arange(0.1, 1, 0.15), np.arange(1, 8, 0.25), np.arange(8, 20.1, 0.5)]
# Fine at both ends: elastic scattering on metals is near 1, and evaporation near 0.
RATIO_EDGES = np.sin(np.linspace(0, np.pi / 2, 41)) ** 2
SHIELDS = {
    "lead": ("G4_Pb", (2, 5, 10, 15)),
    "iron": ("G4_Fe", (2, 5, 10, 15)),
    "tungsten": ("G4_W", (2, 5, 10, 15)),
    "polyethylene": ("G4_POLYETHYLENE", (2, 5, 10, 20, 30)),
    "water": ("G4_WATER", (5, 10, 20, 30)),
    "concrete": ("G4_CONCRETE", (5, 10, 20, 30)),
}
SHIELD_HISTORIES, ROOM_HISTORIES = 8000, 4000
ROOM_RADIUS_CM, ROOM_DISTANCE_CM = 300.0, 100.0


def table(mode, material, size_cm, histories):
    groups = np.repeat(np.arange(len(GROUP_EDGES_MEV) - 1), histories)
    within = np.resize((np.arange(histories) + 0.5) / histories, len(groups))
    incident = GROUP_EDGES_MEV[groups] + within * np.diff(GROUP_EDGES_MEV)[groups]
    rows, seconds = geant4.run(mode, material, size_cm, incident)
    print(f"{mode} {material} {size_cm} cm: {seconds:.0f} s", flush=True)
    history = rows[:, 0].astype(int)
    ratio = rows[:, 1] / incident[history]
    column = np.searchsorted(RATIO_EDGES, np.minimum(ratio, 1)) - 1
    column[abs(ratio - 1) < 1e-5] = len(RATIO_EDGES) - 1  # equal, to the digits printed
    counts = np.zeros((len(GROUP_EDGES_MEV) - 1, len(RATIO_EDGES)))
    np.add.at(counts, (groups[history], column), rows[:, 2])
    return counts / histories


def main():
    tables = {
        f"{name}:{radius_cm}": table("shield", material, radius_cm, SHIELD_HISTORIES)
        for name, (material, radii_cm) in SHIELDS.items()
        for radius_cm in radii_cm
    }
    # Track length over volume is the scattered fluence; it is stored over the direct one.
    fluence = table("room", "G4_CONCRETE", ROOM_RADIUS_CM, ROOM_HISTORIES) / (
        4 / 3 * np.pi * ROOM_RADIUS_CM**3
    )
    tables["room"] = fluence * 4 * np.pi * ROOM_DISTANCE_CM**2
    np.savez_compressed(
        geant4.SHIPPED / "transfer.npz",
        format_version=1,
        source="Geant4 11.4.2, QGSP_BIC_HP, G4NDL 4.7.1 (JEFF-3.3); tools/transfer_tables.py",
        group_edges_mev=GROUP_EDGES_MEV,
        ratio_edges=RATIO_EDGES,
        **{name.replace(":", "_"): values.astype(np.float32) for name, values in tables.items()},
    )


if __name__ == "__main__":
    main()
