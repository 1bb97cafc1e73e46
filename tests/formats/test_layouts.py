"""A layout is checked against the data, and not assumed."""

import h5py
import numpy as np
import pytest

import neutronid
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.opening import open_input
from studies._format_samples import read_all
from tests.formats.pulses import PULSES, pulses

PLAIN = ReadOptions()


@pytest.fixture
def files(data):
    return data.parent / "faults/files"


@pytest.fixture
def saved(tmp_path):
    def read(array, **options):
        np.save(tmp_path / "a.npy", array)
        return read_all(open_input(tmp_path / "a.npy", ReadOptions(**options)))

    return read


@pytest.mark.parametrize("height", [-1500, 60])
@pytest.mark.parametrize(("events", "length"), [(300, 64), (20, 1000), (100, 100), (5000, 32)])
def test_a_matrix_is_read_the_way_that_its_pulses_lie(saved, events, length, height):
    for seed in range(5):
        samples = pulses(events, length, height=height, seed=seed)
        samples += np.random.default_rng(seed).choice([0, 300 * seed], (events, 1))
        assert np.array_equal(saved(samples).samples, samples)
        assert np.array_equal(saved(samples.T.copy()).samples, samples)


def test_real_waveforms_either_way(saved, data):
    samples = np.load(data / "measured/ej309-waveforms/ambe.npz")["waveforms"]
    for events in (3, 16, 40, 150, 3000):
        assert np.array_equal(saved(samples[:events]).samples, samples[:events])
    for events in (16, 40, 150, 3000):
        assert np.array_equal(saved(samples[:events].T).samples, samples[:events])


def test_noise_is_not_turned(saved):
    for seed in range(20):
        samples = pulses(30, 40, height=0, seed=seed)
        assert np.array_equal(saved(samples).samples, samples)


@pytest.mark.parametrize(
    ("baseline", "height", "stored"),
    [(40_000, -3000, "i2"), (30_000, 3000, "i2"), (0, -1000, "u2"), (500, -1000, "u2")],
)
def test_codes_stored_with_the_wrong_sign(saved, baseline, height, stored):
    samples = pulses(baseline=baseline, height=height)
    assert np.array_equal(saved(samples.astype(stored)).samples, samples)


def test_one_late_pulse_shows_the_sign(saved):
    samples = pulses(6000, baseline=40_000, height=-100)
    samples[-5] = pulses(1, baseline=40_000, height=-12_000)[0].clip(0)
    assert samples.min() < 32_000
    assert np.array_equal(saved(samples.astype("i2")).samples, samples)


@pytest.mark.parametrize(
    ("baseline", "height", "stored"), [(30_000, -25_000, "i2"), (62_000, -25_000, "u2")]
)
def test_pulses_over_the_whole_range_keep_their_sign(saved, baseline, height, stored):
    samples = pulses(baseline=baseline, height=height).clip(np.iinfo(stored).min)
    assert np.array_equal(saved(samples.astype(stored)).samples, samples)


@pytest.mark.parametrize("axis", [0, 1])
def test_an_axis_of_channels(tmp_path, axis):
    np.save(tmp_path / "a.npy", np.stack([PULSES, PULSES + 1], axis))
    batch = read_all(open_input(tmp_path / "a.npy", PLAIN))
    assert np.array_equal(batch.samples[batch.channel == 1], PULSES + 1)


def test_a_channel_column_under_another_name(files):
    seen = neutronid.inspect(files / "three.h5")
    assert [(each.channel, each.events) for each in seen.channels] == [(0, 2), (1, 2), (2, 2)]


