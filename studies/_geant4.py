"""Light spectra of a 51 mm EJ-309 cell from the Geant4 tables, with a real detector's faults.

Nothing here comes from the product's own physics.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtr

from neutronid.core.spectra import Measurement, Spectrum
from studies.reference import DATA

SHIELDS = ("pb5", "fe5", "pe5", "pe10")
MEMBERS = {
    "fission": ("cf252",),
    "alpha-Be": ("ambe", "pube"),
    "D-D": ("E2.45",),
    "D-T": ("E14.1",),
}
_ENERGIES_MEV = np.linspace(0, 40, 4001)


def _rational(a, b, c):
    return _ENERGIES_MEV * (a + b * _ENERGIES_MEV / (1 + c * _ENERGIES_MEV))


def _exponential(a, b, c):
    return a * _ENERGIES_MEV - b * -np.expm1(-c * _ENERGIES_MEV)


LIGHT_CURVES = {
    "Tomanin": _rational(0.082, 0.136, 0.180),  # NIM A 756 (2014) 45; the tables' own
    "Laplace": _rational(0.0559, 0.1984, 0.2725),
    "Enqvist 7.6 cm": _exponential(0.817, 2.63, 0.297),  # NIM A 715 (2013) 79
    "Enqvist 12.7 cm": _exponential(0.748, 2.41, 0.298),
}


@dataclass(frozen=True)
class Detector:
    gain: float = 1.0
    resolution: float = 1.0
    light_curve: str = "Tomanin"
    saturation_mevee: float = np.inf
    """Light L is seen as ``L / (1 + (L / saturation) ** knee) ** (1 / knee)``."""
    knee: float = 1.0


@cache
def table_of(name):
    rows = [row for row in (DATA / "geant4" / name).read_text().splitlines() if row[0] != "#"]
    return dict(zip(rows[0].split(","), np.loadtxt(rows[1:], delimiter=",").T, strict=True))


def folded(edges_mev, weights):
    columns = dict(table_of("response_matrix_ideal.csv"))
    groups = np.append(columns.pop("E_lo_MeV"), columns.pop("E_hi_MeV")[-1])
    incident = np.diff(np.interp(groups, edges_mev, np.append(0, np.cumsum(weights))))
    lows = np.array([float(low) for low in columns])
    return np.append(lows, lows[-1] + 0.05), np.array(list(columns.values())) @ incident


@cache
def ideal(source, shield=None):
    """Unsmeared edges and counts of a source, a line (``E5``) or a ``flat`` spectrum to 20 MeV."""
    if source == "flat":
        # The matrix stops at 15.1 MeV, so the 17 MeV line is stretched to stand for the rest.
        edges, counts = folded([0, 15.1], [15.1])
        line_edges, line = ideal("E17")
        light = LIGHT_CURVES["Tomanin"]
        for energy in np.arange(15.15, 20, 0.1):
            stretch = np.interp(energy, _ENERGIES_MEV, light) / np.interp(17, _ENERGIES_MEV, light)
            wider = np.arange(0, 16.01, 0.05)
            counts = np.pad(counts, (0, len(wider) - 1 - len(counts)))
            total = np.append(0, np.cumsum(line)) * 0.1 * 17 / energy
            edges, counts = wider, counts + np.diff(np.interp(wider, line_edges * stretch, total))
        return edges, counts
    if shield:
        table = table_of("shield_leakage_spectra.csv")
        edges_mev = np.append(table["E_lo_MeV"], table["E_hi_MeV"][-1])
        return folded(edges_mev, table[f"{source}_{shield}"])
    table = table_of("mono_ideal.csv" if source[0] == "E" else "source_ideal.csv")
    return np.append(table["L_lo_MeVee"], table["L_hi_MeVee"][-1]), table[source]


def shape(source, edges, detector=Detector(), shield=None):
    """Counts in these bins for each neutron that enters the cell."""
    return seen(*ideal(source, shield), edges, detector)


def seen(table_edges, counts, edges, detector):
    """An ideal spectrum as a detector sees it in these bins."""
    parts = np.where(table_edges[:-1] < 0.5, 6, 2)
    steps = np.concatenate([i + (np.arange(n) + 0.5) / n for i, n in enumerate(parts)])
    light = np.interp(steps, np.arange(len(table_edges)), table_edges)
    weights = np.repeat(counts / parts, parts)
    light, weights = light[weights > 0], weights[weights > 0]
    light = np.interp(light, LIGHT_CURVES["Tomanin"], LIGHT_CURVES[detector.light_curve])
    sigma = detector.resolution * np.sqrt(0.0016 * light**2 + 1.42e-3 * light + 25e-6)
    room = 1 - (edges / detector.saturation_mevee) ** detector.knee
    linear = edges / np.maximum(room, 1e-9) ** (1 / detector.knee) / detector.gain
    return -np.diff(ndtr((light - linear[:, None]) / sigma) @ weights)


def random_detector(random):
    return Detector(
        gain=random.uniform(0.92, 1.08),
        resolution=random.uniform(0.7, 1.3),
        light_curve=random.choice(list(LIGHT_CURVES)),
    )


def band(low, high):
    return np.linspace(low, high, round((high - low) / 0.05) + 1)


def measurement(random, edges, shapes, shares, events, live_time_s=None):
    """A Poisson spectrum in which each shape has its share of the events."""
    expected = sum(s * each / each.sum() for each, s in zip(shapes, shares, strict=True))
    counts = random.poisson(events * np.maximum(expected, 0)).astype(float)
    spectrum = Spectrum(edges=edges, counts=counts, live_time_s=live_time_s)
    return Measurement(name="simulated", spectra=(spectrum,))
