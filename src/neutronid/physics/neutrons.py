"""The compiled Monte Carlo of fast neutrons in hydrogen and carbon.

Kinematics are classical, which is exact for the energy of a recoil proton; flight times are
relativistic. Masses are in neutron masses, and a velocity is such that E = m v^2 in MeV.
A deposit is (light, energy, ionisation x light), and `along` adds two of them.
"""

import math

from numpy.random import Generator

from neutronid.core.arrays import Floats, Ints
from neutronid.physics import cross_sections as xs
from neutronid.physics import tracking
from neutronid.physics.light_tables import ALPHA, DEUTERON, HEAVY_ION, NODES_PER_ROOT_MEV, PROTON
from neutronid.physics.tracking import Vector, add_hit, along, chord, deflected, unit_and_length
from neutronid.runtime.compiled import compiled, inlined

NEUTRON_MEV = 939.565
"""The neutron's mass (CODATA)."""
LIGHT_SPEED_CM_NS = 29.9792458
_CUT_OFF_MEV = 0.01
"""Slower neutrons are dropped: their recoils give about 1 keVee, far below any threshold."""
_CARBON, _ALPHA, _BERYLLIUM_8 = 11.898, 3.968, 7.936
"""The masses of C-12, He-4 and Be-8, in neutron masses."""
_ZERO = (0.0, 0.0, 0.0)
# A proton's range in a hydrocarbon is 0.00192 E^1.8 g/cm2 (the Bragg-Kleeman rule).
_RANGE_G_CM2, _RANGE_POWER = 0.00192, 1.8
_EVEN_STEPS = 0.7548776662466927, 0.5698402909980532
"""Inverse powers of the plastic number, whose multiples cover the unit square evenly."""


@inlined
def _light(table: Floats, kind: int, energy: float) -> float:
    place = min(math.sqrt(energy) * NODES_PER_ROOT_MEV, table.shape[1] - 1.001)
    node = int(place)
    return float(table[kind, node] + (place - node) * (table[kind, node + 1] - table[kind, node]))


@inlined
def _deposit(light: float, energy: float) -> Vector:
    """Return a deposit, whose ionisation runs from 0 to 1 with the quenching.

    Ionisation sets the share of slow light in simulated pulses. Its form, and the 7 in it, are a
    model and no measurement.
    """
    if light <= 0:
        return 0.0, energy, 0.0
    quenching = max(energy / light - 1, 0.0)
    return light, energy, light * quenching / math.sqrt(quenching**2 + 7)


@inlined
def _stopped(table: Floats, kind: int, mass: float, velocity: Vector) -> Vector:
    energy = mass * (velocity[0] ** 2 + velocity[1] ** 2 + velocity[2] ** 2)
    return _deposit(_light(table, kind, energy), energy)


@inlined
def _split(
    velocity: Vector, light_mass: float, heavy_mass: float, released: float, direction: Vector
) -> tuple[Vector, Vector]:
    """Return the velocities of two fragments, the lighter of which leaves in ``direction``."""
    speed = math.sqrt(max(released, 0.0) * heavy_mass / (light_mass * (light_mass + heavy_mass)))
    recoil = -speed * light_mass / heavy_mass
    return along(velocity, direction, speed), along(velocity, direction, recoil)


@inlined
def _isotropic(rng: Generator) -> Vector:
    return deflected((0.0, 0.0, 1.0), 2 * rng.random() - 1, rng)


@inlined
def _cosine(cosines: Floats, table: int, node: int, uniform: float) -> float:
    place = uniform * xs.QUANTILES
    low, high = cosines[table, node, int(place)], cosines[table, node, int(place) + 1]
    return float(low + (place - int(place)) * (high - low))


@inlined
def _three_alphas(
    table: Floats, alpha: Vector, beryllium: Vector, excitation: float, rng: Generator
) -> Vector:
    """Return the deposit of an alpha and of the two that Be-8 decays to (Q = 0.092 MeV)."""
    second, third = _split(beryllium, _ALPHA, _ALPHA, 0.092 + excitation, _isotropic(rng))
    deposit = _ZERO
    for velocity in (alpha, second, third):
        deposit = along(deposit, _stopped(table, ALPHA, _ALPHA, velocity), 1.0)
    return deposit


