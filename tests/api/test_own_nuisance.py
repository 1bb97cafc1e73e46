"""A user's own nuisance, with public names only."""

import numpy as np
import pytest

import neutronid

EDGES = np.linspace(0.3, 6, 58)


def bump(light_mevee):
    return np.exp(-0.5 * ((light_mevee - 2.0) / 0.15) ** 2)


def ringing(placement, size):
    """A cable whose ringing makes the cut take more or fewer neutrons near 2 MeVee."""
    return neutronid.Distortion(scale=size / 100 * bump(placement.centres), tolerance=size)


def test_a_new_nuisance_explains_a_distortion_and_is_reported():
    bank = neutronid.bank_build("EJ-309", source=["Cf-252", "Am-Be"])
    template = bank.templates[0]
    shape = np.diff(np.interp(EDGES, template.edges, np.r_[0, template.values.cumsum()]))
    expected = 1e6 * shape / shape.sum() * np.exp(-0.9 * bump(EDGES[1:] - 0.05))
    spectrum = neutronid.Spectrum(edges=EDGES, counts=np.random.default_rng(0).poisson(expected))
    own = neutronid.Nuisance("ringing", ringing, size=60, unit="%", source="a pulser run")
    plain, better = (
        neutronid.identify(spectrum, bank=bank, model=model, band_mevee=(0.3, 6))
        for model in (neutronid.TOLERANT, neutronid.TOLERANT.with_nuisances(own))
    )
    assert better.present == ("fission",)
    assert better.models[0].log_evidence > plain.models[0].log_evidence + 20
    (fitted,) = (each for each in better.nuisances if each.name == "ringing")
    assert fitted.value == pytest.approx(-90, abs=10)
    assert better.to_dict()["settings"]["model"] == "tolerant"
