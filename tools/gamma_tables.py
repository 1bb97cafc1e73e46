"""Makes physics/data/gammas.npz with Geant4: ``python -m tools.gamma_tables`` (minutes).

For each material and radius, the tables have the gammas that leave a solid sphere in each slot:
``scattered`` for one gamma in each slot, and ``prompt`` and ``delayed`` for one neutron in each
group. Uncollided incident gammas follow from ``attenuation``, which is per cm.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from neutronid.physics.shield_gammas import GAMMA_ENERGIES_MEV, PROMPT_NS, slots_of
from tools import geant4
from tools.transfer_tables import SHIELDS

NEUTRON_EDGES_MEV = np.array(
    [0, 0.1, 0.5, 0.85, 1.25, 1.75, 2.25, 2.75, 3.5, 4.25, 4.8, 5.5, 6.5, 8, 10, 12.5, 15.5, 20]
)
RADII_CM = {15: (1, 2, 3.5, 5, 7.5, 10, 12.5, 15), 30: (2, 3.5, 5, 7.5, 10, 15, 20, 30)}
"""By the greatest thickness of the neutrons' tables."""
GAMMA_HISTORIES = 4000
NEUTRON_HISTORIES = {"lead": 25000, "iron": 12000, "tungsten": 8000}
MODERATOR_HISTORIES = 8000
_GAMMA, _NEUTRON = 22, 2112


def leaving(material, radii_cm, codes, energies_mev):
    """The columns of the rows that geant4_gammas.cc describes."""
    program = geant4.program(Path(__file__).with_name("geant4_gammas.cc"))
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder) / "rows"
        subprocess.run(
            [program, material, rows, *map(str, radii_cm)],
            input="\n".join(map("{} {:.6f}".format, codes, energies_mev)),
            env=geant4.environment(),
            stdout=subprocess.DEVNULL,
            text=True,
            check=True,
        )
        return np.fromfile(rows, np.float32).reshape(-1, 6).T


def tables(name, gamma_histories=GAMMA_HISTORIES, neutron_histories=None):
    material, thicknesses_cm = SHIELDS[name]
    radii_cm = RADII_CM[thicknesses_cm[-1]]
    neutron_histories = neutron_histories or NEUTRON_HISTORIES.get(name, MODERATOR_HISTORIES)
    slots, groups = len(GAMMA_ENERGIES_MEV), len(NEUTRON_EDGES_MEV) - 1
    histories = np.repeat([gamma_histories, neutron_histories], [slots, groups])
    row = np.repeat(np.arange(slots + groups), histories)
    within = (np.arange(groups * neutron_histories) + 0.5) / neutron_histories
    energies_mev = np.r_[
        GAMMA_ENERGIES_MEV.repeat(gamma_histories),
        np.interp(within, np.arange(groups + 1), NEUTRON_EDGES_MEV),
    ]
    columns = leaving(material, radii_cm, np.where(row < slots, _GAMMA, _NEUTRON), energies_mev)
    attenuation = columns[3, columns[1] < 0][: slots * gamma_histories : gamma_histories]
    history, radius, energy_mev, weight, time_ns, is_uncollided = columns[:, columns[1] >= 0]
    row = row[history.astype(int)]
    counts = np.zeros((2, len(radii_cm), slots + groups, slots))
    is_delayed = (time_ns > PROMPT_NS) & (row >= slots)
    place = is_delayed.astype(int), radius.astype(int), row, slots_of(energy_mev, is_uncollided > 0)
    np.add.at(counts, place, weight / histories[row])
    # Six bits are finer than the statistics, and compress well.
    mantissa, exponent = np.frexp(counts)
    prompt, delayed = np.ldexp(np.round(mantissa * 64) / 64, exponent).astype(np.float32)
    return {
        f"{name}_radii_cm": np.array(radii_cm, float),
        f"{name}_attenuation": attenuation,
        f"{name}_scattered": prompt[:, :slots],
        f"{name}_prompt": prompt[:, slots:],
        f"{name}_delayed": delayed[:, slots:],
    }


def save(materials):
    np.savez_compressed(
        geant4.SHIPPED / "gammas.npz",
        format_version=1,
        source="Geant4 11.4.2, QGSP_BIC_HP, G4NDL 4.7.1 (JEFF-3.3); tools/gamma_tables.py",
        gamma_energies_mev=GAMMA_ENERGIES_MEV,
        neutron_edges_mev=NEUTRON_EDGES_MEV,
        **{key: values for each in materials for key, values in each.items()},
    )


if __name__ == "__main__":
    save(map(tables, SHIELDS))
