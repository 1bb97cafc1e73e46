import numpy as np
import pytest

import neutronid

HEADER = "bar1,bar2,x1_cm,x2_cm,dt_ns,light1_mevee,light2_mevee"
ROWS = "0,6,1,-2,3.5,3.0,1.5\n1,9,0,0,4.0,2.0,1.0\n"


def energies(text, tmp_path, examples, **options):
    (tmp_path / "pairs.csv").write_text(text)
    found = neutronid.reduce(tmp_path / "pairs.csv", detector=examples / "novo.toml", **options)
    return np.flatnonzero(found.measurement.spectra[0].counts).tolist()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            "Bar 1;Bar 2;X1 (mm);X2 (mm);dt (ps);Light 1 (keVee);Light 2 (keVee)\n"
            "0;6;10;-20;3500;3000;1500,0\n1;9;0;0;4000;2000;1000,0\n",
            {},
        ),
        (f"{HEADER}\n6,0,-2,1,-3.5,1.5,3.0\n1,9,0,0,4.0,2.0,1.0\n", {}),
        (f"{HEADER.replace('bar1', 'first')}\n{ROWS}", {"columns": {"bar1": "first"}}),
        (f"{HEADER}\n{ROWS}2,7,8.4,0,3,4,2\n", {"where": {"bar1": (0, 1)}}),
        (f"{HEADER}\n{ROWS}0,6,1,-2,3.5,inf,1.5\n0,6,1,-2,inf,3.0,1.5\n", {}),
    ],
)
def test_a_table_as_others_save_it_gives_the_same_energies(text, options, tmp_path, examples):
    expected = energies(f"{HEADER}\n{ROWS}", tmp_path, examples)
    assert len(expected) == 2
    assert energies(text, tmp_path, examples, **options) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{HEADER}\n{ROWS}14,6,1,-2,3.5,3.0,1.5\n", "bar 14, which is missing from the detector"),
        (f"{HEADER}\n0,6,50,-20,3.5,3.0,1.5\n", "outside their bars"),
        (f"{HEADER.replace('dt_ns', 'gap')}\n{ROWS}", "--column dt_ns=COLUMN"),
        (f"{HEADER}\n0,6,1,-2,3500,3.0,1.5\n", "check the units of dt_ns"),
        (f"{HEADER}\n0,6,1,-2,3.5,3000,1500\n", "check the unit of light"),
    ],
)
def test_a_bad_table_names_its_fault(text, cause, tmp_path, examples, command):
    (tmp_path / "pairs.csv").write_text(text)
    done = command(
        "reduce",
        tmp_path / "pairs.csv",
        "--detector",
        examples / "novo.toml",
        "-o",
        tmp_path / "out",
    )
    assert done.status == 2
    assert cause in " ".join(done.err.split())


def test_late_rows_measure_the_accidentals(tmp_path, examples):
    """Rows at random times are all accidental, on time too; one stray row changes nothing."""
    rng = np.random.default_rng(0)
    dt_ns = [*rng.uniform(0, 40, 20_000), 1e9]
    rows = "".join(f"0,6,1,-2,{each},{rng.uniform(1, 2)},1\n" for each in dt_ns)
    (tmp_path / "pairs.csv").write_text(f"{HEADER}\n{rows}")
    options = {"detector": examples / "novo.toml"}
    found = neutronid.reduce(tmp_path / "pairs.csv", output=tmp_path / "out", **options)
    (spectrum,) = found.measurement.spectra
    assert spectrum.accidentals.sum() == pytest.approx(spectrum.counts.sum(), rel=0.08)
    again = neutronid.reduce(tmp_path / "out" / "coincidences.parquet", **options)
    assert again.measurement.spectra[0].accidentals == pytest.approx(spectrum.accidentals, abs=0.1)


def test_a_table_without_a_detector_asks_for_one(tmp_path, command):
    (tmp_path / "pairs.csv").write_text(f"{HEADER}\n{ROWS}")
    done = command("reduce", tmp_path / "pairs.csv", "-o", tmp_path / "out")
    assert done.status == 2
    assert "--detector" in done.err
