"""A declaration, weighed against every other scene.

Before the data it is as likely true as not. If it is not, then as likely as not the declared
sources are there with something else, since that is how a source would be hidden. Rates are weighed
in the same way: a declared one is good to 10 %, and a false one is off by a factor of about three.
"""

import math
from collections.abc import Collection, Iterator

import numpy as np
from scipy.special import expit, logsumexp

from neutronid.core.text import short_number
from neutronid.inference.claims import CLAIM_PROBABILITY, claim
from neutronid.inference.declaration.statement import Statement
from neutronid.inference.posterior import Mixture, Posterior, interval
from neutronid.inference.result import Declaration
from neutronid.inference.submodels.cases import Families
from neutronid.inference.submodels.comparison import Ranking
from neutronid.inference.submodels.search import log_sum
from neutronid.inference.wording import PLENTY_OF_COUNTS, WORTH_NAMING, duration, listed
from neutronid.model.arrays import UNKNOWN
from neutronid.physics.scintillators import spelling_key

_REFUTED = math.log(0.01)
"""The log odds below which a declaration is inconsistent, so that under 1 % of true ones are."""
_TRUE_RATE_ERROR, _FALSE_RATE_ERROR = 0.1, 1.2
"""In log rate. The first is that of a source's certificate and of a distance. Judgements."""
_PART_RATE_ERROR = 0.25
"""The same for one part of an item, whose alpha depends on its isotopes and its age."""
_WIDEST_RATE_INTERVAL = 3.0
"""The ratio of its ends, beyond which a measured rate confirms no declared one. A judgement."""
_MOST_MINOR_EXCESS = 3.0
"""A minor part that emits this many times its share, and a tenth more, was not declared."""
_NO_RATE = "its rate needs a live time, a distance and an absolute template"
_FOR_A_RATE = (
    "Give what is missing (--distance-cm, --live-time-s or `bank add --emission-rate`), or "
    "declare no rate."
)


def judge(said: Statement, ranking: Ranking, contradicted: Collection[str]) -> Declaration:
    """Return whether the data bear out a declaration.

    Parameters
    ----------
    said
        The declaration.
    ranking
        The models with their evidences, the declared one among them.
    contradicted
        The kinds of observable that are at odds with the rest. Such a run confirms nothing, and
        if two kinds of spectrum are at odds it refutes nothing either.
    """
    posterior, log_odds = Posterior(ranking), _log_odds(said, ranking)
    mixture = posterior.given(lambda case: _is_declared(said, case.claimed))
    findings = [(log_odds, _instead(said, ranking))]
    if log_odds > _REFUTED:
        findings += [*_rates(said, mixture), *_members(said, posterior), *_parts(said, posterior)]
    probability = float(expit(min(odds for odds, _ in findings)))
    refuted = [finding for odds, finding in findings if odds <= _REFUTED]
    if contradicted and (not refuted or set(contradicted) & set(ranking.space.forward.kinds)):
        reason = (
            f"The run's observables contradict each other, so it cannot confirm {said.text}. "
            "Check the set-up with a known source, and measure again."
        )
        return Declaration(verdict="inconclusive", reason=reason, probability=probability)
    if refuted:
        reason = f"The item is not {said.text}: {listed(refuted)}."
        return Declaration(verdict="inconsistent", reason=reason, probability=probability)
    if claim(ranking).neutrons < CLAIM_PROBABILITY:
        reason = (
            f"No neutrons are established, so the run neither confirms {said.text} nor rules it "
            "out. Count longer, move closer, or declare its rate with a live time and a distance."
        )
        return Declaration(verdict="inconclusive", reason=reason, probability=probability)
    limits = {
        family: posterior.source(family, said.required).share_upper
        for family, members in ranking.space.members.items()
        if family not in said.shares and members[0].commonness >= 1
    }
    hidden = [
        f"{family} could give up to {math.ceil(100 * limit)} % of the counts"
        for family, limit in limits.items()
        if limit > WORTH_NAMING
    ]
    doubts = hidden or ([findings[0][1]] if expit(log_odds) < CLAIM_PROBABILITY else [])
    doubts += [finding for odds, finding in findings[1:] if odds < 0]
    if doubts:
        limit = max(limits.values(), default=0.0)
        seconds, advice = (None, _FOR_A_RATE) if _NO_RATE in doubts else _how_long(ranking, limit)
        reason = f"The item may be {said.text}, but {listed(doubts)}. {advice}"
        return Declaration(
            verdict="inconclusive", reason=reason, probability=probability, seconds_needed=seconds
        )
    most = math.ceil(100 * max(limits.values(), default=0.0))
    reason = f"The item is consistent with {said.text}."
    reason += f" No other usual source can give more than {most} % of the counts." * bool(limits)
    return Declaration(verdict="consistent", reason=reason, probability=probability)


