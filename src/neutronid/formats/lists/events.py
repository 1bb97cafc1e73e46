"""Events from named columns, whatever holds them: text, Parquet, NumPy, HDF5 or ROOT."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from neutronid.core.arrays import Array, Ints
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.events import Events, Waveforms
from neutronid.core.flags import Flag
from neutronid.core.options.read import ReadOptions
from neutronid.core.origin import Origin
from neutronid.core.runs import Run
from neutronid.formats.columns import (
    PSD_LOWER,
    PSD_UPPER,
    QUANTITIES,
    Column,
    find_columns,
    find_name,
    listing,
    our_name,
    refuse_idle_conversions,
)
from neutronid.formats.compass.events import tail_over_total
from neutronid.formats.containers.container import Source
from neutronid.formats.contents import Unresolved
from neutronid.formats.failures import reading
from neutronid.formats.limits import MAX_SAMPLES
from neutronid.formats.text.tables import key_of

# In samples. A narrower array is taken for other values, such as positions. The value is a
# judgement.
SHORTEST_WAVEFORM = 16
SAMPLE_PERIOD_NAMES = ("dt_ns", "sample_ns")
_COMMON = ("time_ps", "board", "channel", "flags", "label")
_MEASURED = ("charge", "charge_short", "light_mevee", "psd", "p_neutron", "tof_ns")
_HELD_IN_MEMORY_VALUES = 1 << 23
"""A smaller table is read once, which takes at most 64 MiB. It changes no result."""
_SCAN_ROWS = 1 << 20
"""Read at a time. It bounds memory, and changes no result."""


@dataclass(frozen=True, eq=False)
class LoadedColumns:
    """A `Source` whose columns are in memory."""

    arrays: Mapping[str, Any]

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each column."""
        return {name: values.shape for name, values in self.arrays.items()}

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, Array]:
        """Return a range of rows of some columns, by name.

        Parameters
        ----------
        names
            The columns.
        start, stop
            The first row and one past the last, counted from 0.
        """
        return {name: self.arrays[name][start:stop] for name in names}


@dataclass(frozen=True, kw_only=True, eq=False)
class TableSegment:
    """The events in some columns of a `Source`, in our units."""

    path: Origin
    source: Source
    events: int
    columns: Mapping[str, Column]
    kept_rows: Ints | None = None
    channel: int = 0
    """Where no column says."""
    time_origin: int = 0
    """In the file's unit. Dates, counted in ps, would not fit 64 bits."""
    psd_falls: bool = False

    def read(self, start: int, stop: int) -> Waveforms | Events:
        """Return the events from ``start`` up to ``stop``.

        Parameters
        ----------
        start, stop
            The first row and one past the last, counted from 0.
        """
        with reading(self.path):
            raw = self.raw(start, stop)
            size = stop - start
            common: dict[str, Any] = {
                "event_index": np.arange(start, stop, dtype=np.int64),
                "board": self._codes("board", raw, np.zeros(size, np.uint16)),
                "channel": self._codes("channel", raw, np.full(size, self.channel, np.uint16)),
                "flags": self._codes("flags", raw, np.zeros(size, np.uint16)),
                "time_ps": self._time_ps(raw["time_ps"]) if "time_ps" in raw else None,
                "extra": {"label": raw["label"]} if "label" in raw else {},
            }
            if "waveforms" in raw:
                return Waveforms(**common, samples=_native(raw["waveforms"]))
            return self._events(raw, common)

    def raw(self, start: int, stop: int) -> dict[str, Array]:
        """Return the file's own values for a range of events, by our names.

        Parameters
        ----------
        start, stop
            The first row and one past the last, counted from 0.
        """
        names = list(dict.fromkeys(column.name for column in self.columns.values()))
        if self.kept_rows is None or start == stop:
            read = self.source.read(names, start, stop)
        else:
            read = _read_rows(self.source, names, self.kept_rows[start:stop])
        for ours, column in self.columns.items():
            kinds = "biufmM" if ours == "time_ps" else "biuf"
            if ours != "label" and read[column.name].dtype.kind not in kinds:
                raise InputError(f"{column.name!r} does not hold numbers")
        return {ours: read[column.name] for ours, column in self.columns.items()}

    def _events(self, raw: dict[str, Array], common: dict[str, Any]) -> Events:
        with np.errstate(over="ignore", invalid="ignore"):
            values: dict[str, Any] = {
                n: self.columns[n].convert(raw[n]) for n in _MEASURED if n in raw
            }
            if self.psd_falls:
                values["psd"] = 1.0 - values["psd"]
            short = values.pop("charge_short", None)
            if short is not None and "charge" in values and "psd" not in values:
                values["psd"] = tail_over_total(values["charge"], short)
            values = {name: column.astype(np.float32) for name, column in values.items()}
        for name, column in values.items():
            if not (finite := np.isfinite(column)).all():
                column[~finite] = np.nan
                if name not in ("p_neutron", "tof_ns"):
                    common["flags"][~finite & (common["flags"] == 0)] = Flag.NO_PULSE
        return Events(**common, **values)

    def _codes(self, ours: str, raw: dict[str, Array], default: Ints) -> Ints:
        if ours not in raw:
            return default
        values, highest = raw[ours], sum(Flag) if ours == "flags" else 0xFFFF
        with np.errstate(invalid="ignore"):
            codes = values.astype(np.uint16)
        wrong = (codes != values) | (codes > highest)
        if wrong.any():
            raise InputError(
                f"{self.columns[ours].name!r} holds {values[wrong.argmax()]}, not a whole number "
                f"from 0 to {highest}; --column {ours}= leaves the column out"
            )
        return codes

    def _time_ps(self, values: Array) -> Ints:
        column = self.columns["time_ps"]
        values = values.astype(np.int64) if values.dtype.kind in "mM" else values
        with np.errstate(over="ignore", invalid="ignore"):
            rough = column.convert(values.astype(np.float64) - self.time_origin)
            sound = np.abs(rough) < 9e18
        if not sound.all():
            raise InputError(
                f"{column.name!r} holds {values[sound.argmin()]}, which is not a time; "
                "--column time_ps= leaves the column out"
            )
        if values.dtype.kind == "f" or column.scale.denominator != 1 or column.offset:
            return np.rint(rough).astype(np.int64)
        return (values.astype(np.int64) - self.time_origin) * np.int64(column.scale.numerator)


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
        rows = max((shape[0] for shape in source.shapes.values()), default=0)
        names = tuple(source.shapes)
        return Unresolved(format=format, need=error.cause, events=rows, columns=names)
    waveforms = [each.columns["waveforms"].name for each in segments if "waveforms" in each.columns]
    return Run(
        path=path,
        format=format,
        files=(path,) if isinstance(path, Path) else (),
        segments=tuple(segments),
        samples_per_event=max((source.shapes[name][1] for name in waveforms), default=None),
        sample_ns=sample_ns,
    )


