"""Spikes at the ends of a range of recorded times, which the electronics made."""

import numpy as np

from neutronid.coincidences.timing.peaks import Peak, find_peak
from neutronid.core.arrays import Bools, Floats

_LEAST_STRENGTH = 0.05
"""Of the strongest peak, as for the flash. A weaker spike is met once the stronger has gone."""
_MOST_SPIKES = 6
_GUARD_SIGMAS, _LEAST_GUARD_NS = 8, 2.0
_BESIDE_NS = 20.0
_FLOOR_BINS = 8
_WIDEST_FLASH_NS = 3.0
"""The sigma of a flash from a pulsed beam or a slow start detector."""


def sound_range_ns(dt_ns: Floats, is_neutron: Bools) -> tuple[float, float]:
    """The times between any spikes at the two ends of the range; infinite where there is none.

    A converter puts overflows into its last channel, and a pulse that stops its own clock into a
    spike where the range ends. A true peak has accidentals on both sides, if the run has any.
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
    """Where a spike at the top of ``times`` begins, if there is one."""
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
    """No detector times pulses into one channel of a converter that resolves under a ns."""
    steps_ns = np.diff(np.unique(others))
    is_fine = len(steps_ns) > 5 * _FLOOR_BINS and np.median(steps_ns) < 0.5
    return bool(is_fine and np.mean(spike == np.median(spike)) > 0.8)


def _is_no_flash(spike: Peak, times: Floats, is_neutron: Bools, inward: Bools) -> bool:
    """It holds neutrons as the accidentals do, or another sharp peak of gammas can be the flash."""
    core = np.abs(times + spike.time_ns) <= 2 * spike.sigma_ns
    if core.any() and is_neutron[core].mean() > 0.5 * is_neutron[inward].mean() > 0:
        return True
    other = find_peak(-times[inward & ~is_neutron], _LEAST_STRENGTH)
    if other is None or other.sigma_ns > _WIDEST_FLASH_NS:
        return False
    near = np.abs(times + other.time_ns) < 2 * other.sigma_ns
    return bool(np.sum(is_neutron & near) < other.counts)
