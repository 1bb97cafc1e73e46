"""Evidence for every model, with the effort spent on the cases that decide the verdict."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.progress import Progress, silent
from neutronid.inference.cases import Families, ModelSpace, SubModel
from neutronid.inference.engine.evidence import Integral
from neutronid.inference.engine.nested import NestedIntegral
from neutronid.inference.result import ModelResult

_OUT_OF_REACH = 16.0
"""No other state of the set-up makes up this much log evidence on its most forgiving one."""
_UNEXPLORED_ERROR = 4.0
_HOPELESS = 30.0
"""So far behind in log evidence, a model of the paper's is not worth a second round of draws."""
_LEAST_NESTED_WEIGHT = 0.02


@dataclass(frozen=True)
class Effort:
    exact_error: float
    """Wanted of each evidence in the paper's model."""
    tolerant_error: float
    """Wanted of the sum over all cases in the tolerant model."""
    most_draws: int
    depth: float
    least_weight: float
    """Cases with less of the posterior keep Laplace's estimate."""


FULL = Effort(exact_error=0.006, tolerant_error=0.03, most_draws=2**13, depth=7, least_weight=1e-3)
QUICK = Effort(exact_error=0.028, tolerant_error=0.2, most_draws=2**7, depth=5, least_weight=0.01)


@dataclass(frozen=True, eq=False)
class Ranking:
    """The integrals that were worked out, under the model prior ``2 ** (exponent * sources)``."""

    space: ModelSpace
    fast: Mapping[SubModel, Integral]
    exponent: float
    nested: Mapping[SubModel, NestedIntegral] = field(default_factory=dict)

    @cached_property
    def integrals(self) -> Mapping[SubModel, Integral | NestedIntegral]:
        return {**self.fast, **self.nested}

    @cached_property
    def log_priors(self) -> dict[Families, float]:
        return dict(
            zip(self.space.cases, self.space.log_priors(self.exponent).tolist(), strict=True)
        )

    @cached_property
    def log_weights(self) -> dict[SubModel, float]:
        """Each case's log posterior probability (Eq. 7), the most probable first."""
        raw = {
            case: integral.log_evidence + case.log_chance + self.log_priors[case.model]
            for case, integral in self.integrals.items()
        }
        total = log_sum(raw.values())
        return {case: raw[case] - total for case in sorted(raw, key=lambda case: -raw[case])}

    @cached_property
    def models(self) -> tuple[ModelResult, ...]:
        """The most probable first."""
        results = [self._result(model, cases) for model, cases in self.space.cases.items()]
        return tuple(sorted(results, key=lambda result: -result.log_evidence - result.log_prior))

    def probability(self, families: Iterable[str]) -> float:
        """That at least one of them is present."""
        wanted = set(families)
        return min(sum(m.probability for m in self.models if wanted.intersection(m.sources)), 1.0)

    def log_odds(self, condition: Callable[[SubModel], bool]) -> float:
        weights = self.log_weights
        met = log_sum(weights[case] for case in weights if condition(case))
        return met - log_sum(weights[case] for case in weights if not condition(case))

    def _result(self, model: Families, cases: Sequence[SubModel]) -> ModelResult:
        done = sorted((c for c in cases if c in self.fast), key=lambda c: -self.log_weights[c])
        if not done:
            return ModelResult(
                sources=model,
                log_evidence=-math.inf,
                log_evidence_error=0.0,
                probability=0.0,
                log_prior=self.log_priors[model],
            )
        parts = np.array([self.integrals[case].log_evidence + case.log_chance for case in done])
        log_evidence, leading = log_sum(parts), self.integrals[done[0]]
        lone_scouts = {_scouted_as(case) for case in cases if case not in self.fast}
        errors = [
            _UNEXPLORED_ERROR if _scouted_as(case) in lone_scouts else self.integrals[case].error
            for case in done
        ]
        return ModelResult(
            sources=model,
            log_evidence=log_evidence,
            log_evidence_error=float(np.linalg.norm(np.exp(parts - log_evidence) * errors)),
            probability=min(math.exp(log_sum(self.log_weights[case] for case in done)), 1.0),
            log_prior=self.log_priors[model],
            effective_samples=leading.effective_samples or None,
            efficiency=leading.efficiency or None,
        )


