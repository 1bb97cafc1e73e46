"""Coincidences in the verdict, on Geant4 scenes that share nothing with the templates."""

from pathlib import Path

import numpy as np
import pytest

import neutronid
from neutronid.watching.stopping import neutrons_needed
from studies import _scenes
from studies.scenes import OXIDE

pytestmark = pytest.mark.usefixtures("data")


def verdict(scene, shares, neutrons=5e4, seed=7, **options):
    columns, detector, _ = _scenes.run_of(scene, shares, neutrons, seed, is_ring=True)
    return neutronid.identify(columns, detector=detector, **options)


def kinds(result):
    return [fit.kind for fit in result.companion_fits]


def test_pairs_find_fission_that_lead_and_beryllium_hide(tmp_path):
    shares = {"Am-Be": 0.85, "Cf-252": 0.15}
    result = verdict("lead5", shares, output=tmp_path)
    assert set(result.present) == {"fission", "alpha-Be"}
    factors = {(e.observable, e.source): e.log_bayes_factor for e in result.evidence}
    assert factors["coincidences", "fission"] > 3
    assert "prompt neutron pairs" in (tmp_path / "report.html").read_text()
    blind = verdict("lead5", shares, ignore=["coincidences"], cross_checks=False)
    assert kinds(blind) == ["gamma"] and "fission" not in blind.present


@pytest.mark.parametrize("nuclide", ["Cf-252", "Pu-240"])
def test_a_known_efficiency_tells_the_nuclide(nuclide):
    result = verdict("bare", {nuclide: 1}, cross_checks=False)
    assert result.present == ("fission",) and result.sources[0].members[nuclide] > 0.9


def test_pairs_of_lead_and_of_cross_talk_are_no_fission():
    result = verdict("lead5", {"D-T": 1}, 1e5, [77, 1], cross_checks=False)
    assert result.sources[0].name == "D-T" and set(result.present) <= {"D-T"}
    assert not result.contradicted
    prompt = result.companion_fits[-1]
    assert prompt.measured[0] > 5 * prompt.nominal[0] + 10


def test_bursts_of_pick_up_in_every_cell_are_no_fission():
    columns, detector, _ = _scenes.run_of("bare", {"Am-Be": 1}, 3e4, 7, is_ring=True)
    cells = np.tile(np.arange(12), 4)
    time_ps = np.repeat(10**12 * np.arange(1, 5), 12)
    bursts = {"channel": cells, "time_ps": time_ps, "light_mevee": 0.5, "psd": 0.335}
    joined = {k: np.r_[v, np.broadcast_to(bursts[k], 48)] for k, v in columns.items()}
    order = np.argsort(joined["time_ps"])
    events = {name: values[order] for name, values in joined.items()}
    result = neutronid.identify(events, detector=detector, cross_checks=False)
    assert result.present == ("alpha-Be",) and result.contradicted == ("coincidences",)


def test_a_plan_counts_on_the_pairs_of_an_array():
    asked = {"source": {"Am-Be": 9e4, "Cf-252": 1e4}, "ratios": (), "most_events": 3e4}
    asked |= {"detector": _scenes.REFERENCE / "ring.toml", "points": 2, "replicates": 4}
    paired, blind = (neutronid.plan(**asked, ignore=each) for each in ((), ["coincidences"]))
    assert paired.curves[0].success[-1] == 1 and blind.curves[0].success[-1] == 0


def test_a_forecast_lengthens_the_pairs_with_the_spectrum():
    result = verdict("bare", {"Cf-252": 1}, 1e4, cross_checks=False)
    (run,), forecasts = result.measurements, []
    neutrons_needed(result, run, lambda later: forecasts.append(later) or result, 0.95)
    factor = forecasts[0].spectra[0].live_time_s / run.spectra[0].live_time_s
    now, later = (each.pairs.totals()["doubles"].net for each in (run, forecasts[0]))
    assert factor > 1.05 and later == pytest.approx(factor * now, rel=0.01)


def test_an_oxide_gives_its_ratio():
    result = verdict("bare", OXIDE, cross_checks=False)
    assert set(result.present) == {"fission", "alpha-O"}
    low, high = result.alpha_ratio_interval
    assert low < 0.8 < high < 3 * low


def test_cross_talk_of_close_bars_is_expected_without_the_place_of_the_source():
    path = Path(__file__).parents[2] / "examples" / "twelve-bars.toml"
    check, run = (
        neutronid.simulate(source, detector=path, events=events, waveforms=False)
        for source, events in (("Na-22", 200_000), ("Pu-Be", 300_000))
    )
    result = neutronid.identify(run, detector=path, calibration={"Na-22": check})
    assert result.present == ("alpha-Be",) and not result.contradicted
    pairs = result.companion_fits[-1]
    assert pairs.measured[0] == pytest.approx(pairs.nominal[0], rel=0.5)
