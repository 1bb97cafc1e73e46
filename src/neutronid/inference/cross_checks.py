"""The verdict again, with the fit range narrowed and with each kind of observable alone."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from neutronid.core.arrays import Bools, Floats
from neutronid.inference.cases import Families
from neutronid.inference.claims import claim
from neutronid.inference.comparison import Ranking
from neutronid.inference.engine.evidence import Integral
from neutronid.inference.result import CrossCheck, Identification
from neutronid.model.arrays import ForwardModel

_RANGE_SHIFT = 0.1
"""The part by which a limit is moved, which is about the tolerance on the gain."""
_IGNORED_DISPERSION = 1e4
"""A bin with this relative variance says nothing."""
_MOST_SUB_MODELS, _MOST_OF_A_MODEL = 40, 3
"""Those that are fitted again. The others move with the leading one of their model."""


def cross_checked(result: Identification, ranking: Ranking) -> Identification:
    """Return a result with its cross-checks, and a warning if the fit range decides it.

    Parameters
    ----------
    result, ranking
        The result, and the evidences that it rests on.
    """
    forward = ranking.space.forward
    narrowed = dict(_narrowed(forward))
    alone = dict(_each_kind(forward)) if len(forward.kinds) > 1 else {}
    if not (narrowed or alone):
        return result
    whole = _estimates(ranking, np.ones(len(forward.counts), bool))
    band_checks, kind_checks = (
        tuple(
            _check(label, ranking, _estimates(ranking, kept) - whole)
            for label, kept in parts.items()
        )
        for parts in (narrowed, alone)
    )
    result = replace(result, band_checks=band_checks, kind_checks=kind_checks)
    if moved := [check.label for check in band_checks if check.present != result.present]:
        warning = f"The verdict depends on the band: it changes with {' and with '.join(moved)}."
        result = replace(result, warnings=(*result.warnings, warning))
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
                    for each in forward.layout
                ]
            )
            if kept.any() and not kept.all():
                yield f"the {side} limit at {limits[side == 'high']:.3g} {unit}", kept


def _each_kind(forward: ForwardModel) -> Iterator[tuple[str, Bools]]:
    for kind, name in {
        each.kind: getattr(each, "name", each.kind) for each in forward.layout
    }.items():
        yield name, np.concatenate([np.full(len(o.counts), o.kind == kind) for o in forward.layout])


def _estimates(ranking: Ranking, kept: Bools) -> Floats:
    """Return Laplace's ln Z of each sub-model from some bins, up to a constant for each."""
    forward, estimates = ranking.space.forward, list[float]()
    extra = np.where(kept, forward.extra_dispersion, _IGNORED_DISPERSION)
    leaders: dict[Families, list[float]] = {}
    for case in ranking.log_weights:
        own = leaders.setdefault((*case.claimed, *case.model), [])
        if not own or (len(own) < _MOST_OF_A_MODEL and len(estimates) < _MOST_SUB_MODELS):
            problem = case.problem._replace(extra_dispersion=extra)
            own.append(Integral(problem, forward.counts, 0, ranking.fast[case].mode).log_evidence)
            estimates.append(own[-1])
        else:
            estimates.append(own[0])
    return np.array(estimates)


def _check(label: str, ranking: Ranking, changes: Floats) -> CrossCheck:
    moved = replace(ranking, changes=dict(zip(ranking.log_weights, changes.tolist(), strict=True)))
    claimed, best = claim(moved), moved.models[0]
    return CrossCheck(
        label=label,
        verdict=claimed.verdict,
        present=claimed.present,
        best_model=best.sources,
        probability=best.probability,
    )
