"""``psd train``, ``psd evaluate`` and ``--psd``, as users meet them."""

import json
from pathlib import Path

import numpy as np
import pytest

import neutronid
from studies._psd_runs import columns, simulated


@pytest.fixture
def refusal(command, tmp_path):
    def refuse(*arguments):
        outcome = command(*arguments, "-o", tmp_path / "out")
        assert outcome.status == 2 and not (tmp_path / "out").exists()
        return outcome.err

    return refuse


@pytest.fixture(scope="module")
def by_truth(mixed, scale, folder):
    return neutronid.psd_evaluate(mixed.path, detector=scale, output=folder / "evaluated")


def efficiencies(result, method):
    """At 1 % leakage, from 120 to 300 keVee."""
    (channel,) = result.channels
    first = list(channel.edges).index(0.12)
    return np.array(channel.methods[method].efficiencies[0.01][first : first + 2])


def test_training_writes_each_classifier_and_every_figure(trained, folder):
    assert {path.name for path in trained.written} == {
        "filter.json",
        "mlp.json",
        "svm.json",
        "report.html",
    }
    assert json.loads((folder / "trained/mlp.json").read_text())["provenance"]["epochs"] == 40
    page = (folder / "trained/report.html").read_text(encoding="utf-8")
    for title in ("ROC curves", "Confusion matrix", "Importance", "Rank correlations", "kSigma"):
        assert title in page
    for method in trained.channels[0].methods:
        assert method.roc.area > 0.99 and min(method.over_training) > 0.001
    assert "3 classifiers" in repr(trained)


def test_the_comparison_ranks_the_methods(by_truth, folder):
    filtered, bands, fixed = (
        efficiencies(by_truth, key)[0, 0] for key in ("filter", "bands", "fixed")
    )
    assert filtered > bands > fixed
    methods = by_truth.channels[0].methods
    assert methods["filter"].lowest_usable < methods["bands"].lowest_usable < 0.3
    gamma, neutron = by_truth.channels[0].pulses.means
    assert (
        gamma.sum() * 2 == pytest.approx(1, abs=0.02)
        and neutron[60:].sum() > 1.3 * gamma[60:].sum()
    )
    table = (folder / "evaluated/evaluation.csv").read_text().splitlines()
    assert sum(",svm," in line for line in table) == len(by_truth.channels[0].edges) - 1


def test_a_gamma_run_gives_the_efficiencies_that_the_truth_does(
    by_truth, mixed, gammas, scale, trained, folder
):
    stated = folder / "trained/mlp.json"
    result = neutronid.psd_evaluate(mixed.path, gamma_run=gammas.path, detector=scale, psd=stated)
    value, low, high = efficiencies(result, "filter").T
    assert np.all(np.abs(value - efficiencies(by_truth, "filter")[:, 0]) < high - low)
    assert 0.6 < efficiencies(result, "stated")[1, 0] < value[1]


def test_labels_are_read_alike_from_tables_and_columns(default, mixed, tmp_path):
    events, label = default.events, default.truth["label"]
    rows = np.flatnonzero(events["flags"] == 0)[:8000]
    words = np.where(label[rows] == 1, "Neutron", "gamma")
    words[::10] = ""
    lines = [
        f"{events['light_mevee'][r]},{events['psd'][r]},{w}"
        for r, w in zip(rows, words, strict=True)
    ]
    (tmp_path / "list.csv").write_text("\n".join(["light_mevee,psd,kind", *lines]))
    known = [f"{index};{label[row]}" for index, row in enumerate(rows) if index % 10]
    (tmp_path / "labels.csv").write_text("\n".join(["Event index;Label", *known[::-1]]))
    first, second = (
        neutronid.psd_evaluate(tmp_path / "list.csv", labels=labels).channels[0]
        for labels in ("kind", tmp_path / "labels.csv")
    )
    assert set(first.methods) == {"bands", "fixed"}
    assert first.events.sum() == pytest.approx(7200, rel=0.01)
    np.testing.assert_array_equal(
        *(each.methods["bands"].confusion.counts for each in (first, second))
    )


def test_true_labels_and_tuning_train_too(command, mixed, default, tmp_path):
    options = "--labels", mixed.truth_path, "--method", "filter"
    outcome = command("psd", "train", mixed.path, *options, "-o", tmp_path)
    assert outcome.status == 0 and "labelled by truth.parquet" in outcome.out
    neutronid.reduce(mixed.path, psd=tmp_path / "filter.json", output=tmp_path / "out")
    supervised, label_free = (
        np.mean((events["p_neutron"] >= 0.5) != default.truth["label"])
        for events in (columns(tmp_path / "out/events.parquet"), default.events)
    )
    assert supervised == pytest.approx(label_free, rel=0.06)

    tuned = neutronid.psd_train(mixed.path, method="svm", tune=True, events=(0, 4000))
    trials = tuned.channels[0].methods[0].trials
    (chosen,) = (trial for trial in trials if trial.is_chosen)
    assert len(trials) == 3 and chosen.area > max(trial.area for trial in trials) - 0.0025


def test_time_of_flight_tags_judge_the_methods(tmp_path):
    detector = Path(__file__).parents[2] / "examples/start-stop.toml"
    settings = {"only_coincidences": True, "events": 20_000, "waveforms": False}
    run = neutronid.simulate("Am-Be", output=tmp_path / "run", detector=detector, **settings)
    (channel,) = neutronid.psd_evaluate(run.path, labels="tof", detector=detector).channels
    assert channel.methods["bands"].confusion.accuracy.value > 0.85


def test_each_obstacle_is_named(refusal, mixed, trained, folder, tmp_path):
    assert "too few events" in refusal("psd", "train", mixed.path, "--events", "0:20")
    assert "too few events" in refusal("psd", "train", mixed.path, "--events", "0:220")

    noise = np.random.default_rng(0).normal(8000, 3, (500, 200)).astype(np.uint16)
    np.save(tmp_path / "noise.npy", noise)
    assert "only noise" in refusal("psd", "train", tmp_path / "noise.npy", "--sample-ns", 2)

    stated = "--psd", folder / "trained/mlp.json"
    short = simulated(tmp_path / "short", "Am-Be", samples=100, events=2000).path
    assert "too short for the gates" in refusal("reduce", short, *stated)
    slower = simulated(tmp_path / "slower", "Am-Be", 4.0, events=2000).path
    assert "sample period of 2 ns, but the run has 4 ns" in refusal("reduce", slower, *stated)

    assert "--psd takes" in refusal("reduce", short, "--psd", "magic")
    assert "not a classifier" in refusal("reduce", short, "--psd", tmp_path / "noise.npy")
    assert "--layers" in refusal("psd", "train", short, "--layers", "7,0")
    assert "--gamma-run" in refusal("psd", "evaluate", tmp_path / "noise.npy")
    (tmp_path / "labels.csv").write_text("label\n1\n0\n")
    assert "2 labels for 2,000" in refusal(
        "psd", "evaluate", short, "--labels", tmp_path / "labels.csv"
    )


@pytest.mark.parametrize("tail_ns", [260, 290])
def test_gates_that_cannot_discriminate_give_no_spectrum(folder, gammas, tail_ns):
    sources = {"Na-22": 1e6, "Cf-252": 5e4}
    run = simulated(folder / f"faint{tail_ns}", sources, scintillator="EJ-276", events=5000)
    result = neutronid.reduce(
        run.path, calibration={"Na-22": gammas.path}, gates_ns=(-12, tail_ns, 300)
    )
    assert result.measurement.spectra == ()
    assert any("check the energy scale and the gates" in text for text in result.warnings)
