"""Figures of spectra: as measured, and with their fit."""

from typing import TYPE_CHECKING

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres
from neutronid.core.spectra import AXIS_LABELS, UNITS, Spectrum
from neutronid.inference.result import SpectrumFit
from neutronid.report.figures.style import BLUE, GREY, INK, legend, line_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FIT_ASPECT = 0.82
"""Height over width, with room for the residuals; judged by eye."""
BACKGROUND = "background"
_FAINTEST_COUNTS = 0.2
"""The bottom of the axis. Judged by eye, so that a single count stands clear of it."""
_FEWEST_BINS_SHOWN = 10
"""With fewer bins, none is cropped and curves are drawn as steps. It is judged by eye."""
_WHOLE_SHARE = 0.98
"""A component with more of the counts than this would hide the fit's line; judged by eye."""


def _draw_counts(ax: "Axes", edges: Floats, counts: Floats, scale: Floats, label: str) -> None:
    """Draw the counts times ``scale``, as points with their counting errors."""
    seen = counts > 0
    x, y, error = centres(edges)[seen], (counts * scale)[seen], (np.sqrt(abs(counts)) * scale)[seen]
    # One broken line draws much faster than a collection of bars.
    bars = np.column_stack([y - error, y + error, np.full(len(y), np.nan)])
    ax.plot(np.repeat(x, 3), bars.ravel(), color=INK, linewidth=0.6, alpha=0.6)
    ax.plot(x, y, "o", color=INK, markersize=2.4, markeredgewidth=0, label=label)


def _draw_interval(
    ax: "Axes", edges: Floats, lower: Floats, upper: Floats, label: str = ""
) -> None:
    bounds = np.append(lower, lower[-1]), np.append(upper, upper[-1])
    ax.fill_between(edges, *bounds, step="post", color=BLUE, alpha=0.22, lw=0, label=label or None)


def _curve(edges: Floats, heights: Floats) -> tuple[Floats, Floats]:
    """Return x and y of a line through the bins' centres, or of steps if the bins are few."""
    if len(heights) >= _FEWEST_BINS_SHOWN:
        return centres(edges), heights
    return np.repeat(edges, 2)[1:-1], np.repeat(heights, 2)


def _frame_counts(ax: "Axes", label: str, unit: str, edges: Floats, counts: Floats) -> Floats:
    """Frame the bins that hold counts, and return the factor by which each bin is drawn."""
    widths = np.diff(edges)
    even = np.allclose(widths, widths[0], rtol=1e-3)
    scale = np.ones(len(widths)) if even else 1 / widths
    last = len(widths)
    filled = np.flatnonzero(counts >= _FAINTEST_COUNTS)
    if len(filled) >= _FEWEST_BINS_SHOWN:
        end = edges[filled[-1] + 1]
        last = min(int(np.searchsorted(edges, end + 0.1 * abs(end))), last)
    heights = (np.maximum(counts, 1.0) * scale)[:last]
    # Among few bins, even the emptiest may lie far above the smaller of data and fit.
    bottom = _FAINTEST_COUNTS * (heights if len(widths) >= _FEWEST_BINS_SHOWN else scale).min()
    top = 2 * max(heights.max(), 10 * heights.min())
    per = f"{widths[0]:.3g} {unit}" if even and unit else "bin" if even else unit or "unit"
    ax.set(yscale="log", xlim=(edges[0], edges[last]), ylim=(bottom, top))
    ax.set(xlabel=label, ylabel=f"Counts per {per}")
    return scale


