"""Decoded blocks of compressed files, kept in bounded memory so that each is decoded once.

A Parquet row group, an HDF5 chunk or a ROOT basket can only be decoded whole. A run is read in
ranges that know nothing of them, and twice: a sample for the fit, and then every event.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

from neutronid.core.arrays import Ints

_HELD_BYTES = 1 << 28
"""For all open files together; a judgement. What does not fit is decoded twice."""
_ALWAYS_HELD = 2
"""The blocks last read stay whatever their size, since threads are at work on neighbouring ones."""
SMALLEST_BLOCK_BYTES = 1 << 20
"""Smaller blocks are decoded several at a time. A call costs as much as decoding 50 to 100 kB."""

Decode: TypeAlias = Callable[[Sequence[str], int, int], Mapping[str, Any]]


@dataclass(eq=False)
class _Block:
    columns: dict[str, Any] = field(default_factory=dict)
    nbytes: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


# Each block belongs to its `Blocks`, and goes with it. The last read is last here.
_HELD: WeakValueDictionary[int, _Block] = WeakValueDictionary()
_LOCK = threading.Lock()


class Blocks:
    """Columns that are decoded a block of rows at a time. Threads may share it.

    Parameters
    ----------
    edges
        The first row of each block, and then the number of rows.
    decode
        Takes the names of columns, and a block's first row and one past its last. It returns the
        columns by name, as anything that can be sliced and has ``nbytes``.
    """

    def __init__(self, edges: Ints, decode: Decode) -> None:
        self._edges, self._decode = edges, decode
        self._blocks: dict[int, _Block] = {}

    def __reduce__(self) -> tuple[type["Blocks"], tuple[Ints, Decode]]:
        return Blocks, (self._edges, self._decode)

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, list[Any]]:
        """Return a range of rows of some columns, by name, as a slice from each block.

        Parameters
        ----------
        names
            The columns.
        start, stop
            The first row and one past the last, counted from 0.
        """
        first, last = np.searchsorted(self._edges[1:-1], [start + 1, max(stop, start + 1)]).tolist()
        parts: dict[str, list[Any]] = {name: [] for name in names}
        for number in range(first, last + 1):
            low, high = self._edges[number : number + 2].tolist()
            columns = self._columns(number, list(parts), low, high)
            for name, part in parts.items():
                part.append(columns[name][max(start - low, 0) : stop - low])
        return parts

    def _columns(self, number: int, names: list[str], start: int, stop: int) -> dict[str, Any]:
        with _LOCK:
            block = self._blocks.setdefault(number, _Block())
            _HELD.pop(id(block), None)
            _HELD[id(block)] = block
        with block.lock:
            columns = block.columns
            if missing := [name for name in names if name not in columns]:
                columns = columns | dict(self._decode(missing, start, stop))
                _hold(block, columns)
        return columns


def _hold(block: _Block, columns: dict[str, Any]) -> None:
    """Keep a block's columns, and let go of others to make room.

    Half of the room is for the blocks last read, and half for the first. Were the oldest to go,
    a second pass through a large file would find none of its blocks.
    """
    with _LOCK:
        block.columns, block.nbytes = columns, sum(each.nbytes for each in columns.values())
        _HELD[id(block)] = block
        held = list(_HELD.values())[::-1]
        newer_bytes = list(accumulate(each.nbytes for each in held))
        excess = newer_bytes[-1] - _HELD_BYTES
        for other, total in list(zip(held, newer_bytes, strict=True))[_ALWAYS_HELD:]:
            if excess > 0 and total > _HELD_BYTES // 2:
                excess -= other.nbytes
                other.columns, other.nbytes = {}, 0
                del _HELD[id(other)]


def merged_edges(edges: Ints, total_bytes: int) -> Ints:
    """Return the edges that are left when small blocks are joined into ones worth a call.

    Parameters
    ----------
    edges
        The first row of each of the file's own blocks, and then the number of rows.
    total_bytes
        The size of all the rows, once they are decoded.
    """
    place = edges[:-1] * (total_bytes / max(edges[-1], 1)) // SMALLEST_BLOCK_BYTES
    return np.concatenate([[0], edges[np.flatnonzero(np.diff(place)) + 1], edges[-1:]])
