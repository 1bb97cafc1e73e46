"""The best linear filter at each pulse size, found with labels or without.

The filter is ``C^-1 d``: ``C`` is the covariance of pulse shapes of that size, and ``d`` the mean
neutron shape less the mean gamma shape. Without labels, the mean shape at a given PSD value is a
straight line in that value, which is noise, plus a step where gammas give way to neutrons. The two
together give ``d``. The step fades as the bands merge, so ``d`` is carried down from brighter
pulses, and each slice corrects it as far as it can see.

Beside its time bins, a shape holds the tail's roughness, which counts photoelectrons where an error
of the baseline hides their charge. It also holds the light in some late windows, which reach past
the gate as far as they help. A record with another pulse in those windows is scored without them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.core.detector.bands import Bands
from neutronid.core.detector.classifiers import Filter, Matrix
from neutronid.psd.bands.fit import PsdSample, refit_bands, rounded
from neutronid.psd.bands.probability import band_at, cut_quality, neutron_probability
from neutronid.pulses.measuring import Profiles, PulseMeter
from neutronid.runtime.compiled import vectorised

_TIMES = 12
"""The number of time bins. This and the sizes of slices below are judgements between detail and
counting error; ``studies/psd_errors.py`` compares the result with the best that true labels
allow."""
_SLICE_WIDTH = 0.3
_FEWEST_IN_SLICE = 150
_ENOUGH_OF_A_CLASS = 1250
_DRIFT = 0.2
"""How far ``d`` may change from one slice to the next, in units of a pulse's noise. It was
chosen on simulated and measured runs (``studies/psd_measured.py``)."""
_BLIND_SEPARATION = 3.0
"""The gap in band widths below which the curvature that noise causes passes for a step. It was
chosen on simulated runs."""
_MEAN_ERROR = 0.02
"""The assumed error of a slice's mean shape, in units of a pulse's noise. It is that of 2,500
events."""
_CLEAN_MERITS = (1.6, 2.2)
"""Over these figures of merit the filter gives way to the plain PSD value, which makes no errors
there, and is less upset by saturation and by alphas."""
_LEAST_GAIN = 1.01
"""The gain in figure of merit, where the bands overlap, that makes a filter worth using. It is a
judgement."""
_LEAST_LATE_GAIN = 0.02
"""The share of a band's variance that further late windows must remove. A change of 0.02 is one
of 1 % in the figure of merit, as in `_LEAST_GAIN`."""
_LEAST_CLEAR_SHARE = 0.7
"""A late window is tried only if this share of the pulses reach its end undisturbed, since the
filter is fitted to those and both kinds share one pair of bands. It is a judgement."""
_TABLE_SIZES = 256


@dataclass(frozen=True, eq=False)
class _Slice:
    """A shape is the charge before each time, the roughness, the PSD value, and the late light.

    All but the PSD value are divided by the whole charge.
    """

    charge: float
    times_ns: tuple[float, ...]
    mean: Floats
    covariance: Floats
    difference: Floats
    """``d`` as this slice alone sees it, scaled to a gap of 1 in PSD."""
    variance: float
    """Of that estimate, in units of a pulse's noise."""
    true_psd: float = np.nan
    """The mean PSD value, less the shift that noise gave it."""

    def up_to(self, windows: int) -> "_Slice":
        """Return the slice with only so many windows of late light."""
        kept = slice(len(self.times_ns) + 2 + 2 * windows)
        return replace(
            self,
            mean=self.mean[kept],
            covariance=self.covariance[kept, kept],
            difference=self.difference[kept],
        )

    @property
    def score_variance(self) -> float:
        """The variance of the best score, 1 / (d C^-1 d), over both particles."""
        return float(1 / (self.difference @ np.linalg.solve(self.covariance, self.difference)))


def filter_times_ns(meter: PulseMeter) -> tuple[float, ...]:
    """Return the times in ns that divide a pulse into the filter's bins.

    They are the pulse's foot, and then even in log time from its peak, at least a sample apart.

    Parameters
    ----------
    meter
        How the channel's pulses are measured.
    """
    gates, half_rise = meter.gates, 0.5 * meter.layout.rise_samples
    end = gates.end_ns / meter.sample_ns
    samples = np.geomspace(min(half_rise, end / 2), end, _TIMES)[:-1].round().clip(1)
    times_ns = np.unique([-np.ceil(half_rise), *samples]) * meter.sample_ns
    return tuple(float(time) for time in times_ns if gates.start_ns < time < gates.end_ns)


