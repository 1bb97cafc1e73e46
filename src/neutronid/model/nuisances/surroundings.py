"""What stands between source and detector, and around them: the shield and the room."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.model.arrays import OWN_SHIELDS, Materials
from neutronid.model.nuisances.base import Distortion, Placement
from neutronid.model.observables.base import Candidate, Observable
from neutronid.physics.shields import MATERIALS, ROOM, ROOM_DISTANCE_CM, Layer, transfer_matrix

# Each material's chance within its class, and the width in cm of its half-normal thickness. They
# are judgements of what items are packed in, and reach the end of the tables at about 2.5 widths.
_HEAVY = {"lead": (0.45, 6.0), "iron": (0.45, 5.0), "tungsten": (0.1, 3.5)}
_HYDROGENOUS = {"polyethylene": (0.55, 13.0), "water": (0.25, 13.0), "concrete": (0.2, 13.0)}
_CHANCES = {"heavy": 0.18, "hydrogenous": 0.23, "both": 0.13, "own": 0.02}
"""Of each kind of shield. The rest, a little under half, is that there is none."""
TYPICAL_SHIELD = ("iron", "polyethylene")
"""Stands for all shields in sets of sources that are too unlikely to try each."""
_NODES = {0.0: 1.0, 0.35: 1.0, 0.8: 1.0, 1.4: 0.7, 2.3: 0.3}
"""Thicknesses in widths at which a quadratic is fitted to the tables, with their weights."""
_ROOM_RANGE = 0.15, 6.0
"""Over the scatter at 1 m. Stands and housings keep it above the first, and no room is so small
beside the distance that it passes the second."""
_END_POINT_SHARE = 3e-3
"""Above the place where this share of a source's counts is left, a ratio is mostly noise."""


@cache
def shield_chances() -> dict[Materials, float]:
    """Return the prior probability of each unknown shield, from the source outwards."""
    chances: dict[Materials, float] = {OWN_SHIELDS: _CHANCES["own"]}
    for kind, materials in ("heavy", _HEAVY), ("hydrogenous", _HYDROGENOUS):
        chances |= {(name,): _CHANCES[kind] * chance for name, (chance, _) in materials.items()}
    for heavy, light in product(_HEAVY, _HYDROGENOUS):
        chance = _CHANCES["both"] * _HEAVY[heavy][0] * _HYDROGENOUS[light][0] / 2
        chances |= {(heavy, light): chance, (light, heavy): chance}
    return chances


def log_transmission(source: Candidate, observable: Observable, layers: Sequence[Layer]) -> Floats:
    """Return the log of a source's counts behind some layers over its bare counts, in each bin.

    Parameters
    ----------
    source, observable
        Where the observable has no response matrix, the layers change nothing.
    layers
        From the source outwards.
    """
    folding = observable.folding(source)
    if folding is None or not layers:
        return np.zeros(len(observable.counts))
    return np.asarray(np.log(_ratios(folding, _behind(folding[0], layers)[None])[0]))


def unknown_shield(p: Placement[Any], size: float) -> Iterator[Distortion]:
    """Put each possible shield around the sources, as a quadratic in its layers' thicknesses."""
    folding = p.observable.folding(p.candidate)
    if folding is None or p.layers is not None:
        return
    behind = _behind_each_shield(folding[0].tobytes(), size)
    log_ratios = np.log(_ratios(folding, np.concatenate(list(behind.values()))))
    ends = np.cumsum([len(each) for each in behind.values()])
    for materials, rows in zip(behind, np.split(log_ratios, ends[:-1]), strict=True):
        powers, solver = _quadratic(len(materials))
        profiles = solver @ rows
        yield from _thickness_terms(materials, materials, powers, profiles, size, "")
        if materials == TYPICAL_SHIELD:
            around = f" around {p.source.name}"
            yield from _thickness_terms(OWN_SHIELDS, materials, powers, profiles, size, around)


def stated_thickness(p: Placement[Any], size: float) -> Distortion:
    """Make a stated shield thicker or thinner."""
    profile = log_transmission(p.candidate, p.observable, p.layers or ())
    return Distortion(scale=size / 100 * profile, tolerance=size)


