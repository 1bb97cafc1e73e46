import json

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import erfc

from neutronid.banks.gam import fit_gam
from neutronid.banks.measured import template_from_measurement
from neutronid.core.errors import FitError, InputError, MissingFactError
from neutronid.core.spectra import Measurement, Spectrum

FINE = np.arange(2001) * 0.01
EDGES = FINE[::5]
LIGHT = FINE[:-1] + 0.005
BAND = (0.1, 20.0)


def recoil_edge(light_mevee):
    return erfc((LIGHT - light_mevee) / (0.1 * np.sqrt(light_mevee)))


SHAPES = {
    "fission": np.exp(-LIGHT / 1.1) / LIGHT**0.7,
    "D-D": recoil_edge(0.75) / LIGHT**0.35,
    "D-T": recoil_edge(7.5) * (1 + 8 * np.exp(-LIGHT / 0.3)),
}


def binned(fine):
    return fine.reshape(-1, 5, *fine.shape[1:]).sum(axis=1)


def truth(shape, total):
    """Counts in each data bin, ``total`` of them in the band."""
    return binned(SHAPES[shape]) * total / SHAPES[shape][10:].sum()


def fitted(counts, *, rate=1.0, background=(), **spectrum):
    """With one neutron emitted, as by default, a template's values are counts."""
    fields = {"edges": EDGES, "usable_band": BAND, "live_time_s": 1.0} | spectrum
    spectra = (Spectrum(counts=np.asarray(counts, float), **fields),)
    run = Measurement(name="run", spectra=spectra, background=background, distance_cm=50.0)
    (template,) = template_from_measurement(run, "source", emission_rate_per_s=rate)
    return template


def total_error(template):
    return np.linalg.norm(template.error_modes.sum(axis=0))


def test_the_fit_is_the_minimum_that_a_general_optimiser_finds():
    x = np.linspace(0, 1, 60)
    exposure, known = 0.5 + x, np.full(60, 20.0)
    counts = np.random.default_rng(0).poisson(exposure * 300 * np.exp(np.sin(5 * x)) + known)
    gam = fit_gam(x, counts.astype(float), exposure, known)
    basis = gam.splines.at(x)

    def cost(coefficients):
        mean = exposure * np.exp(basis @ coefficients) + known
        roughness = np.sum(np.diff(coefficients, 2) ** 2)
        return (
            np.sum(mean - counts - counts * np.log(mean / counts)) + gam.smoothing * roughness / 2
        )

    best = minimize(cost, np.full(gam.splines.size, 6.0), method="BFGS")
    np.testing.assert_allclose(gam.curve(x), np.exp(basis @ best.x), rtol=2e-3)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("total", [300, 1e4, 1e6, 1e8])
def test_templates_follow_the_truth_within_their_errors(shape, total):
    random = np.random.default_rng(1)
    expected = truth(shape, total)
    pulls, squared_errors = [], []
    for _ in range(3):
        template = fitted(random.poisson(expected))
        missed, filled = binned(template.values) - expected[2:], expected[2:] > 1
        pulls.append((missed / np.linalg.norm(binned(template.error_modes), axis=1))[filled])
        squared_errors.append(missed[filled] ** 2 / expected[2:][filled])
        assert np.all(template.values > 0)
        assert binned(template.values)[expected[2:] < 1e-3].sum() < 3
        assert total_error(template) == pytest.approx(np.sqrt(total), rel=0.15)
    assert np.mean(np.abs(pulls) < 2.576) > 0.93
    # The raw histogram would score 1. The few bins of D-D leave little to smooth.
    assert np.mean(squared_errors) < (1.3 if shape == "D-D" else 0.6)


def test_the_fine_grid_resolves_the_inside_of_bins():
    template = fitted(truth("fission", 1e8).round())
    np.testing.assert_allclose(template.edges, FINE[10:])
    expected = 1e8 * SHAPES["fission"][10:] / SHAPES["fission"][10:].sum()
    np.testing.assert_allclose(template.values[:500], expected[:500], rtol=0.015)


def test_lone_counts_above_the_end_point_make_a_level_and_no_spikes():
    template = fitted(np.random.default_rng(2).poisson(truth("D-D", 1e6) + 0.03))
    above = binned(template.values)[40:]
    assert above.max() < 1.01 * above.min()
    assert above.mean() == pytest.approx(0.03, abs=0.02)


def test_a_faint_level_under_the_accidentals_is_kept():
    counts = np.random.default_rng(2).poisson(truth("D-D", 1e6) + 1 + 5)
    template = fitted(counts, accidentals=np.full(400, 5.0))
    assert binned(template.values)[40:].mean() == pytest.approx(1, abs=0.5)


def test_acceptance_leakage_accidentals_and_background_are_taken_out():
    random = np.random.default_rng(3)
    source, cosmic = truth("fission", 1e5), truth("D-T", 3e4)
    acceptance = np.linspace(0.6, 0.95, 400)
    leakage, accidentals = truth("D-D", 2e3), np.full(400, 5.0)
    background = Spectrum(
        edges=EDGES,
        counts=random.poisson(2 * (cosmic * 0.9 + leakage / 4)).astype(float),
        acceptance=np.full(400, 0.9),
        gamma_leakage=leakage / 2,
        live_time_s=2.0,
    )
    template = fitted(
        random.poisson((source + cosmic) * acceptance + leakage + accidentals),
        acceptance=acceptance,
        gamma_leakage=leakage,
        accidentals=accidentals,
        background=(background,),
    )
    np.testing.assert_allclose(binned(template.values)[:40], source[2:42], rtol=0.05)
    assert template.values.sum() == pytest.approx(1e5, rel=0.015)
    assert total_error(template) > 1000 / 0.6


