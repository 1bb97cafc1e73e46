"""Figures of spectra: as measured, and with their fit."""

from typing import TYPE_CHECKING

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres
from neutronid.core.spectra import AXIS_LABELS, UNITS, Spectrum
from neutronid.inference.result import SpectrumFit
from neutronid.report.figures.style import BLUE, GREY, INK, legend, series

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FIT_ASPECT = 0.82
BACKGROUND = "background"
_FAINTEST_COUNTS = 0.2
_FEWEST_BINS_SHOWN = 10
_WHOLE_SHARE = 0.98


def draw_counts(ax: "Axes", edges: Floats, counts: Floats, scale: Floats, label: str) -> None:
    """Counts times ``scale``, as points with their counting errors."""
    seen = counts > 0
    x, y, error = centres(edges)[seen], (counts * scale)[seen], (np.sqrt(abs(counts)) * scale)[seen]
    # One broken line draws much faster than a collection of bars.
    bars = np.column_stack([y - error, y + error, np.full(len(y), np.nan)])
    ax.plot(np.repeat(x, 3), bars.ravel(), color=INK, linewidth=0.6, alpha=0.6)
    ax.plot(x, y, "o", color=INK, markersize=2.4, markeredgewidth=0, label=label)


def draw_interval(ax: "Axes", edges: Floats, lower: Floats, upper: Floats, label: str = "") -> None:
    ax.fill_between(
        edges,
        np.append(lower, lower[-1]),
        np.append(upper, upper[-1]),
        step="post",
        color=BLUE,
        alpha=0.22,
        linewidth=0,
        label=label or None,
    )


def frame_counts(ax: "Axes", label: str, unit: str, edges: Floats, counts: Floats) -> Floats:
    """Set log axes around the bins that hold something; returns each bin's factor for drawing."""
    widths = np.diff(edges)
    even = np.allclose(widths, widths[0], rtol=1e-3)
    scale = np.ones(len(widths)) if even else 1 / widths
    last = len(widths)
    filled = np.flatnonzero(counts >= _FAINTEST_COUNTS)
    if len(filled) >= _FEWEST_BINS_SHOWN:
        last = min(int(np.searchsorted(edges, 1.1 * edges[filled[-1] + 1])), last)
    heights = (np.maximum(counts, 1.0) * scale)[:last]
    ax.set(
        yscale="log",
        xlim=(edges[0], edges[last]),
        ylim=(_FAINTEST_COUNTS * heights.min(), 2 * max(heights.max(), 10 * heights.min())),
        xlabel=label,
        ylabel=f"Counts per {widths[0]:.3g} {unit}" if even else f"Counts per {unit}",
    )
    return scale


def draw_spectrum(ax: "Axes", spectrum: Spectrum) -> None:
    edges, gammas = spectrum.edges, spectrum.gamma_counts
    highest = spectrum.counts if gammas is None else np.fmax(spectrum.counts, gammas)
    scale = frame_counts(ax, AXIS_LABELS[spectrum.kind], UNITS[spectrum.kind], edges, highest)
    draw_counts(ax, edges, spectrum.counts, scale, "Neutrons")
    if gammas is not None and gammas.any():
        draw_interval(ax, edges, np.zeros(len(gammas)), gammas * scale, "Gammas, cut away")
    others = {"Gamma leakage": spectrum.gamma_leakage, "Accidentals": spectrum.accidentals}
    for index, (name, counts) in enumerate(others.items()):
        if counts is not None and np.any(counts > _FAINTEST_COUNTS):
            ax.plot(centres(edges), counts * scale, label=name, **series(index))
    if spectrum.usable_band:
        low, high = spectrum.usable_band
        for span in (edges[0], low), (high, edges[-1]):
            ax.axvspan(*span, color=GREY, alpha=0.25, linewidth=0, label="Not usable")
    legend(ax)


def draw_fit(ax: "Axes", fit: SpectrumFit) -> None:
    """The spectrum with its fit, and the residuals in a panel taken from the bottom of ``ax``."""
    from mpl_toolkits.axes_grid1 import make_axes_locatable

    x = centres(fit.edges)
    scale = frame_counts(
        ax, fit.axis_label, fit.unit, fit.edges, np.maximum(fit.counts, fit.expected)
    )
    draw_counts(ax, fit.edges, fit.counts, scale, "Measured")
    seen = {name: counts for name, counts in fit.components.items() if counts.sum() >= 0.5}
    # A component that is all but the whole fit would only hide its line.
    whole = [name for name in seen if seen[name].sum() > _WHOLE_SHARE * fit.expected.sum()]
    ax.plot(x, fit.expected * scale, color=BLUE, label=": ".join(["Fit", *whole]), zorder=1.9)
    for index, (name, counts) in enumerate(seen.items()):
        if name not in whole:
            look = {"color": GREY, "linestyle": ":"} if name == BACKGROUND else series(index)
            ax.plot(x, counts * scale, label=name, zorder=1.95, **look)
    draw_interval(ax, fit.edges, fit.lower * scale, fit.upper * scale, "99 % band")
    legend(ax)

    below = make_axes_locatable(ax).append_axes("bottom", size="30%", pad=0.1, sharex=ax)
    residuals, lower, upper = (
        signed_deviance(counts, fit.expected) for counts in (fit.counts, fit.lower, fit.upper)
    )
    draw_interval(below, fit.edges, lower, upper)
    below.axhline(0, color=BLUE, linewidth=0.8)
    below.plot(x, residuals, "o", color=INK, markersize=2.4, markeredgewidth=0)
    reach = max(4.0, 1.15 * float(np.abs(residuals).max()))
    below.set(
        xlabel=ax.get_xlabel(),
        ylabel="Residual (\N{GREEK SMALL LETTER SIGMA})",
        ylim=(-reach, reach),
    )
    ax.set_xlabel("")
    ax.tick_params(labelbottom=False)


def signed_deviance(counts: Floats, expected: Floats) -> Floats:
    """Residuals in counting errors, which stay close to normal down to a few counts."""
    expected = np.maximum(expected, 1e-12)
    deviance = counts * np.log(np.maximum(counts, 1e-12) / expected) - (counts - expected)
    return np.asarray(np.sign(counts - expected) * np.sqrt(2 * np.maximum(deviance, 0)))
