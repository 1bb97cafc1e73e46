"""How well the cut works at each pulse size, by the band model."""

from statistics import NormalDist

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.detector.bands import Bands, CutQuality
from neutronid.core.detector.calibration import FWHM_PER_SIGMA
from neutronid.psd.bands.probability import LogOdds, band_at
from neutronid.psd.bands.shape import Shape
from neutronid.psd.bands.slices import widest_gap

_ASSUMED_SEPARATION = 0.15
"""The gap in PSD to a band that the run does not show. It is typical of organic scintillators
for faint pulses."""
_CLOSING_FROM_MEVEE, _CLOSING_POWER = 0.6, -0.35
"""Faster protons ionise less densely. Measured in EJ-301, the gap is 0.055 at 8 MeVee."""
_ASSUMED_SEPARATION_SIGMAS = 7
"""The least such gap, in the lone band's narrowest width. It is a figure of merit of 1.5."""
_MOST_TAIL_GROWTH = 2.0
"""The most that a neutron adds to the tail, in tails of a gamma. It is a judgement."""
_PILE_UP_REACH = 0.9
"""Two equal pulses have a PSD value near 0.6, and a larger second one takes it about this far."""
# SciPy's would take longer to import than a short run takes to reduce.
_normal_share = np.vectorize(NormalDist().cdf, [float])


def cut_quality(bands: Bands, size: Floats, light_mevee: Floats | None = None) -> CutQuality:
    """Return the acceptance, leakage and figure of merit of the cut at a probability of one half.

    The figure of merit is the gap between the bands over the sum of their FWHM.

    Parameters
    ----------
    bands
        The channel's fitted bands.
    size
        Pulse sizes on the axis of the bands: charge in ADC units, or light in MeVee.
    light_mevee
        The light at each size, in MeVee. It matters only if the run shows no neutron band.
    """
    odds = LogOdds.of(bands, size)
    cut = odds.cut()
    lone = Shape.of(bands, bands.lone, size)
    separation = _assumed_separation(bands, size, light_mevee)[:, None]
    lower = lone if bands.gamma else lone.shifted(-separation)
    upper = Shape.of(bands, bands.neutron, size) if bands.neutron else lone.shifted(separation)
    passing, acceptance = (
        _normal_share(-band.pull(cut.clip(-1e9, 1e9)[:, None])[:, 0]) for band in (lower, upper)
    )
    gamma, neutron, widths = lower.mean[:, 0], upper.mean[:, 0], (lower.sigma + upper.sigma)[:, 0]
    return CutQuality(
        acceptance=acceptance,
        leakage_per_gamma=passing / np.maximum(1 - passing, 0.5),
        leakage_per_stray=np.clip(odds.limit - cut, 0, 1)
        / np.maximum(_PILE_UP_REACH - odds.limit, 0.2),
        figure_of_merit=(neutron - gamma) / (FWHM_PER_SIGMA * widths),
        height_ratio=np.clip((1 - gamma) / np.maximum(1 - neutron, 0.1), 1, 1.5)
        if bands.gamma
        else np.ones(len(size)),
    )


def _assumed_separation(bands: Bands, size: Floats, light_mevee: Floats | None) -> Floats:
    """How far from a lone band the other would lie."""
    usual = max(_ASSUMED_SEPARATION, _ASSUMED_SEPARATION_SIGMAS * min(bands.lone.sigma))
    if bands.neutron:
        return np.full(len(size), usual)
    # Gates that leave nearly all of a gamma's light in the tail, or nearly none, separate little.
    tail = np.array(np.median(bands.lone.mean))
    separation = np.min([usual, widest_gap(tail) / 2, _MOST_TAIL_GROWTH * abs(tail)])
    light = np.zeros(len(size)) if light_mevee is None else light_mevee
    return np.asarray(separation * np.maximum(light / _CLOSING_FROM_MEVEE, 1) ** _CLOSING_POWER)


def band_curves(bands: Bands, size: Floats) -> dict[str, Floats]:
    """Return the curves that a PSD map draws, by the names of `PsdMap.curves`.

    Parameters
    ----------
    bands
        The channel's fitted bands.
    size
        Pulse sizes on the axis of the bands: charge in ADC units, or light in MeVee.
    """
    cut = LogOdds.of(bands, size).cut()
    curves = {"cut": np.where(np.isfinite(cut), cut, np.nan)}
    for name, band in (("gamma", bands.gamma), ("neutron", bands.neutron)):
        if band:
            curves[f"{name}_mean"], curves[f"{name}_sigma"] = band_at(bands, band, size)
    if bands.gamma and bands.neutron:
        curves["figure_of_merit"] = cut_quality(bands, size).figure_of_merit
    return curves
