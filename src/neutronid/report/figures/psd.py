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
from neutronid.report.figures.style import (
    BLUE,
    CHARGE_LABEL,
    GREY,
    INK,
    SIZE_LABELS,
    VERMILION,
    legend,
    line_style,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Curve: TypeAlias = Sequence[Proportion] | Floats
_PARTICLES = (("Gammas", BLUE, "-"), ("Neutrons", VERMILION, "--"))
_MARKS = "osx^vD"
_LOWEST_SHOWN = 1e-4
"""The end of logarithmic axes of shares. A judgement: few runs have the events to go lower."""


def draw_distribution(
    ax: "Axes", shown: Distribution, small: bool = False, log: bool = False
) -> None:
    """Draw the histograms of one quantity for gammas and for neutrons.

    Parameters
    ----------
    ax
        The Matplotlib axes to draw on.
    shown
        The histograms. Those of training events are drawn as points.
    small
        Whether to leave out the legend, for a thumbnail.
    log
        Whether the vertical axis is logarithmic.
    """
    for name, counts in shown.counts.items():
        _, colour, dashes = next((p for p in _PARTICLES if name.startswith(p[0])), ("", GREY, "-"))
        if name.endswith("training"):
            mark = "o" if colour == BLUE else "x"
            ax.plot(centres(shown.edges), counts, mark, color=colour, markersize=3, label=name)
        elif colour == GREY:
            ax.stairs(counts, shown.edges, color=GREY, alpha=0.3, fill=True, label=name)
        else:
            ax.plot(centres(shown.edges), counts, dashes, color=colour, label=name)
    label = "Events per bin" if "All" in shown.counts else "Share per bin"
    ax.set(xlabel=shown.quantity, ylabel=label)
    if log:
        ax.set(yscale="log", ylim=(_LOWEST_SHOWN, 1.5))
    if not small:
        legend(ax, loc="lower center", bbox_to_anchor=(0.5, 0.98), ncols=2 + len(shown.counts) % 2)


def draw_rocs(ax: "Axes", rocs: Mapping[str, Roc]) -> None:
    """Draw neutron efficiency against gamma leakage for several classifiers.

    Parameters
    ----------
    ax
        The Matplotlib axes to draw on.
    rocs
        The ROC curve of each classifier, by its name.
    """
    for index, (name, roc) in enumerate(rocs.items()):
        leakage = np.maximum(roc.leakage, _LOWEST_SHOWN)
        ax.plot(leakage, roc.efficiency, label=name, **line_style(index))
    ax.set(
        xscale="log", xlim=(_LOWEST_SHOWN, 1), xlabel="Gamma leakage", ylabel="Neutron efficiency"
    )
    legend(ax, loc="lower right")


def draw_band_curves(ax: "Axes", training: ChannelTraining, row: int) -> None:
    """Draw the PSD bands against charge, with the cubics that kSigma labelling uses.

    Parameters
    ----------
    ax
        The Matplotlib axes to draw on.
    training
        The training result of one channel.
    row
        0 draws the bands' means, and 1 their standard deviations.
    """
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
    """Draw the uncertainty of a classifier's probability against that probability.

    Parameters
    ----------
    ax
        The Matplotlib axes to draw on.
    uncertainty
        Shape (2, points): neutron probabilities, and their standard deviations.
    """
    ax.plot(*uncertainty, "o-", color=INK, markersize=4)
    ax.set(xlabel="Probability of a neutron", ylabel="Its standard deviation", ylim=(0, None))


def draw_by_size(
    ax: "Axes", result: ChannelEvaluation, curves: Mapping[str, Curve], label: str
) -> None:
    """Draw one measure of several classifiers against the size of the pulse.

    Parameters
    ----------
    ax
        The Matplotlib axes to draw on.
    result
        The evaluation of one channel, which gives the bins of size.
    curves
        By classifier, a value for each bin, or a proportion with its interval.
    label
        The label of the vertical axis.
    """
    size = np.sqrt(result.edges[1:] * result.edges[:-1])
    for index, (name, curve) in enumerate(curves.items()):
        values, style = np.array(curve), line_style(index)
        if values.ndim == 2:
            values, low, high = values.T
            is_known = np.isfinite(values).tolist()
            ax.fill_between(size, low, high, is_known, color=style["color"], alpha=0.15, lw=0)
        ax.plot(size, values, marker=_MARKS[index % len(_MARKS)], markersize=4, label=name, **style)
    ax.set(xscale="log", xlim=result.edges[[0, -1]], xlabel=SIZE_LABELS[result.axis], ylabel=label)
    legend(ax, loc="best")


def draw_mean_pulses(
    ax: "Axes", pulses: PulseExamples, tail_ns: tuple[float, float] | None
) -> None:
    """Draw the mean gamma pulse and the mean neutron pulse.

    Parameters
    ----------
    ax
        The Matplotlib axes to draw on.
    pulses
        The mean pulses of a channel, and single pulses on each side of its cut.
    tail_ns
        The start and end of the tail gate in ns, which is shaded, or None.
    """
    floor = 1e-4 * max(pulses.means.max(), 1e-9)
    for mean, (name, colour, dashes) in zip(pulses.means, _PARTICLES, strict=True):
        ax.plot(pulses.time_ns, np.maximum(mean, floor), dashes, color=colour, label=name)
    if tail_ns:
        ax.axvspan(*tail_ns, color=GREY, alpha=0.12, linewidth=0, label="Tail gate")
    ax.set(yscale="log", xlabel="Time (ns)", ylabel="Share of the charge per ns")
    legend(ax)


def draw_near_cut(ax: "Axes", pulses: PulseExamples) -> None:
    """Draw single pulses from each side of the cut, one above the other.

    Parameters
    ----------
    ax
        The Matplotlib axes to draw on.
    pulses
        The mean pulses of a channel, and single pulses on each side of its cut.
    """
    step = 0.3 * max(each.max(initial=1e-9) for each in pulses.near_cut)
    level = 0.0
    for side, (name, colour, _) in zip(pulses.near_cut, _PARTICLES, strict=True):
        for pulse in side:
            label = f"Called {name.lower()}"
            ax.plot(pulses.time_ns, pulse + level, color=colour, linewidth=0.8, label=label)
            level += step
    ax.set(xlabel="Time (ns)", ylabel="Pulses, each above the last", yticks=[])
    legend(ax)
