"""Sources, rates and shields in whole set-ups, and fields that are not in the bank."""

import json
import re

import numpy as np
import pytest

import neutronid
from neutronid.banks.candidates import load_candidates
from neutronid.core.options.fit import FitOptions
from neutronid.core.spectra import Spectrum
from neutronid.formats.stored.banks import read_bank, write_bank
from neutronid.inference.engine import density
from neutronid.inference.submodels.cases import ModelSpace
from neutronid.model.forward import build_forward
from neutronid.physics import shields
from neutronid.physics.sources import NEUTRON_SOURCES, source_named
from studies import _geant4 as geant4
from studies import _scenes, measured_spectra, scenes, strangers

CALIFORNIUM = {"Cf-252": 1.0}


def judge(spectrum, **options):
    return neutronid.identify(spectrum, scintillator="EJ-309", cross_checks=False, **options)


def of_lines(*energies_mev):
    edges, groups = geant4.band(0.2, 10), np.arange(0, 15.11, 0.05)
    middles = (groups[1:] + groups[:-1]) / 2
    neutrons = sum(np.exp(-0.5 * ((middles / mev - 1) / 0.02) ** 2) for mev in energies_mev)
    shape = geant4.seen(*geant4.folded(groups, neutrons), edges, geant4.Detector())
    return geant4.measurement(np.random.default_rng(0), edges, [shape], [1], 3e4).spectra[0]


@pytest.mark.parametrize("scene", ["poly10", "lead5"])
def test_the_rate_behind_an_unknown_shield_is_in_its_interval(data, scene):
    result, truth = scenes.verdict(scene, CALIFORNIUM, 3e4, seed=0)
    assert result.present == ("fission",)
    printed = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    source, ((material, thickness_cm),) = printed["sources"][0], _scenes.SHIELDS[scene]
    low, high = source["rate_interval_per_s"]
    assert low < truth["fission"] < high
    assert 1 / 2 < source["rate_per_s"] / truth["fission"] < 2
    assert 0.5 < source["share_interval"][0] <= source["share_interval"][1] <= 1
    assert source["energy_mev"] is None
    layer = next(each for each in printed["shield"]["materials"] if each["name"] == material)
    assert 0 < layer["probability"] <= printed["shield"]["probability"] <= 1
    low, high = layer["thickness_interval_cm"]
    assert low < thickness_cm < high
    assert low < layer["thickness_cm"] < high


@pytest.mark.parametrize("layers", [["lead:10", "polyethylene:8"], ["water:10", "iron:8"]])
def test_a_stated_shield_of_two_layers_gives_the_rate(data, layers):
    """The neutrons are those of the shields' fine tables, and the detector is Geant4's."""
    behind = shields.transmitted(source_named("Am-Be", NEUTRON_SOURCES).neutrons, layers)
    edges, groups, face_cm2 = geant4.band(0.2, 10), np.arange(0, 15.11, 0.05), 20.43
    shape = geant4.seen(*geant4.folded(groups, behind.regrouped(groups)), edges, geant4.Detector())
    counts = np.rint(1e8 * 100 * face_cm2 / (4 * np.pi * 300**2) * shape)
    spectrum = Spectrum(edges=edges, counts=counts, live_time_s=100.0)
    result = judge(spectrum, distance_cm=300, shield=layers)
    assert result.present == ("alpha-Be",)
    assert result.sources[0].rate_per_s == pytest.approx(1e8, rel=0.15)
    assert result.shield.is_stated
    assert [f"{m.name}:{m.thickness_cm:g}" for m in result.shield.materials] == layers


@pytest.mark.parametrize(
    ("shares", "present"), [({"Pu-240": 1.0}, ("fission",)), (scenes.FLUORIDE, ("alpha-F",))]
)
def test_plutonium_metal_and_fluoride(data, shares, present):
    result, _ = scenes.verdict("bare", shares, 5e4, seed=0)
    assert (result.present, result.one_of) == (present, ())
    assert ("a fluoride" in result.sentence) == (present == ("alpha-F",))
    assert "oxide" not in result.sentence


def test_plutonium_oxide_is_named_with_its_alpha(data):
    result, truth = scenes.verdict("bare", scenes.OXIDE, 5e4, seed=0)
    assert result.present == ("fission", "alpha-O")
    found = re.search(r"oxide of plutonium, alpha = (\S+) \((\S+) to (\S+)\)", result.sentence)
    alpha, low, high = map(float, found.groups())
    assert low <= truth["alpha-O"] / truth["fission"] <= high
    assert low < alpha < high < 2


