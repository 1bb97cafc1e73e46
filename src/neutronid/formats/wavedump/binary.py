"""WaveDump's binary files: with headers, without them, and those of WaveDump 2."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from neutronid.core.arrays import Array, Bools, Ints
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.events import Waveforms
from neutronid.core.options.read import ReadOptions
from neutronid.core.runs import Run
from neutronid.formats.containers.records import (
    Stretch,
    byte_range,
    cut_off,
    find_stretches,
    first_bytes,
    stretch_at,
)
from neutronid.formats.growing import notes_on
from neutronid.formats.wavedump.clock import Clock, clock_of, stated_tick_ps

_WORDS = ("size", "board", "pattern", "channel", "counter", "tag", "dc_offset", "start_cell")
_TYPES = {"uint8": "u1", "uint16": "<u2", "float32": "<f4"}
_HIGHEST_CODE = (1 << 14) - 1
"""No board that WaveDump reads has more than 14 bits."""
_MOST_CHANNELS = 128
"""Twice the 64 inputs of the largest board. A header with a higher number is damage."""
_SCANNING = threading.Lock()


def waveforms(
    samples: Array, start: int, board: Any, channel: Any, time_ps: Ints | None = None
) -> Waveforms:
    """Return WaveDump's records as a batch.

    Parameters
    ----------
    samples
        ADC codes of shape (events, samples).
    start
        The number of the first event in its segment.
    board, channel
        One number for all events, or one for each.
    time_ps
        The time stamps, where they are known.
    """
    size = len(samples)
    return Waveforms(
        event_index=np.arange(start, start + size, dtype=np.int64),
        board=np.full(size, board, np.uint16),
        channel=np.full(size, channel, np.uint16),
        flags=np.zeros(size, np.uint16),
        time_ps=time_ps,
        samples=samples,
    )


@dataclass(frozen=True)
class _Layout:
    words: int
    sample: np.dtype[Any]

    @cached_property
    def header(self) -> np.dtype[Any]:
        return np.dtype([(name, "<u4") for name in _WORDS[: self.words]])

    def lengths(self, headers: Array) -> Array:
        return (headers["size"].astype(np.int64) - self.header.itemsize) // self.sample.itemsize

    def plausible(self, headers: Array) -> Bools:
        size = headers["size"]
        return np.asarray(
            (size > self.header.itemsize)
            & (size & (self.sample.itemsize - 1) == 0)
            & ((headers["board"] | headers["channel"]) < _MOST_CHANNELS)
        )


@dataclass(eq=False)
class _RollOvers:
    """Where a file's clock rolls over. No range can tell that alone, so it is found once."""

    stretches: list[Stretch]
    clock: Clock
    places: list[int] = field(default_factory=list)
    scanned: int = 0
    last_tag: int = 0

    def up_to(self, event: int) -> int:
        """How many lie at or before ``event``."""
        with _SCANNING:
            first = 0
            for stretch in self.stretches:
                while self.scanned <= event and self.scanned < first + stretch.events:
                    stop = min(event + 1 - first, stretch.events)
                    start = self.scanned - first
                    stop = min(stop, start + stretch.events_a_scan)
                    self.take(self.scanned, stretch.read(start, stop)[0]["tag"])
                first += stretch.events
            return int(np.searchsorted(self.places, event, "right"))

    def take(self, first: int, tags: Array) -> None:
        """Note the tags from event ``first`` on, if they carry the scan further."""
        if first <= self.scanned < first + len(tags):
            new = np.append(self.last_tag, tags[self.scanned - first :])
            self.places += (self.scanned - 1 + self.clock.roll_overs(new)).tolist()
            self.scanned, self.last_tag = first + len(tags), int(tags[-1])


@dataclass(frozen=True, eq=False)
class _Segment:
    stretch: Stretch
    first: int
    roll_overs: _RollOvers
    channel: int | None

    @property
    def events(self) -> int:
        return self.stretch.events

    def read(self, start: int, stop: int) -> Waveforms:
        headers, samples = self.stretch.read(start, stop)
        earlier = self.roll_overs.up_to(self.first + start) if stop > start else 0
        with _SCANNING:
            self.roll_overs.take(self.first + start, headers["tag"])
        time_ps = self.roll_overs.clock.time_ps(headers["tag"], earlier)
        channel = headers["channel"] if self.channel is None else self.channel
        return waveforms(samples, start, headers["board"], channel, time_ps)


