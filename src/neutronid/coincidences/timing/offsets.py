"""The time offsets of an array's cells, from gammas that light two of them at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from neutronid.coincidences.timing.peaks import find_peak
from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.coincidences import Pairs
from neutronid.core.detector.cells import Cell
from neutronid.physics.gammas import ELECTRON_MEV
from neutronid.physics.neutrons import LIGHT_SPEED_CM_NS

_FEWEST_PAIRS = 20
"""They fix a cell's offset to under a quarter of the jitter. This is a judgement."""
_FEWEST_FOR_JITTER = 100
"""They fix a standard deviation to 7 %. This is a judgement."""
_NOTABLE_SHIFT_NS = 0.2
"""A stated offset that is off by less, which is about the jitter, is kept. This is a judgement."""
_SURELY_MISSED_PAIRS = 30
"""Two groups of cells that should share this many gammas, and show none, are on two clocks. This is
a judgement."""
_GAMMA_SLOPE_PER_MEV = 1.5
"""Of a typical field's spectrum. It only decides which hit came first where both could have. This
is a judgement."""


@dataclass(frozen=True, eq=False)
class Timing:
    """The time offsets of an array's cells, the clocks that they share, and their jitter."""

    offsets_ns: tuple[float | None, ...]
    """For each cell: the stated one, if the gammas do not contradict it."""
    clocks: tuple[int, ...]
    """For each cell; -1 if it has no offset, or shares its clock with no other."""
    moved: tuple[int, ...]
    """Cells whose stated offsets were contradicted."""
    unsynchronised: tuple[tuple[int, int], ...]
    """Pairs of clocks that should have had gammas in common, and had none."""
    jitter_ns: tuple[float, float] | None
    """The constant part, and the part at 1 MeVee."""
    residuals_ns: Floats


def fit_timing(gammas: Pairs, cells: Sequence[Cell], working: Bools, source_cm: Floats) -> Timing:
    """Fit the cells' time offsets to gammas that scatter from one cell into another.

    Each pair's time, less the flight of light between its hits, is the difference of two offsets.
    These are solved for by least squares.

    Parameters
    ----------
    gammas
        Pairs of gamma hits in a wide window, with the cells' stated offsets taken out.
    cells
        The detector's cells.
    working
        Whether each cell gives hits.
    source_cm
        The source's x, y and z.
    """
    distance_cm = np.linalg.norm(gammas.place_cm[1] - gammas.place_cm[0], axis=1)
    crossing_ns = distance_cm / LIGHT_SPEED_CM_NS
    late_ns = gammas.dt_ns - _direction(gammas, distance_cm, source_cm) * crossing_ns
    cell = gammas.cell.astype(np.intp)
    groups, rough_ns, sigma_ns = grow_groups(cell, late_ns, working)
    together = (groups[cell[0]] == groups[cell[1]]) & (groups[cell[0]] >= 0)
    cell, late_ns, crossing_ns = cell[:, together], late_ns[together], crossing_ns[together]
    shift_ns, prompt, sigma_ns = refined_offsets(cell, late_ns, crossing_ns, rough_ns, sigma_ns)
    counts = np.bincount(cell[:, prompt].ravel(), minlength=len(cells))
    groups[counts < _FEWEST_PAIRS] = -1

    stated_ns = np.array([each.time_offset_ns for each in cells], float)
    error_ns = sigma_ns / np.sqrt(np.maximum(counts, 1))
    offsets_ns, moved = _anchored_offsets(stated_ns, shift_ns, error_ns, groups)
    apart = _unsynchronised(cells, groups, int(prompt.sum()))
    residuals_ns = gammas.dt_ns[together] - np.diff(shift_ns[cell], axis=0)[0]
    return Timing(
        offsets_ns=tuple(None if np.isnan(ns) else round(ns, 3) for ns in offsets_ns.tolist()),
        clocks=_clocks(cells, groups, np.isfinite(stated_ns) & working, bool(apart)),
        moved=moved,
        unsynchronised=apart,
        jitter_ns=_jitter(residuals_ns, crossing_ns, gammas.light_mevee[:, together], sigma_ns),
        residuals_ns=residuals_ns * np.sign(cell[1] - cell[0]),
    )


