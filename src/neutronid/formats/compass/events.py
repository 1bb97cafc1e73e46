"""What the fields of a CoMPASS event mean, in whichever kind of file they are stored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neutronid.core.arrays import Array, Bools, Floats
from neutronid.core.events import Events, Waveforms
from neutronid.core.flags import Flag
from neutronid.core.runs import Segment

FAKE = 0x380008
GATE_SATURATED = 0x80
INPUT_SATURATED = 0x400
PILE_UP = 0x8000
FINE_TIME = 0x4000
AFTER_LOSS = 0x1 | 0x10 | 0x20 | 0x40
"""Before this event came dead time, a full memory, a lost trigger, or the Nth lost trigger."""

FIELDS = {
    "board": "board",
    "channel": "channel",
    "timetag": "time_ps",
    "timestamp": "time_ps",
    "energy": "long",
    "calibenergy": "calibrated",
    "energyshort": "short",
    "flags": "flags",
}
"""CoMPASS's names for columns and branches, as `key_of` gives them, to ours."""
REQUIRED = {"board", "channel", "time_ps", "flags"}


@dataclass(frozen=True)
class ListFile:
    """One file's events."""

    format: str
    segments: tuple[Segment, ...]
    samples_per_event: int
    warnings: tuple[str, ...] = ()
    has_stamps: bool = True
    """If not, the time stamps of its segments are placeholders."""

    @property
    def events(self) -> int:
        """The number of events."""
        return sum(segment.events for segment in self.segments)


@dataclass(frozen=True, eq=False)
class WithoutStamps:
    """A segment whose time stamps are left out."""

    segment: Segment

    @property
    def events(self) -> int:
        """The number of events."""
        return self.segment.events

    def read(self, start: int, stop: int) -> Waveforms | Events:
        """Return the events from ``start`` up to ``stop``.

        Parameters
        ----------
        start, stop
            The first row and one past the last, counted from 0.
        """
        return replace(self.segment.read(start, stop), time_ps=None)


def tail_over_total(long: Array, short: Array) -> Floats:
    """Return the PSD value (long - short) / long, which is NaN where there is no charge.

    Parameters
    ----------
    long, short
        The charges in the two gates.
    """
    total = np.where(long > 0, long.astype(np.float32), np.float32(np.nan))
    return np.asarray((total - short.astype(np.float32)) / total)


def plausible(fields: Mapping[str, Array] | Array) -> Bools:
    """Return which events up to 32 boards of 128 channels could have written. All zeros are none.

    Parameters
    ----------
    fields
        The events' fields, by our names.
    """
    time_ps, flags = fields["time_ps"].astype(np.int64), fields["flags"]
    return np.asarray(
        (fields["board"] >> 5 | fields["channel"] >> 7 == 0)
        & (flags >> 24 == 0)
        & ((time_ps > 0) | ((time_ps == 0) & (flags != 0)))
    )


def to_batch(fields: Mapping[str, Array], samples: Array | None, start: int) -> Waveforms | Events:
    """Return CoMPASS's events as a batch, with its flags translated to ours.

    Parameters
    ----------
    fields
        The events' fields, by our names.
    samples
        ADC codes of shape (events, samples), or None.
    start
        The number of the first event in its segment.
    """
    vendor_flags = np.ascontiguousarray(fields["flags"])
    # The board's own gate can overflow on a pulse whose waveform is whole.
    clipped = INPUT_SATURATED | (GATE_SATURATED if samples is None else 0)
    flags = np.zeros(len(vendor_flags), np.uint16)
    for mask, flag in ((FAKE, Flag.MARKER), (clipped, Flag.CLIPPED), (PILE_UP, Flag.PILE_UP)):
        flags |= (vendor_flags & mask != 0) * np.uint16(flag)
    common: dict[str, Any] = {
        "event_index": np.arange(start, start + len(flags), dtype=np.int64),
        "board": fields["board"].astype(np.uint16),
        "channel": fields["channel"].astype(np.uint16),
        "time_ps": fields["time_ps"].astype(np.int64),
        "after_loss": vendor_flags & AFTER_LOSS != 0,
    }
    if samples is not None:
        return Waveforms(**common, flags=flags, samples=samples)
    long = fields.get("long", fields.get("calibrated"))
    if long is None:
        return Events(**common, flags=flags)
    with np.errstate(over="ignore", invalid="ignore"):
        charge = long.astype(np.float32)
    flags |= ~((charge > 0) & (charge < np.inf)) * np.uint16(Flag.NO_PULSE)
    has_gates = "long" in fields and "short" in fields
    psd = tail_over_total(charge, fields["short"]) if has_gates else None
    return Events(**common, flags=flags, charge=charge, psd=psd)
