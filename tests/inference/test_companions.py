"""Gamma lines and pairs in the verdict, on Geant4 scenes that share nothing with the templates."""

from dataclasses import replace

import numpy as np
import pytest

import neutronid
from neutronid.core.binning import rebinned
from studies import _scenes

pytestmark = pytest.mark.usefixtures("data")


def run_of(scene, shares, neutrons=3e4, is_ring=False):
    columns, detector, _ = _scenes.run_of(scene, shares, neutrons, 7, is_ring)
    return columns, detector


def verdict(scene, shares, neutrons=3e4, is_ring=False, **options):
    columns, detector = run_of(scene, shares, neutrons, is_ring)
    return neutronid.identify(columns, detector=detector, **options)


def line(result, mev):
    bins = next(e for e in result.to_dict()["companions"] if e["observable"] == "gamma")["bins"]
    return next(each for each in bins if each["name"].startswith(mev))


def weight(result, observable, source):
    factors = {(e.observable, e.source): e.log_bayes_factor for e in result.evidence}
    return factors[observable, source]


def test_beryllium_shows_its_line_and_the_line_weighs_for_it(tmp_path):
    result = verdict("bare", {"Am-Be": 1}, output=tmp_path)
    assert result.present == ("alpha-Be",) and not result.contradicted
    assert line(result, "4.44")["nominal"] == pytest.approx(0.575, rel=0.02)
    assert line(result, "4.44")["measured"] == pytest.approx(0.575, rel=0.3)
    assert weight(result, "gamma", "alpha-Be") > 0
    assert "Weight of each kind of evidence" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("scene", "material"), [("lead5", "lead"), ("poly10", "polyethylene")])
def test_the_lines_find_the_shield_and_narrow_the_rate(scene, material):
    result, blind = (verdict(scene, {"Am-Be": 1}, ignore=each) for each in ((), ["gamma"]))
    assert result.shield.probability > 0.99 and result.shield.materials[0].name == material
    low, high = result.sources[0].rate_interval_per_s
    assert low < _scenes.RATE_PER_S < high
    assert high / low < np.divide(*blind.sources[0].rate_interval_per_s[::-1])
    assert blind.companion_fits == ()


def test_gammas_are_not_counted_as_neutrons():
    result = verdict("bare", {"Cf-252": 1, "Co-60": 5}, 5e3)
    assert result.present == ("fission",)
    assert result.signal_counts == pytest.approx(result.fits[0].counts.sum(), rel=0.1)


def test_a_gamma_band_that_belongs_to_another_source_is_called_a_contradiction():
    columns, detector = run_of("bare", {"Am-Be": 1}, 5e4)
    others, _ = run_of("bare", {"D-D": 1, "Cs-137": 3}, 5e4)
    own, other = (
        neutronid.reduce(each, detector=detector).measurement.spectra[0]
        for each in (columns, others)
    )
    mixed = replace(own, gamma_counts=rebinned(other.gamma_counts, other.edges, own.edges))
    result = neutronid.identify(mixed, detector=detector, shield="none", declared="Am-Be")
    assert result.declaration.verdict == "inconclusive"
    assert result.contradicted == ("gamma",) and "contradict" in result.sentence
    assert set(result.present) <= {"alpha-Be"}


def test_d_t_behind_lead_lacks_the_gammas_of_a_fission_source():
    # Lead's (n,2n) neutrons have nearly the spectrum of fission.
    columns, detector, _ = _scenes.run_of("lead5", {"D-T": 1}, 5e4, 1)
    result = neutronid.identify(columns, detector=detector)
    assert result.present == ("D-T",) and result.shield.materials[0].name == "lead"
    assert weight(result, "gamma", "fission") < 0
