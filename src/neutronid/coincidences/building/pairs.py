"""Pairing: a bar's two ends to one hit, and two hits, or a start and a stop, to a coincidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neutronid.coincidences.building.builder import exclusive_pairs, find_pairs
from neutronid.coincidences.building.order import in_order, joined, take_rows
from neutronid.coincidences.building.wiring import Wiring
from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.coincidences import Columns, Pairs
from neutronid.core.detector.bars import BarFit
from neutronid.core.flags import Flag

DETAILS = ("event_index", "time_ps", "charge", "psd", "p_neutron", "flags")
END_FACTORS = ("first_end_factor", "second_end_factor")
"""The columns that give the light at each end of a bar, over that of the hit."""
_OFF_TIME_DELAY = 3
"""In windows: by then a neutron that scattered has left, or is too slow to be seen. This is a
judgement."""
OFF_TIME_WINDOWS = 10
"""With ten copies, subtracting the accidentals adds only a tenth to their variance."""
STAMP_MARGIN_NS = 100
"""How far a pulse's fine time may lie from its stamp. This is a judgement."""


@dataclass(frozen=True)
class Windows:
    """The window for flights between cells, and its later copies, which hold only accidentals."""

    width_ps: int
    off_time_copies: int = OFF_TIME_WINDOWS

    @property
    def off_time_ps(self) -> tuple[int, int]:
        """The start and the end of the off-time copies, after a pair's first hit."""
        start_ps = _OFF_TIME_DELAY * self.width_ps
        return start_ps, start_ps + self.off_time_copies * self.width_ps


def between_cells(
    hits: Columns, chosen: Bools, clocks: Sequence[int], low_ps: int, high_ps: int
) -> Ints:
    """Return the rows of every two hits in different cells on one clock, the earlier first.

    Parameters
    ----------
    hits
        A table of hits, in order of time.
    chosen
        Whether each hit may be paired.
    clocks
        The number of each cell's clock, or -1 for a cell that is left out.
    low_ps
        The least time from the earlier to the later.
    high_ps
        The most time between them.

    Returns
    -------
    The rows, with shape (2, pairs).
    """
    clock = np.array([*clocks, -1])
    joins = (clock[:, None] == clock) & (clock >= 0) & ~np.eye(len(clock), dtype=bool)
    rows = np.flatnonzero(chosen)
    return rows[find_pairs(hits["time_ps"][rows], hits["cell"][rows], joins, low_ps, high_ps)]


def double_scatters(
    hits: Columns, chosen: Bools, clocks: Sequence[int], windows: Windows, wiring: Wiring
) -> Pairs:
    """Return the pairs of hits with no third in their window, followed by the off-time pairs.

    Parameters
    ----------
    hits
        A table of hits, in order of time.
    chosen
        Whether each hit may be paired.
    clocks
        The number of each cell's clock, or -1 for a cell that is left out.
    windows
        The window of a flight, and its off-time copies.
    wiring
        The map from channels to cells.
    """
    prompt = between_cells(hits, chosen, clocks, 0, windows.width_ps)
    on_time = exclusive_pairs(prompt, len(chosen))
    alone = chosen.copy()
    alone[prompt] = False
    low_ps, high_ps = windows.off_time_ps
    off_time = between_cells(hits, alone, clocks, low_ps, high_ps - 1)
    dt_ps = np.r_[delays_ps(hits, on_time), delays_ps(hits, off_time) % windows.width_ps]
    off_weight = -1 / max(windows.off_time_copies, 1)
    weight = np.repeat([1.0, off_weight], [on_time.shape[1], off_time.shape[1]])
    return _pairs(hits, np.hstack([on_time, off_time]), dt_ps / 1000, weight, wiring)


