"""Each result as one self-contained HTML page."""

from neutronid.core.bank import Bank
from neutronid.inference.result import Identification
from neutronid.reduction.result import CalibratedDetector, Reduction
from neutronid.report.blocks import Section
from neutronid.report.page import render_page
from neutronid.report.sections import detector
from neutronid.report.sections.bank import bank_summary, shape_plots, template_plots
from neutronid.report.sections.identification import identification_sections, verdict_blocks
from neutronid.report.sections.reduction import reduction_sections, reduction_summary
from neutronid.report.sections.time_of_flight import timing_plots


def identification_page(result: Identification, *, refresh_s: int | None = None) -> str:
    sections = identification_sections(result)
    return render_page(result.name, sections, lead=verdict_blocks(result), refresh_s=refresh_s)


def reduction_page(result: Reduction) -> str:
    lead = reduction_summary(result)
    return render_page(result.measurement.name, reduction_sections(result), lead=lead)


def calibration_page(result: CalibratedDetector) -> str:
    sections = [
        Section("Fits", detector.edge_plots(result.edge_fits)),
        Section("Timing", timing_plots(result.coincidences)),
        Section("Pulses", [detector.gate_table(result.detector)]),
    ]
    return render_page("Calibration", sections, lead=detector.calibration_summary(result))


def bank_page(bank: Bank) -> str:
    sections = [Section("Templates", [*shape_plots(bank), *template_plots(bank)])]
    return render_page("Bank", sections, lead=bank_summary(bank))
