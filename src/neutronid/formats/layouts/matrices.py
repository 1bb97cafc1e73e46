"""Arrays of any shape as columns, and as waveforms with an event in each row."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

import numpy as np

from neutronid.core.arrays import Array
from neutronid.core.errors import MissingFactError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.columns import (
    MEASURED,
    QUANTITIES,
    Column,
    find_name,
    is_time,
    last_part,
    named_waveforms,
    names_a_measure,
)
from neutronid.formats.containers.container import Container, Source
from neutronid.formats.layouts.attributes import LONGEST_PERIOD_S
from neutronid.formats.layouts.derived import Derived, Made
from neutronid.formats.layouts.evidence import (
    PULSE_LIKE,
    are_records,
    axis_step,
    leading_fields,
    pulse_likeness,
)
from neutronid.formats.limits import MAX_LOADED_BYTES, SHORTEST_WAVEFORM, refuse_above
from neutronid.formats.text.numbers import is_number
from neutronid.formats.text.tables import key_of

_MOST_CHANNELS = 128
"""Along one axis of an array of three dimensions: twice the inputs of the largest board."""
_HEAD_EVENTS = 64
"""Enough for a mean pulse that stands clear of the noise. The value is a judgement."""
_HEAD_SAMPLES = 1 << 14
"""A trigger lies within so many samples of a record's start. The value is a judgement."""
_SCAN_VALUES, _MOST_SCANS = 1 << 22, 64
"""Read at a time, and how often. They bound the memory and the time that a check takes."""
_SAMPLE_STEMS = ("", "s", "sample", "samples", "waveform", "wf")
_PER_EVENT = ("time_ps", "board", "channel", "flags", "label", "charge", "light_mevee", "psd")


def with_vectors_as_columns(container: Container) -> Source:
    """Return the arrays with each matrix of one row or one column as a column, and no scalars.

    Parameters
    ----------
    container
        The opened input.
    """
    source, added, hidden = container.source, dict[str, Made | Array](), set[str]()
    has_data = any(math.prod(shape) > 1 for shape in source.shapes.values())
    for name, shape in source.shapes.items():
        if len(shape) == 1 and shape[0] > 1 and name != "waveforms":
            continue
        named = {q for q in ("waveforms", *MEASURED) if QUANTITIES[q].scale_of(last_part(name))}
        if math.prod(shape) == 1 and has_data and not named:
            hidden.add(name)
        elif container.rows_are_events:
            continue
        elif name == "waveforms" and shape[1:] in ((), (1,)):
            # That is the name of any plain array.
            added["1"] = Made(shape[:1], (name,), np.ravel)
            hidden.add(name)
        elif shape[1:] == (1,):
            added[name] = Made(shape[:1], (name,), np.ravel)
        elif len(shape) == 2 and shape[0] == 1 and "waveforms" not in named:
            added[name] = _loaded(source, name)[0]
    return Derived(source, added, hidden) if added or hidden else source


def with_matrices_split(source: Source, options: ReadOptions, rows_are_events: bool) -> Source:
    """Return the arrays with a narrow matrix as numbered columns, and a stack of them as channels.

    Parameters
    ----------
    source
        The arrays.
    options
        What the user said about how to read it. A matrix of any width is split if they name its
        columns by number.
    rows_are_events
        As in `Container`.
    """
    shapes, added, hidden = source.shapes, dict[str, Made | Array](), set[str]()
    asked = [part for name in options.columns.values() for part in name.split(":")]
    asked += options.where
    for name, shape in shapes.items():
        prefix = "" if len(shapes) == 1 or name == "waveforms" else f"{name}/"
        by_number = any(n.removeprefix(prefix).isdigit() and n not in shapes for n in asked)
        parts: dict[str, Made | Array] = {}
        if len(shape) == 3 and shape[2] >= SHORTEST_WAVEFORM and min(shape[:2]) <= _MOST_CHANNELS:
            parts = _channels(source, name, rows_are_events)
        elif len(shape) == 2 and name not in asked:
            parts = {} if rows_are_events else _rows_as_columns(source, name, prefix, by_number)
            is_narrow = shape[1] < SHORTEST_WAVEFORM and not rows_are_events
            if not parts and (by_number or is_narrow):
                parts = _numbered(source, name, prefix)
        if parts:
            added |= parts
            hidden.add(name)
    return Derived(source, added, hidden) if hidden else source


