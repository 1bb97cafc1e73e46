"""Real files, against values decoded without our code."""

import json
from collections import Counter

import numpy as np
import pytest

import neutronid
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.events import Waveforms
from neutronid.core.flags import Flag
from neutronid.core.options.read import ReadOptions
from neutronid.formats.compass.settings import read_run_info, read_settings, real_time_s
from neutronid.formats.opening import open_contents, open_input
from studies._format_samples import read_all

PLAIN = ReadOptions()


@pytest.fixture
def files(data):
    """The reference files of some formats, each with its values."""
    listed = json.loads((data / "formats/expected.json").read_text(encoding="utf-8"))["files"]

    def of(*formats):
        found = [
            (data / "formats" / name, entry["format"], entry["expected"])
            for name, entry in listed.items()
            if entry["format"].startswith(formats) and "expected" in entry
        ]
        assert found
        return found

    return of


def check_samples(samples, expected):
    assert samples.shape[1] == expected["record_length"]
    assert samples.sum(dtype=float) == pytest.approx(expected["sum_samples"], rel=1e-12)
    assert (samples.min(), samples.max()) == (expected["min_sample"], expected["max_sample"])
    assert samples[0, :5].tolist() == expected["first_5_samples"]


def test_compass_lists(files):
    for path, format, expected in files("compass-bin", "compass-csv"):
        run = open_input(path, PLAIN)
        batch = read_all(run)
        assert (run.format, run.events) == (format, expected["events"])
        assert Counter(map(str, batch.channel)) == expected["events_per_channel"]
        assert run.first_time_ps == expected["first_timestamp_ps"]
        assert batch.time_ps[-1] == expected["last_timestamp_ps"]
        assert not any("inside an event" in warning for warning in run.warnings)
        for flag, mask in ((Flag.CLIPPED, 0x400), (Flag.PILE_UP, 0x8000), (Flag.MARKER, 0x380008)):
            count = sum(n for bits, n in expected["flags"].items() if int(bits, 16) & mask)
            assert np.count_nonzero(batch.flags & flag) == count
        if isinstance(batch, Waveforms):
            check_samples(batch.samples, expected)
        else:
            assert batch.charge.sum(dtype=float) == expected["sum_energy"]
            assert np.isnan(batch.psd).sum() == expected["events_with_energy_zero"]
            assert np.array_equal(np.isnan(batch.psd), batch.flags == Flag.NO_PULSE)
        if "bin" in format:
            headers, _ = run.segments[0].stretch.read(0, run.events)
            assert headers["long"].sum() == expected["sum_energy"]
            assert headers["short"].sum() == expected["sum_energy_short"]


def test_wavedump_binary(files):
    for path, format, expected in files("wavedump-bin", "wavedump-x742"):
        run = open_input(path, PLAIN)
        batch = read_all(run)
        assert (run.format, run.events) == (format, expected["events"])
        assert [*set(batch.board), *set(batch.channel)] == expected["board_ids"] + expected[
            "channels"
        ]
        tick_ps = 8500 if "x742" in format else 8000
        assert run.first_time_ps == expected["first_time_tag_raw"] % 2**31 * tick_ps
        assert np.ptp(batch.time_ps) == expected["span_ticks_31bit_unwrapped"] * tick_ps
        left = expected["trailing_bytes"]
        assert [f"last {left} bytes" in warning for warning in run.warnings] == [True] * bool(left)
        check_samples(batch.samples, expected)


def test_wavedump_text(files):
    for path, format, expected in files("wavedump-ascii"):
        run = open_input(path, PLAIN)
        batch = read_all(run)
        assert (run.format, run.events, run.warnings) == (format, expected["events"], ())
        assert list(map(str, batch.channel)) == expected["channels"]
        assert batch.samples.sum(dtype=int) == expected["sum_samples"]
        assert batch.time_ps[-1] == expected["last_time_tag_raw"] % 2**31 * 8000


