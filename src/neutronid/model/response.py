"""A template in a spectrum's bins, and how it changes with gain and resolution."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.bank import Template
from neutronid.core.binning import centres
from neutronid.core.detector.calibration import Resolution
from neutronid.model.arrays import GAIN_STEPS, RESOLUTION_STEPS
from neutronid.model.fit_range import FitRange
from neutronid.runtime.compiled import compiled

_GRID = np.append(0.0, np.geomspace(0.02, 45.0, 900))
_PARTS_OF_A_BIN = 6
TYPICAL_RESOLUTION = Resolution(alpha=0.08, beta=0.09)
"""Stands in where none is known. A judgement, for a liquid cell of 5 to 8 cm."""
_FLOOR = 1e-8
"""Of a template's mean density in the fit range; it keeps logarithms finite in empty bins."""
_LOWEST_SIGMAS, _STEPS_A_SIGMA = 5, 256
_TAILS = np.array(
    [
        0.5 * math.erfc((step / _STEPS_A_SIGMA - _LOWEST_SIGMAS) / math.sqrt(2))
        for step in range(11 * _STEPS_A_SIGMA)
    ]
)
"""A Gaussian's share above -5 to 6 sigma. Looking it up is five times faster than `erfc`."""
UNSEEN_SHARE = 1e-4
"""A fit range that holds less of a template's counts does not see it."""


@dataclass(frozen=True, eq=False)
class Curve:
    """The counts above each place; summing from the top keeps the far tail precise."""

    places: Floats
    above: Floats

    def between(self, edges: Floats) -> Floats:
        """Return the counts between some edges.

        Parameters
        ----------
        edges
            Rising along the last axis, in the template's unit.
        """
        return np.maximum(-np.diff(np.interp(edges, self.places, self.above)), 0.0)

    def accepted(self, fit_range: FitRange) -> Floats:
        """Return the counts in each fitted bin that pass the spectrum's cuts.

        Parameters
        ----------
        fit_range
            The bins, and the spectrum that they are of.
        """
        spectrum = fit_range.spectrum
        # Edges that differ by rounding alone are the same, or a bin of zero would not stay zero.
        rough = np.interp(spectrum.edges, self.places, np.arange(len(self.places)))
        nearest = self.places[np.rint(rough).astype(int)]
        same = np.abs(nearest - spectrum.edges) < 1e-4 * np.diff(spectrum.edges).min()
        counts = self.between(np.where(same, nearest, spectrum.edges))
        if spectrum.acceptance is not None:
            counts *= np.maximum(np.nan_to_num(spectrum.acceptance), 1e-6)
        return fit_range.merged(counts)


@lru_cache(maxsize=256)
def curve_of(template: Template, resolution: Resolution | None, blur: float = 0.0) -> Curve:
    """Return a template as a detector sees it.

    Parameters
    ----------
    template, resolution
        The template, and the detector's resolution if it is known.
    blur
        By how many of the template's tolerances the resolution is widened.
    """
    values = template.values
    if template.resolution is None:
        edges, values = _refined(template.edges, values, extend=template.origin != "physics")
        if blur == 0:
            return Curve(edges, np.append(np.cumsum(values[::-1])[::-1], 0.0))
        widening = math.sqrt(math.expm1(2 * blur * template.tolerances.resolution))
        return _smeared(edges, values, TYPICAL_RESOLUTION, widening)
    widening = math.exp(blur * template.tolerances.resolution)
    return _smeared(template.edges, values, resolution or template.resolution, widening)


def floor_of(template: Template, counts: Floats, edges: Floats) -> Floats:
    """Return a trace of counts for each bin, even where a template does not reach.

    Parameters
    ----------
    template, counts, edges
        The template, its counts in the fitted bins, and their edges.
    """
    total = max(counts.sum(), UNSEEN_SHARE * template.values.sum())
    return np.asarray(_FLOOR * total * np.diff(edges) / (edges[-1] - edges[0]))


def response_of(template: Template, fit_range: FitRange) -> Floats:
    """Return the log of each bin's counts over its nominal ones, (bins, resolutions, gains).

    Parameters
    ----------
    template, fit_range
        The template, and the bins in which it is fitted.
    """
    return _response(template, fit_range.spectrum.resolution, tuple(fit_range.edges.tolist()))


