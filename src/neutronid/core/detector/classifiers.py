"""Fitted classifiers of pulse shapes, as plain numbers."""

from typing import Annotated, Any, Literal, Protocol, Self, TypeAlias

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PrivateAttr, model_validator

from neutronid.core.detector.bands import Bands
from neutronid.core.values import Value

Vector: TypeAlias = tuple[float, ...]
Matrix: TypeAlias = tuple[Vector, ...]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]

VARIABLES = ("Head fraction", "Mean time (ns)", "Kurtosis times variance (ns²)")
"""The features of a pulse that estimators classify by: Eqs. 1 to 3 of arXiv:2506.13802."""

ESTIMATORS = {
    "mlp": ("Bayesian MLP", "neutronid.psd.classifiers.estimators:BayesianMLP"),
    "svm": ("SVM", "neutronid.psd.classifiers.estimators:GaussianSVM"),
}
"""The built-in estimators by their ``--psd`` word: the name in reports, and where the class is.
A line here makes a class known to ``--psd`` and to ``psd evaluate``."""

METHODS = ("bands", "filter", *ESTIMATORS)
"""The words that ``--psd`` takes."""

METHOD_NAMES = {
    "bands": "charge comparison",
    "filter": "filter",
    "external": "scikit-learn classifier",
    **{method: name for method, (name, _) in ESTIMATORS.items()},
}


class Estimator(Protocol):
    """A classifier with scikit-learn's interface, of the features in `VARIABLES`."""

    def fit(self, features: Any, is_neutron: Any, /) -> Any:
        """Train on labelled pulses.

        Parameters
        ----------
        features, is_neutron
            An array of shape (events, 3), and 1 for each neutron or 0 for each gamma.
        """

    def predict_proba(self, features: Any, /) -> Any:
        """Return the probabilities of a gamma and of a neutron, in the shape (events, 2).

        Parameters
        ----------
        features
            An array of shape (events, 3).
        """


class Fitted(Value):
    """A classifier of pulse shapes, which holds only for its sample period and total gate."""

    sample_ns: PositiveFloat
    gate_ns: tuple[float, float]


class Filter(Fitted):
    """The PSD value, less the part of its noise that the rest of the pulse gives away."""

    method: Literal["filter"] = "filter"
    times_ns: Vector
    rough_ns: tuple[PositiveFloat, PositiveFloat]
    """The tail's roughness is measured from the first on, over steps of the second."""
    knots: tuple[PositiveFloat, ...]
    """Charges. Weights are linear in log charge between them, and flat beyond."""
    weights: Matrix
    """At each knot: of the charge before each time and of the roughness, both over the whole
    charge, of the PSD value, and of 1."""
    bands: Bands
    """Of the weighted sum, with the tail gate of the PSD value in it."""
    late_ns: tuple[PositiveFloat, ...] | None = None
    """The edges of the windows of late light, which may reach past the gate."""
    late_weights: Matrix | None = None
    """They replace `weights` where the record holds those windows and no other pulse. Each row
    goes on with the weights of every window's charge and roughness, over the whole charge."""
    noise_adc: PositiveFloat | None = None
    """The run's noise, which is taken out of each roughness; if None, that of the layout."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if not self.knots or not _has_shape(self.weights, len(self.knots), len(self.times_ns) + 3):
            raise ValueError("each knot needs a weight for each time, and three more")
        if self.late_ns is not None or self.late_weights is not None:
            windows = np.diff(self.late_ns or ())
            shape = len(self.knots), len(self.times_ns) + 3 + 2 * len(windows)
            if not (len(windows) and min(windows) > 0):
                raise ValueError("late_ns needs two or more times that rise")
            if not _has_shape(self.late_weights or (), *shape):
                raise ValueError("late_weights need two more at each knot for each late window")
        if not (self.bands.gamma and self.bands.neutron and self.bands.tail_ns):
            raise ValueError("a filter needs both bands and their tail gate")
        times_ns, (start_ns, end_ns) = (
            (*self.times_ns, *self.rough_ns, *self.bands.tail_ns),
            self.gate_ns,
        )
        if (
            np.any(np.diff(self.knots) <= 0)
            or not start_ns < min(times_ns) <= max(times_ns) <= end_ns
        ):
            raise ValueError("knots must rise, and times lie inside the gate")
        return self

    @property
    def plain_from_charge(self) -> float:
        """The charge from which on the score depends on the PSD value alone; it may be infinite."""
        shape = len(self.times_ns) + 1
        rows = self.weights[-1], (self.late_weights or self.weights)[-1]
        is_plain = not any(any(row[:shape] + row[shape + 2 :]) for row in rows)
        return self.knots[-1] if is_plain else np.inf


class Scaling(Value):
    """The centre and spread that take each feature to standard units."""

    centre: Vector
    spread: tuple[PositiveFloat, ...]


class Network(Value):
    """Hidden layers of tanh, and one output of log odds."""

    scaling: Scaling
    layers: tuple[Matrix, ...]
    """A row for each node: the weight of each input, and then the bias."""
    covariance: Matrix | None = None
    """Of all those numbers in turn, by Laplace's approximation."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        inputs = [len(self.scaling.centre), *map(len, self.layers)]
        shapes = zip(self.layers, inputs[1:], inputs, strict=False)
        if (
            not self.layers
            or inputs[-1] != 1
            or not all(_has_shape(m, n, k + 1) for m, n, k in shapes)
        ):
            raise ValueError("each layer must take the nodes of the last, and end in one node")
        count = sum(len(layer) * len(layer[0]) for layer in self.layers)
        if self.covariance and not _has_shape(self.covariance, count, count):
            raise ValueError("the covariance needs a row and a column for each weight")
        return self


