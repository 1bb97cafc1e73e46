"""The events of a run that the user asked for, in fixed ranges, and a seeded sample of them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, takewhile
from typing import TypeAlias

import numpy as np

from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.events import Events, Waveforms
from neutronid.core.options.run import RunOptions
from neutronid.core.origin import RunDates
from neutronid.core.runs import Run, Segment

AnyBatch: TypeAlias = Waveforms | Events
Sample: TypeAlias = dict[tuple[int, int], list[AnyBatch]]
"""Batches by (board, channel)."""

PART_EVENTS = 1 << 18
"""The events in one stored part, which is the work that an interruption can lose. This is a
judgement."""
_BATCH_SAMPLES = 1 << 25
"""The values that are read at once: 64 MiB of 16-bit samples, which bounds a worker's memory."""
_SAMPLE_EVENTS_A_CHANNEL = 1 << 17
"""More events find a fainter band, and make the fit slower. This is a judgement."""
_SAMPLE_VALUES = 1 << 27
"""Bounds the sample's memory, whatever the number of channels and the length of the records."""
_SAMPLE_BLOCKS = 128
"""More blocks spread the sample more evenly over the run, and cost more seeks. This is a
judgement."""
_VALUES_AN_EVENT = 32
"""The room that an event's columns take beside its waveform, rounded up, in 16-bit values."""


@dataclass(frozen=True)
class Piece:
    """Some rows of one segment."""

    segment: Segment
    offset: int
    """The events of the run that come before the segment."""
    rows: range

    @property
    def events(self) -> range:
        """The numbers of its events in the whole run."""
        return range(self.offset + self.rows.start, self.offset + self.rows.stop)

    def parts(self) -> list["Piece"]:
        """Return it cut at every `PART_EVENTS` of the segment, so cuts stay put as a file grows."""
        start, stop = self.rows.start, self.rows.stop
        cuts = [start, *range(start - start % PART_EVENTS + PART_EVENTS, stop, PART_EVENTS), stop]
        return [replace(self, rows=range(a, b)) for a, b in pairwise(cuts) if a < b]


