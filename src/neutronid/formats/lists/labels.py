"""Labels of events: 1 or "neutron", 0 or "gamma", and -1 or nothing where it is not known."""

from pathlib import Path

import numpy as np

from neutronid.core.arrays import Array, Ints
from neutronid.core.errors import InputError
from neutronid.core.events import Labels
from neutronid.formats.containers.records import first_bytes
from neutronid.formats.failures import reading
from neutronid.formats.text.tables import key_of, open_table

_SPELLINGS = {
    1: ("1", "1.0", "true", "n", "neutron"),
    0: ("0", "0.0", "false", "g", "gamma", "\N{GREEK SMALL LETTER GAMMA}"),
    -1: ("-1", "-1.0", "", "nan", "none", "na", "unknown"),
}
_MEANINGS = {word: meaning for meaning, words in _SPELLINGS.items() for word in words}


def decoded(values: Array) -> Ints:
    """Return 1 for each neutron, 0 for each gamma and -1 for each event with no label.

    Parameters
    ----------
    values
        Labels as numbers or words.
    """
    levels, rows = np.unique(values.astype(str) if values.dtype == object else values, False, True)
    words = [str(level).strip().lower() for level in levels.astype(str)]
    if unknown := [word for word in words if word not in _MEANINGS]:
        raise InputError(
            f"a label is {unknown[0][:40]!r}; labels are 1 or neutron, 0 or gamma, and -1 or empty"
        )
    return np.array([_MEANINGS[word] for word in words], np.int8)[rows]


def as_labels(event_index: Ints, values: Array, origin: str) -> Labels:
    """Return the labels of those events that have one, in the order of the events.

    Parameters
    ----------
    event_index, values
        Each event's number, and its label as a number or a word.
    origin
        What gave the labels, for reports.
    """
    particle = decoded(values)
    rows = np.flatnonzero(particle >= 0)
    rows = rows[np.argsort(event_index[rows], kind="stable")]
    if np.any(np.diff(event_index[rows]) == 0):
        raise InputError("labels an event twice")
    neutron = particle[rows].astype(np.float32)
    return Labels(event_index=event_index[rows], neutron=neutron, gamma=1 - neutron, origin=origin)


def read_labels(path: Path, events: int) -> Labels:
    """Read a table with ``label``, and either ``event_index`` or a row for each event.

    Parameters
    ----------
    path
        The file.
    events
        The number of events in the run.
    """
    with reading(path):
        columns = _columns(path)
        if "label" not in columns:
            raise InputError("has no column named label")
        rows = len(columns["label"])
        if "event_index" not in columns and rows != events:
            raise InputError(
                f"has {rows:,} labels for {events:,} events; give it a column event_index"
            )
        event_index = columns.get("event_index", np.arange(rows))
        if not np.all((event_index >= 0) & (event_index % 1 == 0)):
            raise InputError("has an event_index that is not a whole number from 0")
        return as_labels(event_index.astype(np.int64), columns["label"], path.name)


def _columns(path: Path) -> dict[str, Array]:
    wanted = {key_of(name): name for name in ("label", "event_index")}
    if first_bytes(path, 4) == b"PAR1":
        from neutronid.formats.containers.parquet_files import parquet_reader

        with parquet_reader(path) as file:
            names = [name for name in file.schema_arrow.names if key_of(name) in wanted]
            table = file.read(names)
        return {wanted[key_of(name)]: table[name].to_numpy() for name in names}
    text = open_table(path)
    ours = {name: wanted[key_of(name)] for name in text.names if key_of(name) in wanted}
    if len(text.names) == 1:
        ours = {text.names[0]: "label"}
    read = text.read(list(ours), text=[name for name in ours if ours[name] == "label"])
    return {ours[name]: values for name, values in read.items()}
