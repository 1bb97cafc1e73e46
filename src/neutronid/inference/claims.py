"""From the probabilities of models to what may be claimed."""

from dataclasses import dataclass

from neutronid.inference.counting import unexplained_counts
from neutronid.inference.result import Verdict
from neutronid.inference.submodels.comparison import Ranking
from neutronid.model.arrays import GAMMAS, UNKNOWN, ForwardModel, Source

CLAIM_PROBABILITY = 0.95
"""A family is claimed from this probability on: the usual 95 %."""
QUIET_PROBABILITY = 0.7
"""Below this probability of any source, the verdict is that there are no neutrons."""
_LEFT_OUT = 0.01
"""The probability that a group may give up in order to be smaller. A judgement."""


@dataclass(frozen=True, kw_only=True)
class Claim:
    """What the probabilities of the models allow to be said."""

    verdict: Verdict
    neutrons: float = 1.0
    """The probability that there is any source."""
    present: tuple[str, ...] = ()
    one_of: tuple[tuple[str, ...], ...] = ()
    rival: Source | None = None
    """The free spectrum that beats every name, for ``no_fit``."""
    excess: float = 0.0
    blind_spots: tuple[str, ...] = ()
    """Why neutrons are not ruled out, though the fit needs no source."""


def claim(ranking: Ranking) -> Claim:
    """Return what the probabilities of the models allow to be said.

    Parameters
    ----------
    ranking
        The models with their evidences.
    """
    forward = ranking.space.forward
    neutrons = ranking.probability(forward.families)
    if neutrons < QUIET_PROBABILITY:
        return absence(forward, neutrons)
    if neutrons >= CLAIM_PROBABILITY and ranking.probability([UNKNOWN]) > 0.5:
        return Claim(verdict="no_fit", rival=_rival(ranking))
    seen = {source.family for source in forward.sources if not source.tail_only}
    sure = [f for f in forward.named_families if ranking.probability([f]) >= CLAIM_PROBABILITY]
    present = tuple(family for family in sure if family in seen)
    return Claim(
        verdict="identified" if present else "ambiguous",
        neutrons=neutrons,
        present=present,
        one_of=_groups(ranking, [f for f in forward.named_families if f not in sure]),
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


def _rival(ranking: Ranking) -> Source:
    """Return the gammas or the free spectrum that best say what the counts look like."""
    best = next(case for case in ranking.log_weights if case.claimed == (UNKNOWN,))
    gammas = (source for source in best.sources if source.family == GAMMAS)
    free = (case.sources[0] for case in ranking.log_weights if case.model == (UNKNOWN,))
    return next(gammas, None) or next(free)


def _groups(ranking: Ranking, families: list[str]) -> tuple[tuple[str, ...], ...]:
    """Return separate groups of which at least one member is present.

    Each drops its least likely members until it has lost `_LEFT_OUT`. One that was trimmed
    to `CLAIM_PROBABILITY` would lack the true source in one run of twenty.
    """
    groups = []
    left = sorted(families, key=lambda family: -ranking.probability([family]))[:8]
    while ranking.probability(left) >= CLAIM_PROBABILITY:
        group, least = tuple(left), max(ranking.probability(left) - _LEFT_OUT, CLAIM_PROBABILITY)
        for family in reversed(left):
            smaller = tuple(each for each in group if each != family)
            group = smaller if ranking.probability(smaller) >= least else group
        groups.append(group)
        left = [family for family in left if family not in group]
    return tuple(groups)
