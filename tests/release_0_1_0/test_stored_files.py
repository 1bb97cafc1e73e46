"""Files that release 0.1.0 wrote open whole, and give the verdicts that it gave."""

import json
import shutil
import tarfile
import tomllib
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import neutronid
from neutronid.core.options.read import ReadOptions
from neutronid.formats.opening import open_input
from neutronid.formats.stored.banks import read_bank
from neutronid.formats.stored.classifiers import read_classifiers
from neutronid.formats.stored.detector import read_detector
from neutronid.formats.stored.documents import to_json
from tests.release_0_1_0.make_files import ARCHIVE, QUESTIONS, RUN

HEADING = ("format_version", "neutronid", "provenance")
"""These say what wrote a file, and are no part of the value that it holds."""


@pytest.fixture(scope="module", autouse=True)
def among_the_files(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, tarfile.open(ARCHIVE) as archive:
        patch.chdir(tmp_path_factory.mktemp("release"))
        archive.extractall(filter="data")
        neutronid.simulate(**RUN)
        yield


def read_json(name):
    return json.loads(Path(name).read_text(encoding="utf-8"))


def without_heading(document):
    return {key: value for key, value in document.items() if key not in HEADING}


def leaves(document, place=()):
    if isinstance(document, dict | list):
        for key, item in document.items() if isinstance(document, dict) else enumerate(document):
            yield from leaves(item, (*place, key))
    else:
        yield place, document


def assert_holds(opened, stored):
    """Every stored value is in its place. Fields that were added since do not matter."""
    found, wanted = dict(leaves(to_json(opened))), dict(leaves(stored))
    assert wanted
    assert [place for place, value in wanted.items() if found.get(place, ...) != value] == []


def read_csv(name):
    """Return the notes above a table as (key, JSON value), and its columns."""
    lines = Path(name).read_text(encoding="utf-8").splitlines()
    notes = [line[2:].split(": ", 1) for line in lines if line.startswith("#")]
    names, *rows = (line.split(",") for line in lines[len(notes) :])
    columns = dict(zip(names, np.array(rows, float).T.tolist(), strict=True))
    low, high = (columns.pop(name) for name in names[:2])
    notes = [(key, json.loads(text)) for key, text in notes if key not in HEADING]
    return notes, [*low, high[-1]], columns


@pytest.mark.parametrize("name", ["detector.toml", "reduced/detector.toml", "array.toml"])
def test_a_detector_opens_whole(name):
    stored = tomllib.loads(Path(name).read_text(encoding="utf-8"))
    assert_holds(read_detector(Path(name)), without_heading(stored))


@pytest.mark.parametrize("name", ["physics.json", "measured.json"])
def test_a_bank_opens_whole(name):
    assert_holds(read_bank(Path(name)), without_heading(read_json(name)))


def test_a_csv_bank_opens_whole():
    notes, edges, columns = read_csv("physics.csv")
    described = [note for key, note in notes if key == "template"]
    stored = {
        "templates": [
            each | {"edges": edges, "values": columns[each["name"]]} for each in described
        ],
        "notes": [note for key, note in notes if key == "assumption"],
    }
    assert len(described) == len(columns)
    assert_holds(read_bank(Path("physics.csv")), stored)


@pytest.mark.parametrize("method", ["filter", "mlp", "svm"])
def test_a_classifier_opens_whole(method):
    path = Path(f"trained/{method}.json")
    (entry,) = read_json(path)["classifiers"]
    assert_holds(read_classifiers(path)[entry["board"], entry["channel"]], entry["classifier"])


@pytest.mark.parametrize(("name", "kind"), [("reduced/recoil.csv", "recoil"), ("tof.csv", "tof")])
def test_a_spectrum_opens_whole(name, kind):
    notes, edges, columns = read_csv(name)
    opened = open_input(Path(name), ReadOptions())
    assert_holds(opened, dict(notes) | columns | {"edges": edges, "kind": kind})


def test_events_open_whole():
    path = Path("reduced/events.parquet")
    run, table = open_input(path, ReadOptions()), pq.read_table(path)
    events = run.segments[0].read(0, run.events)
    for name in table.column_names:
        stored = None if table[name].null_count == len(table) else table[name]
        np.testing.assert_array_equal(getattr(events, name), stored, err_msg=name)
    manifest = json.loads(pq.read_metadata(path).metadata[b"neutronid"])
    facts = ("detector", "first_time_ps", "live_time_s", "live_time_origin", "warnings")
    assert_holds({key: getattr(run, key) for key in facts}, {key: manifest[key] for key in facts})


@pytest.mark.parametrize("name", QUESTIONS)
def test_the_verdict_is_the_same(name):
    then = read_json("answers.json")[name]
    now = neutronid.identify(**QUESTIONS[name], cross_checks=False).to_dict()
    assert (now["verdict"], now["present"]) == ("identified", then["present"])
    assert then["verdict"] == "identified"
    source, earlier = now["sources"][0], then["sources"][0]
    # A share is weighted by its source's probability, of which unknown spectra now take a little.
    share, earlier_share = (each["share"] / each["probability"] for each in (source, earlier))
    assert share == pytest.approx(earlier_share, abs=0.02)
    if QUESTIONS[name]["path"] == RUN["output"]:
        # The seed now gives other events, and that release's rates were those of a bare source.
        bare = neutronid.identify(**QUESTIONS[name], shield="none", cross_checks=False)
        low, high = bare.sources[0].rate_interval_per_s
        assert low < earlier["rate_per_s"] < high < 1.4 * low
    else:
        rate_per_s = earlier["rate_per_s"] and pytest.approx(earlier["rate_per_s"], rel=0.05)
        assert source["rate_per_s"] == rate_per_s


def test_a_result_is_known_as_our_own_and_keeps_its_keys():
    shutil.copytree("identified", "again")
    neutronid.identify(**QUESTIONS["measured bank"], output="again")

    def keys(name):
        places = dict(leaves(read_json(name)))
        return {tuple(step for step in place if isinstance(step, str)) for place in places}

    assert keys("identified/result.json") <= keys("again/result.json")
