"""The fit of one resolution-smeared Compton edge over a smooth background."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.optimize import least_squares, nnls

from neutronid.calibration import response
from neutronid.calibration.histogram import BIN_RATIO, Histogram
from neutronid.calibration.response import DEPOSITS, LONGEST_PATH_CM, STEP
from neutronid.core.arrays import Bools, Floats
from neutronid.core.detector.calibration import FWHM_PER_SIGMA

Shape: TypeAlias = tuple[float, ...] | Literal["cut", "fade", "photopeaks"]
"""Gamma lines in MeV, or what passes for an edge: a cut, a fading tail, Co-60 in a crystal."""

_MODEL_ERROR = 0.015
"""Relative, in each bin, so that a long run cannot force the model's flaws on the fit. This is a
judgement."""
_ANY_PATH_CM = (2.0, 1.5)
"""The prior mean and sigma of a cell's effective size, wide enough for cells of 6-127 mm. This is a
judgement."""
_LOWEST_DEPOSIT = 0.1
"""In units of the edge. Smaller deposits cannot reach the fit's window."""
_USED = DEPOSITS > _LOWEST_DEPOSIT
_X = DEPOSITS[_USED]
# Electrons that leave the cell, and photons that scattered on their way in, fade out at the edge.
_PARTIAL = np.stack([np.maximum(1 - _X, 0), np.maximum(1 - _X, 0) ** 2], axis=1) * STEP
_BACKGROUND_POWERS = np.array([0.0, -2.0, -5.0])
# A sharp edge has false minima beside it, so the fit starts from the best of these.
_STARTS = [
    (place, np.log(fwhm))
    for fwhm, places in {0.06: (0.92, 0.96, 1, 1.04, 1.08), 0.18: (0.92, 1, 1.08, 1.16)}.items()
    for place in places
]


@dataclass(frozen=True, kw_only=True, eq=False)
class Edge:
    """The fit of one Compton edge: its charge, its width, and the cell's effective size."""

    shape: Shape
    charge: float
    charge_error: float
    fwhm: float
    """Resolution at the edge, as a fraction of it."""
    log_fwhm_error: float
    path_cm: float
    window: Bools
    expected: Floats
    """Counts in the bins of the window."""
    chi_square: float

    @property
    def model_share(self) -> float:
        """The share of the bins' variance that is the model's error, and not that of counting."""
        return float(np.mean((_MODEL_ERROR * self.expected / _errors(self.expected)) ** 2))


def fit_edge(histogram: Histogram, shape: Shape, drop: float, low: float, high: float) -> Edge:
    """Return the fit of the edge near a drop, in a window that is adapted to the edge's width.

    Parameters
    ----------
    histogram
        The spectrum of charges.
    shape
        The gamma lines in MeV, or the name of a rival shape.
    drop
        The charge at which the spectrum falls most steeply.
    low, high
        The charges that the window must stay between.
    """
    charge, fwhm = drop, 0.15
    for _ in range(2):
        start = max(low, charge * min(0.65, 0.85 - fwhm))
        end = min(high, charge * max(1.35, 1.1 + 1.6 * fwhm))
        window = (histogram.centres > start) & (histogram.centres < end)
        edge = fit_window(histogram, shape, window, charge)
        charge, fwhm = float(np.clip(edge.charge, drop / 1.15, drop * 1.15)), min(edge.fwhm, 0.35)
    return edge


def fit_window(
    histogram: Histogram,
    shape: Shape,
    window: Bools,
    charge: float,
    path_cm: tuple[float, float] = _ANY_PATH_CM,
) -> Edge:
    """Return the least-squares fit of an edge's place, its width and the cell's size.

    The amplitudes are solved for at each step. Weights come from the previous pass's model, which
    makes this a Poisson fit when counts are few.

    Parameters
    ----------
    histogram
        The spectrum of charges.
    shape
        The gamma lines in MeV, or the name of a rival shape.
    window
        Whether each bin is fitted.
    charge
        A first guess of the edge's charge.
    path_cm
        The prior mean and sigma of the cell's effective size.
    """
    counts, centres = histogram.counts[window], histogram.centres[window] / charge
    background = centres[:, None] ** (_BACKGROUND_POWERS + 1)
    # Bins, deposit cells, and rounding with the spreading that undoes it all widen the edge.
    blur = (BIN_RATIO**2 + STEP**2 + 2 * (histogram.step / charge) ** 2) / 12

    def solve(parameters: Floats, errors: Floats) -> Floats:
        columns = np.hstack([_smeared(shape, centres, blur, parameters), background])
        amplitudes = nnls(columns / errors[:, None], counts / errors, maxiter=200)[0]
        return np.asarray(columns @ amplitudes)

    def residuals(parameters: Floats, errors: Floats) -> Floats:
        misfit = (solve(parameters, errors) - counts) / errors
        return np.append(misfit, (parameters[2] - path_cm[0]) / path_cm[1])

    errors = _errors((histogram.smoothed(2) * np.diff(histogram.bounds))[window])
    starts = (np.array([*start, path_cm[0]]) for start in _STARTS)
    parameters = min(starts, key=lambda start: np.sum(residuals(start, errors) ** 2))
    for _ in range(2):
        fit = least_squares(
            residuals,
            parameters,
            bounds=([0.75, np.log(0.005), 0], [1.3, 0, LONGEST_PATH_CM]),
            x_scale=[0.02, 0.2, 2],
            ftol=1e-3,
            max_nfev=20,
            args=(errors,),
        )
        parameters = fit.x
        expected = solve(parameters, errors)
        errors = _errors(expected)
    chi_square = float(2 * fit.cost)
    spread = _spread(np.asarray(fit.jac), chi_square / len(counts))
    return Edge(
        shape=shape,
        charge=float(charge * parameters[0]),
        charge_error=float(charge * spread[0]),
        fwhm=float(np.exp(parameters[1])),
        log_fwhm_error=float(spread[1]),
        path_cm=float(parameters[2]),
        window=window,
        expected=expected,
        chi_square=chi_square,
    )


def _spread(jacobian: Floats, misfit: float) -> Floats:
    """Return the parameters' errors, widened where the chi-square for each bin is over 1."""
    curvature = jacobian.T @ jacobian + np.eye(3) * 1e-3
    return np.asarray(np.sqrt(np.diag(np.linalg.inv(curvature)) * max(1, misfit)))


def _errors(expected: Floats) -> Floats:
    return np.asarray(np.sqrt(expected + 0.3 + (_MODEL_ERROR * expected) ** 2))


def _smeared(shape: Shape, centres: Floats, blur: float, parameters: Floats) -> Floats:
    """Return the expected counts from full and from partial deposits, a column for each."""
    place, log_fwhm, path_cm = parameters
    if shape == "photopeaks":  # here the path's parameter sets the continuum under the peaks
        peaks, continuum = response.cobalt_in_a_crystal()
        full = (peaks + 2 * path_cm * continuum)[_USED]
    elif isinstance(shape, str):
        full = (_X < 1) * STEP * (shape == "cut")
    else:
        full = response.deposits_at_path(shape, path_cm)[_USED]
    # Near one edge it hardly matters how the width divides between its two terms.
    sigma = np.sqrt((np.exp(log_fwhm) / FWHM_PER_SIGMA) ** 2 * (_X**2 + _X) / 2 + blur)
    distance = np.minimum(np.abs(centres[:, None] / place - _X) / sigma, 8)
    kernel = np.exp(-0.5 * distance**2) / sigma
    return np.asarray(centres[:, None] * (kernel @ np.column_stack([full, _PARTIAL])))
