"""Compiled geometry and bookkeeping that the neutron and gamma kernels share.

A row of ``solids`` is a centre, three half sizes in cm, 1 for a cylinder or 0 for a box, and the
unit vector along a cylinder's axis. Space between solids is empty.
"""

import math
from typing import TypeAlias

from numpy.random import Generator

from neutronid.core.arrays import Floats, Ints
from neutronid.runtime.compiled import inlined

Vector: TypeAlias = tuple[float, float, float]

# Columns of the table of hits. All but the energy are sums weighted by light.
LIGHT, ENERGY, IONISATION, TIME, X, Y, Z = range(7)
_FAR_CM = 1e30


@inlined
def along(start: Vector, direction: Vector, distance: float) -> Vector:
    """Return ``start + distance * direction``.

    Parameters
    ----------
    start, direction
        Two vectors.
    distance
        The multiple of ``direction`` to add.
    """
    return (
        start[0] + distance * direction[0],
        start[1] + distance * direction[1],
        start[2] + distance * direction[2],
    )


@inlined
def start_of(starts: Floats, history: int) -> tuple[float, Vector, Vector]:
    """Return the starting energy in MeV, position in cm and direction of a history.

    Parameters
    ----------
    starts
        Energy in MeV, position in cm and unit direction of each particle, (7, histories).
    history
        The index of the particle.
    """
    place = starts[1, history], starts[2, history], starts[3, history]
    return starts[0, history], place, (starts[4, history], starts[5, history], starts[6, history])


@inlined
def unit_and_length(vector: Vector) -> tuple[Vector, float]:
    """Return a vector's direction and its length; a null vector points along z.

    Parameters
    ----------
    vector
        Any vector.
    """
    length = math.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2)
    if length < 1e-12:
        return (0.0, 0.0, 1.0), 0.0
    return along((0.0, 0.0, 0.0), vector, 1 / length), length


@inlined
def deflected(direction: Vector, cosine: float, rng: Generator) -> Vector:
    """Return a unit vector at a given angle to another, at a random azimuth.

    Parameters
    ----------
    direction
        A unit vector.
    cosine
        The cosine of the angle.
    rng
        The source of random numbers.
    """
    a = b = radius_squared = 2.0
    while not 0 < radius_squared <= 1:  # quicker than a sine and a cosine
        a, b = 2 * rng.random() - 1, 2 * rng.random() - 1
        radius_squared = a * a + b * b
    scale = math.sqrt(max(1 - cosine * cosine, 0.0) / radius_squared)
    # The frame of Duff et al., J. Comput. Graph. Tech. 6 (2017) 1, which has no bad direction.
    x, y, z = direction
    sign = math.copysign(1.0, z)
    k = -1 / (sign + z)
    turned = along((0.0, 0.0, 0.0), direction, cosine)
    turned = along(turned, (1 + sign * x * x * k, sign * x * y * k, -sign * x), a * scale)
    return along(turned, (x * y * k, sign + y * y * k, -y), b * scale)


@inlined
def _inverse(cosine: float) -> float:
    return 1 / cosine if cosine else _FAR_CM


@inlined
def _between_planes(offset: float, inverse: float, half: float) -> tuple[float, float]:
    middle, reach = -offset * inverse, half * abs(inverse)
    return middle - reach, middle + reach


@inlined
def _through_box(solids: Floats, cell: int, place: Vector, inverse: Vector) -> tuple[float, float]:
    x = _between_planes(place[0] - solids[cell, 0], inverse[0], solids[cell, 3])
    y = _between_planes(place[1] - solids[cell, 1], inverse[1], solids[cell, 4])
    z = _between_planes(place[2] - solids[cell, 2], inverse[2], solids[cell, 5])
    return max(z[0], x[0], y[0]), min(z[1], x[1], y[1])


