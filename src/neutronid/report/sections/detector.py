"""What is said of a detector: its channels, bands and energy scale."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from neutronid.core.detector.bands import PsdMap
from neutronid.core.detector.calibration import FWHM_PER_SIGMA, EdgeFit
from neutronid.core.detector.classifiers import METHOD_NAMES
from neutronid.core.detector.layout import Channel, Detector
from neutronid.reduction.result import CalibratedDetector
from neutronid.report.blocks import Banner, Block, Bullets, Gallery, Plot, Table
from neutronid.report.figures.detector import draw_edge_fit, draw_psd_map, size_centres
from neutronid.report.numbers import counted, quantity
from neutronid.report.sections.time_of_flight import health_table

MOST_FULL_PLOTS = 4
_MERIT_LIGHTS_MEVEE = (0.1, 0.2, 0.5, 1.0, 2.0)


def calibration_line(result: CalibratedDetector) -> str:
    channels = sum(bool(channel.calibration) for channel in result.detector.channels)
    bars = sum(bool(cell.bar and cell.bar.calibration) for cell in result.detector.cells)
    parts = [counted(bars, "bar")] if bars else []
    if channels or not bars:
        parts.append(counted(channels, "channel"))
    return f"{' and '.join(parts)} calibrated"


def calibration_summary(result: CalibratedDetector) -> list[Block]:
    return [
        Banner(calibration_line(result), tone="caution" if result.warnings else "good"),
        Bullets(result.warnings, title="Warnings", tone="caution"),
        health_table(result.coincidences, result.detector),
        scale_table(result.detector),
        edge_table(result.detector),
    ]


def psd_plots(maps: Sequence[PsdMap]) -> list[Block]:
    caption = (
        "Lightly smoothed, with each band's centre and dotted lines two standard deviations away. "
        "Events above the cut count as neutrons."
    )
    if others := sorted({METHOD_NAMES[each.method] for each in maps if each.method != "bands"}):
        caption += (
            f" That is the cut of charge comparison; the {' or '.join(others)} that classified "
            "these events sees more of each pulse, and differs where the bands overlap."
        )
    return _plots(maps, draw_psd_map, "pulse shape", caption)


def edge_plots(fits: Sequence[EdgeFit]) -> list[Block]:
    caption = "Dashed lines mark the Compton edges, before smearing by the resolution."
    return _plots(fits, draw_edge_fit, "fit of the edges", caption)


def _plots(
    subjects: Sequence[PsdMap | EdgeFit], draw: Callable[..., None], title: str, caption: str
) -> list[Block]:
    def drawing(subject: PsdMap | EdgeFit, small: bool) -> Callable[..., None]:
        return lambda ax: draw(ax, subject, small=small)

    if len(subjects) > MOST_FULL_PLOTS:
        return [Gallery([(s.label, drawing(s, True)) for s in subjects], caption)]
    return [Plot(drawing(s, False), caption, title=f"{s.label}: {title}") for s in subjects]


def merit_table(maps: Sequence[PsdMap]) -> Table:
    def merit(psd_map: PsdMap, light_mevee: float) -> str:
        sizes, merits = size_centres(psd_map), psd_map.curves["figure_of_merit"]
        value = np.interp(light_mevee, sizes, merits, left=np.nan, right=np.nan)
        return f"{value:.2f}" if np.isfinite(value) else ""

    return Table(
        ("MeVee", *(f"{light:g}" for light in _MERIT_LIGHTS_MEVEE)),
        [
            [psd_map.label, *map(partial(merit, psd_map), _MERIT_LIGHTS_MEVEE)]
            for psd_map in maps
            if psd_map.axis == "light_mevee" and "figure_of_merit" in psd_map.curves
        ],
        title="Figure of merit",
        caption="The distance between the bands over the sum of their FWHM.",
    )


def scale_table(detector: Detector) -> Table:
    rows = []
    for channel in detector.channels:
        if calibration := channel.calibration:
            resolution, drift = calibration.resolution, calibration.end_gain_ratio
            width = resolution and FWHM_PER_SIGMA * resolution.sigma_mevee(np.ones(1))[0]
            rows.append(
                [
                    _name(channel, detector),
                    quantity(1000 * calibration.mevee_per_charge, 4),
                    f"{1000 * calibration.offset_mevee:.1f}" if calibration.offset_mevee else "",
                    f"{100 * width:.1f} %" if width else "",
                    f"{100 * (drift - 1):+.1f} %" if drift else "",
                ]
            )
    header = ("Channel", "keVee per ADC unit", "Offset (keVee)", "FWHM at 1 MeVee", "Gain drift")
    return Table(header, rows, title="Energy scale")


def edge_table(detector: Detector) -> Table:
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
    return Table(
        ("Channel", "Polarity", "Total (ns)", "Tail (ns)", "Noise (ADC)"),
        rows,
        title="Gates",
        caption="Times are from the half height of the leading edge.",
        text_columns=2,
    )


def _name(channel: Channel, detector: Detector) -> str:
    several_boards = len({other.board for other in detector.channels}) > 1
    return f"{channel.board}:{channel.channel}" if several_boards else str(channel.channel)
