"""Events sliced by size, and whether the slices show one band or two."""

from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Floats, Ints

_SLICE_WIDTH = 0.16
"""In log size. A neutron band moves by much less than its width across such a slice."""
_MAX_SLICES = 80
"""This and the numbers of bins below are judgements between resolution and the time of a fit."""
_PSD_BINS = 256
_FIT_BINS = 96
_REACH_DEVIATIONS = 5.0
"""A slice's histogram spans this many mean deviations each way, which is 4 sigma of a
Gaussian."""
_VALLEY_SIGMAS = 4.0
"""The significance of a valley between two bands. It is a judgement that allows for the many
places searched."""
_WIDEST_GAP = 0.38
"""Neutrons move less of a gamma pulse's head into the tail. Two like pulses together move half."""
_MAX_WIDTH_RATIO = 4.0
"""Pile-up spreads far wider than the gamma band; neutrons do not. In stilbene and liquids the
measured ratio is 1.4 to 1.8."""
_FENCE, _FENCE_SPREADS = 0.45, 2.5
"""No band lies further than this from the median PSD value: `_WIDEST_GAP` and a band's width, or
on another scale so many times the spread of the middle 80 % of bright events."""
_MOST_WILD = 0.3
"""Where more of a slice's events lie far from the bands, noise has scattered them there. The
share is a judgement."""


@dataclass(frozen=True, eq=False)
class Histograms:
    """The histograms of PSD value that a fit sees, one for each slice.

    Faint slices scatter far more than bright ones, so each has its own bins.
    """

    log_size: Floats
    psd: Floats
    counts: Floats
    """(slices, bins), as is ``psd``."""

    @property
    def bin_width(self) -> Floats:
        """The width in PSD of each slice's bins."""
        return self.psd[:, 1] - self.psd[:, 0]


@dataclass(frozen=True, eq=False)
class Slices:
    """Events in slices of log size, with histograms of their PSD values on common bins."""

    log_size: Floats
    """Evenly spaced centres."""
    psd: Floats
    """Evenly spaced bin centres."""
    counts: Floats
    """(slices, PSD bins), in the range of the bright events."""
    rows: Ints
    values: Floats
    """Each event's slice and PSD value."""

    @property
    def bin_width(self) -> float:
        """The width of the bins in PSD."""
        return float(self.psd[1] - self.psd[0])

    def binned(self, low: float, high: float) -> "Histograms":
        """Return a histogram of each slice, over a range that widens where its events scatter.

        Parameters
        ----------
        low, high
            The PSD range that every histogram covers at least.
        """
        count, rows = len(self.log_size), self.rows
        values = self.values.clip(low - 20 * (high - low), high + 20 * (high - low))
        is_far = np.abs(values - (low + high) / 2) > high - low
        if is_far.any():
            far, events = np.bincount(rows, is_far, count), np.bincount(rows, minlength=count)
            is_tame = ~is_far | (far > _MOST_WILD * events + 2)[rows]
            rows, values = rows[is_tame], values[is_tame]
        events = np.bincount(rows, minlength=count) + 1
        centre = (np.bincount(rows, values, count) + (low + high) / 2) / events
        reach = _REACH_DEVIATIONS * np.bincount(rows, np.abs(values - centre[rows]), count) / events
        limits = np.minimum(centre - reach, low), np.maximum(centre + reach, high)
        return Histograms(self.log_size, *_histogram(self.rows, self.values, *limits, _FIT_BINS))


@dataclass(frozen=True)
class Peak:
    """The centre and standard deviation of a peak in PSD."""

    mean: float
    sigma: float


@dataclass(frozen=True)
class Seed:
    """The bands where they are clearest, lower first; a fit follows them outwards from there."""

    slices: slice
    peaks: tuple[Peak, ...]


