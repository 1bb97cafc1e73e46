"""A support vector machine with a Gaussian kernel, in a form that is quick to train and to use.

In a few dimensions, some hundred kernels span all the others almost exactly, so the hinge loss is
minimised over those. The result is smooth, and in three dimensions it is read from a grid.
"""

from functools import lru_cache

import numpy as np

from neutronid.core.arrays import Bools, Floats
from neutronid.core.detector.classifiers import SvmModel
from neutronid.psd.classifiers.scaling import REACH, fit_scaling, standardised
from neutronid.runtime.compiled import vectorised

GAMMA = 0.25
"""That of arXiv:2506.13802."""
_MOST_CENTRES = 400
"""This and the solver's settings below are judgements between speed and agreement with libsvm,
which ``benchmarks/classifiers.py`` measures."""
_FIRST_EVENTS = 3000
_SAFE_MARGIN = 1.3
_SPANNED = 3e-3
"""What may be left of any candidate's kernel, in squared norm."""
_ROUNDINGS: tuple[float, ...] = (1.0, 0.2, 0.03)
"""The hinge's corner is rounded over so much, less at each stage, so that Newton's method works."""
_NEWTON_STEPS = 30
_GRID = 64
_FINEST_GRID_GAMMA = 2.0
_BLOCK_EVENTS = 8192


def fit_svm(
    variables: Floats, is_neutron: Floats, penalty: Floats, gamma: float = GAMMA
) -> SvmModel:
    """Train a support vector machine by minimising the hinge loss.

    Parameters
    ----------
    variables
        The features, in the shape (events, features).
    is_neutron
        1 for each neutron and 0 for each gamma.
    penalty
        Each event's weight in the hinge loss: the usual C, times the event's own weight.
    gamma
        The kernel is exp(-gamma d²), for a distance d in standard units.
    """
    scaling = fit_scaling(variables)
    points = standardised(scaling, variables).T.astype(np.float64)
    sign = np.where(is_neutron, 1.0, -1.0)
    step = len(points) // _FIRST_EVENTS + 1
    centres = _spanning(points[::step], gamma)
    whitening = np.linalg.inv(np.linalg.cholesky(_kernels(centres, centres, gamma))).T
    weights: Floats = np.zeros(len(centres) + 1)

    def solved(rows: Bools, roundings: tuple[float, ...]) -> SvmModel:
        features = np.ones((np.count_nonzero(rows), len(weights)))
        features[:, :-1] = _kernels(points[rows], centres, gamma) @ whitening
        features *= sign[rows, None]
        for rounding in roundings:
            weights[:] = _minimised(features, penalty[rows], weights, rounding)
        return SvmModel(
            scaling=scaling,
            gamma=gamma,
            centres=centres.tolist(),
            coefficients=tuple((whitening @ weights[:-1]).tolist()),
            intercept=weights[-1],
        )

    # Events well outside the margin have no say. A few show which those are, subject to a check.
    model = solved(np.arange(len(points)) % step == 0, _ROUNDINGS[:1])
    margins = sign * svm_response(model, variables)
    is_held, roundings = margins <= max(_SAFE_MARGIN, margins.min()), _ROUNDINGS
    while True:
        model = solved(is_held, roundings)
        margins = sign * svm_response(model, variables)
        if np.all(is_held | (margins >= 1)):
            return model
        is_held, roundings = is_held | (margins < _SAFE_MARGIN), _ROUNDINGS[1:]


def svm_response(model: SvmModel, variables: Floats) -> Floats:
    """Return each event's signed distance from the boundary, in margins.

    Parameters
    ----------
    model
        The fitted SVM.
    variables
        The features, in the shape (events, features).
    """
    response = np.empty(len(variables), np.float32)
    is_gridded = variables.shape[1] == 3 and model.gamma <= _FINEST_GRID_GAMMA
    grid = _grid(model) if is_gridded else None
    for start in range(0, len(variables), _BLOCK_EVENTS):
        rows = slice(start, start + _BLOCK_EVENTS)
        units = standardised(model.scaling, variables[rows])
        if grid is None:
            kernels = _kernels(units.T.astype(np.float64), np.array(model.centres), model.gamma)
            response[rows] = kernels @ model.coefficients + model.intercept
        else:
            _interpolate(grid, units, response[rows])
    return response


