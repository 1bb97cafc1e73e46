"""Evidence for every model, with the effort spent on the cases that decide the verdict."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.progress import Progress, silent
from neutronid.inference.engine.evidence import Integral
from neutronid.inference.engine.nested import NestedIntegral
from neutronid.inference.result import ModelResult
from neutronid.inference.submodels.cases import Families, ModelSpace, SubModel
from neutronid.inference.submodels.search import Search, log_sum

_UNEXPLORED_ERROR = 4.0
"""The error that is stated for a rough estimate of ln Z, from the most forgiving state alone."""
_HOPELESS = 30.0
"""So far behind in log evidence, a model of the paper's is not worth a second round of draws."""
_LEAST_NESTED_WEIGHT = 0.02
"""Nested sampling takes minutes, so it redoes only sub-models with this much of the posterior."""


@dataclass(frozen=True)
class Effort:
    """How precisely the evidences are computed. Errors are in ln Z."""

    exact_error: float
    """Wanted of each evidence in the paper's model."""
    tolerant_error: float
    """Wanted of the sum over all cases in the tolerant model."""
    most_draws: int
    """For one sub-model of the tolerant model."""
    depth: float
    """The fall in log posterior to which the grid of dispersions is extended."""
    least_weight: float
    """Cases with less of the posterior keep Laplace's estimate."""


FULL = Effort(exact_error=0.006, tolerant_error=0.03, most_draws=2**13, depth=6, least_weight=3e-3)
QUICK = Effort(exact_error=0.028, tolerant_error=0.2, most_draws=2**7, depth=5, least_weight=0.01)


@dataclass(frozen=True, eq=False)
class Ranking:
    """The integrals that were worked out, under the model prior ``2 ** (exponent * sources)``."""

    space: ModelSpace
    fast: Mapping[SubModel, Integral]
    exponent: float
    nested: Mapping[SubModel, NestedIntegral] = field(default_factory=dict)
    changes: Mapping[SubModel, float] = field(default_factory=dict)
    """What a cross-check, or an energy scale that is still open, adds to each ln Z."""

    @cached_property
    def integrals(self) -> Mapping[SubModel, Integral | NestedIntegral]:
        """Each sub-model's integral, from nested sampling where that was done."""
        return {**self.fast, **self.nested}

    @cached_property
    def log_priors(self) -> dict[Families, float]:
        """The log prior of each model."""
        return dict(
            zip(self.space.models, self.space.log_priors(self.exponent).tolist(), strict=True)
        )

    @cached_property
    def log_weights(self) -> dict[SubModel, float]:
        """Each case's log posterior probability (Eq. 7), the most probable first."""
        raw = {
            case: self._log_part(case) + self.log_priors[case.claimed] for case in self.integrals
        }
        total = log_sum(raw.values())
        return {case: raw[case] - total for case in sorted(raw, key=lambda case: -raw[case])}

    @cached_property
    def models(self) -> tuple[ModelResult, ...]:
        """Each model's evidence and probability, the most probable first."""
        # Each of the paper's models is listed, even one that cannot give the counts.
        tried: dict[Families, list[SubModel]] = {
            m: [] for m in self.space.models if self.space.is_exact
        }
        for case in self.log_weights:
            tried.setdefault(case.claimed, []).append(case)
        results = [self._result(model, cases) for model, cases in tried.items()]
        return tuple(sorted(results, key=lambda result: -result.log_evidence - result.log_prior))

    def probability(self, families: Iterable[str]) -> float:
        """Return the probability that at least one of some families is present.

        Parameters
        ----------
        families
            Their names.
        """
        wanted = set(families)
        return min(sum(m.probability for m in self.models if wanted.intersection(m.sources)), 1.0)

    def log_odds(self, family: str) -> float:
        """Return the log of the posterior odds on a family, however close it is to certain.

        Parameters
        ----------
        family
            Its name.
        """
        weights = self.log_weights.items()
        holding = log_sum(w for case, w in weights if family in case.claimed)
        return holding - log_sum(w for case, w in weights if family not in case.claimed)

    @property
    def contradicted(self) -> tuple[str, ...]:
        """The kinds of companion that more likely than not contradict the spectra."""
        chances: dict[str | None, float] = defaultdict(float)
        for case, log_weight in self.log_weights.items():
            chances[case.condition.doubted] += math.exp(log_weight)
        return tuple(kind for kind, chance in chances.items() if kind and chance > 0.5)

    def _log_part(self, case: SubModel) -> float:
        """Return the log of a sub-model's part of its model's evidence."""
        log_chance = case.log_chance + self.log_priors[case.model] - self.log_priors[case.claimed]
        return self.integrals[case].log_evidence + log_chance + self.changes.get(case, 0.0)

    def _result(self, model: Families, done: Sequence[SubModel]) -> ModelResult:
        if not done:
            return ModelResult(
                sources=model,
                log_evidence=-math.inf,
                log_evidence_error=0.0,
                probability=0.0,
                log_prior=self.log_priors[model],
            )
        parts = np.array([self._log_part(case) for case in done])
        log_evidence, leading = log_sum(parts), self.integrals[done[0]]
        tried = Counter(case.sources for case in done if not case.condition.faulty)
        errors = [
            _UNEXPLORED_ERROR
            if tried[case.sources] == 1 and case.condition.chance < 1
            else self.integrals[case].error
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
    required: Iterable[Families] = (),
) -> Ranking:
    """Compute the evidence of every model of the paper's, or of the tolerant ones that matter.

    Parameters
    ----------
    space, counts
        The models, and the counts in their bins.
    exponent
        lambda in the model prior.
    effort
        How precisely to integrate.
    progress
        Told of the work done.
    required
        Models that are computed however unlikely they are.
    """
    wanted = space.models if space.is_exact else [(), *((f,) for f in space.members), *required]
    sets = space.sets_of(wanted)
    if space.is_exact:
        integrals = exact_integrals(
            [space.sub_models(s)[0] for s in sets], counts, effort, progress
        )
    else:
        search = Search(space, counts, exponent, progress)
        search.run(sets)
        integrals = _refined(search, effort)
    progress("Evidence", len(integrals), len(integrals))
    return Ranking(space, integrals, exponent)


def rank_nested(fast: Ranking, counts: Floats, progress: Progress = silent) -> Ranking:
    """Redo by nested sampling all the paper's models, or the leading tolerant sub-models.

    Parameters
    ----------
    fast, counts
        The ranking from the fast engine, and the counts that it fitted.
    progress
        Told of the work done.
    """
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


def _is_possible(case: SubModel, counts: Floats) -> bool:
    return bool(np.all(case.problem.shapes.sum(axis=0)[counts > 0]))


def exact_integrals(
    cases: Sequence[SubModel], counts: Floats, effort: Effort, progress: Progress
) -> dict[SubModel, Integral]:
    """Compute the evidence of sub-models whose templates are exact.

    Parameters
    ----------
    cases, counts
        The sub-models, and the counts in their bins. One that cannot give them is left out.
    effort, progress
        How precisely to integrate, and what to tell of the work done.
    """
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


def _refined(search: Search, effort: Effort) -> dict[SubModel, Integral]:
    """Replace Laplace's estimate by an importance sample, wherever it matters."""
    for case, log_weight in search.log_weights().items():
        if log_weight > math.log(effort.least_weight):
            search.compute(case, case, effort.depth)
            target = effort.tolerant_error * math.exp(-log_weight / 2)
            search.integrals[case].refine(min(target, 0.5), effort.most_draws)
    return search.integrals
