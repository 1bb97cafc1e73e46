"""Whether each nuisance is needed: the default model without it, on a panel of hard inputs."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import neutronid
from studies import _geant4 as geant4
from studies import _scenes, beams, measured_spectra, misfits, sensitivity
from studies.reference import DATA


def panel(folder):
    """Measured inputs, beams, scenes, saturated spectra, and a run beside measured templates."""
    for label, truth, path, options in measured_spectra.inputs(folder):
        if truth and "cut" not in label and "1e+04" not in label:
            reading = {key: value for key, value in options.items() if key != "scintillator"}
            run = path if "traced" in label else neutronid.reduce(path, **reading).measurement
            yield (
                path.rename(folder / label) if run is path else run,
                {"scintillator": options["scintillator"]},
            )
    yield DATA / "measured/stilbene-cf252/cell2_neutrons.csv", {"scintillator": "stilbene"}
    novo = Path(__file__).parents[1] / "examples" / "novo.toml"
    yield DATA / "measured/novo-bars/events.csv", {"detector": novo}
    for energy_mev, path in beams.beams():
        if energy_mev in (2.75, 4.78):
            yield path, {"scintillator": "BC-501A", "cell_mm": (111, 22)}
    for scene, source, shield in ("lead5", "Am-Be", None), ("poly10", "Cf-252", "polyethylene:10"):
        columns, detector, _ = _scenes.run_of(scene, {source: 1.0}, 1e4, 0)
        run = neutronid.reduce(columns, detector=detector).measurement
        yield run, {"detector": detector, "shield": shield}
    rng = np.random.default_rng(0)
    for spoilt in (misfits.saturated,) * 3 + (misfits.clipped,):
        yield spoilt(rng, "fission"), {"scintillator": "EJ-309"}
    edges = sensitivity.EDGES
    shape = geant4.shape("cf252", edges)
    yield (
        geant4.measurement(rng, edges, [shape], [1], 1e6),
        {"bank": sensitivity.measured_bank(rng)},
    )
    wide = geant4.band(0.2, 10)
    shape = geant4.shape("ambe", wide, geant4.Detector(gain=0.72))
    yield geant4.measurement(rng, wide, [shape], [1], 1e5), {"scintillator": "EJ-309"}
    gammas = np.loadtxt(DATA / "measured/ej301-events/spectra.csv", delimiter=",", skiprows=3)
    total = neutronid.Spectrum(
        edges=np.r_[gammas[:, 0], gammas[-1, 1]], counts=gammas[:, 2:4].sum(1)
    )
    yield total, {"scintillator": "EJ-301"}


def outcome(run, options, model):
    """The verdict, the log of the total evidence, and the log width of the leading rate."""
    result = neutronid.identify(run, model=model, cross_checks=False, **options)
    total = np.logaddexp.reduce([each.log_evidence + each.log_prior for each in result.models])
    low, high = result.sources[0].rate_interval_per_s or (1, 1)
    return (result.verdict, result.present), total, np.log(high / low)


def main():
    names = sys.argv[1:] or [each.name for each in neutronid.TOLERANT.nuisances]
    with tempfile.TemporaryDirectory() as folder:
        inputs = list(panel(Path(folder)))
        whole = [outcome(*each, neutronid.TOLERANT) for each in inputs]
        print(f"Of {len(inputs)} inputs: verdicts changed, most ln Z lost, most a rate narrows")
        for name in names:
            less = [outcome(*each, neutronid.TOLERANT.without(name)) for each in inputs]
            pairs = list(zip(whole, less, strict=True))
            changed = sum(one[0] != other[0] for one, other in pairs)
            loss, narrowing = (max(one[k] - other[k] for one, other in pairs) for k in (1, 2))
            print(f"{name:26} {changed:3} {loss:8.1f} {100 * narrowing:6.0f} %", flush=True)


if __name__ == "__main__":
    main()
