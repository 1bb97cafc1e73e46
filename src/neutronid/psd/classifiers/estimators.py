"""The network and the machine as scikit-learn classifiers, for any table of variables."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from neutronid.core.arrays import Array, Floats
from neutronid.psd.bands.probability import probability_of
from neutronid.psd.classifiers.network import (
    EPOCHS,
    fit_network,
    network_response,
    network_uncertainty,
    stock_layers,
)
from neutronid.psd.classifiers.svm import GAMMA, fit_machine, machine_response

_FLOATS = (np.float32, np.float64)


class _Binary(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Variables are scaled by their medians and quartiles, so they need no scaler in front."""

    def predict(self, X: ArrayLike) -> Array:  # noqa: N803
        is_second = self.decision_function(X) > 0
        return np.asarray(self.classes_.take(is_second.view(np.int8)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _examples(self, variables: ArrayLike, classes: ArrayLike) -> tuple[Floats, Floats]:
        table, target = validate_data(self, variables, classes, dtype=_FLOATS)
        check_classification_targets(target)
        if (kind := type_of_target(target, input_name="y")) != "binary":
            raise ValueError(
                f"Only binary classification is supported. The type of the target is {kind}."
            )
        self.classes_, is_second = np.unique(target, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y holds one class, and two are needed")
        return table, is_second.astype(np.float64)

    def _table(self, variables: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, variables, dtype=_FLOATS, reset=False))


class BayesianMLP(_Binary):
    """A tanh network whose Gaussian weight prior is set by the evidence.

    ``layers`` are its hidden nodes: by default N + 4, N + 4 and N + 2 for N variables.
    """

    def __init__(
        self, layers: Sequence[int] | None = None, epochs: int = EPOCHS, random_state: int = 0
    ) -> None:
        self.layers, self.epochs, self.random_state = layers, epochs, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:  # noqa: N803
        table, is_second = self._examples(X, y)
        hidden = stock_layers(table.shape[1]) if self.layers is None else self.layers
        weight = np.ones(len(table))
        self.network_ = fit_network(
            table, is_second, weight, hidden, self.epochs, self.random_state
        )
        return self

    def decision_function(self, X: ArrayLike) -> Floats:  # noqa: N803
        """The log odds of the second class."""
        table = self._table(X)
        return network_response(self.network_, table)

    def decision_std(self, X: ArrayLike) -> Floats:  # noqa: N803
        """The standard deviation of each event's log odds, over the posterior of the weights."""
        table = self._table(X)
        return network_uncertainty(self.network_, table)

    def predict_proba(self, X: ArrayLike) -> Floats:  # noqa: N803
        second = probability_of(self.decision_function(X).astype(np.float64))
        return np.column_stack([1 - second, second])


class GaussianSVM(_Binary):
    """A support vector machine with the kernel ``exp(-gamma * distance**2)`` in standard units."""

    def __init__(self, gamma: float = GAMMA, C: float = 1.0) -> None:  # noqa: N803
        self.gamma, self.C = gamma, C

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:  # noqa: N803
        table, is_second = self._examples(X, y)
        self.machine_ = fit_machine(table, is_second, np.full(len(table), self.C), self.gamma)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:  # noqa: N803
        table = self._table(X)
        return machine_response(self.machine_, table)
