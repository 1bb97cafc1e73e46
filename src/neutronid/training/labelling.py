"""Where labels come from: a table, a column of the run, or time of flight."""

from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from neutronid.core.errors import FitError, InputError, MissingFactError
from neutronid.core.labels import Labels
from neutronid.core.options.run import RunOptions
from neutronid.core.options.values import PathText
from neutronid.core.progress import Progress
from neutronid.formats.lists.labels import as_labels, read_labels
from neutronid.measurement.reduce import reduce_run
from neutronid.reduction.selection import Sample, Selection

LabelSource: TypeAlias = PathText | Labels | None
TIME_OF_FLIGHT = "tof"
_MOST_EVENTS = 1 << 18
"""This and the number of samples below bound the memory of labelled waveforms, to 256 MiB at 16
bits."""
_MOST_VALUES = 1 << 27


def label_file(source: LabelSource) -> Path | None:
    """Return the file that holds the labels, or None if they are not in one.

    A name with no ending, and no file of its own, is that of a column.

    Parameters
    ----------
    source
        Where the labels come from: a table, a column's name, ``"tof"``, weights, or None.
    """
    if source is None or isinstance(source, Labels) or source == TIME_OF_FLIGHT:
        return None
    path = Path(source)
    is_column = isinstance(source, str) and source == path.stem and not path.is_file()
    return None if is_column else path


def with_label_column(options: RunOptions, source: LabelSource) -> RunOptions:
    """Return the options, set to read the column of labels if the source names one.

    Parameters
    ----------
    options
        What the user has stated about the run.
    source
        Where the labels come from: a table, a column's name, ``"tof"``, weights, or None.
    """
    if isinstance(source, str) and source != TIME_OF_FLIGHT and not label_file(source):
        return replace(options, columns={**options.columns, "label": source})
    return options


def stated_labels(selection: Selection, source: LabelSource, progress: Progress) -> Labels:
    """Read or compute the labels that the user has asked for.

    Parameters
    ----------
    selection
        The run, and the part of it that is wanted.
    source
        Where the labels come from: a table, a column's name, ``"tof"``, weights, or None.
    progress
        Called with the task, the steps that are done and their total.
    """
    if isinstance(source, Labels):
        return source
    if source == TIME_OF_FLIGHT:
        return _time_of_flight_labels(selection, progress)
    if path := label_file(source):
        return read_labels(path, selection.run.events)
    indices, values = [], []
    for batch in selection.batches(selection.span):
        if "label" not in batch.extra:
            raise InputError(f"has no column {source!r} of labels, nor is there such a file")
        indices.append(batch.event_index)
        values.append(batch.extra["label"])
    return as_labels(np.concatenate(indices), np.concatenate(values), f"the column {source}")


def _time_of_flight_labels(selection: Selection, progress: Progress) -> Labels:
    """The tags rest on times alone: no pulse shape enters, except in finding the gamma flash."""
    found = reduce_run(selection.run, selection.options, progress).reduction.coincidences
    if found is None or found.kind != "start_stop":
        raise MissingFactError(
            "tags need a start: give --start-channel, or the list's time of flight with "
            "--column tof_ns=NAME"
        )
    if (tags := found.tags) is None:
        raise FitError(
            f"the gamma flash was not found among {found.found:,} coincidences, so there are "
            "no tags; count longer, or give the cell's time_offset_ns in the detector file"
        )
    event_index, rows = np.unique(tags.event_index, return_inverse=True)
    gamma, neutron = (
        np.bincount(rows, tags.weight * (tags.label == label)).astype(np.float64)
        for label in (0, 1)
    )
    return Labels(event_index=event_index, neutron=neutron, gamma=gamma, origin="time of flight")


def labelled_sample(selection: Selection, labels: Labels) -> Sample:
    """Return the labelled events by channel, however rare they are, up to a bounded number.

    Parameters
    ----------
    selection
        The run, and the part of it that is wanted.
    labels
        The labels of the run's events.
    """
    most = min(_MOST_EVENTS, _MOST_VALUES // (selection.run.samples_per_event or 1))
    listed = len(labels.event_index)
    rows = np.sort(np.random.default_rng(0).choice(listed, min(listed, most), replace=False))
    wanted = labels.event_index[rows]
    sample: Sample = {}
    for batch in selection.batches(selection.span):
        kept = batch.select(np.flatnonzero(np.isin(batch.event_index, wanted)))
        for address, own in kept.by_channel().items():
            sample.setdefault(address, []).append(kept.select(own))
    return sample
