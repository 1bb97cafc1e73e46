"""Where a run's gammas lie: against the calibration's band, and from one stretch to the next.

A longer cable or an echo moves light into the tail of every pulse, so gammas then lie where
neutrons did. They still have one shape at any size, whereas protons' PSD value falls with size.
"""

import numpy as np

from neutronid.core.arrays import Bools, Floats
from neutronid.core.detector.bands import Bands
from neutronid.psd.bands.probability import LogOdds, band_at

_LEAST_FALL = 0.007
"""In PSD over a factor of e in size. Measured gammas fall 0.005 at most, through any cable tried.
Protons fall 0.03 to 0.04 in liquids, and 0.006 to 0.01 in stilbene."""
_MOST_OFFSET_SIGMAS = 1.25
"""A gamma band that is this much higher leaks under 0.1 % past the cut of a lone band."""
_MOST_STRETCHES, _EVENTS_A_STRETCH = 64, 60
"""These are judgements between resolution in time and the error of each stretch's lower edge."""


def _fall_with_size(bands: Bands, size: Floats, psd: Floats) -> tuple[float, float]:
    """Return how far the lowest band falls over a factor of e in size, and the error of that.

    It is a straight line through the events near the band, each weighted by the band's width.
    """
    mean, sigma = band_at(bands, bands.lone, size)
    near = (np.abs(psd - mean) < 3 * sigma) & (size > 0)
    if near.sum() < 5:
        return 0.0, np.inf
    weights, log_size, psd = sigma[near] ** -2, np.log(size[near], dtype=np.float64), psd[near]
    log_size -= np.average(log_size, weights=weights)
    lever = weights @ log_size**2 + 1e-9
    return -float(weights @ (log_size * psd) / lever), float(lever**-0.5)


def falls_like_protons(bands: Bands, size: Floats, psd: Floats) -> bool:
    """Return whether the lowest band falls with size significantly more than gammas do.

    Parameters
    ----------
    bands
        The channel's fitted bands.
    size
        Pulse sizes on the axis of the bands: charge in ADC units, or light in MeVee.
    psd
        Each event's PSD value, which is the tail's share of the charge.
    """
    fall, error = _fall_with_size(bands, size, psd)
    return fall - 2 * error > _LEAST_FALL


def is_level(bands: Bands, size: Floats, psd: Floats) -> bool:
    """Return whether the lowest band falls with size significantly less than protons do.

    Parameters
    ----------
    bands
        The channel's fitted bands.
    size
        Pulse sizes on the axis of the bands: charge in ADC units, or light in MeVee.
    psd
        Each event's PSD value, which is the tail's share of the charge.
    """
    fall, error = _fall_with_size(bands, size, psd)
    return fall + 2 * error < 1.5 * _LEAST_FALL


def passes_cut(reference: Bands, bands: Bands) -> bool:
    """Return whether some bands count over 1 % of the reference's lowest band as neutrons.

    Noisy bands overlap, so that their cut passes as many of their own gammas. That is known and
    allowed for, so the reference's band must then lie half a sigma nearer to the cut than theirs.

    Parameters
    ----------
    reference
        Bands from another run with the same gates, such as the calibration's.
    bands
        The channel's fitted bands.
    """
    size = np.array(reference.knots[len(reference.knots) // 2 :])
    cut = LogOdds.of(bands, size).cut().clip(-1e9, 1e9)
    theirs, own = (
        (cut - mean) / sigma
        for mean, sigma in (band_at(each, each.lone, size) for each in (reference, bands))
    )
    return bool(np.median(np.minimum(2.3, own - 0.5) - theirs) > 0)


def has_gammas_at(reference: Bands, size: Floats, psd: Floats) -> bool:
    """Return whether some events form the reference's lone gamma band, with no others overlapping.

    Only the brighter two thirds are judged, since faint neutrons lie within the gamma band.

    Parameters
    ----------
    reference
        Bands from another run with the same gates, such as the calibration's.
    size
        Pulse sizes on the axis of the bands: charge in ADC units, or light in MeVee.
    psd
        Each event's PSD value, which is the tail's share of the charge.
    """
    if reference.neutron or not reference.gamma:
        return False
    mean, sigma = band_at(reference, reference.gamma, size)
    pull = ((psd - mean) / sigma)[size >= np.nanquantile(size, 1 / 3)]
    near = pull[np.abs(pull) < 4.5]
    if len(near) < max(3, 0.05 * len(pull)):
        return False
    offset = np.median(near)
    return bool(abs(offset) < _MOST_OFFSET_SIGMAS and np.median(np.abs(near - offset)) < 1.2)


def raised_stretches(bands: Bands, size: Floats, psd: Floats) -> Bools:
    """Return which events lie in stretches of the run that the lowest band has left.

    Parameters
    ----------
    bands
        Those of the whole run. A band must move a third of the way to their cut to count.
    size, psd
        The events, in the order in which they were recorded.
    """
    raised = np.zeros(len(size), bool)
    mean, sigma = band_at(bands, bands.lone, size)
    bright = np.flatnonzero((size >= np.median(size)) & (np.abs(psd - mean) < 0.5))
    count = min(len(bright) // _EVENTS_A_STRETCH, _MOST_STRETCHES)
    steps = np.diff(psd)
    is_sorted = min(np.mean(steps > 0), np.mean(steps < 0)) < 0.1 if count else True
    if count < 2 or is_sorted:
        return raised
    rows = bright[: len(bright) // count * count].reshape(count, -1)
    residual, width = (psd - mean)[rows], float(np.median(sigma[rows]))
    typical = np.array([np.median(size[rows])])
    to_cut = abs(LogOdds.of(bands, typical).cut()[0] - bands.at(bands.lone.mean, typical)[0])
    edges = np.quantile(residual, 0.1, axis=1)
    # A band that was fitted across a step is too wide, and so is the way to its cut.
    step = np.clip(to_cut / 3, 0.015, 0.03) + 8 * min(width, 0.03) / np.sqrt(rows.shape[1])
    is_raised = edges > edges.min() + step
    # Neutrons that arrive in one stretch raise its edge too, but leave its gammas where they were.
    at_edge = (residual < edges.min() + step / 2).mean(axis=1)
    if not is_raised.any() or at_edge[is_raised].mean() > 0.1 * at_edge[~is_raised].mean():
        return raised
    for stretch in rows[is_raised]:
        raised[stretch[0] : stretch[-1] + 1] = True
    return raised
