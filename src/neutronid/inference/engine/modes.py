"""The mode of a posterior at each node of a grid in log dispersion.

Modes are those of the logarithms of the positive parameters. They never sit on a bound, and for
the exponential and gamma posteriors of faint sources they are the means.
"""

import math
from typing import NamedTuple

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.inference.engine import density
from neutronid.inference.engine.density import MEAN, POWER, PRECISION, Problem
from neutronid.inference.engine.quadratic import add_sites, copy, solve
from neutronid.runtime.compiled import compiled, pasted, vectorised

_MOST_STEPS = 150
"""A bound on the time that a search which does not converge may take; a judgement."""
_MOST_NODES = 400
"""A bound on memory and time, which allows 20 x 20 nodes for two dispersions; a judgement."""
_CONVERGED = 0.03
"""Twice the rise in log posterior that a Newton step must promise. It is a judgement, and can be
loose because importance sampling corrects an inexact mode."""
_MIN_LOG_ALPHA, _MAX_LOG_ALPHA = -28.0, 7.0
"""The range of ln(alpha): from Poisson noise even at 1e12 counts, to a scatter of 33 means."""
_WIDEST_SPACING = 1.2
"""In ln(alpha), where the posterior is too flat for its curvature to set one; a judgement."""
_SPACING_PER_WIDTH = 1.25
"""The trapezoid rule integrates a Gaussian to 1e-5 at this spacing."""


class Scratch(NamedTuple):
    """Working arrays, which describe the posterior near the point last evaluated."""

    work: Floats
    expected: Floats
    alpha: Floats
    jacobian: Floats
    weighted: Floats
    slope: Floats
    precision: Floats
    sites: Floats
    """The precision and slope of the logarithmic measure on each positive parameter."""
    factor: Floats
    step: Floats
    trial: Floats


class DispersionGrid(NamedTuple):
    """A regular grid in log dispersion, with the posterior's mode and mass at each node."""

    log_dispersion: Floats
    """(nodes, kinds)."""
    modes: Floats
    """(nodes, parameters)."""
    log_mass: Floats
    """Laplace's estimate of each node's part of the evidence."""
    spacing: Floats
    """The step in log dispersion, (kinds,)."""
    log_constant: float
    """What the integrand lacks: the volume of a cell, and the terms of the counts alone."""


@compiled
def scratch_for(problem: Problem) -> Scratch:
    """Return uninitialised working arrays of the sizes that a model needs.

    Parameters
    ----------
    problem
        The model and its priors.
    """
    size, bins = problem.prior.shape[1], problem.shapes.shape[1]
    return Scratch(
        density.workspace(problem),
        np.empty(bins),
        np.empty(bins),
        np.empty((size, bins)),
        np.empty((3, bins)),
        np.empty(size),
        np.empty((size, size)),
        np.empty((2, problem.positive)),
        np.empty((size, size)),
        np.empty(size),
        np.empty(size),
    )


@pasted
def log_posterior(problem: Problem, counts: Floats, x: Floats, s: Scratch) -> tuple[float, Floats]:
    """Return the log posterior at ``x``, and each component's shape, (components, bins).

    The density is that of the logarithms of the positive parameters, and lacks the terms that are
    constant at a node.

    Parameters
    ----------
    problem
        The model and its priors.
    counts
        The observed counts, (bins,).
    x
        The parameters, in the order that `density` describes.
    s
        The working arrays. The dispersions are read from ``s.alpha``, and the expected counts are
        left in ``s.expected``.
    """
    shapes = density.expected_counts(problem, x, s.work, s.expected)
    log_value = density.misfit_terms(counts, s.expected, s.alpha) + density.log_prior(problem, x)
    for i in range(problem.positive):
        log_value += math.log(x[i])
    return log_value, shapes


