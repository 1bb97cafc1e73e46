"""Where labels come from: a table, a column of the run, or time of flight."""

from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from neutronid.core.coincidences import Tags
from neutronid.core.errors import InputError
from neutronid.core.labels import Labels
from neutronid.core.options.run import RunOptions
from neutronid.core.options.values import PathText
from neutronid.core.progress import Progress
from neutronid.formats.lists.labels import as_labels, read_labels
from neutronid.reduction.selection import Sample, Selection
from neutronid.training.tof_tags import time_of_flight_tags

LabelSource: TypeAlias = PathText | Labels | None
TIME_OF_FLIGHT = "tof"
_MOST_EVENTS = 1 << 18
_MOST_VALUES = 1 << 27


def label_file(source: LabelSource) -> Path | None:
    """A name with no ending, and no file of its own, is that of a column."""
    if source is None or isinstance(source, Labels) or source == TIME_OF_FLIGHT:
        return None
    path = Path(source)
    is_column = isinstance(source, str) and source == path.stem and not path.is_file()
    return None if is_column else path


def with_label_column(options: RunOptions, source: LabelSource) -> RunOptions:
    if isinstance(source, str) and source != TIME_OF_FLIGHT and not label_file(source):
        return replace(options, columns={**options.columns, "label": source})
    return options


def stated_labels(selection: Selection, source: LabelSource, progress: Progress) -> Labels:
    if isinstance(source, Labels):
        return source
    if source == TIME_OF_FLIGHT:
        return _from_tags(time_of_flight_tags(selection.run, selection.options, progress))
    if path := label_file(source):
        return read_labels(path, selection.run.events)
    indices, values = [], []
    for batch in selection.batches(selection.span):
        if "label" not in batch.extra:
            raise InputError(f"has no column {source!r} of labels, nor is there such a file")
        indices.append(batch.event_index)
        values.append(batch.extra["label"])
    return as_labels(np.concatenate(indices), np.concatenate(values), f"the column {source}")


def _from_tags(tags: Tags) -> Labels:
    event_index, rows = np.unique(tags.event_index, return_inverse=True)
    gamma, neutron = (
        np.bincount(rows, tags.weight * (tags.label == label)).astype(np.float64)
        for label in (0, 1)
    )
    return Labels(event_index=event_index, neutron=neutron, gamma=gamma, origin="time of flight")


def labelled_sample(selection: Selection, labels: Labels) -> Sample:
    """The labelled events, however rare they are in the run, up to a bounded number."""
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
