"""Many runs in one command: a folder for each, and one table of all."""

import gc
from collections.abc import Iterable, Mapping, Sequence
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
from neutronid.runtime.outputs import SUMMARY_NAME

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
    """Work through the runs, and write their table if there is an ``output``.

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
    runs = []
    with optional_outputs(given, [SUMMARY_NAME], command, inputs) as outputs:
        for outcome in outcomes:
            if given.on_each:
                given.on_each(outcome)
            runs.append(outcome if given.keep_details else _without_details(outcome))
            # Fits and figures leave large arrays in reference cycles. Python counts objects, not
            # bytes, and would look for them only after many runs.
            gc.collect()
        if outputs is None:
            return Outcomes(tuple(runs))
        rows = [_row(run) for run in runs]
        fullest = max(rows, key=len)
        write_summary(outputs.path(SUMMARY_NAME), list(fullest), rows)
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


def _row(run: Outcome[Result]) -> Mapping[str, Any]:
    result = run.result
    if result is None:
        return {"path": str(run.path), "error": str(run.error)}
    return {
        "path": str(run.path),
        **(_verdict_cells(result) if isinstance(result, Identification) else _run_cells(result)),
        "warnings": " ".join(result.warnings),
        "folder": result.written[0].parent.name,
        "error": None,
    }


def _verdict_cells(result: Identification) -> dict[str, Any]:
    claimed = [source.probability for source in result.sources if source.name in result.present]
    return {
        "verdict": result.verdict,
        "present": " + ".join(result.present),
        "probability": min(claimed, default=None),
        "one_of": " + ".join(" or ".join(group) for group in result.one_of),
        "counts": sum(float(fit.counts.sum()) for fit in result.fits),
    }


def _run_cells(result: Reduction) -> dict[str, Any]:
    drifts = [drift.gain.change for drift in result.drifts if drift.gain]
    return {
        "events": result.events,
        "neutrons": result.neutrons,
        "live_time_s": result.live_time_s,
        "gain_drift": max(drifts, default=None),
    }
