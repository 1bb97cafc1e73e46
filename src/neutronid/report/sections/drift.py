"""Rates, gain and bands against time."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from neutronid.core.arrays import Bools
from neutronid.core.binning import centres
from neutronid.reduction.drift.result import Drift, Trend
from neutronid.report.blocks import Block, Plot
from neutronid.report.figures.style import BLUE, GREY, INK, SKY, VERMILION, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RATES = "The rates of the events that passed the cuts, against their time stamps."
_GAIN = "The gain relative to its mean, from shifts of the run's spectrum. It is not corrected."
_BAND = "The shift of the PSD band with more events. The neutron cut does not follow it."
_SEVERAL = " Each line is a channel."
_ASPECT = 0.5
"""Height over width, judged by eye."""


def drift_blocks(drifts: Sequence[Drift]) -> list[Block]:
    """Return the figures of rates, gain and PSD band position during a run.

    Parameters
    ----------
    drifts
        The history of each channel.
    """
    timed = [each for each in drifts if each.is_timed and len(each.edges) > 3]
    counting = [each for each in timed if (each.gammas + each.neutrons)[_is_full_slice(each)].any()]
    gains = [(each, each.gain) for each in drifts if each.gain]
    bands = [(each, each.band) for each in drifts if each.band]
    trend = _draw_trends
    plots = (
        ("Rates", _RATES, counting, partial(_draw_rates, drifts=counting)),
        ("Gain", _GAIN, gains, partial(trend, trends=gains, scale=100, label="Gain (%)")),
        ("PSD band", _BAND, bands, partial(trend, trends=bands, scale=1, label="Shift (sigma)")),
    )
    return [
        Plot(
            f"drift {title}",
            draw,
            caption + _SEVERAL * (len(drawn) > 1),
            title=title,
            aspect=_ASPECT,
        )
        for title, caption, drawn, draw in plots
        if drawn
    ]


def _is_full_slice(drift: Drift) -> Bools:
    """Return which time slices to draw: the first and last may be too short for a rate."""
    widths = np.diff(drift.edges)
    return np.asarray(widths > 0.2 * widths.max())


def _draw_rates(ax: "Axes", drifts: Sequence[Drift]) -> None:
    unit = _time_axis(ax, drifts)
    for drift in drifts:
        shown = _is_full_slice(drift)
        time, widths_s = centres(drift.edges)[shown] / unit, np.diff(drift.edges)[shown]
        for name, counts, colour, mark in (
            ("Gammas", drift.gammas[shown], BLUE, "s"),
            ("Neutrons", drift.neutrons[shown], VERMILION, "o"),
        ):
            if counts.any():
                rate = np.ma.masked_equal(counts, 0) / widths_s
                ax.plot(time, rate, marker=mark, ms=2.5, lw=0.8, color=colour, label=name)
    low, high = ax.dataLim.intervaly
    ax.set(yscale="log", ylim=(low / 1.5, high * 1.5), ylabel="Events per second")
    legend(ax)


def _draw_trends(
    ax: "Axes", trends: Sequence[tuple[Drift, Trend]], scale: float, label: str
) -> None:
    """Draw every channel's trend, with the least steady in front and with its errors."""
    unit = _time_axis(ax, [drift for drift, _ in trends])
    *others, (drift, worst) = sorted(trends, key=lambda each: (each[1].change, each[1].value.std()))
    ax.axhline(0, color=GREY, linewidth=0.8)
    for _, trend in others:
        ax.plot(trend.time / unit, scale * trend.value, color=SKY, linewidth=0.7, label="Others")
    time, value = worst.time / unit, scale * worst.value
    ax.errorbar(time, value, scale * worst.error, fmt="none", color=INK)
    ax.plot(time, value, "o", markersize=3, color=INK, label=f"Least steady: {drift.label}")
    ax.set_ylabel(label)
    if others:
        legend(ax)


def _time_axis(ax: "Axes", drifts: Sequence[Drift]) -> float:
    """Label the horizontal axis, and return its unit in seconds or events."""
    end = max(float(drift.edges[-1]) for drift in drifts)
    label, unit = "Events so far (thousands)", 1000
    if drifts[0].is_timed:
        name, unit = ("h", 3600) if end > 3 * 3600 else ("min", 60) if end > 180 else ("s", 1)
        label = f"Time ({name})"
    ax.set(xlim=(0, end / unit), xlabel=label)
    return unit