@inlined
def _on_carbon(
    table: Floats,
    reaction: int,
    q_mev: float,
    incident: Vector,
    energy: float,
    outgoing: Vector,
    rng: Generator,
) -> tuple[Vector, Vector, Vector]:
    """Return the velocities of the neutron and a proton (zero if absent) and the ions' deposit."""
    centre = along(_ZERO, incident, math.sqrt(energy) / (1 + _CARBON))
    released = energy * _CARBON / (1 + _CARBON) + q_mev
    mass = 1.0
    if reaction == xs.ALPHA_OUT or reaction == xs.BREAK_UP:
        mass = _ALPHA
    elif reaction == xs.DEUTERON_OUT:
        mass = 2.0
    kept = rng.random() * released if reaction == xs.KNOCK_OUT else 0.0
    first, rest = _split(centre, mass, 1 + _CARBON - mass, released - kept, outgoing)
    residue = _stopped(table, HEAVY_ION, 1 + _CARBON - mass, rest)

    if reaction <= xs.FIRST_LEVEL:  # the level's gamma is taken to escape
        return first, _ZERO, residue
    if reaction == xs.PROTON_OUT:
        return _ZERO, first, residue
    if reaction == xs.KNOCK_OUT:
        proton, boron = _split(rest, 1.0, _CARBON - 1, kept, _isotropic(rng))
        return first, proton, _stopped(table, HEAVY_ION, _CARBON - 1, boron)
    if reaction == xs.ALPHA_OUT or reaction == xs.DEUTERON_OUT:
        kind = ALPHA if reaction == xs.ALPHA_OUT else DEUTERON
        return _ZERO, _ZERO, along(residue, _stopped(table, kind, mass, first), 1.0)
    if reaction == xs.BREAK_UP:
        # The 2.429 MeV level of Be-9 lies 0.764 MeV above Be-8 and a neutron.
        neutron, beryllium = _split(rest, 1.0, _BERYLLIUM_8, 0.764, _isotropic(rng))
        return neutron, _ZERO, _three_alphas(table, first, beryllium, 0.0, rng)
    # In MeV: Be-8's first level is at 3.03, and C-12 binds an alpha by 7.367.
    # The higher levels shed an alpha, to the 3 MeV level of Be-8 where that is well within reach.
    excitation = 3.03 if -q_mev > 11.5 else 0.0
    spare = -q_mev - 7.367 - excitation
    alpha, beryllium = _split(rest, _ALPHA, _BERYLLIUM_8, spare, _isotropic(rng))
    return first, _ZERO, _three_alphas(table, alpha, beryllium, excitation, rng)


@inlined
def _energy_at_wall(energy: float, wall_g_cm2: float) -> float:
    if _RANGE_G_CM2 * energy * max(energy, 1.0) <= wall_g_cm2:  # a bound that spares the powers
        return 0.0
    residual = energy**_RANGE_POWER - max(wall_g_cm2, 0.0) / _RANGE_G_CM2
    return float(max(residual, 0.0) ** (1 / _RANGE_POWER))


@inlined
def _free_paths(
    crossings: Floats, count: int, materials: Floats, hydrogen_cm2: float, carbon_cm2: float
) -> float:
    """Return the number of mean free paths along a ray, through all the cells."""
    paths = 0.0
    for row in range(count):
        cell = int(crossings[row, 0])
        per_cm = materials[cell, 0] * hydrogen_cm2 + materials[cell, 1] * carbon_cm2
        paths += per_cm * (crossings[row, 2] - crossings[row, 1])
    return paths


