"""The MLP and the SVM as scikit-learn classifiers, for any table of variables."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from neutronid.core.arrays import Array, Floats
from neutronid.core.detector.classifiers import Network, SvmModel
from neutronid.psd.bands.probability import probability_of
from neutronid.psd.classifiers.network import (
    EPOCHS,
    fit_network,
    network_response,
    network_uncertainty,
    stock_layers,
)
from neutronid.psd.classifiers.svm import GAMMA, fit_svm, svm_response

_FLOATS = (np.float32, np.float64)


class _Binary(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Variables are scaled by their medians and quartiles, so they need no scaler in front."""

    log_odds_slope = 1.0
    """The log odds for each unit of `decision_function`."""
    stored_model_: Network | SvmModel
    """The fit as plain numbers. An estimator that has this can be kept in a detector file."""

    def predict(self, X: ArrayLike) -> Array:  # noqa: N803
        """Return each event's likelier class.

        Parameters
        ----------
        X
            The features, in the shape (events, features).
        """
        is_second = self.decision_function(X) > 0
        return np.asarray(self.classes_.take(is_second.view(np.int8)))

    def predict_proba(self, X: ArrayLike) -> Floats:  # noqa: N803
        """Return the probabilities of both classes, in the shape (events, 2).

        Parameters
        ----------
        X
            The features, in the shape (events, features).
        """
        second = probability_of(self.log_odds_slope * self.decision_function(X).astype(np.float64))
        return np.column_stack([1 - second, second])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _examples(
        self, variables: ArrayLike, classes: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Floats, Floats, Floats]:
        table, target = validate_data(self, variables, classes, dtype=_FLOATS)
        check_classification_targets(target)
        if (kind := type_of_target(target, input_name="y")) != "binary":
            raise ValueError(
                f"Only binary classification is supported. The type of the target is {kind}."
            )
        self.classes_, is_second = np.unique(target, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y holds one class, and two are needed")
        weight = np.ones(len(table)) if sample_weight is None else np.asarray(sample_weight, float)
        if weight.shape != (len(table),) or not (weight.min() >= 0 and weight.any()):
            raise ValueError("each row needs a sample weight of 0 or more, and not all may be zero")
        return table, is_second.astype(np.float64), weight

    def _table(self, variables: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, variables, dtype=_FLOATS, reset=False))


class BayesianMLP(_Binary):
    """A tanh network whose Gaussian weight prior is set by the evidence.

    ``layers`` are its hidden nodes: by default N + 4, N + 4 and N + 2 for N features, as in
    arXiv:2506.13802. ``epochs`` is the number of BFGS steps, and ``random_state`` seeds the
    first weights.
    """

    def __init__(
        self, layers: Sequence[int] | None = None, epochs: int = EPOCHS, random_state: int = 0
    ) -> None:
        self.layers, self.epochs, self.random_state = layers, epochs, random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:  # noqa: N803
        """Train the network, and return it.

        Parameters
        ----------
        X
            The features, in the shape (events, features).
        y
            Each event's class. There must be two classes.
        sample_weight
            Each event's weight in the loss; by default 1.
        """
        table, is_second, weight = self._examples(X, y, sample_weight)
        hidden = stock_layers(table.shape[1]) if self.layers is None else self.layers
        self.network_ = self.stored_model_ = fit_network(
            table, is_second, weight, hidden, self.epochs, self.random_state
        )
        return self

    def decision_function(self, X: ArrayLike) -> Floats:  # noqa: N803
        """Return each event's log odds of the second class.

        Parameters
        ----------
        X
            The features, in the shape (events, features).
        """
        table = self._table(X)
        return network_response(self.network_, table)

    def decision_std(self, X: ArrayLike) -> Floats:  # noqa: N803
        """Return the standard deviation of each event's log odds over the weights' posterior.

        Parameters
        ----------
        X
            The features, in the shape (events, features).
        """
        table = self._table(X)
        return network_uncertainty(self.network_, table)


class GaussianSVM(_Binary):
    """A support vector machine with the kernel ``exp(-gamma * distance**2)`` in standard units."""

    log_odds_slope = 2.0
    """An SVM gives no probability. As a judgement, an event on its margin gets 0.88."""

    def __init__(self, gamma: float = GAMMA, C: float = 1.0) -> None:  # noqa: N803
        self.gamma, self.C = gamma, C

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:  # noqa: N803
        """Train the SVM, and return it.

        Parameters
        ----------
        X
            The features, in the shape (events, features).
        y
            Each event's class. There must be two classes.
        sample_weight
            Each event's weight in the loss; by default 1.
        """
        table, is_second, weight = self._examples(X, y, sample_weight)
        self.machine_ = self.stored_model_ = fit_svm(table, is_second, self.C * weight, self.gamma)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:  # noqa: N803
        """Return each event's signed distance from the boundary, in margins.

        Parameters
        ----------
        X
            The features, in the shape (events, features).
        """
        table = self._table(X)
        return svm_response(self.machine_, table)
