"""The response of a detector's cells to a beam of neutrons, by Monte Carlo."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.detector.cells import Cell
from neutronid.core.progress import Progress, silent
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
"""The mean depth of interaction is that of hits above this typical threshold; a judgement."""


def simulated_response(
    cells: Sequence[Cell], spectra: Sequence[EnergySpectrum], progress: Progress = silent
) -> Response:
    """Return the cells' summed response to a beam along z, in counts per neutron/cm2.

    Parameters
    ----------
    cells
        The detector's cells.
    spectra
        The neutron spectra that the response must serve, which decide where histories are spent.
    progress
        Is told how far the work has come.
    """
    target, rng = Target(_apart(cells)), np.random.default_rng(0)
    thickest_cm = max(cell.extent_cm[2] for cell in cells)
    thinness = np.clip(_FULL_DEPTH_CM / thickest_cm, 1, _MOST_FOR_THIN_CELLS)
    histories = np.round(thinness * histories_for(spectra)).astype(int)
    counts = np.zeros((len(histories), _BINS))
    depths_cm = []
    for group, count in enumerate(histories):
        progress("Making templates", int(histories[:group].sum()), int(histories.sum()))
        ends_mev = ENERGY_EDGES_MEV[group : group + 2]
        energy_mev = np.interp(np.arange(0.5, count), (0, count), ends_mev)
        for part in np.array_split(energy_mev, -(-count // _HISTORIES_A_CALL)):
            hits = target.follow(target.beam(part, rng), rng)
            bins = (np.sqrt(hits.light_mevee) / _ROOT_STEP).astype(int)
            counts[group] += np.bincount(bins, minlength=_BINS)[:_BINS]
        if 2 <= ENERGY_EDGES_MEV[group] < 6:  # the depth changes little with energy
            depths_cm.append(hits.place_cm[hits.light_mevee > _DEPTH_FROM_MEVEE, 2])
    progress("Making templates", 1, 1)
    depth_cm = np.concatenate(depths_cm) - target.low_cm[2]
    return Response(
        energy_edges_mev=ENERGY_EDGES_MEV,
        light_edges_mevee=LIGHT_EDGES_MEVEE,
        counts_cm2=counts * (target.beam_area_cm2 / histories)[:, None],
        depth_cm=float(depth_cm.sum() / max(len(depth_cm), 1)),
    )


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
    return [
        cell.model_copy(update={"position_cm": (1e4 * place, 0.0, cell.extent_cm[2] / 2)})
        for place, cell in enumerate(cells)
    ]


def _overlap(one: Cell, other: Cell) -> bool:
    apart = np.abs(np.subtract(one.position_cm, other.position_cm)) + 1e-6
    reach = np.add(one.extent_cm, other.extent_cm) / 2
    if one.shape == other.shape == "cylinder":
        apart[:2] = np.hypot(*apart[:2])
    return bool((apart < reach).all())