def fit_filter(
    meter: PulseMeter, profiles: Profiles, bands: Bands, labels: Floats | None = None
) -> Filter | None:
    """Fit the linear filter to a channel's pulses.

    Parameters
    ----------
    meter
        How the channel's pulses are measured.
    profiles
        The pulses, measured at `filter_times_ns` and with their roughness and late light.
    bands
        The bands of the plain PSD value.
    labels
        Each event's weight as a gamma and as a neutron, in the shape (2, events), if known.

    Returns
    -------
    The filter, or None if it cannot be fitted or is no better than the plain PSD value.
    """
    if not (bands.gamma and bands.neutron and bands.tail_ns):
        return None
    times_ns = filter_times_ns(meter)
    clear_shares = usable_windows(profiles)
    slices = list(_slices(profiles, times_ns, len(clear_shares), bands, labels))
    knots = np.array([each.charge for each in slices])
    merits = cut_quality(bands, knots).figure_of_merit
    overlapping = merits < _CLEAN_MERITS[0]
    if len(slices) < 3 or not overlapping.any():
        return None
    # The brightest slice's weights go on to pulses of any size, so they are always the plain ones.
    strengths = np.append(np.interp(merits[:-1], _CLEAN_MERITS, [1, 0]), 0)
    slices = list(_kalman_filter(slices[::-1], meter, bands))[::-1]
    windows = _useful_windows(list(compress(slices, overlapping)), clear_shares, bands)
    needed = slice(int(np.flatnonzero(strengths).max(initial=0)) + 2)
    unfinished = Filter(
        sample_ns=meter.sample_ns,
        gate_ns=meter.gates.total_ns,
        times_ns=times_ns,
        rough_ns=(profiles.rough_ns[0], profiles.rough_ns[1]),
        knots=rounded(knots[needed]),
        weights=_weights(slices, strengths[needed], 0),
        bands=bands,
        late_ns=profiles.late_ns[: windows + 1] if windows else None,
        late_weights=_weights(slices, strengths[needed], windows) if windows else None,
        noise_adc=meter.run_noise_adc,
    )
    refitted = refit_bands(bands, score_sample(unfinished, profiles))
    # The widths, since the gap is the same by design, and hard to measure where bands merge.
    gains = _width(bands, knots) / _width(refitted, knots)
    if np.median(gains[overlapping]) < _LEAST_GAIN:
        return None
    return unfinished.model_copy(update={"bands": refitted})


def usable_windows(profiles: Profiles) -> Floats:
    """Return the share of pulses that show each late window, for as long as enough of them do.

    Parameters
    ----------
    profiles
        The measured pulses.
    """
    good = profiles.flags == 0
    clear = [np.count_nonzero(np.isfinite(each) & good) for each in profiles.late_light.T[1::2]]
    shares = np.array(clear) / max(int(good.sum()), 1)
    return np.asarray(shares[shares >= _LEAST_CLEAR_SHARE])


def filter_score(fitted: Filter, profiles: Profiles) -> Floats:
    """Return each event's score, which is scaled like the PSD value but forms narrower bands.

    Parameters
    ----------
    fitted
        The fitted filter.
    profiles
        The measured pulses.
    """
    assert fitted.bands.tail_ns and profiles.roughness is not None
    first, rows_per_log, weights = _table(fitted)
    columns = np.array([profiles.times_ns.index(time) for time in fitted.times_ns], np.uint64)
    late_ns = fitted.late_ns or ()
    assert profiles.late_ns[: len(late_ns)] == late_ns
    late = profiles.late_light
    # Only the total and the PSD value may have been measured from that charge on.
    faint = np.flatnonzero(profiles.charge < np.float64(fitted.plain_from_charge))
    row = (np.log(profiles.charge[faint]) - first) * rows_per_log
    psd = profiles.psd(fitted.bands.tail_ns)
    slope, offset = weights[0, -1, len(columns) + 1 : len(columns) + 3]
    score, faint_score = slope * psd + offset, psd[faint]
    _weigh(
        faint, profiles.running_charge, columns, profiles.roughness, late, weights, row, faint_score
    )
    score[faint] = faint_score
    return np.asarray(score)


def score_sample(fitted: Filter, profiles: Profiles) -> PsdSample:
    """Return the unflagged events, with the filter's score in place of the PSD value.

    Parameters
    ----------
    fitted
        The fitted filter.
    profiles
        The measured pulses.
    """
    good = profiles.flags == 0
    score = filter_score(fitted, profiles)
    return PsdSample("charge", profiles.charge[good], score[good], fitted.bands.tail_ns)


