"""The compiled Monte Carlo of gammas: Compton scattering, many times over, and electron escape.

Pair production is left out, and a gamma under 20 keV is absorbed at its next collision.
"""

import math

from numpy.random import Generator

from neutronid.core.arrays import Floats, Ints
from neutronid.physics import tracking
from neutronid.physics.neutrons import LIGHT_SPEED_CM_NS
from neutronid.physics.tracking import add_hit, along, chord, deflected, unit_and_length
from neutronid.runtime.compiled import compiled, inlined

ELECTRON_MEV = 0.510999
_ELECTRON_RADIUS_CM = 2.81794e-13
"""The classical radius; it and the mass above are CODATA's values."""
_ABSORBED_BELOW_MEV = 0.02
"""About where the photoelectric effect overtakes Compton scattering in carbon."""


@inlined
def _klein_nishina_cm2(energy_mev: float) -> float:
    k = energy_mev / ELECTRON_MEV
    logarithm = math.log1p(2 * k)
    first = (1 + k) / k**2 * (2 * (1 + k) / (1 + 2 * k) - logarithm / k)
    second = logarithm / (2 * k) - (1 + 3 * k) / (1 + 2 * k) ** 2
    return 2 * math.pi * _ELECTRON_RADIUS_CM**2 * (first + second)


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


@compiled
def follow_gammas(
    starts: Floats, solids: Floats, materials: Floats, rng: Generator, keys: Ints, hits: Floats
) -> int:
    """Transport gammas through the cells, and return the number of hits recorded.

    Parameters
    ----------
    starts
        Energy in MeV, position in cm and unit direction of each particle, (7, histories).
    solids
        The cells' geometry, (cells, 10), as `tracking` describes it.
    materials
        Hydrogen and carbon atoms per cm3, and density in g/cm3, (cells, 3).
    rng
        The source of random numbers.
    keys
        Receives the history and the cell of each hit, (rows, 2).
    hits
        Receives the sums of each hit, (rows, 7), in the columns that `tracking` names.
    """
    rows = 0
    for history in range(starts.shape[1]):
        energy, place, direction = tracking.start_of(starts, history)
        time_ns = beyond = 0.0
        while energy > 0:
            cell, enters, leaves = tracking.next_solid(solids, place, direction, beyond)
            if cell < 0:
                break
            per_cm = (materials[cell, 0] + 6 * materials[cell, 1]) * _klein_nishina_cm2(energy)
            distance = enters + rng.standard_exponential() / per_cm
            if distance >= leaves:
                beyond = leaves
                continue
            place, beyond = along(place, direction, distance), 0.0
            time_ns += distance / LIGHT_SPEED_CM_NS

            is_absorbed = energy <= _ABSORBED_BELOW_MEV
            kept, cosine = (0.0, 1.0) if is_absorbed else compton_scatter(energy, rng)
            scattered = deflected(direction, cosine, rng)
            heading, _ = unit_and_length(along(direction, scattered, -kept))
            light = energy * (1 - kept)
            if light > 0.05:
                # The range of Katz and Penfold, Rev. Mod. Phys. 24 (1952) 28.
                range_cm = 0.412 * light ** (1.265 - 0.0954 * math.log(light)) / materials[cell, 2]
                light *= min(chord(solids, cell, place, heading)[1] / range_cm, 1.0)
            if light > 0:
                deposit = light, light, 0.0
                rows = add_hit(keys, hits, rows, (history, cell), deposit, time_ns, place)
            energy, direction = energy * kept, scattered
    return rows
