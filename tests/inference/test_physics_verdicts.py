"""The physics bank on spectra that it did not make."""

import numpy as np
import pytest

from neutronid.banks.candidates import load_candidates
from neutronid.core.options.fit import FitOptions
from neutronid.core.spectra import Measurement, Spectrum
from neutronid.inference.verdict import identify_measurements
from neutronid.model.arrays import UNKNOWN
from studies import _geant4 as geant4
from studies import false_claims, misfits
from studies.measured_spectra import traced


@pytest.fixture(scope="module")
def judge(data):
    bank = load_candidates([], "EJ-309", None)

    def judged(run, **options):
        run = run if isinstance(run, Measurement) else Measurement(name="run", spectra=(run,))
        return identify_measurements([run], bank, FitOptions(cross_checks=False, **options))

    return judged


def assert_true_to(family, result, verdict):
    assert result.verdict == verdict
    assert result.present == ((family,) if verdict == "identified" else ())
    if verdict == "ambiguous":
        # No group reaches 95 % where an unknown spectrum takes more than the rest.
        unknown = next(m.probability for m in result.models if m.sources == (UNKNOWN,))
        groups = result.one_of if unknown < 0.05 else [[s.name for s in result.sources[:3]]]
        (candidates,) = groups
        assert family in candidates


@pytest.mark.parametrize(("name", "family"), [("cf252", "fission"), ("ambe", "alpha-Be")])
def test_traced_spectra(judge, name, family):
    assert judge(traced(name, 1e5)).present == (family,)


@pytest.mark.parametrize(
    ("columns", "truth"), [([2], ("alpha-Be",)), ([4], ("D-T",)), ([2, 4], ("alpha-Be", "D-T"))]
)
@pytest.mark.parametrize("first", [0, 10])
def test_measured_spectra_of_another_liquid(judge, data, columns, truth, first):
    table = np.loadtxt(data / "measured/ej301-events/spectra.csv", delimiter=",", skiprows=3)[
        first:
    ]
    edges = np.append(table[:, 0], table[-1, 1])
    assert judge(Spectrum(edges=edges, counts=table[:, columns].sum(axis=1))).present == truth


def test_no_false_source_in_a_short_study(judge):
    for number in range(12, 24):
        run, truth = false_claims.simulate(number, seed=1)
        score = false_claims.score(judge(run), truth)
        assert not any(score["false claim"] + score["no_fit"])
        assert all(score["named alone"])


@pytest.mark.parametrize("energy_mev", [5, 8])
def test_a_line_that_is_not_in_the_bank_is_monoenergetic(judge, energy_mev):
    result = judge(misfits.stranger(np.random.default_rng(0), f"{energy_mev} MeV line"))
    assert result.present == ("monoenergetic",)
    assert result.sources[0].energy_mev == pytest.approx(energy_mev, rel=0.15)


def test_a_spectrum_that_is_not_in_the_bank_is_no_fit(judge):
    result = judge(misfits.stranger(np.random.default_rng(0), "flat to 20 MeV"))
    assert (result.verdict, result.present) == ("no_fit", ())
    assert "Check the energy scale" in result.next_step


@pytest.mark.parametrize(
    ("family", "limit_mevee", "knee", "events", "verdict"),
    [
        ("fission", 3.3, 1, 1e5, "ambiguous"),  # like Am-B behind polyethylene
        ("fission", 3.1, 1, 2e3, "ambiguous"),  # like Am-B
        ("fission", 6, 1, 1e5, "identified"),
        ("fission", 6.5, 4, 1e6, "identified"),  # only the far tail bends, like Am-Be's end
        ("alpha-Be", 4.32, 20, 1e5, "identified"),  # the pile at the ceiling is like D-T's plateau
        ("D-D", 0.5, 3, 1e5, "ambiguous"),
        ("D-D", 0.45, 20, 2e4, "ambiguous"),
    ],
)
def test_saturation_gains_no_source_and_hides_no_neutrons(
    judge, family, limit_mevee, knee, events, verdict
):
    edges = geant4.band(0.2, 10)
    detector = geant4.Detector(gain=1.06, saturation_mevee=limit_mevee, knee=knee)
    shape = geant4.shape(geant4.MEMBERS[family][0], edges, detector)
    result = judge(geant4.measurement(np.random.default_rng(0), edges, [shape], [1], events))
    assert_true_to(family, result, verdict)


@pytest.mark.parametrize("family", ["fission", "alpha-Be", "D-T"])
@pytest.mark.parametrize("ceiling_mevee", [0.51, 0.76])
def test_a_spectrum_that_was_cut_short_is_not_taken_for_a_line(judge, family, ceiling_mevee):
    edges = geant4.band(0.1, 10)
    kept = np.clip((ceiling_mevee - edges[:-1]) / 0.05, 0, 1)
    shape = kept * geant4.shape(geant4.MEMBERS[family][0], edges)
    result = judge(geant4.measurement(np.random.default_rng(0), edges, [shape], [1], 1400))
    assert_true_to(family, result, "ambiguous")


def test_the_edge_of_a_line_is_not_cut_off_as_a_cliff(judge):
    edges = geant4.band(0.3, 10)
    counts = np.zeros(len(edges) - 1)
    counts[:9] = 4957, 5137, 4744, 4068, 3573, 3194, 2091, 526, 38
    result = judge(Spectrum(edges=edges, counts=counts))
    assert result.present == ("D-D",)
    assert result.fits[0].edges[-1] == pytest.approx(10)


def test_a_fault_that_is_out_of_reach_adds_no_error_to_the_best_model(judge):
    edges = geant4.band(0.2, 7)
    shape = geant4.shape("ambe", edges)
    result = judge(geant4.measurement(np.random.default_rng(0), edges, [shape], [1], 1e6))
    assert max(model.log_evidence_error for model in result.models if model.probability > 1e-3) < 1


def test_a_stated_shield_gives_the_true_emission_rate(judge):
    edges, distance_cm, emitted = geant4.band(0.2, 10), 300.0, 2e10
    face_cm2 = 20.43
    expected = (
        emitted
        * face_cm2
        / (4 * np.pi * distance_cm**2)
        * geant4.shape("cf252", edges, shield="pe10")
    )
    spectrum = Spectrum(edges=edges, counts=np.rint(expected), live_time_s=100.0)
    result = judge(
        Measurement(name="run", spectra=(spectrum,), distance_cm=distance_cm), shield="PE:10"
    )
    assert result.sources[0].rate_per_s == pytest.approx(emitted / 100, rel=0.25)
    assert any("10 cm of polyethylene" in note for note in result.notes)


def test_a_source_seen_only_through_its_tail_is_not_claimed(judge):
    edges = geant4.band(0.3, 6)
    result = judge(
        geant4.measurement(np.random.default_rng(0), edges, [geant4.shape("amli", edges)], [1], 1e5)
    )
    assert (result.verdict, result.sources[0].name) == ("ambiguous", "alpha-Li")
    assert "threshold" in result.next_step
