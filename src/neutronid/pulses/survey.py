"""What a few thousand records say about a channel: polarity, pulse position, noise and gates."""

from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Array, Floats, Ints
from neutronid.core.detector.layout import Gates, Polarity, PulseLayout
from neutronid.core.errors import FitError
from neutronid.pulses.measuring import SIGNS

_MIN_PULSES = 5
"""This and the next are the least from which a median shape and a baseline's variance can be
had."""
_MIN_BASELINE_SAMPLES = 4
_CLEAR_PULSE_SIGMAS = 8
"""A judgement: well above the kernel's threshold, since the baseline is still rough here."""
_MIN_RIPPLE = 0.03
"""The smallest second rise that counts as pile-up, over the pulse's height. It is a judgement
between missed pile-up and flagged ringing."""
_ADC_CEILINGS = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
_LONGEST_GATE_NS = 300.0
"""Holds nearly all the light of an organic scintillator; more adds noise and pile-up."""
_TAIL_RISES = 20
"""The length of the tail in which shot noise is measured, in rise times. It is a judgement."""


class OnlyNoiseError(FitError):
    """A channel's records hold no pulses, so nothing is lost by leaving it out."""


@dataclass(frozen=True)
class Survey:
    """The polarity, position and timing of a channel's typical pulse."""

    polarity: Polarity
    layout: PulseLayout
    peak_sample: int
    """Of the typical pulse."""
    lead_ns: float
    """From the foot of the leading edge to its half height."""
    width_ns: float
    fall_ns: float
    """From that half height until the fast component has died down."""
    room_ns: float
    """What nearly every record has left after it."""

    def total_gate(self) -> Gates:
        """Return the total gate, rounded so that all runs of one set-up share an energy scale."""
        wanted_ns = max(_LONGEST_GATE_NS, 100 * np.round(self.width_ns / 10))
        step_ns = 20 if self.room_ns >= 100 else 4
        end_ns = min(wanted_ns, step_ns * np.floor(self.room_ns / step_ns))
        if end_ns < 2 * self.fall_ns:
            raise FitError(
                f"records end {self.room_ns:.0f} ns after the pulse starts, too short for the "
                f"gates: its tail needs at least {2 * self.fall_ns + step_ns:.0f} ns"
            )
        return Gates(start_ns=-12 * np.ceil(self.lead_ns / 12), end_ns=end_ns)


def survey(
    records: Array, sample_ns: float, polarity: Polarity | None = None, adc_bits: int | None = None
) -> Survey:
    """Find the polarity, position, noise and timing of a channel's pulses.

    Parameters
    ----------
    records
        Raw ADC codes, in the shape (events, samples).
    sample_ns
        The time between samples, in ns.
    polarity
        The stated polarity, which is checked, or None to have it found.
    adc_bits
        The digitizer's resolution, if it is known.
    """
    codes, peaks, found = _clear_pulses(records)
    if polarity not in (None, found):
        raise FitError(f"the polarity is stated as {polarity}, but the pulses are {found}")
    shape, shape_peak = _typical_shape(codes, peaks, SIGNS[found])
    half_rise, rise_samples, foot = (
        _samples_until(shape[shape_peak::-1], at) for at in (0.5, 0.1, 0.02)
    )
    earliest, typical, latest = _peak_range(peaks)
    baseline_samples = earliest - foot - 1
    if baseline_samples < _MIN_BASELINE_SAMPLES:
        raise FitError(
            "pulses start too early in the record, or wander too much, to measure a baseline "
            "before them; record with a longer pre-trigger"
        )
    noise_adc = _noise(codes, baseline_samples)
    fall_samples = _samples_until(shape[shape_peak:], 0.1)
    tail_start = min(latest + 2 * fall_samples, codes.shape[1] - 2 * rise_samples - 2)
    tails = codes[:, tail_start:][:, : _TAIL_RISES * rise_samples + 2]
    tails = SIGNS[found] * (tails.astype(np.float32) - _baselines(codes, baseline_samples)[:, None])
    layout = PulseLayout(
        baseline_samples=baseline_samples,
        peak_before_sample=min(latest + rise_samples + 1, codes.shape[1]),
        rise_samples=rise_samples,
        noise_adc=_rounded(noise_adc),
        shot_noise_adc=_rounded(_shot_noise(tails, rise_samples, noise_adc)),
        ripple=_rounded(_ripple(shape[shape_peak:], rise_samples)),
        clip_adc=_clip_code(codes, peaks, found, adc_bits),
    )
    return Survey(
        polarity=found,
        layout=layout,
        peak_sample=typical,
        lead_ns=(foot - half_rise + 1) * sample_ns,
        width_ns=(half_rise + _samples_until(shape[shape_peak:], 0.5) - 1) * sample_ns,
        fall_ns=(half_rise + fall_samples - 1) * sample_ns,
        room_ns=(codes.shape[1] - 1 - latest) * sample_ns,
    )


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _baselines(codes: Array, samples: int = _MIN_BASELINE_SAMPLES) -> Floats:
    return np.asarray(codes[:, :samples].astype(np.float32).mean(axis=1))


