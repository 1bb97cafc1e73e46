"""The events of a finished reduction, which are read again when they are asked for."""

from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from neutronid.core.errors import InputError, concerning
from neutronid.core.origin import Origin
from neutronid.core.runs import Run
from neutronid.formats.stored.events import (
    Manifest,
    as_table,
    neutrons_in,
    stored_table,
    with_manifest,
)
from neutronid.measurement.opening import open_path
from neutronid.reduction.selection import Selection
from neutronid.reduction.streaming.stream import Job
from neutronid.runtime.executors import map_in_order

_CHANGED = "has changed since it was reduced, so its events are lost; reduce it again"


@dataclass(frozen=True, eq=False)
class EventReplay:
    """All that it takes to give a reduction's events again. It holds no event itself."""

    path: Origin
    job: Job
    manifest: Manifest
    file_states: tuple[tuple[int, int], ...]
    """As `file_states` gave them when the run was reduced."""
    stored: Path | None = None
    """The event list that the reduction wrote, if it wrote one."""

    def __call__(self) -> pa.Table:
        """Return the stored events while they are this job's, and else measure the run again."""
        if self.stored and (table := stored_table(self.stored, self.manifest.job_key)) is not None:
            return with_manifest(table, self.manifest)
        with concerning(self.path):
            options = replace(self.job.reader.options, scheduler=None)
            run = open_path(self.path, options)
            if not isinstance(run, Run) or file_states(run) != self.file_states:
                raise InputError(_CHANGED)
            pieces = Selection(run, options).pieces()
            parts = map_in_order(self.job.classified_events, pieces, threads=options.threads)
            table = pa.concat_tables(as_table(batch) for part in parts for batch in part)
            table = with_manifest(table, self.manifest)
            # All that can show a change to data in memory.
            if neutrons_in(table) != self.manifest.neutrons:
                raise InputError(_CHANGED)
            return table


def file_states(run: Run) -> tuple[tuple[int, int], ...]:
    """Return the size in bytes and the time of the last change, in ns, of each file of a run.

    Parameters
    ----------
    run
        The run, which has no files if it is in memory.
    """
    return tuple((state.st_size, state.st_mtime_ns) for state in map(Path.stat, run.files))
