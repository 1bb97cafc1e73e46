"""Columns with a list in each row: the hits of a trigger, or waveforms of different lengths."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from neutronid.core.arrays import Array, Ints
from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.columns import QUANTITIES, last_part, names_a_measure, our_name
from neutronid.formats.containers.container import ROWS_FOR_LENGTH, Source, lists_of
from neutronid.formats.limits import MAX_LENGTH_CHANGES, SHORTEST_WAVEFORM
from neutronid.formats.text.tables import key_of

_SIZES = ("light_mevee", "charge")
_SCAN_VALUES = 1 << 22
"""Read at a time. It bounds memory, and changes no result."""


@dataclass(frozen=True, eq=False)
class _Hits:
    """A row for each value of some lists. A column of single values repeats for each of them."""

    source: Source
    shapes: Mapping[str, tuple[int, ...]]
    starts: Ints

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, Array]:
        last = int(np.searchsorted(self.starts, stop))
        first = min(int(np.searchsorted(self.starts, start, "right")) - 1, last)
        lengths, stored = np.diff(self.starts[first : last + 1]), self.source.shapes
        single = [name for name in names if len(stored.get(name, ())) == 1]
        read = self.source.read(single, first, last) if single else {}
        read = {name: np.repeat(values, lengths) for name, values in read.items()}
        for name in set(names) - set(single):
            if name not in stored:
                read[name] = _places(lengths)
                continue
            read[name], own_lengths = lists_of(self.source, name, first, last)
            if not np.array_equal(own_lengths, lengths):
                raise InputError(f"{name!r} does not have one value for each hit")
        skipped = start - self.starts[first]
        return {name: values[skipped : skipped + stop - start] for name, values in read.items()}


def as_hits(source: Source, options: ReadOptions) -> Source:
    """Return the source with a row for each hit, if its light or charge has several in a row.

    Where every row has as many and no column gives their channel, each place is a channel.

    Parameters
    ----------
    source
        The arrays.
    options
        What the user said about how to read it.
    """
    shapes = source.shapes
    given = {key_of(name) for ours, name in options.columns.items() if our_name(ours)[0] in _SIZES}
    sizes = [name for name in shapes if given & {key_of(name), key_of(last_part(name))}]
    if not given:
        sizes = [n for n in shapes if any(QUANTITIES[s].scale_of(last_part(n)) for s in _SIZES)]
    if not sizes or any(len(shapes[name]) != 2 for name in sizes):
        return source
    others = [shape for name, shape in shapes.items() if shape[1:] != shapes[sizes[0]][1:]]
    if any(shape[1:] >= (SHORTEST_WAVEFORM,) for shape in others) and not names_a_measure(options):
        return source
    lengths = _lengths(source, sizes[0])
    starts = np.concatenate([[0], np.cumsum(lengths)])
    names = [n for n, shape in shapes.items() if shape[0] == len(lengths) and len(shape) <= 2]
    has_channel = any(QUANTITIES["channel"].scale_of(last_part(name)) for name in names)
    if not has_channel and len(lengths) and lengths.min() == lengths.max():
        names.append("channel")
    return _Hits(source, dict.fromkeys(names, (int(starts[-1]),)), starts)


@dataclass(frozen=True, eq=False)
class _OfOneLength:
    """A source whose lists in one column are a matrix. The rows of other lengths are zeros."""

    source: Source
    name: str
    length: int

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = self.source.shapes
        return {**shapes, self.name: (shapes[self.name][0], self.length)}

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, Array]:
        others = [name for name in names if name != self.name]
        read = self.source.read(others, start, stop) if others else {}
        values, lengths = lists_of(self.source, self.name, start, stop)
        matrix, fits = np.zeros((len(lengths), self.length), values.dtype), lengths == self.length
        matrix[fits] = values[np.repeat(fits, lengths)].reshape(-1, self.length)
        return read | {self.name: matrix}


def stretches_of_one_length(source: Source, name: str) -> list[tuple[Source, Ints]] | None:
    """Return each stretch of waveforms of one length as a source and its rows; None if all agree.

    An empty row, as of a channel that did not trigger, is no event.

    Parameters
    ----------
    source
        The arrays.
    name
        The column of waveforms.
    """
    rows, length = source.shapes[name]
    if (lists_of(source, name, 0, min(rows, ROWS_FOR_LENGTH))[1] == length).all():
        return None
    lengths = _lengths(source, name)
    filled = np.flatnonzero(lengths)
    changes = np.flatnonzero(np.diff(lengths[filled], prepend=-1, append=-1))
    if len(changes) > MAX_LENGTH_CHANGES:
        raise InputError(f"changes its record length over {MAX_LENGTH_CHANGES} times")
    return [
        (_OfOneLength(source, name, int(lengths[filled[start]])), filled[start:stop])
        for start, stop in pairwise(changes)
    ]


def _lengths(source: Source, name: str) -> Ints:
    rows, usual = source.shapes[name]
    step = _SCAN_VALUES // (usual + 1) + 1
    parts = (lists_of(source, name, at, min(at + step, rows))[1] for at in range(0, rows, step))
    return np.concatenate([np.empty(0, np.int64), *parts])


def _places(lengths: Ints) -> Ints:
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
