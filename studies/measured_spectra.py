"""Verdicts on data measured at three laboratories, with physics templates and default settings."""

import tempfile
from pathlib import Path

import numpy as np

import neutronid
from neutronid.core.spectra import Spectrum
from neutronid.formats.spectra.csv_file import write_spectrum
from studies.reference import DATA

MEASURED = DATA / "measured"
_HEADER = "light_mevee,short_over_long"
LISTS = {"scintillator": "EJ-301", "neutron_band": "lower", "columns": {"psd": "short_over_long"}}


def traced(name, events):
    """A spectrum traced from a figure, in 0.1 MeVee bins and scaled to so many counts."""
    path = MEASURED / "ej309-spectra" / f"{name}_traced.csv"
    light, height = np.loadtxt(path, delimiter=",", skiprows=2).T
    order = light.argsort()
    edges = np.arange(np.ceil(10 * light.min()), np.floor(10 * light.max()) + 1) / 10
    shape = np.exp(np.interp(edges[1:] - 0.05, light[order], np.log(height[order])))
    return Spectrum(edges=edges, counts=np.rint(events * shape / shape.sum()))


def inputs(folder):
    """Each is a label, what is truly there, a path, and options."""
    runs = MEASURED / "ej309-waveforms"
    calibrated = {"calibration": {"Na-22": runs / "na22.npz"}, "scintillator": "EJ-309"}
    yield "EJ-309 Am-Be waveforms", {"alpha-Be"}, runs / "ambe.npz", calibrated
    yield "EJ-309 Na-22 waveforms", set(), runs / "na22.npz", calibrated
    lists = {
        name: np.loadtxt(
            MEASURED / "ej301-events" / f"events_{name}.csv.gz", delimiter=",", skiprows=1
        )
        for name in ("ambe", "dt")
    }
    lists["both"] = np.random.default_rng(0).permutation(np.vstack([*lists.values()]))
    truths = {"ambe": {"alpha-Be"}, "dt": {"D-T"}, "both": {"alpha-Be", "D-T"}}
    for name, events in lists.items():
        light, ratio = events.T
        is_neutron = ratio < np.minimum(0.765 + 0.016 * np.log(np.maximum(light, 1e-3)), 0.805)
        for label, rows, options in (
            ("list", events, LISTS),
            ("list cut to neutrons", events[is_neutron], LISTS | {"neutrons_only": True}),
        ):
            np.savetxt(folder / "events.csv", rows, "%.5f", ",", header=_HEADER, comments="")
            yield f"EJ-301 {name} {label}", truths[name], folder / "events.csv", options
    for name, family in ("cf252", "fission"), ("ambe", "alpha-Be"):
        for events in 1e4, 1e5:
            write_spectrum(folder / "spectrum.csv", traced(name, events), {})
            label = f"EJ-309 {name} traced, {events:.0e}"
            yield label, {family}, folder / "spectrum.csv", {"scintillator": "EJ-309"}


def main():
    right = {"tolerant": [], "paper": []}
    with tempfile.TemporaryDirectory() as scratch:
        for label, truth, path, options in inputs(Path(scratch)):
            cells = []
            for model, tally in right.items():
                result = neutronid.identify(path, model=model, cross_checks=False, **options)
                tally.append(
                    set(result.present) == truth
                    and (bool(truth) or result.verdict == "no_neutrons")
                )
                claimed = [
                    f"{s.name} {s.probability:.3f}"
                    for s in result.sources
                    if s.name in result.present
                ]
                cells.append(f"{model}: {', '.join(claimed) or result.verdict}")
            print(f"{label:34} {cells[0]:40} {cells[1]}", flush=True)
    for model, tally in right.items():
        print(f"{model}: right on {sum(tally)} of {len(tally)}")
    print("Target: the tolerant model is right on all")


if __name__ == "__main__":
    main()
