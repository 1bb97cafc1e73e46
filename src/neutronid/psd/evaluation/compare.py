"""Every method on the same labelled events, none of which it was fitted to."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.detector.classifiers import (
    ESTIMATORS,
    METHOD_NAMES,
    Estimator,
    Filter,
    ShapeClassifier,
)
from neutronid.core.errors import FitError
from neutronid.psd.classifiers.apply import classify
from neutronid.psd.classifiers.filter import filter_score, fit_filter
from neutronid.psd.classifiers.training import Recipe, as_classifier, is_fitted, train
from neutronid.psd.evaluation import metrics
from neutronid.psd.evaluation.labelled import LabelledChannel, Pulses
from neutronid.psd.results import ChannelEvaluation, MethodResult, PulseExamples
from neutronid.pulses.examples import aligned_pulses, example_times_ns

FITTED_METHODS = ("filter", *ESTIMATORS)
LEAKAGES = (0.01, 0.001)
_EDGES_MEVEE = (0.02, 0.04, 0.08, 0.12, 0.2, 0.3, 0.5, 1.0, 2.0, 5.0, 20.0)
"""This and the numbers below are choices of presentation, which change no classification."""
_USABLE_EFFICIENCY = 0.9
_FEWEST_IN_BIN = 30
_AVERAGED_PULSES = 4000
_SHOWN_PULSES = 5


@dataclass(frozen=True, eq=False)
class Scores:
    """One method's output for each labelled event."""

    name: str
    margin: Floats
    """Its own cut is at zero. Log odds, where it has them, so that a cut follows the energy."""
    value: Floats
    """What forms two bands, for the figure of merit."""


def score_all(
    data: LabelledChannel,
    stated: ShapeClassifier | None,
    estimator: Estimator | None,
    on_each: Callable[[], None],
) -> dict[str, Scores]:
    """Return every method's scores, each half of the events judged by a fit to the other.

    A method that cannot be fitted is left out, but the filter falls back as it does in use.

    Parameters
    ----------
    data
        One channel's bands and labelled pulses.
    stated
        A classifier from a file or a detector, to add under the key ``stated``.
    estimator
        The user's own, to add in its place. A fitted one is judged as it is.
    on_each
        Called after each built-in method that needs fitting.
    """
    pulses = data.labelled
    scores = {
        "bands": Scores(METHOD_NAMES["bands"], pulses.log_odds(data.bands), pulses.psd),
        "fixed": _fixed_cut(data),
    }
    if not data.meter:
        return scores
    halves = [
        (pulses.event_index % 2 == parity, pulses.half(parity), data.pool.half(1 - parity))
        for parity in (0, 1)
    ]

    def cross_fitted(name: str, method: str | Estimator) -> Scores:
        margin, value = np.empty((2, len(pulses.psd)))
        for rows, judged, other_half in halves:
            margin[rows], value[rows] = scored(_fitted(method, data, other_half), data, judged)
        return Scores(name, margin, value)

    for method in FITTED_METHODS:
        with suppress(FitError):
            scores[method] = cross_fitted(METHOD_NAMES[method], method)
        on_each()
    if estimator is not None:
        scores["stated"] = cross_fitted(f"given {type(estimator).__name__}", estimator)
    elif stated:
        name = f"given {METHOD_NAMES[stated.method]}"
        scores["stated"] = Scores(name, *scored(stated, data, pulses))
    return scores


def scored(
    classifier: ShapeClassifier | None, data: LabelledChannel, pulses: Pulses
) -> tuple[Floats, Floats]:
    """Return the events' margins and values, as `Scores` defines them.

    Parameters
    ----------
    classifier
        The classifier, or None for the bands.
    data
        One channel's bands and labelled pulses.
    pulses
        The events to score.
    """
    if not (classifier and pulses.profiles):
        return pulses.log_odds(data.bands), pulses.psd
    # What a classifier rejects as pile-up is not called a neutron.
    margin = np.nan_to_num(classify(classifier, pulses.profiles, pulses.profiles.flags)[0], nan=-99)
    if isinstance(classifier, Filter):
        return margin, filter_score(classifier, pulses.profiles)
    return margin, margin


def evaluate(data: LabelledChannel, scores: dict[str, Scores]) -> ChannelEvaluation:
    """Return each method's efficiencies, errors and figure of merit in bins of pulse size.

    Parameters
    ----------
    data
        One channel's bands and labelled pulses.
    scores
        The result of `score_all`.
    """
    pulses = data.labelled
    size = pulses.size if pulses.light_mevee is None else pulses.light_mevee
    edges = np.array(_EDGES_MEVEE) if pulses.light_mevee is not None else 2.0 ** np.arange(-20, 40)
    filled = np.flatnonzero(np.histogram(size, edges)[0] >= _FEWEST_IN_BIN)
    if not len(filled) or min(pulses.labels.sum(axis=1)) < 1:
        gammas, neutrons = pulses.labels.sum(axis=1)
        raise FitError(
            f"too few events to judge by: {neutrons:,.0f} are labelled as neutrons and "
            f"{gammas:,.0f} as gammas"
        )
    edges = edges[filled[0] : filled[-1] + 2]
    bins = [np.flatnonzero((size >= low) & (size < high)) for low, high in pairwise(edges)]
    middles = np.array([np.median(size[rows]) if len(rows) else np.nan for rows in bins])
    is_faint = pulses.size <= data.faint_below
    judge = partial(_judged, pulses.labels.copy(), bins, middles, np.flatnonzero(is_faint))
    return ChannelEvaluation(
        channel=data.channel,
        axis="charge" if pulses.light_mevee is None else "light_mevee",
        edges=edges,
        events=np.array([pulses.weights[rows].sum(axis=0) for rows in bins]).T,
        faint_below=float(size[is_faint].max()),
        methods={key: judge(each) for key, each in scores.items()},
        pulses=_examples(data, scores.get("filter", scores["bands"]).margin, is_faint),
    )


