"""Directions from double scatters: a measured source, the simulated campaign, and their errors."""

import argparse
import tempfile
import time
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np

import neutronid
from neutronid.coincidences.direction.cones import centre_and_radius_cm
from neutronid.coincidences.direction.result import angles_deg, apart_deg, unit_vector
from neutronid.core.binning import centres
from neutronid.formats.stored.detector import read_detector
from neutronid.physics.kinematics import double_scatter
from studies._double_scatters import located, scatters, spectrometer_of
from studies._scenes import run_of
from studies.reference import DATA, SEED

EXAMPLES = Path(__file__).parents[1] / "examples"
NOVO_SOURCE_CM = (10, -10, -109.6)
"""Where the table's authors put it."""
CAMPAIGN = {"Cf-252": (1.74e6, 35, "fission"), "Pu-Be": (1.70e6, -35, "alpha-Be")}
CAMPAIGN_S = 2.03e4
GAIN_ERROR, CLOCK_ERROR_NS = 0.05, 0.1
"""Of each cell, in every second trial. The analysis is not told."""


def arrays():
    twelve, novo = (read_detector(EXAMPLES / f"{n}.toml").cells for n in ("twelve-bars", "novo"))
    plane = [
        neutronid.Cell(scintillator="OGS", size_mm=(20, 100, 20), position_cm=(x, 0, 0))
        for x in range(-8, 9, 4)
    ]
    return {
        "twelve bars": spectrometer_of(twelve, 0.2),
        "NOVO": spectrometer_of(novo, 0.3),
        "five bars in a plane": spectrometer_of(plane, 0.2),
    }


def miss_deg(place, truth_deg):
    return apart_deg(unit_vector(place.azimuth_deg, place.elevation_deg), unit_vector(*truth_deg))


def nearest(places, truth_deg):
    return min(places, key=lambda place: miss_deg(place, truth_deg))


def measured():
    """The authors' direction, and ours."""
    table, detector = DATA / "measured" / "novo-bars" / "events.csv", EXAMPLES / "novo.toml"
    run = neutronid.reduce(table, detector=detector).measurement
    spectrometer = run.spectra[0].spectrometer
    sky = located(spectrometer, run.double_scatters.pairs, distance_cm=run.distance_cm)
    return angles_deg(NOVO_SOURCE_CM - centre_and_radius_cm(spectrometer)[0]), sky


def described(place, truth_deg):
    found = f"({place.azimuth_deg:.1f}, {place.elevation_deg:.1f}) ± {place.error_deg:.1f}"
    return f"{found}, off by {miss_deg(place, truth_deg):.1f} degrees"


def campaign(share, seed, folder):
    board = {"detector": EXAMPLES / "twelve-bars.toml", "waveforms": False, "ambient_gammas": True}
    check = neutronid.simulate("Cs-137=1e7", events=400_000, seed=seed + 1, **board)
    detector = neutronid.calibrate({"Cs-137": check}, detector=board["detector"]).detector
    neutronid.simulate(
        {name: rate for name, (rate, _, _) in CAMPAIGN.items()},
        azimuths_deg={name: azimuth for name, (_, azimuth, _) in CAMPAIGN.items()},
        duration_s=share * CAMPAIGN_S,
        output=folder,
        seed=seed,
        **board,
    )
    result = neutronid.identify(folder, detector=detector, cross_checks=False)
    print(f"The campaign's two sources, simulated for {share:.0%} of its live time:")
    print(f"  {len(result.directions)} places (target: 2); together: {result.present}")
    for name, (_, azimuth, family) in CAMPAIGN.items():
        place = nearest(result.directions, (azimuth, 0))
        named = place.identification and place.identification.present
        print(f"  {name}: {described(place, (azimuth, 0))}, {named} (target: within 5, {family})")


def miscalibrated(pairs, gains, clocks_ns):
    dt_ns = np.abs(pairs.dt_ns + np.diff(clocks_ns[pairs.cell], axis=0)[0])
    return replace(pairs, light_mevee=pairs.light_mevee * gains[pairs.cell], dt_ns=dt_ns)


