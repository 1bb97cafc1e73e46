"""What a shield or a room does to a neutron spectrum, from tables made with Geant4.

A layer is named by its material and its thickness in cm, as ``lead:5``. Each table is for a solid
sphere around the source, and a second layer acts on what leaves the first as if it were one too.
``room`` gives the scattered neutrons alone, at 1 m from a source in a concrete room of 113 m2.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import TypeAlias

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres
from neutronid.core.errors import InputError
from neutronid.core.sources import EnergySpectrum
from neutronid.physics.scintillators import spelling_key

Layer: TypeAlias = tuple[str, float]
"""A material, and its thickness in cm."""

ROOM = "room"
ROOM_DISTANCE_CM = 100.0
GROUP_EDGES_MEV = np.linspace(0, 20, 401)
COARSE_EDGES_MEV = GROUP_EDGES_MEV[np.r_[0:40:1, 40:100:2, 100:160:4, 160:320:5, 320:401:10]]
"""Groups about 3 % wide above 2 MeV, which is finer than any detector resolves."""


@dataclass(frozen=True)
class Material:
    """A material that has tables."""

    thicknesses_cm: tuple[int, ...]
    is_heavy: bool


MATERIALS = {
    "lead": Material((2, 5, 10, 15), True),
    "iron": Material((2, 5, 10, 15), True),
    "tungsten": Material((2, 5, 10, 15), True),
    "polyethylene": Material((2, 5, 10, 20, 30), False),
    "water": Material((5, 10, 20, 30), False),
    "concrete": Material((5, 10, 20, 30), False),
}
_OTHER_NAMES = {
    "pb": "lead",
    "fe": "iron",
    "steel": "iron",
    "w": "tungsten",
    "pe": "polyethylene",
    "hdpe": "polyethylene",
    "h2o": "water",
}


def stated_layers(shield: str | Sequence[str] | None) -> tuple[Layer, ...] | None:
    """Return the layers that ``--shield`` states, or None if the shield is unknown.

    Parameters
    ----------
    shield
        ``none``, ``unknown``, or layers from the source outwards.
    """
    texts = [
        text.strip().lower() for text in ([shield] if isinstance(shield, str) else shield or ())
    ]
    if texts in ([], ["unknown"]):
        return None
    layers: list[Layer] = []
    for material, cm in () if texts == ["none"] else map(_parse_layer, texts):
        # Each layer is taken as a sphere from the source, so two halves would let too much through.
        joined_cm = cm + layers[-1][1] if layers and layers[-1][0] == material else np.inf
        if joined_cm <= MATERIALS[material].thicknesses_cm[-1]:
            layers[-1] = material, joined_cm
        else:
            layers.append((material, cm))
    return tuple(layers)


def transmitted(spectrum: EnergySpectrum, shield: str | Sequence[str]) -> EnergySpectrum:
    """Return the spectrum of the neutrons that come out of a shield, or back from the room.

    Parameters
    ----------
    spectrum
        The neutrons that the source emits.
    shield
        ``room``, or as for `stated_layers`.
    """
    weights = spectrum.regrouped(GROUP_EDGES_MEV)
    for layer in [(ROOM, 0.0)] if shield == ROOM else stated_layers(shield) or ():
        weights = weights @ transfer_matrix(*layer, is_fine=True)
    return EnergySpectrum(edges_mev=GROUP_EDGES_MEV, weights=weights)


@lru_cache(maxsize=64)
def transfer_matrix(material: str, thickness_cm: float, is_fine: bool = False) -> Floats:
    """Return the neutrons that leave a layer in each group, for one that enters in each.

    Between the tables, the uncollided and the total transmission are interpolated in their
    logarithms, and the spectrum of the scattered neutrons linearly.

    Parameters
    ----------
    material, thickness_cm
        The layer, or ``room`` with any thickness.
    is_fine
        Whether the groups are `GROUP_EDGES_MEV`, and not `COARSE_EDGES_MEV`.
    """
    if material == ROOM:
        return _table(ROOM, is_fine)[1]
    tabulated_cm = MATERIALS[material].thicknesses_cm
    upper = min(int(np.searchsorted(tabulated_cm, thickness_cm)), len(tabulated_cm) - 1)
    direct, scattered = _table(f"{material}_{tabulated_cm[upper]}", is_fine)
    lower_cm = tabulated_cm[upper - 1] if upper else 0
    share = (thickness_cm - lower_cm) / (tabulated_cm[upper] - lower_cm)
    thinner = _table(f"{material}_{lower_cm}", is_fine) if upper else (direct**0, 0 * scattered)
    total = (thinner[0] + thinner[1].sum(1)) ** (1 - share) * (direct + scattered.sum(1)) ** share
    direct = thinner[0] ** (1 - share) * direct**share
    scattered = (1 - share) * thinner[1] + share * scattered
    scale = np.maximum(total - direct, 0) / np.maximum(scattered.sum(1), 1e-300)
    return np.asarray(np.diag(direct) + scale[:, None] * scattered)


def _parse_layer(text: str) -> Layer:
    name, _, thickness = text.partition(":")
    material = _OTHER_NAMES.get(spelling_key(name), spelling_key(name))
    try:
        if 0 <= float(thickness) <= MATERIALS[material].thicknesses_cm[-1]:
            return material, float(thickness)
    except (KeyError, ValueError):
        pass
    accepted = ", ".join(f"{n} up to {each.thicknesses_cm[-1]} cm" for n, each in MATERIALS.items())
    raise InputError(
        f"unknown shield {text!r}; --shield takes none alone, or MATERIAL:CM for each layer, as "
        f"lead:5: {accepted}"
    )


@cache
def _table(name: str, is_fine: bool) -> tuple[Floats, Floats]:
    """Return the uncollided share of each group, and the matrix of the scattered neutrons."""
    with np.load(Path(__file__).parent / "data" / "transfer.npz") as stored:
        table, ratio_edges = stored[name], stored["ratio_edges"]
        tabulated_mev = centres(stored["group_edges_mev"])
    edges_mev = GROUP_EDGES_MEV if is_fine else COARSE_EDGES_MEV
    energy_mev = centres(edges_mev)
    rows = np.column_stack([np.interp(energy_mev, tabulated_mev, column) for column in table.T])
    below = np.pad(rows[:, :-1].cumsum(axis=1), ((0, 0), (1, 0)))
    scattered = [
        np.interp(edges_mev / energy, ratio_edges, row)
        for energy, row in zip(energy_mev, below, strict=True)
    ]
    return rows[:, -1], np.diff(scattered)
