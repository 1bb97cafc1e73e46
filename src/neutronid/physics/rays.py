"""Rays from a point source that cover placed cells evenly in solid angle, and skip the gaps."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from neutronid.core.arrays import Bools, Floats
from neutronid.core.detector.cells import Cell


def cone(axis: Floats, count: int, share: float, rng: Generator) -> Floats:
    """Return unit vectors, (3, count), that are spread evenly over a cone.

    Parameters
    ----------
    axis
        Any vector along the cone's axis.
    count
        How many to draw.
    share
        The cone's share of all directions.
    rng
        The source of random numbers.
    """
    cosine = 1 - 2 * share * rng.random(count)
    sine = np.sqrt(1 - cosine**2)
    # Sines and cosines are vectorised in single precision.
    azimuth = np.float32(2 * np.pi) * rng.random(count, np.float32)
    frame = np.linalg.qr(axis[:, None], mode="complete").Q
    frame *= np.copysign(1, frame[:, 0] @ axis)
    return np.asarray(frame @ np.array([cosine, sine * np.cos(azimuth), sine * np.sin(azimuth)]))


@dataclass(frozen=True, eq=False)
class _Face:
    """A face that the source sees: the front of a cylinder, or a side of a bar."""

    cell: Cell
    solid_angle: float
    """For a bar's side, as if all of it were as near as its nearest point."""
    normal: int = 0
    nearest_cm: float = 0.0

    def rays(self, count: int, rng: Generator) -> tuple[Floats, Bools]:
        """Return directions towards it, and which of them to keep for an even cover."""
        offset_cm = np.array(self.cell.offset_cm)
        if self.cell.shape == "cylinder":
            return cone(offset_cm, count, self.solid_angle / (4 * np.pi), rng), np.ones(count, bool)
        within = rng.random((3, count)) - 0.5
        within[self.normal] = -np.sign(offset_cm[self.normal]) / 2
        to_face_cm = offset_cm[:, None] + within * np.array(self.cell.extent_cm)[:, None]
        length_cm = np.linalg.norm(to_face_cm, axis=0)
        return to_face_cm / length_cm, rng.random(count) < (self.nearest_cm / length_cm) ** 3


class Rays:
    """The rays from the source to a detector's cells.

    Parameters
    ----------
    cells
        The cells, which must be placed.
    """

    def __init__(self, cells: Sequence[Cell]) -> None:
        self._faces = [
            (face, [other for other in cells[:index] if may_line_up(cell, other)])
            for index, cell in enumerate(cells)
            for face in _faces(cell)
        ]
        self._solid_angles = np.array([face.solid_angle for face, _ in self._faces])

    @property
    def solid_angle(self) -> float:
        """The solid angle, in sr, that the drawn rays stand for, kept or not."""
        return float(self._solid_angles.sum())

    def draw(self, count: int, rng: Generator) -> tuple[Floats, Floats, Bools]:
        """Return the rays' origins in cm and directions, each (3, count), and which to keep.

        Parameters
        ----------
        count
            How many to draw.
        rng
            The source of random numbers.
        """
        rays = np.empty((7, count))
        ends = np.cumsum(rng.multinomial(count, self._solid_angles / self.solid_angle))
        for (face, earlier), part in zip(self._faces, np.split(rays, ends[:-1], 1), strict=True):
            direction, is_kept = face.rays(part.shape[1], rng)
            for other in earlier:
                # Where cells line up, the earlier one's rays already cover both.
                is_kept &= ~_meets(other, direction)
            part[:3], part[3:6], part[6] = (
                np.reshape(face.cell.source_cm or (), (3, 1)),
                direction,
                is_kept,
            )
        rays = rays.take(rng.permutation(count), axis=1)
        return rays[:3], rays[3:6], rays[6] > 0


def _faces(cell: Cell) -> Iterator[_Face]:
    if cell.shape == "cylinder":
        yield _Face(cell, 2 * np.pi * (1 - math.cos(_half_angle(cell))))
        return
    sides_cm = np.array(cell.extent_cm)
    gaps_cm = np.maximum(np.abs(cell.offset_cm) - sides_cm / 2, 0)
    nearest_cm = float(np.linalg.norm(gaps_cm))
    for normal in np.flatnonzero(gaps_cm).tolist():
        area_cm2 = sides_cm.prod() / sides_cm[normal]
        yield _Face(cell, area_cm2 * gaps_cm[normal] / nearest_cm**3, normal, nearest_cm)


def _half_angle(cell: Cell) -> float:
    """Return the half angle of a cone from the source that holds the cell."""
    distance_cm, sides_cm = math.hypot(*cell.offset_cm), cell.extent_cm
    if cell.shape == "cylinder":
        return math.atan2(sides_cm[0] / 2, distance_cm - sides_cm[2] / 2)
    radius_cm = math.hypot(*sides_cm) / 2
    return math.asin(radius_cm / distance_cm) if radius_cm < distance_cm else math.pi


def may_line_up(one: Cell, other: Cell) -> bool:
    """Return whether one ray from the source may meet both of two cells.

    Parameters
    ----------
    one, other
        The cells, which must be placed.
    """
    angle = math.acos(np.clip(np.dot(one.ray, other.ray), -1, 1))
    return one.source_cm == other.source_cm and angle < _half_angle(one) + _half_angle(other)


def _meets(cell: Cell, direction: Floats) -> Bools:
    if cell.shape == "cylinder":
        return np.asarray(np.array(cell.ray) @ direction > math.cos(_half_angle(cell)))
    planes_cm = np.array(cell.offset_cm) + np.outer([-0.5, 0.5], cell.extent_cm)
    with np.errstate(divide="ignore", invalid="ignore"):
        crossings_cm = planes_cm[:, :, None] / direction
    enters, leaves = crossings_cm.min(axis=0).max(axis=0), crossings_cm.max(axis=0).min(axis=0)
    return np.asarray(np.maximum(enters, 0) < leaves)
