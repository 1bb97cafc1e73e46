"""The neutrons that leave a shield together, for each neutron that a source emits."""

from functools import lru_cache

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.model.emerging import Shields, layer_by_layer, neutrons_behind
from neutronid.model.folding import ENERGIES_MEV
from neutronid.physics.multiplicity import (
    BERYLLIUM_PAIRED_SHARE,
    doubled_spectrum,
    doubling_chance,
)
from neutronid.physics.shields import COARSE_EDGES_MEV, transfer_matrix
from neutronid.physics.sources import Source

_BERYLLIUM_TEMPERATURE_MEV = 0.5
"""Be(n,2n) leaves about 3.1 MeV to two neutrons and two alphas. By phase space each neutron has a
mean of 1 MeV, which is twice this."""


def emitted(source: Source) -> Floats:
    """Return a source's neutrons in the coarse groups, which add up to one.

    Parameters
    ----------
    source
        One that emits neutrons.
    """
    assert source.neutrons
    neutrons = source.neutrons.regrouped(COARSE_EDGES_MEV)
    return np.asarray(neutrons / neutrons.sum())


@lru_cache(maxsize=128)
def doubled_behind(source: Source, shields: Shields) -> Floats:
    """Return the pairs that (n,2n) makes in beryllium and in each layer, as they leave the shield.

    Parameters
    ----------
    source, shields
        The source, and what may stand around it.

    Returns
    -------
    (places, shields, groups): the spectrum of either neutron, times the root of the pairs for each
    emitted neutron. The square of its product with an efficiency is then the pairs that count.
    """
    neutrons = np.tile(emitted(source), (len(shields), 1))
    pairs = np.zeros((1 + max(map(len, shields)), *neutrons.shape))
    if source.family == "alpha-Be":
        spectrum = _in_groups(ENERGIES_MEV * np.exp(-ENERGIES_MEV / _BERYLLIUM_TEMPERATURE_MEV))
        pairs[0] = np.sqrt(BERYLLIUM_PAIRED_SHARE / 2) * neutrons_behind(spectrum, shields)
    depth = np.zeros(len(shields), int)
    for (material, cm), rows in layer_by_layer(shields):
        depth[rows] += 1
        transfer = transfer_matrix(material, cm)
        pairs[1:, rows] = pairs[1:, rows] @ transfer
        doubled = neutrons[rows] * doubling_chance(material, cm, ENERGIES_MEV)
        if doubled.any():
            mean_mev = float(np.average(ENERGIES_MEV, weights=doubled.sum(axis=0)))
            spectrum = _in_groups(doubled_spectrum(material, mean_mev, ENERGIES_MEV))
            # They are born throughout the layer, but leave it at any angle.
            pairs[depth[rows], rows] = np.outer(np.sqrt(doubled.sum(axis=1)), spectrum @ transfer)
        neutrons[rows] = neutrons[rows] @ transfer
    return pairs


def _in_groups(density: Floats) -> Floats:
    weights = density * np.diff(COARSE_EDGES_MEV)
    return np.asarray(weights / weights.sum())
