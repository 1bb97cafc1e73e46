"""Importance sampling about the modes, one parameter after another.

Each parameter is drawn, given those before it, from a symmetric density with power-law tails whose
quantiles need only square roots, truncated at the parameter's bound. The points are Kronecker
sequences under several fixed random shifts, whose scatter gives the error.
"""

import math
from typing import NamedTuple

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.inference.engine import density, modes
from neutronid.inference.engine.density import Problem
from neutronid.inference.engine.elementary import log
from neutronid.inference.engine.modes import DispersionGrid
from neutronid.inference.engine.quadratic import add_sites, copy, intercepts, match_bounds, solve
from neutronid.runtime.compiled import compiled, pasted, vectorised

_MARGIN = 1.2
"""Inflates the error, since stopping once the scatter looks small favours scatters that are too
small. It is a judgement; studies/evidence_accuracy.py checks the errors that result."""
_HEAVY, _MEDIUM, _LIGHT = 1, 2, 3
"""The tails of a proposal. Its quantile is ``width * sinh(logit(u) / 2 ** roots)``, so the
probability in a tail falls as the power ``2 ** roots``."""
_PROPOSAL_WIDTHS = (0.0, 1.0, 2.1, 4.5)
"""By the number of roots: those that come closest to a unit Gaussian."""


class Proposal(NamedTuple):
    """A Gaussian for each node, as `quadratic.eliminate` leaves it."""

    factors: Floats
    intercepts: Floats
    sites: Floats
    free_slopes: Floats
    """(nodes, free nuisances, bins): slopes of the logarithm of the expected counts."""
    alpha: Floats
    log_terms: Floats
    """The integrand's terms that are fixed at a node, less the log of its chance to be drawn."""
    cumulative: Floats


class Draws(NamedTuple):
    """Weighted samples of a posterior."""

    x: Floats
    """The parameters, (draws, parameters)."""
    log_dispersion: Floats
    """(draws, kinds)."""
    log_weight: Floats
    """The mean weight is the evidence. Successive draws take the shifts in turn."""


@pasted
def _propose(problem: Problem, counts: Floats, grid: DispersionGrid, s: modes.Scratch) -> Proposal:
    """Return the importance sampler's proposal: a Gaussian approximation at each node."""
    (nodes, size), bins = grid.modes.shape, len(counts)
    p = Proposal(
        np.empty((nodes, size, size)),
        np.empty((nodes, size)),
        np.empty((nodes, 2, problem.positive)),
        np.empty((nodes, size - problem.positive, bins)),
        np.empty((nodes, bins)),
        np.empty(nodes),
        np.empty(nodes),
    )
    highest, total = -np.inf, 0.0
    for log_mass in grid.log_mass:
        highest = max(highest, log_mass)
    for node in range(nodes):
        x = grid.modes[node]
        p.log_terms[node] = modes.node_terms(problem, counts, grid.log_dispersion[node], s.alpha)
        modes.expand(problem, counts, x, modes.log_posterior(problem, counts, x, s)[1], s)
        match_bounds(s.precision, s.slope, x, s.sites)
        add_sites(s.precision, s.slope, s.sites, p.factors[node], p.intercepts[node])
        intercepts(p.factors[node], p.intercepts[node], 0)
        for part in range(2):
            copy(s.sites[part], p.sites[node, part])
        copy(s.alpha, p.alpha[node])
        for i in range(problem.positive, size):
            for j in range(bins):
                p.free_slopes[node, i - problem.positive, j] = s.jacobian[i, j] / s.expected[j]
        p.log_terms[node] += grid.log_constant - (grid.log_mass[node] - highest)
        total += math.exp(grid.log_mass[node] - highest)
        p.cumulative[node] = total
    for node in range(nodes):
        p.cumulative[node] /= total
        p.log_terms[node] += math.log(total)
    return p


@compiled
def _proposal_quantile(u: float, lowest: float, roots: int) -> tuple[float, float]:
    """Return the quantile ``u`` of a proposal cut at ``lowest``, and 1 / its density there."""
    width, kept = _PROPOSAL_WIDTHS[roots], 1.0
    if lowest > -1e4:
        odds = lowest / width + math.sqrt((lowest / width) ** 2 + 1)
        for _ in range(roots):
            odds *= odds
        kept = 1 / (1 + odds)
    above = kept * (1 - u)
    root, spread = (1 - above) / above, 0.5 * width * kept / (above * (1 - above))
    for _ in range(roots):
        root, spread = math.sqrt(root), 0.5 * spread
    return 0.5 * width * (root - 1 / root), spread * (root + 1 / root)