def _is_declared(said: Statement, model: Families) -> bool:
    return set(said.required) <= set(model) <= said.shares.keys()


def _log_odds(said: Statement, ranking: Ranking) -> float:
    """Return the log odds that the declared families are there, and no others."""

    def kind_of(model: Families) -> str:
        is_added = set(said.required) <= set(model)
        return "declared" if _is_declared(said, model) else "added" if is_added else "other"

    def log_evidence(kind: str) -> float:
        weight = log_sum(w for c, w in ranking.log_weights.items() if kind_of(c.claimed) == kind)
        prior = log_sum(w for model, w in ranking.log_priors.items() if kind_of(model) == kind)
        return weight - prior if math.isfinite(prior) else -math.inf

    return log_evidence("declared") - log_sum(map(log_evidence, ("added", "other"))) + math.log(2)


def _instead(said: Statement, ranking: Ranking) -> str:
    best = next(each.sources for each in ranking.models if not _is_declared(said, each.sources))
    fits = "better" if not _is_declared(said, ranking.models[0].sources) else "nearly as well"
    if best in ((), (UNKNOWN,)):
        return f"{'a source that is not in the bank' if best else 'background alone'} fits {fits}"
    return f"{' with '.join(best)} fits {fits}"


def _rates(said: Statement, mixture: Mixture) -> Iterator[tuple[float, str]]:
    """Yield the log odds on each declared rate, with what was found."""
    for family in (each for each in said.required if math.isfinite(said.rates_per_s[each])):
        low, middle, high = interval(mixture, lambda each, name=family: each.rate(name))  # type: ignore[misc]
        if math.isnan(middle):
            yield -1e-9, _NO_RATE
            continue
        rates = np.concatenate([each.rate(family) for each, _ in mixture])
        weights = np.concatenate([chance * each.weights for each, chance in mixture])
        gaps = np.log(np.maximum(rates, 1e-300) / said.rates_per_s[family])
        error = _TRUE_RATE_ERROR if said.shares[family] == 1 else _PART_RATE_ERROR
        true, false = (
            float(logsumexp(-0.5 * (gaps / size) ** 2, b=weights / size))
            for size in (error, _FALSE_RATE_ERROR)
        )
        ends = f"{short_number(low)} to {short_number(high)}"
        finding = f"{family} emits {short_number(middle)} n/s ({ends})"
        is_vague = high > _WIDEST_RATE_INTERVAL * low
        yield min(true - false, -1e-9) if is_vague else true - false, finding


def _members(said: Statement, posterior: Posterior) -> Iterator[tuple[float, str]]:
    """Yield the log odds against a fissioning nuclide, if one was declared and another leads."""
    chances = posterior.source("fission", ()).members if "fission" in said.required else None
    own = [
        p for name, p in (chances or {}).items() if {spelling_key(name)} == said.members["fission"]
    ]
    if chances and own and own[0] < 1 - CLAIM_PROBABILITY:
        best = max(chances, key=chances.__getitem__)
        yield math.log(own[0] / chances[best] + 1e-300), f"its fissions look like those of {best}"


def _parts(said: Statement, posterior: Posterior) -> Iterator[tuple[float, str]]:
    """Refute a declaration if a minor part of the item emits far more than it should."""
    present = claim(posterior.ranking).present
    for minor in (each for each in present if each in said.shares and each not in said.required):
        ratio = posterior.emission_ratio([minor], said.required[0])
        if ratio and ratio[0] > _MOST_MINOR_EXCESS * said.shares[minor] + 0.1:
            yield _REFUTED, f"it holds more {minor} than such an item does"


def _how_long(ranking: Ranking, limit: float) -> tuple[float | None, str]:
    """Return the live time that should settle it, as limits fall with its root, and say so."""
    forward = ranking.space.forward
    factor = max((limit / WORTH_NAMING) ** 2, 4.0)
    has_pairs = any(each.tells_nuclides for each in forward.companions)
    if forward.neutron_counts.sum() > PLENTY_OF_COUNTS and not has_pairs:
        steps = ["state the --shield"] * (forward.layers is None)
        steps += ["measure templates with `bank add`", "count coincidences between several cells"]
        return None, f"Counting longer will hardly help: {listed(steps, 'or')}."
    live_time_s = sum({each.run: each.live_time_s or math.nan for each in forward.layout}.values())
    if math.isnan(live_time_s):
        return None, f"Count about {factor:.0f} times as long to settle it."
    return factor * live_time_s, f"Count for about {duration(factor * live_time_s)} to settle it."
