from dataclasses import replace

import numpy as np
import pytest

import neutronid
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.opening import open_input
from studies._format_samples import (
    make_truth,
    read_all,
    wavedump_2,
    wavedump_bin,
    wavedump_records,
    wavedump_text,
    write_sample,
)

PLAIN = ReadOptions()
TRUTH = make_truth(50)


@pytest.mark.parametrize("write", [wavedump_bin, wavedump_text])
def test_roll_overs_are_undone_in_any_order_of_reading(tmp_path, write):
    truth = make_truth(300, 16, mean_interval_s=3)
    assert truth.time_ps[-1] > 40 * 2**31 * 8000
    (segment,) = open_input(write(tmp_path, truth), PLAIN).segments
    for start in np.random.default_rng(1).permutation(290):
        assert np.array_equal(segment.read(start, start + 10).time_ps, truth.time_ps[start:][:10])


def test_roll_overs_across_records_of_other_lengths(tmp_path):
    truth = make_truth(40, 32, mean_interval_s=3)
    middle = replace(truth[10:25], samples=truth.samples[10:25, :20])
    records = [
        record for part in (truth[:10], middle, truth[25:]) for record in wavedump_records(part)
    ]
    (tmp_path / "wave0.dat").write_bytes(b"".join(records))
    last = open_input(tmp_path / "wave0.dat", PLAIN).segments[2]
    assert np.array_equal(last.read(3, 15).time_ps, truth.time_ps[28:])


def test_another_tick(tmp_path):
    run = open_input(wavedump_bin(tmp_path, TRUTH), ReadOptions(conversions={"time_ns": (10, 0)}))
    assert np.array_equal(read_all(run).time_ps, TRUTH.time_ps // 8 * 10)


@pytest.mark.parametrize("words", [6, 8])
def test_x742_floats(tmp_path, words):
    batch = read_all(open_input(wavedump_bin(tmp_path, TRUTH, "<f4", words), PLAIN))
    assert batch.samples.dtype == np.float32
    assert np.array_equal(batch.samples, TRUTH.samples)


@pytest.mark.parametrize("baseline", [20, 68, 200])
def test_bytes_are_not_taken_for_wider_samples(tmp_path, baseline):
    truth = replace(TRUTH, samples=baseline + TRUTH.samples % 3)
    path = wavedump_bin(tmp_path, truth, "u1")
    with pytest.raises(MissingFactError, match="--sample-type"):
        open_input(path, PLAIN)
    batch = read_all(open_input(path, ReadOptions(sample_type="uint8")))
    assert np.array_equal(batch.samples, truth.samples)


def test_every_baseline_of_14_bits_is_read_unasked(tmp_path):
    for baseline in range(3, 16380, 131):
        truth = replace(TRUTH[:2], samples=baseline + TRUTH.samples[:2] % 4)
        batch = read_all(open_input(wavedump_bin(tmp_path, truth), PLAIN))
        assert np.array_equal(batch.samples, truth.samples)


@pytest.mark.parametrize("kind", ["WaveDump binary, bare", "WaveDump text, bare"])
def test_without_headers_the_length_is_asked_for(tmp_path, kind):
    path, options = write_sample(kind, tmp_path, TRUTH)
    for place in (path, tmp_path):
        with pytest.raises(MissingFactError, match="--record-samples"):
            open_input(place, PLAIN)
        assert set(read_all(open_input(place, options)).channel) == {3}


@pytest.mark.parametrize("baseline", [0, 5, 94, 300])
def test_renamed_bare_samples_are_not_taken_for_another_format(tmp_path, baseline):
    (tmp_path / "run.bin").write_bytes((baseline + TRUTH.samples % 5).tobytes())
    with pytest.raises(InputError, match="--record-samples"):
        open_input(tmp_path / "run.bin", PLAIN)


def test_channels_whose_headers_agree_go_by_their_names(tmp_path):
    for name in ("wave_3.dat", "wave_11.dat", "TR_0_1.dat"):
        wavedump_bin(tmp_path, TRUTH, "<f4", name=name)
    assert sorted(set(read_all(open_input(tmp_path, PLAIN)).channel)) == [3, 11, 33]


def test_text_with_crlf_and_added_lines(tmp_path):
    path = wavedump_text(tmp_path, TRUTH, end="\r\n")
    path.write_bytes(path.read_bytes().replace(b"Pattern", b"Run Number: 4\r\nPattern"))
    assert np.array_equal(read_all(open_input(path, PLAIN)).samples, TRUTH.samples)


def test_wavedump_2_channels(tmp_path):
    run = open_input(wavedump_2(tmp_path, TRUTH, channels=3), PLAIN)
    batch = read_all(run)
    assert (run.sample_ns, run.channels_per_event, batch.time_ps) == (8, 3, None)
    assert np.array_equal(batch.samples[batch.channel == 2], TRUTH.samples + 2)


def test_a_text_sample_that_has_lost_its_line_end_is_refused(tmp_path):
    path = wavedump_text(tmp_path, TRUTH)
    first, second, third, rest = path.read_bytes().split(b"Record Length", 3)
    path.write_bytes(b"Record Length".join([first, second, third.rstrip(), rest]))
    samples_at = len(b"Record Length") + len(second)
    with pytest.raises(InputError, match="is damaged") as refusal:
        neutronid.inspect(path)
    byte = int(str(refusal.value).split("byte ")[1].split()[0])
    assert samples_at < byte < samples_at + len(third)
