import numpy as np
import pytest

from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.flags import Flag
from neutronid.core.options.read import ReadOptions
from neutronid.formats.compass.binary import write_events
from neutronid.formats.compass.settings import Board, write_settings
from neutronid.formats.opening import open_input
from studies._format_samples import (
    COMPASS_NAME,
    Truth,
    compass_bin,
    compass_csv,
    compass_records,
    make_truth,
    read_all,
)

PLAIN = ReadOptions()
TRUTH = make_truth(60)


@pytest.mark.parametrize("content", range(16))
def test_every_version_2_header(tmp_path, content):
    batch = read_all(open_input(compass_bin(tmp_path, TRUTH, content), PLAIN))
    assert np.array_equal(batch.time_ps, TRUTH.time_ps)
    if content & 8:
        assert np.array_equal(batch.samples, TRUTH.samples)
        return
    np.testing.assert_equal(
        batch.charge, [None, TRUTH.long, TRUTH.long / 2, TRUTH.long][content & 3]
    )
    if content & 5 == 5:
        assert batch.psd == pytest.approx(TRUTH.psd, abs=1e-6)
    else:
        assert batch.psd is None


@pytest.mark.parametrize(
    ("version", "content"), [(1, 0xD), (1, 5), (1, 9), (1, 1), (2, 0xD), (2, 5)]
)
def test_a_renamed_file_without_a_header_is_recognised(tmp_path, version, content):
    (tmp_path / "data.dat").write_bytes(b"".join(compass_records(TRUTH, content, version)))
    run = open_input(tmp_path / "data.dat", PLAIN)
    assert run.format == f"compass-bin-v{version}"
    assert np.array_equal(read_all(run).time_ps, TRUTH.time_ps)


@pytest.mark.parametrize(
    ("bits", "of_a_list", "of_a_waveform"),
    [
        (0x4160, 0, 0),
        (0x80, Flag.CLIPPED, 0),
        (0xC480, Flag.CLIPPED | Flag.PILE_UP, Flag.CLIPPED | Flag.PILE_UP),
        (0x8, Flag.MARKER, Flag.MARKER),
        (0x100000, Flag.MARKER, Flag.MARKER),
    ],
)
def test_flags(tmp_path, bits, of_a_list, of_a_waveform):
    for content, ours in ((5, of_a_list), (0xD, of_a_waveform)):
        path = compass_bin(tmp_path, TRUTH, content, flags=bits)
        assert set(read_all(open_input(path, PLAIN)).flags) == {ours}


def test_a_damaged_time_stamp_is_not_an_event(tmp_path):
    path = compass_bin(tmp_path, TRUTH, 5)
    content = bytearray(path.read_bytes())
    content[2 + 20 * 30 + 11] = 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged at byte 602"):
        read_all(open_input(path, PLAIN))


def test_short_above_long_is_a_negative_psd(tmp_path):
    truth = Truth(TRUTH.samples[:2], TRUTH.time_ps[:2], np.array([10, 0]), np.array([15, 3]))
    batch = read_all(open_input(compass_bin(tmp_path, truth, 5), PLAIN))
    np.testing.assert_equal(batch.psd, [-0.5, np.nan])
    assert batch.flags.tolist() == [0, Flag.NO_PULSE]


@pytest.mark.parametrize("waveforms", [True, False])
def test_the_writer_gives_the_vendors_bytes(tmp_path, waveforms):
    with (tmp_path / "ours.BIN").open("wb") as file:
        for part in (TRUTH[:25], TRUTH[25:]):
            write_events(
                file,
                time_ps=part.time_ps,
                samples=part.samples if waveforms else None,
                charge=part.long,
                charge_short=part.short,
                channel=3,
            )
    theirs = compass_bin(tmp_path, TRUTH, 0xD if waveforms else 5)
    assert (tmp_path / "ours.BIN").read_bytes() == theirs.read_bytes()


@pytest.mark.parametrize("kind", ["BIN", "CSV"])
def test_parts_go_by_number_and_inherit_the_header(tmp_path, kind):
    for part in range(12):
        name, events = (
            f"{COMPASS_NAME}_13" + f"_{part}" * bool(part),
            TRUTH[5 * part : 5 * part + 5],
        )
        if kind == "CSV":
            path = compass_csv(tmp_path, events, name=name, header=not part, end="\r\n")
        else:
            path = compass_bin(tmp_path, events, name=name)
            path.write_bytes(path.read_bytes()[2 * (part % 2) :])
    run = open_input(tmp_path, PLAIN)
    assert np.array_equal(read_all(run).samples, TRUTH.samples)
    assert (run.sample_ns, run.adc_bits, run.warnings) == (2, 14, ())
    alone = open_input(path, PLAIN)
    assert alone.events == 5
    assert "one of 12 parts" in alone.warnings[0]
    (tmp_path / f"{COMPASS_NAME}_13_4.{kind}").unlink()
    assert "only 11 of 12" in open_input(tmp_path, PLAIN).warnings[0]


