from dataclasses import replace

import numpy as np
import pytest

import neutronid
from neutronid.banks.candidates import load_candidates
from neutronid.banks.time_of_flight import with_time_of_flight
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.progress import silent
from neutronid.simulation.array import cable_and_gain
from studies import time_of_flight as study


@pytest.fixture(scope="module")
def tagged_run(start_stop, simulate_list):
    return simulate_list(start_stop, {"Am-Be": 3e6}, 90_000, only_coincidences=True)


@pytest.fixture(scope="module")
def tagged(tagged_run, start_stop, save, tmp_path_factory):
    output = tmp_path_factory.mktemp("tagged")
    return neutronid.reduce(save(tagged_run[0]), detector=start_stop, output=output, report=True)


def test_the_flash_is_time_zero(tagged):
    late_ns = cable_and_gain((0, 1))[0] - cable_and_gain((0, 0))[0]
    assert tagged.detector.cells[0].time_offset_ns == pytest.approx(late_ns, abs=0.06)


@pytest.mark.parametrize("energy_mev", [2.45, 14.1])
def test_a_line_reconstructs(energy_mev, start_stop, simulate_list, save, peak_of):
    run, _ = simulate_list(start_stop, {f"{energy_mev}MeV": 1e5}, 70_000)
    recoil, flights = neutronid.reduce(save(run), detector=start_stop).measurement.spectra
    assert peak_of(flights) == pytest.approx(energy_mev, rel=0.02)
    assert recoil.acceptance[8] == pytest.approx(0.95, abs=0.03)


def test_tags_less_accidentals_are_pure(tagged, tagged_run):
    tags, is_neutron = tagged.coincidences.tags, tagged_run[1]["label"] == 1
    for label in (0, 1):
        own = tags.label == label
        right = is_neutron[tags.event_index[own]] == label
        assert np.average(right, weights=tags.weight[own]) == pytest.approx(1, abs=0.02)
    assert is_neutron[tags.event_index[(tags.label == 1) & (tags.weight > 0)]].mean() < 0.97


def test_accidentals_fill_the_energies_that_are_never_tagged(tagged):
    (flights,) = tagged.measurement.spectra
    fast = flights.edges[:-1] >= 7.5
    expected = flights.accidentals[fast].sum()
    assert flights.counts[fast].sum() == pytest.approx(expected, abs=3.5 * expected**0.5)
    assert expected > 50


def test_a_tagged_spectrum_is_identified_and_no_recoil_is_made_of_it(tagged):
    assert "no recoil spectrum is made" in " ".join(tagged.warnings)
    spectrum = tagged.written[0].parent / "tof.csv"
    found = neutronid.identify(spectrum, scintillator="EJ-309", cross_checks=False)
    assert found.present == ("alpha-Be",)


def test_a_stop_without_psd_is_identified_by_its_flights(tagged_run, start_stop, save):
    run = {name: values for name, values in tagged_run[0].items() if name != "psd"}
    assert neutronid.identify(save(run), detector=start_stop, cross_checks=False).present == (
        "alpha-Be",
    )


def test_the_report_has_the_papers_figures(tagged):
    page = (tagged.written[0].parent / "report.html").read_text(encoding="utf-8")
    titles = ("Flight times", "Energies of faint pulses", "by tag and by pulse", "Confusion matrix")
    assert all(title in page for title in titles)


def test_a_gate_on_the_start_keeps_its_share(tagged, tagged_run, start_stop, save):
    run = tagged_run[0]
    limits = np.quantile(run["charge"][run["channel"] == 0], (0.6, 0.9)).tolist()
    settings = start_stop.time_of_flight.model_copy(update={"start_gate_charge": tuple(limits)})
    gated = neutronid.reduce(
        save(run), detector=start_stop.model_copy(update={"time_of_flight": settings})
    )
    counts = [each.measurement.spectra[0].counts.sum() for each in (gated, tagged)]
    assert counts[0] / counts[1] == pytest.approx(0.3, abs=0.03)


def test_no_coincidences_at_all_names_the_channels(tagged_run, start_stop, save):
    run = tagged_run[0]
    apart = run | {"time_ps": run["time_ps"] + 10**16 * (run["channel"] == 0)}
    warnings = " ".join(neutronid.reduce(save(apart), detector=start_stop).warnings)
    assert "no coincidences at all between the start, channel 0, and channel 1" in warnings


def test_an_unknown_flight_path_is_asked_for(tagged_run, save):
    with pytest.raises(MissingFactError, match="distance_cm"):
        neutronid.identify(save(tagged_run[0]), start_channel=0, scintillator="EJ-309")


def test_a_distance_that_contradicts_the_flight_path_is_refused(tagged_run, start_stop, save):
    settings = start_stop.time_of_flight.model_copy(update={"flight_path_cm": 100.0})
    detector, run = start_stop.model_copy(update={"time_of_flight": settings}), save(tagged_run[0])
    assert neutronid.reduce(run, detector=detector).measurement.spectra
    with pytest.raises(InputError, match=r"200 cm away .* flight_path_cm .* is 100"):
        neutronid.reduce(run, detector=detector, distance_cm=200)


