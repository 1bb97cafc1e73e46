"""Which of a spectrum's bins are fitted, and how they are merged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.bank import Template
from neutronid.core.binning import rebinned
from neutronid.core.errors import InputError
from neutronid.core.options.fit import FitOptions
from neutronid.core.spectra import BAND_OPTIONS, UNITS, Spectrum
from neutronid.reduction.spectrum.artefacts import (
    EDGELESS_MEVEE,
    LEAST_EDGE_EVIDENCE,
    Peak,
    end_of,
    narrow_peaks,
)

_PAPER_BANDS = {"recoil": (0.1, 3.5), "tof": (2.0, 10.0)}
_WIDEST_BANDS = {"recoil": (0.1, 15.0), "tof": (1.0, 20.0)}
"""Below 0.1 MeVee, light from carbon and the light curve itself are too poorly known."""
_BIN_WIDTHS = {"recoil": 0.05, "tof": 0.1}
_RELATIVE_BIN_WIDTH = 0.045
"""About a detector's resolution; narrower bins would only cost time."""
_FEWEST_BINS = 5
_MOST_COUNTS = 1e11
_CLIFF_COUNTS, _CLIFF_LEVEL = 15, 0.5
_LINEAR_RANGE = 0.85
"""Of the place where a spectrum ends abruptly."""
_LEAST_REMAINDER = 0.2
_LEAST_SHARPNESS = 0.4
"""The log of a likelihood ratio, which about one in twenty sparse D-D spectra reaches."""


@dataclass(frozen=True, eq=False)
class Band:
    spectrum: Spectrum
    cuts: Ints
    """The indices of those edges that bound the fitted bins."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    may_saturate: bool = False
    """Whether it stops short of an abrupt end, where the detector may well saturate."""
    peaks: tuple[Peak, ...] = ()
    """Those that were taken out. `spectrum` has no counts and no acceptance there."""

    def is_open(self, edges: Floats) -> Bools:
        """Return whether each bin between ``edges`` is clear of the peaks that were taken out."""
        return _is_clear_of(self.peaks, edges)

    @property
    def edges(self) -> Floats:
        return self.spectrum.edges[self.cuts]

    @property
    def counts(self) -> Floats:
        return self.merged(self.spectrum.counts)

    def merged(self, values: Floats) -> Floats:
        """Add up an array that has a row for each of the spectrum's own bins."""
        return np.add.reduceat(values[: self.cuts[-1]], self.cuts[:-1]).astype(float)


def choose_band(spectrum: Spectrum, templates: Sequence[Template], options: FitOptions) -> Band:
    """The band that was asked for, or else the widest that data, templates and model all allow."""
    _check_counts(spectrum)
    kind, unit, exact = spectrum.kind, UNITS[spectrum.kind], options.model == "paper"
    asked = options.band_mevee if kind == "recoil" else options.tof_band_mev
    covered = _coverage(templates)
    # A table in the spectrum's own bins was made for them, and the paper's model takes it as it is.
    own_bins = exact and bool(templates) and all(_same_bins(t, spectrum) for t in templates)
    notes: list[str] = []
    warnings, may_saturate = [], False
    peaks: list[Peak] = []
    if asked is not None:
        limits = _overlap(asked, covered)
        if spectrum.usable_band and _overlap(limits, spectrum.usable_band) != limits:
            warnings.append(
                f"The band reaches outside the run's usable {_text(spectrum.usable_band, unit)}."
            )
        if limits != asked and not np.allclose(limits, asked):
            warnings.append(f"The band was cut to the templates' {_text(covered, unit)}.")
    else:
        limits = _overlap(covered, spectrum.usable_band or (0.0, np.inf))
        if not own_bins:
            limits = _overlap(limits, _WIDEST_BANDS[kind])
        if not own_bins and kind == "recoil":
            spectrum, peaks, trimmed, notes = _without_artefacts(spectrum, limits)
            limits, may_saturate = trimmed, trimmed[1] < limits[1]
        paper = _overlap(limits, _PAPER_BANDS[kind])
        if exact and not own_bins and len(_inside(spectrum.edges, paper)) > _FEWEST_BINS:
            limits = paper
    cuts = _inside(spectrum.edges, limits)
    if len(cuts) < 2:
        raise _empty_band(spectrum, asked, covered)
    if not own_bins:
        cuts = _merge(spectrum.edges, cuts, _BIN_WIDTHS[kind], 0 if exact else _RELATIVE_BIN_WIDTH)
    if peaks:
        # Bins that were emptied join their neighbours.
        is_open = Band(spectrum, cuts).merged(_is_clear_of(peaks, spectrum.edges).astype(float)) > 0
        cuts = np.concatenate([cuts[:1], cuts[:-1][is_open][1:], cuts[-1:]])
        warnings += [
            f"A narrow peak at {_text((peak.low_mevee, peak.high_mevee), unit)}, as from a pulser "
            "or an LED, was left out of the fit: no spectrum of recoils has one."
            for peak in peaks
        ]
    band = Band(spectrum, cuts)
    if len(cuts) <= _FEWEST_BINS:
        warnings.append(f"The band has only {len(cuts) - 1} bin(s): too few to show a poor fit.")
    if np.any(np.abs(band.counts - np.rint(band.counts)) > 1e-6):
        warnings.append(
            "The counts are not whole numbers. They are taken as counts of events: "
            "if they were scaled, the probabilities are wrong."
        )
    return Band(spectrum, cuts, tuple(notes), tuple(warnings), may_saturate, tuple(peaks))


