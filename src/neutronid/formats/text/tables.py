"""Tables in text, as people and spreadsheets save them.

The first lines tell the separator, the decimal mark and where the column names are. Arrow then
parses the body; a block that it balks at is read cell by cell, which forgives more and can name
the line at fault.
"""

import csv
import gzip
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from neutronid.core.arrays import Array
from neutronid.core.errors import InputError
from neutronid.core.format_version import FORMAT_VERSION, check_version
from neutronid.core.text import json_text, printable
from neutronid.core.version import VERSION
from neutronid.formats.containers.records import byte_range, first_bytes
from neutronid.formats.failures import reading
from neutronid.formats.limits import MAX_LINE_BYTES, MAX_LOADED_BYTES, refuse_above
from neutronid.formats.signatures import GZIP_MAGIC
from neutronid.formats.text.heading import find_header, is_remark
from neutronid.formats.text.numbers import (
    DecimalMark,
    decimal_mark,
    is_missing,
    is_number,
    parse_number,
    plain,
)
from neutronid.runtime.atomic import write_text

# Rows that tell the layout: enough to get past notes and gaps, and quick to parse. The value is a
# judgement.
HEAD_ROWS = 60
_BLOCK_BYTES = 1 << 22
"""Parsed at a time. It bounds memory, and changes no result."""
# A smaller table is parsed cell by cell, which spares the import of Arrow. The value is a
# judgement.
_WORTH_ARROW_BYTES = 1 << 15
_UNIT_IN_CELL = re.compile(r"(.*\d) ?([a-zA-Z]+)")
_NOTE = re.compile(r"#?\s*([^:=;,\t]{1,60})[:=;,\t]+(.*)")
_TOO_LARGE = "; save it as Parquet or HDF5"


@lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    """Return what is left of a name without case, spaces and punctuation.

    Parameters
    ----------
    name
        The name.
    """
    return re.sub(r"[\W_]", "", plain(name).casefold())


