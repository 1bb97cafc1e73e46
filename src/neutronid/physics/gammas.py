"""The compiled Monte Carlo of gammas: Compton scattering, pair production and electron escape.

A gamma under 20 keV is absorbed at its next collision. Bremsstrahlung is left out, and a positron
annihilates where it was made unless it leaves the cell.
"""

import math

import numpy as np
from numpy.random import Generator

from neutronid.core.arrays import Floats, Ints
from neutronid.physics import tracking
from neutronid.physics.neutrons import LIGHT_SPEED_CM_NS
from neutronid.physics.tracking import Vector, add_hit, along, chord, deflected, unit_and_length
from neutronid.runtime.compiled import compiled, inlined

ELECTRON_MEV = 0.510999
ELECTRON_RADIUS_CM = 2.81794e-13
"""The classical radius; it and the mass above are CODATA's values."""
ABSORBED_BELOW_MEV = 0.02
"""About where the photoelectric effect overtakes Compton scattering in carbon."""
PAIR_MEV = np.array([2 * ELECTRON_MEV, 1.25, 1.5, 2, 3, 4, 5, 6, 8, 10, 15, 20])
CARBON_PAIR_CM2 = 1e-27 * np.array(
    [0, 0.287, 1.594, 6.356, 18.44, 30.54, 41.63, 51.79, 69.28, 83.88, 111.5, 131.9]
)
"""Pair production in the fields of the nucleus and the electrons, from the EPICS2017 library."""
HYDROGEN_PAIR_SHARE = 0.033
"""Hydrogen's cross section over carbon's, which that library gives as 0.030 to 0.038 at 3-8 MeV."""


@inlined
def _klein_nishina_cm2(energy_mev: float) -> float:
    k = energy_mev / ELECTRON_MEV
    logarithm = math.log1p(2 * k)
    first = (1 + k) / k**2 * (2 * (1 + k) / (1 + 2 * k) - logarithm / k)
    second = logarithm / (2 * k) - (1 + 3 * k) / (1 + 2 * k) ** 2
    return 2 * math.pi * ELECTRON_RADIUS_CM**2 * (first + second)


@inlined
def _carbon_pair_cm2(energy_mev: float) -> float:
    # Numba's np.interp would allocate arrays at each call.
    if energy_mev <= PAIR_MEV[0]:
        return 0.0
    above = min(int(np.searchsorted(PAIR_MEV, energy_mev)), len(PAIR_MEV) - 1)
    part = (energy_mev - PAIR_MEV[above - 1]) / (PAIR_MEV[above] - PAIR_MEV[above - 1])
    return float(CARBON_PAIR_CM2[above - 1] * (1 - part) + CARBON_PAIR_CM2[above] * part)


@inlined
def compton_scatter(energy_mev: float, rng: Generator) -> tuple[float, float]:
    """Draw one Compton scatter from the Klein-Nishina distribution, by rejection.

    Parameters
    ----------
    energy_mev
        The energy of the incident gamma.
    rng
        The source of random numbers.

    Returns
    -------
    kept
        The share of its energy that the gamma keeps.
    cosine
        The cosine of its deflection.
    """
    k = energy_mev / ELECTRON_MEV
    logarithm = math.log1p(2 * k)
    while True:
        kept = math.exp(-logarithm * rng.random())  # from 1/x, which bounds Klein and Nishina's law
        cosine = 1 - (1 / kept - 1) / k
        if 2 * rng.random() < 1 + kept**2 - kept * (1 - cosine**2):
            return kept, cosine


@inlined
def _kept_share(
    solids: Floats, cell: int, density_g_cm3: float, mev: float, place: Vector, heading: Vector
) -> float:
    """Return the share of its energy that an electron leaves in a cell, along a straight track."""
    if mev <= 0.05:
        return 1.0
    # The range of Katz and Penfold, Rev. Mod. Phys. 24 (1952) 28.
    range_cm = 0.412 * mev ** (1.265 - 0.0954 * math.log(mev)) / density_g_cm3
    return min(chord(solids, cell, place, heading)[1] / range_cm, 1.0)


@compiled
def follow_gammas(
    starts: Floats,
    solids: Floats,
    crossings: Floats,
    materials: Floats,
    rng: Generator,
    keys: Ints,
    hits: Floats,
) -> int:
    """Transport gammas through the cells, and return the number of hits recorded.

    Parameters
    ----------
    starts
        Energy in MeV, position in cm and unit direction of each particle, (7, histories).
    solids
        The cells' geometry, (cells, 10), as `tracking` describes it.
    crossings
        Working space, (cells, 3).
    materials
        Hydrogen and carbon atoms per cm3, and density in g/cm3, (cells, 3).
    rng
        The source of random numbers.
    keys
        Receives the history and the cell of each hit, (rows, 2).
    hits
        Receives the sums of each hit, (rows, 7), in the columns that `tracking` names.
    """
    rows = count = 0
    for history in range(starts.shape[1]):
        energy, place, direction = tracking.start_of(starts, history)
        time_ns = beyond = 0.0
        # The second photon of an annihilation, which waits until the first is gone.
        is_waiting, twin = False, (place, direction, time_ns)
        while energy > 0 or is_waiting:
            if energy == 0:
                place, direction, time_ns = twin
                energy, beyond, is_waiting = ELECTRON_MEV, 0.0, False
            if beyond == 0:
                count = tracking.find_crossings(solids, place, direction, crossings)
            cell, enters, leaves = tracking.next_solid(crossings, count, beyond)
            if cell < 0:
                energy = 0.0
                continue
            hydrogen, carbon, density = materials[cell, 0], materials[cell, 1], materials[cell, 2]
            pairs_per_cm = (carbon + HYDROGEN_PAIR_SHARE * hydrogen) * _carbon_pair_cm2(energy)
            per_cm = pairs_per_cm + (hydrogen + 6 * carbon) * _klein_nishina_cm2(energy)
            distance = enters + rng.standard_exponential() / per_cm
            if distance >= leaves:
                beyond = leaves
                continue
            place, beyond = along(place, direction, distance), 0.0
            time_ns += distance / LIGHT_SPEED_CM_NS

            if pairs_per_cm > 0 and rng.random() * per_cm < pairs_per_cm:
                # The two share the energy about evenly, and go on in the gamma's direction.
                electron = (energy - 2 * ELECTRON_MEV) * rng.random()
                positron = energy - 2 * ELECTRON_MEV - electron
                stopped = _kept_share(solids, cell, density, positron, place, direction)
                light = electron * _kept_share(solids, cell, density, electron, place, direction)
                light += positron * stopped
                direction = deflected(direction, 2 * rng.random() - 1, rng)
                is_waiting = stopped == 1
                twin = place, along((0.0, 0.0, 0.0), direction, -1.0), time_ns
                energy = ELECTRON_MEV if is_waiting else 0.0
            else:
                is_absorbed = energy <= ABSORBED_BELOW_MEV
                kept, cosine = (0.0, 1.0) if is_absorbed else compton_scatter(energy, rng)
                scattered = deflected(direction, cosine, rng)
                heading, _ = unit_and_length(along(direction, scattered, -kept))
                light = energy * (1 - kept)
                light *= _kept_share(solids, cell, density, light, place, heading)
                energy, direction = energy * kept, scattered
            if light > 0:
                deposit = light, light, 0.0
                rows = add_hit(keys, hits, rows, (history, cell), deposit, time_ns, place)
    return rows