@compiled
def follow_neutrons(
    starts: Floats,
    solids: Floats,
    crossings: Floats,
    materials: Floats,
    light_tables: Floats,
    hydrogen_cm2: Floats,
    carbon_cm2: Floats,
    q_mev: Floats,
    cosines: Floats,
    rng: Generator,
    keys: Ints,
    hits: Floats,
    forced: int,
    weights: Floats,
) -> int:
    """Transport neutrons through the cells, and return the number of hits recorded.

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
    light_tables
        Each cell's `light_tables.light_table`, (cells, kinds of recoil, nodes).
    hydrogen_cm2, carbon_cm2, q_mev, cosines
        The fields of `cross_sections.CrossSections`.
    rng
        The source of random numbers.
    keys
        Receives the history and the cell of each hit, (rows, 2).
    hits
        Receives the sums of each hit, (rows, 7), in the columns that `tracking` names.
    forced
        How many collisions each neutron is made to have, while there is a cell in its way.
    weights
        Each is multiplied by the chance of its history's forced collisions, (histories,).
    """
    rows = 0
    even = (rng.random(), rng.random()) if forced else (0.0, 0.0)
    for history in range(starts.shape[1]):
        energy, place, direction = tracking.start_of(starts, history)
        time_ns = beyond = paths = 0.0
        collisions = count = 0
        while energy > _CUT_OFF_MEV:
            fine = min(energy, xs.FINE_TOP_MEV)
            node = int(fine * xs.FINE_NODES_PER_MEV + min(energy, xs.TOP_MEV) - fine + 0.5)
            if beyond == 0:
                count = tracking.find_crossings(solids, place, direction, crossings)
            if collisions < forced and beyond == 0:
                paths = _free_paths(
                    crossings, count, materials, hydrogen_cm2[node], carbon_cm2[node, -1]
                )
                chance = 1 - math.exp(-paths)
                weights[history] *= chance
                if chance == 0:
                    break
                paths = -math.log(1 - chance * rng.random())
            cell, enters, leaves = tracking.next_solid(crossings, count, beyond)
            if cell < 0:
                break
            on_hydrogen = materials[cell, 0] * hydrogen_cm2[node]
            total = on_hydrogen + materials[cell, 1] * carbon_cm2[node, -1]
            if collisions >= forced:
                paths = rng.standard_exponential()
            distance = enters + paths / total
            if distance >= leaves:
                beyond, paths = leaves, paths - total * (leaves - enters)
                continue
            place, beyond = along(place, direction, distance), 0.0
            momentum = math.sqrt(energy * (energy + 2 * NEUTRON_MEV))
            time_ns += distance * (energy + NEUTRON_MEV) / (momentum * LIGHT_SPEED_CM_NS)

            table = light_tables[cell]
            if forced and not collisions:
                # The first collision decides most of the light, so even draws spare much noise.
                even = (even[0] + _EVEN_STEPS[0]) % 1, (even[1] + _EVEN_STEPS[1]) % 1
                choice, uniform = even[0] * total, even[1]
            else:
                choice, uniform = rng.random() * total, rng.random()
            collisions += 1
            if choice < on_hydrogen:
                cosine = _cosine(cosines, xs.ON_HYDROGEN, node, uniform)
                outgoing = deflected(direction, cosine, rng)
                centre = along(_ZERO, direction, math.sqrt(energy) / 2)
                neutron, proton = _split(centre, 1.0, 1.0, energy / 2, outgoing)
                deposit = _ZERO
            else:
                choice, reaction = (choice - on_hydrogen) / materials[cell, 1], 0
                while reaction < len(q_mev) - 1 and choice > carbon_cm2[node, reaction]:
                    reaction += 1
                cosine = 2 * uniform - 1
                if reaction <= xs.ALPHA_OUT:
                    cosine = _cosine(cosines, reaction, node, uniform)
                outgoing = deflected(direction, cosine, rng)
                neutron, proton, deposit = _on_carbon(
                    table, reaction, q_mev[reaction], direction, energy, outgoing, rng
                )

            heading, speed = unit_and_length(proton)
            if speed > 0:
                wall_g_cm2 = materials[cell, 2] * chord(solids, cell, place, heading)[1]
                lost = _energy_at_wall(speed**2, wall_g_cm2)
                light = _light(table, PROTON, speed**2) - _light(table, PROTON, lost)
                deposit = along(deposit, _deposit(light, speed**2 - lost), 1.0)
            if deposit[0] > 0:
                rows = add_hit(keys, hits, rows, (history, cell), deposit, time_ns, place)
            direction, speed = unit_and_length(neutron)
            energy = speed**2
    return rows
