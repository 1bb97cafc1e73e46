"""Declarations, on Geant4 scenes and on templates."""

import numpy as np
import pytest

import neutronid
from studies import _scenes
from studies.scenes import OXIDE

RATE = _scenes.RATE_PER_S


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize(
    ("shares", "declared", "verdict", "words"),
    [
        ({"Am-Be": 1}, {"am-be": RATE}, "consistent", "No other usual source"),
        (OXIDE, "PuO2", "consistent", "PuO2"),
        ({"Am-Be": 1}, f"Am-Be={RATE / 3}", "inconsistent", "emits"),
        ({"Am-Be": 0.8, "Cf-252": 0.2}, "Pu-Be", "inconsistent", "fission with"),
        (OXIDE, "Pu-metal", "inconsistent", "fits better"),
    ],
)
def test_the_ring_behind_lead(shares, declared, verdict, words):
    columns, detector, _ = _scenes.run_of("lead5", shares, 5e4, 3, is_ring=True)
    result = neutronid.identify(columns, detector=detector, declared=declared, cross_checks=False)
    found = result.to_dict()["declaration"]
    assert found["verdict"] == verdict and words in found["reason"]


def spectrum_of(events, **shares):
    bank, edges = neutronid.bank_build("EJ-309", source=list(shares)), np.arange(0.3, 8, 0.05)
    chances = 0
    for template, share in zip(bank.templates, shares.values(), strict=False):
        own = np.diff(np.interp(edges, template.edges[1:], template.values.cumsum()))
        chances = chances + share * own / own.sum()
    counts = np.random.default_rng(0).poisson(events * chances)
    return neutronid.Spectrum(edges=edges, counts=counts, live_time_s=60.0)


def test_a_short_run_says_what_could_hide_and_how_long_to_count():
    spectrum = spectrum_of(150, **{"Am-Be": 1})
    found = neutronid.identify(spectrum, scintillator="EJ-309", declared="Am-Be").declaration
    assert found.verdict == "inconclusive" and "fission could give up to" in found.reason
    assert found.seconds_needed > 120 and "minutes" in found.reason


@pytest.mark.parametrize(("shield", "verdict"), [(None, "inconclusive"), ("none", "inconsistent")])
def test_a_bank_of_one_source_does_not_pass_a_mixture(tmp_path, shield, verdict):
    neutronid.bank_add(tmp_path / "bank.json", spectrum_of(1e6, **{"Am-Be": 1}), name="Am-Be")
    mixed = spectrum_of(3e4, **{"Am-Be": 0.5, "Cf-252": 0.5})
    result = neutronid.identify(mixed, bank=tmp_path / "bank.json", declared="Am-Be", shield=shield)
    assert result.declaration.verdict in (verdict, "inconsistent")


def test_counting_longer_is_not_advised_for_a_rate_that_cannot_be_measured():
    spectrum = spectrum_of(3000, **{"D-T": 1})
    found = neutronid.identify(spectrum, scintillator="EJ-309", declared="D-T = 1e6").declaration
    assert found.verdict == "inconclusive" and found.seconds_needed is None
    assert "be D-T at 1e6 n/s" in found.reason and "declare no rate" in found.reason


@pytest.mark.parametrize(
    ("name", "ending"),
    [("Kr-85", r"\.$"), ("Cf-225", r"mean Cf-252\?$"), ("D-D,D-T", "for each source")],
)
def test_a_name_that_is_no_candidate_is_refused(name, ending):
    with pytest.raises(neutronid.InputError, match=f"not among the candidates.*{ending}"):
        neutronid.identify(spectrum_of(300, **{"D-T": 1}), scintillator="EJ-309", declared=name)
