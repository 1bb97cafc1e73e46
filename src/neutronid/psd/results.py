"""What training and comparing pulse-shape classifiers gives. Pairs are (gammas, neutrons)."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from neutronid.core.arrays import Floats
from neutronid.core.detector.bands import Bands
from neutronid.core.detector.classifiers import Filter, Trained
from neutronid.core.detector.layout import Channel
from neutronid.core.drawing import Drawable
from neutronid.core.origin import Record


class Proportion(NamedTuple):
    """A share with its interval of 95 %. The value is NaN where there are too few events."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Roc:
    """The neutron efficiency against the gamma leakage, with its area and its best cut."""

    leakage: Floats
    efficiency: Floats
    area: float
    cut: float
    significance: float
    """S / sqrt(S + B) at that cut, for 1,000 neutrons and 1,000 gammas."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Confusion:
    """A confusion matrix and its metrics, with gamma as the positive class."""

    counts: Floats
    """True particles in rows, and what they were called in columns."""
    accuracy: Proportion
    precision: Proportion
    recall: Proportion
    specificity: Proportion
    f1: Proportion
    type_one: Proportion
    type_two: Proportion


@dataclass(frozen=True, kw_only=True, eq=False)
class Distribution:
    """Named histograms of one quantity."""

    title: str
    quantity: str
    edges: Floats
    counts: Mapping[str, Floats]


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial:
    """One setting of a classifier, judged on events that were kept from it."""

    setting: str
    area: float
    is_chosen: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedMethod:
    """A trained classifier, with its tests and figures."""

    classifier: Filter | Trained
    roc: Roc
    confusion: Confusion
    """Both on the events that were kept from training."""
    over_training: tuple[float, float]
    """The p values that each particle's response is the same there as in training."""
    responses: Distribution
    splits: tuple[Distribution, ...]
    """The PSD values of what it calls gammas and neutrons, for faint and for bright pulses."""
    trials: tuple[Trial, ...] = ()
    importance: Floats | None = None
    """For a network: each variable's share by Eq. 5, and by the same with its spread."""
    uncertainty: Floats | None = None
    """For a network: rows of probability and of the typical half width of its 68 % interval."""


@dataclass(frozen=True, kw_only=True, eq=False)
class CubicBands:
    """Each band's mean and sigma as a cubic in log size, by falling power."""

    coefficients: Floats
    """(particles, mean and sigma, powers)."""
    size_range: tuple[float, float]


@dataclass(frozen=True, kw_only=True, eq=False)
class ChannelTraining:
    """The classifiers that were trained on one channel, and the data that they learned from."""

    channel: Channel
    trained_events: tuple[int, int]
    tested_events: tuple[int, int]
    methods: tuple[TrainedMethod, ...]
    variables: tuple[Distribution, ...]
    correlations: Floats
    """(particles, variables, variables), of ranks."""
    bands: Bands
    cubics: CubicBands
    slice_fits: tuple[Distribution, ...]
    k_sigmas: tuple[Distribution, ...]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PsdTraining(Drawable):
    """The result of ``psd train``."""

    name: str
    labelled_by: str
    channels: tuple[ChannelTraining, ...]
    warnings: tuple[str, ...] = ()
    record: Record | None = None
    """The dates and checksums, if it was written, or an item or an operator was named."""
    written: tuple[Path, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class MethodResult:
    """How well one method does. Each sequence has a value for each bin of size."""

    name: str
    efficiencies: Mapping[float, tuple[Proportion, ...]]
    """Of neutrons, by the gamma leakage at which the cut is set."""
    errors: tuple[Proportion, ...]
    """Events that its own cut calls wrongly."""
    figure_of_merit: Floats
    lowest_usable: float | None
    """The size from which 90 % of neutrons pass at a leakage of 1 %."""
    roc: Roc
    confusion: Confusion
    """Both for the faint events."""


@dataclass(frozen=True, kw_only=True, eq=False)
class PulseExamples:
    """Pulses for each unit of their charge, against the time from their half height."""

    time_ns: Floats
    means: Floats
    """(particles, times), by the labels."""
    near_cut: tuple[Floats, Floats]
    """Faint pulses that the default calls gammas and neutrons, each (pulses, times)."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ChannelEvaluation:
    """The comparison of all methods on one channel, in bins of pulse size."""

    channel: Channel
    axis: Literal["charge", "light_mevee"]
    edges: Floats
    events: Floats
    """(particles, bins), by the labels."""
    faint_below: float
    methods: Mapping[str, MethodResult]
    """By ``bands``, ``fixed``, ``filter``, ``mlp``, ``svm`` and ``stated``, where they apply."""
    pulses: PulseExamples | None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PsdEvaluation(Drawable):
    """The result of ``psd evaluate``."""

    name: str
    labelled_by: str
    channels: tuple[ChannelEvaluation, ...]
    warnings: tuple[str, ...] = ()
    record: Record | None = None
    """The dates and checksums, if it was written, or an item or an operator was named."""
    written: tuple[Path, ...] = ()
