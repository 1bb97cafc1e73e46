"""Any fitted classifier on measured pulses, and what its cut does."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.detector.bands import Bands, CutQuality
from neutronid.core.detector.calibration import FWHM_PER_SIGMA
from neutronid.core.detector.classifiers import (
    VARIABLES,
    Classifier,
    CutEfficiency,
    External,
    FeatureClassifier,
    Filter,
    Network,
    ShapeClassifier,
    SvmModel,
)
from neutronid.core.errors import InputError
from neutronid.core.events import Waveforms
from neutronid.psd.bands.fit import rounded
from neutronid.psd.bands.probability import cut_quality, neutron_log_odds
from neutronid.psd.classifiers.filter import filter_score
from neutronid.psd.classifiers.network import network_response
from neutronid.psd.classifiers.svm import svm_response
from neutronid.pulses.measuring import Profiles, PulseMeter

_KNOTS = 48
"""The charges at which a cut's efficiency is stored. Over a range of 300 they are 13 % apart."""
_FULL_ACCEPTANCE = 0.99
"""What the midway cut accepts at a figure of merit of 1, so that this merit needs 1 % leakage."""
_EVENTS_A_GROUP = 100
_FEWEST_EVENTS = 30
"""The fewest events that measure a share, to about 0.1. This and the groups' size are judgements
that balance counting error against resolution in charge."""


def profiles_for(
    classifier: Classifier | None,
    meter: PulseMeter,
    batches: Sequence[Waveforms],
    tail_ns: tuple[float, float],
    only_to_classify: bool = False,
) -> Profiles:
    """Measure waveforms in one pass, for the PSD value and whatever the classifier needs.

    Parameters
    ----------
    classifier
        The channel's fitted classifier.
    meter
        How the channel's pulses are measured.
    batches
        The channel's waveforms.
    tail_ns
        The start and end of the tail gate, in ns from the half height of the leading edge.
    only_to_classify
        Whether to leave out what the classifier gives no weight, which saves time.
    """
    if isinstance(classifier, Filter):
        own_tail_ns = classifier.bands.tail_ns or ()
        times_ns = *tail_ns, *own_tail_ns, *classifier.times_ns
        meter = replace(meter, run_noise_adc=classifier.noise_adc)
        plain = classifier.plain_from_charge if only_to_classify else np.inf, tail_ns + own_tail_ns
        late_ns = classifier.late_ns or ()
        return meter.profiles(batches, times_ns, (), classifier.rough_ns, late_ns, plain)
    windows_ns = classifier.windows_ns if isinstance(classifier, FeatureClassifier) else ()
    return meter.profiles(batches, tail_ns, windows_ns)


def response(model: Network | SvmModel, variables: Floats) -> Floats:
    """Return each event's raw output: log odds from a network, or margins from an SVM.

    Parameters
    ----------
    model
        The fitted model.
    variables
        The features, in the shape (events, features).
    """
    if isinstance(model, Network):
        return network_response(model, variables)
    return svm_response(model, variables)


def classify(classifier: ShapeClassifier, profiles: Profiles, flags: Ints) -> tuple[Floats, Ints]:
    """Return each event's log odds of being a neutron, and its flags with any that are new.

    The log odds are NaN for flagged events.

    Parameters
    ----------
    classifier
        The channel's fitted classifier.
    profiles
        The pulses, as `profiles_for` measures them.
    flags
        Each event's `Flag` bits.
    """
    if isinstance(classifier, Filter):
        score = filter_score(classifier, profiles)
        return neutron_log_odds(classifier.bands, profiles.charge, score, flags)
    assert profiles.variables is not None
    if isinstance(classifier, External):
        log_odds = np.full(len(flags), np.nan, np.float32)
        if (good := flags == 0).any():
            log_odds[good] = _external_log_odds(classifier, profiles.variables[good])
        return log_odds, flags
    margin = response(classifier.model, profiles.variables) - np.float32(classifier.cut)
    return np.where(flags, np.float32(np.nan), margin * np.float32(classifier.slope)), flags


def _external_log_odds(classifier: External, variables: Floats) -> Floats:
    if (estimator := classifier.estimator) is None:
        raise InputError(
            f"the detector was made with a {classifier.name}, which no file can hold, so it cannot "
            "classify more waveforms; reduce every run with that object as psd="
        )
    if (count := getattr(estimator, "n_features_in_", len(VARIABLES))) != len(VARIABLES):
        raise InputError(
            f"the {classifier.name} was fitted to {count} features, but a pulse has "
            f"{len(VARIABLES)}; train it on those of neutronid.psd_features"
        )
    classes = list(getattr(estimator, "classes_", (0, 1)))
    shares = np.asarray(estimator.predict_proba(variables), np.float64)
    is_binary = classes in ([0, 1], ["gamma", "neutron"]) and shares.shape == (len(variables), 2)
    if not (is_binary and np.all(np.abs(shares - 0.5) <= 0.5 + 1e-6)):
        raise InputError(
            f"predict_proba of the {classifier.name} must give two probabilities for each pulse: "
            "of a gamma (class 0) and of a neutron (class 1)"
        )
    neutron = shares[:, 1].clip(1e-15, 1 - 1e-15)
    return np.asarray(np.log(neutron / (1 - neutron)))


