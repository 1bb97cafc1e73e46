"""A bar's balance and position scale, from hits that are spread evenly along it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy  # It loads each of its parts on first use, and a matched bar needs none.

from neutronid.core import binning
from neutronid.core.arrays import Floats
from neutronid.core.detector.bars import BarFit
from neutronid.core.errors import FitError

_FEWEST_HITS = 60
"""The fit takes 40 % of the hits, and fewer than these show no centre. This is a judgement."""
_BRIGHT_QUANTILES = (0.55, 0.95)
"""Bright hits show the bar's ends most sharply; the very brightest may be saturated. This is a
judgement."""
_BINS = 60
_STRAY_SHARE = 0.005
"""A flat floor, so that an accidental pair cannot sway the likelihood. This is a judgement."""
_LEAST_GAIN_IN_LOG_LIKELIHOOD = 6.0
"""By which a box must beat a Gaussian, which is 3.5 sigmas for its one more parameter. This is a
judgement."""


@dataclass(frozen=True)
class _Spread:
    """A quantity that is linear along the bar: a box, blurred by its noise."""

    centre: float
    cm_per_unit: float | None
    """None where the box cannot be told from noise alone."""
    error_cm: float


def fit_bar(charges: Floats, delay_ns: Floats, length_cm: float) -> BarFit:
    """Return a bar's gain ratio, delay and scales of position.

    The log ratio of the ends' charges and their time difference are both linear in position. Hits
    are spread evenly, so each is fitted as a blurred box that is as wide as the bar is long.

    Parameters
    ----------
    charges
        The charges at the first and the second end, with shape (2, hits).
    delay_ns
        The second end's time less the first's, for each hit.
    length_cm
        The bar's length.
    """
    if len(delay_ns) < _FEWEST_HITS:
        raise FitError(
            f"its {len(delay_ns)} hits are too few to match its ends, which takes {_FEWEST_HITS}; "
            "give a --detector that was calibrated on a longer run"
        )
    log_ratio = np.log(charges[1] / charges[0])
    balance = np.exp(np.median(log_ratio) / 2)
    summed = charges[0] * balance + charges[1] / balance
    # Between the sum and the geometric mean: neither the ends nor the centre are favoured much.
    size = np.sqrt(summed * 2 * np.sqrt(charges[0] * charges[1]))
    low, high = np.quantile(size, _BRIGHT_QUANTILES)
    bright = (size >= low) & (size <= high)
    by_light, by_time = _spread(log_ratio[bright], length_cm), _spread(delay_ns[bright], length_cm)
    weights = np.array([by_light.error_cm, by_time.error_cm]) ** -2.0
    located = weights.any()
    return BarFit(
        gain_ratio=_rounded(np.exp(by_light.centre)),
        delay_ns=round(by_time.centre, 3),
        cm_per_log_ratio=by_light.cm_per_unit,
        cm_per_ns=by_time.cm_per_unit,
        time_weight=round(float(weights[1] / weights.sum()), 3) if located else 0.5,
        position_error_cm=_rounded(weights.sum() ** -0.5) if located else None,
        typical_charge=_rounded(np.median(summed[bright])),
    )


def _spread(values: Floats, length_cm: float) -> _Spread:
    low, middle, high = np.quantile(values, (0.25, 0.5, 0.75))
    if low == high:
        return _Spread(float(middle), None, np.inf)
    edges = np.linspace(-3, 3, _BINS + 1)
    counts = np.histogram((values - middle) / (high - low), edges)[0]
    x, ndtr = binning.centres(edges), scipy.special.ndtr

    def misfit(centre: float, half: float, sigma: float) -> float:
        blur = np.hypot(sigma, edges[1] - edges[0]) if sigma < 0.05 else sigma
        shape = ndtr((half - abs(x - centre)) / blur) - ndtr((-half - abs(x - centre)) / blur)
        return float(-counts @ np.log(shape / (shape.sum() + 1e-300) + _STRAY_SHARE / _BINS))

    fit = partial(scipy.optimize.minimize, method="Nelder-Mead")
    box = fit(lambda p: misfit(p[0], abs(p[1]), abs(p[2])), np.array([0.02, 0.9, 0.3]))
    noise = fit(lambda p: misfit(p[0], 0.01, abs(p[1])), np.array([0.02, 0.7]))
    half, sigma = np.abs(box.x[1:])
    # Stamps in whole ticks of a clock make a comb, whose outline says nothing of the bar.
    is_comb = np.count_nonzero(counts[_BINS // 3 : -_BINS // 3]) < _BINS // 4
    if is_comb or noise.fun - box.fun < _LEAST_GAIN_IN_LOG_LIKELIHOOD or half < 1.5 * sigma:
        near = np.abs(values - middle) < 3 * (high - low)
        return _Spread(float(values[near].mean()), None, np.inf)
    return _Spread(
        centre=float(middle + box.x[0] * (high - low)),
        cm_per_unit=_rounded(length_cm / (2 * half * (high - low))),
        error_cm=float(length_cm * max(sigma, 0.02) / (2 * half)),
    )


def _rounded(value: float | np.floating) -> float:
    return float(f"{value:.4g}")
