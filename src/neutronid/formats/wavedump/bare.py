"""Checks of a file without headers: that it holds samples, and how many make a record."""

import numpy as np

from neutronid.core.arrays import Array, Ints
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.events import Waveforms
from neutronid.core.runs import Run
from neutronid.formats.layouts.evidence import leading_fields
from neutronid.formats.limits import SHORTEST_WAVEFORM

_STEPS = {"<u2": 256, "u1": 4, "<f4": 64}
"""For each type of sample, a step that few reach: 1/64 of the range of its widest ADC."""
_SMOOTH_SHARE = 0.7
"""Of the steps. The rest may lie in pulses. The value is a judgement."""
_HEAD_SAMPLES = 1 << 18
"""They hold enough pulses unless records are longer than 16,000 samples."""
_FEWEST_PULSES, _MOST_PULSES = 16, 256
_IN_STEP_SHARES = (0.3, 0.45, 0.6, 0.75, 0.9, 1.0)
"""Of the pulses, those that triggered their record. The others fall anywhere in it."""
_IN_STEP, _BETTER = 25.0, 10.0
"""The natural logarithms of two likelihood ratios: that pulses are in step with a length and not
at random, and with it and not with the stated one. The best of some 1000 trials gains about 7."""
_RISE_SAMPLES = (4, 32)
"""In so many samples a pulse does much of its rise: that of a photomultiplier, and a slower one."""
_MOST_MULTIPLE = 64
"""Of a length that the pulses fit, among which the record's own is sought. It is a judgement."""
_TRIGGER_JITTER = 12
"""In samples. Boards look for a trigger only every 4 to 8 samples."""


def looks_like_samples(head: bytes) -> bool:
    """Return whether bytes are a noisy, smooth signal in one of WaveDump's types of sample.

    Parameters
    ----------
    head
        The file's first bytes.
    """
    for kind, step in _STEPS.items():
        with np.errstate(invalid="ignore"):
            values = np.frombuffer(head, kind, len(head) // np.dtype(kind).itemsize).astype(float)
            steps = np.abs(np.diff(values))
        # Padding is smooth too, and so are small integers of a wider type, or read as floats.
        is_smooth = (steps <= step) & (values[1:] >= 1)
        is_noisy = np.count_nonzero(is_smooth & (steps >= 0.5)) > 0.05 * len(steps)
        if is_noisy and np.count_nonzero(is_smooth) > _SMOOTH_SHARE * len(steps):
            return True
    return False


def with_checked_length(run: Run) -> Run:
    """Return a run of bare samples, unless its pulses show that its records are not as stated.

    Parameters
    ----------
    run
        The file, opened with the length of a record that the user gave.
    """
    length, (segment,) = run.samples_per_event or 1, run.segments
    batch = segment.read(0, min(segment.events, _HEAD_SAMPLES // length + 1))
    assert isinstance(batch, Waveforms)
    samples = batch.samples.ravel()
    periods = (_period(_pulse_starts(samples, span), length) for span in _RISE_SAMPLES)
    period = next(filter(None, periods), length)
    records = samples[: min(len(samples) // period, _FEWEST_PULSES) * period].reshape(-1, period)
    if fields := leading_fields(records):
        raise InputError(
            f"has {fields * samples.itemsize} bytes that are no samples before each record: it is "
            "in a format that is not read, or its first header is damaged"
        )
    if period != length:
        raise MissingFactError(
            f"has pulses that repeat every {period} samples, not every {length}; "
            f"give --record-samples {period}"
        )
    return run


def _pulse_starts(samples: Array, span: int) -> Ints:
    """Where the signal moves fast after a quiet stretch. A tail and a drift are too slow for it."""
    values = np.nan_to_num(samples[:_HEAD_SAMPLES].astype(np.float32)).clip(-1e9, 1e9)
    if len(values) < _FEWEST_PULSES * SHORTEST_WAVEFORM:
        return np.empty(0, np.int64)
    # Every 7th value will do for a level, and is not in step with a usual length of record.
    rise = np.abs(values[span:] - values[:-span])
    noise, top = np.quantile(rise[::7], [0.5, 0.999])
    # Eight times the median is 5.4 standard deviations. Ripples stay under a quarter of the top.
    steep = np.flatnonzero(rise > max(8 * noise, 5, 0.25 * top))
    is_first = np.diff(steep, prepend=-SHORTEST_WAVEFORM) >= max(SHORTEST_WAVEFORM, span)
    return np.asarray(steep[is_first][:_MOST_PULSES])


def _period(starts: Ints, stated: int) -> int | None:
    """The record length that pulses are in step with, if any: the stated one if it is as good."""
    if len(starts) < _FEWEST_PULSES:
        return None
    # Records without a pulse make some gaps longer, and second pulses make others shorter.
    gaps = np.quantile(np.diff(starts), [0.1, 0.25, 0.4, 0.55, 0.75]).astype(int)
    apart = np.concatenate([starts[step:] - starts[:-step] for step in range(1, _FEWEST_PULSES)])
    commonest = np.argmax(np.convolve(np.bincount(apart), np.hanning(_TRIGGER_JITTER), "same"))
    near = np.append(gaps, commonest)[:, None] + np.arange(-_TRIGGER_JITTER, _TRIGGER_JITTER + 1)
    lengths = np.unique(near.clip(SHORTEST_WAVEFORM))
    # What fits best may be several records, or a part of one.
    found = lengths[np.argmax(_evidence(starts, lengths))]
    parts = np.arange(1, found // SHORTEST_WAVEFORM + 1)
    multiples = found * np.arange(2, min(_MOST_MULTIPLE, np.ptp(starts) // (4 * found)))
    lengths = np.r_[found // parts[found % parts == 0], multiples, stated]
    gains = _evidence(starts, lengths)
    best = int(np.argmax(gains))
    if gains[best] < _IN_STEP:
        return None
    return int(lengths[best]) if gains[best] > gains[-1] + _BETTER else stated


def _evidence(starts: Ints, lengths: Ints) -> Array:
    """For each length, the log likelihood ratio that pulses bunch at one place of a record."""
    places = np.sort(starts % lengths[:, None], axis=1)
    places = np.concatenate([places, places + lengths[:, None]], axis=1)
    in_step = np.ceil(np.array(_IN_STEP_SHARES) * len(starts)).astype(int)
    windows = [1 + (places[:, n - 1 :] - places[:, : 1 - n]).min(axis=1) for n in in_step]
    # The share of the pulses in the narrowest window, against its share of the record.
    seen, chance = (in_step / len(starts))[:, None], windows / lengths
    gains = len(starts) * sum(
        a * np.log(a.clip(1e-9) / b.clip(1e-9)) for a, b in ((seen, chance), (1 - seen, 1 - chance))
    )
    return np.asarray(np.where(seen > chance, gains, 0).max(axis=0))
