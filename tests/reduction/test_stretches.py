"""What a stretch of a run, and a stored list of events, must still know of the whole run."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import neutronid

LIST = np.dtype([("address", "<u4"), ("time_ps", "<u8"), ("gates", "<u4"), ("flags", "<u4")])


def simulated(folder, source, events=40_000, **options):
    return neutronid.simulate(source, output=folder, events=events, **options).path


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    return {"Na-22": simulated(tmp_path_factory.mktemp("na22"), "Na-22", waveforms=False)}


@pytest.fixture
def listed(tmp_path):
    return simulated(tmp_path / "run", "Cf-252", waveforms=False)


@pytest.mark.parametrize("flag", [0x1, 0x10, 0x20, 0x40])
def test_lost_triggers_stay_dead_in_the_stored_events(listed, check, tmp_path, flag):
    (file,) = listed.glob("RAW/*.BIN")
    head, events = file.read_bytes()[:2], np.fromfile(file, LIST, offset=2)
    whole_s = events["time_ps"][-1] / 1e12
    is_lost = np.random.default_rng(0).random(len(events)) < 0.3
    events["flags"][1:][is_lost[:-1]] |= flag
    file.write_bytes(head + events[~is_lost].tobytes())
    reduced = neutronid.reduce(listed, calibration=check, output=tmp_path / "out")
    assert reduced.live_time_s == pytest.approx(0.7 * whole_s, rel=0.03)
    for share, part in ((1, {"channel": [0]}), (0.5, {"time_s": (None, whole_s / 2)})):
        again = neutronid.reduce(tmp_path / "out/events.parquet", **part)
        assert again.live_time_s == pytest.approx(0.7 * share * whole_s, rel=0.03)


def test_a_filtered_list_does_not_take_its_recorded_live_time(listed):
    whole_s = neutronid.inspect(listed).live_time_s
    (file,) = listed.glob("RAW/*.BIN")
    events = np.fromfile(file, LIST, offset=2)
    events["flags"][::1000] |= 0x20
    (listed / "FILTERED").mkdir()
    cut = listed / "FILTERED" / file.name.replace("DataR", "DataF")
    cut.write_bytes(file.read_bytes()[:2] + events[np.arange(len(events)) % 5 < 4].tobytes())
    name = file.stem.split("_", 3)[3]
    (listed / f"{name}_info.txt").write_text("CH0@DT5730_1\n\tLive time = 0:00:00.100\n")
    assert neutronid.inspect(cut.parent).live_time_s == pytest.approx(whole_s, rel=0.03)


def test_a_stretch_gets_its_own_part_of_the_drift(listed, check, tmp_path):
    end = simulated(tmp_path / "end", "Na-22", waveforms=False, adc_per_mevee=1440.0)

    def light(path, name, **options):
        folder = tmp_path / name
        neutronid.reduce(path, calibration=check, output=folder, **options)
        return pq.read_table(folder / "events.parquet")["light_mevee"].to_numpy()

    drift = {"calibration_end": {"Na-22": end}}
    whole = light(listed, "whole", **drift)
    assert np.nanmedian(light(listed, "level")[-2000:] / whole[-2000:]) > 1.1
    stretch = light(listed, "events", events=(30_000, None), **drift)
    np.testing.assert_allclose(stretch, whole[30_000:], rtol=1e-4)
    early = light(listed, "time", time_s=(None, 1.0), **drift)
    np.testing.assert_allclose(early, whole[: len(early)], rtol=1e-4)
    light(listed, "stored", events=(None, 10_000))
    stored = light(tmp_path / "stored/events.parquet", "again", **drift)
    np.testing.assert_allclose(stored, whole[:10_000], rtol=1e-4)


def test_a_replaced_cut_does_not_keep_the_old_acceptance(tmp_path):
    check = {"Na-22": simulated(tmp_path / "na22", "Na-22", 30_000)}
    run, path = simulated(tmp_path / "run", "Cf-252", 30_000), tmp_path / "out/events.parquet"
    first = neutronid.reduce(run, calibration=check, output=path.parent)
    assert neutronid.reduce(path).neutron_count == first.neutron_count
    table = pq.read_table(path)
    halved = table["p_neutron"].to_numpy().astype(float) * (np.arange(len(table)) % 2)
    at = table.schema.get_field_index("p_neutron")
    pq.write_table(table.set_column(at, "p_neutron", pa.array(halved)), path)
    again = neutronid.reduce(path)
    assert again.neutron_count.count == pytest.approx(first.neutron_count.count, rel=0.05)
    assert any("classified again" in warning for warning in again.warnings)
