"""One or two bands in each slice, tied into smooth curves by priors across the slices.

All slices are fitted at once by Fisher scoring. A full slice speaks for itself; an empty or merged
one follows its neighbours, in the ways that photon statistics allow.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import solveh_banded

from neutronid.core.arrays import Bools, Floats
from neutronid.psd.bands.shape import Shape
from neutronid.psd.bands.slices import Histograms, Seed, widest_gap

SHARE_FLOOR = 1e-4
"""The smallest share of a slice that a band may have, which keeps the log odds finite."""
MEAN, LOG_SIGMA, SKEW, LOG_GAP, LOG_WIDTH_RATIO, EXTRA_SKEW, LOG_ODDS = range(7)
"""The rows of `Mixture.curves`. A lone band has the first three."""

_MOST_SKEW = 0.6
"""This, the other bounds below and the spreads in `_prior` were chosen on simulated runs and
checked on measured ones, as ``studies/psd_errors.py`` and ``studies/psd_measured.py`` do."""
_MOST_WIDTH_RATIO = 3.0
_POOLED_EVENTS = 30
"""The weight, in events, of the run's mean share of strays in each slice's share."""
_STRAYS_A_SLICE = 1.0
"""The events of the other particle that each slice of a lone band is expected to hold."""
_MOST_LOG_ODDS = np.log(1 / SHARE_FLOOR)
_LONGEST_STEPS = np.array([0.7, 0.4, 0.15, 0.2, 0.25, 0.15, 1.5])
"""The longest step of each parameter in one iteration. That of the mean is in widths of its
band."""
_NOISE_SHIFT = 0.5
"""Noise moves the mean PSD value of faint pulses by so many of their variances over the gap."""
_SETTLING_STEPS = 20
_SETTLED = 0.5
"""The gain in log posterior of a step, below which a fit stops."""
_TRUSTED_EVENTS = 1000
"""Where bands have merged, a slice counts as at most this many events of the rarer particle."""


@dataclass(frozen=True, eq=False)
class Mixture:
    """The parameters of one or two bands in every slice, and the shares of stray events."""

    curves: Floats
    """(parameters, slices)."""
    stray: Floats
    """(2, slices): the shares of all events that are in no band. See `_stray_shapes`."""

    @classmethod
    def of(cls, lower: Shape, upper: Shape | None = None, share: Floats | None = None) -> "Mixture":
        """Return the mixture of the given bands, with a small share of strays.

        Parameters
        ----------
        lower, upper
            The bands in each slice. A lone band has no upper one.
        share
            The upper band's share of each slice.
        """
        curves = [lower.mean, np.log(lower.sigma), lower.skew]
        if upper and share is not None:
            gap = np.maximum(upper.mean - lower.mean, 0.1 * lower.sigma)
            share = share.clip(SHARE_FLOOR, 1 - SHARE_FLOOR)[:, None]
            curves += [np.log(gap), np.log(upper.sigma / lower.sigma), upper.skew - lower.skew]
            curves += [np.log(share / (1 - share))]
        return cls(np.hstack(curves).T, np.full((2, len(lower.mean)), 3e-3))

    @property
    def shapes(self) -> list[Shape]:
        """The bands in each slice, with the lower one first."""
        curves = self.curves[..., None]
        lower = Shape(curves[MEAN], np.exp(curves[LOG_SIGMA]), curves[SKEW])
        if len(curves) <= LOG_GAP:
            return [lower]
        mean, skew = lower.mean + np.exp(curves[LOG_GAP]), lower.skew + curves[EXTRA_SKEW]
        return [lower, Shape(mean, lower.sigma * np.exp(curves[LOG_WIDTH_RATIO]), skew)]

    @property
    def shares(self) -> Floats:
        """Each band's share of the events, in the shape (bands, slices)."""
        if len(self.curves) <= LOG_ODDS:
            return np.ones((1, self.curves.shape[1]))
        upper = 1 / (1 + np.exp(-self.curves[LOG_ODDS]))
        return np.array([1 - upper, upper])

    def log_likelihood(self, seen: Histograms) -> float:
        """Return the multinomial log likelihood, summed over the slices, up to a constant.

        Parameters
        ----------
        seen
            The histograms of PSD value that are fitted, one for each slice.
        """
        expected = _with_strays(_in_bands(self, seen)[0], self.stray, _stray_shapes(self, seen))
        return float(np.vdot(seen.counts, np.log(expected)))


