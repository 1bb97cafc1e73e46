import json
import os
import subprocess
import sys

import pytest

import neutronid
from neutronid.formats.stored.detector import read_detector
from studies._format_samples import compass_bin, events_csv, make_truth, npy

TRUTH = make_truth(80)


def inspected(command, *arguments):
    outcome = command("inspect", *arguments, "--json")
    assert (outcome.status, outcome.err) == (0, "")
    return json.loads(outcome.out)


def test_a_run(command, tmp_path):
    compass_bin(tmp_path / "RAW", TRUTH)
    expected = {
        "format": "compass-bin-v2",
        "events": 80,
        "samples_per_event": 40,
        "sample_ns": 2,
        "first_time_ps": TRUTH.time_ps[0],
        "total_counts": None,
    }
    assert inspected(command, tmp_path).items() >= expected.items()
    part = inspected(command, tmp_path, "--events", "10:30", "--channel", "3")
    assert (part["events"], part["first_time_ps"]) == (20, TRUTH.time_ps[10])
    assert "80 events" in command("inspect", tmp_path).out


def test_unknown_facts_are_null_and_asked_for(command, tmp_path):
    result = inspected(command, npy(tmp_path, TRUTH))
    assert (result["sample_ns"], result["first_time_ps"], result["live_time_s"]) == (None,) * 3
    assert "--sample-ns" in result["needs"][0]


def test_a_spectrum(command, tmp_path):
    (tmp_path / "s.csv").write_text("# live_time_s: 600\nlow_mev,high_mev,counts\n1,2,5\n2,3,7\n")
    result = inspected(command, tmp_path / "s.csv")
    assert (result["total_counts"], result["live_time_s"], result["events"]) == (12, 600, None)
    assert "1 to 3 MeV" in command("inspect", tmp_path / "s.csv").out


def test_a_strangers_table_shows_its_columns_as_text(command, tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("<b>ea</b>,route\n5,4\n6,1\n7,4\n")
    assert "&lt;b&gt;ea" in neutronid.inspect(path)._repr_html_()
    assert "<b>ea" not in neutronid.inspect(path)._repr_html_()
    options = "--column", "light_mevee=<b>ea</b>", "--convert", "light_mevee=2:-1"
    assert inspected(command, path, *options, "--where", "route=2:")["events"] == 2


def test_a_draft_never_replaces_a_persons_file(command, tmp_path):
    path, draft = compass_bin(tmp_path, TRUTH), tmp_path / "out/detector.toml"
    assert command("inspect", path, "-o", draft.parent).status == 0
    edited = draft.read_text().replace("# scintillator", "scintillator")
    draft.write_text(edited)
    detector = read_detector(draft)
    assert (detector.sample_ns, detector.channels[0].address) == (2, (0, 3))
    assert detector.cells[0].scintillator == "EJ-309"
    assert command("inspect", path, "-o", draft).status == 2
    assert draft.read_text() == edited


@pytest.mark.parametrize(
    "options",
    [
        ("--column", "psd"),
        ("--column", "psd=a", "--column", "psd=b"),
        ("--convert", "charge=0"),
        ("--convert", "charge=1,5"),
        ("--convert", "light_mevee=2"),
        ("--where", "charge=x"),
        ("--where", "charge=-5"),
    ],
)
def test_bad_options(command, tmp_path, options):
    outcome = command("inspect", events_csv(tmp_path, TRUTH), *options)
    assert (outcome.status, outcome.out) == (2, "")
    assert options[0] in outcome.err


def test_what_is_not_an_input(command, tmp_path):
    for path, cause in ((tmp_path / "gone", "No such file"), (tmp_path, "holds no")):
        outcome = command("inspect", path)
        assert outcome.status == 2
        assert f"{path}: {cause}" in outcome.err


def test_one_channel_may_be_given_as_a_number(tmp_path):
    (tmp_path / "t.csv").write_text("channel,charge\n0,5\n1,6\n1,7\n")
    assert [neutronid.inspect(tmp_path / "t.csv", channel=n).events for n in (0, 1)] == [1, 2]


@pytest.mark.parametrize("keyword", ["neutron_band", "sample_type", "polarity", "lone_band"])
def test_a_misspelt_choice_is_not_taken_for_the_other(tmp_path, keyword):
    with pytest.raises(neutronid.NeutronidError, match=f"`{keyword}` takes"):
        neutronid.reduce(events_csv(tmp_path, TRUTH), **{keyword: "Lower"})


def test_the_live_time_is_the_one_that_a_reduction_uses(tmp_path):
    assert neutronid.inspect(events_csv(tmp_path, TRUTH), live_time_s=12.5).live_time_s == 12.5


def test_a_name_outside_the_outputs_code_page_is_still_printed(tmp_path):
    (tmp_path / "Łeba.csv").write_text("low_mev,high_mev,counts\n1,2,5\n")
    printed = subprocess.check_output(
        [sys.executable, "-m", "neutronid", "inspect", "Łeba.csv"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert rb"\u0141eba.csv: spectrum-csv, 5 counts" in printed
