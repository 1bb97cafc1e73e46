"""The one loop that touches every sample."""

from typing import NamedTuple

import numpy as np

from neutronid.core.arrays import Array, Floats, Ints
from neutronid.core.flags import Flag
from neutronid.runtime.compiled import compiled, inlined, vectorised

_NO_PULSE = int(Flag.NO_PULSE)
_OUTSIDE = int(Flag.GATE_OUTSIDE_RECORD)
_CLIPPED = int(Flag.CLIPPED)
_PILE_UP = int(Flag.PILE_UP)

_PADDING = 16
"""Lets the sums run in whole pairs of groups, and the interpolation look past the record."""

PULSE_SIGMAS = 5.0
"""A step counts as a pulse when it is this many standard deviations of the noise. Gaussian noise
passes it in 3e-7 of samples."""

SMOOTHING_TAPS = 4
"""Late light is smoothed over this many samples, spread over a photoelectron's pulse."""
_CEILING_SIGMAS, _INTRUDER_SIGMAS = 2.8, 3.8
"""A step in late light counts for no more than the first of these, which bounds the part of an
afterpulse. One beyond the second is taken for another pulse. ``studies/late_light.py`` shows what
they cost and what they prevent."""


class Settings(NamedTuple):
    """`PulseLayout` and the record's size, as plain numbers."""

    record_samples: int
    row_bytes: int
    sign: float
    baseline_samples: int
    peak_before_sample: int
    rise_samples: int
    noise_adc: float
    run_noise_adc: float
    shot_noise_adc: float
    ripple: float
    clip_adc: float
    """NaN if unknown."""


