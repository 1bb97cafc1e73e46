"""The ``psd`` commands, which train and compare classifiers, and the features that they take."""

from dataclasses import asdict, fields, replace

from neutronid.api.filing import filing
from neutronid.api.keywords import optional_input, optional_outputs, run_options, takes
from neutronid.core.options.commands import (
    PsdEvaluateArguments,
    PsdFeaturesArguments,
    PsdTrainArguments,
)
from neutronid.formats.memory import as_input
from neutronid.psd.classifiers.training import Recipe
from neutronid.psd.results import PsdEvaluation, PsdTraining
from neutronid.runtime.outputs import REPORT_NAME
from neutronid.training.evaluate import TABLE_NAME, evaluate_methods, write_evaluation
from neutronid.training.features import PulseFeatures, labelled_features
from neutronid.training.labelled_run import TrainingInput
from neutronid.training.train import FILE_NAMES, stage_classifiers, train_classifiers


@takes(PsdTrainArguments)
def psd_train(given: PsdTrainArguments) -> PsdTraining:
    """Train classifiers on a run's even events, and test them on its odd ones.

    Without ``labels`` or a ``gamma_run``, the labels are the kSigma labels of arXiv:2506.13802.

    Returns
    -------
    PsdTraining
        The classifiers and their figures. Each file that is written can be given as ``psd``.
    """
    run = _training_input(given)
    methods: list[str] = list(dict.fromkeys(given.method or FILE_NAMES))
    recipe = Recipe(**{each.name: getattr(given, each.name) for each in fields(Recipe)})
    names = [REPORT_NAME, *(name for key, name in FILE_NAMES.items() if key in methods)]
    with (
        filing(given, writes=given.output is not None) as filed,
        optional_outputs(given, names, "psd-train") as outputs,
    ):
        result = filed.recorded(train_classifiers(run, methods, recipe), [run.path])
        if outputs is None:
            return result
        from neutronid.report.sections.psd.training import training_page

        settings = {"labelled_by": result.labelled_by, **asdict(recipe)}
        stage_classifiers(outputs, result, run.options.provenance(run.path) | settings)
        outputs.text(REPORT_NAME, training_page(result))
        filed.stage(result, outputs)
        return replace(result, written=outputs.commit())


@takes(PsdEvaluateArguments)
def psd_evaluate(given: PsdEvaluateArguments) -> PsdEvaluation:
    """Judge every method, by energy, on labelled events that it was not fitted to.

    A simulated run's truth is found unaided. ``psd`` adds a classifier to the comparison. For an
    event list, only the cuts on its PSD value are judged.

    Returns
    -------
    PsdEvaluation
        Each method's figures, by channel and energy.
    """
    run = _training_input(given)
    with (
        filing(given, writes=given.output is not None) as filed,
        optional_outputs(given, [REPORT_NAME, TABLE_NAME], "psd-evaluate") as outputs,
    ):
        result = filed.recorded(evaluate_methods(run), [run.path])
        if outputs is None:
            return result
        from neutronid.report.sections.psd.evaluation import evaluation_page

        inputs = run.options.provenance(run.path) | {"labelled_by": result.labelled_by}
        write_evaluation(outputs.path(TABLE_NAME), result, inputs)
        outputs.text(REPORT_NAME, evaluation_page(result))
        filed.stage(result, outputs)
        return replace(result, written=outputs.commit())


@takes(PsdFeaturesArguments)
def psd_features(given: PsdFeaturesArguments) -> PulseFeatures:
    """Return the features and labels on which to fit a classifier for ``psd=``.

    Without ``labels`` or a ``gamma_run``, the labels are the run's own kSigma labels.
    """
    return labelled_features(_training_input(given))


def _training_input(given: PsdFeaturesArguments) -> TrainingInput:
    path, gamma_run = as_input(given.path), optional_input(given.gamma_run)
    return TrainingInput(path, run_options(given), given.labels, gamma_run, given.progress)