def test_columns_by_number(files, saved):
    options = {"columns": {"time_ns": "1", "charge": "2", "charge_short": "3"}}
    stored = np.load(files / "list.npy")
    batch = read_all(open_input(files / "list.npy", ReadOptions(**options)))
    assert np.array_equal([batch.time_ps // 1000, batch.charge], stored.T[:2])
    assert np.allclose(batch.psd, 1 - stored[:, 2] / stored[:, 1])


def rows_of(array, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in array.tolist())


NUMBERS = ",".join(map(str, range(64)))
INDEXED = np.column_stack([np.arange(len(PULSES)), PULSES])
TIMED = np.column_stack([np.arange(-16, 48) * 2e-9, PULSES.T])
HEADED = {
    "a title": ("Waveforms\n" + rows_of(PULSES), None),
    "a title with numbers": ("Run 12 at 1500 V\n\n" + rows_of(PULSES, " "), None),
    "a padded title": ("Am-Be" + "," * 63 + "\n" + rows_of(PULSES), None),
    "a note": ("Sample interval (ns),2\n" + rows_of(PULSES), 2),
    "numbered columns": (f"{NUMBERS}\n{rows_of(PULSES)}", None),
    "numbered columns and rows": (f",{NUMBERS}\n{rows_of(INDEXED)}", None),
    "a named index": (f"event,{NUMBERS}\n{rows_of(INDEXED)}", None),
    "an index alone": (rows_of(INDEXED), None),
    "one name for all samples": (f"event,samples\n{rows_of(INDEXED)}", None),
    "a pulse a column": (rows_of(PULSES.T), None),
    "a time axis": (rows_of(TIMED), 2),
    "a named time axis": (
        ",".join(["Time (s)", *(f"pulse {n}" for n in range(len(PULSES)))]) + f"\n{rows_of(TIMED)}",
        2,
    ),
}


@pytest.mark.parametrize("form", HEADED)
def test_waveforms_in_text_under_any_heading(tmp_path, form):
    text, sample_ns = HEADED[form]
    (tmp_path / "a.csv").write_text(text)
    run = open_input(tmp_path / "a.csv", PLAIN)
    assert np.array_equal(read_all(run).samples, PULSES)
    assert run.sample_ns == sample_ns


@pytest.mark.parametrize(
    ("name", "value", "sample_ns"),
    [
        ("SampleInterval", 2e-9, 2),
        ("sampling_rate", 2.5e8, 4),
        ("sample_period_ps", 500, 0.5),
        ("Sample rate (GS/s)", 2.5, 0.4),
        ("dt", "4 ns", 4),
        ("dt", 1, None),
        ("sampling_rate", 500, None),
    ],
)
def test_a_sample_period_is_used_only_in_a_known_unit(tmp_path, name, value, sample_ns):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["run/traces"] = PULSES
        file.attrs[name] = value
    assert open_input(tmp_path / "a.h5", ReadOptions(dataset="run")).sample_ns == sample_ns


def test_a_period_with_its_unit_as_an_attribute_and_a_time_axis(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["waveform/values"], file["waveform/dt"] = PULSES, np.full(len(PULSES), 16.0)
        file["waveform/dt"].attrs["units"] = "ns"
    np.savez(tmp_path / "a.npz", traces=PULSES, time_ns=16 * np.arange(64))
    assert [open_input(tmp_path / name, PLAIN).sample_ns for name in ("a.h5", "a.npz")] == [16, 16]


def test_a_frame_as_pandas_stores_it(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["df/block0_items"] = np.array([b"psd", b"light_mevee"])
        file["df/block0_values"], file["df/axis1"] = [[0.25, 2], [0.5, 3]], [0, 1]
        file["df"].attrs["pandas_type"] = "frame"
    batch = read_all(open_input(tmp_path / "a.h5", PLAIN))
    assert (batch.light_mevee.tolist(), batch.psd.tolist()) == ([2, 3], [0.25, 0.5])


@pytest.mark.parametrize(
    ("first", "live_time_s", "total"),
    [([3600, 3613, 0, 0, 0, 0], 3600, 620), ([900, 950, 700, 400, 200, 50], None, 3820)],
)
def test_times_in_the_first_two_channels_are_no_counts(tmp_path, first, live_time_s, total):
    np.savetxt(tmp_path / "a.txt", first + [31] * 20, "%d")
    seen = neutronid.inspect(tmp_path / "a.txt", columns={"counts": "1"})
    assert (seen.live_time_s, seen.total_counts) == (live_time_s, total)


@pytest.mark.parametrize("stated", [100, 196, 199, 400])
def test_a_wrong_record_length_is_refused(files, stated):
    with pytest.raises(MissingFactError, match="repeat every 200 samples"):
        open_input(files / "wave0.dat", ReadOptions(record_samples=stated))
    assert open_input(files / "wave0.dat", ReadOptions(record_samples=200)).events == 1000


@pytest.mark.parametrize(("length", "jitter", "filled"), [(70, 2, 1), (1030, 8, 1), (256, 4, 0.3)])
def test_the_record_length_is_found_despite_jitter_and_gaps(tmp_path, length, jitter, filled):
    samples = pulses(400, length, jitter=jitter)
    empty = np.random.default_rng(0).random(400) > filled
    samples[empty] = pulses(400, length, height=0)[empty]
    samples[::9] += np.roll(pulses(400, length, 0, seed=1), length // 3, 1)[::9]
    samples.astype("<u2").tofile(tmp_path / "wave0.dat")
    assert open_input(tmp_path, ReadOptions(record_samples=length)).events == 400
    for stated in (length - 6, length + 1, length // 2, 2 * length):
        with pytest.raises(MissingFactError, match=f"repeat every {length} samples"):
            open_input(tmp_path, ReadOptions(record_samples=stated))


@pytest.mark.parametrize("name", ["ambe.npz", "na22.npz", "DataF_CH1@DT5730S_2263_New_PuB*"])
def test_the_record_length_of_real_pulses(tmp_path, data, name):
    samples = read_all(open_input(next(data.rglob(name)), PLAIN)).samples
    events, length = samples.shape
    samples.astype("<u2").tofile(tmp_path / "run.bin")
    assert open_input(tmp_path / "run.bin", ReadOptions(record_samples=length)).events == events
    with pytest.raises(MissingFactError, match=f"--record-samples {length}"):
        open_input(tmp_path / "run.bin", ReadOptions(record_samples=1024))


def test_records_with_a_foreign_header_are_not_bare_samples(tmp_path):
    header = np.column_stack([np.full(200, 0xA5A5), np.arange(200), np.zeros(200), np.ones(200)])
    np.column_stack([header, pulses(length=200)]).astype("<u2").tofile(tmp_path / "run.dat")
    for stated in (200, 204):
        with pytest.raises(InputError, match="8 bytes that are no samples"):
            open_input(tmp_path / "run.dat", ReadOptions(record_samples=stated))
