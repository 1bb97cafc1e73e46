"""The upper limits that channels' spectra suggest, held against the other channels.

One channel's limit ends the spectrum of all, and each channel may show one by chance.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy  # It loads each of its parts on first use.

from neutronid.core.arrays import Ints
from neutronid.core.detector.bands import CutQuality
from neutronid.reduction.spectrum.cut_off import cut_offs_mevee
from neutronid.reduction.spectrum.tally import FINE_EDGES_MEVEE, Tally
from neutronid.reduction.spectrum.usable import (
    inferred_range_mevee,
    leakage_of,
    trigger_mevee,
    whole_range_mevee,
)

_COMPARED_AT = np.append(0.5, 1.2 ** np.arange(9))
"""The light above which pulses are counted, over the limit. The first count sets the scale."""
_LEAST_CHANCE = 1e-4
"""A channel that has so few bright pulses less often than this has a limit of its own. It allows
for the channel and the place having been picked for looking odd. This is a judgement."""
_LEAST_KEPT = 0.4
"""Cells differ in gain and in what they see, so a sound one may have only this part of the bright
pulses that the others suggest. Far enough above a limit there are none. This is a judgement."""
_WHOLE_WITHIN, _FEWEST_WHOLE, _WHOLE_UP_TO = 0.3, 100, 3
"""A particle is whole if it stays this near to what the other channels suggest, wherever that is
so many counts, and for at least so many steps of 20 % above the limit. These are judgements."""


def upper_limits_mevee(tallies: Sequence[Tally], qualities: Sequence[CutQuality]) -> list[float]:
    """Return the light up to which each channel's spectrum is whole, or infinity.

    A channel keeps its limit if it lacks pulses that the others have above it. Otherwise the limit
    is common to all or is chance, and their pooled counts tell which. Flagged clipping is apart.

    Parameters
    ----------
    tallies
        The histograms of each channel's events.
    qualities
        The performance of each channel's PSD cut, in the bins of the recoil spectrum.
    """
    ranges = [
        inferred_range_mevee(tally, quality, len(tallies))
        for tally, quality in zip(tallies, qualities, strict=True)
    ]
    pooled = replace(
        tallies[0],
        recoil=np.sum([tally.recoil for tally in tallies], axis=0),
        fine=np.sum([tally.fine for tally in tallies], axis=0),
        fine_strays=np.sum([tally.fine_strays for tally in tallies], axis=0),
        ends=None,
    )
    weights = [tally.classified - tally.neutrons + 1 for tally in tallies]
    leakage = np.average([leakage_of(quality) for quality in qualities], 0, weights)
    low_mevee = max(low for low, _ in ranges)
    _, common_mevee = whole_range_mevee(pooled, low_mevee, leakage, 1)
    # A step is where some channels end. If all go on, it is the source's: a Compton edge, say.
    if common_mevee < np.inf and not any(_lacks(each, pooled, common_mevee) for each in tallies):
        _, common_mevee = whole_range_mevee(pooled, low_mevee, leakage, 1, ends_in_steps=False)
    # One setting cuts each readout at another light, which pooling blurs. Chance would cut few.
    cut_offs = np.concatenate(
        [
            cut_offs_mevee(tally, trigger_mevee(tally, quality))
            for tally, quality in zip(tallies, qualities, strict=True)
        ]
    )
    if np.isfinite(cut_offs).mean() > 0.5:
        common_mevee = min(common_mevee, float(cut_offs.min()))
    return [
        min(high, common_mevee) if high < np.inf and _lacks(tally, pooled, high) else common_mevee
        for tally, (_, high) in zip(tallies, ranges, strict=True)
    ]


def _lacks(tally: Tally, pooled: Tally, limit_mevee: float) -> bool:
    """Return whether a channel lacks bright pulses of either particle that the others have.

    A limit drops pulses, dims them or moves them out of their band, whereas a chance heap leaves
    the brighter ones alone. Each particle has its own scale, since cells see different sides.
    """
    own, both = (_counts_above(each, limit_mevee) for each in (tally, pooled))
    share = own[:, :1] / both[:, :1].clip(1)
    expected, least = share * both[:, 1:], _LEAST_KEPT * share / (1 - (1 - _LEAST_KEPT) * share)
    is_lacking = scipy.special.bdtr(own[:, 1:], both[:, 1:], least).min(axis=1) < _LEAST_CHANCE
    is_full = expected >= _FEWEST_WHOLE
    is_off = is_full & (abs(own[:, 1:] - expected) > _WHOLE_WITHIN * expected)
    # The electronics act on both particles, so one that is whole far above the limit disproves it.
    is_whole = is_full[:, _WHOLE_UP_TO] & ~is_off.any(axis=1) & ~is_lacking
    return bool(is_lacking.any() and not is_whole.any())


def _counts_above(tally: Tally, limit_mevee: float) -> Ints:
    """Return the gammas, and the pulses outside their band, above each of `_COMPARED_AT`."""
    gammas, neutrons = tally.fine
    is_above = FINE_EDGES_MEVEE[1:, None] > limit_mevee * _COMPARED_AT
    return np.asarray(np.array([gammas, neutrons + tally.fine_strays]) @ is_above)
