"""Streaming a run that grows: what is new is counted, and each part is kept once it is full."""

import time
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import TypeAlias

from neutronid.core.errors import InputError
from neutronid.core.progress import Progress
from neutronid.core.runs import Run
from neutronid.formats.stored.events import EventFile, move_part, part_path
from neutronid.reduction import selection
from neutronid.reduction.selection import Piece
from neutronid.reduction.streaming.stream import Job, Streamed, stream

Key: TypeAlias = tuple[object, ...]

_CLOSED_AFTER_S = 30
"""A file that has stood still for this long is probably finished, so its last part is kept too. It
is a judgement; a wrong guess costs only time."""
_FAR_APART = 10**12
"""The gap between segments' provisional event numbers: more events than any file holds."""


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
