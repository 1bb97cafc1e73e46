"""The options that say how to read a run, on its calibration and its background."""

from dataclasses import replace

import numpy as np
import pytest

import neutronid
from neutronid.core.options.run import RunOptions
from neutronid.core.progress import silent
from neutronid.formats.opening import open_input
from neutronid.measurement.measure import background_spectra, measure

LAYOUT = {"columns": {"charge": "Q", "psd": "ratio"}, "neutron_band": "upper"}
LIGHT = {"columns": {"light_mevee": "E"}, "conversions": {"light_mevee": 0.001}}


def write(path, **columns):
    table = np.column_stack(list(columns.values()))
    np.savetxt(path, table, "%.9g", ",", header=",".join(columns), comments="")
    return path


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """CoMPASS lists, and each as a table that also holds a second detector of twice the gain."""
    folder = tmp_path_factory.mktemp("companions")
    for source in ("Na-22", "Cf-252"):
        path = neutronid.simulate(source, output=folder / source, waveforms=False).path
        (segment,) = open_input(path, RunOptions()).segments
        events = segment.read(0, segment.events)
        events = events.select(np.flatnonzero(events.flags == 0))
        write(
            folder / f"{source}.csv",
            Q=np.r_[events.charge, 2 * events.charge],
            ratio=np.tile(events.psd, 2),
            route=np.repeat([4, 5], len(events)),
        )
    return folder


def scale(result):
    return result.detector.channels[0].calibration.mevee_per_charge


@pytest.mark.parametrize(("name", "fate"), [("Na-22", "is not applied"), ("Na-22.csv", "also")])
def test_a_calibration_is_of_the_chosen_detector_and_uncut(runs, name, fate):
    truth = scale(neutronid.calibrate({"Na-22": runs / "Na-22"}))
    # The cut would take away the edge at 341 keV.
    where = {"route": 4, "Q": (0.5 / truth, np.inf)}
    result = neutronid.reduce(
        runs / "Cf-252.csv", calibration={"Na-22": runs / name}, where=where, **LAYOUT
    )
    assert scale(result) == pytest.approx(truth, rel=0.005)
    assert len(result.edge_fits) == len(neutronid.calibrate({"Na-22": runs / "Na-22"}).edge_fits)
    assert f"`where` Q is not applied to {name}." in result.warnings
    assert any(warning.startswith(f"`where` route {fate}") for warning in result.warnings)


def test_calibrate_applies_a_range_to_its_own_runs(runs):
    both = [
        neutronid.calibrate({"Na-22": runs / "Na-22.csv"}, where={"route": routes}, **LAYOUT)
        for routes in ((0, 4), (5, 9))
    ]
    assert scale(both[0]) == pytest.approx(2 * scale(both[1]), rel=0.005)


@pytest.fixture
def light_mevee():
    return np.random.default_rng(0).exponential(1.5, 20_000).round(3) + 0.1005


def counts(run, background, **options):
    options = RunOptions(neutrons_only=True, **options)
    (quiet,) = background_spectra(
        background, None, replace(options, background_live_time_s=1), silent
    )
    return measure(run, options).measurement.spectra[0].counts, quiet.counts


def test_a_conversion_goes_with_its_column(tmp_path, light_mevee):
    run = write(tmp_path / "run.csv", E=1000 * light_mevee)
    background = write(tmp_path / "background.csv", light_mevee=light_mevee)
    np.testing.assert_array_equal(*counts(run, background, **LIGHT))


def test_a_background_passes_the_same_cuts_or_is_refused(tmp_path, light_mevee):
    run = write(tmp_path / "run.csv", E=1000 * light_mevee, z=np.arange(20_000) % 4)
    np.testing.assert_array_equal(*counts(run, run, where={"z": (0, 1)}, **LIGHT))
    uncut = write(tmp_path / "background.csv", E=1000 * light_mevee)
    with pytest.raises(neutronid.NeutronidError, match="cannot be cut by --where z") as refusal:
        counts(run, uncut, where={"z": (0, 1)}, **LIGHT)
    assert refusal.value.path == uncut


def test_a_background_may_be_a_spectrum_where_the_run_is_not(tmp_path, light_mevee):
    run = write(tmp_path / "run.csv", E=1000 * light_mevee)
    neutronid.reduce(run, output=tmp_path, neutrons_only=True, **LIGHT)
    more = {"psd": "bands", "record_samples": 100}
    np.testing.assert_array_equal(*counts(run, tmp_path / "recoil.csv", **LIGHT, **more))


def test_time_is_not_cut_behind_the_live_time(tmp_path, light_mevee):
    run = write(tmp_path / "run.csv", light_mevee=light_mevee, time_s=np.arange(20_000))
    with pytest.raises(neutronid.NeutronidError, match=r"use time_s=\(A, B\)"):
        neutronid.inspect(run, where={"time_s": (0, 100)})
