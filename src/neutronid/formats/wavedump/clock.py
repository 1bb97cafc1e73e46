"""WaveDump's trigger time tag: a short counter that rolls over every few seconds."""

from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Array, Ints
from neutronid.core.runs import ReadOptions
from neutronid.formats.columns import conversion_for

_USUAL_TICK_PS, _X742_TICK_PS = 8000, 8500


@dataclass(frozen=True)
class Clock:
    bits: int
    """Those above, such as the roll-over flag, are ignored."""
    tick_ps: int

    def counts(self, tags: Array) -> Ints:
        return tags.astype(np.int64) & ((1 << self.bits) - 1)

    def roll_overs(self, tags: Array) -> Ints:
        """The places of the events that follow one."""
        return np.flatnonzero(np.diff(self.counts(tags)) < 0) + 1

    def time_ps(self, tags: Array, earlier_roll_overs: int = 0) -> Ints:
        turns = np.zeros(len(tags), np.int64)
        turns[self.roll_overs(tags)] = 1
        ticks = self.counts(tags) + ((np.cumsum(turns) + earlier_roll_overs) << self.bits)
        return ticks * self.tick_ps


def stated_tick_ps(options: ReadOptions) -> int | None:
    way = conversion_for("time_ps", options)
    return max(round(way.scale), 1) if way else None


def clock_of(options: ReadOptions, *, x742: bool, group_tag: bool) -> Clock:
    usual_ps = _X742_TICK_PS if x742 else _USUAL_TICK_PS
    return Clock(30 if group_tag else 31, stated_tick_ps(options) or usual_ps)
