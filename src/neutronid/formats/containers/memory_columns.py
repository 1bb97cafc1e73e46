"""Arrays, mappings, Arrow tables and data frames as named columns, with no copy of the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from neutronid.core.arrays import Array, Ints
from neutronid.core.errors import InputError
from neutronid.core.origin import Origin
from neutronid.formats.containers.container import (
    ROWS_FOR_LENGTH,
    Source,
    as_lists,
    as_matrix,
    usual_length,
)
from neutronid.formats.limits import SHORTEST_WAVEFORM
from neutronid.formats.text.tables import HEAD_ROWS, Table


@dataclass(frozen=True, kw_only=True)
class ColumnTable(Table):
    """The columns of any source, which are recognised as those of a table in text are."""

    source: Source

    def read(self, names: Sequence[str], text: Sequence[str] = ()) -> dict[str, Array]:
        """Return whole columns, as `Table.read` does, but in their own types.

        Parameters
        ----------
        names, text
            The columns, and those of them that may hold words.
        """
        shapes = self.source.shapes
        read = {name: self.source.read([name], 0, shapes[name][0])[name] for name in names}
        if len({len(values) for values in read.values()}) > 1:
            lengths = ", ".join(f"{name!r} {len(values)}" for name, values in read.items())
            raise InputError(f"its columns differ in their number of rows: {lengths}")
        return read

    def first_cells(self, name: str) -> list[str]:
        """Return the first values of a column, as text.

        Parameters
        ----------
        name
            The column.
        """
        rows = min(self.source.shapes[name][0], HEAD_ROWS)
        return [str(value) for value in self.source.read([name], 0, rows)[name]]

    def without_cut_row(self) -> Table:
        """Return itself, since only a file can be cut off."""
        return self


@dataclass(frozen=True, eq=False)
class _Rows:
    """A column with a waveform in each cell, which is stacked a range at a time."""

    name: str
    cells: Array

    @cached_property
    def shape(self) -> tuple[int, int]:
        return len(self.cells), usual_length(self.lists(slice(ROWS_FOR_LENGTH))[1])

    def lists(self, rows: slice) -> tuple[Array, Ints]:
        cells = self.cells[rows]
        if any(np.ndim(cell) != 1 for cell in cells):
            raise InputError(f"the waveforms in {self.name!r} differ in length")
        return as_lists(cells)

    def __getitem__(self, rows: slice) -> Array:
        return as_matrix(self.name, *self.lists(rows), self.shape[1])


def as_arrow(value: Any) -> Any:
    """Return the value as an Arrow table if it is Arrow's own or exports itself to it, else None.

    Parameters
    ----------
    value
        Any object. A pandas frame gives None, because converting it would copy its waveforms.
    """
    if not hasattr(value, "__arrow_c_stream__") or hasattr(value, "iloc"):
        return None
    import pyarrow as pa

    return pa.table(value)


def named_columns(value: Any) -> dict[str, Any]:
    """Return the columns by name. Each has a ``shape``, and gives an array when it is sliced.

    Parameters
    ----------
    value
        A table, a frame, a mapping or a structured array. Any other array is ``waveforms``, and
        so is a wide frame whose columns are only numbered.
    """
    if (table := as_arrow(value)) is not None:
        from neutronid.formats.containers.parquet import arrow_columns

        return arrow_columns(table)
    if hasattr(value, "iloc") and hasattr(value, "columns"):
        pairs = [(name, column.values) for name, column in value.items()]
        if len(pairs) >= SHORTEST_WAVEFORM and not any(isinstance(n, str) for n, _ in pairs):
            pairs = [("waveforms", value)]
        if value.index.name and value.index.name not in value.columns:
            pairs.append((value.index.name, value.index.values))
    elif isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        array = np.asanyarray(value)
        pairs = [(name, array[name]) for name in array.dtype.names or ()] or [("waveforms", array)]
    columns = {str(name): _column(str(name), values) for name, values in pairs}
    if len(columns) < len(pairs):
        raise InputError("has more than one column of the same name")
    return columns


def as_table(
    origin: Origin, source: Source, notes: tuple[tuple[str, str], ...] = ()
) -> ColumnTable:
    """Return the columns that have one value a row, as a table.

    Parameters
    ----------
    origin, source
        The input, and its arrays.
    notes
        As `Table.notes`.
    """
    names = tuple(name for name, shape in source.shapes.items() if len(shape) == 1)
    return ColumnTable(origin, names, True, notes, (), ",", ".", 0, 0, source=source)  # type: ignore[arg-type]


def _column(name: str, values: Any) -> Any:
    if np.ma.is_masked(values):
        values = values.astype(np.float64).filled(np.nan)
    array = np.asarray(values).view()
    # As a mapped file is: no stage can change the caller's data, and the same kernels serve.
    array.flags.writeable = False
    has_rows = array.dtype == object and array.ndim == 1 and array.size and np.ndim(array[0]) == 1
    return _Rows(name, array) if has_rows else array
