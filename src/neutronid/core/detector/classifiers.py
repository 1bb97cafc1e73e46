"""Fitted classifiers of pulse shapes, as plain numbers."""

from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from neutronid.core.detector.bands import Bands
from neutronid.core.values import Value

Vector: TypeAlias = tuple[float, ...]
Matrix: TypeAlias = tuple[Vector, ...]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]

VARIABLES = ("Head fraction", "Mean time (ns)", "Kurtosis times variance (ns²)")
"""Eqs. 1 to 3 of arXiv:2506.13802."""


METHOD_NAMES = {
    "bands": "charge comparison",
    "filter": "filter",
    "mlp": "Bayesian MLP",
    "svm": "SVM",
}


class Fitted(Value):
    """Pulse shapes hold only for the sampling and the total gate that they were measured with."""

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

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if not self.knots or not _has_shape(self.weights, len(self.knots), len(self.times_ns) + 3):
            raise ValueError("each knot needs a weight for each time, and three more")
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


class Scaling(Value):
    """Takes each variable to standard units."""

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


class Machine(Value):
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


class Passing(Value):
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
    model: Network | Machine
    cut: float
    """The response that counts as a probability of one half."""
    slope: NonNegativeFloat
    """Log odds for each unit of response."""
    passing: Passing

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        scaling = self.model.scaling
        if not len(scaling.centre) == len(scaling.spread) == len(VARIABLES):
            raise ValueError(f"the model must take {len(VARIABLES)} variables")
        if np.any(np.diff(self.windows_ns) <= 0) or self.windows_ns[-1] > self.gate_ns[1]:
            raise ValueError("the windows must rise, and end inside the gate")
        return self


class PlainBands(Value):
    """The choice of the PSD value alone, so that no filter is fitted."""

    method: Literal["bands"] = "bands"


Classifier: TypeAlias = Annotated[PlainBands | Filter | Trained, Field(discriminator="method")]


def _has_shape(matrix: Matrix, rows: int, columns: int) -> bool:
    return len(matrix) == rows and all(len(row) == columns for row in matrix)
