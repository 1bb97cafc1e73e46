"""The same run gives the same result from every container."""

import awkward as ak
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

import neutronid
from neutronid.core.options.read import ReadOptions
from neutronid.core.origin import InMemory
from neutronid.formats.opening import open_input
from studies._format_samples import read_all, root_file
from tests.formats.pulses import PULSES

ROWS = len(PULSES)
RANDOM = np.random.default_rng(3)
TIME_NS = np.cumsum(RANDOM.integers(1000, 10**6, ROWS))
CHANNEL = RANDOM.integers(0, 3, ROWS)
LIGHT, PSD = RANDOM.exponential(1, ROWS).round(4), RANDOM.uniform(0.1, 0.4, ROWS).round(4)
EDGES = np.arange(2, 43) / 8
COUNTS = RANDOM.poisson(900 * np.exp(-EDGES[1:]))


def text(folder, arrays, attributes):
    names, columns = [], []
    for name, values in arrays.items():
        names += [f"s{n}" for n in range(values.shape[1])] if values.ndim == 2 else [name]
        columns += values.T.tolist() if values.ndim == 2 else [values.tolist()]
    lines = [f"# {name}: {value}" for name, value in attributes.items()]
    lines += [",".join(map(str, row)) for row in (names, *zip(*columns, strict=True))]
    (folder / "a.csv").write_text("\n".join(lines) + "\n")
    return folder / "a.csv"


def npz(folder, arrays, attributes):
    np.savez(folder / "a.npz", **arrays, **attributes)
    return folder / "a.npz"


def records(arrays, attributes):
    rows = len(next(iter(arrays.values())))
    arrays = arrays | {name: np.full(rows, value) for name, value in attributes.items()}
    table = np.empty(rows, [(name, a.dtype, a.shape[1:]) for name, a in arrays.items()])
    for name, values in arrays.items():
        table[name] = values
    return table


def npy(folder, arrays, attributes):
    np.save(folder / "a.npy", records(arrays, attributes))
    return folder / "a.npy"


def hdf5(folder, arrays, attributes):
    with h5py.File(folder / "a.h5", "w") as file:
        file.update({f"run/{name}": values for name, values in arrays.items()})
        file["run"].attrs.update(attributes)
    return folder / "a.h5"


def hdf5_records(folder, arrays, attributes):
    return hdf5(folder, {"table": records(arrays, {})}, attributes)


def hdf5_by_column(folder, arrays, attributes):
    """As a program that stores columns first, and has nothing but matrices, writes it."""
    matrices = {name: np.atleast_2d(np.transpose(a)) for name, a in (arrays | attributes).items()}
    return hdf5(folder, matrices, {})


def parquet(folder, arrays, attributes):
    columns = {name: list(a) if a.ndim != 1 else a for name, a in arrays.items()}
    notes = {name: str(value) for name, value in attributes.items()}
    pq.write_table(pa.table(columns, metadata=notes), folder / "a.parquet", row_group_size=37)
    return folder / "a.parquet"


def root(folder, arrays, attributes):
    jagged = {
        name: ak.from_regular(ak.Array(a)) if a.ndim == 2 else a for name, a in arrays.items()
    }
    with uproot.update(root_file(folder / "a.root", T=jagged)) as file:
        file.update({name: str(value) for name, value in attributes.items()})
    return folder / "a.root"


def memory(folder, arrays, attributes):
    return InMemory(arrays | attributes, "arrays")


CONTAINERS = [text, npz, npy, hdf5, hdf5_records, hdf5_by_column, parquet, root, memory]
every_container = pytest.mark.parametrize("save", CONTAINERS)


@every_container
def test_waveforms(tmp_path, save):
    arrays = {"time_ns": TIME_NS, "channels": CHANNEL, "waveforms": PULSES}
    run = open_input(save(tmp_path, arrays, {"sample_rate_mhz": 250}), ReadOptions())
    batch = read_all(run)
    assert run.sample_ns == 4
    assert np.array_equal(batch.samples, PULSES)
    assert np.array_equal(batch.time_ps, 1000 * TIME_NS)
    assert np.array_equal(batch.channel, CHANNEL)


