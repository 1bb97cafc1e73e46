"""Against a toy Monte Carlo that shares no code with the fit."""

from dataclasses import replace

import numpy as np
import pytest

from neutronid.calibration.scale import CheckSource, fit_calibration
from neutronid.core.detector.calibration import FWHM_PER_SIGMA
from neutronid.core.detector.cells import Cell
from neutronid.core.errors import FitError, MissingFactError
from neutronid.simulation.scene import RunPlan, Scene
from neutronid.simulation.simulate import simulate_events
from studies._gamma_toy import Setup, record

NUCLIDES = ("Cs-137", "Na-22", "Co-60", "Am-Be")


def run(source, events=50_000, named=None, seed=0, **setup):
    pulses = record(source, events, Setup(**setup), np.random.default_rng(seed))
    return CheckSource(named or source.split()[-1], *pulses)


def scale(*sources):
    return fit_calibration(sources).calibration


@pytest.mark.parametrize("source", [*NUCLIDES, "moderated Am-Be"])
@pytest.mark.parametrize("fwhm", [0.06, 0.16])
def test_scale_of_each_source(source, fwhm):
    calibration = scale(run(source, fwhm_at_1_mevee=fwhm))
    assert calibration.mevee_per_charge == pytest.approx(1e-3, rel=0.02)
    assert calibration.offset_mevee == 0


@pytest.mark.parametrize("cell_mm", [6, 127])
def test_the_edge_does_not_move_with_the_size_of_the_cell(cell_mm):
    assert scale(run("Cs-137", cell_mm=cell_mm)).mevee_per_charge == pytest.approx(1e-3, rel=0.02)


@pytest.mark.parametrize("gain", [1e-12, 0.37, 1e9])
def test_the_unit_of_charge_does_not_matter(gain):
    source = run("Na-22")
    scaled = scale(replace(source, charges=source.charges * gain))
    assert scaled.mevee_per_charge * gain == pytest.approx(scale(source).mevee_per_charge, rel=1e-3)


def test_unmeasured_pulses_are_ignored():
    source = run("Cs-137")
    dirty = np.append(source.charges, [np.nan, np.inf, -5.0, 0.0] * 500)
    assert scale(replace(source, charges=dirty)) == scale(source)


def test_coarse_whole_charges_and_a_short_run():
    calibration = scale(run("Na-22", 3000, charge_per_mevee=80, whole_charges=True))
    assert calibration.mevee_per_charge == pytest.approx(1 / 80, rel=0.03)


def test_resolution_from_several_edges():
    fit = fit_calibration([run(nuclide, 200_000) for nuclide in NUCLIDES])
    light = np.array([0.3, 1.0, 4.0])
    fwhm = fit.calibration.resolution.sigma_mevee(light) * FWHM_PER_SIGMA / light
    assert fwhm == pytest.approx(Setup().fwhm(light), rel=0.12)
    assert fit.warnings == ()


def test_one_edge_says_what_it_cannot_show():
    (warning,) = fit_calibration([run("Cs-137")]).warnings
    assert "one edge" in warning


def test_a_real_offset_is_fitted():
    fit = fit_calibration([run("Na-22", 200_000, offset_mevee=0.04)])
    assert fit.calibration.offset_mevee == pytest.approx(0.04, abs=0.01)
    assert "offset" in fit.warnings[0]


def test_a_change_of_gain_between_two_sources_is_not_taken_for_an_offset():
    fit = fit_calibration([run("Cs-137"), run("Am-Be", charge_per_mevee=1060)])
    assert fit.calibration.offset_mevee == 0
    assert "disagree" in fit.warnings[0]


@pytest.mark.parametrize("end", ["Na-22", "Cs-137", "Am-Be"])
def test_drift(end):
    fit = fit_calibration([run("Na-22")], [run(end, seed=1, charge_per_mevee=930)])
    assert fit.calibration.end_gain_ratio == pytest.approx(0.93, abs=0.015)
    assert fit.calibration.light_mevee(np.array(930.0), 1.0) == pytest.approx(1, rel=0.02)
    assert [drawing.label for drawing in fit.edge_fits] == ["Na-22", f"{end} (end)"]
    assert "gain changed" in fit.warnings[0]


def test_the_drawn_fit_follows_the_drawn_counts():
    (drawing,) = fit_calibration([run("Na-22")]).edge_fits
    fitted = np.isfinite(drawing.expected)
    pulls = (drawing.counts - drawing.expected)[fitted] / np.sqrt(drawing.expected[fitted] + 1)
    assert 50 < fitted.sum() < len(fitted) == len(drawing.charge_edges) - 1
    assert np.mean(pulls**2) < 1.5


def test_sodium_with_its_lower_edge_at_the_threshold():
    fit = fit_calibration([run("Na-22", threshold_mevee=0.27)])
    assert fit.calibration.mevee_per_charge == pytest.approx(1e-3, rel=0.02)
    assert "upper edge" in fit.warnings[0]


