"""Any Parquet file as a source of columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neutronid.core.arrays import Array
from neutronid.core.errors import InputError
from neutronid.core.runs import ReadOptions, Run
from neutronid.formats.containers.parquet_files import parquet_reader
from neutronid.formats.contents import Unresolved
from neutronid.formats.limits import MAX_LOADED_BYTES, refuse_above
from neutronid.formats.lists.events import open_events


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
        return {name: self._to_numpy(name, rows[name].combine_chunks()) for name in names}

    def _to_numpy(self, name: str, column: Any) -> Array:
        if len(self.shapes[name]) == 1:
            return np.asarray(column.to_numpy(zero_copy_only=False))
        length = self.shapes[name][1]
        if (pc.list_value_length(column).to_numpy(zero_copy_only=False) != length).any():
            raise InputError(f"the waveforms in {name!r} differ in length")
        return np.asarray(column.flatten().to_numpy(zero_copy_only=False)).reshape(-1, length)


def open_parquet(path: Path, options: ReadOptions) -> Run | Unresolved:
    with parquet_reader(path) as file:
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        largest = max((group.total_byte_size for group in groups), default=0)
        refuse_above(largest, MAX_LOADED_BYTES, "; save it in smaller row groups")
        starts = np.cumsum([0, *(group.num_rows for group in groups)])
        rows = int(starts[-1])
        if rows != file.metadata.num_rows:
            raise InputError("is damaged: its row groups do not add up to the rows that it claims")
        shapes: dict[str, tuple[int, ...]] = {}
        for column in file.schema_arrow:
            if not pa.types.is_nested(column.type):
                shapes[column.name] = (rows,)
            elif rows and hasattr(column.type, "value_type"):
                first = next(file.iter_batches(1, columns=[column.name]))
                shapes[column.name] = (rows, len(first[0][0].as_py() or ()))
    return open_events(path, "parquet", _Parquet(path, shapes, starts), options)
