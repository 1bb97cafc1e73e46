"""Live time from a channel's time stamps."""

from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.events import Events
from neutronid.core.flags import Flag
from neutronid.reduction.exposure.pauses import (
    KEPT_INTERVALS,
    MOSTLY,
    LongIntervals,
    Pauses,
    find_pauses,
)

_BINS_PER_OCTAVE = 4
"""Bins of 19 %, which is fine beside `_GAP_MARGIN`."""
_BINS = 64 * _BINS_PER_OCTAVE
_MIN_EVENTS = 20
"""Fewer intervals give a rate that is uncertain by over 22 %. This is a judgement."""
_GAP_MARGIN = 2.0
"""The rate may fall this far during a run before its long intervals are taken for gaps. This is a
judgement."""
_SPELL_ERROR = 0.25
"""Of the correction for spells, from simulated losses of 10 to 70 % in spells of any length."""
_MOST_LOST_A_FLAG = 8192
"""A CAEN board may flag only every Nth lost trigger, and this is the largest N."""


@dataclass(frozen=True)
class StampedTime:
    """What one channel's time stamps say of its live time."""

    live_s: float
    relative_error: float
    least_s: float
    """The live time if every gap was dead, and every flag stood for the most triggers it can."""
    most_s: float
    """The live time if the pauses that are in doubt were the source's."""
    pauses: int
    pauses_s: float
    source_off_s: float
    """The gaps that are the source's, and so are live."""
    lost_share: float
    """Of the triggers, by the digitizer's flags."""


