"""Rows of named columns as batches of events, in our units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neutronid.core.arrays import Array, Ints
from neutronid.core.errors import InputError
from neutronid.core.events import Events, Waveforms
from neutronid.core.flags import Flag
from neutronid.core.origin import Origin
from neutronid.formats.columns import (
    MEASURED,
    Column,
)
from neutronid.formats.compass.events import tail_over_total
from neutronid.formats.containers.container import Source
from neutronid.formats.failures import reading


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
    sample_type: str | None = None
    """That of 16-bit codes which are stored with the wrong sign."""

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
                samples = _native(raw["waveforms"])
                return Waveforms(**common, samples=samples.view(self.sample_type or samples.dtype))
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
                n: self.columns[n].convert(raw[n]) for n in MEASURED if n in raw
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
