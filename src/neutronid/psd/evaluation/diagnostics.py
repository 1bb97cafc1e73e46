"""The figures and checks of arXiv:2506.13802 for trained classifiers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres
from neutronid.core.detector.classifiers import VARIABLES, Filter, Network, Trained
from neutronid.psd.bands.probability import probability_of
from neutronid.psd.bands.shape import Shape
from neutronid.psd.classifiers.apply import response
from neutronid.psd.classifiers.ksigma import fit_cubics, k_sigmas
from neutronid.psd.classifiers.network import importances, network_uncertainty
from neutronid.psd.evaluation import metrics
from neutronid.psd.evaluation.compare import scored
from neutronid.psd.evaluation.labelled import LabelledChannel, Pulses
from neutronid.psd.results import ChannelTraining, Distribution, TrainedMethod, Trial

_BINS = 60
"""This and the slices below are choices of presentation."""
_SLICE_QUANTILES = (0.05, 0.15, 0.3, 0.45, 0.6, 0.8)
_SLICE_REACH = 0.08
_PSD = "PSD (tail / total)"


def describe_method(
    classifier: Filter | Trained, trials: tuple[Trial, ...], data: LabelledChannel
) -> TrainedMethod:
    """Return the tests and figures of a classifier, judged on the odd events.

    Parameters
    ----------
    classifier
        It must have been trained on the even events.
    trials
        The settings that were tried.
    data
        One channel's bands and labelled pulses.
    """
    pulses, is_tested = data.labelled, data.labelled.event_index % 2 == 1
    margin, shown = scored(classifier, data, pulses)
    ranked, quantity = margin, "Score"
    if isinstance(classifier, Trained):
        ranked = shown = response(classifier.model, _variables(pulses))
        quantity = "Distance from the boundary"
        if isinstance(classifier.model, Network):
            shown, quantity = probability_of(ranked), "Probability of a neutron"
    trained, tested = pulses.labels * ~is_tested, pulses.labels * is_tested
    gamma_p, neutron_p = (
        metrics.same_distribution(ranked, np.array(pair))
        for pair in zip(trained, tested, strict=True)
    )
    names = "Gammas, training", "Neutrons, training", "Gammas, test", "Neutrons, test"
    samples = dict(zip(names, [*trained, *tested], strict=True))
    method = TrainedMethod(
        classifier=classifier,
        roc=metrics.roc(ranked[is_tested], tested[:, is_tested]),
        confusion=metrics.confusion(margin >= 0, tested),
        over_training=(gamma_p, neutron_p),
        responses=_distribution("Response", quantity, shown, samples, normalised=True),
        splits=_splits(classifier, data),
        trials=trials,
    )
    if isinstance(classifier, Trained) and isinstance(classifier.model, Network):
        return _with_network(method, classifier.model, _variables(pulses)[is_tested])
    return method


def describe_channel(data: LabelledChannel, methods: Sequence[TrainedMethod]) -> ChannelTraining:
    """Return a channel's feature distributions, slice fits and kSigma distributions.

    Parameters
    ----------
    data
        One channel's bands and labelled pulses.
    methods
        The results of `describe_method`.
    """
    pulses, pool = data.labelled, data.pool
    variables = _variables(pulses)
    by_particle = dict(zip(("Gammas", "Neutrons"), pulses.labels, strict=True))
    ranks = (variables[weight > 0].argsort(axis=0).argsort(axis=0) for weight in pulses.labels)
    cubics = fit_cubics(data.bands, pool.size)
    trained, tested = ((pulses.half(parity).labels > 0).sum(axis=1) for parity in (0, 1))
    slices = [
        (float(size), pool.select(np.abs(np.log(pool.size / size)) < _SLICE_REACH))
        for size in np.quantile(pool.size, _SLICE_QUANTILES, method="nearest")
    ]
    return ChannelTraining(
        channel=data.channel,
        trained_events=(int(trained[0]), int(trained[1])),
        tested_events=(int(tested[0]), int(tested[1])),
        methods=tuple(methods),
        variables=tuple(
            _distribution(name, name, values, by_particle, normalised=True)
            for name, values in zip(VARIABLES, variables.T, strict=True)
        ),
        correlations=np.array([np.corrcoef(each.T) for each in ranks]),
        bands=data.bands,
        cubics=cubics,
        slice_fits=tuple(_slice_fit(data, size, events) for size, events in slices),
        k_sigmas=tuple(
            _distribution(
                _size_title(events),
                f"kSigma from the {band} band",
                k_sigmas(cubics, events.size, events.psd)[row],
                {"All": np.ones(len(events.psd)), labelled: events.labels[1 - row]},
            )
            for row, band, labelled in ((1, "neutron", "Gammas"), (0, "gamma", "Neutrons"))
            for _, events in slices[::2]
        ),
    )


def _variables(pulses: Pulses) -> Floats:
    assert pulses.profiles and pulses.profiles.variables is not None
    return pulses.profiles.variables


def _distribution(
    title: str,
    quantity: str,
    values: Floats,
    samples: Mapping[str, Floats],
    normalised: bool = False,
) -> Distribution:
    low, lower, upper, high = np.quantile(values, [0.002, 0.1, 0.9, 0.998])
    reach = upper - lower
    edges = np.linspace(max(low, lower - reach) - 1e-6, min(high, upper + reach) + 1e-6, _BINS + 1)
    index = ((values - edges[0]) / (edges[1] - edges[0]) + 1).clip(0, _BINS + 1).astype(np.intp)
    counts = {
        name: np.bincount(index, weight, _BINS + 2)[1:-1]
        / (max(weight.sum(), 1e-9) if normalised else 1)
        for name, weight in samples.items()
    }
    return Distribution(title=title, quantity=quantity, edges=edges, counts=counts)


def _size_title(pulses: Pulses) -> str:
    if pulses.light_mevee is None:
        return f"Charge {pulses.size.min():,.0f} to {pulses.size.max():,.0f} ADC units"
    return f"{pulses.light_mevee.min():.3g} to {pulses.light_mevee.max():.3g} MeVee"


def _slice_fit(data: LabelledChannel, size: float, events: Pulses) -> Distribution:
    bands, middle = data.bands, np.array([size])
    seen = _distribution(_size_title(events), _PSD, events.psd, {"All": np.ones(len(events.psd))})
    psd, width = centres(seen.edges), seen.edges[1] - seen.edges[0]
    share = bands.at(bands.neutron_share, middle)[0]
    counts = dict(seen.counts)
    for name, band, part in (
        ("Gammas", bands.gamma, 1 - share),
        ("Neutrons", bands.neutron, share),
    ):
        assert band
        density = np.exp(Shape.of(bands, band, middle).log_density(psd)[0]) / np.sqrt(2 * np.pi)
        counts[name] = density * width * part * len(events.psd)
    return replace(seen, counts=counts)


def _splits(classifier: Filter | Trained, data: LabelledChannel) -> tuple[Distribution, ...]:
    is_faint, splits = data.pool.size <= data.faint_below, []
    for events in (data.pool.select(rows) for rows in (is_faint, ~is_faint) if rows.any()):
        called = (scored(classifier, data, events)[0] >= 0).astype(np.float64)
        samples = {"All": np.ones(len(called)), "Gammas": 1 - called, "Neutrons": called}
        splits.append(_distribution(_size_title(events), _PSD, events.psd, samples))
    return tuple(splits)


def _with_network(method: TrainedMethod, network: Network, variables: Floats) -> TrainedMethod:
    log_odds, error = response(network, variables), network_uncertainty(network, variables)
    probability = probability_of(log_odds)
    spread = (probability_of(log_odds + error) - probability_of(log_odds - error)) / 2
    tenths = np.minimum((10 * probability).astype(np.intp), 9)
    typical = [
        (np.median(probability[tenths == tenth]), np.median(spread[tenths == tenth]))
        for tenth in np.unique(tenths)
    ]
    levels = network.scaling.centre, network.scaling.spread
    importance = np.array([importances(network, np.array(level)) for level in levels])
    return replace(method, importance=importance, uncertainty=np.array(typical).T)
