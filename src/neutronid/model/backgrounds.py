"""What is in a neutron spectrum besides the sources. Every model holds it, and none claims it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.bank import Template
from neutronid.core.binning import rebinned
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.spectra import LEAKAGE_ERROR, UNITS, Spectrum
from neutronid.model.arrays import MEASURED_BACKGROUND, Background, KnownCounts
from neutronid.model.exposure import cell_factor, relative_efficiency
from neutronid.model.fit_range import Band
from neutronid.model.response import curve_of

COSMIC = "cosmic and stray events"
_COSMIC_PER_S = 0.02
"""Above 0.2 MeVee in a 51 mm cell at sea level, for a bank that has no template of them."""
_COSMIC_MARGIN = 1.5
_COSMIC_ERROR = 0.6
"""Relative. With the margin it reaches four times the rate at sea level, as at 2,000 m."""
_UNTIMED_COSMIC_COUNTS = 1.0
_COSMIC_PER_GAMMA = 3e-4
"""Without a live time, the room's own gammas are the only clock."""
_STRAY_SHARE = {"recoil": 2e-4, "tof": 5e-3}
_TAIL_SHARE = 1e-3
"""Of the gammas: those that pass the cut although a Gaussian band says that they cannot."""
_UNKNOWN_LEAK_SHARE = 0.01
_PILE_UP_SHARE = 1e-3
_UNRESOLVED_S = 1e-7
_MODEL_SCATTER = 0.15
"""How far a modelled background may be off in each bin."""
_BACKGROUND_DRIFT = 0.05
_ACCIDENTALS_ERROR = 0.1
_WINDOW_COUNTS = 10
_NEGLIGIBLE_COUNTS = 0.02


@dataclass(frozen=True, eq=False)
class Part:
    """One background in one band."""

    counts: Floats
    relative_error: float | None = None
    """Of the total; None if only its order of magnitude is known."""
    variance: Floats | None = None
    predicted: KnownCounts | None = None
    """For one whose prior is wider than what is known of it."""

    @property
    def known(self) -> KnownCounts | None:
        """The counts that were measured or predicted, if any were."""
        total = float(self.counts.sum())
        return (
            KnownCounts(total, self.relative_error * total)
            if self.relative_error
            else self.predicted
        )


def measured_parts(band: Band, background: Spectrum | None, exact: bool) -> dict[str, Part]:
    parts = {}
    if background is not None:
        parts[MEASURED_BACKGROUND] = _measured(band, background, exact)
    if band.spectrum.accidentals is not None:
        counts = band.merged(np.nan_to_num(band.spectrum.accidentals))
        if counts.sum() > 0:
            error = np.hypot(_ACCIDENTALS_ERROR, 1 / np.sqrt(1 + counts.sum()))
            parts["accidentals"] = Part(_smoothed(counts, band.edges, 0.1)[0], error)
    return parts


def modelled_parts(
    band: Band, templates: Sequence[Template], has_background: bool
) -> dict[str, Part]:
    """``templates`` are the bank's backgrounds of this kind."""
    spectrum, edges = band.spectrum, band.edges
    stray = _STRAY_SHARE[spectrum.kind] * band.counts.sum()
    if spectrum.kind == "tof":
        flat = np.diff(edges) / (edges[-1] - edges[0])
        return {COSMIC: Part((stray + _UNTIMED_COSMIC_COUNTS) * flat, predicted=_cosmic(0.0))}
    gammas = None if spectrum.gamma_counts is None else np.nan_to_num(spectrum.gamma_counts)
    rates = -_COSMIC_PER_S * np.diff((0.4 / (edges + 0.2)) ** 0.4)
    if templates:
        # A little of the plain curve stays, for stray events above the template's end.
        rates = rates / 50 + sum(
            curve_of(template, spectrum.resolution).accepted(band) * cell_factor(template, spectrum)
            for template in templates
        )
    else:
        rates = rates * (len(spectrum.cells) or 1)
    if has_background:
        cosmic = 0.1
    elif spectrum.live_time_s:
        cosmic = _COSMIC_MARGIN * spectrum.live_time_s * rates.sum()
    else:
        cosmic = _UNTIMED_COSMIC_COUNTS + _COSMIC_PER_GAMMA * (
            0 if gammas is None else gammas.sum()
        )
    counts = (cosmic + stray + _NEGLIGIBLE_COUNTS) * rates / rates.sum()
    parts = {COSMIC: Part(counts, predicted=_cosmic(cosmic if spectrum.live_time_s else 0.0))}
    parts["pile-up"] = Part(_pile_up(band, gammas))
    if gammas is None:
        # Bands merge towards low light, whatever the detector.
        leak = (0.5 + _UNKNOWN_LEAK_SHARE * band.counts.sum()) * -np.diff(np.exp(-edges / 0.25))
        parts["gamma leakage"] = Part(leak)
    else:
        parts["gamma tail"] = Part(_TAIL_SHARE * _smoothed(band.merged(gammas), edges)[0])
    if spectrum.gamma_leakage is not None:
        leak = band.merged(np.nan_to_num(spectrum.gamma_leakage))
        predicted = KnownCounts(float(leak.sum()), LEAKAGE_ERROR * float(leak.sum()))
        parts["gamma leakage"] = Part(1.5 * leak, predicted=predicted)
    return parts


