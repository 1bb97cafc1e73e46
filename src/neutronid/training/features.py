"""The features of a run's labelled pulses, for training a classifier of one's own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.core.detector.classifiers import VARIABLES
from neutronid.core.errors import InputError
from neutronid.psd.evaluation.labelled import LabelledChannel
from neutronid.training.labelled_run import LabelledRun, TrainingInput


@dataclass(frozen=True, kw_only=True, eq=False)
class PulseFeatures:
    """Labelled pulses, as a classifier given to ``psd=`` sees them."""

    values: Floats
    """The features, in the shape (events, 3)."""
    is_neutron: Ints
    """1 for a neutron and 0 for a gamma."""
    weight: Floats
    """The weight of each label. It is 1 unless labels come from a gamma run or time of flight."""
    event_index: Ints
    """Each pulse's position in its run."""
    board: Ints
    channel: Ints
    names: tuple[str, ...] = VARIABLES
    """What the columns of `values` are."""
    warnings: tuple[str, ...] = ()


def labelled_features(given: TrainingInput) -> PulseFeatures:
    """Return the features of the unflagged pulses that have a label of positive weight.

    Parameters
    ----------
    given
        The run and the source of its labels.
    """
    run = LabelledRun.open(given, psd="bands")

    def columns_of(data: LabelledChannel) -> dict[str, Floats | Ints]:
        pulses = data.labelled
        if not pulses.profiles or pulses.profiles.variables is None:
            raise InputError("is a list, and features are measured on waveforms")
        rows, is_neutron = np.nonzero(pulses.weights > 0)
        return {
            "values": pulses.profiles.variables[rows],
            "is_neutron": is_neutron,
            "weight": pulses.weights[rows, is_neutron],
            "event_index": pulses.event_index[rows],
            "board": np.full(len(rows), data.channel.board),
            "channel": np.full(len(rows), data.channel.channel),
        }

    parts, warnings = run.each_channel(columns_of)
    columns: dict[str, Any] = {
        name: np.concatenate([part[name] for part in parts]) for name in parts[0]
    }
    return PulseFeatures(**columns, warnings=tuple(warnings))
