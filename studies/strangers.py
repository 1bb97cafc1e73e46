"""Spectra of fields that are not in the bank: is a name given that is not in the field?

Neutron fields are folded with the Geant4 response of studies/_geant4.py, on a random detector.
"""

import argparse
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import numpy as np
from scipy.special import ndtr

import neutronid
from studies import _geant4 as geant4
from studies.reference import DATA, SEED

_MEV = np.arange(0, 15.11, 0.05)
_LINE = {"monoenergetic"}
_GAMMA_LINES = ((0.662,), (1.173, 1.332), (0.511, 1.275), (1.461, 2.615), (2.223, 4.439), (6.13,))


@cache
def _reference(name):
    text = (DATA / "reference" / name).read_text().splitlines()
    head, *rows = (row.split(",") for row in text if row[0] != "#")
    return dict(zip(head, np.array(rows, float).T, strict=True))


def _tabulated(name, column):
    table = _reference(name)
    total = np.r_[0, table[column].cumsum()]
    return np.diff(np.interp(_MEV, np.r_[table["E_lo_MeV"][0], table["E_hi_MeV"]], total))


def _bell(centre_mev, sigma_mev):
    return np.diff(ndtr((_MEV - centre_mev) / sigma_mev))


def _compton(lines_mev, edges):
    """Klein and Nishina's single scatters, smeared."""
    total = np.zeros(len(edges) - 1)
    for energy in lines_mev:
        k = energy / 0.511
        x = np.linspace(1e-3, 2 * k / (1 + 2 * k), 300)
        weights = 2 + (x / k / (1 - x)) ** 2 + x / (1 - x) * (x - 2 / k)
        sigma = np.sqrt(0.0016 * (x * energy) ** 2 + 1.42e-3 * x * energy)
        total += np.diff(ndtr((edges[:, None] - x * energy) / sigma) @ weights) / weights.sum()
    return total


def break_up(rng):
    """Deuterons of 9 to 25 MeV on beryllium: a peak at 0.4 of their energy, and evaporation."""
    deuteron_mev = rng.uniform(9, 25)
    evaporation = _MEV[1:] * np.exp(-_MEV[1:] / 0.9)
    peak = _bell(0.4 * deuteron_mev, 0.17 * deuteron_mev)
    return peak + rng.uniform(0.1, 0.5) * evaporation / evaporation.sum(), set()


def reactor(rng):
    """Fission neutrons, slowed: a 1/E tail, and the dips of a thick layer of iron or water."""
    column = rng.choice(
        ["4.V_3", "4.VII_2", "4.VII_4", "4.VIII_2", "4.VIII_3", "4.XIII_2", "4.XIII_5"]
    )
    return _tabulated("trs403_spectra.csv", column), {"fission"}


def workplace(rng):
    """Measured fields of IAEA TRS-403: beryllium sources in rooms and moderators."""
    column = rng.choice(
        ["4.IX_3", "4.IX_4", "4.X_2", "4.X_4", "4.X_5", "4.XI_2", "4.XI_3", "4.XI_4"]
    )
    return _tabulated("trs403_spectra.csv", column), {"alpha-Be"}


def two_lines(rng):
    low = rng.uniform(1.5, 7)
    lines = low, min(low * rng.uniform(1.5, 3.5), 14.5)
    near = {
        name for name, mev in (("D-D", 2.6), ("D-T", 14.1)) for e in lines if abs(e / mev - 1) < 0.2
    }
    return sum(rng.uniform(0.3, 1) * _bell(each, 0.02 * each) for each in lines), near | _LINE


def tagged_am_be(rng):
    neutrons = _tabulated("trs403_spectra.csv", "4.V_4")
    return neutrons * np.interp(_MEV[1:], (1, rng.uniform(2, 3), 5.8, 6.5), (0.1, 1, 1, 0)), {
        "alpha-Be"
    }


def gammas_left_in(rng):
    return [
        (_tabulated("trs403_spectra.csv", "4.V_2"), {"fission"}),
        (_tabulated("trs403_spectra.csv", "4.V_4"), {"alpha-Be"}),
        (_bell(14.1, 0.2), {"D-T"}),
    ][rng.integers(3)]


def gammas_alone(rng):
    return 0 * _MEV[1:], set()


KINDS = break_up, reactor, workplace, two_lines, tagged_am_be, gammas_left_in, gammas_alone


def stranger(number, seed):
    """Its kind, its spectrum of 1e3 to 1e6 counts, and the names that would be right."""
    rng, kind = np.random.default_rng([seed, number]), KINDS[number % len(KINDS)]
    neutrons, right = kind(rng)
    edges = geant4.band(rng.choice([0.1, 0.2, 0.3]), 10.0)
    shapes = [geant4.seen(*geant4.folded(_MEV, neutrons), edges, geant4.random_detector(rng))]
    shares = [1.0]
    if kind in (gammas_left_in, gammas_alone):
        lines = _GAMMA_LINES[rng.integers(len(_GAMMA_LINES))]
        continuum = -np.diff(np.exp(-edges / 0.8)) * rng.uniform(0, 0.3)
        share = 1.0 if kind is gammas_alone else rng.uniform(0.3, 0.7)
        shapes = [_compton(lines, edges) + continuum, *shapes * (share < 1)]
        shares = [share, 1 - share][: len(shapes)]
    measurement = geant4.measurement(rng, edges, shapes, shares, 10 ** rng.uniform(3, 6))
    return kind.__name__, measurement.spectra[0], right


def outcome(number, seed):
    kind, spectrum, right = stranger(number, seed)
    result = neutronid.identify(spectrum, scintillator="EJ-309", cross_checks=False)
    if set(result.present) - right:
        print(f"  {number} {kind}, {spectrum.counts.sum():.0f} counts: {result.sentence[:120]}")
        return kind, "false name"
    return kind, result.verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spectra", type=int, default=504)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    tallies = defaultdict(Counter)
    with ProcessPoolExecutor(given.jobs) as pool:
        for kind, said in pool.map(partial(outcome, seed=given.seed), range(given.spectra)):
            tallies[kind][said] += 1
    for kind, tally in tallies.items():
        print(f"{kind:16} {dict(tally)}")
    false = sum(tally["false name"] for tally in tallies.values())
    print(f"A name that is not in the field: {false} of {given.spectra} (target: 2 %)")


if __name__ == "__main__":
    main()
