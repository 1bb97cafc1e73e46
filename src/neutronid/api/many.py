"""Many runs in one command: a folder for each, and one table of all."""

import gc
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from neutronid.api.keywords import optional_outputs
from neutronid.core.errors import InputError
from neutronid.core.options.commands import IdentifyEachArguments, ReduceEachArguments
from neutronid.core.outcomes import Outcome, Outcomes
from neutronid.formats.memory import Origin
from neutronid.formats.stored.summary import write_summary
from neutronid.inference.result import Identification
from neutronid.reduction.result import Reduction
from neutronid.report.summary import summary_columns, summary_row
from neutronid.runtime.outputs import INDEX_NAME, REPORT_NAME, SUMMARY_NAME

Result = TypeVar("Result", Identification, Reduction)

_NAME_CHARACTERS = 60
"""At 4 bytes each, these and a number fit the 255 bytes that file systems allow a name."""


def output_folders(output: Path | None, paths: Sequence[Origin]) -> Sequence[Path | None]:
    """Return a folder for each run, numbered since names may repeat.

    Parameters
    ----------
    output
        The folder that holds them, or None if nothing is written.
    paths
        The runs.
    """
    if not paths:
        raise InputError("name at least one run")
    width = len(str(len(paths)))
    return [
        output and output / f"{number:0{width}}-{_folder_name(path)}"
        for number, path in enumerate(paths, start=1)
    ]


def _folder_name(path: Origin) -> str:
    name = path.resolve().stem if isinstance(path, Path) else path.name
    return "".join(c if c.isprintable() else "_" for c in name[:_NAME_CHARACTERS])


def collect(
    outcomes: Iterable[Outcome[Result]],
    given: IdentifyEachArguments | ReduceEachArguments,
    command: str,
    inputs: Sequence[Path],
) -> Outcomes[Result]:
    """Work through the runs, and write their table and index page if there is an ``output``.

    Parameters
    ----------
    outcomes
        One for each run, worked out only when it is asked for.
    given
        The function's arguments.
    command
        The name under which the output folder is claimed.
    inputs
        Files that must not be replaced.
    """
    runs, rows = [], []
    has_reports: bool = isinstance(given, IdentifyEachArguments) or given.report
    names = [SUMMARY_NAME, INDEX_NAME] if has_reports else [SUMMARY_NAME]
    with optional_outputs(given, names, command, inputs) as outputs:
        for outcome in outcomes:
            if given.on_each:
                given.on_each(outcome)
            if outputs:
                rows.append(summary_row(outcome))
            runs.append(outcome if given.keep_details else _without_details(outcome))
            # Fits and figures leave large arrays in reference cycles. Python counts objects, not
            # bytes, and would look for them only after many runs.
            gc.collect()
        if outputs is None:
            return Outcomes(tuple(runs))
        write_summary(outputs.path(SUMMARY_NAME), summary_columns(command, rows), rows)
        if has_reports:
            from neutronid.report.index import index_page

            outputs.text(INDEX_NAME, index_page(runs, rows, REPORT_NAME))
        return Outcomes(tuple(runs), outputs.commit())


def _without_details(run: Outcome[Any]) -> Outcome[Any]:
    """Return the outcome without the arrays that no table of runs shows."""
    if run.result is None:
        return run
    brief: Identification | Reduction
    if isinstance(run.result, Identification):
        brief = replace(run.result, posterior={}, models=(), comparisons=(), reductions=())
        brief = replace(brief, measurements=(), bank=None)
    else:
        brief = replace(run.result, psd_maps=(), coincidences=None, edge_fits=())
    return replace(run, result=brief)
