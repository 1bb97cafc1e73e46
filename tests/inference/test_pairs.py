"""Coincidences in the verdict, on Geant4 scenes that share nothing with the templates."""

import pytest

import neutronid
from studies import _scenes
from studies.scenes import OXIDE

pytestmark = pytest.mark.usefixtures("data")


def verdict(scene, shares, neutrons=5e4, **options):
    columns, detector, _ = _scenes.run_of(scene, shares, neutrons, 7, is_ring=True)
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


def test_an_oxide_gives_its_ratio():
    result = verdict("bare", OXIDE, cross_checks=False)
    assert set(result.present) == {"fission", "alpha-O"}
    low, high = result.alpha_ratio_interval
    assert low < 0.8 < high < 3 * low
