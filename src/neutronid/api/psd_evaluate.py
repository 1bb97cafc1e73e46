"""Pulse-shape methods side by side."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from neutronid.api.keywords import takes
from neutronid.api.stages import optional_input, run_options
from neutronid.core.options.commands import PsdEvaluateArguments
from neutronid.formats.memory import as_input
from neutronid.psd.results import PsdEvaluation
from neutronid.runtime.blas import one_blas_thread
from neutronid.runtime.outputs import REPORT_NAME, writing
from neutronid.training.evaluate import TABLE_NAME, evaluate_methods, write_evaluation


@takes(PsdEvaluateArguments)
@one_blas_thread
def psd_evaluate(given: PsdEvaluateArguments) -> PsdEvaluation:
    """Judge every method, by energy, on labelled events that it was not fitted to.

    A simulated run's truth is found unaided. ``psd`` adds a classifier to the comparison. For an
    event list, only the cuts on its PSD value are judged.

    Returns
    -------
    PsdEvaluation
        Each method's figures, by channel and energy.
    """
    path, options, names = as_input(given.path), run_options(given), [REPORT_NAME, TABLE_NAME]
    gamma_run = optional_input(given.gamma_run)
    with (
        nullcontext()
        if given.output is None
        else writing(Path(given.output), names, "psd-evaluate", overwrite=given.overwrite)
    ) as outputs:
        result = evaluate_methods(path, options, given.labels, gamma_run, given.progress)
        if outputs is None:
            return result
        from neutronid.report.sections.psd.evaluation import evaluation_page

        inputs = options.provenance(path) | {"labelled_by": result.labelled_by}
        write_evaluation(outputs.path(TABLE_NAME), result, inputs)
        outputs.text(REPORT_NAME, evaluation_page(result))
        return replace(result, written=outputs.commit())
