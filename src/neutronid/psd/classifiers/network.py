"""A multilayer perceptron with a Gaussian prior on its weights.

The prior's strength is the one of greatest evidence, and the posterior is Laplace's approximation
(MacKay, Neural Computation 4 (1992) 720). Arrays hold events in columns, so that loops run along
them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.core.detector.classifiers import Network
from neutronid.psd.classifiers.scaling import fit_scaling, standardised
from neutronid.runtime.compiled import inlined, vectorised

EPOCHS = 200
"""That of arXiv:2506.13802."""
_PRIOR_UPDATES = 4
"""How often the prior's strength is estimated again. It is a judgement against training time."""
_BLOCK_EVENTS = 4096
"""Their activations stay in the cache."""
_LANES = 256


@dataclass(frozen=True, eq=False)
class _Net:
    """A network as the kernels take it. Its nodes count from the inputs to the output."""

    widths: Ints
    weights: Floats
    """float32, in the order of `Network.layers`."""

    @classmethod
    def of(cls, network: Network) -> "_Net":
        widths = np.array([len(network.scaling.centre), *map(len, network.layers)])
        return cls(widths, np.concatenate([np.ravel(each) for each in network.layers], dtype="f4"))

    def room(self, events: int) -> Floats:
        """For a number at each node: (groups of events, nodes, `_LANES`)."""
        size = -(-events // _LANES) * self.widths.sum() * _LANES
        spare = np.zeros(size + 16, np.float32)
        # From the start of a cache line: SIMD loads that straddle two take half as long again.
        return spare[-spare.ctypes.data % 64 // 4 :][:size].reshape(-1, self.widths.sum(), _LANES)

    def odds(self, inputs: Floats, values: Floats) -> Floats:
        odds = np.empty(inputs.shape[1], np.float32)
        _forward(self.weights, self.widths, inputs, values, odds)
        return odds

    def jacobian(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The log odds, and their derivatives (weights, events)."""
        values, slopes = self.room(events := inputs.shape[1]), self.room(events)
        odds, ones = self.odds(inputs, values), np.ones(events, np.float32)
        _backward(self.weights, self.widths, values, ones, slopes, np.zeros(len(self.weights)))
        taken, given = (
            np.split(np.hstack(list(each))[:, :events], self.widths.cumsum()[:-1])
            for each in (values, slopes)
        )
        parts = (s[:, None] * np.vstack([v, ones]) for v, s in zip(taken, given[1:], strict=False))
        return odds, np.vstack([part.reshape(-1, events) for part in parts])


def stock_layers(variables: int) -> tuple[int, ...]:
    """Return the hidden nodes of each layer, as in arXiv:2506.13802.

    Parameters
    ----------
    variables
        The number of features.
    """
    return variables + 4, variables + 4, variables + 2


def fit_network(
    variables: Floats,
    is_neutron: Floats,
    weight: Floats,
    hidden: Sequence[int],
    epochs: int = EPOCHS,
    seed: int = 0,
) -> Network:
    """Train a network by minimising the cross-entropy under a Gaussian prior on its weights.

    Parameters
    ----------
    variables
        The features, in the shape (events, features).
    is_neutron
        1 for each neutron and 0 for each gamma.
    weight
        Each event's weight in the loss.
    hidden
        The nodes of each hidden layer.
    epochs
        The number of BFGS steps, each on all events.
    seed
        The seed of the random numbers.
    """
    from scipy.optimize import minimize

    scaling = fit_scaling(variables)
    widths = np.array([variables.shape[1], *hidden, 1])
    shapes = [(nodes, inputs + 1) for inputs, nodes in pairwise(widths.tolist())]
    blocks = [
        (standardised(scaling, variables[rows]), *np.array([is_neutron[rows], weight[rows]], "f4"))
        for rows in _blocks(len(variables))
    ]
    rng = np.random.default_rng(seed)
    weights = np.concatenate([rng.normal(0, shape[1] ** -0.5, shape).ravel() for shape in shapes])
    precision = 1.0
    covariance = _posterior(_curvature(weights, widths, blocks), precision)[0]
    for steps in np.diff(np.linspace(0, epochs, _PRIOR_UPDATES + 1).astype(int)):
        options = {"maxiter": int(steps), "hess_inv0": covariance, "gtol": 1e-3}
        arguments = widths, blocks, precision
        weights = minimize(_cost, weights, arguments, "BFGS", jac=True, options=options).x  # type: ignore[call-overload]
        curvature = _curvature(weights, widths, blocks)
        determined = _posterior(curvature, precision)[1]
        precision = float(np.clip(determined / (weights @ weights + 1e-9), 1e-3, 10))
        covariance = _posterior(curvature, precision)[0]
    parts = np.split(weights.astype(np.float32), np.cumsum([n * k for n, k in shapes])[:-1])
    layers = [part.reshape(shape).tolist() for part, shape in zip(parts, shapes, strict=True)]
    return Network.model_validate(
        {"scaling": scaling, "layers": layers, "covariance": covariance.tolist()}
    )


def network_response(network: Network, variables: Floats) -> Floats:
    """Return each event's log odds at the most probable weights.

    Parameters
    ----------
    network
        The fitted network.
    variables
        The features, in the shape (events, features).
    """
    net, response = _Net.of(network), np.empty(len(variables), np.float32)
    values = net.room(_LANES)
    for rows in _blocks(len(variables), 4 * _BLOCK_EVENTS):
        response[rows] = net.odds(standardised(network.scaling, variables[rows]), values)
    return response


def network_uncertainty(network: Network, variables: Floats) -> Floats:
    """Return the standard deviation of each event's log odds over the posterior.

    It is sqrt(g' C g), for the gradient g by the weights and their covariance C.

    Parameters
    ----------
    network
        The fitted network.
    variables
        The features, in the shape (events, features).
    """
    net, covariance = _Net.of(network), np.array(network.covariance)
    variance = np.empty(len(variables))
    for rows in _blocks(len(variables)):
        _, slopes = net.jacobian(standardised(network.scaling, variables[rows]))
        variance[rows] = np.einsum("we,we->e", covariance @ slopes, slopes)
    return np.sqrt(np.maximum(variance, 0))


def importances(network: Network, level: Floats) -> Floats:
    """Return each feature's share of the importance, by Eq. 5 of arXiv:2506.13802.

    Parameters
    ----------
    network
        The fitted network.
    level
        What stands for each feature's mean in that equation.
    """
    weights = np.array(network.layers[0])[:, :-1] / network.scaling.spread
    importance = level**2 * (weights**2).sum(axis=0)
    return np.asarray(importance / max(importance.sum(), 1e-300))


def _blocks(events: int, size: int = _BLOCK_EVENTS) -> list[slice]:
    return [slice(start, start + size) for start in range(0, events, size)]


@vectorised
def _forward(weights: Floats, widths: Ints, inputs: Floats, values: Floats, odds: Floats) -> None:
    """Each node's value and each event's output. With room for one group, all reuse it."""
    for start in range(0, len(odds), _LANES):
        value, events = values[start // _LANES % len(values)], min(_LANES, len(odds) - start)
        for node in range(widths[0]):
            for lane in range(events):
                value[node, lane] = inputs[node, np.uint64(start + lane)]
        at = first = 0
        for depth in range(1, len(widths)):
            sources = widths[depth - 1]
            for node in range(first + sources, first + sources + widths[depth]):
                given, bias = value[node], weights[at + sources]
                for lane in range(_LANES):
                    given[lane] = bias
                for source in range(sources):
                    taken, weight = value[first + source], weights[at + source]
                    for lane in range(_LANES):
                        given[lane] += weight * taken[lane]
                if depth < len(widths) - 1:
                    for lane in range(_LANES):
                        given[lane] = _tanh(given[lane])
                at += sources + 1
            first += sources
        for lane in range(events):
            odds[np.uint64(start + lane)] = value[first, lane]


@vectorised
def _backward(
    weights: Floats, widths: Ints, values: Floats, by_odds: Floats, slopes: Floats, gradient: Floats
) -> None:
    """From a derivative by each event's output to that by each node's sum, in ``slopes``, and by
    each weight, which is added to ``gradient``."""
    for start in range(0, len(by_odds), _LANES):
        value, slope = values[start // _LANES], slopes[start // _LANES % len(slopes)]
        for node in range(len(slope)):
            for lane in range(_LANES):
                slope[node, lane] = 0
        at, first = len(weights), len(slope) - 1
        for lane in range(min(_LANES, len(by_odds) - start)):
            slope[first, lane] = by_odds[np.uint64(start + lane)]
        for depth in range(len(widths) - 1, 0, -1):
            sources = widths[depth - 1]
            for node in range(first + widths[depth] - 1, first - 1, -1):
                at -= sources + 1
                own, total = slope[node], np.float32(0)
                for lane in range(_LANES):
                    if depth < len(widths) - 1:
                        own[lane] *= np.float32(1) - value[node, lane] * value[node, lane]
                    total += own[lane]
                gradient[at + sources] += total
                for source in range(sources):
                    taken, passed = value[first - sources + source], slope[first - sources + source]
                    weight, total = weights[at + source], np.float32(0)
                    for lane in range(_LANES):
                        total += own[lane] * taken[lane]
                        passed[lane] += weight * own[lane]
                    gradient[at + source] += total
            first -= sources


@inlined
def _tanh(value: np.float32) -> np.float32:
    """Lambert's continued fraction, within 1e-4. Unlike the library's, it runs in SIMD lanes."""
    x = min(max(value, np.float32(-4.97)), np.float32(4.97))
    square, constant = x * x, np.float32(135135)
    above = constant + square * (np.float32(17325) + square * (np.float32(378) + square))
    below = np.float32(62370) + square * (np.float32(3150) + square * np.float32(28))
    return x * above / (constant + square * below)


def _cost(
    weights: Floats, widths: Ints, blocks: list[tuple[Floats, ...]], precision: float
) -> tuple[float, Floats]:
    """Minus the log posterior, and its gradient."""
    net = _Net(widths, weights.astype(np.float32))
    values, slopes = net.room(_BLOCK_EVENTS), net.room(_LANES)
    cost, gradient = precision * float(weights @ weights) / 2, precision * weights
    for inputs, label, weight in blocks:
        odds = net.odds(inputs, values)
        softplus = np.maximum(odds, 0) + np.log(1 + np.exp(-np.minimum(np.abs(odds), 50)))
        cost += float((weight * (softplus - label * odds)).sum(dtype=np.float64))
        by_odds = weight * (np.tanh(odds / 2) / 2 + 0.5 - label)
        _backward(net.weights, widths, values, by_odds, slopes, gradient)
    return cost, gradient


def _curvature(weights: Floats, widths: Ints, blocks: list[tuple[Floats, ...]]) -> Floats:
    """Of the likelihood, in the Gauss-Newton form, which is never negative."""
    net, parts = _Net(widths, weights.astype(np.float32)), []
    for inputs, _, weight in blocks:
        odds, slopes = net.jacobian(inputs)
        slopes *= np.sqrt(weight * (1 - np.tanh(odds / 2) ** 2) / 4)
        parts.append(slopes @ slopes.T)
    return np.asarray(np.sum(parts, axis=0, dtype=np.float64))


def _posterior(curvature: Floats, precision: float) -> tuple[Floats, float]:
    """The covariance, and how many weights the data determine."""
    strengths, axes = np.linalg.eigh(curvature)
    strengths = np.maximum(strengths, 0)
    covariance = (axes / (strengths + precision)) @ axes.T
    return (covariance + covariance.T) / 2, float((strengths / (strengths + precision)).sum())
