"""Figures of pulse-shape classifiers."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres
from neutronid.psd.results import (
    ChannelEvaluation,
    ChannelTraining,
    Distribution,
    Proportion,
    PulseExamples,
    Roc,
)
from neutronid.report.figures.detector import CHARGE_LABEL, SIZE_LABELS
from neutronid.report.figures.style import BLUE, GREY, INK, VERMILION, legend, series

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Curve: TypeAlias = Sequence[Proportion] | Floats
_PARTICLES = (("Gammas", BLUE, "-"), ("Neutrons", VERMILION, "--"))
_MARKS = "osx^vD"
_LOWEST_SHOWN = 1e-4


def draw_distribution(
    ax: "Axes", shown: Distribution, small: bool = False, log: bool = False
) -> None:
    for name, counts in shown.counts.items():
        _, colour, dashes = next((p for p in _PARTICLES if name.startswith(p[0])), ("", GREY, "-"))
        if name.endswith("training"):
            mark = "o" if colour == BLUE else "x"
            ax.plot(centres(shown.edges), counts, mark, color=colour, markersize=3, label=name)
        elif colour == GREY:
            ax.stairs(counts, shown.edges, color=GREY, alpha=0.3, fill=True, label=name)
        else:
            ax.plot(centres(shown.edges), counts, dashes, color=colour, label=name)
    ax.set(
        xlabel=shown.quantity, ylabel="Events per bin" if "All" in shown.counts else "Share per bin"
    )
    if log:
        ax.set(yscale="log", ylim=(_LOWEST_SHOWN, 1.5))
    if not small:
        legend(ax, loc="lower center", bbox_to_anchor=(0.5, 0.98), ncols=2 + len(shown.counts) % 2)


def draw_rocs(ax: "Axes", rocs: Mapping[str, Roc]) -> None:
    for index, (name, roc) in enumerate(rocs.items()):
        leakage = np.maximum(roc.leakage, _LOWEST_SHOWN)
        ax.plot(leakage, roc.efficiency, label=name, **series(index))
    ax.set(
        xscale="log", xlim=(_LOWEST_SHOWN, 1), xlabel="Gamma leakage", ylabel="Neutron efficiency"
    )
    legend(ax, loc="lower right")


def draw_band_curves(ax: "Axes", training: ChannelTraining, row: int) -> None:
    """``row`` is 0 for the means and 1 for the sigmas."""
    bands, cubics = training.bands, training.cubics
    size = np.geomspace(*cubics.size_range, 100)
    for band, terms, (name, colour, dashes) in zip(
        (bands.gamma, bands.neutron), cubics.coefficients, _PARTICLES, strict=True
    ):
        if band:
            ax.plot(bands.knots, (band.mean, band.sigma)[row], ".", color=colour)
            ax.plot(size, np.polyval(terms[row], np.log(size)), dashes, color=colour, label=name)
    ax.set(xscale="log", xlabel=CHARGE_LABEL, ylabel=("Mean of PSD", "Sigma of PSD")[row])
    legend(ax, loc="best")


def draw_uncertainty(ax: "Axes", uncertainty: Floats) -> None:
    ax.plot(*uncertainty, "o-", color=INK, markersize=4)
    ax.set(xlabel="Probability of a neutron", ylabel="Its standard deviation", ylim=(0, None))


def draw_by_size(
    ax: "Axes",
    result: ChannelEvaluation,
    curves: Mapping[str, Curve],
    label: str,
) -> None:
    size = np.sqrt(result.edges[1:] * result.edges[:-1])
    for index, (name, curve) in enumerate(curves.items()):
        values, style = np.array(curve), series(index)
        if values.ndim == 2:
            values, low, high = values.T
            is_known = np.isfinite(values)
            ax.fill_between(
                size, low, high, is_known.tolist(), color=style["color"], alpha=0.15, lw=0
            )
        ax.plot(size, values, marker=_MARKS[index % len(_MARKS)], markersize=4, label=name, **style)
    ax.set(xscale="log", xlim=result.edges[[0, -1]], xlabel=SIZE_LABELS[result.axis], ylabel=label)
    legend(ax, loc="best")


def draw_mean_pulses(
    ax: "Axes", pulses: PulseExamples, tail_ns: tuple[float, float] | None
) -> None:
    floor = 1e-4 * max(pulses.means.max(), 1e-9)
    for mean, (name, colour, dashes) in zip(pulses.means, _PARTICLES, strict=True):
        ax.plot(pulses.time_ns, np.maximum(mean, floor), dashes, color=colour, label=name)
    if tail_ns:
        ax.axvspan(*tail_ns, color=GREY, alpha=0.12, linewidth=0, label="Tail gate")
    ax.set(yscale="log", xlabel="Time (ns)", ylabel="Share of the charge per ns")
    legend(ax)


def draw_near_cut(ax: "Axes", pulses: PulseExamples) -> None:
    step = 0.3 * max(each.max(initial=1e-9) for each in pulses.near_cut)
    level = 0.0
    for side, (name, colour, _) in zip(pulses.near_cut, _PARTICLES, strict=True):
        for pulse in side:
            ax.plot(
                pulses.time_ns,
                pulse + level,
                color=colour,
                linewidth=0.8,
                label=f"Called {name.lower()}",
            )
            level += step
    ax.set(xlabel="Time (ns)", ylabel="Pulses, each above the last", yticks=[])
    legend(ax)
