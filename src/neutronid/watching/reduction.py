"""The reduction of a growing run: warm up, fit, freeze the detector, and stream what is new."""

import math
import statistics
import time
from collections import Counter, deque
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import TypeAlias

from neutronid.coincidences.multiplicity.run import with_pairs
from neutronid.core.errors import FitError, InputError
from neutronid.core.progress import Progress
from neutronid.core.runs import Run
from neutronid.formats.stored.events import EventFile, move_part, part_path
from neutronid.measurement.reduce import conclude, prepare
from neutronid.reduction import selection
from neutronid.reduction.fitting.check_sources import CheckRuns
from neutronid.reduction.fitting.fit import DetectorFit
from neutronid.reduction.selection import Piece, Selection
from neutronid.reduction.spectrum.tally import Tally
from neutronid.reduction.streaming.stream import Job, Streamed, Tallies, stream
from neutronid.reduction.summary import Summary
from neutronid.runtime.atomic import remove
from neutronid.watching.result import Rates

Key: TypeAlias = tuple[object, ...]

_CLOSED_AFTER_S = 30
"""A file that has stood still for this long is probably finished, so its last part is kept too. It
is a judgement; a wrong guess costs only time."""
_FAR_APART = 10**12
"""The gap between segments' provisional event numbers: more events than any file holds."""

WARM_UP_EVENTS = 1 << 16
"""Events in the median channel after which the detector is no longer fitted again. It is a
judgement: a fit to more would hardly change."""
_FEW_EVENTS = 1000
"""A channel fitted to fewer is fitted again once it has four times as many; a judgement."""
_RATE_SPAN_S = 10.0
"""Rates are averaged over at least this time: a judgement of steadiness against delay."""
_RATE_EVENTS = 100
"""They are also averaged over at least this many events, for a counting error of 10 %."""
_PAIRING_SHARE = 0.3
"""The largest share of the time that goes to finding coincidences; a judgement."""


@dataclass(eq=False)
class _Followed:
    """One segment."""

    offset: int
    """Until the run's end, when it is known how many events come before it."""
    folder: Path | None
    counted: int = 0
    grew_at: float = 0.0
    kept: dict[range, EventFile] = field(default_factory=dict)


@dataclass(eq=False)
class Follower:
    """The reduced events of a run so far, under one fixed detector."""

    job: Job
    folder: Path | None
    streamed: Streamed = field(default_factory=Streamed)
    _followed: dict[Key, _Followed] = field(default_factory=dict)

    def catch_up(self, run: Run, progress: Progress) -> None:
        """Reduce the events that are new, and add them to `streamed`; on failure, add none.

        Parameters
        ----------
        run
            The run as it now is on disk.
        progress
            Is told how far the work has come.
        """
        segments, new = _segments(run), Streamed()
        for key, known in self._followed.items():
            if key not in segments or len(segments[key].rows) < known.counted:
                raise InputError("has been shortened or started again; watch the new run afresh")
        for key, whole in segments.items():
            if key not in self._followed:
                folder = self.folder and self.folder / str(len(self._followed))
                # The first guess is right for one channel. Coincidences need numbers that differ.
                is_paired = self.job.detector.needs_coincidences
                offset = len(self._followed) * _FAR_APART if is_paired else whole.offset
                self._followed[key] = _Followed(offset, folder)
            new.add(self._advance(self._followed[key], whole, progress))
        total = Streamed(dict(self.streamed.tallies))
        total.add(Streamed(new.tallies))
        self.streamed = total
        for key, whole in segments.items():
            self._followed[key].counted = len(whole.rows)

    def all_parts(self, run: Run, progress: Progress) -> list[EventFile]:
        """Return files that hold every event so far, writing the parts that are not yet full.

        Parameters
        ----------
        run
            The run as it now is on disk.
        progress
            Is told how far the work has come.
        """
        parts = []
        for key, whole in _segments(run).items():
            known = self._followed[key]
            pieces = replace(whole, offset=known.offset).parts()
            self._stream([each for each in pieces if each.rows not in known.kept], known, progress)
            parts += [known.kept[piece.rows] for piece in pieces]
        return parts

    def hand_over(self, run: Run, folder: Path) -> None:
        """Move the parts that were kept to where a reduction of the run looks for them.

        Parameters
        ----------
        run
            The run as it now is on disk.
        folder
            That reduction's folder of parts.
        """
        for key, whole in _segments(run).items():
            known = self._followed[key]
            for piece in whole.parts():
                if part := known.kept.get(piece.rows):
                    target = part_path(folder, piece.events.start)
                    move_part(part.path, target, whole.offset - known.offset)

    def _advance(self, known: _Followed, whole: Piece, progress: Progress) -> Streamed:
        whole, now = replace(whole, offset=known.offset), time.monotonic()
        fresh = replace(whole, rows=whole.rows[known.counted :]).parts()
        known.grew_at = now if fresh else known.grew_at
        is_closed = now - known.grew_at > _CLOSED_AFTER_S
        due = {
            piece.rows: piece
            for piece in (whole.parts() if known.folder else ())
            if piece.rows not in known.kept
            and (is_closed or len(piece.rows) == selection.PART_EVENTS)
        }
        new = Streamed()
        for is_due, pieces in groupby(fresh, lambda piece: due.pop(piece.rows, None) is not None):
            new.add(self._stream(list(pieces), known if is_due else None, progress))
        # These were counted a little at a time, and are now done again in one piece.
        self._stream(list(due.values()), known, progress)
        return new

    def _stream(
        self, pieces: list[Piece], keeper: _Followed | None, progress: Progress
    ) -> Streamed:
        if not (keeper and keeper.folder):
            return stream(self.job, pieces, progress, "Catching up")
        starts = {piece.rows.start for piece in pieces}
        keeper.kept = {rows: part for rows, part in keeper.kept.items() if rows.start not in starts}
        for piece in pieces:
            part_path(keeper.folder, piece.events.start).unlink(missing_ok=True)
        streamed = stream(replace(self.job, folder=keeper.folder), pieces, progress, "Catching up")
        keeper.kept |= zip((piece.rows for piece in pieces), streamed.segments, strict=True)
        return streamed