def _width(bands: Bands, charge: Floats) -> Floats:
    return np.asarray(sum(bands.at(b.sigma, charge) for b in (bands.gamma, bands.neutron) if b))


def _slices(
    profiles: Profiles,
    times_ns: tuple[float, ...],
    windows: int,
    bands: Bands,
    labels: Floats | None,
) -> Iterator[_Slice]:
    """Those that are full enough, faintest first."""
    assert bands.gamma and bands.neutron and bands.tail_ns and profiles.roughness is not None
    charge, psd = profiles.charge, profiles.psd(bands.tail_ns)
    p_neutron, _ = neutron_probability(bands, charge, psd, profiles.flags)
    columns = [profiles.times_ns.index(time) for time in times_ns]
    late = profiles.late_light[:, : 2 * windows]
    is_clear = np.isfinite(p_neutron) & np.isfinite(late[:, -1] if windows else 0)
    for rows in _by_size(charge, np.flatnonzero(is_clear)):
        if labels is None:
            fewer = min(p_neutron[rows].sum(), len(rows) - p_neutron[rows].sum())
            rows = rows[:: max(int(fewer / _ENOUGH_OF_A_CLASS), 1)]
        log_size = np.log(charge[rows], dtype=np.float64)
        middle = np.exp([log_size.mean()])
        log_size -= log_size.mean()
        sums = np.vstack(
            [profiles.running_charge.take(rows, axis=0).T[columns], profiles.roughness[rows]]
        )
        size = charge[rows]
        shapes = np.vstack([sums / size, psd[rows], late[rows].T / size], dtype=np.float64)
        mean = shapes.mean(axis=1)
        shapes -= mean[:, None]
        shapes -= np.outer(shapes @ log_size / (log_size @ log_size + 1e-12), log_size)
        covariance = shapes @ shapes.T / len(rows)
        covariance += np.diag(1e-7 * np.diag(covariance) + 1e-14)

        (gamma, low), (neutron, high) = (
            band_at(bands, b, middle) for b in (bands.gamma, bands.neutron)
        )
        gap, doubt = float((neutron - gamma)[0]), 0.0
        if labels is None:
            design = np.array([shapes[len(sums)], p_neutron[rows] - p_neutron[rows].mean()])
            contrast = np.linalg.solve(design @ design.T + 1e-9 * np.eye(2), [gap, 1]) @ design
            doubt = (_BLIND_SEPARATION * float((low + high)[0]) / 2 / gap) ** 12
        else:
            totals = np.maximum(labels[:, rows].sum(axis=1), 1e-6)
            contrast = np.array([-1, 1]) / totals @ labels[:, rows]
            doubt = 0.0 if totals.min() >= 1 else 1e6
        variance = float(contrast @ contrast) + doubt
        yield _Slice(
            float(middle[0]), times_ns, mean, covariance, shapes @ contrast / gap, variance
        )


def _by_size(charge: Floats, rows: Ints) -> list[Ints]:
    log_size = np.log(charge[rows])
    index = ((log_size - log_size.min(initial=np.inf)) / _SLICE_WIDTH).astype(np.int16)
    groups = np.split(rows[np.argsort(index, kind="stable")], np.bincount(index).cumsum()[:-1])
    return [group for group in groups if len(group) >= _FEWEST_IN_SLICE]


def _kalman_filter(slices: list[_Slice], meter: PulseMeter, bands: Bands) -> Iterator[_Slice]:
    """Yield the slices from the brightest down, with ``d`` tracked between them."""
    psd = len(slices[0].times_ns) + 1
    plain = np.eye(len(slices[0].mean))[psd]
    difference, variance, true_mean = plain, np.inf, slices[0].mean[: psd + 1]
    for each in slices:
        gain = 1 / (1 + each.variance / variance)
        difference = difference + gain * (each.difference - difference)
        difference = difference / difference[psd] if difference[psd] > 0.1 else plain
        variance = gain * each.variance + _DRIFT**2
        tracked = replace(each, difference=difference)
        in_gate = tracked.up_to(0)
        true_mean = in_gate.mean - _noise_shift(in_gate, true_mean, meter, bands)
        yield replace(tracked, true_psd=float(true_mean[psd]))


