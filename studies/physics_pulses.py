"""Simulated EJ-309 pulses beside real ones, through one plain analysis."""

import numpy as np

from neutronid.simulation.scene import Digitizer, RunPlan, Scene
from neutronid.simulation.simulate import simulate_waveforms
from studies.reference import DATA

# The real board: a DT5720, with the gain and noise seen in its records.
BOARD = Digitizer(
    sample_ns=4, samples=150, pre_trigger_samples=96, adc_bits=12, adc_per_mevee=610, noise_adc=0.8
)
ADC_SAMPLES_PER_MEVEE = 2085
SLICES_MEVEE = ((0.12, 0.2), (0.2, 0.3), (0.3, 0.5), (0.5, 1), (1, 2), (2, 4))


def light_and_psd(samples):
    pulses = samples[:, :88].mean(axis=1, keepdims=True) - samples
    peak = pulses.argmax(axis=1).clip(90, 104)
    gated = np.take_along_axis(pulses, peak[:, None] + np.arange(-5, 45), axis=1)
    charge = np.maximum(gated.sum(axis=1), 1)
    return charge / ADC_SAMPLES_PER_MEVEE, gated[:, 9:].sum(axis=1) / charge


def bands(samples):
    """For each slice: the gamma band's centre, the neutron band's, and the figure of merit."""
    light, psd = light_and_psd(samples)
    rows = []
    for low, high in SLICES_MEVEE:
        inside = psd[(light > low) & (light < high)]
        cut = np.percentile(inside, (10, 80)).mean()
        gamma, neutron = (
            np.percentile(inside[side], (16, 50, 84)) for side in (inside < cut, inside > cut)
        )
        fwhm = 2.355 * (np.ptp(gamma) + np.ptp(neutron)) / 2
        rows.append((gamma[1], neutron[1], (neutron[1] - gamma[1]) / fwhm))
    return np.array(rows)


def real_and_simulated(data, events):
    with np.load(data / "measured" / "ej309-waveforms" / "ambe.npz") as run:
        real = bands(run["waveforms"])
    plan = RunPlan(scene=Scene(sources={"Am-Be": 1e6}), digitizer=BOARD, events=events)
    return real, bands(simulate_waveforms(plan).samples)


def main():
    print("MeVee      gamma band    neutron band  figure of merit   (real, simulated)")
    for (low, high), *both in zip(SLICES_MEVEE, *real_and_simulated(DATA, 100_000), strict=True):
        pairs = "".join(
            f"{real:.3f} {simulated:.3f}   " for real, simulated in zip(*both, strict=True)
        )
        print(f"{f'{low}-{high}':11}{pairs}")


if __name__ == "__main__":
    main()
