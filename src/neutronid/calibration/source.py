"""Which of a spectrum's drops are the edges of the source that was named, or why none is."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from neutronid.calibration import nuclides
from neutronid.calibration.edge import Edge, Shape, fit_edge, fit_window
from neutronid.calibration.histogram import Histogram, bin_charges, find_drops, find_photopeak
from neutronid.calibration.nuclides import CARBON_LINE, CO60, CS137, EDGE_LINES_MEV, NA22
from neutronid.core.arrays import Floats
from neutronid.core.binning import rebinned
from neutronid.core.detector.calibration import FWHM_PER_SIGMA, ComptonEdge, EdgeFit, Resolution
from neutronid.core.errors import FitError

_FEWEST_EVENTS, _FEWEST_EVENTS_AT_EDGE = 1000, 120
"""In the run, and in an edge's window. This is a judgement. ``studies/calibration.py`` counts the
sound runs that this module's limits refuse, and the faulty ones that they accept."""
_FEWEST_STEPS_TO_EDGE = 12
"""Whole-number charges any coarser are spaced by over 8 % of the edge. This is a judgement."""
_HIGHEST_THRESHOLD = 0.6
"""In units of the edge. The fit's window starts at 0.65, and needs a continuum there."""
# Wider than any detector's that is of use, and narrower than any scintillator's.
_WIDEST, _NARROWEST = Resolution(alpha=0.3, beta=0.24), Resolution(alpha=0, beta=0.025)
_LARGEST_EDGE_ERROR = 0.06
"""Relative. An edge that is placed less well is no use as a scale. This is a judgement."""
_SAME_PATH_ERROR_CM = 0.5
"""How far the effective sizes for the two edges of Na-22 may differ. This is a judgement."""
_NA22_DROP_RATIOS = (2.7, 3.6)  # 3.12, give or take an offset and the shift of a wide edge
_STEP_CHI_SQUARE, _DECISIVE_CHI_SQUARE, _MISTAKEN_CHI_SQUARE = 8.0, 9.0, 4.0
"""The differences of chi-square by which an edge must beat a fading tail, a rival shape must beat
the edge, and Cs-137 or Co-60 must beat the other: 2 to 3 sigmas. This is a judgement."""

_CLIPPED = "lower the gain or widen the input range"
_CRYSTAL = (
    "as from an inorganic crystal; an organic scintillator shows only Compton edges. "
    "Check the run and --channel"
)
_THRESHOLD = "lower the threshold or raise the gain"


@dataclass(frozen=True, eq=False)
class CheckSource:
    """The clean gamma pulses of one channel in one check-source run."""

    nuclide: str
    charges: Floats
    clipped_charges: Floats = field(default_factory=lambda: np.empty(0))
    """Of the pulses that were left out as clipped: where they begin, the rest seem to end."""


@dataclass(frozen=True, eq=False)
class SourceFit:
    """The fitted edges of one check-source run, lowest first, with their drawing."""

    edges: tuple[Edge, ...]
    drawing: EdgeFit
    warnings: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Spectrum:
    histogram: Histogram
    drops: list[float]
    clipped_charges: Floats


def fit_source(source: CheckSource) -> SourceFit:
    """Find and fit a source's edges at any gain, or raise a `FitError` that says why not.

    Parameters
    ----------
    source
        The nuclide's name and the charges of its pulses.
    """
    nuclide = nuclides.canonical_nuclide(source.nuclide)
    spectrum = _survey(source)
    edges = _sodium_edges(spectrum) if nuclide == NA22 else (_lone_edge(spectrum, nuclide),)
    warnings = []
    if len(edges) < len(EDGE_LINES_MEV[nuclide]):
        warnings.append(
            "The lower edge of Na-22 is too near the trigger threshold to fit, "
            "so the scale rests on its upper edge."
        )
    return SourceFit(edges, _drawing(spectrum.histogram, nuclide, edges), tuple(warnings))


