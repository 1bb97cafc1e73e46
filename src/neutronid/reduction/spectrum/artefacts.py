"""Features that electronics put in a light spectrum: an abrupt end, and narrow peaks."""

from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres

LEAST_EDGE_EVIDENCE = 4.0
"""The log of a likelihood ratio: chi-square with two degrees of freedom passes it in 2 %."""
EDGELESS_MEVEE = 1.2, 4.5
"""No common source has an edge between these: D-D ends below, and alpha-Be goes beyond."""
_EDGE_WIDTHS = np.array([0.002, 0.01, 0.022, 0.035, 0.05, 0.07, 0.1, 0.14])
_WIDEST_LIMIT = 0.05
"""Relative. In measured runs, a limit on height is smeared by 3-5 % in light."""
_EDGE_PLACES = np.linspace(0.01, -0.39, 41)
"""In log light, from the brightest count."""
_SLOPES = np.linspace(-3, 14, 18)
"""How far the log of the counts falls between no light and the end."""
_BEST_RESOLUTION = 0.013, 0.022
"""Relative sigmas, constant and at 1 MeVee: two thirds of those of the measured EJ-309 cell."""
_STRAY_SHARE = 0.004
"""Of the last third of a spectrum: unflagged pile-up, whose charge is high for its height. This is
a judgement."""
_FEWEST_COUNTS = 10
"""Fewer counts cannot place an edge at all. This is a judgement."""
_PEAK_WIDTHS = 0.03, 0.06, 0.12, 0.2, 0.3
"""In log light. The last holds a peak that photon statistics have widened to a sigma of 7 %."""
_SIDE_WIDTH = 0.15
"""In log light. Wider sides hold more counts, and follow the spectrum less closely. This is a
judgement."""
_PEAK_RATIO, _PEAK_SIGMAS = 1.5, 4.5
"""Over the higher of its two sides. The brink of a recoil plateau stays below 1.3."""


@dataclass(frozen=True)
class End:
    """The fit of an edge to the top of a spectrum."""

    half_mevee: float
    whole_mevee: float
    """Where half of the pulses, and nearly all, are still there."""
    last_mevee: float
    share: float
    """Of the counts, those in the last third of the light."""
    evidence: float
    """The log of the likelihood ratio of an edge to a tail that goes on."""
    sharpness: float
    """The same, of an edge that is too sharp for a scintillator to one that is not."""
    softness: float
    """The same, of an edge that is too broad for a limit of the electronics to one that is not."""


@dataclass(frozen=True)
class Peak:
    """A stretch of light that stands above both of its sides."""

    low_mevee: float
    high_mevee: float
    is_overflow: bool
    """Whether the spectrum leads up to it and not beyond, as when clipped pulses heap up."""


def end_of(edges_mevee: Floats, counts: Floats) -> End | None:
    """Fit an edge to the top of a spectrum.

    Parameters
    ----------
    edges_mevee, counts
        The spectrum. With too few counts, None is returned.
    """
    if counts.sum() < _FEWEST_COUNTS:
        return None
    running = counts.cumsum()
    before = running - np.interp(edges_mevee[1:] / 1.5, edges_mevee[1:], running, left=0)
    last = int(np.argmax(running[-1] - running <= _STRAY_SHARE * before + (before > 30)))
    last_mevee = float(edges_mevee[last + 1])
    light, widths = centres(edges_mevee) / last_mevee, np.diff(edges_mevee) / last_mevee
    bins = (light > 0.45) & (light < 1.5) & (np.arange(len(counts)) >= np.argmax(counts > 0))
    if not bins.any():
        return None
    seen, light, widths = counts[bins], light[bins], widths[bins]
    tails = widths * np.exp(-_SLOPES[:, None] * light)
    # The logistic function is within 1 % of the Gaussian's integral. A bin's width blurs it too.
    blur = np.hypot(_EDGE_WIDTHS[:, None], widths / light / np.sqrt(12))
    pulls = 1.702 * (np.log(light) - _EDGE_PLACES[:, None, None]) / blur
    kept = 1 / (1 + np.exp(pulls.clip(max=30))) + _STRAY_SHARE
    with_edge = (np.log(kept) @ seen)[..., None] - seen.sum() * np.log(kept @ tails.T)
    with_edge += np.log(tails) @ seen
    without = np.log(tails / tails.sum(axis=1, keepdims=True)) @ seen
    weights = np.exp(with_edge - with_edge.max()).sum(axis=2)
    half = np.average(_EDGE_PLACES, weights=weights.sum(axis=1))
    width = np.average(_EDGE_WIDTHS, weights=weights.sum(axis=0))
    least_width = np.hypot(_BEST_RESOLUTION[0], _BEST_RESOLUTION[1] / np.sqrt(last_mevee))
    is_real = min(least_width, _WIDEST_LIMIT) <= _EDGE_WIDTHS
    is_broad = _EDGE_WIDTHS > _WIDEST_LIMIT
    return End(
        half_mevee=last_mevee * float(np.exp(half)),
        whole_mevee=last_mevee * float(np.exp(half - 2 * width - 0.025)),
        last_mevee=last_mevee,
        share=float(before[last] / running[-1]),
        evidence=float(with_edge.max() - without.max()),
        sharpness=float(with_edge[:, :2].max() - with_edge[:, is_real].max()),
        softness=float(with_edge[:, is_broad].max() - with_edge[:, ~is_broad].max()),
    )


