"""`unfold`, against spectra whose neutrons are known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

import neutronid
from neutronid.core.binning import centres
from neutronid.physics.dose import dose_psv_cm2

LIGHT_MEVEE, ENERGY_MEV = np.arange(0, 9.01, 0.05), np.arange(0, 16.01, 0.1)
AREA_CM2, LIVE_TIME_S = 20.0, 100.0
MAXWELLIAN = np.sqrt(centres(ENERGY_MEV)) * np.exp(-centres(ENERGY_MEV) / 1.42)
MAXWELLIAN /= MAXWELLIAN.sum()


def boxes(gain=1.0):
    """Counts for each neutron: every one gives a recoil, whose light is up to half its energy."""
    edge = gain * centres(ENERGY_MEV)[:, None] / 2
    recoils = (np.arange(200) + 0.5)[:, None, None] / 200 * edge
    return np.diff(ndtr((LIGHT_MEVEE - recoils) / (0.04 * recoils + 0.01))).mean(axis=0)


def counted(rates_per_cm2_s, gain=1.0, seed=0):
    expected = AREA_CM2 * LIVE_TIME_S * rates_per_cm2_s @ boxes(gain)
    counts = np.random.default_rng(seed).poisson(expected).astype(float)
    return neutronid.Spectrum(edges=LIGHT_MEVEE, counts=counts, live_time_s=LIVE_TIME_S)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """The options that bring this response."""
    path = tmp_path_factory.mktemp("response") / "matrix.csv"
    heading = "low_mev,high_mev," + ",".join(f"{low:.2f}" for low in LIGHT_MEVEE[:-1])
    rows = np.column_stack([ENERGY_MEV[:-1], ENERGY_MEV[1:], boxes().round(7)])
    np.savetxt(path, rows, "%g", ",", header=heading, comments="")
    return {"response": path, "response_area_cm2": AREA_CM2, "response_smeared": True}


@pytest.fixture(scope="module")
def bank(own):
    return neutronid.bank_build(**own)


def holds(interval, value):
    return interval[0] <= value <= interval[1]


def test_the_command_gives_the_totals_and_its_files(own, command, tmp_path):
    spectrum, path = counted(20 * MAXWELLIAN), tmp_path / "spectrum.csv"
    rows = np.column_stack([LIGHT_MEVEE[:-1], LIGHT_MEVEE[1:], spectrum.counts])
    np.savetxt(path, rows, "%g", ",", header="low_mevee,high_mevee,counts", comments="")
    matrix = "--response", own["response"], "--response-area-cm2", "20", "--response-smeared"
    options = "--live-time-s", "100", "--above-mev", "2", "-o", tmp_path / "out"
    outcome = command("unfold", path, *matrix, *options)
    assert "Neutrons below 2 MeV are not included" in outcome.out
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    above = 20 * MAXWELLIAN * (centres(ENERGY_MEV) > 2)
    assert result["threshold_mev"] == 2
    assert result["fluence_rate_per_cm2_s"] == pytest.approx(above.sum(), rel=0.04)
    mean_mev = np.average(centres(ENERGY_MEV), weights=above)
    assert result["mean_energy_mev"] == pytest.approx(mean_mev, rel=0.02)
    # H*(10) is 400 to 420 pSv cm2 from 2 to 9 MeV.
    assert result["dose_rate_usv_per_h"] == pytest.approx(above.sum() * 412 * 3600e-6, rel=0.05)
    assert holds(result["dose_rate_interval_usv_per_h"], result["dose_rate_usv_per_h"])
    table = np.loadtxt(tmp_path / "out" / "fluence.csv", delimiter=",", comments=("#", "low"))
    assert table[:, 5].sum() == pytest.approx(result["fluence_rate_per_cm2_s"])
    assert "Neutrons at the detector" in (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "--combine" in command("unfold", path, tmp_path / "other.csv", *matrix).err


def test_two_lines_are_resolved(bank):
    rates = np.zeros(len(MAXWELLIAN))
    rates[[24, 141]] = 1, 2
    result = neutronid.unfold(counted(rates), bank=bank)
    found = result.fluence_rates([2.2, 2.7, 13.5, 14.8]).value
    assert found == pytest.approx([1, 0, 2], abs=0.15)


def test_an_interval_spans_what_that_error_of_gain_would_do(bank):
    options = {"bank": bank, "above_mev": 2, "shape_tolerance": 0.003}
    low, high = (
        neutronid.unfold(counted(2e3 * MAXWELLIAN, np.exp(1.645 * error)), **options)
        for error in (-0.15, 0.15)
    )
    result = neutronid.unfold(counted(2e3 * MAXWELLIAN), gain_tolerance=0.15, **options)
    means = low.mean_energy_mev, high.mean_energy_mev
    assert result.mean_energy_interval_mev == pytest.approx(means, rel=0.03)
    rates = low.fluence_rate_per_cm2_s, high.fluence_rate_per_cm2_s
    assert result.fluence_rate_interval_per_cm2_s == pytest.approx(rates, rel=0.08)


def test_a_background_is_taken_out_and_is_no_source(bank):
    room = np.full(len(MAXWELLIAN), 0.02)
    background, options = counted(room, seed=1), {"bank": bank, "above_mev": 1}
    result = neutronid.unfold(counted(room + 10 * MAXWELLIAN), background=background, **options)
    assert result.fluence_rate_per_cm2_s == pytest.approx(10 * MAXWELLIAN[10:].sum(), rel=0.08)
    empty = neutronid.unfold(counted(room), background=background, **options)
    assert not empty.has_neutrons and empty.mean_energy_mev is None
    assert 0 == empty.fluence_rate_per_cm2_s < empty.fluence_rate_interval_per_cm2_s[1] < 1


def test_what_cannot_be_known_is_said(bank):
    spectrum = replace(counted(20 * MAXWELLIAN), live_time_s=None)
    result = neutronid.unfold(spectrum, bank=bank, band_mevee=(0.5, 1.5), above_mev=0.2)
    assert result.to_dict()["dose_rate_usv_per_h"] is result.fluence_rates() is None
    assert result.threshold_mev >= 0.9 and result.resolved_mev == pytest.approx(3, rel=0.1)
    assert "are faster" in result.warnings[0] and "not the 0.2" in result.warnings[1]
    with pytest.raises(neutronid.InputError, match="below the threshold"):
        result.shares([0.5, 2])
    with pytest.raises(neutronid.MissingFactError, match="scintillator"):
        neutronid.unfold(spectrum)


def test_a_spectrum_that_no_neutrons_give_is_doubted(bank):
    spectrum = counted(20 * MAXWELLIAN)
    triggered = np.round(spectrum.counts * ndtr((centres(LIGHT_MEVEE) - 0.7) / 0.2))
    result = neutronid.unfold(replace(spectrum, counts=triggered), bank=bank, band_mevee=(0.2, 5))
    assert "No neutron spectrum explains" in result.warnings[0]
    assert not neutronid.unfold(spectrum, bank=bank).warnings


def test_a_verdict_has_the_spectrum_among_its_figures(bank):
    options = {"model": "paper", "max_sources": 1, "cross_checks": False}
    assert "fluence" in neutronid.identify(counted(MAXWELLIAN), bank=bank, **options).figure_names


def test_the_dose_is_that_of_icrp_74(data):
    rows = (data / "reference" / "dose_h10_icrp74.csv").read_text().splitlines()
    energy_mev, dose = np.loadtxt(rows, delimiter=",", comments=("#", "E_")).T
    inside = (energy_mev >= 0.01) & (energy_mev <= 20)
    assert dose_psv_cm2(energy_mev[inside]) == pytest.approx(dose[inside])


def test_a_measured_generator_peaks_at_14_mev(data):
    path = data / "measured" / "ej301-events" / "events_dt.csv.gz"
    listed = {"neutron_band": "lower", "columns": {"psd": "short_over_long"}}
    result = neutronid.unfold(path, scintillator="EJ-301", **listed)
    assert result.shares([2, 12.7, 15.5, 20]).value[1] > 0.8
