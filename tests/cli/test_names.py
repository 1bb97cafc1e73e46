"""Any name works, and is text in everything that is printed or written."""

import base64
import json
import os
import re
import shutil
import sys
import tomllib
from dataclasses import replace
from xml.etree import ElementTree

import pytest

import neutronid
from neutronid.core.text import printable
from neutronid.formats.containers.parquet_files import parquet_reader
from neutronid.formats.stored.banks import read_bank

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="others refuse such file names")

ODD = os.fsdecode(b"mesure_\xe9\x1b[31m\nZ")
SHOWN = r"mesure_\xe9\x1b[31m\x0aZ"


def assert_text(text):
    assert "\x1b" not in text and "[31m\nZ" not in text
    text.encode()


def assert_json(text):
    json.dumps(json.loads(text), ensure_ascii=False).encode()


def assert_files_are_text(folder):
    for path in folder.rglob("*.*"):
        if path.suffix == ".json":
            assert_json(path.read_text())
        elif path.suffix == ".toml":
            tomllib.loads(path.read_text())
        elif path.suffix == ".csv":
            assert_text(path.read_text())
        elif path.suffix == ".html":
            assert "\x1b" not in path.read_text()
            for image in re.findall(r"svg\+xml;base64,([^\"]+)", path.read_text()):
                ElementTree.fromstring(base64.b64decode(image))


def test_letters_of_any_script_are_left_alone():
    assert printable("mesure_é 測定 ±5\N{NO-BREAK SPACE}%") == "mesure_é 測定 ±5\xa0%"
    assert printable(ODD + "\N{RIGHT-TO-LEFT OVERRIDE}") == SHOWN + r"\u202e"


@pytest.mark.parametrize("events", ["0:3000", "0:7000"])
def test_a_run_is_reduced_and_read_again(command, lab, tmp_path, events):
    run, output = lab.copy_run(tmp_path / ODD), tmp_path / f"out {ODD}"
    options = "--detector", lab.detector, "--events", events, "--report"
    outcome = command("reduce", run, *options, "-o", output)
    assert outcome.status == 0
    assert_text(outcome.out + outcome.err)
    assert SHOWN in outcome.out
    assert_files_are_text(output)
    if (output / "events.parquet").is_file():
        with parquet_reader(output / "events.parquet") as file:
            assert_json(file.metadata.metadata[b"neutronid"])
    assert neutronid.reduce(output / "events.parquet").events == int(events[2:])
    assert command("inspect", output / "recoil.csv").status == 0


def test_many_runs_with_odd_and_long_names(command, lab, bank, tmp_path):
    names = f"{ODD}.csv", "n" * 255
    paths = [shutil.copy(lab.expected / "recoil.csv", tmp_path / name) for name in names]
    absent = tmp_path / f"absent {ODD}"
    outcome = command("identify", *paths, absent, "--bank", bank, "-o", tmp_path / "out")
    assert_text(outcome.out + outcome.err)
    assert outcome.err.count("Error") == 1 and SHOWN in outcome.err
    assert len(list(tmp_path.glob("out/*/result.json"))) == 2
    assert SHOWN in (tmp_path / "out/summary.csv").read_text()
    assert_files_are_text(tmp_path / "out")
    assert_json(command("identify", paths[0], "--bank", bank, "--json").out)


def test_a_source_name_is_text_in_figures(lab, bank, tmp_path):
    plain = read_bank(bank)
    templates = [replace(t, name=t.name + ODD, family=t.family + ODD) for t in plain.templates]
    odd = replace(plain, templates=tuple(templates))
    result = neutronid.identify(lab.expected / "recoil.csv", bank=odd, output=tmp_path)
    assert result.present == ("alpha-Be" + ODD,)
    assert_files_are_text(tmp_path)


def test_a_simulated_run_is_its_own_labels(lab, tmp_path):
    run = neutronid.simulate("Am-Be", output=tmp_path / ODD, events=4000, samples=200).path
    labels, output = run / "truth.parquet", tmp_path / "trained"
    neutronid.psd_train(run, detector=lab.detector, labels=labels, output=output)
    assert_files_are_text(output)
