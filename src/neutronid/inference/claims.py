"""From the probabilities of models to what may be claimed."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from neutronid.inference.cases import SubModel
from neutronid.inference.comparison import Ranking
from neutronid.inference.counting import unexplained_counts
from neutronid.inference.result import Verdict
from neutronid.model.arrays import Effect, ForwardModel

CLAIM_PROBABILITY = 0.95
QUIET_PROBABILITY = 0.7
"""Below this probability of any source, the verdict is that there are no neutrons."""
_LARGEST_GROUP = 4
_FAULT_LOG_ODDS = 2.0
_GRAVE_FAULT_LOG_ODDS = 12.0
_MOST_BACKGROUND = 30.0
"""Times a modelled background's prior mean; one in ten thousand is higher."""
_MOST_BLUR = 2.5
"""In tolerances: about twice the resolution, for a template from physics."""
_MOST_PULL = 4.5
_MOST_JOINT_PULL = 6.0
"""In standard deviations: of any one nuisance, and of all in quadrature."""


@dataclass(frozen=True, kw_only=True)
class Claim:
    verdict: Verdict
    neutrons: float = 1.0
    """The probability that there is any source."""
    present: tuple[str, ...] = ()
    one_of: tuple[tuple[str, ...], ...] = ()
    misfit: str | None = None
    """What is beyond the tolerances, for ``no_fit``."""
    excess: float = 0.0
    blind_spots: tuple[str, ...] = ()
    """Why neutrons are not ruled out, though the fit needs no source."""


def claim(ranking: Ranking) -> Claim:
    forward = ranking.space.forward
    if not ranking.space.is_exact and (misfit := _misfit(ranking)):
        return Claim(verdict="no_fit", misfit=misfit)
    neutrons = ranking.probability(forward.families)
    if neutrons < QUIET_PROBABILITY:
        return absence(forward, neutrons)
    seen = {source.family for source in forward.sources if not source.tail_only}
    sure = [f for f in forward.families if ranking.probability([f]) >= CLAIM_PROBABILITY]
    present = tuple(family for family in sure if family in seen)
    return Claim(
        verdict="identified" if present else "ambiguous",
        neutrons=neutrons,
        present=present,
        one_of=_groups(ranking, [family for family in forward.families if family not in sure]),
    )


def absence(forward: ForwardModel, neutrons: float) -> Claim:
    """Say ``no_neutrons`` only if the run could have seen them, and did not.

    Parameters
    ----------
    forward
        The counts, which the fit explains with no source.
    neutrons
        The fit's probability that there is a source.
    """
    excess, blind_spots = unexplained_counts(forward), forward.blind_spots
    verdict: Verdict = "ambiguous" if excess or blind_spots else "no_neutrons"
    return Claim(verdict=verdict, neutrons=neutrons, excess=excess, blind_spots=blind_spots)


def _groups(ranking: Ranking, families: list[str]) -> tuple[tuple[str, ...], ...]:
    """The smallest separate groups of which at least one member is present."""
    groups = []
    left = sorted(families, key=lambda family: -ranking.probability([family]))[:8]
    while ranking.probability(left) >= CLAIM_PROBABILITY:
        group = tuple(left)
        for size in range(2, min(len(left), _LARGEST_GROUP + 1)):
            best = max(combinations(left, size), key=ranking.probability)
            if ranking.probability(best) >= CLAIM_PROBABILITY:
                group = best
                break
        groups.append(group)
        left = [family for family in left if family not in group]
    return tuple(groups)


def _misfit(ranking: Ranking) -> str | None:
    """Why even the best model is beyond the tolerances, if it is."""
    best = next(case for case in ranking.log_weights if not case.condition.faulty)
    if cause := excess_background(ranking, best):
        return cause
    x, log_dispersion = ranking.fast[best].mode
    scatter = math.exp(log_dispersion.max() / 2)
    limit = max(source.dispersion_limit for source in best.sources or best.space.forward.sources)
    if best.sources and scatter > limit + 0.02:
        return (
            f"bins are {100 * scatter:.0f} % off the best fit, and {100 * limit:.0f} % is tolerated"
        )
    for pull, nuisance in zip(x[len(best.components) :], best.nuisances, strict=True):
        if nuisance.tolerance and abs(pull) > _MOST_PULL:
            return f"the best fit needs {abs(pull):.0f} times the tolerance on {nuisance.name}"
        if nuisance.terms[0].effect == Effect.RESOLUTION and pull > _MOST_BLUR:
            return "the spectrum's end is far more blurred than the detector's resolution explains"
    if best.sources and np.sum(x[len(best.components) :] ** 2) > _MOST_JOINT_PULL**2:
        return "the best fit needs many of the tolerances stretched at once"
    # A mild fault is forgiven only where one and the same source fits with it and without.
    faulty = [case for case in ranking.log_weights if case.condition.faulty] or [best]
    odds = ranking.log_odds(lambda case: case.condition.faulty)
    harmless = faulty[0].model == best.model and len(best.model) == 1
    if odds > (_GRAVE_FAULT_LOG_ODDS if harmless else _FAULT_LOG_ODDS):
        return "the best fit needs a shape or an energy scale far outside the tolerances"
    return None


def excess_background(ranking: Ranking, case: SubModel) -> str | None:
    """Says so if the fit has blown up a background to stand in for an unknown source."""
    forward = ranking.space.forward
    amplitudes = ranking.fast[case].mode[0][len(case.sources) : len(case.components)]
    for counts, background in zip(amplitudes, forward.backgrounds, strict=True):
        limit = _MOST_BACKGROUND * background.counts
        if background.counts_error is not None:
            limit = background.counts + _MOST_PULL * background.counts_error
        if counts > max(limit, 0.02 * float(forward.counts.sum())) + 5:
            return f"about {counts:,.0f} counts match no source, and are too many for background"
    return None