@pytest.mark.parametrize("background_counts", [0, 20, 400])
def test_a_short_background_run_adds_its_counting_error(background_counts):
    counts = np.random.default_rng(4).multinomial(background_counts, truth("D-D", 1)[2:])
    background = Spectrum(edges=EDGES[2:], counts=counts.astype(float), live_time_s=0.1)
    expected = truth("D-D", 1e5 + 10 * background_counts)
    template = fitted(expected.round(), background=(background,))
    assert template.values.sum() == pytest.approx(1e5, rel=0.002)
    error = np.sqrt(expected[2:].sum() + 100 * background_counts)
    assert total_error(template) == pytest.approx(error, rel=0.1)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("threshold_mevee", [0.08, 0.22, 0.4])
def test_the_trigger_roll_off_of_a_bare_spectrum_is_left_out(shape, threshold_mevee):
    efficiency = erfc((threshold_mevee - LIGHT) / (0.2 * threshold_mevee)) / 2
    counts = binned(SHAPES[shape] * efficiency) * 1e5 / SHAPES[shape].sum()
    start = fitted(np.random.default_rng(5).poisson(counts), usable_band=None).edges[0]
    assert np.interp(start + 0.025, LIGHT, efficiency) > 0.98
    assert start < 1.5 * threshold_mevee + 0.1


def test_a_steep_spectrum_starts_above_its_peak():
    counts = truth("D-T", 1e5).round()
    counts[:5] = 170, 11000, 13000, 8600, 7200
    assert fitted(counts, usable_band=None).edges[0] == EDGES[3]


def test_a_bare_spectrum_that_is_already_cut_keeps_its_first_bin():
    counts = truth("fission", 1e4).round()
    assert fitted(counts[6:], edges=EDGES[6:], usable_band=None).edges[0] == EDGES[6]


def test_an_overflow_bin_is_no_part_of_the_template():
    counts = truth("fission", 1e5).round()
    counts[60], counts[61:] = counts[60:].sum(), 0
    assert 2 < fitted(counts, usable_band=None).edges[-1] <= EDGES[60]


def test_thousands_of_channels_are_merged():
    edges = np.linspace(0, 8, 8193)
    expected = 40 * np.exp(-edges[1:]) * erfc((0.2 - edges[1:]) / 0.04) / 2
    template = fitted(np.random.default_rng(6).poisson(expected), edges=edges, usable_band=None)
    assert 0.24 < template.edges[0] < 0.4
    assert len(template.values) <= 2000
    assert template.values.sum() == pytest.approx(40 * 1024 * np.exp(-template.edges[0]), rel=0.02)


def test_a_time_of_flight_spectrum_keeps_its_rising_side():
    edges = np.linspace(1, 10, 91)
    expected = 1e4 * np.exp(-0.5 * ((edges[1:] - 4) / 1.5) ** 2)
    template = fitted(expected.round(), edges=edges, kind="tof", usable_band=None)
    assert template.kind == "tof"
    np.testing.assert_allclose(binned(template.values), expected, rtol=0.02, atol=1)


def test_a_template_is_absolute_only_with_both_rate_and_live_time():
    counts = truth("fission", 1e4).round()
    absolute = fitted(counts, rate=2e5, live_time_s=50.0)
    assert (absolute.normalisation, absolute.distance_cm) == ("per_emitted", 50.0)
    assert absolute.values.sum() == pytest.approx(1e4 / 1e7, rel=0.005)
    json.dumps(absolute.provenance, allow_nan=False)
    for template in fitted(counts, rate=None), fitted(counts, live_time_s=None):
        assert (template.normalisation, template.distance_cm) == ("shape", None)
        assert template.values.sum() == pytest.approx(1)


@pytest.mark.parametrize("filled", [[2], [399], [50], [2, 399], [30, 31]])
def test_counts_in_a_bin_or_two_give_a_template_of_those_counts(filled):
    counts = np.zeros(400)
    counts[filled] = 1e4
    template = fitted(counts)
    assert np.isfinite(template.error_modes).all()
    assert template.values.sum() == pytest.approx(counts.sum(), rel=0.01)


@pytest.mark.parametrize(
    ("total", "options", "error", "words"),
    [
        (0, {}, FitError, "too few"),
        (0, {"usable_band": None}, FitError, "too few"),
        (
            1e4,
            {"background": (Spectrum(edges=EDGES[9:], counts=np.ones(391), live_time_s=1.0),)},
            InputError,
            "must reach down to 0.1",
        ),
        (30, {}, FitError, "count longer"),
        (1e4, {"gamma_leakage": truth("fission", 9e3)}, FitError, "too few"),
        (1e4, {"usable_band": (1.0, 1.1)}, FitError, "bins in the usable band"),
        (
            1e4,
            {"background": (Spectrum(edges=EDGES, counts=np.ones(400)),)},
            MissingFactError,
            "live time",
        ),
    ],
)
def test_what_cannot_make_a_template_says_why(total, options, error, words):
    with pytest.raises(error, match=words):
        fitted(truth("fission", total), **options)