@every_container
def test_an_event_list(tmp_path, save):
    arrays = {"time_ns": TIME_NS, "light_mevee": LIGHT, "psd": PSD}
    run = open_input(save(tmp_path, arrays, {"live_time_s": 0.25}), ReadOptions())
    batch = read_all(run)
    assert run.live_time_s == 0.25
    assert np.array_equal([batch.light_mevee, batch.psd], np.float32([LIGHT, PSD]))
    assert np.array_equal(batch.time_ps, 1000 * TIME_NS)


@every_container
def test_a_spectrum(tmp_path, save):
    arrays = {"low_mevee": EDGES[:-1], "high_mevee": EDGES[1:], "counts": COUNTS}
    spectrum = open_input(save(tmp_path, arrays, {"live_time_s": 60}), ReadOptions())
    assert spectrum.live_time_s == 60
    assert np.array_equal(spectrum.edges, EDGES)
    assert np.array_equal(spectrum.counts, COUNTS)


@every_container
def test_counts_against_channel(tmp_path, save):
    path = save(tmp_path, {"channel": np.arange(2, 42), "counts": COUNTS}, {})
    spectrum = open_input(path, ReadOptions(conversions={"light_mevee": 1 / 8}, neutrons_only=True))
    assert np.array_equal(spectrum.edges, EDGES)
    assert np.array_equal(spectrum.counts, COUNTS)


def root_histogram(folder, arrays, attributes):
    counts, *axes = arrays.items()
    with uproot.recreate(folder / "h.root") as file:
        histogram = uproot.to_writable((counts[1].astype(float), *(edges for _, edges in axes)))
        for place, (title, _) in zip("XY", axes, strict=False):
            histogram.member(f"f{place}axis").bases[0]._members["fTitle"] = title
        file["h"] = histogram
    return folder / "h.root"


@pytest.mark.parametrize("save", [npz, hdf5, hdf5_by_column, root_histogram, memory])
def test_counts_with_their_edges(tmp_path, save):
    path = save(tmp_path, {"counts": COUNTS, "edges_kevee": 1000 * EDGES}, {})
    spectrum = open_input(path, ReadOptions(neutrons_only=True))
    assert np.array_equal(spectrum.edges, EDGES)
    assert np.array_equal(spectrum.counts, COUNTS)


def grid(light_bins):
    random = np.random.default_rng(5)
    light, psd = random.exponential(0.5, 5000), random.normal(0.25, 0.04, 5000)
    return np.histogram2d(light, psd, (light_bins, 32), ((0, 4), (0, 0.5)))


def a_bin_a_row(save):
    def saved(folder, arrays, attributes):
        counts, *edges = arrays.values()
        light, psd = np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in edges), indexing="ij")
        rows = {"light_mevee": light.ravel(), "psd": psd.ravel(), "counts": counts.ravel()}
        return save(folder, rows, attributes)

    return pytest.param(saved, id=f"{save.__name__}, a bin a row")


@pytest.mark.parametrize("light_bins", [32, 64])
@pytest.mark.parametrize(
    "save",
    [npz, hdf5, hdf5_by_column, root_histogram, memory, *map(a_bin_a_row, (text, parquet, root))],
)
def test_a_histogram_of_light_against_psd(tmp_path, save, light_bins):
    counts, light, psd = grid(light_bins)
    path = save(tmp_path, {"counts": counts, "light_mevee": light, "psd": psd}, {})
    batch = read_all(open_input(path, ReadOptions()))
    assert np.array_equal(np.histogram2d(batch.light_mevee, batch.psd, (light, psd))[0], counts)
    # A fit may look at the first events alone.
    assert batch.light_mevee[:500].mean() == pytest.approx(batch.light_mevee.mean(), rel=0.05)


