"""WaveDump's trigger time tag: a short counter that rolls over every few seconds."""

from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Array, Ints
from neutronid.core.options.read import ReadOptions
from neutronid.formats.columns import conversion_for

_USUAL_TICK_PS, _X742_TICK_PS = 8000, 8500
"""The tag counts at 125 MHz on most CAEN boards, and in steps of 8.5 ns on the x742."""


@dataclass(frozen=True)
class Clock:
    """The width and the tick of a board's trigger time tag."""

    bits: int
    """Those above, such as the roll-over flag, are ignored."""
    tick_ps: int

    def counts(self, tags: Array) -> Ints:
        """Return the ticks since the last roll-over.

        Parameters
        ----------
        tags
            The raw time tags, in the order of the events.
        """
        return tags.astype(np.int64) & ((1 << self.bits) - 1)

    def roll_overs(self, tags: Array) -> Ints:
        """Return the places of the events that follow a roll-over.

        Parameters
        ----------
        tags
            The raw time tags, in the order of the events.
        """
        return np.flatnonzero(np.diff(self.counts(tags)) < 0) + 1

    def time_ps(self, tags: Array, earlier_roll_overs: int = 0) -> Ints:
        """Return the time stamps with the roll-overs undone.

        Parameters
        ----------
        tags
            The raw time tags, in the order of the events.
        earlier_roll_overs
            How many came before the first of these events.
        """
        turns = np.zeros(len(tags), np.int64)
        turns[self.roll_overs(tags)] = 1
        ticks = self.counts(tags) + ((np.cumsum(turns) + earlier_roll_overs) << self.bits)
        return ticks * self.tick_ps


def stated_tick_ps(options: ReadOptions) -> int | None:
    """Return the length of a tick that the user gave as a conversion of ``time_ps``, or None.

    Parameters
    ----------
    options
        What the user said about how to read it.
    """
    way = conversion_for("time_ps", options)
    return max(round(way.scale), 1) if way else None


def clock_of(options: ReadOptions, *, x742: bool, group_tag: bool) -> Clock:
    """Return the clock of a WaveDump file.

    Parameters
    ----------
    options
        What the user said about how to read it.
    x742
        Whether the board is an x742.
    group_tag
        Whether the tag is that of an x742's group, which has 30 bits.
    """
    usual_ps = _X742_TICK_PS if x742 else _USUAL_TICK_PS
    return Clock(30 if group_tag else 31, stated_tick_ps(options) or usual_ps)
