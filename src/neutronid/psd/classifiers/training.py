"""Training the network and the machine of arXiv:2506.13802 on labelled pulses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.core.detector.classifiers import Machine, Network, Trained
from neutronid.core.errors import FitError, InputError
from neutronid.core.options.run import require_positive
from neutronid.psd.classifiers.apply import measure_passing, response
from neutronid.psd.classifiers.network import EPOCHS, fit_network, stock_layers
from neutronid.psd.classifiers.svm import GAMMA, fit_machine
from neutronid.psd.evaluation.metrics import roc
from neutronid.psd.results import Trial
from neutronid.pulses.measuring import Profiles, PulseMeter

EVENTS_A_CLASS = 20_000
FEWEST_A_CLASS = 50
_MOST_NODES, _MOST_EPOCHS = 64, 10_000
_WORTHWHILE_AREA = 0.0025
"""A smaller gain in the area under the ROC curve is not worth the risk of over-fitting."""
_MARGIN_LOG_ODDS = 2.0
"""A machine gives no probability; an event on its margin is taken to have these log odds."""

Fit = Callable[[Floats, Floats, Floats], Network | Machine]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What is None is as in the paper, or else is tuned."""

    layers: tuple[int, ...] | None = None
    epochs: int | None = None
    gamma: float | None = None
    tune: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        require_positive("gamma", self.gamma)
        if self.layers is not None and not (
            min(self.layers, default=0) > 0 and sum(self.layers) <= _MOST_NODES
        ):
            raise InputError(
                f"--layers needs at least 1 node in each, and at most {_MOST_NODES} in all"
            )
        if self.epochs is not None and not 0 < self.epochs <= _MOST_EPOCHS:
            raise InputError(f"--epochs must be from 1 to {_MOST_EPOCHS:,}, not {self.epochs}")
        if self.seed < 0:
            raise InputError(f"--seed must not be negative, as {self.seed} is")

    def fits(self, method: str) -> dict[str, Fit]:
        """The settings to try by name, the plainest first."""
        tried = None if self.tune else 1
        if method == "svm":
            gammas = [self.gamma] if self.gamma else [GAMMA, 0.05, 1.0][:tried]
            return {f"gamma {gamma:g}": partial(fit_machine, gamma=gamma) for gamma in gammas}
        stock = stock_layers(3)
        layers = (
            [self.layers] if self.layers else [stock, stock[:1], stock[:2], (12, 12, 8)][:tried]
        )
        epochs = [self.epochs] if self.epochs else [EPOCHS, EPOCHS // 4, 2 * EPOCHS][:tried]
        pairs = [(each, epochs[0]) for each in layers] + [(layers[0], each) for each in epochs[1:]]
        return {
            f"layers {', '.join(map(str, hidden))}; {steps} epochs": partial(
                fit_network, hidden=hidden, epochs=steps, seed=self.seed
            )
            for hidden, steps in pairs
        }


def training_rows(labels: Floats, seed: int) -> tuple[Ints, Ints]:
    """A random choice of each particle. Only positive weights can be trained on."""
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


def train(
    method: str,
    meter: PulseMeter,
    profiles: Profiles,
    labels: Floats,
    recipe: Recipe,
) -> tuple[Trained, tuple[Trial, ...]]:
    """``profiles`` are of unflagged events, and ``labels`` their weights (particles, events)."""
    variables, fits = profiles.variables, recipe.fits(method)
    assert variables is not None
    trials = _trials(fits, variables, labels, recipe.seed) if len(fits) > 1 else ()
    setting = next((trial.setting for trial in trials if trial.is_chosen), next(iter(fits)))
    model = _fitted(fits[setting], variables, labels, recipe.seed)
    responses = response(model, variables)
    cut = roc(responses, labels).cut
    trained = Trained(
        method="svm" if isinstance(model, Machine) else "mlp",
        sample_ns=meter.sample_ns,
        gate_ns=meter.gates.total_ns,
        windows_ns=meter.windows_ns,
        model=model,
        cut=cut,
        slope=1.0 if method == "mlp" else _MARGIN_LOG_ODDS,
        passing=measure_passing(profiles.charge, responses >= cut, labels),
    )
    return trained, trials


def _fitted(fit: Fit, variables: Floats, labels: Floats, seed: int) -> Network | Machine:
    """Both particles weigh the same in all."""
    chosen = training_rows(labels, seed)
    weights = [each[rows] / each[rows].sum() for each, rows in zip(labels, chosen, strict=True)]
    rows = np.concatenate(chosen)
    is_neutron = (np.arange(len(rows)) >= len(chosen[0])).astype(np.float64)
    return fit(variables[rows], is_neutron, np.concatenate(weights) * len(rows) / 2)


def _trials(
    fits: dict[str, Fit], variables: Floats, labels: Floats, seed: int
) -> tuple[Trial, ...]:
    is_kept_back = np.arange(len(variables)) % 4 == 0
    areas = []
    for fit in fits.values():
        model = _fitted(fit, variables, labels * ~is_kept_back, seed)
        areas.append(roc(response(model, variables), labels * is_kept_back).area)
    best = int(np.argmax(areas)) if max(areas) > areas[0] + _WORTHWHILE_AREA else 0
    return tuple(
        Trial(setting=setting, area=area, is_chosen=index == best)
        for index, (setting, area) in enumerate(zip(fits, areas, strict=True))
    )