@lru_cache(maxsize=48)
def _response(
    template: Template, resolution: Resolution | None, range_edges: tuple[float, ...]
) -> Floats:
    edges = np.array(range_edges)
    nominal = curve_of(template, resolution).between(edges)
    floor = floor_of(template, nominal, edges)

    def log_ratio(blur: float) -> Floats:
        moved = curve_of(template, resolution, blur).between(np.exp(-GAIN_STEPS)[:, None] * edges)
        return np.log((moved + floor) / (nominal + floor)).T

    if template.resolution is not None:
        return np.stack([log_ratio(blur) for blur in RESOLUTION_STEPS.tolist()], axis=1)
    # What is already smeared cannot be sharpened, so the effect of more smearing is extrapolated.
    sharp = log_ratio(0.0)
    slope = np.clip(log_ratio(1.0) - sharp, -1, 1) if template.tolerances.resolution else 0 * sharp
    return np.asarray(sharp[:, None, :] + RESOLUTION_STEPS[:, None] * slope[:, None, :])


def _refined(edges: Floats, values: Floats, extend: bool) -> tuple[Floats, Floats]:
    """Share out each bin along its neighbours' slope, and carry the trend on past the ends.

    Only a change of gain looks past the ends: a fit range never does.
    """
    density, middles = values / np.diff(edges), centres(edges)
    log_density = np.log(density + 1e-12 * density.max() + 1e-300)
    steps = np.arange(len(values) * _PARTS_OF_A_BIN + 1) / _PARTS_OF_A_BIN
    fine = np.interp(steps, np.arange(len(edges)), edges)
    slopes = np.gradient(log_density, middles) if len(values) > 1 else np.zeros(1)
    tilts = np.clip(slopes * np.diff(edges), -4, 4)[:, None] * steps[:_PARTS_OF_A_BIN]
    parts = (values[:, None] * np.exp(tilts) / np.exp(tilts).sum(axis=1, keepdims=True)).ravel()
    if not extend or len(values) < 3:
        return fine, parts
    top = middles >= min(0.85 * middles[-1], middles[-3])
    decay = min(np.polyfit(middles[top], log_density[top], 1)[0], 0.0)
    above = edges[-1] * np.exp(np.linspace(0, -GAIN_STEPS[0], 90))
    level = density[top].sum() / np.exp(decay * (middles[top] - middles[top][0])).sum()
    beyond = level * np.exp(decay * (centres(above) - middles[top][0]))
    fine, parts = np.append(fine, above[1:]), np.append(parts, beyond * np.diff(above))
    if edges[0] <= 0:
        return fine, parts
    bottom = middles <= max(1.5 * middles[0], middles[2])
    power = np.clip(np.polyfit(np.log(middles[bottom]), log_density[bottom], 1)[0], -3, 3)
    below = edges[0] * np.exp(np.linspace(-GAIN_STEPS[-1], 0, 40))
    before = density[0] * (centres(below) / middles[0]) ** power
    return np.append(below[:-1], fine), np.append(before * np.diff(below), parts)


def _smeared(edges: Floats, values: Floats, resolution: Resolution, widening: float) -> Curve:
    middles = np.maximum(centres(edges), 0.0)
    # A bin's own width counts too, so that a sharp detector does not see a comb.
    sigmas = np.hypot(widening * resolution.sigma_mevee(middles), 0.4 * np.diff(edges))
    return Curve(_GRID, _counts_above(_GRID, middles, sigmas, np.array(values, float)))


@compiled
def _counts_above(places: Floats, middles: Floats, sigmas: Floats, values: Floats) -> Floats:
    above, whole = np.zeros(len(places)), np.zeros(len(places) + 1)
    first = 0
    for i in range(len(values)):
        if values[i] == 0:
            continue
        low, scale = middles[i] - _LOWEST_SIGMAS * sigmas[i], _STEPS_A_SIGMA / sigmas[i]
        while first > 0 and places[first - 1] > low:
            first -= 1
        while first < len(places) and places[first] <= low:
            first += 1
        whole[first] += values[i]
        for k in range(first, len(places)):
            at = (places[k] - low) * scale
            if at >= len(_TAILS) - 1:
                break
            step = int(at)
            above[k] += values[i] * (_TAILS[step] + (at - step) * (_TAILS[step + 1] - _TAILS[step]))
    total = 0.0
    for k in range(len(places) - 1, -1, -1):
        total += whole[k + 1]
        above[k] += total
    return above
