"""Upper limits of the electronics in bars, which each end reaches at another light."""

import numpy as np
import pytest

import neutronid


def spectra(reduction):
    return {spectrum.kind: spectrum for spectrum in reduction.measurement.spectra}


@pytest.fixture(scope="module")
def am_be(bars, simulate_list):
    return simulate_list(bars, {"Am-Be": 1e6}, 30_000, seed=3)[0]


@pytest.mark.parametrize("most_charge", [1500, 2400, 4000])
def test_a_cut_on_each_end_is_not_taken_for_the_sources_end(most_charge, am_be, calibrated, save):
    cut = neutronid.reduce(save(am_be, am_be["charge"] < most_charge), detector=calibrated)
    whole = spectra(neutronid.reduce(save(am_be), detector=calibrated))["recoil"]
    recoil = spectra(cut)["recoil"]
    top = np.searchsorted(recoil.edges, recoil.usable_band[1])
    last_fifth = slice(round(0.8 * top), top)
    assert recoil.counts[last_fifth].sum() == pytest.approx(
        whole.counts[last_fifth].sum(), rel=0.05
    )
    result = neutronid.identify(cut.measurement, detector=calibrated, cross_checks=False)
    assert set(result.present) <= {"alpha-Be"}


def test_the_ends_of_alpha_be_are_no_cut(am_be, calibrated, save):
    found = spectra(neutronid.reduce(save(am_be), detector=calibrated))
    assert found["recoil"].usable_band[1] > 5.5
    assert found["tof"].spectrometer.ceiling_mevee > 8


def test_one_bar_whose_gammas_end_early_cuts_no_hits(bars, calibrated, simulate_list, save):
    """Electrons leave a thin bar, so its gammas can end at an edge while its neutrons go on."""
    run, _ = simulate_list(bars, {"Cf-252": 1e6, "Co-60": 1e7}, 600_000, gammas_per_neutron=1)
    is_bright_gamma = (run["charge"] > 1400) & (run["psd"] < 0.11)
    is_lost = is_bright_gamma & (run["board"] == 0) & (run["channel"] < 2)
    found = spectra(neutronid.reduce(save(run, ~is_lost), detector=calibrated))["tof"]
    assert found.spectrometer.ceiling_mevee > 8


def test_a_cut_run_meets_a_measured_template_only_below_its_cut(reduced, fission, save, tmp_path):
    bank = tmp_path / "bank.json"
    neutronid.bank_add(bank, reduced.written[0].with_name("tof.csv"), name="Cf-252")
    run = save(fission, fission["charge"] < 2400)
    cut = neutronid.reduce(run, detector=reduced.detector, output=tmp_path / "cut")
    result = neutronid.identify(tmp_path / "cut" / "tof.csv", bank=bank, cross_checks=False)
    ours, whole = spectra(cut)["tof"], spectra(reduced)["tof"]
    is_fitted = ours.edges[1:] <= result.fits[0].edges[-1]
    assert ours.counts[is_fitted].sum() == pytest.approx(whole.counts[is_fitted].sum(), rel=0.02)
    assert ours.counts[~is_fitted].sum() < 0.9 * whole.counts[~is_fitted].sum()
    assert "fitted only up to" in " ".join(result.warnings)
