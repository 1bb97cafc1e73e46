"""How the verdict firms up with the number of events (Section V of arXiv:2512.10044).

Each replicate's evidence is computed directly (Eq. 5a). The paper reweights one long run's
posterior instead (Eq. 5c), whose variance has no bound when the replicate has few events.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from neutronid.core.arrays import Bools, Floats
from neutronid.core.progress import silent
from neutronid.inference.claims import CLAIM_PROBABILITY
from neutronid.inference.engine.evidence import Integral
from neutronid.inference.submodels.cases import Families, ModelSpace
from neutronid.inference.submodels.comparison import QUICK, Ranking, exact_integrals, rank
from neutronid.planning.result import EXPONENTS, PlanCurve

_FEWEST_REPLICATES, _MOST_REPLICATES = 16, 400
_MOST_REFITTED = 20
_REFITTED_LOG_WEIGHT = -5.0
_RIVALS_OF_EACH = 3
"""Each trial run refits the leading sub-models above that log probability, and this many of those
that lack each true source. They are judgements, which trade time against precision."""
_BOOTSTRAPS = 60
_POOLED_FACTOR = 2.0
"""Points within this factor of the crossing share one straight line. A judgement."""
_WIDEST_MARGIN = 300.0
"""In log odds. It keeps quantiles finite where a model cannot give the counts."""


@dataclass(frozen=True, eq=False)
class Trials:
    """Many runs of one length."""

    events: int
    models: tuple[Families, ...]
    log_evidence: Floats
    """(replicates, models)."""
    log_priors: Mapping[float, Floats]
    """Of the models, by exponent."""

    def log_posterior(self, exponent: float) -> Floats:
        """Return the log probability of each model in each run (Eq. 7), (replicates, models).

        Parameters
        ----------
        exponent
            lambda in the model prior.
        """
        weights = self.log_evidence + self.log_priors[exponent]
        return np.asarray(weights - np.logaddexp.reduce(weights, axis=1, keepdims=True))

    def margins(self, truth: Families, exponent: float) -> Floats:
        """Return by how much, in log odds, each run claims the true sources and no other.

        Parameters
        ----------
        truth, exponent
            The true families, and lambda in the model prior.
        """
        log_posterior, margins = self.log_posterior(exponent), []
        threshold = math.log(CLAIM_PROBABILITY / (1 - CLAIM_PROBABILITY))
        for family in {family for model in self.models for family in model}:
            holds = np.array([family in model for model in self.models])
            odds = _log_total(log_posterior, holds) - _log_total(log_posterior, ~holds)
            margins.append((odds - threshold) * (1 if family in truth else -1))
        return np.asarray(np.clip(np.min(margins, axis=0), -_WIDEST_MARGIN, _WIDEST_MARGIN))


def run_trials(
    space: ModelSpace,
    truth: Families,
    exponent: float,
    simulate: Callable[[], Floats],
    events: int,
    replicates: int | None,
    budget: int,
) -> Trials:
    """Return the evidences of many simulated runs of one length.

    Parameters
    ----------
    space
        The models. Its own counts are the expected ones.
    truth, exponent
        The true families, and lambda in the model prior.
    simulate, events
        Returns one run's counts in each bin, and the number of events in a run.
    replicates, budget
        The number of runs, or else the number of integrals to spend on them.
    """
    compute_evidences: Callable[[Floats], Floats]
    if space.is_exact:
        cases = [space.sub_models(each)[0] for each in space.sets_of(space.models)]
        cost = 2 * len(cases)

        def compute_evidences(counts: Floats) -> Floats:
            fast = exact_integrals(cases, counts, QUICK, silent)
            return np.array([fast[c].log_evidence if c in fast else -np.inf for c in cases])

    else:
        refitter = _Refitter(
            rank(space, space.forward.counts, exponent, QUICK, required=[truth]), truth
        )
        cases, compute_evidences, cost = (
            refitter.cases,
            refitter.compute_evidences,
            len(refitter.refitted),
        )
    priors = dict(zip(space.models, space.log_priors(exponent), strict=True))
    number = replicates or min(max(budget // cost, _FEWEST_REPLICATES), _MOST_REPLICATES)
    parts = np.array([compute_evidences(simulate()) for _ in range(number)]) + [
        priors[c.model] - priors[c.claimed] + c.log_chance for c in cases
    ]
    of_models = [_log_total(parts, np.array([c.claimed == m for c in cases])) for m in space.models]
    log_priors = {each: space.log_priors(each) for each in (exponent, *EXPONENTS)}
    return Trials(events, tuple(space.models), np.transpose(of_models), log_priors)


class _Refitter:
    """The tolerant model's evidence for spectra that scatter about one whose fit is known.

    The cases that could decide a claim are fitted again, from their known modes, and Laplace's
    estimate gives the change in each. The others keep their distance from the true model.
    """

    def __init__(self, ranking: Ranking, truth: Families) -> None:
        weights = ranking.log_weights
        self.cases = list(weights)
        anchor = next((case for case in weights if case.claimed == truth), self.cases[0])
        likely = [
            case for case in self.cases[:_MOST_REFITTED] if weights[case] > _REFITTED_LOG_WEIGHT
        ]
        rivals = [
            case
            for family in truth
            for case in islice((c for c in weights if family not in c.claimed), _RIVALS_OF_EACH)
        ]
        self.refitted = list(dict.fromkeys([anchor, *likely, *rivals]))
        self._places = [self.cases.index(case) for case in self.refitted]
        self._modes = [ranking.fast[case].mode for case in self.refitted]
        self._known = np.array([ranking.fast[case].log_evidence for case in self.cases])
        self._known_estimates = self._estimates(ranking.space.forward.counts)

    def compute_evidences(self, counts: Floats) -> Floats:
        changes = self._estimates(counts) - self._known_estimates
        log_evidence = self._known + changes[0]
        log_evidence[self._places] += changes - changes[0]
        return np.asarray(log_evidence)

    def _estimates(self, counts: Floats) -> Floats:
        pairs = zip(self.refitted, self._modes, strict=True)
        return np.array([Integral(c.problem, counts, 0, mode).log_evidence for c, mode in pairs])


def crossing(events: Floats, margins: Sequence[Floats], success: float) -> float | None:
    """Return the events from which enough runs succeed, or None if they never do.

    Log odds grow linearly with events, so the margins are interpolated along a straight line.

    Parameters
    ----------
    events, margins
        The lengths of the runs in rising order, and `Trials.margins` for each length.
    success
        The share of the runs that must succeed.
    """
    # Weibull's positions do not flatter a short sample, as the default's do.
    worst = np.array([np.quantile(each, 1 - success, method="weibull") for each in margins])
    # One unlucky point far beyond the crossing is noise, so two successes in a row settle it.
    settled = (worst > 0) & np.append(worst[1:] > 0, True)
    if not settled.any():
        return None
    first = int(settled.argmax())
    around = slice(max(first - 1, 0), first + 1)
    rough = float(np.interp(0.0, worst[around], events[around]))
    near = np.abs(np.log(events / rough)) < math.log(_POOLED_FACTOR)
    if near.sum() < 3:
        return rough
    sizes = np.sqrt([len(each) for each in margins])
    slope, intercept = np.polyfit(events[near], worst[near], 1, w=(sizes / np.sqrt(events))[near])
    pooled = -intercept / slope if slope > 0 else rough
    return float(np.clip(pooled, rough / 1.3, min(rough * 1.3, events[-1])))


def curve_of(
    label: str,
    trials: Sequence[Trials],
    truth: Families,
    exponent: float,
    success: float,
    count_rate_per_s: float | None,
) -> PlanCurve:
    """Return one mixture's success, probability and information against the number of events.

    Parameters
    ----------
    label, trials, truth
        The name of the mixture, its runs of each length, and its true families.
    exponent, success
        lambda in the model prior, and the share of the runs that must succeed.
    count_rate_per_s
        Of events in the fit range, if it is known.
    """
    trials = sorted(trials, key=lambda each: each.events)
    events = np.array([each.events for each in trials], float)
    margins = [each.margins(truth, exponent) for each in trials]
    numbers, wins = np.array([[len(each), np.sum(each > 0)] for each in margins], float).T
    moments = np.array([[_moments(each, truth, e) for each in trials] for e in EXPONENTS])
    needed = crossing(events, margins, success)
    # Laplace's rule of succession keeps the error above zero when every run agrees.
    smoothed = (wins + 1) / (numbers + 2)
    return PlanCurve(
        label=label,
        truth=truth,
        count_rate_per_s=count_rate_per_s,
        events=events,
        replicates=numbers,
        success=wins / numbers,
        success_error=np.sqrt(smoothed * (1 - smoothed) / numbers),
        probability=moments[..., 0],
        probability_error=moments[..., 1],
        information_bits=moments[..., 2],
        information_error=moments[..., 3],
        events_needed=needed,
        events_needed_error=needed and _crossing_error(events, margins, success, needed),
    )


def _crossing_error(events: Floats, margins: Sequence[Floats], success: float, at: float) -> float:
    """By the bootstrap, and with the error of the integrals, which a point's runs share."""
    random, near = np.random.default_rng(0), np.sort(np.argsort(np.abs(np.log(events / at)))[:40])
    found = []
    for _ in range(_BOOTSTRAPS):
        again = [random.choice(margins[i], len(margins[i])) + random.normal(0, 0.1) for i in near]
        found.append(crossing(events[near], again, success) or events[near[-1]])
    # Between points that are far apart, the straight line is itself a guess.
    gap = float(np.abs(events - at).min())
    return math.hypot(np.ptp(np.quantile(found, (0.16, 0.84))) / 2, gap / 2)


def _moments(trials: Trials, truth: Families, exponent: float) -> list[float]:
    """The means of Eqs. 6 and 8, each with its standard error."""
    index = trials.models.index(truth)
    log_probability = np.maximum(trials.log_posterior(exponent)[:, index], -700)
    probability = np.exp(log_probability)
    gain = probability * (log_probability - trials.log_priors[exponent][index]) / math.log(2)
    root = math.sqrt(len(gain) - 1)
    return [float(x) for each in (probability, gain) for x in (each.mean(), each.std() / root)]


def _log_total(log_values: Floats, chosen: Bools) -> Floats:
    return np.asarray(np.logaddexp.reduce(log_values[:, chosen], axis=1, initial=-np.inf))