def room(p: Placement[Any], size: float) -> Distortion:
    """Add the neutrons that the room scatters back, whose flux does not fall with distance."""
    folding, spectrometer = p.observable.folding(p.candidate), p.observable.spectrum.spectrometer
    # What the room returns is out of time with a start.
    if folding is None or (spectrometer and spectrometer.kind == "start_stop"):
        return Distortion()
    distance_cm = p.observable.run.distance_cm or ROOM_DISTANCE_CM
    strength = size * np.clip((distance_cm / ROOM_DISTANCE_CM) ** 2, *_ROOM_RANGE)
    added = np.log1p(strength * _ratios(folding, _behind(folding[0], [(ROOM, 0.0)])[None])[0])
    if p.template.origin == "physics":
        return Distortion(scale=added, tolerance=size, positive=True)
    # Any other template holds a room already, and this one may scatter less or more.
    return Distortion(scale=added / 2, name="change of room scatter", tolerance=size / 2)


def _width_cm(material: str) -> float:
    return (_HEAVY | _HYDROGENOUS)[material][1]


def _thickness_terms(
    shield: Materials,
    materials: Materials,
    powers: Sequence[tuple[int, ...]],
    profiles: Floats,
    size: float,
    suffix: str,
) -> Iterator[Distortion]:
    for (first, *second), profile in zip(powers, profiles, strict=True):
        yield Distortion(
            scale=profile,
            name=materials[first] + suffix,
            times=materials[second[0]] + suffix if second else None,
            shield=shield,
            tolerance=size * _width_cm(materials[first]),
            unit="cm",
            positive=True,
        )


@cache
def _quadratic(layers: int) -> tuple[list[tuple[int, ...]], Floats]:
    """Return which layers each monomial multiplies, and the matrix that fits them at the nodes."""
    nodes = np.array(list(product(_NODES, repeat=layers)))
    weights = np.prod(list(product(_NODES.values(), repeat=layers)), axis=1)
    powers = [each for n in (1, 2) for each in combinations_with_replacement(range(layers), n)]
    design = np.column_stack([nodes[:, each].prod(axis=1) for each in powers])
    return powers, np.linalg.pinv(design * weights[:, None]) * weights


@lru_cache(maxsize=64)
def _behind_each_shield(neutrons: bytes, size: float) -> dict[Materials, Floats]:
    """Return the spectra at each shield's nodes, which do not depend on the detector."""
    found: dict[Materials, Floats] = {}
    for materials in (each for each in shield_chances() if each != OWN_SHIELDS):
        spectra = np.frombuffer(neutrons)[None]
        for name in materials:
            most_cm = MATERIALS[name].thicknesses_cm[-1]
            thicknesses_cm = (min(size * _width_cm(name) * node, most_cm) for node in _NODES)
            spectra = np.stack([spectra @ transfer_matrix(name, cm) for cm in thicknesses_cm], 1)
            spectra = spectra.reshape(-1, spectra.shape[-1])
        found[materials] = spectra
    return found


def _behind(neutrons: Floats, layers: Sequence[Layer]) -> Floats:
    for layer in layers:
        neutrons = neutrons @ transfer_matrix(*layer)
    return neutrons


def _ratios(folding: tuple[Floats, Floats], changed: Floats) -> Floats:
    """Return the counts of each changed spectrum over the bare counts, in each bin."""
    bare, counts = folding[0] @ folding[1], changed @ folding[1]
    ratios = counts / np.maximum(bare, 1e-300)
    left = np.cumsum(bare[::-1])[::-1]
    if not left[0]:
        return np.ones_like(ratios)
    last = max(int(np.sum(left > _END_POINT_SHARE * left[0])) - 1, 0)
    ratios[:, last:] = counts[:, last:].sum(axis=1, keepdims=True) / left[last]
    return np.asarray(np.where(bare > 0, ratios, ratios[:, -1:]).clip(1e-6, 100))
