"""What fitted bands say about an event, and how well their cut works at each pulse size."""

from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.core.detector.bands import Band, Bands, CutQuality
from neutronid.core.detector.calibration import FWHM_PER_SIGMA
from neutronid.core.flags import Flag
from neutronid.psd.bands.mixture import SHARE_FLOOR
from neutronid.psd.bands.shape import Shape
from neutronid.psd.bands.slices import widest_gap
from neutronid.runtime.compiled import compiled

LONE_CUT_SIGMAS = 4.5
"""How far from a lone band an event must lie to be counted as the other particle. A Gaussian has
3e-6 beyond it. The value is a judgement between leakage and acceptance."""
_TABLE_SIZES, _TABLE_VALUES = 384, 64
"""The rows and columns of the table of log odds: a judgement between accuracy and cache size."""
_SUREST = 60.0
"""Log odds are held within this, so that their exponential fits in float32."""
_BEYOND_BANDS, _NO_PULSE = int(Flag.BEYOND_BANDS), int(Flag.NO_PULSE)

_ASSUMED_SEPARATION = 0.15
"""The gap in PSD to a band that the run does not show. It is typical of organic scintillators
for faint pulses."""
_CLOSING_FROM_MEVEE, _CLOSING_POWER = 0.6, -0.39
"""Faster protons ionise less densely. Measured in EJ-301, the gap is 0.055 at 8 MeVee."""
_ASSUMED_SEPARATION_SIGMAS = 7
"""The least such gap, in the lone band's narrowest width. It is a figure of merit of 1.5."""
_MOST_TAIL_GROWTH = 2.0
"""The most that a neutron adds to the tail, in tails of a gamma. It is a judgement."""
_PILE_UP_REACH = 0.9
"""Two equal pulses have a PSD value near 0.6, and a larger second one takes it about this far."""
# SciPy's would take longer to import than a short run takes to reduce.
_normal_share = np.vectorize(NormalDist().cdf, [float])


@dataclass(frozen=True, eq=False)
class LogOdds:
    """The log odds of a neutron against PSD value, at some pulse sizes.

    They never fall as the PSD value rises: a longer tail is never less like a neutron.
    """

    psd: Floats
    """(sizes, values), evenly spaced in each row; the odds are flat beyond them."""
    values: Floats
    limit: Floats
    """Beyond this PSD value lies pile-up. Alphas, which count as neutrons, lie below it."""

    @classmethod
    def of(cls, bands: Bands, size: Floats) -> "LogOdds":
        """Tabulate the log odds of the bands.

        With two bands they are ln(s f_n / ((1 - s) f_g)), for the neutron share s and the bands'
        densities f. With one band they cross zero at `LONE_CUT_SIGMAS` from it.

        Parameters
        ----------
        bands
            The channel's fitted bands.
        size
            Pulse sizes on the axis of the bands: charge in ADC units, or light in MeVee.
        """
        across = np.linspace(0, 1, _TABLE_VALUES)
        if bands.gamma and bands.neutron:
            gamma, neutron = (Shape.of(bands, band, size) for band in (bands.gamma, bands.neutron))
            low, high = gamma.mean - 4 * gamma.sigma, neutron.mean + 4 * neutron.sigma
            psd = low + (high - low) * across
            shares = np.clip(bands.neutron_share, SHARE_FLOOR, 1 - SHARE_FLOOR)
            prior = bands.at(np.log(shares / (1 - shares)), size)[:, None]
            values = _rising(prior + neutron.log_density(psd) - gamma.log_density(psd))
            reach = 5 * neutron.sigma / (1 - np.maximum(neutron.skew, 0))
            limit = neutron.mean + np.maximum(reach, neutron.mean - gamma.mean)
        else:
            lone, side = Shape.of(bands, bands.lone, size), 1 if bands.gamma else -1
            reach = 2 * LONE_CUT_SIGMAS * lone.sigma / (1 - np.maximum(side * lone.skew, 0))
            psd = lone.mean + reach * (across - (side < 0))
            values = side * (lone.pull(psd) ** 2 - LONE_CUT_SIGMAS**2) / 2
            limit = lone.mean + np.maximum(reach, widest_gap(lone.mean))
        return cls(psd, values, limit[:, 0])

    def cut(self) -> Floats:
        """Return the PSD value above which events count as neutrons; infinite if none or all do."""
        below = (self.values < 0).sum(axis=1)
        rows, column = np.arange(len(below)), below.clip(1, _TABLE_VALUES - 1)
        low, high = self.values[rows, column - 1], self.values[rows, column]
        past = (self.psd[:, 1] - self.psd[:, 0]) * high / np.maximum(high - low, 1e-12)
        cut = self.psd[rows, column] - past
        return np.where(below == 0, -np.inf, np.where(below == _TABLE_VALUES, np.inf, cut))


