"""Bands fitted to simulated lists in which something passes for the other particle."""

from functools import cache

import numpy as np
import pytest

from neutronid.core.detector.cells import Cell
from neutronid.psd.bands.fit import PsdSample, fit_bands
from neutronid.psd.bands.probability import cut_quality, neutron_probability
from neutronid.simulation.scene import Digitizer, RunPlan, Scene
from neutronid.simulation.simulate import simulate_events


def listed(sources, events=30_000, size_mm=(51, 51), threshold_mevee=0.05, **settings):
    scene = Scene(sources=sources, cell=Cell(scintillator="EJ-309", size_mm=size_mm), **settings)
    digitizer = Digitizer(threshold_mevee=threshold_mevee)
    run = simulate_events(RunPlan(scene=scene, digitizer=digitizer, events=events))
    run = run.select(run.flags == 0)
    return PsdSample("light_mevee", run.light_mevee, run.psd), run.extra["label"] == 1


@cache
def check_source():
    return fit_bands(listed({"Na-22": 1e6})[0], lone_band="gamma")


def passes(bands, sample):
    flags = np.zeros(len(sample.psd), np.uint16)
    return neutron_probability(bands, sample.size, sample.psd, flags)[0] >= 0.5


@pytest.mark.parametrize(("rate", "threshold_mevee"), [(1e8, 0.05), (1e9, 0.05), (1e9, 0.3)])
def test_pile_up_is_no_neutron_band(rate, threshold_mevee):
    sample, _ = listed({"Na-22": rate}, 100_000, threshold_mevee=threshold_mevee)
    assert fit_bands(sample, check_source()).neutron is None


@pytest.mark.parametrize("events", [130, 300, 600])
def test_short_runs_of_fast_neutrons_keep_their_bright_protons(events):
    run, is_neutron = listed({"D-T": 1e6})
    for start in range(0, 25 * events, events):
        rows = slice(start, start + events)
        short = PsdSample(run.axis, run.size[rows], run.psd[rows])
        bright = is_neutron[rows] & (short.size > 2)
        assert passes(fit_bands(short, check_source()), short)[bright].mean() > 0.85, start


def test_noise_of_a_few_whole_codes_makes_no_bands():
    rng = np.random.default_rng(0)
    gammas, _ = listed({"Na-22": 1e6})
    total = rng.integers(1, 5, 1000)
    tail = rng.integers(total // 2, total + 1)
    sample = PsdSample("charge", np.r_[1200 * gammas.size, total], np.r_[gammas.psd, tail / total])
    bands = fit_bands(sample, lone_band="gamma")
    assert bands.neutron is None
    assert bands.at(bands.gamma.mean, np.array([600])) == pytest.approx(0.13, abs=0.005)


@pytest.mark.parametrize("thickness_mm", [6, 25])
@pytest.mark.parametrize("gammas", [False, True])
def test_protons_that_leave_are_no_gamma_band(thickness_mm, gammas):
    sources = {"D-T": 1e7, "Co-60": 1e6} if gammas else {"D-T": 1e7}
    sample, is_neutron = listed(sources, size_mm=(25, thickness_mm), gammas_per_neutron=0)
    bands = fit_bands(sample, check_source())
    assert bool(bands.gamma) == gammas
    assert cut_quality(bands, np.array([1.0, 3, 5, 7])).figure_of_merit.min() > 1
    called = passes(bands, sample)
    assert called[is_neutron & (sample.size > 4)].mean() > 0.9
    assert called[~is_neutron & (sample.size > 0.3)].sum() <= 5


@pytest.mark.parametrize("seed", range(4))
def test_a_lone_band_holds_level_under_a_few_bright_neutrons(seed):
    rng = np.random.default_rng(seed)
    light = np.r_[rng.uniform(0.05, 0.6, 40_000), np.geomspace(0.7, 8, 22)]
    mean = np.where(light < 0.65, 0.16, 0.26 - 0.025 * np.log(light))
    sample = PsdSample("light_mevee", light, rng.normal(mean, 0.015 / np.sqrt(light)))
    bands = fit_bands(sample, lone_band="gamma")
    assert bands.gamma.mean[-1] == pytest.approx(0.16, abs=0.01)
    assert passes(bands, sample)[light > 0.65].mean() > 0.85


def test_a_lone_band_follows_saturation():
    rng = np.random.default_rng(0)
    light = np.r_[rng.uniform(0.05, 1.1, 100_000), rng.triangular(0.05, 0.05, 3, 1500)]
    psd = rng.normal(0.13 + 0.03 * light + 0.006 * light**2, 0.012 / np.sqrt(light) + 0.002)
    sample = PsdSample("light_mevee", light, psd)
    assert passes(fit_bands(sample, lone_band="gamma"), sample).sum() <= 3


def test_acceptance_above_a_lone_band_is_high_only_where_it_truly_is():
    gammas = fit_bands(listed({"Cs-137": 1e6}, cosmic=False)[0], lone_band="gamma")
    neutrons, _ = listed({"D-T": 1e7}, gammas_per_neutron=0)
    for low, high in (0.3, 0.5), (1, 2), (6, 8):
        light = neutrons.size[rows := (neutrons.size > low) & (neutrons.size < high)]
        expected = cut_quality(gammas, light, light).acceptance.mean()
        true = passes(gammas, neutrons)[rows].mean()
        assert expected == pytest.approx(true, abs=0.1) or max(expected, true) < 0.5


@pytest.mark.parametrize("gammas", [8000, 40_000])
def test_gammas_that_saturate_are_not_taken_for_protons_that_leave(gammas):
    rng = np.random.default_rng(0)
    light = np.r_[0.1 + rng.exponential(1.2, gammas), rng.uniform(0.1, 6, 40_000)]
    is_neutron = np.arange(len(light)) >= gammas
    gap = is_neutron * (0.13 - 0.04 * np.log(light))
    psd = rng.normal(0.13 + 0.02 * light + gap, 0.011 / np.sqrt(light) + 0.002)
    sample = PsdSample("light_mevee", light, psd)
    called = passes(fit_bands(sample, check_source()), sample)
    assert (called != is_neutron)[light > 0.5].mean() < 0.003
