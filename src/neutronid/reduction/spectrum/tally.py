"""All that is kept of a channel's events while a run streams past: histograms that add up."""

from dataclasses import dataclass, fields

import numpy as np

from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.detector.bands import Bands
from neutronid.core.events import Events
from neutronid.core.flags import Flag
from neutronid.reduction.drift.history import SIZE_EDGES, History
from neutronid.reduction.exposure.clock import Clock
from neutronid.runtime.compiled import compiled

BINS_PER_MEVEE = 20
"""Bins of 50 keVee, which is about a cell's resolution (sigma) at 1 MeVee. This is a judgement."""
RECOIL_EDGES_MEVEE = np.arange(20 * BINS_PER_MEVEE + 1) / BINS_PER_MEVEE
FINE_EDGES_MEVEE = np.geomspace(1e-3, 1e2, 1001)
_MAP_BINS = 120
_LOWEST_HISTORY_MEVEE = 0.02
"""Ten octaves from here reach the top of the recoil spectrum, at 20 MeVee."""
_APART_SIGMAS = 2.5
"""Where bands are closer than this, in their summed sigmas, the cut biases their means. This is a
judgement."""

GAMMA, NEUTRON, CLIPPED, BEYOND_BANDS, PILE_UP, OTHER = range(6)
"""The rows of `Tally.recoil`."""


@dataclass(frozen=True, eq=False)
class EndTally:
    """A bar's hits as each of its ends sees them.

    A limit of the electronics is sharp in one end's charge. In the bar's light it is blurred, since
    the end reaches it at another light from each place along the bar.
    """

    fine: Ints
    """(ends, `GAMMA` and `NEUTRON`, bins of `FINE_EDGES_MEVEE`)."""
    spread: float
    """The sum over the hits of their light, times the squared log of an end's factor."""

    @classmethod
    def of(cls, events: Events, factors: Floats) -> "EndTally":
        """Return the tally of a batch.

        Parameters
        ----------
        events
            The hits of one bar.
        factors
            The light at each end over that of the hit, with shape (2, hits).
        """
        fine = np.zeros((2, NEUTRON + 1, len(FINE_EDGES_MEVEE) - 1), np.int64)
        if events.light_mevee is None or events.p_neutron is None:
            return cls(fine, 0.0)
        is_good = (events.flags == 0) & (factors > 0).all(axis=0) & (events.light_mevee > 0)
        light, factors = events.light_mevee[is_good], factors[:, is_good]
        kind = (events.p_neutron[is_good] >= 0.5).astype(np.float32)
        for counts, factor in zip(fine, factors, strict=True):
            _count(counts, kind, _log_position(light * factor, FINE_EDGES_MEVEE))
        return cls(fine, float(np.sum(light * np.log(factors.max(axis=0)) ** 2, dtype=np.float64)))

    def __add__(self, later: "EndTally") -> "EndTally":
        return EndTally(self.fine + later.fine, self.spread + later.spread)


@dataclass(frozen=True, eq=False)
class Tally:
    """The histograms and sums of one channel's events. Those of two batches add with ``+``."""

    by_flags: Ints
    """Events with each combination of flags."""
    classified: int
    neutrons: int
    charge: float
    light_mevee: float
    """Sums over the unflagged events."""
    recoil: Ints
    """(kinds of event, bins of `RECOIL_EDGES_MEVEE`)."""
    fine: Ints
    """(`GAMMA` and `NEUTRON`, bins of `FINE_EDGES_MEVEE`), which show the trigger threshold."""
    fine_strays: Ints
    """The events beyond the bands or in a pulser's spot, where saturation sends pulses."""
    psd_map: Ints
    clock: Clock
    history: History | None
    ends: EndTally | None = None
    """Only a bar that is read at both ends has this."""

    @classmethod
    def of(cls, events: Events, bands: Bands | None) -> "Tally":
        """Return the tally of a batch.

        Parameters
        ----------
        events
            The events of one channel, in its time order.
        bands
            The channel's PSD bands, if it has any.
        """
        flags = events.flags
        is_good = flags == 0
        is_neutron = np.zeros_like(is_good) if events.p_neutron is None else events.p_neutron >= 0.5
        kind = np.where(is_good, is_neutron, np.uint8(OTHER))
        kind[flags & Flag.CLIPPED != 0] = CLIPPED
        kind[flags == Flag.BEYOND_BANDS] = BEYOND_BANDS
        kind[flags == Flag.PILE_UP] = PILE_UP
        # Saturation or a jump of gain can heap sound pulses into what passes for a pulser's spot.
        is_spot = flags == Flag.PULSER
        recoil = np.zeros((OTHER + 1, len(RECOIL_EDGES_MEVEE) - 1), np.int64)
        fine = np.zeros((BEYOND_BANDS + 1, len(FINE_EDGES_MEVEE) - 1), np.int64)
        psd_map = np.zeros((_MAP_BINS, _MAP_BINS), np.int64)
        if (light := events.light_mevee) is not None:
            _count(recoil, kind.astype(np.float32), light * np.float32(BINS_PER_MEVEE))
            fine_kind = np.where(is_spot, BEYOND_BANDS, kind).astype(np.float32)
            _count(fine, fine_kind, _log_position(light, FINE_EDGES_MEVEE))
        pull = np.full(len(events), np.nan, np.float32)
        if bands and events.psd is not None and (size := getattr(events, bands.axis)) is not None:
            size_edges, psd_edges = map_edges(bands)
            shown: Bools = is_good | (kind == BEYOND_BANDS)
            column = (events.psd - psd_edges[0]) / (psd_edges[1] - psd_edges[0])
            row = np.where(shown, _log_position(size, size_edges), -1)
            _count(psd_map, row, column.astype(np.float32))
            _pulls(_band_table(bands, size_edges), kind, row, events.psd.astype(np.float32), pull)
        is_classified = False if events.p_neutron is None else np.isfinite(events.p_neutron)
        return cls(
            by_flags=np.bincount(flags, minlength=2 * max(Flag)),
            classified=int(np.count_nonzero(is_good & is_classified)),
            neutrons=int(np.count_nonzero(is_neutron & is_good)),
            charge=_sum(events.charge, is_good),
            light_mevee=_sum(light, is_good),
            recoil=recoil,
            fine=fine[: NEUTRON + 1],
            fine_strays=fine[BEYOND_BANDS],
            psd_map=psd_map,
            clock=Clock.of(events),
            history=_history(events, bands, np.where(is_spot, np.uint8(GAMMA), kind), pull),
        )

    @property
    def events(self) -> int:
        """The number of events, flagged or not."""
        return int(self.by_flags.sum())

    def __add__(self, later: "Tally") -> "Tally":
        pairs = ((getattr(self, part.name), getattr(later, part.name)) for part in fields(self))
        return Tally(*(second if first is None else first + second for first, second in pairs))