def has_headers(path: Path) -> bool:
    """Return whether a file starts with a valid binary WaveDump header.

    Parameters
    ----------
    path
        The file.
    """
    return _first_stretch(path, _Layout(6, np.dtype("u1"))) is not None


def has_second_header(path: Path) -> bool:
    """Return whether a file starts with a whole record, and ends or has a like header after it.

    One header proves little: any list that starts with a few small numbers passes for it.

    Parameters
    ----------
    path
        The file.
    """
    layout, size = _Layout(6, np.dtype("u1")), path.stat().st_size
    first = _first_stretch(path, layout)
    if first is None or not first.events:
        return False
    if size - first.record_bytes < layout.header.itemsize:
        return True
    one, two = (
        np.frombuffer(byte_range(path, at, layout.header.itemsize), layout.header)[0]
        for at in (0, first.record_bytes)
    )
    return bool(one["size"] == two["size"] or int(two["counter"]) - int(one["counter"]) == 1)


def open_with_headers(path: Path, options: ReadOptions, channel: int | None) -> Run:
    """Open a binary file whose records have headers.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    channel
        The channel, if it is to overrule the headers.
    """
    head = first_bytes(path, 1 << 13)
    payload = head[24 : int.from_bytes(head[:4], "little")]
    sample = _sample_type(payload, options)
    x742 = sample.kind == "f"
    # A DC offset and a start cell are small integers; as samples they would be denormal floats.
    words = np.frombuffer(payload[:8].ljust(8, b"\xff"), "<u4")
    long_header = bool(x742 and words[0] <= 0xFFFF and words[1] < 1024)
    stretches, warnings = find_stretches(path, _Layout(8 if long_header else 6, sample))
    known = notes_on(path, "roll-overs")
    if not known:
        known.append(_RollOvers(stretches, clock_of(options, x742=x742, group_tag=long_header)))
    roll_overs = known[0]
    roll_overs.stretches = stretches
    firsts = np.cumsum([0, *(stretch.events for stretch in stretches)]).tolist()
    return Run(
        path=path,
        format="wavedump-x742-bin-header" if x742 else "wavedump-bin-header",
        files=(path,),
        segments=tuple(
            _Segment(stretch, first, roll_overs, channel)
            for stretch, first in zip(stretches, firsts, strict=False)
        ),
        samples_per_event=max((stretch.length for stretch in stretches), default=None),
        warnings=warnings,
    )


def _first_stretch(path: Path, layout: Any) -> Stretch | None:
    size = path.stat().st_size
    return stretch_at(path, layout, 0, size) if size >= layout.header.itemsize else None


