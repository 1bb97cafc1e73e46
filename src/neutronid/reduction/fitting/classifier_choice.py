"""Which classifier a channel gets: the one asked for, the detector's own, or else the filter."""

from collections.abc import Mapping
from pathlib import Path
from uuid import uuid4

import numpy as np

from neutronid.core.detector.bands import Bands
from neutronid.core.detector.classifiers import (
    ESTIMATORS,
    METHODS,
    Classifier,
    Estimator,
    External,
    FeatureClassifier,
    Filter,
    Network,
    PlainBands,
    ShapeClassifier,
)
from neutronid.core.detector.layout import Channel, Gates
from neutronid.core.errors import FitError, InputError
from neutronid.core.options.run import RunOptions
from neutronid.psd.bands.fit import SHORT_RUN_EVENTS, adapt_bands, refit_bands
from neutronid.psd.bands.probability import neutron_log_odds, probability_of
from neutronid.psd.classifiers.apply import classify, measure_cut_efficiency, profiles_for
from neutronid.psd.classifiers.filter import fit_filter, score_sample, usable_windows
from neutronid.pulses.measuring import Profiles, PulseMeter
from neutronid.reduction.fitting.channel_sample import ChannelSample

Address = tuple[int, int]

_SAME_NOISE = 0.01
"""The relative change of noise that a filter ignores. It is a few errors of a survey."""


def stated_classifiers(options: RunOptions) -> Mapping[Address, Classifier] | None:
    """Return the classifiers by (board, channel) in the file that ``--psd`` names, if any.

    Parameters
    ----------
    options
        What the user has stated about the run.
    """
    if not (path := options.classifier_file):
        return None
    if not path.is_file():
        raise InputError(f"--psd takes {', '.join(METHODS)} or a file; {str(path)!r} is none")
    from neutronid.formats.stored.classifiers import read_classifiers

    return read_classifiers(path)


def with_stated_classifier(
    channel: Channel, stated: Mapping[Address, Classifier] | None
) -> Channel:
    """Return a channel with its stated classifier, and with that one's gates if it has none.

    Parameters
    ----------
    channel
        The channel as it is known before any fit.
    stated
        The result of `stated_classifiers`.
    """
    if stated is None:
        return channel
    if channel.address not in stated:
        raise FitError(f"the file given with --psd has no classifier for {channel.label}")
    classifier, gates = stated[channel.address], channel.gates
    if not (gates or isinstance(classifier, PlainBands)):
        gates = Gates(start_ns=classifier.gate_ns[0], end_ns=classifier.gate_ns[1])
    return channel.model_copy(update={"classifier": classifier, "gates": gates})


def _require_same_pulses(classifier: ShapeClassifier, meter: PulseMeter, file: Path | None) -> None:
    advice = "train one on this set-up, or give --psd filter"
    if abs(classifier.sample_ns / meter.sample_ns - 1) > 1e-3:
        raise InputError(
            f"the classifier was trained at a sample period of {classifier.sample_ns:g} ns, but "
            f"the run has {meter.sample_ns:g} ns; {advice}",
            file,
        )
    if classifier.gate_ns != meter.gates.total_ns:
        raise InputError(
            "the classifier holds for a gate from {:g} to {:g} ns, ".format(*classifier.gate_ns)
            + f"but the run has {meter.gates.start_ns:g} to {meter.gates.end_ns:g} ns; {advice}",
            file,
        )


def chosen_classifier(
    measured: ChannelSample, channel: Channel, options: RunOptions, keep: bool
) -> Classifier | None:
    """Return a channel's classifier, fitted or adapted to this run; None stands for the bands.

    Parameters
    ----------
    measured
        One channel's share of the run's sample.
    channel
        The channel, with its bands fitted.
    options
        What the user has stated about the run.
    keep
        Whether to leave the channel's own classifier as it is, as for a background run.
    """
    own, meter, bands = channel.classifier, measured.meter, channel.bands
    estimator = options.estimator
    # An estimator is never tested for truth: a Pipeline or a forest has a length.
    method = options.psd if isinstance(options.psd, str) and options.psd in METHODS else None
    if estimator is not None:
        method = "external"
    if method == "bands":
        return PlainBands()
    if not meter:
        return _for_list(measured, options)
    if isinstance(own, ShapeClassifier) and (keep or not method):
        gates_ns = meter.gates.total_ns, channel.tail_ns
        is_default = not (options.classifier_file or keep)
        # A filter that was only the default goes with the gates, as the bands do.
        if isinstance(own, Filter) and is_default and (own.gate_ns, own.bands.tail_ns) != gates_ns:
            own = None
        else:
            _require_same_pulses(own, meter, options.classifier_file)
    if not (bands and bands.tail_ns):
        return None
    if isinstance(own, Filter):
        own = _with_run_noise(own, meter)
    if keep or (isinstance(own, PlainBands) and not method):
        return own
    if method and (estimator is not None or method in ESTIMATORS):
        trained = _trained(method if estimator is None else estimator, measured, bands)
        return _with_efficiency(trained, measured, bands)
    if isinstance(own, FeatureClassifier) and not method:
        return _with_efficiency(own, measured, bands)
    if isinstance(own, Filter) and not method:
        is_stated = bool(options.classifier_file)
        return _adapted(own, measured, bands, is_stated) or _default(measured, bands)
    return _default(measured, bands)


