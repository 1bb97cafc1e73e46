"""Text that an instrument wrote, a record a line, read a range of lines at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from neutronid.core.arrays import Array, Ints
from neutronid.core.errors import InputError
from neutronid.formats.containers.records import byte_range
from neutronid.formats.growing import is_growing, notes_on
from neutronid.formats.limits import MAX_LINE_BYTES

Parsed = TypeVar("Parsed")
# It weighs the size of the index against the search for a line in a block. The value is a
# judgement.
_BLOCK_BYTES = 1 << 16
_NEWLINE = ord("\n")


@dataclass(frozen=True, eq=False)
class Lines:
    """Where the whole lines of a file are."""

    path: Path
    start: int
    before_block: Ints
    """The line ends before each block of the file, and after the last."""
    count: int
    end: int

    def offset_of(self, line: int) -> int:
        """Return the offset in bytes at which a line starts.

        Parameters
        ----------
        line
            The line, counted from 0.
        """
        if line in (0, self.count):
            return self.end if line else self.start
        block = int(np.searchsorted(self.before_block, line)) - 1
        offset = self.start + block * _BLOCK_BYTES
        text = byte_range(self.path, offset, min(_BLOCK_BYTES, self.end - offset))
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == _NEWLINE)
        return offset + int(ends[line - self.before_block[block] - 1]) + 1

    def parse(
        self, start: int, stop: int, parser: Callable[[bytes | memoryview, int], Parsed | None]
    ) -> Parsed:
        """Return what a parser makes of some lines, or name the first damaged one in an error.

        Parameters
        ----------
        start, stop
            The first row and one past the last, counted from 0.
        parser
            Takes the text and its number of lines, and gives None for damage.
        """

        def attempt(first: int, last: int) -> Parsed | None:
            offset = self.offset_of(first)
            text = byte_range(self.path, offset, self.offset_of(last) - offset)
            return parser(text, last - first)

        if (parsed := attempt(start, stop)) is not None:
            return parsed
        while stop - start > 1:
            middle = (start + stop) // 2
            start, stop = (start, middle) if attempt(start, middle) is None else (middle, stop)
        line = start + 1 + (self.start > 0)
        raise InputError(f"is damaged at byte {self.offset_of(start)}, in line {line}", self.path)


def index_lines(path: Path, start: int) -> tuple[Lines, bytes]:
    """Return where the whole lines of a file are, and the text of a last one that has no end.

    Parameters
    ----------
    path
        The file.
    start
        The offset in bytes of the first line.
    """
    known = notes_on(path, f"lines from {start}")
    counts, end = ([*known[0]], known[1]) if known else ([0], start)
    # The last block may not have been full.
    del counts[max(len(counts) - 1, 1) :]
    offset = start + (len(counts) - 1) * _BLOCK_BYTES
    with path.open("rb", buffering=0) as file:
        file.seek(offset)
        # No further than its size now, or a growing file would give a short block in the middle.
        size = path.stat().st_size
        while block := file.read(min(_BLOCK_BYTES, size - offset)):
            counts.append(int(np.count_nonzero(np.frombuffer(block, np.uint8) == _NEWLINE)))
            if counts[-1]:
                end = offset + block.rindex(b"\n") + 1
            offset += len(block)
            if offset - end > MAX_LINE_BYTES:
                raise InputError(f"is damaged at byte {end}: the line there does not end", path)
        file.seek(max(start, end - _BLOCK_BYTES))
        last, unended = file.read(end - file.tell()), file.read(offset - end)
    known[:] = counts, end
    # Empty lines at the end are not records.
    blank = last[len(last.rstrip()) :].partition(b"\n")[2] if last.strip() else last
    before_block = np.cumsum(counts)
    count = int(before_block[-1]) - blank.count(b"\n")
    lines = Lines(path, start, before_block, count, end - len(blank))
    return lines, b"" if is_growing() else unended


def parse_rows(
    text: bytes | memoryview, rows: int, separator: str, width: int, types: Mapping[int, str]
) -> dict[int, Array] | None:
    """Return some fields of each line, by place, or None unless every line is whole.

    Parameters
    ----------
    text
        The text.
    rows, width
        The number of lines, and of fields in each.
    separator
        The character between fields.
    types
        The Arrow type of each field that is wanted, by its place.
    """
    import pyarrow as pa
    from pyarrow import csv

    if not rows:
        return {place: np.empty(0, kind) for place, kind in types.items()}
    kinds = {str(place): kind for place, kind in types.items()}
    try:
        table = csv.read_csv(
            pa.py_buffer(text),
            csv.ReadOptions(
                column_names=[str(place) for place in range(width)],
                use_threads=False,
                block_size=max(1 << 20, 2 * len(text) // rows),
            ),
            csv.ParseOptions(delimiter=separator, quote_char=False),
            csv.ConvertOptions(column_types=kinds, include_columns=list(kinds), null_values=[]),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != rows:
        return None
    return {place: column.to_numpy() for place, column in zip(types, table.columns, strict=True)}