def slice_events(size: Floats, psd: Floats) -> Slices:
    """Slice events by log size, and histogram their PSD values.

    Parameters
    ----------
    size, psd
        Each event's size, which must be positive, and its PSD value, which must be finite.
    """
    log_size = np.log(size, dtype=np.float64)
    stray = min(5 / len(size), 0.01)
    low, middle, high = quantiles(log_size, [max(stray, 0.002), 0.5, 1 - stray])
    count = int(np.clip(np.ceil((high - low) / _SLICE_WIDTH), 3, _MAX_SLICES))
    width = max((high - low) / count, _SLICE_WIDTH)
    rows = np.floor((log_size - low) / width).astype(np.int64)

    is_bright = log_size >= middle
    inside = (rows >= 0) & (rows < count)
    values = dithered(psd.astype(np.float64))
    # Bright events set the range: the faintest scatter without limit.
    bottom, lower, median, upper, top = quantiles(values[is_bright], [0.002, 0.1, 0.5, 0.9, 0.9995])
    span = max(float(top - bottom), 1e-3)
    fence = max(_FENCE * max(abs(median), 1), _FENCE_SPREADS * (upper - lower))
    bottom, top = max(bottom - 0.6 * span, median - fence), min(top + 0.6 * span, median + fence)
    rows, values = rows[inside], values[inside]
    limits = np.full(count, bottom), np.full(count, top)
    centres, counts = _histogram(rows, values, *limits, _PSD_BINS)
    return Slices(low + width * (np.arange(count) + 0.5), centres[0], counts, rows, values)


def quantiles(values: Floats, shares: list[float]) -> Floats:
    """Return what `numpy.quantile` does, but several times sooner, as NumPy's sort uses SIMD.

    Parameters
    ----------
    values
        A one-dimensional array.
    shares
        The cumulative shares, from 0 to 1.
    """
    places = np.multiply(shares, len(values) - 1)
    below, above = np.sort(values)[[np.floor(places).astype(int), np.ceil(places).astype(int)],]
    return np.asarray(below + (above - below) * (places % 1))


def dithered(psd: Floats) -> Floats:
    """Return rounded values spread over their step, as empty bins would look like many bands.

    Parameters
    ----------
    psd
        Each event's PSD value, which is the tail's share of the charge.
    """
    levels = np.unique(psd[:5000])
    if not 1 < len(levels) < min(len(psd), 5000) / 10:
        return psd
    rounding = float(np.median(np.diff(levels)))
    return psd + rounding * np.random.default_rng(0).uniform(-0.5, 0.5, len(psd))


def without_comb(psd: Floats, charge: Floats) -> Floats:
    """Return the ratios of a board's whole charges, each spread over one code of its tail.

    Small whole charges heap their ratios up at simple fractions, which look like a pulser, and at
    zero, which would be left out as a failed gate and so cut a false valley into the gamma band.

    Parameters
    ----------
    psd, charge
        Each event's PSD value and total charge. Unless both gates are whole, ``psd`` is returned.
    """
    tail = psd * charge
    if np.any(charge % 1 > 0) or np.any(np.abs(tail - np.rint(tail)) > 0.02):
        return psd
    # Where gates fail, tails of zero outnumber those of the codes to either side.
    has_failures = np.count_nonzero(psd == 0) > np.count_nonzero(np.abs(np.rint(tail)) == 1)
    is_kept = (psd == 1) | ((psd == 0) & has_failures)
    codes = np.random.default_rng(0).random(len(psd), np.float32) - 0.5
    return np.where(is_kept, psd, psd + codes / np.maximum(charge, 1))


def _histogram(
    rows: Ints, values: Floats, low: Floats, high: Floats, bins: int
) -> tuple[Floats, Floats]:
    """Bin centres and counts, with limits for each row."""
    step = (high - low) / bins
    columns = ((values - low[rows]) / step[rows] + 1).clip(0, bins + 1).astype(np.int64)
    counts = np.bincount(rows * (bins + 2) + columns, minlength=len(low) * (bins + 2))
    centres = low[:, None] + step[:, None] * (np.arange(bins) + 0.5)
    return centres, counts.reshape(len(low), -1)[:, 1:-1].astype(np.float64)


def widest_gap(gamma_psd: Floats) -> Floats:
    """Return how far in PSD neutrons can lie above gammas.

    It is infinite where the value is too high to be a tail over total.

    Parameters
    ----------
    gamma_psd
        The centre of the gamma band.
    """
    return np.where(gamma_psd < 0.8, _WIDEST_GAP * (1 - gamma_psd), np.inf)