def sample_period(stated: list[Array]) -> float | None:
    """Return the one sample period in ns that an input states, or None if it states none.

    Parameters
    ----------
    stated
        Every array or attribute that has one of `SAMPLE_PERIOD_NAMES`.
    """
    periods = {float(value) for values in stated for value in np.unique(values)[:2]}
    if len(periods) > 1:
        raise InputError("states more than one sample period")
    return periods.pop() if periods else None


def named_waveforms(options: ReadOptions) -> str | None:
    """Return the column that the user named for the waveforms, or None.

    Parameters
    ----------
    options
        What the user said about how to read it.
    """
    named = (name for given, name in options.columns.items() if our_name(given)[0] == "waveforms")
    return next(named, None)


def _segments(path: Origin, source: Source, options: ReadOptions) -> list[TableSegment]:
    shapes = source.shapes
    scalars = [name for name, shape in shapes.items() if len(shape) == 1]
    found = find_columns(scalars, options)
    waveforms = _waveform_names(shapes, options)
    if "bar1" in found:
        raise MissingFactError(
            "is a table of coincidences; give its bars and their scintillators with --detector"
        )
    wanted = _COMMON if waveforms else _COMMON + _MEASURED
    columns = {ours: column for ours, column in found.items() if ours in wanted}
    if not waveforms and not columns.keys() & {"charge", "light_mevee"}:
        raise MissingFactError(
            "has no column known to hold light, charge or waveforms; name one, as in "
            f"--column light_mevee=COLUMN, from {listing(list(shapes))}"
        )
    refuse_idle_conversions(options, [ours for ours in ("time_ps", *_MEASURED) if ours in columns])
    where = {find_name(name, scalars): bounds for name, bounds in options.where.items()}
    if "time_ps" in columns and columns["time_ps"].name in where:
        raise InputError("--where on the time would leave the live time wrong; use --time-s A:B")
    used = list(dict.fromkeys([*waveforms, *(each.name for each in columns.values()), *where]))
    rows = shapes[used[0]][0]
    if unequal := [name for name in used if shapes[name][0] != rows]:
        raise InputError(f"{used[0]!r} has {rows} rows and {unequal[0]!r} {shapes[unequal[0]][0]}")
    values = sum(np.prod(shapes[name], dtype=float) for name in used)
    if values <= _HELD_IN_MEMORY_VALUES and not isinstance(source, LoadedColumns):
        source = LoadedColumns(source.read(used, 0, rows))
    kept = _kept_rows(source, where, rows) if where else None
    events = rows if kept is None else len(kept)
    segment = TableSegment(path=path, source=source, events=events, columns=columns, kept_rows=kept)
    segment = _oriented(segment, options)
    if len(waveforms) > 1:
        columns.pop("channel", None)
    return [
        replace(segment, columns=columns | {"waveforms": Column(name)}, channel=channel)
        for name, channel in zip(waveforms, _channel_numbers(waveforms), strict=True)
    ] or [segment]


def _waveform_names(shapes: Mapping[str, tuple[int, ...]], options: ReadOptions) -> list[str]:
    """The arrays of waveforms, each a channel."""
    wide = [n for n, shape in shapes.items() if len(shape) == 2 and shape[1] >= SHORTEST_WAVEFORM]
    given = named_waveforms(options)
    if given:
        wide = [find_name(given, wide, "array of waveforms")]
    elif given == "" or any(our_name(name)[0] in _MEASURED for name in options.columns):
        return []
    elif len({re.sub(r"\d+", "", name) for name in wide}) > 1:
        named = [name for name in wide if re.fullmatch("waveforms?|samples", key_of(name))]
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
    key, band = key_of(column.name.rpartition("/")[2]), options.neutron_band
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


def _read_rows(source: Source, names: Sequence[str], rows: Ints) -> dict[str, Array]:
    """Scattered rows, without ever holding many of those between them."""
    parts = []
    for near in np.split(rows, np.flatnonzero(np.diff(rows >> 16)) + 1):
        read = source.read(names, int(near[0]), int(near[-1]) + 1)
        parts.append({name: values[near - near[0]] for name, values in read.items()})
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def _native(samples: Array) -> Array:
    """In a type and byte order that compiled code takes."""
    kind = np.float32 if samples.dtype.char in "e?g" else samples.dtype.newbyteorder("=")
    return np.ascontiguousarray(samples, kind)