def _rows_as_columns(
    source: Source, name: str, prefix: str, by_number: bool
) -> dict[str, Made | Array]:
    """A few long rows that are no waveforms, as of numpy.save(path, [time, charge, psd])."""
    rows, width = source.shapes[name]
    if not 0 < rows < SHORTEST_WAVEFORM <= width:
        return {}
    whole = _loaded(source, name)
    if whole.dtype.kind not in "iuf" or (not by_number and are_records(whole[:, :_HEAD_SAMPLES])):
        return {}
    return {f"{prefix}{number}": row for number, row in enumerate(whole, 1)}


def _numbered(source: Source, name: str, prefix: str) -> dict[str, Made | Array]:
    rows, width = source.shapes[name]
    return {
        f"{prefix}{place + 1}": Made((rows,), (name,), itemgetter((slice(None), place)))
        for place in range(min(width, _HEAD_SAMPLES))
    }


def _channels(source: Source, name: str, rows_are_events: bool) -> dict[str, Made | Array]:
    """Of the first two axes, the shorter counts the channels."""
    rows, channels, samples = source.shapes[name]
    if rows < channels and not rows_are_events:
        return {f"{name}/{number}": each for number, each in enumerate(_loaded(source, name))}
    return {
        f"{name}/{number}": Made((rows, samples), (name,), itemgetter((slice(None), number)))
        for number in range(min(channels, _MOST_CHANNELS))
    }


def _loaded(source: Source, name: str) -> Array:
    shape = source.shapes[name]
    row_bytes = source.read([name], 0, min(shape[0], 1))[name].nbytes
    refuse_above(shape[0] * row_bytes, MAX_LOADED_BYTES, "; save it with an event in each row")
    return source.read([name], 0, shape[0])[name]


def sample_columns(
    names: Sequence[str], columns: Mapping[str, Column], options: ReadOptions
) -> list[str]:
    """Return the columns that may each hold one sample of a waveform, going by their names.

    Those are the span FIRST:LAST that the user gave, or else the longest series such as s0, s1, s2.

    Parameters
    ----------
    names
        The columns that have one value a row.
    columns
        Those of them that hold known quantities.
    options
        What the user said about how to read it.
    """
    names, span = list(names), named_waveforms(options)
    if span and (":" in span or span in names):
        first, _, last = span.partition(":")
        stop = names.index(find_name(last, names)) + 1 if last else None
        return names[names.index(find_name(first, names)) : stop]
    if span is not None or names_a_measure(options):
        return []
    taken = {column.name for column in columns.values()}
    stems = groupby(names, lambda name: None if name in taken else _stem(name))
    longest = max((list(series) for stem, series in stems if stem is not None), key=len, default=[])
    is_series = len(longest) >= SHORTEST_WAVEFORM
    is_list = columns.keys() & {"charge", "light_mevee"}
    return longest if is_series and (not is_list or _stem(longest[0]) in _SAMPLE_STEMS) else []


def _stem(name: str) -> str | None:
    if is_number(name):
        return ""
    return key_of(match[1]) if (match := re.fullmatch(r"(.*?)\d+\W?", name)) else None


def with_samples_joined(
    source: Source, columns: Mapping[str, Column], options: ReadOptions
) -> tuple[Source, ReadOptions]:
    """Return the source with its `sample_columns` joined as ``waveforms``, and options to match.

    Parameters
    ----------
    source
        The arrays.
    columns
        The columns that hold known quantities.
    options
        What the user said about how to read it.
    """
    shapes = source.shapes
    names = sample_columns([name for name in shapes if len(shapes[name]) == 1], columns, options)
    is_given = bool(named_waveforms(options))
    has_matrix = any(len(shape) == 2 and shape[1] >= SHORTEST_WAVEFORM for shape in shapes.values())
    if not names or len({shapes[name] for name in names}) > 1 or (has_matrix and not is_given):
        return source, options
    made = Made((*shapes[names[0]], len(names)), tuple(names), _joined)
    joined = Derived(source, {"waveforms": made}, set(names))
    if is_given:
        return joined, replace(options, columns={**options.columns, "waveforms": "waveforms"})
    # Under other names, the columns may as well be the charges of so many detectors.
    is_known = _stem(names[0]) in _SAMPLE_STEMS or (
        max(pulse_likeness(each(joined, "waveforms")) for each in (_first_rows, _first_columns))
        >= PULSE_LIKE
    )
    return joined if is_known else source, options


def _joined(*samples: Array) -> Array:
    joined = np.stack(samples, axis=1)
    return (
        joined.astype(np.float32) if joined.dtype.kind in "if" and joined.itemsize > 4 else joined
    )


