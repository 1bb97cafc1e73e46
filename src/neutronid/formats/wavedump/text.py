"""WaveDump's text files: a sample a line, with or without a header before each event."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from neutronid.core.arrays import Array, Ints
from neutronid.core.errors import InputError
from neutronid.core.events import Waveforms
from neutronid.core.options.read import ReadOptions
from neutronid.core.runs import Run
from neutronid.formats.containers.records import byte_range, cut_off, damage, first_bytes
from neutronid.formats.growing import notes_on
from neutronid.formats.limits import MAX_LENGTH_CHANGES
from neutronid.formats.signatures import WAVEDUMP_TEXT_START
from neutronid.formats.text.lines import Lines, index_lines, parse_rows
from neutronid.formats.wavedump.binary import waveforms
from neutronid.formats.wavedump.clock import clock_of

TRIGGER_CHANNELS = 32
"""The x742's digitized triggers are numbered from here, after its inputs."""

# Patched versions add lines, so any that starts with a letter belongs to the header.
_OTHER_LINES = rb"(?:[A-Za-z].{0,200}\n){0,20}"
_HEADER = re.compile(
    (rb" *\r?\n" + _OTHER_LINES + b"?").join(
        (
            rb"Record Length: *([1-9]\d{0,6})",
            rb"BoardID: *(\d{1,4})",
            rb"Channel: *(\d{1,4}|TR_\d_\d)",
            rb"Trigger Time Stamp: *(\d{1,10}) *\r?\n" + _OTHER_LINES,
        )
    )
)
_LONGEST_HEADER = 1 << 13
"""In bytes: a generous bound on a header with added lines."""
_SCAN_BYTES = 1 << 20
"""Read at a time. It bounds memory, and changes no result."""


def _parse(text: bytes | memoryview, lines: int, decimals: bool) -> Array | None:
    read = parse_rows(text, lines, ",", 1, {0: "float32" if decimals else "uint16"})
    return read[0] if read else None


@dataclass(frozen=True, eq=False)
class _Segment:
    path: Path
    length: int
    decimals: bool
    spans: Ints
    """The bytes at which each event's samples start and end."""
    board: Ints
    channel: Ints
    time_ps: Ints

    @property
    def events(self) -> int:
        return len(self.spans)

    def read(self, start: int, stop: int) -> Waveforms:
        rows = slice(start, stop)
        samples = self.samples(self.spans[rows])
        if samples is None:
            # In pairs, since a sample that has lost its line's end runs into the next event's.
            pairs = (self.spans[at : at + 2] for at in range(start, stop))
            pair = next((p for p in pairs if self.samples(p) is None), self.spans[rows])
            raise self._damage(*pair[-1 if self.samples(pair[-1:]) is None else 0].tolist())
        return waveforms(samples, start, self.board[rows], self.channel[rows], self.time_ps[rows])

    def _damage(self, start: int, stop: int) -> InputError:
        text = byte_range(self.path, start, stop - start)
        if stray := re.search(rb"[^-.\d\s]", text):
            return InputError(f"is damaged at byte {start + stray.start()}", self.path)
        cause = f"is damaged: the event at byte {start} does not have {self.length} samples"
        return InputError(cause, self.path)

    def samples(self, spans: Ints) -> Array | None:
        first, last = (int(spans[0, 0]), int(spans[-1, 1])) if len(spans) else (0, 0)
        text = memoryview(byte_range(self.path, first, last - first))
        body = b"".join(map(text.__getitem__, map(slice, *(spans - first).T.tolist())))
        values = _parse(body, len(spans) * self.length, self.decimals)
        return None if values is None else values.reshape(-1, self.length)


