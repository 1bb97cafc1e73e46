"""The one loop that touches every sample."""

from typing import NamedTuple

import numpy as np

from neutronid.core.arrays import Array, Floats, Ints
from neutronid.core.flags import Flag
from neutronid.runtime.compiled import compiled, inlined, vectorised
from neutronid.runtime.prefetch import CACHE_LINE_BYTES, prefetch

_NO_PULSE = int(Flag.NO_PULSE)
_OUTSIDE = int(Flag.GATE_OUTSIDE_RECORD)
_CLIPPED = int(Flag.CLIPPED)
_PILE_UP = int(Flag.PILE_UP)

_BLOCK = 8
"""Each step is done for this many records in turn. The steps of one record wait for each other,
but the processor can overlap those of several. So many still fit its first cache."""
_LANES = 64
"""Loops over samples run to a multiple of this and mask the rest. They are so short that a scalar
remainder would take longer than their SIMD part."""

PULSE_SIGMAS = 5.0
"""A step counts as a pulse when it is this many standard deviations of the noise. Gaussian noise
passes it in 3e-7 of samples."""

SMOOTHED_SAMPLES = 4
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
    memory: tuple[Array, ...],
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
    columns: Ints,
    plain_from_charge: float,
    plain_columns: int,
) -> None:
    """Fill in each record's edge time, flags, and charge from the first time to each later one.

    Indices are unsigned where it matters, which spares the check for negative ones.

    Parameters
    ----------
    memory
        The records' bytes, read as samples from each of the first bytes of one sample. Records may
        start at any byte, and only arrays known to be contiguous compile to SIMD loads.
    settings
        The layout of a record.
    times_samples
        The start of the total gate and then the later times, in samples from the half height.
    running_charge
        Output of shape (events, times - 1), in ADC units. What is not measured is left as it is.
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
    columns
        Those of ``running_charge`` but the last, in any order.
    plain_from_charge, plain_columns
        From this charge on, only the total and the first so many of those are measured.
    """
    samples, last = settings.record_samples, int(times_samples[-1])
    smoothing = max(settings.rise_samples, SMOOTHED_SAMPLES)
    if len(late_samples):
        last = max(last, late_samples[-1] + smoothing)
    reach = min(samples, -(-(settings.peak_before_sample + last + 4) // _LANES) * _LANES)
    width = _padded(reach + 4 * smoothing) + 3 * _LANES
    signals = np.zeros((_BLOCK, width), np.float32)
    pairs = np.zeros((_BLOCK, width // 2), np.float32)
    cumulative = np.zeros_like(pairs)
    peaks, firsts, stops = np.zeros((3, _BLOCK), np.int64)
    edges = np.zeros(_BLOCK)
    measured, faint = np.zeros((2, _BLOCK), np.uint64)
    times = times_samples.astype(np.float32)
    for block in range(0, len(flags), _BLOCK):
        base, size, count = np.uint64(block), min(_BLOCK, len(flags) - block), 0
        for k in range(size):
            offset = (block + k) * settings.row_bytes
            codes, at = memory[offset % len(memory)], np.uint64(offset // len(memory))
            _upright(codes, at, settings, reach, signals[k])
        for k in range(size):
            signal, offset = signals[k], (block + k) * settings.row_bytes
            # The next block arrives while this one is worked on.
            for byte in range(0, reach * len(memory) + CACHE_LINE_BYTES, CACHE_LINE_BYTES):
                prefetch(memory[0], offset + _BLOCK * settings.row_bytes + byte)
            for i in range(_padded(reach // 2)):
                pairs[k, i] = signal[2 * i] + signal[2 * i + 1]
            peak = _highest(signal, settings.baseline_samples, settings.peak_before_sample)
            edge = _half_height_time(signal, peak)
            top = memory[offset % len(memory)][np.uint64(offset // len(memory) + peak)]
            flag = _CLIPPED if _is_clipped(top, settings) else 0
            if not (signal[np.uint64(peak)] > PULSE_SIGMAS * settings.noise_adc and edge >= 0):
                flag |= _NO_PULSE
            elif edge + times_samples[0] < -0.5 or edge + times_samples[-1] > samples - 0.5:
                flag |= _OUTSIDE
            else:
                peaks[k], edges[k], firsts[k] = peak, edge, int(edge + times_samples[0] + 0.5)
                stops[k] = min(int(edge + times_samples[-1] + 0.5) + 2, reach)
                measured[count], count = k, count + 1
            edge_sample[block + k] = np.nan if flag & _NO_PULSE else edge
            flags[block + k] |= flag
        for n in range(count):
            row = measured[n]
            _accumulate(pairs, row, firsts[row], stops[row], cumulative)
        faint_count = 0
        for n in range(count):
            row = measured[n]
            signal, sums, centre = signals[row], cumulative[row], np.float32(edges[row] + 0.5)
            origin = _charge_until(signal, sums, centre + times[0])
            total = _charge_until(signal, sums, centre + times[-1]) - origin
            if not 0 < total < np.inf:
                flags[base + row] |= _NO_PULSE
                edge_sample[base + row] = np.nan
                continue
            running_charge[base + row, len(times) - 2] = total
            is_faint = total < plain_from_charge
            # One loop for both kinds, so that the last bit of a PSD value is the same in either.
            for j in range(len(columns) if is_faint else plain_columns):
                charge = _charge_until(signal, sums, centre + times[columns[j] + np.uint64(1)])
                running_charge[base + row, columns[j]] = charge - origin
            if _piles_up(signal, firsts[row], peaks[row], stops[row], settings):
                flags[base + row] |= _PILE_UP
            faint[faint_count], faint_count = row, faint_count + int(is_faint)
        for n in range(faint_count if len(rough_samples) else 0):
            row = faint[n]
            start, lag = int(edges[row] + rough_samples[0] + 0.5), int(rough_samples[1] + 0.5)
            roughness[base + row] = _roughness(signals[row], start, stops[row], lag, settings)
        for n in range(faint_count if len(windows_samples) else 0):
            row = faint[n]
            found = _time_moments(
                signals[row], firsts[row], stops[row], edges[row], windows_samples
            )
            moments[base + row, 0], moments[base + row, 1] = found
        for window in range(len(late_samples) - 1):
            length, clear_count = late_samples[window + 1] - late_samples[window], 0
            for n in range(faint_count):
                row = faint[n]
                start = int(edges[row] + 0.5) + late_samples[window]
                if start + length + smoothing <= samples:
                    charge, rough = _late_window(pairs[row], start // 2, length // 2, settings)
                    late_light[base + row, 2 * window] = charge
                    late_light[base + row, 2 * window + 1] = rough
                    faint[clear_count], clear_count = row, clear_count + (not np.isnan(rough))
            faint_count = clear_count


@inlined
def _padded(count: int) -> int:
    return (count + _LANES - 1) & -_LANES


@inlined
def _upright(
    codes: Array, first: np.uint64, settings: Settings, reach: int, signal: Floats
) -> None:
    """Put the record that starts at ``first`` into ``signal``, rising from a baseline of zero."""
    # Summing differences keeps float32 exact on a baseline of thousands of codes.
    pedestal, excess = np.float32(codes[first]), np.float32(0)
    for i in range(min(_padded(settings.baseline_samples), reach)):
        code = np.float32(codes[first + np.uint64(i)])
        excess += _masked(code - pedestal, i, settings.baseline_samples)
    excess /= np.float32(settings.baseline_samples)
    sign = np.float32(settings.sign)
    for i in range(reach):
        signal[i] = sign * (np.float32(codes[first + np.uint64(i)]) - pedestal - excess)


@inlined
def _highest(signal: Floats, start: int, stop: int) -> int:
    peak, height = start, signal[np.uint64(start)]
    for i in range(start + 1, stop):
        if signal[np.uint64(i)] > height:
            peak, height = i, signal[np.uint64(i)]
    return peak


@inlined
def _half_height_time(signal: Floats, peak: int) -> float:
    """In samples; negative where the record holds no leading edge."""
    half = signal[np.uint64(peak)] / np.float32(2)
    below = peak - 1
    while below >= 0 and signal[np.uint64(below)] > half:
        below -= 1
    if below < 0:
        return -1.0
    low, high = signal[np.uint64(below)], signal[np.uint64(below + 1)]
    return float(below + (half - low) / (high - low))


@inlined
def _roughness(signal: Floats, start: int, stop: int, lag: int, settings: Settings) -> float:
    """The squared steps, beyond those of noise. Photoelectrons make them; a baseline does not."""
    total, steps = np.float32(0), max(stop - start - lag, 0)
    earlier, later = np.uint64(start), np.uint64(start + lag)
    for i in range(_padded(steps)):
        step = signal[later + np.uint64(i)] - signal[earlier + np.uint64(i)]
        total += _masked(step * step, i, steps)
    return float(total - 2 * steps * settings.run_noise_adc**2)


@inlined
def _masked(value: np.float32, index: int, count: int) -> np.float32:
    return value if np.int32(index) < np.int32(count) else np.float32(0)


@inlined
def _late_window(
    pairs: Floats, start: int, count: int, settings: Settings
) -> tuple[np.float32, np.float32]:
    """The charge and the smoothed roughness of a window; the second is NaN if it holds a pulse.

    It is given in pairs of samples. Two of them, half a rise time apart, make a smoothed value.
    """
    first, charge = np.uint64(start), np.float32(0)
    for i in range(_padded(count)):
        charge += _masked(pairs[first + np.uint64(i)], i, count)
    noise = np.float32(2 * SMOOTHED_SAMPLES * settings.run_noise_adc**2)
    photoelectron = np.float32(SMOOTHED_SAMPLES * settings.shot_noise_adc)
    level = max(np.float32(2) * charge / np.float32(count), np.float32(0))
    variance = noise + photoelectron * (level + level + photoelectron / np.float32(2))
    ceiling = np.float32(_CEILING_SIGMAS**2) * variance
    limit = np.float32(_INTRUDER_SIGMAS**2) * variance
    next_pair, lag = np.uint64(max(settings.rise_samples // 4, 1)), max(settings.rise_samples, 2)
    squares, is_clear, steps = np.float32(0), True, max(count - lag, 0)
    for i in range(_padded(steps)):
        earlier = first + np.uint64(i)
        later = earlier + np.uint64(lag)
        step = pairs[later] + pairs[later + next_pair] - pairs[earlier] - pairs[earlier + next_pair]
        square = _masked(step * step, i, steps)
        squares += min(square, ceiling)
        is_clear &= bool(square <= limit)
    return charge, squares - np.float32(steps) * noise if is_clear else np.float32(np.nan)


@inlined
def _time_moments(
    signal: Floats, first: int, stop: int, edge: float, windows_samples: Floats
) -> tuple[float, float]:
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
    return inner_time / inner, fourth / variance - 3 * variance


@inlined
def _is_clipped(code: float, settings: Settings) -> bool:
    if settings.sign * (code - settings.clip_adc) >= 0:
        return True
    return settings.sign < 0 and code == 0


@compiled
def _accumulate(all_pairs: Floats, row: int, first: int, stop: int, sums: Floats) -> None:
    """Set ``sums[row, k]`` to the charge from the gate's first pair of samples up to pair k."""
    pairs, cumulative = all_pairs[row], sums[row]
    one, two, at = np.uint64(1), np.uint64(2), np.uint64(first // 2)
    cumulative[at] = total = np.float32(0)
    # Two pairs at a time, so that each addition does not wait for the one before it.
    for _ in range((stop - first) // 4 + 1):
        lower, upper = pairs[at], pairs[at + one]
        cumulative[at + one] = total + lower
        total += lower + upper
        at += two
        cumulative[at] = total


@inlined
def _charge_until(signal: Floats, cumulative: Floats, position: np.float32) -> np.float32:
    """Sample i covers positions i to i + 1.

    A cubic within it: on a steep fall, straight lines leave the sampling phase in the PSD value.
    """
    one, half = np.uint64(1), np.float32(0.5)
    at = np.uint64(np.int32(position))
    before, step = signal[max(at, one) - one], signal[at]
    whole = cumulative[at >> one] + before * np.float32(np.int32(at & one))
    rise, next_rise = step - before, signal[at + one] - step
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
    for i in range(_padded(first)):
        early |= bool(_masked(signal[i], i, first) > least)
    earlier, later = np.uint64(peak), np.uint64(peak + settings.rise_samples)
    steps = stop - peak - settings.rise_samples
    for i in range(_padded(steps)):
        rise = signal[later + np.uint64(i)] - signal[earlier + np.uint64(i)]
        late |= bool(_masked(rise, i, steps) > least)
    if early or not late:
        return early
    for i in range(steps):
        level = signal[peak + i]
        rise = signal[peak + i + settings.rise_samples] - level
        if rise > least and rise * rise > noise + shot * (4 * max(level, 0) + rise):
            return True
    return False
