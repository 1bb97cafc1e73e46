"""A list of the board's charges, on an energy scale that the user knows."""

from dataclasses import dataclass, replace

import numpy as np

from neutronid.core.errors import InputError
from neutronid.core.events import Events, Waveforms
from neutronid.core.runs import Segment
from neutronid.formats.columns import Column


@dataclass(frozen=True)
class InLight:
    """A segment whose charges are given as light."""

    segment: Segment
    scale: Column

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
        batch = self.segment.read(start, stop)
        if not isinstance(batch, Events) or batch.charge is None:
            raise InputError("has no charges for --convert light_mevee")
        light_mevee = self.scale.convert(batch.charge).astype(np.float32)
        return replace(batch, charge=None, light_mevee=light_mevee)
