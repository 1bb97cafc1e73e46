"""The cross-check: the same integral by dynesty, with the settings of arXiv:2512.10044."""

import sys
import warnings
from typing import Any

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.errors import FitError, InputError
from neutronid.inference.engine import density
from neutronid.inference.engine.priors import Shares
from neutronid.inference.engine.sampling import Draws
from neutronid.inference.submodels.cases import SubModel

_LIVE_POINTS = 1024
_EVIDENCE_TOLERANCE = 0.1
_MOST_CALLS_A_POINT = 1000
"""Likelihood calls for each live point, after which uniform draws have stalled. A judgement."""
_MOST_UNIFORM_DIMENSIONS = 9
"""Beyond this an ellipsoid is nearly all empty, and slices take the place of uniform draws."""


class NestedIntegral:
    """A sub-model's evidence and posterior, by nested sampling.

    Parameters
    ----------
    case, counts
        The sub-model, and the counts in its bins.
    seed, live_points
        The seed of dynesty's random numbers, and its number of live points.
    """

    def __init__(
        self, case: SubModel, counts: Floats, seed: int = 0, live_points: int = _LIVE_POINTS
    ) -> None:
        results = None
        if len(case.priors) + case.problem.kinds <= _MOST_UNIFORM_DIMENSIONS:
            results = _run(
                case, counts, seed, live_points, "unif", _MOST_CALLS_A_POINT * live_points
            )
        if results is None:
            results = _run(case, counts, seed, live_points, "rslice", sys.maxsize)
        if results is None:
            raise FitError(
                f"nested sampling of {' + '.join(case.model)} stalled: use --engine fast"
            )
        size = len(case.priors)
        weights, points = results.importance_weights(), results.samples
        self.log_evidence, self.error = float(results.logz[-1]), float(results.logzerr[-1])
        self.effective_samples = float(1 / np.sum(weights**2))
        self.efficiency = float(results.eff) / 100
        self._draws = Draws(points[:, :size].copy(), points[:, size:].copy(), results.logwt)

    def sample(self, draws: int) -> Draws:
        """Return the run's own weighted points.

        Parameters
        ----------
        draws
            Ignored: the run has made all that there are.
        """
        return self._draws


def _run(
    case: SubModel, counts: Floats, seed: int, live_points: int, method: str, most_calls: int
) -> Any:
    """Return dynesty's results, or None if it stalls, as it can with many absent sources."""
    try:
        import dynesty
    except ImportError as error:
        raise InputError("--engine nested needs dynesty: install neutronid[nested]") from error
    problem, size, constant = case.problem, len(case.priors), density.count_terms(counts)
    sampler = dynesty.NestedSampler(
        lambda x: constant + density.log_likelihood(problem, counts, x[:size], x[size:]),
        lambda u: from_unit_cube(case, u),
        size + problem.kinds,
        nlive=live_points,
        bound="single",
        sample=method,
        rstate=np.random.default_rng(seed),
    )
    with warnings.catch_warnings():
        # Its advice on bounds is for whoever chose the settings, and the paper did.
        warnings.simplefilter("ignore", UserWarning)
        warnings.filterwarnings("error", "Ellipsoid sampling is extremely inefficient")
        try:
            sampler.run_nested(dlogz=_EVIDENCE_TOLERANCE, maxcall=most_calls, print_progress=False)
        except RuntimeWarning:
            return None
    # A run that was cut short ends with much of its weight still on the live points.
    left = sampler.results.importance_weights()[-live_points:].sum()
    return sampler.results if left < _EVIDENCE_TOLERANCE else None


def from_unit_cube(case: SubModel, u: Floats) -> Floats:
    """Return a sub-model's parameters, and then its log dispersions, at quantiles of the prior.

    Parameters
    ----------
    case
        The sub-model.
    u
        A point in the unit cube, with one level for each value.
    """
    values: list[float] = []
    quantiles = np.clip(u, 1e-15, 1 - 1e-15).tolist()
    for i, prior in enumerate(case.priors):
        if not isinstance(prior, Shares):
            values.append(prior.quantile(quantiles[i]))
        elif i == 0:
            values.extend(prior.quantiles(u))
    values.extend(map(case.space.dispersion.log_quantile, quantiles[len(values) :]))
    return np.array(values)
