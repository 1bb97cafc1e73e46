import numpy as np
import pyarrow.parquet as pq
import pytest

import neutronid
from neutronid.banks.simulated import flight_response as tof
from neutronid.coincidences import timeline
from neutronid.core.detector.layout import Detector
from neutronid.core.errors import InputError
from neutronid.reduction.exposure.efficiency import relative_efficiency
from neutronid.simulation.array import ATTENUATION_LENGTHS, cable_and_gain
from neutronid.simulation.scene import Digitizer


def spectra(reduction):
    return {spectrum.kind: spectrum for spectrum in reduction.measurement.spectra}


def folder_of(reduction):
    return reduction.written[0].parent


def accepted_hits(reduction):
    table = pq.read_table(folder_of(reduction) / "coincidences.parquet").to_pydict()
    accepted = (np.array(table["cut"]) == 0) & (np.array(table["off_time_weight"]) == 0)
    return np.array([table["event_index1"], table["event_index2"]])[:, accepted]


def test_calibration_finds_the_gains_cables_and_position_scale(calibrated):
    errors_ns = []
    for cell in calibrated.cells:
        cables, gains = np.transpose([cable_and_gain(address) for address in cell.channels])
        assert cell.bar.gain_ratio == pytest.approx(gains[1] / gains[0], rel=0.02)
        assert cell.bar.delay_ns == pytest.approx(cables[1] - cables[0], abs=0.04)
        assert cell.bar.cm_per_log_ratio == pytest.approx(ATTENUATION_LENGTHS * 14 / 2, rel=0.06)
        charge_per_mevee = 2 * 1200 * np.sqrt(gains.prod())
        assert cell.bar.calibration.mevee_per_charge * charge_per_mevee == pytest.approx(
            1, abs=0.05
        )
        errors_ns.append(cell.time_offset_ns - cables.mean())
    assert np.ptp(errors_ns) < 0.12


@pytest.mark.parametrize("energy_mev", [2.45, 14.1])
def test_a_line_reconstructs(energy_mev, bars, calibrated, simulate_list, save, peak_of):
    # At the usual trigger, 2.45 MeV barely lights two bars, and mostly upward fluctuations count.
    settings = {"digitizer": Digitizer(threshold_mevee=0.015), "gammas_per_neutron": 0.1}
    run, _ = simulate_list(bars, {f"{energy_mev}MeV": 1e6}, 600_000, **settings)
    found = spectra(neutronid.reduce(save(run), detector=calibrated))["tof"]
    if energy_mev > 10:  # Carbon's break-up makes a second peak, of slow neutrons.
        found.counts[found.edges[1:] < 7] = 0
    assert peak_of(found) == pytest.approx(energy_mev, rel=0.02)


def test_merging_bands_do_not_cut_bright_hits(reduced, fission, save):
    """In thin bars, escaping protons draw the bands together at high light."""
    rng, is_bright = np.random.default_rng(0), fission["charge"] > 2400
    blurred = fission | {"psd": fission["psd"] + is_bright * rng.normal(0, 0.08, len(is_bright))}
    unfitted = [
        cell.model_copy(update={"bar": cell.bar.model_copy(update={"bands": None})})
        for cell in reduced.detector.cells
    ]
    found = spectra(
        neutronid.reduce(
            save(blurred), detector=reduced.detector.model_copy(update={"cells": tuple(unfitted)})
        )
    )
    assert found["recoil"].usable_band[1] < 3 < 8 < found["tof"].spectrometer.ceiling_mevee


def test_no_hit_is_in_both_spectra(fission, calibrated, save, tmp_path):
    # A rare bright hit would lie above the top of the recoil spectrum.
    run = save(fission, fission["charge"] < 18_000)
    reduced = neutronid.reduce(run, detector=calibrated, output=tmp_path)
    recoil, flights = spectra(reduced)["recoil"], spectra(reduced)["tof"]
    hits = accepted_hits(reduced)
    assert len(np.unique(hits)) == hits.size == 2 * flights.counts.sum() > 500
    assert recoil.counts.sum() + hits.size == reduced.neutrons
    assert reduced.events == sum(reduced.lost.values()) + reduced.neutrons


def test_batches_and_file_order_change_nothing(reduced, fission, calibrated, save, monkeypatch):
    monkeypatch.setattr(timeline, "_BLOCK_EVENTS", 9001)
    monkeypatch.setattr(timeline, "_STRETCH_EVENTS", 20_000)
    monkeypatch.setattr(timeline.Timeline, "is_all_sampled", False)
    by_channel = np.lexsort((fission["channel"], fission["board"]))
    again = neutronid.reduce(save(fission, by_channel), detector=calibrated)
    for kind, spectrum in spectra(reduced).items():
        assert np.array_equal(spectrum.counts, spectra(again)[kind].counts)


