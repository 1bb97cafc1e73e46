"""What stands between source and detector, and around them: the shield and the room."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.model.arrays import ONSET, ONSET_WIDTHS, OWN_SHIELDS, Materials
from neutronid.model.emerging import Shields
from neutronid.model.nuisances.base import Distortion, Placement
from neutronid.model.observables.base import Candidate, Observable
from neutronid.physics.shields import MATERIALS, ROOM, ROOM_DISTANCE_CM, Layer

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


@cache
def stand_ins(by_metal: bool) -> dict[Materials, dict[Materials, float]]:
    """Return the shields that a search tries first, each with the chances of those it stands for.

    Parameters
    ----------
    by_metal
        Whether each metal needs its own. Neutrons hardly tell the metals apart, but gammas do.
    """
    groups: dict[Materials, dict[Materials, float]] = {TYPICAL_SHIELD: {}}
    for shield, chance in shield_chances().items():
        own = (*(name for name in shield if name in _HEAVY), TYPICAL_SHIELD[1])
        stand_in = own if by_metal and shield != OWN_SHIELDS else TYPICAL_SHIELD
        groups.setdefault(stand_in, {})[shield] = chance
    return groups


def log_transmission(source: Candidate, observable: Observable, layers: Sequence[Layer]) -> Floats:
    """Return the log of a source's counts behind some layers over its bare counts, in each bin.

    Parameters
    ----------
    source, observable
        Where the observable has no response matrix, the layers change nothing.
    layers
        From the source outwards.
    """
    found = observable.log_transmissions(source, (tuple(layers),)) if layers else None
    return np.zeros(len(observable.counts)) if found is None else found[0]


def unknown_shield(p: Placement[Any], size: float) -> Iterator[Distortion]:
    """Put each possible shield around the sources, as a quadratic in its layers' thicknesses."""
    shields, rows = _nodes(size)
    log_ratios = p.observable.log_transmissions(p.candidate, shields) if p.layers is None else None
    if log_ratios is None:
        return
    for materials, own in rows.items():
        powers, solver, residuals = _quadratic(len(materials), p.observable.rises_from_nothing)
        profiles = solver @ log_ratios[own]
        if p.observable.rises_from_nothing:
            misfit = np.linalg.norm(residuals @ log_ratios[own], axis=0)
            yield Distortion(scale=misfit, name=f"{p.observable.kind} curve", shield=materials)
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
    returned = p.observable.log_transmissions(p.candidate, (((ROOM, 0.0),),))
    spectrometer = p.observable.spectrum.spectrometer
    # What the room returns is out of time with a start.
    if returned is None or (spectrometer and spectrometer.kind == "start_stop"):
        return Distortion()
    strength = size * room_strength(p.observable.run.distance_cm)
    added = np.log1p(strength * np.exp(returned[0]))
    if p.template.origin == "physics":
        return Distortion(scale=added, tolerance=size, positive=True)
    # Any other template holds a room already, and this one may scatter less or more.
    return Distortion(scale=added / 2, name="change of room scatter", tolerance=size / 2)


def room_strength(distance_cm: float | None) -> float:
    """Return what a room returns, beside what comes straight, over the same ratio at 1 m.

    Parameters
    ----------
    distance_cm
        From the source to the detector, if that is known.
    """
    return float(np.clip(((distance_cm or ROOM_DISTANCE_CM) / ROOM_DISTANCE_CM) ** 2, *_ROOM_RANGE))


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
        partners = (*(name + suffix for name in materials), ONSET)
        yield Distortion(
            scale=profile,
            name=materials[first] + suffix,
            times=partners[second[0]] if second else None,
            shield=shield,
            tolerance=size * _width_cm(materials[first]),
            unit="cm",
            positive=True,
        )


@cache
def _quadratic(layers: int, has_onset: bool) -> tuple[list[tuple[int, ...]], Floats, Floats]:
    """Return the terms of the curve in the thicknesses, and the matrices that fit it at the nodes.

    A term is the layers that it multiplies, or a layer and -1 for its onset. The first matrix gives
    the coefficients, and the second the weighted residuals.
    """
    nodes = np.array(list(product(_NODES, repeat=layers)))
    weights = np.prod(list(product(_NODES.values(), repeat=layers)), axis=1)
    powers = [each for n in (1, 2) for each in combinations_with_replacement(range(layers), n)]
    design = np.column_stack([nodes[:, each].prod(axis=1) for each in powers])
    if has_onset:
        powers += [(layer, -1) for layer in range(layers)]
        design = np.hstack([design, nodes / (nodes + ONSET_WIDTHS)])
    solver = np.linalg.pinv(design * weights[:, None]) * weights
    residuals = (np.eye(len(nodes)) - design @ solver) * weights[:, None] / np.linalg.norm(weights)
    return powers, solver, residuals


@cache
def _nodes(size: float) -> tuple[Shields, dict[Materials, slice]]:
    """Return each shield at each of its nodes, and the rows of each shield."""
    shields: list[tuple[Layer, ...]] = []
    rows = {}
    for materials in (each for each in shield_chances() if each != OWN_SHIELDS):
        layers = [
            [
                (name, min(size * _width_cm(name) * node, MATERIALS[name].thicknesses_cm[-1]))
                for node in _NODES
            ]
            for name in materials
        ]
        rows[materials] = slice(len(shields), len(shields) + len(_NODES) ** len(materials))
        shields += product(*layers)
    return tuple(shields), rows
