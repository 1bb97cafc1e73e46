"""Narrow peaks among time differences, and the spikes that electronics put at their ends."""

from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Bools, Floats

SEARCH_NS = 2000.0
"""Cables and the start-up delays of boards are looked for this far. It is the delay of 400 m of
cable. This is a judgement."""
_WIDTHS_NS = (1.0, 2.0, 4.0, 8.0, 16.0)
"""The windows that are tried, from a fast scintillator's peak to a pulsed beam's."""
_SIDE_WIDTHS = 10
"""The side bands are this many windows wide, so they add a tenth to the variance."""
_LOG_FALSE_ALARM = -7.0
"""Accidentals alone give a peak in under 0.1 % of searches at each width."""
_NEARLY_AS_STRONG = 0.6
"""A narrower window with this share of the best significance is preferred. This is a judgement."""
_COUNTS_FOR_A_WIDTH = 200
"""The counts from which a peak's sigma may grow to the width of its window. This is a judgement."""
_LEAST_CONTRAST = 1.3
"""Over the side bands. With many counts, a mere ripple would be significant. This is a
judgement."""
_VARIANCE_IN_TWO_SIGMAS = 0.774
"""The variance of a unit Gaussian that is truncated at two sigmas."""
_LEAST_STRENGTH = 0.05
"""Of the strongest peak, as for the flash. A weaker spike is met once the stronger has gone."""
_MOST_SPIKES = 6
"""The most spikes that are peeled off the two ends, which bounds the time taken. This is a
judgement."""
_GUARD_SIGMAS, _LEAST_GUARD_NS = 8, 2.0
"""The half width that is cut out around a spike, in its sigmas and at the least. This is a
judgement."""
_BESIDE_NS = 20.0
"""The stretch beyond a spike that must be empty for it to be the range's end. This is a
judgement."""
_FLOOR_BINS = 8
"""The bins in which a floor of accidentals must be level. More need more counts. This is a
judgement."""
_WIDEST_FLASH_NS = 3.0
"""The sigma of a flash from a pulsed beam or a slow start detector. This is a judgement."""


@dataclass(frozen=True)
class Peak:
    """The centre, width and size of a peak among time differences."""

    time_ns: float
    sigma_ns: float
    counts: float
    """Above the accidentals."""

    @property
    def error_ns(self) -> float:
        """The standard error of its centre."""
        return float(self.sigma_ns / np.sqrt(self.counts))


def find_peak(dt_ns: Floats, least_strength: float = 1.0) -> Peak | None:
    """Return the earliest strong peak among time differences, or None if none is significant.

    Parameters
    ----------
    dt_ns
        The time differences, in any order.
    least_strength
        The share of the strongest peak's significance that an earlier one must have.
    """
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
    """Return how far accidentals show that a window was recorded, in the unit of its arguments.

    An acquisition's own coincidence window may be shorter than the one that is wanted.

    Parameters
    ----------
    delays_ns
        The accidentals' times, from 0 to ``wanted_ns``.
    wanted_ns
        The length of the window.
    """
    count = len(delays_ns)
    if not count or (delays_ns.max() / wanted_ns) ** count > 1e-3:
        return wanted_ns
    return float(delays_ns.max() * (count + 1) / count)


def _continuous(times: Floats) -> Floats:
    """Dither stamps in whole ticks of a clock, which would make a peak at every tick."""
    tick_ns = np.gcd.reduce(np.rint(np.diff(times) * 1000).astype(np.int64)) / 1000
    if not 0.3 < tick_ns <= _WIDTHS_NS[-1]:
        return times
    return np.sort(times + tick_ns * (np.random.default_rng(0).random(len(times)) - 0.5))


def _excesses(times: Floats, width_ns: float) -> Floats:
    """Return the start, width, background per ns and significance of each window in excess.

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
    """Return a peak's centre and width, from the moments of its excess within two sigmas."""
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