def narrow_peaks(edges_mevee: Floats, counts: Floats, low_mevee: float) -> list[Peak]:
    """Return the peaks that no spectrum of recoils has, such as a pulser's, in order of light.

    Parameters
    ----------
    edges_mevee, counts
        The spectrum.
    low_mevee
        The threshold, below which none is looked for.
    """
    logs, running = np.log(np.maximum(edges_mevee, 1e-6)), np.append(0, counts.cumsum())
    start = np.flatnonzero(edges_mevee[:-1] >= low_mevee - 1e-9)
    # A peak may fall on the edge between two bins, however wide they are.
    stops = [start + 1, start + 2, *(np.searchsorted(logs, logs[start] + w) for w in _PEAK_WIDTHS)]
    start, stop = np.tile(start, len(stops)), np.concatenate(stops).clip(max=len(counts))
    width, inner = logs[stop] - logs[start], running[stop] - running[start]
    side = np.maximum(width, _SIDE_WIDTH)
    left = running[start] - np.interp(logs[start] - side, logs, running)
    right = np.interp(logs[stop] + side, logs, running) - running[stop]
    further = np.interp(logs[stop] + 2 * side, logs, running) - running[stop] - right
    # A level spectrum rises in log light, which is no peak.
    higher = np.maximum(left * np.exp((width + side) / 2), right) + 0.5
    # Next to a threshold there is no left side, so the fall to the right must be no mere slope.
    is_first = logs[start] - side / 2 < np.log(max(low_mevee, edges_mevee[0], 1e-6))
    higher *= np.where(is_first, _PEAK_RATIO * np.maximum((right + 1) / (further + 1), 1), 1)
    # The difference of the square roots of two counts is nearly Gaussian, even for few.
    sigmas = 2 * (np.sqrt(inner) - np.sqrt(higher * width / side)) / np.sqrt(1 + width / side)
    is_peak = (inner / width > _PEAK_RATIO * higher / side) & (sigmas > _PEAK_SIGMAS)
    is_peak &= (width < 1.2 * _PEAK_WIDTHS[-1]) | (stop - start <= 2)
    peaks = []
    while is_peak.any():
        at = int(np.argmax(np.where(is_peak, sigmas, 0)))
        # Its feet reach beyond the stretch in which it is plainest.
        feet = np.exp(0.02 + min(width[at], _PEAK_WIDTHS[-1]) / 4)
        low, high = edges_mevee[start[at]] / feet, edges_mevee[stop[at]] * feet
        beyond = running[-1] - np.interp(high, edges_mevee, running)
        below = np.diff(np.interp([low * np.exp(-side[at]), low], edges_mevee, running))[0]
        peaks.append(Peak(float(low), float(high), bool(below >= 3 and beyond < below / 2)))
        is_peak &= (edges_mevee[stop] <= low) | (edges_mevee[start] >= high)
    return sorted(peaks, key=lambda peak: peak.low_mevee)
