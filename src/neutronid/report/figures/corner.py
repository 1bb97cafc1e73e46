"""The corner plot, laid out on a single axes: a grid of axes takes several times as long."""

import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres
from neutronid.core.text import in_prose, printable
from neutronid.report.figures.style import BLUE, GREY

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PARAMETERS = 4
"""A judgement: with more, the panels cannot be read on a phone."""
_PANEL = 0.92
"""Each panel starts at a whole number and is this wide. It and the bins are judged by eye."""
_BINS = np.linspace(0, _PANEL, 25)
_REGIONS = (0.95, 0.68)


def varying_parameters(posterior: Mapping[str, Floats]) -> dict[str, Floats]:
    """Return the samples of the first few parameters that have any spread.

    Parameters
    ----------
    posterior
        Equally weighted posterior samples of each parameter, by its axis label.
    """
    names = [name for name, draws in posterior.items() if len(draws) and np.ptp(_span(draws)) > 0]
    return {name: posterior[name] for name in names[:_MOST_PARAMETERS]}


def draw_corner(ax: "Axes", posterior: Mapping[str, Floats]) -> None:
    """Draw each parameter's posterior, and the 68 % and 95 % regions of each pair.

    Parameters
    ----------
    ax
        The Matplotlib axes to draw on.
    posterior
        Equally weighted posterior samples of each parameter, by its axis label.
    """
    from matplotlib.patches import Rectangle

    spans = [_span(draws) for draws in posterior.values()]
    placed = [
        _PANEL * (draws - low) / (high - low)
        for draws, (low, high) in zip(posterior.values(), spans, strict=True)
    ]
    size = len(placed)
    for row in range(size):
        bottom = size - 1 - row
        for column in range(row + 1):
            ax.add_artist(
                Rectangle((column, bottom), _PANEL, _PANEL, fill=False, color=GREY, lw=0.6)
            )
            if column < row:
                _draw_regions(ax, placed[column], placed[row], column, bottom)
        heights = np.histogram(placed[row], _BINS)[0]
        top = bottom + 0.9 * _PANEL * heights / heights.max()
        ax.stairs(top, row + _BINS, baseline=bottom, fill=True, color=BLUE, alpha=0.6)

    names = [textwrap.fill(name, 56 // size) for name in posterior]
    for axis, order in (ax.xaxis, range(size)), (ax.yaxis, range(size - 1, 0, -1)):
        places = np.arange(len(order))
        ticks = {
            place + offset: label
            for place, index in enumerate(order)
            for offset, label in _ticks(spans[index])
        }
        axis.set_ticks(list(ticks), list(ticks.values()))
        axis.remove_overlapping_locs = False
        labels = [printable(in_prose(names[index]), multiline=True) for index in order]
        axis.set_ticks(places + _PANEL / 2, labels, minor=True)
    ax.set(xlim=(0, size - 1 + _PANEL), ylim=(0, size - 1 + _PANEL), frame_on=False)
    crowded = size > 2
    ax.tick_params(labelsize=8.5)
    ax.tick_params("x", labelrotation=45 if crowded else 0)
    ax.tick_params("x", which="minor", length=0, pad=44 if crowded else 22, labelsize=9)
    ax.tick_params("y", which="minor", length=0, pad=50, labelsize=9, labelrotation=90)
    for label in ax.get_yticklabels(minor=True):
        label.set(verticalalignment="center", multialignment="center")


def _span(draws: Floats) -> Floats:
    return np.quantile(draws, [0.001, 0.999])


def _ticks(span: Floats) -> list[tuple[float, str]]:
    """A few round values: where they lie in a panel, and their labels."""
    from matplotlib.ticker import MaxNLocator

    low, high = np.interp([0.08, 0.92], [0, 1], span)
    values = np.asarray(MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(low, high))
    values = values[(values >= low) & (values <= high)]
    values = values[:: 1 + len(values) // 4]
    power = int(np.log10(high)) if high >= 1e6 else 0
    labels = [f"{value / 10**power:,.10g}" + (f"e{power}" if power else "") for value in values]
    return list(zip(np.interp(values, span, [0, _PANEL]), labels, strict=True))


def _draw_regions(ax: "Axes", x: Floats, y: Floats, left: int, bottom: int) -> None:
    # Two products with a Gaussian kernel spare every report the import of scipy.ndimage.
    kernel = np.exp(-0.5 * np.subtract.outer(*2 * [np.arange(len(_BINS) - 1)]) ** 2)
    density = kernel @ np.histogram2d(y, x, [_BINS, _BINS])[0] @ kernel
    falling = np.sort(density, axis=None)[::-1]
    levels = falling[np.searchsorted(np.cumsum(falling) / falling.sum(), _REGIONS)]
    levels, shades = np.unique([*levels, 2 * falling[0]]), [(BLUE, 0.25), (BLUE, 0.7)]
    ax.contourf(left + centres(_BINS), bottom + centres(_BINS), density, levels, colors=shades)
