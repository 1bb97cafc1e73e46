import numpy as np
import pytest
from scipy.stats import norm

from neutronid.core.errors import MissingFactError
from neutronid.psd.bands.fit import PsdSample, adapt_bands, fit_bands
from neutronid.psd.bands.probability import band_at, neutron_probability

LIGHT = np.array([0.2, 0.5, 1.0, 2.0])


def gamma_band(light):
    return 0.16 + 0 * light, 0.013 / np.sqrt(light) + 0.002


def neutron_band(light):
    return 0.31 - 0.035 * np.log(light), 0.015 / np.sqrt(light) + 0.003


def events(gammas, neutrons, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    light = 0.06 + rng.exponential(0.7, gammas + neutrons)
    is_neutron = np.arange(len(light)) >= gammas
    mean, sigma = np.where(is_neutron, neutron_band(light), gamma_band(light))
    psd = rng.normal(mean + shift, sigma)
    return PsdSample("light_mevee", light.astype(np.float32), psd.astype(np.float32))


@pytest.mark.parametrize(
    ("gammas", "neutrons"), [(20_000, 20_000), (200_000, 1500), (1500, 50_000)]
)
def test_both_bands_are_found_whatever_their_shares(gammas, neutrons):
    bands = fit_bands(events(gammas, neutrons))
    for fitted, true in ((bands.gamma, gamma_band), (bands.neutron, neutron_band)):
        mean, sigma = band_at(bands, fitted, LIGHT)
        assert np.all(np.abs(mean - true(LIGHT)[0]) < 0.3 * true(LIGHT)[1])
        assert sigma == pytest.approx(true(LIGHT)[1], rel=0.15)


def test_probabilities_are_those_of_the_true_mixture():
    sample = events(60_000, 20_000)
    flags = np.zeros(len(sample.psd), np.uint16)
    found, _ = neutron_probability(fit_bands(sample), sample.size, sample.psd, flags)
    neutron = norm.pdf(sample.psd, *neutron_band(sample.size))
    true = neutron / (neutron + 3 * norm.pdf(sample.psd, *gamma_band(sample.size)))
    assert np.nanmean(np.abs(found - true)) < 0.004


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("counts", [(300, 0), (100_000, 0), (0, 300), (0, 100_000)])
def test_a_lone_band_is_never_split_nor_guessed_at(counts, seed):
    with pytest.raises(MissingFactError, match="--lone-band"):
        fit_bands(events(*counts, seed=seed))


def test_rounded_values_do_not_look_like_bands():
    sample = events(100_000, 0)
    rounded = PsdSample(sample.axis, sample.size, sample.psd.round(2))
    assert fit_bands(rounded, lone_band="gamma").neutron is None


def test_a_lone_band_is_named_by_the_calibration_run():
    reference = fit_bands(events(20_000, 0, seed=1), lone_band="gamma")
    assert fit_bands(events(5000, 0), reference).neutron is None
    assert fit_bands(events(0, 5000), reference).gamma is None


def test_bands_that_have_merged_do_not_pass_for_gammas():
    reference = fit_bands(events(20_000, 0, seed=1), lone_band="gamma")
    sample = events(20_000, 0)
    blurred = sample.psd + np.random.default_rng(2).normal(0.01, 0.025, 20_000).astype(np.float32)
    with pytest.raises(MissingFactError):
        fit_bands(PsdSample(sample.axis, sample.size, blurred), reference)


def test_stored_bands_are_kept_refilled_or_dropped_as_the_run_demands():
    stored = fit_bands(events(20_000, 20_000))
    assert adapt_bands(stored, events(20_000, 20_000, seed=1)) == stored
    refilled = adapt_bands(stored, events(38_000, 2000, seed=1))
    assert refilled.neutron == stored.neutron
    assert refilled.at(refilled.neutron_share, LIGHT) == pytest.approx(0.05, abs=0.015)
    assert adapt_bands(stored, events(20_000, 20_000, seed=1, shift=0.03)) is None