@vectorised
def expand(problem: Problem, counts: Floats, x: Floats, shapes: Floats, s: Scratch) -> None:
    """Compute the Gauss-Newton expansion of the log posterior about ``x``.

    Parameters
    ----------
    problem
        The model and its priors.
    counts
        The observed counts, (bins,).
    x
        The parameters, in the order that `density` describes.
    shapes
        As `log_posterior` has just returned them for the same ``x``.
    s
        The working arrays of that call. They receive the gradient (``slope``), the lower triangle
        of the curvature (``precision``) and ``sites``.
    """
    density.differentiate(problem, x, shapes, s.work, s.jacobian)
    jacobian, prior, expected, alpha = s.jacobian, problem.prior, s.expected, s.alpha
    residual, weight, row = s.weighted[0], s.weighted[1], s.weighted[2]
    # Amplitudes curve with the observed counts, and logarithmic factors with the expected ones.
    blend = 0.5 if len(problem.terms) else 0.0
    for j in range(len(counts)):
        variance = expected[j] * (1 + alpha[j] * expected[j])
        residual[j] = (counts[j] - expected[j]) / variance
        weight[j] = ((1 - blend) * counts[j] / expected[j] + blend) / variance
    for i in range(len(x)):
        slope = prior[PRECISION, i] * (prior[MEAN, i] - x[i])
        if prior[POWER, i] > 0:
            powers = prior[POWER, i] * (problem.pooled if i < problem.pooled else 1)
            slope -= powers / density.power_base(problem, x, i)
        for j in range(len(counts)):
            slope += jacobian[i, j] * residual[j]
            row[j] = jacobian[i, j] * weight[j]
        s.slope[i] = slope
        for k in range(i + 1):
            curvature = 0.0
            for j in range(len(counts)):
                curvature += row[j] * jacobian[k, j]
            s.precision[i, k] = curvature
        s.precision[i, i] += prior[PRECISION, i]
    for i in range(problem.positive):
        # The small ridge keeps the expansion a Gaussian where the posterior is an exponential.
        s.precision[i, i] += 0.02 / x[i] ** 2
        s.sites[0, i], s.sites[1, i] = 0.98 / x[i] ** 2, 1 / x[i]


@pasted
def _find_mode(problem: Problem, counts: Floats, x: Floats, s: Scratch) -> float:
    """Move ``x`` to the mode by Newton steps; return Laplace's estimate of the integral."""
    log_value, shapes = log_posterior(problem, counts, x, s)
    for _ in range(_MOST_STEPS):
        expand(problem, counts, x, shapes, s)
        add_sites(s.precision, s.slope, s.sites, s.factor, s.step)
        solve(s.factor, s.step, 0)
        gain = 0.0
        for i in range(len(x)):
            gain += (s.slope[i] + (1 / x[i] if i < problem.positive else 0.0)) * s.step[i]
        if gain < _CONVERGED:
            break
        length, reached = 1.0, -np.inf
        while length > 1e-7:
            for i in range(len(x)):
                move = length * s.step[i]
                nears_bound = i < problem.positive and move < -0.5 * x[i]
                s.trial[i] = -0.25 * x[i] ** 2 / move if nears_bound else x[i] + move
            reached, shapes = log_posterior(problem, counts, s.trial, s)
            if reached > log_value + 0.1 * min(length * gain, 1.0):
                break
            length *= 0.4
        if not reached > log_value:
            log_posterior(problem, counts, x, s)
            break
        risen, log_value = reached - log_value, reached
        copy(s.trial, x)
        if risen < 0.1 * _CONVERGED:
            break
    for i in range(len(x)):
        log_value += 0.5 * math.log(2 * math.pi / s.factor[i, i])
        if i < problem.positive:
            log_value -= math.log(x[i])
    return log_value


