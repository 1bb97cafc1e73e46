"""A smooth curve through counts: the paper's generalised additive model.

Cubic B-splines with a log link, a Poisson likelihood and a penalty on second differences of the
coefficients (arXiv:2512.10044, Appendix D). The number of splines is chosen by AIC, and the
strength of the penalty by AIC and marginal likelihood together: alone, the first now and then
follows the noise of a short run, and the second blurs the fine structure of a long one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import lapack, solve_triangular
from scipy.special import kl_div

from neutronid.core.arrays import Floats

_DEGREE = 3
_FEWEST_SPLINES = 6
"""This and the next three bound the search. They are judgements of range against time."""
_MOST_SPLINES = 150
_SIZES_TRIED = 6
_SMOOTHINGS = np.geomspace(1e6, 1e-3, 19)
"""The penalties tried, two a decade: from nearly a straight line to nearly no penalty."""
_HOPELESS_SCORE = 10.0
"""Less smoothing is not tried once the score is this far above the best of its size. It is the
usual difference in AIC at which a model has no support."""
_DEVIANCE_TOLERANCE = 1e-3
"""The fit has converged when a step promises less; far below the 2 that AIC charges a parameter."""
_MOST_STEPS = 100
"""A bound on the time that a fit which does not converge may take; a judgement."""
_LOG_LIMIT = 200.0
"""Keeps the curve, and its square, within the range of a double."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Splines:
    """Evenly spaced cubic B-splines, which go on as a straight line above ``high``."""

    low: float
    high: float
    size: int

    def at(self, positions: Floats) -> Floats:
        """Return the value of each spline at each position, (positions, splines).

        Parameters
        ----------
        positions
            Values of the independent variable, in one dimension.
        """
        step = (self.high - self.low) / (self.size - _DEGREE)
        knots = self.low + step * np.arange(-_DEGREE, self.size + 1)
        curves = BSpline(knots, np.eye(self.size), _DEGREE)
        inside = np.minimum(positions, self.high)
        return np.asarray(curves(inside) + np.outer(positions - inside, curves(self.high, nu=1)))


@dataclass(frozen=True, kw_only=True, eq=False)
class Gam:
    """A fitted curve, ``exp(splines.at(positions) @ coefficients)``."""

    splines: Splines
    smoothing: float
    coefficients: Floats
    precision_root: Floats
    """The lower Cholesky factor of the coefficients' inverse covariance."""
    deviance: float
    effective_parameters: float
    evidence_cost: float
    """-2 log marginal likelihood, by Laplace's method, up to a constant for these splines."""

    @property
    def aic(self) -> float:
        """Akaike's information criterion: the deviance plus twice the effective parameters."""
        return self.deviance + 2 * self.effective_parameters

    def curve(self, positions: Floats) -> Floats:
        """Return the fitted counts per unit of exposure at each position.

        Parameters
        ----------
        positions
            Values of the independent variable, in one dimension.
        """
        return _exp(self.splines.at(positions) @ self.coefficients)

    def log_error_modes(self, positions: Floats) -> Floats:
        """Return M, (positions, splines), such that ``M @ M.T`` is the covariance of ln(curve).

        Parameters
        ----------
        positions
            Values of the independent variable, in one dimension.
        """
        basis = self.splines.at(positions)
        return np.asarray(solve_triangular(self.precision_root, basis.T, lower=True).T)


def fit_gam(positions: Floats, counts: Floats, exposure: Floats, known: Floats) -> Gam | None:
    """Return the best smooth curve through counts, or None if they do not determine one.

    The model is ``counts ~ Poisson(exposure * curve(positions) + known)``.

    Parameters
    ----------
    positions
        The position of each bin, in rising order.
    counts
        The observed counts of each bin.
    exposure
        Each bin's width times its acceptance, which must be positive.
    known
        The expected counts of each bin that do not belong to the curve.
    """
    # Splines are spent where there is a signal, and not on the bins above its end point.
    spanned = min(end_point(counts, known + np.minimum(known, np.sqrt(known) / 2)) + 2, len(counts))
    most = np.clip(1.25 * spanned, _FEWEST_SPLINES, _MOST_SPLINES)
    sizes = np.unique(np.geomspace(_FEWEST_SPLINES, most, _SIZES_TRIED).round().astype(int))
    low, high = float(positions[0]), float(positions[spanned - 1])
    bases = (Splines(low=low, high=high, size=int(size)) for size in sizes)
    fits = (_Problem(splines, positions, counts, exposure, known).tuned() for splines in bases)
    return min(filter(None, fits), key=lambda fit: fit.aic, default=None)


