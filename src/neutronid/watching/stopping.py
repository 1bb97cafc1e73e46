"""When a watched run has said enough, and how long that will take."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from neutronid.core.binning import rebinned
from neutronid.core.coincidences import PairCounts
from neutronid.core.errors import NeutronidError
from neutronid.core.spectra import Measurement, Spectrum
from neutronid.inference.result import Identification
from neutronid.model.arrays import GENERATORS, LINE
from neutronid.model.gamma_band.edges import EdgeFit
from neutronid.model.pairs.bins import Bins

FIRST_LOOK = 128
"""The usable neutrons at which a verdict may first stop a run. This and the spacing of the looks
are judgements; studies/stopping.py measures the false stops that they give."""
_LOOKS_A_DOUBLING = 2
_MOST_LOOKS_AHEAD = 14
"""The looks that a forecast covers, which reach about 100 times the counts so far."""
_ENOUGH_TO_GIVE_UP = 10_000
"""The usable neutrons needed to forecast that a run will never be confident. It is a judgement:
with fewer, the best model is too often one that later counts overturn."""


def usable_neutrons(measurement: Measurement) -> int:
    """Return the counts within the spectra's usable ranges, below which many are gammas.

    Parameters
    ----------
    measurement
        The spectra of the run so far.
    """
    total = 0.0
    for spectrum in measurement.spectra:
        band = spectrum.usable_band or spectrum.edges[[0, -1]]
        total += rebinned(spectrum.counts, spectrum.edges, np.array(band))[0]
    return round(total)


def next_look(neutrons: float) -> int:
    """Return the next count of usable neutrons at which a verdict may stop the run.

    Looks are spaced by a constant factor. Verdicts at nearly the same count are strongly
    correlated, so looking more often would add false stops and save little time.

    Parameters
    ----------
    neutrons
        The usable neutrons so far; the result is greater.
    """
    looks = 0
    while (count := round(FIRST_LOOK * 2 ** (looks / _LOOKS_A_DOUBLING))) <= neutrons:
        looks += 1
    return count


def is_confident(result: Identification, confidence: float) -> bool:
    """Return whether every source that is more likely present than not is claimed surely.

    Parameters
    ----------
    result
        The verdict.
    confidence
        The posterior probability that each claimed source must reach.
    """
    likely = [source for source in result.sources if source.probability > 0.5]
    # No count tells a generator from another line of its energy, so that doubt is not waited out.
    line = sum(source.probability for source in result.sources if source.name == LINE)
    return (
        result.verdict == "identified"
        and not result.one_of
        and all(each.name in result.present for each in likely)
        and all(
            each.probability + line * (each.name in GENERATORS) >= confidence for each in likely
        )
    )


def neutrons_needed(
    result: Identification,
    measurement: Measurement,
    judge: Callable[[Measurement], Identification],
    confidence: float,
) -> float | None:
    """Forecast the count of usable neutrons at which the verdict will be confident.

    The counts to come are taken to be just what the best model expects.

    Parameters
    ----------
    result
        The verdict on the run so far.
    measurement
        The spectra of the run so far.
    judge
        Gives the verdict on a forecast measurement.
    confidence
        The posterior probability that each claimed source must reach.

    Returns
    -------
    neutrons
        The count at the first confident look. It is None if there is too little to go by, and
        infinite if the templates, and not the counts, are the limit.
    """
    if result.verdict not in ("identified", "ambiguous") or not result.models[0].sources:
        return None
    neutrons = max(usable_neutrons(measurement), 1)
    looks = [next_look(neutrons)]
    while len(looks) < _MOST_LOOKS_AHEAD:
        looks.append(next_look(looks[-1]))

    def would_do(count: int) -> bool:
        spectra = tuple(
            _extrapolated(each, result, count / neutrons) for each in measurement.spectra
        )
        pairs = measurement.pairs and _later_pairs(measurement.pairs, result, count / neutrons)
        try:
            later = judge(replace(measurement, spectra=spectra, pairs=pairs))
        except NeutronidError:
            return False
        return is_confident(later, confidence)

    first = 0 if would_do(looks[0]) else bisect_left(looks, True, lo=1, key=would_do)
    if first < len(looks):
        return looks[first]
    return math.inf if neutrons >= _ENOUGH_TO_GIVE_UP else None


def _later_pairs(pairs: PairCounts, result: Identification, factor: float) -> PairCounts:
    later = pairs.lengthened(factor)
    for fit in result.companion_fits:
        if isinstance(fit.detail, Bins):
            return fit.detail.holding(
                later, fit.measured + (factor - 1) * sum(fit.components.values())
            )
    return later


def _extrapolated(spectrum: Spectrum, result: Identification, factor: float) -> Spectrum:
    fit = next((fit for fit in result.fits if fit.kind == spectrum.kind), None)
    expected = rebinned(fit.expected, fit.edges, spectrum.edges) if fit else spectrum.counts
    # Rounded along the spectrum, or a thin tail would vanish.
    running = np.round(np.cumsum(spectrum.counts + (factor - 1) * expected))
    scaled = {
        name: value * factor
        for name in ("live_time_s", "gamma_leakage", "gamma_counts", "accidentals")
        if (value := getattr(spectrum, name)) is not None
    }
    band = next((f.detail for f in result.companion_fits if isinstance(f.detail, EdgeFit)), None)
    if band and spectrum.gamma_counts is not None:
        # Scaled up, today's noise would pass for Compton edges.
        noise = rebinned(band.counts - band.expected, band.edges, spectrum.edges)
        scaled["gamma_counts"] = np.maximum(scaled["gamma_counts"] - (factor - 1) * noise, 0)
    return replace(spectrum, counts=np.diff(running, prepend=0), **scaled)