class SvmModel(Value):
    """A sum of Gaussian kernels, ``exp(-gamma * distance**2)``, in standard units."""

    scaling: Scaling
    gamma: PositiveFloat
    centres: Matrix
    coefficients: Vector
    intercept: float

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        shape = len(self.coefficients), len(self.scaling.centre)
        if not self.centres or not _has_shape(self.centres, *shape):
            raise ValueError("each coefficient needs a centre, with a value for each variable")
        return self


class CutEfficiency(Value):
    """The shares of neutrons and of gammas that a cut lets through, against charge."""

    knots: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)]
    neutrons: tuple[Share, ...]
    gammas: tuple[Share, ...]

    @model_validator(mode="after")
    def _one_value_a_knot(self) -> Self:
        if not len(self.knots) == len(self.neutrons) == len(self.gammas):
            raise ValueError("each knot needs a share of neutrons and one of gammas")
        return self


class Trained(Fitted):
    """A network or a support vector machine on `VARIABLES`."""

    method: Literal["mlp", "svm"]
    windows_ns: tuple[PositiveFloat, PositiveFloat, PositiveFloat, PositiveFloat]
    """The end of the head, the start and end of the mean time's window, and the end of all."""
    model: Network | SvmModel
    cut: float
    """The response that counts as a probability of one half."""
    slope: NonNegativeFloat
    """Log odds for each unit of response."""
    passing: CutEfficiency

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        scaling = self.model.scaling
        if not len(scaling.centre) == len(scaling.spread) == len(VARIABLES):
            raise ValueError(f"the model must take {len(VARIABLES)} variables")
        if np.any(np.diff(self.windows_ns) <= 0) or self.windows_ns[-1] > self.gate_ns[1]:
            raise ValueError("the windows must rise, and end inside the gate")
        return self


class External(Fitted):
    """The record of an `Estimator` that has no form in plain numbers.

    The object is held in memory only. Stored events keep the rest, which gives their acceptance.
    """

    method: Literal["external"] = "external"
    name: str
    """The name of its class."""
    fit_id: str
    """A random token. Two objects cannot be compared, so no job resumes another's parts."""
    windows_ns: tuple[PositiveFloat, PositiveFloat, PositiveFloat, PositiveFloat]
    """As in `Trained`."""
    passing: CutEfficiency
    _estimator: Estimator | None = PrivateAttr(default=None)

    @property
    def estimator(self) -> Estimator | None:
        """The fitted object, or None if this record was read from a file."""
        return self._estimator

    def holding(self, estimator: Estimator) -> Self:
        """Return a copy of this record that can classify pulses.

        Parameters
        ----------
        estimator
            The fitted object that the record describes.
        """
        copy = self.model_copy()
        copy._estimator = estimator
        return copy


class PlainBands(Value):
    """The choice of the PSD value alone, so that no filter is fitted."""

    method: Literal["bands"] = "bands"


FeatureClassifier: TypeAlias = Trained | External
"""A classifier of the features in `VARIABLES`."""
ShapeClassifier: TypeAlias = Filter | Trained | External
"""A classifier that needs waveforms."""
Classifier: TypeAlias = Annotated[PlainBands | ShapeClassifier, Field(discriminator="method")]


def _has_shape(matrix: Matrix, rows: int, columns: int) -> bool:
    return len(matrix) == rows and all(len(row) == columns for row in matrix)