@pasted
def _draw_positive(
    problem: Problem, p: Proposal, node: int, mode: Floats, u: Floats, x: Floats, step: Floats
) -> float:
    """Draw the positive parameters, with the rest at their means; return minus the log density."""
    log_spread = 0.0
    for i in range(len(x)):
        mean, precision = p.intercepts[node, i], p.factors[node, i, i]
        for j in range(i):
            mean -= p.factors[node, i, j] * step[j]
        if i < problem.positive:
            # The bound itself takes the place of the site that stood in for it.
            rest = max(precision - p.sites[node, 0, i], 1e-9 * precision)
            mean, width = (mean * precision - p.sites[node, 1, i]) / rest, 1 / math.sqrt(rest)
            z = (mode[i] + mean) / width
            if z < 0:
                # A Gaussian's tail is close to half a proposal density with the same mean.
                width *= math.sqrt(2 * math.pi) / (math.sqrt(z * z + 2 * math.pi) - z)
                mean, z = -mode[i], 0.0
            has_power_tail = i >= problem.pooled and problem.prior[density.POWER, i] > 0
            # So has the likelihood itself, where the dispersion is large.
            roots = _HEAVY if has_power_tail or p.alpha[node, 0] > 0.8 else _MEDIUM
            quantile, spread = _proposal_quantile(u[i], -z, roots)
            mean = max(mean + width * quantile, -mode[i])
            log_spread += log(width * spread)
        step[i], x[i] = mean, mode[i] + mean
    return log_spread


@vectorised
def _likelihood_slopes(
    counts: Floats, expected: Floats, alpha: Floats, slopes: Floats, residual: Floats, out: Floats
) -> None:
    """Write the log likelihood's slopes along the free nuisances, given those of ln(expected)."""
    for j in range(len(counts)):
        excess = min(counts[j] - expected[j], 2 * expected[j] + 2)
        residual[j] = excess / (1 + alpha[j] * expected[j])
    for k in range(len(slopes)):
        slope = 0.0
        for j in range(len(counts)):
            slope += slopes[k, j] * residual[j]
        out[k] = slope


@compiled
def _draw_free(
    factor: Floats, first: int, end: int, u: Floats, x: Floats, slope: Floats, step: Floats
) -> float:
    """Take a Newton step from ``first`` on, and draw about it up to ``end``.

    With many counts the posterior is a thin, curved sheet, and the step follows its curve. It
    depends only on what is already drawn, so the density is still that of the proposals; minus its
    logarithm is returned.
    """
    solve(factor, slope, first)
    total = 1.0
    for i in range(first, len(x)):
        step[i] = 0.0
        if i < end:
            quantile, spread = _proposal_quantile(u[i], -np.inf, _LIGHT)
            width = 1 / math.sqrt(factor[i, i])
            step[i], total = width * quantile, total * spread * width
        for j in range(first, i):
            step[i] -= factor[i, j] * step[j]
        x[i] += slope[i] + step[i]
    return math.log(total)


