"""Charges in bins of equal ratio, where an edge looks the same at any gain, and what they show."""

from dataclasses import dataclass

import numpy as np

from neutronid.core import binning
from neutronid.core.arrays import Floats

BIN_RATIO = 0.01
"""The width of a bin in log charge, well under any scintillator's resolution."""

_DROP_SMOOTHING_BINS = 8.0
"""A sigma of 8 %, which is about the width of an edge in a usual cell. This is a judgement."""
_MOST_DROPS = 5
"""Room for the two edges of Na-22, two of room background, and noise."""


@dataclass(frozen=True, eq=False)
class Histogram:
    """Counts of charges between ``bounds`` that rise by equal ratios."""

    bounds: Floats
    counts: Floats
    step: float
    """Spacing of charges that are whole numbers of some unit, else 0."""

    @property
    def centres(self) -> Floats:
        """The charge at the centre of each bin."""
        return binning.centres(self.bounds)

    def events(self, low: float, high: float) -> float:
        """Return the number of events in a range.

        Parameters
        ----------
        low, high
            The range of charge.
        """
        return float(binning.rebinned(self.counts, self.bounds, np.array([low, high]))[0])

    def density(self, low: float, high: float) -> float:
        """Return the mean number of events per unit charge in a range.

        Parameters
        ----------
        low, high
            The range of charge.
        """
        return self.events(low, high) / (high - low)

    def smoothed(self, sigma_bins: float) -> Floats:
        """Return the events per unit charge in each bin, after Gaussian smoothing.

        Parameters
        ----------
        sigma_bins
            The Gaussian's sigma.
        """
        return np.convolve(self.counts, _gaussian(sigma_bins), "same") / np.diff(self.bounds)

    def threshold_below(self, charge: float) -> float:
        """Return the charge at which the continuum below an edge gives out.

        Parameters
        ----------
        charge
            The edge's charge.
        """
        level = self.density(0.75 * charge, charge)
        empty = (self.smoothed(3) < 0.2 * level) & (self.centres < 0.9 * charge)
        return float(self.centres[empty].max(initial=self.bounds[0]))

    def is_noise_peak(self, low: float, drop: float) -> bool:
        """Return whether one smooth hump, such as noise makes, describes the spectrum near a drop.

        Parameters
        ----------
        low, drop
            The charges of the trigger's threshold and of the drop.
        """
        inside = (self.centres > low) & (self.centres < 1.15 * drop)
        counts, charges = self.counts[inside], self.centres[inside] / drop
        logs = np.log(counts + 0.5)
        weights = 1 / np.sqrt(1 / (counts + 0.5) + 0.03**2)
        misfit = (np.polyval(np.polyfit(charges, logs, 3, w=weights), charges) - logs) * weights
        return bool(np.mean(misfit**2) < 1.5)


def bin_charges(charges: Floats) -> Histogram:
    """Return the histogram of charges. Whole numbers are dithered, or they would comb the bins.

    Parameters
    ----------
    charges
        One positive, finite charge for each pulse.
    """
    sample = charges[:: len(charges) // 20_000 + 1]
    values = np.unique(sample)
    step = float(np.median(np.diff(values))) if 1 < len(values) < len(sample) / 2 else 0.0
    if step:
        charges = charges + step * (np.random.default_rng(0).random(len(charges)) - 0.5)
    low, high = np.quantile(sample, [0.001, 0.999])
    span = np.log([max(low / 2, high / 2000), high * 2.5])
    bins = int((span[1] - span[0]) / BIN_RATIO)
    bounds = np.exp(span[0] + BIN_RATIO * np.arange(bins + 1))
    return Histogram(bounds, np.histogram(charges, bounds)[0].astype(float), step)


def find_drops(histogram: Histogram) -> list[float]:
    """Return the charges where the spectrum falls steeply and significantly, the clearest first.

    Parameters
    ----------
    histogram
        The spectrum of charges.
    """
    smoothing = _gaussian(_DROP_SMOOTHING_BINS)
    offsets = np.arange(len(smoothing)) - len(smoothing) // 2
    derivative = smoothing * offsets
    widths = np.diff(histogram.bounds)
    fall = np.convolve(histogram.counts / widths, derivative, "same")
    variance = np.convolve((histogram.counts + 0.1) / widths**2, derivative**2, "same")
    clarity = fall / np.sqrt(variance)
    steepest = np.flatnonzero((fall[1:-1] > fall[:-2]) & (fall[1:-1] >= fall[2:])) + 1
    drops: list[float] = []
    for index in steepest[np.argsort(-clarity[steepest], kind="stable")]:
        charge = float(histogram.centres[index])
        before = histogram.density(0.72 * charge, 0.92 * charge)
        after = histogram.density(1.15 * charge, 1.35 * charge)
        is_new = all(abs(np.log(charge / drop)) > 0.25 for drop in drops)
        if clarity[index] > 3.5 and before > 1.6 * after and is_new:
            drops.append(charge)
    return drops[:_MOST_DROPS]


def find_photopeak(histogram: Histogram) -> float | None:
    """Return the charge of a peak that falls as steeply on both sides, above a continuum, if any.

    An edge falls on its high side only, and the peak at a trigger threshold has nothing below it.

    Parameters
    ----------
    histogram
        The spectrum of charges.
    """
    density, centres = histogram.smoothed(1.2), histogram.centres
    total = histogram.counts.sum()
    top = centres[np.searchsorted(np.cumsum(histogram.counts), 0.98 * total)]
    peaks = np.flatnonzero((density[1:-1] > density[:-2]) & (density[1:-1] >= density[2:])) + 1
    for index in peaks[centres[peaks] > top / 5]:
        charge = float(centres[index])
        half = index + np.argmax(density[index:] < density[index] / 2)
        width = float(centres[half]) - charge
        if not 0 < width < 0.13 * charge:
            continue
        peak = histogram.events(charge - width / 2, charge + width / 2)
        valley = min(  # the nearer one lies between the two peaks of Co-60
            histogram.events(charge - (gap + 0.5) * width, charge - (gap - 0.5) * width)
            for gap in (1.6, 2.2)
        )
        continuum = histogram.density(0.4 * charge, 0.6 * charge) * width
        is_clear = 0.4 * peak - valley > 3 * np.sqrt(0.16 * peak + valley + 1)
        if is_clear and peak > 0.01 * total and valley < 1.5 * continuum and continuum > peak / 50:
            return charge
    return None


def _gaussian(sigma_bins: float) -> Floats:
    reach = int(4 * sigma_bins)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma_bins) ** 2)
    return np.asarray(weights / weights.sum())