def _direction(gammas: Pairs, distance_cm: Floats, source_cm: Floats) -> Floats:
    """Return how surely, from -1 to 1, the gamma went from a pair's first cell to its second.

    A flight between cells is as long as the offsets' errors, so the clock cannot tell. Compton's
    formula can: the angle and the first deposit fix what is left for the second. Where neither
    order fits, they were two gammas that came from the source together.
    """
    step = (gammas.place_cm[1] - gammas.place_cm[0]) / np.maximum(distance_cm, 1e-9)[:, None]
    ray = gammas.place_cm - source_cm
    cosine = np.sum(ray / np.linalg.norm(ray, axis=2, keepdims=True) * [step, -step], axis=2)
    first = np.nan_to_num(gammas.light_mevee.astype(np.float64), nan=0.0).clip(1e-3)
    turn = np.maximum(1 - cosine, 0.02)
    root = np.sqrt(first**2 + 4 * first * ELECTRON_MEV / turn)
    incident, left = (root + first) / 2, (root - first) / 2
    kept = left / incident
    edge = 2 * left**2 / (ELECTRON_MEV + 2 * left)
    scattering = kept**2 * (kept + 1 / kept - 1 + cosine**2)
    incident_per_deposit = (incident + ELECTRON_MEV / turn) / root
    fits_edge = 1 / (1 + np.exp(np.minimum((first[::-1] / edge - 1.1) / 0.12, 50)))
    rate = np.exp(-_GAMMA_SLOPE_PER_MEV * incident) * scattering * incident_per_deposit
    forth, back = rate * fits_edge / (edge * np.sqrt(left))
    neither = 1e-4
    return np.asarray((forth - back + neither * cosine[0]) / (forth + back + neither))


def grow_groups(cell: Ints, late_ns: Floats, working: Bools) -> tuple[Ints, Floats, float]:
    """Return each cell's group and rough offset, and the prompt peaks' median sigma.

    Each cell joins the group with which it has a prompt peak, at that peak's offset.

    Parameters
    ----------
    cell, late_ns
        The two cells of each pair, (2, pairs), and by how much the second is late.
    working
        Whether each cell gives hits.
    """
    own, other, late_ns = cell.ravel(), cell[::-1].ravel(), np.r_[-late_ns, late_ns]
    rows = [np.flatnonzero(own == index) for index in range(len(working))]
    groups, offsets_ns, sigmas_ns = np.full(len(working), -1), np.zeros(len(working)), []
    by_pairs = [i for i in np.argsort([-len(each) for each in rows], kind="stable") if working[i]]
    for seed in by_pairs:
        if groups[seed] >= 0:
            continue
        groups[seed], size = seed, 0
        while size < (size := int(np.sum(groups == seed))):
            for index in (each for each in by_pairs if groups[each] < 0):
                shared = rows[index][groups[other[rows[index]]] == seed]
                if peak := find_peak(late_ns[shared] + offsets_ns[other[shared]]):
                    groups[index], offsets_ns[index] = seed, peak.time_ns
                    sigmas_ns.append(peak.sigma_ns)
        if size == 1:
            groups[seed] = -1
    return groups, offsets_ns, float(np.median(sigmas_ns or [1.0]))


def refined_offsets(
    cell: Ints, late_ns: Floats, crossing_ns: Floats, offsets_ns: Floats, sigma_ns: float
) -> tuple[Floats, Bools, float]:
    """Return the offsets, the pairs that are prompt by them, and their scatter.

    Parameters
    ----------
    cell, late_ns
        As for `grow_groups`.
    crossing_ns
        The time that light takes between each pair's hits.
    offsets_ns, sigma_ns
        The rough offsets and scatter, from which least squares start.
    """
    cells = len(offsets_ns)
    for _ in range(4):
        residual_ns = late_ns - np.diff(offsets_ns[cell], axis=0)[0]
        prompt = np.abs(residual_ns) < 3 * sigma_ns + crossing_ns
        first, second = cell[:, prompt]
        links = np.bincount(first * cells + second, minlength=cells**2).reshape(cells, cells)
        links = links + links.T
        pull = np.bincount(second, residual_ns[prompt], cells)
        pull = pull - np.bincount(first, residual_ns[prompt], cells)
        offsets_ns = offsets_ns + np.linalg.lstsq(np.diag(links.sum(axis=0)) - links, pull)[0]
        if prompt.any():
            sigma_ns = float(1.48 * np.median(np.abs(residual_ns[prompt])))
    return offsets_ns, prompt, sigma_ns


