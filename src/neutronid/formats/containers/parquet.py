"""Any Parquet file as a source of columns."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neutronid.core.arrays import Array, Ints
from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.containers.blocks import Blocks, merged_edges
from neutronid.formats.containers.container import (
    ROWS_FOR_LENGTH,
    Container,
    as_matrix,
    usual_length,
)
from neutronid.formats.containers.parquet_files import (
    joined_chunks,
    parquet_reader,
    read_row_groups,
    row_group_edges,
)
from neutronid.formats.limits import MAX_LOADED_BYTES, refuse_above


@dataclass(frozen=True, eq=False)
class _Parquet:
    shapes: dict[str, tuple[int, ...]]
    groups: Blocks

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, Array]:
        rows = self._rows(names, start, stop)
        return {name: _ArrowColumn(name, rows[name], self.shapes[name])[:] for name in names}

    def read_lists(self, name: str, start: int, stop: int) -> tuple[Array, Ints]:
        return _lists(self._rows([name], start, stop)[name])

    def _rows(self, names: Sequence[str], start: int, stop: int) -> dict[str, pa.ChunkedArray]:
        return joined_chunks(self.groups.read(names, start, stop))


@dataclass(frozen=True, eq=False)
class _ArrowColumn:
    """A column of numbers or of waveforms, which gives an array when it is sliced."""

    name: str
    column: Any
    shape: tuple[int, ...]

    def lists(self, rows: slice) -> tuple[Array, Ints]:
        return _lists(self.column[rows])

    def __getitem__(self, rows: slice) -> Array:
        if len(self.shape) == 2:
            return as_matrix(self.name, *self.lists(rows), self.shape[1])
        return np.asarray(_joined(self.column[rows]).to_numpy(zero_copy_only=False))


def _joined(column: Any) -> Any:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _lists(column: Any) -> tuple[Array, Ints]:
    return np.asarray(_joined(column).flatten().to_numpy(zero_copy_only=False)), _lengths(column)


def _lengths(column: Any) -> Ints:
    return np.asarray(pc.list_value_length(column).fill_null(0), np.int64)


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
            shapes[column.name] = (
                rows,
                usual_length(_lengths(head(column.name)[:ROWS_FOR_LENGTH])),
            )
    return shapes


def open_parquet(path: Path, options: ReadOptions) -> Container:
    """Open another program's Parquet file, with its metadata.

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
        starts = row_group_edges(file)
        rows = int(starts[-1])
        if rows != file.metadata.num_rows:
            raise InputError("is damaged: its row groups do not add up to the rows that it claims")
        shapes = _shapes(
            file.schema_arrow,
            rows,
            lambda name: next(file.iter_batches(ROWS_FOR_LENGTH, columns=[name]))[0],
        )
        notes = file.schema_arrow.metadata or {}
    attributes = [(key.decode(errors="replace"), value) for key, value in notes.items()]
    attributes += json.loads(notes.get(b"PANDAS_ATTRS", "{}")).items()
    edges = merged_edges(starts, sum(group.total_byte_size for group in groups))
    source = _Parquet(shapes, Blocks(edges, partial(read_row_groups, path, starts)))
    return Container("parquet", source, attributes=attributes, rows_are_events=True)
