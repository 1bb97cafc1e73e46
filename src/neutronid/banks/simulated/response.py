"""The response of a detector's cells to a beam of neutrons, by Monte Carlo."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from neutronid.core.arrays import Floats, Ints
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.placement import front_distance_cm, mean_distance_cm
from neutronid.core.progress import Progress
from neutronid.core.sources import EnergySpectrum, Response
from neutronid.physics.shields import GROUP_EDGES_MEV
from neutronid.physics.transport import Target
from neutronid.runtime.executors import map_in_order

Result = TypeVar("Result")

ENERGY_EDGES_MEV = np.r_[GROUP_EDGES_MEV, np.arange(25, 151, 5)]
# Even in the square root of light, as resolution is: 0.01 MeVee wide at 0.6, and 0.03 at 5.
_ROOT_STEP, _BINS = 0.00625, 800
LIGHT_EDGES_MEVEE = np.round((_ROOT_STEP * np.arange(_BINS + 1)) ** 2, 10)
_HISTORIES_PER_MEV, _FEWEST_HISTORIES, HISTORIES_A_CALL = 110_000, 1300, 25_000
"""Judgements, which keep the counting error far below the tolerance on shape, the time to seconds
and a call's memory to megabytes. studies/physics_validation.py checks the result."""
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
    target, histories = Target(_apart(cells)), np.round(histories_for(spectra)).astype(int)

    def tally(
        group: Ints, energy_mev: Floats, rng: Generator
    ) -> tuple[int, Floats, Floats, Floats]:
        hits = target.follow(target.beam(energy_mev, rng), rng, forced=1)
        row, rows = group[hits.history] - group[0], group[-1] - group[0] + 1

        def summed(column: Ints, columns: int, weight: Floats) -> Floats:
            places = row * (columns + 1) + np.minimum(column, columns)
            sums = np.bincount(places, weight, rows * (columns + 1))
            return np.asarray(sums, float).reshape(rows, -1)[:, :-1]

        bins = (np.sqrt(hits.light_mevee) / _ROOT_STEP).astype(int)
        lit = hits.weight * (hits.light_mevee > _DEPTH_FROM_MEVEE)
        usual = lit * (np.abs(energy_mev[hits.history] - 4) < 2)  # depth changes little with energy
        return (
            group[0],
            summed(bins, _BINS, hits.weight * (hits.cell < counted)),
            summed(hits.cell, counted, lit),
            np.array([np.sum(usual * (hits.place_cm[:, 2] - target.low_cm[2])), usual.sum()]),
        )

    counts, by_cell = np.zeros((len(histories), _BINS)), np.zeros((len(histories), counted))
    depth_sums = np.zeros(2)
    for first, lights, shares, sums in in_batches(tally, histories, progress, "Making templates"):
        counts[first : first + len(lights)] += lights
        by_cell[first : first + len(shares)] += shares
        depth_sums += sums
    by_cell /= histories[:, None]
    depth_cm = float(depth_sums[0] / (depth_sums[1] or 1))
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


def in_batches(
    task: Callable[[Ints, Floats, Generator], Result],
    histories: Ints,
    progress: Progress,
    name: str,
) -> Iterator[Result]:
    """Yield the results of a task on batches of neutrons, on all cores.

    Each batch has its own seed, so the results do not depend on the number of cores.

    Parameters
    ----------
    task
        Takes each neutron's group, in rising order, its energy in MeV, and the random numbers.
    histories
        How many neutrons to spread evenly over each group of `ENERGY_EDGES_MEV`.
    progress, name
        Is told how far the work has come, and under which name.
    """
    edges = np.r_[0, np.cumsum(histories)]

    def batch(start: int) -> Result:
        stop = min(start + HISTORIES_A_CALL, edges[-1])
        group = np.repeat(np.arange(len(histories)), np.diff(edges.clip(start, stop)))
        energy_mev = np.interp(np.arange(start + 0.5, stop), edges, ENERGY_EDGES_MEV)
        return task(group, energy_mev, np.random.default_rng(start))

    starts = range(0, edges[-1], HISTORIES_A_CALL)
    for done, result in enumerate(map_in_order(batch, starts), start=1):
        progress(name, done, len(starts))
        yield result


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