def test_a_run_its_events_and_its_spectra_give_one_verdict(reduced, monkeypatch):
    monkeypatch.setattr(tof, "_MOST_HISTORIES", 3e5)
    out = folder_of(reduced)
    asked = {"detector": out / "detector.toml", "cross_checks": False}
    # The run was given half of the gammas that fission emits, which would speak for lead.
    asked["ignore"] = "gamma", "coincidences"
    of_events = neutronid.identify(out / "events.parquet", **asked)
    of_spectra = neutronid.identify([out / "recoil.csv", out / "tof.csv"], **asked)
    assert of_events.present == of_spectra.present == ("fission",)
    assert [fit.kind for fit in of_events.fits] == ["recoil", "tof"]
    for ours, theirs in zip(of_events.fits, of_spectra.fits, strict=True):
        assert np.array_equal(ours.counts, theirs.counts)
    assert of_events.sources[0].rate_per_s == pytest.approx(1e6, rel=0.2)
    exposure = next(each for each in of_events.nuisances if each.name.startswith("exposure"))
    assert abs(exposure.value) < 25


def test_a_stored_spectrum_names_its_own_scintillator(reduced):
    result = neutronid.identify(
        folder_of(reduced) / "recoil.csv", ignore="gamma", cross_checks=False
    )
    assert result.present == ("fission",)


def test_our_coincidences_read_back_as_a_table(reduced):
    out = folder_of(reduced)
    again = neutronid.reduce(out / "coincidences.parquet", detector=out / "detector.toml")
    assert np.array_equal(spectra(again)["tof"].counts, spectra(reduced)["tof"].counts)
    assert again.live_time_s == reduced.live_time_s


def test_the_off_time_window_counts_the_accidentals(fission, reduced, save, tmp_path):
    """Squeezing the quiet times out of the run makes unrelated hits meet."""
    order = np.argsort(fission["time_ps"])
    stamps_ps = fission["time_ps"][order]
    # Each cluster moves as a whole and may overlap the next, or its length would be a dead time.
    is_first = np.diff(stamps_ps, prepend=-(10**6)) > 50_000
    start_ps = stamps_ps[is_first][is_first.cumsum() - 1]
    time_ps = np.empty_like(stamps_ps)
    time_ps[order] = start_ps // 5000 + stamps_ps - start_ps
    run = save(fission | {"time_ps": time_ps})
    found = neutronid.reduce(run, detector=reduced.detector, output=tmp_path)
    unrelated = {*map(tuple, accepted_hits(found).T)} - {*map(tuple, accepted_hits(reduced).T)}
    expected = spectra(found)["tof"].accidentals.sum()
    assert expected > 100
    assert len(unrelated) == pytest.approx(expected, abs=3 * expected**0.5)


def test_a_dead_end_and_a_stray_channel_are_named(fission, reduced, save):
    rows = np.flatnonzero((fission["board"] != 1) | (fission["channel"] != 1))
    run = {name: np.r_[values[rows], values[:100]] for name, values in fission.items()}
    run["channel"][-100:] = 9
    found = neutronid.reduce(save(run), detector=reduced.detector)
    warnings = " ".join(found.warnings)
    assert "Bar 2 is left out: its end on channel 1 of board 1 is dead" in warnings
    assert "Channel 9 has 100 events, but is missing from the detector file" in warnings
    assert [each.fault is None for each in found.coincidences.health] == [True, True, False, True]
    ratio = relative_efficiency(spectra(found)["recoil"], spectra(reduced)["recoil"])
    assert ratio == pytest.approx(0.75)


@pytest.mark.parametrize("stated", [False, True])
def test_boards_on_separate_clocks_are_named(stated, check_run, bars, calibrated, save):
    drift_ps = (check_run["time_ps"] * 3e-5).astype(np.int64) * (check_run["board"] == 1)
    run = save(check_run | {"time_ps": check_run["time_ps"] + drift_ps})
    found = (
        neutronid.reduce(run, detector=calibrated)
        if stated
        else neutronid.calibrate({"Na-22": run}, detector=bars)
    )
    assert "The clocks of board 0 and board 1 are not synchronised" in " ".join(found.warnings)


