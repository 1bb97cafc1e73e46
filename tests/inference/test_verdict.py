"""From measurements and a bank to what is claimed."""

import json
from dataclasses import replace

import numpy as np
import pytest

from neutronid.core.bank import Bank
from neutronid.core.errors import MissingFactError, NeutronidError
from neutronid.core.options.fit import FitOptions
from neutronid.core.spectra import Measurement, Spectrum
from neutronid.inference.verdict import identify_measurements
from studies._evidence import reference, reference_bank

both_models = pytest.mark.parametrize("model", ["paper", "tolerant"])
BOTH = {"soft": 2e6, "hard": 1e6}


def judge(runs, bank, **options):
    runs = [runs] if isinstance(runs, Measurement) else runs
    result = identify_measurements(runs, bank, FitOptions(**{"cross_checks": False} | options))
    json.dumps(result.to_dict(), allow_nan=False)
    return result


def alone(spectrum, **fields):
    return Measurement(name="run", spectra=(spectrum,), **fields)


def source(result, name):
    return next(each for each in result.sources if each.name == name)


def test_a_spectrum_in_the_banks_own_bins_gives_the_reference_evidences(data):
    edges = np.array(reference()["edges_mevee"])
    for case in reference()["cases"]:
        spectrum = Spectrum(
            edges=edges, counts=np.array(case["counts"]), live_time_s=case["live_time_s"]
        )
        bank = reference_bank({name: None for model in case["models"] for name in model["sources"]})
        found = {
            frozenset(m.sources): m.log_evidence
            for m in judge(alone(spectrum), bank, model="paper").models
        }
        for model in case["models"]:
            assert found[frozenset(model["sources"])] == pytest.approx(
                model["log_evidence"], abs=0.02
            )


@both_models
def test_a_mixture_is_named_with_its_rates_and_fit(lab, model):
    result = judge(lab.run(BOTH, 200.0), lab.bank(), model=model, shield="none", cross_checks=True)
    assert (result.verdict, result.present) == ("identified", ("soft", "hard"))
    for name, rate in BOTH.items():
        low, high = source(result, name).rate_interval_per_s
        assert abs(source(result, name).rate_per_s - rate) < high - low < 0.2 * rate
    (fit,) = result.fits
    assert sum(fit.components.values()) == pytest.approx(fit.expected)
    assert np.mean((fit.lower <= fit.counts) & (fit.counts <= fit.upper)) > 0.95
    assert sum(m.probability for m in result.models) == pytest.approx(1)
    assert {check.present for check in result.band_checks} == {result.present}
    assert result.comparisons[0].grade == "decisive"
    assert not any("poor" in warning for warning in result.warnings)


def test_the_model_prior_moves_the_odds_and_not_the_bayes_factor(lab):
    run = lab.run({"soft": 1e6}, 3.0)
    flat, steep = (judge(run, lab.bank(), model="paper", prior_exponent=e) for e in (0, -2))
    assert flat.comparisons[0].rival == ("soft", "hard")
    assert steep.comparisons[0].log_bayes_factor == flat.comparisons[0].log_odds
    assert steep.comparisons[0].log_odds == pytest.approx(flat.comparisons[0].log_odds + np.log(4))


def test_a_gain_error_fools_only_the_papers_model_which_warns(lab):
    run = lab.run({"hard": 1e6}, 1e5, gain=0.97)
    paper, tolerant = (judge(run, lab.bank(), model=model) for model in ("paper", "tolerant"))
    assert set(paper.present) == {"soft", "hard"}
    assert any("poor" in warning for warning in paper.warnings)
    assert tolerant.present == ("hard",)


def test_a_stated_gain_error_is_found(lab):
    run = lab.run({"soft": 1e6}, 1e4, gain=1.1)
    result = judge(run, lab.bank(), shield="none", gain_tolerance=0.1, shape_tolerance=0.005)
    gain = next(nuisance for nuisance in result.nuisances if nuisance.name == "gain")
    assert gain.value == pytest.approx(100 * np.log(1.1), abs=0.5)


def test_units_of_the_templates_do_not_move_the_tolerant_odds(lab):
    run, bank = lab.run(BOTH, 2.0), lab.bank()
    scaled = Bank(
        templates=(
            replace(bank.templates[0], values=1e6 * bank.templates[0].values),
            bank.templates[1],
        )
    )
    odds = [judge(run, each).comparisons[0].log_odds for each in (bank, scaled)]
    assert odds[0] == pytest.approx(odds[1], abs=1e-3)


