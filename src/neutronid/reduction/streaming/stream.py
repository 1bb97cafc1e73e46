"""Streaming: every fixed range of a run through `apply` and into a part, in bounded memory.

Threads, a cluster, a resumed run and a watched run all come this way. Parts outlive the process
that wrote them, and serve again for the very same job alone.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from neutronid.core.detector.layout import Detector
from neutronid.core.errors import InputError, concerning
from neutronid.core.events import Events
from neutronid.core.progress import Progress
from neutronid.core.version import VERSION
from neutronid.formats.stored.events import (
    EventFile,
    part_path,
    read_part,
    recover_parts,
    write_part,
)
from neutronid.reduction.selection import AnyBatch, Piece, Reader, Selection
from neutronid.reduction.spectrum.tally import Tally
from neutronid.reduction.streaming.applying import RunSpan, apply
from neutronid.runtime.atomic import remove
from neutronid.runtime.executors import map_in_order
from neutronid.runtime.outputs import EVENTS_NAME, Outputs

Tallies: TypeAlias = dict[tuple[int, int], Tally]


@dataclass(eq=False)
class Streamed:
    """What is left of a run, or of a piece of it, once its events have streamed past."""

    tallies: Tallies = field(default_factory=dict)
    segments: list[EventFile] = field(default_factory=list)
    """The parts that are on disk, in order."""
    reused_events: int = 0

    def add(self, later: "Streamed") -> None:
        """Add the next piece of the run to this one.

        Parameters
        ----------
        later
            The piece that follows.
        """
        add_tallies(self.tallies, later.tallies)
        self.segments += later.segments
        self.reused_events += later.reused_events


@dataclass(frozen=True)
class Job:
    """All that a worker needs to process any piece of a run."""

    reader: Reader
    detector: Detector
    span: RunSpan | None
    folder: Path | None = None
    """Where the parts go, if they are kept. Any part that is there must be of this very job."""

    def __call__(self, piece: Piece) -> Streamed:
        path = part_path(self.folder, piece.events.start) if self.folder else None
        if path and (finished := read_part(path)) is not None:
            # Counting it again costs little, and shows that it is whole.
            part = EventFile(path, len(finished))
            return Streamed(tally_channels([finished], self.detector), [part], len(finished))
        batches = self.classified_events(piece)
        tallies = tally_channels(batches, self.detector)
        return Streamed(tallies, [write_part(path, batches)] if path else [])

    def classified_events(self, piece: Piece) -> list[Events]:
        """Return the measured and classified events of a piece, in batches.

        Parameters
        ----------
        piece
            The rows of the run to read.
        """
        # By map, which lets go of each raw batch before the next is read.
        return list(map(self._classified, self.reader.batches(piece)))

    def _classified(self, batch: AnyBatch) -> Events:
        return classify(batch, self.detector, self.span, self.reader.options.neutrons_only)


def classify(
    batch: AnyBatch, detector: Detector, span: RunSpan | None, neutrons_only: bool
) -> Events:
    """Return a batch's events, measured, calibrated and classified.

    Parameters
    ----------
    batch
        Waveforms, or events from a list.
    detector
        The fitted detector.
    span
        The stretch of the run over which the gain's drift is spread.
    neutrons_only
        Whether the user states that a list with no PSD value holds neutrons alone.
    """
    events = apply(batch, detector, span)
    if neutrons_only and events.psd is None and events.p_neutron is None:
        return replace(events, p_neutron=np.where(events.flags, np.nan, np.float32(1)))
    return events


def tally_channels(batches: Iterable[Events], detector: Detector) -> Tallies:
    """Return the histograms of each channel, by (board, channel).

    Parameters
    ----------
    batches
        Classified events, in the order of the run.
    detector
        The fitted detector, whose PSD bands frame the histograms.
    """
    tallies: Tallies = {}
    for batch in batches:
        for address, rows in batch.by_channel().items():
            channel = detector.channel_at(address)
            tally = Tally.of(batch.select(rows), channel.bands if channel else None)
            add_tallies(tallies, {address: tally})
    return tallies


def stream(job: Job, pieces: Sequence[Piece], progress: Progress, task: str) -> Streamed:
    """Process the pieces of a run, in parallel if the options ask, and add up the results.

    Parameters
    ----------
    job
        The work to do on each piece.
    pieces
        The pieces, in the order of the run.
    progress
        Called with the task's name, the steps done and their number.
    task
        The name under which progress is shown.
    """
    options, whole = job.reader.options, Streamed()
    results = map_in_order(job, pieces, threads=options.threads, scheduler=options.scheduler)
    with closing(results):
        for done, result in enumerate(results, start=1):
            whole.add(result)
            progress(task, done, len(pieces))
    return whole


def add_tallies(total: Tallies, later: Tallies) -> None:
    """Add later histograms to a running total, in place.

    Parameters
    ----------
    total, later
        Histograms by (board, channel).
    """
    for address, tally in later.items():
        total[address] = total[address] + tally if address in total else tally


def job_key(selection: Selection, job: Job) -> str:
    """Return a digest of all that decides a run's events.

    The fitted detector stands for its own inputs, such as the check-source runs.

    Parameters
    ----------
    selection
        The run, and the events of it that were asked for.
    job
        The work that is done on each piece.
    """
    with concerning(selection.run.path):
        states = {str(path.resolve()): path.stat() for path in selection.run.files}
    # The time of the last change as well, which a copy that keeps dates cannot set back.
    files = {path: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in states.items()}
    ranges = [(piece.events.start, piece.events.stop) for piece in selection.pieces()]
    settings = selection.options.stated(), job.detector.model_dump(mode="json"), repr(job.span)
    text = json.dumps([VERSION, files, ranges, settings], default=str)
    return hashlib.sha256(text.encode()).hexdigest()


@contextmanager
def parts_folder(outputs: Outputs, key: str) -> Iterator[Path]:
    """Yield a folder that holds the parts which this job has finished before.

    The parts of other jobs are deleted.

    Parameters
    ----------
    outputs
        The command's output folder.
    key
        The job's digest, from `job_key`.
    """
    folder = (outputs.own / f"{outputs.command}.parts-{key[:16]}").absolute()
    with concerning(outputs.folder):
        for other in outputs.own.glob(f"{outputs.command}.parts-*"):
            if other.name != folder.name:
                remove(other)
        folder.mkdir(exist_ok=True)
        if outputs.is_ours(EVENTS_NAME):
            recover_parts(outputs.folder / EVENTS_NAME, key, folder)
    try:
        yield folder
    except InputError as error:
        if error.path and Path(error.path).parent == folder:
            cause = f"{error.cause}; the finished parts are kept: make room, and run this again"
            raise InputError(cause, outputs.folder / EVENTS_NAME) from error
        raise
    finally:
        with suppress(OSError):
            folder.rmdir()