@pytest.mark.parametrize(
    ("source", "changes", "cause"),
    [
        ("Cs-137", {"events": 300}, "too few events"),
        ("Cs-137", {"threshold_mevee": 0.42}, "threshold"),
        ("Cs-137", {"threshold_mevee": 0.65}, "threshold"),
        ("Na-22", {"threshold_mevee": 0.55}, "lower edge is below the trigger threshold"),
        ("Cs-137", {"clip_mevee": 0.4}, "pulses clip"),
        ("Am-Be", {"clip_mevee": 3.8}, "pulses clip"),
        ("Na-22", {"clip_mevee": 0.7}, "clip"),
        ("Na-22", {"clip_mevee": 1.0}, "clip"),
        ("moderated Am-Be", {"clip_mevee": 3.0}, "clip"),
        ("Cs-137", {"charge_per_mevee": 15, "whole_charges": True}, "steps of charge"),
        ("Cs-137", {"named": "Na-22"}, "another nuclide"),
        ("Co-60", {"named": "Na-22"}, "another nuclide"),
        ("Na-22", {"named": "Cs-137"}, "as from Na-22"),
        ("Co-60", {"named": "Cs-137", "fwhm_at_1_mevee": 0.07}, "nuclide"),
        ("Cs-137", {"named": "Co-60", "fwhm_at_1_mevee": 0.07}, "nuclide"),
        ("Cs-137", {"named": "Am-Be"}, "nuclide"),
        ("room", {"named": "Cs-137"}, "background"),
        ("room", {"named": "Am-Be"}, "background"),
    ],
)
def test_refusals_name_their_cause(source, changes, cause):
    with pytest.raises(FitError, match=cause):
        scale(run(source, **changes))


@pytest.mark.parametrize(("source", "twin"), [("Cs-137", "Co-60"), ("Co-60", "Cs-137")])
def test_most_short_runs_of_caesium_and_cobalt_are_told_apart(source, twin):
    refusals = 0
    for seed in range(10):
        short = run(source, 15_000, seed=seed, fwhm_at_1_mevee=0.13)
        assert scale(short).mevee_per_charge == pytest.approx(1e-3, rel=0.04)
        try:
            scale(replace(short, nuclide=twin))
        except FitError as error:
            refusals += f"more like the edge of {source}" in str(error)
    assert refusals > 5


def test_a_small_crystal_whose_photopeaks_overlap():
    peaks = np.random.default_rng(0).normal([1173, 1332], 48, (1200, 2))
    continuum = run("Co-60", 15_000, cell_mm=25, fwhm_at_1_mevee=0.09).charges
    with pytest.raises(FitError, match="photopeak"):
        scale(CheckSource("Co-60", np.append(continuum, peaks)))


def test_clipping_that_nobody_flagged():
    with pytest.raises(FitError, match="clipping"):
        scale(CheckSource("Cs-137", run("Cs-137", clip_mevee=0.38).charges))


def test_an_overflow_channel_is_neither_an_edge_nor_a_photopeak():
    charges = run("Na-22", whole_charges=True).charges
    calibration = scale(CheckSource("Na-22", np.minimum(charges, 1500)))
    assert calibration.mevee_per_charge == pytest.approx(1e-3, rel=0.02)
    with pytest.raises(FitError, match="clip"):
        scale(CheckSource("Na-22", np.minimum(charges, 1023)))


@pytest.mark.parametrize("named", NUCLIDES)
@pytest.mark.parametrize("mean", [0, 3, 4, 5, 8])
def test_noise(named, mean):
    with pytest.raises(FitError, match="noise"):
        scale(CheckSource(named, np.random.default_rng(0).normal(mean, 1, 30_000)))


def test_sources_that_disagree():
    with pytest.raises(FitError, match="disagree"):
        scale(run("Na-22"), run("Cs-137", charge_per_mevee=1150))
    with pytest.raises(FitError, match="too much for drift"):
        fit_calibration([run("Na-22")], [run("Na-22", charge_per_mevee=2000)])
    with pytest.raises(FitError, match=r"Cs-137 \(end\)"):
        fit_calibration([run("Na-22")], [run("Cs-137", 10)])
    with pytest.raises(MissingFactError, match="--calibration"):
        fit_calibration([], [run("Na-22")])


def test_odd_spectra_are_never_taken_for_sodium_and_never_crash():
    rng = np.random.default_rng(0)
    for _ in range(150):
        events = int(10 ** rng.uniform(0, 4.5))
        shapes = [
            rng.random(events),
            rng.normal(1, 10 ** rng.uniform(-4, 0), events),
            rng.integers(0, rng.integers(1, 30), events),
            rng.lognormal(0, rng.uniform(0.01, 5), events),
            np.ones(events),
        ]
        parts = [shapes[index] * 10 ** rng.uniform(0, 3) for index in rng.integers(5, size=2)]
        with pytest.raises(FitError):
            scale(CheckSource("Na-22", np.concatenate(parts)))


def test_a_thin_cell_gets_no_false_offset():
    cell = Cell(scintillator="organic-glass", size_mm=(6, 50, 6))
    events = simulate_events(
        RunPlan(scene=Scene(sources={"Na-22": 1e6}, cell=cell), events=300_000)
    )
    for light in np.array_split(events.light_mevee[events.flags == 0], 12):
        calibration = scale(CheckSource("Na-22", light))
        assert calibration.offset_mevee == 0
        assert calibration.mevee_per_charge == pytest.approx(1, rel=0.02)
