"""Which channel reads which cell, and each pulse's time on their common clock."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.core.coincidences import Columns
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Channel, Detector
from neutronid.core.detector.spectrometer import TimeOfFlight
from neutronid.core.errors import InputError
from neutronid.core.events import MEASURES, STORED_MEASURES, Events
from neutronid.core.flags import Flag

Address = tuple[int, int]
_SHARED_STAMPS = 0.3
"""If more of the pulses than this repeat a stamp, the channels share one trigger. This is a
judgement."""
_MOST_INPUTS = 4096
"""It bounds the table of which inputs may pair, at 16 MiB."""


@dataclass(frozen=True, eq=False)
class Wiring:
    """The map from a digitizer's channels to a detector's cells.

    The inputs are the cells' channels in order, and then the start, which counts as one more cell.
    """

    detector: Detector

    @classmethod
    def of(cls, detector: Detector, present: Collection[Address] = ()) -> Self:
        """Return a detector's wiring, checked, and with a name for every cell.

        Parameters
        ----------
        detector
            The detector as it was stated or fitted.
        present
            The run's (board, channel) pairs. If no cell names a channel, each reads a cell of its
            own.
        """
        settings = detector.time_of_flight or TimeOfFlight()
        cells = list(detector.cells)
        stops = [address for address in sorted(present) if address != settings.start]
        if len(cells) <= 1 and stops and not any(cell.channels for cell in cells):
            cell = next(iter(cells), Cell())
            cells = [cell.model_copy(update={"channels": (address,)}) for address in stops]
        names = Counter(cell.name for cell in cells)
        for index, cell in enumerate(cells):
            if names[cell.name] > 1 or cell.name == Cell().name:
                single = len(cell.channels) == 1 and cell.shape != "bar"
                name = label_at(cell.channels[0]) if single else f"{cell.shape} {index}"
                cells[index] = cell.model_copy(update={"name": name})
        wiring = cls(detector.model_copy(update={"cells": (*cells,), "time_of_flight": settings}))
        wiring._check()
        return wiring

    def _check(self) -> None:
        for cell in self.cells:
            if len(cell.channels) > (2 if cell.shape == "bar" else 1):
                raise InputError(
                    f"{cell.name} has {len(cell.channels)} channels in the detector file; a "
                    "cylinder takes one, as in channels = [[BOARD, CHANNEL]], and a bar two"
                )
        for address, uses in Counter(self.inputs).items():
            if uses > 1:
                label = label_at(address)
                raise InputError(f"the detector file gives {label} to two cells or ends")
        if len(self.inputs) > _MOST_INPUTS:
            raise InputError(f"the detector file is past the limit of {_MOST_INPUTS} channels")

    @property
    def cells(self) -> tuple[Cell, ...]:
        """The detector's cells."""
        return self.detector.cells

    @property
    def settings(self) -> TimeOfFlight:
        """The detector's time-of-flight settings, or the defaults."""
        return self.detector.time_of_flight or TimeOfFlight()

    @cached_property
    def inputs(self) -> list[Address]:
        """The (board, channel) of each input."""
        start = [self.settings.start] if self.settings.start else []
        return [address for cell in self.cells for address in cell.channels] + start

    @cached_property
    def cell_of(self) -> Ints:
        """The index of each input's cell."""
        sizes = [len(cell.channels) for cell in self.cells] + [bool(self.settings.start)]
        return np.repeat(np.arange(len(sizes), dtype=np.uint16), sizes)

    @cached_property
    def end_of(self) -> Ints:
        """The end that each input reads: -1 for a bar's first, 1 for its second, and else 0."""
        cell = self.cell_of
        is_first = np.diff(cell, prepend=-1) != 0
        return np.where(np.isin(cell, self.bars), np.where(is_first, -1, 1), 0)

    @property
    def bars(self) -> list[int]:
        """The indices of the cells that are read at both ends."""
        return [index for index, cell in enumerate(self.cells) if len(cell.channels) == 2]

    def with_cells(self, cells: Sequence[Cell]) -> Self:
        """Return the wiring with other cells.

        Parameters
        ----------
        cells
            All the cells, in order.
        """
        return replace(self, detector=self.detector.model_copy(update={"cells": tuple(cells)}))

    def with_offsets(self, offsets_ns: Sequence[float | None]) -> Self:
        """Return the wiring with other time offsets.

        Parameters
        ----------
        offsets_ns
            By how much each cell's hits are late, or None where that is unknown.
        """
        pairs = zip(self.cells, offsets_ns, strict=True)
        return self.with_cells([c.model_copy(update={"time_offset_ns": ns}) for c, ns in pairs])

    def has_offsets_of(self, other: "Wiring") -> bool:
        """Return whether `timed` takes the same offset out of each input as another wiring does.

        Parameters
        ----------
        other
            A wiring of the same channels.
        """
        return np.array_equal(self._offsets_ns, other._offsets_ns)

    def with_settings(self, **settings: object) -> Self:
        """Return the wiring with some time-of-flight settings changed.

        Parameters
        ----------
        **settings
            Fields of `TimeOfFlight`.
        """
        update = {"time_of_flight": self.settings.model_copy(update=settings)}
        return replace(self, detector=self.detector.model_copy(update=update))

    def columns(self, events: Events) -> Columns:
        """Return a table of the pulses in the wired channels, with the file's own stamps.

        Parameters
        ----------
        events
            Measured events of any channels.
        """
        inputs = np.full(len(events), -1, np.int16)
        for address, rows in events.by_channel().items():
            if address in self.inputs:
                inputs[rows] = self.inputs.index(address)
        no_pulse = (events.flags & Flag.NO_PULSE != 0) & (self.end_of[inputs] != 0)
        kept = (inputs >= 0) & (events.flags & Flag.MARKER == 0) & ~no_pulse
        if not kept.all():
            events, inputs = events.select(kept), inputs[kept]
        unknown = np.full(len(events), np.nan, np.float32)
        columns = {
            name: unknown if (values := getattr(events, name)) is None else values
            for name in MEASURES
        }
        time_ps = np.zeros(len(events), np.int64) if events.time_ps is None else events.time_ps
        return columns | {
            "time_ps": time_ps,
            "input": inputs.view(np.uint16),
            "event_index": events.event_index,
            "flags": events.flags,
        }

    def with_triggers(self, stamped: Columns) -> Self:
        """Return the wiring with the place in its records to which each channel's stamp points.

        Parameters
        ----------
        stamped
            A table of pulses with the file's own stamps, in their order.
        """
        if np.isnan(stamped["edge_time_ns"]).all():
            return self
        # Channels that share one stamp differ only by their waveforms, which must then be kept.
        shared = (np.diff(stamped["time_ps"]) == 0).sum() > _SHARED_STAMPS * len(stamped["input"])
        lead_ns = stamped["edge_time_ns"] - self._phase_ps(stamped["time_ps"]) / 1000
        timed = np.isfinite(lead_ns)
        channels = []
        for channel in self.detector.channels:
            if channel.trigger_ns is None and channel.address in self.inputs:
                is_own = stamped["input"] == self.inputs.index(channel.address)
                own = lead_ns[timed & (shared | is_own)]
                trigger_ns = round(float(np.median(own)), 2) if len(own) else None
                channel = channel.model_copy(update={"trigger_ns": trigger_ns})
            channels.append(channel)
        return replace(self, detector=self.detector.model_copy(update={"channels": (*channels,)}))

    def timed(self, stamped: Columns) -> Columns:
        """Return pulses with the waveform's fine time in place of the stamp, and offsets taken out.

        A record starts on a tick of the sampling clock, so the part of the stamp between ticks is
        the board's own estimate of what the waveform shows, and must not be added to it.

        Parameters
        ----------
        stamped
            A table of pulses with the file's own stamps, in their order.
        """
        inputs, stamp_ps = stamped["input"], stamped["time_ps"]
        time_ps = stamp_ps - np.rint(1000 * self._offsets_ns).astype(np.int64)[inputs]
        if np.isfinite(self._triggers_ns).any():
            fine_ps = 1000 * (stamped["edge_time_ns"] - self._triggers_ns[inputs])
            fine_ps -= self._phase_ps(stamp_ps)
            time_ps += np.rint(np.where(np.isfinite(fine_ps), fine_ps, 0)).astype(np.int64)
        kept = ("input", "event_index", "flags", *STORED_MEASURES)
        stamps = {"stamp_ps": stamp_ps} if self.settings.start else {}
        return {"time_ps": time_ps, **stamps} | {name: stamped[name] for name in kept}

    @property
    def largest_advance_ps(self) -> int:
        """The most by which `timed` can make a stamp earlier."""
        lead_ns = np.nan_to_num(self._triggers_ns) + self._offsets_ns
        return int(1000 * (lead_ns.max(initial=0) + 2 * (self.detector.sample_ns or 0) + 1))

    def _phase_ps(self, stamp_ps: Ints) -> Ints:
        return stamp_ps % max(round(1000 * (self.detector.sample_ns or 0)), 1)

    @cached_property
    def _triggers_ns(self) -> Floats:
        channels = (self.detector.channel_at(address) for address in self.inputs)
        return np.array([channel.trigger_ns if channel else None for channel in channels], float)

    @cached_property
    def _offsets_ns(self) -> Floats:
        offsets = np.array([cell.time_offset_ns or 0.0 for cell in self.cells] + [0.0])
        delays = np.array([cell.bar.delay_ns if cell.bar else 0.0 for cell in self.cells] + [0.0])
        return np.asarray(offsets[self.cell_of] + self.end_of * delays[self.cell_of] / 2)


def label_at(address: Address) -> str:
    """Return a channel's name in messages, such as ``channel 3 of board 1``.

    Parameters
    ----------
    address
        The (board, channel).
    """
    return Channel(board=address[0], channel=address[1]).label
