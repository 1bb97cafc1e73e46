"""`unfold` beside GRAVEL and MLEM on Geant4 spectra, on measured data, and on Geant4 scenes.

The peers get the same response and bins, start from a flat spectrum, and stop at a chi-square of 1
for each filled bin. The error is the sum over 0.5 MeV groups of |found - true|, over the true sum.
"""

import argparse
import time
from itertools import product

import numpy as np

import neutronid
from neutronid.core.binning import centres, rebinned
from neutronid.core.detector.light import LightCurve
from neutronid.core.options.fit import FitOptions
from neutronid.formats.stored.detector import read_detector
from neutronid.inference.unfolding.unfold import response_of
from neutronid.physics.shields import COARSE_EDGES_MEV
from studies import _geant4, _scenes, measured_spectra
from studies.reference import DATA, SEED

EDGES_MEV, EDGES_MEVEE = np.arange(1, 16.1, 0.5), np.arange(0.1, 12, 0.02)
FACE_CM2, GAIN_ERROR, MOST_ITERATIONS = 20.43, 0.03, 2000
COUNTS_PER_S, EFFICIENCY_ERROR = 500, 0.06
SOURCES = {
    "fission": ("spectrum_cf252_maxwell.csv", "probability"),
    "Am-Be": ("spectrum_ambe_iso8529.csv", "probability"),
    "oxide": ("spectra_alphan_measured_templates.csv", "puo2_wg"),
    "line": None,
}


def rows_of(name):
    return [row for row in (DATA / "reference" / name).read_text().splitlines() if row[0] != "#"]


def standard(source):
    name, column = SOURCES[source]
    table = np.genfromtxt(rows_of(name), delimiter=",", names=True)
    return np.append(0, table["E_hi_MeV"]), table[column] / table[column].sum()


def dose_psv(edges_mev, neutrons):
    energy, dose = np.log(np.loadtxt(rows_of("dose_h10_icrp74.csv")[1:], delimiter=",").T)
    return neutrons @ np.exp(np.interp(np.log(centres(edges_mev)), energy, dose))


def above(edges_mev, weights, low_mev):
    fine = np.linspace(low_mev, 20, 1000)
    return fine, rebinned(weights, edges_mev, fine)


def mean_above(edges_mev, weights, low_mev):
    fine, weights = above(edges_mev, weights, low_mev)
    return np.average(centres(fine), weights=weights)


def simulated(source, events, detector, random):
    """A spectrum, and its true groups with their fluence rates."""
    if source == "line":
        # A row of the matrix is a line 0.1 MeV wide.
        low = random.integers(20, 148) / 10
        edges_mev, weights = np.array([0, low, low + 0.1]), np.array([0, 1.0])
    else:
        edges_mev, weights = standard(source)
    tabulated = {"fission": "cf252", "Am-Be": "ambe"}.get(source)
    ideal = _geant4.ideal(tabulated) if tabulated else _geant4.folded(edges_mev, weights)
    shape = np.maximum(_geant4.seen(*ideal, EDGES_MEVEE, detector), 0)
    counts = random.poisson(events * shape / shape.sum()).astype(float)
    spectrum = neutronid.Spectrum(
        edges=EDGES_MEVEE, counts=counts, live_time_s=events / COUNTS_PER_S
    )
    return spectrum, edges_mev, weights * COUNTS_PER_S / shape.sum() / FACE_CM2


def mlem(matrix, counts, neutrons, expected):
    """Shepp and Vardi, IEEE Trans. Med. Imaging 1 (1982) 113."""
    return neutrons * (matrix @ (counts / expected)) / matrix.sum(axis=1)


def gravel(matrix, counts, neutrons, expected):
    """Matzke, PTB-N-19 (1994). With Poisson errors a bin's weight is its counts."""
    weights = counts / expected
    steps = matrix @ (weights * np.log(np.maximum(counts, 1) / expected))
    return neutrons * np.exp(steps / np.maximum(matrix @ weights, 1e-300))


