"""Figures of coincidences, among them those of arXiv:2506.13802, section 5."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres
from neutronid.core.coincidences import Histogram, TagCheck
from neutronid.core.spectra import TOF_EDGES_MEV
from neutronid.report.figures.style import BLUE, GREY, INK, VERMILION, legend, series

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_histogram(
    ax: "Axes", histogram: Histogram, label: str, gate: tuple[float, float] | None = None
) -> None:
    edges, counts = histogram.edges, histogram.counts
    ax.stairs(counts, edges, color=BLUE)
    filled = np.flatnonzero(counts > 0.02 * counts.max())
    last = (
        min(int(1.1 * filled[-1]) + 2, len(counts))
        if len(filled) and edges[0] >= 0
        else len(counts)
    )
    ax.set(xlabel=label, ylabel="Counts per bin", xlim=(edges[0], edges[last]))
    if gate:
        ax.axvspan(*gate, color=VERMILION, alpha=0.15, linewidth=0, label="Gate")
        legend(ax)


def draw_times(ax: "Axes", times: Histogram, check: TagCheck) -> None:
    ax.stairs(np.maximum(times.counts, 0.1), times.edges, color=INK, linewidth=0.9)
    shades = ("Gamma tag", BLUE, "////"), ("Neutron tag", VERMILION, "\\\\\\\\")
    for window, (label, colour, hatch) in zip(check.windows_ns, shades, strict=True):
        ax.axvspan(*window, color=colour, fill=False, hatch=hatch, lw=0, alpha=0.6, label=label)
    reach_ns = max(1.6 * check.windows_ns[1][1], 50)
    ax.set(
        yscale="log",
        xlim=(max(times.edges[0], -0.4 * reach_ns), min(times.edges[-1], reach_ns)),
        ylim=(max(0.5, 0.3 * np.median(times.counts)), 4 * max(times.counts.max(), 1)),
        xlabel="Time after the gamma flash (ns)",
        ylabel=f"Counts per {times.edges[1] - times.edges[0]:.2g} ns",
    )
    legend(ax)


def draw_by_material(ax: "Axes", counts: Mapping[str, Floats]) -> None:
    for index, (name, each) in enumerate(counts.items()):
        ax.plot(centres(TOF_EDGES_MEV), each, label=name, **series(index))
    ax.set(xlabel="Neutron energy (MeV)", ylabel="Counts per 0.1 MeV", xlim=(0, TOF_EDGES_MEV[-1]))
    legend(ax)


def draw_tagged_psd(ax: "Axes", check: TagCheck, particle: int) -> None:
    x, counts = centres(check.psd_edges), check.counts
    ax.stairs(counts.sum(axis=(0, 1)), check.psd_edges, color=GREY, label="All")
    ax.plot(
        x, counts[particle].sum(axis=0), "o", color=BLUE, mfc="none", ms=4, label="By its flight"
    )
    ax.plot(x, counts[:, particle].sum(axis=0), "s", color=VERMILION, ms=2.5, label="By its shape")
    ax.set(xlabel="PSD (tail / total)", ylabel="Counts per bin")
    ax.margins(y=0.25)
    ax.set_ylim(bottom=min(0, counts.sum(axis=1).min()))
    legend(ax)
