"""The gamma band that a planned run would have."""

from collections.abc import Mapping

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.detector.cells import Cell
from neutronid.model.emerging import gammas_behind
from neutronid.model.gamma_band.response import ENERGIES_MEV, WIDTHS, gamma_response
from neutronid.model.observables.base import Candidate, Observable
from neutronid.model.observables.companion import physical_source
from neutronid.model.observables.gamma import simulated_cells
from neutronid.model.observables.recoil import Recoil
from neutronid.physics.shield_gammas import GAMMA_ENERGIES_MEV, in_slots
from neutronid.physics.shields import Layer
from neutronid.physics.sources import SECONDARY_GAMMAS


def expected_gammas(
    neutrons: Observable, rates_per_s: Mapping[Candidate, float], layers: tuple[Layer, ...]
) -> Floats | None:
    """Return the gammas in a spectrum's bins, or None unless all its sources are from physics.

    Parameters
    ----------
    neutrons
        The spectrum, for its bins and its exposure.
    rates_per_s, layers
        What each source emits, and the stated shield.
    """
    if not isinstance(neutrons, Recoil):
        return None
    fluences = np.zeros(len(GAMMA_ENERGIES_MEV))
    for candidate, rate in rates_per_s.items():
        source, area_cm2 = physical_source(candidate), neutrons.effective_area_cm2(candidate)
        if source is None or not area_cm2:
            return None
        yields = gammas_behind(source, (layers,))[0] + in_slots(SECONDARY_GAMMAS)
        fluences += yields * rate * neutrons.expected(candidate).sum() / area_cm2
    response = gamma_response(tuple(simulated_cells(next(iter(rates_per_s)))) or (Cell(),))
    is_seen = ENERGIES_MEV[0] < GAMMA_ENERGIES_MEV
    shapes = response.lines(GAMMA_ENERGIES_MEV[is_seen], neutrons.edges, len(WIDTHS) // 2)
    return np.asarray(shapes.clip(0) @ fluences[is_seen])
