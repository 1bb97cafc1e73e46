"""The energy scale that a run's own edges give, on measured runs and on Geant4 scenes."""

import json
from dataclasses import replace

import numpy as np
import pytest

import neutronid
from neutronid.banks.simulated.cache import physics_bank
from neutronid.core.detector.calibration import Resolution
from neutronid.core.detector.cells import Cell
from neutronid.core.options.fit import FitOptions
from neutronid.core.spectra import Measurement, Spectrum
from neutronid.inference.claims import claim
from neutronid.inference.energy_scale import ScaleCheck, check_energy_scale, rescaled
from neutronid.inference.submodels.comparison import QUICK
from neutronid.inference.weighing import compute_evidences
from neutronid.model.forward import build_forward
from studies._gamma_spectra import SOURCES, cell_spectrum, scene_spectrum


@pytest.fixture(scope="module")
def ambe(data):
    return neutronid.reduce(data / "measured/ej301-events/events_ambe.csv.gz").measurement


@pytest.fixture(scope="module")
def physics():
    return physics_bank([Cell(scintillator="EJ-301")])


@pytest.mark.parametrize("gain", [0.5, 1.5])
def test_a_measured_list_at_the_wrong_gain_is_corrected(ambe, physics, gain):
    result = neutronid.identify(rescaled(ambe, 1 / gain), bank=physics, cross_checks=False)
    assert result.present == ("alpha-Be",)
    stated = json.loads(json.dumps(result.to_dict()))["energy_scale"]
    assert stated["factor"] == pytest.approx(gain, rel=0.04)
    assert (stated["corrected"], stated["lines_mev"]) == (True, [4.439])
    assert f"{stated['factor']:.2f}" in result.sentence
    corrected = result.measurements[0].spectra[0]
    assert corrected.edges == pytest.approx(ambe.spectra[0].edges, rel=0.04)


def test_a_stored_spectrum_is_corrected_and_says_so_everywhere(data, tmp_path, command):
    light, psd = np.loadtxt(
        data / "measured/ej301-events/events_ambe.csv.gz", delimiter=",", skiprows=1
    ).T
    neutronid.reduce({"light_mevee": light / 2, "short_over_long": psd}, output=tmp_path / "run")
    stored, output = tmp_path / "run/recoil.csv", tmp_path / "verdict"
    printed = command("identify", stored, "--scintillator", "EJ-301", "-o", output).out
    result = json.loads((output / "result.json").read_text())
    assert result["present"] == ["alpha-Be"]
    assert result["energy_scale"]["factor"] == pytest.approx(0.5, rel=0.04)
    for text in " ".join(printed.split()), (output / "report.html").read_text():
        assert f"{result['energy_scale']['factor']:.2f} ± 0.01 times the true light" in text
        assert "4.44 MeV (beryllium or carbon)" in text


@pytest.mark.parametrize("name", ["Am-Be", "D-T", "Cf-252"])
def test_only_beryllium_gains_from_measured_gammas(data, name):
    path, scintillator, family = {
        "Am-Be": ("ej301-events/events_ambe.csv.gz", "EJ-301", "alpha-Be"),
        "D-T": ("ej301-events/events_dt.csv.gz", "EJ-301", "D-T"),
        "Cf-252": ("stilbene-cf252/cell10.csv.gz", "stilbene", "fission"),
    }[name]
    result = neutronid.identify(data / "measured" / path, scintillator=scintillator)
    assert result.present == (family,)
    assert not (result.energy_scale and result.energy_scale.corrected)
    weights = {(each.observable, each.source): each.log_bayes_factor for each in result.evidence}
    assert (weights["gamma", "alpha-Be"] > 1) == (name == "Am-Be")


@pytest.mark.parametrize("name", ["Cs-137", "Na-22", "Co-60", "thorium", "radium"])
def test_unrelated_gammas_leave_a_right_scale_alone(name):
    rng = np.random.default_rng(2)
    for strength, width in (1e5, 1.4), (2e7, 0.6), (2e7, 1.4):
        fluences = {mev: strength * part for mev, part in SOURCES[name].items()}
        spectrum = cell_spectrum(fluences, rng, width=width, pile_up=0.01)
        run = Measurement(name="run", spectra=(spectrum,))
        assert check_energy_scale([run]).measurements == (run,)