def _segments(run: Run) -> dict[Key, Piece]:
    """Known by their first events, since a new file may come between those that were there."""
    found, alike, offset = dict[Key, Piece](), Counter[Key](), 0
    for segment in run.segments:
        if segment.events:
            first = segment.read(0, 1)
            time_ps = None if first.time_ps is None else int(first.time_ps[0])
            key = int(first.board[0]), int(first.channel[0]), time_ps
            alike[key] += 1
            found[*key, alike[key]] = Piece(segment, offset, range(segment.events))
            offset += segment.events
    return found


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The run up to one moment, and all that is needed to write it out."""

    selection: Selection
    fitted: DetectorFit
    follower: Follower
    tallies: Tallies
    fitted_on: Tallies
    """The run as it was when the detector was fitted."""

    @property
    def is_frozen(self) -> bool:
        """Whether the detector was fitted to enough events to be kept as the run grows."""
        return statistics.median(each.events for each in self.fitted_on.values()) >= WARM_UP_EVENTS

    @property
    def fitted_events(self) -> int:
        """The number of events that the run had when the detector was fitted."""
        return sum(tally.events for tally in self.fitted_on.values())

    @property
    def stamps_s(self) -> tuple[float, float] | None:
        """The first time stamp and the last."""
        clocks = [tally.clock for tally in self.tallies.values()]
        ends = [ps for each in clocks for ps in (each.first_ps, each.last_ps)]
        stamps = [ps / 1e12 for ps in ends if ps is not None]
        return (min(stamps), max(stamps)) if stamps else None

    def needs_fit(self, is_over: bool) -> bool:
        """Return whether the run has grown or changed enough to fit the detector again.

        Parameters
        ----------
        is_over
            Whether the run has stopped growing.
        """
        events = sum(tally.events for tally in self.tallies.values())
        has_grown = not self.is_frozen and events > (1 if is_over else 2) * self.fitted_events
        return has_grown or any(self._channel_has_changed(*item) for item in self.tallies.items())

    def _channel_has_changed(self, address: tuple[int, int], now: Tally) -> bool:
        """A channel that the fit hardly saw has woken, or neutrons have come where were none."""
        then, channel = self.fitted_on.get(address), self.fitted.detector.channel_at(address)
        if then is None or then.events < _FEW_EVENTS:
            return now.events >= 4 * max(then.events if then else 0, 25)
        if not (channel and channel.bands) or channel.bands.neutron:
            return False
        return now.neutrons >= max(4 * then.neutrons, 300, 0.01 * now.events)


@dataclass(eq=False)
class LiveReduction:
    """The reduction of a growing run, which starts again whenever its detector changes."""

    check_runs: CheckRuns | None
    folder: Path
    keeps_parts: bool = False
    """Coincidences need them in any case."""
    snapshot: Snapshot | None = None
    fits: int = 0
    _marks: deque[tuple[float, int, int]] = field(default_factory=deque)
    _paired: Summary | None = None
    _pair_at: float = -math.inf

    def update(self, selection: Selection, is_over: bool, progress: Progress) -> Snapshot:
        """Reduce the new events, fit the detector again if need be, and return the run so far.

        If this fails or is interrupted, `snapshot` stays as it was.

        Parameters
        ----------
        selection
            The run as it now is, with the options that select its events.
        is_over
            Whether the run has stopped growing.
        progress
            Is told how far the work has come.
        """
        if self.snapshot:
            follower = self.snapshot.follower
            follower.catch_up(selection.run, progress)
            tallies = follower.streamed.tallies
            self.snapshot = replace(self.snapshot, selection=selection, tallies=tallies)
        if self.snapshot is None or self.snapshot.needs_fit(is_over):
            try:
                return self._fit(selection, progress)
            except FitError:
                if self.snapshot is None:
                    raise
                self.snapshot = replace(self.snapshot, fitted_on=self.snapshot.tallies)
        return self.snapshot

    def summary(self, snapshot: Snapshot, progress: Progress, is_last: bool = False) -> Summary:
        """Return the spectra and counts of the run so far.

        Coincidences take a pass over the whole run, so they are sought only now and then, and its
        pairs, and any spectra that need them, may lag.

        Parameters
        ----------
        snapshot
            The run so far, from `update`.
        progress
            Is told how far the work has come.
        is_last
            Whether the summary must be up to date, whatever that costs.
        """
        selection, fitted = snapshot.selection, snapshot.fitted
        if not fitted.detector.may_have_pairs:
            return conclude(selection, fitted, Streamed(snapshot.tallies), progress)
        started = time.monotonic()
        if self._paired is None or is_last or started >= self._pair_at:
            parts = snapshot.follower.all_parts(selection.run, progress)
            self._paired = conclude(selection, fitted, Streamed(snapshot.tallies, parts), progress)
            self._pair_at = started + (time.monotonic() - started) / _PAIRING_SHARE
        elif not fitted.detector.needs_coincidences:
            fresh = conclude(selection, fitted, Streamed(snapshot.tallies), progress)
            return with_pairs(fresh, self._paired.reduction.measurement.pairs)
        return self._paired

    def rates(self, snapshot: Snapshot) -> Rates | None:
        """Return the recent rates of events and neutrons, or None if they are not yet known.

        Time is taken from the time stamps, or from this computer's clock if there are none.

        Parameters
        ----------
        snapshot
            The run so far, from `update`.
        """
        tallies, marks = snapshot.tallies.values(), self._marks
        stamps_s = snapshot.stamps_s
        if stamps_s and not marks:
            marks.append((stamps_s[0], 0, 0))
        now_s = stamps_s[1] if stamps_s else time.monotonic()
        events = sum(each.events for each in tallies)
        neutrons = sum(each.neutrons for each in tallies)
        if not marks or events > marks[-1][1]:
            marks.append((now_s, events, neutrons))
        old_s, old_events = now_s - _RATE_SPAN_S, events - _RATE_EVENTS
        while len(marks) > 2 and marks[1][0] <= old_s and marks[1][1] <= old_events:
            marks.popleft()
        span_s = now_s - marks[0][0]
        if span_s <= 0 or events == marks[0][1]:
            return None
        events, neutrons = events - marks[0][1], neutrons - marks[0][2]
        # The end of a bar is no neutron until it has been joined to the other.
        is_joined = snapshot.fitted.detector.needs_coincidences
        paired = self._paired.reduction if self._paired and is_joined else None
        share = paired.neutrons / paired.events if paired else neutrons / events
        return Rates(events_per_s=events / span_s, neutrons_per_s=share * events / span_s)

    def _fit(self, selection: Selection, progress: Progress) -> Snapshot:
        fitted, job = prepare(selection, self.check_runs)
        follower = earlier = self.snapshot and self.snapshot.follower
        if not (follower and follower.job.detector == job.detector):
            keeps_parts = self.keeps_parts or job.detector.may_have_pairs
            follower = Follower(job, self.folder / str(self.fits) if keeps_parts else None)
            follower.catch_up(selection.run, progress)
            self.fits += 1
            self._marks.clear()
        tallies = follower.streamed.tallies
        self.snapshot, self._paired = Snapshot(selection, fitted, follower, tallies, tallies), None
        # Only now, since an interrupt writes out the parts of whichever snapshot is in place.
        if earlier and earlier is not follower and earlier.folder:
            remove(earlier.folder)
        return self.snapshot
