"""A run to its events and spectra."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from neutronid.api.filing import Filing, filing
from neutronid.api.keywords import optional_path, run_options, takes
from neutronid.api.many import collect, output_folders
from neutronid.core.errors import InputError, NeutronidError
from neutronid.core.options.commands import ReduceArguments, ReduceEachArguments
from neutronid.core.outcomes import Outcome, Outcomes
from neutronid.formats.memory import Origin, as_input, as_inputs, files_among
from neutronid.measurement.measure import shared_check_runs
from neutronid.measurement.reduce import Extras, reduce_path
from neutronid.reduction.fitting.check_sources import CheckRuns
from neutronid.reduction.result import Reduction
from neutronid.runtime.outputs import REPORT_NAME, Outputs


@takes(ReduceArguments)
def reduce(given: ReduceArguments) -> Reduction:
    """Measure and classify every event of a run, in bounded memory.

    What the same call has finished in ``output`` before, even if it was interrupted, is not done
    again.

    Returns
    -------
    Reduction
        With no spectrum, and a warning that says why, where the energy scale is unknown.

    Examples
    --------
    >>> run = neutronid.simulate("Cf-252", events=5000, waveforms=False)
    >>> neutronid.reduce(run, events=(0, 4000)).events
    4000
    """
    with _filing(given) as filed:
        return _reduced(given, filed, as_input(given.path), optional_path(given.output))


@takes(ReduceEachArguments)
def reduce_each(given: ReduceEachArguments) -> Outcomes[Reduction]:
    """Reduce each of many runs, with the check sources loaded once.

    With ``output``, each run has a folder of its own there, beside ``summary.csv``.

    Returns
    -------
    Outcomes
        Each of its ``runs`` has a ``result`` or an ``error``.
    """
    runs, options, folder = as_inputs(given.paths), run_options(given), optional_path(given.output)

    def outcomes() -> Iterator[Outcome[Reduction]]:
        check_runs = shared_check_runs(options)
        for own, path in zip(output_folders(folder, runs), runs, strict=True):
            try:
                yield Outcome(path, _reduced(given, filed, path, own, check_runs))
            except NeutronidError as error:
                yield Outcome.failed(path, error)

    with _filing(given) as filed:
        return collect(outcomes(), given, "reduce", files_among(*runs))


def _filing(given: ReduceArguments | ReduceEachArguments) -> AbstractContextManager[Filing]:
    """A plain reduction keeps no record, and so spends nothing on checksums."""
    is_shown = given.report or given.export
    if (given.item or given.operator) and given.output is not None and not is_shown:
        raise InputError("--item and --operator are for a report or an export: add --report")
    return filing(given, writes=given.output is not None and bool(is_shown or given.figures))


def _extras(filed: Filing, run: Origin, has_page: bool) -> Extras:
    def stage(result: Reduction, outputs: Outputs) -> Reduction:
        result = filed.recorded(result, [run])
        if has_page:
            from neutronid.report.pages import reduction_page

            outputs.text(REPORT_NAME, reduction_page(result))
        filed.stage(result, outputs)
        return result

    return Extras([*[REPORT_NAME] * has_page, *filed.export_names], stage)


def _reduced(
    given: ReduceArguments | ReduceEachArguments,
    filed: Filing,
    run: Origin,
    folder: Path | None,
    check_runs: CheckRuns | None = None,
) -> Reduction:
    result = reduce_path(
        run,
        folder,
        run_options(given),
        given.progress,
        check_runs=check_runs,
        overwrite=given.overwrite,
        extras=_extras(filed, run, given.report),
    )
    return result if folder else filed.recorded(result, [run])
