"""The traces of oscilloscopes are waveforms in mV."""

import sys
from dataclasses import replace

import numpy as np
import pytest

import neutronid
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.flags import Flag
from neutronid.core.options.read import ReadOptions
from neutronid.formats.opening import open_input
from studies._format_samples import (
    OTHER_WRITERS,
    Truth,
    lecroy_trc,
    make_truth,
    read_all,
    scope_codes,
    scope_text,
    tektronix_isf,
    tektronix_wfm,
)

PLAIN = ReadOptions()
TRUTH = make_truth(80)
MILLIVOLTS = scope_codes(TRUTH) / 2 - 10


@pytest.mark.parametrize("kind", [k for k in OTHER_WRITERS if k.startswith(("LeCroy", "Tek"))])
def test_every_kind_of_trace_gives_the_same_voltages(tmp_path, kind):
    run = open_input(OTHER_WRITERS[kind](tmp_path, TRUTH), PLAIN)
    batch, events = read_all(run), 1 if "ISF" in kind else len(TRUTH)
    np.testing.assert_allclose(batch.samples, MILLIVOLTS[:events], atol=1e-3)
    assert (run.sample_ns, set(batch.channel), batch.flags.any()) == (2, {3}, False)
    if "text" not in kind and events > 1:
        np.testing.assert_allclose(np.diff(batch.time_ps), np.diff(TRUTH.time_ps), atol=1)


def test_reference_traces(data):
    trace = neutronid.inspect(data.parent / "faults/files/trace.csv")
    assert (trace.events, trace.samples_per_event, trace.sample_ns) == (1, 64, 2)
    sequence = neutronid.inspect(data / "formats/lobis_lecroy-scope/pulse_sequence.trc")
    assert (sequence.events, sequence.samples_per_event, sequence.sample_ns) == (20, 502, 1)


def test_a_summary_frame_is_no_event(tmp_path):
    assert open_input(tektronix_wfm(tmp_path, TRUTH, summary=True), PLAIN).events == len(TRUTH)


def test_a_last_sample_that_looks_like_a_line_end_is_kept(tmp_path):
    truth = replace(TRUTH, samples=np.full((1, 40), 3710))
    assert read_all(open_input(tektronix_isf(tmp_path, truth), PLAIN)).samples.shape == (1, 40)


def test_a_trace_beyond_the_screen_is_clipped(tmp_path):
    binary = lecroy_trc(tmp_path, TRUTH)
    binary.write_bytes(binary.read_bytes()[:-2] + b"\x00\x80")
    text = scope_text(tmp_path, TRUTH, "tektronix")
    text.write_text(text.read_text().rpartition(",")[0] + ",-inf\n")
    for path in (binary, text):
        assert read_all(open_input(path, PLAIN)).flags.tolist() == [0] * 79 + [Flag.CLIPPED]


def test_two_inputs_in_one_text_are_two_channels(tmp_path):
    rows = "".join(f"{place}e-9,0.001,{place / 1000}\n" for place in range(50))
    (tmp_path / "all.csv").write_text(f"Sample Interval,1e-09\n\nTIME,CH2,CH4\n{rows}")
    batch = read_all(open_input(tmp_path / "all.csv", PLAIN))
    assert batch.channel.tolist() == [2, 4]
    np.testing.assert_allclose(batch.samples, [np.ones(50), np.arange(50)], atol=1e-5)


def test_a_missing_row_is_not_passed_over(tmp_path):
    path = scope_text(tmp_path, TRUTH[:1])
    lines = path.read_text().splitlines()
    path.write_text("\n".join(lines[:20] + lines[21:]))
    with pytest.raises(InputError, match="not evenly spaced"):
        open_input(path, PLAIN)


def test_a_folder_has_a_file_for_each_trigger_and_may_hold_several_runs(tmp_path):
    for number in range(12):
        lecroy_trc(tmp_path, TRUTH[number : number + 1], name=f"C3ambe{number:05d}.trc")
        lecroy_trc(tmp_path, TRUTH[40:41], name=f"C3sodium{number:05d}.trc")
    with pytest.raises(MissingFactError, match=r"ambe\.trc, sodium\.trc.*--dataset NAME"):
        open_input(tmp_path, PLAIN)
    batch = read_all(open_input(tmp_path, ReadOptions(dataset="ambe.trc")))
    np.testing.assert_allclose(batch.samples, MILLIVOLTS[:12], atol=1e-3)
    lecroy_trc(tmp_path, make_truth(1, 50), name="C3ambe00012.trc")
    with pytest.raises(InputError, match="50 samples"):
        open_input(tmp_path, ReadOptions(dataset="ambe.trc"))


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "neutronid.formats.scopes.lecroy", raising=False)
    monkeypatch.setitem(sys.modules, "RigolWFM.lecroy_2_3_be_trc", None)
    with pytest.raises(InputError, match=r'pip install "\.\[scopes\]"'):
        open_input(lecroy_trc(tmp_path, TRUTH), PLAIN)


def test_traces_give_the_neutrons_that_a_digitizer_s_records_do(tmp_path):
    runs, traces = {}, {}
    for name in ("Na-22", "Cf-252"):
        runs[name] = neutronid.simulate(name, events=12_000)
        batch = read_all(runs[name].as_run())
        truth = Truth(batch.samples, batch.time_ps, None, None, channel=1)
        traces[name] = lecroy_trc(tmp_path, truth, name=f"{name}.trc")
    counts = [
        neutronid.reduce(each["Cf-252"], calibration={"Na-22": each["Na-22"]})
        .measurement.spectra[0]
        .counts[20:]
        .sum()
        for each in (runs, traces)
    ]
    assert counts[0] > 200
    assert counts[1] == pytest.approx(counts[0], rel=0.03)
