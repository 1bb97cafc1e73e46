"""A forward model's hypotheses, each as one integral.

A model is a set of families. It is a mixture of sub-models: which member of each family, which
shield, how large the shape error is, and whether the detector has a fault.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import TypeAlias

import numpy as np

from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.inference.engine.density import ALONE, ONSET_ALONE, Problem
from neutronid.inference.engine.priors import PAPER_RATE_PER_S, Dispersion, Lomax, Normal, Shares
from neutronid.inference.submodels.conditions import Condition, conditions_of
from neutronid.model.arrays import (
    GAIN_STEPS,
    GAMMAS,
    LINE,
    ONSET,
    OWN_SHIELDS,
    RESOLUTION_STEPS,
    UNKNOWN,
    Background,
    Component,
    ForwardModel,
    Parameter,
    Source,
)
from neutronid.model.nuisances.surroundings import stand_ins

Families: TypeAlias = tuple[str, ...]
Sources: TypeAlias = tuple[Source, ...]
Prior: TypeAlias = Normal | Lomax | Shares

_TAIL_INDEX = 4.0
"""A judgement: a background exceeds ten times its prior mean with a chance of 0.3 %."""
_ROUGHNESS = 0.3
"""The least scatter between bins, over the smallest shape error: that of the templates' own
Monte Carlo statistics."""
_STANDARD = {positive: Normal(0.0, 1.0, positive) for positive in (False, True)}


@dataclass(frozen=True, eq=False)
class SubModel:
    """Some sources under one condition."""

    space: "ModelSpace"
    sources: Sources
    condition: Condition

    @cached_property
    def model(self) -> Families:
        """The families of its sources."""
        return tuple(source.family for source in self.sources)

    @cached_property
    def log_chance(self) -> float:
        """The log of its prior probability within its model."""
        chances = [
            each.member_weight / sum(m.member_weight for m in self.space.members[each.family])
            for each in self.sources
        ]
        return math.log(self.condition.chance * math.prod(chances))

    @cached_property
    def claimed(self) -> Families:
        """The families that it speaks for: only the unknown one, if its sources are distorted."""
        is_rival = self.condition.is_distorted or GAMMAS in self.model
        return (UNKNOWN,) if is_rival else self.model

    @cached_property
    def components(self) -> tuple[Component, ...]:
        """The sources, and then the backgrounds."""
        return (*self.sources, *self.space.forward.backgrounds)

    @cached_property
    def places(self) -> Ints:
        """Which of the space's nuisance parameters act on it, in their order."""
        acting = np.any([self.space.acting_on[each] for each in self.components], axis=0)
        return np.flatnonzero(acting & self.space.state(self.condition).present)

    @property
    def nuisances(self) -> tuple[Parameter, ...]:
        """Its nuisance parameters, which follow the components' counts."""
        return tuple(self.space.nuisances[place] for place in self.places)

    @cached_property
    def priors(self) -> tuple[Prior, ...]:
        """The prior of each parameter."""
        of_nuisances = self.space.state(self.condition).priors
        return (*self._count_priors, *(of_nuisances[place] for place in self.places))

    @property
    def _count_priors(self) -> tuple[Prior, ...]:
        return (*self.space.source_priors(self.sources), *self.space.background_priors)

    @cached_property
    def problem(self) -> Problem:
        """The sub-model in the form that the engine takes."""
        space, components, places = self.space, self.components, self.places
        state, of_counts, kinds = space.state(self.condition), self._count_priors, space.kinds
        parameters = np.full(len(space.nuisances) + 2, ALONE)
        parameters[ONSET_ALONE] = ONSET_ALONE
        parameters[places] = np.arange(len(components), len(components) + len(places))
        own_terms = [space.terms[component] for component in components]
        terms = np.concatenate(own_terms)
        terms[:, 0] = np.arange(len(components)).repeat([len(each) for each in own_terms])
        terms[:, 1::3] = parameters[terms[:, 1::3]]
        prior = np.concatenate([[each.coefficients for each in of_counts], state.table[places]])
        log_norm = sum(each.log_norm for each in of_counts) + state.log_norms[places].sum()
        positive, outer = (len(components) + places.searchsorted(space.borders)).tolist()
        return Problem(
            shapes=np.array([component.shape for component in components]),
            responses=space.responses,
            response_rows=np.array([space.response_rows.get(c, -1) for c in components], np.int64),
            terms=terms[terms[:, 1] >= 0],
            profiles=space.profiles,
            known_counts=space.known_counts,
            neutron_bins=len(space.bin_kinds),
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


@dataclass(frozen=True, eq=False)
class _State:
    """The nuisance parameters under one condition."""

    present: Bools
    priors: list[Normal]
    table: Floats
    log_norms: Floats


class ModelSpace:
    """The models that a forward model's sources can make.

    Parameters
    ----------
    forward
        The counts and the components.
    max_sources
        The most families in one model.
    dispersion
        The prior on the dispersion, in place of the model's own.
    """

    def __init__(
        self, forward: ForwardModel, max_sources: int, dispersion: Dispersion | None = None
    ) -> None:
        self.forward, self.max_sources = forward, max_sources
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
        self.members = {f: [s for s in forward.sources if s.family == f] for f in forward.families}
        self._states: dict[Condition, _State] = {}
        self._priors: dict[float, tuple[list[Normal], Floats, Floats]] = {}

        components = (*forward.sources, *forward.backgrounds)
        rows: dict[Component, list[tuple[int, ...]]] = {component: [] for component in components}
        place_of = {(each.name, each.shield): k for k, each in enumerate(self.nuisances)}
        terms = [(k, term) for k, nuisance in enumerate(self.nuisances) for term in nuisance.terms]
        for row, (k, term) in enumerate(terms):
            second = ONSET_ALONE if term.times == ONSET else ALONE
            if term.times and second == ALONE:
                second = place_of[term.times, self.nuisances[k].shield]
            rows[term.component].append((0, k, term.effect, row, second))
        self.profiles = np.array([t.profile for _, t in terms], float).reshape(
            -1, len(forward.counts)
        )
        self.terms = {c: np.array(own, np.int64).reshape(-1, 5) for c, own in rows.items()}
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
        self.known_counts = np.concatenate(
            [0 * forward.neutron_counts, *(each.known_counts for each in forward.companions)]
        )
        self.conditions = conditions_of(forward)
        self.bin_kinds = np.zeros(len(forward.neutron_counts), np.int64)
        for observable, bins in forward.layout.items():
            self.bin_kinds[bins] = forward.kinds.index(observable.kind)
        # A rival is an explanation of all the counts, and is never part of a mixture.
        mixable = [family for family in forward.families if family not in (LINE, UNKNOWN)]
        self.models: list[Families] = [
            *[()] * (not self.is_exact),
            *((family,) for family in forward.families),
            *(model for size in range(2, max_sources + 1) for model in combinations(mixable, size)),
        ]

    def log_priors(self, exponent: float) -> Floats:
        """Return the log prior of each of `models`.

        Parameters
        ----------
        exponent
            lambda in ``2 ** (lambda * sources)``, which is then changed for rare families and for
            those that come together in real items.
        """
        each, affinity = exponent * math.log(2), self.forward.affinity
        own = {family: each + math.log(m[0].commonness) for family, m in self.members.items()}
        log_weights = np.array(
            [
                sum(map(own.__getitem__, model))
                + sum(math.log(factor) for item, factor in affinity.items() if item <= set(model))
                for model in self.models
            ],
            float,
        )
        return np.asarray(log_weights - np.logaddexp.reduce(log_weights))

    def source_priors(self, sources: Sources) -> list[Prior]:
        """Return the prior on the counts of each source.

        Parameters
        ----------
        sources
            All those of a sub-model.
        """
        if not self.takes_rate_prior:
            return [Shares(len(sources))] * len(sources)
        counts = [PAPER_RATE_PER_S * (source.counts_per_rate or 0.0) for source in sources]
        return [Normal(mean, mean) for mean in counts]

    def sets_of(self, models: Iterable[Families]) -> list[Sources]:
        """Return every way to choose one member of each family.

        Parameters
        ----------
        models
            The sets of families.
        """
        return [each for model in models for each in product(*(self.members[f] for f in model))]

    def sub_models(self, sources: Sources) -> list[SubModel]:
        """Return a set of sources under each condition, the most forgiving sound one first.

        Parameters
        ----------
        sources
            At most one of each family, in the forward model's order.
        """
        conditions = (Condition(),) if self.is_exact or not sources else self.conditions
        if sources and sources[0].family == UNKNOWN:
            conditions = (Condition(shape_size=min(each.shape_size for each in conditions)),)
        # A line of another shape is still a line.
        is_line = any(source.family == LINE for source in sources)
        return [SubModel(self, sources, c) for c in conditions if not (is_line and c.is_distorted)]

    def each_shield(self, case: SubModel) -> list[SubModel]:
        """Return the sub-models that take the place of one whose shield stands for others.

        Parameters
        ----------
        case
            That one.
        """
        by_metal = bool(self.forward.companions) and not case.condition.doubted
        chances = dict(stand_ins(by_metal)[case.condition.shield])
        if len(case.sources) == 1:
            chances.pop(OWN_SHIELDS, None)
        scale = case.condition.chance / sum(chances.values())
        return [
            replace(
                case,
                condition=replace(
                    case.condition, chance=scale * chance, shield=shield, is_any_shield=False
                ),
            )
            for shield, chance in chances.items()
        ]

    def neighbours(self, sources: Sources) -> Iterator[Sources]:
        """Yield the sets that have one source more, or one fewer.

        Parameters
        ----------
        sources
            The set to start from.
        """
        yield from combinations(sources, len(sources) - 1) if len(sources) > 1 else ()
        taken = {LINE, UNKNOWN, *(source.family for source in sources)}
        if len(taken) == len(sources) + 2 and len(sources) < self.max_sources:
            order = self.forward.families.index
            for other in (each for each in self.forward.sources if each.family not in taken):
                yield tuple(sorted((*sources, other), key=lambda each: order(each.family)))

    def state(self, condition: Condition) -> _State:
        """Return which nuisance parameters exist under a condition, and their priors.

        Parameters
        ----------
        condition
            The state of the set-up.
        """
        if condition.shape_size not in self._priors:
            shape = Normal(0.0, condition.shape_size, positive=False)
            priors = [shape if n.role == "shape" else _STANDARD[n.positive] for n in self.nuisances]
            table = np.array([prior.coefficients for prior in priors]).reshape(-1, 4)
            self._priors[condition.shape_size] = (
                priors,
                table,
                np.array([p.log_norm for p in priors]),
            )
        if condition not in self._states:
            present = [
                n.shield in (None, condition.shield)
                and (n.doubted in (None, condition.doubted) or condition.is_distorted)
                and (condition.faulty or n.role != "fault")
                for n in self.nuisances
            ]
            self._states[condition] = _State(
                np.array(present, bool), *self._priors[condition.shape_size]
            )
        return self._states[condition]


def _background_prior(background: Background) -> Prior:
    if background.tail_index:
        return Lomax(background.counts, background.tail_index)
    if background.counts_error is None:
        return Lomax((_TAIL_INDEX - 1) * background.counts, _TAIL_INDEX)
    return Normal(background.counts, background.counts_error)


def _dispersion_prior(forward: ForwardModel) -> Dispersion:
    if forward.shape_error is None:
        return Dispersion()
    return Dispersion(power=-1.0, floor=(_ROUGHNESS * forward.shape_error[0]) ** 2)
