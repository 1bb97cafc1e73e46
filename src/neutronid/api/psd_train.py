"""A run to trained pulse-shape classifiers."""

from contextlib import nullcontext
from dataclasses import asdict, fields, replace
from pathlib import Path

from neutronid.api.keywords import takes
from neutronid.api.stages import optional_input, run_options
from neutronid.core.options.commands import PsdTrainArguments
from neutronid.formats.memory import as_input
from neutronid.psd.results import PsdTraining
from neutronid.runtime.blas import one_blas_thread
from neutronid.runtime.outputs import REPORT_NAME, writing
from neutronid.training.train import FILE_NAMES, Recipe, stage_classifiers, train_classifiers


@takes(PsdTrainArguments)
@one_blas_thread
def psd_train(given: PsdTrainArguments) -> PsdTraining:
    """Train classifiers on a run's even events, and test them on its odd ones.

    Without ``labels`` or a ``gamma_run``, the labels are the kSigma labels of arXiv:2506.13802.

    Returns
    -------
    PsdTraining
        The classifiers and their figures. Each file that is written can be given as ``psd``.
    """
    path, options = as_input(given.path), run_options(given)
    methods: list[str] = list(dict.fromkeys(given.method or FILE_NAMES))
    recipe = Recipe(**{each.name: getattr(given, each.name) for each in fields(Recipe)})
    names = [REPORT_NAME, *(name for key, name in FILE_NAMES.items() if key in methods)]
    gamma_run = optional_input(given.gamma_run)
    with (
        nullcontext()
        if given.output is None
        else writing(Path(given.output), names, "psd-train", overwrite=given.overwrite)
    ) as outputs:
        result = train_classifiers(
            path, options, methods, recipe, given.labels, gamma_run, given.progress
        )
        if outputs is None:
            return result
        from neutronid.report.sections.psd.training import training_page

        settings = {"labelled_by": result.labelled_by, **asdict(recipe)}
        stage_classifiers(outputs, result, options.provenance(path) | settings)
        outputs.text(REPORT_NAME, training_page(result))
        return replace(result, written=outputs.commit())
