"""Templates that need no detector model: any neutron source at all, and common gamma sources."""

from functools import cache

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.bank import Bank, Template, Tolerances
from neutronid.core.binning import centres
from neutronid.core.spectra import SpectrumKind
from neutronid.model.arrays import GAMMAS
from neutronid.model.response import TYPICAL_RESOLUTION

_EDGES = np.append(0, np.geomspace(0.02, 40, 400))
_SLOPES: dict[SpectrumKind, tuple[float, ...]] = {
    "recoil": (0.3, 0.7, 1.8, 5),
    "tof": (1, 2, 4, 12),
}
"""Energies over which a spectrum falls by e: from moderated fission to D-T."""
_NEUTRON_TOLERANCES = Tolerances(gain=0.2, resolution=0.0, light_curve=0.0, shape=(0.1, 0.3))
"""Wide enough to fill the gaps between those slopes."""
_GAMMA_SOURCES: dict[str, tuple[dict[float, float], float]] = {
    "Cs-137": ({0.662: 1.0}, 0.1),
    "Co-60": ({1.173: 0.5, 1.332: 0.5}, 0.1),
    "Na-22": ({0.511: 0.7, 1.275: 0.3}, 0.1),
    "K-40 and Tl-208": ({1.461: 0.7, 2.615: 0.3}, 1.0),
    "capture and carbon": ({2.223: 0.4, 4.439: 0.6}, 1.0),
    "oxygen": ({6.129: 1.0}, 0.5),
    "fission": ({}, 1.0),
}
"""Check sources, a room, and what neutrons make: rough counts of each line, by its energy in MeV,
and of the continuum."""
_CONTINUUM_MEVEE = 0.3, 0.9
"""Half of the continuum was scattered on the way, and half is as hard as fission's prompt gammas.
These are the lights over which the two fall by e."""
_GAMMA_TOLERANCES = Tolerances(
    gain=0.07, resolution=0.3, light_curve=0.0, shape=(0.04, 0.12), source_energy=0.05
)
_ELECTRON_MEV = 0.511


@cache
def generic_bank() -> Bank:
    """Return stand-ins for any source, with which to ask whether there are neutrons at all."""
    return Bank(
        templates=tuple(
            Template(
                name=f"generic {number}",
                family="neutrons",
                kind=kind,
                origin="physics",
                edges=_EDGES,
                values=_falling(slope),
                normalisation="shape",
                tolerances=_NEUTRON_TOLERANCES,
            )
            for kind, slopes in _SLOPES.items()
            for number, slope in enumerate(slopes)
        )
    )


@cache
def gamma_templates() -> tuple[Template, ...]:
    """Return the light spectra of common gamma sources, each on a continuum."""
    return tuple(
        Template(
            name=f"gammas of {name}",
            family=GAMMAS,
            origin="physics",
            edges=_EDGES,
            values=continuum * np.mean([*map(_falling, _CONTINUUM_MEVEE)], axis=0)
            + np.sum([n * _compton(energy_mev) for energy_mev, n in lines.items()], axis=0),
            normalisation="shape",
            resolution=TYPICAL_RESOLUTION,
            tolerances=_GAMMA_TOLERANCES,
        )
        for name, (lines, continuum) in _GAMMA_SOURCES.items()
    )


def _falling(slope: float) -> Floats:
    return np.asarray(-np.diff(np.exp(-_EDGES / slope)))


def _compton(energy_mev: float) -> Floats:
    """Return the electrons of single scatters, by Klein and Nishina's formula."""
    k = energy_mev / _ELECTRON_MEV
    shares = np.linspace(0, 2 * k / (1 + 2 * k), 201)
    x = centres(shares)
    below = np.cumsum(2 + (x / k / (1 - x)) ** 2 + x / (1 - x) * (x - 2 / k))
    below_edges = np.interp(_EDGES, energy_mev * shares, np.append(0, below / below[-1]))
    return np.asarray(np.diff(below_edges))
