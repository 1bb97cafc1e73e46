"""Any Parquet file as a source of columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neutronid.core.arrays import Array
from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.containers.container import Container
from neutronid.formats.containers.parquet_files import parquet_reader
from neutronid.formats.limits import MAX_LOADED_BYTES, refuse_above


@dataclass(frozen=True, eq=False)
class _Parquet:
    path: Path
    shapes: dict[str, tuple[int, ...]]
    group_starts: Array
    # A group can only be decoded whole, and the next range is most often in the same one.
    _last: list[Any] = field(default_factory=lambda: [(None, None)])

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, Array]:
        first = int(np.searchsorted(self.group_starts[1:-1], start, "right"))
        last = min(int(np.searchsorted(self.group_starts, stop)), len(self.group_starts) - 1)
        wanted = (list(range(first, last)), list(names))
        held, table = self._last[0]
        if held != wanted:
            with parquet_reader(self.path) as file:
                table = file.read_row_groups(*wanted, use_threads=False)
            self._last[0] = wanted, table
        rows = table.slice(start - self.group_starts[first], stop - start)
        return {name: _ArrowColumn(name, rows[name], self.shapes[name])[:] for name in names}


@dataclass(frozen=True, eq=False)
class _ArrowColumn:
    """A column of numbers or of waveforms, which gives an array when it is sliced."""

    name: str
    column: Any
    shape: tuple[int, ...]

    def __getitem__(self, rows: slice) -> Array:
        part = self.column[rows]
        part = part.chunk(0) if part.num_chunks == 1 else part.combine_chunks()
        if len(self.shape) == 1:
            return np.asarray(part.to_numpy(zero_copy_only=False))
        if (pc.list_value_length(part).to_numpy(zero_copy_only=False) != self.shape[1]).any():
            raise InputError(f"the waveforms in {self.name!r} differ in length")
        return np.asarray(part.flatten().to_numpy(zero_copy_only=False)).reshape(-1, self.shape[1])


def arrow_columns(table: pa.Table) -> dict[str, Any]:
    """Return the columns of numbers and of waveforms, each of which gives an array when sliced.

    Parameters
    ----------
    table
        The table, which is not copied.
    """
    shapes = _shapes(table.schema, table.num_rows, table.column)
    return {name: _ArrowColumn(name, table[name], shape) for name, shape in shapes.items()}


def _shapes(schema: pa.Schema, rows: int, head: Callable[[str], Any]) -> dict[str, tuple[int, ...]]:
    """Return the shape of each column, given a way to the first rows of one."""
    shapes: dict[str, tuple[int, ...]] = {}
    for column in schema:
        if not pa.types.is_nested(column.type):
            shapes[column.name] = (rows,)
        elif rows and hasattr(column.type, "value_type"):
            shapes[column.name] = (rows, len(head(column.name)[0].as_py() or ()))
    return shapes


def open_parquet(path: Path, options: ReadOptions) -> Container:
    """Open another program's Parquet file as columns of events.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    """
    with parquet_reader(path) as file:
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        largest = max((group.total_byte_size for group in groups), default=0)
        refuse_above(largest, MAX_LOADED_BYTES, "; save it in smaller row groups")
        starts = np.cumsum([0, *(group.num_rows for group in groups)])
        rows = int(starts[-1])
        if rows != file.metadata.num_rows:
            raise InputError("is damaged: its row groups do not add up to the rows that it claims")
        shapes = _shapes(
            file.schema_arrow, rows, lambda name: next(file.iter_batches(1, columns=[name]))[0]
        )
    return Container("parquet", _Parquet(path, shapes, starts), rows_are_events=True)
