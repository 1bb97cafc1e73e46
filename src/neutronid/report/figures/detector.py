"""Figures of a channel: its PSD map and its calibration."""

from typing import TYPE_CHECKING

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres
from neutronid.core.detector.bands import PsdMap
from neutronid.core.detector.calibration import EdgeFit
from neutronid.report.figures.style import BLUE, GREY, INK, VERMILION, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CHARGE_LABEL = "Charge (ADC units)"
SIZE_LABELS = {"charge": CHARGE_LABEL, "light_mevee": "Light (MeVee)"}
_BANDS = {"neutron": ("Neutrons", VERMILION), "gamma": ("Gammas", BLUE)}
_BLUR_SIGMAS = 0.25
"""Of the narrower band, which it widens by 3 %."""
_FAINTEST_EVENTS = 0.05


def size_centres(psd_map: PsdMap) -> Floats:
    return np.sqrt(psd_map.size_edges[:-1] * psd_map.size_edges[1:])


def without_combs(psd_map: PsdMap) -> tuple[Floats, Floats]:
    """Size edges and counts to draw. Small whole charges allow only some sizes and PSD values.

    So each size is blurred along PSD, and spread over the empty ones beside it.
    """
    curves, psd = psd_map.curves, centres(psd_map.psd_edges)
    sigma = np.min([curves[name] for name in curves if name.endswith("_sigma")], axis=0)
    blur = np.exp(-0.5 * ((psd[:, None] - psd) / (_BLUR_SIGMAS * sigma[:, None, None])) ** 2)
    counts = np.einsum("sp,spq->sq", psd_map.counts, blur / blur.sum(axis=2, keepdims=True))
    totals, places = counts.sum(axis=1), np.arange(len(counts))
    is_gap = (totals == 0) & (totals.cumsum() > 0) & (totals.cumsum() < totals.sum() / 2)
    kept = places[~is_gap]
    cuts = np.r_[0, (kept[:-1] + kept[1:] + 1) // 2, len(counts)]
    return psd_map.size_edges[cuts], counts[kept] / np.diff(cuts)[:, None]


def draw_psd_map(ax: "Axes", psd_map: PsdMap, *, small: bool = False) -> None:
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap, LogNorm
    from matplotlib.patheffects import AbstractPathEffect, withStroke

    curves, sizes = psd_map.curves, size_centres(psd_map)
    size_edges, counts = without_combs(psd_map)
    mesh = ax.pcolormesh(
        size_edges,
        psd_map.psd_edges,
        np.ma.masked_less(counts.T, _FAINTEST_EVENTS),
        norm=LogNorm(np.clip(counts.max() / 40, 2 * _FAINTEST_EVENTS, 1), max(counts.max(), 2)),
        cmap=ListedColormap(colormaps["Greys"](np.linspace(0.12, 0.75, 64))),
        rasterized=True,
    )
    ax.set(xscale="log", xlabel=SIZE_LABELS[psd_map.axis], ylabel="PSD (tail / total)")
    ax.autoscale(False)
    halo: list[AbstractPathEffect] = [withStroke(linewidth=2.6, foreground="white")]
    for band, (name, colour) in _BANDS.items():
        if f"{band}_mean" in curves:
            mean, sigma = curves[f"{band}_mean"], curves[f"{band}_sigma"]
            ax.plot(sizes, mean, color=colour, label=name, path_effects=halo)
            for side in -2, 2:
                ax.plot(sizes, mean + side * sigma, ":", color=colour, linewidth=1.1)
    if "cut" in curves:
        ax.plot(sizes, curves["cut"], "--", color=INK, linewidth=1.2, label="Cut")
    if not small:
        legend(ax)
        ax.figure.colorbar(mesh, ax=ax, label="Events per bin", pad=0.02, fraction=0.04, aspect=25)


def draw_edge_fit(ax: "Axes", fit: EdgeFit, *, small: bool = False) -> None:
    x = centres(fit.charge_edges)
    ax.plot(x, fit.counts, drawstyle="steps-mid", color=INK, linewidth=0.8, label="Measured")
    ax.plot(x, fit.expected, color=VERMILION, label="Fit")
    end = min(x[-1], 1.6 * max((edge.charge for edge in fit.edges), default=x[-1]))
    shown = np.maximum(fit.counts[x <= end], 1)
    ax.set(
        yscale="log",
        xlim=(fit.charge_edges[0], end),
        ylim=(0.7 * shown.min(), 3 * shown.max()),
        xlabel=CHARGE_LABEL,
        ylabel="Counts per bin",
    )
    for edge in fit.edges:
        ax.axvline(edge.charge, color=GREY, linestyle="--", linewidth=0.9)
        if not small:
            ax.annotate(
                f"{edge.light_mevee:.3f} MeVee",
                (edge.charge, 0),
                xycoords=("data", "axes fraction"),
                xytext=(-3, 4),
                textcoords="offset points",
                rotation=90,
                horizontalalignment="right",
                fontsize=9,
            )
    if not small:
        legend(ax)
