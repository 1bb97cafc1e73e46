"""Batches of events, before and after the pulse pass, and labels of their particles."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self, TypeVar

import numpy as np

from neutronid.core.arrays import Array, Bools, Floats, Ints, columns_of, select_rows
from neutronid.core.errors import InputError

Kind = TypeVar("Kind", bound="Batch")

STORED_MEASURES = ("charge", "light_mevee", "psd", "p_neutron")
"""The values of `Events` that an event list keeps."""
MEASURES = (*STORED_MEASURES, "edge_time_ns", "tof_ns")


@dataclass(frozen=True, kw_only=True, eq=False)
class Batch:
    """What every event has. Each array has a row for each event; None means unknown."""

    event_index: Ints
    """int64 position in the whole run."""
    board: Ints
    """uint16; 0 where the file does not say."""
    channel: Ints
    """uint16; 0 where the file does not say."""
    flags: Ints
    """uint16 bits of `Flag`. Readers translate the vendor's."""
    time_ps: Ints | None = None
    """int64 on the board's clock, with roll-overs undone."""
    after_loss: Bools | None = None
    """Whether the digitizer lost triggers between the channel's last event and this one."""
    extra: Mapping[str, Array] = field(default_factory=dict)
    """Further columns that were asked for, such as ``label``."""

    def __len__(self) -> int:
        return len(self.event_index)

    @property
    def marks(self) -> Ints:
        """How far through the run each event is: its time stamp, or else its number."""
        return self.event_index if self.time_ps is None else self.time_ps

    def recast(self, kind: type[Kind], **columns: Any) -> Kind:
        """Return the same events as another kind of batch, with the fields that every event has.

        Parameters
        ----------
        kind
            `Waveforms` or `Events`.
        **columns
            Its further fields.
        """
        shared = {column.name: getattr(self, column.name) for column in fields(Batch)}
        return kind(**shared | columns)

    def select(self, rows: Bools | Ints | slice) -> Self:
        """Return the same batch with only some rows.

        Parameters
        ----------
        rows
            A mask, indices or a slice.
        """
        extra = {name: values[rows] for name, values in self.extra.items()}
        return replace(self, **select_rows(self, rows), extra=extra)

    def followed_by(self, *others: Self) -> Self:
        """Return this batch and others as one. A measured value is NaN where a batch lacks it.

        Parameters
        ----------
        *others
            The batches that follow, in order.
        """
        batches = (self, *others)
        names = {name for batch in batches for name in columns_of(batch)}
        columns: dict[str, Any] = {
            name: np.concatenate([batch._column(name) for batch in batches]) for name in names
        }
        extra = {
            name: np.concatenate([batch.extra[name] for batch in batches]) for name in self.extra
        }
        return replace(self, **columns, extra=extra)

    def by_channel(self) -> dict[tuple[int, int], Ints | slice]:
        """Return the rows of each (board, channel), in order."""
        keys = self.board.astype(np.uint32) << 16 | self.channel
        if not len(keys):
            return {}
        if keys.min() == keys.max():
            return {divmod(int(keys[0]), 1 << 16): slice(None)}
        order = np.lexsort((self.channel, self.board))
        groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
        return {divmod(int(keys[rows[0]]), 1 << 16): rows for rows in groups}

    def _column(self, name: str) -> Array:
        values: Array | None = getattr(self, name)
        if values is None and name == "after_loss":
            return np.zeros(len(self), bool)
        return np.full(len(self), np.nan, np.float32) if values is None else values


@dataclass(frozen=True, kw_only=True, eq=False)
class Waveforms(Batch):
    """Raw records of one length."""

    samples: Array
    """(events, samples) in ADC codes as stored: any real dtype, baseline and polarity untouched.

    Each row is contiguous, but rows may be a strided, unaligned view of a mapped file.
    """
    sample_ns: float | None = None
    """The sample period, where the records stand alone and not as a part of a `Run`."""
    adc_bits: int | None = None
    """The digitizer's resolution, likewise."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Events(Batch):
    """Measured pulses. Values are float32, and NaN where one event could not be measured."""

    charge: Floats | None = None
    """Total-gate charge, in ADC-samples or the board's own channels."""
    light_mevee: Floats | None = None
    psd: Floats | None = None
    """Tail over total, so neutrons are the upper band."""
    p_neutron: Floats | None = None
    edge_time_ns: Floats | None = None
    """Half height of the leading edge, from the start of the record."""
    tof_ns: Floats | None = None
    """The time after a start, in a list that comes with it."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Labels:
    """Each listed event's weight in the sample of neutrons and in that of gammas.

    A plain label is a weight of 1 in one sample. Negative weights subtract a background, such as
    the accidentals under a time-of-flight peak.
    """

    event_index: Ints
    """Positions in the run. They are put in rising order, with their weights."""
    neutron: Floats
    gamma: Floats
    origin: str
    """Where they come from, to follow "labelled by" in a report."""

    def __post_init__(self) -> None:
        index, *weights = map(np.asarray, (self.event_index, self.neutron, self.gamma))
        if any(each.shape != (index.size,) or not np.isfinite(each).all() for each in weights):
            raise InputError("labels need a finite neutron and gamma weight for each event_index")
        order = np.argsort(index, kind="stable")
        if np.any(np.diff(index[order]) == 0):
            raise InputError("labels list an event_index twice")
        object.__setattr__(self, "event_index", index[order])
        for name, each in zip(("neutron", "gamma"), weights, strict=True):
            object.__setattr__(self, name, each[order].astype(np.float64))

    def weights_of(self, event_index: Ints) -> tuple[Floats, Floats]:
        """Return the neutron and gamma weights of some events, with zero for those not listed.

        Parameters
        ----------
        event_index
            The events' positions in the run.
        """
        if not len(self.event_index):
            return np.zeros(len(event_index)), np.zeros(len(event_index))
        rows = np.searchsorted(self.event_index, event_index).clip(max=len(self.event_index) - 1)
        is_listed = self.event_index[rows] == event_index
        return self.neutron[rows] * is_listed, self.gamma[rows] * is_listed
