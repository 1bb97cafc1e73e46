"""Which cells share a clock, by how much each is late, and whether the source is pulsed."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from neutronid.coincidences.building.builder import find_pairs
from neutronid.coincidences.building.order import in_order, take_rows
from neutronid.coincidences.timing.offsets import grow_groups, refined_offsets
from neutronid.coincidences.timing.peaks import SEARCH_NS
from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.coincidences import Columns

_MOST_PAIRS = 200_000
"""Pairs of gammas from which offsets are fitted. More would take time and add nothing."""
_MOST_NEIGHBOURS = 20
"""The search for offsets is narrowed until a gamma has no more than these in reach by chance."""
_SIGMAS = 4.0
"""An excess or a lack of pairs must be this significant to count. This is a judgement."""
_TWIN_SHARE = 0.25
"""Two channels that share more of their hits read one cell, or were recorded only in coincidence.
Touching bars share under a tenth. This is a judgement."""
_LEAST_SHARE = 0.2
"""A cell with less than this share of the others' pairs for each hit is on another clock."""
_LONGEST_PERIOD_PS = 20 * 10**9
"""Generators are pulsed at 50 Hz or more."""
_PULSE_WIDTHS = (1, 4, 16, 64)
"""In windows. Over a longer pulse the rate is smooth enough to be extrapolated."""
_RISE_SIGMAS = 5.0
"""Chance gives no such rise among the half million bins that are tried."""
_PERIOD_HITS = 100_000
"""The neutrons in which a period is sought. It shows once 25 of them follow another by a period."""


@dataclass(frozen=True, eq=False)
class Clock:
    """The largest set of cells that are in time with each other."""

    is_member: Bools
    offsets_ns: Floats
    is_aligned: bool
    """Whether gammas fixed the offset of every member."""


def shared_clock(hits: Columns, cells: int, window_ps: int) -> Clock:
    """Find the cells that have coincidences with each other, and their time offsets.

    Cells with no coincidences beyond chance are not known to share a clock, so their lack of pairs
    must not be read as a lack of fission.

    Parameters
    ----------
    hits
        A sample with ``time_ps``, ``cell`` and ``is_neutron``, in order of time.
    cells
        The number of cells.
    window_ps
        The longest time between the hits of a pair.
    """
    gammas = take_rows(hits, np.flatnonzero(~hits["is_neutron"]))
    is_aligned, offsets_ns = _gamma_offsets(gammas, cells)
    singles = np.bincount(hits["cell"], minlength=cells)
    aligned = without_offsets(hits, offsets_ns)
    prompt, late = (_links(aligned, cells, lag * window_ps, window_ps) for lag in (0, 3))
    net = prompt - late
    is_twin = net > _TWIN_SHARE * np.minimum.outer(singles, singles) + _SIGMAS * np.sqrt(prompt)
    is_own = ~np.tril(is_twin).any(axis=1) & (singles > 0)
    is_member, is_open = is_aligned & is_own, ~is_aligned & is_own
    # Too few gammas for an offset: the stated one serves, if such cells have pairs by it.
    partners = is_member if is_member.sum() > 1 else is_own
    excess, variance = net[:, partners].sum(axis=1), (prompt + late)[:, partners].sum(axis=1)
    if excess[is_open].sum() > _SIGMAS * np.sqrt(variance[is_open].sum() + 1):
        usual = singles * excess[is_own].sum() / singles[is_own].sum()
        is_member |= is_open & (excess > _LEAST_SHARE * usual - np.sqrt(variance + usual.clip(0)))
    return Clock(is_member, offsets_ns, bool(is_aligned[is_member].all()))


def without_offsets(hits: Columns, offsets_ns: Floats) -> Columns:
    """Return hits with their cells' offsets taken out, in order of time.

    Parameters
    ----------
    hits
        A table with ``time_ps`` and ``cell``.
    offsets_ns
        By how much each cell is late.
    """
    offsets_ps = np.rint(1000 * offsets_ns).astype(np.int64)
    return in_order(hits | {"time_ps": hits["time_ps"] - offsets_ps[hits["cell"]]})


