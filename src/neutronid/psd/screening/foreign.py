"""Pulsers, LEDs and distorted gammas, told by their delayed light and by how they cluster.

A proton's extra light comes from triplet annihilation, which lasts for hundreds of nanoseconds.
An LED, a pulser, or a gamma pulse that a cable has slowed, gets the same PSD value from a wider
prompt pulse, and has no more late light than a gamma.

Recoils spread over all sizes below an edge, and photon statistics spread their PSD values. Pulses
of one height form a spot, and pulses of one shape form a ridge that is narrower than any band.
"""

from functools import reduce

import numpy as np

from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.detector.bands import Bands, Spot
from neutronid.core.detector.layout import Gates
from neutronid.psd.bands.slices import dithered, quantiles, widest_gap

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

_LOG_SIZE_WINDOWS = (0.02, 0.06, 0.18)
"""From an electronic pulser to an LED of a few hundred photoelectrons."""
_PSD_WINDOW = 0.06
"""About the full width of a band in PSD."""
_CELLS = 3
"""Windows slide in steps of a third of their width."""
_CONTRAST = 2.5
"""Over the fuller of the two windows beside it. A Compton edge's peak has under 1.5."""
_SIGNIFICANCE = 6.0
"""In standard deviations. It is a judgement that allows for the thousands of windows
searched."""
_MOST_SPOTS = 3
"""More are a comb of rounded sizes, or a list of repeated events."""
_MOST_HEAPS = 9
"""Of pile-up, which three Compton edges can make."""
_BOX_SIGMAS = 5.0
"""The half width of a spot's box. A Gaussian has under 1e-6 outside it."""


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


def find_spots(size: Floats, psd: Floats) -> tuple[Spot, ...]:
    """Return a box around each cluster of pulses of one size and one PSD value.

    Parameters
    ----------
    size, psd
        Of events that were measured: positive and finite.
    """
    keep = np.abs(psd - 0.5) < 1
    size, psd = size[keep].astype(np.float64), psd[keep]
    if len(size) < 30:
        return ()
    levels = np.unique(size[:5000])
    rounding = float(np.median(np.diff(levels[:200]))) if len(levels) > 1 else 0.0
    spots: list[Spot] = []
    left = size, psd
    for _ in range(_MOST_SPOTS + _MOST_HEAPS):
        if not (spot := _clearest_spot(*left, rounding)):
            break
        if not _is_pile_up(spot, size, psd):
            spots.append(spot)
        if len(spots) > _MOST_SPOTS:
            return ()
        # Only the box, since a gap at all PSD values would make peaks of its neighbours.
        keep = ~spot.holds(*left)
        left = left[0][keep], left[1][keep]
    return tuple(spots)


def _is_pile_up(spot: Spot, size: Floats, psd: Floats) -> bool:
    """Return whether chance pairs of the run's own pulses explain a spot.

    Two pulses from Compton edges heap up at one size and one PSD value. Pairs are imitated by
    putting each event into another's tail, and scaled to the events that lie above any neutron.
    """
    summed = size + np.random.default_rng(0).permutation(size)
    piled = 1 - (1 - psd) * size / summed
    usual, core = np.median(psd, keepdims=True), _core(spot)
    highest_neutron = usual + widest_gap(usual)

    def inside_and_above(sizes: Floats, values: Floats) -> tuple[int, int]:
        inside = core.holds(sizes, values)
        return int(inside.sum()), int(np.sum(~inside & (values > highest_neutron)))

    seen, seen_above = inside_and_above(size, psd)
    imitated, imitated_above = inside_and_above(summed, piled)
    return seen * imitated_above < _CONTRAST * imitated * seen_above


def _core(spot: Spot) -> Spot:
    """Return the part of a spot's box that lies within two standard deviations of its centre."""
    reach = np.array([-2, 2]) / (2 * _BOX_SIGMAS)
    log_size, psd = (np.mean(each) + reach * np.ptp(each) for each in (np.log(spot.size), spot.psd))
    return Spot(size=np.exp(log_size).tolist(), psd=psd.tolist())


