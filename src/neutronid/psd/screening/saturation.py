"""The pulse size at which saturation starts to lift the gamma band towards the neutrons."""

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.detector.bands import Bands
from neutronid.psd.bands.slices import quantiles

_LOG_STEP, _FEWEST = 0.04, 20
"""The width of a slice in log size, and the events that show its lower edge. Judgements."""
_BETWEEN = (0.15, 0.8)
"""The shares of the way from the gammas to the neutrons at which neither lies. A judgement."""
_LEAST_SLICES = 3
"""Where the gammas merely end, the lower edge leaps the gap within fewer slices than this."""


def saturation_onset(bands: Bands, size: Floats, psd: Floats) -> float:
    """Return the size from which all pulses climb in PSD, or infinity if they never do.

    Saturation takes charge from a pulse's head, so the lower edge of the events rises steadily
    through the gap between the bands and never returns. A pulser moves no gammas.

    Parameters
    ----------
    bands
        The channel's fitted bands.
    size
        Each event's size, on the axis of the bands.
    psd
        Each event's PSD value.
    """
    if not (bands.gamma and bands.neutron):
        return np.inf
    level = np.median(bands.gamma.mean)
    gap = np.median(bands.neutron.mean) - level
    is_bright = (size > np.median(bands.knots)) & np.isfinite(psd)
    slices, psd = np.floor(np.log(size[is_bright]) / _LOG_STEP), psd[is_bright]
    found, counts = np.unique(slices, return_counts=True)
    found = found[counts >= _FEWEST]
    edge = np.array([quantiles(psd[slices == each], [0.1])[0] for each in found]) - level
    with_gammas = np.flatnonzero(edge < _BETWEEN[0] * gap)
    if not len(with_gammas):
        return np.inf
    last = with_gammas[-1]
    climb = edge[last:][: _LEAST_SLICES + 1]
    is_steady = len(climb) > _LEAST_SLICES and (np.diff(climb) > 0).all()
    is_joined = is_steady and found[last + _LEAST_SLICES] - found[last] == _LEAST_SLICES
    is_climbing = is_joined and climb[-1] < _BETWEEN[1] * gap
    return float(np.exp(found[last] * _LOG_STEP)) if is_climbing else np.inf
