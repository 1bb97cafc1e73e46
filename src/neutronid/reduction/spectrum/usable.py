"""The stretch of a channel's recoil spectrum that shows the source rather than the electronics."""

from dataclasses import replace

import numpy as np

from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.detector.bands import CutQuality
from neutronid.reduction.spectrum import tally as rows
from neutronid.reduction.spectrum.ends import whole_range_mevee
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
_USUAL_HEIGHT_RATIO = 1.2
"""A gamma's height over a neutron's of the same charge, as in measured EJ-309 and stilbene runs."""


def usable_bins(tally: Tally, quality: CutQuality) -> Bools:
    """Return which bins lie above the threshold, where the bands are apart, and below clipping.

    Parameters
    ----------
    tally
        The histograms of the channel's events.
    quality
        The PSD cut's performance in each bin of the recoil spectrum.
    """
    low, high = RECOIL_EDGES_MEVEE[:-1], RECOIL_EDGES_MEVEE[1:]
    good = tally.recoil[rows.GAMMA] + tally.recoil[rows.NEUTRON]
    if not good.any():
        return np.zeros(len(good), bool)
    merit = quality.figure_of_merit
    needed_merit = np.clip(0.8 * merit[good > 0].max(), _LEAST_MERIT, _GOOD_MERIT)
    lowest_mevee, highest_mevee = _recorded_mevee(tally, quality)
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
    quality = replace(CutQuality.perfect(bins), height_ratio=np.full(bins, _USUAL_HEIGHT_RATIO))
    low, high = _recorded_mevee(tally, quality)
    high = min(high, RECOIL_EDGES_MEVEE[-1])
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


def _recorded_mevee(tally: Tally, quality: CutQuality) -> tuple[float, float]:
    threshold_mevee = max(_LOWEST_MEVEE, _neutron_threshold_mevee(tally.fine, quality))
    low, high = whole_range_mevee(tally, threshold_mevee, quality.leakage_per_gamma)
    good = tally.recoil[rows.GAMMA] + tally.recoil[rows.NEUTRON]
    return low, min(high, _clipping_mevee(good, tally.recoil[rows.CLIPPED]))


def _neutron_threshold_mevee(fine: Ints, quality: CutQuality) -> float:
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
