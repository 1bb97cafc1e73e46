"""Takes the board's charge pedestal out of CoMPASS lists."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from neutronid.core.events import Events, Waveforms
from neutronid.core.flags import Flag
from neutronid.core.runs import Segment


@dataclass(frozen=True, eq=False)
class WithoutPedestal:
    """A list's events, less the constant that the board added to the charges of both gates.

    Parameters
    ----------
    segment
        The events as they were saved.
    pedestals
        The constant in the list's own channels, by (board, channel).
    """

    segment: Segment
    pedestals: Mapping[tuple[int, int], float]

    @property
    def events(self) -> int:
        """The number of events."""
        return self.segment.events

    def read(self, start: int, stop: int) -> Waveforms | Events:
        """Return events ``start`` up to ``stop``, with their true charge and PSD.

        Parameters
        ----------
        start, stop
            The first row and one past the last, counted from 0.
        """
        batch = self.segment.read(start, stop)
        if not isinstance(batch, Events) or batch.charge is None or batch.psd is None:
            return batch
        charge = batch.charge.copy()
        for address, rows in batch.by_channel().items():
            charge[rows] -= self.pedestals.get(address, 0.0)
        is_pulse = charge > 0
        # The tail is the difference of the two gates, so the pedestal has cancelled in it.
        psd = batch.psd * batch.charge / np.where(is_pulse, charge, np.float32(np.nan))
        flags = batch.flags | ~is_pulse * np.uint16(Flag.NO_PULSE)
        return replace(batch, charge=charge, psd=psd, flags=flags)
