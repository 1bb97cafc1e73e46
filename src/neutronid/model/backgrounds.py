"""What is counted besides the sources. Every model holds it, and none claims it."""

from collections.abc import Mapping, Sequence

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.model.arrays import Background, KnownCounts
from neutronid.model.observables.base import BackgroundCounts, Observable

COSMIC = "cosmic and stray events"
STRAY_COUNTS = 1.0
"""Any run may hold an event that nothing explains."""
NEGLIGIBLE_COUNTS = 0.02
"""A background that gives a count in under 2 % of runs is not worth a parameter."""
_COSMIC_ERROR = 0.6
"""Relative. With the prior's margin it reaches four times the rate at sea level, as at 2,000 m."""
_MODEL_SCATTER = 0.15
"""How far a modelled background may be off in each bin, as pile-up is in studies/gamma_runs.py."""
_WINDOW_COUNTS = 10
"""Enough to know a level within a third."""


def cosmic(prior_counts: Floats, predicted_counts: float) -> BackgroundCounts:
    """Return the background of cosmic neutrons and stray events.

    Parameters
    ----------
    prior_counts
        The prior's mean in each bin.
    predicted_counts
        The total that the live time gives; zero if there is none.
    """
    known = predicted_counts + STRAY_COUNTS
    return BackgroundCounts(
        prior_counts, predicted=KnownCounts(known, _COSMIC_ERROR * known, False)
    )


def pooled(
    parts: Sequence[Mapping[str, BackgroundCounts]], observables: Sequence[Observable]
) -> tuple[tuple[Background, ...], Floats]:
    """Return one component of each name across all observables, and each bin's extra dispersion.

    Parameters
    ----------
    parts
        The backgrounds of each observable, by name.
    observables
        In the same order.
    """
    empty = [BackgroundCounts(0 * each.counts) for each in observables]
    backgrounds, variance = [], np.zeros(sum(len(part.counts) for part in empty))
    known, modelled = np.zeros_like(variance), np.zeros_like(variance)
    for name in dict.fromkeys(name for own in parts for name in own):
        pieces = [own.get(name, none) for own, none in zip(parts, empty, strict=True)]
        counts = np.concatenate([piece.counts for piece in pieces])
        total = float(counts.sum())
        errors = [p.relative_error * np.sum(p.counts) for p in pieces if p.relative_error]
        if errors:
            known += counts
            variance += np.concatenate(
                [np.zeros(len(p.counts)) if p.variance is None else p.variance for p in pieces]
            )
        else:
            modelled += counts
        if errors or total >= NEGLIGIBLE_COUNTS:
            error = float(sum(errors)) or None
            backgrounds.append(
                Background(name=name, shape=counts / total, counts=total, counts_error=error)
            )
    level = np.concatenate([smoothed(each.counts, each.edges)[0] for each in observables])
    variance += (_MODEL_SCATTER * np.minimum(modelled, level)) ** 2
    return tuple(backgrounds), variance / np.maximum(level, known) ** 2


def smoothed(counts: Floats, edges: Floats, unseen: float = 0.5) -> tuple[Floats, Floats]:
    """Average each bin over a window that holds enough counts; also give the counts behind it.

    Parameters
    ----------
    counts, edges
        A histogram.
    unseen
        Counts that are added to each window, since an empty one does not prove a rate of zero.
    """
    total, measure = np.append(0, np.cumsum(counts)), np.log(edges + 0.1)
    bins = np.arange(len(counts))
    halves = np.array([0, 1, 2, 3, 5, 8, 12, 20, 35, 60, len(counts)])[:, None]
    lows, highs = np.maximum(bins - halves, 0), np.minimum(bins + halves + 1, len(counts))
    enough = total[highs] - total[lows] >= _WINDOW_COUNTS
    enough[-1] = True
    low, high = lows[enough.argmax(axis=0), bins], highs[enough.argmax(axis=0), bins]
    held = total[high] - total[low] + unseen
    smooth = held * np.diff(measure) / (measure[high] - measure[low])
    # Windows grow until they reach counts, which would inflate the bins that have few.
    sparse = high - low > 1
    if sparse.any():
        smooth[sparse] *= (counts[sparse].sum() + unseen) / smooth[sparse].sum()
    return smooth, held