def _survey(source: CheckSource) -> _Spectrum:
    charges = np.asarray(source.charges, dtype=float)
    charges = charges[np.isfinite(charges) & (charges > 0)]
    clipped = np.asarray(source.clipped_charges, dtype=float)
    overflow = charges == charges.max(initial=0)  # a board puts all that is too large in one code
    if overflow.sum() > 5:
        charges, clipped = charges[~overflow], np.append(clipped, charges[overflow])
    if len(charges) < _FEWEST_EVENTS:
        if len(clipped) > len(charges):
            raise FitError(f"most pulses are clipped or have one and the same charge; {_CLIPPED}")
        raise FitError(
            f"too few events: {len(charges)} have a usable charge, and an edge needs at least "
            f"{_FEWEST_EVENTS}; record a longer run"
        )
    histogram = bin_charges(charges)
    if (peak := find_photopeak(histogram)) is not None:
        raise FitError(f"there is a photopeak at charge {peak:.4g}, {_CRYSTAL}")
    drops = find_drops(histogram)
    if not drops:
        raise FitError("no Compton edge stands out: too few events; record a longer run")
    return _Spectrum(histogram, drops, clipped)


def _checked_edge(spectrum: _Spectrum, lines_mev: tuple[float, ...], drop: float) -> Edge:
    """Return the fit at a drop, if the drop is a Compton edge at all."""
    histogram = spectrum.histogram
    place = f"the spectrum falls near charge {drop:.4g}"
    if drop < _FEWEST_STEPS_TO_EDGE * histogram.step:
        raise FitError(f"{place}, too few steps of charge to place an edge; raise the gain")
    if _is_at_threshold(histogram, drop):
        raise FitError(
            f"{place}, just above the trigger threshold: this is noise, or the edge is near or "
            f"below the threshold; {_THRESHOLD}"
        )
    ceiling = _ceiling(spectrum, drop)
    if ceiling < 1.08 * drop:
        raise FitError(f"{place}, where pulses clip, so the edge is lost; {_CLIPPED}")
    edge = fit_edge(histogram, lines_mev, drop, 1.3 * histogram.threshold_below(drop), ceiling)
    _check_shape(histogram, edge, np.array(nuclides.compton_edge_mev(max(lines_mev))), place)
    return edge


def _check_shape(histogram: Histogram, edge: Edge, light_mevee: Floats, place: str) -> None:
    if edge.expected.sum() < _FEWEST_EVENTS_AT_EDGE:
        raise FitError(f"{place}, with too few events to place an edge; record a longer run")
    sigma_mevee = edge.fwhm * light_mevee / FWHM_PER_SIGMA
    is_sharp = sigma_mevee * (1 + 2 * edge.log_fwhm_error) < _NARROWEST.sigma_mevee(light_mevee)
    is_wide = sigma_mevee > _WIDEST.sigma_mevee(light_mevee)
    fade_gain = _improvement(histogram, edge, "fade")
    fades = fade_gain > -_STEP_CHI_SQUARE
    is_narrow = edge.fwhm < 0.15
    if is_sharp or (
        fades
        and is_narrow
        and _improvement(histogram, edge, "cut") > fade_gain + _DECISIVE_CHI_SQUARE
    ):
        raise FitError(f"{place} abruptly, as at clipping or a cut; {_CLIPPED}")
    if fades or is_wide or edge.charge_error > _LARGEST_EDGE_ERROR * edge.charge:
        raise FitError(
            f"{place} too gradually for a Compton edge: there are too few events, only noise or "
            "background, or the edge is below the trigger threshold"
        )
    if edge.chi_square > 6 * edge.window.sum():
        raise FitError(
            f"{place}, but not in the shape of this source's edge; check the nuclide, and that "
            "the gain held still"
        )


def _improvement(histogram: Histogram, edge: Edge, rival: Shape) -> float:
    """Return by how much another shape lowers the chi-square of the same bins."""
    return edge.chi_square - fit_window(histogram, rival, edge.window, edge.charge).chi_square


def _is_at_threshold(histogram: Histogram, drop: float) -> bool:
    """Return whether no continuum shows between the threshold's rise and the drop."""
    threshold = histogram.threshold_below(drop)
    return threshold > _HIGHEST_THRESHOLD * drop or (
        threshold > 0.3 * drop and histogram.is_noise_peak(threshold, drop)
    )


def _ceiling(spectrum: _Spectrum, drop: float) -> float:
    """Return the charge from which clipping takes enough pulses to bend an edge at ``drop``."""
    tolerable = int(0.01 * spectrum.histogram.events(0.7 * drop, drop)) + 5
    clipped = spectrum.clipped_charges[spectrum.clipped_charges > 0.7 * drop]
    return float(np.sort(clipped)[tolerable]) if len(clipped) > tolerable else np.inf


