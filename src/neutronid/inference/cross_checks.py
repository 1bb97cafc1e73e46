"""The verdict again, with the fit range narrowed and with each kind of observable alone."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import permutations

import numpy as np

from neutronid.core.arrays import Bools, Floats
from neutronid.inference import wording
from neutronid.inference.claims import claim
from neutronid.inference.engine.evidence import Integral
from neutronid.inference.result import CrossCheck, Evidence, Identification
from neutronid.inference.submodels.cases import Families
from neutronid.inference.submodels.comparison import Ranking
from neutronid.inference.submodels.search import log_sum
from neutronid.model.arrays import ForwardModel

_RANGE_SHIFT = 0.1
"""The part by which a limit is moved, which is about the tolerance on the gain."""
_RULED_OUT = 1e-3
"""A judgement: the probability below which one spectrum rules out what another names."""
_IGNORED_DISPERSION = 1e4
"""A bin with this relative variance says nothing."""
_MOST_SUB_MODELS, _MOST_OF_A_MODEL = 40, 3
"""Those that are fitted again. The others move with the leading one of their model."""


def cross_checked(result: Identification, ranking: Ranking) -> Identification:
    """Return a result with its cross-checks, and with what each kind of observable weighs.

    Parameters
    ----------
    result, ranking
        The result, and the evidences that it rests on.
    """
    forward = ranking.space.forward
    whole = _estimates(ranking, np.ones(len(forward.counts), bool))

    def with_only(kept: Bools) -> Ranking:
        earlier = [ranking.changes.get(case, 0.0) for case in ranking.log_weights]
        changes = (_estimates(ranking, kept) - whole + earlier).tolist()
        return replace(ranking, changes=dict(zip(ranking.log_weights, changes, strict=True)))

    everywhere = (*forward.layout, *forward.companions)
    kinds = np.concatenate([np.full(len(each.counts), each.kind) for each in everywhere])
    names = {each.kind: getattr(each, "name", each.kind) for each in everywhere}
    alone = {kind: with_only(kinds == kind) for kind in forward.kinds if len(names) > 1}
    first = alone.get(forward.kinds[0], ranking)
    without = {
        kind: with_only(kinds != kind) if len(names) > 2 else first
        for kind in names
        if kind != forward.kinds[0]
    }
    result = replace(
        result,
        band_checks=tuple(_check(label, with_only(kept)) for label, kept in _narrowed(forward)),
        kind_checks=tuple(_check(names[kind], each) for kind, each in alone.items()),
        evidence=tuple(_evidence(ranking, first, without)),
    )
    if moved := [check.label for check in result.band_checks if check.present != result.present]:
        warning = (
            f"The verdict depends on the fit range: it changes with {' and with '.join(moved)}."
        )
        result = replace(result, warnings=(*result.warnings, warning))
    return _unless_at_odds(result, alone, names)


def without_companions(ranking: Ranking) -> Ranking:
    """Return a ranking as the neutrons' spectra alone would give it.

    Parameters
    ----------
    ranking
        The evidences, with the gamma lines and the pairs.
    """
    forward = ranking.space.forward
    kept = np.arange(len(forward.counts)) < sum(len(each.counts) for each in forward.layout)
    changes = _estimates(ranking, kept) - _estimates(ranking, np.ones_like(kept))
    return replace(ranking, changes=dict(zip(ranking.log_weights, changes.tolist(), strict=True)))


def _evidence(
    ranking: Ranking, first: Ranking, without: Mapping[str, Ranking]
) -> Iterator[Evidence]:
    """Yield what the first kind says alone, and what each other kind adds to all the rest."""
    forward, priors = ranking.space.forward, ranking.log_priors.items()
    for family in forward.named_families:
        prior = log_sum(w for model, w in priors if family in model)
        prior -= log_sum(w for model, w in priors if family not in model)
        factors = {forward.kinds[0]: first.log_odds(family) - prior}
        factors |= {k: ranking.log_odds(family) - r.log_odds(family) for k, r in without.items()}
        for kind, factor in factors.items():
            if math.isfinite(factor):
                yield Evidence(observable=kind, source=family, log_bayes_factor=factor)


def _unless_at_odds(
    result: Identification, alone: Mapping[str, Ranking], names: Mapping[str, str]
) -> Identification:
    """Withdraw the verdict if one kind of spectrum rules out all that another names."""
    for (kind, own), (rival, other) in permutations(alone.items(), 2):
        named, others = claim(own).present, claim(other).present
        if named and others and other.probability(named) < _RULED_OUT > own.probability(others):
            return replace(
                result,
                verdict="ambiguous",
                present=(),
                one_of=(),
                contradicted=(*result.contradicted, rival),
                sentence=wording.spectra_at_odds({names[kind]: named, names[rival]: others}),
                next_step="Check the light scale, the cells' positions and their time offsets.",
            )
    return result


def _narrowed(forward: ForwardModel) -> Iterator[tuple[str, Bools]]:
    """Yield the bins that are left when one limit of one fit range is moved inwards."""
    for option, (low, high) in forward.ranges.items():
        unit = next(each.unit for each in forward.layout if each.range_option == option)
        raised, lowered = low * (1 + _RANGE_SHIFT), high * (1 - _RANGE_SHIFT)
        for side, limits in ("low", (raised, high)), ("high", (low, lowered)):
            kept = np.concatenate(
                [
                    (each.edges[:-1] >= limits[0]) & (each.edges[1:] <= limits[1])
                    | (each.range_option != option)
                    for each in (*forward.layout, *forward.companions)
                ]
            )
            if kept.any() and not kept.all():
                yield f"the {side} limit at {limits[side == 'high']:.3g} {unit}", kept


def _estimates(ranking: Ranking, kept: Bools) -> Floats:
    """Return Laplace's ln Z of each sub-model from some bins, up to a constant for each."""
    forward, estimates = ranking.space.forward, list[float]()
    extra = np.where(kept, forward.extra_dispersion, _IGNORED_DISPERSION)
    leaders: dict[Families, list[float]] = {}
    for case in ranking.log_weights:
        own = leaders.setdefault((*case.claimed, *case.model, case.condition.doubted or ""), [])
        if not own or (len(own) < _MOST_OF_A_MODEL and len(estimates) < _MOST_SUB_MODELS):
            problem = case.problem._replace(extra_dispersion=extra)
            own.append(Integral(problem, forward.counts, 0, ranking.fast[case].mode).log_evidence)
            estimates.append(own[-1])
        else:
            estimates.append(own[0])
    return np.array(estimates)


def _check(label: str, moved: Ranking) -> CrossCheck:
    claimed, best = claim(moved), moved.models[0]
    return CrossCheck(
        label=label,
        verdict=claimed.verdict,
        present=claimed.present,
        best_model=best.sources,
        probability=best.probability,
    )
