"""Steps in the fine spectra of gammas and neutrons, where a cell starts, ends or saturates."""

from statistics import NormalDist

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.reduction.spectrum.tally import FINE_EDGES_MEVEE

_LOG_BIN = float(np.log(FINE_EDGES_MEVEE[1] / FINE_EDGES_MEVEE[0]))
NEUTRON_LAG = (0.93, 1.45)
"""The light of a neutron over that of a gamma at the same limit. It is 1 for a limit on charge,
and about 1.2 for one on height in measured EJ-309 and stilbene runs; the rest is margin."""
STEP_WINDOW, STEP_GAP = 16, 10
"""In fine bins: 20 % of light to count in, and 12 % for the step itself. This is a judgement."""
_STEP_REACH = 2 * STEP_WINDOW + STEP_GAP // 2
STEP_MARGIN, STEP_SPAN = np.exp(np.array([STEP_GAP / 2, _STEP_REACH]) * _LOG_BIN).tolist()
"""The factors of light over which a step itself lies, and over which it bends the windows."""
_LEAST_STEP, _STEP_SIGMAS = 0.25, 3.5
"""In log counts, and in each band. The measured runs of one cell have no such step in common."""
_LEAST_HEAP, _HEAP_SIGMAS = 0.5, 4.0
"""The same for the step of all pulses together, where saturation heaps them up. This is a
judgement."""
_FEWEST_BESIDE_A_GAP = 15
"""An empty bin between two this full is no chance, but a gap between whole charges."""


def shared_steps(gammas: Floats, neutrons: Floats) -> Floats:
    """Return the steps in log counts that gammas and neutrons have in common.

    Where one cell of a pooled list starts or ends, both particles step by the same factor.

    Parameters
    ----------
    gammas, neutrons
        The counts in the bins of `FINE_EDGES_MEVEE`.
    """
    (gamma, gamma_error), (neutron, error) = _steps(gammas), _steps(neutrons)
    at = np.flatnonzero(_is_plainest(neutron / error) & (abs(neutron) / error > _STEP_SIGMAS))
    earlier = at - np.arange(int(np.log(np.mean(NEUTRON_LAG) * 1.1) / _LOG_BIN))[:, None]
    lagged, lagged_error = gamma[earlier], gamma_error[earlier]
    smaller = np.minimum(abs(neutron[at]), abs(lagged))
    is_alike = abs(neutron[at] - lagged) < 0.3 * smaller + 2 * np.hypot(error[at], lagged_error)
    is_sure = (abs(lagged) / lagged_error > _STEP_SIGMAS) & (smaller > _LEAST_STEP)
    shared = np.zeros(len(gamma))
    shared[at] = np.where((is_alike & is_sure).any(axis=0), neutron[at], 0)
    return shared


def heaps(gammas: Floats, others: Floats, channels: int) -> Bools:
    """Return where saturation starts to squeeze pulses together, and gammas out of their band.

    Parameters
    ----------
    gammas, others
        The pulses inside and outside the gamma band, in the bins of `FINE_EDGES_MEVEE`.
    channels
        How many channels are searched, each of which may show a heap by chance.
    """
    (step, error), (other_step, other_error) = _steps(gammas + others), _steps(others)
    is_sure = (step > np.maximum(_LEAST_HEAP, _HEAP_SIGMAS * error)) & _is_plainest(step / error)
    # The brink of a Compton edge is a rise too, but of gammas alone.
    # One channel's limit ends the spectrum of all, so they share the chance of a false one.
    sigmas = -NormalDist().inv_cdf(NormalDist().cdf(-1.5) / channels)
    return np.asarray(is_sure & (other_step > np.maximum(_LEAST_STEP, sigmas * other_error)))


def nearby(counts: Floats) -> Floats:
    """Return the counts within one window to either side of each bin.

    Parameters
    ----------
    counts
        The counts in the bins of `FINE_EDGES_MEVEE`.
    """
    return np.convolve(counts, np.ones(2 * STEP_WINDOW + 1), "same")


def comb_end(fine: Ints) -> int:
    """Return the first bin whose windows are clear of the gaps that whole charges leave.

    Parameters
    ----------
    fine
        The counts in the bins of `FINE_EDGES_MEVEE`.
    """
    below, _, above = sliding_window_view(fine, 3).T
    is_gap = (fine[1:-1] == 0) & (np.minimum(below, above) > _FEWEST_BESIDE_A_GAP)
    return int((np.flatnonzero(is_gap) + 2 + _STEP_REACH).max(initial=0))


def _is_plainest(sigmas: Floats) -> Bools:
    """Return whether each step is the most significant one nearby.

    A step also shows, less and with the other sign, in the windows to either side of it.
    """
    around = sliding_window_view(np.pad(abs(sigmas), _STEP_REACH), 2 * _STEP_REACH + 1)
    return np.asarray(abs(sigmas) >= 0.9 * around.max(axis=1))


def _steps(counts: Floats) -> tuple[Floats, Floats]:
    """Return the step in log counts at each bin, beyond the slope on either side, and its error."""
    running = np.append(0, counts.cumsum())
    offsets = STEP_GAP // 2 + STEP_WINDOW * np.arange(3)
    places = np.arange(len(counts)) + np.append(-offsets[::-1], offsets)[:, None]
    windows = np.diff(running[places.clip(0, len(counts))], axis=0)[[0, 1, 3, 4]] + 0.5
    before, across, after = np.diff(np.log(windows), axis=0)
    lever = (STEP_WINDOW + STEP_GAP) / STEP_WINDOW
    # It must stand out from either slope, or an edge in an outer window would pass for a step.
    beyond = across - lever * before, across - lever * after
    steps = np.clip(0, np.minimum(*beyond), np.maximum(*beyond))
    weights = np.array([lever / 2, 1 + lever / 2, 1 + lever / 2, lever / 2])
    return steps, np.sqrt(weights**2 @ (1 / windows))
