"""A run to its events and spectra."""

from collections.abc import Iterator
from typing import Any

from neutronid.api.keywords import optional_path, run_options, takes
from neutronid.api.many import collect, output_folders
from neutronid.core.errors import NeutronidError
from neutronid.core.options.commands import ReduceArguments, ReduceEachArguments
from neutronid.core.outcomes import Outcome, Outcomes
from neutronid.formats.memory import as_input, as_inputs, files_among
from neutronid.measurement.measure import shared_check_runs
from neutronid.measurement.reduce import Page, reduce_path
from neutronid.reduction.result import Reduction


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
    path, folder, page = as_input(given.path), optional_path(given.output), _page(given.report)
    options, overwrite = run_options(given), given.overwrite
    return reduce_path(path, folder, options, given.progress, overwrite=overwrite, page=page)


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
        shared: dict[str, Any] = {"overwrite": given.overwrite, "page": _page(given.report)}
        shared["check_runs"] = shared_check_runs(options)
        for own, path in zip(output_folders(folder, runs), runs, strict=True):
            try:
                yield Outcome(path, reduce_path(path, own, options, given.progress, **shared))
            except NeutronidError as error:
                yield Outcome.failed(path, error)

    return collect(outcomes(), given, "reduce", files_among(*runs))


def _page(is_wanted: bool) -> Page | None:
    if not is_wanted:
        return None
    from neutronid.report.pages import reduction_page

    return reduction_page
