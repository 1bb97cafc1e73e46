"""The analytic line shapes and their fit, against the Monte Carlo of gammas."""

from dataclasses import replace

import numpy as np
import pytest

from neutronid.core.spectra import Spectrum
from neutronid.model.gamma_band.band import gamma_band
from neutronid.model.gamma_band.edges import fit_edges
from neutronid.model.gamma_band.scales import possible_scales
from studies._gamma_spectra import EDGES, SMALL_CELL, SOURCES, cell_spectrum

FISSION = None


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def pull(fit, mev, truth):
    return (fit.lines[mev].fluence_per_cm2 - truth) / fit.lines[mev].error_per_cm2


@pytest.mark.parametrize(("gain", "width"), [(1.0, 1.0), (0.95, 1.4), (1.05, 0.7)])
def test_lines_are_measured_over_a_continuum(rng, gain, width):
    truth = {2.223: 3e4, 4.439: 2e4}
    fit = fit_edges(cell_spectrum(truth | {FISSION: 1e5}, rng, gain, width))
    for mev, fluence in truth.items():
        assert abs(pull(fit, mev, fluence)) < 2.5
        assert fit.lines[mev].error_per_cm2 < 0.2 * fluence
    assert abs(pull(fit, 6.129, 0)) < 3
    assert fit.gain == pytest.approx(gain, abs=0.02)
    assert sum(fit.components.values()) == pytest.approx(fit.expected)
    assert fit.expected.sum() == pytest.approx(fit.counts.sum(), rel=0.03)


@pytest.mark.parametrize("source", [SOURCES["Cs-137"], SOURCES["Co-60"], {FISSION: 1}])
def test_a_strong_stranger_neither_makes_nor_hides_a_line(rng, source):
    fluences = {mev: 2e7 * part for mev, part in source.items()}
    fit = fit_edges(cell_spectrum(fluences | {4.439: 3e3}, rng, pile_up=0.01))
    for mev, truth in {0.847: 0, 2.223: 0, 4.439: 3e3, 6.129: 0}.items():
        assert abs(pull(fit, mev, truth)) < 3.5


def test_thin_bars_say_nothing_of_lines(rng):
    """Their electrons leave, so a missing 4.44 MeV edge would wrongly rule out beryllium."""
    spectrum = cell_spectrum({FISSION: 2e4}, rng)
    bar = SMALL_CELL.model_copy(update={"shape": "bar", "size_mm": (6, 50, 6)})
    small = SMALL_CELL.model_copy(update={"size_mm": (25, 25)})
    assert gamma_band(replace(spectrum, cells=(bar,) * 12)) is None
    assert gamma_band(replace(spectrum, cells=(small,))) is not None


def test_an_absent_line_scatters_about_zero(rng):
    pulls = [pull(fit_edges(cell_spectrum({FISSION: 2e4}, rng)), 4.439, 0) for _ in range(30)]
    assert abs(np.mean(pulls)) < 0.5
    # The error also holds the freedom of the gain and the continuum, which do not vary here.
    assert 0.25 < np.std(pulls) < 1.3


def test_the_fluence_is_the_mean_over_cells_of_the_size_given(rng):
    one = cell_spectrum({4.439: 1e4}, rng)
    alone = fit_edges(one).lines[4.439].fluence_per_cm2
    shared = fit_edges(replace(one, cells=(SMALL_CELL,) * 4)).lines[4.439].fluence_per_cm2
    assert shared == pytest.approx(alone / 4, rel=0.01)
    large = [SMALL_CELL.model_copy(update={"size_mm": (76, 76)})]
    assert fit_edges(replace(one, cells=()), large).lines[4.439].fluence_per_cm2 < alone / 2.5
    assert fit_edges(one, large).lines[4.439].fluence_per_cm2 == alone


def test_an_upper_limit_gives_no_line_near_or_above_it(rng):
    whole = cell_spectrum({4.439: 1e4, 2.223: 1e4}, rng)
    cut = replace(whole, gamma_counts=whole.gamma_counts * (EDGES[1:] <= 4), usable_band=(0.2, 3.9))
    assert max(fit_edges(cut).lines) == 2.615


def test_a_band_that_dies_away_bounds_the_lines_above_it(rng):
    spectrum = replace(cell_spectrum({2.223: 1e4}, rng), usable_band=(0.2, 3.2))
    line = fit_edges(spectrum).lines[4.439]
    assert line.fluence_per_cm2 == 0
    assert 0 < line.error_per_cm2 < 300


def test_neutrons_that_failed_the_cut_are_not_gammas(rng):
    clean = cell_spectrum({4.439: 3e3}, rng)
    # A step in the acceptance, which would pass for the edge of hydrogen's line.
    neutrons, acceptance = 2e4 * np.exp(-EDGES[1:]), np.where(EDGES[1:] < 2.05, 0.6, 1.0)
    mixed = replace(clean, gamma_counts=clean.gamma_counts + neutrons * (1 - acceptance))
    mixed = replace(mixed, counts=neutrons * acceptance)
    blind, aware = fit_edges(mixed), fit_edges(replace(mixed, acceptance=acceptance))
    assert pull(blind, 2.223, 0) > 2 > abs(pull(aware, 2.223, 0))
    assert abs(aware.lines[2.223].fluence_per_cm2) < blind.lines[2.223].fluence_per_cm2 / 5


def test_there_is_no_fit_without_gammas():
    neutrons = Spectrum(edges=EDGES, counts=1e4 * np.exp(-EDGES[1:]))
    assert fit_edges(neutrons) is None
    assert fit_edges(replace(neutrons, gamma_counts=0 * neutrons.counts)) is None
    assert fit_edges(replace(neutrons, gamma_counts=0.01 * neutrons.counts)) is None


@pytest.mark.parametrize("gain", [0.6, 1.0, 1.4])
def test_several_edges_fix_the_scale(rng, gain):
    spectrum = cell_spectrum({1.461: 3e4, 2.223: 3e4, 4.439: 3e4}, rng, gain)
    best = max(possible_scales(gamma_band(spectrum)), key=lambda scale: scale.probability)
    assert best.probability > 0.95
    assert best.gain == pytest.approx(gain, rel=0.02)
    assert best.lines_mev == (1.461, 2.223, 4.439)


def test_an_unlisted_line_or_a_continuum_leaves_the_scale_alone(rng):
    assert possible_scales(gamma_band(cell_spectrum({FISSION: 1e6}, rng))) == []
    stated, *_ = possible_scales(gamma_band(cell_spectrum({1.95: 1e5}, rng)))
    assert stated.probability > 0.5
