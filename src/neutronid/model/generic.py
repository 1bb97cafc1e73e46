"""Stand-ins for any neutron source, with which to ask whether there are neutrons at all."""

from functools import cache

import numpy as np

from neutronid.core.bank import Bank, Template, Tolerances
from neutronid.core.spectra import SpectrumKind

_SLOPES: dict[SpectrumKind, tuple[float, ...]] = {
    "recoil": (0.3, 0.7, 1.8, 5),
    "tof": (1, 2, 4, 12),
}
"""Energies over which a spectrum falls by e: from moderated fission to D-T."""
_TOLERANCES = Tolerances(gain=0.2, resolution=0.0, light_curve=0.0, shape=(0.1, 0.3))


@cache
def generic_bank() -> Bank:
    edges = np.append(0, np.geomspace(0.02, 40, 200))
    return Bank(
        templates=tuple(
            Template(
                name=f"generic {number}",
                family="neutrons",
                kind=kind,
                origin="physics",
                edges=edges,
                values=-np.diff(np.exp(-edges / slope)),
                normalisation="shape",
                tolerances=_TOLERANCES,
            )
            for kind, slopes in _SLOPES.items()
            for number, slope in enumerate(slopes)
        )
    )
