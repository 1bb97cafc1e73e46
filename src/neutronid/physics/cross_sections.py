"""Neutrons on hydrogen and carbon (JEFF-3.3), tabulated for the transport kernel.

Nodes are 10 keV apart up to 20 MeV and 1 MeV apart from there to 150 MeV. Above 20 MeV, which
only cosmic neutrons reach, the model is approximate.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres

FINE_NODES_PER_MEV, FINE_TOP_MEV, TOP_MEV = 100, 20, 150
"""The grid of energies. The evaluation's reaction channels end at 20 MeV, and `sources.COSMIC_FLUX`
at 150 MeV."""
QUANTILES = 64
"""Equally likely intervals of each angular distribution: a judgement of size against detail."""
# Reactions on carbon, in the order of the table's columns. The first three have angle tables.
ELASTIC, FIRST_LEVEL, ALPHA_OUT, BREAK_UP, PROTON_OUT, DEUTERON_OUT, KNOCK_OUT, HIGHER_LEVELS = (
    range(8)
)
ON_HYDROGEN = 3
"""The row of the angle tables for n-p scattering."""

_NODES_MEV = np.r_[
    np.arange(FINE_TOP_MEV * FINE_NODES_PER_MEV) / FINE_NODES_PER_MEV,
    np.arange(FINE_TOP_MEV, TOP_MEV + 1),
]


class CrossSections(NamedTuple):
    """Neutron cross sections and angular distributions, at each node of energy."""

    hydrogen_cm2: Floats
    """(node,): n-p scattering."""
    carbon_cm2: Floats
    """(node, reaction), summed over the reactions so far."""
    q_mev: Floats
    """(reaction,): the energy released by its first step."""
    cosines: Floats
    """(table, node, quantile): the centre-of-mass cosine of the lighter product."""


@cache
def cross_sections() -> CrossSections:
    """Return the tables, which are built from the package's nuclear data at the first call."""
    with np.load(Path(__file__).parent / "data" / "nuclear.npz") as stored:
        data = dict(stored)
    levels_mev = data["level_energies_mev"]
    # The evaluation's continuum goes through the 2.43 MeV level of Be-9, as in NRESP.
    q_mev = np.r_[0, -levels_mev[0], -5.702, -8.131, -12.588, -13.733, -15.957, -levels_mev[1:]]
    angles = "carbon_elastic", "carbon_level", "carbon_alpha", "hydrogen"
    cosines = np.array([_cosine_quantiles(data[f"{name}_angles"]) for name in angles])
    # Diffraction narrows the forward peak: the momentum transferred stays the same.
    narrowing = np.minimum(1, FINE_TOP_MEV / np.maximum(_NODES_MEV, 1))[:, None]
    cosines[ELASTIC] = 1 - (1 - cosines[ELASTIC]) * narrowing
    carbon = np.cumsum(_carbon_barn(data), axis=1)
    return CrossSections(1e-24 * _hydrogen_barn(data["hydrogen"]), 1e-24 * carbon, q_mev, cosines)


def _hydrogen_barn(evaluated: Floats) -> Floats:
    """Return the n-p cross section, continued above the evaluation by Gammel's formula."""
    energy = np.maximum(_NODES_MEV, 1e-3)
    triplet = 1.206 * energy + (-1.86 + 0.09415 * energy + 0.0001306 * energy**2) ** 2
    singlet = 1.206 * energy + (0.4223 + 0.13 * energy) ** 2
    gammel = 3 * np.pi / triplet + np.pi / singlet
    return np.where(energy <= FINE_TOP_MEV, np.interp(energy, *evaluated), gammel)


def _carbon_barn(data: Mapping[str, Floats]) -> Floats:
    """Return (node, reaction) cross sections, averaged over 10 keV to keep narrow resonances."""
    energy = _NODES_MEV[:, None] + np.linspace(-0.4, 0.4, 5) / FINE_NODES_PER_MEV

    def barn(name: str, at_mev: Floats = energy) -> Floats:
        return np.asarray(np.interp(at_mev, *data[f"carbon_{name}"]).mean(axis=1))

    # The channels end at 20 MeV. Above it they fade as 1/E, and knock-out takes the rest.
    fading = np.minimum(1, FINE_TOP_MEV / np.maximum(_NODES_MEV, 1))
    higher = [f"level_{index}" for index in range(1, len(data["level_energies_mev"]))]
    names = ["level_0", "alpha", "break_up", "proton", "deuteron", *higher]
    channels = [fading * barn(name, np.minimum(energy, FINE_TOP_MEV - 0.01)) for name in names]
    rest = np.maximum(barn("non_elastic") - np.sum(channels, axis=0), 0) * (fading < 1)
    columns = [barn("elastic"), *channels]
    columns.insert(KNOCK_OUT, rest)
    return np.column_stack(columns)


def _cosine_quantiles(legendre: Floats) -> Floats:
    """Return (node, quantile) cosines from rows of energy and Legendre coefficients a1, a2..."""
    energy_mev, *coefficients = legendre
    orders = np.arange(len(legendre))
    weights = (orders + 0.5) * np.column_stack(
        [np.ones_like(_NODES_MEV), *(np.interp(_NODES_MEV, energy_mev, a) for a in coefficients)]
    )
    edges = np.linspace(-1, 1, 201)
    basis = np.polynomial.legendre.legvander(centres(edges), orders[-1])
    cumulative = np.cumsum(np.maximum(weights @ basis.T, 1e-9), axis=1)
    levels = np.linspace(0, 1, QUANTILES + 1)
    shares = np.pad(cumulative / cumulative[:, -1:], ((0, 0), (1, 0)))
    return np.array([np.interp(levels, row, edges) for row in shares])