def test_shapes_alone_give_no_rates_and_say_which_prior_they_take(lab):
    result = judge(lab.run(BOTH, 50.0), lab.bank(normalisation="shape"), model="paper")
    assert result.present == ("soft", "hard")
    assert source(result, "soft").rate_per_s is None
    assert any("log-uniform" in note for note in result.notes)


@both_models
@pytest.mark.parametrize("timed", [True, False])
def test_repeated_runs_add_up(lab, model, timed):
    runs = [lab.run(BOTH, s, live_time_s=s if timed else None) for s in (30.0, 300.0)]
    result = judge(runs, lab.bank(), model=model, shield="none")
    assert result.present == ("soft", "hard")
    for fit in result.fits:
        assert fit.expected.sum() == pytest.approx(fit.counts.sum(), rel=0.04)
    assert source(result, "hard").rate_per_s == (pytest.approx(1e6, rel=0.1) if timed else None)


@both_models
@pytest.mark.parametrize("normalisation", ["per_emitted", "shape"])
def test_recoil_and_time_of_flight_together_and_alone(lab, model, normalisation):
    accidentals = np.full(80, 20.0)
    tof = lab.spectrum(BOTH, 500.0, "tof", more=accidentals, accidentals=accidentals)
    run = Measurement(name="run", spectra=(lab.spectrum(BOTH, 500.0), tof))
    bank = lab.bank(("recoil", "tof"), normalisation=normalisation)
    result = judge(run, bank, model=model, shield="none", cross_checks=True)
    assert [check.present for check in result.kind_checks] == [("soft", "hard")] * 2
    assert result.fits[1].components["accidentals"].sum() == pytest.approx(1600, rel=0.15)
    assert sum("dispersion" in label for label in result.posterior) == 2


def test_a_source_with_recoils_but_no_flights_in_the_band(lab):
    bank = lab.bank(("recoil", "tof"))
    soft, flights, *hard = bank.templates
    slow = replace(flights, values=flights.values * (flights.edges[1:] < 3))
    run = Measurement(
        name="run",
        spectra=(lab.spectrum(BOTH, 500.0), lab.spectrum({"hard": BOTH["hard"]}, 500.0, "tof")),
    )
    result = judge(
        run, replace(bank, templates=(soft, slow, *hard)), shield="none", tof_band_mev=(5, 9)
    )
    assert result.present == ("soft", "hard")


@both_models
def test_a_measured_background_is_not_claimed(lab, model):
    background = (lab.spectrum({"hard": 1e5}, 300.0),)
    quiet = alone(lab.spectrum({"hard": 1e5}, 1000.0), background=background)
    result = judge(quiet, lab.bank(), model=model)
    assert result.verdict == "no_neutrons"
    assert "--background" not in result.next_step
    loud = alone(lab.spectrum({"hard": 1e5, "soft": 1e5}, 1000.0), background=background)
    result = judge(loud, lab.bank(), model=model)
    assert result.present == ("soft",)
    ratio = lab.per_neutron("soft").sum() / lab.per_neutron("hard").sum()
    assert result.signal_to_background == pytest.approx(ratio, rel=0.15)


@both_models
def test_acceptance_is_not_taken_for_a_source(lab, model):
    acceptance = 1 - 0.6 * np.exp(-np.arange(68) / 8)
    run = lab.run({"soft": 1e6}, 1000.0, acceptance=acceptance, usable_band=(0.1, 3.5))
    result = judge(run, lab.bank(), model=model, shield="none")
    assert result.present == ("soft",)
    assert source(result, "soft").rate_per_s == pytest.approx(1e6, rel=0.05)


@both_models
@pytest.mark.parametrize("empty_bank", [False, True])
def test_leaked_gammas_are_no_neutrons(lab, model, empty_bank):
    gammas = 3e3 * (lab.edges["recoil"][1:] < 1.1)
    stated = {"gamma_counts": gammas, "gamma_leakage": 4e-4 * gammas, "usable_band": (0.1, 3.5)}
    run = lab.run({}, 300.0, more=5e-4 * gammas + 0.05, **stated)
    result = judge(run, Bank(templates=()) if empty_bank else lab.bank(), model=model)
    assert (result.verdict, result.present) == ("no_neutrons", ())
    assert 3 < result.signal_counts_upper < 60
    assert result.next_step


@both_models
def test_counts_that_no_known_background_gives_are_neither_named_nor_denied(lab, model):
    gammas = 3e3 * (lab.edges["recoil"][1:] < 1.1)
    run = lab.run({}, 10.0, more=5e-4 * gammas, gamma_counts=gammas, usable_band=(0.1, 3.5))
    result = judge(run, lab.bank(), model=model)
    assert (result.verdict, result.present, result.one_of) == ("ambiguous", (), ())
    assert result.signal_counts_upper > result.fits[0].counts.sum()


