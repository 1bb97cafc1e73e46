"""Priors on counts and dispersion, as the kernels take them and as quantile functions."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import NormalDist

import numpy as np

from neutronid.core.arrays import Floats

_NORMAL = NormalDist()
_FEWEST_COUNTS = 2.0
"""The total below which the log-uniform prior flattens, so that it is proper; a judgement."""
_MOST_COUNTS = 1e12
"""More than any run holds (12 days at 1e6 counts/s). It enters ln Z only as ln(ln(1e12))."""
PAPER_RATE_PER_S = 1e8
"""The mean and standard deviation of the prior on each emission rate in arXiv:2512.10044."""


@dataclass(frozen=True)
class Normal:
    """A Gaussian, cut at zero if it is ``positive``."""

    mean: float
    width: float
    positive: bool = True

    @cached_property
    def _cut(self) -> float:
        return _NORMAL.cdf(-self.mean / self.width) if self.positive else 0.0

    @property
    def coefficients(self) -> tuple[float, float, float, float]:
        """The mean, precision, power and offset, as a column of `Problem.prior`."""
        return self.mean, self.width**-2, 0.0, 0.0

    @cached_property
    def log_norm(self) -> float:
        """The logarithm of the factor that normalises the density."""
        return -math.log(math.sqrt(2 * math.pi) * self.width * (1 - self._cut))

    def quantile(self, u: float) -> float:
        """Return the value below which the prior has a given probability.

        Parameters
        ----------
        u
            The cumulative probability, between 0 and 1.
        """
        return self.mean + self.width * _NORMAL.inv_cdf(self._cut + (1 - self._cut) * u)


@dataclass(frozen=True)
class Lomax:
    """An exponential whose mean is itself uncertain, which gives it a power-law tail."""

    scale: float
    tail_index: float
    """It exceeds n times ``scale`` with a chance of (1 + n) ** -tail_index."""

    @property
    def coefficients(self) -> tuple[float, float, float, float]:
        """The mean, precision, power and offset, as a column of `Problem.prior`."""
        return self.scale / max(self.tail_index - 1, 1), 0.0, self.tail_index + 1, self.scale

    @property
    def log_norm(self) -> float:
        """The logarithm of the factor that normalises the density."""
        return math.log(self.tail_index) + self.tail_index * math.log(self.scale)

    def quantile(self, u: float) -> float:
        """Return the counts below which the prior has a given probability.

        Parameters
        ----------
        u
            The cumulative probability, between 0 and 1.
        """
        return float(self.scale * ((1 - u) ** (-1 / self.tail_index) - 1))


@dataclass(frozen=True)
class Shares:
    """Sources with flat shares of a total that is log-uniform from a few counts to 1e12.

    Their joint density goes as ``(total + 2) ** -sources``.
    """

    sources: int

    @property
    def coefficients(self) -> tuple[float, float, float, float]:
        """The mean, precision, power and offset, as a column of `Problem.prior`."""
        return _MOST_COUNTS, 0.0, 1.0, _FEWEST_COUNTS

    @property
    def log_norm(self) -> float:
        """Each source's part of the logarithm of the factor that normalises the joint density."""
        return (math.lgamma(self.sources) - math.log(_totals(self.sources)[0])) / self.sources

    def quantiles(self, u: Floats) -> Floats:
        """Return each source's counts for a point of the unit cube.

        Parameters
        ----------
        u
            Numbers between 0 and 1, at least one for each source. The first sets the total, and the
            others divide it.
        """
        _, cumulative, log_total = _totals(self.sources)
        left = math.exp(np.interp(u[0], cumulative, log_total))
        counts = np.empty(self.sources)
        for i in range(1, self.sources):
            counts[i] = left * (1 - u[i] ** (1 / (self.sources - i)))
            left -= counts[i]
        counts[0] = left
        return counts


@dataclass(frozen=True)
class Dispersion:
    """The density of log alpha goes as ``alpha ** power * exp(-alpha / mean - floor / alpha)``.

    The defaults are the paper's exponential.
    """

    power: float = 1.0
    mean: float = 1.0
    floor: float = 0.0

    @cached_property
    def coefficients(self) -> Floats:
        """The three coefficients of `Problem.dispersion_prior`."""
        return np.array([self.power, 1 / self.mean, self.floor])

    @cached_property
    def _table(self) -> tuple[float, Floats, Floats]:
        u = np.linspace(-30, 5, 3501) + math.log(self.mean)
        return _tabulate(u, self.power * u - np.exp(u) / self.mean - self.floor * np.exp(-u))

    @property
    def log_norm(self) -> float:
        """The logarithm of the factor that normalises the density of ln(alpha)."""
        return -math.log(self._table[0])

    def log_quantile(self, u: float) -> float:
        """Return the ln(alpha) below which the prior has a given probability.

        Parameters
        ----------
        u
            The cumulative probability, between 0 and 1.
        """
        return float(np.interp(u, *self._table[1:]))


@cache
def _totals(sources: int) -> tuple[float, Floats, Floats]:
    u = np.linspace(-20, math.log(_MOST_COUNTS), 4001)
    return _tabulate(u, -sources * np.log1p(_FEWEST_COUNTS * np.exp(-u)))


def _tabulate(u: Floats, log_density: Floats) -> tuple[float, Floats, Floats]:
    """Return a density's integral, its distribution function, and the grid."""
    density = np.exp(log_density)
    cumulative = np.append(0, np.cumsum((density[1:] + density[:-1]) / 2 * np.diff(u)))
    return float(cumulative[-1]), cumulative / cumulative[-1], u