def test_runs_on_different_flight_paths_share_no_physics_templates(tagged):
    (near,) = tagged.measurement.spectra
    far = replace(
        near, spectrometer=near.spectrometer.model_copy(update={"flight_paths_cm": (300.0,)})
    )
    runs = [replace(tagged.measurement, spectra=(each,)) for each in (near, far)]
    with pytest.raises(InputError, match="different spectrometers"):
        with_time_of_flight(runs, load_candidates([], "EJ-309", None), silent)


def test_a_swapped_start_and_stop_give_no_energies(tagged_run, save):
    run = {name: values for name, values in tagged_run[0].items() if name != "psd"}
    found = neutronid.reduce(save(run), start_channel=1, distance_cm=97.45)
    assert not found.measurement.spectra
    assert "Are start and stop swapped?" in " ".join(found.warnings)


def test_a_source_with_no_flights_in_the_band_stays_a_candidate(start_stop, simulate_list, save):
    run = save(simulate_list(start_stop, {"Am-Be": 1e6}, 40_000)[0])
    found = neutronid.identify(run, detector=start_stop, tof_band_mev=(4, 8), cross_checks=False)
    assert (found.present, len(found.fits), len(found.sources)) == (("alpha-Be",), 2, 10)


def test_a_run_of_background_alone_can_be_simulated(start_stop, simulate_list):
    run, truth = simulate_list(start_stop, {}, 200)
    assert set(truth["source"]) == {"cosmic"}
    assert set(run["channel"]) == {1}


def test_a_listed_stop_with_no_pulse_is_not_blamed_on_the_start(data):
    run = data / "measured" / "ne213-tof" / "run3200.root"
    found = neutronid.reduce(run, **study.NE213)
    assert found.coincidences.by_cut["start outside its gate"] == 0
    assert found.coincidences.by_cut["stop is flagged"] >= found.lost["no measurable pulse"] > 0


def test_wavedump_channels_that_share_a_stamp_are_timed_by_their_waveforms(tmp_path):
    rng, count = np.random.default_rng(0), 1500
    start_ns = rng.uniform(99, 101, count)
    flight_ns = np.where(rng.random(count) < 0.5, 100 / 29.98, 72.3 / np.sqrt(2.45))
    for channel, begins_ns in enumerate((start_ns, start_ns + 11 + flight_ns)):
        time_ns = np.arange(300) * 2.0 - begins_ns[:, None]
        pulse = np.exp(-np.maximum(time_ns, 0) / 12) / (1 + np.exp(-time_ns.clip(-50) / 1.2))
        samples = (
            14_000 - rng.uniform(500, 3000, (count, 1)) * pulse + rng.normal(0, 2, pulse.shape)
        )
        records = np.zeros(count, [("header", "<u4", 6), ("samples", "<u2", 300)])
        records["header"] = [(624, 31, 0, channel, i, 125_000 * i) for i in range(count)]
        records["samples"] = samples.round()
        records.tofile(tmp_path / f"wave{channel}.dat")
    found = neutronid.reduce(tmp_path, start_channel=0, sample_ns=2, distance_cm=97.45)
    assert found.coincidences.flashes[0].time_ns == pytest.approx(11 + 100 / 29.98, abs=0.1)
    (flights,) = found.measurement.spectra
    assert flights.counts[24] == flights.counts.sum() == np.sum(flight_ns > 10)


def test_measured_bars_peak_at_the_generators_energy(data, tmp_path):
    peaks = study.novo_peaks(tmp_path)
    assert len(peaks) == 2
    assert list(peaks.values()) == pytest.approx([14.8, 14.8], rel=0.06)


def test_the_measured_pair_gives_its_coincidences_and_flash(data):
    found = study.plutonium_beryllium()
    assert found.found == 138
    # CoMPASS's own histogram of a longer run of this pair peaks at -38.1 ns.
    assert found.flashes[0].time_ns == pytest.approx(-38.1, abs=2)


def test_the_bands_match_the_best_cut_by_measured_tags(data, tmp_path):
    cuts = study.ne213_efficiencies(tmp_path)
    assert cuts["bands"][0] == pytest.approx(cuts["best"][0], rel=0.03)
    assert cuts["bands"][1] < cuts["best"][1] + 0.02


def test_flights_are_unfolded(start_stop, simulate_list, save):
    run = save(simulate_list(start_stop, {"4MeV": 1e5}, 70_000)[0])
    found = neutronid.unfold(run, detector=start_stop, kind="tof")
    assert found.mean_energy_mev == pytest.approx(4, rel=0.05)
    assert found.fits[0].kind == "tof" and found.fluence_rate_per_cm2_s is None