def rank(
    space: ModelSpace,
    counts: Floats,
    exponent: float,
    effort: Effort = FULL,
    progress: Progress = silent,
    cases: Sequence[SubModel] | None = None,
) -> Ranking:
    """Weigh the models of a space, or only some of its ``cases``, on these counts."""
    if cases is None:
        cases = [case for of_model in space.cases.values() for case in of_model]
    if space.is_exact:
        integrals = _exact_integrals(cases, counts, effort, progress)
    else:
        integrals = _tolerant_integrals(space, counts, exponent, effort, progress, cases)
    progress("Evidence", len(cases), len(cases))
    return Ranking(space, integrals, exponent)


def rank_nested(fast: Ranking, counts: Floats, progress: Progress = silent) -> Ranking:
    """Redo by nested sampling all of the paper's models, or the tolerant one's leading cases."""
    cases = [
        case
        for case, log_weight in fast.log_weights.items()
        if fast.space.is_exact or log_weight > math.log(_LEAST_NESTED_WEIGHT)
    ]
    integrals = {}
    for done, case in enumerate(cases):
        progress("Nested sampling", done, len(cases))
        integrals[case] = NestedIntegral(case, counts)
    progress("Nested sampling", len(cases), len(cases))
    return replace(fast, nested=integrals)


def log_sum(values: Iterable[float]) -> float:
    return float(np.logaddexp.reduce(list(values), initial=-np.inf))


def _scouted_as(case: SubModel) -> tuple[object, ...]:
    """Cases that share this are judged by the first of them, the most forgiving."""
    return case.sources, case.condition.faulty


def _is_possible(case: SubModel, counts: Floats) -> bool:
    return bool(np.all(case.problem.shapes.sum(axis=0)[counts > 0]))


def _exact_integrals(
    cases: Sequence[SubModel], counts: Floats, effort: Effort, progress: Progress
) -> dict[SubModel, Integral]:
    integrals = {}
    for done, case in enumerate(cases):
        progress("Evidence", done, len(cases))
        if _is_possible(case, counts):
            integrals[case] = Integral(case.problem, counts, effort.depth + 1)
            integrals[case].refine(effort.exact_error, 2**14)
    best = max((integral.log_evidence for integral in integrals.values()), default=0.0)
    for integral in integrals.values():
        # The worst fits have the hardest integrals, and matter least.
        if integral.error > 2 * effort.exact_error and integral.log_evidence > best - _HOPELESS:
            integral.refine(2 * effort.exact_error, 2**19)
    return integrals


def _tolerant_integrals(
    space: ModelSpace,
    counts: Floats,
    exponent: float,
    effort: Effort,
    progress: Progress,
    cases: Sequence[SubModel],
) -> dict[SubModel, Integral]:
    """Scout each model in its most forgiving states, then all states of those still in reach."""
    integrals: dict[SubModel, Integral] = {}
    firsts: dict[tuple[object, ...], SubModel] = {}
    scouts = {case: firsts.setdefault(_scouted_as(case), case) for case in cases}
    for done, case in enumerate(firsts.values()):
        progress("Evidence", done, len(cases))
        integrals[case] = Integral(case.problem, counts, depth=0)
    scouted = Ranking(space, dict(integrals), exponent).log_weights
    for case, scout in scouts.items():
        if case is not scout and scouted[scout] > -_OUT_OF_REACH:
            integrals[case] = _restarted(case, scout, integrals, depth=0)
    for case, log_weight in Ranking(space, dict(integrals), exponent).log_weights.items():
        if log_weight > math.log(effort.least_weight):
            integrals[case] = _restarted(case, case, integrals, effort.depth)
            target = effort.tolerant_error * math.exp(-log_weight / 2)
            integrals[case].refine(min(target, 0.5), effort.most_draws)
    return integrals


def _restarted(
    case: SubModel, near: SubModel, integrals: Mapping[SubModel, Integral], depth: float
) -> Integral:
    """Begin from the mode of a case that has the same sources, and at least its nuisances."""
    known = integrals[near]
    x, log_dispersion = known.mode
    of_counts = len(case.components)
    start = np.append(x[:of_counts], x[of_counts + near.places.searchsorted(case.places)])
    return Integral(case.problem, known.counts, depth, (start, log_dispersion + (case is not near)))
