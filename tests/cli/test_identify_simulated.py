"""The whole chain on simulated CoMPASS folders, against their truth."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import neutronid


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    made = {}

    def run(source, **settings):
        key = repr((source, settings))
        if key not in made:
            output = folder / f"run{len(made)}"
            made[key] = neutronid.simulate(source, output=output, seed=len(made), **settings)
        return made[key]

    return run


def column(path, name):
    return pq.read_table(path)[name].to_numpy()


def test_the_demo_finds_its_sources_and_their_shield(command, tmp_path):
    outcome = command("demo", "-o", tmp_path)
    assert outcome.status == 0
    result = json.loads((tmp_path / "result.json").read_text())
    assert sorted(result["present"]) == ["alpha-Be", "fission"]
    rates = {source["name"]: source["rate_interval_per_s"] for source in result["sources"]}
    assert rates["fission"][0] < 1e6 < rates["fission"][1]
    assert rates["alpha-Be"][0] < 6e5 < rates["alpha-Be"][1]
    lead = result["shield"]["materials"][0]
    assert (lead["name"], lead["thickness_cm"]) == ("lead", pytest.approx(5, abs=2))
    assert result["settings"].get("shield") is None
    for text in outcome.out, (tmp_path / "report.html").read_text(encoding="utf-8"):
        assert "Am-Be, a Be(α,n) source" in text and "A shield of lead" in text
        assert "alpha-Be" not in text


@pytest.mark.parametrize(
    "settings", [{}, {"polarity": "positive", "sample_ns": 4.0, "samples": 150}]
)
def test_the_spectrum_is_the_true_one(runs, tmp_path, settings):
    run = runs("Cf-252", events=40_000, **settings)
    calibration = {"Na-22": runs("Na-22", **settings).path}
    result = neutronid.reduce(run.path, calibration=calibration, output=tmp_path)
    (spectrum,) = result.measurement.spectra
    light = column(tmp_path / "events.parquet", "light_mevee")
    is_neutron = column(run.truth_path, "label") == 1
    true_light = column(run.truth_path, "true_light_mevee")
    assert np.nanmedian((light / true_light)[~is_neutron]) == pytest.approx(1, abs=0.03)

    usable = spectrum.edges[:-1] >= spectrum.usable_band[0]
    found = ((spectrum.counts - spectrum.gamma_leakage)[usable] / spectrum.acceptance[usable]).sum()
    true = np.histogram(light[is_neutron], spectrum.edges)[0][usable].sum()
    assert found == pytest.approx(true, rel=0.01)
    assert spectrum.live_time_s == pytest.approx(run.live_time_s, rel=0.01)


def test_the_usable_band_stays_between_threshold_and_clipping(runs):
    gain = {"adc_per_mevee": 5000.0}
    run = runs("Am-Be", threshold_mevee=0.4, **gain)
    result = neutronid.reduce(run.path, calibration={"Na-22": runs("Na-22", **gain).path})
    low, high = result.measurement.spectra[0].usable_band
    truth = pq.read_table(run.truth_path, filters=[("label", "=", 1)])
    light, clipped = truth["true_light_mevee"].to_numpy(), truth["clipped"].to_numpy()
    assert np.quantile(light, 0.05) < low < 1.0
    assert 2.0 < high < np.quantile(light[clipped.astype(bool)], 0.05)


def test_drift_between_two_calibrations_is_undone(runs, tmp_path):
    run = runs("Cs-137", gain_drift=0.1)
    neutronid.reduce(
        run.path,
        calibration={"Na-22": runs("Na-22", events=100_000).path},
        calibration_end={"Na-22": runs("Na-22", events=100_000, adc_per_mevee=1320.0).path},
        output=tmp_path,
    )
    ratio = column(tmp_path / "events.parquet", "light_mevee")
    ratio = ratio / column(run.truth_path, "true_light_mevee")
    assert np.nanmedian(ratio[-4000:]) == pytest.approx(np.nanmedian(ratio[:4000]), rel=0.015)


def test_lists_with_pile_up_are_identified_and_gammas_alone_are_not(runs, verdict):
    check = runs("Na-22", waveforms=False, events=50_000)
    options = "--calibration", f"Na-22={check.path}", "--scintillator", "EJ-309"
    busy = runs("Am-Be=5e7", waveforms=False, events=100_000)
    assert busy.piled_up > 500
    assert verdict(busy.path, *options)["present"] == ["alpha-Be"]
    assert (
        verdict(runs("Co-60=5e7", waveforms=False, events=100_000).path, *options)["verdict"]
        == "no_neutrons"
    )


def test_selectors_pick_the_events_that_they_name(runs, tmp_path):
    run = runs("Cf-252", events=40_000)
    neutronid.reduce(run.path, output=tmp_path / "all")
    time_ps = column(tmp_path / "all/events.parquet", "time_ps")
    time_s = (time_ps - time_ps[0]) / 1e12
    for options, expected in [
        ({"events": (1000, 9000)}, np.arange(1000, 9000)),
        ({"time_s": (10, 30)}, np.flatnonzero((time_s >= 10) & (time_s < 30))),
    ]:
        result = neutronid.reduce(run.path, output=tmp_path / "part", **options)
        assert np.array_equal(column(tmp_path / "part/events.parquet", "event_index"), expected)
        assert result.live_time_s == pytest.approx(np.ptp(time_s[expected]), rel=0.01)


def test_missing_and_mismatched_facts_are_asked_for_by_name(runs, refusal, tmp_path):
    run, physics = runs("Cf-252", events=40_000).path, ("--scintillator", "EJ-309")
    assert "--calibration" in refusal("identify", run, *physics)
    assert "--lone-band" in refusal("identify", runs("Na-22").path, *physics)
    assert "--sample-ns" in refusal("reduce", run, "--sample-ns", 4, "-o", tmp_path)
    lists = runs("Na-22", waveforms=False, events=50_000).path
    assert "own charges" in refusal("identify", run, "--calibration", f"Na-22={lists}", *physics)
    assert "not a Cs-137 run" in refusal("calibrate", f"Cs-137={run}")

    detector = tmp_path / "detector.toml"
    neutronid.calibrate({"Na-22": runs("Na-22").path}, output=detector)
    other_gates = "--detector", detector, "--gates-ns", -12, 20, 120
    assert "holds for a gate" in refusal("identify", run, *other_gates, *physics)

    np.save(tmp_path / "bare.npy", np.zeros((100, 100), np.uint16))
    message = refusal("reduce", tmp_path / "bare.npy", "-o", tmp_path / "out")
    assert "bare.npy" in message and "--sample-ns" in message


def test_bad_input_leaves_earlier_output_whole(runs, refusal, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}

    run = runs("Cf-252", events=40_000).path
    neutronid.reduce(run, output=tmp_path / "out")
    before = contents()
    (file,) = run.rglob("*.BIN")
    damaged = bytearray(file.read_bytes())
    damaged[20_000_000:20_005_000] = b"\xff" * 5000
    (tmp_path / file.name).write_bytes(damaged)
    assert file.name in refusal("reduce", tmp_path / file.name, "-o", tmp_path / "out")
    assert contents() == before


def test_blas_has_one_thread_during_the_work_and_its_own_again_after(runs):
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    run, during = runs("Na-22").path, set()
    neutronid.reduce(run)
    with threadpool_limits(2, user_api="blas"):
        before = blas_threads()
        neutronid.reduce(run, progress=lambda *_: during.update(blas_threads()))
        assert (during, blas_threads()) == ({1}, before)
