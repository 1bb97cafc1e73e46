"""The main job."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from neutronid.api.keywords import optional_input, optional_path, run_options, takes
from neutronid.api.many import collect, output_folders
from neutronid.core.bank import Bank
from neutronid.core.errors import NeutronidError
from neutronid.core.options.commands import IdentifyArguments, IdentifyEachArguments, VerdictOptions
from neutronid.core.options.fit import FitOptions
from neutronid.core.outcomes import Outcome, Outcomes
from neutronid.core.text import json_text
from neutronid.formats.memory import as_inputs, files_among
from neutronid.inference.identify import Identifier, Request
from neutronid.inference.result import Identification
from neutronid.runtime.outputs import REPORT_NAME, RESULT_NAME, Outputs, writing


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
    paths, request, progress = as_inputs(given.path), request_of(given), given.progress
    if given.output is None:
        return Identifier.load(request, progress).together(paths, progress)
    inputs = [*files_among(*paths), *request.files]
    with _claim(Path(given.output), inputs, given.overwrite) as outputs:
        return _written(Identifier.load(request, progress).together(paths, progress), outputs)


@takes(IdentifyEachArguments)
def identify_each(given: IdentifyEachArguments) -> Outcomes[Identification]:
    """Give a verdict for each of many runs, with the candidates and check sources loaded once.

    With ``output``, each run has a folder of its own there, beside ``summary.csv``.

    Returns
    -------
    Outcomes
        Each of its ``runs`` has a ``result`` or an ``error``.
    """
    runs, request, progress = as_inputs(given.paths), request_of(given), given.progress
    folder, inputs = optional_path(given.output), [*files_among(*runs), *request.files]

    def outcomes() -> Iterator[Outcome[Identification]]:
        verdicts = Identifier.load(request, progress).each(runs, progress)
        for own, outcome in zip(output_folders(folder, runs), verdicts, strict=True):
            if own and outcome.result:
                try:
                    with _claim(own, inputs, given.overwrite) as outputs:
                        outcome = replace(outcome, result=_written(outcome.result, outputs))
                except NeutronidError as error:
                    outcome = Outcome.failed(outcome.path, error)
            yield outcome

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


def write_result(result: Identification, folder: Path, *, overwrite: bool) -> Identification:
    """Write a verdict's report and JSON, and return it with their paths.

    Parameters
    ----------
    result
        The verdict.
    folder
        Where the files go.
    overwrite
        Whether to replace even files that are not neutronid's, or were edited since.
    """
    with _claim(folder, [], overwrite) as outputs:
        return _written(result, outputs)


def result_text(result: dict[str, Any]) -> str:
    """Return the text of a result's JSON file.

    Parameters
    ----------
    result
        Its ``to_dict()``.
    """
    return json_text(result, indent=1, allow_nan=False) + "\n"


def _claim(folder: Path, inputs: list[Path], overwrite: bool) -> AbstractContextManager[Outputs]:
    names = REPORT_NAME, RESULT_NAME
    return writing(folder, names, "identify", inputs=inputs, overwrite=overwrite)


def _written(result: Identification, outputs: Outputs) -> Identification:
    from neutronid.report.pages import identification_page

    outputs.text(REPORT_NAME, identification_page(result))
    outputs.text(RESULT_NAME, result_text(result.to_dict()))
    return replace(result, written=outputs.commit())