def _with_run_noise(own: Filter, meter: PulseMeter) -> Filter:
    """Noise that has grown since the filter was fitted would pass for a neutron's late light."""
    stored, found = own.noise_adc, meter.run_noise_adc
    has_changed = stored and found and abs(found / stored - 1) > _SAME_NOISE
    return own.model_copy(update={"noise_adc": found}) if has_changed else own


def _for_list(measured: ChannelSample, options: RunOptions) -> Classifier | None:
    """Our own events hold what a classifier made of them. Other lists have only the bands."""
    made_by = measured.run.detector and measured.run.detector.channel_at(measured.stated.address)
    made_with = made_by.classifier if made_by else None
    if options.psd is None:
        return made_with if made_with == measured.stated.classifier else None
    if made_with and made_with.method == options.psd:
        return made_with
    raise InputError(
        f"--psd {options.stated()['psd']} needs waveforms, and this is a list; give --psd bands"
    )


def _default(measured: ChannelSample, bands: Bands) -> Filter | None:
    assert measured.meter and measured.profiles
    return fit_filter(measured.meter, measured.profiles, bands)


def _profiles(classifier: Classifier, measured: ChannelSample, bands: Bands) -> Profiles:
    assert measured.meter and bands.tail_ns
    profiles = profiles_for(classifier, measured.meter, measured.waveforms, bands.tail_ns)
    return measured.without_pulsers(profiles)


def _adapted(own: Filter, measured: ChannelSample, bands: Bands, is_stated: bool) -> Filter | None:
    """The same weights, with the bands of their score as this run fills them."""
    profiles = _profiles(own, measured, bands)
    scores = score_sample(own, profiles)
    # With shorter records or more pile-up than it was fitted to, its bands would be too narrow.
    lacks_late_light = len(usable_windows(profiles)) < len(profiles.late_ns) - 1
    can_refit = bands.gamma and bands.neutron and len(scores.size) >= SHORT_RUN_EVENTS
    adapted = None if lacks_late_light and can_refit else adapt_bands(own.bands, scores)
    if not adapted and is_stated:
        if not (bands.gamma and bands.neutron):
            raise FitError(
                "the filter given with --psd does not match this run, whose one band cannot "
                "adjust it; the gain may have changed"
            )
        adapted = refit_bands(bands, scores)
    return own.model_copy(update={"bands": adapted}) if adapted else None


def _trained(method: str | Estimator, measured: ChannelSample, bands: Bands) -> FeatureClassifier:
    """Train on the run's own kSigma labels, unless the estimator is fitted already."""
    from neutronid.psd.classifiers.ksigma import fit_cubics, k_sigma_labels
    from neutronid.psd.classifiers.training import Recipe, as_classifier, is_fitted, train

    meter = measured.meter
    assert meter and bands.tail_ns
    if not isinstance(method, str) and is_fitted(method):
        return as_classifier(method, meter)
    profiles = meter.profiles(measured.waveforms, bands.tail_ns, meter.windows_ns)
    psd = profiles.psd(bands.tail_ns)
    good = np.isfinite(neutron_log_odds(bands, profiles.charge, psd, profiles.flags)[0])
    profiles = profiles.select(good)
    labels = k_sigma_labels(fit_cubics(bands, profiles.charge), profiles.charge, psd[good])
    return train(method, meter, profiles, labels, Recipe())[0]


def _with_efficiency(
    trained: FeatureClassifier, measured: ChannelSample, bands: Bands
) -> FeatureClassifier:
    """Measure what its cut does on this run, by the default's probabilities for each event."""
    assert bands.tail_ns and measured.profiles
    profiles = _profiles(trained, measured, bands)
    log_odds, flags = neutron_log_odds(
        bands, profiles.charge, profiles.psd(bands.tail_ns), profiles.flags
    )
    if default := _default(measured, bands):
        log_odds, _ = classify(default, measured.profiles, flags)
    good = np.isfinite(log_odds)
    p_neutron = probability_of(log_odds[good]).astype(np.float64)
    passes = classify(trained, profiles, flags)[0][good] >= 0
    weights = np.array([1 - p_neutron, p_neutron])
    passing, is_external = trained.passing, isinstance(trained, External)
    if good.any():
        charge = profiles.charge[good]
        passing = measure_cut_efficiency(charge, passes, weights, passing, is_external)
    update: dict[str, object] = {"passing": passing}
    if isinstance(trained, External):
        if not any(passing.neutrons):
            raise FitError(
                f"the acceptance of the {trained.name} is zero or unknown: the run has too few "
                "neutrons that it accepts. Reduce a run with more neutrons first, and give that "
                "result as detector= in place of psd="
            )
        update["fit_id"] = uuid4().hex
    elif isinstance(trained.model, Network):
        # Thousands of numbers that classifying does not need stay out of the detector file.
        update["model"] = trained.model.model_copy(update={"covariance": None})
    return trained.model_copy(update=update)
