"""The one coincidence builder: for the ends of a bar, for two bars, and for a start and a stop."""

import numpy as np

from neutronid.core.arrays import Bools, Ints
from neutronid.core.errors import InputError
from neutronid.runtime.compiled import compiled

_MOST_NEIGHBOURS = 50
"""The mean number of events in a window beyond which the time stamps must be wrong. It keeps the
search from taking quadratic time. This is a judgement."""
_SPARE_NEIGHBOURS = 1_000_000
"""An allowance beyond that mean, so that one burst in a short run passes. This is a judgement."""


def find_pairs(time_ps: Ints, group: Ints, joins: Bools, low_ps: int, high_ps: int) -> Ints:
    """Return the rows of every two events that lie within a window of each other.

    Parameters
    ----------
    time_ps
        The events' times, rising.
    group
        The index of each event's channel or cell.
    joins
        ``joins[a, b]`` says whether an event of group b may follow one of group a.
    low_ps
        The least time from the earlier to the later.
    high_ps
        The most time between them.

    Returns
    -------
    The rows of the earlier and of the later event, with shape (2, pairs).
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
    """Return the pairs whose events are in no other pair.

    Parameters
    ----------
    rows
        The rows of each pair's first and second member, with shape (2, pairs).
    events
        The number of events that the rows refer to.
    """
    partners = np.bincount(rows.ravel(), minlength=events)
    return rows.compress((partners[rows] == 1).all(axis=0), axis=1)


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
