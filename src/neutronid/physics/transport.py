"""Neutrons and gammas through a detector's cells: the one model behind templates and simulation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.random import Generator

from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.placement import are_placed, mean_distance_cm
from neutronid.physics import tracking
from neutronid.physics.cross_sections import cross_sections
from neutronid.physics.gammas import follow_gammas
from neutronid.physics.kinematics import bounds_cm
from neutronid.physics.light_tables import light_table
from neutronid.physics.neutrons import follow_neutrons
from neutronid.physics.rays import Rays, cone
from neutronid.physics.scintillators import scintillator_of

Kind: TypeAlias = Literal["neutron", "gamma"]
_X_AXIS = np.array([1.0, 0.0, 0.0])


@dataclass(frozen=True, kw_only=True, eq=False)
class Particles:
    """Where histories start. Places and unit directions are (3, histories), or (3, 1) for all."""

    kind: Kind
    energy_mev: Floats
    place_cm: Floats
    direction: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class Hits:
    """A row for each cell that a history lit, in the order in which it first reached them.

    Time, place and ionisation are means over the recoils in the cell, weighted by their light.
    """

    history: Ints
    cell: Ints
    light_mevee: Floats
    """Before any resolution."""
    deposit_mev: Floats
    ionisation: Floats
    """From 0 for electrons to nearly 1 for alphas; it sets the share of slow light."""
    time_ns: Floats
    """Since the history started."""
    place_cm: Floats
    """(hits, 3)."""
    weight: Floats
    """The share of a particle that the history stands for: 1, unless collisions were forced."""


class Target:
    """A detector's cells in empty space, with no housing, for particles to be sent through.

    Parameters
    ----------
    cells
        The cells, which must name their scintillator and must not overlap.
    """

    def __init__(self, cells: Sequence[Cell]) -> None:
        materials = [scintillator_of(cell) for cell in cells]
        self._solids = np.array([_solid(cell) for cell in cells])
        self._materials = np.array(
            [(each.hydrogen_per_cm3, each.carbon_per_cm3, each.density_g_cm3) for each in materials]
        )
        self._light_tables = np.array([light_table(each.light_curve) for each in materials])
        self.low_cm, self.high_cm = bounds_cm(cells)
        self._centre_cm = (self.low_cm + self.high_cm) / 2
        self._radius_cm = float(np.linalg.norm(self.high_cm - self._centre_cm))
        self._faces_cm2 = self._solids[:, 3:5].prod(axis=1) * np.where(self._solids[:, 6], np.pi, 4)
        self._rays = Rays(cells) if are_placed(cells) else None
        self._area_cm2 = float(self._faces_cm2.sum())
        if self._rays:
            self._area_cm2 = self._rays.solid_angle * mean_distance_cm(cells) ** 2

    @property
    def beam_area_cm2(self) -> float:
        """The particles that `beam` stands for, in a fluence of one per cm2.

        For cells with a ``source_cm``, that is the fluence at their mean distance from it.
        """
        return self._area_cm2

    def beam(self, energy_mev: Floats, rng: Generator) -> Particles:
        """Return a beam of neutrons that covers the cells evenly, and skips the gaps.

        It spreads from the cells' ``source_cm`` if they have one, and else runs along +z.

        Parameters
        ----------
        energy_mev
            The energy of each particle, (histories,).
        rng
            The source of random numbers.
        """
        count = len(energy_mev)
        if self._rays:
            place, direction, is_kept = self._rays.draw(count, rng)
            return Particles(
                kind="neutron", energy_mev=energy_mev * is_kept, place_cm=place, direction=direction
            )
        place = np.full((3, count), self.low_cm[2])
        faces = rng.multinomial(count, self._faces_cm2 / self.beam_area_cm2)
        order = np.arange(count) if len(faces) == 1 else rng.permutation(count)
        for cell, rows in enumerate(np.split(order, np.cumsum(faces)[:-1])):
            across = _on_face(self._solids[cell], len(rows), rng)
            own, before = self._solids[cell], self._solids[:cell]
            may_overlap = (np.abs(before[:, :2] - own[:2]) < before[:, 3:5] + own[3:5]).all(axis=1)
            for earlier in before[may_overlap]:
                # Where shadows overlap, the earlier cell's neutrons already cover them.
                across[0, _in_shadow(earlier, across)] = self.high_cm[0] + 1
            place[0, rows], place[1, rows] = across
        direction = np.array([[0.0], [0.0], [1.0]])
        return Particles(kind="neutron", energy_mev=energy_mev, place_cm=place, direction=direction)

    def aimed_share(self, source_cm: Floats) -> float:
        """Return the share of a point source's particles that `from_point` stands for.

        Parameters
        ----------
        source_cm
            The position (x, y, z) of the source.
        """
        distance_cm = float(np.linalg.norm(self._centre_cm - source_cm))
        if distance_cm <= self._radius_cm:
            return 1.0
        return float(1 - np.sqrt(1 - (self._radius_cm / distance_cm) ** 2)) / 2

    def from_point(
        self, kind: Kind, energy_mev: Floats, source_cm: Floats, rng: Generator
    ) -> Particles:
        """Return particles of an isotropic point source, within the cone that holds every cell.

        Parameters
        ----------
        kind
            Whether the particles are neutrons or gammas.
        energy_mev
            The energy of each particle, (histories,).
        source_cm
            The position (x, y, z) of the source.
        rng
            The source of random numbers.
        """
        axis = self._centre_cm - source_cm
        direction = cone(axis, len(energy_mev), self.aimed_share(source_cm), rng)
        return Particles(
            kind=kind, energy_mev=energy_mev, place_cm=source_cm[:, None], direction=direction
        )

    @property
    def field_area_cm2(self) -> float:
        """The particles that `from_all_sides` stands for, in a fluence of one per cm2."""
        return np.pi * self._radius_cm**2

    def from_all_sides(self, kind: Kind, energy_mev: Floats, rng: Generator) -> Particles:
        """Return particles of a uniform, isotropic field.

        They start inwards from a sphere around the cells, by the cosine law.

        Parameters
        ----------
        kind
            Whether the particles are neutrons or gammas.
        energy_mev
            The energy of each particle, (histories,).
        rng
            The source of random numbers.
        """
        outward = cone(_X_AXIS, len(energy_mev), 1.0, rng)
        direction = cone(_X_AXIS, len(energy_mev), 1.0, rng) - outward
        direction /= np.linalg.norm(direction, axis=0)
        place = self._centre_cm[:, None] + self._radius_cm * outward
        return Particles(kind=kind, energy_mev=energy_mev, place_cm=place, direction=direction)

    def follow(self, particles: Particles, rng: Generator, forced: int = 0) -> Hits:
        """Transport particles through the cells, and return their hits.

        Parameters
        ----------
        particles
            Where they start. Memory grows with histories x cells, so give a million at most.
        rng
            The source of random numbers.
        forced
            How many collisions each neutron is made to have. The weighted hits are then a fair
            sample of the histories with at least so many, which thin cells give only rarely.
        """
        starts = np.empty((7, len(particles.energy_mev)))
        starts[0] = particles.energy_mev
        starts[1:4], starts[4:] = particles.place_cm, particles.direction
        most = starts.shape[1] * len(self._solids)
        keys, hits = np.empty((most, 2), np.int64), np.empty((most, tracking.Z + 1))
        crossings, weights = np.empty((len(self._solids), 3)), np.ones(starts.shape[1])
        scene = starts, self._solids, crossings, self._materials
        if particles.kind == "neutron":
            tables = self._light_tables, *cross_sections()
            rows = follow_neutrons(*scene, *tables, rng, keys, hits, forced, weights)
        else:
            rows = follow_gammas(*scene, rng, keys, hits)
        light = hits[:rows, tracking.LIGHT]
        return Hits(
            history=keys[:rows, 0],
            cell=keys[:rows, 1],
            light_mevee=light,
            deposit_mev=hits[:rows, tracking.ENERGY],
            ionisation=hits[:rows, tracking.IONISATION] / light,
            time_ns=hits[:rows, tracking.TIME] / light,
            place_cm=hits[:rows, tracking.X :] / light[:, None],
            weight=weights[keys[:rows, 0]],
        )


def _on_face(solid: Floats, count: int, rng: Generator) -> Floats:
    first, second = rng.random((2, count), np.float32)
    if solid[6]:
        angle = np.float32(2 * np.pi) * second
        within = np.sqrt(first) * np.array([np.cos(angle), np.sin(angle)])
    else:
        within = 2 * np.array([first, second]) - 1
    return np.asarray(solid[:2, None] + solid[3:5, None] * within)


def _in_shadow(solid: Floats, across: Floats) -> Bools:
    x, y = np.abs(across - solid[:2, None]) / solid[3:5, None]
    return np.asarray((np.hypot(x, y) if solid[6] else np.maximum(x, y)) < 1)


def _solid(cell: Cell) -> tuple[float, ...]:
    halves_cm = (side / 2 for side in cell.extent_cm)
    return (*cell.position_cm, *halves_cm, float(cell.shape == "cylinder"), *cell.ray)
