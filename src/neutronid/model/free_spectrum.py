"""The free spectrum: a Gaussian process on the logarithm of the neutrons in each energy group."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.model.folding import ENERGIES_MEV

PROCESSES = {
    "smooth": (1.0, (1.0, 1.3, 5)),
    "structured": (0.5, (0.4, 1.5, 12)),
    "peaked": (0.03, (0.15, 3.0, 26)),
}
"""Each one's prior weight; and its correlation length in log energy, its standard deviation in log
fluence, and its modes. They span fields from moderated fission to several lines."""
FALL_MEV = 4.0
"""Before the process, the fluence falls by e over this energy, give or take as much again."""
_MOST_STEPS, _DISPERSION = 40, 1e-3
"""Of the search for the mode, in which bins may scatter by 3 % beyond their counting error."""


@dataclass(frozen=True, eq=False)
class FoldedProcess:
    """Counts of ``exp(mean + z @ modes) @ matrix * exp(z @ scales) + background``.

    The parameters z are standard normal, and the counts are negative binomial.
    """

    matrix: Floats
    """(groups, bins): the response."""
    mean: Floats
    modes: Floats
    """(parameters, groups)."""
    scales: Floats
    """(parameters, bins): errors of the response, in log counts."""
    background: Floats | float = 0.0
    dispersion: Floats | float = _DISPERSION
    """The relative variance of each bin, beyond its counting error."""

    def groups(self, z: Floats) -> Floats:
        """Return the neutrons in each group.

        Parameters
        ----------
        z
            The parameters, along the last axis.
        """
        return np.asarray(np.exp(np.minimum(self.mean + z @ self.modes, 200)))

    def expected(self, z: Floats) -> Floats:
        """Return the counts in each bin.

        Parameters
        ----------
        z
            The parameters, along the last axis.
        """
        signal = self.groups(z) @ self.matrix * self._factors(z)
        return np.asarray(signal + self.background + 1e-9)

    def find_modes(self, counts: Floats, start: Floats, centres: Floats | None = None) -> Floats:
        """Return the posterior's mode for each of several spectra, by Gauss-Newton steps.

        Parameters
        ----------
        counts
            (spectra, bins).
        start, centres
            (spectra, parameters): where each search begins, and its prior's mean if not zero.
        """
        z, centres = start.copy(), 0 * start if centres is None else centres
        heights, moving = self._log_posterior(z, counts, centres), np.arange(len(z))
        for _ in range(_MOST_STEPS):
            slope, curvature = self._derivatives(z[moving], counts[moving], centres[moving])
            steps = np.linalg.solve(curvature, slope[..., None])[..., 0]
            is_far = np.sum(slope * steps, axis=1) >= 0.1
            moving, steps = moving[is_far], steps[is_far]
            if not len(moving):
                break
            trying = moving
            for _ in range(12):
                trials = z[trying] + steps
                reached = self._log_posterior(trials, counts[trying], centres[trying])
                rose = reached > heights[trying]
                z[trying[rose]], heights[trying[rose]] = trials[rose], reached[rose]
                trying, steps = trying[~rose], 0.4 * steps[~rose]
                if not len(trying):
                    break
        return z

    def log_evidence(self, counts: Floats, z: Floats) -> float:
        """Return Laplace's approximation, less terms that hang on the counts and dispersion alone.

        Parameters
        ----------
        counts, z
            One spectrum, and the mode for it.
        """
        at = z[None], counts[None], 0 * z[None]
        volume = np.linalg.slogdet(self._derivatives(*at)[1][0])[1]
        return float(self._log_posterior(*at)[0] - volume / 2)

    def _factors(self, z: Floats) -> Floats:
        return np.asarray(np.exp(np.clip(z @ self.scales, -30, 30)))

    def _log_posterior(self, z: Floats, counts: Floats, centres: Floats) -> Floats:
        mu, dispersion = self.expected(z), self.dispersion
        terms = counts * np.log(mu) - (counts + 1 / dispersion) * np.log1p(dispersion * mu)
        return np.asarray(terms.sum(axis=1) - np.sum((z - centres) ** 2, axis=1) / 2)

    def _derivatives(self, z: Floats, counts: Floats, centres: Floats) -> tuple[Floats, Floats]:
        """Return the log posterior's slope, and a curvature that is always positive."""
        groups, factors = self.groups(z), self._factors(z)
        signal = groups @ self.matrix * factors
        mu = signal + self.background + 1e-9
        jacobian = (self.modes * groups[:, None]) @ self.matrix * factors[:, None]
        jacobian += self.scales * signal[:, None]
        variance = mu * (1 + self.dispersion * mu)
        slope = (jacobian @ ((counts - mu) / variance)[..., None])[..., 0] - (z - centres)
        weights = (1 + counts / mu) / (2 * variance)
        curvature = (jacobian * weights[:, None]) @ jacobian.transpose(0, 2, 1)
        return slope, curvature + np.eye(z.shape[1])


@cache
def energy_modes(length: float, size: float, count: int) -> Floats:
    """Return the modes of a process on the log fluence in each energy group.

    Parameters
    ----------
    length, size, count
        As for `process_modes`, with the length in log energy.
    """
    return process_modes(np.log(np.maximum(ENERGIES_MEV, 0.4)), length, size, count)


def process_modes(
    place: Floats, length: float, size: float, count: int, is_rough: bool = False
) -> Floats:
    """Return cosines that make up a Gaussian process (Solin and Sarkka, 2020).

    Parameters
    ----------
    place
        The rising coordinate of each point.
    length, size, count
        The correlation length, the standard deviation, and the number of cosines.
    is_rough
        Whether its kernel is Matern 3/2, with some structure at every scale, or else Gaussian.
    """
    span = place[-1] - place[0] + 2 * length
    frequencies = np.pi * np.arange(1, count + 1)[:, None] / span
    density = np.sqrt(2 * np.pi) * length * np.exp(-0.5 * (frequencies * length) ** 2)
    if is_rough:
        density = 4 * length / np.sqrt(3) / (1 + (frequencies * length) ** 2 / 3) ** 2
    waves = np.cos(frequencies * (place - place[0] + length))
    return np.asarray(size * np.sqrt(2 * density / span) * waves)


def fit_process(
    matrix: Floats, mean: Floats, modes: Floats, counts: Floats, background: Floats
) -> tuple[Floats, Floats, Floats]:
    """Fit ``exp(mean + z @ modes) @ matrix`` to the counts by Gauss-Newton steps.

    Returns the shape that the linear model has at z = 0, its slopes, and the fitted groups.

    Parameters
    ----------
    matrix
        (groups, bins): the response.
    mean, modes
        The process on the logarithm of the groups.
    counts, background
        Those measured in each bin, and those known not to be a source's.
    """
    modes = np.vstack([np.full(len(mean), 10.0), modes])  # The first is the free amplitude.
    mean = mean + np.log((1 + counts.sum()) / (np.exp(mean) @ matrix.sum(axis=1) + 1e-300))

    process = FoldedProcess(matrix, mean, modes, np.zeros((len(modes), len(counts))), background)
    z = process.find_modes(counts[None], np.zeros((1, len(modes))))[0]
    groups = process.groups(z)
    signal = groups @ matrix + 1e-9 * (1 + counts.sum()) / len(counts)
    slopes = (modes[1:] * groups) @ matrix / signal
    shape = signal * np.exp(np.clip(-z[1:] @ slopes, -60, 60))
    return shape / shape.sum(), slopes, groups
