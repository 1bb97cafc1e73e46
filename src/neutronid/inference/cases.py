"""A forward model's hypotheses, each as one integral.

A model is a set of families. It is a mixture of cases: which member of each family, whether a
shield stands in the way, and how large the shape error is.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import TypeAlias

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.inference.engine.density import Problem
from neutronid.inference.engine.priors import PAPER_RATE_PER_S, Dispersion, Lomax, Normal, Shares
from neutronid.model.arrays import (
    GAIN_STEPS,
    RESOLUTION_STEPS,
    Background,
    Component,
    ForwardModel,
    Parameter,
    Source,
)

Families: TypeAlias = tuple[str, ...]
Prior: TypeAlias = Normal | Lomax | Shares

_FAULT_CHANCE = 0.08
_FAULT_SIZE = 2.5
"""In the gravest faults: the shape error and the shield, over the largest that are usual."""
_ROUGHNESS = 0.3
"""The least scatter between bins, over the smallest shape error."""
_STANDARD = {positive: Normal(0.0, 1.0, positive) for positive in (False, True)}


@dataclass(frozen=True)
class Condition:
    """The state of the set-up, with its prior probability."""

    chance: float = 1.0
    shielded: bool = False
    shape_size: float = 1.0
    """Over the largest that is tolerated."""
    faulty: bool = False
    shield_size: float = 1.0
    """Over that of a usual shield."""


@dataclass(frozen=True, eq=False)
class SubModel:
    space: "ModelSpace"
    sources: tuple[Source, ...]
    condition: Condition
    log_chance: float
    """Within its model."""

    @cached_property
    def model(self) -> Families:
        return tuple(source.family for source in self.sources)

    @cached_property
    def components(self) -> tuple[Component, ...]:
        return (*self.sources, *self.space.forward.backgrounds)

    @cached_property
    def places(self) -> Ints:
        """Which of the space's nuisances act on it, in the order of the parameters."""
        acting = np.any([self.space.acting_on[each] for each in self.components], axis=0)
        return np.flatnonzero(acting & self.space.states[self.condition].present)

    @property
    def nuisances(self) -> tuple[Parameter, ...]:
        return tuple(self.space.nuisances[place] for place in self.places)

    @cached_property
    def priors(self) -> tuple[Prior, ...]:
        """One for each parameter."""
        of_nuisances = self.space.states[self.condition].priors
        return (*self._count_priors, *(of_nuisances[place] for place in self.places))

    @property
    def _count_priors(self) -> tuple[Prior, ...]:
        return (*self.space.source_priors(self.sources), *self.space.background_priors)

    @cached_property
    def problem(self) -> Problem:
        space, components, places = self.space, self.components, self.places
        state, of_counts, kinds = space.states[self.condition], self._count_priors, space.kinds
        parameters = np.full(len(space.nuisances), -1)
        parameters[places] = np.arange(len(components), len(components) + len(places))
        own_terms = [space.terms[component] for component in components]
        terms = np.concatenate(own_terms)
        terms[:, 0] = np.arange(len(components)).repeat([len(each) for each in own_terms])
        terms[:, 1] = parameters[terms[:, 1]]
        prior = np.concatenate([[each.coefficients for each in of_counts], state.table[places]])
        log_norm = sum(each.log_norm for each in of_counts) + state.log_norms[places].sum()
        positive, outer = (len(components) + places.searchsorted(space.borders)).tolist()
        return Problem(
            shapes=np.array([component.shape for component in components]),
            responses=space.responses,
            response_rows=np.array([space.response_rows.get(c, -1) for c in components], np.int64),
            terms=terms[terms[:, 1] >= 0],
            profiles=space.profiles,
            bin_kinds=space.bin_kinds,
            extra_dispersion=space.forward.extra_dispersion,
            prior=prior.T.copy(),
            dispersion_prior=space.dispersion.coefficients,
            log_prior_norm=float(log_norm + kinds * space.dispersion.log_norm),
            kinds=kinds,
            pooled=0 if space.takes_rate_prior else len(self.sources),
            positive=positive,
            outer=outer,
        )


class _State:
    """The nuisances under one condition."""

    def __init__(self, nuisances: Sequence[Parameter], condition: Condition) -> None:
        absent = {"shield": not condition.shielded, "fault": not condition.faulty}
        sized = {
            "shape": Normal(0.0, condition.shape_size, positive=False),
            "shield": Normal(0.0, condition.shield_size),
        }
        self.present = np.array([not absent.get(each.role) for each in nuisances], bool)
        self.priors = [sized.get(each.role, _STANDARD[each.positive]) for each in nuisances]
        self.table = np.array([prior.coefficients for prior in self.priors]).reshape(-1, 4)
        self.log_norms = np.array([prior.log_norm for prior in self.priors])


