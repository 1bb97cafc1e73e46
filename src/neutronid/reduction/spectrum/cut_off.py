"""The end that an upper-level cut or clipping gives a spectrum, as against the source's own."""

from functools import lru_cache

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.reduction.spectrum.artefacts import (
    EDGELESS_MEVEE,
    LEAST_EDGE_EVIDENCE,
    End,
    end_of,
    narrow_peaks,
)
from neutronid.reduction.spectrum.steps import NEUTRON_LAG, STEP_GAP
from neutronid.reduction.spectrum.tally import FINE_EDGES_MEVEE, Tally

_LIGHT_MEVEE = FINE_EDGES_MEVEE[:-1]
CARBON_EDGE_MEVEE = 4.2
"""The Compton edge of the gammas of 4.44 MeV."""
_ALPHA_BE_END_SHARE = 0.06
"""The most that `End.share` is for alpha-Be: three times what the measured runs have."""
_LONGEST_FOOT = 0.8
"""Gammas that outlast their edge by more than this factor have a Compton edge, and no limit. This
is a judgement."""
_WIDEST_PULSER = 1.33
"""From foot to foot, at a sigma of 4 %. A wider peak may be a heap, and the range stops below."""


@lru_cache(maxsize=64)
def cut_offs_mevee(tally: Tally, threshold_mevee: float) -> tuple[float, ...]:
    """Return the light from which each of a cell's readouts loses pulses, or infinity.

    Parameters
    ----------
    tally
        The histograms of a channel, which has one readout, or of a bar, which has two.
    threshold_mevee
        Where the trigger has turned on.
    """
    readouts, reach = tally.fine[None], 1.0
    if tally.ends and tally.light_mevee > 0:
        # Hits lie evenly along a bar, so the largest log factor is root 3 times their spread.
        readouts = tally.ends.fine
        reach = float(np.exp(np.sqrt(3 * tally.ends.spread / tally.light_mevee)))
    return tuple(
        _cut_off_mevee(
            without_pulsers(gammas, threshold_mevee),
            without_pulsers(neutrons, threshold_mevee),
            reach,
        )
        / reach
        for gammas, neutrons in readouts
    )


def without_pulsers(counts: Ints, threshold_mevee: float) -> Floats:
    """Return counts with their narrow peaks bridged, which would pass for steps and ends.

    Parameters
    ----------
    counts
        The counts in the bins of `FINE_EDGES_MEVEE`.
    threshold_mevee
        The light below which no peak is looked for.
    """
    kept = np.ones(len(counts), bool)
    for peak in narrow_peaks(FINE_EDGES_MEVEE, counts.astype(np.float64), threshold_mevee):
        if not peak.is_overflow and peak.high_mevee < _WIDEST_PULSER * peak.low_mevee:
            kept &= (FINE_EDGES_MEVEE[1:] < peak.low_mevee) | (peak.high_mevee < _LIGHT_MEVEE)
    window = np.ones(STEP_GAP + 1)
    level = (
        np.convolve(counts * kept, window, "same")[kept] / np.convolve(kept, window, "same")[kept]
    )
    return np.where(kept, counts, np.interp(_LIGHT_MEVEE, _LIGHT_MEVEE[kept], level))


def _cut_off_mevee(gamma_counts: Floats, neutron_counts: Floats, reach: float) -> float:
    """Return the light below an end that both particles share, or that is too sharp."""
    gammas, neutrons = (end_of(FINE_EDGES_MEVEE, each) for each in (gamma_counts, neutron_counts))
    ends = [end for end in (gammas, neutrons) if end]
    last_mevee = max((end.last_mevee for end in ends), default=0.0)
    limits = [
        end.whole_mevee
        for end in ends
        if min(end.evidence, end.sharpness) > LEAST_EDGE_EVIDENCE
        and end.last_mevee * NEUTRON_LAG[1] > last_mevee
    ]
    if gammas and neutrons and _is_shared(gammas, neutrons, reach):
        has_edge = neutrons.evidence > LEAST_EDGE_EVIDENCE / 2
        limits.append((neutrons if has_edge else gammas).whole_mevee)
    return min(limits, default=np.inf)


def _is_shared(gammas: End, neutrons: End, reach: float) -> bool:
    """Return whether the two ends are one limit of the electronics.

    A readout sees a pulse up to ``reach`` times as bright as it is, and a source's edges likewise.
    """
    low, high = NEUTRON_LAG
    has_gamma_edge = gammas.evidence > LEAST_EDGE_EVIDENCE / 2
    # A sparse band stops short of the limit by chance, and then only its last event tells.
    gamma_mevee = gammas.half_mevee if has_gamma_edge else gammas.last_mevee
    # The gammas and the neutrons of alpha-Be end close together by nature, but not this early.
    ends_early = neutrons.evidence > LEAST_EDGE_EVIDENCE and neutrons.last_mevee < EDGELESS_MEVEE[1]
    is_alpha_be = (
        0.9 < gamma_mevee / CARBON_EDGE_MEVEE < 1.1 * reach
        and neutrons.share < _ALPHA_BE_END_SHARE
        and not ends_early
    )
    if is_alpha_be or neutrons.softness > LEAST_EDGE_EVIDENCE / 2:
        return False
    if has_gamma_edge and gammas.half_mevee < _LONGEST_FOOT * gammas.last_mevee:
        # That edge is a Compton edge, and the few gammas beyond it may still end at a limit.
        if neutrons.evidence < LEAST_EDGE_EVIDENCE or neutrons.half_mevee < EDGELESS_MEVEE[0]:
            return False
        gamma_mevee = gammas.last_mevee
    return (
        gammas.evidence + neutrons.evidence > LEAST_EDGE_EVIDENCE
        and gamma_mevee * low <= neutrons.last_mevee
        and gamma_mevee * high >= neutrons.half_mevee
    )
