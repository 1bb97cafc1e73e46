"""The tables and figures of a detector: its channels, PSD bands and energy scale."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres
from neutronid.core.detector.bands import MERIT_LIGHTS_MEVEE, PsdMap
from neutronid.core.detector.calibration import Calibration, EdgeFit
from neutronid.core.detector.classifiers import METHOD_NAMES
from neutronid.core.detector.layout import Channel, Detector
from neutronid.reduction.result import CalibratedDetector
from neutronid.report.blocks import Block, Draw, Gallery, Plot, Section, Table, banner_and_warnings
from neutronid.report.figures.style import (
    BLUE,
    CHARGE_LABEL,
    GREY,
    INK,
    SIZE_LABELS,
    VERMILION,
    legend,
)
from neutronid.report.numbers import counted, quantity, with_error
from neutronid.report.sections.time_of_flight import health_table, timing_plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_FULL_PLOTS = 4
"""More figures than this become thumbnails. A judgement: two rows of a desktop page."""
_BANDS = {"neutron": ("Neutrons", VERMILION), "gamma": ("Gammas", BLUE)}
_SMOOTHING_SIGMAS = 0.25
"""In standard deviations of the narrower band, which it widens by sqrt(1 + 0.25²), or 3 %."""
_FAINTEST_EVENTS = 0.05
"""Emptier bins are left white. Judged by eye, so that one smoothed event still shows."""


def calibration_line(result: CalibratedDetector) -> str:
    """Return how many channels and bars were calibrated, in one line.

    Parameters
    ----------
    result
        The result of `calibrate`.
    """
    channels = sum(bool(channel.calibration) for channel in result.detector.channels)
    bars = sum(bool(cell.bar and cell.bar.calibration) for cell in result.detector.cells)
    parts = [counted(bars, "bar")] if bars else []
    if channels or not bars:
        parts.append(counted(channels, "channel"))
    return f"{' and '.join(parts)} calibrated"


def calibration_summary(result: CalibratedDetector) -> list[Block]:
    """Return a calibration's banner, warnings and tables.

    Parameters
    ----------
    result
        The result of `calibrate`.
    """
    return [
        *banner_and_warnings(calibration_line(result), (), result.warnings),
        health_table(result.coincidences, result.detector),
        scale_table(result.detector),
        edge_table(result.detector),
    ]


def calibration_sections(result: CalibratedDetector) -> list[Section]:
    """Return the sections of a calibration's page.

    Parameters
    ----------
    result
        The result of `calibrate`.
    """
    return [
        Section("Fits", edge_plots(result.edge_fits)),
        Section("Timing", timing_plots(result.coincidences)),
        Section("Pulses", [gate_table(result.detector)]),
    ]


def psd_plots(maps: Sequence[PsdMap]) -> list[Block]:
    """Return the figures of PSD against pulse size, with the bands and the cut.

    Parameters
    ----------
    maps
        One map of PSD against pulse size for each channel.
    """
    caption = (
        "Lightly smoothed, with each band's centre and dotted lines two standard deviations away. "
        "Events above the cut count as neutrons."
    )
    if others := sorted({METHOD_NAMES[each.method] for each in maps if each.method != "bands"}):
        caption += (
            f" That is the cut of charge comparison; the {' or '.join(others)} that classified "
            "these events sees more of each pulse, and differs where the bands overlap."
        )
    draws = [(each.label, partial(_draw_psd_map, psd_map=each)) for each in maps]
    return _plots("psd_map", draws, "pulse shape", caption)


def edge_plots(fits: Sequence[EdgeFit]) -> list[Block]:
    """Return the figures of the check sources' spectra, with their fitted Compton edges.

    Parameters
    ----------
    fits
        One fit for each channel and check source.
    """
    caption = "Dashed lines mark the Compton edges, before smearing by the resolution."
    draws = [(each.label, partial(_draw_edge_fit, fit=each)) for each in fits]
    return _plots("edge_fit", draws, "fit of the edges", caption)


def _plots(name: str, draws: Sequence[tuple[str, Draw]], title: str, caption: str) -> list[Block]:
    """Return a figure for each labelled drawing, or one gallery if there are many."""
    if len(draws) > MOST_FULL_PLOTS:
        return [Gallery(name, draws, caption)]
    return [Plot(name, draw, caption, title=f"{label}: {title}") for label, draw in draws]


def merit_table(maps: Sequence[PsdMap]) -> Table:
    """Return the table of each calibrated channel's figure of merit against light.

    Parameters
    ----------
    maps
        One map of PSD against pulse size for each channel.
    """
    found = [(each.label, merits) for each in maps if (merits := each.merits())]
    return Table(
        ("Light (MeVee)", *(f"{light:g}" for light in MERIT_LIGHTS_MEVEE)),
        [
            [label, *(_merit(*merits[at]) if at in merits else "" for at in MERIT_LIGHTS_MEVEE)]
            for label, merits in found
        ],
        title="Figure of merit",
        caption="The distance between the gamma and neutron bands over the sum of their FWHM. "
        "Errors are one standard deviation of the fit of the bands.",
    )


def _merit(value: float, error: float | None) -> str:
    return f"{value:.2f}" + ("" if error is None else f"\n± {max(error, 0.01):.2f}")


def scale_table(detector: Detector) -> Table:
    """Return the table of each channel's energy scale, resolution and gain drift.

    Parameters
    ----------
    detector
        The detector, as fitted to the run.
    """

    def row(scale: Calibration) -> list[str]:
        resolution, drift = scale.resolution, scale.end_gain_ratio
        kev, width = 1000 * scale.mevee_per_charge, resolution and 100 * resolution.fwhm_at_1_mevee
        return [
            with_error(kev, scale.scale_error) if scale.scale_error else quantity(kev, 4),
            f"{1000 * scale.offset_mevee:.1f}" if scale.offset_mevee else "",
            f"{with_error(width, scale.resolution_error)} %" if width else "",
            f"{100 * (drift - 1):+.1f} %" if drift else "",
        ]

    rows = [[_name(c, detector), *row(c.calibration)] for c in detector.channels if c.calibration]
    header = ("Channel", "keVee per ADC unit", "Offset (keVee)", "FWHM at 1 MeVee", "Gain drift")
    caption = "Errors are one standard deviation at 1 MeVee, with those of the edges' model."
    return Table(header, rows, title="Energy scale", caption=caption)


def edge_table(detector: Detector) -> Table:
    """Return the table of the fitted Compton edges, with their residuals from the scale.

    Parameters
    ----------
    detector
        The detector, as fitted to the run.
    """
    rows = [
        [
            _name(channel, detector),
            edge.nuclide,
            f"{edge.light_mevee:.3f}",
            f"{quantity(edge.charge, 4)} ± {quantity(edge.charge_error, 2)}",
            f"{100 * (scale.light_mevee(np.array(edge.charge)) / edge.light_mevee - 1):+.1f} %",
        ]
        for channel in detector.channels
        if (scale := channel.calibration)
        for edge in scale.edges
    ]
    header = ("Channel", "Source", "Edge (MeVee)", "Charge (ADC units)", "Residual")
    return Table(header, rows, title="Compton edges", text_columns=2)


def gate_table(detector: Detector) -> Table:
    """Return the table of each channel's polarity, integration gates and noise.

    Parameters
    ----------
    detector
        The detector, as fitted to the run.
    """
    rows = [
        [
            _name(channel, detector),
            channel.polarity or "",
            f"{gates.start_ns:g} to {gates.end_ns:g}",
            f"{channel.tail_ns[0]:g} to {channel.tail_ns[1]:g}" if channel.tail_ns else "",
            quantity(channel.layout.noise_adc, 2) if channel.layout else "",
        ]
        for channel in detector.channels
        if (gates := channel.gates)
    ]
    header = ("Channel", "Polarity", "Total (ns)", "Tail (ns)", "Noise (ADC)")
    caption = "Times are from the half height of the leading edge."
    return Table(header, rows, title="Gates", caption=caption, text_columns=2)


def _name(channel: Channel, detector: Detector) -> str:
    several_boards = len({other.board for other in detector.channels}) > 1
    return f"{channel.board}:{channel.channel}" if several_boards else str(channel.channel)


def _size_centres(psd_map: PsdMap) -> Floats:
    return np.sqrt(psd_map.size_edges[:-1] * psd_map.size_edges[1:])


def smoothed_counts(psd_map: PsdMap) -> tuple[Floats, Floats]:
    """Return the size edges and counts of a PSD map, smoothed for drawing.

    Small integer charges allow only some sizes and PSD values, which would show as stripes. So each
    size bin is smoothed along PSD, and widened over the empty bins beside it.

    Parameters
    ----------
    psd_map
        A channel's histogram of PSD against pulse size.
    """
    curves, psd = psd_map.curves, centres(psd_map.psd_edges)
    sigma = np.min([curves[name] for name in curves if name.endswith("_sigma")], axis=0)
    kernel = np.exp(-0.5 * ((psd[:, None] - psd) / (_SMOOTHING_SIGMAS * sigma[:, None, None])) ** 2)
    counts = np.einsum("sp,spq->sq", psd_map.counts, kernel / kernel.sum(axis=2, keepdims=True))
    totals, places = counts.sum(axis=1), np.arange(len(counts))
    is_gap = (totals == 0) & (totals.cumsum() > 0) & (totals.cumsum() < totals.sum() / 2)
    kept = places[~is_gap]
    cuts = np.r_[0, (kept[:-1] + kept[1:] + 1) // 2, len(counts)]
    return psd_map.size_edges[cuts], counts[kept] / np.diff(cuts)[:, None]


def _draw_psd_map(ax: "Axes", psd_map: PsdMap, *, small: bool = False) -> None:
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap, LogNorm
    from matplotlib.patheffects import AbstractPathEffect, withStroke

    curves, sizes = psd_map.curves, _size_centres(psd_map)
    size_edges, counts = smoothed_counts(psd_map)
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


def _draw_edge_fit(ax: "Axes", fit: EdgeFit, *, small: bool = False) -> None:
    from matplotlib.transforms import offset_copy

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
        foot = offset_copy(ax.get_xaxis_transform(), ax.figure.figure, -3, 4, units="points")
        for edge in fit.edges:
            label = f"{edge.light_mevee:.3f} MeVee"
            ax.text(edge.charge, 0, label, transform=foot, rotation=90, ha="right", fontsize=9)
        legend(ax)
