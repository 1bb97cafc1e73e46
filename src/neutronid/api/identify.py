"""The main job."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from neutronid.api.filing import Filing, filing
from neutronid.api.keywords import (
    optional_input,
    optional_outputs,
    optional_path,
    run_options,
    takes,
)
from neutronid.api.many import collect, output_folders
from neutronid.core.bank import Bank
from neutronid.core.errors import NeutronidError
from neutronid.core.options.commands import IdentifyArguments, IdentifyEachArguments, VerdictOptions
from neutronid.core.options.fit import FitOptions
from neutronid.core.outcomes import Outcome, Outcomes
from neutronid.core.sources import Truth
from neutronid.core.text import json_text
from neutronid.formats.memory import Origin, as_inputs, files_among
from neutronid.inference.identify import Identifier, Request
from neutronid.inference.result import Identification
from neutronid.runtime.outputs import REPORT_NAME, RESULT_NAME, Outputs, writing

_NAMES = REPORT_NAME, RESULT_NAME


@takes(IdentifyArguments)
def identify(given: IdentifyArguments) -> Identification:
    """Say which neutron sources are there, and how surely.

    Several inputs are fitted together, for one verdict.

    Returns
    -------
    Identification
        ``verdict`` and ``present`` are the answer, and ``sentence`` says it in plain words.

    Examples
    --------
    >>> na22 = neutronid.simulate("Na-22", waveforms=False)
    >>> run = neutronid.simulate("D-T", waveforms=False)
    >>> neutronid.identify(run, calibration={"Na-22": na22}, scintillator="EJ-309").present
    ('D-T',)
    """
    return identified(given)


def identified(given: IdentifyArguments, truth: Truth | None = None) -> Identification:
    """Return the verdict of `identify`, and write its files if there is an ``output``.

    Parameters
    ----------
    given
        The arguments of `identify`.
    truth
        What a simulated run holds. It is shown beside the verdict, and the fit never sees it.
    """
    paths, request, progress = as_inputs(given.path), request_of(given), given.progress
    inputs = [*files_among(*paths), *request.files]
    with (
        filing(given, writes=given.output is not None) as filed,
        optional_outputs(given, [*_NAMES, *filed.export_names], "identify", inputs) as outputs,
    ):
        result = Identifier.load(request, progress).together(paths, progress)
        result = filed.recorded(replace(result, truth=truth), paths)
        return _written(result, outputs, filed) if outputs else result


@takes(IdentifyEachArguments)
def identify_each(given: IdentifyEachArguments) -> Outcomes[Identification]:
    """Give a verdict for each of many runs, with the candidates and check sources loaded once.

    With ``output``, each run has a folder of its own there, beside ``summary.csv`` and
    ``index.html``, which links the reports.

    Returns
    -------
    Outcomes
        Each of its ``runs`` has a ``result`` or an ``error``.
    """
    runs, request, progress = as_inputs(given.paths), request_of(given), given.progress
    folder, inputs = optional_path(given.output), [*files_among(*runs), *request.files]

    def finished(result: Identification, run: Origin, own: Path | None) -> Identification:
        result, names = filed.recorded(result, [run]), [*_NAMES, *filed.export_names]
        if own is None:
            return result
        with writing(own, names, "identify", inputs=inputs, overwrite=given.overwrite) as outputs:
            return _written(result, outputs, filed)

    def outcomes() -> Iterator[Outcome[Identification]]:
        verdicts = Identifier.load(request, progress).each(runs, progress)
        for run, own, outcome in zip(runs, output_folders(folder, runs), verdicts, strict=True):
            if outcome.result:
                try:
                    outcome = replace(outcome, result=finished(outcome.result, run, own))
                except NeutronidError as error:
                    outcome = Outcome.failed(outcome.path, error)
            yield outcome

    with filing(given, writes=folder is not None) as filed:
        return collect(outcomes(), given, "identify", inputs)


def request_of(given: VerdictOptions) -> Request:
    """Return all that is asked of a verdict, apart from the runs.

    Parameters
    ----------
    given
        The arguments of ``identify``, ``watch`` or ``plan``.
    """
    return Request(
        background=optional_input(given.background),
        banks=given.bank if isinstance(given.bank, Bank) else files_among(*as_inputs(given.bank)),
        scintillator=given.scintillator,
        cell_mm=given.cell_mm,
        fit_options=given.part(FitOptions),
        run_options=run_options(given),
    )


def result_text(result: dict[str, Any]) -> str:
    """Return the text of a result's JSON file.

    Parameters
    ----------
    result
        Its ``to_dict()``.
    """
    return json_text(result, indent=1, allow_nan=False) + "\n"


def _written(result: Identification, outputs: Outputs, filed: Filing) -> Identification:
    from neutronid.report.pages import identification_page

    outputs.text(REPORT_NAME, identification_page(result))
    outputs.text(RESULT_NAME, result_text(result.to_dict()))
    filed.stage(result, outputs)
    return replace(result, written=outputs.commit())