def open_with_headers(path: Path, options: ReadOptions, channel: int | None) -> Run:
    """Open a text file whose records have headers.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    channel
        The channel, if it is to overrule the headers.
    """
    size = path.stat().st_size
    found, x742 = _headers(path, size), b"Start Index Cell" in first_bytes(path, 512)
    ends = np.append(found[1:, 0], size)[: len(found)]
    whole = len(found)
    if whole:
        # What follows the last sample is the start of a header, if anything.
        body = bytes(byte_range(path, int(found[-1, 1]), size - int(found[-1, 1])))
        lines = re.split(rb"R", body, maxsplit=1)[0]
        ends[-1] = found[-1, 1] + len(lines)
        whole -= len(lines[: lines.rfind(b"\n") + 1].split()) < found[-1, 2]
    _, bodies, lengths, boards, channels, tags = found[:whole].T
    if channel is not None:
        channels = np.full(whole, channel)
    time_ps = clock_of(options, x742=x742, group_tag=x742).time_ps(tags)
    changes = np.flatnonzero(np.diff(lengths, prepend=-1, append=-1)).tolist()
    if len(changes) > MAX_LENGTH_CHANGES:
        raise InputError(f"changes its record length over {MAX_LENGTH_CHANGES} times")
    spans = np.column_stack([bodies, ends[:whole]])
    return Run(
        path=path,
        format="wavedump-ascii-header",
        files=(path,),
        segments=tuple(
            _Segment(
                path, int(lengths[a]), x742, spans[a:b], boards[a:b], channels[a:b], time_ps[a:b]
            )
            for a, b in pairwise(changes)
        ),
        samples_per_event=int(lengths.max()) if whole else None,
        warnings=cut_off(path, size - (int(ends[whole - 1]) if whole else 0)),
    )


def _headers(path: Path, size: int) -> Ints:
    """For each event: its byte, that of its samples, their number, board, channel and tag."""
    known = notes_on(path, "headers")
    # The last header may not have been whole.
    found, start = ([known[0][:-1]], int(known[0][-1, 0])) if known else ([], 0)
    with path.open("rb") as file:
        for offset in range(start, size, _SCAN_BYTES):
            file.seek(offset)
            text = file.read(min(_SCAN_BYTES + _LONGEST_HEADER, size - offset))
            values: list[int] = []
            # No sample holds a letter, and the search for one byte is the quickest there is.
            place = text.find(b"R", 0, _SCAN_BYTES)
            while place >= 0:
                end = place + 1
                if header := _HEADER.match(text, place):
                    length, board, channel, tag = header.groups()
                    end, number = header.end(), _channel_number(channel)
                    values += (
                        offset + place,
                        offset + end,
                        int(length),
                        int(board),
                        number,
                        int(tag),
                    )
                elif text.startswith(WAVEDUMP_TEXT_START, place) and re.search(
                    rb"\n\d", text[place:][:4096]
                ):
                    raise damage(path, offset + place)
                place = text.find(b"R", end, _SCAN_BYTES)
            found.append(np.array(values, np.int64).reshape(-1, 6))
    headers = np.concatenate(found)
    known[:] = [headers] if len(headers) else []
    return headers


@cache
def _channel_number(name: bytes) -> int:
    *groups, number = map(int, name.removeprefix(b"TR_").split(b"_"))
    return TRIGGER_CHANNELS + 2 * groups[0] + number if groups else number


@dataclass(frozen=True, eq=False)
class _BareSegment:
    lines: Lines
    length: int
    decimals: bool
    channel: int

    @property
    def events(self) -> int:
        return self.lines.count // self.length

    def read(self, start: int, stop: int) -> Waveforms:
        values = self.lines.parse(
            start * self.length,
            stop * self.length,
            lambda text, lines: _parse(text, lines, self.decimals),
        )
        return waveforms(values.reshape(-1, self.length), start, 0, self.channel)


def open_bare(path: Path, length: int, channel: int) -> Run:
    """Open a text file with a sample on each line and nothing else.

    Parameters
    ----------
    path
        The file.
    length
        The samples in a record.
    channel
        The channel's number on its board.
    """
    lines, _ = index_lines(path, 0)
    decimals = bool(re.search(rb"[.-]", first_bytes(path, 1 << 16)))
    segment = _BareSegment(lines, length, decimals, channel)
    whole = segment.events * length
    left_bytes = path.stat().st_size - lines.offset_of(whole)
    return Run(
        path=path,
        format="wavedump-ascii",
        files=(path,),
        segments=(segment,),
        samples_per_event=length,
        warnings=cut_off(path, left_bytes),
    )