def pulse_period_ps(time_ps: Ints, window_ps: int) -> int | None:
    """Return the period of a source with short pulses, or None if it shows none.

    Two neutrons of one short pulse look like two of one fission. Just as many pairs then lie one
    period apart, where they make a peak among the intervals.

    Parameters
    ----------
    time_ps
        The times of a sample's neutrons, rising.
    window_ps
        The longest time between the hits of a pair.
    """
    time_ps = time_ps[:_PERIOD_HITS]
    intervals_ps = np.diff(time_ps)
    intervals_ps = intervals_ps[intervals_ps < _LONGEST_PERIOD_PS]

    def within(lag_ps: int) -> int:
        """The number of pairs that are less than a lag apart, plus a constant."""
        return int(time_ps.searchsorted(time_ps + lag_ps).sum())

    for width_ps in (window_ps * each for each in _PULSE_WIDTHS):
        # Longer intervals are rarer at any smooth rate, so a rise among them marks the next pulse.
        counts = np.bincount(intervals_ps // width_ps, minlength=5)
        later, earlier = counts[3:] + counts[2:-1], counts[1:-2] + counts[:-3]
        rises = np.flatnonzero(later - earlier > _RISE_SIGMAS * np.sqrt(later + earlier))
        if not len(rises):
            continue
        period_ps = int(rises[0] + 3) * width_ps
        for _ in range(4):
            lags_ps = range(period_ps - width_ps, period_ps + width_ps)
            half = (within(lags_ps.start) + within(lags_ps.stop)) / 2
            period_ps = lags_ps.start + bisect_left(lags_ps, half, key=within)
        peak, beside = (within(ps + window_ps) - within(ps) for ps in (period_ps, 3 * window_ps))
        if period_ps > 2 * window_ps and peak - beside > _SIGMAS * np.sqrt(peak + beside):
            return period_ps
    return None


def _gamma_offsets(gammas: Columns, cells: int) -> tuple[Bools, Floats]:
    """Return the largest group of cells that gammas light together, and the offsets within it."""
    time_ps, cell = gammas["time_ps"], gammas["cell"]
    if len(time_ps) < 2:
        return np.zeros(cells, bool), np.zeros(cells)
    apart_ps = max(float(np.quantile(np.diff(time_ps), 0.75)), 1000)
    reach_ps = min(1000 * SEARCH_NS, _MOST_NEIGHBOURS * apart_ps)
    used = slice(int(_MOST_PAIRS * max(apart_ps / reach_ps, 0.5)))
    rows = find_pairs(time_ps[used], cell[used], ~np.eye(cells, dtype=bool), 0, round(reach_ps))
    paired, late_ns = cell[rows].astype(np.intp), np.diff(time_ps[rows], axis=0)[0] / 1000
    groups, rough_ns, sigma_ns = grow_groups(paired, late_ns, np.ones(cells, bool))
    is_member = groups == np.bincount(groups[groups >= 0], minlength=1).argmax()
    if not is_member.any():
        return is_member, np.zeros(cells)
    kept = is_member[paired].all(axis=0)
    offsets_ns, *_ = refined_offsets(paired[:, kept], late_ns[kept], np.ones(1), rough_ns, sigma_ns)
    return is_member, is_member * (offsets_ns - np.median(offsets_ns[is_member]))


def _links(hits: Columns, cells: int, lag_ps: int, window_ps: int) -> Ints:
    """Return the number of pairs between each two cells, in a window that starts after a lag."""
    joins = ~np.eye(cells, dtype=bool)
    rows = find_pairs(hits["time_ps"], hits["cell"], joins, lag_ps, lag_ps + window_ps)
    first, second = hits["cell"][rows].astype(np.intp)
    links = np.bincount(first * cells + second, minlength=cells**2).reshape(cells, cells)
    return np.asarray(links + links.T)