@pasted
def _draw(
    problem: Problem,
    counts: Floats,
    grid: DispersionGrid,
    p: Proposal,
    points: Floats,
    start: int,
    stop: int,
    between_nodes: bool,
    s: modes.Scratch,
) -> Draws:
    """Return a stretch of the sequence of importance samples, from ``start`` to ``stop``."""
    size, kinds, number = grid.modes.shape[1], problem.kinds, stop - start
    out = Draws(np.empty((number, size)), np.empty((number, kinds)), np.empty(number))
    u, shifts = np.empty(size + kinds + 1), len(points) - 1
    for n in range(number):
        turn, shift = divmod(start + n, shifts)
        for i in range(len(u)):
            point = turn * points[0, i] + points[1 + shift, i]
            u[i] = min(max(point - np.floor(point), 1e-12), 1 - 1e-12)
        node = 0
        while p.cumulative[node] < u[0]:
            node += 1
        x, place, alpha = out.x[n], out.log_dispersion[n], p.alpha[node]
        weight = p.log_terms[node]
        weight += _draw_positive(problem, p, node, grid.modes[node], u[1:], x, s.step)
        for first, end in ((problem.positive, problem.outer), (problem.outer, size)):
            if first < end:
                density.expected_counts(problem, x, s.work, s.expected)
                slopes, free = p.free_slopes[node], s.slope[problem.positive :]
                _likelihood_slopes(counts, s.expected, alpha, slopes, s.weighted[0], free)
                for i in range(problem.positive, size):
                    s.slope[i] -= x[i] * problem.prior[density.PRECISION, i]
                weight += _draw_free(p.factors[node], first, end, u[1:], x, s.slope, s.step)
        copy(grid.log_dispersion[node], place)
        if between_nodes:
            alpha = s.alpha
            weight -= modes.node_terms(problem, counts, place, alpha)
            for kind in range(kinds):
                place[kind] += (u[1 + size + kind] - 0.5) * grid.spacing[kind]
            weight += modes.node_terms(problem, counts, place, alpha)
        density.expected_counts(problem, x, s.work, s.expected)
        weight += density.misfit_terms(counts, s.expected, alpha) + density.log_prior(problem, x)
        out.log_weight[n] = weight if math.isfinite(weight) else -np.inf
    return out


@compiled
def _average(log_weight: Floats, shifts: int) -> tuple[float, float, float]:
    """Return the log of the mean weight, its standard error, and the effective sample size."""
    highest, sums, total, squares, scatter = -1e300, np.zeros(shifts), 0.0, 0.0, 0.0
    for value in log_weight:
        highest = max(highest, value)
    for n in range(len(log_weight)):
        weight = math.exp(log_weight[n] - highest)
        sums[n % shifts] += weight
        total += weight
        squares += weight * weight
    for part in sums:
        scatter += (part * shifts / total - 1) ** 2
    error = math.sqrt(scatter / (shifts * (shifts - 1)))
    # Truncation keeps one weight from ruling (Ionides, J. Comput. Graph. Stat. 17 (2008) 295).
    most, truncated = highest + math.log(total / math.sqrt(len(log_weight))), total
    for value in log_weight:
        if value > most:
            truncated -= math.exp(value - highest) - math.exp(most - highest)
    return highest + math.log(truncated / len(log_weight)), error, total * total / squares


@compiled
def integrate(
    problem: Problem,
    counts: Floats,
    grid: DispersionGrid,
    points: Floats,
    target_error: float,
    draws: tuple[int, int],
    between_nodes: bool,
) -> tuple[float, float, float, int, Draws]:
    """Estimate the evidence by importance sampling, in batches of growing size.

    Parameters
    ----------
    problem
        The model and its priors.
    counts
        The observed counts, (bins,).
    grid
        The posterior's modes, from `modes.build_grid`.
    points
        The Kronecker sequence, (1 + shifts, parameters + kinds + 1): its step, and then its shifts.
    target_error
        The standard error of ln Z at which to stop.
    draws
        The number of draws in the first batch, and that at which to stop in any case.
    between_nodes
        Whether to make the dispersion continuous, at some cost in efficiency.

    Returns
    -------
    log_evidence, error
        ln Z and its standard error.
    effective
        The effective sample size: the squared sum of the weights over their sum of squares.
    drawn
        The number of draws made.
    batch
        The last batch of them.
    """
    s, shifts, (stop, most_draws) = modes.scratch_for(problem), len(points) - 1, draws
    proposal, log_weight = _propose(problem, counts, grid, s), np.empty(0)
    while True:
        earlier, start = log_weight, len(log_weight)
        batch = _draw(problem, counts, grid, proposal, points, start, stop, between_nodes, s)
        log_weight = np.empty(stop)
        copy(earlier, log_weight[:start])
        copy(batch.log_weight, log_weight[start:])
        log_evidence, scatter, effective = _average(log_weight, shifts)
        # A short sample has not met the rare, heavy weights that would widen its scatter.
        error = math.hypot(_MARGIN * scatter, 2 / effective)
        if error <= target_error or stop >= most_draws:
            return log_evidence, error, effective, stop, batch
        stop = min((4 if error > 2.5 * target_error else 2) * stop, most_draws)
