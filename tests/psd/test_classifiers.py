"""The variables, the network, the machine and the metrics, against independent references."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import neutronid
from neutronid.core.errors import InputError
from neutronid.psd.classifiers.ksigma import k_sigma_labels
from neutronid.psd.classifiers.network import importances
from neutronid.psd.classifiers.scaling import fit_scaling, standardised
from neutronid.psd.evaluation import metrics
from neutronid.psd.results import CubicBands
from neutronid.pulses.measuring import PulseMeter


def blobs(events, seed=0):
    """Two Gaussians whose log odds are 2 x, with two variables that say nothing."""
    rng = np.random.default_rng(seed)
    label = rng.integers(2, size=events)
    table = rng.normal(size=(events, 3))
    table[:, 0] += 2 * label - 1
    return table, label


def test_the_variables_are_those_of_the_equations(default):
    batch = default.waveforms()[0].select(slice(400))
    meter = PulseMeter.of(default.channel, 2.0)
    profiles = meter.profiles([batch], (), meter.windows_ns)
    rows = np.flatnonzero((profiles.flags == 0) & (profiles.charge > 8000))
    assert len(rows) > 20 and meter.windows_ns == (6, 16, 46, 188)
    for row in rows:
        codes = batch.samples[row].astype(float)
        fine_ns = np.arange(-12, 188, 0.02)
        at = (fine_ns + profiles.edge_time_ns[row]) / 2
        charge = codes[: meter.layout.baseline_samples].mean() - codes[at.round().astype(int)]
        inner = (fine_ns > 16) & (fine_ns < 46)
        centred = fine_ns - np.average(fine_ns, weights=charge)
        second, fourth = (np.average(centred**power, weights=charge) for power in (2, 4))
        expected = (
            charge[fine_ns < 6].sum() / charge.sum(),
            np.average(fine_ns[inner], weights=charge[inner]),
            (fourth - 3 * second**2) / second,
        )
        assert profiles.variables[row] == pytest.approx(expected, rel=0.02)


def test_an_event_far_from_both_bands_gets_no_k_sigma_label():
    coefficients = np.zeros((2, 2, 4))
    coefficients[..., -1] = [[0.1, 0.01], [0.3, 0.02]]
    cubics = CubicBands(coefficients=coefficients, size_range=(1, 10))
    labels = k_sigma_labels(cubics, np.full(3, 5.0), np.array([0.12, 0.2, 0.25]))
    assert labels.tolist() == [[1, 0, 0], [0, 0, 1]]


def test_the_network_finds_the_true_odds_and_knows_how_well():
    probe = np.column_stack([np.linspace(-1, 1, 21), np.zeros((21, 2))])
    spreads = []
    for events in (500, 20_000):
        network = neutronid.BayesianMLP(epochs=60).fit(*blobs(events))
        spreads.append(network.decision_std(probe))
        assert np.all(
            np.abs(network.decision_function(probe) - 2 * probe[:, 0]) < 3.5 * spreads[-1]
        )
    assert np.all(spreads[1] < 0.6 * spreads[0]) and spreads[1].max() < 0.2


def test_the_variable_that_matters_ranks_first():
    network = neutronid.BayesianMLP().fit(*blobs(2000)).network_
    assert importances(network, np.array(network.scaling.spread)).argmax() == 0


def test_the_weight_prior_keeps_a_network_from_learning_noise():
    table, label = blobs(300)
    network = neutronid.BayesianMLP().fit(table[:, 1:], label)
    assert np.abs(network.predict_proba(table[:, 1:])[:, 1] - 0.5).max() < 0.2


def test_the_response_is_that_of_the_stored_layers():
    table, label = blobs(700)
    model = neutronid.BayesianMLP(epochs=20).fit(table, label)
    values = standardised(model.network_.scaling, table).astype(float)
    for layer in map(np.array, model.network_.layers):
        summed = layer[:, :-1] @ values + layer[:, -1:]
        values = np.tanh(summed)
    np.testing.assert_allclose(model.decision_function(table), summed[0], atol=2e-3)


@pytest.mark.parametrize(("gamma", "columns"), [(0.25, 3), (1.0, 3), (0.25, 2)])
def test_the_machine_agrees_with_libsvm(gamma, columns):
    (table, label), (unseen, _) = blobs(4000), blobs(4000, seed=1)
    table, unseen = table[:, :columns], unseen[:, :columns]
    scaling = fit_scaling(table)
    theirs = SVC(gamma=gamma).fit(standardised(scaling, table).T, label)
    ours = neutronid.GaussianSVM(gamma=gamma).fit(table, label)
    assert np.mean(ours.predict(unseen) == theirs.predict(standardised(scaling, unseen).T)) > 0.995


@pytest.mark.parametrize("name", ["BayesianMLP", "GaussianSVM"])
def test_scikit_learn_accepts_them(name):
    estimator = getattr(neutronid, name)()
    if name == "BayesianMLP":
        estimator.set_params(layers=(3,), epochs=12)
    # As for scikit-learn's own SVC, a weight is not the same as repeating a row.
    unlike_repeats = {"check_sample_weight_equivalence_on_dense_data": "scaling ignores weights"}
    check_estimator(estimator, on_skip=None, expected_failed_checks=unlike_repeats)


def test_metrics_are_those_of_scikit_learn_with_gamma_positive():
    table, label = blobs(3000)
    score, weights = table[:, 0].round(1), np.array([1.0 - label, label])
    assert metrics.roc(score, weights).area == pytest.approx(reference.roc_auc_score(label, score))
    called = score > 0.3
    found, is_gamma = metrics.confusion(called, weights), label == 0
    assert np.array_equal(found.counts, reference.confusion_matrix(label, called))
    assert found.accuracy.value == pytest.approx(reference.accuracy_score(label, called))
    assert found.precision.value == pytest.approx(reference.precision_score(is_gamma, ~called))
    assert found.f1.value == pytest.approx(reference.f1_score(is_gamma, ~called))
    assert found.type_one.value == pytest.approx(1 - reference.recall_score(label, called))
    assert found.specificity.value == pytest.approx(1 - found.type_one.value)
    assert found.type_two.value == pytest.approx(1 - found.recall.value)
    wilson = stats.binomtest(int(found.counts[0, 0]), is_gamma.sum()).proportion_ci(method="wilson")
    assert found.recall[1:] == pytest.approx(tuple(wilson), abs=1e-4)
    halves = np.array([np.arange(3000) % 2, 1 - np.arange(3000) % 2], float)
    expected = stats.ks_2samp(table[::2, 0], table[1::2, 0]).pvalue
    assert metrics.same_distribution(table[:, 0], halves) == pytest.approx(expected, abs=0.02)


def test_negative_weights_subtract_accidentals_and_the_intervals_cover():
    true, covered = stats.norm.sf(stats.norm.isf(0.01) - 3), 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        score = np.concatenate(
            [rng.normal(0, 1, 3000), rng.normal(3, 1, 1000), rng.normal(0, 1, 2500)]
        )
        weights = np.repeat([[1, 0, 0, 0], [0, 1, 1, -0.25]], [3000, 1000, 500, 2000], axis=1)
        found = metrics.efficiency_at(0.01, score, weights)
        covered += found.low <= true <= found.high
    assert covered >= 90
    assert metrics.figure_of_merit(score, weights) == pytest.approx(3 / 4.71, rel=0.1)
    grid = np.linspace(-1, 4, 501)
    signal, background = stats.norm.sf(grid - 3), stats.norm.sf(grid)
    best = np.max(signal * np.sqrt(1000 / (signal + background)))
    assert metrics.roc(score, weights).significance == pytest.approx(best, rel=0.03)


def test_labels_may_come_in_any_order():
    labels = neutronid.Labels(event_index=[7, 2, 5], neutron=[1, 0, 0], gamma=[0, 1, 2], origin="")
    neutron, gamma = labels.weights_of(np.array([2, 3, 5, 7]))
    assert (neutron.tolist(), gamma.tolist()) == ([0, 0, 0, 1], [1, 0, 2, 0])


@pytest.mark.parametrize(
    ("index", "neutron"), [([1, 1], [1, 0]), ([1, 2], [1]), ([1, 2], [1, np.nan])]
)
def test_labels_that_do_not_fit_together_are_refused(index, neutron):
    with pytest.raises(InputError, match="event_index"):
        neutronid.Labels(event_index=index, neutron=neutron, gamma=[0, 1], origin="")
