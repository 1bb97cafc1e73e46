"""Particles that leave together, and gammas through shields."""

import numpy as np
import pytest

from neutronid.physics.items import ITEMS
from neutronid.physics.multiplicity import FISSIONS, pair_correlation
from neutronid.physics.shield_gammas import emitted_gammas, in_slots
from neutronid.physics.shields import transmitted
from neutronid.physics.sources import NEUTRON_SOURCES, SECONDARY_GAMMAS, source_named
from neutronid.physics.transport import Target
from neutronid.simulation.scene import RunPlan, Scene
from neutronid.simulation.simulate import simulate_events
from neutronid.simulation.streams import bursts_of
from studies import simulated_ring

AT_CENTRE, NEAR = np.zeros(3), np.array([0, 0, 60.0])


class Aimed(Target):
    """The ring, which keeps the directions of the last particles that it followed."""

    def __init__(self):
        super().__init__(simulated_ring.RING)

    def follow(self, particles, rng):
        self.direction = particles.direction
        return super().follow(particles, rng)


def bursts(source, origin_cm=AT_CENTRE, **scene):
    scene = Scene(sources={source.name: 1}, cosmic=False, **scene)
    return bursts_of(scene, [source], Aimed(), [origin_cm])


def spectra(found, kind):
    """Each stream's spectrum, with its rate."""
    return [
        (stream.member.spectrum, numbers @ each.rates_per_s / stream.member.spectrum.total)
        for each in found
        for stream, numbers in zip(each.streams, each.numbers, strict=True)
        if stream.member.kind == kind and numbers.any()
    ]


@pytest.mark.parametrize("source", NEUTRON_SOURCES + ITEMS, ids=lambda each: each.name)
def test_bursts_add_up_to_the_sources_spectra(source):
    gammas = sum(rate * in_slots((each,)) for each, rate in spectra(bursts(source), "gamma"))
    assert gammas == pytest.approx(emitted_gammas(source) + in_slots(SECONDARY_GAMMAS), rel=1e-4)
    shield = ("lead:5", "water:3")
    expected = transmitted(source.neutrons, shield)
    found = spectra(bursts(source, NEAR, shield=shield), "neutron")
    neutrons = sum(rate * each.weights for each, rate in found) / Aimed().aimed_share(NEAR)
    assert neutrons == pytest.approx(expected.weights, rel=1e-4, abs=1e-9)


@pytest.mark.parametrize("gammas_per_neutron", [0, 1, 400])
def test_extra_gammas_are_unrelated_to_fissions(gammas_per_neutron):
    found = bursts(source_named("Cf-252", NEUTRON_SOURCES), gammas_per_neutron=gammas_per_neutron)
    assert sum(each.particles_per_s for each in found) == pytest.approx(
        1 + gammas_per_neutron, 1e-4
    )
    neutrons, gammas = found[0].numbers
    # The source and the room have 4.49 gammas for each neutron.
    expected = 8.1 * min(gammas_per_neutron / 4.49, 1)
    assert (neutrons * gammas) @ found[0].rates_per_s == pytest.approx(expected, rel=0.005)


def test_fission_neutrons_have_the_measured_moments_and_angles():
    fissions = bursts(source_named("Cf-252", NEUTRON_SOURCES))[0]
    n = fissions.numbers[0]
    # Zucker and Holden's factorial moments.
    assert n * (n - 1) @ fissions.rates_per_s == pytest.approx(11.97 / 3.757, rel=0.002)
    assert n * (n - 1) * (n - 2) @ fissions.rates_per_s == pytest.approx(31.84 / 3.757, rel=0.002)
    target, numbers = Aimed(), np.tile([2, 1, 5], 40_000)
    fissions.streams[0].follow(numbers, target, np.random.default_rng(1))
    direction = target.direction.reshape(3, -1, 8)
    for first, second, expected in (
        (0, 1, pair_correlation),
        (4, 7, pair_correlation),
        (1, 2, np.ones_like),
    ):
        cosine = (direction[..., first] * direction[..., second]).sum(axis=0)
        density, edges = np.histogram(cosine, 8, (-1, 1), density=True)
        assert 2 * density == pytest.approx(expected(edges[1:] - 0.125), abs=0.045)


def test_a_narrow_cone_holds_more_pairs_than_isotropy_gives():
    origin_cm = np.array([0, 0, 500.0])
    fissions = bursts(source_named("Pu-240", NEUTRON_SOURCES), origin_cm)[0]
    n, fission = fissions.numbers[0], FISSIONS["Pu-240"]
    isotropic = Aimed().aimed_share(origin_cm) ** 2 * fission.moment(2) / fission.moment(1)
    assert n * (n - 1) @ fissions.rates_per_s / isotropic == pytest.approx(1.19, abs=0.01)


def test_annihilation_gammas_meet_opposite_cells_and_cascades_any():
    def pairs_by_separation(name):
        scene = Scene(sources={name: 1e4}, cells=simulated_ring.RING)
        events = simulate_events(RunPlan(scene=scene, duration_s=20))
        order = np.argsort(events.time_ps)
        apart = np.diff(events.channel[order].astype(int)) % 12
        return np.bincount(apart[np.diff(events.time_ps[order]) < 20_000], minlength=12)

    sodium, cobalt, caesium = map(pairs_by_separation, ("Na-22", "Co-60", "Cs-137"))
    assert sodium[6] > 10 * sodium[5] > 0
    assert 0.4 < cobalt[6] / cobalt[4:9].mean() < 1.8
    assert cobalt[4:9].sum() > 5 * caesium[4:9].sum()


@pytest.mark.parametrize(
    ("source", "scene", "figure", "in_geant4", "tolerance"),
    [
        ("Am-Be", "bare", "3.3-4.6", 0.126, 0.15),
        ("Am-Be", "lead5", "3.3-4.6", 0.018, 0.3),
        ("Am-Be", "poly10", "1.6-2.2", 0.29, 0.25),
        ("Cf-252", "poly10", "1.6-2.2", 1.01, 0.25),
        ("Cf-252", "bare", "gamma-n", 0.083, 0.2),
    ],
)
def test_the_ring_is_like_geant4s(source, scene, figure, in_geant4, tolerance):
    found = simulated_ring.figures(simulated_ring.simulated(source, scene, 4e5, seed=1), 4e5)
    assert found[figure] == pytest.approx(in_geant4, rel=tolerance)
