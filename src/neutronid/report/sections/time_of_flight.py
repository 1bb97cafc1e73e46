"""The tables and figures of a run's coincidences, and the health of an array."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres
from neutronid.core.coincidences import (
    ACCEPTED,
    CUTS,
    CellHealth,
    Coincidences,
    Histogram,
    TagCheck,
)
from neutronid.core.detector.calibration import FWHM_PER_SIGMA
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Detector
from neutronid.core.spectra import TOF_EDGES_MEV
from neutronid.report.blocks import Block, Entry, Plot, Table
from neutronid.report.figures.style import (
    BLUE,
    CHARGE_LABEL,
    GREY,
    INK,
    VERMILION,
    legend,
    line_style,
)
from neutronid.report.numbers import counted, percent, quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BETWEEN_HITS = "Time between hits (ns)"
_PARTICLES = ("Gamma", "Neutron")


def coincidence_lines(found: Coincidences | None) -> list[str]:
    """Return sentences on the number of coincidences and on the gamma flashes.

    Parameters
    ----------
    found
        The run's coincidences, or None if it has none.
    """
    if found is None or not found.by_cut:
        return []
    reach = "±" * (found.kind == "start_stop")
    window = f" within {reach}{found.window_ns:g} ns" if found.window_ns else ""
    accepted = found.by_cut[CUTS[ACCEPTED]]
    line = f"{counted(found.found, 'coincidence')}{window}, {accepted:,} accepted"
    if found.accidentals is not None:
        some = found.accidentals >= 1
        about = f"about {quantity(found.accidentals, 2)} are" if some else "hardly any is"
        line += f", of which {about} accidental"
    return [f"{line}."] + [
        f"The gamma flash of {flash.name} is at {flash.time_ns:.1f} ns, "
        f"{FWHM_PER_SIGMA * flash.sigma_ns:.1f} ns wide (FWHM), with {flash.counts:,.0f} counts."
        for flash in found.flashes[:4]
    ]


def coincidence_blocks(found: Coincidences | None, detector: Detector) -> list[Block]:
    """Return every table and figure of a run's coincidences.

    The checks of PSD against time of flight follow section 5 of arXiv:2506.13802.

    Parameters
    ----------
    found
        The run's coincidences, or None if it has none.
    detector
        The detector, as fitted to the run.
    """
    if found is None:
        return []
    blocks: list[Block] = [health_table(found, detector), pair_table(found)]
    if found.times and found.tag_check:
        caption = "Every stop whose start is in the gate. The flat level is accidentals."
        draw = partial(_draw_times, times=found.times, check=found.tag_check)
        blocks.append(Plot("flight_times", draw, caption, title="Flight times"))
    elif found.times:
        caption = "Between the two neutron hits, before the cuts."
        draw = partial(_draw_histogram, histogram=found.times, label=_BETWEEN_HITS)
        blocks.append(Plot("flight_times", draw, caption, title="Flight times"))
    blocks += timing_plots(found)
    if found.by_scintillator:
        caption = "The time-of-flight spectrum, by the material of the first hit."
        draw = partial(_draw_by_material, counts=found.by_scintillator)
        blocks.append(Plot("bar_materials", draw, caption, title="Kinds of bar"))
    if found.start_charges:
        settings = detector.time_of_flight
        gate = settings.start_gate_charge if settings else None
        caption = "In coincidence. `start_gate_charge` in the detector file sets a gate on it."
        draw = partial(
            _draw_histogram, histogram=found.start_charges, label=CHARGE_LABEL, gate=gate
        )
        blocks.append(Plot("start_charges", draw, caption, title="The start detector"))
    return blocks + (_tag_blocks(found.tag_check) if found.tag_check else [])


def timing_plots(found: Coincidences | None) -> list[Block]:
    """Return the figure of the time between two hits of one gamma, if there are such hits.

    Parameters
    ----------
    found
        The run's coincidences, or None if it has none.
    """
    if not (found and found.gamma_times):
        return []
    draw = partial(_draw_histogram, histogram=found.gamma_times, label=_BETWEEN_HITS)
    caption = "Gammas that light two cells, after the cells' time offsets."
    return [Plot("time_resolution", draw, caption, title="Time resolution")]


def pair_table(found: Coincidences | None) -> Table:
    """Return the table of the coincidences lost at each cut.

    Parameters
    ----------
    found
        The run's coincidences, or None if it has none.
    """

    def row(cut: str, pairs: int) -> list[str | Entry]:
        share, kept = pairs / max(total, 1), cut == CUTS[ACCEPTED]
        name = Entry("Accepted" if kept else f"Lost: {cut}", strong=kept)
        return [name, f"{pairs:,}", Entry(percent(share), bar=share)]

    by_cut, total = (list(found.by_cut.items()), found.found) if found else ([], 0)
    rows = [row(cut, pairs) for cut, pairs in (*by_cut[1:], *by_cut[:1]) if pairs]
    return Table(("", "Coincidences", "Share"), rows, title="Coincidences lost at each cut")


def health_table(found: Coincidences | None, detector: Detector) -> Table:
    """Return the table of the cells' states. It is empty unless some cell is a bar or faulty.

    Parameters
    ----------
    found
        The run's coincidences, or None if it has none.
    detector
        The detector, as fitted to the run.
    """
    health = found.health if found else ()
    if not any(len(each.events) > 1 or each.fault for each in health):
        health = ()
    header = ["Cell", "State", "Hits", "Ends paired", "Gain ratio", "keVee per unit"]
    header += ["From (MeVee)", "Position (cm)", "Offset (ns)"]
    return Table(
        header,
        [_health_row(each, cell) for each, cell in zip(health, detector.cells, strict=False)],
        title="Health of the cells",
        caption="Position is the error along the bar for a bright hit. Warnings give the faults.",
        text_columns=2,
        wide=True,
    )


def _health_row(health: CellHealth, cell: Cell) -> list[str | Entry]:
    bar, hits = cell.bar, health.hits
    state = "left out" if health.fault else "not timed" if cell.time_offset_ns is None else "good"
    paired = [percent(min(hits / events, 1)) for events in health.events if hits and events]
    return [
        health.name,
        Entry(state, strong=state != "good"),
        "" if hits is None else f"{hits:,}",
        ", ".join(paired) if len(paired) == 2 else "",
        f"{bar.gain_ratio:.2f}" if bar else "",
        quantity(1000 * bar.calibration.mevee_per_charge, 3) if bar and bar.calibration else "",
        f"{health.threshold_mevee:g}" if health.threshold_mevee else "",
        "" if not bar else f"{bar.position_error_cm:.2f}" if bar.position_error_cm else "none",
        "" if cell.time_offset_ns is None else f"{cell.time_offset_ns:+z.2f}",
    ]


def _tag_blocks(check: TagCheck) -> list[Block]:
    blocks: list[Block] = []
    if check.energies:
        caption = "The dimmest third of the stops, whatever their pulse shape, less accidentals."
        draw = partial(_draw_histogram, histogram=check.energies, label="Neutron energy (MeV)")
        blocks.append(Plot("faint_energies", draw, caption, title="Energies of faint pulses"))
    if not check.counts.any():
        return blocks
    for particle, name in enumerate(_PARTICLES):
        caption = "Among the tagged stops of the dimmest third, less accidentals."
        draw = partial(_draw_tagged_psd, check=check, particle=particle)
        title = f"{name}s by tag and by pulse shape"
        blocks.append(Plot(f"tagged {name}s", draw, caption, title=title))
    counts = np.maximum(check.counts.sum(axis=2), 0)
    right = np.diag(counts) / np.maximum(counts.sum(axis=1), 1)
    rows = [
        [f"Tagged {name.lower()}", *(f"{each:,.0f}" for each in row), percent(share)]
        for name, row, share in zip(_PARTICLES, counts, right, strict=True)
    ]
    caption = "The dimmest third, less accidentals. `psd evaluate --labels tof` compares methods."
    header = ("", "Called gamma", "Called neutron", "Right")
    return [*blocks, Table(header, rows, title="Confusion matrix", caption=caption)]


def _draw_histogram(
    ax: "Axes", histogram: Histogram, label: str, gate: tuple[float, float] | None = None
) -> None:
    edges, counts = histogram.edges, histogram.counts
    ax.stairs(counts, edges, color=BLUE)
    filled = np.flatnonzero(counts > 0.02 * counts.max())
    last = len(counts)
    if len(filled) and edges[0] >= 0:
        last = min(int(1.1 * filled[-1]) + 2, last)
    ax.set(xlabel=label, ylabel="Counts per bin", xlim=(edges[0], edges[last]))
    if gate:
        ax.axvspan(*gate, color=VERMILION, alpha=0.15, linewidth=0, label="Gate")
        legend(ax)


def _draw_times(ax: "Axes", times: Histogram, check: TagCheck) -> None:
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


def _draw_by_material(ax: "Axes", counts: Mapping[str, Floats]) -> None:
    for index, (name, each) in enumerate(counts.items()):
        ax.plot(centres(TOF_EDGES_MEV), each, label=name, **line_style(index))
    ax.set(xlabel="Neutron energy (MeV)", ylabel="Counts per 0.1 MeV", xlim=(0, TOF_EDGES_MEV[-1]))
    legend(ax)


def _draw_tagged_psd(ax: "Axes", check: TagCheck, particle: int) -> None:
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
