"""The light that gammas of any energy leave in a cell, solved on a grid without random numbers.

A photon scatters by Klein and Nishina's law, or makes a pair, and then scatters again until it
leaves. Electrons lose part of their energy through the wall and as bremsstrahlung.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtr

from neutronid.calibration.nuclides import compton_edge_mev
from neutronid.core.arrays import Floats
from neutronid.core.binning import rebinned
from neutronid.core.detector.calibration import Resolution
from neutronid.core.detector.cells import Cell
from neutronid.physics import gammas
from neutronid.physics.gammas import ELECTRON_MEV
from neutronid.physics.scintillators import scintillator_named

LOG_STEP = 0.015
_PHOTON_MEV = gammas.ABSORBED_BELOW_MEV * np.exp(LOG_STEP * np.arange(470))
_FIRST = int(np.searchsorted(_PHOTON_MEV, 0.2))
ENERGIES_MEV = _PHOTON_MEV[_FIRST:]
"""The gammas that are tabulated, from 0.2 to 23 MeV."""
TABLE_RESOLUTION = Resolution(alpha=0.08, beta=0.10, gamma=0.01)
WIDTHS = 0.45 * 1.35 ** np.arange(7)
"""The resolutions that are tabulated, over the typical one: a FWHM of 4 to 26 % at 4 MeVee."""

_LOG_LIGHT = np.arange(math.log(0.04), math.log(30), 0.01)
_LIGHT_EDGES_MEVEE = np.exp(_LOG_LIGHT)
_LIGHT_MEVEE = np.sqrt(_LIGHT_EDGES_MEVEE[1:] * _LIGHT_EDGES_MEVEE[:-1])
_PATHS = (0.2, 0.75)
"""A scattered photon's way out, over the cell's mean chord, from near a wall and from deep inside.
They are set by the counts above the edge in `follow_gammas`, for a 76 mm cell."""
_ESCAPING_RANGE = 0.9
"""Electrons leave from a layer this many ranges thick, in a cell as deep as its mean chord. It is
set by the plateau of the 4.44 MeV line in a 76 mm cell in Geant4."""
_LEAST_CHORD_CM = 1.5
"""In a thinner cell nearly every electron of a 4.44 MeV gamma leaves, and that edge is not there
at all. The shapes are checked with Geant4 down to a 25 mm cell, whose mean chord is 1.7 cm."""
_RADIATED_PER_MEV = 0.004
"""The share of an electron's energy that it radiates, for each MeV. A round figure for light
materials, in which an electron of 5 MeV radiates about 2 %."""


@dataclass(frozen=True, eq=False)
class GammaResponse:
    """A cell's counts for a parallel beam of one gamma per cm2 on its front."""

    above_cm2: Floats
    """The counts above each light, (`WIDTHS`, lights, `ENERGIES_MEV`)."""

    def lines(self, energies_mev: Floats, edges_mevee: Floats, width: int) -> Floats:
        """Return the counts of lines, (bins, lines).

        Parameters
        ----------
        energies_mev
            The lines. Each takes the shape of the nearest that is tabulated, moved to its edge.
        edges_mevee
            The bins, in true light.
        width
            The index of the resolution in `WIDTHS`.
        """
        nearest = np.rint(np.log(energies_mev / ENERGIES_MEV[0]) / LOG_STEP).astype(int)
        stretch = edges_of(ENERGIES_MEV[nearest]) / edges_of(energies_mev)
        row, part = _places(edges_mevee[:, None] * stretch)
        table = self.above_cm2[width]
        return np.asarray(
            -np.diff(table[row, nearest] * (1 - part) + table[row + 1, nearest] * part, axis=0)
        )

    def matrix(self, edges_mevee: Floats, width: int) -> Floats:
        """Return the counts of all `ENERGIES_MEV`, (bins, energies).

        Parameters
        ----------
        edges_mevee, width
            As for `lines`.
        """
        row, part = _places(edges_mevee)
        table, part = self.above_cm2[width], part[:, None]
        return np.asarray(-np.diff(table[row] * (1 - part) + table[row + 1] * part, axis=0))


def edges_of(energies_mev: Floats) -> Floats:
    """Return the Compton edges of gammas, in MeVee.

    Parameters
    ----------
    energies_mev
        The gammas' energies.
    """
    return np.asarray(compton_edge_mev(energies_mev))  # type: ignore[arg-type]


def _places(light_mevee: Floats) -> tuple[np.ndarray, Floats]:
    place = (np.log(light_mevee) - _LOG_LIGHT[0]) / (_LOG_LIGHT[1] - _LOG_LIGHT[0])
    row, part = np.divmod(place.clip(0, len(_LOG_LIGHT) - 1.001), 1)
    return row.astype(int), part


def hold_electrons(cells: tuple[Cell, ...]) -> bool:
    """Return whether cells are thick enough for `gamma_response` to describe their edges.

    Parameters
    ----------
    cells
        The cells.
    """
    return bool(np.mean(_chords_cm(cells)) >= _LEAST_CHORD_CM)


def _chords_cm(cells: tuple[Cell, ...]) -> Floats:
    return np.asarray(2 / np.sum(1 / np.array([cell.extent_cm for cell in cells]), axis=1))