def draw_spectrum(ax: "Axes", spectrum: Spectrum) -> None:
    """Draw a spectrum's neutron counts, with its gammas, backgrounds and usable range.

    Parameters
    ----------
    ax
        The Matplotlib axes to draw on.
    spectrum
        A measured spectrum.
    """
    edges, gammas = spectrum.edges, spectrum.gamma_counts
    highest = spectrum.counts if gammas is None else np.fmax(spectrum.counts, gammas)
    scale = _frame_counts(ax, AXIS_LABELS[spectrum.kind], UNITS[spectrum.kind], edges, highest)
    _draw_counts(ax, edges, spectrum.counts, scale, "Neutrons")
    if gammas is not None and gammas.any():
        _draw_interval(ax, edges, np.zeros(len(gammas)), gammas * scale, "Gammas, cut away")
    others = {"Gamma leakage": spectrum.gamma_leakage, "Accidentals": spectrum.accidentals}
    for index, (name, counts) in enumerate(others.items()):
        if counts is not None and np.any(counts > _FAINTEST_COUNTS):
            ax.plot(centres(edges), counts * scale, label=name, **line_style(index))
    if spectrum.usable_band:
        low, high = spectrum.usable_band
        for span in (edges[0], low), (high, edges[-1]):
            ax.axvspan(*span, color=GREY, alpha=0.25, linewidth=0, label="Not usable")
    legend(ax)


def draw_fit(ax: "Axes", fit: SpectrumFit) -> None:
    """Draw measured counts with their fit, and the residuals in a panel below them.

    Parameters
    ----------
    ax
        The axes to draw on. The panel of residuals is taken from their bottom.
    fit
        The fit of any observable, with one bin or more.
    """
    from mpl_toolkits.axes_grid1 import make_axes_locatable

    scale = _frame_counts(
        ax, fit.axis_label, fit.unit, fit.edges, np.maximum(fit.counts, fit.expected)
    )
    _draw_counts(ax, fit.edges, fit.counts, scale, "Measured")
    seen = {name: counts for name, counts in fit.components.items() if counts.sum() >= 0.5}
    # A component that is all but the whole fit would only hide its line.
    whole = [name for name in seen if seen[name].sum() > _WHOLE_SHARE * fit.expected.sum()]
    label = ": ".join(["Fit", *whole])
    ax.plot(*_curve(fit.edges, fit.expected * scale), color=BLUE, label=label, zorder=1.9)
    for index, (name, counts) in enumerate(seen.items()):
        if name not in whole:
            look = {"color": GREY, "linestyle": ":"} if name == BACKGROUND else line_style(index)
            ax.plot(*_curve(fit.edges, counts * scale), label=name, zorder=1.95, **look)
    _draw_interval(ax, fit.edges, fit.lower * scale, fit.upper * scale, "99 % band")
    legend(ax)

    below = make_axes_locatable(ax).append_axes("bottom", size="30%", pad=0.1, sharex=ax)
    residuals, lower, upper = (
        _signed_deviance(counts, fit.expected) for counts in (fit.counts, fit.lower, fit.upper)
    )
    _draw_interval(below, fit.edges, lower, upper)
    below.axhline(0, color=BLUE, linewidth=0.8)
    below.plot(centres(fit.edges), residuals, "o", color=INK, markersize=2.4, markeredgewidth=0)
    reach = max(4.0, 1.15 * float(np.abs(residuals).max()))
    label = "Residual (\N{GREEK SMALL LETTER SIGMA})"
    below.set(xlabel=fit.axis_label, ylabel=label, ylim=(-reach, reach))
    ax.set_xlabel("")
    ax.tick_params(labelbottom=False)


def _signed_deviance(counts: Floats, expected: Floats) -> Floats:
    """Return the Poisson deviance residuals, which are close to normal down to a few counts.

    For n counts where m are expected, r = sign(n - m) sqrt(2 (n ln(n / m) - n + m)) (McCullagh and
    Nelder, Generalized Linear Models, 1989).
    """
    expected = np.maximum(expected, 1e-12)
    deviance = counts * np.log(np.maximum(counts, 1e-12) / expected) - (counts - expected)
    return np.asarray(np.sign(counts - expected) * np.sqrt(2 * np.maximum(deviance, 0)))