def _step_height(histogram: Histogram, drop: float) -> float:
    return histogram.density(0.7 * drop, 0.95 * drop) - histogram.density(1.2 * drop, 1.45 * drop)


def _sodium_pair(spectrum: _Spectrum) -> tuple[float, float] | None:
    """Return two drops placed as those of Na-22 are, the lower about eight times the taller."""
    histogram = spectrum.histogram
    for low in spectrum.drops:
        if _step_height(histogram, low) < 2.5 * histogram.density(1.3 * low, 1.7 * low):
            continue
        for high in spectrum.drops:
            placed = _NA22_DROP_RATIOS[0] < high / low < _NA22_DROP_RATIOS[1]
            if placed and 2 < _step_height(histogram, low) / _step_height(histogram, high) < 40:
                return low, high
    return None


def _sodium_edges(spectrum: _Spectrum) -> tuple[Edge, ...]:
    low_lines, high_lines = EDGE_LINES_MEV[NA22]
    histogram = spectrum.histogram
    if (pair := _sodium_pair(spectrum)) is None:
        raise _no_sodium_pair(spectrum)
    low, high = pair
    upper = _checked_edge(spectrum, high_lines, high)
    _check_is_last(spectrum, upper)
    if _is_at_threshold(histogram, low):
        _check_rivals(histogram, upper, high)
        return (upper,)
    lower = _checked_edge(spectrum, low_lines, low)
    # One cell made both. Alone, a thin cell's upper edge can pass for a lower one in a large cell.
    path_cm = lower.path_cm, _SAME_PATH_ERROR_CM
    return lower, fit_window(histogram, high_lines, upper.window, high, path_cm)


def _no_sodium_pair(spectrum: _Spectrum) -> FitError:
    histogram = spectrum.histogram
    drop = _main_drop(spectrum)
    _checked_edge(spectrum, EDGE_LINES_MEV[NA22][1], drop)
    seen = f"Na-22 has two edges, one 3.1 times the other, but only one shows (charge {drop:.4g})"
    if histogram.density(1.5 * drop, 2 * drop) > 0.04 * histogram.density(0.6 * drop, drop):
        return FitError(
            f"{seen}: the upper edge is beyond clipping or has too few events, or this is "
            f"another nuclide; {_CLIPPED}"
        )
    if histogram.threshold_below(drop) > 0.25 * drop:
        return FitError(
            f"{seen}: the lower edge is below the trigger threshold, or this is another "
            f"nuclide; {_THRESHOLD}"
        )
    return FitError(f"{seen}: this is another nuclide; check the name given")


def _main_drop(spectrum: _Spectrum) -> float:
    return max(spectrum.drops, key=lambda drop: _strength(spectrum.histogram, drop))


def _strength(histogram: Histogram, drop: float) -> float:
    """Return the energy that a drop's continuum carries; noise and weak lines carry little."""
    return _step_height(histogram, drop) * drop**2


def _lone_edge(spectrum: _Spectrum, nuclide: str) -> Edge:
    histogram = spectrum.histogram
    (lines_mev,) = EDGE_LINES_MEV[nuclide]
    if _looks_like_sodium(spectrum):
        raise FitError(
            "there are two edges, one 3.1 times the other, as from Na-22; check the nuclide given"
        )
    drop = _main_drop(spectrum)
    if nuclides.emits_neutrons(nuclide):
        # In a moderator, capture on hydrogen can outshine the 4.44 MeV line, at 0.475 of its edge.
        for high in spectrum.drops:
            is_strong = _strength(histogram, high) > 0.1 * _strength(histogram, drop)
            if 1.98 < high / drop < 2.3 and is_strong:
                drop = high
                break
    edge = _checked_edge(spectrum, lines_mev, drop)
    _check_is_last(spectrum, edge)
    _check_rivals(histogram, edge, drop)
    low, plateau = (histogram.density(a * drop, b * drop) for a, b in ((0.3, 0.45), (0.65, 0.95)))
    if low > 3.5 * plateau and not nuclides.emits_neutrons(nuclide):
        raise FitError(
            f"far more lies below the edge at charge {edge.charge:.4g} than this source gives; "
            "check the nuclide given, and that the source outshines the background"
        )
    return edge


def _looks_like_sodium(spectrum: _Spectrum) -> bool:
    pair = _sodium_pair(spectrum)
    # Cs-137 over room background has a pair too: its edge, and that of K-40 at 2.6 times it.
    return pair is not None and _main_drop(spectrum) in pair and pair[1] / pair[0] > 2.85


