"""The reduction of a growing run: warm up, fit, freeze the detector, and replay from the start."""

import math
import statistics
import time
from collections import deque
from dataclasses import dataclass, field, replace
from pathlib import Path

from neutronid.core.errors import FitError
from neutronid.core.progress import Progress
from neutronid.measurement.reduce import conclude, prepare
from neutronid.reduction.fitting.check_sources import CheckRuns
from neutronid.reduction.fitting.fit import DetectorFit
from neutronid.reduction.selection import Selection
from neutronid.reduction.spectrum.tally import Tally
from neutronid.reduction.streaming.stream import Streamed, Tallies
from neutronid.reduction.summary import Summary
from neutronid.runtime.atomic import remove
from neutronid.watching.following import Follower
from neutronid.watching.result import Rates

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
        return statistics.median(map(_events, self.fitted_on.values())) >= WARM_UP_EVENTS

    @property
    def fitted_events(self) -> int:
        """The number of events that the run had when the detector was fitted."""
        return sum(map(_events, self.fitted_on.values()))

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
        events = sum(map(_events, self.tallies.values()))
        has_grown = not self.is_frozen and events > (1 if is_over else 2) * self.fitted_events
        return has_grown or any(self._channel_has_changed(*item) for item in self.tallies.items())

    def _channel_has_changed(self, address: tuple[int, int], now: Tally) -> bool:
        """A channel that the fit hardly saw has woken, or neutrons have come where were none."""
        then, channel = self.fitted_on.get(address), self.fitted.detector.channel_at(address)
        if then is None or _events(then) < _FEW_EVENTS:
            return _events(now) >= 4 * max(_events(then) if then else 0, 25)
        if not (channel and channel.bands) or channel.bands.neutron:
            return False
        return now.neutrons >= max(4 * then.neutrons, 300, 0.01 * _events(now))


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

        Coincidences take a pass over the whole run, so they are sought only now and then, and the
        summary of such a run may lag.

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
        if not fitted.detector.needs_coincidences:
            return conclude(selection, fitted, Streamed(snapshot.tallies), progress)
        started = time.monotonic()
        if self._paired is None or is_last or started >= self._pair_at:
            parts = snapshot.follower.all_parts(selection.run, progress)
            self._paired = conclude(selection, fitted, Streamed(snapshot.tallies, parts), progress)
            self._pair_at = started + (time.monotonic() - started) / _PAIRING_SHARE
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
        events, neutrons = sum(map(_events, tallies)), sum(each.neutrons for each in tallies)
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
        paired = self._paired and self._paired.reduction
        share = paired.neutrons / paired.events if paired else neutrons / events
        return Rates(events_per_s=events / span_s, neutrons_per_s=share * events / span_s)

    def _fit(self, selection: Selection, progress: Progress) -> Snapshot:
        fitted, job = prepare(selection, self.check_runs)
        follower = earlier = self.snapshot and self.snapshot.follower
        if not (follower and follower.job.detector == job.detector):
            keeps_parts = self.keeps_parts or job.detector.needs_coincidences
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


def _events(tally: Tally) -> int:
    return int(tally.by_flags.sum())
