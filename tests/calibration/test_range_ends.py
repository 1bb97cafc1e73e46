"""Spikes at the ends of a converter's range are not the gamma flash."""

import numpy as np
import pytest

import neutronid
from neutronid.coincidences.timing.peaks import spike_free_range_ns


def flights(accidentals, from_ns=0.0, has_psd=True, spike=None):
    """A flash at 100 ns and neutrons at 160 ns, in a range that ends at 500 ns."""
    rng = np.random.default_rng(0)
    parts = [
        (rng.normal(100, 1, 1500), 0.01),
        (rng.normal(160, 8, 8000), 0.95),
        (rng.uniform(from_ns, 500, accidentals), 0.2),
        *([(rng.normal(*spike, 20_000), 0.2)] if spike else []),
    ]
    is_neutron = np.concatenate([rng.random(len(times)) < share for times, share in parts])
    return np.concatenate([times for times, _ in parts]), is_neutron & has_psd


@pytest.mark.parametrize("has_psd", [True, False])
@pytest.mark.parametrize("spike", [(0, 0), (0.5, 0.4), (-40, 1), (499, 0.4), (500, 0), (9000, 0)])
def test_a_spike_at_either_end_is_cut_off(spike, has_psd):
    low, high = spike_free_range_ns(*flights(30_000, has_psd=has_psd, spike=spike))
    assert low < 20 and high > 480 and not low <= spike[0] <= high


@pytest.mark.parametrize("at_ns", [0, 500])
def test_an_overflow_channel_needs_no_accidentals(at_ns):
    low, high = spike_free_range_ns(*flights(0, spike=(at_ns, 0)))
    assert low < 90 and high > 200 and not low <= at_ns <= high


@pytest.mark.parametrize("has_psd", [True, False])
@pytest.mark.parametrize(("accidentals", "from_ns"), [(0, 0), (300, 0), (30_000, 0), (30_000, 97)])
def test_a_flash_is_kept_though_nothing_comes_before_it(accidentals, from_ns, has_psd):
    assert spike_free_range_ns(*flights(accidentals, from_ns, has_psd)) == (-np.inf, np.inf)


def test_the_flash_of_a_measured_run_with_a_self_trigger_spike(data):
    found = neutronid.reduce(
        data / "measured/ne213-tof/run3200.root",
        where={"route": (4, 4)},
        columns={"light_mevee": "ea", "tof_ns": "tof"},
        conversions={"light_mevee": (0.001455, -0.2), "tof_ns": (-0.22, 932.53)},
        neutron_band="upper",
    ).coincidences
    assert found.flashes[0].time_ns == pytest.approx(932.53 - 0.22 * 1149, abs=0.5)
    low_ns, high_ns = found.tag_check.windows_ns[1]
    assert low_ns < 0.22 * (1149 - 798) < high_ns < 100