def test_an_end_that_fails_halfway_is_named(fission, reduced, save):
    is_late = fission["time_ps"] > np.median(fission["time_ps"])
    failed = is_late & (fission["board"] == 0) & (fission["channel"] == 3)
    found = neutronid.reduce(save(fission, ~failed), detector=reduced.detector)
    assert "of the pulses in channel 2 have one at the other end" in " ".join(found.warnings)


def test_a_scale_written_by_hand_is_kept_and_the_rest_is_fitted(fission, bars, save):
    stated = bars.model_dump(exclude_none=True)
    stated["every_cell"] = {"bar": {"calibration": {"mevee_per_charge": 1 / 2400}}}
    found = neutronid.reduce(save(fission), detector=type(bars).model_validate(stated))
    bar = found.detector.cells[0].bar
    assert bar.calibration.mevee_per_charge == 1 / 2400
    assert bar.cm_per_log_ratio == pytest.approx(ATTENUATION_LENGTHS * 14 / 2, rel=0.1)
    assert list(spectra(found)) == ["recoil", "tof"]


def test_a_board_that_starts_late_is_timed_again(fission, reduced, save):
    run = fission | {"time_ps": fission["time_ps"] + 640_000 * (fission["board"] == 1)}
    found = neutronid.reduce(save(run), detector=reduced.detector)
    assert "contradict the time offsets" in " ".join(found.warnings)
    counts = [spectra(each)["tof"].counts.sum() for each in (found, reduced)]
    assert counts[0] == pytest.approx(counts[1], rel=0.05)


def test_no_coincidences_at_all_is_said(fission, reduced, save):
    bar = (4 * fission["board"] + fission["channel"]).astype(np.int64) // 2
    run = fission | {"time_ps": fission["time_ps"] + bar * 10**15}
    found = neutronid.reduce(save(run), detector=reduced.detector)
    assert "no coincidences at all" in " ".join(found.warnings)
    assert list(spectra(found)) == ["recoil"]


def test_the_report_has_the_health_of_the_bars(reduced):
    page = (folder_of(reduced) / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("Health of the cells", "bar 3", "Flight times"))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("{channels = [0, 1]}, {channels = [1, 2], position_cm = [0, 0, 5]}", "channel 1 to two"),
        ("{channels = [0, 1, 2]}", "has 3 channels"),
        ("{channels = [0, 1]}, {channels = [2, 3]}", "stand in the same place"),
    ],
)
def test_a_miswritten_array_is_refused(cells, cause, fission, save, tmp_path):
    detector = tmp_path / "array.toml"
    detector.write_text(f"cells = [{cells}]\n[every_cell]\nsize_mm = [25, 140, 25]\n")
    with pytest.raises(InputError, match=cause):
        neutronid.reduce(save(fission, slice(20_000)), detector=detector)


def test_waveforms_are_timed_finer_than_a_sample(bars, tmp_path):
    pair = bars.model_copy(update={"cells": bars.cells[:2]})
    board = {"samples": 120, "distance_cm": 20}
    run = neutronid.simulate("Na-22", detector=pair, output=tmp_path, events=40_000, **board).path
    found = neutronid.calibrate({"Na-22": run}, detector=pair).detector
    cables = [np.mean([cable_and_gain(each)[0] for each in cell.channels]) for cell in found.cells]
    assert np.diff([cell.time_offset_ns for cell in found.cells]) == pytest.approx(
        np.diff(cables), abs=0.1
    )
    settings = found.time_of_flight
    assert np.hypot(settings.jitter_ns, settings.photon_jitter_ns) < 0.25


def test_fission_pairs_are_not_taken_for_double_scatters(simulate_list):
    places = [(-4, 0, 0), (4, 0, 0), (-4, 0, 20), (4, 0, 20)]
    scale = {"mevee_per_charge": 1 / 1200}
    detector = Detector.model_validate(
        {
            "distance_cm": 10,
            "time_of_flight": {},
            "every_cell": {"scintillator": "EJ-309", "size_mm": [51, 51]},
            "cells": [{"position_cm": place, "channels": [i]} for i, place in enumerate(places)],
            "channels": [{"channel": i, "calibration": scale} for i in range(4)],
        }
    )
    events = simulate_list(detector, {"Cf-252": 1e5}, 1_000_000)[0]
    result = neutronid.identify(events, detector=detector, cross_checks=False)
    assert result.present == ("fission",) and not result.contradicted
    (flights,) = (fit for fit in result.fits if fit.kind == "tof")
    assert flights.components["fission pairs"].sum() > 0.2 * flights.counts.sum()