def trial(spectrometer, sources, is_faulty, rng):
    """Sources 40 to 90 degrees apart, 3 to 30 radii away, at a distance that is seldom stated."""
    cells = len(spectrometer.cells)
    distance_cm = centre_and_radius_cm(spectrometer)[1] * 3 * 10 ** rng.random()
    azimuths = rng.uniform(-70, 0 if sources > 1 else 70) + rng.uniform(40, 90) * np.arange(sources)
    truths = [(azimuth, rng.uniform(-30, 30)) for azimuth in azimuths]
    names = rng.choice(["Cf-252", "Am-Be", "D-T"], sources, replace=False)
    wanted = int(300 * sources * 15 ** rng.random())
    sets = [
        scatters(spectrometer, name, truth, distance_cm, wanted // sources, rng)
        for name, truth in zip(names, truths, strict=True)
    ]
    if is_faulty:
        faults = rng.normal(1, GAIN_ERROR, cells), rng.normal(0, CLOCK_ERROR_NS, cells)
        sets = [miscalibrated(each, *faults) for each in sets]
    stated_cm = distance_cm if rng.random() < 0.3 else None
    return truths, sets, located(spectrometer, *sets, distance_cm=stated_cm).directions


def mean_energy_ratio(place, pairs, spectrometer):
    """Of the place's spectrum, over that of the pairs that truly came from there."""
    own, energies = place.spectrum, double_scatter(pairs, spectrometer)
    true_mev = energies.energy_mev[(energies.cut == 0) & (energies.energy_mev < own.edges[-1])]
    counts = (own.counts - own.accidentals) / own.acceptance
    return np.average(centres(own.edges), weights=counts) / true_mev.mean()


def coverage(trials, rng):
    print("Simulated trials. Targets: 60 % or more within one error, 95 % within two, no extra.")
    for name, spectrometer in arrays().items():
        for sources in (1, 2):
            misses, errors, ratios, counted = [], [], [], []
            for number in range(trials):
                truths, sets, places = trial(spectrometer, sources, number % 2, rng)
                counted.append(len(places) - sources)
                for truth, pairs in zip(truths, sets, strict=True) if not counted[-1] else ():
                    place = nearest(places, truth)
                    misses.append(miss_deg(place, truth))
                    errors.append(place.error_deg)
                    if place.spectrum:
                        ratios.append(mean_energy_ratio(place, pairs, spectrometer) - 1)
            pulls, counted = np.divide(misses, errors), np.array(counted)
            print(
                f"  {name}, {sources}: {np.sum(counted > 0)} of {trials} with an extra place, "
                f"{np.sum(counted < 0)} with one missing; median miss {np.median(misses):.1f} and "
                f"error {np.median(errors):.1f} degrees; within 1 error {np.mean(pulls < 1):.0%}, "
                f"2 errors {np.mean(pulls < 2):.0%}, worst {pulls.max():.1f}"
            )
            if ratios:
                print(f"    places' mean energies: {np.mean(ratios):+.1%} ± {np.std(ratios):.1%}")


def nowhere(seed, rng):
    """Neutrons from all sides; and a ring, whole or in part, that is not told of its source."""
    claims = [
        located(each, scatters(each, "Am-Be", None, 0, 4000, rng)).directions
        for each in arrays().values()
    ]
    print(f"From all sides: {sum(map(bool, claims))} of {len(claims)} claim a direction (target 0)")
    claims = []
    for scene, source in ("bare", "Cf-252"), ("lead5", "Cf-252"), ("bare", "Am-Be"):
        columns, path, _ = run_of(scene, {source: 1}, 2e5, seed, is_ring=True)
        stated = tomllib.loads(path.read_text()) | {"source_cm": None, "time_of_flight": {}}
        run = neutronid.reduce(columns, detector=neutronid.Detector(**stated)).measurement
        pairs, whole = run.double_scatters.pairs, run.spectra[-1].spectrometer
        for cells in (12, 7, 4):
            part = whole.model_copy(update={"clocks": (0,) * cells + (-1,) * (12 - cells)})
            claims.append(located(part, pairs.select((pairs.cell < cells).all(0))).directions)
    print(f"Geant4 rings and arcs: {sum(map(bool, claims))} of {len(claims)} claim one (target 0)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument(
        "--trials", type=int, default=8, help="for each array and number of sources"
    )
    parser.add_argument(
        "--share", type=float, default=1.0, help="of the campaign's live time, or 0"
    )
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    started = time.process_time()
    truth, sky = measured()
    print(f"NOVO, measured, read and located in {time.process_time() - started:.1f} s of CPU:")
    for place in sky.directions:
        print(f"  {described(place, truth)} from {truth} (target: one place, within 5)")
    if arguments.share:
        with tempfile.TemporaryDirectory() as folder:
            campaign(arguments.share, arguments.seed, Path(folder) / "run")
    if arguments.trials:
        coverage(arguments.trials, rng)
        nowhere(arguments.seed, rng)


if __name__ == "__main__":
    main()
