"""Lists under the names of CoMPASS 1 or of the user, and lists whose scale is known."""

from dataclasses import replace

import numpy as np
import pytest

import neutronid
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.compass.settings import Board, write_settings
from neutronid.formats.opening import open_input
from studies._format_samples import compass_1_csv, compass_bin, compass_csv, make_truth, read_all

PLAIN = ReadOptions()
TRUTH = make_truth(600, mean_interval_s=0.1)
SECOND = replace(TRUTH[:590], channel=5)
FIRST_NAMES = ["CH_3@DT5730_1463_Data_run", "3@DT5730 #2-11-1463_Data_run"]


def events_by_channel(folder):
    found = neutronid.inspect(folder)
    return {each.channel: each.events for each in found.channels if each.events}


@pytest.mark.parametrize("name", FIRST_NAMES)
@pytest.mark.parametrize("place", ["", "UNFILTERED"])
def test_a_compass_1_folder_with_parts(tmp_path, name, place):
    for part, rows in (("", slice(200)), ("_1", slice(200, None))):
        compass_bin(tmp_path / "UNFILTERED", TRUTH[rows], 0x5, version=1, name=name + part)
    run = open_input(tmp_path / place, PLAIN)
    np.testing.assert_array_equal(read_all(run).time_ps, TRUTH.time_ps)
    assert (run.sample_ns, run.blind_spots) == (2, ())


@pytest.mark.parametrize("name", FIRST_NAMES)
@pytest.mark.parametrize("waveforms", [False, True])
def test_compass_1_text_takes_its_channel_from_its_name(tmp_path, name, waveforms):
    path = compass_1_csv(tmp_path, TRUTH, waveforms, name)
    batch = read_all(open_input(path, PLAIN))
    assert set(batch.channel) == {3}
    np.testing.assert_array_equal(batch.time_ps, TRUTH.time_ps)
    if waveforms:
        np.testing.assert_array_equal(batch.samples, TRUTH.samples)
    else:
        np.testing.assert_allclose(batch.psd, TRUTH.psd, atol=1e-6)


def test_a_board_may_be_named_without_its_serial_number(tmp_path):
    for truth in (TRUTH, SECOND):
        compass_bin(tmp_path / "RAW", truth, name=f"DataR_CH{truth.channel}@VX2730_demo")
    assert events_by_channel(tmp_path) == {3: 600, 5: 590}


def test_the_folder_says_that_a_compass_1_list_is_filtered(tmp_path):
    path = compass_1_csv(tmp_path / "FILTERED", TRUTH)
    assert "FILTERED" in open_input(path, PLAIN).warnings[0]


@pytest.mark.parametrize("write", [compass_bin, compass_csv])
@pytest.mark.parametrize("first", ["DataR_CH3@DT5730_1_run", "cell1"])
def test_a_renamed_channel_is_read_with_its_run(tmp_path, write, first):
    write(tmp_path / "RAW", TRUTH, name=first)
    write(tmp_path / "RAW", SECOND, name="cell2")
    write(tmp_path / "UNFILTERED", SECOND[::2], name="Data_CH5@DT5730_1_run")
    assert events_by_channel(tmp_path) == {3: 600, 5: 590}
    assert open_input(tmp_path, PLAIN).blind_spots == ()


def test_the_only_list_is_found_under_another_name(tmp_path):
    compass_bin(tmp_path / "RAW", TRUTH, name="AmBe at 50 cm")
    write_settings(tmp_path / "settings.xml", Board("DT5730", 2.0, 14))
    run = open_input(tmp_path, PLAIN)
    assert (run.events, run.sample_ns) == (600, 2)


def test_a_renamed_list_that_ends_at_another_time_is_another_run(tmp_path):
    compass_bin(tmp_path / "RAW", TRUTH)
    compass_bin(tmp_path / "RAW", SECOND[:300], name="sodium")
    assert events_by_channel(tmp_path) == {3: 600}
    assert "sodium.BIN" in open_input(tmp_path, PLAIN).blind_spots[0]


def test_two_renamed_lists_of_one_channel_are_not_joined(tmp_path):
    for name in ("ambe", "sodium"):
        compass_bin(tmp_path / "RAW", TRUTH, name=name)
    with pytest.raises(InputError, match="name one of"):
        open_input(tmp_path, PLAIN)


def test_a_known_scale_gives_the_spectrum_that_a_check_source_does(tmp_path):
    neutronid.simulate("Cf-252", events=20_000, waveforms=False, output=tmp_path / "run")
    sodium = {"Na-22": neutronid.simulate("Na-22", events=20_000, waveforms=False)}
    calibrated = neutronid.reduce(tmp_path / "run", calibration=sodium)
    scale = calibrated.detector.channels[0].calibration
    with pytest.raises(MissingFactError, match="known scale will do: conversions="):
        neutronid.identify(tmp_path / "run", scintillator="EJ-309")
    known = {"light_mevee": (scale.mevee_per_charge, scale.offset_mevee)}
    spectra = (
        each.measurement.spectra[0]
        for each in (calibrated, neutronid.reduce(tmp_path / "run", conversions=known))
    )
    above = [each.counts[each.edges[:-1] >= 0.5].sum() for each in spectra]
    assert above[1] == pytest.approx(above[0], rel=0.01)
    assert above[0] > 1000


def test_the_board_s_scale_is_not_that_of_waveforms(tmp_path):
    with pytest.raises(InputError, match="does not apply"):
        open_input(compass_bin(tmp_path, TRUTH), ReadOptions(conversions={"light_mevee": 1e-3}))
