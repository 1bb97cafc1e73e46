"""What is said of a run's coincidences, and of the health of an array."""

from functools import partial

import numpy as np

from neutronid.core.coincidences import ACCEPTED, CUTS, CellHealth, Coincidences, TagCheck
from neutronid.core.detector.calibration import FWHM_PER_SIGMA
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Detector
from neutronid.report.blocks import Block, Entry, Plot, Table
from neutronid.report.figures import time_of_flight as tof_plots
from neutronid.report.figures.detector import CHARGE_LABEL
from neutronid.report.numbers import counted, percent, quantity

_BETWEEN_HITS = "Time between hits (ns)"
_PARTICLES = ("Gamma", "Neutron")


def coincidence_lines(found: Coincidences | None) -> list[str]:
    if found is None or not found.by_cut:
        return []
    reach = "±" * (found.kind == "start_stop")
    window = f" within {reach}{found.window_ns:g} ns" if found.window_ns else ""
    line = (
        f"{counted(found.found, 'coincidence')}{window}, {found.by_cut[CUTS[ACCEPTED]]:,} accepted"
    )
    if found.accidentals is not None:
        about = (
            f"about {quantity(found.accidentals, 2)} are"
            if found.accidentals >= 1
            else "hardly any is"
        )
        line += f", of which {about} accidental"
    return [f"{line}."] + [
        f"The gamma flash of {flash.name} is at {flash.time_ns:.1f} ns, "
        f"{FWHM_PER_SIGMA * flash.sigma_ns:.1f} ns wide (FWHM), with {flash.counts:,.0f} counts."
        for flash in found.flashes[:4]
    ]


def coincidence_blocks(found: Coincidences | None, detector: Detector) -> list[Block]:
    if found is None:
        return []
    blocks: list[Block] = [health_table(found, detector), pair_table(found)]
    if found.times and found.tag_check:
        caption = "Every stop whose start is in the gate. The flat level is accidentals."
        draw = partial(tof_plots.draw_times, times=found.times, check=found.tag_check)
        blocks.append(Plot(draw, caption, title="Flight times"))
    elif found.times:
        caption = "Between the two neutron hits, before the cuts."
        draw = partial(tof_plots.draw_histogram, histogram=found.times, label=_BETWEEN_HITS)
        blocks.append(Plot(draw, caption, title="Flight times"))
    blocks += timing_plots(found)
    if found.by_scintillator:
        caption = "The time-of-flight spectrum, by the material of the first hit."
        draw = partial(tof_plots.draw_by_material, counts=found.by_scintillator)
        blocks.append(Plot(draw, caption, title="Kinds of bar"))
    if found.start_charges:
        settings = detector.time_of_flight
        gate = settings.start_gate_charge if settings else None
        caption = "In coincidence. `start_gate_charge` in the detector file sets a gate on it."
        draw = partial(
            tof_plots.draw_histogram,
            histogram=found.start_charges,
            label=CHARGE_LABEL,
            gate=gate,
        )
        blocks.append(Plot(draw, caption, title="The start detector"))
    return blocks + (_tag_blocks(found.tag_check) if found.tag_check else [])


def timing_plots(found: Coincidences | None) -> list[Block]:
    if not (found and found.gamma_times):
        return []
    draw = partial(tof_plots.draw_histogram, histogram=found.gamma_times, label=_BETWEEN_HITS)
    caption = "Gammas that light two cells, after the cells' time offsets."
    return [Plot(draw, caption, title="Time resolution")]


def pair_table(found: Coincidences | None) -> Table:
    def row(cut: str, pairs: int) -> list[str | Entry]:
        share, kept = pairs / max(total, 1), cut == CUTS[ACCEPTED]
        name = Entry("Accepted" if kept else f"Lost: {cut}", strong=kept)
        return [name, f"{pairs:,}", Entry(percent(share), bar=share)]

    by_cut, total = (list(found.by_cut.items()), found.found) if found else ([], 0)
    rows = [row(cut, pairs) for cut, pairs in (*by_cut[1:], *by_cut[:1]) if pairs]
    return Table(("", "Coincidences", "Share"), rows, title="Coincidences lost at each cut")


def health_table(found: Coincidences | None, detector: Detector) -> Table:
    health = (
        found.health
        if found and any(len(each.events) > 1 or each.fault for each in found.health)
        else ()
    )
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
        draw = partial(
            tof_plots.draw_histogram, histogram=check.energies, label="Neutron energy (MeV)"
        )
        blocks.append(Plot(draw, caption, title="Energies of faint pulses"))
    if not check.counts.any():
        return blocks
    for particle, name in enumerate(_PARTICLES):
        caption = "Among the tagged stops of the dimmest third, less accidentals."
        draw = partial(tof_plots.draw_tagged_psd, check=check, particle=particle)
        blocks.append(Plot(draw, caption, title=f"{name}s by tag and by pulse shape"))
    counts = np.maximum(check.counts.sum(axis=2), 0)
    rows = [
        [
            f"Tagged {name.lower()}",
            *(f"{each:,.0f}" for each in row),
            percent(row[index] / max(row.sum(), 1)),
        ]
        for index, (name, row) in enumerate(zip(_PARTICLES, counts, strict=True))
    ]
    caption = "The dimmest third, less accidentals. `psd evaluate --labels tof` compares methods."
    header = ("", "Called gamma", "Called neutron", "Right")
    return [*blocks, Table(header, rows, title="Confusion matrix", caption=caption)]
