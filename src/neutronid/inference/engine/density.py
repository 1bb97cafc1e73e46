"""The likelihood and the prior of one model: the definition that every engine shares.

Parameters are, in this order: source counts, background counts, positive nuisances, free
nuisances, and the coefficients of the smooth shape error. Each kind of spectrum has a dispersion
besides, which is passed as its logarithm.
"""

import math
from typing import NamedTuple

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.inference.engine.elementary import exp, log
from neutronid.model.arrays import GAIN_STEPS, ONSET_WIDTHS, RESOLUTION_STEPS, Effect
from neutronid.runtime.compiled import compiled, inlined, pasted, vectorised

_SCALE, _SHIFT, _BLUR = int(Effect.SCALE), int(Effect.GAIN), int(Effect.RESOLUTION)
_DENSITY, _EFFICIENCY = 3, 4
_LAST_SHIFT, _LAST_BLUR = len(GAIN_STEPS) - 1, len(RESOLUTION_STEPS) - 1
_FIRST_SHIFT, _FIRST_BLUR = float(GAIN_STEPS[0]), float(RESOLUTION_STEPS[0])
_PER_SHIFT, _PER_BLUR = (
    float(1 / (GAIN_STEPS[1] - GAIN_STEPS[0])),
    float(1 / (RESOLUTION_STEPS[1] - RESOLUTION_STEPS[0])),
)
_LEAST_EXPECTED = 1e-100
"""Counts added to every bin so that its logarithm is finite; far too few to affect a fit."""
MEAN, PRECISION, POWER, OFFSET = range(4)
ALONE, ONSET_ALONE = -1, -2


class Problem(NamedTuple):
    """One model, in the form that the kernels take."""

    shapes: Floats
    """(components, bins)."""
    responses: Floats
    """(rows, bins, blurs, shifts), shared by all the models of a fit."""
    response_rows: Ints
    """For each component; -1 if it does not move."""
    terms: Ints
    """(terms, 5): component, parameter, effect, the row of ``profiles``, and a second parameter
    that multiplies the first, or `ALONE`, or `ONSET_ALONE` for x / (x + `ONSET_WIDTHS`)."""
    profiles: Floats
    """(rows, bins), shared too."""
    known_counts: Floats
    """What each bin holds whatever the parameters."""
    neutron_bins: int
    """The first so many bins are those whose total is a component's amplitude."""
    bin_kinds: Ints
    """Which dispersion each of those has. The other bins have only ``extra_dispersion``."""
    extra_dispersion: Floats
    prior: Floats
    """(4, parameters): ``exp(-PRECISION (x - MEAN)^2 / 2) (x + OFFSET)^-POWER``."""
    dispersion_prior: Floats
    """``(k, a, b)``: log dispersion has the density ``alpha^k exp(-a alpha - b / alpha)``."""
    log_prior_norm: float
    kinds: int
    pooled: int
    """The first so many parameters enter the power law by their sum, and not each alone."""
    positive: int
    """The first so many parameters cannot be negative."""
    outer: int
    """The parameters before the shape coefficients."""


@pasted
def workspace(problem: Problem) -> Floats:
    """Return uninitialised working space for `expected_counts`, (5, components, bins).

    Parameters
    ----------
    problem
        The model and its priors.
    """
    return np.empty((5, problem.shapes.shape[0], problem.shapes.shape[1]))


@pasted
def _interpolate_response(response: Floats, work: Floats, c: int) -> None:
    """Add a component's tabulated response, and leave its slopes in place of shift and blur."""
    for j in range(work.shape[2]):
        free_shift = (work[_SHIFT, c, j] - _FIRST_SHIFT) * _PER_SHIFT
        free_blur = (work[_BLUR, c, j] - _FIRST_BLUR) * _PER_BLUR
        shift = min(free_shift, _LAST_SHIFT - 1.0) if free_shift > 1.0 else 1.0
        blur = min(free_blur, _LAST_BLUR - 1e-9) if free_blur > 0.0 else 0.0
        k, b = np.uint64(shift - 0.5), np.uint64(blur)
        k1, k2, b1 = k + np.uint64(1), k + np.uint64(2), b + np.uint64(1)
        t, f = shift - 0.5 - k, blur - b
        # A quadratic B-spline in the shift cannot overshoot at an end point.
        w0, w2 = 0.5 * (1 - t) * (1 - t), 0.5 * t * t
        d0 = response[j, b1, k] - response[j, b, k]
        d1 = response[j, b1, k1] - response[j, b, k1]
        d2 = response[j, b1, k2] - response[j, b, k2]
        v0 = response[j, b, k] + f * d0
        v1 = response[j, b, k1] + f * d1
        v2 = response[j, b, k2] + f * d2
        work[_SCALE, c, j] += v1 + w0 * (v0 - v1) + w2 * (v2 - v1)
        shift_slope = ((1 - t) * (v1 - v0) + t * (v2 - v1)) * _PER_SHIFT
        blur_slope = (d1 + w0 * (d0 - d1) + w2 * (d2 - d1)) * _PER_BLUR
        work[_SHIFT, c, j] = shift_slope if shift == free_shift else 0.0
        work[_BLUR, c, j] = blur_slope if blur == free_blur else 0.0