@pytest.mark.parametrize("energy_mev", [4.3, 8.0])
def test_a_line_is_named_with_its_energy(data, energy_mev):
    result = judge(of_lines(energy_mev))
    assert result.present == ("monoenergetic",)
    assert result.to_dict()["sources"][0]["energy_mev"] == pytest.approx(energy_mev, rel=0.1)


def test_two_lines_are_described_and_not_named(data):
    result = judge(of_lines(4.5, 9.0))
    assert (result.verdict, result.present) == ("no_fit", ())
    mean_mev = float(re.search(r"mean energy of (\S+) MeV", result.sentence)[1])
    assert mean_mev == pytest.approx(6.75, rel=0.2)
    assert "bank add" in result.next_step


def test_gammas_are_called_gammas(data):
    kind, spectrum, _ = strangers.stranger(strangers.KINDS.index(strangers.gammas_alone), seed=0)
    result = judge(spectrum)
    assert (kind, result.verdict, result.present) == ("gammas_alone", "no_fit", ())
    assert "it seems to hold gammas" in result.sentence


def test_a_measured_spectrum_with_its_gammas_left_in_gains_no_source(data):
    table = np.loadtxt(data / "measured/ej301-events/spectra.csv", delimiter=",", skiprows=3)
    total = Spectrum(edges=np.append(table[:, 0], table[-1, 1]), counts=table[:, 4:6].sum(axis=1))
    result = neutronid.identify(total, scintillator="EJ-301", cross_checks=False)
    assert (result.verdict, result.present) in (("no_fit", ()), ("identified", ("D-T",)))


def test_a_measured_template_gives_the_rate_behind_a_shield(data, tmp_path):
    bank = tmp_path / "bank.json"
    columns, detector, truth = _scenes.run_of("bare", CALIFORNIUM, 5e4, seed=1)
    rate = truth["fission"]
    neutronid.bank_add(
        bank=bank, path=columns, name="Cf-252", detector=detector, emission_rate_per_s=rate
    )
    columns, _, _ = _scenes.run_of("poly10", CALIFORNIUM, 2e4, seed=2)
    unknown, stated = (
        neutronid.identify(columns, detector=detector, bank=bank, cross_checks=False, **options)
        for options in ({}, {"shield": "PE:10"})
    )
    assert {each.origin for each in read_bank(bank).templates} == {"measured"}
    assert unknown.present == stated.present == ("Cf-252",)
    low, high = unknown.sources[0].rate_interval_per_s
    assert low < rate < high
    assert stated.sources[0].rate_per_s == pytest.approx(rate, rel=0.15)


def test_a_stored_physics_bank_gives_what_the_scintillator_gives(data, tmp_path):
    write_bank(tmp_path / "bank.json", load_candidates([], "EJ-309", None))
    for spectrum in of_lines(4.3), measured_spectra.traced("cf252", 1e4):
        direct = judge(spectrum).to_dict()
        stored = neutronid.identify(spectrum, bank=tmp_path / "bank.json", cross_checks=False)
        assert (stored.sentence, list(stored.present)) == (direct["sentence"], direct["present"])
        assert {each.name: each.probability for each in stored.sources} == pytest.approx(
            {each["name"]: each["probability"] for each in direct["sources"]}, abs=1e-3
        )


def test_the_jacobian_of_products_of_thicknesses_matches_finite_differences(lab):
    forward = build_forward([lab.run({"soft": 1e6}, 10.0)], lab.bank(), FitOptions())
    space = ModelSpace(forward, 2)
    problem = space.sub_models(*space.sets_of([("soft", "hard")]))[0].problem
    first, second = problem.terms[problem.terms[:, 4] >= 0][:, [1, 4]].T
    assert np.any(first == second) and np.any(first != second)
    x = lab.random.uniform(0.2, 0.9, problem.prior.shape[1])
    work, bins = density.workspace(problem), len(forward.counts)

    def expected(at):
        counts = np.empty(bins)
        density.expected_counts(problem, at, work, counts)
        return counts

    numeric = [(expected(x + step) - expected(x - step)) / 2e-5 for step in 1e-5 * np.eye(len(x))]
    shapes = density.expected_counts(problem, x, work, np.empty(bins))
    jacobian = np.empty((len(x), bins))
    density.differentiate(problem, x, shapes, work, jacobian)
    assert jacobian == pytest.approx(np.array(numeric), rel=1e-3, abs=1e-6)


def test_gamma_spectra_do_not_keep_a_mixture_from_being_tried(lab):
    for _ in range(6):
        spectrum = lab.spectrum({"soft": 2e5, "hard": 1e5}, 150.0)
        result = neutronid.identify(spectrum, bank=lab.bank(), shield="none", cross_checks=False)
        assert result.present == ("soft", "hard")
