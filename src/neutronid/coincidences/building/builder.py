"""The one coincidence builder: for the ends of a bar, for two bars, and for a start and a stop."""

import numpy as np

from neutronid.core.arrays import Bools, Ints
from neutronid.core.errors import InputError
from neutronid.runtime.compiled import compiled

_MOST_NEIGHBOURS = 50
_SPARE_NEIGHBOURS = 1_000_000


def find_pairs(time_ps: Ints, group: Ints, joins: Bools, low_ps: int, high_ps: int) -> Ints:
    """Rows (2, pairs) of all events, the later from ``low_ps`` to ``high_ps`` after the earlier.

    Times rise. ``joins[a, b]`` says whether an event of group b may follow one of group a.
    """
    inputs = (
        np.require(time_ps, np.int64, ["C", "W"]),
        np.require(group, np.uint16, ["C", "W"]),
        np.require(joins, np.bool_, ["C", "W"]),
        int(low_ps),
        int(high_ps),
    )
    room = len(time_ps)
    while True:
        rows = np.empty((2, room), np.intp)
        found = _scan(*inputs, rows)
        if found < 0:
            raise InputError(
                f"more than {_MOST_NEIGHBOURS} events fall within {high_ps / 1000:g} ns of each "
                "other all the time; check the unit of the time stamps, or lower --window-ns"
            )
        if found <= room:
            return rows[:, :found]
        room = found


def exclusive_pairs(rows: Ints, events: int) -> Ints:
    """Those pairs whose events are in no other."""
    partners = np.bincount(rows.ravel(), minlength=events)
    return rows[:, (partners[rows] == 1).all(axis=0)]


@compiled
def _scan(time_ps: Ints, group: Ints, joins: Bools, low_ps: int, high_ps: int, rows: Ints) -> int:
    found, allowance = 0, _MOST_NEIGHBOURS * len(time_ps) + _SPARE_NEIGHBOURS
    for earlier in range(len(time_ps)):
        later = earlier + 1
        while later < len(time_ps) and time_ps[later] - time_ps[earlier] <= high_ps:
            if time_ps[later] - time_ps[earlier] >= low_ps and joins[group[earlier], group[later]]:
                if found < rows.shape[1]:
                    rows[0, found], rows[1, found] = earlier, later
                found += 1
            later += 1
        allowance -= later - earlier - 1
        if allowance < 0:
            return -1
    return found
