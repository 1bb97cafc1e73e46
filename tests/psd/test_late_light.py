"""The filter's use of the record beyond the total gate."""

import numpy as np
import pytest

import neutronid
from studies._psd_runs import reduced, simulated
from studies.late_light import PLASTIC, errors, is_faint, leakage_with_intruder, within_the_gate


@pytest.fixture(scope="module")
def long_run(folder):
    return simulated(folder / "long", "Am-Be", events=40_000, seed=2, **PLASTIC)


@pytest.fixture(scope="module")
def in_gate(long_run, scale):
    return within_the_gate(long_run, detector=scale)


@pytest.fixture(scope="module")
def whole(long_run, scale):
    return reduced(long_run, detector=scale)


def test_a_record_of_800_ns_gives_fewer_errors_on_the_same_energy_scale(whole, in_gate):
    assert whole.channel.classifier.late_ns[-1] > 2 * whole.channel.gates.end_ns
    assert errors(whole) < 0.85 * errors(in_gate)
    for column in ("light_mevee", "psd"):
        np.testing.assert_array_equal(whole.events[column], in_gate.events[column])


@pytest.mark.parametrize("light_kevee", [25, 100, 2000])
def test_a_late_pulse_does_not_make_a_gamma_a_neutron(whole, in_gate, light_kevee):
    usual = leakage_with_intruder(in_gate, 0)
    assert leakage_with_intruder(whole, light_kevee) == pytest.approx(usual, rel=0.15)


def test_a_stored_filter_allows_for_more_noise(whole, folder):
    noisy = simulated(folder / "noisy", "Am-Be", events=20_000, noise_adc=2.9, seed=3, **PLASTIC)
    stored = reduced(noisy, detector=whole.result.detector)
    assert stored.channel.classifier.late_weights == whole.channel.classifier.late_weights
    assert errors(stored) < errors(
        within_the_gate(noisy, detector=whole.result.detector, psd="filter")
    )


def test_a_stored_filter_is_fitted_again_to_records_that_lack_its_late_light(whole):
    (records,) = whole.waveforms()
    result = neutronid.reduce(records.samples[:, :250], detector=whole.result.detector)
    late_ns = result.detector.channels[0].classifier.late_ns
    assert not late_ns or late_ns[-1] < 340


def test_bands_that_noise_widens_are_not_taken_for_a_change_of_shape(folder):
    noisy = PLASTIC | {"noise_adc": 5, "seed": 5}
    check = simulated(folder / "noisy-check", "Na-22", events=20_000, **noisy)
    mixed = simulated(folder / "noisier", "Am-Be", events=30_000, **noisy)
    run = reduced(mixed, calibration={"Na-22": check.path})
    assert errors(run) < 0.12 * is_faint(run).sum()


def test_a_high_rate_is_made_no_worse(folder, scale):
    busy = simulated(folder / "busy", {"Am-Be": 1.5e9}, events=25_000, seed=4, **PLASTIC)
    assert busy.piled_up > 0.3 * busy.events
    before = errors(within_the_gate(busy, detector=scale))
    assert errors(reduced(busy, detector=scale)) < before + np.sqrt(before)
