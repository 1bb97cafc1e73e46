"""Pulses to hits: the two ends of a bar become one light, one time and one position."""

import numpy as np

from neutronid.coincidences.building.builder import exclusive_pairs, find_pairs
from neutronid.coincidences.building.order import in_order, joined, take_rows
from neutronid.coincidences.building.wiring import Wiring
from neutronid.core.arrays import Floats, Ints
from neutronid.core.coincidences import Columns
from neutronid.core.detector.bars import BarFit
from neutronid.core.flags import Flag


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
    return np.where(np.isnan(charge), pulses["light_mevee"][rows], charge)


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
    rows = end_pairs(pulses, wiring, wiring.settings.ends_window_ns)
    merged = _merged(pulses, exclusive_pairs(rows, len(pulses["input"])), wiring)
    return in_order(joined([merged, singles]))


def _merged(pulses: Columns, rows: Ints, wiring: Wiring) -> Columns:
    cell = wiring.cell_of[pulses["input"][rows[0]]]
    scales = np.array([_scales(each.bar or BarFit()) for each in wiring.cells], np.float32)
    balance, cm_per_log_ratio, cm_per_ns = scales.T[:, cell]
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
    }


def _scales(bar: BarFit) -> tuple[float, float, float]:
    """Return the factor that matches the ends' gains, and the weighted scales of position."""
    weight = bar.time_weight if bar.cm_per_log_ratio and bar.cm_per_ns else bool(bar.cm_per_ns)
    return (
        bar.gain_ratio**0.5,
        (1 - weight) * (bar.cm_per_log_ratio or 0.0),
        weight * (bar.cm_per_ns or 0.0),
    )
