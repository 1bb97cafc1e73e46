"""CoMPASS binary lists: version 2 with any header, and version 1, which has none."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from neutronid.core.arrays import Array, Bools
from neutronid.core.errors import InputError
from neutronid.core.events import Events, Waveforms
from neutronid.core.flags import Flag
from neutronid.formats.compass import events as compass_events
from neutronid.formats.compass.events import ListFile
from neutronid.formats.containers.records import Stretch, find_stretches, first_bytes, stretch_at
from neutronid.formats.signatures import COMPASS_MAGIC

_LONG, _CALIBRATED, _SHORT, _WAVEFORM = 1, 2, 4, 8
# A wrong layout fails within a few records, so this many leave no doubt. The value is a judgement.
_RECORDS_TO_RECOGNISE = 32
_LONGEST_PAUSE_PS = 1 << 47
"""Between the first records of a file that is to be recognised: 140 s."""
_LONGEST_STEP_PS = 1 << 55
"""Between any two records: 10 hours."""


@dataclass(frozen=True)
class CompassLayout:
    """The fields of one record of a CoMPASS binary list."""

    version: int
    content: int
    """The low four bits of a version 2 header."""
    sample = np.dtype("<u2")

    @cached_property
    def header(self) -> np.dtype[Any]:
        """The type of the fields before the samples."""
        fields = [
            ("board", "<u2", True),
            ("channel", "<u2", True),
            ("time_ps", "<u8", True),
            ("long", "<u2", self.content & _LONG),
            ("calibrated", "<f8", self.content & _CALIBRATED),
            ("short", "<u2", self.content & _SHORT),
            ("flags", "<u4", True),
            ("probe", "u1", self.content & _WAVEFORM and self.version == 2),
            ("length", "<u4", self.content & _WAVEFORM),
        ]
        return np.dtype([(name, kind) for name, kind, present in fields if present])

    def lengths(self, headers: Array) -> Array:
        """Return the number of samples after each header.

        Parameters
        ----------
        headers
            The records' headers, as a structured array.
        """
        return headers["length"] if self.content & _WAVEFORM else np.zeros(len(headers), np.uint8)

    def plausible(self, headers: Array) -> Bools:
        """Return which headers a digitizer could have written.

        Parameters
        ----------
        headers
            The records' headers, as a structured array.
        """
        return compass_events.plausible(headers)


_HEADERLESS = (
    CompassLayout(1, _LONG | _SHORT | _WAVEFORM),
    CompassLayout(1, _LONG | _WAVEFORM),
    *(CompassLayout(2, content) for content in (0xD, 0x5, 0xF, 0x7, 0x9, 0x1)),
)


@dataclass(frozen=True)
class _BinSegment:
    stretch: Stretch

    @property
    def events(self) -> int:
        return self.stretch.events

    def read(self, start: int, stop: int) -> Waveforms | Events:
        headers, samples = self.stretch.read(start, stop)
        fields = {name: headers[name] for name in headers.dtype.names or ()}
        batch = compass_events.to_batch(fields, samples if self.stretch.length else None, start)
        # Records read out of step can pass every other check.
        leaps = np.abs(np.diff(np.asarray(batch.time_ps))) > _LONGEST_STEP_PS
        if leaps.any():
            raise self.stretch.damage_at(start + int(leaps.argmax()) + 1)
        return batch


def _declared_layout(head: bytes) -> CompassLayout | None:
    word = int.from_bytes(head[:2], "little")
    return CompassLayout(2, word & 0xF) if word & 0xFFF0 == COMPASS_MAGIC else None


def recognise(path: Path) -> CompassLayout | None:
    """Return the layout under which the first records of a file without a header make sense.

    Parameters
    ----------
    path
        The file.
    """
    size = path.stat().st_size
    scores = {layout: _records_walked(path, layout, size) for layout in _HEADERLESS}
    best = max(scores, key=lambda layout: scores[layout])
    return best if scores[best] >= 3 else None


def _records_walked(path: Path, layout: CompassLayout, size: int) -> int:
    """How many records are valid and later than the last of their channel; most if all are."""
    offset, latest_ps = 0, dict[tuple[int, int], int]()
    for walked in range(_RECORDS_TO_RECOGNISE):
        if offset == size and walked:
            break
        if size - offset < layout.header.itemsize:
            return walked
        stretch = stretch_at(path, layout, offset, size)
        if stretch is None or not stretch.events:
            return walked
        header = stretch.read(0, 1)[0][0]
        address, time_ps = (int(header["board"]), int(header["channel"])), int(header["time_ps"])
        far = latest_ps and abs(time_ps - max(latest_ps.values())) > _LONGEST_PAUSE_PS
        if far or time_ps <= latest_ps.get(address, -1):
            return walked
        offset, latest_ps[address] = offset + stretch.record_bytes, time_ps
    return _RECORDS_TO_RECOGNISE


def open_bin(path: Path, first_part: Path) -> ListFile:
    """Open one part of a binary list.

    Parameters
    ----------
    path
        The file.
    first_part
        The first file of the same input, which may hold the only header.
    """
    own = _declared_layout(first_bytes(path, 2))
    layout = own or _declared_layout(first_bytes(first_part, 2))
    if path.stat().st_size == 0:
        return ListFile(f"compass-bin-v{2 if layout else 1}", (), 0)
    layout = layout or recognise(first_part) or recognise(path)
    if layout is None:
        raise InputError("is damaged at byte 0: no CoMPASS binary list starts so", path)
    stretches, warnings = find_stretches(path, layout, 2 if own else 0)
    return ListFile(
        f"compass-bin-v{layout.version}",
        tuple(map(_BinSegment, stretches)),
        max((stretch.length for stretch in stretches), default=0),
        warnings,
    )


@dataclass(frozen=True, eq=False)
class _Records:
    records: Array
    events: int

    def read(self, start: int, stop: int) -> Waveforms | Events:
        headers, samples = (self.records[part][start:stop] for part in ("header", "samples"))
        fields = {name: headers[name] for name in headers.dtype.names or ()}
        return compass_events.to_batch(fields, samples if samples.shape[1] else None, start)


def open_written(content: memoryview, length: int) -> ListFile:
    """Open what `write_events` wrote to memory.

    Parameters
    ----------
    content
        The bytes, which are not copied.
    length
        The samples in each record; 0 for a list of the charges alone.
    """
    header = CompassLayout(2, content[0] & 0xF).header
    kind = np.dtype([("header", header), ("samples", "<u2", (length,))])
    records = np.frombuffer(content.toreadonly(), kind, offset=2)
    return ListFile("compass-bin-v2", (_Records(records, len(records)),), length)


def write_events(
    file: BinaryIO,
    *,
    time_ps: Array,
    samples: Array | None = None,
    charge: ArrayLike = 0,
    charge_short: ArrayLike = 0,
    board: ArrayLike = 0,
    channel: ArrayLike = 0,
    flags: ArrayLike = 0,
) -> None:
    """Append events to a version 2 file, with the header if the file is still empty.

    Parameters
    ----------
    file
        The file, open for writing at its end.
    time_ps
        Each event's time stamp.
    samples
        ADC codes of shape (events, samples), or None for a list of the two charges alone.
    charge, charge_short
        The long and the short gate in the board's channels. They saturate at 16 bits, and are then
        flagged.
    board, channel
        Where each event came from.
    flags
        Bits of `Flag`.
    """
    layout = CompassLayout(2, _LONG | _SHORT | (0 if samples is None else _WAVEFORM))
    if file.tell() == 0:
        file.write((COMPASS_MAGIC | layout.content).to_bytes(2, "little"))
    length = 0 if samples is None else samples.shape[1]
    records = np.zeros(len(time_ps), [("header", layout.header), ("samples", "<u2", (length,))])
    headers, ours, ceiling = records["header"], np.asarray(flags), np.iinfo(np.uint16).max
    headers["board"], headers["channel"], headers["time_ps"] = board, channel, time_ps
    headers["long"] = np.clip(np.rint(charge), 0, ceiling)
    headers["short"] = np.clip(np.rint(charge_short), 0, ceiling)
    headers["flags"] = (
        compass_events.FINE_TIME
        | (ours & Flag.MARKER.value != 0) * 0x8
        | (ours & Flag.CLIPPED.value != 0) * compass_events.INPUT_SATURATED
        | (ours & Flag.PILE_UP.value != 0) * compass_events.PILE_UP
        | (headers["long"] == ceiling) * compass_events.GATE_SATURATED
    )
    if samples is not None:
        headers["probe"], headers["length"], records["samples"] = 1, length, samples
    file.write(records.view(np.uint8).data)