def iterated(step, matrix, counts):
    is_seen = matrix.sum(axis=1) > 1e-3 * matrix.sum(axis=1).max()
    matrix, neutrons = matrix[is_seen], np.diff(COARSE_EDGES_MEV)[is_seen]
    neutrons = neutrons * counts.sum() / (neutrons @ matrix).sum()
    for _ in range(MOST_ITERATIONS):
        expected = neutrons @ matrix + 1e-9
        if np.sum((counts - expected) ** 2 / np.maximum(expected, 1)) <= np.count_nonzero(counts):
            break
        neutrons = step(matrix, counts, neutrons, expected)
    whole = np.zeros(len(is_seen))
    whole[is_seen] = neutrons
    return rebinned(whole, COARSE_EDGES_MEV, EDGES_MEV)


def misread(edges_mev, neutrons, gain):
    """The true spectrum on a wrong energy scale, which is what a perfect unfolding would give."""
    light, energy = _geant4.LIGHT_CURVES["Tomanin"], np.linspace(0, 40, 4001)
    moved_mev = np.interp(gain * np.interp(edges_mev, energy, light), light, energy)
    return rebinned(neutrons, moved_mev, EDGES_MEV)


def timed(function, *arguments, **keywords):
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def groups_of(result):
    """The fit range is chosen from the counts, and may start too high for the first groups."""
    return EDGES_MEV[result.threshold_mev <= EDGES_MEV]


def covered(result, edges_mev, neutrons):
    """Of the groups with 1 % of the truth, those covered and all; then whether each total is."""
    reported_mev = groups_of(result)
    truth = rebinned(neutrons, edges_mev, reported_mev)
    _, lower, upper = result.fluence_rates(reported_mev)
    fine, seen = above(edges_mev, neutrons, result.threshold_mev)
    totals = (
        (mean_above(edges_mev, neutrons, result.threshold_mev), result.mean_energy_interval_mev),
        (seen.sum(), result.fluence_rate_interval_per_cm2_s),
        (3600e-6 * dose_psv(fine, seen), result.dose_rate_interval_usv_per_h),
    )
    groups = ((lower <= truth) & (truth <= upper))[truth > 0.01 * truth.sum()]
    return [groups.sum(), len(groups), *(low <= value <= high for value, (low, high) in totals)]


def print_coverage(label, hits):
    shares = "groups {:.0%}, mean energy {:.0%}, fluence {:.0%}, dose {:.0%}"
    held, groups, *totals = np.mean(hits, axis=0)
    print(f"{label}: {shares.format(held / groups, *totals)}")


def beside_peers(runs, random):
    bank = neutronid.bank_build("EJ-309")
    print(f"Simulated, with {GAIN_ERROR:.0%} of gain error; {runs} runs a row (at 1,000, x 5)")
    print(f"{'':18}{'unfold':>8}{'MLEM':>8}{'GRAVEL':>8}{'perfect':>8}{'ratio':>8}{'covered':>9}")
    ratios, seconds, hits = {}, [], []
    for events, source in product((1e3, 1e4, 1e5, 1e6), SOURCES):
        # With few counts the peers' errors have long tails, and their mean settles slowly.
        errors, count = [], runs * (5 if events == 1e3 else 1)
        for _ in range(count):
            detector = _geant4.Detector(gain=np.exp(GAIN_ERROR * random.standard_normal()))
            spectrum, edges_mev, neutrons = simulated(source, events, detector, random)
            result, own_s = timed(neutronid.unfold, spectrum, bank=bank)
            run = neutronid.Measurement(name=source, spectra=(spectrum,))
            response = response_of([run], bank, FitOptions(), None)
            peers = [
                timed(iterated, step, response.matrix, response.observables[0].counts)
                for step in (mlem, gravel)
            ]
            found = [
                *(each / spectrum.live_time_s for each, _ in peers),
                misread(edges_mev, neutrons, detector.gain),
            ]
            own = result.fluence_rates(groups_of(result)).value
            truth = rebinned(neutrons, edges_mev, groups_of(result))
            found = np.vstack([own, np.array(found)[:, -len(own) :]])
            errors.append(np.abs(found - truth).sum(axis=1) / truth.sum())
            seconds.append([own_s, *(each for _, each in peers)])
            hits.append(covered(result, edges_mev, neutrons))
        own, *others, perfect = np.mean(errors, axis=0)
        ratios.setdefault(events > 1e3, []).append(own / min(others))
        cells = "".join(f"{each:8.3f}" for each in (own, *others, perfect))
        share = np.divide(*np.sum(hits[-count:], axis=0)[:2])
        print(f"{source:8}{events:10,.0f}{cells}{own / min(others):8.2f}{share:9.0%}", flush=True)
    print(f"Error over the better peer's at 1,000 counts: {np.mean(ratios[False]):.2f}; target 0.5")
    print(f"The same from 1e4 to 1e6 counts: {np.mean(ratios[True]):.2f}; target 1")
    print_coverage("Covered, with the default tolerances and only this error", hits)
    times = "unfold {:.0f} (with intervals), MLEM {:.1f}, GRAVEL {:.1f}"
    print(f"CPU time in ms: {times.format(*1e3 * np.mean(seconds, axis=0))}")