def starts_and_stops(hits: Columns, reach_ps: int, wiring: Wiring) -> Pairs:
    """Return every stop paired with every start that is within reach, before or after it.

    They may be so by their fine times or by their stamps, so that none of the acquisition's own
    pairs is lost.

    Parameters
    ----------
    hits
        A table of hits, in order of time.
    reach_ps
        The longest time between the two.
    wiring
        The map from channels to cells.
    """
    is_start = np.arange(len(wiring.cells) + 1) == len(wiring.cells)
    joins, widest_ps = is_start[:, None] != is_start, reach_ps + 1000 * STAMP_MARGIN_NS
    rows = find_pairs(hits["time_ps"], hits["cell"], joins, 0, widest_ps)
    stamped_ps = np.abs(np.subtract(*hits["stamp_ps"][rows]))
    # Channels that share a stamp are told apart by their waveforms alone.
    is_near = (delays_ps(hits, rows) <= reach_ps) | ((stamped_ps <= reach_ps) & (stamped_ps > 0))
    rows = rows[:, is_near]
    rows = np.where(is_start[hits["cell"][rows[0]]], rows, rows[::-1])
    return on_time_pairs(hits, rows, wiring)


def listed_stops(pulses: Columns, wiring: Wiring) -> Pairs:
    """Return as pairs the events that come with their time after an unrecorded start.

    Parameters
    ----------
    pulses
        A table of pulses, with ``tof_ns``.
    wiring
        The map from channels to cells.
    """
    stops = np.flatnonzero(np.isfinite(pulses["tof_ns"]))
    hits = pulses | {"cell": wiring.cell_of[pulses["input"]]}
    hits["along_cm"] = np.zeros(len(hits["cell"]))
    dt_ns = pulses["tof_ns"][stops].astype(np.float64)
    pairs = _pairs(hits, np.array([stops, stops]), dt_ns, np.ones(len(stops)), wiring)
    pairs.details["flags"][0] = 0  # The stop stands in for its start, but its faults are its own.
    return pairs


def on_time_pairs(hits: Columns, rows: Ints, wiring: Wiring) -> Pairs:
    """Return the pairs that some rows of hits make, each with a weight of 1.

    Parameters
    ----------
    hits
        A table of hits, in order of time.
    rows
        The rows of each pair's first and second member, with shape (2, pairs).
    wiring
        The map from channels to cells.
    """
    return _pairs(hits, rows, delays_ps(hits, rows) / 1000, np.ones(rows.shape[1]), wiring)


def delays_ps(hits: Columns, rows: Ints) -> Ints:
    """Return the time of each pair's second hit less that of its first.

    Parameters
    ----------
    hits
        A table of hits, in order of time.
    rows
        The rows of each pair's first and second member, with shape (2, pairs).
    """
    return np.asarray(hits["time_ps"][rows[1]] - hits["time_ps"][rows[0]])


def _pairs(hits: Columns, rows: Ints, dt_ns: Floats, weight: Floats, wiring: Wiring) -> Pairs:
    return Pairs(
        cell=hits["cell"][rows],
        light_mevee=hits["light_mevee"][rows],
        place_cm=_places_cm(hits, rows, wiring),
        dt_ns=dt_ns,
        weight=weight,
        details={name: hits[name][rows] for name in DETAILS},
    )


def _places_cm(hits: Columns, rows: Ints, wiring: Wiring) -> Floats:
    """Return the hits' places, with x, y and z on a last axis. The start's is NaN."""
    centres = np.array([cell.position_cm for cell in wiring.cells] + [(np.nan,) * 3])
    axes = np.eye(3)[[cell.long_axis for cell in wiring.cells] + [0]]
    cell = hits["cell"][rows]
    return np.asarray(centres[cell] + axes[cell] * hits["along_cm"][rows][..., None])


def end_pairs(pulses: Columns, wiring: Wiring, window_ns: float) -> Ints:
    """Return the rows of a bar's first and second end that fired together, with shape (2, pairs).

    Parameters
    ----------
    pulses
        A table of pulses, in order of their fine times.
    wiring
        The map from channels to cells.
    window_ns
        The longest time between the two ends.
    """
    joins = (wiring.cell_of[:, None] == wiring.cell_of) & (wiring.end_of[:, None] != wiring.end_of)
    rows = find_pairs(pulses["time_ps"], pulses["input"], joins, 0, round(1000 * window_ns))
    return np.where(wiring.end_of[pulses["input"][rows[0]]] < 0, rows, rows[::-1])


