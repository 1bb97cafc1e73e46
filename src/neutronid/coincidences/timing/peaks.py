"""A narrow peak among time differences, on any amount of accidentals, found unaided."""

from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Floats

SEARCH_NS = 2000.0
"""Cables and the start-up delays of boards are looked for this far."""
_WIDTHS_NS = (1.0, 2.0, 4.0, 8.0, 16.0)
_SIDE_WIDTHS = 10
_LOG_FALSE_ALARM = -7.0
_NEARLY_AS_STRONG = 0.6
_COUNTS_FOR_A_WIDTH = 200
_LEAST_CONTRAST = 1.3
_VARIANCE_IN_TWO_SIGMAS = 0.774


@dataclass(frozen=True)
class Peak:
    time_ns: float
    sigma_ns: float
    counts: float
    """Above the accidentals."""

    @property
    def error_ns(self) -> float:
        return float(self.sigma_ns / np.sqrt(self.counts))


def find_peak(dt_ns: Floats, least_strength: float = 1.0) -> Peak | None:
    """The earliest of those with at least this share of the strongest one's significance."""
    times = _continuous(np.sort(dt_ns))
    if not len(times):
        return None
    low, width, level, strength = np.hstack([_excesses(times, each) for each in _WIDTHS_NS])
    if not len(low):
        return None
    strong = strength >= least_strength * strength.max()
    first_end_ns = (low + width)[strong].min()
    strength = np.where(low < first_end_ns, strength, 0)
    # A wider window that adds little has taken in a shoulder, which would pull the peak aside.
    narrowest_ns = width[strength >= _NEARLY_AS_STRONG * strength.max()].min()
    best = int(np.where(width == narrowest_ns, strength, 0).argmax())
    return _refined(times, low[best] + width[best] / 2, width[best], level[best])


def recorded_reach(delays_ns: Floats, wanted_ns: float) -> float:
    """How far these accidentals, all from 0 to ``wanted_ns``, show that the run recorded any."""
    count = len(delays_ns)
    if not count or (delays_ns.max() / wanted_ns) ** count > 1e-3:
        return wanted_ns
    return float(delays_ns.max() * (count + 1) / count)


def _continuous(times: Floats) -> Floats:
    """Stamps in whole ticks of a clock would make a peak at every tick."""
    tick_ns = np.gcd.reduce(np.rint(np.diff(times) * 1000).astype(np.int64)) / 1000
    if not 0.3 < tick_ns <= _WIDTHS_NS[-1]:
        return times
    return np.sort(times + tick_ns * (np.random.default_rng(0).random(len(times)) - 0.5))


def _excesses(times: Floats, width_ns: float) -> Floats:
    """Start, width, accidentals per ns and significance of each window that stands out.

    It is compared with the fuller of its two sides, so that where recording ends is no peak.
    """
    low = np.unique(np.floor(2 * times / width_ns)[:, None] - (0, 1)) * width_ns / 2
    marks = np.array([-1 - _SIDE_WIDTHS, -1, 0, 1, 2, 2 + _SIDE_WIDTHS]) * width_ns
    before, _, inside, _, after = np.diff(times.searchsorted(low + marks[:, None]), axis=0)
    side, share = np.maximum(before, after), 1 / (1 + _SIDE_WIDTHS)
    total = np.maximum(inside + side, 1)
    # Chernoff's bound on the logarithm of the binomial tail.
    strength = inside * np.log(np.maximum(inside, 1) / (total * share))
    strength += side * np.log(np.maximum(side, 1) / (total * (1 - share)))
    stands_out = inside * _SIDE_WIDTHS > _LEAST_CONTRAST * side
    stands_out &= strength > np.log(len(low)) - _LOG_FALSE_ALARM
    level = (before + after) / (2 * _SIDE_WIDTHS * width_ns)
    return np.array([low, np.full(len(low), width_ns), level, strength])[:, stands_out]


def _refined(times: Floats, centre_ns: float, width_ns: float, level: float) -> Peak:
    """By the moments of the excess within two sigma."""
    sigma_ns, net = width_ns / 3, 1.0
    for _ in range(8):
        reach_ns = 2 * sigma_ns
        near = times[slice(*times.searchsorted([centre_ns - reach_ns, centre_ns + reach_ns]))]
        if len(near) < 2 * reach_ns * level + 2:
            break
        net = len(near) - 2 * reach_ns * level
        shift_ns = float(np.sum(near - centre_ns) / net)
        square = (np.sum((near - centre_ns) ** 2) - 2 * level * reach_ns**3 / 3) / net
        centre_ns += float(np.clip(shift_ns, -sigma_ns, sigma_ns))
        variance = max(square - shift_ns**2, 0) / _VARIANCE_IN_TWO_SIGMAS
        # With few counts, a width that may grow wanders off into any shoulder.
        widest_ns = width_ns * np.clip(net / _COUNTS_FOR_A_WIDTH, 0.5, 2)
        sigma_ns = float(np.clip(np.sqrt(variance), 0.6 * sigma_ns, widest_ns))
    return Peak(float(centre_ns), sigma_ns, float(net))