def _cosmic(counts: float) -> KnownCounts:
    """Allow for the cosmic neutrons of a known live time, and for a stray event in any run."""
    counts += _UNTIMED_COSMIC_COUNTS
    return KnownCounts(counts, _COSMIC_ERROR * counts, is_certain=False)


def pooled(
    parts: Sequence[dict[str, Part]], bands: Sequence[Band]
) -> tuple[tuple[Background, ...], Floats]:
    """One component of each name across all bands, and each bin's extra dispersion."""
    empty = [Part(np.zeros(len(band.cuts) - 1)) for band in bands]
    backgrounds, variance = [], np.zeros(sum(len(part.counts) for part in empty))
    known, modelled = np.zeros_like(variance), np.zeros_like(variance)
    for name in dict.fromkeys(name for of_band in parts for name in of_band):
        pieces = [of_band.get(name, none) for of_band, none in zip(parts, empty, strict=True)]
        counts = np.concatenate([piece.counts for piece in pieces])
        total = float(counts.sum())
        errors = [p.relative_error * p.counts.sum() for p in pieces if p.relative_error]
        if errors:
            known += counts
            variance += np.concatenate(
                [0 * p.counts if p.variance is None else p.variance for p in pieces]
            )
        else:
            modelled += counts
        if errors or total >= _NEGLIGIBLE_COUNTS:
            error = float(sum(errors)) or None
            backgrounds.append(
                Background(name=name, shape=counts / total, counts=total, counts_error=error)
            )
    level = np.concatenate([_smoothed(band.counts, band.edges)[0] for band in bands])
    variance += (_MODEL_SCATTER * np.minimum(modelled, level)) ** 2
    return tuple(backgrounds), variance / np.maximum(level, known) ** 2


def _measured(band: Band, background: Spectrum, exact: bool) -> Part:
    live_time_s, edges = band.spectrum.live_time_s, band.edges
    if not (live_time_s and background.live_time_s):
        raise MissingFactError(
            "a background needs the live time of both runs: give --live-time-s, "
            "or put '# live_time_s: ...' at the top of each spectrum"
        )
    if not np.all(np.isfinite(background.counts) & (background.counts >= 0)):
        raise InputError("the background's counts must be finite and not negative")
    if background.edges[0] > edges[0] + 1e-6:
        raise InputError(
            f"the background must reach down to {edges[0]:g} {UNITS[background.kind]}, "
            "where the band starts"
        )
    counts = rebinned(background.counts * band.is_open(background.edges), background.edges, edges)
    smooth, behind_each = _smoothed(counts, edges)
    smooth *= live_time_s / background.live_time_s * relative_efficiency(band.spectrum, background)
    error = np.hypot(1 / np.sqrt(1 + counts.sum()), 0 if exact else _BACKGROUND_DRIFT)
    return Part(smooth, error, smooth**2 / behind_each)


def _smoothed(counts: Floats, edges: Floats, unseen: float = 0.5) -> tuple[Floats, Floats]:
    """Average each bin over a window that holds enough counts; also give the counts behind it.

    An empty window does not prove a rate of zero, so ``unseen`` counts are added to each.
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


def _pile_up(band: Band, gammas: Floats | None) -> Floats:
    """Two pulses taken for one have the light of both, and the tail of a neutron."""
    spectrum = band.spectrum
    events = spectrum.counts if gammas is None else spectrum.counts + gammas
    total = float(events.sum())
    if total == 0:
        return np.zeros(len(band.cuts) - 1)
    grid = np.arange(0, band.edges[-1] + 0.1, 0.05)
    single = rebinned(events, spectrum.edges, grid) / total
    share = _PILE_UP_SHARE + min(_UNRESOLVED_S * total / (spectrum.live_time_s or np.inf), 0.05)
    double = np.convolve(np.convolve(single, single), [0.5, 0.5])[: len(single)]
    return np.clip(rebinned(share * total * double, grid, band.edges), 0, None)
