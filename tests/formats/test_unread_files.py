"""No file of events in a run's folder goes unread without the run knowing."""

from dataclasses import replace

import pytest

import neutronid
from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.compass.settings import Board, write_settings
from neutronid.formats.opening import open_input
from studies._format_samples import (
    compass_bin,
    compass_csv,
    compass_root,
    make_truth,
    wavedump_bare_text,
    wavedump_bin,
    wavedump_text,
)

PLAIN = ReadOptions()
TRUTH, OTHER = make_truth(60), make_truth(60, seed=1)


def name(stream="R", channel=TRUTH.channel):
    return f"Data{stream}_CH{channel}@DT5730_1_run"


def assert_unread(run, file_name):
    assert [file_name in clause for clause in run.blind_spots] == [True]
    assert any(file_name in warning for warning in run.warnings)


@pytest.mark.parametrize("second", ["wave_3.dat", "wave03.dat", "wave3.txt"])
def test_two_runs_of_one_wavedump_channel_are_refused(tmp_path, second):
    wavedump_bin(tmp_path, TRUTH)
    if second.endswith(".txt"):
        wavedump_text(tmp_path, OTHER)
    else:
        wavedump_bin(tmp_path, OTHER, name=second)
    with pytest.raises(InputError, match=f"{second}.*different events"):
        open_input(tmp_path, PLAIN)


@pytest.mark.parametrize("write", [wavedump_text, wavedump_bare_text])
def test_a_copy_in_text_is_not_unread(tmp_path, write):
    binary = wavedump_bin(tmp_path, TRUTH)
    write(tmp_path, TRUTH)
    (tmp_path / "notes.txt").write_text("Cell at 50 cm\n")
    (tmp_path / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)))
    run = open_input(tmp_path, PLAIN)
    assert (run.files, run.blind_spots) == ((binary,), ())


@pytest.mark.parametrize("stray", ["wave3 (1).dat", "wave3.dat.gz", "second_half.dat"])
@pytest.mark.parametrize("write", [wavedump_bin, compass_bin])
def test_wavedump_events_under_another_name(tmp_path, write, stray):
    write(tmp_path, TRUTH)
    wavedump_bin(tmp_path, OTHER, name=stray)
    assert_unread(open_input(tmp_path, PLAIN), stray)


def test_a_renamed_wavedump_channel_is_read_if_it_has_the_run_s_triggers(tmp_path):
    wavedump_bin(tmp_path, TRUTH)
    wavedump_bin(tmp_path, replace(TRUTH, channel=5), name="cell2.dat")
    wavedump_bin(tmp_path, replace(OTHER, channel=6), name="sodium.dat")
    run = open_input(tmp_path, PLAIN)
    assert (run.events, [path.name for path in run.files]) == (120, ["wave3.dat", "cell2.dat"])
    assert_unread(run, "sodium.dat")


@pytest.mark.parametrize("version", [1, 2])
def test_a_renamed_compass_list(tmp_path, version):
    compass_bin(tmp_path / "RAW", TRUTH, name=name())
    compass_bin(tmp_path / "RAW", OTHER, version=version, name="cell2")
    assert_unread(open_input(tmp_path, PLAIN), "cell2.BIN")


@pytest.mark.parametrize("read", [name(), "DataR_run"])
@pytest.mark.parametrize(("folder", "stream"), [("UNFILTERED", ""), ("FILTERED", "F")])
def test_other_streams_are_copies_only_of_the_channels_read(tmp_path, read, folder, stream):
    compass_bin(tmp_path / "RAW", TRUTH, name=read)
    compass_csv(tmp_path / "RAW", TRUTH, name=read)
    compass_bin(tmp_path / folder, TRUTH, name=name(stream))
    compass_csv(tmp_path / folder, make_truth(0), name=name(stream, 6))
    assert open_input(tmp_path, PLAIN).blind_spots == ()
    lone = compass_bin(tmp_path / folder, replace(OTHER, channel=7), name=name(stream, 7))
    assert_unread(open_input(tmp_path, PLAIN), lone.name)


def test_a_stream_that_runs_on_past_the_one_read(tmp_path):
    compass_bin(tmp_path / "RAW", TRUTH, name=name())
    compass_bin(tmp_path / "UNFILTERED", TRUTH, name=name(""))
    later = replace(OTHER, time_ps=OTHER.time_ps + 60 * 10**12)
    part = compass_bin(tmp_path / "UNFILTERED", later, name=name("") + "_1")
    assert_unread(open_input(tmp_path, PLAIN), part.name)


def test_a_renamed_root_list(tmp_path):
    compass_root(tmp_path, OTHER).rename(tmp_path / "cell2.root")
    compass_bin(tmp_path, TRUTH)
    assert_unread(open_input(tmp_path, PLAIN), "cell2.root")


@pytest.mark.parametrize("empty", [name(), "DataR_run"])
def test_an_empty_file_does_not_hide_a_full_one(tmp_path, empty):
    compass_bin(tmp_path, make_truth(0), name=empty)
    compass_csv(tmp_path, TRUTH, name=name())
    run = open_input(tmp_path, PLAIN)
    assert (run.events, run.blind_spots) == (60, ())


@pytest.mark.parametrize("cut", ["true", "false"])
def test_a_psd_cut_in_compass_may_have_removed_the_neutrons(tmp_path, cut):
    compass_bin(tmp_path / "FILTERED", TRUTH, name=name("F"))
    settings = {f"SW_PARAMETER_CH_{kind}CUTENABLE": "false" for kind in ("ENERGY", "TIME")}
    settings["SW_PARAMETER_CH_PSDCUTENABLE"] = cut
    write_settings(tmp_path / "settings.xml", Board("DT5730", channels={TRUTH.channel: settings}))
    assert bool(open_input(tmp_path, PLAIN).blind_spots) == (cut == "true")


def test_an_unread_file_forbids_no_neutrons_at_every_stage(tmp_path):
    run, output = tmp_path / "run", tmp_path / "out"
    neutronid.simulate(source="Na-22", events=20_000, waveforms=False, output=run)
    scale = {"calibration": {"Na-22": run}}
    assert neutronid.identify(run, scintillator="EJ-309", **scale).verdict == "no_neutrons"
    compass_bin(run / "RAW", OTHER, name="cell2")
    neutronid.reduce(run, output=output, **scale)
    for path, more in ((run, scale), (output / "events.parquet", {}), (output / "recoil.csv", {})):
        result = neutronid.identify(path, scintillator="EJ-309", **more)
        assert result.verdict == "ambiguous"
        assert "cell2.BIN" in result.sentence