def find_seed(slices: Slices) -> Seed:
    """Return the clearest pair of peaks, or else the fullest single one.

    Two bands need a significant valley between them, so that a lone band is never split.

    Parameters
    ----------
    slices
        The events, sliced by size.
    """
    count = len(slices.log_size)
    windows = [
        slice(start, start + width)
        for width in (4, 8, 16)
        for start in range(max(count - width, 0), -1, -width // 2)
    ]
    best = lone_seed(slices)
    fullest, best_score = best.peaks[0].mean, 0.0
    for window in windows:
        if pair := _two_peaks(slices, slices.counts[window].sum(axis=0)):
            significance, (lower, upper) = pair
            gap = upper.mean - lower.mean
            score = min(significance, 15) * gap / (lower.sigma + upper.sigma)
            # Noise of a few whole codes makes sharp peaks too, far from the run's own pulses.
            if score > best_score and lower.mean - gap / 2 < fullest < upper.mean + gap / 2:
                best, best_score = Seed(window, (lower, upper)), score
    return best


def lone_seed(slices: Slices) -> Seed:
    """Return the fullest peak among the brighter half of the events.

    The very brightest are left for the fit to reach, as they may be a few of the other particle.

    Parameters
    ----------
    slices
        The events, sliced by size.
    """
    running = slices.counts.sum(axis=1).cumsum()
    middle, top = np.searchsorted(running, np.array([0.5, 0.9]) * running[-1]).tolist()
    brighter = slice(middle, top + 1)
    return Seed(brighter, (_main_peak(slices, slices.counts[brighter].sum(axis=0)),))


def _main_peak(slices: Slices, counts: Floats) -> Peak:
    """From the shortest interval that holds a third of the events, so another band is ignored."""
    running = np.concatenate([[0], counts.cumsum()]) + 1e-9 * np.arange(len(counts) + 1)
    edges = slices.psd[0] + slices.bin_width * (np.arange(len(running)) - 0.5)
    starts = np.linspace(0.005, 0.66, 40) * running[-1]
    low = np.interp(starts, running, edges)
    high = np.interp(starts + running[-1] / 3, running, edges)
    shortest = np.argmin(high - low)
    centre, width = (low + high)[shortest] / 2, (high - low)[shortest]
    return _refined(slices, counts, Peak(centre, 0.6 * width))


def _refined(slices: Slices, counts: Floats, peak: Peak) -> Peak:
    """Moments within two sigma, corrected for that truncation."""
    psd, bin_width = slices.psd, slices.bin_width
    for _ in range(4):
        reach = (2 * peak.sigma + bin_width / 2 - np.abs(psd - peak.mean)) / bin_width
        weights = counts * np.minimum(np.maximum(reach, 0), 1)
        total = weights.sum()
        if total == 0:
            break
        mean = weights @ psd / total
        sigma = np.sqrt(weights @ (psd - mean) ** 2 / total) / 0.88
        peak = Peak(float(mean), max(float(sigma), bin_width / 2))
    return peak


def _two_peaks(slices: Slices, counts: Floats) -> tuple[float, tuple[Peak, Peak]] | None:
    if counts.sum() < 30:
        return None
    main = _main_peak(slices, counts)
    centre = int(np.abs(slices.psd - main.mean).argmin())
    is_in_reach = np.abs(slices.psd - main.mean) < widest_gap(np.minimum(slices.psd, main.mean))
    best_significance, best_bin = 0.0, centre
    for width_sigmas in (1, 2, 3):
        box = min(2 * round(width_sigmas * main.sigma / slices.bin_width / 2) + 1, len(counts))
        sums = np.convolve(counts, np.ones(box), "same")
        valley = np.concatenate(
            [np.minimum.accumulate(sums[centre::-1])[:0:-1], np.minimum.accumulate(sums[centre:])]
        )
        hill = np.minimum(sums, sums[centre])
        # The valley must be deep as well as significant: large runs resolve harmless wiggles.
        significance = np.where(
            valley < 0.7 * hill, 2 * (np.sqrt(hill + 0.375) - np.sqrt(valley + 0.375)) / 2**0.5, 0
        )
        significance *= is_in_reach
        if significance.max() > best_significance:
            best_significance = float(significance.max())
            best_bin = int(np.argmax(significance + 1e-9 * sums))
    if best_significance < _VALLEY_SIGMAS:
        return None
    other = _refined(slices, counts, Peak(slices.psd[best_bin], main.sigma))
    lower, upper = sorted((main, other), key=lambda peak: peak.mean)
    limit = widest_gap(np.array(lower.mean))
    is_apart = 1.2 * (lower.sigma + upper.sigma) < upper.mean - lower.mean < limit
    is_alike = 1 / _MAX_WIDTH_RATIO < upper.sigma / lower.sigma < _MAX_WIDTH_RATIO
    return (best_significance, (lower, upper)) if is_apart and is_alike else None