def test_wavedump_2(files):
    for path, format, expected in files("wavedump2"):
        batch = read_all(open_input(path, ReadOptions(conversions={"time_ps": (1, 0)})))
        check_samples(batch.samples, expected)
        assert batch.time_ps[-1] == expected["last_timestamp_raw"]
        result = neutronid.inspect(path)
        assert (result.format, result.events, result.sample_ns) == (format, expected["events"], 8)
        assert [each.events for each in result.channels] == [expected["events"]] * 3
        assert result.first_time_ps is None


def test_spectra(files):
    for path, _, expected in files("chn", "cnf", "spe", "pcf", "n42", "compass-txt"):
        result = neutronid.inspect(path)
        assert result.total_counts == pytest.approx(expected["total_counts"], rel=1e-12)
        assert result.bins == expected["channels"]
        for name in ("live", "real"):
            seconds = getattr(result, f"{name}_time_s") or 0
            assert seconds == pytest.approx(expected.get(f"{name}_s", 0), rel=1e-7)
        assert len(result.spectra) == expected.get("records", expected.get("spectrum_elements", 1))
        in_all = expected.get("all_records_counts", expected["total_counts"])
        assert sum(each.total_counts for each in result.spectra) == pytest.approx(in_all)
        if "peak_bin" in expected:
            assert open_contents(path, PLAIN).histograms[0].counts.argmax() == expected["peak_bin"]


def test_energy_scales_are_the_files_own_or_none(files):
    for path, format, expected in files("chn", "cnf", "spe", "pcf", "n42"):
        text = expected.get("MCA_CAL") or expected.get("first_calibration_text") or "0"
        terms = expected.get("cal") or expected.get("cal_full_range_fraction")
        terms = terms or [float(term) for term in text.split()[:3]]
        top_kev = np.polynomial.Polynomial(terms[: 2 if format == "chn" else 4])(
            1 if format == "pcf" else expected["channels"]
        )
        span = neutronid.inspect(path).energy_range
        if top_kev and expected.get("mode") != "MCS":
            assert span == pytest.approx((terms[0] / 1000, top_kev / 1000), rel=1e-5)
        else:
            assert span is None


def test_root_histograms(files):
    for path, format, expected in files("compass-root-histograms"):
        file = open_contents(path, PLAIN)
        assert file.format == format
        for name, values in expected["histograms"].items():
            found = file.chosen(ReadOptions(dataset=name))
            channel = name.partition("CH")[2].partition("@")[0]
            assert (len(found.counts), found.counts.sum()) == (values["bins"], values["total"])
            assert found.raw_edges[[0, -1]] == pytest.approx([values["low"], values["high"]])
            assert found.live_time_s == expected["times_ms"][f"LiveTime_{channel}"] / 1000
            assert found.real_time_s == expected["times_ms"][f"RealTime_{channel}"] / 1000


def test_settings_run_info_and_a_silent_tree(files):
    for path, _, expected in files("compass-settings"):
        (board,) = read_settings(path)
        assert (board.model, board.adc_bits) == (
            expected["modelName"],
            int(expected["adcBitCount"]),
        )
        assert board.sample_ns == int(expected["sampleTime"]) / 1000
        for channel, own in expected["channel_overrides"].items():
            for key, value in (expected["board_defaults"] | own).items():
                assert board.channels[int(channel)][key.removeprefix("SRV_PARAM_")] == value
    for path, _, expected in files("compass-run-info"):
        _, minutes, seconds = map(int, expected["time.real"].split(":"))
        assert read_run_info(path)["id"] == expected["id"]
        assert real_time_s(read_run_info(path)) == pytest.approx(60 * minutes + seconds, abs=0.1)
    for path, format, _ in files("compass-root-list"):
        result = neutronid.inspect(path)
        assert (result.format, result.events, result.sample_ns) == (format, 0, 1)


