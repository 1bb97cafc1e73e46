"""CoMPASS lists as text, with or without waveforms."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from neutronid.core.arrays import Array
from neutronid.core.errors import InputError
from neutronid.core.events import Events, Waveforms
from neutronid.formats.compass import events as compass_events
from neutronid.formats.compass.events import FIELDS, ListFile
from neutronid.formats.compass.names import parse_name
from neutronid.formats.containers.records import byte_range, cut_off
from neutronid.formats.limits import MAX_LINE_BYTES
from neutronid.formats.text.lines import Lines, index_lines, parse_rows
from neutronid.formats.text.tables import key_of

_TYPES = {"board": "uint16", "channel": "uint16", "time_ps": "int64", "flags": "uint32"}
_TAIL_BYTES = 1 << 16
"""The end of a file, where its largest stamps are. Channels are saved in turns of fewer bytes."""


@dataclass(frozen=True, eq=False)
class _CsvSegment:
    lines: Lines
    separator: str
    places: dict[str, int]
    width: int
    length: int
    """The last fields of a row, this many, are its samples."""
    channel: int
    """Where no column says, as in the files of CoMPASS 1."""

    @property
    def events(self) -> int:
        return self.lines.count

    def read(self, start: int, stop: int) -> Waveforms | Events:
        types = {
            place: _TYPES.get(name, "double" if name == "calibrated" else "uint16")
            for name, place in self.places.items()
        }
        sample_places = range(self.width - self.length, self.width)
        types |= dict.fromkeys(sample_places, "uint16")

        def parse(text: bytes | memoryview, rows: int) -> dict[int, Array] | None:
            read = parse_rows(text, rows, self.separator, self.width, types)
            if read is None:
                return None
            return read if compass_events.plausible(self._fields(read)).all() else None

        read = self.lines.parse(start, stop, parse)
        samples = (
            np.stack([read[place] for place in sample_places]).T.copy() if self.length else None
        )
        return compass_events.to_batch(self._fields(read), samples, start)

    def _fields(self, read: dict[int, Array]) -> dict[str, Array]:
        fields = {name: read[place] for name, place in self.places.items()}
        zeros = np.zeros(len(fields["flags"]), np.uint16)
        return {"board": zeros, "channel": zeros + self.channel, "time_ps": zeros + 1} | fields


def open_csv(path: Path, first_part: Path) -> ListFile:
    """Open one part of a list in text.

    Parameters
    ----------
    path
        The file.
    first_part
        The first file of the same input, which may hold the only header.
    """
    first_line, second_line = _first_lines(path)
    has_header = _is_header(first_line)
    row = second_line if has_header else first_line
    header = first_line if has_header else _first_lines(first_part)[0]
    lines, tail = index_lines(path, len(first_line) if has_header else 0)
    left_bytes = len(tail) if tail.strip() else 0
    if left_bytes and _is_whole(tail, row):
        lines, left_bytes = replace(lines, count=lines.count + 1, end=lines.end + len(tail)), 0
    if not lines.count:
        return ListFile("compass-csv", (), 0, cut_off(path, left_bytes))
    separator = next((mark for mark in ";\t," if mark.encode() in row), ";")
    cells = row.decode("utf-8-sig", "replace").strip().split(separator)
    if _is_header(header):
        names = [key_of(name) for name in header.decode("utf-8-sig", "replace").split(separator)]
    else:
        names = _usual_names(cells)
    places = {FIELDS[name]: place for place, name in enumerate(names) if name in FIELDS}
    if not places.keys() >= {"time_ps", "flags"} or max(places.values()) >= len(cells):
        raise InputError("lacks one of the columns TIMETAG and FLAGS", path)
    if "long" in places:
        places.pop("calibrated", None)
    length = max(len(cells) - names.index("samples"), 0) if "samples" in names else 0
    warnings = cut_off(path, left_bytes)
    if _has_rounded_stamps(lines, row, separator, places["time_ps"]):
        del places["time_ps"]
        warnings += (
            f"A spreadsheet has rounded the time stamps in {path.name}, as in 1.23457E+11, so the "
            "run's stamps are not used. For a rate, use the file as CoMPASS wrote it, or give "
            "--live-time-s.",
        )
    name = parse_name(path)
    channel = (name and name.channel) or 0
    segment = _CsvSegment(lines, separator, places, len(cells), length, channel)
    return ListFile("compass-csv", (segment,), length, warnings, "time_ps" in places)


def _has_rounded_stamps(lines: Lines, first_row: bytes, separator: str, place: int) -> bool:
    """A spreadsheet saves a number of 12 digits or more, which is 0.1 s, with an exponent."""
    start = max(lines.start, lines.end - max(_TAIL_BYTES, 2 * len(first_row)))
    text = b"\n" + first_row + bytes(byte_range(lines.path, start, lines.end - start))
    rounded = rf"\n([^{separator}\n]*{separator}){{{place}}}\d([.,]\d+)?E\+\d"
    return b"+" in text and bool(re.search(rounded.encode(), text, re.IGNORECASE))


def _first_lines(path: Path) -> tuple[bytes, bytes]:
    with path.open("rb") as file:
        return file.readline(MAX_LINE_BYTES), file.readline(MAX_LINE_BYTES)


def _is_header(line: bytes) -> bool:
    return b"timetag" in line.lower()


def _is_whole(last: bytes, first: bytes) -> bool:
    """A last line without a line end is kept if it is as full as a first line that has one."""
    last_cells, first_cells = (re.split(rb"[;,\t]", line.strip()) for line in (last, first))
    return (
        first.endswith(b"\n")
        and len(last_cells) == len(first_cells)
        and len(last_cells[-1]) >= len(first_cells[-1])
    )


def _usual_names(cells: list[str]) -> list[str]:
    """For a later part on its own: the flags are the one field in hexadecimal."""
    flags = next((place for place, cell in enumerate(cells) if cell.startswith("0x")), 0)
    if flags == 3:  # CoMPASS 1
        return ["timetag", "energy", "energyshort", "flags", "samples"]
    charges = {4: ["energy"], 5: ["energy", "energyshort"]}
    charges[6] = ["energy", "calibenergy", "energyshort"]
    if flags not in charges or not cells[flags - 1].isdigit():
        raise InputError("has no column names; keep it beside the first part of its run")
    return ["board", "channel", "timetag", *charges[flags], "flags", "probecode", "samples"]
