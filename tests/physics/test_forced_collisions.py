"""Forced collisions, which make templates quickly, against transport that is left to chance."""

from pathlib import Path

import numpy as np
import pytest

from neutronid.banks.simulated import response
from neutronid.core.detector.cells import Cell
from neutronid.core.progress import silent
from neutronid.formats.stored.detector import read_detector
from neutronid.physics.transport import Target

BARS = read_detector(Path(__file__).parents[2] / "examples" / "twelve-bars.toml").cells


def light_spectrum(cells, energy_mev, forced, histories, cells_lit):
    """The summed light of the histories that lit so many cells or more, and its variance."""
    target, rng = Target(cells), np.random.default_rng(forced)
    hits = target.follow(target.beam(np.full(histories, energy_mev), rng), rng, forced)
    _, first, lit = np.unique(hits.history, return_index=True, return_counts=True)
    light = np.add.reduceat(hits.light_mevee, first)[lit >= cells_lit]
    weight = hits.weight[first][lit >= cells_lit] / histories
    edges = np.linspace(0, 0.1 * energy_mev**1.5, 9)
    return [np.histogram(light, edges, weights=weight**power)[0] for power in (1, 2)]


@pytest.mark.parametrize("energy_mev", [2.0, 14.0])
@pytest.mark.parametrize(
    ("cells", "forced"), [([Cell(scintillator="EJ-309")], 1), (BARS, 1), (BARS, 2)]
)
def test_weighted_hits_agree_with_unforced_ones(cells, forced, energy_mev):
    quick, quick_variance = light_spectrum(cells, energy_mev, forced, 100_000, forced)
    plain, plain_variance = light_spectrum(cells, energy_mev, 0, 400_000, forced)
    variance = quick_variance + plain_variance
    assert np.sum((quick - plain) ** 2 / variance) < 26  # 99.9 % of chi-square with 8 bins
    assert abs(quick.sum() - plain.sum()) < 3.3 * np.sqrt(variance.sum())


def test_batches_cover_each_group_evenly_on_any_number_of_cores(monkeypatch):
    histories = np.arange(1, len(response.ENERGY_EDGES_MEV))

    def drawn(cores):
        monkeypatch.setattr("os.cpu_count", lambda: cores)
        batches = response.in_batches(
            lambda group, mev, rng: (group, mev, rng.random(len(mev))), histories, silent, ""
        )
        return np.hstack(list(batches))

    group, energy_mev, _ = on_one = drawn(1)
    np.testing.assert_array_equal(on_one, drawn(3))
    means = np.bincount(group.astype(int), energy_mev) / histories
    edges = response.ENERGY_EDGES_MEV
    np.testing.assert_allclose(means, (edges[1:] + edges[:-1]) / 2)
