"""A check source that was kept only as a spectrum calibrates."""

import numpy as np
import pytest

import neutronid
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.options.run import RunOptions
from neutronid.measurement.measure import measure

CHARGE_PER_MEVEE = 1200


@pytest.fixture(scope="module")
def lists():
    return {
        name: neutronid.simulate(name, events=30_000, waveforms=False).as_run()
        for name in ("Na-22", "Cf-252")
    }


def charges(run):
    return np.concatenate([each.read(0, each.events).charge for each in run.segments])


def saved(path, run, channels=2048, width=8):
    counts = np.bincount(charges(run).astype(int) // width, minlength=channels)[:channels]
    path.write_text("counts\n" + "\n".join(map(str, counts)))
    return path


def spectrum_of(path, **options):
    return measure(path, RunOptions(neutrons_only=True, **options)).measurement.spectra[0]


def test_the_scale_is_the_true_one_directly_and_through_a_detector_file(tmp_path, lists):
    sodium, run = (saved(tmp_path / f"{name}.csv", lists[name]) for name in lists)
    with pytest.raises(MissingFactError, match="--calibration NUCLIDE=PATH"):
        spectrum_of(run)
    direct = spectrum_of(run, calibration={"Na-22": sodium})
    assert direct.edges[-1] == pytest.approx(2048 * 8 / CHARGE_PER_MEVEE, rel=0.02)
    assert direct.resolution
    neutronid.calibrate({"Na-22": sodium}, output=tmp_path / "cell.toml")
    stored = spectrum_of(run, detector=tmp_path / "cell.toml")
    np.testing.assert_allclose(stored.edges, direct.edges)


def test_spectra_of_different_ranges_are_refused(tmp_path, lists):
    sodium = {"Na-22": saved(tmp_path / "na.csv", lists["Na-22"])}
    run = saved(tmp_path / "cf.csv", lists["Cf-252"], 4096, 4)
    for scale in ({"calibration": sodium}, {"detector": neutronid.calibrate(sodium)}):
        with pytest.raises(InputError, match="channels = 2048, but the run with 4096"):
            spectrum_of(run, **scale)


def test_a_spectrum_calibrates_a_list_only_if_its_channels_can_be_the_charges(tmp_path, lists):
    fine = {"Na-22": saved(tmp_path / "fine.csv", lists["Na-22"], 65536, 1)}
    reduced = neutronid.reduce(lists["Cf-252"], calibration=fine)
    scale = reduced.detector.channels[0].calibration
    assert 1 / scale.mevee_per_charge == pytest.approx(CHARGE_PER_MEVEE, rel=0.02)
    assert any("taken to be the list's charges" in each for each in reduced.warnings)
    coarse = {"Na-22": saved(tmp_path / "coarse.csv", lists["Na-22"])}
    for scale in ({"calibration": coarse}, {"detector": neutronid.calibrate(coarse)}):
        with pytest.raises(InputError, match="does not hold for this run"):
            neutronid.reduce(lists["Cf-252"], **scale)


def test_one_spectrum_is_for_one_channel(tmp_path, lists):
    fine = {"Na-22": saved(tmp_path / "fine.csv", lists["Na-22"], 65536, 1)}
    batch = lists["Cf-252"].segments[0].read(0, 30_000)
    run = {"charge": batch.charge, "psd": batch.psd, "channel": 2 + np.arange(30_000) % 2}
    with pytest.raises(InputError, match="one channel, and the run has several"):
        neutronid.reduce(run, calibration=fine)
    (channel,) = neutronid.reduce(run, calibration=fine, channel=[3]).detector.channels
    assert 1 / channel.calibration.mevee_per_charge == pytest.approx(CHARGE_PER_MEVEE, rel=0.02)


def test_events_do_not_calibrate_a_spectrum(tmp_path, lists):
    run = saved(tmp_path / "cf.csv", lists["Cf-252"])
    with pytest.raises(InputError, match="must be spectra"):
        spectrum_of(run, calibration={"Na-22": lists["Na-22"]})
    with pytest.raises(MissingFactError, match="no energy scale"):
        spectrum_of(run, detector=neutronid.calibrate({"Na-22": lists["Na-22"]}))


def test_a_lone_column_of_charges_is_not_taken_for_counts(tmp_path, lists):
    np.savetxt(tmp_path / "na.txt", charges(lists["Na-22"]), "%d")
    with pytest.raises(MissingFactError):
        neutronid.calibrate({"Na-22": tmp_path / "na.txt"})


def test_a_student_laboratory_s_stilbene(data):
    folder = data / "measured/stilbene-student-lab"
    sources = {"Na-22": folder / "na22.txt", "Cs-137": folder / "cs137.txt"}
    scale = neutronid.calibrate(sources).detector.channels[0].calibration
    assert len(scale.edges) == 3
    # The owner's line, which has a large offset, is fixed best near the upper edge of Na-22.
    assert scale.light_mevee(500) == pytest.approx(0.001855 * 500 + 0.101, rel=0.05)
    spectrum = spectrum_of(folder / "lead.txt", calibration=sources, columns={"counts": "1"})
    assert spectrum.counts.sum() == 40_372
    assert spectrum.edges[500] == pytest.approx(scale.light_mevee(500))
