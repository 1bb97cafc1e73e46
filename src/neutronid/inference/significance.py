"""Bayes factors between models, on the scales that people quote."""

import math
from collections.abc import Sequence
from itertools import combinations
from statistics import NormalDist

from neutronid.inference.result import Comparison, ModelResult

_COMPARED_MODELS = 6
"""Their 15 pairs are as many as a table can show."""
_JEFFREYS_GRADES = ("barely worth a mention", "substantial", "strong", "very strong", "decisive")


def comparisons(models: Sequence[ModelResult]) -> tuple[Comparison, ...]:
    """Return the Bayes factor of each pair of leading models (Eq. 2 of arXiv:2512.10044).

    Parameters
    ----------
    models
        The most probable first.
    """
    leading = [model for model in models[:_COMPARED_MODELS] if math.isfinite(model.log_evidence)]
    return tuple(
        Comparison(
            model=model.sources,
            rival=rival.sources,
            log_bayes_factor=lead,
            log_bayes_factor_error=math.hypot(model.log_evidence_error, rival.log_evidence_error),
            log_odds=lead + model.log_prior - rival.log_prior,
            grade=jeffreys_grade(lead),
            sigma=sigma(lead),
        )
        for model, rival in combinations(leading, 2)
        for lead in [model.log_evidence - rival.log_evidence]
    )


def jeffreys_grade(log_bayes_factor: float) -> str:
    """Return the grade on Jeffreys' scale, whose steps are half a decade wide.

    Parameters
    ----------
    log_bayes_factor
        ln B, of either sign.
    """
    return _JEFFREYS_GRADES[min(int(2 * abs(log_bayes_factor) / math.log(10)), 4)]


def sigma(log_bayes_factor: float) -> float:
    """Return the two-sided significance of the p-value that solves ``B = -1 / (e p ln p)``.

    Parameters
    ----------
    log_bayes_factor
        ln B, of either sign.

    Examples
    --------
    >>> round(sigma(8), 2)
    4.4
    """
    lead = abs(log_bayes_factor)
    # With t = -ln p the equation is t - ln t = 1 + ln B, which Newton's method solves from above.
    t = 2 + 2 * lead
    for _ in range(50):
        t -= (t - math.log(t) - 1 - lead) / max(1 - 1 / t, 1e-9)
    if t < 700:
        return -NormalDist().inv_cdf(math.exp(-t) / 2)
    return math.sqrt(2 * t - math.log(math.pi * t))