@dataclass(frozen=True)
class Reader:
    """A reader of any piece of a run. It holds none of the files, so it is cheap to send."""

    options: RunOptions
    values_an_event: int
    first_time_ps: int | None
    is_numbered: bool
    """Our own events keep the numbers that they had in the raw run."""

    def batches(self, piece: Piece) -> Iterator[AnyBatch]:
        """Yield the selected events of a piece, a bounded number at a time.

        Parameters
        ----------
        piece
            The rows to read.
        """
        ranges = _split(piece.rows, max(_BATCH_SAMPLES // self.values_an_event, 1))
        return (self._selected(self._read(piece, rows)) for rows in ranges)

    def _read(self, piece: Piece, rows: range) -> AnyBatch:
        batch = piece.segment.read(rows.start, rows.stop)
        if self.is_numbered:
            return batch
        return replace(batch, event_index=batch.event_index + piece.offset)

    def _selected(self, batch: AnyBatch) -> AnyBatch:
        if self.options.calibration and isinstance(batch, Events) and batch.charge is None:
            batch = replace(batch, charge=batch.light_mevee, light_mevee=None)
        start_s, stop_s = self.options.time_s
        wanted = np.isin(batch.channel, self.options.channel) if self.options.channel else True
        if (start_s, stop_s) != (None, None):
            if batch.time_ps is None:
                raise MissingFactError("--time-s needs time stamps, and there are none")
            time_s = (batch.time_ps - (self.first_time_ps or 0)) / 1e12
            wanted &= (time_s >= (start_s or -np.inf)) & (time_s < (stop_s or np.inf))
        return batch if np.all(wanted) else batch.select(np.flatnonzero(wanted))


@dataclass(frozen=True)
class Selection:
    """A run, with the options that choose its channels, events and times."""

    run: Run
    options: RunOptions

    @cached_property
    def span(self) -> range:
        """The numbers of the events that ``--events`` leaves."""
        start, stop = self.options.events
        if not self.run.events:
            raise InputError("holds no events")
        if (start or 0) >= self.run.events:
            raise InputError(f"--events starts at {start:,}, but there are {self.run.events:,}")
        return range(self.run.events)[start:stop]

    @property
    def dates(self) -> RunDates | None:
        """When the run was taken. Its real time is not that of a stretch of it."""
        dates = self.run.dates
        return replace(dates, real_time_s=None) if dates and self.options.selects else dates

    @property
    def reader(self) -> Reader:
        """A reader that applies this selection to any piece."""
        run = self.run
        return Reader(self.options, self._values_an_event, run.first_time_ps, bool(run.detector))

    def pieces(self) -> list[Piece]:
        """Return the pieces to stream, which depend on nothing but the run and the selection."""
        return [part for piece in self._pieces_in(self.span) for part in piece.parts()]

    def batches(self, events: range) -> Iterator[AnyBatch]:
        """Yield the selected events in a range, a bounded number at a time.

        Parameters
        ----------
        events
            The events' numbers in the run.
        """
        for piece in self._pieces_in(events):
            yield from self.reader.batches(piece)

    def sample(self) -> Sample:
        """Return blocks spread over the whole run, in their order, or all of a short run."""
        budget = _SAMPLE_VALUES // self._values_an_event
        block_events = max(min(_SAMPLE_EVENTS_A_CHANNEL, budget) // _SAMPLE_BLOCKS, 1)
        if not self.run.samples_per_event:
            block_events *= 4  # Lists are cheap, and more events find a fainter band.
        blocks = _split(self.span, block_events)
        found: dict[tuple[int, int], dict[int, AnyBatch]] = defaultdict(dict)
        waiting, held, taken = self._block_order(blocks), 0, 0

        def lacking() -> int:
            return min(budget, _SAMPLE_BLOCKS * block_events * max(len(found), 1)) - held

        while taken < len(waiting) and lacking() > 0:
            # As many as are likely to be needed are read in the file's order, in which each of
            # its compressed blocks is decoded once.
            count = -(-lacking() * (taken + 1) // (held + block_events))
            turn = waiting[taken : taken + min(count, _SAMPLE_BLOCKS + 16 * taken)]
            in_order = sorted(turn, key=lambda block: block.start)
            read = {block: list(self._by_channel(block)) for block in in_order}
            for block in takewhile(lambda _: lacking() > 0, turn):
                for address, kept in read[block]:
                    found[address][int(kept.event_index[0])] = kept
                    held += len(kept)
                taken += 1
        if not held:
            raise InputError("no event is left by --channel, --events and --time-s")
        return {
            address: [batches[index] for index in sorted(batches)]
            for address, batches in sorted(found.items())
        }

    def _by_channel(self, events: range) -> Iterator[tuple[tuple[int, int], AnyBatch]]:
        for batch in self.batches(events):
            for address, rows in batch.by_channel().items():
                # A copy, so that the file's mapping is let go.
                yield address, batch.select(np.arange(len(batch))[rows])

    def _block_order(self, blocks: list[range]) -> list[range]:
        """Return the ends of every segment, so that no file is missed, then the rest shuffled."""
        ends = np.array([*self._offsets, *(np.array(self._offsets[1:]) - 1), self.span.stop - 1])
        ends = np.unique(ends.clip(self.span.start, self.span.stop - 1) - self.span.start)
        ends = ends[np.linspace(0, len(ends) - 1, min(len(ends), _SAMPLE_BLOCKS // 2)).astype(int)]
        shuffled = np.random.default_rng(0).permutation(len(blocks))
        return [blocks[i] for i in dict.fromkeys([*(ends // len(blocks[0])), *shuffled])]

    @cached_property
    def _offsets(self) -> list[int]:
        sizes = [segment.events for segment in self.run.segments]
        return [int(offset) for offset in np.cumsum([0, *sizes[:-1]])]

    @property
    def _values_an_event(self) -> int:
        return (self.run.samples_per_event or 0) + _VALUES_AN_EVENT

    def _pieces_in(self, events: range) -> Iterator[Piece]:
        for at in range(bisect_right(self._offsets, events.start) - 1, len(self._offsets)):
            segment, offset = self.run.segments[at], self._offsets[at]
            if offset >= events.stop:
                return
            if rows := range(segment.events)[max(events.start - offset, 0) : events.stop - offset]:
                yield Piece(segment, offset, rows)


def _split(events: range, size: int) -> list[range]:
    return [events[start : start + size] for start in range(0, len(events), size)]