def _check_is_last(spectrum: _Spectrum, edge: Edge) -> None:
    """Refuse an edge with so much above it that it is not the source's highest."""
    histogram, charge = spectrum.histogram, edge.charge
    clipped = np.count_nonzero(np.abs(spectrum.clipped_charges / charge - 1.75) < 0.45)
    above = histogram.events(1.3 * charge, 2.2 * charge) + clipped
    beyond = above / histogram.events(0.65 * charge, charge)
    # Room background has the edge of Tl-208 at 1.92 times that of K-40.
    thallium = any(1.85 < drop / charge < 2.05 for drop in spectrum.drops)
    could_hide_source = histogram.threshold_below(charge) > 0.3 * charge
    could_be_capture = edge.shape in EDGE_LINES_MEV[CARBON_LINE] and clipped > 0
    if beyond > (0.06 if thallium else 0.12 if could_hide_source or could_be_capture else 0.3):
        raise FitError(
            f"the spectrum runs on above the edge at charge {charge:.4g}: that edge belongs to "
            "noise, background or a lower line, and the source is too weak, below the trigger "
            "threshold or beyond clipping"
        )


def _check_rivals(histogram: Histogram, edge: Edge, drop: float) -> None:
    """Refuse an edge that another source, or a bare cut, explains far better."""
    decisive = max(_DECISIVE_CHI_SQUARE, edge.chi_square / 4)
    place = f"the fall near charge {edge.charge:.4g}"
    # Background and pile-up reach beyond an edge, but nothing reaches beyond a cut.
    is_bare = histogram.events(edge.charge * (1.1 + edge.fwhm), np.inf) == 0
    if _improvement(histogram, edge, "cut") > (-_STEP_CHI_SQUARE if is_bare else decisive):
        raise FitError(
            f"{place} looks like clipping or a cut, not like this source's edge; check the "
            f"nuclide given, or {_CLIPPED}"
        )
    if (
        edge.shape in EDGE_LINES_MEV[CO60]
        and _improvement(histogram, edge, "photopeaks") > decisive
    ):
        raise FitError(f"{place} looks like the two photopeaks of Co-60, {_CRYSTAL}")
    rivals = {name: EDGE_LINES_MEV[name][0] for name in (CS137, CO60, CARBON_LINE)}
    gains = {
        name: edge.chi_square - fit_window(histogram, shape, edge.window, drop).chi_square
        for name, shape in rivals.items()
        if shape != edge.shape
    }
    # Nothing else tells these two apart, so less will do, as far as counts limit the fit.
    mistakable = _MISTAKEN_CHI_SQUARE + edge.model_share * edge.chi_square / 4
    for name in sorted(gains, key=gains.__getitem__, reverse=True):
        is_twin = {edge.shape, rivals[name]} == {rivals[CS137], rivals[CO60]}
        if gains[name] > (min(mistakable, decisive) if is_twin else decisive):
            raise FitError(
                f"{place} looks more like the edge of {name}; check the nuclide given, and if it "
                "is right, record a longer run or use Na-22"
            )


def _drawing(histogram: Histogram, nuclide: str, edges: tuple[Edge, ...]) -> EdgeFit:
    """Return the spectrum in equal bins of charge, as people are used to seeing it."""
    bounds = np.linspace(0, 1.5 * edges[-1].charge, 201)
    evenly = partial(rebinned, edges=histogram.bounds, new_edges=bounds)
    expected, outside = np.zeros_like(histogram.counts), np.ones_like(histogram.counts)
    for edge in edges:
        expected[edge.window], outside[edge.window] = edge.expected, 0
    fitted = (evenly(outside) == 0) & (bounds[:-1] >= histogram.bounds[0])
    return EdgeFit(
        label=nuclide,
        charge_edges=bounds,
        counts=evenly(histogram.counts),
        expected=np.where(fitted, evenly(expected), np.nan),
        edges=tuple(
            ComptonEdge(
                nuclide=nuclide,
                light_mevee=nuclides.compton_edge_mev(max(lines_mev)),
                charge=edge.charge,
                charge_error=edge.charge_error,
            )
            for edge, lines_mev in zip(edges, EDGE_LINES_MEV[nuclide][-len(edges) :], strict=True)
        ),
    )