@dataclass(frozen=True)
class Table:
    """An opened table. Columns without names are named by their number, from 1."""

    path: Path
    names: tuple[str, ...]
    has_header: bool
    notes: tuple[tuple[str, str], ...]
    """The ``key: value`` lines above it, each key as `key_of` gives it."""
    first_rows: tuple[tuple[str, ...], ...]
    separator: str
    mark: DecimalMark
    body_offset: int
    body_line: int
    skipped_tail_bytes: int = 0

    def noted(self, *keys: str) -> list[str]:
        """Return the values of the notes that have one of some keys.

        Parameters
        ----------
        *keys
            The keys, as `key_of` gives them.
        """
        return [value for key, value in self.notes if key in keys]

    def read(self, names: Sequence[str], text: Sequence[str] = ()) -> dict[str, Array]:
        """Return whole columns as int64 or float64, with NaN for a missing value.

        Parameters
        ----------
        names
            The columns.
        text
            Those of them that may hold words.
        """
        with reading(self.path):
            for name in names:
                if self.names.count(name) > 1:
                    raise InputError(f"has more than one column named {name!r}")
            indices = [self.names.index(name) for name in names]
            words = {self.names.index(name) for name in text if self._words(name)}
            parts = []
            for offset, block in self._blocks():
                quick = len(block) > _WORTH_ARROW_BYTES and not words
                columns = self._by_arrow(block, indices) if quick else None
                parts.append(columns or self._by_cell(block, indices, words, offset))
        return {
            name: np.concatenate([part[place] for part in parts]) if parts else np.empty(0)
            for place, name in enumerate(names)
        }

    def without_cut_row(self) -> "Table":
        """Return the table less a last row that has no line end and lacks fields."""
        size = self.path.stat().st_size
        if first_bytes(self.path, 2) == GZIP_MAGIC:
            return self
        start = max(self.body_offset, size - _WORTH_ARROW_BYTES)
        _, line_end, last = bytes(byte_range(self.path, start, size - start)).rpartition(b"\n")
        cells = _cells(_decode(last), self.separator) if line_end and b"\r" not in last else []
        is_cut = not is_remark(cells) and len(cells) < len(self.first_rows[0])
        return replace(self, skipped_tail_bytes=len(last)) if is_cut else self

    def holds_numbers(self, name: str) -> bool:
        """Return whether any of a column's first cells is a number.

        Parameters
        ----------
        name
            The column.
        """
        return any(map(is_number, self.first_cells(name)))

    def first_cells(self, name: str) -> list[str]:
        """Return the first cells of a column.

        Parameters
        ----------
        name
            The column.
        """
        index = self.names.index(name)
        return [row[index] for row in self.first_rows if index < len(row)]

    def _words(self, name: str) -> bool:
        return not all(is_number(cell) or is_missing(cell) for cell in self.first_cells(name))

    def _blocks(self) -> Iterator[tuple[int, bytes]]:
        with _open_bytes(self.path) as file:
            offset = file.seek(self.body_offset)
            while block := file.read(_BLOCK_BYTES):
                rest = file.readline(MAX_LINE_BYTES)
                if len(rest) == MAX_LINE_BYTES:
                    raise InputError(f"has a line of over {MAX_LINE_BYTES >> 20} MiB")
                block += rest
                is_last = self.skipped_tail_bytes and not block.endswith(b"\n")
                yield offset, block[: -self.skipped_tail_bytes] if is_last else block
                offset += len(block)
                refuse_above(offset, MAX_LOADED_BYTES, _TOO_LARGE)

    def _by_arrow(self, block: bytes, indices: list[int]) -> list[Array] | None:
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        numbered = [str(index) for index in range(len(self.names))]
        if b"#" in block:
            return None
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(block),
                arrow_csv.ReadOptions(column_names=numbered, use_threads=False),
                arrow_csv.ParseOptions(delimiter=self.separator),
                arrow_csv.ConvertOptions(
                    include_columns=[numbered[index] for index in indices], decimal_point=self.mark
                ),
            )
        except pa.ArrowInvalid:
            return None
        # Empty cells may be an empty row, which is no event.
        if any(
            column.type not in (pa.int64(), pa.float64()) or column.null_count
            for column in table.columns
        ):
            return None
        return [column.to_numpy() for column in table.columns]

    def _by_cell(self, block: bytes, indices: list[int], words: set[int], at: int) -> list[Array]:
        columns: list[list[Any]] = [[] for _ in indices]
        needed = max(indices, default=0) + 1
        for number, line in enumerate(block.splitlines()):
            cells = _cells(_decode(line), self.separator)
            if is_remark(cells) or "total" in (cells[0].lower(), cells[-1].lower()):
                continue
            try:
                if len(cells) < needed or any(cells[len(self.names) :]):
                    raise InputError(f"{len(cells)} fields stand under {len(self.names)} names")
                for column, index in zip(columns, indices, strict=True):
                    cell = cells[index]
                    column.append(cell if index in words else self._number(cell, self.names[index]))
            except InputError as error:
                raise InputError(f"line {self._line_at(at) + number}: {error.cause}") from None
        return [np.array(column, None if column else np.int64) for column in columns]

    def _number(self, cell: str, name: str) -> float:
        number = parse_number(cell, self.mark)
        with_unit = _UNIT_IN_CELL.fullmatch(cell) if number is None else None
        if with_unit and key_of(re.split(r"[\s_(\[]", name)[-1]) == with_unit[2].casefold():
            number = parse_number(with_unit[1], self.mark)
        if number is None:
            why = f" with {self.mark!r} as its decimal mark" if is_number(cell) else ""
            raise InputError(f"{cell[:40]!r} under {name!r} is not a number{why}")
        return number

    def _line_at(self, offset: int) -> int:
        line = self.body_line
        for start, block in self._blocks():
            if start >= offset:
                break
            line += len(block.splitlines())
        return line


def open_table(path: Path) -> Table:
    """Open a table in text, finding its separator, decimal mark, column names and notes.

    Parameters
    ----------
    path
        The file.
    """
    with reading(path):
        refuse_above(path.stat().st_size, MAX_LOADED_BYTES, _TOO_LARGE)
        raw_lines = _head_lines(path)
        lines = [_decode(line) for line in raw_lines]
        separator = _separator(lines)
        rows = [_cells(line, separator) for line in lines]
        names, units, first = find_header(rows)
        names = [_with_unit(*pair) for pair in zip_longest(names, units, fillvalue="")]
        body = [row for row in rows[first:] if not is_remark(row)]
        if not body:
            raise InputError("holds no rows of numbers")
        has_header = bool(names)
        # A separator at the end of each row makes a column without a name.
        padded = zip_longest(names, body[0] if not names or not body[0][-1] else (), fillvalue="")
        notes = [_NOTE.fullmatch(_unquoted(line, separator)) for line in lines[:first]]
        table = Table(
            path=path,
            names=tuple(name or str(place) for place, (name, _) in enumerate(padded, 1)),
            has_header=has_header,
            notes=tuple((key_of(note[1]), note[2].strip()) for note in notes if note),
            first_rows=tuple(map(tuple, body)),
            separator=separator,
            mark=_mark(body, separator),
            body_offset=sum(map(len, raw_lines[:first])),
            body_line=first + 1,
        )
        for version in table.noted("formatversion"):
            check_version(parse_number(version, table.mark))
        return table


