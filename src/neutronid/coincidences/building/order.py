"""Blocks of events, from any number of files and boards, to stretches in order of time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Bools, Ints
from neutronid.core.coincidences import Columns
from neutronid.runtime.compiled import compiled

STRETCH_EVENTS = 1 << 17
"""The default size of a stretch, which trades memory against overhead. This is a judgement."""
BEGINNING_PS, END_PS = -(1 << 62), (1 << 63) - (1 << 50)
_MARKS_A_STRETCH = 256
"""A stretch's end is found from this many of its times, which sets its size to 0.4 % a block."""
_MOVES_AN_EVENT = 16
"""The work after which the bucket sort gives way to NumPy's: about log2 of a block's size."""


@dataclass(frozen=True)
class Block:
    """Events in any order, which are read only when their time has come."""

    earliest_ps: int
    """No later than any of them."""
    read: Callable[[], Columns]


@dataclass(frozen=True, eq=False)
class Stretch:
    """The events from ``start_ps`` up to ``stop_ps``, and those within reach on either side.

    Whatever is found among them belongs to the one stretch that `owns` its time, so that a
    coincidence across a border is seen whole, and counted once.
    """

    events: Columns
    start_ps: int
    stop_ps: int

    def owns(self, time_ps: Ints) -> Bools:
        """Return whether each time belongs to this stretch, and not to a neighbour.

        Parameters
        ----------
        time_ps
            The times of hits or of coincidences.
        """
        return (time_ps >= self.start_ps) & (time_ps < self.stop_ps)


def stretches(
    blocks: Iterable[Block], reach_ps: int, size: int = STRETCH_EVENTS, start_ps: int = BEGINNING_PS
) -> Iterator[Stretch]:
    """Yield the events of some blocks in order of time, a stretch at a time.

    Only blocks that overlap in time are in memory together.

    Parameters
    ----------
    blocks
        The blocks, in any order.
    reach_ps
        How far each stretch also holds the events on either side of it.
    size
        About how many events a stretch owns.
    start_ps
        The time at which the first stretch starts.
    """
    waiting = sorted(blocks, key=lambda block: block.earliest_ps)[::-1]
    held: list[Columns] = []
    while start_ps < END_PS:
        stop_ps = _time_after(held, start_ps, size)
        if waiting and waiting[-1].earliest_ps < stop_ps + reach_ps:
            held.append(in_order(waiting.pop().read()))
            continue
        limits = start_ps - reach_ps, stop_ps + reach_ps
        pieces = [take_rows(each, slice(*each["time_ps"].searchsorted(limits))) for each in held]
        if pieces:
            yield Stretch(in_order(joined(pieces)), start_ps, stop_ps)
        start_ps = stop_ps
        held = [each for each in held if (each["time_ps"][-1:] >= start_ps - reach_ps).any()]


def take_rows(columns: Columns, rows: Ints | slice) -> Columns:
    """Return some rows of a table.

    Parameters
    ----------
    columns
        The table.
    rows
        Their indices, or a slice.
    """
    if isinstance(rows, slice):
        return {name: values[rows] for name, values in columns.items()}
    return {name: values.take(rows, axis=0) for name, values in columns.items()}


def joined(pieces: Sequence[Columns]) -> Columns:
    """Return tables, one after another, as one.

    Parameters
    ----------
    pieces
        Tables with the same columns.
    """
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def in_order(columns: Columns) -> Columns:
    """Return a table sorted by time. Events of one time keep their order.

    The sort is a bucket sort, which takes linear time for random arrivals; NumPy's does not.

    Parameters
    ----------
    columns
        The table, with ``time_ps``.
    """
    time_ps = np.require(columns["time_ps"], np.int64, ["C", "W"])
    if (time_ps[1:] >= time_ps[:-1]).all():
        return columns
    order, rising_ps = np.empty(len(time_ps), np.intp), np.empty_like(time_ps)
    first_ps = int(time_ps.min())
    shift = ((int(time_ps.max()) - first_ps) // (2 * len(time_ps))).bit_length()
    counts = np.zeros(2 * len(time_ps) + 1, np.uint32)
    if not _sort_by_buckets(time_ps, first_ps, shift, counts, order, rising_ps):
        return take_rows(columns, np.argsort(time_ps, kind="stable"))
    others = {name: values for name, values in columns.items() if name != "time_ps"}
    return {"time_ps": rising_ps} | take_rows(others, order)


def _time_after(held: Sequence[Columns], start_ps: int, size: int) -> int:
    """Return when about ``size`` of the events in hand have passed."""
    step = max(size // _MARKS_A_STRETCH, 1)
    later = (each["time_ps"][each["time_ps"].searchsorted(start_ps) :] for each in held)
    marks = np.sort(np.concatenate([np.empty(0, np.int64), *(t[step - 1 :: step] for t in later)]))
    return int(marks[size // step - 1]) + 1 if len(marks) >= size // step else END_PS


@compiled
def _sort_by_buckets(
    time_ps: Ints, first_ps: int, shift: int, counts: Ints, order: Ints, rising_ps: Ints
) -> bool:
    """Sort evenly spread times in linear time, or return False if they come in bursts."""
    for event in range(len(time_ps)):
        counts[np.uint64(((time_ps[event] - first_ps) >> shift) + 1)] += 1
    for bucket in range(1, len(counts)):
        counts[bucket] += counts[bucket - 1]
    for event in range(len(time_ps)):
        own = np.uint64((time_ps[event] - first_ps) >> shift)
        order[counts[own]], rising_ps[counts[own]] = event, time_ps[event]
        counts[own] += 1
    moves = 0
    for event in range(1, len(time_ps)):
        time, row, place = rising_ps[event], order[event], event
        if time >= rising_ps[event - 1]:
            continue
        while place and rising_ps[place - 1] > time:
            rising_ps[place], order[place] = rising_ps[place - 1], order[place - 1]
            place -= 1
        rising_ps[place], order[place] = time, row
        moves += event - place
        if moves > _MOVES_AN_EVENT * len(time_ps):
            return False
    return True
