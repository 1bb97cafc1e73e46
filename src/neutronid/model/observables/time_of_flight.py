"""Neutron energies from time of flight as an observable."""

from functools import lru_cache

import numpy as np

from neutronid.banks.simulated.cache import cached, model_key
from neutronid.core.arrays import Floats
from neutronid.core.binning import rebinned
from neutronid.core.detector.spectrometer import Spectrometer
from neutronid.model.backgrounds import COSMIC, STRAY_COUNTS, cosmic
from neutronid.model.fit_range import RangeRules
from neutronid.model.observables.base import BackgroundCounts
from neutronid.model.observables.spectrum import SpectrumObservable
from neutronid.physics.kinematics import bounds_cm

_STRAY_SHARE = 5e-3
"""The prior mean of wrongly paired hits, over the counts. A judgement."""
_FISSION_CHANCE = 0.5
"""The prior mean of fission pairs over those of pure Cf-252, which is about plutonium's."""
_USUAL_DISTANCE_CM = 50.0
"""Where none is stated. The pairs' spectrum changes slowly with it."""


class FlightEnergy(SpectrumObservable):
    """The energies of neutrons that were timed between two hits."""

    kind, name = "tof", "time-of-flight"
    unit, axis_label, range_option = "MeV", "Neutron energy (MeV)", "tof_band_mev"
    rules = RangeRules(range_option, unit, (1, 20), (2, 10), 0.1)
    # The scale rests on a clock and a ruler, and no amplifier can spoil it.
    fault_gain = 0.03
    is_light = False

    def backgrounds(self) -> dict[str, BackgroundCounts]:
        """Return those of any spectrum, with fission pairs and stray events even in energy."""
        flat = np.diff(self.edges) / (self.edges[-1] - self.edges[0])
        stray = cosmic((_STRAY_SHARE * self.counts.sum() + STRAY_COUNTS) * flat, 0.0)
        if self.is_exact:
            return super().backgrounds()
        return super().backgrounds() | {COSMIC: stray} | self._fission_pairs()

    def _fission_pairs(self) -> dict[str, BackgroundCounts]:
        """Two neutrons of one fission pass for a double scatter, mostly of too high an energy.

        They are a background of free strength, since the coincidences already weigh their number.
        """
        spectrometer = self.spectrum.spectrometer
        if not (spectrometer and spectrometer.kind == "double_scatter"):
            return {}
        fine = _pair_shares(spectrometer, self.run.distance_cm or _USUAL_DISTANCE_CM)
        shares = rebinned(fine["shares"], fine["edges"], self.edges).clip(0)
        return {"fission pairs": BackgroundCounts(_FISSION_CHANCE * self.counts.sum() * shares)}


@lru_cache(maxsize=4)
def _pair_shares(spectrometer: Spectrometer, distance_cm: float) -> dict[str, Floats]:
    cells = spectrometer.cells
    low_cm, high_cm = bounds_cm(cells)
    source_cm = np.array(
        cells[0].source_cm or [*(low_cm + high_cm)[:2] / 2, low_cm[2] - distance_cm]
    )

    def simulate() -> dict[str, Floats]:
        from neutronid.banks.simulated.flight_response import EDGES_MEV, fission_pairs

        return {"edges": EDGES_MEV, "shares": fission_pairs(spectrometer, source_cm)}

    return cached(model_key(cells, (), f"{source_cm} {spectrometer.model_dump_json()}"), simulate)