def test_neutrons_with_an_empty_bank_ask_for_candidates(lab):
    with pytest.raises(MissingFactError, match=r"--bank.*--scintillator"):
        judge(lab.run(BOTH, 10.0), Bank(templates=()))


def test_twins_are_one_of(lab):
    soft = lab.bank().templates[0]
    bank = Bank(templates=(*lab.bank().templates, replace(soft, name="twin", family="twin")))
    result = judge(lab.run({"soft": 1e6}, 50.0), bank)
    assert (result.verdict, [set(g) for g in result.one_of]) == ("ambiguous", [{"soft", "twin"}])
    family = Bank(templates=(*lab.bank().templates, replace(soft, name="twin")))
    assert judge(lab.run({"soft": 1e6}, 50.0), family).present == ("soft",)


def test_a_large_bank_tries_three_at_once_and_says_so(lab):
    soft = lab.bank().templates[0]
    bank = Bank(templates=tuple(replace(soft, name=f"s{n}", family=f"s{n}") for n in range(7)))
    result = judge(lab.run({"soft": 1e6}, 1.0), bank, model="paper")
    assert len(result.models) == 7 + 21 + 35
    assert any("Up to 3 of the 7" in note for note in result.notes)


@both_models
def test_a_threshold_and_an_overflow_bin_are_not_fitted(lab, model):
    edges = np.linspace(0, 3, 301)
    spectrum = lab.spectrum({"hard": 1e6}, 2000.0, edges=edges)
    counts = np.rint(spectrum.counts / (1 + np.exp(-(edges[1:] - 0.3) / 0.025)))
    counts[-1] = 2e4
    result = judge(alone(replace(spectrum, counts=counts)), lab.bank(), model=model)
    assert result.present == ("hard",)
    assert 0.4 <= result.fits[0].edges[0] < 0.7 < result.fits[0].edges[-1] < 2.99


def test_a_model_that_cannot_give_the_counts_has_no_evidence(lab):
    soft, hard = lab.bank().templates
    bank = Bank(templates=(replace(soft, values=soft.values * (np.arange(68) < 30)), hard))
    result = judge(lab.run({"hard": 1e6}, 10.0), bank, model="paper")
    assert result.to_dict()["models"][-1]["log_evidence"] is None
    assert result.present == ("hard",)


@pytest.mark.parametrize(
    ("count", "value", "options", "cause"),
    [
        (-1.0, None, {}, "not negative"),
        (np.nan, None, {}, "finite"),
        (1e13, None, {}, "limit"),
        (5.0, 0.0, {}, "all zeros"),
        (5.0, np.inf, {}, "non-finite"),
        (5.0, np.arange(68) < 9, {"model": "paper"}, "every template is zero"),
        (5.0, None, {"band_mevee": (5, 6)}, "band is empty"),
        (5.0, None, {"band_mevee": (2, 1)}, "band is empty"),
        (5.0, None, {"shield": "cheese:5"}, "--shield"),
        (5.0, None, {"max_sources": 0}, "--max-sources"),
        (5.0, None, {"gain_tolerance": 5}, "--gain-tolerance"),
    ],
)
def test_bad_input_names_its_cause(lab, count, value, options, cause):
    spectrum, templates = lab.spectrum(BOTH, 10.0), lab.bank().templates
    spectrum.counts[40] = count
    if value is not None:
        templates = tuple(replace(t, values=t.values * value) for t in templates)
    with pytest.raises(NeutronidError, match=cause):
        judge(alone(spectrum), Bank(templates=templates), **options)


def test_the_papers_model_finds_neutrons_wherever_the_banks_bins_lie(lab):
    edges = lab.edges["recoil"] + 16
    bank = Bank(templates=tuple(replace(t, edges=edges) for t in lab.bank().templates))
    spectrum = replace(lab.spectrum({"soft": 1e6}, 10.0), edges=edges)
    assert judge(alone(spectrum), bank, model="paper").present == ("soft",)


def test_counts_that_may_be_cosmic_are_not_called_absent_and_ask_for_the_live_time(lab):
    gammas = np.full(68, 1500.0)
    doubtful = []
    for seconds in np.geomspace(0.8, 12, 10):
        run = lab.run(
            {"hard": 1e6}, seconds, live_time_s=None, gamma_counts=gammas, usable_band=(0.1, 3.5)
        )
        result = judge(run, lab.bank())
        if 0.5 < 1 - next(m.probability for m in result.models if not m.sources) < 0.95:
            doubtful.append(result)
    assert doubtful
    assert all("may be" in r.sentence and "--live-time-s" in r.next_step for r in doubtful)
