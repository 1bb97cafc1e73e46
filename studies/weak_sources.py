"""Whether the 95 % limit covers a few measured neutrons added to the measured Na-22 run."""

import argparse
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import neutronid
from studies.reference import DATA, SEED

RUNS = DATA / "measured" / "ej309-waveforms"


@cache
def _pulses():
    """The Na-22 run and its detector, and the Am-Be run's neutrons with their light."""
    calibration = {"Na-22": RUNS / "na22.npz"}
    with tempfile.TemporaryDirectory() as folder:
        neutronid.reduce(RUNS / "ambe.npz", calibration=calibration, output=folder)
        events = pq.read_table(Path(folder) / "events.parquet")
    is_neutron = events["p_neutron"].to_numpy() >= 0.5
    na22, ambe = (np.load(RUNS / f"{name}.npz")["waveforms"] for name in ("na22", "ambe"))
    light_mevee = events["light_mevee"].to_numpy()[is_neutron]
    return na22, neutronid.calibrate(calibration).detector, ambe[is_neutron], light_mevee


def weak_source_verdict(neutrons, live_time_s, rng, folder):
    """The verdict with so many neutrons added, and how many of them lie in the fit range."""
    gammas, detector, pulses, light_mevee = _pulses()
    added = rng.choice(len(pulses), neutrons, replace=False)
    waveforms = rng.permutation(np.concatenate([gammas, pulses[added]]))
    np.savez(folder / "run.npz", waveforms=waveforms, dt_ns=4.0)
    result = neutronid.identify(
        folder / "run.npz",
        detector=detector,
        scintillator="EJ-309",
        live_time_s=live_time_s,
        cross_checks=False,
    )
    low, high = result.fits[0].edges[[0, -1]]
    return result, int(np.sum((light_mevee[added] >= low) & (light_mevee[added] < high)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=SEED)
    given = parser.parse_args()
    rng = np.random.default_rng(given.seed)
    with tempfile.TemporaryDirectory() as scratch:
        for live_time_s in None, 10.0:
            verdicts, covered = Counter(), 0
            for neutrons in rng.integers(20, 101, given.runs):
                result, in_range = weak_source_verdict(neutrons, live_time_s, rng, Path(scratch))
                verdicts[result.verdict, *result.present] += 1
                covered += result.signal_counts_upper >= in_range
            alone, _ = weak_source_verdict(0, live_time_s, rng, Path(scratch))
            print(f"Live time {live_time_s}: covered in {covered} of {given.runs} (target: 93 %)")
            print(f"  {dict(verdicts)}; with none added, {alone.verdict}")


if __name__ == "__main__":
    main()
