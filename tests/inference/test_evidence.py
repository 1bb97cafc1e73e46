"""The engine, against references that share no code with it."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

from neutronid.core.options.fit import FitOptions
from neutronid.inference.engine import density, elementary, modes
from neutronid.inference.engine.evidence import Integral
from neutronid.inference.engine.nested import NestedIntegral, from_unit_cube
from neutronid.inference.engine.priors import Dispersion, Lomax, Normal, Shares
from neutronid.inference.significance import jeffreys_grade, sigma
from neutronid.inference.submodels.cases import ModelSpace
from neutronid.model.forward import build_forward
from studies._evidence import integral_of, paper_case, random_case, reference_cases
from studies.evidence_accuracy import by_quadrature
from studies.interval_coverage import one_draw


@settings(deadline=None, derandomize=True)
@given(st.floats(1e-300, 1e300), st.floats(-200, 200))
def test_logarithm_and_exponential_match_the_library(x, y):
    assert elementary.log(x) == pytest.approx(math.log(x), rel=1e-14, abs=1e-15)
    assert elementary.exp(y) == pytest.approx(math.exp(y), rel=1e-10)


@pytest.mark.parametrize("alpha", [1e-6, 1e-2, 1.0, 50.0])
@pytest.mark.parametrize("scale", [0.1, 30.0, 1e6])
def test_likelihood_is_the_negative_binomial(alpha, scale):
    shape = np.linspace(2, 1, 20) / 30
    counts = np.random.default_rng(1).poisson(scale * shape).astype(float)
    problem, x = paper_case(counts, shape[None]).problem, np.array([1.1 * scale])
    ours = density.log_likelihood(problem, counts, x, np.log([alpha])) + density.count_terms(counts)
    right = stats.nbinom.logpmf(counts, 1 / alpha, 1 / (1 + alpha * x * shape)).sum()
    assert ours == pytest.approx(right, abs=1e-4)


def test_every_reference_evidence(data):
    for case, right in reference_cases():
        integral = integral_of(case)
        assert integral.log_evidence == pytest.approx(right, abs=0.02)
        assert integral.error <= 0.02


def test_random_single_sources_match_quadrature():
    random = np.random.default_rng(4)
    for _ in range(6):
        integral = integral_of(case := random_case(random, 1))
        assert integral.log_evidence == pytest.approx(by_quadrature(case), abs=4 * integral.error)


@pytest.mark.parametrize("total", [0, 20, 1e5, 1e9])
def test_twin_templates_act_as_one_with_the_convolved_prior(total):
    """With counts far under the prior's width, two equal sources gain p(0) * counts on one."""
    shape = np.exp(-np.linspace(0, 3, 40))
    counts = np.random.default_rng(2).poisson(total * shape / shape.sum())
    per_rate = shape / shape.sum() * (total + 1) * 1e-4
    one, two = (integral_of(paper_case(counts, [per_rate] * n)) for n in (1, 2))
    draws = one.sample(2**15)
    mean_rate = np.average(draws.x[:, 0], weights=np.exp(draws.log_weight - one.log_evidence))
    gain = stats.truncnorm.pdf(0, -1, np.inf, 1e8, 1e8) * mean_rate / per_rate.sum()
    assert two.log_evidence - one.log_evidence == pytest.approx(math.log(gain), abs=0.03)


def test_the_stated_error_is_honest_and_the_answer_repeats():
    random, pulls = np.random.default_rng(5), []
    for n in range(20):
        integral = integral_of(case := random_case(random, 2 + n % 5))
        value, error = integral.log_evidence, integral.error
        assert error <= 0.02
        assert integral_of(case).log_evidence == value
        integral.refine(0.0, 2**16)
        pulls.append((integral.log_evidence - value) / error)
    assert np.sqrt(np.mean(np.square(pulls))) < 1.5