def test_copies_are_never_added_and_no_channel_is_dropped(tmp_path):
    other = Truth(TRUTH.samples, TRUTH.time_ps, TRUTH.long, TRUTH.short, channel=15)
    compass_bin(tmp_path / "RAW", TRUTH)
    compass_csv(tmp_path / "RAW", TRUTH)
    compass_bin(tmp_path / "RAW", TRUTH, name="S" + COMPASS_NAME)
    compass_csv(tmp_path / "RAW", other, name="DataR_bar end@DT5730_77_run")
    compass_bin(tmp_path / "RAW", TRUTH[:0], name="DataR_CH7@DT5730_77_run")
    compass_bin(tmp_path / "UNFILTERED", TRUTH[:50], name="Data_CH3@DT5730_77_run")
    compass_bin(tmp_path / "Filtered", TRUTH[:10], name="DataF_CH3@DT5730_77_run")
    run = open_input(tmp_path, PLAIN)
    assert np.bincount(read_all(run).channel)[[3, 7, 15]].tolist() == [60, 0, 60]
    assert (0, 7) in run.channels
    filtered = open_input(tmp_path / "Filtered", PLAIN)
    assert filtered.events == 10
    assert "FILTERED" in filtered.warnings[0]


def test_two_runs_in_a_folder_need_a_choice(tmp_path):
    compass_bin(tmp_path, TRUTH, name=f"{COMPASS_NAME}_1")
    compass_bin(tmp_path, TRUTH[:7], name=f"{COMPASS_NAME}_2")
    with pytest.raises(MissingFactError, match="run_1, run_2; choose one with --dataset"):
        open_input(tmp_path, PLAIN)
    assert open_input(tmp_path, ReadOptions(dataset="run_2")).events == 7
    compass_bin(tmp_path, TRUTH)
    with pytest.raises(InputError, match="time stamps start again"):
        open_input(tmp_path, PLAIN)


def test_settings_and_recorded_times(tmp_path):
    settings = {"CH_POLARITY": "POLARITY_POSITIVE", "CH_GATE": "300.0", "CH_INDYN": "INDYN_2_0_VPP"}
    write_settings(tmp_path / "settings.xml", Board("DT5730S", 2.0, 14, {3: settings}))
    times = "time.start=2025/03/18 23:59:30.000-0400\ntime.stop=2025/03/19 00:01:00.500-0400"
    (tmp_path / "run.info").write_text(f"id=run\n{times}\n")
    summary = (
        b"\xb5s\r\nCH3@DT5730_77\r\n\tReal time = 0:01:30.500\r\n\tLive time = 0:01:29.250\r\n"
    )
    (tmp_path / "run_info.txt").write_bytes(summary)
    compass_bin(tmp_path / "RAW", TRUTH, 5)
    run = open_input(tmp_path, PLAIN)
    channel = run.channels[0, 3]
    assert (channel.polarity, channel.live_time_s, run.real_time_s) == ("positive", 89.25, 90.5)
    assert channel.gain_settings.keys() == {"CH_GATE", "CH_INDYN"}
    n42 = tmp_path / "RAW/CH3@DT5730_77_EspectrumR_run_20250319_000100.n42"
    n42.write_text("<LiveTimeDuration>PT1M28.5S</LiveTimeDuration>")
    compass_bin(tmp_path / "RAW", TRUTH)
    channel = open_input(tmp_path, PLAIN).channels[0, 3]
    assert (channel.live_time_s, channel.gain_settings.keys()) == (88.5, {"CH_INDYN"})
    write_settings(tmp_path / "settings.xml", Board("DT5751", 1.0, 10))
    with pytest.raises(InputError, match="not for the DT5730"):
        open_input(tmp_path, PLAIN)


def test_record_lengths_may_change(tmp_path):
    path = compass_bin(tmp_path, TRUTH)
    longer = make_truth(9, 64)
    with path.open("ab") as file:
        file.writelines([*compass_records(longer), *compass_records(TRUTH[:4])])
    run = open_input(path, PLAIN)
    assert [segment.events for segment in run.segments] == [60, 9, 4]
    assert np.array_equal(run.segments[1].read(0, 9).samples, longer.samples)


def test_a_calibrated_energy_column_in_any_form(tmp_path):
    path = tmp_path / "list.csv"
    path.write_text(
        "BOARD;CHANNEL;TIMETAG;ENERGY;CALIB_ENERGY;ENERGYSHORT;FLAGS\n0;1;50;200;1,5keV;150;0x4000\n\n"
    )
    batch = read_all(open_input(path, PLAIN))
    assert (batch.charge.tolist(), batch.psd.tolist()) == ([200], [0.25])


def test_three_column_spectrum(tmp_path):
    path = tmp_path / "CH0@DT5730_1_EspectrumR_run_20250101_120000.txt3"
    path.write_text("C0 = 0.0; C1 = 1.0\nRealTime = 0:01:00\n0 5 0.0\n1 7 1.0\n2 0 2.0\n")
    options = ReadOptions(neutrons_only=True, conversions={"light_mevee": (0.5, 0)})
    spectrum = open_input(path, options)
    assert (spectrum.counts.tolist(), spectrum.edges.tolist()) == ([5, 7, 0], [0, 0.5, 1, 1.5])


def test_options_that_would_do_nothing_are_refused(tmp_path):
    path = compass_bin(tmp_path, TRUTH, 5)
    with pytest.raises(InputError, match="--where"):
        open_input(path, ReadOptions(where={"ENERGY": (0, 10)}))
    with pytest.raises(InputError, match="--convert"):
        open_input(path, ReadOptions(conversions={"time_ps": (1, 0)}))