def seeded(seed: Seed, log_size: Floats) -> Mixture:
    """Return a first guess that has the seed's peaks in every slice.

    Below the seed the widths grow as one over the square root of size, by photon statistics.

    Parameters
    ----------
    seed
        The peaks where they are clearest.
    log_size
        The natural logarithm of each slice's central size.
    """
    level = np.ones((len(log_size), 1))
    widening = np.exp(np.maximum(log_size[seed.slices].mean() - log_size, 0) / 2)[:, None]
    lower, *upper = (
        Shape(peak.mean * level, peak.sigma * widening, 0 * level) for peak in seed.peaks
    )
    return Mixture.of(lower, upper[0] if upper else None, np.full(len(log_size), 0.5))


def follow_outwards(mixture: Mixture, seen: Histograms, start: slice) -> Mixture:
    """Fit the bands with more slices at each step, so that they cannot swap or jump.

    Parameters
    ----------
    mixture
        The first guess.
    seen
        The histograms of PSD value that are fitted, one for each slice.
    start
        The slices to begin with.
    """
    index = np.arange(len(seen.log_size))
    distance = np.maximum(start.start - index, index - start.stop + 1)
    for reach in range(-6, int(distance.max()), 2):
        counts = seen.counts * (distance <= max(reach, 0))[:, None]
        mixture = _scoring_step(mixture, Histograms(seen.log_size, seen.psd, counts))[0]
    return find_mode(mixture, seen)


def find_mode(
    mixture: Mixture,
    seen: Histograms,
    *,
    shares_only: bool = False,
    noise_shift: float = _NOISE_SHIFT,
) -> Mixture:
    """Return the nearest maximum of the posterior, found by damped Fisher scoring.

    Parameters
    ----------
    mixture
        The first guess.
    seen
        The histograms of PSD value that are fitted, one for each slice.
    shares_only
        Whether to hold the bands' shapes, and fit only their shares.
    noise_shift
        How far noise may move the mean of faint pulses, in variances over the gap.
    """
    free = np.arange(len(mixture.curves)) == LOG_ODDS if shares_only else None
    pace, earlier_gain = 1.0, np.inf
    for _ in range(_SETTLING_STEPS):
        mixture, gain = _scoring_step(mixture, seen, noise_shift, pace, free)
        if gain < _SETTLED:
            break
        # Where a band is not quite of our shape, full steps can overshoot for ever.
        pace, earlier_gain = (pace if gain < earlier_gain else max(0.7 * pace, 0.3)), gain
    return mixture


def _scoring_step(
    mixture: Mixture,
    seen: Histograms,
    noise_shift: float = _NOISE_SHIFT,
    pace: float = 1.0,
    free: Bools | None = None,
) -> tuple[Mixture, float]:
    rows, count = mixture.curves.shape
    in_bands, slopes = _in_bands(mixture, seen)
    stray, expected = _fitted_strays(mixture, seen, in_bands)
    slopes *= (1 - stray.sum(axis=0))[:, None]
    events, excess = seen.counts.sum(axis=1), seen.counts / expected
    trust = _trust(mixture, events)
    precision, gradient = _prior(mixture, seen.log_size[1] - seen.log_size[0], noise_shift)
    gradient += trust * np.einsum("psb,sb->ps", slopes, excess - events[:, None])
    longest = np.repeat(_LONGEST_STEPS[:rows, None], count, axis=1)
    longest[MEAN] *= np.exp(mixture.curves[LOG_SIGMA])
    damping = 0.1 / longest**2 if free is None else np.where(free[:, None], 0.1, 1e15) / longest**2
    information = _information(slopes, trust * events, expected, precision)
    step = _solved(information, damping, gradient[..., None])[..., 0]
    step /= np.maximum(np.abs(step / longest).max(axis=0), 1)
    curves = _bounded(mixture.curves + pace * step, seen)
    return Mixture(curves, stray), float(np.vdot(curves - mixture.curves, gradient)) / pace