@pasted
def node_terms(problem: Problem, counts: Floats, log_dispersion: Floats, alpha: Floats) -> float:
    """Compute a node's dispersions, and return the log posterior's terms in them alone.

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
    likelihood = density.dispersion_terms(problem, counts, log_dispersion, alpha)
    return likelihood + density.log_dispersion_prior(problem, log_dispersion)


@pasted
def _step_dispersions(
    problem: Problem, counts: Floats, centre: Floats, spacing: Floats, s: Scratch
) -> bool:
    """Move the log dispersions towards their mode and set the nodes' spacing; say if they rest.

    The dispersions start large and fall by bounded steps, which anneals the search.
    """
    log_values, probe, settled = np.empty(3), 0.2, True
    for kind in range(len(centre)):
        start = centre[kind]
        for k in range(3):
            centre[kind] = start + (k - 1) * probe
            log_values[k] = node_terms(problem, counts, centre, s.alpha)
            log_values[k] += density.misfit_terms(counts, s.expected, s.alpha)
        slope = (log_values[2] - log_values[0]) / (2 * probe)
        curvature = max((2 * log_values[1] - log_values[0] - log_values[2]) / probe**2, 1e-3)
        # Far above its mode the log posterior is a straight line, and far below an exponential.
        limit = 2.0 if slope < 0 else 1.0
        move = min(max(slope / curvature, -limit), limit)
        centre[kind] = min(max(start + move, _MIN_LOG_ALPHA), _MAX_LOG_ALPHA)
        spacing[kind] = min(_SPACING_PER_WIDTH / math.sqrt(curvature), _WIDEST_SPACING)
        settled = settled and abs(centre[kind] - start) < 0.4 * spacing[kind]
    return settled


@compiled
def _add_neighbours(places: Floats, modes: Floats, spacing: Floats, parent: int, nodes: int) -> int:
    """Add a node's neighbours that are in range and new, and return the number of nodes."""
    for way in range(2 * len(spacing)):
        for kind in range(len(spacing)):
            places[nodes, kind] = places[parent, kind]
        places[nodes, way // 2] += (2 * (way % 2) - 1) * spacing[way // 2]
        is_new = _MIN_LOG_ALPHA - 2 < places[nodes, way // 2] < _MAX_LOG_ALPHA + 2
        for node in range(nodes):
            distance = 0.0
            for kind in range(len(spacing)):
                distance += abs(places[node, kind] - places[nodes, kind])
            is_new &= distance >= 1e-9
        if is_new:
            copy(modes[parent], modes[nodes])
            nodes += 1
    return nodes


@compiled
def build_grid(
    problem: Problem, counts: Floats, start: Floats, centre: Floats, depth: float
) -> DispersionGrid:
    """Return a grid in ln(alpha), extended from the peak until the posterior is negligible.

    Parameters
    ----------
    problem
        The model and its priors.
    counts
        The observed counts, (bins,).
    start, centre
        First guesses at the parameters and at the log dispersions.
    depth
        A node is given neighbours if its log mass is within this of the highest node's.
    """
    s = scratch_for(problem)
    places, modes = np.empty((_MOST_NODES, len(centre))), np.empty((_MOST_NODES, len(start)))
    log_mass, waiting = np.empty(_MOST_NODES), np.empty(_MOST_NODES)
    spacing = np.empty(len(centre))
    copy(centre, places[0])
    copy(start, modes[0])
    node, nodes, highest, climbs = 0, 1, -np.inf, _MOST_STEPS
    while node < nodes:
        mass = node_terms(problem, counts, places[node], s.alpha)
        mass += _find_mode(problem, counts, modes[node], s)
        if climbs:
            # The first node moves to the peak, by turns in its parameters and its dispersions.
            climbs = 0 if _step_dispersions(problem, counts, places[0], spacing, s) else climbs - 1
            continue
        log_mass[node], waiting[node], highest = mass, mass, max(highest, mass)
        node += 1
        for parent in range(node if node == nodes else 0):
            if waiting[parent] > highest - depth and nodes + 2 * len(centre) <= _MOST_NODES:
                waiting[parent] = -np.inf
                nodes = _add_neighbours(places, modes, spacing, parent, nodes)
    log_constant = density.count_terms(counts)
    for width in spacing:
        log_constant += math.log(width)
    for node in range(nodes):
        log_mass[node] += log_constant
    return DispersionGrid(places[:nodes], modes[:nodes], log_mass[:nodes], spacing, log_constant)