def end_charges(pulses: Columns, rows: Ints) -> Floats:
    """Return the charges of paired ends, with shape (2, pairs).

    Where a list gives only light, that stands in: an end's light is on no known scale either.

    Parameters
    ----------
    pulses
        A table of pulses, in order of their fine times.
    rows
        The rows of each pair's first and second member, with shape (2, pairs).
    """
    charge = pulses["charge"][rows]
    is_light = np.isnan(charge)
    return np.where(is_light, pulses["light_mevee"][rows], charge) if is_light.any() else charge


def build_hits(pulses: Columns, wiring: Wiring) -> Columns:
    """Return the hits that some pulses make, in order of time, with ``cell`` and ``along_cm``.

    A bar's hit is made of one pulse at each end, and has no light or class yet.

    Parameters
    ----------
    pulses
        A table of pulses, in order of their fine times.
    wiring
        The map from channels to cells.
    """
    singles = take_rows(pulses, np.flatnonzero(wiring.end_of[pulses["input"]] == 0))
    singles["cell"] = wiring.cell_of[singles.pop("input")]
    singles["along_cm"] = np.zeros(len(singles["cell"]), np.float32)
    if not wiring.bars:
        return singles
    singles |= dict.fromkeys(END_FACTORS, np.ones(len(singles["cell"]), np.float32))
    rows = end_pairs(pulses, wiring, wiring.settings.ends_window_ns)
    merged = _merged(pulses, exclusive_pairs(rows, len(pulses["input"])), wiring)
    return in_order(joined([merged, singles]) if len(singles["cell"]) else merged)


def _merged(pulses: Columns, rows: Ints, wiring: Wiring) -> Columns:
    cell = wiring.cell_of[pulses["input"][rows[0]]]
    scales = np.array([_scales(each.bar or BarFit()) for each in wiring.cells], np.float32)
    balance, cm_per_log_ratio, cm_per_ns = scales.T.take(cell, axis=1)
    half_cm = np.array([max(each.extent_cm) / 2 for each in wiring.cells], np.float32)[cell]
    first, second = end_charges(pulses, rows) * np.array([balance, 1 / balance])
    first_ps, second_ps = pulses["time_ps"][rows]
    first_psd, second_psd = pulses["psd"][rows]
    flags = np.bitwise_or(*pulses["flags"][rows]) & ~np.uint16(Flag.BEYOND_BANDS)
    with np.errstate(divide="ignore", invalid="ignore"):
        summed = first + second
        charge = summed if wiring.settings.bar_light == "sum" else 2 * np.sqrt(first * second)
        psd = (first * first_psd + second * second_psd) / summed
        along_cm = cm_per_log_ratio * np.log(second / first)
        along_cm += cm_per_ns * (first_ps - second_ps).astype(np.float32) / 1000
        factors = 2 * first / charge, 2 * second / charge
    return {
        "time_ps": first_ps + (second_ps - first_ps) // 2,
        "cell": cell,
        **{name: pulses[name][rows[0]] for name in ("event_index", "stamp_ps") if name in pulses},
        "flags": flags,
        "charge": charge,
        "light_mevee": np.full(len(cell), np.nan, np.float32),
        "psd": psd,
        "p_neutron": np.full(len(cell), np.nan, np.float32),
        "along_cm": np.nan_to_num(along_cm).clip(-half_cm, half_cm),
        **dict(zip(END_FACTORS, factors, strict=True)),
    }


def _scales(bar: BarFit) -> tuple[float, float, float]:
    """Return the factor that matches the ends' gains, and the weighted scales of position."""
    weight = bar.time_weight if bar.cm_per_log_ratio and bar.cm_per_ns else bool(bar.cm_per_ns)
    return (
        bar.gain_ratio**0.5,
        (1 - weight) * (bar.cm_per_log_ratio or 0.0),
        weight * (bar.cm_per_ns or 0.0),
    )