def _information(slopes: Floats, events: Floats, expected: Floats, precision: Floats) -> Floats:
    """Return the Fisher information with the prior's, as (diagonals, slices, parameters).

    The prior ties a slice only to the next two, so the lower diagonals hold the whole matrix.
    """
    rows, count = slopes.shape[:2]
    scaled = (slopes * np.sqrt(events[:, None] / expected)).transpose(1, 0, 2)
    within = scaled @ scaled.transpose(0, 2, 1)
    diagonals = np.zeros((2 * rows + 1, count, rows))
    for below in range(rows):
        diagonals[below, :, : rows - below] = within.diagonal(-below, 1, 2)
    diagonals[::rows] += precision.transpose(0, 2, 1)
    return diagonals


def _solved(information: Floats, damping: Floats, columns: Floats) -> Floats:
    """Return the damped information's inverse times columns of (parameters, slices, columns)."""
    rows, count, _ = columns.shape
    information[0] += damping.T
    solution = solveh_banded(
        information.reshape(-1, rows * count),
        columns.transpose(1, 0, 2).reshape(rows * count, -1),
        lower=True,
        check_finite=False,
    )
    return np.asarray(solution.reshape(count, rows, -1).transpose(1, 0, 2))


def merit_errors(mixture: Mixture, log_size: Floats, events: Floats) -> Floats:
    """Return the relative error of the figure of merit in each slice, in Laplace's approximation.

    Parameters
    ----------
    mixture
        The fitted gamma and neutron bands.
    log_size, events
        The natural logarithm of each slice's central size, and the events that were fitted there.
    """
    (lower, upper), (rows, count) = mixture.shapes, mixture.curves.shape
    low, high = lower.mean - 5 * lower.sigma, upper.mean + 5 * upper.sigma
    psd = low + (high - low) * np.linspace(0, 1, 64)
    grid = Histograms(log_size, psd, 0 * psd)
    in_bands, slopes = _in_bands(mixture, grid)
    expected = _with_strays(in_bands, mixture.stray, _stray_shapes(mixture, grid))
    precision, _ = _prior(mixture, log_size[1] - log_size[0], _NOISE_SHIFT)
    information = _information(slopes, _trust(mixture, events) * events, expected, precision)
    # The gradient of ln(gap / (sum of the widths)).
    gradient, each = np.zeros((rows, count, count)), np.arange(count)
    gradient[LOG_GAP, each, each], gradient[LOG_SIGMA, each, each] = 1, -1
    gradient[LOG_WIDTH_RATIO, each, each] = -(upper.sigma / (lower.sigma + upper.sigma))[:, 0]
    spread = _solved(information, np.full((rows, count), 1e-6), gradient)
    return np.asarray(np.sqrt(np.sum(gradient * spread, axis=(0, 1))))


def _stray_shapes(mixture: Mixture, seen: Histograms) -> Floats:
    """(2, slices, bins). Pile-up spreads above the lower band. Protons that leave the cell land
    between the bands, which shows only where those are far apart."""
    lower, upper = mixture.shapes[0], mixture.shapes[-1]
    above = np.where(seen.psd > lower.mean, 1.0, 0.1)
    is_between = (seen.psd > lower.mean + 2 * lower.sigma) & (seen.psd < upper.mean)
    is_between &= upper.mean > lower.mean + 4 * lower.sigma + 2 * upper.sigma
    shapes = np.array([above, is_between])
    return np.asarray(shapes / np.maximum(shapes.sum(axis=2, keepdims=True), 1e-9))


