"""The part of a recoil spectrum that can be fitted, where only its counts can tell."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.binning import rebinned
from neutronid.core.spectra import Spectrum
from neutronid.reduction.spectrum.artefacts import (
    EDGELESS_MEVEE,
    LEAST_EDGE_EVIDENCE,
    Peak,
    end_of,
    narrow_peaks,
)

RECOIL_BIN_MEVEE = 0.05
"""The bin width of arXiv:2512.10044."""
FEWEST_BINS = 5
"""With no more bins than this, any source fits within its tolerances."""
_CLIFF_COUNTS, _CLIFF_LEVEL = 15, 0.5
"""A cliff's last bin holds this many counts, and this part of the level three bins earlier. Both
were chosen on the cut spectra of studies/misfits.py."""
_LINEAR_RANGE = 0.85
"""Of the place where a spectrum ends abruptly. A detector bends below it (studies/misfits.py)."""
_LEAST_REMAINDER = 0.2
"""The share of counts that must lie above a roll-off, or it is a line's plateau. A judgement."""
_LEAST_SHARPNESS = 0.4
"""The log of a likelihood ratio, which about one in twenty sparse D-D spectra reaches."""


def edges_inside(edges: Floats, limits: tuple[float, float]) -> Ints:
    """Return the indices of the edges that lie within limits, allowing for rounding.

    Parameters
    ----------
    edges, limits
        In the same unit.
    """
    slack = 1e-3 * np.diff(edges).min()
    return np.flatnonzero((edges >= limits[0] - slack) & (edges <= limits[1] + slack))


def without_artefacts(
    spectrum: Spectrum, limits: tuple[float, float]
) -> tuple[Spectrum, list[Peak], tuple[float, float], list[str]]:
    """Take a pulser's peaks, a trigger's roll-off and an overflow out of a recoil spectrum.

    Parameters
    ----------
    spectrum
        One that states its usable range loses only peaks.
    limits
        The range that would otherwise be fitted, in MeVee.

    Returns
    -------
    The spectrum with its narrow peaks emptied, those peaks, the limits to fit, and notes.
    """
    found = narrow_peaks(spectrum.edges, spectrum.counts, limits[0])
    found = [peak for peak in found if peak.low_mevee < limits[1]]
    peaks, notes = [peak for peak in found if not peak.is_overflow], list[str]()
    if spectrum.usable_band is None:
        is_clear = is_clear_of(peaks, spectrum.edges)
        light, widths = spectrum.edges[:-1], np.diff(spectrum.edges)
        level = np.interp(light, light[is_clear], (spectrum.counts / widths)[is_clear]) * widths
        bridged = replace(spectrum, counts=np.where(is_clear, spectrum.counts, level))
        limits, notes = trim_artefacts(bridged, limits)
    for peak in found:
        if peak.is_overflow and limits[0] < peak.low_mevee < limits[1]:
            limits = limits[0], peak.low_mevee
            notes.append(f"Pulses heap up at the end, so the fit stops at {limits[1]:.3g} MeVee.")
    peaks = [peak for peak in peaks if limits[0] < peak.high_mevee and peak.low_mevee < limits[1]]
    if peaks:
        is_clear = is_clear_of(peaks, spectrum.edges)
        acceptance = 1.0 if spectrum.acceptance is None else spectrum.acceptance
        leakage, gammas = spectrum.gamma_leakage, spectrum.gamma_counts
        spectrum = replace(
            spectrum,
            counts=spectrum.counts * is_clear,
            acceptance=acceptance * is_clear.astype(float),
            gamma_leakage=None if leakage is None else leakage * is_clear,
            gamma_counts=None if gammas is None else gammas * is_clear,
        )
    return spectrum, peaks, limits, notes


def is_clear_of(peaks: Sequence[Peak], edges: Floats) -> Bools:
    """Return whether each bin is clear of all the peaks.

    Parameters
    ----------
    peaks, edges
        The peaks, and the edges of the bins in MeVee.
    """
    is_clear = np.ones(len(edges) - 1, bool)
    for peak in peaks:
        is_clear &= (edges[1:] <= peak.low_mevee) | (edges[:-1] >= peak.high_mevee)
    return is_clear


def merged_edges(edges: Floats, cuts: Ints, width: float, relative_width: float) -> Ints:
    """Join bins until each is about as wide as is wanted; what is left over joins the last.

    Parameters
    ----------
    edges, cuts
        A spectrum's edges, and the indices of those that may be kept.
    width, relative_width
        A bin is as wide as the larger of these: one in the edges' unit, one over its lower edge.

    Returns
    -------
    The indices of the edges that are kept.
    """
    kept, places = [0], edges[cuts].tolist()
    for i in range(1, len(places)):
        wanted = max(width, relative_width * places[kept[-1]])
        if places[i] - places[kept[-1]] + 0.5 * (places[i] - places[i - 1]) > wanted * (1 + 1e-6):
            kept.append(i)
    return cuts[[0, *kept[1:-1], len(places) - 1]]


