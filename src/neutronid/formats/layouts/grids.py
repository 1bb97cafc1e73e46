"""A two-dimensional histogram, such as of light against PSD, as the events that it counts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from neutronid.core.arrays import Array, Floats, Ints
from neutronid.core.binning import centres
from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.columns import QUANTITIES, Column, find_columns, is_time, last_part
from neutronid.formats.containers.container import Source

SPREAD_IN_BINS = (
    "The file is a two-dimensional histogram. Its counts are read as events, spread evenly within "
    "each bin, so nothing finer than a bin can be seen."
)
_MOST_CELLS = 1 << 26
"""8192 bins on each axis, which take 512 MiB."""
_MOST_EVENTS = 1 << 31
"""So that the product of two event numbers fits 64 bits."""
_GOLDEN = (math.sqrt(5) - 1) / 2
_STEPS = (0.7548776662466927, 0.5698402909980532)
"""The inverse of the plastic number, and its square. Their multiples fill a square evenly."""


@dataclass(frozen=True, eq=False)
class _Counted:
    """The events in filled bins. Any range of them is a fair sample, as a stretch of a run is."""

    bins: Mapping[str, tuple[Floats, Floats, float]]
    """For each axis, the lower edge and the width of each bin, and its step through a bin."""
    ends: Ints
    events: int
    stride: int

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return dict.fromkeys(self.bins, (self.events,))

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, Array]:
        ranks = np.arange(start, stop, dtype=np.int64) * self.stride % max(self.events, 1)
        at = np.searchsorted(self.ends, ranks, "right")
        return {
            name: low[at] + width[at] * ((0.5 + step * ranks) % 1)
            for name, (low, width, step) in self.bins.items()
            if name in names
        }


def _counted(counts: Array, bins: Mapping[str, tuple[Floats, Floats]]) -> Source:
    if not (np.isfinite(counts) & (counts >= 0) & (counts == np.rint(counts))).all():
        raise InputError(
            "is a two-dimensional histogram that was weighted or scaled; save the counts of events"
        )
    if counts.sum(dtype=np.float64) >= _MOST_EVENTS:
        raise InputError(f"is a two-dimensional histogram of over {_MOST_EVENTS:,} counts")
    ends = np.cumsum(counts, dtype=np.int64)
    events = int(ends[-1]) if len(ends) else 0
    stride = next(n for n in count(int(_GOLDEN * events)) if math.gcd(n, events) == 1)
    axes = {name: (*bins[name], _STEPS[place % 2]) for place, name in enumerate(bins)}
    return _Counted(axes, ends, events, stride)


def events_of_matrix(source: Source, options: ReadOptions, is_in_order: bool) -> Source | None:
    """Return the events of a matrix of counts that has an axis for each side, or else None.

    Parameters
    ----------
    source
        The arrays. An axis holds the edges of the bins, or their centres.
    options
        What the user said about how to read it.
    is_in_order
        Whether the format says that the first axis is that of the rows.
    """
    shapes = source.shapes
    matrices = [name for name, shape in shapes.items() if len(shape) == 2]
    if len(matrices) != 1 or not 0 < math.prod(shape := shapes[matrices[0]]) <= _MOST_CELLS:
        return None
    if QUANTITIES["waveforms"].scale_of(last_part(matrices[0])):
        return None
    fitting = [
        [n for n in shapes if shapes[n] in ((bins,), (bins + 1,)) and not is_time(n)]
        for bins in shape
    ]
    if not all(fitting) or len(names := list(dict.fromkeys(fitting[0] + fitting[1]))) != 2:
        return None
    axes = {name: source.read([name], 0, shapes[name][0])[name] for name in names}
    if not all(each.dtype.kind in "iuf" and _rises(each) for each in axes.values()):
        return None
    counts = source.read(matrices, 0, shape[0])[matrices[0]]
    # Waveforms can have an index on each side, but have no edges, and seldom a code of zero.
    if tuple(len(axes[name]) for name in names) == shape and counts.min() != 0:
        return None
    if len(fitting[0]) > len(fitting[1]) and names[0] in fitting[1]:
        names.reverse()
    elif len(fitting[0]) == len(fitting[1]) == 2 and not is_in_order:
        psd = find_columns(names, options).get("psd")
        if psd and (psd.name == names[0]) == (_median_place(counts) < _median_place(counts.T)):
            names.reverse()
    filled, bins = np.nonzero(counts), {}
    for name, size, at in zip(names, shape, filled, strict=True):
        edges: Floats = axes[name].astype(np.float64)
        if len(edges) == size:
            edges = centres(np.r_[2 * edges[0] - edges[1], edges, 2 * edges[-1] - edges[-2]])
        bins[name] = edges[at], np.diff(edges)[at]
    return _counted(counts[filled], bins)


def events_of_rows(source: Source, columns: Mapping[str, Column]) -> Source | None:
    """Return the events of a table that has the centre and the counts of a bin in each row.

    The result is None for any other table.

    Parameters
    ----------
    source
        The arrays.
    columns
        The columns that hold known quantities.
    """
    size = columns.get("light_mevee") or columns.get("charge")
    if not (size and "psd" in columns and "counts" in columns) or "time_ps" in columns:
        return None
    names = [size.name, columns["psd"].name]
    addresses = [columns[ours].name for ours in ("board", "channel") if ours in columns]
    if (rows := source.shapes[columns["counts"].name][0]) > _MOST_CELLS:
        return None
    read = source.read([*names, *addresses, columns["counts"].name], 0, rows)
    bins = {}
    for name in names:
        marks = np.unique(read[name]).astype(np.float64)
        if len(marks) < 2 or 2 * len(marks) > rows:
            return None
        width = np.median(np.diff(marks))
        bins[name] = read[name] - width / 2, np.full(rows, width)
    bins |= {name: (read[name], np.zeros(rows)) for name in addresses}
    return _counted(read[columns["counts"].name], bins)


def _rises(values: Array) -> bool:
    return len(values) > 1 and bool(np.isfinite(values).all() and (values[1:] > values[:-1]).all())


def _median_place(counts: Array) -> float:
    """Where half of the counts lie along the filled rows, from 0 to 1.

    Most pulses are small, so it is near 0 for light. For PSD it is near the middle.
    """
    below = np.cumsum(counts.sum(axis=1, dtype=np.float64))
    low, middle, high = np.searchsorted(below, below[-1] * np.array([0.001, 0.5, 0.999]))
    return float((middle - low) / max(high - low, 1))