def _sample_type(payload: bytes, options: ReadOptions) -> np.dtype[Any]:
    """The x742's floats, or codes of up to 14 bits: two of those, as a float, are below 2."""
    if options.sample_type:
        return np.dtype(_TYPES[options.sample_type])
    floats = np.frombuffer(payload, "<f4", len(payload) // 4)
    codes = np.frombuffer(payload, "<u2", len(payload) // 2)
    if not _like_bytes(codes):
        with np.errstate(invalid="ignore"):
            if 2 * np.count_nonzero((floats >= 2) & (floats < 8192)) > len(floats):
                return floats.dtype
        if 2 * np.count_nonzero(codes > _HIGHEST_CODE) <= len(codes):
            return codes.dtype
    raise MissingFactError(
        "does not look like 14-bit samples; give --sample-type uint8, uint16 or float32"
    )


def _like_bytes(codes: Array) -> bool:
    """Two 8-bit samples are much alike, and the second is noisy where a high byte stands still."""
    low, high = codes.view(np.uint8).astype(int).reshape(-1, 2).T
    alike = np.count_nonzero(abs(low - high) <= 4)
    # A high byte also moves where noise carries a code across a multiple of 256, but by no leap.
    moving = np.count_nonzero(abs(np.diff(codes.astype(int))) > 128)
    return bool(2 * alike > len(codes) and 5 * moving > len(codes))


@dataclass(frozen=True)
class _BareSegment:
    path: Path
    sample: np.dtype[Any]
    length: int
    events: int
    channel: int

    def read(self, start: int, stop: int) -> Waveforms:
        size = self.length * self.sample.itemsize
        raw = byte_range(self.path, start * size, (stop - start) * size)
        samples = np.frombuffer(raw, self.sample).reshape(-1, self.length)
        return waveforms(samples, start, 0, self.channel)


def open_bare(path: Path, options: ReadOptions, length: int, channel: int) -> Run:
    """Open a binary file of samples alone.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    length
        The samples in a record.
    channel
        The channel's number on its board.
    """
    sample = _sample_type(first_bytes(path, 1 << 13), options)
    events, left_bytes = divmod(path.stat().st_size, length * sample.itemsize)
    return Run(
        path=path,
        format="wavedump-bin",
        files=(path,),
        segments=(_BareSegment(path, sample, length, events, channel),),
        samples_per_event=length,
        warnings=cut_off(path, left_bytes),
    )


@dataclass(frozen=True)
class _Layout2:
    """WaveDump 2, whose files of one channel lack the channel count."""

    period_ns: int
    channels: int | None
    sample = np.dtype("<f4")

    @cached_property
    def header(self) -> np.dtype[Any]:
        fields = [("counter", "<u4"), ("stamp", "<u8"), ("length", "<u4"), ("period_ns", "<u8")]
        return np.dtype(fields + [("channels", "<u4")] * (self.channels is not None))

    def lengths(self, headers: Array) -> Array:
        return headers["length"].astype(np.int64) * (self.channels or 1)

    def plausible(self, headers: Array) -> Bools:
        sound = (headers["period_ns"] == self.period_ns) & (headers["length"] > 0)
        return np.asarray(
            sound & (headers["channels"] == self.channels) if self.channels else sound
        )


@dataclass(frozen=True)
class _Segment2:
    stretch: Stretch
    place: int
    length: int
    channel: int
    tick_ps: int | None

    @property
    def events(self) -> int:
        return self.stretch.events

    def read(self, start: int, stop: int) -> Waveforms:
        headers, samples = self.stretch.read(start, stop)
        time_ps = headers["stamp"].astype(np.int64) * self.tick_ps if self.tick_ps else None
        own = samples[:, self.place * self.length : (self.place + 1) * self.length]
        return waveforms(own, start, 0, self.channel, time_ps)


def version_2_layout(path: Path) -> _Layout2 | None:
    """Return the layout of a WaveDump 2 file, or None for any other file.

    Parameters
    ----------
    path
        The file.
    """
    head = first_bytes(path, 28)
    period_ns, channels = (int.from_bytes(part, "little") for part in (head[16:24], head[24:]))
    layout = _Layout2(period_ns, channels if 0 < channels <= _MOST_CHANNELS else None)
    stretch = _first_stretch(path, layout) if 0 < period_ns <= 4096 else None
    if stretch is None or not stretch.events:
        return None
    # Other formats can have a small number at that place, but not again a record later.
    rest = path.stat().st_size - stretch.record_bytes
    follows = rest < layout.header.itemsize or stretch_at(path, layout, stretch.record_bytes, 0)
    return layout if follows else None


def open_version_2(path: Path, options: ReadOptions, layout: _Layout2, channel: int) -> Run:
    """Open a WaveDump 2 file, with a segment for each channel.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    layout
        The layout of a record.
    channel
        The number of its first channel.
    """
    if options.sample_type not in (None, "float32"):
        raise InputError("is a WaveDump 2 file, whose samples are float32")
    stretches, warnings = find_stretches(path, layout)
    channels, tick_ps = layout.channels or 1, stated_tick_ps(options)
    unknown_tick = (
        "WaveDump 2 does not record the unit of its time stamps, so they are not used; "
        "--convert time_ps=PS gives the length of a tick."
    )
    return Run(
        path=path,
        format="wavedump2-bin",
        files=(path,),
        segments=tuple(
            _Segment2(stretch, place, stretch.length // channels, channel + place, tick_ps)
            for place in range(channels)
            for stretch in stretches
        ),
        samples_per_event=max(stretch.length for stretch in stretches) // channels,
        channels_per_event=channels,
        sample_ns=float(layout.period_ns),
        warnings=warnings + (() if tick_ps else (unknown_tick,)),
    )