def test_capture_on_carbon_is_not_beryllium_at_another_gain():
    spectrum = cell_spectrum({2.223: 2e7, 4.945: 2e5}, np.random.default_rng(0))
    scale = check_energy_scale([Measurement(name="run", spectra=(spectrum,))]).scale
    assert (scale.corrected, scale.lines_mev) == (False, (2.223, 4.945))


def test_a_scale_within_tolerance_is_stated_and_left(ambe, physics):
    run = rescaled(ambe, 1 / 1.06)
    check = check_energy_scale([run], physics)
    assert check.measurements == (run,)
    assert check.scale.factor == pytest.approx(1.05, abs=0.025)
    assert not check.warnings


@pytest.mark.parametrize("options", [FitOptions(ignore=["gamma"]), FitOptions(model="paper")])
def test_the_stated_scale_can_be_insisted_on(ambe, physics, options):
    check = check_energy_scale([run := rescaled(ambe, 2)], physics, options)
    assert (check.measurements, check.scale) == ((run,), None)


def test_unfolding_takes_the_corrected_scale(ambe, physics):
    right, halved = (neutronid.unfold(rescaled(ambe, f), bank=physics, above_mev=2) for f in (1, 2))
    assert halved.to_dict()["energy_scale"]["corrected"]
    assert halved.mean_energy_mev == pytest.approx(right.mean_energy_mev, rel=0.04)


@pytest.mark.usefixtures("data")
def test_californium_in_polyethylene_is_not_beryllium_at_half_gain(physics):
    spectrum = scene_spectrum("poly10", {"Cf-252": 1e5}, 5, seed=1)
    scale = check_energy_scale([Measurement(name="run", spectra=(spectrum,))], physics).scale
    assert (scale.corrected, scale.lines_mev[0]) == (False, 2.223)


def test_an_open_scale_withdraws_the_claim(ambe, physics):
    options = FitOptions()
    ranking = compute_evidences(build_forward([ambe], physics, options), options, QUICK)
    assert claim(ranking).present == ("alpha-Be",)
    hedged = ScaleCheck((ambe,), rival_models={("fission",): 0.3}).hedged(ranking)
    assert hedged.probability(["alpha-Be"]) == pytest.approx(0.7, abs=0.01)
    assert claim(hedged).verdict == "ambiguous"
    assert set(claim(hedged).one_of[0]) == {"alpha-Be", "fission"}


def test_templates_measured_on_the_same_wrong_scale_are_not_spoiled(ambe, physics):
    def measured(gain):
        templates = (t for t in physics.templates if t.name in ("Am-Be", "Cf-252"))
        changes = {"origin": "measured", "response": None, "neutrons": None}
        return replace(
            physics, templates=tuple(replace(t, edges=gain * t.edges, **changes) for t in templates)
        )

    run = rescaled(ambe, 1 / 1.5)
    shared = check_energy_scale([run], measured(1.5))
    assert shared.measurements == (run,)
    assert "same scale" in shared.warnings[0]
    assert check_energy_scale([run], measured(1.0)).scale.corrected


def test_gammas_alone_correct_a_run_and_its_background():
    spectrum = cell_spectrum({1.461: 3e4, 2.223: 3e4, 4.439: 3e4}, np.random.default_rng(0), 1.3)
    spectrum = replace(spectrum, resolution=Resolution(alpha=0.08, beta=0.1, gamma=0.013))
    flight = Spectrum(kind="tof", edges=np.arange(11.0), counts=np.ones(10))
    run = Measurement(name="run", spectra=(spectrum, flight), background=(spectrum,))
    (corrected,) = check_energy_scale([run]).measurements
    for each in corrected.spectra[0], corrected.background[0]:
        assert each.edges == pytest.approx(spectrum.edges / 1.3, rel=0.02)
        assert each.usable_band == pytest.approx((0.2 / 1.3, 20 / 1.3), rel=0.02)
        assert each.resolution.gamma == pytest.approx(0.01, rel=0.02)
    assert corrected.spectra[1] is flight
