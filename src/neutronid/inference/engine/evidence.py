"""The fast engine: one model's evidence (Eq. 1 of arXiv:2512.10044), refined on demand."""

import math
from functools import cache

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.inference.engine import modes, sampling
from neutronid.inference.engine.density import MEAN, Problem

_SHIFTS = 16
"""Random shifts of the sequence. Their scatter gives the error, to 1 / sqrt(2 x 15) = 18 %."""
_FIRST_DRAWS = 8 * _SHIFTS
"""The first batch: a judgement, small so that an easy integral stays cheap."""
_FIRST_LOG_DISPERSION = math.log(0.05)
"""A scatter of 22 % a bin: a judgement, large so that the search starts on a smooth posterior."""
_SKEW_CORRECTION = 0.1
"""What Laplace's estimate misses of ln Z for each positive parameter. For an exponential posterior
it is 1 - ln(2 pi) / 2 = 0.08, which is rounded up here."""
_SINGLE_NODE_CORRECTION = 0.8
"""The log of a grid's mass over that of its highest node, for each dispersion. A Gaussian at a
spacing of 1.25 widths gives 0.70; the rest is a judgement, for its skew."""
_LAPLACE_ERROR = 0.25
"""The error of ln Z before any draw, over the square root of the number of parameters. It is a
judgement, and decides which models are refined first."""


class Integral:
    """The evidence Z of one model: first Laplace's estimate, then an importance sample.

    ``log_evidence`` and ``error`` hold ln Z and its standard error, which `refine` improves.

    Parameters
    ----------
    problem
        The model and its priors.
    counts
        The observed counts, (bins,).
    depth
        How far below its peak the dispersion's posterior is followed, in log density.
    start
        A guess at the parameters and at the log dispersions.
    """

    def __init__(
        self,
        problem: Problem,
        counts: Floats,
        depth: float = 8.0,
        start: tuple[Floats, Floats] | None = None,
    ) -> None:
        self.problem, self.counts = problem, counts
        x, log_dispersion = start or _guess(problem, counts)
        self._grid = modes.build_grid(problem, counts, x, log_dispersion, float(depth))
        self._points = _points(problem.prior.shape[1] + problem.kinds + 1)
        self._grid_error = 1e-3 + math.exp(-depth - 1)
        self.log_evidence = float(np.logaddexp.reduce(self._grid.log_mass))
        self.log_evidence += problem.positive * _SKEW_CORRECTION
        if depth == 0:
            self.log_evidence += problem.kinds * _SINGLE_NODE_CORRECTION
        self.error = _LAPLACE_ERROR * math.sqrt(problem.prior.shape[1]) + self._grid_error
        self.effective_samples = self.efficiency = 0.0

    @property
    def mode(self) -> tuple[Floats, Floats]:
        """The parameters and log dispersions at the highest node."""
        node = self._grid.log_mass.argmax()
        return self._grid.modes[node], self._grid.log_dispersion[node]

    def refine(self, target_error: float, most_draws: int = 2**18) -> None:
        """Estimate ln Z by importance sampling, until it is precise enough or the draws run out.

        Parameters
        ----------
        target_error
            The standard error of ln Z at which to stop.
        most_draws
            The number of draws at which to stop in any case.
        """
        self.log_evidence, error, self.effective_samples, drawn, _ = self._integrate(
            target_error, (_FIRST_DRAWS, most_draws), between_nodes=False
        )
        self.error = math.hypot(error, self._grid_error)
        self.efficiency = self.effective_samples / drawn

    def sample(self, draws: int) -> sampling.Draws:
        """Return weighted draws from the posterior.

        Parameters
        ----------
        draws
            How many to draw.
        """
        return self._integrate(0.0, (draws, draws), between_nodes=True)[-1]

    def _integrate(
        self, target_error: float, draws: tuple[int, int], between_nodes: bool
    ) -> tuple[float, float, float, int, sampling.Draws]:
        problem, counts, grid, points = self.problem, self.counts, self._grid, self._points
        return sampling.integrate(problem, counts, grid, points, target_error, draws, between_nodes)


def _guess(problem: Problem, counts: Floats) -> tuple[Floats, Floats]:
    """Return a start at which sources share the counts and all else is typical of its prior."""
    x = np.zeros(problem.prior.shape[1])
    components = len(problem.shapes)
    each = 1 + counts[: problem.neutron_bins].sum() / components
    x[:components] = np.minimum(problem.prior[MEAN, :components], each)
    x[components : problem.positive] = 0.5
    return x, np.full(problem.kinds, _FIRST_LOG_DISPERSION)


@cache
def _points(dimensions: int) -> Floats:
    """Return a Kronecker step (the golden ratio and roots of primes) above its random shifts."""
    primes = (n for n in range(2, 10**4) if n != 5 and all(n % k for k in range(2, n)))
    steps = [(1 + math.sqrt(5)) / 2, *(math.sqrt(next(primes)) for _ in range(dimensions - 1))]
    shifts = np.random.default_rng(dimensions).random((_SHIFTS, dimensions))
    return np.vstack([np.mod(steps, 1), shifts])
