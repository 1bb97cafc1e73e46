"""Events as Arrow tables, and such a table as a Parquet file."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from neutronid.core.events import Events
from neutronid.formats.containers.parquet_files import (
    parquet_writer,
)
from neutronid.runtime.atomic import replacing

_TYPES = {
    "event_index": np.int64,
    "board": np.uint16,
    "channel": np.uint16,
    "time_ps": np.int64,
    "charge": np.float32,
    "light_mevee": np.float32,
    "psd": np.float32,
    "p_neutron": np.float32,
    "flags": np.uint16,
    "edge_time_ns": np.float32,
    "tof_ns": np.float32,
    "after_loss": np.bool_,
}
SCHEMA = pa.schema({name: pa.from_numpy_dtype(kind) for name, kind in _TYPES.items()})
REQUIRED = set(_TYPES) - {"after_loss"}
"""Release 0.1.0 wrote these alone."""
ROW_GROUP_EVENTS = 1 << 16
"""A range is decoded a whole group at a time, so groups are kept to about 3 MB."""


def as_events(table: pa.Table) -> Events:
    """Return the events in a table. A column that is all null is unknown.

    Parameters
    ----------
    table
        It has at least the columns `REQUIRED`.
    """
    schema = pa.schema(column for column in SCHEMA if column.name in table.column_names)
    # A column that the user replaced may be of a wider type.
    table = table.select(schema.names).cast(schema)
    columns = {
        name: column.to_numpy()
        for name, column in zip(table.column_names, table.columns, strict=True)
        if column.null_count < len(column) or not len(column)
    }
    return Events(**columns)


def as_table(events: Events) -> pa.Table:
    """Return events as a table of `SCHEMA`, with null for whatever is unknown.

    Parameters
    ----------
    events
        The events.
    """
    columns = []
    for column in SCHEMA:
        values = getattr(events, column.name)
        if values is None:
            columns.append(pa.nulls(len(events), column.type))
        else:
            values = np.ascontiguousarray(values, _TYPES[column.name])
            is_known = values == values
            validity = (
                None if is_known.all() else pa.py_buffer(np.packbits(is_known, None, "little"))
            )
            packed = np.packbits(values, None, "little") if values.dtype == bool else values
            buffers = [validity, pa.py_buffer(packed)]
            columns.append(pa.Array.from_buffers(column.type, len(values), buffers))
    return pa.Table.from_arrays(columns, schema=SCHEMA)


def write_table(table: pa.Table, path: Path) -> None:
    """Write a table of events whole, or not at all.

    Parameters
    ----------
    table, path
        The table, and its Parquet file.
    """
    # Noisy floats hardly compress, and trying would take as long as the pulse pass. Checksums
    # catch what a power cut leaves, for less time than waiting for the disk would take.
    with (
        replacing(path) as scratch,
        parquet_writer(
            scratch,
            table.schema,
            write_batch_size=ROW_GROUP_EVENTS,
            compression="none",
            use_dictionary=["board", "channel", "flags"],
            write_statistics=False,
            write_page_checksum=True,
        ) as writer,
    ):
        writer.write_table(table, row_group_size=ROW_GROUP_EVENTS)
