"""Is the fast evidence right, and is its stated error honest?"""

import argparse

import numpy as np
from scipy.special import gammaln, log_ndtr, logsumexp

from neutronid.banks.candidates import load_candidates
from neutronid.core.options.fit import FitOptions
from neutronid.inference.engine.nested import NestedIntegral
from neutronid.inference.submodels.comparison import FULL
from neutronid.inference.weighing import compute_evidences
from neutronid.model.forward import build_forward
from studies import _geant4 as geant4
from studies import sensitivity
from studies._evidence import integral_of, random_case, reference_cases


def by_quadrature(case):
    """Eq. 1 for one source, written out afresh and summed on grids."""
    counts, (source,) = case.space.forward.counts, case.sources

    def log_integrand(log_rate, log_alpha):
        rate, r = np.exp(log_rate)[:, None, None], np.exp(-log_alpha)[:, None]
        mu = rate * source.counts_per_rate * source.shape
        # Where r is vast, the difference of log-gamma functions is taken from their series.
        ratio = np.where(
            r < 1e6,
            gammaln(counts + r) - gammaln(r),
            (counts + r - 0.5) * np.log1p(counts / r) + counts * (np.log(r) - 1),
        )
        bins = ratio - gammaln(counts + 1) - r * np.log1p(mu / r) - counts * np.log1p(r / mu)
        rate_prior = -0.5 * (rate[:, 0] / 1e8 - 1) ** 2 - np.log(1e8 * np.sqrt(2 * np.pi))
        measure = log_rate[:, None] + log_alpha - np.exp(log_alpha)
        return bins.sum(axis=2) + rate_prior - log_ndtr(1) + measure

    # Rates lie closest together about the best Poisson fit, where the integrand can be narrowest.
    steps, width = np.arange(-16, 16, 0.04), 0.5 / np.sqrt(1 + counts.sum())
    centre = min(np.log((1 + counts.sum()) / source.counts_per_rate), np.log(3e8))
    steps = steps[np.abs(width * np.sinh(steps)) < 20]
    log_rate, log_cell = centre + width * np.sinh(steps), np.log(0.04 * width * np.cosh(steps))
    log_alpha = np.linspace(-32, 6, 39)
    for _ in range(2):
        values = logsumexp(log_integrand(log_rate, log_alpha) + log_cell[:, None], axis=0)
        total = logsumexp(values) + np.log(log_alpha[1] - log_alpha[0])
        inside = log_alpha[values > values.max() - 15]
        log_alpha = np.linspace(inside[0] - 1, inside[-1] + 1, 50)
    return total


def against_reference():
    misses = [abs(integral_of(case).log_evidence - right) for case, right in reference_cases()]
    print(f"{len(misses)} reference evidences: largest miss {max(misses):.3f} (target 0.02)")


def summarise(title, misses, errors):
    pulls = np.abs(misses) / errors
    print(
        f"{title}: largest miss {np.abs(misses).max():.3f}, largest stated error "
        f"{errors.max():.3f} (target 0.02); miss over stated error: rms "
        f"{np.sqrt(np.mean(pulls**2)):.2f}, within 2 in {100 * np.mean(pulls < 2):.1f} %, "
        f"within 3 in {100 * np.mean(pulls < 3):.1f} %"
    )


def honesty(number):
    random, rows = np.random.default_rng(1), []
    for _ in range(number // 2):
        integral = integral_of(case := random_case(random, 1))
        rows.append((integral.log_evidence - by_quadrature(case), integral.error))
    summarise(f"{len(rows)} random models of 1 source, against quadrature", *np.transpose(rows))
    rows = []
    for n in range(number):
        integral = integral_of(random_case(random, 2 + n % 5))
        value, error = integral.log_evidence, integral.error
        integral.refine(0.0, 2**18)
        rows.append((value - integral.log_evidence, error))
    summarise(f"{number} of 2 to 6 sources, against 262,144 draws", *np.transpose(rows))


def compare(label, fast, nested):
    miss = fast.log_evidence - nested.log_evidence
    print(
        f"  {label:44} fast {fast.log_evidence:9.3f} +- {fast.error:.3f}, dynesty "
        f"{nested.log_evidence:9.3f} +- {nested.error:.3f}: {miss:+.3f}, "
        f"{abs(miss) / nested.error:.1f} errors",
        flush=True,
    )


def against_dynesty(number):
    print("The paper's model against dynesty (target: within 3 of its errors)")
    random = np.random.default_rng(2)
    for n in range(number):
        case = random_case(random, 1 + n % 6, most_counts=1e4)
        counts = case.space.forward.counts
        label = f"{len(case.sources)} sources, {counts.sum():.0f} counts"
        compare(label, integral_of(case), NestedIntegral(case, counts, seed=n))


def tolerant_against_dynesty(live_points):
    print("The tolerant model's leading case against a long dynesty run (target: within 0.1)")
    random, options = np.random.default_rng(3), FitOptions()
    physics, measured = load_candidates([], "EJ-309", None), sensitivity.measured_bank(random)
    for bank, sources, events, detector in (
        (physics, ["cf252"], 300, geant4.random_detector(random)),
        (physics, ["E2.45"], 3000, geant4.random_detector(random)),
        (physics, ["ambe"], 3000, geant4.random_detector(random)),
        (physics, ["E5"], 1000, geant4.random_detector(random)),
        (measured, ["cf252", "pube"], 3000, geant4.Detector(gain=1.02)),
    ):
        edges = geant4.band(0.3, 10)
        shapes = [geant4.shape(source, edges, detector) for source in sources]
        shares = np.full(len(sources), 1 / len(sources))
        run = geant4.measurement(random, edges, shapes, shares, events)
        forward = build_forward([run], bank, options)
        ranking = compute_evidences(forward, options, FULL)
        case = next(iter(ranking.log_weights))
        nested = NestedIntegral(case, forward.counts, live_points=live_points)
        label = f"{'+'.join(case.model)}, {events:g} counts, {len(case.priors) + 1} parameters"
        compare(label, ranking.fast[case], nested)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=400, help="for the honesty of the error")
    parser.add_argument("--nested", type=int, default=6, help="models to compare with dynesty")
    parser.add_argument("--live-points", type=int, default=1000, help="0 skips the tolerant model")
    arguments = parser.parse_args()
    against_reference()
    if arguments.models:
        honesty(arguments.models)
    against_dynesty(arguments.nested)
    if arguments.live_points:
        tolerant_against_dynesty(arguments.live_points)


if __name__ == "__main__":
    main()