def _with_strays(in_bands: Floats, stray: Floats, shapes: Floats) -> Floats:
    kept = 1 - stray.sum(axis=0)
    return np.asarray(in_bands * kept[:, None] + np.einsum("ks,ksb->sb", stray, shapes))


def _fitted_strays(mixture: Mixture, seen: Histograms, in_bands: Floats) -> tuple[Floats, Floats]:
    """Their shares, and each bin's share of its slice. They come first, or a band would go after
    them: beyond a Compton edge, nearly all events are pile-up."""
    stray, shapes, events = mixture.stray, _stray_shapes(mixture, seen), seen.counts.sum(axis=1)
    # Beyond the end of a lone band, a slice's few events may well be the other particle.
    expected_strays = _STRAYS_A_SLICE * np.array([[len(mixture.shapes) == 1], [0]])
    for _ in range(3):
        excess = seen.counts / _with_strays(in_bands, stray, shapes)
        strays = stray * np.einsum("ksb,sb->ks", shapes, excess)
        # Pooled with the other slices, or a thin slice's weak band would be written off as strays.
        pooled = (strays.sum(axis=1, keepdims=True) + 0.1) / (events.sum() + 1)
        strays += _POOLED_EVENTS * pooled + expected_strays
        stray = np.maximum(strays / (events + _POOLED_EVENTS), 1e-6)
    return stray, _with_strays(in_bands, stray, shapes)


def _in_bands(mixture: Mixture, seen: Histograms) -> tuple[Floats, Floats]:
    """Each bin's share of the bands' events, and the derivatives of that by each parameter."""
    parts, slopes = [], []
    for shape, share in zip(mixture.shapes, mixture.shares, strict=True):
        z = (seen.psd - shape.mean) / shape.sigma
        root = np.sqrt(1 + z * z)
        sine, pull = z / root, z - shape.skew * (root - 1)
        stretch = 1 - shape.skew * sine
        height = (share * seen.bin_width)[:, None] / np.sqrt(2 * np.pi)
        # The floor keeps exp off its slow path for numbers that underflow.
        part = height / shape.sigma * stretch * np.exp(np.maximum(-0.5 * pull * pull, -60))
        fall = part * (pull * stretch + shape.skew / (root * root * root * stretch))
        parts.append(part)
        slopes += [fall / shape.sigma, fall * z - part, part * (pull * (root - 1) - sine / stretch)]
    if len(parts) == 2:
        slopes[MEAN] += slopes[LOG_GAP]
        slopes[LOG_SIGMA] += slopes[LOG_WIDTH_RATIO]
        slopes[SKEW] += slopes[EXTRA_SKEW]
        slopes[LOG_GAP] *= np.exp(mixture.curves[LOG_GAP])[:, None]
        lower, upper = mixture.shares[..., None]
        slopes.append(lower * parts[1] - upper * parts[0])
    return np.sum(parts, axis=0), np.array(slopes)


def _separation(mixture: Mixture) -> Floats:
    """The gap in widths of the lower band; as for clean bands where there is only one."""
    if len(mixture.curves) <= LOG_GAP:
        return np.full(mixture.curves.shape[1], 6.0)
    return np.asarray(np.exp(mixture.curves[LOG_GAP] - mixture.curves[LOG_SIGMA]))


def _trust(mixture: Mixture, events: Floats) -> Floats:
    """Merged bands are told apart by fine points of shape, which more events make no truer."""
    overlap = np.exp(-(_separation(mixture) ** 2) / 8)
    return np.asarray(1 / (1 + overlap * events * mixture.shares.min(axis=0) / _TRUSTED_EVENTS))


