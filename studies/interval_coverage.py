"""Simulation-based calibration of the paper's model (Talts et al., arXiv:1804.06788).

Parameters are drawn from the prior and a spectrum from them. If the posterior is right, its 90 %
intervals hold the truth in 90 % of draws, and the truth's log-likelihood has a uniform rank.
"""

import argparse

import numpy as np
from scipy import stats

from neutronid.core.progress import silent
from neutronid.inference.engine import density
from neutronid.inference.engine.priors import Dispersion
from neutronid.inference.posterior import Posterior
from neutronid.inference.submodels.comparison import QUICK, Ranking, exact_integrals
from studies._evidence import paper_case, reference

_SAMPLES = 199


def one_draw(random, templates, mean_dispersion):
    """Where the true rates, dispersion and log-likelihood rank in the posterior, from 0 to 1."""
    rates = stats.truncnorm.rvs(-1, np.inf, 1e8, 1e8, size=len(templates), random_state=random)
    alpha, live_time_s = random.exponential(mean_dispersion), 10 ** random.uniform(-3.5, 3)
    counts = random.negative_binomial(1 / alpha, 1 / (1 + alpha * live_time_s * rates @ templates))
    case = paper_case(counts, live_time_s * templates, Dispersion(mean=mean_dispersion))
    counts = case.space.forward.counts
    ranking = Ranking(case.space, exact_integrals([case], counts, QUICK, silent), 0.0)
    samples = Posterior(ranking).samples(case)
    truth = rates * live_time_s * templates.sum(axis=1)
    places = [
        *(samples.weights @ (samples.x < truth)),
        samples.weights @ (samples.dispersion[:, 0] < alpha),
    ]
    some = samples.resampled(_SAMPLES)
    heights = [
        density.log_likelihood(case.problem, counts, x, np.log(dispersion))
        for x, dispersion in zip(
            [truth, *some.x], [np.array([alpha]), *some.dispersion], strict=True
        )
    ]
    return [*places, (np.sum(np.less(heights[1:], heights[0])) + random.random()) / (_SAMPLES + 1)]


def places(draws, mean_dispersion, seed=0):
    random = np.random.default_rng(seed)
    templates = np.array([reference()["templates"][name] for name in ("Cf-252", "PuBe")])
    return np.array([one_draw(random, templates, mean_dispersion) for _ in range(draws)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=4000)
    draws = parser.parse_args().draws
    for mean_dispersion in 1.0, 1e-4:
        found = places(draws, mean_dispersion)
        covered = 100 * np.mean(np.abs(found[:, :3] - 0.5) < 0.45, axis=0)
        print(
            f"Dispersion prior of mean {mean_dispersion:g}, {draws} draws: 90 % intervals cover "
            f"{covered[0]:.1f} % (Cf-252), {covered[1]:.1f} % (Pu-Be), {covered[2]:.1f} % "
            f"(dispersion); target 88 to 92. Log-likelihood ranks against uniform: "
            f"Kolmogorov-Smirnov p = {stats.kstest(found[:, 3], 'uniform').pvalue:.2f}"
        )


if __name__ == "__main__":
    main()
