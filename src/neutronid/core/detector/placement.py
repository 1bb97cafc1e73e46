"""Where cells stand as seen from the source: their distances, and what each of them stops."""

import math
from collections.abc import Sequence

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.core.detector.cells import Cell
from neutronid.core.errors import InputError

_MEAN_FREE_PATH_CM = 6.0
"""Of 2 MeV neutrons among the hydrogen of EJ-309: 2.9 b on 5.4e22 atoms per cm3. It only weighs
cells of different depth against each other."""
_RULER_CM, _RULER_SHARE = 0.3, 0.02
"""Two statements of one distance may differ by a housing's wall and by 2 %; judgements."""
_ANGLE_EDGES_DEG = np.r_[0.0, 5:180:10, 180.0]
"""The round angles of the usual arrays lie in the middle of these bins."""


def are_placed(cells: Sequence[Cell]) -> bool:
    """Return whether there are cells, and each of them knows where the source stands.

    Parameters
    ----------
    cells
        The cells.
    """
    return bool(cells) and all(cell.source_cm for cell in cells)


def front_distance_cm(cells: Sequence[Cell]) -> float | None:
    """Return the distance from the source to the nearest cell; None if they are not placed.

    Parameters
    ----------
    cells
        The cells.
    """
    return round(min(map(_gap_cm, cells)), 2) if are_placed(cells) else None


def are_equally_far(cells: Sequence[Cell]) -> bool:
    """Return whether placed cells all stand at one distance from the source.

    Parameters
    ----------
    cells
        The cells, which must be placed.
    """
    gaps_cm = [_gap_cm(cell) for cell in cells]
    return max(gaps_cm) <= (1 + _RULER_SHARE) * min(gaps_cm)


def agreed_distance_cm(stated_cm: float | None, cells: Sequence[Cell]) -> float | None:
    """Return the distance to the front face, and refuse a stated one that positions contradict.

    Parameters
    ----------
    stated_cm
        What an option or a file states, if anything.
    cells
        The detector's cells, whose own distance comes first if they are placed.
    """
    placed_cm = front_distance_cm(cells)
    if placed_cm is None:
        return stated_cm
    if stated_cm and abs(stated_cm - placed_cm) > _RULER_CM + _RULER_SHARE * placed_cm:
        raise InputError(
            f"the source is {stated_cm:g} cm away by --distance-cm or distance_cm, but the "
            f"detector's source_cm puts it {placed_cm:g} cm from the front of the nearest cell; "
            "leave out the distance, or correct source_cm"
        )
    return placed_cm


def mean_distance_cm(cells: Sequence[Cell]) -> float:
    """Return the one distance at which placed cells would count as much as where they stand.

    It is reckoned to where the neutrons scatter, and takes no account of shadows.

    Parameters
    ----------
    cells
        The cells, which must be placed.
    """
    per_cm2 = sum(
        stopping_area_cm2([cell]) / (math.hypot(*cell.offset_cm) - _lead_cm(cell)) ** 2
        for cell in cells
    )
    return math.sqrt(stopping_area_cm2(cells) / per_cm2)


def stopping_area_cm2(cells: Sequence[Cell]) -> float:
    """Return the cells' faces, each weighed by the chance that a neutron scatters behind it.

    Parameters
    ----------
    cells
        The cells, as the source sees them.
    """
    return sum(
        face_cm2 * -math.expm1(-depth_cm / _MEAN_FREE_PATH_CM)
        for face_cm2, depth_cm in map(face_and_depth, cells)
    )


def face_and_depth(cell: Cell) -> tuple[float, float]:
    """Return the area in cm2 that a cell shows to the source, and its mean depth in cm.

    Parameters
    ----------
    cell
        The cell.
    """
    sides_cm = cell.extent_cm
    if cell.shape == "cylinder":
        return math.pi / 4 * sides_cm[0] ** 2, sides_cm[2]
    depth_cm = 1 / sum(abs(part) / side for part, side in zip(cell.ray, sides_cm, strict=True))
    return math.prod(sides_cm) / depth_cm, depth_cm


def _lead_cm(cell: Cell) -> float:
    """Return how far before the cell's centre neutrons first scatter, on average."""
    depth_cm = face_and_depth(cell)[1]
    return depth_cm / 2 - _MEAN_FREE_PATH_CM + depth_cm / math.expm1(depth_cm / _MEAN_FREE_PATH_CM)


def _gap_cm(cell: Cell) -> float:
    """Return the distance from the source to the cell's nearest point; zero from inside it."""
    if cell.shape == "cylinder":
        return max(math.hypot(*cell.offset_cm) - cell.extent_cm[2] / 2, 0.0)
    pairs = zip(cell.offset_cm, cell.extent_cm, strict=True)
    return math.hypot(*(max(abs(offset) - side / 2, 0.0) for offset, side in pairs))


def angle_bins(cells: Sequence[Cell]) -> tuple[Floats, Ints]:
    """Return bins of the angle between two cells as the source sees them, and each couple's bin.

    Parameters
    ----------
    cells
        The cells. Unless each has a place of its own, there is one bin.

    Returns
    -------
    The edges in degrees, and the index of a bin with shape (cells, cells).
    """
    if not are_placed(cells) or len({cell.position_cm for cell in cells}) < len(cells):
        return np.array([0.0, 180.0]), np.zeros((len(cells),) * 2, np.int64)
    rays = np.array([cell.ray for cell in cells])
    degrees = np.degrees(np.arccos(np.clip(rays @ rays.T, -1, 1))).round(1)
    return _ANGLE_EDGES_DEG, _ANGLE_EDGES_DEG[1:-1].searchsorted(degrees, "right")
