"""A jump of the gain in the course of a run, from the spectra before and after it."""

from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Bools, Floats
from neutronid.reduction.drift.history import (
    LOG_BIN,
    SIZE_EDGES,
    History,
    first_clipped_bin,
    foot_bin,
)

_BINS = np.arange(len(SIZE_EDGES) - 1)
_MILD_BINS = 5
"""19 %. The fit's tolerance is widened for a smaller step, and the source is still named. This is a
judgement."""
_MOST_BINS = 70
"""The largest jump that is looked for, a factor of 11. A wider search takes longer. This is a
judgement."""
_ABOVE_FOOT_BINS = 18
"""A factor of 1.9, which clears the trigger's turn-on in the measured runs."""
_COARSE_BINS = 8
"""Bins that are joined when shapes are compared, so that short slices have counts in each. This is
a judgement."""
_SMOOTHINGS = (16, 0.5), (8, 3), (8, 3), (4, 10), (1.5, 30)
"""Gaussian sigmas in bins, each with the counts that it takes to outweigh the coarser ones. This is
a judgement."""
_FEWEST_EVENTS = 20
"""Fewer events show no shape to compare. This is a judgement."""
_LEAST_EVIDENCE, _LEAST_EVIDENCE_OVER_MILD = 12.0, 2.0
"""Logs of likelihood ratios. The first allows for the choice among the times and the sizes. They
balance missed jumps against steady runs that are refused. This is a judgement."""
_LEAST_EXPLAINED = 0.6
"""The share of the difference between two spectra that a jump must explain. A change of source
leaves more unexplained. This is a judgement."""


@dataclass(frozen=True)
class Jump:
    """A change of gain that is too large to be fitted across."""

    ratio: float
    """The gain after it, over the gain before."""
    steady_slices: int
    """How many of the history's slices surely come before it."""


def find_gain_jump(history: History) -> Jump | None:
    """Return the run's jump of gain, if it has one that is more than mild.

    The run is split where its two parts differ most. It is a jump if one shift in log size lays
    the gammas and the neutrons of one part on those of the other. Each particle has its own
    scale, so that a source may be moved or shielded. Gammas alone may change with their source,
    so neutrons that keep their rate, where the shift would change it, show that the gain is steady.

    Parameters
    ----------
    history
        The spectra of one channel, by slices of time.
    """
    sizes = history.sizes.astype(np.float64)
    split = _most_different(sizes[:, :2])
    if split is None:
        return None
    start, stop = split
    inner = sizes[start:stop].sum(axis=0)
    outer = sizes.sum(axis=0) - inner
    is_inner_smaller = inner.sum() < outer.sum()
    part, rest = (inner, outer) if is_inner_smaller else (outer, inner)
    slices = stop - start if is_inner_smaller else len(sizes) - (stop - start)
    inner_share = np.diff(history.edges[[start, stop]])[0] / np.ptp(history.edges)
    time_share = float(inner_share if is_inner_smaller else 1 - inner_share)
    exposure = time_share / (1 - time_share) if history.is_timed and 0 < time_share < 1 else None
    # A jump near an end of the run shifts only some of the events in the slices that show it.
    shift = _shift(part, rest, (1.0, 0.5, 0.2) if slices <= 2 else (1.0,), exposure)
    if shift is None:
        return None
    return Jump(float(np.exp(LOG_BIN * (shift if is_inner_smaller else -shift))), start - 1)


def _most_different(spectra: Floats) -> tuple[int, int] | None:
    """The slices, after the first, whose spectra differ most from the rest, if beyond chance."""
    above = np.where(_foot(spectra.sum(axis=0)) <= _BINS, spectra, 0)
    coarse = np.add.reduceat(above, _BINS[::_COARSE_BINS], axis=-1)
    running = np.concatenate([np.zeros_like(coarse[:1]), coarse.cumsum(axis=0)])
    starts, stops = (each + 1 for each in np.triu_indices(len(coarse), 1))
    if not len(starts):
        return None
    inner, whole = running[stops] - running[starts], running[-1]
    shape = whole / np.maximum(whole.sum(axis=-1, keepdims=True), 1)
    deviance = _deviance(inner, shape) + _deviance(whole - inner, shape)
    # A gain that comes back has one more time to choose, and must earn it.
    best = int(np.argmax(deviance - 10 * (stops < len(coarse))))
    freedom = np.count_nonzero(whole)
    if deviance[best] < freedom + np.sqrt(2 * freedom) + _LEAST_EVIDENCE:
        return None
    return int(starts[best]), int(stops[best])


