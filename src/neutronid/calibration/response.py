"""The energy that gamma lines leave in an organic scintillator, before resolution.

A scattered photon interacts again within an effective path that stands for the cell's size.
Its deposits fill the gap above the edge; left out, they would move the edge of a large cell up.
"""

from functools import cache

import numpy as np

from neutronid.calibration.nuclides import CO60, EDGE_LINES_MEV, ELECTRON_MEV, compton_edge_mev
from neutronid.core.arrays import Floats
from neutronid.core.binning import centres

STEP = 0.008
"""The width of a cell of deposit, in units of the edge: finer than the histogram's bins of 1 %."""
DEPOSITS = (np.arange(190) + 0.5) * STEP
"""Centres of the cells that deposits are summed in, in units of the edge, which is a boundary."""
LONGEST_PATH_CM = 8.0
"""The largest effective size that is fitted, which covers cells of 127 mm. This is a judgement."""

_MEAN_PATHS_CM = np.linspace(0, LONGEST_PATH_CM, 6)
_PATHS_CM = np.outer([0.4, 1.6], _MEAN_PATHS_CM).ravel()  # events near a wall, and deep inside
_ELECTRONS_PER_CM3 = 3.1e23
"""That of a hydrocarbon with Z/A = 0.55 and a density of 0.94 g/cm3."""
_PI_RADIUS_SQUARED_CM2 = np.pi * 2.81794e-13**2
_ANGLES = 64
"""The steps in the cosine of the scattering angle. More cost start-up time. This is a judgement."""
_SCATTERS = 6
"""The most scatters that are followed; a photon has little energy left by then. This is a
judgement."""
_PAIRS_PER_SCATTER_AT_4_44_MEV = 0.05
"""Pairs made for each Compton scatter. It is a round figure, of the order of the ratio of the
cross-sections in a hydrocarbon."""


def deposits_at_path(lines_mev: tuple[float, ...], path_cm: float) -> Floats:
    """Return the share of events in each cell of `DEPOSITS`, in units of the highest edge.

    Scatters follow the formula of Klein and Nishina (Z. Phys. 52, 853, 1929).

    Parameters
    ----------
    lines_mev
        The energies of equally strong gamma lines.
    path_cm
        The mean path that a scattered photon has left in the cell.
    """
    coefficients = _polynomial_in_path(lines_mev)
    return np.asarray(path_cm ** np.arange(len(coefficients)) @ coefficients)


@cache
def cobalt_in_a_crystal() -> tuple[Floats, Floats]:
    """Return the photopeaks of Co-60 and their Compton continuum, in units of the upper peak."""
    (lines_mev,) = EDGE_LINES_MEV[CO60]
    bounds_mev = np.arange(len(DEPOSITS) + 1) * STEP * max(lines_mev)
    continuum = np.sum([_scatters(line_mev, bounds_mev)[0] for line_mev in lines_mev], axis=0)
    return np.histogram(lines_mev, bounds_mev)[0].astype(float), continuum


@cache
def _polynomial_in_path(lines_mev: tuple[float, ...]) -> Floats:
    bounds_mev = np.arange(len(DEPOSITS) + 1) * STEP * compton_edge_mev(max(lines_mev))
    table = np.mean([_line(line_mev, bounds_mev) for line_mev in lines_mev], axis=0)
    table = table.reshape(2, len(_MEAN_PATHS_CM), -1).mean(0)
    return np.linalg.solve(np.vander(_MEAN_PATHS_CM, increasing=True), table)


def _line(gamma_mev: float, bounds_mev: Floats) -> Floats:
    shares = _scatters(gamma_mev, bounds_mev)
    if gamma_mev < 4:
        return shares
    # A pair leaves all but the two annihilation photons, each of which may scatter in turn.
    cells = len(DEPOSITS)
    interacts = 1 - np.exp(-_klein_nishina_per_cm(np.ones(1)).sum() * _PATHS_CM)
    photons = interacts[:, None] * _scatters(ELECTRON_MEV, bounds_mev)
    photons[:, 0] += 1 - interacts
    first = int((gamma_mev - 2 * ELECTRON_MEV) / bounds_mev[1])
    for share, photon in zip(shares, photons, strict=True):
        pairs = np.convolve(photon, photon)[: cells - first]
        share[first:] += _PAIRS_PER_SCATTER_AT_4_44_MEV * pairs
    return shares


def _klein_nishina_per_cm(wavelengths: Floats) -> Floats:
    """Return the scatters per cm into equal steps of 1 - cos(angle), the gain in wavelength."""
    gain = (np.arange(_ANGLES) + 0.5) * 2 / _ANGLES
    kept = wavelengths[:, None] / (wavelengths[:, None] + gain)
    per_cosine = _PI_RADIUS_SQUARED_CM2 * kept**2 * (kept + 1 / kept - gain * (2 - gain))
    return np.asarray(_ELECTRONS_PER_CM3 * per_cosine * 2 / _ANGLES)


def _scatters(gamma_mev: float, bounds_mev: Floats) -> Floats:
    """Return the deposits of photons that scatter at least once, a row for each path."""
    cells = _ANGLES * _SCATTERS
    bounds = ELECTRON_MEV / gamma_mev + np.arange(cells + 1) * 2 / _ANGLES  # Compton wavelengths
    rates = _klein_nishina_per_cm(centres(bounds))
    # A cell's centre plus a step's centre is a boundary: share it between the cells beside it.
    transfer = np.zeros((cells, cells + _ANGLES + 1))
    rows = np.arange(cells)[:, None]
    for side in (0, 1):
        transfer[rows, rows + np.arange(_ANGLES) + side] += rates / rates.sum(1, keepdims=True) / 2
    escapes = np.exp(-np.outer(_PATHS_CM, rates.sum(1)))
    first = _klein_nishina_per_cm(bounds[:1])[0]
    inside = np.tile(np.pad(first / first.sum(), (0, cells - _ANGLES)), (len(_PATHS_CM), 1))
    left = np.zeros_like(inside)
    for _ in range(_SCATTERS - 1):
        left += inside * escapes
        inside = (inside * (1 - escapes)) @ transfer[:, :cells]
    cumulative = np.pad(np.cumsum(left + inside, axis=1), ((0, 0), (1, 0)))
    deposits_mev = gamma_mev - ELECTRON_MEV / bounds
    return np.diff([np.interp(bounds_mev, deposits_mev, row) for row in cumulative])
