"""What the numbers in an array show of its layout."""

import numpy as np

from neutronid.core.arrays import Array

PULSE_LIKE = 0.8
"""The least `pulse_likeness` of a pulse: one lone value gives 0.71, and one that decays with a time
constant of a single sample gives 0.83."""
_RANDOM = 0.5
"""Values in random order seldom have a higher `pulse_likeness`."""
_STEP_TOLERANCE = 0.02
"""Of the mean step. The values of an axis are often rounded in text. It is a judgement."""
_MOST_FIELDS = 16
"""Before the samples of a record. A WaveDump header of eight words fills as many."""
_CLIFF = 20.0
"""No pulse falls this many times further in one step than in each of the next. A judgement."""
_FLAT_STEPS = 4
_WRAP = 3 << 14
"""Three quarters of 16 bits. A code that crosses the end of its type's range leaps further."""


def axis_step(values: Array) -> float | None:
    """Return the step of values that rise evenly, as an axis or an index does, and else None.

    Parameters
    ----------
    values
        A row or a column.
    """
    if len(values) < 3 or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        return None
    steps = np.diff(values.astype(np.float64))
    step = float(steps.mean())
    return step if step > 0 and np.abs(steps - step).max() <= _STEP_TOLERANCE * step else None


def pulse_likeness(records: Array) -> float:
    """Return how much the mean of some rows looks like one pulse.

    It is the height of the mean above both its ends, over the root sum of squares of its steps.
    A pulse gives about 1 or more. Values in random order, as the heights of successive events
    are, give less than 0.5, and the less the more there are.

    Parameters
    ----------
    records
        Shape (events, samples), if it is the right way round.
    """
    if not records.size:
        return 0.0
    values = _finite(records)
    # The median of a row is its baseline, so neither an offset nor the polarity matters.
    mean = np.abs(values - np.median(values, axis=1, keepdims=True)).mean(axis=0)
    roughness = np.linalg.norm(np.diff(mean))
    return float((mean.max() - max(mean[0], mean[-1])) / roughness) if roughness else 0.0


def are_records(records: Array) -> bool:
    """Return whether rows each hold a pulse or lie at one level, as quantities of a list do not.

    Parameters
    ----------
    records
        Shape (events, samples), if they are waveforms.
    """
    values = _finite(records)
    is_level = np.ptp(np.median(values, axis=1)) <= 1 + np.ptp(values, axis=1).min()
    return bool(is_level) or all(pulse_likeness(row[None]) > _RANDOM for row in values)


def leading_fields(records: Array) -> int:
    """Return how many values at the start of each row are no samples, such as a time and a channel.

    They end in a cliff, after which the row is flat and nearer to its baseline than at its start.

    Parameters
    ----------
    records
        Shape (events, values).
    """
    most = min(_MOST_FIELDS, records.shape[1] // 3)
    if not len(records) or most < _FLAT_STEPS:
        return 0
    values = _finite(records)
    first = values[:, : most + _FLAT_STEPS + 1]
    steps = np.median(np.abs(np.diff(first, axis=1)), axis=0)
    height = np.median(np.abs(first - np.median(values, axis=1, keepdims=True)), axis=0)
    # Whole codes that are nearly free of noise have a median step of 0.
    least_step = float(np.array_equal(first[:, -1], np.rint(first[:, -1])))
    for fields in range(most, 0, -1):
        cliff = _CLIFF * max(steps[fields : fields + _FLAT_STEPS].max(), least_step)
        if steps[fields - 1] > cliff and height[0] > max(cliff, height[fields]):
            return fields
    return 0


def with_other_sign(records: Array) -> Array | None:
    """Return 16-bit codes as unsigned for signed, or the reverse, if only that makes them smooth.

    Parameters
    ----------
    records
        Shape (events, samples), in native byte order.
    """
    if not records.size or int(records.max()) - int(records.min()) < _WRAP:
        return None
    other = records.view(np.uint16 if records.dtype.kind == "i" else np.int16)
    stored, turned = (
        np.count_nonzero(np.abs(np.diff(each.astype(np.int32), axis=1)) > _WRAP)
        for each in (records, other)
    )
    return other if stored > 2 * turned else None


def _finite(records: Array) -> Array:
    """Bounded too, so that no square overflows."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(np.nan_to_num(records.astype(np.float64)).clip(-1e30, 1e30))
