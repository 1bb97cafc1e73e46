import numpy as np
import pytest
from scipy.stats import poisson

import neutronid
from neutronid.banks.measured import template_from_measurement
from neutronid.core.spectra import Measurement, Spectrum
from neutronid.formats.stored.banks import write_bank
from neutronid.report.sections.bank import fit_to_own_run


@pytest.fixture
def bank_file(bank, tmp_path):
    write_bank(tmp_path / "bank.json", bank)
    return tmp_path / "bank.json"


@pytest.mark.parametrize(("output", "page"), [("look.html", "look.html"), ("out", "out/bank.html")])
def test_the_command_lists_the_templates_and_draws_each(command, bank_file, output, page):
    outcome = command("bank", "show", bank_file, "-o", bank_file.parent / output)
    assert outcome.status == 0
    assert outcome.out.startswith("2 candidate sources")
    html = (bank_file.parent / page).read_text(encoding="utf-8")
    assert html.count("<img") == 3
    assert "splines" in html
    assert "3 variants" in html


def test_the_page_never_replaces_the_bank(command, bank_file):
    outcome = command("bank", "show", bank_file, "-o", bank_file)
    assert outcome.status == 2
    assert ".html" in outcome.err
    assert len(neutronid.bank_show(bank_file).templates) == 2


def test_a_missing_bank_is_named(command, tmp_path):
    outcome = command("bank", "show", tmp_path / "absent.json")
    assert outcome.status == 2
    assert "absent.json" in outcome.err


@pytest.mark.parametrize("peak", [30, 1e7])
def test_the_interval_holds_99_per_cent_of_fresh_runs(peak):
    edges, acceptance, leakage = np.linspace(0.2, 10.2, 201), np.full(200, 0.7), np.full(200, 2.0)
    truth = peak * np.exp(-edges[1:] / 4) + leakage
    spectrum = Spectrum(
        edges=edges,
        counts=np.random.default_rng(7).poisson(truth).astype(float),
        acceptance=acceptance,
        accidentals=leakage,
        live_time_s=10.0,
    )
    run = Measurement(name="run", spectra=(spectrum,))
    (template,) = template_from_measurement(run, "source", emission_rate_per_s=1e6)
    fit = fit_to_own_run(template)
    assert (
        0.985 < np.mean(poisson.cdf(fit.upper, truth) - poisson.cdf(fit.lower - 1, truth)) < 0.997
    )