def measure_cut_efficiency(
    charge: Floats,
    passes: Bools,
    weights: Floats,
    known: CutEfficiency | None = None,
    may_be_steep: bool = False,
) -> CutEfficiency:
    """Return the shares of gammas and of neutrons that pass a cut, against charge.

    Parameters
    ----------
    charge
        Each event's charge, in ADC units.
    passes
        Which events the cut calls neutrons.
    weights
        Each event's weight as a gamma and as a neutron, in the shape (2, events).
    known
        What to assume for a particle that is too rare to measure.
    may_be_steep
        Whether the cut is of unknown form, so that it must be followed closely where events are
        few.
    """
    order = np.argsort(charge)
    log_charge, passes = np.log(charge[order], dtype=np.float64), passes[order]
    knots = np.exp(np.linspace(np.quantile(log_charge, 0.001), log_charge[-1], _KNOTS))
    curves = []
    for particle, weight in enumerate(weights[:, order]):
        if known and weight.sum() < _FEWEST_EVENTS:
            curves.append(_at(known, (known.gammas, known.neutrons)[particle], knots))
            continue
        present = np.maximum(weight, 0)
        if may_be_steep:
            group = _narrow_groups(np.searchsorted(np.log(knots[:-1]), log_charge), present)
        else:
            groups = np.clip(present.sum() // _EVENTS_A_GROUP, 1, _KNOTS)
            group = (present.cumsum() * (groups - 1e-6) / present.sum()).astype(np.intp)
        total, passed, held, moment = (
            np.bincount(group, each)
            for each in (weight, weight * passes, present, present * log_charge)
        )
        filled = held > 0
        share = passed[filled] / np.maximum(total[filled], 1e-9)
        curves.append(np.interp(np.log(knots), moment[filled] / held[filled], share.clip(0, 1)))
    return CutEfficiency(
        knots=rounded(knots), gammas=rounded(curves[0]), neutrons=rounded(curves[1])
    )


def _narrow_groups(interval: Ints, weight: Floats) -> Ints:
    """Return each event's group: its interval of charge, joined to fainter ones until it is full.

    Groups of equal numbers would hide a cut that closes on the few brightest neutrons, which
    are those that tell sources apart.
    """
    groups, group, held = np.zeros(_KNOTS, np.intp), _KNOTS, 0.0
    for index, events in reversed(list(enumerate(np.bincount(interval, weight, _KNOTS)))):
        groups[index], held = group, held + events
        if held >= _FEWEST_EVENTS:
            group, held = group - 1, 0.0
    return groups[interval]


def classifier_quality(
    classifier: Classifier | None, bands: Bands, size: Floats, light_mevee: Floats
) -> CutQuality:
    """Return the acceptance, leakage and figure of merit of the cut that is really made.

    Parameters
    ----------
    classifier
        The channel's fitted classifier.
    bands
        The channel's fitted bands.
    size
        Pulse sizes on the axis of the bands: charge in ADC units, or light in MeVee.
    light_mevee
        The light at each size, in MeVee.
    """
    bands = classifier.bands if isinstance(classifier, Filter) else bands
    quality = cut_quality(bands, size, light_mevee)
    if not isinstance(classifier, FeatureClassifier):
        return quality
    passing = classifier.passing
    gammas, neutrons = (_at(passing, curve, size) for curve in (passing.gammas, passing.neutrons))
    shares = np.array([gammas, neutrons])
    if isinstance(classifier, External):
        quality = replace(quality, band_acceptance=quality.acceptance)
        # A strict cut is no worse for losing both particles alike: only their ratio matters.
        shares *= np.maximum(quality.acceptance / np.maximum(neutrons, 1e-9), 1)
        # Nor is a loose one any better for passing every last neutron along with the gammas.
        shares[1] = np.minimum(shares[1], _FULL_ACCEPTANCE)
    # The figure of merit is that of two Gaussians of which the same shares would pass.
    pulls = np.vectorize(NormalDist().inv_cdf)(shares.clip(1e-9, 1 - 1e-9))
    merit = (pulls[1] - pulls[0]) / (2 * FWHM_PER_SIGMA)
    return replace(
        quality,
        acceptance=neutrons,
        leakage_per_gamma=gammas / np.maximum(1 - gammas, 0.01),
        figure_of_merit=np.minimum(merit, quality.figure_of_merit),
    )


def _at(passing: CutEfficiency, curve: tuple[float, ...], charge: Floats) -> Floats:
    return np.interp(np.log(np.maximum(charge, passing.knots[0])), np.log(passing.knots), curve)