def coverage(runs, random):
    bank = neutronid.bank_build("EJ-309")
    cases = {
        "Covered, with this gain error stated": (
            lambda: _geant4.Detector(gain=np.exp(GAIN_ERROR * random.standard_normal())),
            {"gain_tolerance": GAIN_ERROR, "shape_tolerance": 0.03},
        ),
        "Covered by default, with gain, light curve and resolution all off": (
            lambda: _geant4.random_detector(random),
            {},
        ),
    }
    print(f"Simulated, with {EFFICIENCY_ERROR:.0%} of error in the efficiency too")
    for label, (detector, options) in cases.items():
        hits = []
        for events, source, _ in product((1e3, 1e4, 1e5, 1e6), SOURCES, range(runs)):
            spectrum, edges_mev, neutrons = simulated(source, events, detector(), random)
            neutrons = neutrons * np.exp(EFFICIENCY_ERROR * random.standard_normal())
            result = neutronid.unfold(spectrum, bank=bank, **options)
            hits.append(covered(result, edges_mev, neutrons))
        print_coverage(label, hits)
    print("Target: 85 to 95 %")


def measured_inputs():
    """Each is a label, the standard spectrum's mean above 2 MeV, a tolerance, data and options."""
    folder = measured_spectra.MEASURED
    ambe, cf252 = (mean_above(*standard(name), 2) for name in ("Am-Be", "fission"))
    ej309, runs = {"scintillator": "EJ-309"}, folder / "ej309-waveforms"
    calibrated = ej309 | {"calibration": {"Na-22": runs / "na22.npz"}}
    yield "Am-Be, EJ-309 waveforms", ambe, 0.1, runs / "ambe.npz", calibrated
    lists, events = measured_spectra.LISTS, folder / "ej301-events"
    yield "Am-Be, EJ-301 list", ambe, 0.1, events / "events_ambe.csv.gz", lists
    yield "Am-Be, EJ-309 traced", ambe, 0.1, measured_spectra.traced("ambe", 1e5), ej309
    yield "Cf-252, EJ-309 traced", cf252, 0.1, measured_spectra.traced("cf252", 1e5), ej309
    for cell in 2, 10, 18:
        path = folder / "stilbene-cf252" / f"cell{cell}.csv.gz"
        yield f"Cf-252, stilbene {cell}", cf252, 0.1, path, {"scintillator": "stilbene"}
    yield "D-T, EJ-301 list (peak)", 14.1, 0.1, events / "events_dt.csv.gz", lists
    upper, owners, _ = np.loadtxt(folder / "ej309-breakup" / "owners_unfolding.txt").T
    mean, path = mean_above(np.append(0, upper), owners, 2), "ej309-breakup/pulse_heights.phs"
    yield "Break-up, EJ-309", mean, 0.15, folder / path, ej309 | {"neutrons_only": True}