def _useful_windows(slices: list[_Slice], clear_shares: Floats, bands: Bands) -> int:
    """The fewest late windows that give nearly all that late light can, since each costs time."""
    variances = np.array(
        [
            [each.up_to(windows).score_variance for each in slices]
            for windows in range(len(clear_shares) + 1)
        ]
    )
    sigma = _width(bands, np.array([each.charge for each in slices])) / 2
    gains = np.median((variances[0] - variances) / sigma**2, axis=1) * np.append(1, clear_shares)
    return int(np.argmax(gains >= gains.max() - _LEAST_LATE_GAIN))


def _weights(slices: list[_Slice], strengths: Floats, windows: int) -> Matrix:
    """In the order of `Filter.weights`. Every number of windows gives the same two band centres."""
    rows = []
    for whole, strength in zip(slices, strengths, strict=False):
        each, psd = whole.up_to(windows), len(whole.times_ns) + 1
        plain = np.eye(len(each.mean))[psd]
        best = np.linalg.solve(each.covariance, each.difference) * each.score_variance
        weights = plain + strength * (best - plain)
        rows.append(rounded(np.insert(weights, psd + 1, each.true_psd - weights @ each.mean)))
    return tuple(rows)


def _noise_shift(each: _Slice, brighter_mean: Floats, meter: PulseMeter, bands: Bands) -> Floats:
    """How far noise has moved the slice's mean shape, which would pass for more or fewer neutrons.

    A slice holds pulses that noise pushed into it, mostly from one side. Noise is spread evenly
    over the gate, which is a shape that no particle has, so the two changes can be told apart.
    """
    assert bands.tail_ns
    gates, layout, times_ns = meter.gates, meter.layout, each.times_ns
    length_ns = gates.end_ns - gates.start_ns
    even = (np.array([*times_ns, *bands.tail_ns]) - gates.start_ns) / length_ns
    shares, psd = each.mean[:-2], each.mean[-1]
    total = np.interp(bands.tail_ns[1], [*times_ns, gates.end_ns], [*shares, 1])
    direction = np.append(even[:-2] - shares, [0, (even[-1] * (1 - psd) - even[-2]) / total])
    samples = length_ns / meter.sample_ns
    noise_variance = layout.noise_adc**2 * samples * (1 + samples / layout.baseline_samples)
    likely_shift = 3 * noise_variance / each.charge**2 + 1e-9
    # Roughness has a drift of its own, from what the noise is taken to be.
    changes = np.array([direction, each.difference, np.eye(len(direction))[-2]])
    weighted = np.linalg.solve(each.covariance, changes.T) / _MEAN_ERROR**2
    precision = changes @ weighted + np.diag([likely_shift**-2, 0, 0])
    shift = np.linalg.solve(precision, (each.mean - brighter_mean) @ weighted)[0]
    return np.asarray(shift * direction)


@lru_cache(maxsize=256)
def _table(fitted: Filter) -> tuple[np.float32, np.float32, Floats]:
    """The first log charge, rows for each unit of it, and weights in the shape (2, rows, any)."""
    log_knots, late = np.log(fitted.knots), np.array(fitted.late_weights or fitted.weights)
    in_gate = np.pad(fitted.weights, [(0, 0), (0, late.shape[1] - len(fitted.weights[0]))])
    log_size = np.linspace(log_knots[0], log_knots[-1] + 1e-6, _TABLE_SIZES)
    tables = [
        np.column_stack([np.interp(log_size, log_knots, column) for column in weights.T])
        for weights in (in_gate, late)
    ]
    rows_per_log = np.float32(1 / (log_size[1] - log_size[0]))
    return np.float32(log_knots[0]), rows_per_log, np.array(tables, np.float32)


@vectorised
def _weigh(
    events: Ints,
    running: Floats,
    columns: Ints,
    roughness: Floats,
    late: Floats,
    weights: Floats,
    row: Floats,
    score: Floats,
) -> None:
    """``score`` comes in as the PSD value. ``weights`` are those without late light, then with."""
    times = len(columns)
    late_columns = weights.shape[2] - times - 3
    for index in range(len(events)):
        event = np.uint64(events[index])
        at = np.uint64(min(max(row[index] + 0.5, 0), weights.shape[1] - 1))
        kind = np.uint64(late_columns > 0 and not np.isnan(late[event, late_columns - 1]))
        total = weights[kind, at, times] * roughness[event]
        for time in range(times):
            total += weights[kind, at, time] * running[event, columns[time]]
        for column in range(late_columns if kind else 0):
            total += weights[kind, at, times + 3 + column] * late[event, column]
        total /= running[event, running.shape[1] - 1]
        total += weights[kind, at, times + 1] * score[index]
        score[index] = total + weights[kind, at, times + 2]