@pasted
def _apply_nuisances(problem: Problem, x: Floats, work: Floats) -> None:
    """Write to ``work`` each component's shape under the nuisances, normalised to one."""
    shapes, terms, profiles = problem.shapes, problem.terms, problem.profiles
    components, bins = shapes.shape
    for effect in range(3):
        for c in range(components):
            for j in range(bins):
                work[effect, c, j] = 0.0
    for t in range(len(terms)):
        row, size = work[terms[t, 2], terms[t, 0]], x[terms[t, 1]]
        profile = profiles[terms[t, 3]]
        if terms[t, 4] >= 0:
            size *= x[terms[t, 4]]
        elif terms[t, 4] == ONSET_ALONE:
            size /= size + ONSET_WIDTHS
        for j in range(bins):
            row[j] += size * profile[j]
    for c in range(components):
        if problem.response_rows[c] >= 0:
            _interpolate_response(problem.responses[problem.response_rows[c]], work, c)
        density, scale, total = work[_DENSITY, c], work[_SCALE, c], 0.0
        for j in range(bins):
            density[j] = shapes[c, j] * exp(scale[j])
        for j in range(problem.neutron_bins):
            total += density[j]
        if total == 0:
            total = 1.0
        work[_EFFICIENCY, c, 0], normaliser = total, 1 / total
        for j in range(bins):
            density[j] *= normaliser
            scale[j] = 1.0


@vectorised
def expected_counts(problem: Problem, x: Floats, work: Floats, expected: Floats) -> Floats:
    """Compute the expected counts, and return each component's shape, (components, bins).

    The expectation in a bin is the sum over components of their counts times their normalised
    shapes.

    Parameters
    ----------
    problem
        The model and its priors.
    x
        The parameters, in the order that `density` describes.
    work
        The array from `workspace`, which is overwritten.
    expected
        Receives the expected counts, (bins,).
    """
    shapes = problem.shapes
    if len(problem.terms):
        _apply_nuisances(problem, x, work)
        shapes = work[_DENSITY]
    for j in range(len(expected)):
        expected[j] = _LEAST_EXPECTED + problem.known_counts[j]
    for c in range(len(shapes)):
        amplitude = x[c]
        for j in range(len(expected)):
            expected[j] += amplitude * shapes[c, j]
    return shapes


@pasted
def differentiate(
    problem: Problem, x: Floats, shapes: Floats, work: Floats, jacobian: Floats
) -> None:
    """Compute the derivatives of the expected counts with respect to the parameters.

    Parameters
    ----------
    problem
        The model and its priors.
    x
        The parameters, in the order that `density` describes.
    shapes, work
        As `expected_counts` left them at the same ``x``.
    jacobian
        Receives the derivatives, (parameters, bins).
    """
    terms, profiles = problem.terms, problem.profiles
    components, bins = shapes.shape
    for i in range(len(x)):
        for j in range(bins):
            jacobian[i, j] = shapes[i, j] if i < components else 0.0
    for t in range(len(terms)):
        c, row, profile = terms[t, 0], jacobian[terms[t, 1]], profiles[terms[t, 3]]
        slope, amplitude, mean = work[terms[t, 2], c], x[c], 0.0
        for j in range(problem.neutron_bins):
            mean += shapes[c, j] * slope[j] * profile[j]
        if terms[t, 4] >= 0:
            other, partner_row = amplitude * x[terms[t, 1]], jacobian[terms[t, 4]]
            amplitude *= x[terms[t, 4]]
            for j in range(bins):
                partner_row[j] += other * shapes[c, j] * (slope[j] * profile[j] - mean)
        elif terms[t, 4] == ONSET_ALONE:
            amplitude *= ONSET_WIDTHS / (x[terms[t, 1]] + ONSET_WIDTHS) ** 2
        for j in range(bins):
            row[j] += amplitude * shapes[c, j] * (slope[j] * profile[j] - mean)


@vectorised
def dispersion_terms(
    problem: Problem, counts: Floats, log_dispersion: Floats, alpha: Floats
) -> float:
    """Compute each bin's dispersion, and return the log likelihood's terms in it alone.

    The difference of log-gamma functions is taken inside Stirling's series, four steps up their
    recurrence, since either alone loses all precision as the dispersion vanishes.

    Parameters
    ----------
    problem
        The model and its priors.
    counts
        The observed counts, (bins,).
    log_dispersion
        ln(alpha) for each kind of spectrum, (kinds,).
    alpha
        Receives each bin's dispersion, (bins,).
    """
    for j in range(len(counts)):
        alpha[j] = problem.extra_dispersion[j]
    for kind in range(problem.kinds):
        value = math.exp(log_dispersion[kind])
        for j in range(problem.neutron_bins):
            if problem.bin_kinds[j] == kind:
                alpha[j] += value
    total = 0.0
    for j in range(len(counts)):
        y, r = counts[j], 1 / alpha[j]
        low, high = 1 / (r + 4), 1 / (y + r + 4)
        steps = (y + r) * (y + r + 1) * (y + r + 2) * (y + r + 3)
        total += (y + r + 3.5) * log(1 + y * low) + y * (log(1 + 4 * alpha[j]) - 1)
        total += (high - low) * (1 / 12) - (high**3 - low**3) * (1 / 360)
        total -= log(steps / (r * (r + 1) * (r + 2) * (r + 3)))
    return total