@dataclass(frozen=True, eq=False)
class Clock:
    """The intervals between events, by the logarithm of their length.

    Those in which the digitizer lost triggers are only counted and summed.
    """

    first_ps: int | None
    last_ps: int | None
    intervals: Ints
    duration_ps: Floats
    longest: LongIntervals
    shortest_ps: float
    backward_steps: int
    losses: int
    losses_ps: float
    starts_after_loss: bool

    @classmethod
    def of(cls, events: Events) -> "Clock":
        """Return the intervals between a batch's events.

        Parameters
        ----------
        events
            The events of one channel, in its time order.
        """
        if events.time_ps is None:
            return cls._of_times(np.empty(0, np.int64), None)
        time_ps, after_loss = events.time_ps, events.after_loss
        if (is_marker := events.flags & Flag.MARKER != 0).any():
            time_ps = time_ps[~is_marker]
            if after_loss is not None:
                # What a marker reports came before the next pulse too.
                after_loss = np.diff(after_loss.cumsum()[~is_marker], prepend=0) > 0
        return cls._of_times(time_ps, after_loss)

    @classmethod
    def _of_times(cls, time_ps: Ints, after_loss: Bools | None) -> "Clock":
        steps_ps = np.diff(time_ps)
        forward_ps = np.maximum(steps_ps, 1).astype(np.float64)
        bins = _bins(forward_ps)
        if after_loss is not None:
            bins[after_loss[1:]] = _BINS
        intervals = np.bincount(bins, minlength=_BINS + 1)
        duration_ps = np.bincount(bins, forward_ps, minlength=_BINS + 1).astype(np.float64)
        lowest = np.count_nonzero(intervals[:_BINS][::-1].cumsum() >= KEPT_INTERVALS) - 1
        candidates = np.flatnonzero((bins >= lowest) & (bins < _BINS))
        return cls(
            first_ps=int(time_ps.min()) if len(time_ps) else None,
            last_ps=int(time_ps.max()) if len(time_ps) else None,
            intervals=intervals[:_BINS],
            duration_ps=duration_ps[:_BINS],
            longest=LongIntervals.of(time_ps[1:], forward_ps, candidates),
            shortest_ps=float(forward_ps.min(initial=np.inf)),
            backward_steps=int(np.count_nonzero(steps_ps < 0)),
            losses=int(intervals[_BINS]),
            losses_ps=float(duration_ps[_BINS]),
            starts_after_loss=after_loss is not None and bool(after_loss[:1].any()),
        )

    def __add__(self, later: "Clock") -> "Clock":
        if self.first_ps is None or self.last_ps is None:
            return later
        if later.first_ps is None or later.last_ps is None:
            return self
        between = self._of_times(
            np.array([self.last_ps, later.first_ps]), np.array([False, later.starts_after_loss])
        )
        parts, count = (self, between, later), int(self.intervals.sum()) + self.losses
        longest = self.longest.followed_by(between.longest, count)
        return Clock(
            first_ps=min(self.first_ps, later.first_ps),
            last_ps=max(self.last_ps, later.last_ps),
            intervals=np.sum([part.intervals for part in parts], axis=0),
            duration_ps=np.sum([part.duration_ps for part in parts], axis=0),
            longest=longest.followed_by(later.longest, count + 1),
            shortest_ps=min(part.shortest_ps for part in parts),
            backward_steps=sum(part.backward_steps for part in parts),
            losses=sum(part.losses for part in parts),
            losses_ps=sum(part.losses_ps for part in parts),
            starts_after_loss=self.starts_after_loss,
        )

    def stamped_time(self) -> StampedTime | None:
        """Return the time that the events would have taken with no loss, if the stamps can tell.

        Each event is followed by a dead time as long as the shortest interval. A gap is an interval
        that random arrivals at the typical rate would give once in 1e4 such runs.
        """
        count = int(self.intervals.sum())
        events = count + self.losses + 1
        if count < _MIN_EVENTS or self.backward_steps > 0.01 * events:
            return None
        if self.first_ps is None or self.last_ps is None or self.last_ps == self.first_ps:
            return None
        span_ps = self.last_ps - self.first_ps
        if self.duration_ps.sum() + self.losses_ps > 1.05 * span_ps:
            return None  # The clock was reset, so the stamps overlap.
        length_ps = self.duration_ps / np.maximum(self.intervals, 1)
        # The upper quartile, because retriggers and cascades crowd the short intervals.
        quartile_ps = length_ps[np.searchsorted(self.intervals.cumsum(), 0.75 * count)]
        rarity = float(np.log(1e4 * count))
        is_gap = length_ps > _GAP_MARGIN * rarity * quartile_ps / np.log(4)
        every = Pauses(int(self.intervals[is_gap].sum()), float(self.duration_ps[is_gap].sum()))
        busy_ps = float(self.duration_ps[~is_gap].sum() / (count - every.count))
        gaps = self.longest.select(is_gap[_bins(self.longest.length_ps)])
        pauses = find_pauses(gaps, every, busy_ps, rarity, (self.first_ps, self.last_ps))
        kept = count - pauses.count
        mean_ps = float(self.duration_ps.sum() - pauses.duration_ps) / kept
        # A pulser's shortest interval is its period, not a dead time.
        dead_ps = self.shortest_ps if self.shortest_ps < 0.5 * quartile_ps else 0.0
        spacing_ps = self._spacing_ps(mean_ps)
        lost_share = 1 - spacing_ps * (kept + self.losses) / (span_ps - pauses.duration_ps)
        s_per_ps = events * (1 - dead_ps / busy_ps) * spacing_ps / mean_ps * 1e-12
        live_s = s_per_ps * mean_ps
        if pauses.periods:
            intervals, periods_ps = pauses.periods
            live_s *= periods_ps / intervals * (events - 1) / (span_ps - pauses.duration_ps)
        error = 3 / kept + 3 * np.sqrt(self.losses / events / kept)
        most_s = live_s + pauses.is_doubtful * s_per_ps * pauses.duration_ps / kept
        # One trigger lost at the edge of a burst flags all of the wait for the source's next one.
        spells_ps = self.losses_ps - 2 * self.losses * mean_ps  # Less the usual wait at either end.
        if spells_ps > max(MOSTLY * span_ps, self.losses * rarity * mean_ps):
            most_s += self.losses_ps * 1e-12
        return StampedTime(
            live_s=live_s,
            relative_error=float(error + _SPELL_ERROR * (1 - mean_ps / spacing_ps)),
            least_s=s_per_ps * busy_ps * events / (events + _MOST_LOST_A_FLAG * self.losses),
            most_s=most_s,
            pauses=pauses.count,
            pauses_s=pauses.duration_ps * 1e-12,
            source_off_s=(every.duration_ps - pauses.duration_ps) * 1e-12,
            lost_share=max(lost_share, 0.0) if self.losses else 0.0,
        )

    def _spacing_ps(self, mean_ps: float) -> float:
        """Return the mean time between triggers, from that of the intervals in which none was lost.

        Triggers that are lost one by one leave those intervals a fair sample. A spell of loss cuts
        a wait short, so the long waits are missing from them. What the flagged intervals hold
        beyond single losses is put down to spells.
        """
        if not self.losses:
            return mean_ps
        flagged = self.losses / (self.losses + int(self.intervals.sum()))
        lost_in_each, if_single = self.losses_ps / self.losses / mean_ps - 1, 1 / (1 - flagged)
        in_spells = 1 - if_single / max(lost_in_each, if_single)
        return mean_ps / (1 - in_spells * flagged)


def _bins(length_ps: Floats) -> Ints:
    return (np.log2(length_ps, dtype=np.float32) * _BINS_PER_OCTAVE).astype(np.intp)
