"""The MLP and the SVM beside scikit-learn's, on one core and the same simulated EJ-276 pulses.

Both are trained on 40,000 events, once with kSigma labels and once with true ones, which overlap
more. scikit-learn gets the variables already scaled, and ours scale them within the time.
"""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import neutronid
from neutronid.psd.classifiers.ksigma import fit_cubics, k_sigma_labels
from neutronid.psd.classifiers.scaling import fit_scaling, standardised
from neutronid.pulses.measuring import PulseMeter
from studies._psd_runs import reduced, simulated

EVENTS = 40_000


def timed(work, repeats=1):
    """The least CPU time, and the result."""
    times_s = []
    for _ in range(repeats):
        started = time.process_time()
        result = work()
        times_s.append(time.process_time() - started)
    return min(times_s), result


def examples():
    """Variables, and labels of both kinds with -1 for none."""
    with tempfile.TemporaryDirectory() as scratch:
        run = reduced(
            simulated(Path(scratch) / "run", "Am-Be", scintillator="EJ-276", events=120_000)
        )
        meter = PulseMeter.of(run.channel, run.result.detector.sample_ns)
        good = run.events["flags"] == 0
        variables = meter.profiles(run.waveforms(), (), meter.windows_ns).variables[good]
    charge, psd = run.events["charge"][good], run.events["psd"][good]
    gamma, neutron = k_sigma_labels(fit_cubics(run.channel.bands, charge), charge, psd)
    k_sigma = np.where(gamma + neutron, neutron, -1).astype(int)
    return variables, {"kSigma": k_sigma, "true": run.truth["label"][good]}


def race(name, ours, theirs, train_x, train_y, test_x, test_y, targets):
    scaling = fit_scaling(train_x)
    their_train, their_test = (standardised(scaling, x).T.copy() for x in (train_x, test_x))
    fit_s = timed(lambda: ours.fit(train_x, train_y))[0]
    their_fit_s = timed(lambda: theirs.fit(their_train, train_y))[0]
    predict_s, called = timed(lambda: ours.predict(test_x), 20)
    repeats = 1 if isinstance(theirs, SVC) else 20
    their_predict_s, their_called = timed(lambda: theirs.predict(their_test), repeats)
    print(
        f"  {name}: trains in {fit_s:.2f} s against {their_fit_s:.2f} s "
        f"({their_fit_s / fit_s:.1f}x); predicts {EVENTS / predict_s:,.0f} events/s against "
        f"{EVENTS / their_predict_s:,.0f} ({their_predict_s / predict_s:,.1f}x)\n"
        f"       agrees on {np.mean(called == their_called):.2%}; right on "
        f"{np.mean(called == test_y):.2%} against {np.mean(their_called == test_y):.2%} "
        f"(target: {targets})",
        flush=True,
    )


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    variables, labels = examples()
    test = variables[-EVENTS:], labels["true"][-EVENTS:]
    neutronid.BayesianMLP(epochs=4).fit(variables[:100], labels["true"][:100])  # Loads SciPy.
    with threadpool_limits(1):
        for kind, label in labels.items():
            rows = np.flatnonzero(label >= 0)[:EVENTS]
            data = variables[rows], label[rows], *test
            print(f"{len(rows):,} events with {kind} labels")
            network = MLPClassifier((7, 7, 5), activation="tanh", random_state=0)
            race("MLP", neutronid.BayesianMLP(), network, *data, "2x and 2x")
            machine = SVC(gamma=0.25, cache_size=1000)
            race("SVM", neutronid.GaussianSVM(), machine, *data, "predicts 1,000x, agrees on 99.5%")


if __name__ == "__main__":
    main()
