"""Gaussians in information form: ``exp(slope . d - d . precision . d / 2)``.

The algebra is written out because it runs in place inside compiled loops, some of it at every draw,
on matrices so small that a call to LAPACK would cost more than the arithmetic.
"""

import math

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.runtime.compiled import compiled, vectorised

_SWEEPS = 5
"""Passes of expectation propagation. A judgement: it sets the sampler's efficiency, not ln Z."""
_DAMPING = 0.7
"""The share of each update that is taken, so that correlated bounds settle; a judgement."""


@compiled
def copy(source: Floats, target: Floats) -> None:
    """Copy a vector. An assignment to a slice would take Numba seconds to compile.

    Parameters
    ----------
    source, target
        Two vectors of one length.
    """
    for i in range(len(source)):
        target[i] = source[i]


@vectorised
def eliminate(matrix: Floats) -> None:
    """Factorise a precision matrix in place, by integrating out its variables from the last.

    Row ``i`` then describes variable ``i`` given those before it: its precision is on the
    diagonal, and minus its regression on each of them is to the left.

    Parameters
    ----------
    matrix
        The precision, (variables, variables), of which only the lower triangle is used.
    """
    for i in range(len(matrix) - 1, -1, -1):
        pivot, last = max(matrix[i, i], 1e-300), matrix[i]
        last[i] = pivot
        for j in range(i - 1, -1, -1):
            factor, row = last[j] / pivot, matrix[j]
            for k in range(j + 1):
                row[k] -= factor * last[k]
            last[j] = factor


@vectorised
def intercepts(factor: Floats, slope: Floats, first: int) -> None:
    """Turn a gradient, in place, into each variable's mean when those before it are zero.

    Parameters
    ----------
    factor
        The precision matrix after `eliminate`, (variables, variables).
    slope
        The gradient of the log density, (variables,).
    first
        The first variable that may move; those before it are held at zero.
    """
    for i in range(len(slope) - 1, first - 1, -1):
        value = slope[i]
        for j in range(first, i):
            slope[j] -= factor[i, j] * value
        slope[i] = value / factor[i, i]


@vectorised
def solve(factor: Floats, slope: Floats, first: int) -> None:
    """Turn a gradient, in place, into the step to the Gaussian's mode.

    Parameters
    ----------
    factor
        The precision matrix after `eliminate`, (variables, variables).
    slope
        The gradient of the log density, (variables,).
    first
        The first variable that may move; those before it are held at zero.
    """
    intercepts(factor, slope, first)
    for i in range(first, len(slope)):
        pull = 0.0
        for j in range(first, i):
            pull += factor[i, j] * slope[j]
        slope[i] -= pull


@compiled
def add_sites(
    precision: Floats, slope: Floats, sites: Floats, factor: Floats, total_slope: Floats
) -> None:
    """Multiply a Gaussian by Gaussian factors in single variables, and factorise the product.

    Parameters
    ----------
    precision, slope
        The Gaussian's precision (lower triangle) and gradient.
    sites
        The precision and the gradient of a factor on each leading variable, (2, bounded).
    factor, total_slope
        Receive the product's precision after `eliminate`, and its gradient.
    """
    for i in range(len(slope)):
        total_slope[i] = slope[i]
        for j in range(i + 1):
            factor[i, j] = precision[i, j]
    for i in range(sites.shape[1]):
        factor[i, i] += sites[0, i]
        total_slope[i] += sites[1, i]
    eliminate(factor)


@compiled
def _truncated_moments(z: float) -> tuple[float, float]:
    """Return the mean and variance of a unit Gaussian about ``z`` that is truncated at zero."""
    if z < -25:
        return -1 / z + 2 / z**3, 1 / z**2 - 6 / z**4
    mills = math.sqrt(2 / math.pi) * math.exp(-0.5 * z * z) / math.erfc(-z / math.sqrt(2))
    return z + mills, 1 - mills * (z + mills)


@compiled
def match_bounds(precision: Floats, slope: Floats, x: Floats, sites: Floats) -> None:
    """Improve the Gaussian sites that stand in for the bounds ``x + d > 0``.

    This is expectation propagation (Cunningham, Hennig and Lacoste-Julien, arXiv:1111.6832).

    Parameters
    ----------
    precision, slope
        The precision (lower triangle) and gradient of the unbounded Gaussian in the step d.
    x
        The point about which it is expanded.
    sites
        The precision and gradient for each bounded variable, (2, bounded); updated in place.
    """
    bounded = sites.shape[1]
    factor, mean = np.empty((len(x), len(x))), np.empty(len(x))
    inverse = np.empty((bounded, bounded))
    for _ in range(_SWEEPS):
        add_sites(precision, slope, sites, factor, mean)
        solve(factor, mean, 0)
        for i in range(bounded):
            inverse[i, i], variance = 1.0, 1 / factor[i, i]
            for k in range(i):
                entry = 0.0
                for j in range(k, i):
                    entry -= factor[i, j] * inverse[j, k]
                inverse[i, k] = entry
                variance += entry * entry / factor[k, k]
            rest_precision = max(1 / variance - sites[0, i], 1e-6 / variance)
            rest_slope = mean[i] / variance - sites[1, i]
            width = 1 / math.sqrt(rest_precision)
            centre, spread = _truncated_moments(x[i] / width + rest_slope * width)
            matched = rest_precision / spread
            sites[0, i] += _DAMPING * (matched - rest_precision - sites[0, i])
            sites[1, i] += _DAMPING * (matched * (centre * width - x[i]) - rest_slope - sites[1, i])
