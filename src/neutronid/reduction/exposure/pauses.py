"""Whose the gaps in a channel's time stamps are: the source's, or the acquisition's."""

from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Bools, Floats, Ints, select_rows

KEPT_INTERVALS = 256
"""Enough to show a pattern, and few enough to cost nothing in memory."""
_NEIGHBOURS = np.array([-4, -3, -2, -1, 1, 2, 3, 4])
_MANY = 8
"""An operator stops a run a few times at most, so this many gaps have a standing cause. This is a
judgement."""
MOSTLY = 0.75
"""A run that is mostly gaps is as like a source fired by hand as an acquisition that paused. This
is a judgement."""
_TIMER_TOLERANCE = 0.02
"""A shutter or a timer repeats this well; a generator's clock does far better. This is a
judgement."""
_EDGE_INTERVALS = 7
"""Two gaps differ by a sigma of two mean intervals, since events only sample their four edges."""


@dataclass(frozen=True, eq=False)
class LongIntervals:
    """The longest intervals of a channel, in order of time."""

    number: Ints
    """How many intervals came before each."""
    end_ps: Ints
    length_ps: Floats
    beside_ps: Floats
    """The longest of the few intervals on either side, which shows the rate thereabouts."""

    @classmethod
    def of(cls, end_ps: Ints, length_ps: Floats, candidates: Ints) -> "LongIntervals":
        """Return the longest of some consecutive intervals.

        Parameters
        ----------
        end_ps, length_ps
            The end and the length of every interval.
        candidates
            The indices of those that may be among the longest.
        """
        rows = candidates[_longest(length_ps[candidates])]
        near = rows[:, None] + _NEIGHBOURS
        is_there = (near >= 0) & (near < len(length_ps))
        beside_ps = (length_ps[near * is_there] * is_there).max(axis=1)
        return cls(rows, end_ps[rows], length_ps[rows], beside_ps)

    def followed_by(self, later: "LongIntervals", intervals: int) -> "LongIntervals":
        """Return the longest intervals of this stretch and a later one together.

        Parameters
        ----------
        later
            Those of the later stretch.
        intervals
            How many intervals, long or short, come before that stretch.
        """
        both = LongIntervals(
            np.r_[self.number, later.number + intervals],
            np.r_[self.end_ps, later.end_ps],
            np.r_[self.length_ps, later.length_ps],
            np.r_[self.beside_ps, later.beside_ps],
        )
        return both.select(_longest(both.length_ps))

    def select(self, rows: Bools | Ints) -> "LongIntervals":
        """Return some of the intervals.

        Parameters
        ----------
        rows
            A mask, or their indices.
        """
        return LongIntervals(**select_rows(self, rows))


@dataclass(frozen=True)
class Pauses:
    """The gaps in which the acquisition stood still. All other gaps are the source's."""

    count: int
    duration_ps: float
    is_doubtful: bool = False
    """They recur with no pattern, so they may as well be a beam that trips."""
    periods: tuple[int, float] | None = None
    """The intervals in a pulsed source's whole periods, and their time in ps, less pauses."""


def find_pauses(
    gaps: LongIntervals, every: Pauses, mean_ps: float, rarity: float, ends_ps: tuple[int, int]
) -> Pauses:
    """Tell the pauses of the acquisition from those of the source.

    Parameters
    ----------
    gaps
        The longest of the gaps.
    every
        The number and the duration of all of them.
    mean_ps
        The mean of the other intervals.
    rarity
        The multiple of their mean that random intervals never reach in such a run.
    ends_ps
        The first time stamp and the last.
    """
    if _are_readouts(gaps):
        return every
    # Where events still trickle in, as background does between pulses, the acquisition is live.
    in_lull = gaps.length_ps < rarity * gaps.beside_ps
    alone, is_whole = gaps.select(~in_lull), len(gaps.number) == every.count
    if _is_periodic(alone, mean_ps, ends_ps, is_whole):
        off_ps = np.median(alone.length_ps)
        pauses = alone.select(alone.length_ps > 1.5 * off_ps)
        periods = _whole_periods(alone, pauses) if is_whole else None
        return Pauses(len(pauses.number), float(pauses.length_ps.sum()), periods=periods)
    if in_lull.sum() > 1:
        # Now and then no background event falls between two pulses.
        alone = alone.select(alone.length_ps > 3 * np.quantile(gaps.length_ps[in_lull], 0.9))
    if len(alone.number) > KEPT_INTERVALS / 2 and not is_whole:
        return Pauses(every.count, every.duration_ps, is_doubtful=True)
    count, paused_ps = len(alone.number), float(alone.length_ps.sum())
    are_shots = count > 2 and paused_ps > MOSTLY * (ends_ps[1] - ends_ps[0])
    return Pauses(count, paused_ps, is_doubtful=count >= _MANY or are_shots)


def _are_readouts(gaps: LongIntervals) -> bool:
    """Return whether the gaps come after equal numbers of events.

    A buffer fills after a fixed number of events; a source does so once in 1e4 runs.
    """
    between = np.diff(gaps.number)
    buffer = np.gcd.reduce(between)
    return bool(buffer >= _MANY and (len(between) - 1) * np.log10(buffer) >= 4 and len(between) > 2)


def _is_periodic(
    gaps: LongIntervals, mean_ps: float, ends_ps: tuple[int, int], is_whole: bool
) -> bool:
    """Return whether most gaps are equally long, and a whole number of periods apart."""
    if len(gaps.number) < 2:
        return False
    off_ps = np.quantile(gaps.length_ps, 0.5, method="lower")
    slack_ps = _EDGE_INTERVALS * mean_ps + _TIMER_TOLERANCE * off_ps
    ends = gaps.end_ps[np.abs(gaps.length_ps - off_ps) < slack_ps]
    if len(ends) < max(2, 0.4 * len(gaps.number)):
        return False
    if not is_whole:
        return True  # Those that were kept lie too many periods apart to show one.
    apart_ps = np.diff(ends)
    period_ps = np.quantile(apart_ps, 0.25, method="lower")
    if len(ends) == 2:
        # Any two gaps are one period apart, but then no third is due before or after them.
        outer_ps = max(ends[0] - ends_ps[0], ends_ps[1] - ends[1] + off_ps)
        return bool(outer_ps < period_ps + slack_ps)
    periods = np.maximum(np.rint(apart_ps / period_ps), 1)
    return bool(np.mean(np.abs(apart_ps / periods - period_ps) < slack_ps) > 0.6)


def _whole_periods(gaps: LongIntervals, pauses: LongIntervals) -> tuple[int, float]:
    """Return the number of intervals in a pulsed source's whole periods, and their time.

    The stamps begin and end within a pulse, so their span is no whole number of periods.
    """
    usual = gaps.select(~np.isin(gaps.number, pauses.number))
    first, last = usual.number[[0, -1]]
    paused_ps = pauses.length_ps[(pauses.number > first) & (pauses.number < last)].sum()
    return int(last - first), float(usual.end_ps[-1] - usual.end_ps[0] - paused_ps)


def _longest(length_ps: Floats) -> Ints:
    return np.sort(np.argsort(-length_ps, kind="stable")[:KEPT_INTERVALS])