@vectorised
def measure_records(
    memory: Array,
    sample_type: Array,
    settings: Settings,
    times_samples: Floats,
    running_charge: Floats,
    edge_sample: Floats,
    flags: Ints,
    windows_samples: Floats,
    moments: Floats,
    rough_samples: Floats,
    roughness: Floats,
    late_samples: Ints,
    late_light: Floats,
) -> None:
    """Fill in each record's edge time, flags, and charge from the first time to each later one.

    Indices are unsigned where it matters, which spares the check for negative ones.

    Parameters
    ----------
    memory
        The records as bytes, because only rows known to be contiguous compile to SIMD loads.
    sample_type
        An empty array that carries the samples' dtype.
    settings
        The layout of a record.
    times_samples
        The start of the total gate and then the later times, in samples from the half height.
    running_charge
        Output of shape (events, times - 1), in ADC units.
    edge_sample
        Output: the position of each record's half height, in samples.
    flags
        Each event's `Flag` bits, to which new ones are added.
    windows_samples
        Three times in samples, or none if no moments are wanted.
    moments
        Output of shape (events, 2): the mean time between the first two of those times, and the
        kurtosis times the variance of time up to the third, all weighted by charge.
    rough_samples
        The start and the step of the roughness in samples, or none if it is not wanted.
    roughness
        Output: the sum of the squared steps beyond those of noise, in squared ADC units.
    late_samples
        The edges of the windows of late light, in samples from the half height, or none.
    late_light
        Output of shape (events, 2 * windows), filled with NaN; see `Profiles.late_light`.
    """
    samples, last = settings.record_samples, int(times_samples[-1])
    smoothing = max(settings.rise_samples, SMOOTHING_TAPS)
    if len(late_samples):
        last = max(last, late_samples[-1] + smoothing)
    reach = min(samples, settings.peak_before_sample + last + 4)
    signal = np.zeros(reach + _PADDING, np.float32)
    cumulative = np.zeros((reach + _PADDING) // 4, np.float32)
    smoothed = np.zeros(reach, np.float32)
    times = times_samples.astype(np.float32)
    sign = np.float32(settings.sign)
    for event in range(len(flags)):
        offset = event * settings.row_bytes
        record = memory[offset : offset + samples * sample_type.itemsize].view(sample_type.dtype)
        # Summing differences keeps float32 exact on a baseline of thousands of codes.
        pedestal = np.float32(record[0])
        excess = np.float32(0)
        for i in range(settings.baseline_samples):
            excess += np.float32(record[i]) - pedestal
        excess /= np.float32(settings.baseline_samples)
        for i in range(reach):
            signal[i] = sign * (np.float32(record[i]) - pedestal - excess)

        peak = _highest(signal, settings.baseline_samples, settings.peak_before_sample)
        height = signal[peak]
        edge = _half_height_time(signal, peak)
        flag = _CLIPPED if _is_clipped(np.float64(record[peak]), settings) else 0
        if not (height > PULSE_SIGMAS * settings.noise_adc and edge >= 0):
            flag |= _NO_PULSE
        elif edge + times_samples[0] < -0.5 or edge + times_samples[-1] > samples - 0.5:
            flag |= _OUTSIDE
        else:
            first = int(edge + times_samples[0] + 0.5)
            stop = min(int(edge + times_samples[-1] + 0.5) + 2, reach)
            _accumulate(signal, first, stop, cumulative)
            centre = np.float32(edge + 0.5)
            origin = _charge_until(signal, cumulative, centre + times[0])
            for column in range(len(times) - 1):
                charge = _charge_until(signal, cumulative, centre + times[column + 1])
                running_charge[event, column] = charge - origin
            if len(windows_samples):
                _time_moments(signal, first, stop, edge, windows_samples, moments[event])
            if len(rough_samples):
                start, lag = int(edge + rough_samples[0] + 0.5), int(rough_samples[1] + 0.5)
                roughness[event] = _roughness(signal, start, stop, lag, settings.run_noise_adc)
            for window in range(len(late_samples) - 1):
                start = int(edge + 0.5) + late_samples[window]
                length = late_samples[window + 1] - late_samples[window]
                if start + length + smoothing > samples:
                    break
                charge, rough = _late_window(signal, start, length, settings, smoothed)
                if np.isnan(rough):
                    break
                late_light[event, 2 * window], late_light[event, 2 * window + 1] = charge, rough
            if not 0 < running_charge[event, len(times_samples) - 2] < np.inf:
                flag |= _NO_PULSE
            elif _piles_up(signal, first, peak, stop, settings):
                flag |= _PILE_UP
        if flag & (_NO_PULSE | _OUTSIDE):
            for column in range(len(times_samples) - 1):
                running_charge[event, column] = np.nan
        edge_sample[event] = np.nan if flag & _NO_PULSE else edge
        flags[event] |= flag


@inlined
def _highest(signal: Floats, start: int, stop: int) -> int:
    peak, height = start, signal[start]
    for i in range(start + 1, stop):
        if signal[np.uint64(i)] > height:
            peak, height = i, signal[np.uint64(i)]
    return peak


@inlined
def _half_height_time(signal: Floats, peak: int) -> float:
    """In samples; negative where the record holds no leading edge."""
    half = signal[peak] / 2
    below = peak - 1
    while below >= 0 and signal[below] > half:
        below -= 1
    if below < 0:
        return -1.0
    return float(below + (half - signal[below]) / (signal[below + 1] - signal[below]))


@inlined
def _roughness(signal: Floats, start: int, stop: int, lag: int, noise_adc: float) -> float:
    """The squared steps, beyond those of noise. Photoelectrons make them; a baseline does not."""
    total, steps = np.float32(0), max(stop - start - lag, 0)
    earlier, later = np.uint64(start), np.uint64(start + lag)
    for i in range(steps):
        step = signal[later + np.uint64(i)] - signal[earlier + np.uint64(i)]
        total += step * step
    return float(total - 2 * steps * noise_adc**2)


@inlined
def _late_window(
    signal: Floats, start: int, length: int, settings: Settings, smoothed: Floats
) -> tuple[np.float32, np.float32]:
    """The charge and the smoothed roughness of a window; the second is NaN if it holds a pulse."""
    tap = np.uint64(max(settings.rise_samples // SMOOTHING_TAPS, 1))
    total = np.float32(0)
    for i in range(length):
        at = np.uint64(start) + np.uint64(i)
        value = (signal[at] + signal[at + tap]) + (
            signal[at + tap + tap] + signal[at + tap + tap + tap]
        )
        smoothed[i] = value
        total += value
    noise = np.float32(2 * SMOOTHING_TAPS * settings.run_noise_adc**2)
    photoelectron = np.float32(SMOOTHING_TAPS * settings.shot_noise_adc)
    level = max(total / np.float32(length), np.float32(0))
    variance = noise + photoelectron * (level + level + photoelectron / np.float32(2))
    ceiling = np.float32(_CEILING_SIGMAS**2) * variance
    limit = np.float32(_INTRUDER_SIGMAS**2) * variance
    lag = np.uint64(2 * settings.rise_samples)
    squares, is_clear, steps = np.float32(0), True, max(length - 2 * settings.rise_samples, 0)
    for i in range(steps):
        step = smoothed[np.uint64(i) + lag] - smoothed[i]
        squares += min(step * step, ceiling)
        is_clear &= step * step <= limit
    roughness = squares - np.float32(steps) * noise if is_clear else np.float32(np.nan)
    return total / np.float32(SMOOTHING_TAPS), roughness


@inlined
def _time_moments(
    signal: Floats, first: int, stop: int, edge: float, windows_samples: Floats, moments: Floats
) -> None:
    start, end, last = windows_samples[0], windows_samples[1], windows_samples[2]
    inner = inner_time = total = first_sum = second_sum = third_sum = fourth_sum = 0.0
    for i in range(first, stop):
        time, value = i - edge, signal[np.uint64(i)]
        # A sample counts for the part of it that is inside, or the sampling phase would show.
        charge = value * min(max(min(time - start, end - time) + 0.5, 0.0), 1.0)
        inner, inner_time = inner + charge, inner_time + charge * time
        charge = value * min(max(last - time + 0.5, 0.0), 1.0)
        total, first_sum = total + charge, first_sum + charge * time
        square = time * time
        second_sum += charge * square
        third_sum += charge * square * time
        fourth_sum += charge * square * square
    mean = first_sum / total
    variance = second_sum / total - mean * mean
    fourth = (fourth_sum - mean * (4 * third_sum - 6 * mean * second_sum)) / total - 3 * mean**4
    moments[0] = inner_time / inner
    moments[1] = fourth / variance - 3 * variance


@inlined
def _is_clipped(code: float, settings: Settings) -> bool:
    if settings.sign * (code - settings.clip_adc) >= 0:
        return True
    return settings.sign < 0 and code == 0


@compiled
def _accumulate(signal: Floats, first: int, stop: int, cumulative: Floats) -> None:
    """Set ``cumulative[k]`` to the charge from the gate's first group of four up to group k."""
    one = np.uint64(1)
    group = np.uint64(first // 4)
    cumulative[group] = total = np.float32(0)
    # Two groups at a time, so that each addition does not wait for the one before it.
    for _ in range((stop - first) // 8 + 1):
        lower, upper = _group_sum(signal, group), _group_sum(signal, group + one)
        cumulative[group + one] = total + lower
        total += lower + upper
        group += one + one
        cumulative[group] = total


@compiled
def _group_sum(signal: Floats, group: np.uint64) -> np.float32:
    at, one, two = group * np.uint64(4), np.uint64(1), np.uint64(2)
    return np.float32((signal[at] + signal[at + one]) + (signal[at + two] + signal[at + two + one]))


@inlined
def _charge_until(signal: Floats, cumulative: Floats, position: np.float32) -> np.float32:
    """Sample i covers positions i to i + 1.

    A cubic within it: on a steep fall, straight lines leave the sampling phase in the PSD value.
    """
    one, two, half = np.uint64(1), np.uint64(2), np.float32(0.5)
    at = np.uint64(np.int32(position))
    start, before = at & ~np.uint64(3), at & np.uint64(3)
    whole = cumulative[at >> two] + signal[start] * np.float32(before > 0)
    whole += signal[start + one] * np.float32(before > 1)
    whole += signal[start + two] * np.float32(before > 2)
    step = signal[at]
    rise, next_rise = step - signal[max(at, one) - one], signal[at + one] - step
    f = position - np.floor(position)
    return np.float32(
        whole + f * (step + half * (f - np.float32(1)) * (rise + f * (next_rise - rise)))
    )


@inlined
def _piles_up(signal: Floats, first: int, peak: int, stop: int, settings: Settings) -> bool:
    """Whether anything before the gate, or after the peak, rises more than noise and ripple do.

    The noise grows with the local signal, so that a neutron's bright tail is not taken for pile-up.
    """
    noise = np.float32(2 * (PULSE_SIGMAS * settings.noise_adc) ** 2)
    shot = np.float32(PULSE_SIGMAS**2 * settings.shot_noise_adc / 2)
    # The smallest rise that counts: from the baseline, where rise**2 = noise + shot * rise.
    least = np.float32(
        max(settings.ripple * signal[peak], (shot + np.sqrt(shot**2 + 4 * noise)) / 2)
    )
    early = late = False
    for i in range(first):
        early |= signal[i] > least
    earlier, later = np.uint64(peak), np.uint64(peak + settings.rise_samples)
    steps = stop - peak - settings.rise_samples
    for i in range(steps):
        late |= signal[later + np.uint64(i)] - signal[earlier + np.uint64(i)] > least
    if early or not late:
        return early
    for i in range(steps):
        level = signal[peak + i]
        rise = signal[peak + i + settings.rise_samples] - level
        if rise > least and rise * rise > noise + shot * (4 * max(level, 0) + rise):
            return True
    return False
