"""A neutron's energy from its flight, and from two scatters (arXiv:2512.10044, Eqs. 9 and 10)."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from neutronid.core import coincidences as cuts
from neutronid.core.arrays import Floats, Ints
from neutronid.core.coincidences import Energies, Pairs
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.spectrometer import Spectrometer
from neutronid.physics.neutrons import LIGHT_SPEED_CM_NS, NEUTRON_MEV
from neutronid.physics.scintillators import Scintillator, scintillator_of


def flight_energy_mev(distance_cm: Floats | float, time_ns: Floats) -> Floats:
    """Return a neutron's kinetic energy from its time of flight; NaN unless slower than light.

    ``E = m c^2 (1 / sqrt(1 - beta^2) - 1)``, with ``beta = distance / (c time)``.

    Parameters
    ----------
    distance_cm
        The length of the flight path.
    time_ns
        The time of flight.
    """
    light_ns = np.divide(distance_cm, LIGHT_SPEED_CM_NS)
    time_ns = np.where(time_ns > light_ns, time_ns, np.nan)
    return np.asarray(NEUTRON_MEV * (1 / np.sqrt(1 - (light_ns / time_ns) ** 2) - 1))


def flight_time_ns(distance_cm: Floats | float, energy_mev: Floats | float) -> Floats:
    """Return a neutron's relativistic time of flight, the inverse of `flight_energy_mev`.

    Parameters
    ----------
    distance_cm
        The length of the flight path.
    energy_mev
        The neutron's kinetic energy.
    """
    momentum = np.sqrt(np.multiply(energy_mev, energy_mev + 2 * NEUTRON_MEV))
    return np.asarray(distance_cm * (energy_mev + NEUTRON_MEV) / (momentum * LIGHT_SPEED_CM_NS))


def least_proton_mev(cells: Sequence[Cell], light_mevee: float) -> float:
    """Return the lowest proton energy, and so neutron energy, that gives a light in any cell.

    Parameters
    ----------
    cells
        The detector's cells.
    light_mevee
        The light output.
    """
    curves = {scintillator_of(cell).light_curve for cell in cells}
    return min(float(curve.energy_mev(np.array(light_mevee))) for curve in curves)


def with_scintillators(cells: Sequence[Cell]) -> list[Cell]:
    """Return the cells with EJ-309 for any that names no scintillator, where a rough curve will do.

    Parameters
    ----------
    cells
        The detector's cells.
    """
    return [cell if cell.scintillator else Cell(scintillator="EJ-309") for cell in cells]


def bounds_cm(cells: Sequence[Cell]) -> tuple[Floats, Floats]:
    """Return the lowest and the highest corner (x, y, z) of the box that holds all the cells.

    Parameters
    ----------
    cells
        The detector's cells.
    """
    centres = np.array([cell.position_cm for cell in cells])
    halves = np.array([cell.reach_cm for cell in cells])
    return (centres - halves).min(axis=0), (centres + halves).max(axis=0)


def longest_flight_ns(cells: Sequence[Cell], threshold_mevee: float) -> float:
    """Return the time that the slowest detectable neutron takes along the array's diagonal.

    Parameters
    ----------
    cells
        The detector's cells.
    threshold_mevee
        The least light that is detected.
    """
    across_cm = np.linalg.norm(np.subtract(*bounds_cm(cells)))
    return float(flight_time_ns(float(across_cm), least_proton_mev(cells, threshold_mevee)))


def jitter_ns(spectrometer: Spectrometer, light_mevee: Floats) -> Floats:
    """Return the standard deviation of the measured time between two hits, (pairs,).

    A constant term and photon statistics, whose variance goes as 1 / light, add in quadrature.

    Parameters
    ----------
    spectrometer
        The cells, with their timing, position errors and thresholds.
    light_mevee
        The light of both hits, (2, pairs).
    """
    photons = np.mean(1 / light_mevee, axis=0) * spectrometer.photon_jitter_ns**2
    return np.asarray(np.sqrt(spectrometer.jitter_ns**2 + photons))


def position_errors_cm(spectrometer: Spectrometer, cell: Ints, light_mevee: Floats) -> Floats:
    """Return the standard deviation of each hit's position along x, y and z, on a last axis.

    Across its cell a hit is uniform, which gives ``side / sqrt(12)``. Along the cell the error goes
    as ``1 / sqrt(light)``, up to that of a uniform distribution.

    Parameters
    ----------
    spectrometer
        The cells, with their timing, position errors and thresholds.
    cell, light_mevee
        Each hit's index among the cells, and its light, in arrays of one shape.
    """
    cells = spectrometer.cells
    anywhere = np.array([each.extent_cm for each in cells])[cell] / np.sqrt(12)
    along = np.array(spectrometer.position_errors_cm)[cell] / np.sqrt(light_mevee)
    is_long = np.eye(3, dtype=bool)[[each.long_axis for each in cells]][cell]
    return np.asarray(np.where(is_long, np.minimum(along[..., None], anywhere), anywhere))


def as_located(
    spectrometer: Spectrometer, cell: Ints, place_cm: Floats, light_mevee: Floats, rng: Generator
) -> Floats:
    """Return simulated hits' places as the cells would measure them.

    A hit is put on its cell's long axis, and at its centre if the cell gives no position.

    Parameters
    ----------
    spectrometer
        The cells, with their position errors.
    cell, place_cm, light_mevee
        Each hit's index among the cells, its true place and its light, (2, pairs).
    rng
        The source of random numbers.
    """
    cells = spectrometer.cells
    centre_cm = np.array([each.position_cm for each in cells])[cell]
    axis = np.eye(3)[[each.long_axis for each in cells]][cell]
    half_cm = np.array([max(each.extent_cm) / 2 for each in cells])[cell]
    error_cm = np.array(spectrometer.position_errors_cm)[cell]
    along_cm = np.sum((place_cm - centre_cm) * axis, axis=2)
    along_cm += error_cm / np.sqrt(light_mevee) * rng.standard_normal(cell.shape)
    along_cm = np.where(error_cm < 2 * half_cm, along_cm.clip(-half_cm, half_cm), 0)
    return np.asarray(centre_cm + axis * along_cm[..., None])


def of_cells(
    cells: Sequence[Cell],
    cell: Ints,
    values: Floats,
    function: Callable[[Scintillator, Floats], Floats],
) -> Floats:
    """Return a function of each hit's value and of the scintillator of its cell.

    Parameters
    ----------
    cells
        The detector's cells.
    cell, values
        Each hit's index among the cells, and its value, in arrays of one shape.
    function
        Maps a scintillator and the values of its hits to as many results.
    """
    materials = [scintillator_of(each) for each in cells]
    if materials.count(materials[0]) == len(materials):
        return function(materials[0], values)
    kinds = np.array([materials.index(material) for material in materials])[cell]
    result = np.empty(values.shape)
    for kind in np.unique(kinds):
        result[kinds == kind] = function(materials[kind], values[kinds == kind])
    return result


def double_scatter(pairs: Pairs, spectrometer: Spectrometer) -> Energies:
    """Return each neutron's energy from two scatters, its error, and the first cut it fails.

    The energy is that of the first recoil proton plus that of the flight to the second hit
    (arXiv:2512.10044, Eqs. 9 and 10). As in that paper, a pair is cut if its second proton has more
    energy than the flight, or if its relative error is too large.

    Parameters
    ----------
    pairs
        The coincident hits, in order of time.
    spectrometer
        The cells, with their timing, position errors and thresholds.
    """
    low = np.array(spectrometer.thresholds_mevee or (0, 0))[:, None]
    is_bright = (pairs.light_mevee >= low) & (pairs.light_mevee <= spectrometer.ceiling_mevee)
    light = np.where(pairs.light_mevee > 0, pairs.light_mevee, np.nan).astype(np.float64)
    cells = spectrometer.cells
    proton_mev = of_cells(cells, pairs.cell, light, lambda m, x: m.light_curve.energy_mev(x))
    proton_error_mev = of_cells(cells, pairs.cell[0], light[0], recoil_error_mev)

    step_cm = pairs.place_cm[1] - pairs.place_cm[0]
    distance_cm = np.linalg.norm(step_cm, axis=1)
    dt_ns = np.where((distance_cm > 0) & (pairs.dt_ns <= spectrometer.window_ns), pairs.dt_ns, -1)
    flight_mev = flight_energy_mev(distance_cm, dt_ns)
    with np.errstate(divide="ignore", invalid="ignore"):
        errors_cm = position_errors_cm(spectrometer, pairs.cell, light)
        path_variance = np.sum((errors_cm * step_cm) ** 2, (0, 2)) / distance_cm**4
        speed_error = np.sqrt(path_variance + (jitter_ns(spectrometer, light) / dt_ns) ** 2)
    lorentz = 1 + flight_mev / NEUTRON_MEV
    flight_error_mev = NEUTRON_MEV * lorentz * (lorentz**2 - 1) * speed_error

    energy_mev = proton_mev[0] + flight_mev
    error_mev = np.hypot(proton_error_mev, flight_error_mev)
    failures = {
        cuts.DIM: ~is_bright.all(axis=0),
        cuts.UNTIMELY: np.isnan(energy_mev),
        cuts.KINEMATIC: proton_mev[1] > flight_mev,
        cuts.UNCERTAIN: error_mev > spectrometer.largest_error * energy_mev,
    }
    cut = np.select(list(failures.values()), list(failures), cuts.ACCEPTED).astype(np.uint8)
    return Energies(energy_mev=energy_mev, error_mev=error_mev, cut=cut)


def recoil_error_mev(material: Scintillator, light_mevee: Floats) -> Floats:
    """Return the standard deviation of a recoil proton's energy, as its light tells it.

    Parameters
    ----------
    material
        The scintillator.
    light_mevee
        The light of each recoil.
    """
    curve, sigma = material.light_curve, material.resolution.sigma_mevee(light_mevee)
    return (curve.energy_mev(light_mevee + sigma) - curve.energy_mev(light_mevee - sigma)) / 2