def merged_spectrum(spectrum: Spectrum, cuts: Ints) -> Spectrum:
    """Return a spectrum in fewer bins, all of which are usable.

    Parameters
    ----------
    spectrum, cuts
        A spectrum, and the indices of the edges that are kept.
    """

    def merged(values: Floats) -> Floats:
        return np.add.reduceat(np.nan_to_num(values[: cuts[-1]]), cuts[:-1]).astype(float)

    edges, acceptance = spectrum.edges[cuts], spectrum.acceptance
    counted = "counts", "gamma_leakage", "gamma_counts", "accidentals"
    arrays = {name: getattr(spectrum, name) for name in counted}
    sums: dict[str, Any] = {name: merged(a) for name, a in arrays.items() if a is not None}
    return replace(
        spectrum,
        edges=edges,
        usable_band=(float(edges[0]), float(edges[-1])),
        acceptance=None if acceptance is None else merged(acceptance) / np.diff(cuts),
        **sums,
    )


def trim_artefacts(
    spectrum: Spectrum, limits: tuple[float, float]
) -> tuple[tuple[float, float], list[str]]:
    """Return limits that leave out a trigger's roll-off and the end of the range, and notes.

    Parameters
    ----------
    spectrum
        A recoil spectrum that does not state its usable range.
    limits
        The widest range, in MeVee.
    """
    cuts = merged_edges(spectrum.edges, np.arange(len(spectrum.edges)), RECOIL_BIN_MEVEE, 0.0)
    edges, counts = spectrum.edges[cuts], np.add.reduceat(spectrum.counts, cuts[:-1]).astype(float)
    (low, high), notes = limits, []
    threshold = _above_roll_off(edges, counts)
    sharp_end = _sharp_end(spectrum)
    linear = _LINEAR_RANGE * min(_abrupt_end(edges, counts), sharp_end)
    # What rises to its very end, as a line's plateau can, is no roll-off.
    remains = counts[edges[:-1] >= threshold].sum() >= _LEAST_REMAINDER * counts.sum()
    if low < threshold < high and remains:
        low = threshold
        notes.append(f"Counts below {low:.3g} MeVee were left out: they look cut by a threshold.")
    # A few bins on their own would fit any source, so the fit must explain an end that may be real.
    fewest = 1 if sharp_end < np.inf else FEWEST_BINS
    if linear < high and len(edges_inside(edges, (low, linear))) > fewest + 1:
        high = linear
        notes.append(f"The spectrum ends abruptly, so the fit stops at {high:.3g} MeVee.")
    return (low, high), notes


def _above_roll_off(edges: Floats, counts: Floats) -> float:
    """A recoil spectrum does not rise unless it is cut, and turns over before the cut has ended."""
    widths, total = np.diff(edges), np.append(0, np.cumsum(counts))
    if total[-1] == 0:
        return 0.0
    first = int(np.flatnonzero(counts)[0])
    # Were the spectrum no lower below its first count than above, some would have fallen there.
    reach = np.interp(2 * edges[first] - edges[0], edges, total)
    peak = first if reach > 5 else 0
    for candidate in range(peak, len(counts)):
        ahead = np.arange(candidate + 1, np.searchsorted(edges, 1.5 * edges[candidate] + 0.15))
        ahead = ahead[ahead < len(counts)]
        scaled = counts[ahead] * widths[candidate] / widths[ahead]
        error = np.sqrt(counts[candidate] + scaled * widths[candidate] / widths[ahead])
        if not np.any(scaled - 1.05 * counts[candidate] > 3 * error):
            peak = candidate
            break
    if peak == 0:
        return 0.0
    return float(max(edges[peak + 1], 0.6 * (edges[peak] + edges[peak + 1])))


def _abrupt_end(edges: Floats, counts: Floats) -> float:
    """Where the spectrum ends, if it ends in an overflow bin or a cliff; else infinity.

    One that rises towards its end is bent by saturation, and is left for the fit to refuse.
    """
    filled = np.flatnonzero(counts)
    if len(filled) < FEWEST_BINS:
        return np.inf
    last, density = int(filled[-1]), counts / np.diff(edges)
    before = density[last - 1] * np.diff(edges)[last]
    spike = counts[last] > 2 * before + 5 * np.sqrt(before + 1)
    # The last bin may be part full. A line's own edge has fallen far before it.
    brink = last - 1 + int(density[last] > density[last - 1])
    is_level = density[brink] > _CLIFF_LEVEL * density[last - 3]
    cliff = is_level and counts[brink] >= _CLIFF_COUNTS and last + 1 < len(counts)
    lower, upper = rebinned(counts, edges, edges[last] * np.array([0.75, 0.875, 1.0]))
    rises = upper - lower > 0.1 * lower + 2 * np.sqrt(upper + lower)
    return float(edges[last + 1]) if (spike or cliff) and not rises else np.inf


def _sharp_end(spectrum: Spectrum) -> float:
    """Where a tail stops more sharply than a source's would, by a fit of its end; else infinity."""
    end = end_of(spectrum.edges, spectrum.counts)
    if end is None or end.evidence < LEAST_EDGE_EVIDENCE:
        return np.inf
    # Where a common source has its edge, the counts must favour a cut, and not just allow one.
    if end.half_mevee < EDGELESS_MEVEE[0]:
        is_cut = end.sharpness > _LEAST_SHARPNESS
    elif end.half_mevee < EDGELESS_MEVEE[1]:
        is_cut = end.sharpness > -LEAST_EDGE_EVIDENCE / 2 and end.softness < 0
    else:
        is_cut = end.sharpness > LEAST_EDGE_EVIDENCE / 2
    return end.half_mevee if is_cut else np.inf
