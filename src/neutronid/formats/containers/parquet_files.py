"""Opening Parquet files of any name.

Given a name, pyarrow takes ``Cf252:lead/events.parquet`` for a URI, expands a leading ``~`` and
refuses bytes that are not UTF-8. So it is only ever given an open file.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq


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
