import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import neutronid
from neutronid.banks.candidates import load_candidates
from neutronid.core.bank import Bank
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Detector
from neutronid.core.errors import InputError
from neutronid.formats.spectra.source_csv import read_source_spectrum
from neutronid.formats.stored.banks import read_bank, write_bank
from studies import physics_validation as study


def named(bank):
    return {template.name: template for template in bank.templates}


def counts_above(template, threshold):
    return study.above(template.edges, template.values, threshold)


def measured_bank(path, name, factor):
    template = replace(
        study.template("Cf-252"), name=name, family=name, origin="measured", variants={}
    )
    write_bank(path, Bank(templates=(replace(template, values=factor * template.values),)))
    return path


def flat_matrix(path, separator=",", top_mev=12.0, first_mev=0.1):
    """Light is even from 0 to half the neutron's energy, with one count in all."""
    edges = np.arange(0, 8.01, 0.05)
    rows = [["Energy (MeV)", *(f"{edge:.2f}" for edge in edges[:-1])]]
    for energy in np.arange(first_mev, top_mev, 0.1):
        shares = np.diff(np.minimum(edges / (energy / 2), 1))
        rows.append([f"{energy:.1f}", *(f"{share:.6g}" for share in shares)])
    text = "\r\n".join(separator.join(row) for row in rows)
    path.write_text(
        text.replace(".", ",") if separator == ";" else text, encoding="utf-8-sig", newline=""
    )
    return path


@pytest.mark.parametrize("name", study.SOURCES)
def test_templates_match_geant4_bare_and_shielded(data, name):
    efficiency, rms = study.source_agreement(data, name)
    assert abs(efficiency) < 0.03
    assert rms < 0.05
    for shield in study.SHIELDS:
        assert np.abs(study.shield_agreement(data, name, shield)).max() < 0.05


def test_templates_fit_measured_spectra_as_well_as_geant4(data):
    fits = list(study.measured_fits(data, 100))
    assert len(fits) == 4
    for label, (ours, _), (theirs, _) in fits:
        assert ours < theirs + 0.02, label


def test_candidates_cover_every_family_and_state_the_default_size():
    bank = load_candidates([], "EJ-309", None)
    families = {template.family for template in bank.templates if not template.is_background}
    alpha_n = {f"alpha-{target}" for target in ("Be", "B", "Li", "O", "F", "C")}
    assert families == {"fission", *alpha_n, "D-D", "D-T"}
    assert not {"Pu-Be", "Cm-244", "U-238"} & named(bank).keys()
    assert counts_above(named(bank)["cosmic"], 0.2) == pytest.approx(0.02, rel=0.35)
    assert "51 x 51 mm" in bank.notes[0]
    assert load_candidates([], "EJ-309", None, (51, 51)).notes == ()
    assert load_candidates([], None, Detector()).templates == ()


def test_a_cached_bank_is_the_same_and_needs_no_compiler():
    detector = Detector(cells=(Cell(scintillator="ej309", size_mm=(51, 51)),))
    total = load_candidates([], None, detector).templates[0].values.sum()
    script = (
        "import sys; from neutronid.banks.candidates import load_candidates as load;"
        "print(load([], 'EJ-309', None).templates[0].values.sum(), 'numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [
        str(total),
        "False",
    ]


def test_a_damaged_or_unwritable_cache_changes_nothing(tmp_path, monkeypatch):
    def build():
        return neutronid.bank_build("EJ-309", source="2MeV", cell_mm=(51, 51)).templates[0].values

    monkeypatch.setenv("NEUTRONID_CACHE", str(tmp_path))
    first = build()
    (stored,) = tmp_path.glob("banks/*")
    stored.write_bytes(stored.read_bytes()[:5000])
    assert np.array_equal(build(), first)
    monkeypatch.setenv("NEUTRONID_CACHE", str(stored))
    assert np.array_equal(build(), first)


def test_own_light_curve_and_cells_that_were_never_placed():
    cell = Cell(scintillator="EJ-309")
    bank = neutronid.bank_build(
        detector=Detector(cells=(cell, cell)), source="D-D", light_curve="rational:0.041,0.068,0.18"
    )
    usual = study.template("D-D")
    assert counts_above(bank.templates[0], 0.25) == pytest.approx(
        2 * counts_above(usual, 0.5), rel=0.02
    )


def test_a_measured_template_replaces_the_one_from_physics(tmp_path):
    own = measured_bank(tmp_path / "own.json", "cf252", 2)
    bank = load_candidates([own, own], "EJ-309", None)
    assert named(bank)["cf252"].origin == "measured"
    assert "Cf-252" not in named(bank)
    assert "Am-Be" in named(bank)
    assert any("replaces" in note for note in bank.notes)
    with pytest.raises(InputError, match=r"other\.json.*own\.json"):
        load_candidates([own, measured_bank(tmp_path / "other.json", "Cf-252", 3)], None, None)


@pytest.mark.parametrize("suffix", ["json", "csv"])
def test_the_command_writes_a_bank_that_reads_back(command, tmp_path, suffix):
    path = tmp_path / f"bank.{suffix}"
    for _ in range(2):
        assert command("bank", "build", "--scintillator", "EJ-309", "-o", path).status == 0
    stored, built = named(read_bank(path))["Pu-Be"], study.template("Pu-Be")
    assert np.array_equal(stored.values, built.values)
    assert (stored.family, stored.depth_cm, stored.resolution) == (
        "alpha-Be",
        built.depth_cm,
        built.resolution,
    )