def _shift(
    part: Floats, rest: Floats, shares: tuple[float, ...], exposure: float | None
) -> int | None:
    """Return the bins by which ``part`` lies above ``rest``, if no mild shift would do as well.

    ``exposure`` is the duration of the part over that of the rest, if it is known.
    """
    smooth = _smoothed(rest[:2])
    top = _top(part + rest)
    recorded = (_foot(part[:2]) <= _BINS) & (top > _BINS)
    known = (_foot(rest[:2]) <= _BINS) & (top > _BINS)
    # The spectrum of the rest is itself counted, which adds to the noise.
    noise = 1 + part.sum() / rest.sum()
    shifts = np.arange(-_MOST_BINS, _MOST_BINS + 1)
    sources = _BINS - shifts[:, None]
    windows = recorded & known & np.isin(sources, _BINS[known])
    is_tried = (abs(shifts) > _MILD_BINS) & (windows @ part[:2].sum(axis=0) >= _FEWEST_EVENTS)
    if not is_tried.any():
        return None
    rolled = smooth.take(sources, axis=-1, mode="wrap").transpose(1, 0, 2)
    mild, shifts, windows = rolled[abs(shifts) <= _MILD_BINS], shifts[is_tried], windows[is_tried]
    mixed = np.array([share * rolled[is_tried] + (1 - share) * smooth for share in shares])
    owns = _log_likelihood(part[:2], mixed, windows) / noise
    evidences = owns - _log_likelihood(part[:2], smooth, windows) / noise
    best = np.unravel_index(evidences.sum(axis=-1).argmax(), evidences.shape[:2])
    evidence, shifted, window = evidences[best], mixed[best], windows[best[1]]
    rivals = _log_likelihood(part[:2], mild, window) / noise
    left, before = (_misfit(part[:2], each, window) / noise for each in (shifted, smooth))
    # Where even the shift leaves bins scattered, chance can favour it by as much more.
    scatter = max(left / (2 * np.count_nonzero(window) / _COARSE_BINS), 1)
    is_jump = (
        evidence.sum() > _LEAST_EVIDENCE * scatter
        and owns[best].sum() - rivals.sum(axis=-1).max() > _LEAST_EVIDENCE_OVER_MILD
        and evidence.min() > -_LEAST_EVIDENCE / 2
        and left - np.count_nonzero(window) / 2 < (1 - _LEAST_EXPLAINED) * before
    )
    # A pause can mimic a steady rate, so the neutrons' shape has the first word.
    if is_jump and exposure and evidence[1] < _LEAST_EVIDENCE / 2:
        counts = (each[1, window].sum() for each in (part, rest, shifted))
        is_jump = not _keeps_rate(exposure, *counts)
    return int(shifts[best[1]]) if is_jump else None


def _keeps_rate(exposure: float, part: float, rest: float, shifted_rest: float) -> bool:
    """Return whether a part's count is what a steady gain gives, and not what a shift would."""
    shares = np.array([exposure, 1]) / (1 + exposure)
    steady, shifted = (
        _deviance(np.array([[part, other]]), shares) / 2 for other in (rest, shifted_rest)
    )
    return bool(steady < _LEAST_EVIDENCE / 2 and shifted - steady > _LEAST_EVIDENCE)


def _foot(spectra: Floats) -> int:
    """Return the first bin above the trigger's turn-on, which need not move with the gain."""
    return foot_bin(spectra.sum(axis=0)) + _ABOVE_FOOT_BINS


def _top(sizes: Floats) -> int:
    """Return the first bin that clipping or a cut may have emptied."""
    good = sizes[:2].sum(axis=0)
    last = np.flatnonzero(good)[-1]
    is_cut_off = good[max(last - 4, 0) :].sum() > _FEWEST_EVENTS
    return int(min(last + 1 - _COARSE_BINS * is_cut_off, first_clipped_bin(sizes, 0.1)))


def _smoothed(spectra: Floats) -> Floats:
    """Return spectra smoothed finely where there are many counts, and coarsely where few."""
    level = np.full(spectra.shape, 0.02)
    for sigma_bins, prior_counts in _SMOOTHINGS:
        kernel = np.exp(-0.5 * (_BINS / sigma_bins) ** 2)[abs(_BINS - _BINS[:, None])]
        level = level * (spectra @ kernel + prior_counts) / (level @ kernel + prior_counts)
    return level


def _log_likelihood(seen: Floats, shapes: Floats, windows: Bools) -> Floats:
    """Return that of each particle's counts within each window, given how many lie there."""
    inside = windows[..., None, :]
    counts, totals = seen * inside, np.sum(shapes * inside, axis=-1)
    return np.asarray(np.sum(counts * np.log(shapes), axis=-1) - counts.sum(-1) * np.log(totals))


def _misfit(seen: Floats, shapes: Floats, window: Bools) -> float:
    starts = np.arange(0, np.count_nonzero(window), _COARSE_BINS)
    seen, shapes = (np.add.reduceat(each[:, window], starts, axis=-1) for each in (seen, shapes))
    return float(_deviance(seen, shapes / shapes.sum(axis=-1, keepdims=True)))


def _deviance(seen: Floats, shapes: Floats) -> Floats:
    """Return the Poisson deviance of both particles' counts from shapes that add up to one."""
    expected = shapes * seen.sum(axis=-1, keepdims=True)
    return np.asarray(2 * np.sum(seen * np.log((seen + 1e-9) / (expected + 1e-9)), axis=(-2, -1)))
