"""What a shield or a room does to a neutron spectrum, from tables made with Geant4.

A shield is a solid sphere around the source, named by material and radius in cm (``lead:5``).
``room`` gives the scattered neutrons alone, at 1 m from a source in a concrete room of 113 m2.
"""

from functools import cache
from pathlib import Path

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres
from neutronid.core.errors import InputError
from neutronid.core.sources import EnergySpectrum
from neutronid.physics.scintillators import spelling_key

ROOM = "room"
ROOM_DISTANCE_CM = 100.0
GROUP_EDGES_MEV = np.linspace(0, 20, 401)
THICKNESSES_CM = {"lead": (2, 5, 10), "iron": (2, 5, 10), "polyethylene": (2, 5, 10, 20)}
"""The radii that tools/transfer_tables.py simulated."""
SHIELDS = tuple(f"{name}:{cm}" for name in THICKNESSES_CM for cm in THICKNESSES_CM[name])
_SYMBOLS = {"pb": "lead", "fe": "iron", "pe": "polyethylene"}
_GAMMA_ATTENUATION_PER_CM = {"lead": 0.52, "iron": 0.34, "polyethylene": 0.048}
"""Approximate narrow-beam attenuation coefficients at 2 MeV, for simulated runs."""


def transmitted(spectrum: EnergySpectrum, shield: str) -> EnergySpectrum:
    """Return the neutron spectrum behind a shield, interpolated between the tabulated radii.

    Parameters
    ----------
    spectrum
        The spectrum of the bare source.
    shield
        A material and a radius in cm, as ``lead:5``, or ``room``.
    """
    weights = spectrum.regrouped(GROUP_EDGES_MEV)
    if shield == ROOM:
        return EnergySpectrum(edges_mev=GROUP_EDGES_MEV, weights=weights @ _matrix(ROOM))
    material, radius_cm = parse_shield(shield)
    radii_cm = (0, *THICKNESSES_CM[material])
    shares = [np.interp(radius_cm, radii_cm, row) for row in np.eye(len(radii_cm))]
    behind = shares[0] * weights
    for share, tabulated_cm in zip(shares[1:], radii_cm[1:], strict=True):
        if share:
            behind = behind + share * (weights @ _matrix(f"{material}_{tabulated_cm}"))
    return EnergySpectrum(edges_mev=GROUP_EDGES_MEV, weights=behind)


def gamma_transmission(shield: str) -> float:
    """Return the share of gammas that pass a shield, taking all as a narrow beam of 2 MeV.

    Parameters
    ----------
    shield
        A material and a radius in cm, as ``lead:5``.
    """
    material, radius_cm = parse_shield(shield)
    return float(np.exp(-_GAMMA_ATTENUATION_PER_CM[material] * radius_cm))


def parse_shield(shield: str) -> tuple[str, float]:
    """Return a shield's material and radius in cm, or raise `InputError` if it has no table.

    Parameters
    ----------
    shield
        A material and a radius in cm, as ``lead:5``.
    """
    name, _, thickness = shield.partition(":")
    material = _SYMBOLS.get(spelling_key(name), spelling_key(name))
    try:
        if 0 <= float(thickness) <= THICKNESSES_CM[material][-1]:
            return material, float(thickness)
    except (KeyError, ValueError):
        pass
    accepted = ", ".join(f"{known} up to {cm[-1]} cm" for known, cm in THICKNESSES_CM.items())
    raise InputError(
        f"unknown shield {shield!r}; --shield takes MATERIAL:CM, as lead:5: {accepted}"
    )


@cache
def _matrix(name: str) -> Floats:
    """Return a shield's transfer matrix, (incident group, outgoing group)."""
    with np.load(Path(__file__).parent / "data" / "transfer.npz") as stored:
        table, ratio_edges = stored[name], stored["ratio_edges"]
        tabulated_mev = centres(stored["group_edges_mev"])
    centres_mev = centres(GROUP_EDGES_MEV)
    fine = np.column_stack([np.interp(centres_mev, tabulated_mev, column) for column in table.T])
    matrix = np.diag(fine[:, -1])
    for group, energy_mev in enumerate(centres_mev):
        scattered = EnergySpectrum(edges_mev=ratio_edges * energy_mev, weights=fine[group, :-1])
        matrix[group] += scattered.regrouped(GROUP_EDGES_MEV)
    return matrix
