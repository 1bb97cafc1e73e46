"""The stretch of a channel's recoil spectrum that shows the source rather than the electronics.

A source gives each particle a spectrum of its own. The electronics treat both alike, so an edge
that both spectra have in the same place is the electronics'.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.detector.bands import CutQuality
from neutronid.reduction.spectrum import tally as rows
from neutronid.reduction.spectrum.cut_off import CARBON_EDGE_MEVEE, cut_offs_mevee, without_pulsers
from neutronid.reduction.spectrum.steps import (
    STEP_MARGIN,
    STEP_SPAN,
    STEP_WINDOW,
    comb_end,
    heaps,
    nearby,
    shared_steps,
)
from neutronid.reduction.spectrum.tally import FINE_EDGES_MEVEE, RECOIL_EDGES_MEVEE, Tally

_LOWEST_MEVEE = 0.1
"""Below this, light curves and carbon recoils are too uncertain on any detector."""
_GOOD_MERIT, _LEAST_MERIT = 1.0, 0.7
"""The figure of merit that always suffices, and the least that may. At 1 the bands' centres lie 4.7
sigmas apart, and at 0.7 they lie 3.3 apart. This is a judgement."""
_LEAST_ACCEPTANCE = 0.8
"""Below this, the correction for lost neutrons leans too much on the bands' shapes. This is a
judgement."""
_LEAST_MEASURED_ACCEPTANCE = 0.3
"""The least for a user's classifier, whose acceptance is counted rather than modelled. Below it,
a group of 30 neutrons has under 10 that pass. This is a judgement."""
_MOST_CLIPPED = 0.03
"""The share of a bin that clipping may take unnoticed by the fit. This is a judgement."""
USUAL_HEIGHT_RATIO = 1.2
"""A gamma's height over a neutron's of the same charge, as in measured EJ-309 and stilbene runs."""

_LIGHT_MEVEE = FINE_EDGES_MEVEE[:-1]
_HEAP_MARGIN = 1.3
"""Saturated pulses pull the fitted bands off the sound ones, about this far below them."""
_LEAST_GAMMA_SHARE, _FEWEST_IN_A_BAND = 0.01, 15
"""Behind 5 cm of lead, Geant4 scenes still have 5 % as many gammas as neutrons above 1 MeVee."""
_CUT_BINS, _FEWEST_AT_A_CUT = 3, 14
"""A trigger takes over 3 % of light to turn on, and starts with single events; judgements."""
FAST_MEVEE, FAST_SHARE = 5.5, 0.05
"""Only sources as fast as D-T have this share of their counts above this light."""
_ALPHAS_END_MEVEE = 2.5
"""Such neutrons break carbon up, and its alphas make their own steps and heaps below this light."""
_HIGHEST_THRESHOLD_MEVEE = 0.55
"""A rise below this is taken for a trigger, and one above it for saturation. The measured runs'
triggers lie below 0.3 MeVee, and their ranges end above 3."""


def usable_bins(tally: Tally, quality: CutQuality, limit_mevee: float | None = None) -> Bools:
    """Return which bins lie above the threshold, where the bands are apart, and below clipping.

    Parameters
    ----------
    tally
        The histograms of the channel's events.
    quality
        The PSD cut's performance in each bin of the recoil spectrum.
    limit_mevee
        An upper limit that was settled with other channels, in place of the channel's own.
    """
    low, high = RECOIL_EDGES_MEVEE[:-1], RECOIL_EDGES_MEVEE[1:]
    good = tally.recoil[rows.GAMMA] + tally.recoil[rows.NEUTRON]
    if not good.any():
        return np.zeros(len(good), bool)
    merit = quality.figure_of_merit
    needed_merit = np.clip(0.8 * merit[good > 0].max(), _LEAST_MERIT, _GOOD_MERIT)
    lowest_mevee, highest_mevee = unspoilt_mevee(tally, quality, limit_mevee)
    by_bands = quality.acceptance if quality.band_acceptance is None else quality.band_acceptance
    usable = (
        (low >= lowest_mevee - 1e-9)
        & (high <= highest_mevee)
        & (merit >= needed_merit)
        & (by_bands >= _LEAST_ACCEPTANCE)
        & (quality.acceptance >= _LEAST_MEASURED_ACCEPTANCE)
    )
    stretch = np.cumsum(~usable)
    fullest = np.bincount(stretch, (good + 1e-3) * usable).argmax()
    # A dip higher up, as at a Compton edge's pile-up, is left to the acceptance and the leakage:
    # ending there would throw away the clean neutrons beyond the gammas.
    reaches = np.logical_or.accumulate(usable[::-1])[::-1]
    return np.asarray(np.logical_or.accumulate(usable & (stretch == fullest)) & reaches)


def recorded_mevee(tally: Tally) -> tuple[float, float]:
    """Return the light between which every pulse is recorded whole, whatever PSD makes of it.

    Parameters
    ----------
    tally
        The histograms of the channel's events.
    """
    bins = len(RECOIL_EDGES_MEVEE) - 1
    quality = replace(CutQuality.perfect(bins), height_ratio=np.full(bins, USUAL_HEIGHT_RATIO))
    low, high = unspoilt_mevee(tally, quality)
    return float(np.ceil(low * rows.BINS_PER_MEVEE - 1e-6) / rows.BINS_PER_MEVEE), float(high)


def highest_light_mevee(fine: Ints) -> float:
    """Return how far the events show that the recording reaches; a list may be cut above that.

    Parameters
    ----------
    fine
        The counts in the bins of `FINE_EDGES_MEVEE`.
    """
    top = int(np.flatnonzero(fine)[-1])
    # Within 3 % of its top, a spectrum that ends by itself has all but died away.
    is_cut_off = fine[max(top - 3, 0) : top].sum() >= 20
    return float(FINE_EDGES_MEVEE[top] * (0.97 if is_cut_off else 1.15))


def _turn_on_mevee(fine: Ints) -> tuple[float, float]:
    """Return where the count has risen to a tenth, and to a half, of its first peak."""
    centres = np.sqrt(FINE_EDGES_MEVEE[1:] * FINE_EDGES_MEVEE[:-1])
    running = fine.cumsum()
    foot = centres[np.searchsorted(running, 0.02 * running[-1])]
    is_near = centres <= 2.5 * foot
    # Smooth until the peak holds some hundred events, or noise would set its height.
    reach = int(np.clip(100 * 40 / (fine[is_near].sum() + 1), 0, 25))
    density = np.convolve(fine / centres, np.ones(2 * reach + 1), "same")
    peak = density[is_near].max()
    tenth, half = (float(centres[np.argmax(density >= share * peak)]) for share in (0.1, 0.5))
    return tenth, half


def inferred_range_mevee(tally: Tally, quality: CutQuality, channels: int) -> tuple[float, float]:
    """Return the light between which the shapes of a channel's spectra show no limit.

    Parameters
    ----------
    tally, quality
        As for `usable_bins`.
    channels
        How many channels are searched for limits, each of which may show one by chance.
    """
    return whole_range_mevee(tally, trigger_mevee(tally, quality), leakage_of(quality), channels)


def trigger_mevee(tally: Tally, quality: CutQuality) -> float:
    """Return the light from which a channel's first trigger takes every neutron.

    Parameters
    ----------
    tally, quality
        As for `usable_bins`.
    """
    return max(_LOWEST_MEVEE, _neutron_threshold_mevee(tally.fine, quality))


def leakage_of(quality: CutQuality) -> Floats:
    """Return the gammas that pass a cut for each gamma that fails it, and for each stray event.

    Parameters
    ----------
    quality
        The PSD cut's performance in each bin of the recoil spectrum.
    """
    return np.array([quality.leakage_per_gamma, quality.leakage_per_stray])


def unspoilt_mevee(
    tally: Tally, quality: CutQuality, limit_mevee: float | None = None
) -> tuple[float, float]:
    """Return the light between a channel's threshold and its lowest limit, flagged or inferred.

    Parameters
    ----------
    tally, quality, limit_mevee
        As for `usable_bins`.
    """
    low, high = inferred_range_mevee(tally, quality, 1)
    high = high if limit_mevee is None else limit_mevee
    good = tally.recoil[rows.GAMMA] + tally.recoil[rows.NEUTRON]
    clipping_mevee = _clipping_mevee(good, tally.recoil[rows.CLIPPED])
    return low, min(high, clipping_mevee, float(RECOIL_EDGES_MEVEE[-1]))


def _starts_at_once(fine: Ints) -> bool:
    """Return whether a spectrum starts at its full height, as it does after a cut on charge.

    Few events show that too, though not once they are smoothed.
    """
    first = int(np.argmax(fine > 0))
    density = (fine / _LIGHT_MEVEE)[first:]
    peak = np.convolve(density, np.ones(STEP_WINDOW) / STEP_WINDOW).max()
    is_told = fine[first : first + _CUT_BINS].sum() >= _FEWEST_AT_A_CUT
    return bool(is_told and density[:_CUT_BINS].mean() > peak / 2)


def _neutron_threshold_mevee(fine: Ints, quality: CutQuality) -> float:
    if _starts_at_once(whole := fine.sum(axis=0)):
        return float(_LIGHT_MEVEE[np.argmax(whole > 0)])
    # Gammas alone where they are enough: with neutrons, the count turns on in two steps.
    gammas = fine[rows.GAMMA]
    tenth, half = _turn_on_mevee(gammas if gammas.sum() >= 0.1 * fine.sum() else fine.sum(axis=0))
    if tenth > 0.97 * half:
        return half / 1.01  # A sharp cut on charge, which is the same for both particles.
    full = half + 2.5 * (half - tenth)
    # The trigger sees height, and a neutron's charge is in its tail. Squared, since the light
    # that comes between the peak and the tail gate is late too.
    return float(full * np.interp(full, RECOIL_EDGES_MEVEE[1:], quality.height_ratio) ** 2)


def _clipping_mevee(good: Ints, clipped: Ints) -> float:
    window: Floats = np.ones(5)
    lost, kept = np.convolve(clipped, window, "same"), np.convolve(good, window, "same")
    # Below the middle of the spectrum, a clipped event is pile-up or a discharge.
    is_bright = good.cumsum() >= good.sum() / 2
    spoilt = np.flatnonzero((lost > _MOST_CLIPPED * (lost + kept)) & (clipped > 0) & is_bright)
    return float(RECOIL_EDGES_MEVEE[spoilt[0]]) if len(spoilt) else np.inf


def whole_range_mevee(
    tally: Tally,
    threshold_mevee: float,
    leakage: Floats,
    channels: int,
    ends_in_steps: bool = True,
) -> tuple[float, float]:
    """Return the light between which every pulse was recorded, and recorded whole.

    Parameters
    ----------
    tally
        The events of one channel, which may be those of several cells in one list.
    threshold_mevee
        Where the first trigger has turned on. The range starts there or higher.
    leakage
        The two rows that `leakage_of` gives.
    channels
        As for `inferred_range_mevee`.
    ends_in_steps
        Whether a step down in both particles is taken for the end of one of the cells.
    """
    gammas, neutrons, strays, steps = _features(tally, threshold_mevee)
    is_dim = _LIGHT_MEVEE < _HIGHEST_THRESHOLD_MEVEE
    low = _LIGHT_MEVEE[(steps > 0) & is_dim].max(initial=0.0) * STEP_MARGIN
    low = max(float(low), threshold_mevee)
    # A threshold is a step itself, and bends the slopes that the next ones are told by.
    is_clear = (low * STEP_SPAN < _LIGHT_MEVEE) & ends_in_steps
    # A band that is mostly leaked gammas repeats their Compton edges, and so confirms nothing.
    per_gamma, per_stray = (np.interp(_LIGHT_MEVEE, RECOIL_EDGES_MEVEE[1:], row) for row in leakage)
    confirms = nearby(neutrons) >= 2 * nearby(gammas * per_gamma)
    # So does pile-up. That bears on steps alone, since saturation sends pulses astray too.
    # Near the sum of two edges, it puts as many pulses in the band as beyond it.
    piled_up = strays * np.maximum(per_stray, 1)
    is_clear &= nearby(neutrons) >= 2 * nearby(gammas * per_gamma + piled_up)
    if neutrons[_LIGHT_MEVEE > FAST_MEVEE].sum() > FAST_SHARE * neutrons.sum():
        confirms &= _LIGHT_MEVEE > _ALPHAS_END_MEVEE
    is_heap = heaps(gammas, neutrons + strays, channels)
    is_heap &= confirms & ~is_dim & (low < _LIGHT_MEVEE)
    clipped_below = np.append(0, tally.recoil[rows.CLIPPED].cumsum())
    clipped = np.diff(np.interp(FINE_EDGES_MEVEE, RECOIL_EDGES_MEVEE, clipped_below))
    high = min(
        _LIGHT_MEVEE[(steps < 0) & is_clear & confirms].min(initial=np.inf) / STEP_MARGIN,
        _LIGHT_MEVEE[is_heap].min(initial=np.inf) / _HEAP_MARGIN,
        *cut_offs_mevee(tally, threshold_mevee),
        _gammas_vanish_mevee(gammas, neutrons + strays, clipped) / _HEAP_MARGIN**2,
    )
    return low, float(high)


@lru_cache(maxsize=64)
def _features(tally: Tally, threshold_mevee: float) -> tuple[Floats, Floats, Floats, Floats]:
    """Kept, since each channel's range is asked for alone, among others, and for its pairs."""
    gammas, neutrons, strays = (
        without_pulsers(counts, threshold_mevee)
        for counts in (tally.fine[rows.GAMMA], tally.fine[rows.NEUTRON], tally.fine_strays)
    )
    steps = shared_steps(gammas, neutrons)
    steps[: comb_end(tally.fine.sum(axis=0))] = 0
    return gammas, neutrons, strays, steps


def _gammas_vanish_mevee(gammas: Floats, others: Floats, clipped: Floats) -> float:
    """Return where a full gamma band stops dead while other pulses go on; else infinity.

    Neutrons always come with gammas of capture and of inelastic scattering, up to 4.4 MeV at least.
    Saturation flattens a pulse's head, and so moves every brighter gamma out of its band.
    """
    gammas_above, others_above = (each[::-1].cumsum()[::-1] for each in (gammas, others))
    gammas_below, others_below = (
        np.roll(above, STEP_WINDOW) - above for above in (gammas_above, others_above)
    )
    vanish = (gammas_above < _LEAST_GAMMA_SHARE * others_above) & (others_above > _FEWEST_IN_A_BAND)
    was_full = (gammas_below > _FEWEST_IN_A_BAND) & (gammas_below > others_below / 2)
    is_low = _LIGHT_MEVEE < CARBON_EDGE_MEVEE / _HEAP_MARGIN
    # Gammas are taller than neutrons, so the ADC clips them first. That spoils nothing below.
    is_unclipped = nearby(clipped) < gammas_below / 2
    return float(_LIGHT_MEVEE[vanish & was_full & is_low & is_unclipped].min(initial=np.inf))