def test_a_matrix_of_counts_in_text(tmp_path):
    counts, light, psd = grid(64)
    rows = np.column_stack([light[:-1] + 1 / 32, counts])
    header = ",".join(["", *map(str, psd[:-1] + 1 / 128)])
    np.savetxt(tmp_path / "h.csv", rows, "%g", ",", header=header, comments="")
    options = ReadOptions(columns={"light_mevee": "rows", "psd": "columns"}, neutron_band="upper")
    batch = read_all(open_input(tmp_path / "h.csv", options))
    assert np.array_equal(np.histogram2d(batch.light_mevee, batch.psd, (light, psd))[0], counts)


def test_a_histogram_of_a_real_run_is_identified_as_its_list_is(data, tmp_path):
    listed = data / "measured/stilbene-cf252/cell2.csv.gz"
    events = read_all(open_input(listed, ReadOptions()))
    bins = np.linspace(0, 5, 501), np.linspace(-0.2, 0.8, 251)
    counts, light, psd = np.histogram2d(events.light_mevee, events.psd, bins)
    binned = root_histogram(tmp_path, {"counts": counts, "Light (MeVee)": light, "PSD": psd}, {})
    one, other = (neutronid.reduce(path) for path in (listed, binned))
    one, other = (each.measurement.spectra[0] for each in (one, other))
    above = [each.counts[each.edges[:-1] > 0.499].sum() for each in (one, other)]
    assert above[1] == pytest.approx(above[0], rel=0.01)


def lists_in_parquet(folder, lists):
    pq.write_table(pa.table(lists), folder / "a.parquet", row_group_size=37)
    return folder / "a.parquet"


def lists_in_root(folder, lists):
    return root_file(folder / "a.root", T={name: ak.Array(rows) for name, rows in lists.items()})


def lists_in_hdf5(folder, lists):
    with h5py.File(folder / "a.h5", "w") as file:
        for name, rows in lists.items():
            if np.ndim(rows[0]):
                file.create_dataset(name, len(rows), h5py.vlen_dtype(float))[:] = rows
            else:
                file[name] = rows
    return folder / "a.h5"


jagged = pytest.mark.parametrize("save", [lists_in_parquet, lists_in_root, lists_in_hdf5])


@jagged
def test_several_hits_a_trigger(tmp_path, save, monkeypatch):
    monkeypatch.setattr("neutronid.formats.lists.events._HELD_IN_MEMORY_VALUES", 0)
    cuts = np.sort(np.random.default_rng(1).integers(0, ROWS, 99))
    lists = {"light_mevee": LIGHT, "psd": PSD, "det": CHANNEL}
    lists = {name: [part.tolist() for part in np.split(a, cuts)] for name, a in lists.items()}
    run = open_input(save(tmp_path, lists | {"time_ns": TIME_NS[:100]}), ReadOptions())
    time_ns = np.repeat(TIME_NS[:100], np.diff([0, *cuts, ROWS]))
    for rows in (slice(0, ROWS), slice(17, 18), slice(50, 50), slice(41, 133), slice(ROWS, ROWS)):
        batch = run.segments[0].read(rows.start, rows.stop)
        assert np.array_equal([batch.light_mevee, batch.psd], np.float32([LIGHT, PSD])[:, rows])
        assert np.array_equal(
            [batch.time_ps // 1000, batch.channel], [time_ns[rows], CHANNEL[rows]]
        )


@jagged
def test_empty_and_shorter_waveforms(tmp_path, save):
    lengths = np.where(np.arange(ROWS) % 3, np.where(np.arange(ROWS) < 80, 64, 48), 0)
    rows = [pulse[:length].tolist() for pulse, length in zip(PULSES, lengths, strict=True)]
    run = open_input(save(tmp_path, {"wave": rows, "time_ns": TIME_NS}), ReadOptions())
    batches = [segment.read(0, segment.events) for segment in run.segments]
    assert [row for each in batches for row in each.samples.tolist()] == [*filter(None, rows)]
    assert [t for each in batches for t in each.time_ps // 1000] == TIME_NS[lengths > 0].tolist()