def _fitted(method: str | Estimator, data: LabelledChannel, pool: Pulses) -> ShapeClassifier | None:
    assert data.meter and pool.profiles
    if method == "filter":
        return fit_filter(data.meter, pool.profiles, data.bands)
    if not isinstance(method, str) and is_fitted(method):
        return as_classifier(method, data.meter)
    return train(method, data.meter, pool.profiles, pool.labels, Recipe())[0]


def _fixed_cut(data: LabelledChannel) -> Scores:
    """The paper's gates, and one cut that suits the bright pulses."""

    def psd_of(pulses: Pulses) -> Floats:
        if data.meter and pulses.profiles:
            return np.nan_to_num(pulses.profiles.psd(data.meter.windows_ns[2:]))
        return pulses.psd

    pool = data.pool
    is_neutron = pool.log_odds(data.bands) >= 0
    classes = [rows for rows in (~is_neutron, is_neutron) if rows.any()]
    bright = pool.size >= min(np.quantile(pool.size[rows], 0.7) for rows in classes)
    pooled = psd_of(pool)
    quartiles = np.array([np.quantile(pooled[r & bright], [0.25, 0.5, 0.75]) for r in classes])
    cut = np.average(quartiles[:, 1], weights=1 / (quartiles[:, 2] - quartiles[:, 0] + 1e-6))
    psd = psd_of(data.labelled)
    return Scores("fixed cut", psd - cut, psd)


def _judged(
    labels: Floats, bins: Sequence[Ints], middles: Floats, faint: Ints, scores: Scores
) -> MethodResult:
    """``bins`` and ``faint`` are rows of events, and ``middles`` the bins' median sizes."""
    parts = [(scores.margin[rows], scores.value[rows], labels.take(rows, axis=1)) for rows in bins]
    efficiencies = {
        leakage: tuple(metrics.efficiency_at(leakage, margin, own) for margin, _, own in parts)
        for leakage in LEAKAGES
    }
    faint_margin, faint_labels = scores.margin[faint], labels.take(faint, axis=1)
    return MethodResult(
        name=scores.name,
        efficiencies=efficiencies,
        errors=tuple(
            metrics.proportion(np.append(margin >= 0, margin < 0), own.ravel())
            for margin, _, own in parts
        ),
        figure_of_merit=np.array([metrics.figure_of_merit(value, own) for _, value, own in parts]),
        lowest_usable=_lowest_usable(middles, np.array(efficiencies[LEAKAGES[0]])[:, 0]),
        roc=metrics.roc(faint_margin, faint_labels),
        confusion=metrics.confusion(faint_margin >= 0, faint_labels),
    )


def _lowest_usable(size: Floats, efficiency: Floats) -> float | None:
    is_known = np.isfinite(efficiency)
    log_size, efficiency = np.log(size[is_known]), efficiency[is_known]
    if not (reached := np.flatnonzero(efficiency >= _USABLE_EFFICIENCY)).size:
        return None
    rise = slice(max(reached[0] - 1, 0), reached[0] + 1)
    return float(np.exp(np.interp(_USABLE_EFFICIENCY, efficiency[rise], log_size[rise])))


def _examples(data: LabelledChannel, margin: Floats, is_faint: Bools) -> PulseExamples | None:
    meter, pulses = data.meter, data.labelled
    if not meter:
        return None

    def aligned(chosen: Pulses) -> Floats:
        assert chosen.profiles
        return aligned_pulses(meter, data.records, chosen.record, chosen.profiles)

    means = []
    for weight in pulses.labels:
        rows = np.flatnonzero(~is_faint & (weight != 0))
        rows = rows[:: len(rows) // _AVERAGED_PULSES + 1]
        means.append(weight[rows] @ aligned(pulses.select(rows)) / max(weight[rows].sum(), 1e-9))
    # The brighter of the faint ones, whose shapes can still be seen through the noise.
    is_shown = is_faint & (pulses.size >= np.median(pulses.size[is_faint]))
    distance = np.abs(np.abs(margin) - 1)
    below, above = (
        aligned(pulses.select(rows[np.argsort(distance[rows])[:_SHOWN_PULSES]]))
        for rows in (np.flatnonzero(is_shown & side) for side in (margin < 0, margin >= 0))
    )
    return PulseExamples(
        time_ns=example_times_ns(meter), means=np.array(means), near_cut=(below, above)
    )