def test_nested_sampling_agrees(lab):
    per_rate = [lab.per_neutron(name) for name in ("soft", "hard")]
    counts = lab.spectrum({"soft": 1e6, "hard": 1e6}, 1.0).counts
    case = paper_case(counts, per_rate)
    nested = NestedIntegral(case, counts, live_points=100)
    assert integral_of(case).log_evidence == pytest.approx(
        nested.log_evidence, abs=3 * nested.error
    )
    assert nested.effective_samples > 100
    assert 0 < nested.efficiency < 1


def tolerant_case(lab, rates, seconds):
    forward = build_forward([lab.run(rates, seconds)], lab.bank(), FitOptions())
    space = ModelSpace(forward, 2)
    return space.sub_models(*space.sets_of([tuple(rates)]))[0]


def test_tolerant_evidence_is_the_mean_likelihood_over_the_prior(lab):
    case = tolerant_case(lab, {"soft": 2e4, "hard": 2e4}, 1.0)
    counts, random, size = case.space.forward.counts, np.random.default_rng(0), len(case.priors)
    # Totals beyond the first tenth of the prior are far too many for these few counts.
    cube = random.random((6000, size + 1)) * np.append(0.12, np.ones(size))
    points = [from_unit_cube(case, u) for u in cube]
    heights = [density.log_likelihood(case.problem, counts, x[:size], x[size:]) for x in points]
    right = math.log(0.12 * np.mean(np.exp(heights))) + density.count_terms(counts)
    integral = Integral(case.problem, counts)
    integral.refine(0.01)
    assert integral.log_evidence == pytest.approx(right, abs=0.06)


def test_slopes_match_finite_differences(lab):
    case = tolerant_case(lab, {"soft": 1e6, "hard": 1e6}, 10.0)
    problem, counts = case.problem, case.space.forward.counts
    x = Integral(problem, counts).mode[0] + 0.13
    scratch = modes.scratch_for(problem)
    modes.node_terms(problem, counts, np.array([-6.0]), scratch.alpha)
    numeric = optimize.approx_fprime(
        x, lambda y: modes.log_posterior(problem, counts, y, scratch)[0], 1e-5
    )
    modes.expand(problem, counts, x, modes.log_posterior(problem, counts, x, scratch)[1], scratch)
    numeric[: problem.positive] -= 1 / x[: problem.positive]
    assert scratch.slope == pytest.approx(numeric, rel=2e-3, abs=0.02)


@pytest.mark.parametrize("prior", [Normal(1.0, 2.0), Lomax(9.0, 4.0), Shares(1)])
def test_quantiles_and_densities_are_of_one_prior(prior):
    mean, precision, power, offset = prior.coefficients
    limit = prior.quantiles(np.array([0.3]))[0] if prior == Shares(1) else prior.quantile(0.3)

    def height(x):
        return math.exp(prior.log_norm - 0.5 * precision * (x - mean) ** 2) / (x + offset) ** power

    assert integrate.quad(height, 0, limit, limit=200)[0] == pytest.approx(0.3, abs=1e-3)


def test_the_papers_dispersion_prior_is_exponential():
    assert math.exp(Dispersion(mean=1e-4).log_quantile(0.5)) == pytest.approx(
        1e-4 * math.log(2), 1e-3
    )


@pytest.mark.parametrize("mean_dispersion", [1.0, 1e-4])
def test_posterior_ranks_are_uniform(lab, mean_dispersion):
    templates = np.array([lab.per_neutron(name) for name in ("soft", "hard")])
    places = np.array([one_draw(lab.random, templates, mean_dispersion) for _ in range(120)])
    assert stats.kstest(places, "uniform").pvalue.min() > 0.002


def test_significance_scales():
    assert [round(sigma(lead), 2) for lead in (8, -13)] == [4.40, 5.45]
    assert sigma(690) < sigma(700) < sigma(1e6) < math.inf
    grades = [jeffreys_grade(math.log(factor)) for factor in (2, 5, 20, 50, 200)]
    assert grades == ["barely worth a mention", "substantial", "strong", "very strong", "decisive"]