def end_point(counts: Floats, level: Floats) -> int:
    """Return the index of the first bin from which the counts average no more than a level.

    Parameters
    ----------
    counts, level
        The observed counts and the level, for each bin.
    """
    return int(np.argmax(np.cumsum(counts - level))) + 1


def _exp(logarithm: Floats) -> Floats:
    return np.exp(np.minimum(np.maximum(logarithm, -_LOG_LIMIT), _LOG_LIMIT))


class _Problem:
    """One spectrum on one set of splines."""

    def __init__(
        self, splines: Splines, positions: Floats, counts: Floats, exposure: Floats, known: Floats
    ) -> None:
        self.splines = splines
        self.basis = splines.at(positions)
        self.counts, self.exposure, self.known = counts, exposure, known
        differences = np.diff(np.eye(splines.size), 2, axis=0)
        self.roughness = differences.T @ differences

    def tuned(self) -> Gam | None:
        """The best smoothing, looked for from the strongest down."""
        last: list[Floats] = []
        best, best_score = None, np.inf
        for smoothing in _SMOOTHINGS.tolist():
            # The last fit is usually nearest, but once it has sunk far under the known counts
            # nothing pulls it up again, so a fresh guess competes with it.
            penalty = smoothing * self.roughness
            starts = [*last, self._guess(penalty)]
            costs = [self._evaluate(start, penalty)[2] for start in starts]
            fit = self._fit(smoothing, starts[int(np.argmin(costs))])
            if fit is None or (score := fit.aic + fit.evidence_cost) > best_score + _HOPELESS_SCORE:
                break
            if score < best_score:
                best, best_score = fit, score
            last = [fit.coefficients]
        return best

    def _guess(self, penalty: Floats) -> Floats:
        """By least squares on the logarithm of the counts."""
        signal = np.maximum(self.counts - self.known, 0.0) + 0.1
        weighted = self.basis.T * (signal**2 / (signal + self.known))
        precision = weighted @ self.basis + penalty
        return np.linalg.solve(precision, weighted @ np.log(signal / self.exposure))

    def _evaluate(self, coefficients: Floats, penalty: Floats) -> tuple[Floats, float, float]:
        """The signal, the deviance, and the deviance with its penalty."""
        signal = self.exposure * _exp(self.basis @ coefficients)
        deviance = 2 * float(kl_div(self.counts, signal + self.known).sum())
        return signal, deviance, deviance + float(coefficients @ penalty @ coefficients)

    def _fit(self, smoothing: float, coefficients: Floats) -> Gam | None:
        """Fisher scoring with step halving; None where the counts do not fix the curve."""
        penalty = smoothing * self.roughness
        signal, deviance, cost = self._evaluate(coefficients, penalty)
        for _ in range(_MOST_STEPS):
            share = signal / (signal + self.known)
            information = (self.basis.T * (signal * share)) @ self.basis
            gradient = self.basis.T @ (self.counts * share - signal) - penalty @ coefficients
            root, failed = lapack.dpotrf(information + penalty, lower=True)
            if failed:
                return None
            step, _ = lapack.dpotrs(root, gradient, lower=True)
            if step @ gradient < _DEVIANCE_TOLERANCE:
                break
            while (trial := self._evaluate(coefficients + step, penalty))[2] > cost:
                step = step / 2
            coefficients = coefficients + step
            signal, deviance, cost = trial
        occam = 2 * np.log(np.diag(root)).sum() - (self.splines.size - 2) * np.log(smoothing)
        return Gam(
            splines=self.splines,
            smoothing=smoothing,
            coefficients=coefficients,
            precision_root=root,
            deviance=deviance,
            evidence_cost=cost + float(occam),
            effective_parameters=float(np.trace(lapack.dpotrs(root, information, lower=True)[0])),
        )
