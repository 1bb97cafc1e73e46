"""Time of flight on measured coincidences, and on simulated neutrons of one energy."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import neutronid
from neutronid.banks.simulated.cache import physics_bank
from neutronid.coincidences.double_scatter.array import array_spectrometer
from neutronid.core.coincidences import Pairs
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.spectrometer import TimeOfFlight
from neutronid.formats.stored.detector import read_detector
from neutronid.physics.kinematics import double_scatter
from neutronid.physics.sources import NEUTRON_SOURCES, source_named
from neutronid.physics.tagging import tagged
from neutronid.physics.transport import Target
from studies.reference import DATA

EXAMPLES = Path(__file__).parents[1] / "examples"
NE213 = {
    "columns": {"light_mevee": "ea", "psd": "psd", "tof_ns": "tof"},
    "conversions": {"light_mevee": (0.001455, -0.20), "tof_ns": (-0.22, 932.53), "psd": (1e-3, 0)},
    # The converter piles what is out of its range into its first channels.
    "where": {"route": (4, 4), "tof": (250, 3300)},
    "neutron_band": "upper",
}


def peak_mev(energy_mev, counts):
    """The centroid of what stands above half the height of the lightly smoothed spectrum."""
    rough = np.average(energy_mev, weights=counts**2)
    kernel = np.exp(-0.5 * ((energy_mev[:, None] - energy_mev) / (0.015 * rough)) ** 2)
    smooth = kernel @ counts
    return float(np.average(energy_mev, weights=np.maximum(smooth - smooth.max() / 2, 0)))


def novo_peaks(folder):
    table = DATA / "measured" / "novo-bars" / "events.csv"
    neutronid.reduce(table, detector=EXAMPLES / "novo.toml", output=folder)
    lines = [line for line in (folder / "tof.csv").read_text().splitlines() if line[0] != "#"]
    read = np.genfromtxt(lines, delimiter=",", names=True, deletechars="")
    centres = (read["low_mev"] + read["high_mev"]) / 2
    return {name: peak_mev(centres, read[name]) for name in read.dtype.names if "counts_" in name}


def novo_verdict(folder):
    """From what `novo_peaks` wrote, with the median energy by each busy bar that was hit first."""
    pairs = pq.read_table(folder / "coincidences.parquet")
    bar, energy_mev, cut, off_time = (
        pairs[name].to_numpy() for name in ("bar1", "neutron_mev", "cut", "off_time_weight")
    )
    by_bar = [energy_mev[(bar == each) & (cut == 0) & (off_time == 0)] for each in np.unique(bar)]
    found = neutronid.identify(folder / "tof.csv", detector=EXAMPLES / "novo.toml")
    return found, [np.median(each) for each in by_bar if len(each) > 500]


def plutonium_beryllium():
    run = DATA / "formats" / "arnavg0yal_Open-Lab"
    return neutronid.reduce(run, start_channel=0, window_ns=150).coincidences


def ne213_efficiencies(folder):
    """Neutron efficiency and gamma leakage of the bands' cut, and of the best cut by the tags.

    The best cut is set in each of eight slices of light, for the fewest errors among the tags.
    """
    run = DATA / "measured" / "ne213-tof" / "run3200.root"
    tags = neutronid.reduce(run, output=folder, **NE213).coincidences.tags
    events = pq.read_table(folder / "events.parquet").take(tags.event_index)
    light, psd, p_neutron = (events[n].to_numpy() for n in ("light_mevee", "psd", "p_neutron"))
    neutron, gamma = (tags.weight * (tags.label == label) for label in (1, 0))
    neutron, gamma = neutron / neutron.sum(), gamma / gamma.sum()
    best = np.zeros(len(psd), bool)
    edges = np.quantile(light[(tags.weight > 0) & (tags.label == 1)], np.linspace(0, 1, 9)[1:-1])
    for rows in (np.flatnonzero(edges.searchsorted(light) == each) for each in range(8)):
        levels, level = np.unique(psd[rows], return_inverse=True)
        gained = np.bincount(level, (neutron - gamma)[rows])[::-1].cumsum()
        best[rows] = psd[rows] >= levels[::-1][gained.argmax()]
    return {
        name: (neutron[passes].sum(), gamma[passes].sum())
        for name, passes in (("bands", p_neutron >= 0.5), ("best", best))
    }


def wired_novo():
    detector = read_detector(EXAMPLES / "novo.toml")
    cells = [
        cell.model_copy(update={"channels": (divmod(2 * i, 16), divmod(2 * i + 1, 16))})
        for i, cell in enumerate(detector.cells)
    ]
    return detector.model_copy(update={"cells": tuple(cells)})


def line_peaks(folder, detector, events, waveforms):
    """Through the whole chain: a Na-22 run calibrates, with nothing taken from the truth."""
    board = {"detector": detector, "waveforms": waveforms, "samples": 240, "adc_per_mevee": 1000}
    neutronid.simulate("Na-22=1e7", output=folder / "check", events=400_000, **board)
    calibrated = neutronid.calibrate({"Na-22": folder / "check"}, detector=detector).detector
    # A start-stop run has only its own gammas to find the flash by.
    gammas = None if calibrated.time_of_flight.start else 0.05
    for energy_mev in (2.45, 14.1):
        run = {"output": folder / "run", "events": events, "gammas_per_neutron": gammas, "seed": 1}
        neutronid.simulate(f"{energy_mev}MeV", **run, **board)
        neutronid.reduce(folder / "run", detector=calibrated, output=folder / "out")
        pairs = pq.read_table(folder / "out" / "coincidences.parquet").to_pydict()
        energies, cut = np.array(pairs["neutron_mev"], float), np.array(pairs["cut"])
        on_time = (np.array(pairs.get("off_time_weight", 0)) == 0) & np.isfinite(energies)
        # At 14 MeV, carbon's break-up makes a second peak near 3 MeV.
        edges = energy_mev * np.linspace(0.5, 2, 300)
        accepted, uncut = (
            peak_mev((edges[1:] + edges[:-1]) / 2, np.histogram(energies[rows], edges)[0])
            for rows in (on_time & (cut == 0), on_time)
        )
        yield energy_mev, accepted, uncut, int(np.sum(on_time & (cut == 0)))


def exact_median_mev(energy_mev):
    """The twelve bars' reconstruction, given each hit's true light, time and place."""
    cells, rng = read_detector(EXAMPLES / "twelve-bars.toml").cells, np.random.default_rng(0)
    spectrometer = array_spectrometer(cells, TimeOfFlight(jitter_ns=0), [0] * 12, (0.2, 0.2), 20)
    target, found = Target(cells), []
    for _ in range(40):
        hits = target.follow(target.beam(np.full(50_000, energy_mev), rng), rng)
        rows = np.flatnonzero(np.diff(hits.history) == 0) + np.array([[0], [1]])
        pairs = Pairs(
            cell=hits.cell[rows],
            light_mevee=hits.light_mevee[rows],
            place_cm=hits.place_cm[rows],
            dt_ns=np.diff(hits.time_ns[rows], axis=0)[0],
            weight=np.ones(rows.shape[1]),
        )
        energies = double_scatter(pairs, spectrometer)
        found += list(energies.energy_mev[energies.cut == 0])
    return float(np.median([each for each in found if each > energy_mev / 2]))


def tagged_hardness():
    """The share of recoils above 0.5 MeVee that lie above 2 and 3.5: measured, and modelled."""
    table = np.loadtxt(
        DATA / "measured/ej309-spectra/ambe_gamma_tagged.csv",
        delimiter=",",
        skiprows=2,
        usecols=(0, 1),
    )
    whole = source_named("Am-Be", NEUTRON_SOURCES)
    bank = physics_bank(
        [Cell(scintillator="EJ-309")], [replace(tagged(whole), name="tagged"), whole]
    )
    spectra = {"measured": (table[:, 0], table[:, 1])}
    spectra |= {each.name: (each.edges[:-1], each.values) for each in bank.templates[:2]}
    return {
        name: [counts[low >= limit].sum() / counts[low >= 0.5].sum() for limit in (2, 3.5)]
        for name, (low, counts) in spectra.items()
    }


def main():
    with tempfile.TemporaryDirectory() as scratch:
        scratch = Path(scratch)
        for name, peak in novo_peaks(scratch / "novo").items():
            print(f"NOVO, {name}: {peak:.2f} MeV, {peak / 14.8 - 1:+.1%} from 14.8 (target 6 %)")
        verdict, medians = novo_verdict(scratch / "novo")
        print(f"NOVO: {verdict.sentence} Closest: {' + '.join(verdict.models[0].sources)}")
        print(f"NOVO: the bars' medians run from {min(medians):.1f} to {max(medians):.1f} MeV")
        found = plutonium_beryllium()
        print(
            f"Pu-Be pair: {found.found} coincidences (target 138), "
            f"flash at {found.flashes[0].time_ns:.1f} ns (target: near -40)"
        )
        cuts = ne213_efficiencies(scratch / "ne213")
        for name, (efficiency, leakage) in cuts.items():
            print(f"NE-213, {name} cut: efficiency {efficiency:.3f}, gamma leakage {leakage:.3f}")
        print(f"NE-213: {cuts['bands'][0] / cuts['best'][0] - 1:+.1%} from the best (target 3 %)")
        for name, shares in tagged_hardness().items():
            print(
                f"Am-Be recoils, {name}: {shares[0]:.3f} above 2 MeVee, {shares[1]:.3f} above 3.5"
            )
        for true in (2.45, 14.1):
            print(f"Twelve bars, exact hits: {true} MeV gives {exact_median_mev(true):.2f}")
        set_ups = (
            ("start-stop, waveforms", EXAMPLES / "start-stop.toml", 100_000, True),
            ("twelve bars, lists", EXAMPLES / "twelve-bars.toml", 3_000_000, False),
            ("NOVO's geometry, lists", wired_novo(), 4_000_000, False),
        )
        for index, (name, *set_up) in enumerate(set_ups):
            for true, peak, uncut, pairs in line_peaks(scratch / str(index), *set_up):
                print(
                    f"Simulated, {name}: {true} MeV peaks at {peak:.2f}, {peak / true - 1:+.1%} "
                    f"(target 2 %; {uncut / true - 1:+.1%} before the cuts), {pairs:,} counts",
                    flush=True,
                )


if __name__ == "__main__":
    main()
