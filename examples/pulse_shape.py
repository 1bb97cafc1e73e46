"""The campaign of arXiv:2506.13802, simulated, and analysed as that paper does.

    python examples/pulse_shape.py out

An EJ-276D cell on a 10-bit, 1 GS/s board is calibrated (Fig. 2: ``calibration/report.html``) and
counts Am-Be (Fig. 3: ``singles``). Classifiers are trained on kSigma labels (Figs. 4 to 11, Tables
1 and 2: ``training``). A time-of-flight run (Figs. 12 to 16: ``flight``) then tags neutrons and
gammas, by which every method is judged (Table 3: ``evaluation``). Everything here is simulated.
"""

import argparse
import shutil
from pathlib import Path

import neutronid
from neutronid.formats.stored.detector import read_detector

DETECTOR = read_detector(Path(__file__).with_name("start-stop.toml"))
BOARD = {
    "samples": 300,
    "pre_trigger_samples": 60,
    "adc_bits": 10,
    "adc_per_mevee": 150,
    "noise_adc": 0.6,
    "threshold_mevee": 0.1,
}
START_GATE_MEVEE = (3.2, 4.7)
"""Around the 4.44 MeV line and its escape peaks."""
PAPER_TABLE_3 = {"mlp": 0.80, "svm": 0.79, "fixed": 0.46}


def simulate(folder, source, detector, seed, **settings):
    return neutronid.simulate(
        source, output=folder, detector=detector, seed=seed, **BOARD, **settings
    ).path


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("out", type=Path, help="a folder for the results")
    out = parser.parse_args().out
    cell = DETECTOR.cells[0].model_copy(update={"channels": ()})
    alone = DETECTOR.model_copy(update={"cells": (cell,), "time_of_flight": None})

    checks = {
        name: simulate(out / "raw" / name, f"{name}=1e5", alone, seed, events=50_000)
        for seed, name in enumerate(("Cs-137", "Na-22"))
    }
    calibrated = neutronid.calibrate(checks, detector=alone, output=out / "calibration").detector
    singles = simulate(out / "raw" / "Am-Be", "Am-Be=1e5", alone, 2, events=140_000, distance_cm=5)
    print(neutronid.reduce(singles, detector=calibrated, output=out / "singles", report=True))
    training = neutronid.psd_train(singles, detector=calibrated, output=out / "training")
    print(f"\n{'Table 2':10}{'Best cut':>9}{'S/sqrt(S+B)':>13}   (the paper: 29.8)")
    for method in training.channels[0].methods:
        print(f"{method.classifier.method:10}{method.roc.cut:9.3f}{method.roc.significance:13.1f}")

    flight = simulate(
        out / "raw" / "flight",
        "Am-Be=1e6",
        DETECTOR,
        3,
        events=200_000,
        only_coincidences=True,
    )
    flight_checks = {
        name: simulate(out / "raw" / name, f"{name}=1e6", DETECTOR, seed, events=60_000)
        for seed, name in enumerate(checks, start=4)
    }
    stop = neutronid.calibrate(flight_checks, detector=DETECTOR).detector
    ungated = neutronid.reduce(flight, detector=stop).coincidences.start_charges
    full_energy = ungated.edges[ungated.counts.cumsum().searchsorted(0.93 * ungated.counts.sum())]
    gate = tuple(float(full_energy * limit / 4.44) for limit in START_GATE_MEVEE)
    settings = stop.time_of_flight.model_copy(update={"start_gate_charge": gate})
    gated = stop.model_copy(update={"time_of_flight": settings})
    found = neutronid.reduce(flight, detector=gated, output=out / "flight", report=True)
    pairs = found.coincidences
    print(f"\n{pairs.found:,} coincidences, with the flash at {pairs.flashes[0].time_ns:.1f} ns")
    print(neutronid.identify(flight, detector=gated, output=out / "verdict").sentence)

    judged = neutronid.psd_evaluate(flight, detector=gated, labels="tof", output=out / "evaluation")
    (channel,) = judged.channels
    print(f"\nTable 3, below {channel.faint_below:.2f} MeVee, with gamma as the positive class")
    scores = ("accuracy", "precision", "recall", "specificity", "f1")
    print(f"{'':10}", *(f"{name:>11}" for name in scores), "  The paper's accuracy")
    for name, method in channel.methods.items():
        values = (f"{getattr(method.confusion, score).value:11.2f}" for score in scores)
        print(f"{name:10}", *values, f"  {PAPER_TABLE_3.get(name, '')}")
    shutil.rmtree(out / "raw")


if __name__ == "__main__":
    main()