def map_edges(bands: Bands) -> tuple[Floats, Floats]:
    """Return the edges in pulse size and in PSD of a map that frames the bands.

    Parameters
    ----------
    bands
        A channel's PSD bands.
    """
    shown = [band for band in (bands.gamma, bands.neutron) if band]
    middle = len(bands.knots) // 3
    low = min(min(band.mean) - 5 * band.sigma[middle] for band in shown)
    high = max(max(band.mean) + 5 * band.sigma[middle] for band in shown)
    margin = 0.0 if len(shown) == 2 else 0.1
    return (
        np.geomspace(bands.knots[0] / 1.3, bands.knots[-1] * 1.3, _MAP_BINS + 1),
        np.linspace(low - margin * (not bands.gamma), high + margin, _MAP_BINS + 1),
    )


def _log_position(values: Floats, edges: Floats) -> Floats:
    """Where ``values`` fall among logarithmic ``edges``, in bins; NaN for those not positive."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(values / np.float32(edges[0]), dtype=np.float32)
    return np.asarray(logs / np.float32(np.log(edges[1] / edges[0])))


def _history(events: Events, bands: Bands | None, kind: Ints, pull: Floats) -> History | None:
    """Return the events' spectra by slices of time.

    In light where that is known, so that a drift which was corrected is not seen again.
    """
    light, charge = events.light_mevee, events.charge
    if light is not None and not np.isnan(light).all():
        size, lowest = light, _LOWEST_HISTORY_MEVEE
    elif charge is not None and bands:
        size, lowest = charge, bands.knots[0] / 1.3
    else:
        return None
    marks = np.array(events.marks, np.int64)
    size_bin = _log_position(size, lowest * SIZE_EDGES)
    return History.of(marks, events.time_ps is not None, kind, size_bin, pull)


def _band_table(bands: Bands, size_edges: Floats) -> Floats:
    """Return (band, size bin, mean or sigma), with NaN where a band is not seen alone."""
    size = np.sqrt(size_edges[1:] * size_edges[:-1])
    table = np.full((2, len(size), 2), np.nan)
    for row, band in enumerate((bands.gamma, bands.neutron)):
        if band:
            table[row] = np.column_stack([bands.at(band.mean, size), bands.at(band.sigma, size)])
    apart = (table[1, :, 0] - table[0, :, 0]) / table[:, :, 1].sum(axis=0)
    table[:, apart < min(_APART_SIGMAS, 0.8 * apart.max())] = np.nan
    return table


def _sum(values: Floats | None, rows: Bools) -> float:
    return 0.0 if values is None else float(values[rows].sum(dtype=np.float64))


@compiled
def _count(counts: Ints, rows: Floats, columns: Floats) -> None:
    for event in range(len(rows)):
        if 0 <= rows[event] < counts.shape[0] and 0 <= columns[event] < counts.shape[1]:
            counts[int(rows[event]), int(columns[event])] += 1


@compiled
def _pulls(table: Floats, kind: Ints, rows: Floats, psd: Floats, pulls: Floats) -> None:
    for event in range(len(rows)):
        if kind[event] <= NEUTRON and 0 <= rows[event] < table.shape[1]:
            band, at = kind[event], int(rows[event])
            pulls[event] = (psd[event] - table[band, at, 0]) / table[band, at, 1]
