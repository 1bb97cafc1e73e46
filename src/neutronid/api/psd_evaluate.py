"""Pulse-shape methods side by side."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from neutronid.api.keywords import RUN, takes
from neutronid.core.labels import Labels
from neutronid.core.options.run import PathText, RunOptions
from neutronid.core.progress import Progress, silent
from neutronid.psd.results import PsdEvaluation
from neutronid.runtime.blas import one_blas_thread
from neutronid.runtime.outputs import REPORT_NAME, writing
from neutronid.training.evaluate import TABLE_NAME, evaluate_methods, write_evaluation


@takes(RUN)
@one_blas_thread
def psd_evaluate(
    path: PathText,
    *,
    labels: PathText | Labels | None = None,
    gamma_run: PathText | None = None,
    output: PathText | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> PsdEvaluation:
    """Judge every method, by energy, on labelled events that it was not fitted to.

    Parameters
    ----------
    path
        A raw run with neutrons and gammas; for an event list, only the cuts on its PSD value.
    labels
        As for `neutronid.psd_train`. A simulated run's truth is found unaided.
    gamma_run
        A run of gammas alone, in place of ``labels``.
    output
        A folder for ``report.html`` and ``evaluation.csv``.
    **options
        As for `neutronid.reduce`; ``psd=FILE`` adds that classifier to the comparison.
    """
    run_options, names = RunOptions(**options), [REPORT_NAME, TABLE_NAME]
    gamma_path = None if gamma_run is None else Path(gamma_run)
    with (
        nullcontext()
        if output is None
        else writing(Path(output), names, "psd-evaluate", overwrite=overwrite)
    ) as outputs:
        result = evaluate_methods(Path(path), run_options, labels, gamma_path, progress)
        if outputs is None:
            return result
        from neutronid.report.sections.psd.evaluation import evaluation_page

        inputs = run_options.provenance(Path(path)) | {"labelled_by": result.labelled_by}
        write_evaluation(outputs.path(TABLE_NAME), result, inputs)
        outputs.text(REPORT_NAME, evaluation_page(result))
        return replace(result, written=outputs.commit())
