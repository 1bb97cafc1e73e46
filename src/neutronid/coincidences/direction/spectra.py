"""Each place's own time-of-flight spectrum, where the cones show several places.

A place keeps only the pairs that clearly favour it, so its counts are whole and are in no other
place's spectrum. What that choice loses becomes the spectrum's acceptance, and what still leaks in
becomes a background. Both are reckoned from the places' strengths at each energy, so pairs that fit
two cones do not draw one spectrum towards the other.
"""

from dataclasses import replace

import numpy as np

from neutronid.coincidences.direction.fit import PlacesFit
from neutronid.core import binning
from neutronid.core.arrays import Floats
from neutronid.core.spectra import Spectrum
from neutronid.reduction.spectrum.recoil import smoothed

_CLEAR_SHARE = 0.8
"""A pair is kept for a place that it favours by four to one. A judgement."""
_LEAST_KEPT = 0.3
"""A place that keeps less of its pairs is too near another to have a spectrum. A judgement."""
_LOG_WIDTH = 0.12
"""The sigma in log energy over which strengths, losses and leaks are smooth. It is about the
resolution of a small array."""
_CARBON_LEVEL_MEV = 4.44
_WRONG_SHARE, _WRONG_BY_CARBON_PER_MEV2 = 0.05, 0.004
"""Wrong pairs for each right one, from simulations of two arrays: 5 % at its own energy, and at
lower ones a triangle that holds 20 % at 14 MeV. Only their ratio matters."""
_LEAK_ERROR = 0.5
"""Relative. A leak comes from the cones' tails, and is up to twice as large in simulations."""
_ROUNDS = 30
_PRIOR_PAIRS = 0.02
"""In each bin. Where there are no pairs, a ratio tends to its mean over all energies."""


def place_spectra(
    fit: PlacesFit, energy_mev: Floats, weight: Floats, whole: Spectrum
) -> list[Spectrum | None]:
    """Return each place's spectrum, or None for one that cannot be told from its neighbours.

    Parameters
    ----------
    fit
        The places, with the cones of all the pairs, on time and off time.
    energy_mev, weight
        Each pair's neutron energy, and its weight as in `Pairs`.
    whole
        The spectrum of all places together, with the live time of these pairs.
    """
    centres, index = binning.centres(whole.edges), whole.edges.searchsorted(energy_mev, "right")

    def counted(values: Floats) -> Floats:
        return np.bincount(index, values, len(centres) + 2)[1:-1].astype(float)

    def ratio(part: Floats, of: Floats) -> Floats:
        above, below = (smoothed(counted(x), centres, _LOG_WIDTH).clip(0) for x in (part, of))
        mean = above.sum() / (below.sum() or 1)
        return np.asarray((above + _PRIOR_PAIRS * mean) / (below + _PRIOR_PAIRS))

    weights = fit.cones_and_wrong_pairs()
    own, mean = weights[:, :, 0].astype(float), weights.mean(axis=2, dtype=float)
    is_kept, is_on_time = own[:-1] > _CLEAR_SHARE * own.sum(axis=0), weight > 0
    rows = (index - 1).clip(0, len(centres) - 1)
    # Iterative scaling: at the maximum, each place is found as often as it is expected.
    for _ in range(_ROUNDS):
        found, expected = (is_on_time * each / each.sum(axis=0) for each in (own, mean))
        scale = np.array(list(map(ratio, found, expected)))[:, rows] + 1e-9
        own, mean = own * scale, mean * scale
    *right, wrong = own / own.sum(axis=0)
    origins = _origins_of_wrong_pairs(
        np.array([counted(is_on_time * x) for x in right]), whole.edges
    )
    spectra: list[Spectrum | None] = []
    for kept, share in zip(is_kept, right + wrong * origins[:, rows], strict=True):
        ours, theirs = weight * share, weight * (1 - share)
        leak = ratio(theirs * kept, theirs).clip(max=1) * counted(theirs).clip(0)
        accidentals = smoothed(counted(-weight * (kept & ~is_on_time)), centres, _LOG_WIDTH)
        passing = 1 if whole.acceptance is None else whole.acceptance
        spectrum = replace(
            whole,
            counts=counted((kept & is_on_time).astype(float)),
            acceptance=passing * ratio(ours * kept, ours).clip(1e-3, 1),
            accidentals=leak + accidentals,
            accidentals_error=_LEAK_ERROR,
            warnings=(),
        )
        spectra.append(spectrum if ours @ kept > _LEAST_KEPT * abs(ours.sum()) else None)
    return spectra


def _origins_of_wrong_pairs(right: Floats, edges_mev: Floats) -> Floats:
    """Return each place's share of the pairs that fit no cone, from its right ones, in each bin.

    Templates hold such pairs, so the places' spectra must too. A neutron that has excited carbon
    misses its cone and shows too little energy, so fast sources give many of the slow ones.
    """
    centres = binning.centres(edges_mev)
    spare_mev = (centres[:, None] - _CARBON_LEVEL_MEV - centres).clip(0)
    lowered = _WRONG_BY_CARBON_PER_MEV2 * (right @ spare_mev) * np.diff(edges_mev)
    level = _WRONG_SHARE * np.array([smoothed(each, centres, _LOG_WIDTH) for each in right])
    expected = level + lowered + 1e-12
    return np.asarray(expected / expected.sum(axis=0))