def write_table(path: Path, notes: Sequence[tuple[str, str]], columns: Mapping[str, Array]) -> None:
    """Write numbers so that they read back exactly, and names so that they stay text.

    Parameters
    ----------
    path
        The file.
    notes
        The keys and values of the lines above the table.
    columns
        The columns, by name.
    """
    text = io.StringIO()
    for key, value in (("format_version", FORMAT_VERSION), ("neutronid", VERSION), *notes):
        text.write(printable(f"# {key}: {value}") + "\n")
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_as_text, columns))
    for row in zip(*(values.tolist() for values in columns.values()), strict=True):
        writer.writerow(
            _as_text(value) if isinstance(value, str) else repr(value).removesuffix(".0")
            for value in row
        )
    write_text(path, text.getvalue())


def _as_text(name: str) -> str:
    name = printable(" ".join(name.split()))
    return f"'{name}" if re.match(r"[=+\-@'#]", name) or is_number(name) else name


def json_note(value: Any) -> str:
    """Return one line of JSON, no piece of which a spreadsheet takes for a formula.

    Parameters
    ----------
    value
        Any JSON value.
    """
    text = json_text(value)
    return re.sub(r"(?<=[,;])[=+\-@]", lambda sign: f"\\u{ord(sign[0]):04x}", text)


def _open_bytes(path: Path) -> io.BufferedIOBase:
    return gzip.open(path) if first_bytes(path, 2) == GZIP_MAGIC else path.open("rb")


def _decode(line: bytes) -> str:
    # A tab at either end stays, since it stands beside an empty cell.
    return line.decode("utf-8-sig", "replace").strip(" \r\n")


def _head_lines(path: Path) -> list[bytes]:
    """The remarks at the top and the first rows, with their line ends."""
    with _open_bytes(path) as file:
        head = file.read(_WORTH_ARROW_BYTES)
        while len(head) < MAX_LINE_BYTES and head.count(b"\n") - head.count(b"\n#") < HEAD_ROWS:
            if not (more := file.read(len(head))):
                break
            head += more
        whole = not file.read(1)
    if b"\0" in head:
        raise InputError("is not UTF-8 text; a spreadsheet saves that as 'CSV UTF-8'")
    lines = head.splitlines(keepends=True)[: None if whole else -1]
    rows = (place for place, line in enumerate(lines) if line.strip() and line[:1] != b"#")
    return lines[: next(islice(rows, HEAD_ROWS, None), None)]


def _separator(lines: list[str]) -> str:
    rows = [line for line in lines if re.match(r'(?!"?#).*\d', line)][-9:]
    unquoted = [re.sub(r'"[^"]*"', "0", row).strip() for row in rows]
    for separator in "\t;|, ":
        if 2 * sum(separator in row for row in unquoted) > len(rows):
            return separator
    return ","


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(f"is not a table: {error}") from error
    return [plain(cell) for cell in cells]


def _unquoted(line: str, separator: str) -> str:
    """A line above the table, without what a spreadsheet has added to it."""
    if line.startswith('"'):
        line = separator.join(_cells(line, separator))
    return line.rstrip(",;\t ")


def _with_unit(name: str, unit: str) -> str:
    return name if key_of(name).endswith(key_of(unit)) else f"{name} ({unit})"


def _mark(rows: list[list[str]], separator: str) -> DecimalMark:
    cells = [cell for row in rows for cell in row[:20]]
    commas = any("," in cell for cell in cells)
    return decimal_mark(
        cells, "." if separator == "," or (separator != ";" and not commas) else None
    )