def measured():
    print("Measured, above 2 MeV: the mean energy in MeV, its interval, and the reference")
    for label, expected, tolerance, data, options in measured_inputs():
        result = neutronid.unfold(data, above_mev=2, **options)
        found, interval = (
            result.mean_energy_mev,
            "{:.2f} to {:.2f}".format(*result.mean_energy_interval_mev),
        )
        if "peak" in label:
            density = result.shares().value / np.diff(result.edges_mev)
            found, interval = centres(result.edges_mev)[density.argmax()], ""
        off = f"{found / expected - 1:+7.1%}; target {tolerance:.0%}"
        print(f"{label:26}{found:6.2f}  {interval:14}{expected:6.2f}{off}", flush=True)


def with_scenes_light(detector):
    """The scenes' protons give 27 % less light at 1 MeV than those of the built-in EJ-309."""
    curve = LightCurve(form="exponential", coefficients=(0.817, 2.63, 0.297, 1))
    cells = tuple(cell.model_copy(update={"light_curve": curve}) for cell in detector.cells)
    return detector.model_copy(update={"cells": cells})


def on_scenes(seed):
    """The truth is the source's own spectrum at the cells' centres, without the floor's return."""
    made = _scenes.composer()
    spectra = {name: made.FISSIONS[name][0] for name in made.FISSIONS} | {"Am-Be": made.AM_BE}
    spectra |= {name: made.LONE_NEUTRONS[name] for name in ("alpha-O", "D-D", "D-T")}
    cases = [("bare", name, made.EDGES, weights) for name, weights in spectra.items()]
    leakage = _geant4.table_of("shield_leakage_spectra.csv")
    edges_mev = np.append(leakage["E_lo_MeV"], leakage["E_hi_MeV"][-1])
    shields = {"lead5": "pb5", "iron5": "fe5", "poly10": "pe10"}
    for (scene, column), name in product(shields.items(), ("Cf-252", "Am-Be")):
        weights = leakage[f"{name.lower().replace('-', '')}_{column}"]
        cases += [(scene, name, edges_mev, weights)] * bool(_scenes.histories(scene))
    print("Simulated scenes: the dose rate over the true one, and its interval; target 0.8 to 1.2")
    print(f"{'':25}{'by default':22}with the scenes' light curve stated")
    for (scene, name, edges_mev, weights), is_ring in product(cases, (False, True)):
        columns, detector, rates = _scenes.run_of(scene, {name: 1}, 2e4, seed, is_ring)
        fluence = sum(rates.values()) * weights / (4 * np.pi * (20 + 3.8) ** 2)
        row = f"{scene:8}{name:8}{'ring' if is_ring else 'one cell':9}"
        for each in detector, with_scenes_light(read_detector(detector) if is_ring else detector):
            result = neutronid.unfold(columns, detector=each)
            truth = 3600e-6 * dose_psv(*above(edges_mev, fluence, result.threshold_mev))
            found = np.array([result.dose_rate_usv_per_h, *result.dose_rate_interval_usv_per_h])
            row += "{:.2f}  {:.2f} to {:.2f}    ".format(*found / truth)
        print(row + f"the last above {result.threshold_mev:g} MeV", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--runs", type=int, default=10, help="for each source and size")
    parser.add_argument("--only", choices=("peers", "coverage", "measured", "scenes"))
    given = parser.parse_args()
    random = np.random.default_rng(given.seed)
    parts = {
        "peers": lambda: beside_peers(given.runs, random),
        "coverage": lambda: coverage(given.runs, random),
        "measured": measured,
        "scenes": lambda: on_scenes(given.seed),
    }
    for name in [given.only] if given.only else parts:
        parts[name]()


if __name__ == "__main__":
    main()
