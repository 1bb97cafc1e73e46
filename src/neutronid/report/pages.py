"""Each result as one self-contained HTML page."""

from neutronid.core.bank import Bank
from neutronid.inference.result import Identification
from neutronid.inference.unfolding.result import Unfolding
from neutronid.reduction.result import CalibratedDetector, Reduction
from neutronid.report.page import render_page
from neutronid.report.sections.bank import bank_sections, bank_summary
from neutronid.report.sections.detector import calibration_sections, calibration_summary
from neutronid.report.sections.identification import (
    identification_sections,
    unfolding_sections,
    verdict_blocks,
)
from neutronid.report.sections.reduction import reduction_sections, reduction_summary
from neutronid.report.sections.unfolding import unfolding_lead


def identification_page(result: Identification, *, refresh_s: int | None = None) -> str:
    """Return the HTML report of a verdict.

    Parameters
    ----------
    result
        The result of `identify`.
    refresh_s
        The time in seconds after which a browser reads the page again. None means never.
    """
    sections = identification_sections(result)
    lead = verdict_blocks(result)
    return render_page(result.name, sections, lead=lead, record=result.record, refresh_s=refresh_s)


def unfolding_page(result: Unfolding) -> str:
    """Return the HTML report of an unfolded spectrum.

    Parameters
    ----------
    result
        The result of `unfold`.
    """
    return render_page(
        result.name, unfolding_sections(result), lead=unfolding_lead(result), record=result.record
    )


def reduction_page(result: Reduction) -> str:
    """Return the HTML report of a reduced run.

    Parameters
    ----------
    result
        The result of `reduce`.
    """
    lead = reduction_summary(result)
    return render_page(
        result.measurement.name, reduction_sections(result), lead=lead, record=result.record
    )


def calibration_page(result: CalibratedDetector) -> str:
    """Return the HTML report of a calibration.

    Parameters
    ----------
    result
        The result of `calibrate`.
    """
    return render_page(
        "Calibration",
        calibration_sections(result),
        lead=calibration_summary(result),
        record=result.record,
    )


def bank_page(bank: Bank) -> str:
    """Return the HTML report of a bank.

    Parameters
    ----------
    bank
        The bank of templates.
    """
    return render_page("Bank", bank_sections(bank), lead=bank_summary(bank))
