import numpy as np
import pyarrow.parquet as pq
import pytest

import neutronid
from neutronid.core.detector.cells import Cell
from neutronid.core.flags import Flag
from neutronid.core.options.read import ReadOptions
from neutronid.formats.opening import open_input
from neutronid.physics.scintillators import SCINTILLATORS, scintillator_named
from neutronid.simulation.scene import Digitizer, RunPlan, Scene
from neutronid.simulation.simulate import simulate_events, simulate_waveforms
from studies.physics_pulses import real_and_simulated


def plan(sources, events=5000, duration_s=None, digitizer=None, **scene):
    return RunPlan(
        scene=Scene(sources=sources, **scene),
        digitizer=Digitizer(**digitizer or {}),
        events=None if duration_s else events,
        duration_s=duration_s,
    )


def test_bands_are_like_those_of_real_pulses(data):
    real, simulated = real_and_simulated(data, 20_000)
    assert simulated[:, :2] == pytest.approx(real[:, :2], rel=0.2)
    assert simulated[:, 2] == pytest.approx(real[:, 2], rel=0.2)
    assert (np.diff(simulated[:, 1]) < 0).all()


@pytest.mark.parametrize("material", SCINTILLATORS, ids=lambda each: each.name)
def test_lists_and_waveforms_give_the_same_charges(material):
    planned = plan({"Am-Be": 1e6}, 4000, cell=Cell(scintillator=material.name))
    listed, drawn = simulate_events(planned), simulate_waveforms(planned)
    pulses = drawn.samples[:, :60].mean(axis=1, keepdims=True) - drawn.samples
    long, short = pulses[:, 75:231].sum(axis=1), pulses[:, 75:91].sum(axis=1)
    for label in (0, 1):
        rows = (listed.extra["label"] == label) & (listed.extra["true_light_mevee"] > 0.4)
        assert np.median(listed.psd[rows]) == pytest.approx(
            np.median(1 - short[rows] / long[rows]), abs=0.01
        )
        assert np.median(
            listed.light_mevee[rows] / listed.extra["true_light_mevee"][rows]
        ) == pytest.approx(1, abs=0.015)


def test_the_rate_is_that_of_geant4s_efficiency():
    events = simulate_events(
        plan({"Cf-252": 1e8}, duration_s=30, distance_cm=1000, gammas_per_neutron=0)
    )
    expected = 1e8 * 30 * 20.43 / (4 * np.pi * 1002.3**2) * 0.1935
    assert (events.extra["label"] == 1).all()
    assert (events.light_mevee > 0.2).sum() == pytest.approx(expected, rel=3 / np.sqrt(expected))
    assert 29 < events.time_ps[-1] / 1e12 < 30


def test_light_is_smeared_by_the_stated_resolution():
    events = simulate_events(plan({"Co-60": 1e6}, 40_000))
    true = events.extra["true_light_mevee"]
    pulls = (events.light_mevee - true) / scintillator_named("EJ-309").resolution.sigma_mevee(true)
    assert pulls[(true > 0.5) & ~events.extra["pile_up"]].std() == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(
    ("name", "edge_mevee"), [("Na-22", 1.062), ("Cs-137", 0.477), ("Co-60", 1.118), ("C-12", 4.197)]
)
def test_check_sources_end_at_their_compton_edges(name, edge_mevee):
    light = simulate_events(plan({name: 1e6}, 40_000)).extra["true_light_mevee"]
    below, above = np.histogram(light, edge_mevee * np.array([0.98, 1, 1.02]))[0]
    assert below > 1.7 * above > 0


def test_pile_up_and_dead_time_follow_poisson(tmp_path):
    run = neutronid.simulate(
        {"Cs-137": 2e9},
        output=tmp_path,
        events=20_000,
        waveforms=False,
        threshold_mevee=0,
        noise_adc=0,
        photoelectrons_per_mevee=1e5,
    )
    rate_per_ns = run.events / run.live_time_s * 1e-9
    time_ps = pq.read_table(run.truth_path)["time_ps"].to_numpy()
    assert np.diff(time_ps).min() >= 640_000 - 1
    assert np.diff(time_ps).mean() / 1e3 - 640 == pytest.approx(1 / rate_per_ns, rel=0.01)
    assert -np.expm1(-640 * rate_per_ns) < run.piled_up / run.events < -np.expm1(-810 * rate_per_ns)


def test_piled_up_records_hold_the_other_light():
    run = simulate_waveforms(plan({"Co-60": 3e8}, 3000))
    area = np.median(run.samples[:, :20]) * 400 - run.samples.sum(axis=1)
    own, others = run.extra["true_light_mevee"], run.extra["pile_up_mevee"]
    (per_own, per_other), *_ = np.linalg.lstsq(np.column_stack([own, others]), area)
    assert per_other == pytest.approx(0.95 * per_own, rel=0.07)
    assert (
        not simulate_events(plan({"Co-60": 3e8}, digitizer={"pile_up": False}))
        .extra["pile_up"]
        .any()
    )


