"""A neutron's energy from its flight, and from two scatters (arXiv:2512.10044, Eqs. 9 and 10)."""

from collections.abc import Callable, Sequence

import numpy as np

from neutronid.core import coincidences as cuts
from neutronid.core.arrays import Floats, Ints
from neutronid.core.coincidences import Energies, Pairs
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.spectrometer import Spectrometer
from neutronid.physics.neutrons import LIGHT_SPEED_CM_NS, NEUTRON_MEV
from neutronid.physics.scintillators import Scintillator, scintillator_of


def flight_energy_mev(distance_cm: Floats | float, time_ns: Floats) -> Floats:
    """Relativistic; NaN for a flight that is no slower than light."""
    light_ns = np.divide(distance_cm, LIGHT_SPEED_CM_NS)
    time_ns = np.where(time_ns > light_ns, time_ns, np.nan)
    return np.asarray(NEUTRON_MEV * (1 / np.sqrt(1 - (light_ns / time_ns) ** 2) - 1))


def flight_time_ns(distance_cm: Floats | float, energy_mev: Floats | float) -> Floats:
    momentum = np.sqrt(np.multiply(energy_mev, energy_mev + 2 * NEUTRON_MEV))
    return np.asarray(distance_cm * (energy_mev + NEUTRON_MEV) / (momentum * LIGHT_SPEED_CM_NS))


def least_proton_mev(cells: Sequence[Cell], light_mevee: float) -> float:
    """The slowest neutron that can give this light in any of the cells."""
    curves = {scintillator_of(cell).light_curve for cell in cells}
    return min(float(curve.energy_mev(np.array(light_mevee))) for curve in curves)


def bounds_cm(cells: Sequence[Cell]) -> tuple[Floats, Floats]:
    centres = np.array([cell.position_cm for cell in cells])
    halves = np.array([cell.extent_cm for cell in cells]) / 2
    return (centres - halves).min(axis=0), (centres + halves).max(axis=0)


def longest_flight_ns(cells: Sequence[Cell], threshold_mevee: float) -> float:
    """Across the whole array, for a neutron that can just be seen."""
    across_cm = np.linalg.norm(np.subtract(*bounds_cm(cells)))
    return float(flight_time_ns(float(across_cm), least_proton_mev(cells, threshold_mevee)))


def jitter_ns(spectrometer: Spectrometer, light_mevee: Floats) -> Floats:
    """Of the time between two hits of these lights, which are (2, pairs)."""
    photons = np.mean(1 / light_mevee, axis=0) * spectrometer.photon_jitter_ns**2
    return np.asarray(np.sqrt(spectrometer.jitter_ns**2 + photons))


def position_errors_cm(spectrometer: Spectrometer, cell: Ints, light_mevee: Floats) -> Floats:
    """Along x, y and z. A hit may be anywhere across its cell, and at worst anywhere along it."""
    cells = spectrometer.cells
    anywhere = np.array([each.extent_cm for each in cells])[cell] / np.sqrt(12)
    along = np.array(spectrometer.position_errors_cm)[cell] / np.sqrt(light_mevee)
    is_long = np.eye(3, dtype=bool)[[each.long_axis for each in cells]][cell]
    return np.asarray(np.where(is_long, np.minimum(along[..., None], anywhere), anywhere))


def of_cells(
    cells: Sequence[Cell],
    cell: Ints,
    values: Floats,
    function: Callable[[Scintillator, Floats], Floats],
) -> Floats:
    """``function`` of each value and of the material that it arose in."""
    materials = [scintillator_of(each) for each in cells]
    kinds = np.array([materials.index(material) for material in materials])[cell]
    result = np.empty(values.shape)
    for kind in np.unique(kinds):
        result[kinds == kind] = function(materials[kind], values[kinds == kind])
    return result


def double_scatter(pairs: Pairs, spectrometer: Spectrometer) -> Energies:
    """The first proton's energy plus that of the flight, with the paper's two cuts."""
    low = np.array(spectrometer.thresholds_mevee or (0, 0))[:, None]
    is_bright = (pairs.light_mevee >= low) & (pairs.light_mevee <= spectrometer.ceiling_mevee)
    light = np.where(pairs.light_mevee > 0, pairs.light_mevee, np.nan).astype(np.float64)
    cells = spectrometer.cells
    proton_mev = of_cells(cells, pairs.cell, light, lambda m, x: m.light_curve.energy_mev(x))
    proton_error_mev = of_cells(cells, pairs.cell[0], light[0], _proton_error_mev)

    step_cm = pairs.place_cm[1] - pairs.place_cm[0]
    distance_cm = np.linalg.norm(step_cm, axis=1)
    dt_ns = np.where((distance_cm > 0) & (pairs.dt_ns <= spectrometer.window_ns), pairs.dt_ns, -1)
    flight_mev = flight_energy_mev(distance_cm, dt_ns)
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = np.sum(
            (position_errors_cm(spectrometer, pairs.cell, light) * step_cm) ** 2, (0, 2)
        )
        speed_error = np.sqrt(
            spread / distance_cm**4 + (jitter_ns(spectrometer, light) / dt_ns) ** 2
        )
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


def _proton_error_mev(material: Scintillator, light_mevee: Floats) -> Floats:
    curve, sigma = material.light_curve, material.resolution.sigma_mevee(light_mevee)
    return (curve.energy_mev(light_mevee + sigma) - curve.energy_mev(light_mevee - sigma)) / 2
