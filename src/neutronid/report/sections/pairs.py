"""The table and figures of a run's singles, pairs and triples."""

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from neutronid.core.binning import centres
from neutronid.core.coincidences import PairCounts
from neutronid.core.detector.placement import angle_bins
from neutronid.report.blocks import Block, Plot, Table
from neutronid.report.figures.style import BLUE, GREY, INK, VERMILION, legend
from neutronid.report.numbers import quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS = {
    "singles": "Neutron singles",
    "doubles": "Neutron doubles",
    "triples": "Neutron triples",
    "gamma_neutron": "Gamma-neutron pairs",
    "gamma_gamma": "Gamma-gamma pairs",
}
_KINDS = (
    ("neutron-neutron", (1, 1), VERMILION, "o"),
    ("gamma-neutron", (0, 1), BLUE, "s"),
    ("gamma-gamma", (0, 0), INK, "^"),
)


def multiplicity_table(found: PairCounts | None) -> Table:
    """Return the table of singles, doubles and triples, which is empty if none were counted.

    Parameters
    ----------
    found
        The run's pairs, or None.
    """
    header = ("", "Counts", "Each second", "Accidentals")
    if found is None:
        return Table(header, [])
    rows = []
    for name, each in found.totals().items():
        live_s, accidentals = found.live_time_s, max(each.accidentals.sum(), 0)
        rate = live_s and _with_error(each.net / live_s, each.error / live_s)
        counts = f"{round(each.net):,} ± {each.error:,.0f}"
        rows.append([_ROWS[name], counts, rate or "", f"{accidentals:,.0f}" * (name != "singles")])
    low, high = found.light_mevee
    light = "any light" if found.is_pooled else f"{low:g} to {high:g} MeVee"
    caption = (
        f"Hits of {light} in {len(found.cells)} cells, within "
        f"{found.delay_edges_ns[-1]:g} ns. Accidentals are taken away; cross-talk is not."
    )
    if found.period_ns:
        caption += (
            f" The source pulses every {quantity(found.period_ns / 1000)} µs, so accidentals are "
            "measured one pulse later."
        )
    if found.is_pooled:
        caption += " Each cell has few hits, so one PSD cut serves for all."
    if not found.is_aligned:
        caption += " There are too few gammas to fit every cell's time offset."
    return Table(header, rows, title="Singles, doubles and triples", caption=caption)


def multiplicity_blocks(found: PairCounts | None) -> list[Block]:
    """Return that table, and the figures of the pairs against delay and angle.

    Parameters
    ----------
    found
        The run's pairs, or None.
    """
    if found is None:
        return []
    by_delay = Plot(
        "pair delays",
        partial(_draw_delays, found=found),
        "Pairs in two cells, with the accidentals among them dashed. A gamma-neutron delay is "
        "positive where the gamma came first.",
        title="Pairs against delay",
    )
    by_angle = Plot(
        "pair angles",
        partial(_draw_angles, found=found),
        "Less accidentals, for each two cells at an angle as the source sees them. Cross-talk "
        "favours neighbours, and fission 0 and 180 degrees.",
        title="Pairs against angle",
    )
    return [multiplicity_table(found), by_delay, *[by_angle] * (len(found.angle_edges_deg) > 2)]


def _with_error(value: float, error: float) -> str:
    decimals = max(1 - math.floor(math.log10(error)), 0)
    return f"{value:z,.{decimals}f} ± {error:,.{decimals}f}"


def _draw_delays(ax: "Axes", found: PairCounts) -> None:
    for label, (first, second), colour, _ in _KINDS:
        edges = found.delay_edges_ns
        later, earlier = found.pairs[first, second], found.pairs[second, first]
        counts, level = later.counts.sum(axis=0), later.accidentals.sum(axis=0).mean()
        if first != second:
            edges, counts = np.r_[-edges[:0:-1], edges], np.r_[earlier.counts.sum(0)[::-1], counts]
        ax.stairs(counts, edges, color=colour, label=label, baseline=None)
        ax.plot(edges[[0, -1]], [level] * 2, color=colour, linestyle="--", linewidth=0.8)
    ax.set_yscale("symlog", linthresh=1, linscale=0.3)
    ax.set(xlabel="Delay (ns)", ylabel="Pairs in each bin", ylim=(0, None))
    legend(ax)


def _draw_angles(ax: "Axes", found: PairCounts) -> None:
    bins = angle_bins(found.cells)[1][np.triu_indices(len(found.cells), 1)]
    seen, couples = np.unique(bins, return_counts=True)
    for label, (first, second), colour, marker in _KINDS:
        orders = ([first, second], [second, first]) if first != second else (first, second)
        parts = [found.pairs[(*orders, angle)] for angle in seen]
        net, error = np.transpose([(part.net, part.error) for part in parts]) / couples
        degrees = centres(found.angle_edges_deg)[seen]
        ax.errorbar(degrees, net, error, fmt="none", ecolor=GREY, linewidth=0.8)
        ax.plot(degrees, net, marker, color=colour, label=label, markersize=4)
    ax.set_yscale("symlog", linthresh=1, linscale=0.3)
    ax.set(xlabel="Angle (degrees)", ylabel="Pairs for each two cells", xlim=(0, 180))
    ax.set_xticks(range(0, 181, 30))
    legend(ax)