def _without_artefacts(
    spectrum: Spectrum, limits: tuple[float, float]
) -> tuple[Spectrum, list[Peak], tuple[float, float], list[str]]:
    """The spectrum with its narrow peaks emptied, those peaks, the limits to fit, and notes."""
    found = narrow_peaks(spectrum.edges, spectrum.counts, limits[0])
    found = [peak for peak in found if peak.low_mevee < limits[1]]
    peaks, notes = [peak for peak in found if not peak.is_overflow], list[str]()
    if spectrum.usable_band is None:
        is_clear = _is_clear_of(peaks, spectrum.edges)
        light, widths = spectrum.edges[:-1], np.diff(spectrum.edges)
        level = np.interp(light, light[is_clear], (spectrum.counts / widths)[is_clear]) * widths
        bridged = replace(spectrum, counts=np.where(is_clear, spectrum.counts, level))
        limits, notes = trim_artefacts(bridged, limits)
    for peak in found:
        if peak.is_overflow and limits[0] < peak.low_mevee < limits[1]:
            limits = limits[0], peak.low_mevee
            notes.append(f"Pulses heap up at the end, so the band stops at {limits[1]:.3g} MeVee.")
    peaks = [peak for peak in peaks if limits[0] < peak.high_mevee and peak.low_mevee < limits[1]]
    if peaks:
        is_clear = _is_clear_of(peaks, spectrum.edges)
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


def _is_clear_of(peaks: Sequence[Peak], edges: Floats) -> Bools:
    is_clear = np.ones(len(edges) - 1, bool)
    for peak in peaks:
        is_clear &= (edges[1:] <= peak.low_mevee) | (edges[:-1] >= peak.high_mevee)
    return is_clear


def _check_counts(spectrum: Spectrum) -> None:
    counts = spectrum.counts
    bad = np.flatnonzero(~np.isfinite(counts) | (counts < 0))
    if len(bad):
        place = _text(spectrum.edges[bad[0] : bad[0] + 2], UNITS[spectrum.kind])
        raise InputError(
            f"counts must be finite and not negative, but the bin at {place} holds "
            f"{counts[bad[0]]:g}; give a background with --background, do not subtract it"
        )
    if counts.sum() > _MOST_COUNTS:
        raise InputError(f"{counts.sum():.3g} counts are past the limit of {_MOST_COUNTS:g}")


def _coverage(templates: Sequence[Template]) -> tuple[float, float]:
    return (
        max((float(t.edges[0]) for t in templates), default=0.0),
        min((float(t.edges[-1]) for t in templates if t.origin != "physics"), default=np.inf),
    )


def _same_bins(template: Template, spectrum: Spectrum) -> bool:
    return (
        template.origin == "table"
        and len(template.edges) == len(spectrum.edges)
        and np.allclose(template.edges, spectrum.edges)
    )


def _overlap(one: tuple[float, float], other: tuple[float, float]) -> tuple[float, float]:
    return max(one[0], other[0]), min(one[1], other[1])


def _inside(edges: Floats, limits: tuple[float, float]) -> Ints:
    slack = 1e-3 * np.diff(edges).min()
    return np.flatnonzero((edges >= limits[0] - slack) & (edges <= limits[1] + slack))


def _merge(edges: Floats, cuts: Ints, width: float, relative_width: float) -> Ints:
    """Join bins until each is about as wide as is wanted; what is left over joins the last."""
    kept, places = [0], edges[cuts].tolist()
    for i in range(1, len(places)):
        wanted = max(width, relative_width * places[kept[-1]])
        if places[i] - places[kept[-1]] + 0.5 * (places[i] - places[i - 1]) > wanted * (1 + 1e-6):
            kept.append(i)
    return cuts[[0, *kept[1:-1], len(places) - 1]]


def trim_artefacts(
    spectrum: Spectrum, limits: tuple[float, float]
) -> tuple[tuple[float, float], list[str]]:
    """Leave out a trigger's roll-off, and the place where a digitizer's range ends."""
    cuts = _merge(spectrum.edges, np.arange(len(spectrum.edges)), _BIN_WIDTHS["recoil"], 0.0)
    edges, counts = spectrum.edges[cuts], Band(spectrum, cuts).counts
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
    fewest = 1 if sharp_end < np.inf else _FEWEST_BINS
    if linear < high and len(_inside(edges, (low, linear))) > fewest + 1:
        high = linear
        notes.append(f"The spectrum ends abruptly, so the band stops at {high:.3g} MeVee.")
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
    if len(filled) < _FEWEST_BINS:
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


def _empty_band(
    spectrum: Spectrum, asked: tuple[float, float] | None, covered: tuple[float, float]
) -> InputError:
    unit = UNITS[spectrum.kind]
    facts = [f"the spectrum covers {_text(spectrum.edges[[0, -1]], unit)}"]
    if asked:
        facts.insert(0, f"{_text(asked, unit)} was asked for")
    elif spectrum.usable_band:
        facts.append(f"{_text(spectrum.usable_band, unit)} of it is usable")
    else:
        facts.append(f"{_text(_WIDEST_BANDS[spectrum.kind], unit)} is fitted by default")
    if covered != (0.0, np.inf):
        facts.append(f"the templates share {_text(covered, unit)}")
    return InputError(
        f"the band is empty: {', '.join(facts)}; check the energy scale, "
        f"or give {BAND_OPTIONS[spectrum.kind]} LOW HIGH"
    )


def _text(limits: Sequence[float] | Floats, unit: str) -> str:
    return f"{limits[0]:.4g} to {limits[1]:.4g} {unit}"
