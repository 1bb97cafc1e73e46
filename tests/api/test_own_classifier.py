"""A classifier of one's own, written with public names alone."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import neutronid


class Fisher:
    """Fisher's linear discriminant, with a cut that passes a stated share of the neutrons."""

    def __init__(self, share=0.98):
        self.share = share

    def fit(self, features, is_neutron):
        gammas, neutrons = features[is_neutron == 0], features[is_neutron == 1]
        scatter = np.cov(gammas.T) + np.cov(neutrons.T)
        self.axis_ = np.linalg.solve(scatter, neutrons.mean(axis=0) - gammas.mean(axis=0))
        self.cut_ = np.quantile(neutrons @ self.axis_, 1 - self.share)
        return self

    def predict_proba(self, features):
        neutron = (1 + np.tanh(features @ self.axis_ - self.cut_)) / 2
        return np.column_stack([1 - neutron, neutron])


class Lossy(Fisher):
    """It also drops about half of the neutrons of every size, by a digit of their mean time."""

    def predict_proba(self, features):
        neutron = super().predict_proba(features)[:, 1] * (features[:, 1] * 1e3 % 1 < 0.5)
        return np.column_stack([1 - neutron, neutron])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    for name, source in (("run", "Cf-252=2e5"), ("na22", "Na-22")):
        neutronid.simulate(source, output=folder / name, events=40_000, scintillator="EJ-309")
    return folder


@pytest.fixture(scope="module")
def scale(folder):
    return neutronid.calibrate({"Na-22": folder / "na22"})


@pytest.fixture(scope="module")
def usual(folder, scale):
    return neutronid.reduce(folder / "run", detector=scale)


def recoil(reduction):
    return reduction.measurement.spectra[0]


def corrected(reduction, other, above_mevee=0):
    """The neutrons before any cut, in the usable band of the other reduction."""
    spectrum, (low, high) = recoil(reduction), recoil(other).usable_band
    bins = (spectrum.edges[:-1] >= max(low, above_mevee)) & (spectrum.edges[1:] <= high)
    return ((spectrum.counts - spectrum.gamma_leakage)[bins] / spectrum.acceptance[bins]).sum()


@pytest.mark.parametrize(
    "classifier",
    [
        Fisher(),
        make_pipeline(StandardScaler(), LogisticRegression()),
        RandomForestClassifier(5, max_depth=6, random_state=0),
        neutronid.GaussianSVM(),
    ],
    ids=lambda each: type(each).__name__,
)
def test_an_unfitted_classifier_is_trained_on_the_run(folder, scale, usual, classifier):
    before = set(vars(classifier))
    own = neutronid.reduce(folder / "run", detector=scale, psd=classifier)
    assert set(vars(classifier)) == before
    assert not np.array_equal(recoil(own).counts, recoil(usual).counts)
    assert corrected(own, own) == pytest.approx(corrected(usual, own), rel=0.02)


@pytest.mark.parametrize("strict", [Lossy(share=0.999), Fisher(share=0.5)], ids=["flat", "steep"])
def test_a_strict_cut_has_its_own_acceptance(folder, scale, usual, strict):
    own = neutronid.reduce(folder / "run", detector=scale, psd=strict)
    kept, every = ((recoil(r).counts - recoil(r).gamma_leakage).sum() for r in (own, usual))
    assert kept < 0.6 * every
    for above_mevee in (0, 0.6):
        expected = corrected(usual, own, above_mevee)
        assert corrected(own, own, above_mevee) == pytest.approx(expected, rel=0.04)


def test_a_strict_cut_changes_neither_the_verdict_nor_the_rate(folder, scale):
    strict = Lossy(share=0.999)
    setup = {"detector": scale, "scintillator": "EJ-309", "cell_mm": (51, 51), "distance_cm": 100}
    setup |= {"shield": "none", "cross_checks": False}
    found, expected = (
        neutronid.identify(folder / "run", psd=psd, **setup) for psd in (strict, None)
    )
    assert found.present == expected.present != ()
    rates = [
        next(s for s in r.sources if s.name in r.present).rate_per_s for r in (found, expected)
    ]
    assert rates[0] == pytest.approx(rates[1], rel=0.1)


def test_a_cut_that_passes_the_gammas_gives_no_spectrum(folder, scale):
    class Loose(Fisher):
        def predict_proba(self, features):
            neutron = (features[:, 1] * 1e3 % 1 < 0.9) | (features @ self.axis_ > self.cut_)
            return np.column_stack([~neutron, neutron]).astype(float)

    loose = neutronid.reduce(folder / "run", detector=scale, psd=Loose(share=1))
    assert not loose.measurement.spectra


def test_a_fitted_classifier_is_used_as_it_is_and_stored_without_itself(folder, scale, tmp_path):
    run = folder / "run"
    features = neutronid.psd_features(run, detector=scale, labels=run / "truth.parquet")
    fitted = Lossy(share=0.8).fit(features.values, features.is_neutron)
    first = neutronid.reduce(run, detector=scale, psd=fitted, output=tmp_path, report=True)
    stored = pq.read_table(tmp_path / "events.parquet")["p_neutron"].to_numpy()
    expected = fitted.predict_proba(features.values)[:, 1]
    np.testing.assert_allclose(stored[features.event_index], expected, atol=1e-4)

    reopened = neutronid.reduce(tmp_path / "events.parquet")
    np.testing.assert_array_equal(recoil(reopened).counts, recoil(first).counts)
    np.testing.assert_array_equal(recoil(reopened).acceptance, recoil(first).acceptance)
    assert "classifier" not in (tmp_path / "detector.toml").read_text()
    with pytest.raises(neutronid.NeutronidError, match="Lossy, which no file can hold"):
        neutronid.reduce(run, detector=reopened)

    # It now gives other probabilities, but makes the same cut and has the same acceptance.
    fitted.axis_, fitted.cut_ = 2 * fitted.axis_, 2 * fitted.cut_
    assert neutronid.reduce(run, detector=scale, psd=fitted, output=tmp_path).reused_events == 0


def test_a_run_without_neutrons_needs_the_acceptance_from_another(folder, scale):
    features = neutronid.psd_features(folder / "run", detector=scale)
    fitted = Lossy().fit(features.values, features.is_neutron)
    with pytest.raises(neutronid.NeutronidError, match="acceptance of the Lossy"):
        neutronid.reduce(folder / "na22", detector=scale, psd=fitted)
    mixed = neutronid.reduce(folder / "run", detector=scale, psd=fitted)
    gammas = neutronid.reduce(folder / "na22", detector=mixed)
    assert np.median(recoil(gammas).acceptance[5:20]) == pytest.approx(0.5, abs=0.07)


def test_it_is_compared_with_the_built_in_methods(folder, scale):
    result = neutronid.psd_evaluate(folder / "run", detector=scale, psd=Lossy(), events=(0, 8000))
    methods = result.channels[0].methods
    assert methods["stated"].name == "given Lossy"
    assert methods["stated"].errors[-1].value > 0.1 > methods["filter"].errors[-1].value


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (StandardScaler(), "fit and predict_proba"),
        (LogisticRegression().fit(np.eye(2), [0, 1]), "fitted to 2 features"),
        (LogisticRegression().fit(np.eye(3), [0, 1, 2]), "two probabilities"),
    ],
)
def test_what_cannot_classify_pulses_is_refused(folder, scale, wrong, message):
    with pytest.raises(neutronid.NeutronidError, match=message):
        neutronid.reduce(folder / "run", detector=scale, psd=wrong, events=(0, 5000))