def band_at(bands: Bands, band: Band, size: Floats) -> tuple[Floats, Floats]:
    """Return a band's mean and standard deviation in PSD at some pulse sizes.

    Parameters
    ----------
    bands
        The channel's fitted bands.
    band
        One of the two.
    size
        Pulse sizes on the axis of the bands: charge in ADC units, or light in MeVee.
    """
    return bands.at(band.mean, size), bands.at(band.sigma, size)


def neutron_log_odds(bands: Bands, size: Floats, psd: Floats, flags: Ints) -> tuple[Floats, Ints]:
    """Return each event's log odds of being a neutron, and its flags.

    Parameters
    ----------
    bands
        The channel's fitted bands.
    size
        Pulse sizes on the axis of the bands: charge in ADC units, or light in MeVee.
    psd
        Each event's PSD value, which is the tail's share of the charge.
    flags
        Each event's `Flag` bits.

    Returns
    -------
    The log odds, which are NaN for flagged events, and a copy of the flags that also marks
    pulsers and events beyond the bands.
    """
    first, rows_per_log, table = _table(bands)
    with np.errstate(divide="ignore", invalid="ignore"):
        row = (np.log(size, dtype=np.float32) - first) * rows_per_log
    log_odds, flags = np.empty(len(psd), np.float32), flags.copy()
    for spot in bands.pulsers:
        flags[spot.holds(size, psd) & (flags == 0)] = Flag.PULSER
    _look_up(table, row, np.ascontiguousarray(psd, np.float32), log_odds, flags)
    if bands.pulser_beyond:
        flags[flags == Flag.BEYOND_BANDS] = Flag.PULSER
    return log_odds, flags


def neutron_probability(
    bands: Bands, size: Floats, psd: Floats, flags: Ints
) -> tuple[Floats, Ints]:
    """Return each event's probability of being a neutron, and its flags as `neutron_log_odds`.

    Parameters
    ----------
    bands
        The channel's fitted bands.
    size
        Pulse sizes on the axis of the bands: charge in ADC units, or light in MeVee.
    psd
        Each event's PSD value, which is the tail's share of the charge.
    flags
        Each event's `Flag` bits.
    """
    log_odds, flags = neutron_log_odds(bands, size, psd, flags)
    return probability_of(log_odds), flags


def probability_of(log_odds: Floats) -> Floats:
    """Return the probability 1 / (1 + exp(-x)) for log odds x.

    Parameters
    ----------
    log_odds
        Natural log odds, of any shape.
    """
    return np.asarray(1 / (1 + np.exp(-log_odds.clip(-_SUREST, _SUREST))))


def _rising(values: Floats) -> Floats:
    """Held level outwards from the middle of each row, wherever it would turn back."""
    lower, upper = np.split(values, 2, axis=1)
    upper = np.maximum.accumulate(upper, axis=1)
    lower = np.minimum.accumulate(np.minimum(lower, upper[:, :1])[:, ::-1], axis=1)[:, ::-1]
    return np.hstack([lower, upper])


@lru_cache(maxsize=256)
def _table(bands: Bands) -> tuple[np.float32, np.float32, Floats]:
    """The first log size, rows for each unit of it, and rows of: the limit, the first PSD value,
    columns for each unit of PSD, and the log odds."""
    first, last = np.log(bands.knots[0]), np.log(bands.knots[-1]) + 1e-6
    odds = LogOdds.of(bands, np.exp(np.linspace(first, last, _TABLE_SIZES)))
    scale = 1 / (odds.psd[:, 1] - odds.psd[:, 0])
    table = np.column_stack([odds.limit, odds.psd[:, 0], scale, odds.values]).astype(np.float32)
    return np.float32(first), np.float32((_TABLE_SIZES - 1) / (last - first)), table


@compiled
def _look_up(table: Floats, row: Floats, psd: Floats, log_odds: Floats, flags: Ints) -> None:
    for event in range(len(psd)):
        log_odds[event] = np.nan
        if flags[event] or not np.isfinite(row[event] + psd[event]):
            continue
        at = np.uint64(min(max(row[event] + 0.5, 0), len(table) - 1))
        if psd[event] > table[at, 0]:
            # No pile-up has more than all of its charge in the tail.
            is_wild = psd[event] > max(1, 2 * table[at, 0])
            flags[event] |= _NO_PULSE if is_wild else _BEYOND_BANDS
            continue
        position = min(max((psd[event] - table[at, 1]) * table[at, 2], 0), _TABLE_VALUES - 1.001)
        column = int(position)
        low, high = table[at, np.uint64(column + 3)], table[at, np.uint64(column + 4)]
        log_odds[event] = low + (position - column) * (high - low)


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
        if bands.merit_error:
            curves["merit_error"] = curves["figure_of_merit"] * bands.at(bands.merit_error, size)
    return curves