@pytest.mark.parametrize("source", ["AmBe", "Na22"])
def test_root_and_npz_copies_hold_the_same_events(data, source):
    folder = data / "measured/ej309-waveforms"
    tree = open_input(folder / f"EJ309Waveforms_{source}.adaq.root", PLAIN)
    arrays = open_input(folder / f"{source.lower()}.npz", PLAIN)
    assert tree.sample_ns == arrays.sample_ns == 4
    np.testing.assert_equal(vars(read_all(tree)), vars(read_all(arrays)))
    assert np.array_equal(read_all(tree).samples, np.load(arrays.path)["waveforms"])


def test_lists_that_cover_little_of_the_recorded_time(data):
    folder = data / "formats/LIBRA-project_libra-toolbox/Na22_run3"
    channel = open_input(folder, PLAIN).channels[0, 4]
    assert (channel.live_time_s, channel.recorded_events) == (189.793, 6640138)
    result = neutronid.inspect(folder)
    assert result.events == 300_002
    assert result.live_time_s == pytest.approx(9, rel=0.05)
    assert "2 gaps" in result.warnings[0]


def test_a_spectrum_waits_for_each_missing_fact(data):
    path = data / "formats/lbl-anp_becquerel/SGM102432.spe"
    scale = {"light_kevee": (2.0, -3.0)}
    with pytest.raises(MissingFactError, match="--convert light_mevee"):
        open_input(path, ReadOptions(neutrons_only=True))
    with pytest.raises(MissingFactError, match="--neutrons-only"):
        open_input(path, ReadOptions(conversions=scale))
    spectrum = open_input(path, ReadOptions(conversions=scale, neutrons_only=True))
    assert spectrum.edges[:2] == pytest.approx([0.001, 0.003])
    assert spectrum.live_time_s == 300
    many = data / "formats/sandialabs_InterSpec/ba133_source_640s_20100317.n42"
    with pytest.raises(MissingFactError, match="--dataset"):
        open_input(many, ReadOptions(neutrons_only=True))
    assert open_input(many, ReadOptions(neutrons_only=True, dataset="2")).counts.sum() == 423991
    with pytest.raises(MissingFactError, match="against time"):
        open_input(
            data / "formats/pbellino_CNFreader/example_mcs.CNF", ReadOptions(neutrons_only=True)
        )


def test_a_filtered_live_time_is_not_the_detectors(data):
    (path,) = (data / "formats/arnavg0yal_Open-Lab").glob("HcompassF*")
    scale = {"light_mevee": (0.001, 0)}
    options = ReadOptions(
        dataset="_F_EnergyCH0@DT5730S_2263", neutrons_only=True, conversions=scale
    )
    assert open_input(path, options).live_time_s is None


def test_the_end_channels_of_chn_are_kept(data, tmp_path):
    content = bytearray((data / "formats/LAHCEN-EL-AMRI_MBFS/8H4275.Chn").read_bytes())
    content[32:36] = content[32 + 4 * 8191 : 32 + 4 * 8192] = (20_000_001).to_bytes(4, "little")
    (tmp_path / "a.chn").write_bytes(content)
    counts = open_contents(tmp_path / "a.chn", PLAIN).histograms[0].counts
    assert counts[[0, -1]].tolist() == [20_000_001] * 2


def test_a_cut_off_spe_is_refused(data, tmp_path):
    content = (data / "formats/lbl-anp_becquerel/SGM102432.spe").read_bytes()
    (tmp_path / "a.spe").write_bytes(content[:20_000])
    with pytest.raises(InputError, match=r"damaged|not a valid"):
        open_contents(tmp_path / "a.spe", PLAIN)


def test_a_cut_off_or_damaged_n42_is_refused(data, tmp_path):
    content = (data / "formats/sandialabs_SpecUtils/Mn56_DetX_Shielded.n42").read_bytes()
    for harmed in (content[:9000], content[:9000] + b"?" + content[9001:]):
        (tmp_path / "a.n42").write_bytes(harmed)
        with pytest.raises(InputError, match="at byte 9000"):
            open_contents(tmp_path / "a.n42", PLAIN)


def test_a_traced_curve_is_not_taken_for_events(data):
    with pytest.raises(MissingFactError, match="centre_mevee"):
        open_input(data / "measured/ej309-spectra/cf252_traced.csv", PLAIN)
