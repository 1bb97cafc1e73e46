"""What the default PSD gains from late light, and what that costs when a record is disturbed.

Simulated Am-Be runs are reduced twice: as usual, and with a filter that ends with the total gate,
as that of release 0.1.0 did. Then a second pulse is added to the late part of gammas' records.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

import neutronid
from neutronid.pulses.measuring import PulseMeter
from neutronid.reduction.streaming.applying import RunSpan, apply
from studies._psd_runs import reduced, simulated
from studies.reference import SEED

LOW_LIGHT_MEVEE = (0.13, 0.3)
PLASTIC = {"scintillator": "EJ-276", "samples": 400, "pre_trigger_samples": 80}
SET_UPS = {
    "EJ-276, 800 ns (target: -15 %)": ("Am-Be", {}),
    "  sampled every 1 ns": ("Am-Be", {"sample_ns": 1, "samples": 800, "pre_trigger_samples": 160}),
    "  sampled every 4 ns": ("Am-Be", {"sample_ns": 4, "samples": 200, "pre_trigger_samples": 40}),
    "  with four times the gain": ("Am-Be", {"adc_per_mevee": 4800}),
    "  with twice the noise": ("Am-Be", {"noise_adc": 5}),
    "  at 150,000 pulses a second": ({"Am-Be": 4e8}, {}),
    "  at 700,000 pulses a second": ({"Am-Be": 2e9}, {}),
    "EJ-276, 400 ns": ("Am-Be", {"samples": 200}),
    "EJ-276, 4,000 ns": ("Am-Be", {"samples": 2000}),
    "EJ-309, 800 ns": ("Am-Be", {"scintillator": "EJ-309"}),
    "organic glass, 800 ns": ("Am-Be", {"scintillator": "organic-glass"}),
}
INTRUDERS_KEVEE = (0, 4, 8, 12, 20, 100, 1000)


def within_the_gate(run, **options):
    """Reduce a run with a filter that has no windows of late light."""
    with patch.object(PulseMeter, "late_ns", return_value=()):
        return reduced(run, **options)


def is_faint(run):
    light = run.events["light_mevee"]
    return (run.events["flags"] == 0) & (light > LOW_LIGHT_MEVEE[0]) & (light < LOW_LIGHT_MEVEE[1])


def errors(run, rows=None):
    """The events that were called wrongly, by default among those of low light."""
    wrong = (run.events["p_neutron"] >= 0.5) != run.truth["label"]
    return int(wrong[is_faint(run) if rows is None else rows].sum())


def leakage_with_intruder(run, light_kevee, delay_samples=220):
    """The share of faint gammas that pass for neutrons, with a gamma's mean pulse added later."""
    first, *rest = run.waveforms()
    records, is_gamma = first.followed_by(*rest), run.truth["label"] == 0
    light = run.events["light_mevee"]
    bright = is_gamma & (run.events["flags"] == 0) & (light > 0.5)
    mean = records.samples[bright].mean(axis=0)
    shape = (mean - mean[: run.channel.layout.baseline_samples].mean()) / light[bright].mean()
    gammas = records.select(is_gamma & is_faint(run))
    samples = gammas.samples.astype(np.float32)
    samples[:, delay_samples:] += light_kevee / 1000 * shape[:-delay_samples]
    events = apply(replace(gammas, samples=samples), run.result.detector, RunSpan(0, 1))
    return np.mean(events.p_neutron >= 0.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=SEED)
    given = parser.parse_args()
    print("Simulated. Per cent of events called wrongly at 130-300 keVee, and the change in the")
    print("errors there and at all energies. Target: no set-up is worse beyond counting error.")
    print(f"{'':32}    gate default  change     all  reach")
    for index, (name, (source, settings)) in enumerate(SET_UPS.items()):
        settings = PLASTIC | settings | {"seed": given.seed}
        with tempfile.TemporaryDirectory() as scratch:
            check = simulated(Path(scratch, "check"), "Na-22", events=20_000, **settings)
            scale = neutronid.calibrate({"Na-22": check.path}).detector
            mixed = simulated(Path(scratch, "run"), source, events=given.events, **settings)
            runs = within_the_gate(mixed, detector=scale), reduced(mixed, detector=scale)
            gate, default = (errors(run) / is_faint(run).sum() for run in runs)
            before, after = (errors(run, run.events["flags"] == 0) for run in runs)
            late_ns = getattr(runs[1].channel.classifier, "late_ns", None)
            print(
                f"{name:32}{100 * gate:8.2f}{100 * default:8.2f}{default / gate - 1:+8.0%}"
                f"{after / before - 1:+8.0%}  {f'{late_ns[-1]:g} ns' if late_ns else 'the gate'}",
                flush=True,
            )
            if not index:
                leaks = [[leakage_with_intruder(run, k) for k in INTRUDERS_KEVEE] for run in runs]
    print("\nPer cent of those gammas that pass for neutrons, with a second pulse 440 ns later.")
    print(f"{'Its light in keVee':32}" + "".join(f"{light:8}" for light in INTRUDERS_KEVEE))
    for name, shares in zip(("gate", "default"), leaks, strict=True):
        print(f"{name:32}" + "".join(f"{100 * share:8.1f}" for share in shares))


if __name__ == "__main__":
    main()
