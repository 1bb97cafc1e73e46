"""Neutron energies from time of flight as an observable."""

import numpy as np

from neutronid.model.backgrounds import COSMIC, STRAY_COUNTS, cosmic
from neutronid.model.fit_range import RangeRules
from neutronid.model.observables.base import BackgroundCounts
from neutronid.model.observables.spectrum import SpectrumObservable

_STRAY_SHARE = 5e-3
"""The prior mean of wrongly paired hits, over the counts. A judgement."""


class FlightEnergy(SpectrumObservable):
    """The energies of neutrons that were timed between two hits."""

    kind, name = "tof", "time-of-flight"
    unit, axis_label, range_option = "MeV", "Neutron energy (MeV)", "tof_band_mev"
    rules = RangeRules(range_option, unit, (1, 20), (2, 10), 0.1)
    # The scale rests on a clock and a ruler, and no amplifier can spoil it.
    fault_gain = 0.03
    is_light = False

    def backgrounds(self) -> dict[str, BackgroundCounts]:
        """Return those of any spectrum, with stray events that are even in energy."""
        flat = np.diff(self.edges) / (self.edges[-1] - self.edges[0])
        stray = cosmic((_STRAY_SHARE * self.counts.sum() + STRAY_COUNTS) * flat, 0.0)
        return super().backgrounds() | ({} if self.is_exact else {COSMIC: stray})