def find_ridge(psd: Floats, window: float) -> tuple[float, float] | None:
    """Return the PSD range of a narrow cluster of events, or None if there is none.

    Parameters
    ----------
    psd
        Each event's PSD value, which is the tail's share of the charge.
    window
        About the width in PSD of the cluster that is sought.
    """
    psd = dithered(psd[np.abs(psd - 0.5) < 0.5].astype(np.float64))
    step = window / _CELLS
    excess = _significance(np.bincount((psd / step).astype(np.intp), minlength=1)[:, None])[:, 0]
    if excess.max() < _SIGNIFICANCE:
        return None
    return _extent(psd, (excess.argmax() + 0.5) * step, window)


def _clearest_spot(size: Floats, psd: Floats, rounding: float) -> Spot | None:
    if len(size) < 30:
        return None
    log_size = np.log(size)
    # Noise that just passes the trigger clusters too, below anything that is fitted.
    faintest, low = quantiles(log_size, [0.002, 0])
    columns = ((psd + 0.5) * (_CELLS / _PSD_WINDOW)).astype(np.intp)
    width, best, found = int(columns.max()) + 1, _SIGNIFICANCE, None
    for window in _LOG_SIZE_WINDOWS:
        rows = ((log_size - low) * (_CELLS / window)).astype(np.intp)
        counts = np.bincount(rows * width + columns, minlength=(rows.max() + 1) * width)
        excess = _significance(_summed(counts.reshape(-1, width).T).T)
        centres = low + (np.arange(len(excess)) + 0.5) * window / _CELLS
        excess[(centres < faintest + 0.4) | (np.exp(centres) * window < 3 * rounding)] = 0
        if excess.max() > best:
            row, column = np.unravel_index(excess.argmax(), excess.shape)
            best, found = excess.max(), (centres[row], window, column)
    if not found:
        return None
    centre, window, column = found
    psd_centre = (column + 0.5) * _PSD_WINDOW / _CELLS - 0.5
    sizes = _extent(log_size[np.abs(psd - psd_centre) < _PSD_WINDOW / 2], centre, window)
    values = _extent(psd[np.abs(log_size - centre) < window / 2], psd_centre, _PSD_WINDOW)
    return Spot(size=(float(np.exp(sizes[0])), float(np.exp(sizes[1]))), psd=values)


def _summed(counts: Ints) -> Ints:
    """Sum over a window about each row."""
    padded = np.pad(counts, ((_CELLS // 2, _CELLS // 2), (0, 0)))
    return np.asarray(sum(padded[at : at + len(counts)] for at in range(_CELLS)))


def _significance(counts: Ints) -> Floats:
    """Of each window's counts over `_CONTRAST` times the fuller of those before and after it."""
    inside, apart = _summed(counts), _CELLS + 1
    padded = np.pad(inside, ((apart, apart), (0, 0)))
    beside = np.maximum(padded[: -2 * apart], padded[2 * apart :])
    # A band that slopes through a window goes on above or below it, whereas a spot ends.
    padded = np.pad(beside, ((0, 0), (_CELLS, _CELLS)))
    shifted = (padded[:, at : at + inside.shape[1]] for at in range(2 * _CELLS + 1))
    beside = reduce(np.maximum, shifted)
    return np.asarray(
        (inside - beside) / np.sqrt(inside + beside + 1) * (inside > _CONTRAST * beside)
    )


def _extent(values: Floats, centre: float, window: float) -> tuple[float, float]:
    """The range of the cluster near ``centre``, from its median and median deviation."""
    near = values[np.abs(values - centre) <= window]
    middle = float(np.median(near))
    reach = max(_BOX_SIGMAS * 1.48 * float(np.median(np.abs(near - middle))), window / 10)
    return middle - reach, middle + reach
