from itertools import pairwise

import numpy as np
import pytest
from scipy.integrate import quad

from neutronid.core.detector.cells import Cell
from neutronid.physics.gammas import compton_scatter
from neutronid.physics.scintillators import scintillator_named
from neutronid.physics.transport import Particles, Target
from studies import physics_validation as study

EJ_309 = scintillator_named("EJ-309")


def bar(size_mm, position_cm=(0, 0, 0)):
    return Cell(scintillator="EJ-309", shape="bar", size_mm=size_mm, position_cm=position_cm)


def pencil(kind, energy_mev, count):
    return Particles(
        kind=kind,
        energy_mev=np.full(count, energy_mev),
        place_cm=np.array([[0.0], [0.0], [-50.0]]),
        direction=np.array([[0.0], [0.0], [1.0]]),
    )


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.mark.parametrize("energy_mev", [1, 2.45, 5, 8, 10, 14.1])
def test_lines_match_geant4(data, energy_mev):
    efficiency, rms = study.line_agreement(data, energy_mev, 1_000_000)
    assert abs(efficiency) < 0.03
    assert rms < 0.05


def test_interaction_probability_follows_endf_cross_sections(rng):
    # ENDF/B-VIII.0 at 2.45 MeV: 2.585 b on hydrogen and 1.609 b on carbon.
    per_cm = 5.43e22 * 2.585e-24 + 4.35e22 * 1.609e-24
    hits = Target([bar((40, 40, 30))]).follow(pencil("neutron", 2.45, 200_000), rng)
    assert len(hits.history) / 200_000 == pytest.approx(1 - np.exp(-3 * per_cm), rel=0.01)


def test_a_large_cell_takes_all_the_energy_and_light_is_added_recoil_by_recoil(rng):
    inside = pencil("neutron", 2.0, 5000)
    hits = Target([bar((3000, 3000, 3000))]).follow(inside, rng)
    assert hits.deposit_mev == pytest.approx(2.0, abs=0.011)
    one_proton = EJ_309.light_curve.light_mevee(np.array(2.0))
    assert hits.light_mevee.max() < 1.001 * one_proton
    assert np.median(hits.light_mevee) < 0.7 * one_proton


@pytest.mark.parametrize("energy_mev", [9.0, 14.1, 19.0, 60.0, 150.0])
def test_no_reaction_makes_energy(rng, energy_mev):
    hits = Target([bar((3000, 3000, 3000))]).follow(pencil("neutron", energy_mev, 20_000), rng)
    assert hits.deposit_mev.max() < 1.002 * energy_mev
    assert np.isfinite(hits.place_cm).all()
    assert 0 <= hits.ionisation.min() <= hits.ionisation.max() < 1


def test_two_bars_give_back_the_energy_by_time_of_flight(rng):
    target = Target([bar((4, 4, 4)), bar((400, 400, 4), (25, 0, 25))])
    hits = target.follow(pencil("neutron", 5.0, 500_000), rng)
    first = np.flatnonzero((np.diff(hits.history) == 0) & (hits.light_mevee[:-1] > 0.2))
    path_cm = np.linalg.norm(hits.place_cm[first + 1] - hits.place_cm[first], axis=1)
    beta = path_cm / (hits.time_ns[first + 1] - hits.time_ns[first]) / 29.9792458
    scattered_mev = 939.565 * (1 / np.sqrt(1 - beta**2) - 1)
    energy_mev = EJ_309.light_curve.energy_mev(hits.light_mevee[first]) + scattered_mev
    assert len(first) > 100
    assert (hits.cell[first] == 0).all()
    assert np.median(energy_mev) == pytest.approx(5.0, rel=0.002)


def test_a_cell_cut_in_pieces_responds_as_the_whole(rng):
    def efficiency_cm2(cells):
        target = Target(cells)
        hits = target.follow(target.beam(np.full(200_000, 2.0), rng), rng)
        return (
            (np.bincount(hits.history, hits.light_mevee) > 0.2).sum()
            * target.beam_area_cm2
            / 200_000
        )

    pieces = [
        bar((10, 40, 40), (-1.5, 0, 0)),
        bar((30, 40, 20), (0.5, 0, 1)),
        bar((30, 40, 20), (0.5, 0, -1)),
    ]
    assert efficiency_cm2(pieces) == pytest.approx(efficiency_cm2([bar((40, 40, 40))]), rel=0.02)


def test_a_thin_cell_counts_by_its_volume_however_it_is_lit(rng):
    target = Target([Cell(scintillator="EJ-309", size_mm=(3, 2))])
    energy_mev, source_cm = np.full(600_000, 2.45), np.array([3.0, -4.0, 12.0])
    per_fluence = (5.43e22 * 2.585e-24 + 4.35e22 * 1.609e-24) * np.pi * 0.15**2 * 0.2
    for particles, area_cm2 in (
        (target.from_all_sides("neutron", energy_mev, rng), target.field_area_cm2),
        (
            target.from_point("neutron", energy_mev, source_cm, rng),
            target.aimed_share(source_cm) * 4 * np.pi * 13**2,
        ),
    ):
        share = len(target.follow(particles, rng).history) / 600_000
        assert share * area_cm2 == pytest.approx(0.98 * per_fluence, rel=0.04)


@pytest.mark.parametrize("energy_mev", [0.1, 0.662, 4.44])
def test_compton_scattering_follows_klein_and_nishina(rng, energy_mev):
    def cm2(cosine):
        kept = 1 / (1 + energy_mev / 0.511 * (1 - cosine))
        return np.pi * 2.818e-13**2 * kept**2 * (kept + 1 / kept - 1 + cosine**2)

    edges = np.linspace(-1, 1, 6)
    expected = np.array([quad(cm2, *ends)[0] for ends in pairwise(edges)])
    cosines = [compton_scatter(energy_mev, rng)[1] for _ in range(20_000)]
    assert np.histogram(cosines, edges)[0] / 20_000 == pytest.approx(
        expected / expected.sum(), abs=0.01
    )
    hits = Target([bar((40, 40, 40))]).follow(pencil("gamma", energy_mev, 200_000), rng)
    # Pair production at 4.44 MeV is 1.2 mb in hydrogen and 35 mb in carbon (EPICS2017).
    pairs_per_cm = (5.43e22 * 1.2e-27 + 4.35e22 * 35e-27) * (energy_mev > 4)
    free_paths = 4 * ((5.43e22 + 6 * 4.35e22) * expected.sum() + pairs_per_cm)
    assert len(hits.history) / 200_000 == pytest.approx(-np.expm1(-free_paths), rel=0.02)


def test_pairs_leave_a_double_escape_peak_and_never_more_than_the_gamma(rng):
    light = Target([bar((76, 76, 76))]).follow(pencil("gamma", 4.44, 100_000), rng).light_mevee
    # Pairs are 5 % of collisions. Both photons leave in about half, and the electrons mostly stay.
    assert 0.012 < np.isclose(light, 4.44 - 1.022, atol=1e-4).mean() < 0.03
    whole = Target([bar((3000, 3000, 3000))]).follow(pencil("gamma", 4.44, 2000), rng).light_mevee
    assert whole.max() == pytest.approx(4.44)


def test_gammas_scatter_again_in_a_large_cell(rng):
    hits = Target([bar((3000, 3000, 3000))]).follow(pencil("gamma", 0.662, 2000), rng)
    assert np.median(hits.light_mevee) == pytest.approx(0.662)