@pytest.mark.parametrize(("polarity", "rail"), [("negative", 0), ("positive", 1023)])
def test_gain_noise_and_clipping(polarity, rail):
    board = {
        "polarity": polarity,
        "adc_bits": 10,
        "adc_per_mevee": 1000,
        "noise_adc": 3,
        "sample_ns": 0.5,
    }
    run = simulate_waveforms(plan({"Na-22": 1e6}, 3000, digitizer=board))
    light, clipped = run.extra["true_light_mevee"], run.extra["clipped"]
    height = np.abs(run.samples - np.median(run.samples[:, :40])).max(axis=1)
    assert np.median((height / light)[(light > 0.3) & ~clipped]) == pytest.approx(1000, rel=0.03)
    assert run.samples[:, :40].std() == pytest.approx(3, rel=0.03)
    assert clipped.any()
    assert np.array_equal(clipped, (run.samples == rail).any(axis=1))
    assert np.array_equal(clipped, run.flags == Flag.CLIPPED)


@pytest.mark.parametrize("length", [{"events": 20_000}, {"duration_s": 40}])
def test_gain_drifts_from_start_to_end(length):
    events = simulate_events(plan({"Co-60": 1e6}, digitizer={"gain_drift": -0.1}, **length))
    bright = events.select(events.extra["true_light_mevee"] > 0.3)
    gain = bright.light_mevee / bright.extra["true_light_mevee"]
    assert np.polyfit(bright.time_ps / bright.time_ps[-1], gain, 1) == pytest.approx(
        [-0.1, 1], abs=0.012
    )


def test_backgrounds_alone():
    events = simulate_events(plan({}, duration_s=30_000))
    assert set(events.extra["source"]) == {"cosmic"}
    assert (events.light_mevee > 0.2).sum() / 30_000 == pytest.approx(0.02, rel=0.35)
    room = simulate_events(plan({}, 1000, ambient_gammas=True, cosmic=False))
    assert not room.extra["label"].any()


def test_shield_and_room_soften_the_neutrons():
    def mean_mev(**scene):
        events = simulate_events(plan({"D-T": 1e6}, gammas_per_neutron=0, cosmic=False, **scene))
        return events.extra["true_energy_mev"].mean()

    assert mean_mev() == pytest.approx(14.1, abs=0.02)
    assert mean_mev(shield="lead:5") < 10
    assert mean_mev(room_scatter=True, distance_cm=200) < 10


@pytest.mark.parametrize("waveforms", ["--waveforms", "--no-waveforms"])
def test_the_folder_reads_back_with_no_options(command, tmp_path, waveforms):
    options = "--source Am-Be=2e5 --source Cs-137 --events 3000 --sample-ns 4 --polarity positive"
    assert command("simulate", *options.split(), waveforms, "-o", tmp_path).status == 0
    run, truth = open_input(tmp_path, ReadOptions()), pq.read_table(tmp_path / "truth.parquet")
    batch = run.segments[0].read(0, run.events)
    assert (run.events, run.sample_ns, run.channels[0, 0].polarity) == (3000, 4, "positive")
    assert np.array_equal(batch.time_ps, truth["time_ps"])
    assert run.channels[0, 0].live_time_s == pytest.approx(batch.time_ps[-1] / 1e12, rel=0.002)
    size = batch.samples.sum(axis=1) if waveforms == "--waveforms" else batch.charge
    assert np.corrcoef(size, truth["true_light_mevee"])[0, 1] > 0.97
    assert {"Am-Be", "Cs-137"} <= set(truth["source"].to_pylist())


def run_files(folder):
    return sorted(path for path in folder.rglob("*.*") if ".neutronid" not in path.parts)


def test_a_seed_decides_the_bytes(tmp_path):
    def content(seed):
        neutronid.simulate("Cf-252", output=tmp_path, events=200, seed=seed)
        return [path.read_bytes() for path in run_files(tmp_path)]

    assert content(1) == content(1) != content(2)


def test_a_long_run_keeps_its_order_across_stretches():
    events = simulate_events(plan({"Cs-137": 1e9}, 150_000))
    assert np.array_equal(events.event_index, np.arange(150_000))
    assert np.diff(events.time_ps).min() >= 640_000 - 1


def test_other_files_and_an_earlier_run_are_left_whole(command, tmp_path):
    (tmp_path / "RAW").mkdir()
    (tmp_path / "RAW" / "DataR_run.BIN").write_bytes(b"real")
    assert "new folder" in command("simulate", "--source", "D-T", "-o", tmp_path).err
    run = neutronid.simulate("D-T", output=tmp_path / "sim", events=50)
    before = {path: path.read_bytes() for path in run_files(run.path)}
    assert command("simulate", "--duration-s", "1e-6", "-o", run.path).status == 2
    assert {path: path.read_bytes() for path in run_files(run.path)} == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--source U-235", "Cf-252, Pu-240"),
        ("--source D-T=fast", "positive rate"),
        ("--source D-T=-1", "positive rate"),
        ("--source D-T=1e16", "in each record"),
        ("--source missing.csv", "missing.csv"),
        ("--source D-T --shield gold:2", "lead up to"),
        ("--source D-T --events 0", "--events"),
        ("--source D-T --events 9999999999 --samples 20000", "GB are free"),
        ("--source D-T --events 5 --duration-s 5", "not both"),
        ("--source D-T --sample-ns -2", "--sample-ns"),
        ("--source D-T --distance-cm inf", "--distance-cm"),
        ("--source D-T --pre-trigger-samples 400", "fewer than"),
        ("--source Cs-137 --threshold-mevee 5", "--threshold-mevee"),
        ("--no-cosmic", "give a --source"),
    ],
)
def test_bad_settings_are_explained(command, tmp_path, arguments, cause):
    outcome = command("simulate", *arguments.split(), "-o", tmp_path / "run")
    assert outcome.status == 2
    assert cause in outcome.err
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
