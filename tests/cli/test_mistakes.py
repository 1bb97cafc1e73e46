"""What a newcomer types by mistake ends in the right result, or in a message that mends it."""

import shutil

import numpy as np
import pytest

import neutronid
from neutronid.core.options.run import RunOptions
from neutronid.measurement.measure import measure


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edges, random = np.linspace(0.5, 6.5, 61), np.random.default_rng(0)
    for name, level in (("run.csv", 3000), ("quiet.csv", 30)):
        table = np.column_stack([edges[:-1], edges[1:], random.poisson(level * np.exp(-edges[1:]))])
        np.savetxt(name, table, "%g", ",", header="low_mevee,high_mevee,counts", comments="")
    shutil.copy("run.csv", "copy.csv")
    neutronid.bank_add("bank.json", "run.csv", name="Cf-252")
    (tmp_path / "detector.toml").write_text("sample_ns = 2\n")
    return tmp_path


TIMES = "--live-time-s 60 --background-live-time-s 600"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run.csv --background run.csv", "run.csv: is the run itself"),
        (f"run.csv --background copy.csv {TIMES}", "copy.csv: is the run itself"),
        ("run.csv --background quiet.csv", "run.csv: needs a live time"),
        (
            "run.csv --background quiet.csv --live-time-s 60",
            "quiet.csv: has no live time: give --b",
        ),
        (f"run.csv {TIMES}", "needs a --background"),
        ("run.csv --bank copy.csv", "copy.csv: is a spectrum, not a bank"),
        ("run.csv --bank .", "is a folder, and a bank is a file"),
        ("bank.json", "is a bank (for --bank)"),
        ("detector.toml", "is a detector file (for --detector)"),
        ("run.csv --detector .", "takes a file, such as detector.toml"),
        ("run.csv --calibration detector.toml", "goes after --detector"),
        ("run.csv --declared Cf-252 = 2e4", "no spaces around an equals sign"),
        ("run.csv --declared Cf-252=1,0e5", "no comma and no unit"),
        ("run.csv -o verdict.html", "names a file, and -o takes a folder"),
    ],
)
def test_a_mistake_is_named(folder, command, words, message):
    outcome = command("identify", "--bank", "bank.json", *words.split())
    assert outcome.status == 2
    assert message in outcome.err


def test_each_run_has_its_own_live_time(folder, command):
    options = RunOptions(live_time_s=60, background_live_time_s=600)
    found = measure(folder / "run.csv", options, background=folder / "quiet.csv").measurement
    assert (found.spectra[0].live_time_s, found.background[0].live_time_s) == (60, 600)
    words = f"identify run.csv --bank bank.json --background quiet.csv {TIMES}"
    assert "Identified: Cf-252" in command(*words.split()).out


def test_a_spectrum_named_as_the_bank_is_kept(folder, command):
    assert command("bank", "add", "copy.csv", "run.csv", "--name", "x").status == 2
    assert (folder / "copy.csv").read_bytes() == (folder / "run.csv").read_bytes()


def test_a_plan_without_a_run_takes_no_background(folder, command):
    outcome = command("plan", "--bank", "bank.json", "--background", "quiet.csv")
    assert "goes with a run" in outcome.err


def test_short_help(command):
    assert command("bank", "add", "-h").out == command("bank", "add", "--help").out != ""


def test_paths_may_start_at_home(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    neutronid.identify("~/run.csv", bank=["~/bank.json"], output="~/out", progress=None)
    assert (folder / "out" / "result.json").exists()
    assert len(neutronid.bank_show("~/bank.json").templates) == 1


@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        ("band_mevee", 0.5),
        ("band_mevee", (0.5, None)),
        ("cell_mm", 51),
        ("shield", ("lead", 5)),
        ("distance_cm", "50"),
        ("events", 1000),
    ],
)
def test_a_keyword_of_the_wrong_form_is_named(keyword, value):
    with pytest.raises(TypeError, match=f"^{keyword} is given as in"):
        neutronid.identify("run.csv", **{keyword: value})


def test_what_is_not_data_is_told_what_is():
    with pytest.raises(TypeError, match="a path, an array, a table"):
        neutronid.identify(3.5)


def test_a_calibration_serves_as_the_detector(tmp_path):
    run = neutronid.simulate("Na-22", output=tmp_path / "na22", waveforms=False).path
    calibrated = neutronid.calibrate({"Na-22": run})
    reduced = neutronid.reduce(run, detector=calibrated)
    assert reduced.detector.channels[0].calibration == calibrated.detector.channels[0].calibration
    with pytest.raises(neutronid.NeutronidError, match="goes in detector="):
        neutronid.reduce(run, calibration=calibrated)
