"""What is known of some events' particles, apart from their pulse shapes."""

from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.core.errors import InputError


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
