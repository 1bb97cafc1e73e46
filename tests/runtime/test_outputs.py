import csv
import json
import shutil

import pytest

import neutronid
from neutronid.calibration import scale
from neutronid.core.errors import InputError
from neutronid.inference import identify
from neutronid.runtime.outputs import writing

SHORT = ("--events", "0:2000")


@pytest.fixture
def commands(lab, bank):
    """Each command that writes, with a file that it writes in a folder."""
    setup = "--detector", lab.detector
    return lambda folder: {
        "reduce": (["reduce", lab.run, *setup, *SHORT, "-o", folder], "detector.toml"),
        "identify": (["identify", lab.check, *setup, *SHORT, "-o", folder], "result.json"),
        "calibrate": (["calibrate", f"Na-22={lab.check}", "-o", folder / "d.toml"], "d.toml"),
        "simulate": (["simulate", "--source", "Na-22", "--events", 50, "-o", folder], "run.info"),
        "bank show": (["bank", "show", bank, "-o", folder], "bank.html"),
    }


@pytest.mark.parametrize("name", ["reduce", "identify", "calibrate", "simulate", "bank show"])
def test_only_our_own_unedited_files_are_replaced(
    command, commands, tmp_path, contents, monkeypatch, name
):
    monkeypatch.setattr("neutronid.report.figures.style.image_uri", lambda *_: "")
    arguments, file = commands(tmp_path)[name]
    (tmp_path / file).write_text("mine")
    refusal = command(*arguments)
    assert refusal.status == 2
    assert f"{file}: was not written by neutronid" in refusal.err
    assert [path.name for path in tmp_path.iterdir()] == [file]
    assert command(*arguments, "--overwrite").status == 0
    assert command(*arguments).status == 0
    with (tmp_path / file).open("a") as edited:
        edited.write("\n")
    before = contents(tmp_path)
    assert f"{file}: has been changed since" in command(*arguments).err
    assert contents(tmp_path) == before


def test_a_copied_folder_is_still_ours(lab, tmp_path):
    shutil.copytree(lab.expected, tmp_path / "copy", copy_function=shutil.copyfile)
    assert lab.reduce(tmp_path / "copy", events=(0, 2000)).events == 2000
    assert (tmp_path / "copy" / "events.parquet").is_file()


def test_a_file_put_among_the_parts_is_kept(lab, tmp_path):
    output = shutil.copytree(lab.expected, tmp_path / "copy")
    (output / "events.parquet" / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="has been changed"):
        lab.reduce(output)


@pytest.mark.parametrize("inside", ["", "events.parquet"])
def test_an_input_is_not_replaced(lab, tmp_path, contents, inside):
    output = shutil.copytree(lab.expected, tmp_path / "copy")
    with pytest.raises(InputError, match="is an input"):
        neutronid.reduce(output / inside, output=output, events=(0, 100))
    assert contents(output) == contents(lab.expected)


def test_an_edited_detector_can_be_used_where_it_lies(lab, tmp_path):
    lab.reduce(tmp_path, events=(0, 2000))
    detector = tmp_path / "detector.toml"
    detector.write_text(edited := detector.read_text() + "# mine\n")
    result = lab.reduce(tmp_path, detector=detector, events=(0, 2000))
    assert detector.read_text() == edited
    assert tmp_path / "detector-used.toml" in result.written


def test_an_edit_made_during_the_work_is_kept(lab, tmp_path):
    with pytest.raises(InputError, match="not written by neutronid"):
        lab.reduce(tmp_path, progress=lambda *_: (tmp_path / "recoil.csv").write_text("mine"))
    assert (tmp_path / "recoil.csv").read_text() == "mine"
    assert lab.reduce(tmp_path, overwrite=True).reused_events == 12_000


def test_stale_files_go_and_others_stay(lab, tmp_path, contents, monkeypatch):
    monkeypatch.setattr("neutronid.report.figures.style.image_uri", lambda *_: "")
    lab.reduce(tmp_path, events=(0, 2000), report=True)
    (tmp_path / "notes.txt").write_text("mine")
    with writing(tmp_path, ["other.txt"], "other") as outputs:
        outputs.text("other.txt", "another command's")
        outputs.commit()
    assert not lab.reduce(tmp_path, events=(0, 2000), detector=None).measurement.spectra
    assert set(contents(tmp_path)) == {"events.parquet", "detector.toml", "notes.txt", "other.txt"}


def test_a_folder_is_not_replaced_even_when_asked(lab, tmp_path):
    (tmp_path / "recoil.csv").mkdir()
    with pytest.raises(InputError, match="is a folder"):
        lab.reduce(tmp_path, overwrite=True)


def test_one_writer_at_a_time(lab, tmp_path):
    with writing(tmp_path, [], "reduce"), pytest.raises(InputError, match="another neutronid"):
        lab.reduce(tmp_path)


def test_a_failure_leaves_no_folder(lab, tmp_path):
    with pytest.raises(InputError, match="`events`"):
        lab.reduce(tmp_path / "a" / "b", events=(10**6, None))
    assert not list(tmp_path.iterdir())


def summary_rows(folder):
    with (folder / "summary.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_bad_run_does_not_stop_the_rest(command, lab, tmp_path, monkeypatch, assert_same):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "=bad.BIN").write_bytes(bytes(range(256)))
    outcome = command("reduce", "=bad.BIN", lab.run, "--detector", lab.detector, "-o", "out")
    assert outcome.status == 2
    assert "Error: =bad.BIN: " in outcome.err
    assert_same(tmp_path / "out" / "2-run", lab.expected)
    bad, good = summary_rows(tmp_path / "out")
    assert (bad["path"], bad["events"], bad["error"][:10]) == ("'=bad.BIN", "", "'=bad.BIN:")
    assert (good["events"], good["folder"], good["error"]) == ("12000", "2-run", "")


def test_many_verdicts_share_their_set_up(command, lab, bank, tmp_path, monkeypatch):
    monkeypatch.setattr("neutronid.report.figures.style.image_uri", lambda *_: "")
    calls = []
    for module, name in (identify, "load_candidates"), (scale, "fit_calibration"):
        real = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda *a, name=name, real=real: calls.append(name) or real(*a)
        )
    paths = lab.run, tmp_path / "absent", lab.copy_run(tmp_path / "again")
    options = "--calibration", f"Na-22={lab.check}", "--bank", bank, "--json"
    outcome = command("identify", *paths, *options, "-o", tmp_path / "out")
    assert calls == ["load_candidates", "fit_calibration"]
    assert outcome.status == 2
    assert [json.loads(line)["present"] for line in outcome.out.splitlines()] == [["alpha-Be"]] * 2
    assert [row["present"] for row in summary_rows(tmp_path / "out")] == [
        "alpha-Be",
        "",
        "alpha-Be",
    ]


def test_an_error_in_another_file_names_the_run_too(lab, bank, tmp_path):
    outcomes = neutronid.identify_each(
        [lab.run], detector=lab.detector, bank=bank, background=tmp_path / "absent"
    )
    assert str(outcomes.errors[0]).startswith(f"{lab.run}: {tmp_path / 'absent'}: ")