def test_measured_templates_are_not_overwritten_unasked(command, tmp_path):
    path = measured_bank(tmp_path / "own.json", "mine", 2)
    build = "bank", "build", "--scintillator", "EJ-309", "-o", path
    assert command(*build).status == 2
    assert list(named(read_bank(path))) == ["mine"]
    assert command(*build, "--bank", path, "--overwrite").status == 0
    assert {"mine", "D-T"} <= set(named(read_bank(path)))


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_response_matrix_is_folded(tmp_path, separator):
    bank = neutronid.bank_build(
        response=flat_matrix(tmp_path / "m.csv", separator), response_area_cm2=20
    )
    line = named(bank)["D-D"]
    assert counts_above(line, 0.5) == pytest.approx(20 * (1 - 0.5 / 1.225), rel=0.01)
    assert line.normalisation == "per_fluence"
    assert "D-T" not in named(bank)
    assert "does not cover D-T" in bank.notes[0]


def test_a_matrix_claims_nothing_beyond_what_it_holds(tmp_path):
    bank = neutronid.bank_build(response=flat_matrix(tmp_path / "m.csv", top_mev=19, first_mev=1))
    assert named(bank)["Cf-252"].normalisation == "shape"
    assert named(bank)["Cf-252"].edges[0] == pytest.approx(0.45)
    short = neutronid.bank_build(response=tmp_path / "m.csv", source="17MeV")
    assert short.templates[0].origin == "table"


def test_geant4s_own_matrix_gives_its_spectrum(data):
    bank = neutronid.bank_build(
        response=data / "geant4" / "response_matrix_smeared.csv",
        response_area_cm2=1,
        response_smeared=True,
        source=data / "reference" / "spectrum_ambe_iso8529.csv",
    )
    assert bank.templates[0].resolution is None
    assert counts_above(bank.templates[0], 1) == pytest.approx(0.0944, rel=0.01)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text.split("\n", 1)[1], "no heading"),
        (lambda text: text.replace("Energy (MeV)", "x"), "column of energy"),
        (lambda text: text.replace(",0.05,0.10", ",0.10,0.05", 1), "do not rise"),
        (lambda text: text.replace(",0.5,", ",-0.5,", 1), "zero or more"),
        (lambda text: text.replace(",0.5,", ",abc,", 1), "not a number"),
        (lambda text: text.replace("\n0.3,", "\nabc,"), "line 4: 'abc' under"),
        (lambda text: text[:-200], "fields"),
        (lambda text: text.replace("(MeV)", "(keV)"), "energies do not end"),
        (lambda text: "\n".join(text.split("\n")[::10]), "apart"),
        (lambda text: "", "no rows"),
    ],
)
def test_a_malformed_matrix_is_explained(command, tmp_path, spoil, cause):
    path = flat_matrix(tmp_path / "m.csv")
    path.write_text(spoil(path.read_text(encoding="utf-8-sig")))
    outcome = command("bank", "build", "--response", path)
    assert outcome.status == 2
    assert "m.csv" in outcome.err
    assert cause in outcome.err
    assert "a row for each neutron energy" in outcome.err or cause == "apart"


@pytest.mark.parametrize(
    "text",
    [
        "low_mev,high_mev,neutrons\n0,2,1\n2,3,1\n3,4,2\n",
        "E low (keV);E high (keV);Flux;error\n0;2000;0,5;1\n2000;3000;0,5;1\n3000;4000;1;1\n",
        "low_mev,high_mev,neutrons_per_mev\n0,2,0.5\n2,3,1\n3,4,2\n",
        "energy_mev,flux\n0.5,1\n1.5,1\n2.5,2\n3.5,4\n",
    ],
)
def test_a_source_spectrum_is_read_however_it_is_laid_out(tmp_path, text):
    (tmp_path / "s.csv").write_text(text)
    spectrum = read_source_spectrum(tmp_path / "s.csv")
    assert spectrum.regrouped(np.array([0, 2, 3, 4.0])) / spectrum.total == pytest.approx(
        [0.25, 0.25, 0.5]
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("energy_mev,flux\n1,1\n2,1\n5,1\n", "per bin or per MeV"),
        ("low_mev,high_mev,a,b\n0,1,1,1\n", "has the columns"),
        ("low_mev,high_mev,n\n0,1000,1\n1000,2000,1\n", "keV"),
        ("low_mev,high_mev,n\n0,1,0\n", "no neutrons"),
    ],
)
def test_an_ambiguous_source_spectrum_is_refused(tmp_path, text, cause):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InputError, match=f"s.csv.*{cause}"):
        neutronid.bank_build("EJ-309", source=tmp_path / "s.csv")


@pytest.mark.parametrize(
    ("arguments", "accepted"),
    [
        ("", "--scintillator takes EJ-301"),
        ("--scintillator EJ-200", "EJ-309, EJ-276"),
        ("--scintillator EJ-309 --cell-mm -51 51", "from 1 to 3000 mm"),
        ("--scintillator EJ-309 --cell-mm nan 51", "from 1 to 3000 mm"),
        ("--scintillator EJ-309 --source Na-22", "Cf-252, Pu-240, Cm-244, U-238, Am-Be"),
        ("--scintillator EJ-309 --source D-T --source dt", "twice"),
        ("--scintillator EJ-309 --light-curve rational:1,2", "coefficients a, b, c"),
        ("--scintillator EJ-309 --resolution 9 9 1", "fraction"),
        ("--scintillator EJ-309 --response-smeared", "need a --response"),
    ],
)
def test_bad_options_say_what_is_accepted(command, arguments, accepted):
    outcome = command("bank", "build", *arguments.split())
    assert outcome.status == 2
    assert accepted in outcome.err