def _prior(mixture: Mixture, spacing: float, noise_shift: float) -> tuple[Floats, Floats]:
    """Return the precision (three diagonals, parameters, slices) and gradient of the prior.

    It is Gaussian. Spreads of slope and curvature are over a factor of e in size.
    """
    curves = mixture.curves
    rows, count = curves.shape
    weights, centres = np.zeros((2, rows, 3, count))

    def expect(row: int, order: int, spread: Floats | float, centre: float = 0.0) -> None:
        weights[row, order, : count - order], centres[row, order] = spacing / spread**2, centre

    separation, sigma = _separation(mixture), np.exp(curves[LOG_SIGMA])
    gap, apart = separation * sigma, np.maximum(separation / 4, 1)
    if rows > LOG_GAP:
        # Gammas keep their shape, but for what noise does to the faintest.
        expect(MEAN, 1, (gap * (0.04 + noise_shift / separation**2))[1:])
    else:
        expect(MEAN, 1, 0.5 * np.median(gap))
        expect(MEAN, 2, (0.05 * np.median(gap) + 0.3 * sigma)[1:-1])
    expect(LOG_SIGMA, 1, 1.0, -0.5)
    expect(LOG_SIGMA, 2, 0.25)
    expect(SKEW, 0, 0.15)
    expect(SKEW, 1, 0.0125 * apart[1:] ** 2)
    if rows > LOG_GAP:
        # Where photons and noise set the widths, both bands have about the same shape.
        expect(EXTRA_SKEW, 0, 0.05 * apart**2)
        expect(EXTRA_SKEW, 1, 0.05 * apart[1:])
        expect(LOG_WIDTH_RATIO, 0, 0.3 * apart)
        expect(LOG_WIDTH_RATIO, 1, 0.1 * apart[1:])
        # Brighter protons ionise less densely, so the gap closes far more readily than it opens.
        freedom = np.where(np.diff(curves[LOG_GAP]) < 0, apart[1:] ** 2, 1)
        expect(LOG_GAP, 1, 0.08 * freedom)
        expect(LOG_GAP, 2, 0.045 * apart[1:-1])
        # A heavy tail, since Compton edges and end points make the share jump.
        expect(LOG_ODDS, 1, np.sqrt(0.6**2 + np.diff(curves[LOG_ODDS]) ** 2 / spacing / 4))
        expect(LOG_ODDS, 0, 30.0)
    operator, products = _derivatives(count, spacing)
    weights, centres = weights.reshape(rows, -1), centres.reshape(rows, -1)
    return weights @ products, (weights * (centres - curves @ operator.T)) @ operator


@lru_cache(maxsize=16)
def _derivatives(count: int, spacing: float) -> tuple[Floats, Floats]:
    """Return the operators of orders 0 to 2 in one matrix, and its columns times later ones."""
    operator = np.zeros((3, count, count + 2))
    for order in range(3):
        operator[order, : count - order, :count] = np.diff(np.eye(count), order, 0) / spacing**order
    padded = operator.reshape(3 * count, -1)
    shifted = np.array([padded[:, by : by + count] for by in range(3)])
    return shifted[0], shifted[0] * shifted


def _bounded(curves: Floats, seen: Histograms) -> Floats:
    narrowest = np.log(seen.bin_width / 2)
    curves[LOG_SIGMA] = np.maximum(curves[LOG_SIGMA], narrowest)
    curves[SKEW] = curves[SKEW].clip(-_MOST_SKEW, _MOST_SKEW)
    if len(curves) > LOG_GAP:
        curves[LOG_GAP] = np.minimum(curves[LOG_GAP], np.log(widest_gap(curves[MEAN])))
        ratio = np.minimum(curves[LOG_WIDTH_RATIO], np.log(_MOST_WIDTH_RATIO))
        curves[LOG_WIDTH_RATIO] = np.maximum(ratio, narrowest - curves[LOG_SIGMA])
        upper_skew = (curves[SKEW] + curves[EXTRA_SKEW]).clip(-_MOST_SKEW, _MOST_SKEW)
        curves[EXTRA_SKEW] = upper_skew - curves[SKEW]
        curves[LOG_ODDS] = curves[LOG_ODDS].clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    return curves
