"""Data in memory give what the same data in a file give."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import neutronid
from neutronid import InputError, Measurement, MissingFactError, Spectrum
from neutronid.formats.spectra.csv_file import write_spectrum

AM_BE = {"source": "Am-Be", "events": 6000, "samples": 200}
NA_22 = {"source": "Na-22", "events": 10_000, "samples": 200, "seed": 1}


class Frame:
    """As much of a pandas frame as is used."""

    iloc = None

    class Column:
        name = None

        def __init__(self, values):
            self.values = values

    def __init__(self, columns):
        self.columns, self.index = columns, self.Column(None)

    def __array__(self):
        raise AssertionError("a frame is read column by column")

    def items(self):
        return [(name, self.Column(values)) for name, values in self.columns.items()]


def structured(columns):
    kind = [(name, values.dtype, values.shape[1:]) for name, values in columns.items()]
    array = np.empty(len(next(iter(columns.values()))), kind)
    for name, values in columns.items():
        array[name] = values
    return array


def cells(values):
    return values if values.ndim == 1 else np.fromiter(values, object)


def arrow(columns):
    table = pa.table({name: pa.array(cells(values)) for name, values in columns.items()})
    return pa.concat_tables([table[:1000], table[1000:]])


TABLES = {
    "mapping": dict,
    "structured": structured,
    "arrow": arrow,
    "stream": lambda columns: arrow(columns).to_reader(),
    "frame": lambda columns: Frame({name: cells(values) for name, values in columns.items()}),
}


def assert_same_spectrum(one, other):
    (first,), (second,) = one.measurement.spectra, other.measurement.spectra
    assert first.counts.sum() > 300
    np.testing.assert_array_equal(first.counts, second.counts)
    np.testing.assert_array_equal(first.acceptance, second.acceptance)
    assert (one.events, one.lost, one.live_time_s) == (other.events, other.lost, other.live_time_s)


def answer(result):
    sources = [(each.name, each.probability) for each in result.sources]
    return result.verdict, result.present, sources


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("memory")


@pytest.fixture(scope="module")
def run(folder):
    return neutronid.simulate(**AM_BE, output=folder / "run")


@pytest.fixture(scope="module")
def check(folder):
    return neutronid.simulate(**NA_22, output=folder / "check")


@pytest.fixture(scope="module")
def reduced(run, check, folder):
    return neutronid.reduce(run.path, calibration={"Na-22": check.path}, output=folder / "out")


@pytest.fixture(scope="module")
def records(run):
    return neutronid.read_waveforms(run.path)


@pytest.fixture(scope="module")
def identify():
    bank = neutronid.bank_build(scintillator="EJ-309", source=["Am-Be", "Cf-252"])
    return lambda run, **options: neutronid.identify(run, bank=bank, model="paper", **options)


def test_a_simulation_in_memory_is_the_one_on_disk(run, reduced):
    kept, gammas = neutronid.simulate(**AM_BE), neutronid.simulate(**NA_22)
    found = neutronid.reduce(kept, calibration={"Na-22": gammas})
    assert kept.path is None
    assert_same_spectrum(found, reduced)
    assert found.event_table().equals(reduced.event_table())
    assert kept.truth["label"].equals(pq.read_table(run.truth_path)["label"])


def test_arrays_of_waveforms_are_read_as_their_files(records, check, tmp_path):
    gammas = neutronid.read_waveforms(check).samples
    np.save(tmp_path / "run.npy", records.samples)
    np.save(tmp_path / "check.npy", gammas)
    period = {"sample_ns": records.sample_ns}
    files = neutronid.reduce(
        tmp_path / "run.npy", calibration={"Na-22": tmp_path / "check.npy"}, **period
    )
    for _ in range(2):
        found = neutronid.reduce(
            records.samples, calibration={"Na-22": gammas}, output=tmp_path / "out", **period
        )
        assert_same_spectrum(found, files)
        assert not found.reused_events
    assert pq.read_table(tmp_path / "out" / "events.parquet").equals(files.event_table())
    assert records.samples.flags.writeable


@pytest.mark.parametrize("kind", TABLES)
def test_tables_of_waveforms_keep_their_time_stamps(kind, records, reduced):
    table = TABLES[kind]({"trace": records.samples, "time_ps": records.time_ps})
    found = neutronid.read_waveforms(table, events=(900, 1100))
    np.testing.assert_array_equal(found.samples, records.samples[900:1100])
    np.testing.assert_array_equal(found.time_ps, records.time_ps[900:1100])


@pytest.mark.parametrize("kind", TABLES)
def test_lists_take_the_options_of_a_file(kind, reduced, tmp_path):
    events = reduced.event_table()
    columns = {
        "E": 1000 * events["light_mevee"].to_numpy(),
        "ratio": 1 - events["psd"].to_numpy(),
        "route": np.arange(len(events)) % 5,
    }
    pq.write_table(arrow(columns), tmp_path / "list.parquet")
    options = {
        "columns": {"light_mevee": "E", "psd": "ratio"},
        "conversions": {"light_mevee": 0.001},
        "where": {"route": (0, 3)},
        "neutron_band": "lower",
    }
    found = neutronid.reduce(TABLES[kind](columns), **options)
    assert found.events == 4800
    assert_same_spectrum(found, neutronid.reduce(tmp_path / "list.parquet", **options))


def test_waveforms_are_not_copied():
    samples = np.full((40_000, 500), 100, np.uint16)
    neutronid.inspect(samples[:10])
    tracemalloc.start()
    found = neutronid.inspect({"waveforms": samples, "dt_ns": 4})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.events, found.sample_ns, found.to_dict()["files"]) == (40_000, 4, [])
    assert peak < samples.nbytes / 10


def test_read_waveforms_gives_a_run_and_any_part(run, records, reduced):
    part = neutronid.read_waveforms(run.path, events=(10, 20), channel=0)
    truth = pq.read_table(run.truth_path)
    assert part.samples.shape == (10, 200)
    assert part.sample_ns == run.plan.digitizer.sample_ns
    assert part.time_ps.tolist() == truth["time_ps"][10:20].to_pylist()
    options = {"detector": reduced.detector, "live_time_s": 2}
    assert_same_spectrum(neutronid.reduce(records, **options), neutronid.reduce(run, **options))
    with pytest.raises(InputError, match="no waveform is left"):
        neutronid.read_waveforms(run.path, channel=3)
    with pytest.raises(InputError, match="holds no waveforms"):
        neutronid.read_waveforms(reduced.event_table())


def test_every_form_of_a_reduction_gives_one_verdict(identify, reduced, folder):
    (spectrum,) = reduced.measurement.spectra
    lists = replace(spectrum, edges=spectrum.edges.tolist(), counts=spectrum.counts.tolist())
    expected = answer(identify(folder / "out" / "recoil.csv"))
    assert expected[1] == ("alpha-Be",)
    for value in (reduced, reduced.measurement, lists, reduced.event_table()):
        assert answer(identify(value)) == expected
    part = {"events": (0, 3000)}
    assert answer(identify(reduced, **part)) == answer(identify(folder / "out", **part))


def test_a_replaced_cut_is_noticed_as_in_the_file(reduced, tmp_path):
    table = reduced.event_table()
    place = table.column_names.index("p_neutron")
    table = table.set_column(place, "p_neutron", pa.array(np.ones(len(table))))
    pq.write_table(table, tmp_path / "events.parquet")
    found = neutronid.reduce(table)
    assert any("p_neutron column" in warning for warning in found.warnings)
    assert_same_spectrum(found, neutronid.reduce(tmp_path / "events.parquet"))


def test_the_events_of_a_changed_run_are_refused(records, reduced, tmp_path):
    samples, options = records.samples.copy(), {"detector": reduced.detector}
    np.save(tmp_path / "run.npy", samples)
    of_array, of_file = (neutronid.reduce(x, **options) for x in (samples, tmp_path / "run.npy"))
    assert len(pickle.dumps(of_array)) < samples.nbytes / 2
    samples[:3000] = samples[0]
    np.save(tmp_path / "run.npy", samples[:-1])
    for found in (of_array, of_file):
        with pytest.raises(InputError, match="has changed"):
            found.event_table()


def test_a_background_and_a_template_may_be_in_memory(identify, reduced, tmp_path):
    (spectrum,) = reduced.measurement.spectra
    counts = np.random.default_rng(0).poisson(spectrum.counts / 20).astype(float)
    room = Spectrum(edges=spectrum.edges, counts=counts, live_time_s=spectrum.live_time_s)
    write_spectrum(tmp_path / "room.csv", room, {})
    expected = answer(identify(spectrum, background=tmp_path / "room.csv"))
    both = Measurement(name="both", spectra=(spectrum,), background=(room,))
    assert answer(identify(spectrum, background=room)) == answer(identify(both)) == expected
    with pytest.raises(InputError, match="the run itself"):
        identify(spectrum, background=spectrum)
    with pytest.raises(InputError, match="background already"):
        identify(both, background=room)
    made = [
        neutronid.bank_add(tmp_path / f"{number}.json", each, name="room").templates[0].values
        for number, each in enumerate((room, tmp_path / "room.csv"))
    ]
    np.testing.assert_array_equal(*made)


def test_a_binned_table_is_a_spectrum():
    found = neutronid.inspect({"low_kevee": [0, 500], "high_kevee": [500, 900], "counts": [7, 3]})
    assert (found.total_counts, found.energy_range) == (10, (0, 0.9))


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (Spectrum(edges=[0, 1, 2], counts=[1, 2, 3]), "3 values for 2 bins"),
        (Spectrum(edges=[0, 2, 1], counts=[1, 2]), "do not rise"),
        (Spectrum(edges=[0, 1, 2], counts=[1, -2]), "zero or more"),
        (Spectrum(edges=[0, 1, 2], counts=[1, np.nan]), "missing"),
        (Spectrum(edges=[0, 1, 2], counts=[1, 2], acceptance=[1, 2]), "share of 1"),
        (Spectrum(edges=[0, 1, 2], counts=[1, 2], live_time_s=0), "above zero"),
        (Spectrum(edges=[0, 1, 2], counts=[0.5, 0.25]), "not hold counts"),
        (Measurement(name="none", spectra=()), "no spectrum"),
        ({"light_mevee": [1, 2], "psd": [0.1]}, "rows"),
        (
            {"waveforms": np.fromiter([np.ones(20)] * 200 + [np.ones(21)], object)},
            "differ in length",
        ),
        (np.ones(100), "no column known"),
    ],
)
def test_bad_values_are_refused_as_bad_files_are(value, cause, identify):
    with pytest.raises((InputError, MissingFactError), match=cause):
        identify(value)


def test_a_simulation_in_memory_is_evaluated_against_its_truth(run, reduced, records):
    options = {"detector": reduced.detector, "psd": "bands"}
    kept, on_disk = (
        neutronid.psd_evaluate(x, **options) for x in (neutronid.simulate(**AM_BE), run)
    )
    np.testing.assert_array_equal(kept.channels[0].events, on_disk.channels[0].events)
    assert kept.channels[0].events.sum() > 3000
    with pytest.raises(MissingFactError, match="which events are which"):
        neutronid.psd_evaluate(records, **options)
