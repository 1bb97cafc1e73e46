"""A channel's events by slices of time, in a size that does not grow with the run."""

from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.runtime.compiled import compiled

MOST_SLICES = 32
"""More slices place a jump more finely, and make every tally larger. This is a judgement."""
SIZE_EDGES = 2 ** (np.arange(201) / 20)
"""The edges of 20 bins an octave over ten octaves, in units of the lowest pulse size."""
LOG_BIN = float(np.log(SIZE_EDGES[1]))
PULL_STEPS = 256
"""Pulls are summed as whole numbers, so that the order of adding changes nothing."""
_MOST_PULL = 5.0
"""In sigmas. Events further from their band would sway its mean. This is a judgement."""

EVENTS, PULLED, PULL, PULL_SQUARED = range(4)
"""The last axis of `History.sums`."""


@dataclass(frozen=True, eq=False)
class History:
    """A channel's spectra and band positions, by slices of time.

    Slice ``i`` holds the marks with ``mark >> shift == first_slice + i``.

    A mark is a time stamp, or an event's number where there is none. Slices double in length as
    the run grows, and their edges do not depend on how it was cut into batches.
    """

    first_mark: int
    last_mark: int
    is_timed: bool
    sizes: Ints
    """(slices, gammas, neutrons and clipped events, bins of `SIZE_EDGES`)."""
    sums: Ints
    """(slices, gammas and neutrons, 4). A pull is the distance from the band, in its sigmas."""

    @classmethod
    def of(
        cls, marks: Ints, is_timed: bool, kind: Ints, size_bin: Floats, pull: Floats
    ) -> "History | None":
        """Return the history of some events, or None if none of them counts.

        Parameters
        ----------
        marks
            Each event's time stamp in ps, or else its number.
        is_timed
            Whether the marks are time stamps.
        kind
            0 for a gamma, 1 for a neutron and 2 for a clipped event. Others are passed over.
        size_bin
            Each event's place among `SIZE_EDGES`, in bins, or NaN.
        pull
            Each event's distance from its PSD band, in the band's sigmas, or NaN.
        """
        first, last = _limits(marks, kind)
        if first > last:
            return None
        history = cls._empty(int(first), int(last), is_timed)
        offset, shift = history.first_slice, history.shift
        _count(marks, shift, offset, kind, size_bin, pull, history.sizes, history.sums)
        return history

    @classmethod
    def _empty(cls, first: int, last: int, is_timed: bool) -> "History":
        shift = _shift(first, last)
        slices = (last >> shift) - (first >> shift) + 1
        sizes = np.zeros((slices, 3, len(SIZE_EDGES) - 1), np.int64)
        return cls(first, last, is_timed, sizes, np.zeros((slices, 2, 4), np.int64))

    @property
    def shift(self) -> int:
        """The binary logarithm of a slice's length, in marks."""
        return _shift(self.first_mark, self.last_mark)

    @property
    def first_slice(self) -> int:
        """The number of the first slice, counted from mark 0."""
        return self.first_mark >> self.shift

    @property
    def edges(self) -> Floats:
        """The edges of the slices, in marks after the first."""
        marks = (self.first_slice + np.arange(len(self.sizes) + 1)) * 2.0**self.shift
        return np.asarray(marks.clip(self.first_mark, self.last_mark) - self.first_mark)

    def __add__(self, later: "History | None") -> "History":
        if later is None:
            return self
        first, last = min(self.first_mark, later.first_mark), max(self.last_mark, later.last_mark)
        total = self._empty(first, last, self.is_timed)
        for part in self, later:
            coarser, first_slice = total.shift - part.shift, part.first_slice
            for own in range(len(part.sizes)):
                at = ((first_slice + own) >> coarser) - (first >> (coarser + part.shift))
                total.sizes[at] += part.sizes[own]
                total.sums[at] += part.sums[own]
        return total


def foot_bin(counts: Floats) -> int:
    """Return the bin below which 2 % of the events lie, which marks the trigger's threshold.

    Parameters
    ----------
    counts
        A spectrum in the bins of `SIZE_EDGES`.
    """
    running = counts.cumsum()
    return int(np.searchsorted(running, 0.02 * running[-1]))


def first_clipped_bin(sizes: Floats, share: float) -> int:
    """Return the first bin above the median that clipping depletes, or the number of bins.

    Parameters
    ----------
    sizes
        The spectra of gammas, neutrons and clipped events, with shape (3, bins).
    share
        The clipped events that are tolerated for each good one.
    """
    good, clipped = sizes[:2].sum(axis=0), sizes[2]
    is_clipped = (clipped > share * good + 2) & (good.cumsum() > good.sum() / 2)
    return int(np.flatnonzero(is_clipped).min(initial=len(good)))


def _shift(first: int, last: int) -> int:
    shift = max((last - first).bit_length() - MOST_SLICES.bit_length(), 0)
    while (last >> shift) - (first >> shift) >= MOST_SLICES:
        shift += 1
    return shift


@compiled
def _limits(marks: Ints, kind: Ints) -> tuple[int, int]:
    first, last = 2**63 - 1, -(2**63 - 1)
    for event in range(len(marks)):
        if kind[event] < 3:
            first, last = min(first, marks[event]), max(last, marks[event])
    return first, last


@compiled
def _count(
    marks: Ints,
    shift: int,
    first_slice: int,
    kind: Ints,
    size_bin: Floats,
    pull: Floats,
    sizes: Ints,
    sums: Ints,
) -> None:
    for event in range(len(marks)):
        row = kind[event]
        if row >= 3:
            continue
        at = (marks[event] >> shift) - first_slice
        if 0 <= size_bin[event] < sizes.shape[2]:
            sizes[at, row, int(size_bin[event])] += 1
        if row < 2:
            sums[at, row, EVENTS] += 1
            if abs(pull[event]) < _MOST_PULL:
                steps = int(pull[event] * PULL_STEPS)
                sums[at, row, PULLED] += 1
                sums[at, row, PULL] += steps
                sums[at, row, PULL_SQUARED] += steps * steps
