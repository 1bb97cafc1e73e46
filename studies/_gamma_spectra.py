"""Spectra with a gamma band of known lines, from Geant4 scenes and from our own Monte Carlo."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import ndtr

from neutronid.core.binning import centres
from neutronid.core.detector.calibration import Resolution
from neutronid.core.detector.cells import Cell
from neutronid.core.spectra import Spectrum
from neutronid.physics.transport import Target
from studies import _scenes

EDGES = np.arange(401) / 20
SMALL_CELL = Cell(scintillator="EJ-309", size_mm=(51, 51))
# Gammas for each decay, by energy in MeV.
SOURCES = {
    "Cs-137": {0.662: 1},
    "Co-60": {1.173: 1, 1.332: 1},
    "Na-22": {0.511: 1.8, 1.275: 1},
    "thorium": {
        0.583: 0.3, 0.727: 0.07, 0.861: 0.04, 0.911: 0.26, 0.969: 0.21, 1.59: 0.06, 2.615: 0.36,
    },
    "radium": {
        0.609: 0.455, 0.768: 0.049, 0.934: 0.031, 1.12: 0.149, 1.238: 0.058, 1.378: 0.04,
        1.408: 0.037, 1.509: 0.021, 1.764: 0.182, 1.847: 0.02, 2.118: 0.012, 2.204: 0.049,
        2.448: 0.015,
    },
}  # fmt: skip
_HISTORIES = 1_000_000


def scene_spectrum(scene, rates, seconds, seed, gain=1.0):
    """The ring's spectrum, with neutrons and gammas told apart by their labels."""
    columns = _scenes.composer().compose(_scenes.histories(scene), rates, seconds, seed, gain)
    light, is_neutron = columns["light_mevee"], columns["true_neutron"]
    return Spectrum(
        edges=EDGES,
        counts=np.histogram(light[is_neutron], EDGES)[0].astype(float),
        gamma_counts=np.histogram(light[~is_neutron], EDGES)[0].astype(float),
        usable_band=(0.3, min(20.0, 1.15 * light.max())),
        cells=_scenes.ONE_CELL.cells * 12,
    )


@cache
def _deposits(mev):
    """The counts for a unit fluence in the small cell; None stands for fission's gammas."""
    rng, target = np.random.default_rng(0), Target([SMALL_CELL])
    energies, weights = np.full(_HISTORIES, mev or 0.0), np.ones(_HISTORIES)
    if mev is None:
        energies = rng.uniform(0.3, 10, _HISTORIES)
        weights = np.maximum(26.8 * np.exp(-2.3 * energies), 8 * np.exp(-1.1 * energies))
    hits = target.follow(replace(target.beam(energies, rng), kind="gamma"), rng)
    edges = np.arange(1001) / 100
    counts = np.histogram(hits.light_mevee, edges, weights=weights[hits.history])[0]
    return centres(edges), counts * target.beam_area_cm2 / weights.sum()


def cell_spectrum(fluences, rng, gain=1.0, width=1.0, bend=0.0, pile_up=0.0):
    """The gammas of the small cell, for fluences by energy. `bend` is the power of the light."""
    light = _deposits(None)[0]
    counts = sum(fluence * _deposits(mev)[1] for mev, fluence in fluences.items())
    counts = counts + pile_up * np.convolve(counts, counts / counts.sum())[: len(counts)]
    sigma = width * Resolution(alpha=0.08, beta=0.1).sigma_mevee(light)
    below = ndtr((EDGES[:, None] / gain - light * (light / 2) ** bend) / sigma)
    return Spectrum(
        edges=EDGES,
        counts=np.zeros(len(EDGES) - 1),
        gamma_counts=rng.poisson((np.diff(below, axis=0) @ counts).clip(0)).astype(float),
        usable_band=(0.2, 20.0),
        cells=(SMALL_CELL,),
    )
