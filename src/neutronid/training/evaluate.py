"""A run and its labels to a comparison of every method."""

from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from neutronid.core.arrays import Array
from neutronid.core.detector.classifiers import METHOD_NAMES, FeatureClassifier, ShapeClassifier
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.options.run import RunOptions
from neutronid.core.origin import Origin
from neutronid.formats.lists.labels import as_labels
from neutronid.formats.text.tables import json_note, write_table
from neutronid.psd.evaluation.compare import FITTED_METHODS, evaluate, score_all
from neutronid.psd.evaluation.labelled import LabelledChannel
from neutronid.psd.results import ChannelEvaluation, PsdEvaluation
from neutronid.simulation.compass_files import TRUTH_NAME
from neutronid.training.labelled_run import LabelledRun, LabelSource, TrainingInput

TABLE_NAME = "evaluation.csv"


def evaluate_methods(given: TrainingInput) -> PsdEvaluation:
    """Compare every method on the labelled events of each channel of a run.

    Parameters
    ----------
    given
        The run and the source of its labels.
    """
    options, progress, estimator = given.options, given.progress, given.options.estimator
    if given.labels is None and not given.gamma_run:
        given = replace(given, labels=_labels_at_hand(given.path, options))
    default_psd = None if options.detector else "bands"
    run = LabelledRun.open(given, psd=options.psd if options.classifier_file else default_psd)
    notes: list[str] = []

    def evaluate_channel(data: LabelledChannel) -> ChannelEvaluation:
        if estimator is not None and not data.meter:
            raise InputError("is a list, and a classifier given as psd= needs waveforms")
        task, done, own = f"Comparing on {data.channel.label}", count(1), data.channel.classifier
        is_given = isinstance(own, FeatureClassifier) or options.classifier_file
        stated = own if is_given and isinstance(own, ShapeClassifier) else None
        scores = score_all(
            data, stated, estimator, lambda: progress(task, next(done), len(FITTED_METHODS))
        )
        notes.extend(
            f"Too few events in {data.channel.label} to train the {METHOD_NAMES[name]} on."
            for name in FITTED_METHODS
            if data.meter and name not in scores
        )
        return evaluate(data, scores)

    channels, warnings = run.each_channel(evaluate_channel)
    return PsdEvaluation(
        name=given.path.resolve().name,
        labelled_by=run.labelled_by,
        channels=channels,
        warnings=(*warnings, *notes),
    )


def write_evaluation(path: Path, result: PsdEvaluation, provenance: dict[str, object]) -> None:
    """Write a CSV table with a row for each channel, method and bin of size.

    Parameters
    ----------
    path
        The file to write.
    result
        The comparison.
    provenance
        The inputs and settings to record.
    """
    rows = []
    for each in result.channels:
        for key, method in each.methods.items():
            for index, (gammas, neutrons) in enumerate(each.events.T):
                shares = {
                    f"efficiency_at_{leakage:g}": values[index]
                    for leakage, values in method.efficiencies.items()
                } | {"errors": method.errors[index]}
                row = {"board": each.channel.board, "channel": each.channel.channel, "method": key}
                row |= {"axis": each.axis, "low": each.edges[index], "high": each.edges[index + 1]}
                row |= {"gammas": gammas, "neutrons": neutrons}
                row["figure_of_merit"] = method.figure_of_merit[index]
                for name, (value, low, high) in shares.items():
                    row |= {name: value, f"{name}_low": low, f"{name}_high": high}
                rows.append(row)
    columns: dict[str, Array] = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    write_table(path, [("inputs", json_note(provenance))], columns)


def _labels_at_hand(path: Origin, options: RunOptions) -> LabelSource:
    if isinstance(path, Path):
        if (path / TRUTH_NAME).is_file():
            return path / TRUTH_NAME
    elif hasattr(type(path.value), "as_run"):
        truth = path.value.truth
        return as_labels(truth["event_index"].to_numpy(), truth["label"].to_numpy(), "its truth")
    if "label" in options.columns:
        return options.columns["label"]
    raise MissingFactError(
        "something must say which events are which; give --labels FILE, --labels COLUMN, "
        "--labels tof or --gamma-run PATH",
        path,
    )