@inlined
def _through_cylinder(
    solids: Floats, cell: int, place: Vector, direction: Vector
) -> tuple[float, float]:
    x, y, z = place[0] - solids[cell, 0], place[1] - solids[cell, 1], place[2] - solids[cell, 2]
    u, v, w = direction
    height = x * solids[cell, 7] + y * solids[cell, 8] + z * solids[cell, 9]
    cosine = u * solids[cell, 7] + v * solids[cell, 8] + w * solids[cell, 9]
    slope_squared = max(u * u + v * v + w * w - cosine**2, 0.0) + 1e-30
    towards = x * u + y * v + z * w - height * cosine
    outside = x * x + y * y + z * z - height**2 - solids[cell, 3] ** 2
    discriminant = towards**2 - slope_squared * outside
    if discriminant < 0:
        return _FAR_CM, -_FAR_CM
    enters, leaves = _between_planes(height, _inverse(cosine), solids[cell, 5])
    if slope_squared < 1e-15:  # along the axis, where rounding would decide
        return (enters, leaves) if outside < 0 else (_FAR_CM, -_FAR_CM)
    root, inverse = math.sqrt(discriminant), 1 / slope_squared
    return max(enters, (-towards - root) * inverse), min(leaves, (root - towards) * inverse)


@inlined
def chord(solids: Floats, cell: int, place: Vector, direction: Vector) -> tuple[float, float]:
    """Return the distances in cm at which a line enters and leaves a solid.

    The line misses the solid if the first is greater than the second.

    Parameters
    ----------
    solids
        The cells' geometry, (cells, 10), as `tracking` describes it.
    cell
        The row of the solid.
    place, direction
        A point of the line in cm, and its unit direction.
    """
    if solids[cell, 6]:
        return _through_cylinder(solids, cell, place, direction)
    inverse = _inverse(direction[0]), _inverse(direction[1]), _inverse(direction[2])
    return _through_box(solids, cell, place, inverse)


@inlined
def find_crossings(solids: Floats, place: Vector, direction: Vector, crossings: Floats) -> int:
    """List the solids that lie on a ray, and return their number.

    Parameters
    ----------
    solids
        The cells' geometry, (cells, 10), as `tracking` describes it.
    place, direction
        The ray's origin in cm, and its unit direction.
    crossings
        Receives each one's row, and the distances in cm to its entry and exit, (cells, 3).
    """
    inverse = _inverse(direction[0]), _inverse(direction[1]), _inverse(direction[2])
    count = 0
    for cell in range(len(solids)):
        if solids[cell, 6]:
            enters, leaves = _through_cylinder(solids, cell, place, direction)
        else:
            enters, leaves = _through_box(solids, cell, place, inverse)
        enters = max(enters, 0.0)
        # A miss is overwritten, which is quicker than a branch that cannot be predicted.
        crossings[count, 0], crossings[count, 1], crossings[count, 2] = cell, enters, leaves
        count += enters < leaves
    return count


@inlined
def next_solid(crossings: Floats, count: int, beyond: float) -> tuple[int, float, float]:
    """Return the next solid on a ray, or -1, and the distances in cm to its entry and exit.

    Parameters
    ----------
    crossings, count
        As `find_crossings` gave them.
    beyond
        The distance in cm at which the search starts.
    """
    nearest, start, end = -1, _FAR_CM, _FAR_CM
    for row in range(count):
        enters, leaves = max(crossings[row, 1], beyond), crossings[row, 2]
        if enters < leaves and enters < start:
            nearest, start, end = int(crossings[row, 0]), enters, leaves
    return nearest, start, end


@inlined
def add_hit(
    keys: Ints,
    hits: Floats,
    rows: int,
    key: tuple[int, int],
    deposit: Vector,
    time_ns: float,
    place: Vector,
) -> int:
    """Add a deposit to the hit of its history and cell, and return the number of rows in use.

    Parameters
    ----------
    keys
        Receives the history and the cell of each hit, (rows, 2).
    hits
        Receives the sums of each hit, (rows, 7), in the columns that `tracking` names.
    rows
        The number of rows in use so far.
    key
        The history and the cell.
    deposit
        Light in MeVee, energy in MeV, and ionisation times light.
    time_ns, place
        The time since the history started, and the position in cm.
    """
    history, cell = key
    row = rows - 1
    while row >= 0 and keys[row, 0] == history and keys[row, 1] != cell:
        row -= 1
    if row < 0 or keys[row, 0] != history:
        row = rows
        keys[row, 0], keys[row, 1] = history, cell
        for column in range(Z + 1):
            hits[row, column] = 0
    light, energy, ionisation = deposit
    hits[row, LIGHT] += light
    hits[row, ENERGY] += energy
    hits[row, IONISATION] += ionisation
    hits[row, TIME] += light * time_ns
    hits[row, X] += light * place[0]
    hits[row, Y] += light * place[1]
    hits[row, Z] += light * place[2]
    return max(rows, row + 1)