def with_events_in_rows(
    source: Source, name: str, columns: Mapping[str, Column], is_given: bool
) -> tuple[Source, float | None]:
    """Return the source with a matrix as events by samples, and the period in ns of its time axis.

    Parameters
    ----------
    source
        The arrays.
    name
        The matrix.
    columns
        The columns that hold known quantities. Those of events tell which way the matrix lies.
    is_given
        Whether the user has said which columns hold the samples.
    """
    head, (rows, width) = _first_rows(source, name), source.shapes[name]
    if head.dtype.kind not in "iuf" or len(head) < 3:
        return source, None
    axes = _time_axes(source, (rows, width))
    others = [columns[ours].name for ours in _PER_EVENT if ours in columns]
    lengths = {source.shapes[each][0] for each in others if each not in axes}
    top, left = (_own_axis(each) for each in (head, head.T))
    top, left = (None if rows in lengths else top), (None if is_given else left)
    first_row, first_column = int(top is not None), int(left is not None)
    head = head[first_row:, first_column:]
    if (rows in lengths) != (width in lengths):
        is_turned = width in lengths
    else:
        is_turned = rows >= SHORTEST_WAVEFORM and _lies_in_columns(
            head, source, name, first_row, first_column
        )
    if not (is_turned or is_given) and (fields := leading_fields(head)):
        fields += first_column
        raise MissingFactError(
            f"starts each row with {fields} value{'s' * (fields > 1)} that cannot be samples; give "
            f"--column waveforms={fields + 1}:{width}, and name a time or a channel among the "
            "others by its number, as in --column time_ns=1 --column channel=2"
        )
    added: dict[str, Made | Array] = {}
    if is_turned or first_row:
        whole = _loaded(source, name)[first_row:, first_column:]
        added[name] = whole.T if is_turned else whole
    elif first_column:
        added[name] = Made((rows, width - 1), (name,), itemgetter(np.s_[:, 1:]))
    samples, step = (rows, left) if is_turned else (width, top)
    periods_ns = {each: ns for each, ns in axes.items() if source.shapes[each][0] == samples}
    own_ns = step * 1e9 if step and step < LONGEST_PERIOD_S else None
    period_ns = next(iter(periods_ns.values()), own_ns)
    turned = Derived(source, added, set(periods_ns)) if added or periods_ns else source
    return turned, period_ns and float(f"{period_ns:.5g}")


def _own_axis(rows: Array) -> float | None:
    """The step of a first row that numbers or times the columns. Its first value may be a blank."""
    return None if axis_step(rows[1, 1:]) else axis_step(rows[0, 1:])


def _time_axes(source: Source, lengths: tuple[int, int]) -> dict[str, float]:
    """The step in ns of each column that holds the times of a record's samples."""
    axes = {}
    for name, shape in source.shapes.items():
        if len(shape) == 1 and shape[0] in lengths and is_time(name):
            scale_ps = QUANTITIES["time_ps"].scale_of(last_part(name))
            step = axis_step(source.read([name], 0, min(shape[0], _HEAD_SAMPLES))[name]) or math.inf
            step_s = step * float(scale_ps) * 1e-12 if scale_ps else step
            if step_s < LONGEST_PERIOD_S:
                axes[name] = step_s * 1e9
    return axes


def _lies_in_columns(head: Array, source: Source, name: str, top: int, left: int) -> bool:
    along_rows = pulse_likeness(head)
    rows, width = source.shapes[name]
    if rows >= width and (along_rows >= PULSE_LIKE or rows > _HEAD_SAMPLES):
        return False
    return pulse_likeness(_first_columns(source, name)[left:, top:]) >= max(along_rows, PULSE_LIKE)


def _first_rows(source: Source, name: str) -> Array:
    rows, width = source.shapes[name]
    count = min(rows, _HEAD_EVENTS, max(_SCAN_VALUES // width, 3))
    return source.read([name], 0, count)[name][:, :_HEAD_SAMPLES]


def _first_columns(source: Source, name: str) -> Array:
    """As rows."""
    rows, width = source.shapes[name]
    step = _SCAN_VALUES // width + 1
    rows = min(rows, _HEAD_SAMPLES, _MOST_SCANS * step)
    parts = [
        source.read([name], start, min(start + step, rows))[name][:, :_HEAD_EVENTS].copy()
        for start in range(0, max(rows, 1), step)
    ]
    return np.concatenate(parts).T
