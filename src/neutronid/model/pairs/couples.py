"""What an array's geometry does to pairs: their angles, their delays, and cross-talk."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from neutronid.core.arrays import Bools, Floats
from neutronid.core.coincidences import PairCounts
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.placement import angle_bins, face_and_depth
from neutronid.physics.kinematics import flight_time_ns
from neutronid.physics.multiplicity import pair_correlation

CROSSING_MEV = 4.7
"""A pair is prompt if no neutron slower than this can cross between its cells in its delay."""
_CROSSING_LEAK = 0.02
"""The share of cross-talk that is prompt all the same, by jitter. From Geant4 scenes."""
_SIDEWAYS, _FORWARDS = 0.17, 1.5
"""The neutrons that leave a cell that they lit, over an isotropic share of all: a constant, set by
Geant4 scenes of a ring, and the factor of the cosine for scattering forwards off hydrogen."""
_UNPLACED_SHARE = 0.03
"""The share of the sphere that the other cells fill, if their places are unknown; a judgement."""
_FISSION_MEV = np.array([1.0, 1.3, 1.6, 2.0, 2.4, 3.0, 3.8, 5.4])
"""Octiles of the energy of the fission neutrons that a cell counts above 0.1 MeVee."""
_DELAY_SIGMA_NS = 2.0
"""Of a pair's delay, from the depth of the two hits and from the electronics."""


@dataclass(frozen=True, eq=False)
class Couples:
    """Sums over each two cells of an array. Arrays are for the prompt pairs and for the others."""

    is_prompt: Bools
    """(angles, delays): the bins that are too early for cross-talk."""
    shares: Floats
    """Of the pairs that both light a cell, if they are isotropic. The rest light the same one."""
    correlation: Floats
    """The factor on those for the neutrons of one fission."""
    exposed: Floats
    """The share of a neutron that reaches another cell after it lit one."""
    distinct_triples: float
    """The chance that three hits are in three cells."""

    @classmethod
    def of(cls, found: PairCounts, like: Cell) -> Self:
        """Return the sums for a run, in which each cell weighs as its singles do.

        Parameters
        ----------
        found
            The run's pairs.
        like
            Gives its size to cells that state none.
        """
        share = (found.singles[1] + 1) / (found.singles[1] + 1).sum()
        first, second = np.nonzero(~np.eye(len(share), dtype=bool))
        weight = share[first] * share[second]
        triples = float(1 - 3 * np.sum(share**2) + 2 * np.sum(share**3))
        is_prompt = np.zeros(found.pairs.counts.shape[2:], bool)
        late = cls(
            is_prompt=is_prompt,
            shares=np.array([0, weight.sum()]),
            correlation=np.ones(2),
            exposed=np.array([0, _UNPLACED_SHARE / 2]),
            distinct_triples=triples,
        )
        if len({cell.position_cm for cell in found.cells}) < len(share):
            return late

        size = like.model_dump(include={"shape", "size_mm"})
        cells = [cell if cell.size_mm else cell.model_copy(update=size) for cell in found.cells]
        offsets_cm, rays = (
            np.array([getattr(c, name) for c in cells]) for name in ("offset_cm", "ray")
        )
        step_cm = offsets_cm[second] - offsets_cm[first]
        apart_cm, faces_cm2 = np.linalg.norm(step_cm, axis=1), [face_and_depth(c)[0] for c in cells]
        forwards = np.sum(rays[first] * step_cm, axis=1).clip(0) / apart_cm
        sphere = np.minimum(np.take(faces_cm2, second) / (4 * np.pi * apart_cm**2), 0.2)
        exposed = share[first] * sphere * (_SIDEWAYS + _FORWARDS * forwards)
        if len(is_prompt) == 1:
            # Without the source's place no pair has an angle, but the cells' places set cross-talk.
            return replace(late, exposed=np.array([0, exposed.sum()]))

        # The nearest two cells at an angle set the limit for all at that angle.
        half_cm = np.array([max(cell.extent_cm) / 2 for cell in cells])
        gap_cm = (apart_cm - half_cm[first] - half_cm[second]).clip(0) * found.is_aligned
        angle, crossing_ns = angle_bins(cells)[1][first, second], np.full(len(is_prompt), np.inf)
        np.minimum.at(crossing_ns, angle, flight_time_ns(gap_cm, CROSSING_MEV))
        edges_ns = found.delay_edges_ns
        is_prompt = edges_ns[1:] <= crossing_ns[:, None]
        limit_ns = edges_ns[is_prompt.sum(axis=1)][angle]

        flights_ns = flight_time_ns(np.linalg.norm(offsets_cm, axis=1)[:, None], _FISSION_MEV)
        delays_ns = flights_ns[first][:, :, None] - flights_ns[second][:, None, :]
        limits = np.array([limit_ns, -limit_ns])[:, :, None, None]
        prompt = np.subtract(*ndtr((limits - delays_ns) / _DELAY_SIGMA_NS)).mean(axis=(1, 2))
        weights, leak = weight * np.array([prompt, 1 - prompt]), _CROSSING_LEAK * (limit_ns > 0)
        correlation = pair_correlation(np.sum(rays[first] * rays[second], axis=1))
        return cls(
            is_prompt=is_prompt,
            shares=weights.sum(axis=1),
            correlation=(weights + 1e-12) @ correlation / (weights + 1e-12).sum(axis=1),
            exposed=np.array([leak, 1 - leak]) @ exposed,
            distinct_triples=triples,
        )