def spike_free_range_ns(dt_ns: Floats, is_neutron: Bools) -> tuple[float, float]:
    """Return the times between any spikes at the range's two ends; infinite where there is none.

    A converter puts overflows into its last channel, and a pulse that stops its own clock into a
    spike where the range ends. A true peak has accidentals on both sides, if the run has any.

    Parameters
    ----------
    dt_ns
        Stop less start, for each pair.
    is_neutron
        Whether PSD calls each stop a neutron.
    """
    limits = [-np.inf, np.inf]
    for _ in range(_MOST_SPIKES):
        inside = (dt_ns > limits[0]) & (dt_ns < limits[1])
        for end, outward in ((1, 1), (0, -1)):
            limit_ns = _spike_limit(outward * dt_ns[inside], is_neutron[inside], is_late=bool(end))
            if limit_ns is not None:
                limits[end] = outward * limit_ns
                break
        else:
            break
    return limits[0], limits[1]


def _spike_limit(times: Floats, is_neutron: Bools, is_late: bool) -> float | None:
    """Return where a spike at the top of ``times`` begins, if there is one."""
    mirrored = find_peak(-times, _LEAST_STRENGTH)
    if mirrored is None:
        return None
    apart_ns = times + mirrored.time_ns
    guard_ns = max(_GUARD_SIGMAS * mirrored.sigma_ns, _LEAST_GUARD_NS)
    within, inward = np.abs(apart_ns) <= guard_ns, apart_ns < -guard_ns
    if not inward.any():
        return None
    per_ns = inward.sum() / max(np.ptp(np.quantile(times[inward], (0.01, 0.99))), _BESIDE_NS)
    beyond = apart_ns > guard_ns
    next_to = np.sum(beyond & (apart_ns < guard_ns + _BESIDE_NS))
    if next_to > 0.1 * per_ns * _BESIDE_NS or _is_level(times[beyond]):
        return None
    if _is_one_code(times[within], times[inward]):
        return -mirrored.time_ns - guard_ns
    if not _is_level(times[inward]):
        return None
    # A window may open just before the flash, but none closes on it.
    is_spike = is_late or _is_no_flash(mirrored, times, is_neutron, inward)
    return -mirrored.time_ns - guard_ns if is_spike else None


def _is_level(times: Floats) -> bool:
    """Whether a floor of accidentals fills the span of ``times``, whatever peaks stand on it."""
    if len(times) < 5 * _FLOOR_BINS:
        return False
    low, high = np.quantile(times, (0.05, 0.95))
    counts = np.histogram(times, _FLOOR_BINS, (low, high + 1e-3))[0]
    return bool(high - low > _BESIDE_NS and counts.min() > max(0.4 * np.median(counts), 4))


def _is_one_code(spike: Floats, others: Floats) -> bool:
    """Return whether a spike lies in a single channel of a time converter.

    No detector times pulses into one channel of a converter that resolves under a ns.
    """
    steps_ns = np.diff(np.unique(others))
    is_fine = len(steps_ns) > 5 * _FLOOR_BINS and np.median(steps_ns) < 0.5
    return bool(is_fine and np.mean(spike == np.median(spike)) > 0.8)


def _is_no_flash(spike: Peak, times: Floats, is_neutron: Bools, inward: Bools) -> bool:
    """Return whether a spike holds neutrons, or another sharp peak of gammas can be the flash."""
    core = np.abs(times + spike.time_ns) <= 2 * spike.sigma_ns
    if core.any() and is_neutron[core].mean() > 0.5 * is_neutron[inward].mean() > 0:
        return True
    other = find_peak(-times[inward & ~is_neutron], _LEAST_STRENGTH)
    if other is None or other.sigma_ns > _WIDEST_FLASH_NS:
        return False
    near = np.abs(times + other.time_ns) < 2 * other.sigma_ns
    return bool(np.sum(is_neutron & near) < other.counts)
