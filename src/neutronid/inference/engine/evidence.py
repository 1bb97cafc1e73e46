"""The fast engine: one model's evidence (Eq. 1 of arXiv:2512.10044), refined on demand."""

import math
from functools import cache

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.inference.engine import modes, sampling
from neutronid.inference.engine.density import MEAN, Problem

_SHIFTS = 16
_FIRST_LOG_DISPERSION = math.log(0.05)
_SKEW = 0.1
"""What Laplace's estimate misses of the log evidence for each positive parameter."""
_LONE_NODE = 0.8
"""The log of a lattice's mass over that of its highest node, for each dispersion."""
_LAPLACE_ERROR = 0.25
"""Of the estimate before any draw, for each square root of the number of parameters."""


class Integral:
    """Starts as Laplace's estimate, and becomes an importance sample when it is refined.

    ``depth`` is how far down the dispersion's tails are followed, in log density.
    ``start`` is a guess at the parameters and the log dispersions.
    """

    def __init__(
        self,
        problem: Problem,
        counts: Floats,
        depth: float = 8.0,
        start: tuple[Floats, Floats] | None = None,
    ) -> None:
        self.problem, self.counts = problem, counts
        self._lattice = modes.survey(
            problem, counts, *(start or _guess(problem, counts)), float(depth)
        )
        self._lattice_error = 1e-3 + math.exp(-depth - 1)
        self.log_evidence = float(np.logaddexp.reduce(self._lattice.log_mass))
        self.log_evidence += problem.positive * _SKEW
        if depth == 0:
            self.log_evidence += problem.kinds * _LONE_NODE
        self.error = _LAPLACE_ERROR * math.sqrt(problem.prior.shape[1]) + self._lattice_error
        self.effective_samples = self.efficiency = 0.0

    @property
    def mode(self) -> tuple[Floats, Floats]:
        """The parameters and log dispersions at the highest node."""
        node = self._lattice.log_mass.argmax()
        return self._lattice.modes[node], self._lattice.log_dispersion[node]

    def refine(self, target_error: float, most_draws: int = 2**18) -> None:
        """Draw until the standard error is below the target, or the draws run out."""
        self.log_evidence, error, self.effective_samples, drawn = sampling.integrate(
            self.problem, self.counts, self._lattice, self._points, target_error, most_draws
        )
        self.error = math.hypot(error, self._lattice_error)
        self.efficiency = self.effective_samples / drawn

    def sample(self, draws: int) -> sampling.Draws:
        """Weighted draws from the posterior."""
        problem, counts, lattice = self.problem, self.counts, self._lattice
        proposal = sampling.propose(problem, counts, lattice)
        return sampling.draw(problem, counts, lattice, proposal, self._points, 0, draws, True)

    @property
    def _points(self) -> Floats:
        return _points(self.problem.prior.shape[1] + self.problem.kinds + 1)


def _guess(problem: Problem, counts: Floats) -> tuple[Floats, Floats]:
    """Sources share the counts equally, and all else is near the middle of its prior."""
    x = np.zeros(problem.prior.shape[1])
    components = len(problem.shapes)
    x[:components] = np.minimum(problem.prior[MEAN, :components], 1 + counts.sum() / components)
    x[components : problem.positive] = 0.5
    return x, np.full(problem.kinds, _FIRST_LOG_DISPERSION)


@cache
def _points(dimensions: int) -> Floats:
    """The golden ratio and the roots of the primes as steps, above rows of random shifts."""
    primes = (n for n in range(2, 10**4) if n != 5 and all(n % k for k in range(2, n)))
    steps = [(1 + math.sqrt(5)) / 2, *(math.sqrt(next(primes)) for _ in range(dimensions - 1))]
    shifts = np.random.default_rng(dimensions).random((_SHIFTS, dimensions))
    return np.vstack([np.mod(steps, 1), shifts])
