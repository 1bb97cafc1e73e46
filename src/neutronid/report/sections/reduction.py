"""The tables and figures of a reduced run."""

from functools import partial

from neutronid.core.detector.classifiers import METHOD_NAMES
from neutronid.core.spectra import UNITS, Spectrum
from neutronid.reduction.result import GAMMAS, UNCLASSIFIED, Reduction
from neutronid.report.blocks import (
    Block,
    Entry,
    Folded,
    Plot,
    Section,
    Stack,
    Table,
    banner_and_warnings,
)
from neutronid.report.figures.spectrum import draw_spectrum
from neutronid.report.numbers import counted, duration, percent
from neutronid.report.sections import detector
from neutronid.report.sections.bank import KIND_NAMES
from neutronid.report.sections.drift import drift_blocks
from neutronid.report.sections.pairs import multiplicity_blocks
from neutronid.report.sections.time_of_flight import coincidence_blocks, coincidence_lines


def spectrum_line(spectrum: Spectrum) -> str:
    """Return a spectrum's kind, counts, live time and bins, in one line.

    Parameters
    ----------
    spectrum
        A measured spectrum.
    """
    edges, unit = spectrum.edges, UNITS[spectrum.kind]
    live = f" in {duration(spectrum.live_time_s)}" if spectrum.live_time_s else ""
    return (
        f"{KIND_NAMES[spectrum.kind]}, {spectrum.counts.sum():,.0f} counts{live}, "
        f"{counted(len(spectrum.counts), 'bin')} from {edges[0]:g} to {edges[-1]:g} {unit}"
    )


def spectrum_plot(spectrum: Spectrum) -> Plot:
    """Return the figure of a measured spectrum.

    Parameters
    ----------
    spectrum
        A measured spectrum.
    """
    caption = "Events that passed the neutron cut, with their counting errors."
    draw = partial(draw_spectrum, spectrum=spectrum)
    return Plot("spectrum", draw, caption, title=_title(spectrum))


def reduction_line(result: Reduction) -> str:
    """Return a run's numbers of neutrons and events, in one line.

    Parameters
    ----------
    result
        The result of `reduce`.
    """
    events = counted(result.events, "event")
    if UNCLASSIFIED in result.lost and not (result.neutrons or GAMMAS in result.lost):
        return f"{events}, none of them classified"
    return f"{counted(result.neutrons, 'neutron')} in {events}"


def reduction_summary(result: Reduction) -> list[Block]:
    """Return a run's banner, with its live time and usable range, and its warnings.

    Parameters
    ----------
    result
        The result of `reduce`.
    """
    lines = [_live_time(result)]
    if methods := sorted({METHOD_NAMES[each.method] for each in result.psd_maps}):
        lines.append(f"Method of telling neutrons from gammas: {', '.join(methods)}.")
    if found := result.neutron_count:
        lines.append(
            f"{round(found.count):,} ± {found.error:,.0f} neutrons above {found.above_mevee:g} "
            "MeVee, corrected for acceptance and gamma leakage."
        )
    for spectrum in result.measurement.spectra:
        if band := spectrum.usable_band:
            limits = f"{band[0]:.3g} to {band[1]:.3g} {UNITS[spectrum.kind]}"
            lines.append(f"{_title(spectrum)}: usable from {limits}.")
    lines += coincidence_lines(result.coincidences)
    if result.reused_events:
        lines.append(f"Reused {counted(result.reused_events, 'event')} that were done before.")
    of_spectra = [warning for s in result.measurement.spectra for warning in s.warnings]
    return banner_and_warnings(reduction_line(result), lines, [*result.warnings, *of_spectra])


def cut_table(result: Reduction) -> Table:
    """Return the table of the events lost at each cut.

    Parameters
    ----------
    result
        The result of `reduce`.
    """

    def row(name: str, events: int, strong: bool = False) -> list[str | Entry]:
        share = events / max(result.events, 1)
        shown = percent(share) if 0 < share < 1 else f"{100 * share:.0f} %"
        return [Entry(name, strong=strong), f"{events:,}", Entry(shown, bar=share)]

    rows: list[list[str | Entry]] = [[Entry("Read", strong=True), f"{result.events:,}", ""]]
    rows += [row(f"Lost: {cut}", events) for cut, events in result.lost.items() if events]
    rows.append(row("Neutrons", result.neutrons, strong=True))
    header = ("", "Events", "Share")
    return Table(header, rows, title="Events lost at each cut", caption=_live_time(result))


def reduction_sections(result: Reduction, suffix: str = "") -> list[Section]:
    """Return the sections that show how a run became its spectra, the calibration last.

    Parameters
    ----------
    result
        The result of `reduce`.
    suffix
        Text added to each title, to tell the sections of several runs apart.
    """
    setup = result.detector
    maps, fits = detector.psd_plots(result.psd_maps), detector.edge_plots(result.edge_fits)
    whole_run: list[Block] = [*map(spectrum_plot, result.measurement.spectra), cut_table(result)]
    pulses = [detector.merit_table(result.psd_maps), detector.gate_table(setup)]
    scales = [detector.scale_table(setup), detector.edge_table(setup)]
    if (channels := len(setup.channels)) > detector.MOST_FULL_PLOTS:
        separation = [*whole_run, *maps, Folded("Figures of merit and gates", pulses)]
        calibration: list[Block] = [Folded(counted(channels, "channel"), [*scales, *fits])]
    else:
        separation, calibration = [*maps, *whole_run, Stack(pulses)], [*fits, Stack(scales)]
    return [
        Section(f"Neutrons and gammas{suffix}", separation),
        Section(f"Coincidences{suffix}", coincidence_blocks(result.coincidences, setup)),
        Section(f"Pairs and triples{suffix}", multiplicity_blocks(result.measurement.pairs)),
        Section(f"During the run{suffix}", drift_blocks(result.drifts)),
        Section(f"Calibration{suffix}", calibration),
    ]


def _title(spectrum: Spectrum) -> str:
    return f"{KIND_NAMES[spectrum.kind].capitalize().replace(' ', '-')} spectrum"


def _live_time(result: Reduction) -> str:
    if result.live_time_s is None:
        return "The live time is unknown."
    return f"Live time {duration(result.live_time_s)} ({result.live_time_origin})."
