"""How well a fit describes its counts, as a p-value that is uniform when the model is right.

The plain posterior predictive p-value uses the data twice, and crowds around one half (Robins, van
der Vaart and Ventura, J. Am. Stat. Assoc. 95, 1143). Here the deviance of the best fit is compared
with that of replicated counts, less the effective number of fitted parameters.
"""

from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Floats

_REPLICAS = 400
"""They give the expected deviance to a twentieth of its standard deviation."""


@dataclass(frozen=True, kw_only=True)
class GoodnessOfFit:
    """The deviance of one observable's fit, which is a chi-square that holds for few counts too."""

    deviance: float
    expected_deviance: float
    """For a correct model. With many counts in each bin, this is the degrees of freedom."""
    p_value: float
    """The chance of a deviance this large from counting errors, those of the templates included."""


def goodness_of_fit(
    counts: Floats, draws: Floats, dispersion: Floats, scatter: Floats | float = 0.0
) -> GoodnessOfFit:
    """Return the goodness of a fit from its posterior.

    Parameters
    ----------
    counts
        The measured counts in each bin.
    draws
        (draws, bins): the expected counts for equally weighted draws of the posterior.
    dispersion
        The relative variance of each bin's expectation, from counting errors of the templates.
    scatter
        The further relative variance that the fit allowed. It does not excuse a misfit here.
    """
    from scipy.special import gammaincc  # Late: every result type imports this module.

    expected = np.maximum(draws.mean(axis=0), 1e-9)
    variance = expected + (dispersion + scatter) * expected**2
    parameters = np.minimum(draws.var(axis=0) / variance, 1).sum()
    size, random = 1 / np.maximum(dispersion, 1e-12), np.random.default_rng(0)
    means = random.gamma(size, expected / size, (_REPLICAS, len(expected)))
    replicas = _deviance(random.poisson(np.minimum(means, 1e15)).astype(float), expected, size)
    deviance = float(_deviance(counts, expected, size))
    # A fit with as many parameters as bins keeps one degree of freedom, which errs towards it.
    mean = max(float(replicas.mean() - parameters), min(float(replicas.mean()), 1.0))
    scale = max(float(replicas.var() / replicas.mean()), 0.5)
    p_value = float(gammaincc(mean / scale, deviance / scale))
    return GoodnessOfFit(deviance=deviance, expected_deviance=mean, p_value=p_value)


def _deviance(counts: Floats, expected: Floats, size: Floats) -> Floats:
    """Twice the negative binomial log likelihood ratio, summed over the last axis."""
    from scipy.special import xlogy

    excess = np.log1p((counts - expected) / (expected + size))
    terms = xlogy(counts, counts / expected) - (counts + size) * excess
    return np.asarray(2 * np.maximum(terms, 0).sum(axis=-1))
