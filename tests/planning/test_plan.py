import json

import numpy as np
import pytest

import neutronid
from neutronid.core.options.fit import FitOptions
from neutronid.formats.spectra.csv_file import write_spectrum
from neutronid.formats.stored.banks import write_bank
from neutronid.inference.claims import claim
from neutronid.inference.submodels.comparison import QUICK
from neutronid.inference.weighing import compute_evidences
from neutronid.model.forward import build_forward
from neutronid.planning.result import EXPONENTS

RATES = {"soft": 2e5, "hard": 1e5}


@pytest.mark.parametrize(("model", "trials"), [("paper", 400), ("tolerant", 200)])
def test_the_promised_time_works_and_much_less_does_not(lab, model, trials):
    fit = {"model": model, "shield": "none"}
    plan = neutronid.plan(
        bank=lab.bank(), source=RATES, ratios=(), success=0.8, most_events=1e4, **fit
    )
    options = FitOptions(**fit)

    def success(seconds, runs):
        forwards = (
            build_forward([lab.run(RATES, seconds)], lab.bank(), options) for _ in range(runs)
        )
        return np.mean(
            [len(claim(compute_evidences(f, options, QUICK)).present) == 2 for f in forwards]
        )

    assert success(plan.seconds_needed / 2, 50) < 0.6
    standard_error = np.sqrt(0.8 * 0.2 / trials)
    assert success(plan.seconds_needed, trials) == pytest.approx(0.8, abs=3 * standard_error)
    assert plan.sentence.startswith("Count for ")


def test_curves_obey_the_papers_bounds_whatever_the_threads(lab):
    settings = {"model": "paper", "points": 5, "replicates": 10, "source": RATES, "ratios": (30,)}
    one, two = (neutronid.plan(bank=lab.bank(), threads=n, **settings) for n in (1, 2))
    assert one.to_dict() == two.to_dict()
    main, faint = one.curves
    weights = 2.0 ** np.array(EXPONENTS)
    assert main.information_bits[:, -1] == pytest.approx(-np.log2(weights / (weights + 2)))
    assert np.all(np.diff(main.probability[:, 1]) > 0)
    assert faint.events_needed > main.events_needed


def test_the_command_resamples_a_spectrum_and_writes_a_page(lab, command, tmp_path):
    spectrum, bank, out = lab.spectrum(RATES, 500.0), tmp_path / "bank.csv", tmp_path / "out"
    write_spectrum(tmp_path / "run.csv", spectrum, {})
    write_bank(bank, lab.bank())
    arguments = "--model", "paper", "--replicates", 20, "--json", "-o", out
    outcome = command("plan", tmp_path / "run.csv", "--bank", bank, *arguments)
    result = json.loads(outcome.out)
    assert result["truth"] == ["soft", "hard"]
    assert result["curves"][0]["events"][-1] == spectrum.counts.sum()
    assert result["seconds_needed"] == pytest.approx(
        500 * result["events_needed"] / spectrum.counts.sum()
    )
    assert result == json.loads((out / "plan.json").read_text())
    assert result["sentence"] in (out / "plan.html").read_text(encoding="utf-8")


def test_a_mixture_out_of_reach_still_gets_advice(lab):
    plan = neutronid.plan(bank=lab.bank(normalisation="shape"), most_events=300, replicates=20)
    assert plan.events_needed is None
    assert "Even 300 events" in plan.sentence
    assert "to find soft, and nothing else" in plan.sentence


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"source": "plutonium"}, "soft, hard"),
        ({"source": "soft=lots"}, "NAME=RATE"),
        ({"source": "soft=-1"}, "`source`"),
        ({"source": ["soft", "soft"]}, "twice"),
        ({"success": 95}, "`success`"),
        ({"replicates": 10**9}, "`replicates`"),
        ({"max_sources": 1}, "`max_sources` 2"),
        ({"bank": ()}, "`bank`"),
    ],
)
def test_bad_plans_name_their_cause(lab, options, cause):
    with pytest.raises(neutronid.NeutronidError, match=cause):
        neutronid.plan(**{"bank": lab.bank()} | options)