def _kernels(points: Floats, centres: Floats, gamma: float) -> Floats:
    squares = (points**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1) - 2 * points @ centres.T
    return np.asarray(np.exp(-np.minimum(gamma * squares, 200)))


def _spanning(points: Floats, gamma: float) -> Floats:
    """Cholesky's method with pivots: each next centre is the point that is worst spanned."""
    factor, left = np.zeros((_MOST_CENTRES, len(points))), np.ones(len(points))
    chosen: list[int] = []
    while len(chosen) < _MOST_CENTRES and left[worst := int(left.argmax())] > _SPANNED:
        done = factor[: len(chosen)]
        column = _kernels(points, points[[worst]], gamma)[:, 0] - done[:, worst] @ done
        factor[len(chosen)] = column / np.sqrt(left[worst])
        left -= factor[len(chosen)] ** 2
        chosen.append(worst)
    return points[chosen]


def _minimised(features: Floats, penalty: Floats, weights: Floats, rounding: float) -> Floats:
    """``features`` carry the sign of their class. The last weight, the intercept, is free."""
    ridge = np.append(np.ones(len(weights) - 1), 1e-6)

    def pull(margins: Floats) -> Floats:
        return np.asarray(penalty * np.clip((1 - margins) / rounding + 0.5, 0, 1))

    for _ in range(_NEWTON_STEPS):
        margins = features @ weights
        gradient = ridge * weights - pull(margins) @ features
        rows = np.abs(margins - 1) < rounding / 2
        corner = features[rows] * np.sqrt(penalty[rows, None] / rounding)
        step = -np.linalg.solve(corner.T @ corner + np.diag(np.maximum(ridge, 1e-2)), gradient)
        if -gradient @ step < 1e-3:
            break
        change, short, long = features @ step, 0.0, 2.0
        for _ in range(16):
            length = (short + long) / 2
            slope = (ridge * (weights + length * step)) @ step
            slope -= pull(margins + length * change) @ change
            short, long = (length, long) if slope < 0 else (short, length)
        weights = weights + length * step
    return weights


@lru_cache(maxsize=32)
def _grid(model: SvmModel) -> Floats:
    """A Gaussian is a product of one factor for each axis."""
    axis = np.linspace(-REACH, REACH, _GRID)
    x, y, z = np.exp(-model.gamma * (axis[:, None] - np.transpose(model.centres)[:, None]) ** 2)
    values = (x[:, None] * y * model.coefficients).reshape(_GRID**2, -1) @ z.T + model.intercept
    return np.asarray(values, np.float32).ravel()


@vectorised
def _interpolate(grid: Floats, units: Floats, response: Floats) -> None:
    scale, reach = np.float32((_GRID - 1.001) / (2 * REACH)), np.float32(REACH)
    one, row, plane = np.uint64(1), np.uint64(_GRID), np.uint64(_GRID**2)
    for event in range(len(response)):
        x = (units[0, event] + reach) * scale
        y = (units[1, event] + reach) * scale
        z = (units[2, event] + reach) * scale
        if np.isnan(x + y + z):
            response[event] = np.nan
            continue
        i, j, k = np.int32(x), np.int32(y), np.int32(z)
        x, y, z = x - np.float32(i), y - np.float32(j), z - np.float32(k)
        near = np.uint64((i * _GRID + j) * _GRID + k)
        far = near + plane
        a = grid[near] + z * (grid[near + one] - grid[near])
        b = grid[near + row] + z * (grid[near + row + one] - grid[near + row])
        c = grid[far] + z * (grid[far + one] - grid[far])
        d = grid[far + row] + z * (grid[far + row + one] - grid[far + row])
        a, c = a + y * (b - a), c + y * (d - c)
        response[event] = a + x * (c - a)
