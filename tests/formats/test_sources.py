"""Events from anybody's columns."""

import h5py
import numpy as np
import pytest

from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.flags import Flag
from neutronid.core.options.read import ReadOptions
from neutronid.formats.lists import events as event_tables
from neutronid.formats.opening import open_input
from studies._format_samples import make_truth, read_all, root_file

TRUTH = make_truth(30)


@pytest.fixture
def table(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return read_all(open_input(tmp_path / "t.csv", ReadOptions(**options)))

    return read


@pytest.mark.parametrize(
    ("name", "options", "psd"),
    [
        ("psd", {}, 0.25),
        ("Tail over total", {}, 0.25),
        ("short_over_long", {}, 0.75),
        ("short_over_long", {"columns": {"psd": "short_over_long"}}, 0.75),
        ("short_over_long", {"conversions": {"psd": (-1, 1)}}, 0.75),
        ("short_over_long", {"neutron_band": "lower"}, 0.75),
        ("psd", {"neutron_band": "lower"}, 0.75),
        ("ratio", {"columns": {"psd": "ratio"}, "neutron_band": "upper"}, 0.25),
        ("ratio", {"columns": {"psd": "ratio"}, "neutron_band": "lower"}, 0.75),
        ("ratio", {}, None),
    ],
)
def test_neutrons_end_up_above(table, name, options, psd):
    np.testing.assert_equal(table(f"light_mevee,{name}\n1.5,0.25\n", **options).psd, psd)


def test_the_direction_is_never_assumed(table):
    with pytest.raises(MissingFactError, match="--neutron-band"):
        table("light_mevee,ratio\n1.5,0.25\n", columns={"psd": "ratio"})
    with pytest.raises(MissingFactError, match="--neutron-band"):
        table("light_mevee,psd\n1.5,2048\n")
    with pytest.raises(InputError, match="lower band"):
        table("light_mevee,short_over_long\n1.5,0.8\n", neutron_band="upper")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Light (keVee)", {}),
        ("L_keVee", {}),
        ("E", {"columns": {"light_kevee": "e"}}),
        *(
            (name, {"columns": {"light_mevee": name}})
            for name in ("E [keV]", "keVee", "EnergykeV", "E_keVee_cal")
        ),
        ("adc", {"columns": {"light_mevee": "adc"}, "conversions": {"light_mevee": (0.002, -1.5)}}),
    ],
)
def test_units_of_light(table, name, options):
    assert table(f"{name},psd\n1500,0.2\n", **options).light_mevee.tolist() == [1.5]


def test_times_stay_exact(table):
    assert table("time_ps,charge\n9007199254740993,1\n").time_ps.tolist() == [2**53 + 1]
    assert table("Time (µs),charge\n2.5,1\n").time_ps.tolist() == [2_500_000]
    dated = table("time_ns,charge\n1700000000000000001,1\n1700000000000000004,1\n")
    assert np.diff(dated.time_ps).tolist() == [3000]
    assert table("time,charge\n5,1\n").time_ps is None


@pytest.mark.parametrize(("name", "ps"), [("TimeNs", 5000), ("ns", 5000), ("s", 5), ("runs", 5)])
def test_a_named_time_column_keeps_its_own_unit(table, name, ps):
    assert table(f"{name},charge\n5,1\n", columns={"time_ps": name}).time_ps.tolist() == [ps]


@pytest.mark.parametrize(
    ("text", "converted"),
    [
        ("low_mevee,high_mevee,counts\n1,2,5\n2,3,7\n", "light_mevee"),
        ("channel,counts\n0,5\n1,7\n", "charge"),
    ],
)
def test_a_conversion_that_would_do_nothing_is_refused(table, text, converted):
    with pytest.raises(InputError, match=f"--convert {converted}"):
        table(text, conversions={converted: (1.1, 0)}, neutrons_only=True)


def test_an_acceptance_in_per_cent_is_refused(table):
    with pytest.raises(InputError, match="acceptance reaches 95"):
        table("low_mevee,high_mevee,counts,acceptance\n1,2,5,80\n2,3,7,95\n")


def test_two_gates_labels_and_missing_values(table):
    text = "a,b,kind\n200,150,n\n,150,gamma\n"
    batch = table(text, columns={"charge": "a", "charge_short": "b", "label": "kind"})
    np.testing.assert_equal(batch.psd, [0.25, np.nan])
    assert batch.flags.tolist() == [0, Flag.NO_PULSE]
    assert batch.extra["label"].tolist() == ["n", "gamma"]


