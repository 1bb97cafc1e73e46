"""A run to its events and spectra."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from neutronid.api.keywords import RUN, takes
from neutronid.api.many import collect, output_folders
from neutronid.core.errors import NeutronidError
from neutronid.core.options.run import PathText, RunOptions, listed
from neutronid.core.outcomes import Outcome, Outcomes
from neutronid.core.progress import Progress, silent
from neutronid.measurement.measure import shared_check_runs
from neutronid.measurement.reduce import Page, reduce_path
from neutronid.reduction.result import Reduction
from neutronid.runtime.blas import one_blas_thread


@takes(RUN)
@one_blas_thread
def reduce(
    path: PathText,
    *,
    output: PathText | None = None,
    report: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Reduction:
    """Measure and classify every event of a run, in bounded memory.

    Parameters
    ----------
    path
        A raw run or an event list.
    output
        A folder for ``events.parquet``, ``recoil.csv`` and ``detector.toml``. What the same call
        has finished there before, even if it was interrupted, is not done again.
    report
        Whether to write ``report.html`` there too.
    overwrite
        Whether to replace even files that are not neutronid's, or were edited since.
    **options
        The fields of `neutronid.core.options.run.RunOptions`, such as
        ``calibration={"Na-22": "na22/"}``, ``detector``, ``events=(0, 1000)`` or ``scheduler``.

    Returns
    -------
    Reduction
        With no spectrum, and a warning that says why, where the energy scale is unknown.
    """
    folder = None if output is None else Path(output)
    return reduce_path(
        Path(path), folder, RunOptions(**options), progress, overwrite=overwrite, page=_page(report)
    )


@takes(RUN)
@one_blas_thread
def reduce_each(
    paths: Sequence[PathText],
    *,
    output: PathText | None = None,
    report: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
    on_each: Callable[[Outcome[Reduction]], None] | None = None,
    keep_details: bool = True,
    **options: Any,
) -> Outcomes[Reduction]:
    """Reduce each of many runs, with the check sources loaded once.

    Parameters
    ----------
    paths
        Raw runs or event lists. A bad one does not stop the rest.
    output
        A folder for ``summary.csv``, and for a folder of each run's files.
    on_each
        Called with each run's outcome as soon as it is known.
    keep_details
        Whether the returned results keep their PSD maps, coincidences and edge fits.
        Without them memory stays level over many runs; ``on_each`` still gets each result whole.
    **options
        As for `neutronid.reduce`.

    Returns
    -------
    Outcomes
        Each of its ``runs`` has a ``result`` or an ``error``.
    """
    runs, run_options = [*map(Path, listed(paths))], RunOptions(**options)
    folder = None if output is None else Path(output)

    def outcomes() -> Iterator[Outcome[Reduction]]:
        shared: dict[str, Any] = {"overwrite": overwrite, "page": _page(report)}
        shared["check_runs"] = shared_check_runs(run_options)
        for own, path in zip(output_folders(folder, runs), runs, strict=True):
            try:
                yield Outcome(path, reduce_path(path, own, run_options, progress, **shared))
            except NeutronidError as error:
                yield Outcome.failed(path, error)

    return collect(outcomes(), on_each, folder, "reduce", runs, overwrite, keep_details)


def _page(is_wanted: bool) -> Page | None:
    if not is_wanted:
        return None
    from neutronid.report.pages import reduction_page

    return reduction_page
