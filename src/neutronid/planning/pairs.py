"""The coincidences that a planned run would have."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from neutronid.core.coincidences import Coincident, PairCounts
from neutronid.core.detector.placement import angle_bins
from neutronid.core.spectra import Spectrum
from neutronid.model.observables.base import Candidate
from neutronid.model.observables.pairs import Multiplicity
from neutronid.physics.shields import Layer

_OFF_TIME_VARIANCE = 0.28
"""Of the measured accidentals, over their number, as the off-time windows give it."""


def expected_pairs(
    array: Multiplicity,
    emitted: Mapping[Candidate, float],
    layers: tuple[Layer, ...],
    spectrum: Spectrum,
    count_rate_per_s: float,
) -> PairCounts | None:
    """Return the histograms for one counted neutron, or None unless all sources are from physics.

    Parameters
    ----------
    array
        The observable of an empty run of one second.
    emitted, layers
        What each source emits for one counted neutron, and the stated shield.
    spectrum
        The neutrons and the gammas for one counted neutron.
    count_rate_per_s
        Of neutrons, which sets the accidentals.
    """
    empty, net = array.neutrons.run.pairs, 0 * array.counts
    assert empty
    for source, neutrons in emitted.items():
        if (each := array.per_neutron(source, (layers,))) is None:
            return None
        net += each[0] * neutrons * array.neutrons.expected(source).sum()
    gammas = 0.0 if spectrum.gamma_counts is None else spectrum.gamma_counts.sum()
    singles, cells = np.array([gammas, 1.0]), len(empty.cells)
    found = replace(
        array.detail.holding(empty, net),
        singles=np.outer(singles, np.full(cells, 1 / cells)),
        live_time_s=1 / count_rate_per_s,
    )

    # A hit, or a true pair, is joined by a stray hit in another cell.
    in_window = singles * count_rate_per_s * 1e-9 * empty.delay_edges_ns[-1]
    angles, delays = empty.pairs.counts.shape[2:]
    of_couples = angle_bins(empty.cells)[1][~np.eye(cells, dtype=bool)]
    by_angle = np.bincount(of_couples, minlength=angles) / cells**2
    pairs = np.einsum("a,b,c,d->abcd", singles, in_window, by_angle, np.full(delays, 1 / delays))
    doubles = np.bincount([0, 1, 1, 2], found.pairs.counts.sum(axis=(2, 3)).ravel())
    triples = np.convolve(2 * doubles + np.convolve(singles, in_window) / 2, in_window)
    triples *= 1 - 2 / cells
    return replace(
        found,
        pairs=Coincident(found.pairs.counts + pairs, pairs, _OFF_TIME_VARIANCE * pairs),
        triples=Coincident(found.triples.counts + triples, triples, _OFF_TIME_VARIANCE * triples),
    )
