"""Training any estimator, built in or the user's own, on labelled pulses."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any
from uuid import uuid4

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.core.detector.classifiers import (
    ESTIMATORS,
    VARIABLES,
    CutEfficiency,
    Estimator,
    External,
    FeatureClassifier,
    SvmModel,
    Trained,
)
from neutronid.core.errors import FitError
from neutronid.psd.classifiers.apply import measure_cut_efficiency, response
from neutronid.psd.classifiers.network import EPOCHS, stock_layers
from neutronid.psd.classifiers.svm import GAMMA
from neutronid.psd.evaluation.metrics import roc
from neutronid.psd.results import Trial
from neutronid.pulses.measuring import Profiles, PulseMeter

EVENTS_A_CLASS = 20_000
"""The most events of each particle to train on. It is a judgement against training time."""
FEWEST_A_CLASS = 50
"""The fewest events of each particle to train on. It is a judgement."""
_WORTHWHILE_AREA = 0.0025
"""A smaller gain in the area under the ROC curve is not worth the risk of over-fitting. The
value is a judgement."""
_UNMEASURED = CutEfficiency(knots=(1.0,), neutrons=(0.0,), gammas=(0.0,))
"""A cut has no acceptance until that has been measured on a run."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The settings of training. One that is None is as in arXiv:2506.13802, or else is tuned."""

    layers: tuple[int, ...] | None = None
    epochs: int | None = None
    gamma: float | None = None
    tune: bool = False
    seed: int = 0

    def candidates(self, method: str) -> dict[str, Estimator]:
        """Return the unfitted estimators to try, by a description, with the plainest first.

        Parameters
        ----------
        method
            A key of `ESTIMATORS`.
        """
        tried, build = None if self.tune else 1, resolve_name(ESTIMATORS[method][1])
        if method == "svm":
            gammas = [self.gamma] if self.gamma else [GAMMA, 0.05, 1.0][:tried]
            return {f"gamma {gamma:g}": build(gamma) for gamma in gammas}
        if method != "mlp":
            return {method: build()}
        stock = stock_layers(len(VARIABLES))
        layers = (
            [self.layers] if self.layers else [stock, stock[:1], stock[:2], (12, 12, 8)][:tried]
        )
        epochs = [self.epochs] if self.epochs else [EPOCHS, EPOCHS // 4, 2 * EPOCHS][:tried]
        pairs = [(each, epochs[0]) for each in layers] + [(layers[0], each) for each in epochs[1:]]
        return {
            f"layers {', '.join(map(str, hidden))}; {steps} epochs": build(hidden, steps, self.seed)
            for hidden, steps in pairs
        }


def training_rows(labels: Floats, seed: int) -> tuple[Ints, Ints]:
    """Return a random choice of the rows of gammas and of neutrons that have positive weight.

    Parameters
    ----------
    labels
        Each event's weight as a gamma and as a neutron, in the shape (2, events).
    seed
        The seed of the random numbers.
    """
    rng = np.random.default_rng(seed)
    gammas, neutrons = (
        rng.permutation(np.flatnonzero(each > 0))[:EVENTS_A_CLASS] for each in labels
    )
    if min(len(gammas), len(neutrons)) < FEWEST_A_CLASS:
        raise FitError(
            f"too few events to train on: {len(neutrons):,} are labelled as neutrons and "
            f"{len(gammas):,} as gammas, and {FEWEST_A_CLASS} of each are needed"
        )
    return gammas, neutrons


def is_fitted(estimator: Estimator) -> bool:
    """Return whether an estimator is fitted, by scikit-learn's convention.

    Parameters
    ----------
    estimator
        A scikit-learn estimator, or any object whose ``fit`` sets an attribute that ends in
        ``_``.
    """
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if not hasattr(estimator, "__sklearn_tags__"):
        return any(name.endswith("_") and not name.startswith("__") for name in dir(estimator))
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def as_classifier(estimator: Estimator, meter: PulseMeter) -> External:
    """Return a fitted estimator as a channel's classifier, with its acceptance still unmeasured.

    Parameters
    ----------
    estimator
        The fitted object.
    meter
        How the channel's pulses are measured.
    """
    return External(
        name=type(estimator).__name__,
        fit_id=uuid4().hex,
        sample_ns=meter.sample_ns,
        gate_ns=meter.gates.total_ns,
        windows_ns=meter.windows_ns,
        passing=_UNMEASURED,
    ).holding(estimator)


def train(
    method: str | Estimator, meter: PulseMeter, profiles: Profiles, labels: Floats, recipe: Recipe
) -> tuple[FeatureClassifier, tuple[Trial, ...]]:
    """Train a copy of an estimator on labelled pulses.

    The built-in MLP and SVM are kept as plain numbers, with the cut that maximises S / sqrt(S +
    B). Any other estimator is kept as an object, and cuts at a probability of one half.

    Parameters
    ----------
    method
        A key of `ESTIMATORS`, or an estimator.
    meter
        How the channel's pulses are measured.
    profiles
        The unflagged pulses, with their features.
    labels
        Each event's weight as a gamma and as a neutron, in the shape (2, events).
    recipe
        The settings of a built-in estimator.

    Returns
    -------
    The classifier, and the settings that were tried if there were several.
    """
    variables = profiles.variables
    assert variables is not None
    candidates = recipe.candidates(method) if isinstance(method, str) else {"": method}
    trials = _trials(candidates, variables, labels, recipe.seed) if len(candidates) > 1 else ()
    setting = next((trial.setting for trial in trials if trial.is_chosen), next(iter(candidates)))
    estimator = _fitted_clone(candidates[setting], variables, labels, recipe.seed)
    if not (isinstance(method, str) and hasattr(estimator, "stored_model_")):
        return as_classifier(estimator, meter), trials
    responses = response(estimator.stored_model_, variables)
    cut = roc(responses, labels).cut
    trained = Trained(
        method="svm" if isinstance(estimator.stored_model_, SvmModel) else "mlp",
        sample_ns=meter.sample_ns,
        gate_ns=meter.gates.total_ns,
        windows_ns=meter.windows_ns,
        model=estimator.stored_model_,
        cut=cut,
        slope=estimator.log_odds_slope,
        passing=measure_cut_efficiency(profiles.charge, responses >= cut, labels),
    )
    return trained, trials


def _fitted_clone(estimator: Estimator, variables: Floats, labels: Floats, seed: int) -> Any:
    """Both particles weigh the same in all, for an estimator that takes weights."""
    # Late, since scikit-learn takes longer to import than a short run takes to reduce.
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    chosen, fitted = training_rows(labels, seed), clone(estimator, safe=False)
    weights = [each[rows] / each[rows].sum() for each, rows in zip(labels, chosen, strict=True)]
    rows = np.concatenate(chosen)
    is_neutron = (np.arange(len(rows)) >= len(chosen[0])).astype(np.intp)
    if has_fit_parameter(fitted, "sample_weight"):
        weight = np.concatenate(weights) * len(rows) / 2
        fitted.fit(variables[rows], is_neutron, sample_weight=weight)
    else:
        fitted.fit(variables[rows], is_neutron)
    return fitted


def _trials(
    candidates: dict[str, Estimator], variables: Floats, labels: Floats, seed: int
) -> tuple[Trial, ...]:
    is_kept_back = np.arange(len(variables)) % 4 == 0
    areas = []
    for candidate in candidates.values():
        fitted = _fitted_clone(candidate, variables, labels * ~is_kept_back, seed)
        areas.append(roc(fitted.decision_function(variables), labels * is_kept_back).area)
    best = int(np.argmax(areas)) if max(areas) > areas[0] + _WORTHWHILE_AREA else 0
    return tuple(
        Trial(setting=setting, area=area, is_chosen=index == best)
        for index, (setting, area) in enumerate(zip(candidates, areas, strict=True))
    )
