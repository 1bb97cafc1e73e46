import numpy as np
import pytest

from neutronid.coincidences.timing.peaks import find_peak, recorded_reach
from neutronid.core import coincidences as cuts
from neutronid.core.coincidences import Pairs
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.light import LightCurve
from neutronid.core.detector.spectrometer import Spectrometer
from neutronid.physics import kinematics
from neutronid.physics.scintillators import scintillator_of
from neutronid.physics.sources import NEUTRON_SOURCES, source_named
from neutronid.physics.tagging import tagged

CURVES = [
    None,
    LightCurve(form="birks", coefficients=(0.91, 6.8)),
    LightCurve(form="table", points=((1, 0.22), (3, 1.07), (5, 2.12), (10, 5.4))),
]


def spectrometer(curve=None, **settings):
    bar = {"scintillator": "OGS", "size_mm": (10, 100, 10), "light_curve": curve}
    return Spectrometer(
        kind="double_scatter",
        cells=(Cell(**bar), Cell(position_cm=(0, 0, 30), **bar)),
        clocks=(0, 0),
        position_errors_cm=(0.5, 0.5),
        thresholds_mevee=(0.1, 0.1),
        **{"window_ns": 50, "jitter_ns": 0.2} | settings,
    )


def pairs(light, dt_ns, place=((0, -4, 0), (0, 4, 30))):
    count = np.size(dt_ns)
    return Pairs(
        cell=np.repeat([[0], [1]], count, axis=1),
        light_mevee=np.broadcast_to(np.reshape(light, (2, -1)), (2, count)),
        place_cm=np.broadcast_to(np.reshape(place, (2, -1, 3)), (2, count, 3)).astype(float),
        dt_ns=np.atleast_1d(dt_ns).astype(float),
        weight=np.ones(count),
    )


def test_flight_energy_is_relativistic():
    assert kinematics.flight_energy_mev(100, np.array(72.3)) == pytest.approx(1, rel=2e-3)
    # At 0.6 c the Lorentz factor is 5/4.
    at_speed = kinematics.flight_energy_mev(0.6 * 29.9792458, np.array([1.0, 0.6, -1.0]))
    assert at_speed[0] == pytest.approx(939.565 / 4)
    assert np.isnan(at_speed[1:]).all()


@pytest.mark.parametrize("curve", CURVES)
def test_an_exact_double_scatter_gives_its_energy(curve):
    made = spectrometer(curve)
    light = scintillator_of(made.cells[0]).light_curve.light_mevee(np.array([5.1, 3.0]))
    speed = 29.9792458 * np.sqrt(1 - (939.565 / (939.565 + 9.0)) ** 2)
    found = kinematics.double_scatter(pairs(light, np.hypot(8, 30) / speed), made)
    assert found.energy_mev[0] == pytest.approx(14.1, rel=1e-4)
    assert found.cut[0] == cuts.ACCEPTED


def test_each_cut_takes_its_own_events():
    light = [[1, 0.05, 1, 1, 1, 1], [0.5, 0.5, 0.5, 0.5, 3, 0.5]]
    found = kinematics.double_scatter(
        pairs(light, [10, 10, 0.5, 60, 20, 1.5]), spectrometer(jitter_ns=0.5)
    )
    assert found.cut.tolist() == [
        cuts.ACCEPTED,
        cuts.DIM,
        cuts.UNTIMELY,
        cuts.UNTIMELY,
        cuts.KINEMATIC,
        cuts.UNCERTAIN,
    ]


def test_the_propagated_error_is_the_scatter_of_repeated_measurements():
    made, rng, count = spectrometer(photon_jitter_ns=0.2), np.random.default_rng(0), 20_000
    light, place = np.array([[1.5], [1.0]]), np.array([[[0, -4, 0]], [[0, 4, 30]]])
    stated = kinematics.double_scatter(pairs(light, 10.0), made).error_mev[0]
    resolution = scintillator_of(made.cells[0]).resolution
    across = rng.uniform(-0.5, 0.5, (2, count, 3)) * (1, 0, 1)
    along = (0.5 / np.sqrt(light) * rng.standard_normal((2, count)))[..., None] * (0, 1, 0)
    repeated = pairs(
        rng.normal(light, resolution.sigma_mevee(light), (2, count)),
        rng.normal(10, np.sqrt(0.04 + 0.04 * np.mean(1 / light)), count),
        place + across + along,
    )
    assert kinematics.double_scatter(repeated, made).energy_mev.std() == pytest.approx(
        stated, rel=0.03
    )


def test_a_gamma_tags_the_measured_share_of_am_be_and_nothing_fast():
    spectrum = tagged(source_named("Am-Be", NEUTRON_SOURCES)).neutrons
    assert spectrum.total == pytest.approx(0.58, abs=0.04)
    assert spectrum.regrouped(np.array([6.6, 20]))[0] == 0


@pytest.mark.parametrize("tick_ns", [0.001, 2, 4])
@pytest.mark.parametrize("count", [30, 3000, 300_000])
def test_accidentals_alone_show_no_peak(count, tick_ns):
    for seed in range(3):
        flat = np.random.default_rng(seed).uniform(-150, 150, count)
        assert find_peak(np.round(flat / tick_ns) * tick_ns) is None


@pytest.mark.parametrize("sigma_ns", [0.2, 1, 4])
def test_the_first_peak_is_found_before_a_larger_one(sigma_ns):
    rng = np.random.default_rng(0)
    times = np.r_[
        rng.uniform(-500, 500, 5000), rng.normal(-40, sigma_ns, 1500), rng.normal(30, 2, 6000)
    ]
    peak = find_peak(times, 0.03)
    assert peak.time_ns == pytest.approx(-40, abs=0.2 * sigma_ns)
    assert peak.sigma_ns == pytest.approx(sigma_ns, rel=0.25)


def test_a_window_that_the_run_cut_short_is_noticed():
    delays = np.random.default_rng(0).uniform(0, 100, 60)
    assert recorded_reach(delays, 500) == pytest.approx(100, rel=0.05)
    assert recorded_reach(delays, 100) == 100
