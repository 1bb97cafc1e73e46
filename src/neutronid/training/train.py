"""A run to trained classifiers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neutronid.core.detector.classifiers import METHOD_NAMES, Classifier, PlainBands, Trained
from neutronid.core.errors import InputError
from neutronid.formats.stored.classifiers import write_classifiers
from neutronid.psd.bands.probability import probability_of
from neutronid.psd.classifiers.apply import measure_cut_efficiency
from neutronid.psd.classifiers.filter import fit_filter
from neutronid.psd.classifiers.training import Recipe, train, training_rows
from neutronid.psd.evaluation.compare import scored
from neutronid.psd.evaluation.diagnostics import describe_channel, describe_method
from neutronid.psd.evaluation.labelled import LabelledChannel
from neutronid.psd.results import ChannelTraining, PsdTraining, TrainedMethod
from neutronid.runtime.outputs import Outputs
from neutronid.training.labelled_run import LabelledRun, TrainingInput

FILE_NAMES = {method: f"{method}.json" for method in ("filter", "mlp", "svm")}
_OVER_TRAINED = 0.001
"""The p value below which training and test responses are said to differ. It is a judgement."""


def train_classifiers(given: TrainingInput, methods: Sequence[str], recipe: Recipe) -> PsdTraining:
    """Train classifiers on each channel's even events, and test them on its odd ones.

    Parameters
    ----------
    given
        The run and the source of its labels.
    methods
        Keys of `FILE_NAMES`.
    recipe
        The settings of the MLP and the SVM.
    """
    if given.options.psd is not None or not set(methods) <= FILE_NAMES.keys():
        raise InputError(f"choose what to train with --method: {', '.join(FILE_NAMES)}")
    run = LabelledRun.open(given, psd="bands")
    notes: list[str] = []

    def train_channel(data: LabelledChannel) -> ChannelTraining:
        trained, label = [], data.channel.label
        for done, method in enumerate(methods):
            given.progress(f"Training on {label}", done, len(methods))
            if not (result := _trained(method, data, recipe)):
                notes.append(f"No filter is better than charge comparison in {label}.")
                continue
            trained.append(result)
            if min(result.over_training) < _OVER_TRAINED:
                notes.append(f"The {METHOD_NAMES[method]} of {label} is over-trained.")
        given.progress(f"Training on {label}", len(methods), len(methods))
        return describe_channel(data, trained)

    channels, warnings = run.each_channel(train_channel)
    return PsdTraining(
        name=given.path.resolve().name,
        labelled_by=run.labelled_by,
        channels=channels,
        warnings=(*warnings, *notes),
    )


def stage_classifiers(outputs: Outputs, result: PsdTraining, provenance: dict[str, Any]) -> None:
    """Stage a file for each method, with the classifier of every channel.

    Parameters
    ----------
    outputs
        The command's staged files.
    result
        The trained classifiers.
    provenance
        The inputs and settings to record.
    """
    by_method: dict[str, dict[tuple[int, int], Classifier]] = {}
    for each in result.channels:
        for method in each.methods:
            classifier = method.classifier
            by_method.setdefault(classifier.method, {})[each.channel.address] = classifier
    for name, classifiers in by_method.items():
        if name == "filter":
            fallback = {each.channel.address: PlainBands() for each in result.channels}
            classifiers = fallback | classifiers
        write_classifiers(outputs.path(FILE_NAMES[name]), classifiers, provenance)


def _trained(method: str, data: LabelledChannel, recipe: Recipe) -> TrainedMethod | None:
    even = data.labelled.half(0)
    if not (data.meter and even.profiles):
        raise InputError("is a list, and classifiers are trained on waveforms")
    if method != "filter":
        trained, trials = train(method, data.meter, even.profiles, even.labels, recipe)
        assert isinstance(trained, Trained)
        if data.labelled is data.pool:
            # kSigma labels leave out the events that it gets wrong.
            p_neutron = probability_of(data.pool.log_odds(data.bands)).astype(np.float64)
            passes = scored(trained, data, data.pool)[0] >= 0
            passing = measure_cut_efficiency(
                data.pool.size, passes, np.array([1 - p_neutron, p_neutron])
            )
            trained = trained.model_copy(update={"passing": passing})
        return describe_method(trained, trials, data)
    training_rows(even.labels, recipe.seed)
    # kSigma labels come from the PSD value, so the filter does better without them.
    labels = None if data.labelled is data.pool else even.labels
    fitted = fit_filter(data.meter, even.profiles, data.bands, labels)
    return describe_method(fitted, (), data) if fitted else None
