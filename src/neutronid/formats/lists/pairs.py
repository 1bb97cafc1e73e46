"""Ready tables of double scatters: a stranger's in text or Parquet, or our own."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from neutronid.core.arrays import Array, Floats
from neutronid.core.coincidences import Columns
from neutronid.core.errors import InputError, MissingFactError, NeutronidError
from neutronid.core.format_version import FORMAT_VERSION, check_version
from neutronid.core.options.read import ReadOptions
from neutronid.core.origin import InMemory, Origin
from neutronid.formats.columns import find_columns, find_name, listing, refuse_idle_conversions
from neutronid.formats.containers.container import Arrays
from neutronid.formats.containers.memory_columns import as_arrow, as_table, named_columns
from neutronid.formats.containers.records import first_bytes
from neutronid.formats.failures import reading
from neutronid.formats.limits import MAX_LOADED_BYTES, refuse_above
from neutronid.formats.memory import is_columns
from neutronid.formats.spectra.csv_file import live_time_s
from neutronid.formats.text.tables import Table, open_table

NOTES_KEY = "neutronid_coincidences"
_NEEDED = ("bar1", "bar2", "dt_ns", "light1_mevee", "light2_mevee")
_PLACES = tuple(f"{axis}{hit}_cm" for hit in "12" for axis in "xyz")
OFF_TIME_WEIGHT = "off_time_weight"
_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gz", ".parquet", ".pq")


@dataclass(frozen=True, eq=False)
class PairTable:
    """Double scatters as a table gives them. An axis of length 2 runs over the two hits."""

    bars: Array
    """(2, pairs), as the file numbers them."""
    light_mevee: Floats
    place_cm: Floats
    """NaN where the file does not say."""
    dt_ns: Floats
    off_time_weight: Floats | None
    live_time_s: float | None
    is_ours: bool


def holds_pairs(path: Origin, options: ReadOptions) -> bool:
    """Return whether an input is a table of double scatters, by the names of its columns.

    What cannot be opened is left for its own reader to refuse.

    Parameters
    ----------
    path
        A path, or data in memory.
    options
        What the user said about how to read it.
    """
    if isinstance(path, InMemory):
        may_be_table = is_columns(path.value)
    else:
        may_be_table = path.suffix.lower() in _SUFFIXES and path.is_file()
    if may_be_table:
        with suppress(NeutronidError), reading(path):
            return "bar1" in find_columns(_head(path)[1], options)
    return False


def read_pair_table(path: Origin, options: ReadOptions) -> PairTable:
    """Read a table of double scatters.

    Parameters
    ----------
    path
        A path, or data in memory.
    options
        What the user said about how to read it.
    """
    with reading(path):
        table, names = _head(path)
        found = find_columns(names, options)
        if missing := [name for name in _NEEDED if name not in found]:
            raise MissingFactError(
                f"has no column {missing[0]}; name it with --column {missing[0]}=COLUMN, "
                f"from {listing(names)}"
            )
        columns = {ours: found[ours] for ours in (*_NEEDED, *_PLACES) if ours in found}
        refuse_idle_conversions(options, list(columns))
        where = {find_name(name, names): bounds for name, bounds in options.where.items()}
        wanted = [
            *(each.name for each in columns.values()),
            *where,
            *({OFF_TIME_WEIGHT} & set(names)),
        ]
        wanted = list(dict.fromkeys(wanted))
        read, notes = _read(path, table, wanted)
        kept = np.ones(len(read[wanted[0]]), bool)
        for name, (low, high) in where.items():
            kept &= (read[name] >= low) & (read[name] <= high)
        if not kept.any():
            raise InputError("holds no coincidences" + " that --where keeps" * bool(where))
        values = {
            ours: column.convert(read[column.name][kept].astype(np.float64))
            for ours, column in columns.items()
        }
        places = np.array([values.get(name, np.full(kept.sum(), np.nan)) for name in _PLACES])
        return PairTable(
            bars=np.array([values["bar1"], values["bar2"]]),
            light_mevee=np.array([values["light1_mevee"], values["light2_mevee"]]),
            place_cm=places.reshape(2, 3, -1).transpose(0, 2, 1),
            dt_ns=values["dt_ns"],
            off_time_weight=read[OFF_TIME_WEIGHT][kept] if OFF_TIME_WEIGHT in read else None,
            live_time_s=notes.get("live_time_s", table and live_time_s(table)),
            is_ours=bool(notes),
        )


def _head(path: Origin) -> tuple[Table | None, Sequence[str]]:
    if isinstance(path, InMemory):
        columns = as_table(path, Arrays(named_columns(path.value)))
        return columns, columns.names
    if first_bytes(path, 4) != b"PAR1":
        table = open_table(path)
        return table, table.names
    from neutronid.formats.containers.parquet_files import parquet_reader

    with parquet_reader(path) as file:
        return None, file.schema_arrow.names


def _read(path: Origin, table: Table | None, names: list[str]) -> tuple[Columns, dict[str, Any]]:
    """Return the columns, and the notes that a table of our own has."""
    if table:
        arrow = as_arrow(path.value) if isinstance(path, InMemory) else None
        return table.read(names), _notes(None if arrow is None else arrow.schema.metadata)
    assert isinstance(path, Path)
    from neutronid.formats.containers.parquet_files import parquet_reader

    with parquet_reader(path) as file:
        refuse_above(8 * len(names) * file.metadata.num_rows, MAX_LOADED_BYTES, "; split it")
        notes, read = _notes(file.metadata.metadata), file.read(names)
    return {name: read[name].to_numpy() for name in names}, notes


def _notes(metadata: dict[bytes, bytes] | None) -> dict[str, Any]:
    notes: dict[str, Any] = json.loads((metadata or {}).get(NOTES_KEY.encode(), "{}"))
    check_version(notes.get("format_version", FORMAT_VERSION))
    return notes