def test_a_list_cut_off_inside_a_row(tmp_path):
    (tmp_path / "t.csv").write_text("light_mevee,psd\n1.5,0.25\n2.5,0.25\n3.")
    run = open_input(tmp_path / "t.csv", ReadOptions())
    assert read_all(run).light_mevee.tolist() == [1.5, 2.5]
    assert "last 2 bytes" in run.warnings[0]


def test_mistakes_name_their_fix(table):
    with pytest.raises(MissingFactError, match="--column light_mevee=COLUMN, from a, b"):
        table("a,b\n1,2\n")
    with pytest.raises(InputError, match="no single column 'c'; it has a, b"):
        table("a,b\n1,2\n", columns={"charge": "c"})
    with pytest.raises(InputError, match="'ligt' is none of"):
        table("a,b\n1,2\n", columns={"ligt": "a"})
    with pytest.raises(InputError, match="--column flags="):
        table("charge,flags\n1,16384\n")
    assert table("charge,flags\n1,16384\n", columns={"flags": ""}).flags.tolist() == [0]


def test_a_waveform_a_row(table):
    rows = [",".join(map(str, row)) for row in TRUTH.samples]
    assert np.array_equal(table("\n".join(rows)).samples, TRUTH.samples)
    header = ",".join(["channel", *(f"s{n}" for n in range(40))])
    batch = table("\n7,".join([header, *rows]), columns={"waveforms": "s0:s39"})
    assert np.array_equal(batch.samples, TRUTH.samples)
    assert set(batch.channel) == {7}


@pytest.mark.parametrize("held_in_memory", [0, 1 << 20])
def test_rows_of_a_tree_are_selected_and_converted(tmp_path, monkeypatch, held_in_memory):
    monkeypatch.setattr(event_tables, "_HELD_IN_MEMORY_VALUES", held_in_memory)
    index = np.arange(200_000, dtype=np.int32)
    path = root_file(tmp_path / "t.root", T={"route": index % 7, "ea": index}, other={"x": index})
    options = {
        "columns": {"light_mevee": "ea"},
        "conversions": {"light_mevee": (2, -1)},
        "where": {"route": (4, 4), "ea": (100, np.inf)},
    }
    with pytest.raises(MissingFactError, match="--dataset"):
        open_input(path, ReadOptions(**options))
    (segment,) = open_input(path, ReadOptions(**options, dataset="T")).segments
    kept = 2 * index[(index % 7 == 4) & (index >= 100)] - 1
    assert segment.events == len(kept)
    assert np.array_equal(segment.read(5000, 25_000).light_mevee, kept[5000:25_000])


def test_each_array_of_waveforms_is_a_channel(tmp_path):
    np.savez(tmp_path / "a.npz", ch2=TRUTH.samples, ch5=TRUTH.samples.astype(">i4") + 1)
    run = open_input(tmp_path / "a.npz", ReadOptions())
    last = run.segments[1].read(0, 30)
    assert (run.events, set(last.channel), last.samples.dtype.isnative) == (60, {5}, True)
    assert np.array_equal(last.samples, TRUTH.samples + 1)
    np.savez(tmp_path / "a.npz", raw=TRUTH.samples, filtered=TRUTH.samples)
    with pytest.raises(MissingFactError, match="--column waveforms="):
        open_input(tmp_path / "a.npz", ReadOptions())


def test_records_and_column_order(tmp_path):
    records = np.rec.fromarrays([TRUTH.long, TRUTH.psd], names="light_mevee,psd")
    np.save(tmp_path / "r.npy", records)
    with h5py.File(tmp_path / "r.h5", "w") as file:
        file["ambe/hits"], file["na22/hits"] = records, records[:4]
    with pytest.raises(InputError, match="could each be"):
        open_input(tmp_path / "r.h5", ReadOptions())
    for name, dataset in (("r.npy", None), ("r.h5", "ambe")):
        batch = read_all(open_input(tmp_path / name, ReadOptions(dataset=dataset)))
        assert np.array_equal(batch.light_mevee, TRUTH.long)
    np.save(tmp_path / "f.npy", np.asfortranarray(TRUTH.samples))
    samples = read_all(open_input(tmp_path / "f.npy", ReadOptions())).samples
    assert np.array_equal(samples, TRUTH.samples)


def test_pickles_and_unequal_columns_are_refused(tmp_path):
    np.save(tmp_path / "p.npy", np.array([{}, []], object))
    with pytest.raises(InputError, match="pickled"):
        open_input(tmp_path / "p.npy", ReadOptions())
    np.savez(tmp_path / "u.npz", charge=np.ones(5), psd=np.ones(4))
    with pytest.raises(InputError, match="5 rows and 'psd' 4"):
        open_input(tmp_path / "u.npz", ReadOptions())