def gamma_response(cells: tuple[Cell, ...]) -> GammaResponse:
    """Return the response of some cells together, as that of their mean cell times their number.

    Parameters
    ----------
    cells
        The cells. One that names no scintillator is taken for EJ-309.
    """
    across_cm, up_cm, depth_cm = np.transpose([cell.extent_cm for cell in cells])
    corners = np.array([1 if cell.shape == "bar" else math.pi / 4 for cell in cells])
    face_cm2 = corners * across_cm * up_cm
    materials = [scintillator_named(cell.scintillator or "EJ-309") for cell in cells]
    atoms = [(each.hydrogen_per_cm3, each.carbon_per_cm3, each.density_g_cm3) for each in materials]
    means = np.average(np.c_[depth_cm, _chords_cm(cells), atoms], axis=0, weights=face_cm2)
    return _response(float(face_cm2.sum()), *means.tolist())


@lru_cache(maxsize=4)
def _response(
    face_cm2: float,
    depth_cm: float,
    chord_cm: float,
    hydrogen_per_cm3: float,
    carbon_per_cm3: float,
    density_g_cm3: float,
) -> GammaResponse:
    scatters_per_cm = (hydrogen_per_cm3 + 6 * carbon_per_cm3) * _compton_cm2()
    compton_per_cm = scatters_per_cm.sum(axis=1)
    pairs_per_cm = np.interp(ENERGIES_MEV, gammas.PAIR_MEV, gammas.CARBON_PAIR_CM2)
    pairs_per_cm *= carbon_per_cm3 + gammas.HYDROGEN_PAIR_SHARE * hydrogen_per_cm3
    total_per_cm = compton_per_cm[_FIRST:] + pairs_per_cm
    deposits = np.zeros((len(ENERGIES_MEV), len(_LIGHT_MEVEE)))
    for path_cm in chord_cm * np.array(_PATHS):
        escapes = np.exp(-compton_per_cm * path_cm)
        scattered, paired = _deposits(scatters_per_cm / compton_per_cm[:, None], escapes)
        deposits += compton_per_cm[_FIRST:, None] * scattered + pairs_per_cm[:, None] * paired
    deposits *= (face_cm2 * -np.expm1(-total_per_cm * depth_cm) / total_per_cm)[:, None]
    light = deposits @ _electron_losses(chord_cm * density_g_cm3) / len(_PATHS)
    sigmas = (_LIGHT_MEVEE - _LIGHT_EDGES_MEVEE[:, None]) / TABLE_RESOLUTION.sigma_mevee(
        _LIGHT_MEVEE
    )
    return GammaResponse(np.array([ndtr(sigmas / width) @ light.T for width in WIDTHS]))


def _compton_cm2() -> Floats:
    """Return an electron's cross section for scattering from each energy into each other's bin."""
    k = _PHOTON_MEV[:, None] / ELECTRON_MEV
    bounds = np.append(_PHOTON_MEV, _PHOTON_MEV[-1] * math.exp(LOG_STEP)) * math.exp(-LOG_STEP / 2)
    bounds = (bounds / _PHOTON_MEV[:, None]).clip(1 / (1 + 2 * k), 1)
    kept = (bounds[:, 1:] + bounds[:, :-1]) / 2
    sine_squared = 1 - (1 - (1 / kept - 1) / k) ** 2
    per_kept = math.pi * gammas.ELECTRON_RADIUS_CM**2 / k * (kept + 1 / kept - sine_squared)
    return np.asarray(per_kept * np.diff(bounds))


def _deposits(transfer: Floats, escapes: Floats) -> tuple[Floats, Floats]:
    """Return the energy left by gammas that first scatter, and by those that first make a pair."""
    # The lowest energy stands for absorption.
    escapes = np.append(1.0, escapes[1:])
    again = np.eye(len(transfer)) - transfer * (1 - escapes)
    leaving = solve_triangular(again, transfer * escapes, lower=True)[:, ::-1]
    bounds_mev = np.append(_PHOTON_MEV[::-1] * math.exp(LOG_STEP / 2), 0.0)

    def scattered(row: int, edges_mev: Floats) -> Floats:
        return rebinned(leaving[row], _PHOTON_MEV[row] - bounds_mev, edges_mev)

    # Each annihilation photon leaves at once, or scatters like any other.
    row = int(np.abs(_PHOTON_MEV - ELECTRON_MEV).argmin())
    steps_mev = 0.01 * (np.arange(108) - 0.5)
    photon = (1 - escapes[row]) * scattered(row, steps_mev[:55])
    photon[0] += escapes[row]
    both = np.convolve(photon, photon)
    kinetic_mev = ENERGIES_MEV - 2 * ELECTRON_MEV
    return (
        np.array([scattered(row, _LIGHT_EDGES_MEVEE) for row in range(_FIRST, len(_PHOTON_MEV))]),
        np.array([rebinned(both, mev + steps_mev, _LIGHT_EDGES_MEVEE) for mev in kinetic_mev]),
    )


def _electron_losses(chord_g_cm2: float) -> Floats:
    """Return the chance that each energy given to electrons leaves each light."""
    mev = _LIGHT_MEVEE[:, None]
    left = np.minimum(_LIGHT_EDGES_MEVEE / mev, math.exp(-0.005))
    # The range of Katz and Penfold, Rev. Mod. Phys. 24 (1952) 28, which is linear above 2.5 MeV.
    range_g_cm2 = np.maximum(0.412 * mev ** (1.265 - 0.0954 * np.log(mev)), 0.53 * mev - 0.106)
    # An escaping electron leaves any part of its energy, and a radiated photon's goes as 1/E.
    lost = np.diff(left) * _ESCAPING_RANGE * range_g_cm2 / chord_g_cm2
    lost -= np.diff(np.log1p(-left)) * _RADIATED_PER_MEV * mev
    total = lost.sum(axis=1) + 1e-12
    return np.asarray(lost * (-np.expm1(-total) / total)[:, None] + np.diag(np.exp(-total)))