class ModelSpace:
    """Every case of a forward model with up to ``max_sources`` families."""

    def __init__(
        self, forward: ForwardModel, max_sources: int, dispersion: Dispersion | None = None
    ) -> None:
        self.forward = forward
        self.is_exact = forward.shape_error is None
        self.takes_rate_prior = self.is_exact and all(s.counts_per_rate for s in forward.sources)
        self.dispersion = dispersion or _dispersion_prior(forward)
        self.nuisances = sorted(
            forward.parameters, key=lambda n: (not n.positive, n.role == "shape")
        )
        self.kinds = len(forward.kinds)
        self.borders = np.array(
            [
                sum(n.positive for n in self.nuisances),
                sum(n.role != "shape" for n in self.nuisances),
            ]
        )
        self.states = {
            each: _State(self.nuisances, each) for each in (Condition(), *self._conditions)
        }
        components = (*forward.sources, *forward.backgrounds)
        rows: dict[Component, list[tuple[int, ...]]] = {component: [] for component in components}
        terms = [(k, term) for k, nuisance in enumerate(self.nuisances) for term in nuisance.terms]
        for row, (place, term) in enumerate(terms):
            rows[term.component].append((0, place, term.effect, row))
        self.profiles = np.array([t.profile for _, t in terms], float).reshape(
            -1, len(forward.counts)
        )
        self.terms = {c: np.array(own, np.int64).reshape(-1, 4) for c, own in rows.items()}
        self.acting_on = {
            c: np.bincount(own[:, 1], minlength=len(self.nuisances)) > 0
            for c, own in self.terms.items()
        }
        self.background_priors = tuple(map(_background_prior, forward.backgrounds))
        moving = [component for component in components if component.response is not None]
        self.response_rows = {component: row for row, component in enumerate(moving)}
        self.responses: Floats = np.array([c.response for c in moving], float).reshape(
            -1, len(forward.counts), len(RESOLUTION_STEPS), len(GAIN_STEPS)
        )
        self.bin_kinds = np.zeros(len(forward.counts), np.int64)
        for observable, bins in forward.layout.items():
            self.bin_kinds[bins] = forward.kinds.index(observable.kind)
        self.cases = {
            model: tuple(self._cases(model))
            for size in range(1 if self.is_exact else 0, max_sources + 1)
            for model in combinations(forward.families, size)
        }

    def log_priors(self, exponent: float) -> Floats:
        """Of each model in turn: ``2 ** (exponent * sources)``, and less for rare families."""
        rarity = {source.family: math.log(source.commonness) for source in self.forward.sources}
        each = exponent * math.log(2)
        log_weights = np.array(
            [sum(each + rarity[f] for f in model) for model in self.cases], float
        )
        return np.asarray(log_weights - np.logaddexp.reduce(log_weights))

    def source_priors(self, sources: tuple[Source, ...]) -> list[Prior]:
        if not self.takes_rate_prior:
            return [Shares(len(sources))] * len(sources)
        counts = [PAPER_RATE_PER_S * (source.counts_per_rate or 0.0) for source in sources]
        return [Normal(mean, mean) for mean in counts]

    def _cases(self, model: Families) -> Iterator[SubModel]:
        members = [[s for s in self.forward.sources if s.family == family] for family in model]
        log_choices = sum(math.log(len(family)) for family in members)
        for sources in product(*members):
            for condition in self._conditions if model else (Condition(),):
                yield SubModel(self, sources, condition, math.log(condition.chance) - log_choices)

    @cached_property
    def _conditions(self) -> tuple[Condition, ...]:
        """The most forgiving comes first among the faulty, and among the sound."""
        if self.forward.shape_error is None:
            return (Condition(),)
        least, most = self.forward.shape_error
        hidden = any(nuisance.role == "shield" for nuisance in self.nuisances)
        sound = list(product((True, False) if hidden else (False,), (1.0, least / most)))
        return (
            Condition(_FAULT_CHANCE / 4, hidden, _FAULT_SIZE, faulty=True, shield_size=_FAULT_SIZE),
            Condition(_FAULT_CHANCE * 3 / 4, hidden, least / most, faulty=True),
            *(Condition((1 - _FAULT_CHANCE) / len(sound), *state) for state in sound),
        )


def _background_prior(background: Background) -> Prior:
    if background.counts_error is None:
        return Lomax(background.counts)
    return Normal(background.counts, background.counts_error)


def _dispersion_prior(forward: ForwardModel) -> Dispersion:
    if forward.shape_error is None:
        return Dispersion()
    return Dispersion(power=-1.0, floor=(_ROUGHNESS * forward.shape_error[0]) ** 2)
