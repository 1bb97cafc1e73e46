"""The counts in the fit range beside the known backgrounds, whatever the spectrum's shape.

The fit gives backgrounds wide priors, so that none is taken for a source. That is the wrong side
to err on when a source is to be ruled out, so an absence and its limit rest on counting alone.
"""

import math
from collections.abc import Iterable

import numpy as np
from scipy.special import betainc, gammaincc, ndtri

from neutronid.model.arrays import ForwardModel, KnownCounts

_EXCESS_P_VALUE = 0.01
"""Where gamma leakage with its 50 % error dominates, this is the 3 sigma of `count_neutrons`."""
_BACKGROUND_NODES, _SIGNAL_STEPS = 64, 256


def unexplained_counts(forward: ForwardModel) -> float:
    """Return the counts above the known backgrounds if chance cannot give them, and else 0.

    The background's mean is gamma distributed, so that its counts are negative binomial.

    Parameters
    ----------
    forward
        The counts, and what is known of the backgrounds.
    """
    counts, (mean, error) = float(forward.neutron_counts.sum()), _total(forward.known_backgrounds)
    if counts <= mean or not error:
        return max(counts - mean, 0.0)
    shape = (mean / error) ** 2
    p_value = betainc(counts, shape, mean / (mean + shape))
    return counts - mean if p_value < _EXCESS_P_VALUE else 0.0


def signal_upper_limit(forward: ForwardModel) -> float:
    """Return the 95 % limit on the counts from sources.

    The prior on them is flat (Helene, NIM 212 (1983) 319). Only backgrounds that are certainly
    there are subtracted, and their error is marginalised.

    Parameters
    ----------
    forward
        The counts, and what is known of the backgrounds.
    """
    counts = float(forward.neutron_counts.sum())
    mean, error = _total(each for each in forward.known_backgrounds if each.is_certain)
    nodes = mean + error * ndtri((np.arange(_BACKGROUND_NODES) + 0.5) / _BACKGROUND_NODES)
    reach = counts + 5 * math.sqrt(counts) + 10
    # A background that the counts rule out would leave no likelihood at all.
    background = nodes.clip(0, reach)
    signal = np.linspace(0, reach - background[0] + 10, _SIGNAL_STEPS)
    # The second pass resolves the few steps in which a large signal's limit lies.
    for _ in range(2):
        above = gammaincc(counts + 1, background + signal[:, None]).sum(axis=1)
        above /= gammaincc(counts + 1, background).sum()
        limit, step = float(np.interp(-0.05, -above, signal)), signal[1] - signal[0]
        signal = np.linspace(max(limit - step, 0), limit + step, _SIGNAL_STEPS)
    return limit


def _total(known: Iterable[KnownCounts]) -> tuple[float, float]:
    """Add the errors linearly, since spectra that are fitted together share them."""
    parts = list(known)
    return sum(each.counts for each in parts), sum(each.error for each in parts)
