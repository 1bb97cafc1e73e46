"""The response of a detector's cells to a beam of neutrons, by Monte Carlo."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.placement import face_and_depth, front_distance_cm, mean_distance_cm
from neutronid.core.progress import Progress
from neutronid.core.sources import EnergySpectrum, Response
from neutronid.physics.shields import GROUP_EDGES_MEV
from neutronid.physics.transport import Target

ENERGY_EDGES_MEV = np.r_[GROUP_EDGES_MEV, np.arange(25, 151, 5)]
# Even in the square root of light, as resolution is: 0.01 MeVee wide at 0.6, and 0.03 at 5.
_ROOT_STEP, _BINS = 0.00625, 800
LIGHT_EDGES_MEVEE = np.round((_ROOT_STEP * np.arange(_BINS + 1)) ** 2, 10)
_HISTORIES_PER_MEV, _FEWEST_HISTORIES, _HISTORIES_A_CALL = 250_000, 3000, 50_000
"""Judgements, which keep the counting error far below the tolerance on shape, the time to seconds
and a call's memory to megabytes. studies/physics_validation.py checks the result."""
_FULL_DEPTH_CM, _MOST_FOR_THIN_CELLS = 5.0, 5.0
"""Cells thinner than the usual 5 cm stop fewer neutrons, and get up to 5 times the histories."""
_DEPTH_FROM_MEVEE = 0.2
"""Mean depths and cells' shares are those of hits above this typical threshold; a judgement."""


def simulated_response(
    cells: Sequence[Cell], spectra: Sequence[EnergySpectrum], progress: Progress, counted: int
) -> tuple[Response, Floats]:
    """Return the cells' summed response in counts per neutron/cm2, and each cell's share of it.

    Neutrons come from the cells' ``source_cm`` if they have one, and else along z.

    Parameters
    ----------
    cells
        The detector's cells.
    spectra
        The neutron spectra that the response must serve, which decide where histories are spent.
    progress
        Is told how far the work has come.
    counted
        How many of the cells, from the first on, give counts. The others only scatter.

    Returns
    -------
    response
        The sum over the cells.
    shares
        Of the counts above a typical threshold, (spectra, counted). A shadow is deeper for slow
        neutrons than for fast ones.
    """
    target, rng = Target(_apart(cells)), np.random.default_rng(0)
    thickest_cm = max(face_and_depth(cell)[1] for cell in cells)
    thinness = np.clip(_FULL_DEPTH_CM / thickest_cm, 1, _MOST_FOR_THIN_CELLS)
    histories = np.round(thinness * histories_for(spectra)).astype(int)
    counts = np.zeros((len(histories), _BINS))
    depths_cm, by_cell = [], np.zeros((len(histories), counted))
    for group, count in enumerate(histories):
        progress("Making templates", int(histories[:group].sum()), int(histories.sum()))
        ends_mev = ENERGY_EDGES_MEV[group : group + 2]
        energy_mev = np.interp(np.arange(0.5, count), (0, count), ends_mev)
        for part in np.array_split(energy_mev, -(-count // _HISTORIES_A_CALL)):
            hits = target.follow(target.beam(part, rng), rng)
            bins = (np.sqrt(hits.light_mevee[hits.cell < counted]) / _ROOT_STEP).astype(int)
            counts[group] += np.bincount(bins, minlength=_BINS)[:_BINS]
            lit = hits.cell[hits.light_mevee > _DEPTH_FROM_MEVEE]
            by_cell[group] += np.bincount(lit, minlength=counted)[:counted] / count
        if 2 <= ENERGY_EDGES_MEV[group] < 6:  # the depth changes little with energy
            depths_cm.append(hits.place_cm[hits.light_mevee > _DEPTH_FROM_MEVEE, 2])
    progress("Making templates", 1, 1)
    behind_cm = np.concatenate(depths_cm) - target.low_cm[2]
    depth_cm = float(behind_cm.sum() / max(len(behind_cm), 1))
    if front_cm := front_distance_cm(cells):
        depth_cm = mean_distance_cm(cells) - front_cm
    response = Response(
        energy_edges_mev=ENERGY_EDGES_MEV,
        light_edges_mevee=LIGHT_EDGES_MEVEE,
        counts_cm2=counts * (target.beam_area_cm2 / histories)[:, None],
        depth_cm=depth_cm,
    )
    # A trace keeps the shares defined for a source that is too slow to be seen.
    hit = np.array([each.regrouped(ENERGY_EDGES_MEV) for each in spectra]) @ by_cell + 1e-30
    return response, hit / hit.sum(axis=1, keepdims=True)


def histories_for(spectra: Sequence[EnergySpectrum]) -> Floats:
    """Return how many neutrons to simulate in each group of `ENERGY_EDGES_MEV`.

    The number goes as the square root of a spectrum's share in the group, which keeps enough for
    the tails, and grows with energy, since faster neutrons spread their light over more bins.

    Parameters
    ----------
    spectra
        The neutron spectra that the response must serve, which decide where histories are spent.
    """
    wanted = np.sqrt([spectrum.regrouped(ENERGY_EDGES_MEV) for spectrum in spectra])
    shares = (wanted / wanted.sum(axis=1, keepdims=True)).max(axis=0)
    return np.asarray(
        _FEWEST_HISTORIES + _HISTORIES_PER_MEV * np.minimum(ENERGY_EDGES_MEV[1:], 15) * shares
    )


def _apart(cells: Sequence[Cell]) -> Sequence[Cell]:
    """Cells that overlap were never placed; each is then taken to stand alone."""
    if not any(_overlap(*pair) for pair in combinations(cells, 2)):
        return cells
    return [_moved(cell, 1e4 * place) for place, cell in enumerate(cells)]


def _moved(cell: Cell, x_cm: float) -> Cell:
    position_cm = x_cm, 0.0, cell.extent_cm[2] / 2
    source_cm = cell.source_cm and tuple(np.subtract(position_cm, cell.offset_cm).tolist())
    return cell.model_copy(update={"position_cm": position_cm, "source_cm": source_cm})


def _overlap(one: Cell, other: Cell) -> bool:
    apart = np.abs(np.subtract(one.position_cm, other.position_cm)) + 1e-6
    if one.source_cm and "cylinder" in (one.shape, other.shape):
        # Cylinders may be turned any way, so only the spheres inside them are sure to collide.
        return bool(2 * np.linalg.norm(apart) < min(one.extent_cm) + min(other.extent_cm))
    reach = np.add(one.extent_cm, other.extent_cm) / 2
    if one.shape == other.shape == "cylinder":
        apart[:2] = np.hypot(*apart[:2])
    return bool((apart < reach).all())
