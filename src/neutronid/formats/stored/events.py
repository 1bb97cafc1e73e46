"""Our own event lists: one Parquet file, or a folder of parts, with a manifest either way."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from neutronid.core.errors import InputError
from neutronid.core.events import Events
from neutronid.core.origin import InMemory, Origin
from neutronid.core.runs import Run
from neutronid.formats.containers.blocks import Blocks
from neutronid.formats.containers.parquet_files import (
    joined_chunks,
    parquet_reader,
    read_row_groups,
    row_group_edges,
)
from neutronid.formats.stored.event_table import (
    REQUIRED,
    ROW_GROUP_EVENTS,
    SCHEMA,
    as_events,
    as_table,
    write_table,
)
from neutronid.formats.stored.manifest import Manifest, Part, parse_manifest
from neutronid.runtime.atomic import remove, write_text

MANIFEST_NAME = "_manifest.json"
"""Parquet readers pass over names that start with an underscore."""
_MANIFEST_KEY = b"neutronid"
_OTHER_CUT = (
    "The p_neutron column or the rows were changed after neutronid wrote them, so what that cut "
    "passes is unknown. The events were classified again by the PSD bands."
)
# Up to this many events, about 45 MB, are joined in memory into one file. The value is a judgement.
_SINGLE_FILE_EVENTS = 1 << 20


@dataclass(frozen=True)
class EventFile:
    """One Parquet file of events, as a segment."""

    path: Path
    events: int

    @property
    def part(self) -> Part:
        """The file as a manifest lists it."""
        return Part(name=self.path.name, events=self.events)

    def read(self, start: int, stop: int) -> Events:
        """Return the events from ``start`` up to ``stop``.

        Parameters
        ----------
        start, stop
            The first row and one past the last, counted from 0.
        """
        try:
            return as_events(self._rows(start, stop))
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"is missing or damaged: {error}", self.path) from error

    def _rows(self, start: int, stop: int) -> pa.Table:
        with parquet_reader(self.path, page_checksum_verification=True) as file:
            names = set(file.schema_arrow.names)
            if file.metadata.num_rows != self.events or not names >= REQUIRED:
                raise InputError("is not the part that the manifest describes", self.path)
            if start == stop:
                return SCHEMA.empty_table()
            ends, ours = row_group_edges(file), [name for name in SCHEMA.names if name in names]
            if np.diff(ends).max() > ROW_GROUP_EVENTS:
                return pa.table(joined_chunks(self._groups.read(ours, start, stop)))
            groups = np.flatnonzero((ends[1:] > start) & (ends[:-1] < stop))
            table = file.read_row_groups(groups.tolist(), ours, use_threads=False)
        return table.slice(start - ends[groups[0]], stop - start)

    @cached_property
    def _groups(self) -> Blocks:
        """For a list that was saved anew in larger row groups, each of which many ranges share."""
        with parquet_reader(self.path) as file:
            edges = row_group_edges(file)
        return Blocks(edges, partial(read_row_groups, self.path, edges))

    def _cuts(self) -> Iterator[Any]:
        with parquet_reader(self.path) as file:
            yield from file.iter_batches(columns=["p_neutron", "flags"], use_threads=False)


@dataclass(frozen=True, eq=False)
class _EventTable:
    """The same in memory."""

    table: pa.Table
    events: int

    def read(self, start: int, stop: int) -> Events:
        try:
            return as_events(self.table.slice(start, stop - start))
        except pa.ArrowException as error:
            raise InputError(f"has a column of the wrong type: {error}") from error

    def _cuts(self) -> Iterator[Any]:
        yield from self.table.to_batches()


def part_path(folder: Path, first_event: int) -> Path:
    """Return the path of a part, named so that the parts sort in the order of the run.

    Parameters
    ----------
    folder
        The folder.
    first_event
        The number of its first event in the run.
    """
    return folder / f"{first_event:013}.parquet"


def write_part(path: Path, batches: Sequence[Events]) -> EventFile:
    """Write events as one part, which appears only when it is whole.

    Parameters
    ----------
    path
        The file.
    batches
        The events, in order.
    """
    table = pa.concat_tables(as_table(batch) for batch in batches)
    write_table(table, path)
    return EventFile(path, table.num_rows)


def read_part(path: Path) -> Events | None:
    """Return the events of a part, or None unless it is there and whole by its checksums.

    Parameters
    ----------
    path
        The file.
    """
    try:
        events = _read_metadata(path).num_rows
        return EventFile(path, events).read(0, events)
    except (pa.ArrowException, OSError, InputError):
        return None


def move_part(source: Path, target: Path, index_shift: int) -> None:
    """Move a part and renumber its events. If that fails, there is no ``target``.

    Parameters
    ----------
    source, target
        Its old and its new path.
    index_shift
        What is added to each event's number.
    """
    with suppress(pa.ArrowException, OSError):
        if not index_shift:
            source.replace(target)
            return
        table = _read_table(source)
        numbers = pa.array(table["event_index"].to_numpy() + index_shift)
        write_table(table.set_column(0, "event_index", numbers), target)
        source.unlink()


def assemble(folder: Path, manifest: Manifest, single_file: Path) -> Path:
    """Make finished parts an event list, and return its path.

    Parameters
    ----------
    folder
        The parts' folder, which becomes the list of a long run.
    manifest
        What is known of the run.
    single_file
        Where the list of a short run goes.
    """
    paths = [folder / part.name for part in manifest.parts]
    if missing := [path for path in paths if not path.is_file()]:
        raise InputError("lacks a part; a cluster must share this file system", missing[0])
    if sum(part.events for part in manifest.parts) <= _SINGLE_FILE_EVENTS:
        table = pa.concat_tables(_read_table(path) for path in paths)
        write_table(with_manifest(table, manifest), single_file)
        return single_file
    # What a killed process was writing.
    for leftover in set(folder.iterdir()) - set(paths):
        remove(leftover)
    write_text(folder / MANIFEST_NAME, manifest.model_dump_json(indent=1))
    return folder


def recover_parts(path: Path, job_key: str, folder: Path) -> None:
    """Put the parts of an earlier event list into a folder, if the same job made them.

    Parameters
    ----------
    path
        The event list.
    job_key
        The job's digest.
    folder
        The job's folder of parts.
    """
    with suppress(InputError, pa.ArrowException, OSError):
        manifest = _read_manifest(path)
        if manifest.job_key != job_key:
            return
        table, start = None if path.is_dir() else _read_table(path), 0
        for part in manifest.parts:
            name = Path(part.name).name
            if table is not None:
                write_table(
                    table.slice(start, part.events).replace_schema_metadata(), folder / name
                )
            elif not (folder / name).exists():
                # A link, so that the list stays whole until the new one takes its place.
                os.link(path / name, folder / name)
            start += part.events


def is_own_events(path: Path) -> bool:
    """Return whether a Parquet file or a folder has our manifest.

    Parameters
    ----------
    path
        The file or the folder.
    """
    if path.is_dir():
        return (path / MANIFEST_NAME).is_file()
    try:
        return _MANIFEST_KEY in (_read_metadata(path).metadata or {})
    except (pa.ArrowException, OSError):
        return False


def open_events(path: Path) -> Run:
    """Open one of our own event lists as a run.

    Parameters
    ----------
    path
        Its file, or its folder of parts.
    """
    manifest = _read_manifest(path)
    if path.is_dir():
        segments = [EventFile(path / Path(part.name).name, part.events) for part in manifest.parts]
    else:
        segments = [EventFile(path, _read_metadata(path).num_rows)]
    return _as_run(path, tuple(segment.path for segment in segments), segments, manifest)


def open_event_table(origin: InMemory, table: pa.Table) -> Run | None:
    """Return the run in an Arrow table of our own events, or None if it has no manifest.

    Parameters
    ----------
    origin, table
        The input, and the table that it is or gave.
    """
    if (text := (table.schema.metadata or {}).get(_MANIFEST_KEY)) is None:
        return None
    if missing := REQUIRED - set(table.column_names):
        raise InputError(f"is a table of neutronid's events that has lost {min(missing)!r}")
    return _as_run(origin, (), [_EventTable(table, len(table))], parse_manifest(text, origin))


def with_manifest(table: pa.Table, manifest: Manifest) -> pa.Table:
    """Return the table with the manifest in its metadata, as a list in one file has it.

    Parameters
    ----------
    table, manifest
        The events, and what is known of their run.
    """
    return table.replace_schema_metadata({_MANIFEST_KEY: manifest.model_dump_json()})


def stored_table(path: Path, job_key: str | None) -> pa.Table | None:
    """Return all the events of a list, or None if it is gone, damaged or another job's.

    Parameters
    ----------
    path, job_key
        The list, and the `Manifest.job_key` that it must have.
    """
    with suppress(InputError, pa.ArrowException, OSError, KeyError, TypeError):
        manifest = _read_manifest(path)
        if manifest.job_key == job_key:
            files = [path / Path(p.name).name for p in manifest.parts] if path.is_dir() else [path]
            return pa.concat_tables(map(_read_table, files))
    return None


def neutrons_in(table: Any) -> int:
    """Return the number of unflagged events whose ``p_neutron`` is at least a half.

    Parameters
    ----------
    table
        An Arrow table or record batch of events.
    """
    p_neutron, flags = (
        table[name].to_numpy(zero_copy_only=False).astype(np.float32)
        for name in ("p_neutron", "flags")
    )
    return int(np.count_nonzero((p_neutron >= 0.5) & (flags == 0)))


def _as_run(
    path: Origin,
    files: tuple[Path, ...],
    segments: Sequence[EventFile | _EventTable],
    manifest: Manifest,
) -> Run:
    detector, warnings = manifest.detector, manifest.warnings
    if _has_other_cut(segments, manifest):
        # With no classifier to answer for the column, the bands classify the events again.
        channels = tuple(each.model_copy(update={"classifier": None}) for each in detector.channels)
        detector = detector.model_copy(update={"channels": channels})
        warnings += (_OTHER_CUT,)
    return Run(
        path=path,
        format="neutronid-events",
        files=files,
        segments=tuple(segments),
        sample_ns=manifest.detector.sample_ns,
        first_time_ps=manifest.first_time_ps,
        live_time_s=manifest.live_time_s,
        live_time_origin=manifest.live_time_origin,
        whole_span=manifest.whole_span,
        dates=manifest.dates,
        detector=detector,
        blind_spots=manifest.blind_spots,
        warnings=warnings,
    )


def _has_other_cut(segments: Sequence[EventFile | _EventTable], manifest: Manifest) -> bool:
    """Whether ``p_neutron`` no longer passes the events that the detector's cut did."""
    if manifest.neutrons is None or not any(each.bands for each in manifest.detector.channels):
        return False
    try:
        neutrons = sum(neutrons_in(batch) for segment in segments for batch in segment._cuts())
    except (pa.ArrowException, OSError, KeyError, ValueError):
        return False  # Reading the events will name the damage.
    return neutrons != manifest.neutrons


def _read_metadata(path: Path) -> pq.FileMetaData:
    with parquet_reader(path) as file:
        return file.metadata


def _read_table(path: Path) -> pa.Table:
    with parquet_reader(path, page_checksum_verification=True) as file:
        return file.read()


def _read_manifest(path: Path) -> Manifest:
    text = (
        (path / MANIFEST_NAME).read_bytes()
        if path.is_dir()
        else _read_metadata(path).metadata[_MANIFEST_KEY]
    )
    return parse_manifest(text, path)
