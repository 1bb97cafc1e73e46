"""Pulses that lie above the neutron cut and lack a neutron's delayed light.

A proton's extra light comes from triplet annihilation, which lasts for hundreds of nanoseconds.
An LED, a pulser, or a gamma pulse that a cable has slowed, gets the same PSD value from a wider
prompt pulse, and has no more late light than a gamma.
"""

import numpy as np

from neutronid.core.arrays import Bools, Floats
from neutronid.core.detector.bands import Bands
from neutronid.core.detector.layout import Gates

_LATE_NS = 80.0
"""By this time in ns, a single exponential with a neutron's PSD value has died away."""
_LEAST_LATE_SHARE = 0.12
"""Of a pulse's tail in excess of a gamma's. Measured in EJ-309, a neutron has 0.4 of it late."""
_CHANCE_LATE_SHARE = 0.26
"""A low value for neutrons, from which the number that fall short by chance is estimated."""
_FEWEST_FOREIGN, _MOST_FOREIGN_SHARE = 4, 0.04
"""Fewer change no verdict: they are within the counting error of a spectrum's upper end."""
_HIDDEN_PILE_UP = 0.15
"""Pairs too close to be flagged also lack late light; so many at most for each that is flagged."""
_GAMMAS_A_GROUP, _MOST_GROUPS = 25, 24
"""The groups in which the gammas' late light is measured: a judgement between noise and
resolution."""


def late_gate_ns(gates: Gates) -> tuple[float, float]:
    """Return the start and end in ns of the part of the total gate with only delayed light.

    Parameters
    ----------
    gates
        The channel's gates.
    """
    return float(round(min(max(_LATE_NS, gates.end_ns / 4), gates.end_ns / 2))), gates.end_ns


def count_foreign(
    bands: Bands, charge: Floats, psd: Floats, late: Floats, passes: Bools, pile_ups: int
) -> int:
    """Return how many pulses that pass the cut lack delayed light, or 0 if too few do to matter.

    Parameters
    ----------
    bands
        They must have a gamma band.
    charge, psd, late
        Of the classified events. ``late`` is the share of the charge in `late_gate_ns`.
    passes
        Which of them count as neutrons. The rest show how much late light a gamma has.
    pile_ups
        How many events beside these were flagged as pile-up.
    """
    assert bands.gamma
    failing = np.flatnonzero(~passes)
    groups = min(len(failing) // _GAMMAS_A_GROUP, _MOST_GROUPS) or int(len(failing) >= 10)
    if not groups or not passes.any():
        return 0
    failing = failing[:: len(failing) // 10_000 + 1]
    gammas = failing[np.argsort(charge[failing])][len(failing) % groups :].reshape(groups, -1)
    knots, centres = np.median(charge[gammas], axis=1), np.median(late[gammas], axis=1)
    widths = 1.48 * np.median(np.abs(late[gammas] - centres[:, None]), axis=1)

    rows = np.flatnonzero(passes)
    rows = rows[np.argsort(-charge[rows])]
    size = charge[rows]
    excess = psd[rows] - bands.at(bands.gamma.mean, size)
    late_excess = late[rows] - np.interp(size, knots, centres)
    # Beyond the gammas, photon statistics set the width above and noise sets it below.
    width = np.interp(size, knots, widths) + 1e-6
    width *= np.maximum(knots[0] / size, 1) * np.sqrt(np.minimum(knots[-1] / size, 1))
    is_clear = _LEAST_LATE_SHARE * excess > 0.7 * width
    is_foreign = is_clear & (late_excess < _LEAST_LATE_SHARE * excess)
    margin = (_CHANCE_LATE_SHARE - _LEAST_LATE_SHARE) * excess / width
    # The logistic curve that is nearest to the tail of a Gaussian.
    chance = is_clear / (1 + np.exp(np.clip(1.7 * margin, -50, 50)))
    # From the brightest down, since a few pulses beyond a source's end point make another source.
    expected = np.cumsum(chance + _MOST_FOREIGN_SHARE * is_clear)
    brighter_share = 1 - np.searchsorted(np.sort(charge), size / 2) / len(charge)
    expected += _HIDDEN_PILE_UP * pile_ups * brighter_share
    is_significant = np.cumsum(is_foreign) >= expected + 2 * np.sqrt(expected) + _FEWEST_FOREIGN
    return int(is_foreign.sum()) if is_significant.any() else 0
