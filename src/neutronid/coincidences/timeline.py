"""A run's measured events in order of time, whatever files and boards they came from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from neutronid.coincidences.building.order import END_PS, Block, Stretch, joined, stretches
from neutronid.coincidences.building.wiring import Wiring
from neutronid.core.coincidences import Columns
from neutronid.core.detector.layout import Detector
from neutronid.core.errors import MissingFactError
from neutronid.core.events import Events
from neutronid.core.progress import Progress
from neutronid.formats.stored.events import EventFile
from neutronid.reduction.selection import AnyBatch, Selection
from neutronid.reduction.streaming.applying import RunSpan, apply
from neutronid.runtime.executors import map_in_order

RUN_START = RunSpan(0, END_PS)
"""For a check-source run, which has the gain of the calibration itself."""
_BLOCK_EVENTS = 1 << 16
"""The events that are read at once. Blocks that overlap in time are in memory together. This is a
judgement."""
_STRETCH_EVENTS = 1 << 19
"""The events that are paired at once, which trades memory against overhead. This is a judgement."""
_SAMPLE_EVENTS, _SAMPLE_WINDOWS = 1 << 21, 4
"""The size of the sample for fitting, and the windows of time that it is spread over. This is a
judgement."""
_ONE_START_PS = 100_000
"""Stamps as close as this are taken to be of one start. This is a judgement."""


@dataclass(frozen=True)
class _Entry:
    read: Callable[[], Events]
    events: int
    stamps_ps: tuple[int, int] | None
    has_flight_times: bool


@dataclass(frozen=True)
class Timeline:
    """A run as blocks of measured events, each with its range of time, that are read on demand."""

    entries: Sequence[_Entry]

    @classmethod
    def of_parts(cls, parts: Sequence[EventFile], threads: int | None = None) -> Self:
        """Return the timeline of a run that has been streamed.

        Parameters
        ----------
        parts
            Its stored events.
        threads
            How many may read them at once; by default one for each processor.
        """
        reads = [
            partial(part.read, start, min(start + _BLOCK_EVENTS, part.events))
            for part in parts
            for start in range(0, part.events, _BLOCK_EVENTS)
        ]
        return cls(list(map_in_order(lambda read: _entry(read(), read), reads, threads=threads)))

    @classmethod
    def of_raw(cls, selection: Selection, detector: Detector) -> Self:
        """Return the timeline of a raw run.

        A block is measured whenever it is read, which suits a run that is only sampled.

        Parameters
        ----------
        selection
            The run, and the events of it that were asked for.
        detector
            The fitted detector, which measures the pulses.
        """

        def measure(block: range) -> Events:
            first, *rest = (apply(each, detector, RUN_START) for each in selection.batches(block))
            return first.followed_by(*rest)

        entries = []
        for piece in selection.pieces():
            for start in range(0, len(piece.events), _BLOCK_EVENTS):
                block = piece.events[start : start + _BLOCK_EVENTS]
                parts = [_entry(each, partial(measure, block)) for each in selection.batches(block)]
                stamps = [stamp for part in parts for stamp in part.stamps_ps or ()]
                limits = (min(stamps), max(stamps)) if stamps else None
                entries.append(_Entry(parts[0].read, sum(p.events for p in parts), limits, False))
        return cls([entry for entry in entries if entry.events])

    @property
    def has_flight_times(self) -> bool:
        """Whether the events come with their time after a start."""
        return any(entry.has_flight_times for entry in self.entries)

    @property
    def events(self) -> int:
        """The number of events."""
        return sum(entry.events for entry in self.entries)

    @property
    def is_stamped(self) -> bool:
        """Whether there are events, and all have time stamps."""
        return bool(self.entries) and all(entry.stamps_ps for entry in self.entries)

    @property
    def is_all_sampled(self) -> bool:
        """Whether `sample` surely gives the whole run."""
        return self.events < _SAMPLE_EVENTS // 2

    def at_the_hits(self) -> Self:
        """Return the timeline with flight times added to the stamps, if those are the starts'.

        The stops of one start then share a stamp, which hits with their own stamps hardly do.
        """
        if not self.has_flight_times:
            return self
        gaps_ps = np.diff(np.sort(self.entries[0].read().marks))
        if 2 * np.sum(gaps_ps == 0) <= np.sum(gaps_ps < _ONE_START_PS):
            return self

        def read(entry: _Entry) -> Events:
            events = entry.read()
            tof_ns = events.tof_ns if events.tof_ns is not None else np.zeros(len(events))
            flight_ps = np.rint(1000 * np.nan_to_num(tof_ns)).astype(np.int64)
            return replace(events, time_ps=events.marks + flight_ps)

        return type(self)([_entry(read(each), partial(read, each)) for each in self.entries])

    @property
    def span(self) -> RunSpan:
        """The first and the last time stamp, in ps."""
        stamps = self._stamps_ps
        return RunSpan(min(first for first, _ in stamps), max(last for _, last in stamps))

    def sample(self, wiring: Wiring) -> Columns:
        """Return the pulses in some windows of time spread over the run, in order of their stamps.

        Parameters
        ----------
        wiring
            The map from channels to cells.
        """
        span, found, start_ps = self.span, [], self.span.first
        count = 1 if self.events <= _SAMPLE_EVENTS else _SAMPLE_WINDOWS
        for window in range(count):
            start_ps = max(start_ps, span.first + window * (span.last - span.first) // count)
            blocks = [
                Block(first_ps, partial(lambda read: wiring.columns(read()), entry.read))
                for entry, (first_ps, last_ps) in zip(self.entries, self._stamps_ps, strict=True)
                if last_ps >= start_ps
            ]
            stretch = next(stretches(blocks, 0, _SAMPLE_EVENTS // count, start_ps))
            found.append(stretch.events)
            if (start_ps := stretch.stop_ps) == END_PS:
                break
        return joined(found)

    def stretches(
        self, wiring: Wiring, reach_ns: float, progress: Progress, task: str
    ) -> Iterator[Stretch]:
        """Yield all pulses in order of their fine times, a stretch at a time.

        Parameters
        ----------
        wiring
            The map from channels to cells.
        reach_ns
            The longest time between two hits that must be seen together.
        progress
            Called with the task's name, the steps done and their number.
        task
            The name under which progress is shown.
        """
        done = 0

        def read(entry: _Entry) -> Columns:
            nonlocal done
            done += 1
            progress(task, done, len(self.entries))
            return wiring.timed(wiring.columns(entry.read()))

        blocks = [
            Block(first_ps - wiring.largest_advance_ps, partial(read, entry))
            for entry, (first_ps, _) in zip(self.entries, self._stamps_ps, strict=True)
        ]
        reach_ps = round(1000 * (reach_ns + 2 * wiring.settings.ends_window_ns))
        return stretches(blocks, reach_ps, _STRETCH_EVENTS)

    def as_listed(self, wiring: Wiring) -> Iterator[Columns]:
        """Yield the pulses block by block, in the order of the files.

        Parameters
        ----------
        wiring
            The map from channels to cells.
        """
        return (wiring.columns(entry.read()) for entry in self.entries)

    @property
    def _stamps_ps(self) -> list[tuple[int, int]]:
        stamps = [entry.stamps_ps for entry in self.entries if entry.stamps_ps]
        if len(stamps) < len(self.entries):
            raise MissingFactError(
                "coincidences need time stamps, and there are none; name their column with "
                "--column time_ps=NAME, or that of the time of flight with --column tof_ns=NAME"
            )
        return stamps


def _entry(batch: AnyBatch, read: Callable[[], Events]) -> _Entry:
    time_ps = batch.time_ps if len(batch) else None
    stamps = None if time_ps is None else (int(time_ps.min()), int(time_ps.max()))
    return _Entry(read, len(batch), stamps, isinstance(batch, Events) and batch.tof_ns is not None)
