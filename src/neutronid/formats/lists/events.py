"""Events from named columns, whatever holds them: text, Parquet, NumPy, HDF5 or ROOT."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from neutronid.core.arrays import Array, Ints
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.events import Waveforms
from neutronid.core.options.read import ReadOptions
from neutronid.core.origin import Origin
from neutronid.core.runs import Run
from neutronid.formats.columns import (
    MEASURED,
    PSD_LOWER,
    PSD_UPPER,
    QUANTITIES,
    Column,
    find_columns,
    find_name,
    last_part,
    listing,
    named_waveforms,
    names_a_measure,
    refuse_idle_conversions,
)
from neutronid.formats.containers.container import Arrays, Source
from neutronid.formats.contents import Unresolved
from neutronid.formats.layouts.evidence import with_other_sign
from neutronid.formats.layouts.jagged import stretches_of_one_length
from neutronid.formats.limits import MAX_SAMPLES, SHORTEST_WAVEFORM
from neutronid.formats.lists.segment import TableSegment
from neutronid.formats.text.tables import key_of

_COMMON = ("time_ps", "board", "channel", "flags", "label")
_HELD_IN_MEMORY_VALUES = 1 << 23
"""A smaller table is read once, which takes at most 64 MiB. It changes no result."""
_SCAN_ROWS = 1 << 20
"""Read at a time. It bounds memory, and changes no result."""
_SIGN_VALUES, _SIGN_SCANS = 1 << 17, 256
"""Read at a time, and how often, in search of a code that has wrapped round. A judgement."""


def open_events(
    path: Origin, format: str, source: Source, options: ReadOptions, sample_ns: float | None = None
) -> Run | Unresolved:
    """Return the run in a source's columns, or what the user must still say about them.

    Parameters
    ----------
    path
        A path, or data in memory.
    format
        The name that `inspect` gives the format.
    source
        The columns.
    options
        What the user said about how to read it.
    sample_ns
        The sample period, where the input states one.
    """
    if sample_ns is not None and not 0 < sample_ns < np.inf:
        raise InputError(f"states a sample period of {sample_ns:g} ns")
    try:
        segments = _segments(path, source, options)
    except MissingFactError as error:
        return unresolved(format, source, error.cause)
    lengths = [
        each.source.shapes[each.columns["waveforms"].name][1]
        for each in segments
        if "waveforms" in each.columns
    ]
    return Run(
        path=path,
        format=format,
        files=(path,) if isinstance(path, Path) else (),
        segments=tuple(segments),
        samples_per_event=max(lengths, default=None),
        sample_ns=sample_ns,
    )


def unresolved(format: str, source: Source, need: str) -> Unresolved:
    """Return what is known of arrays that cannot be read until the user says more.

    Parameters
    ----------
    format
        The name that `inspect` gives the format.
    source
        The columns.
    need
        What the user must say.
    """
    rows = max((shape[0] for shape in source.shapes.values()), default=0)
    return Unresolved(format=format, need=need, events=rows, columns=tuple(source.shapes))


def _segments(path: Origin, source: Source, options: ReadOptions) -> list[TableSegment]:
    shapes = source.shapes
    scalars = [name for name, shape in shapes.items() if len(shape) == 1]
    found = find_columns(scalars, options)
    waveforms = waveform_names(shapes, options)
    if "bar1" in found:
        raise MissingFactError(
            "is a table of coincidences; give its bars and their scintillators with --detector"
        )
    wanted = _COMMON if waveforms else _COMMON + MEASURED
    columns = {ours: column for ours, column in found.items() if ours in wanted}
    if not waveforms and not columns.keys() & {"charge", "light_mevee"}:
        raise MissingFactError(
            "has no column known to hold light, charge or waveforms; name one, as in "
            f"--column light_mevee=COLUMN, from {listing(list(shapes))}{_other_readings(scalars)}"
        )
    refuse_idle_conversions(options, [ours for ours in ("time_ps", *MEASURED) if ours in columns])
    where = {find_name(name, scalars): bounds for name, bounds in options.where.items()}
    if "time_ps" in columns and columns["time_ps"].name in where:
        raise InputError("--where on the time would leave the live time wrong; use --time-s A:B")
    used = list(dict.fromkeys([*waveforms, *(each.name for each in columns.values()), *where]))
    rows = shapes[used[0]][0]
    if unequal := [name for name in used if shapes[name][0] != rows]:
        raise InputError(f"{used[0]!r} has {rows} rows and {unequal[0]!r} {shapes[unequal[0]][0]}")
    stretches = {name: stretches_of_one_length(source, name) for name in waveforms}
    values = sum(np.prod(shapes[name], dtype=float) for name in used)
    if values <= _HELD_IN_MEMORY_VALUES and isinstance(path, Path) and not any(stretches.values()):
        source = Arrays(source.read(used, 0, rows))
    kept = _kept_rows(source, where, rows) if where else None
    events = rows if kept is None else len(kept)
    segment = TableSegment(path=path, source=source, events=events, columns=columns, kept_rows=kept)
    segment = _oriented(segment, options)
    if len(waveforms) > 1:
        columns.pop("channel", None)
    segments = []
    for name, channel in zip(waveforms, _channel_numbers(waveforms), strict=True):
        whole = replace(segment, columns=columns | {"waveforms": Column(name)}, channel=channel)
        parts = [_part(whole, *stretch) for stretch in stretches[name] or ()] or [whole]
        sample_type = _sample_type(max(parts, key=lambda part: part.events))
        segments += [replace(part, sample_type=sample_type) for part in parts]
    return segments or [segment]


def _other_readings(names: list[str]) -> str:
    if len(names) == 1:
        return f"; if it is a spectrum, give --column counts={names[0]}"
    is_wide = len(names) >= SHORTEST_WAVEFORM
    return "; if each row is a waveform, give --column waveforms=FIRST:LAST" * is_wide


def _part(whole: TableSegment, source: Source, rows: Ints) -> TableSegment:
    rows = rows if whole.kept_rows is None else np.intersect1d(rows, whole.kept_rows)
    return replace(whole, source=source, events=len(rows), kept_rows=rows)


def _sample_type(segment: TableSegment) -> str | None:
    """The type of 16-bit codes that were stored with the wrong sign, or None."""
    column = segment.columns["waveforms"]
    segment = replace(segment, columns={"waveforms": column})
    step = _SIGN_VALUES // segment.source.shapes[column.name][1] + 1
    for start in range(0, segment.events, step)[:_SIGN_SCANS]:
        batch = segment.read(start, min(start + step, segment.events))
        assert isinstance(batch, Waveforms)
        samples = batch.samples
        if samples.dtype not in (np.int16, np.uint16):
            break
        if (other := with_other_sign(samples)) is not None:
            return other.dtype.name
        # Only signed codes far from zero may yet wrap in a rare, large pulse.
        if samples.dtype == np.uint16 or -(1 << 14) < samples.min() <= samples.max() < 1 << 14:
            break
    return None


def waveform_names(shapes: Mapping[str, tuple[int, ...]], options: ReadOptions) -> list[str]:
    """Return the arrays that hold waveforms, each of which is a channel.

    Parameters
    ----------
    shapes
        The shape of each array.
    options
        What the user said about how to read it.
    """
    wide = [n for n, shape in shapes.items() if len(shape) == 2 and shape[1] >= SHORTEST_WAVEFORM]
    given = named_waveforms(options)
    if given:
        wide = [find_name(given, wide, "array of waveforms")]
    elif given == "" or names_a_measure(options):
        return []
    elif len({re.sub(r"\d+", "", name) for name in wide}) > 1:
        named = [name for name in wide if QUANTITIES["waveforms"].scale_of(last_part(name))]
        if len(named) != 1:
            raise MissingFactError(
                f"could have its waveforms in {listing(wide)}; choose with --column waveforms=NAME"
            )
        wide = named
    if any(shapes[name][1] > MAX_SAMPLES for name in wide):
        raise InputError(f"has records past the limit of {MAX_SAMPLES} samples")
    return wide


def _channel_numbers(names: list[str]) -> list[int]:
    """The numbers in the names, where each has its own."""
    matches = [re.search(r"(?<!\d)(\d{1,4})\D*$", name) for name in names]
    numbers = [int(match[1]) for match in matches if match]
    return numbers if len(set(numbers)) == len(names) else list(range(len(names)))


def _oriented(segment: TableSegment, options: ReadOptions) -> TableSegment:
    """With the origin of its times and the direction of its PSD settled."""
    first = segment.raw(0, min(segment.events, 1000))
    if "time_ps" in first and segment.events:
        if first["time_ps"].dtype.kind in "mM":
            segment = _in_unit_of_type(segment, first["time_ps"].dtype)
        start = float(first["time_ps"][:1].astype(np.float64)[0])
        if 4e18 < abs(start * segment.columns["time_ps"].scale) < np.inf and abs(start) < 9e18:
            segment = replace(segment, time_origin=int(first["time_ps"][:1].astype(np.int64)[0]))
    if "psd" not in first:
        return segment
    return replace(segment, psd_falls=_falls(segment.columns["psd"], first["psd"], options))


def _in_unit_of_type(segment: TableSegment, kind: np.dtype[Any]) -> TableSegment:
    """A column of durations or dates has its unit in its type, whatever its name says."""
    name, (unit, steps) = segment.columns["time_ps"].name, np.datetime_data(kind)
    if not (scale := QUANTITIES["time_ps"].units.get(unit)):
        raise InputError(
            f"{name!r} is too coarse for time stamps; --column time_ps= leaves the column out"
        )
    return replace(segment, columns={**segment.columns, "time_ps": Column(name, scale * steps)})


def _falls(column: Column, first_values: Array, options: ReadOptions) -> bool:
    """Whether neutrons lie lower in a PSD column, once it is converted."""
    key, band = key_of(last_part(column.name)), options.neutron_band
    for names, implied in ((PSD_UPPER, "upper"), (PSD_LOWER, "lower")):
        if key in names:
            if band not in (None, implied):
                raise InputError(f"neutrons are the {implied} band of {column.name!r}, not {band}")
            return (implied == "lower") != (column.scale < 0)
    if band:
        return (band == "lower") != (column.scale < 0)
    psd = column.convert(first_values)
    # Ours is tail over total: a column of that name with other values is somebody else's.
    if key != "psd" or 2 * np.count_nonzero((psd < 0) | (psd > 1)) > len(psd):
        raise MissingFactError(
            f"does not say which way {column.name!r} runs; "
            "give --neutron-band upper or --neutron-band lower"
        )
    return False


def _kept_rows(source: Source, where: Mapping[str, tuple[float, float]], rows: int) -> Ints:
    kept = [np.empty(0, np.int64)]
    for start in range(0, rows, _SCAN_ROWS):
        read = source.read(list(where), start, min(start + _SCAN_ROWS, rows))
        inside = [(low <= read[name]) & (read[name] <= high) for name, (low, high) in where.items()]
        kept.append(start + np.flatnonzero(np.all(inside, axis=0)))
    if not sum(map(len, kept)):
        raise InputError("has no row that --where keeps")
    return np.concatenate(kept)
