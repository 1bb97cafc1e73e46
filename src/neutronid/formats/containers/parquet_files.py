"""Opening Parquet files of any name.

Given a name, pyarrow takes ``Cf252:lead/events.parquet`` for a URI, expands a leading ``~`` and
refuses bytes that are not UTF-8. So it is only ever given an open file.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from neutronid.core.arrays import Ints


@contextmanager
def parquet_reader(path: Path, **settings: Any) -> Iterator[pq.ParquetFile]:
    """Open a local Parquet file for reading.

    Parameters
    ----------
    path
        The file.
    **settings
        Passed to `pyarrow.parquet.ParquetFile`.
    """
    with pa.OSFile(os.fsencode(path)) as file:
        yield pq.ParquetFile(file, **settings)


@contextmanager
def parquet_writer(path: Path, schema: pa.Schema, **settings: Any) -> Iterator[pq.ParquetWriter]:
    """Create a local Parquet file, which is complete once the block ends.

    Parameters
    ----------
    path
        The file.
    schema
        The columns of the tables that will be written.
    **settings
        Passed to `pyarrow.parquet.ParquetWriter`.
    """
    with (
        pa.OSFile(os.fsencode(path), "wb") as file,
        pq.ParquetWriter(file, schema, **settings) as writer,
    ):
        yield writer


def row_group_edges(file: pq.ParquetFile) -> Ints:
    """Return the first row of each row group, and then the number of rows.

    Parameters
    ----------
    file
        The open file.
    """
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    return np.cumsum([0, *(group.num_rows for group in groups)])


def read_row_groups(
    path: Path, edges: Ints, names: Sequence[str], start: int, stop: int
) -> dict[str, pa.ChunkedArray]:
    """Return some columns of whole row groups, by name.

    Parameters
    ----------
    path, edges
        The file, and its `row_group_edges`.
    names
        The columns.
    start, stop
        The first row of the first group, and one past the last row of the last.
    """
    groups = np.flatnonzero((edges[:-1] >= start) & (edges[:-1] < stop))
    with parquet_reader(path, page_checksum_verification=True) as file:
        table = file.read_row_groups(groups.tolist(), list(names))
    return {name: table[name] for name in names}


def joined_chunks(parts: Mapping[str, Sequence[pa.ChunkedArray]]) -> dict[str, pa.ChunkedArray]:
    """Return each column as one array, without copying it.

    Parameters
    ----------
    parts
        Each column's consecutive slices.
    """
    return {
        name: pa.chunked_array([chunk for part in own for chunk in part.chunks], own[0].type)
        for name, own in parts.items()
    }