def _clear_pulses(records: Array) -> tuple[Array, Ints, Polarity]:
    """The records with a clear pulse, the samples at which they peak, and their polarity."""
    # Whole codes stay as they are, since converting all would take longer than the survey.
    codes = records if records.dtype.kind in "iu" else np.asarray(records, np.float32)
    if codes.dtype.kind == "f":
        codes = codes[np.isfinite(codes).all(axis=1)]
    if len(codes) < _MIN_PULSES or codes.shape[1] < 4 * _MIN_BASELINE_SAMPLES:
        raise FitError(
            f"too few events or samples to find the pulse: {len(codes)} records of "
            f"{codes.shape[1]} samples"
        )
    extremes = np.array([codes.argmax(axis=1), codes.argmin(axis=1)])
    above, below = codes[np.arange(len(codes)), extremes].astype(np.float32) - _baselines(codes)
    polarity: Polarity = "positive" if np.median(above + below) > 0 else "negative"
    peaks, heights = (extremes[0], above) if polarity == "positive" else (extremes[1], -below)
    is_clear = heights > _CLEAR_PULSE_SIGMAS * _noise(codes, _MIN_BASELINE_SAMPLES)
    if is_clear.sum() < max(_MIN_PULSES, 0.02 * len(codes)):
        raise OnlyNoiseError("the records hold only noise: no pulses stand out from the baseline")
    return codes[is_clear], peaks[is_clear], polarity


def _noise(codes: Array, baseline_samples: int) -> float:
    """Of the baseline, and no less than that of rounding to whole codes."""
    variances = np.sort(codes[:, :baseline_samples].astype(np.float32).var(axis=1, ddof=1))
    steps = np.abs(np.diff(codes[:50].astype(np.float32), axis=1))
    rounding = steps[steps > 0].min() ** 2 / 12 if steps.any() else 0.0
    # The noisiest tenth may hold pulses.
    return float(np.sqrt(max(variances[: len(variances) - len(variances) // 10].mean(), rounding)))


def _peak_range(peaks: Ints) -> tuple[int, int, int]:
    """Earliest, typical and latest peak of a triggering pulse; a larger second one may be far."""
    low, middle, high = np.quantile(peaks, [0.15, 0.5, 0.85])
    near = peaks[
        (peaks >= low - 3 * (middle - low) - 3) & (peaks <= high + 3 * (high - middle) + 3)
    ]
    earliest, latest = np.quantile(near, [0.003, 0.997], method="nearest")
    return int(earliest), int(middle), int(latest)


def _typical_shape(codes: Array, peaks: Ints, sign: float) -> tuple[Floats, int]:
    """The median of some bright pulses at unit height, aligned on the peak, and its index."""
    baselines = _baselines(codes)
    heights = sign * (codes[np.arange(len(codes)), peaks].astype(np.float32) - baselines)
    # The very brightest may be clipped.
    bright = np.argsort(heights, kind="stable")[len(heights) * 6 // 10 : len(heights) * 9 // 10 + 1]
    bright = bright[:: len(bright) // 200 + 1]
    signal = sign * (codes[bright].astype(np.float32) - baselines[bright, None])
    peak = int(np.median(peaks))
    columns = np.arange(signal.shape[1]) + (peaks[bright] - peak)[:, None]
    aligned = np.take_along_axis(signal, columns.clip(0, signal.shape[1] - 1), axis=1)
    # NumPy's sort uses SIMD, and its median does not.
    ordered = np.sort(aligned / heights[bright, None], axis=0)
    return ordered[[(len(bright) - 1) // 2, len(bright) // 2]].mean(axis=0), peak


def _samples_until(shape_from_peak: Floats, level: float) -> int:
    below = np.flatnonzero(shape_from_peak < level)
    return int(below[0]) if len(below) else len(shape_from_peak)


def _shot_noise(tails: Floats, lag: int, noise_adc: float) -> float:
    """Photon statistics, from how the roughness of the tail grows with its height."""
    rises = tails[:, lag:] - tails[:, :-lag]
    level = 2 * tails.mean(axis=1)
    bright = level > max(float(np.median(level)), 0)
    if not bright.any():
        return 0.0
    excess = rises[bright].var(axis=1) - 2 * noise_adc**2
    return max(0.0, float(np.median(excess / level[bright])))


def _ripple(shape_from_peak: Floats, lag: int) -> float:
    rises = shape_from_peak[lag:] - shape_from_peak[:-lag]
    return _MIN_RIPPLE + 2 * float(rises.max(initial=0))


def _clip_code(codes: Array, peaks: Ints, polarity: Polarity, adc_bits: int | None) -> float | None:
    """The ADC's ceiling, or a lower one at which pulses are seen to flatten."""
    rows = np.arange(len(codes))
    tops = codes[rows, peaks]
    extreme = float(tops.max() if polarity == "positive" else tops.min())
    is_flat = (tops == extreme) & (
        codes[rows, np.minimum(peaks + 1, codes.shape[1] - 1)] == extreme
    )
    if is_flat.sum() >= 2 or (polarity == "positive" and extreme in _ADC_CEILINGS):
        return extreme
    return float(2**adc_bits - 1) if adc_bits and polarity == "positive" else None