def _anchored_offsets(
    stated_ns: Floats, shift_ns: Floats, error_ns: Floats, groups: Ints
) -> tuple[Floats, tuple[int, ...]]:
    """Return the cells' offsets, and the cells whose stated ones are contradicted.

    Only differences show, so each group is tied to those of its cells that were stated.
    """
    offsets_ns, moved = stated_ns.copy(), np.zeros(len(groups), bool)
    for members in (groups == group for group in np.unique(groups[groups >= 0])):
        stated = members & np.isfinite(stated_ns)
        tie_ns = np.quantile(shift_ns[stated if stated.any() else members], 0.5, method="nearest")
        change_ns = shift_ns - tie_ns
        moved |= stated & (np.abs(change_ns) > np.maximum(_NOTABLE_SHIFT_NS, 5 * error_ns))
        changed = members & (~stated | moved[members].any())
        offsets_ns[changed] = (np.nan_to_num(stated_ns) + change_ns)[changed]
    return offsets_ns, tuple(np.flatnonzero(moved).tolist())


def _unsynchronised(cells: Sequence[Cell], groups: Ints, pairs: int) -> tuple[tuple[int, int], ...]:
    """Return the pairs of groups that should have had gammas in common.

    Two cells share gammas about as the inverse square of their distance.
    """
    centres = np.array([cell.position_cm for cell in cells])
    squares = np.sum((centres[:, None] - centres) ** 2, axis=2)
    chance = 1 / np.where(squares > 0, squares, np.inf)
    within = chance[(groups[:, None] == groups) & (groups >= 0)].sum() / 2
    return tuple(
        (one, other)
        for one, other in combinations(np.unique(groups[groups >= 0]).tolist(), 2)
        if pairs * chance[groups == one][:, groups == other].sum() > _SURELY_MISSED_PAIRS * within
    )


def _clocks(cells: Sequence[Cell], groups: Ints, stated: Bools, split: bool) -> tuple[int, ...]:
    """Return the number of each cell's clock, or -1 if it shares none.

    Stated offsets put cells on one clock, unless the gammas show that there are several.
    """
    clocks = groups.copy()
    if split:
        boards = np.array([cell.channels[0][0] if cell.channels else -1 for cell in cells])
        for index in np.flatnonzero(stated & (groups < 0)):
            clocks[index] = groups[boards == boards[index]].max()
    else:
        clocks[stated | np.isin(groups, groups[stated & (groups >= 0)])] = len(cells)
    return tuple(clock if np.sum(clocks == clock) > 1 else -1 for clock in clocks.tolist())


def _jitter(
    dt_ns: Floats, crossing_ns: Floats, light_mevee: Floats, sigma_ns: float
) -> tuple[float, float] | None:
    """Fit the jitter's constant part and its part at 1 MeVee, if there are enough pairs.

    Whichever way a gamma went, the mean square of its time is crossing^2 + sigma^2.
    """
    dimness = np.mean(1 / np.where(light_mevee > 0, light_mevee, np.nan), axis=0)
    square, variance = dt_ns**2 - crossing_ns**2, np.full(len(dt_ns), (2 * sigma_ns) ** 2)
    for _ in range(4):
        prompt = (np.abs(dt_ns) < crossing_ns + 3.5 * np.sqrt(variance)) & np.isfinite(dimness)
        if prompt.sum() < _FEWEST_FOR_JITTER:
            return None
        x, y, weight = dimness[prompt], square[prompt], 1 / (variance + crossing_ns**2)[prompt]
        photon, constant = np.polyfit(x, y, 1, w=weight)
        if constant < 0:
            photon, constant = np.average(y, weights=weight) / np.average(x, weights=weight), 0.0
        elif photon < 0:
            photon, constant = 0.0, np.average(y, weights=weight)
        variance = np.maximum(constant + photon * np.nan_to_num(dimness), 1e-6)
    constant, photon = np.sqrt(np.maximum([constant, photon], 0)).round(4).tolist()
    return constant, photon
