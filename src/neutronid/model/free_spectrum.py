"""The free spectrum: a Gaussian process on the logarithm of the neutrons in each energy group."""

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


@cache
def energy_modes(length: float, size: float, count: int) -> Floats:
    """Return the modes of a process on the log fluence in each energy group.

    Parameters
    ----------
    length, size, count
        As for `process_modes`, with the length in log energy.
    """
    return process_modes(np.log(np.maximum(ENERGIES_MEV, 0.4)), length, size, count)


def process_modes(place: Floats, length: float, size: float, count: int) -> Floats:
    """Return cosines that make up a squared-exponential process (Solin and Sarkka, 2020).

    Parameters
    ----------
    place
        The rising coordinate of each point.
    length, size, count
        The correlation length, the standard deviation, and the number of cosines.
    """
    span = place[-1] - place[0] + 2 * length
    frequencies = np.pi * np.arange(1, count + 1)[:, None] / span
    density = np.sqrt(2 * np.pi) * length * np.exp(-0.5 * (frequencies * length) ** 2)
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

    def at(z: Floats) -> tuple[float, Floats, Floats]:
        groups = np.exp(np.minimum(mean + z @ modes, 200))
        mu = groups @ matrix + background + 1e-9
        log_likelihood = counts @ np.log(mu) - (counts + 1 / _DISPERSION) @ np.log1p(
            _DISPERSION * mu
        )
        return float(log_likelihood - z @ z / 2), groups, mu

    z = np.zeros(len(modes))
    height, groups, mu = at(z)
    for _ in range(_MOST_STEPS):
        jacobian, variance = (modes * groups) @ matrix, mu * (1 + _DISPERSION * mu)
        slope = jacobian @ ((counts - mu) / variance) - z
        weights = (1 + counts / mu) / (2 * variance)
        step = np.linalg.solve((jacobian * weights) @ jacobian.T + np.eye(len(z)), slope)
        if slope @ step < 0.1:
            break
        trials = (z + step * 0.4**k for k in range(12))
        z = next((trial for trial in trials if at(trial)[0] > height), z)
        height, groups, mu = at(z)
    signal = groups @ matrix + 1e-9 * (1 + counts.sum()) / len(counts)
    slopes = (modes[1:] * groups) @ matrix / signal
    shape = signal * np.exp(np.clip(-z[1:] @ slopes, -60, 60))
    return shape / shape.sum(), slopes, groups