@vectorised
def misfit_terms(counts: Floats, expected: Floats, alpha: Floats) -> float:
    """Return the terms of the log likelihood that depend on the expected counts.

    They are the sum over bins of ``y ln(mu) - (y + 1 / alpha) ln(1 + alpha mu)``.

    Parameters
    ----------
    counts
        The observed counts, (bins,).
    expected
        The expected counts mu, (bins,).
    alpha
        The dispersion of each bin, (bins,).
    """
    total = 0.0
    for j in range(len(counts)):
        y, mu = counts[j], expected[j]
        total += y * log(mu) - (y + 1 / alpha[j]) * log(1 + alpha[j] * mu)
    return total


@compiled
def count_terms(counts: Floats) -> float:
    """Return the terms of the log likelihood in the counts alone: the sum of ``-ln(y!)``.

    Parameters
    ----------
    counts
        The observed counts, (bins,).
    """
    total = 0.0
    for y in counts:
        total -= math.lgamma(y + 1.0)
    return total


@compiled
def log_likelihood(problem: Problem, counts: Floats, x: Floats, log_dispersion: Floats) -> float:
    """Return the negative binomial log likelihood, without `count_terms`.

    This is Eq. 4 of arXiv:2512.10044. A bin of mean mu has the variance ``mu + alpha mu^2``.

    Parameters
    ----------
    problem
        The model and its priors.
    counts
        The observed counts, (bins,).
    x
        The parameters, in the order that `density` describes.
    log_dispersion
        ln(alpha) for each kind of spectrum, (kinds,).
    """
    expected, alpha = np.empty(len(counts)), np.empty(len(counts))
    expected_counts(problem, x, workspace(problem), expected)
    dispersion_part = dispersion_terms(problem, counts, log_dispersion, alpha)
    return dispersion_part + misfit_terms(counts, expected, alpha)


@compiled
def predict(problem: Problem, points: Floats) -> tuple[Floats, Floats]:
    """Return the components' shapes and efficiencies at several points in parameter space.

    Parameters
    ----------
    problem
        The model and its priors.
    points
        The parameters, (points, parameters).

    Returns
    -------
    shapes
        Each component's share in each bin, (points, components, bins).
    efficiency
        Each component's efficiency over its nominal one, (points, components).
    """
    (components, bins), work = problem.shapes.shape, workspace(problem)
    shapes = np.empty((len(points), components, bins))
    efficiency, expected = np.ones((len(points), components)), np.empty(bins)
    for n in range(len(points)):
        at_point = expected_counts(problem, points[n], work, expected)
        for c in range(components):
            for j in range(bins):
                shapes[n, c, j] = at_point[c, j]
            if len(problem.terms):
                efficiency[n, c] = work[_EFFICIENCY, c, 0]
    return shapes, efficiency


@pasted
def power_base(problem: Problem, x: Floats, i: int) -> float:
    """Return the base of the power law in one parameter's prior: an offset plus its value.

    For a pooled parameter, the sum of all pooled parameters takes the place of its value.

    Parameters
    ----------
    problem
        The model and its priors.
    x
        The parameters, in the order that `density` describes.
    i
        The index of the parameter.
    """
    base = problem.prior[OFFSET, i]
    if i >= problem.pooled:
        return float(base + x[i])
    for k in range(problem.pooled):
        base += x[k]
    return float(base)


@inlined
def log_prior(problem: Problem, x: Floats) -> float:
    """Return the log prior density of the parameters, with the normalisation of the whole prior.

    Parameters
    ----------
    problem
        The model and its priors.
    x
        The parameters, in the order that `density` describes.
    """
    prior, total = problem.prior, problem.log_prior_norm
    for i in range(len(x)):
        total -= 0.5 * prior[PRECISION, i] * (x[i] - prior[MEAN, i]) ** 2
        if prior[POWER, i] > 0:
            total -= prior[POWER, i] * math.log(power_base(problem, x, i))
    return total


@pasted
def log_dispersion_prior(problem: Problem, log_dispersion: Floats) -> float:
    """Return the log prior density of the log dispersions, without its normalisation.

    Parameters
    ----------
    problem
        The model and its priors.
    log_dispersion
        ln(alpha) for each kind of spectrum, (kinds,).
    """
    prior, total = problem.dispersion_prior, 0.0
    for u in log_dispersion:
        alpha = math.exp(u)
        total += prior[0] * u - prior[1] * alpha - prior[2] / alpha
    return total
