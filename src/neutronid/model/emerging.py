"""What comes out of each of many shields around one source."""

from collections import defaultdict
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.physics.shield_gammas import emitted_gammas, gamma_production, gamma_transfer
from neutronid.physics.shields import COARSE_EDGES_MEV, Layer, transfer_matrix
from neutronid.physics.sources import Source

Shields: TypeAlias = tuple[tuple[Layer, ...], ...]
"""Several shields, each as its layers from the source outwards. No layers is a bare source."""


def neutrons_behind(neutrons: Floats, shields: Shields) -> Floats:
    """Return the neutrons that leave each shield, as (shields, coarse groups).

    Parameters
    ----------
    neutrons
        Those that the source emits, in `neutronid.physics.shields.COARSE_EDGES_MEV`.
    shields
        The shields.
    """
    return _neutrons_behind(neutrons.tobytes(), shields)


@lru_cache(maxsize=128)
def gammas_behind(source: Source, shields: Shields, prompt_only: bool = False) -> Floats:
    """Return the gammas that leave each shield for one emitted neutron, as (shields, energies).

    Parameters
    ----------
    source, shields
        The source, and what may stand around it.
    prompt_only
        Whether to keep only the gammas that are in time with the neutrons.
    """
    assert source.neutrons
    neutrons = np.tile(source.neutrons.regrouped(COARSE_EDGES_MEV), (len(shields), 1))
    gammas = np.tile(emitted_gammas(source, prompt_only), (len(shields), 1))
    for layer, rows in layer_by_layer(shields):
        made = neutrons[rows] @ gamma_production(*layer, prompt_only)
        gammas[rows] = gammas[rows] @ gamma_transfer(*layer) + made
        neutrons[rows] = neutrons[rows] @ transfer_matrix(*layer)
    return gammas


@lru_cache(maxsize=16)
def layer_by_layer(shields: Shields) -> list[tuple[Layer, list[int]]]:
    """Return each layer with the shields that have it next, the innermost layers first.

    Parameters
    ----------
    shields
        The shields, to which the rows refer.
    """
    rows: dict[tuple[int, Layer], list[int]] = defaultdict(list)
    for row, layers in enumerate(shields):
        for step in enumerate(layers):
            rows[step].append(row)
    return [(step[1], rows[step]) for step in sorted(rows)]


@lru_cache(maxsize=128)
def _neutrons_behind(neutrons: bytes, shields: Shields) -> Floats:
    spectra = np.tile(np.frombuffer(neutrons), (len(shields), 1))
    for layer, rows in layer_by_layer(shields):
        spectra[rows] = spectra[rows] @ transfer_matrix(*layer)
    return spectra
