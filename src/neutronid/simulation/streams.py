"""From sources to flashes of light in the cells, at their true rates.

Only particles that head for the cells are drawn, so a distant source costs no more than a near one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import comb, eval_legendre

from neutronid.core.arrays import Array, Floats, Ints
from neutronid.physics import shields
from neutronid.physics.multiplicity import PAIR_LEGENDRE, pair_correlation
from neutronid.physics.sources import AMBIENT_GAMMA_FLUX, COSMIC_FLUX, Source
from neutronid.physics.transport import Hits, Target
from neutronid.simulation.emission import Emission, Member, emissions_of, lone
from neutronid.simulation.scene import Scene

FLASH = np.dtype(
    [
        ("time_ns", "f8"),
        ("light_mevee", "f4"),
        ("ionisation", "f4"),
        ("energy_mev", "f4"),
        ("stream", "u2"),
    ]
)
FAINTEST_MEVEE = 0.003
"""Fainter flashes are dropped: a judgement, at about four photoelectrons."""
_MOST_EXCESS = float(np.abs(PAIR_LEGENDRE[1:]).sum())
"""A bound on `pair_correlation` less one."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Stream:
    """Particles of one kind and origin that head for the cells."""

    source: str
    member: Member
    origin_cm: Floats | None = None
    """None for a field from all sides."""

    def follow(self, numbers: Ints, target: Target, rng: Generator) -> tuple[Floats, Hits]:
        """Draw particles and transport them; return their energies in MeV and their hits.

        Parameters
        ----------
        numbers
            How many to draw for each burst. Those of a burst are consecutive.
        target
            The cells.
        rng
            The source of random numbers.
        """
        kind = self.member.kind
        energy_mev = self.member.spectrum.quantiles(rng.random(numbers.sum()))
        if self.origin_cm is None:
            return energy_mev, target.follow(target.from_all_sides(kind, energy_mev, rng), rng)
        particles = target.from_point(kind, energy_mev, self.origin_cm, rng)
        direction = particles.direction
        if self.member.is_back_to_back:
            second = numbers.cumsum()[numbers == 2] - 1
            direction[:, second] = -direction[:, second - 1]
        elif self.member.anisotropy:
            of_burst = np.repeat(numbers, numbers)
            for number in np.unique(numbers[numbers > 1]).tolist():
                bursts = int(np.count_nonzero(numbers == number))
                direction[:, of_burst == number] = self._correlated(number, bursts, target, rng)
        return energy_mev, target.follow(particles, rng)

    def _correlated(self, number: int, bursts: int, target: Target, rng: Generator) -> Floats:
        """Return the directions of fission neutrons, (3, bursts x number), by rejection.

        Their density is one plus the sum of each pair's excess over isotropy, so that one neutron
        is isotropic and any two follow `pair_correlation`.
        """
        assert self.origin_cm is not None
        first, second = np.triu_indices(number, 1)
        most = 1 + self.member.anisotropy * _MOST_EXCESS * len(first)
        kept = np.empty((3, 0, number))
        while missing := bursts - kept.shape[1]:
            tries = int(missing * most) + 20
            drawn = target.from_point("neutron", np.empty(number * tries), self.origin_cm, rng)
            direction = drawn.direction.reshape(3, number, tries)
            excess = sum(
                pair_correlation(np.einsum("xt,xt->t", direction[:, i], direction[:, j])) - 1
                for i, j in zip(first, second, strict=True)
            )
            is_kept = most * rng.random(tries) < 1 + self.member.anisotropy * excess
            kept = np.hstack([kept, direction[..., is_kept][..., :missing].swapaxes(1, 2)])
        return kept.reshape(3, -1)


@dataclass(frozen=True, eq=False)
class Bursts:
    """The particles of one emission that head for the cells."""

    streams: tuple[Stream, ...]
    numbers: Ints
    """The particles of each stream in each possible burst, (streams, bursts)."""
    rates_per_s: Floats
    """How often each of those bursts comes."""

    @property
    def particles_per_s(self) -> float:
        """The rate of all its particles."""
        return float(self.numbers.sum(axis=0) @ self.rates_per_s)


@dataclass(frozen=True, eq=False)
class Flashes:
    """The flashes of one stream, with a row for each in every array."""

    stream: Stream
    records: Array
    """Of type `FLASH`."""
    cell: Ints
    place_cm: Floats
    particle: Ints
    emitted_ns: Floats


def bursts_of(
    scene: Scene, sources: Sequence[Source], target: Target, origins_cm: Sequence[Floats]
) -> list[Bursts]:
    """Return the bursts of every emission and field that reaches the cells.

    Parameters
    ----------
    scene
        The sources' rates, their shield and the backgrounds.
    sources
        The sources that the scene names, in its order.
    target
        The cells.
    origins_cm
        The position (x, y, z) of each source.
    """
    bursts = []
    layers = shields.stated_layers(scene.shield) or ()
    room = target.field_area_cm2 / (4 * np.pi * shields.ROOM_DISTANCE_CM**2)
    rates = scene.sources.values()
    for source, rate_per_s, origin_cm in zip(sources, rates, origins_cm, strict=True):
        aimed = target.aimed_share(origin_cm)
        for emission in emissions_of(source, layers, scene.gammas_per_neutron):
            bursts.append(_bursts(source.name, emission, rate_per_s, aimed, origin_cm))
        if scene.room_scatter and (leaving := source.neutrons):
            leaving = shields.transmitted(leaving, scene.shield) if scene.shield else leaving
            scattered = lone("neutron", shields.transmitted(leaving, shields.ROOM))
            bursts.append(_bursts(source.name, scattered, rate_per_s * room))
    if scene.cosmic:
        bursts.append(_bursts("cosmic", lone("neutron", COSMIC_FLUX), target.field_area_cm2))
    if scene.ambient_gammas:
        for spectrum in AMBIENT_GAMMA_FLUX:
            bursts.append(_bursts("ambient", lone("gamma", spectrum), target.field_area_cm2))
    return [each for each in bursts if each.particles_per_s > 0]


def _bursts(
    name: str,
    emission: Emission,
    rate_per_s: float,
    aimed: float = 1.0,
    origin_cm: Floats | None = None,
) -> Bursts:
    chances = np.ones(1) if emission.neutrons is None else emission.neutrons
    for member in emission.members:
        heading = np.atleast_2d(member.numbers @ _aiming(member, aimed))
        chances = np.einsum("n...,nk->n...k", chances, heading)
    rates_per_s = rate_per_s * emission.frequency * chances.sum(axis=0)
    rates_per_s.flat[0] = 0
    numbers = np.nonzero(rates_per_s > 0)
    streams = (Stream(source=name, member=each, origin_cm=origin_cm) for each in emission.members)
    return Bursts(tuple(streams), np.array(numbers), rates_per_s[numbers])


def _aiming(member: Member, aimed: float) -> Floats:
    """Return the chance that, of some particles (the row), some leave within the cells' cone."""
    count = np.arange(member.numbers.shape[-1])
    emitted, chance = count[:, None], aimed * min(member.spectrum.total, 1.0)
    if member.is_back_to_back and aimed < 1:
        return _binomial(count, emitted // 2, 2 * chance)
    # Each pair is in the cone together more often than if independent, by the Legendre series
    # with each term times the square of its polynomial's mean over the cone.
    order, rim = np.arange(1, len(PAIR_LEGENDRE)), 1 - 2 * aimed
    means = (eval_legendre(order - 1, rim) - eval_legendre(order + 1, rim)) / (2 * order + 1)
    excess = member.anisotropy * chance**2 * (PAIR_LEGENDRE[1:] @ (means / (2 * aimed)) ** 2)
    others = _binomial(count, np.maximum(emitted - 2, 0), chance)
    shifted = emitted * (emitted - 1) / 2 * np.diff(others, 2, prepend=np.zeros((len(count), 2)))
    return np.asarray(_binomial(count, emitted, chance) + excess * shifted)


def _binomial(count: Ints, trials: Ints, chance: float) -> Floats:
    """Return the binomial law; importing scipy.stats would cost more than a short run does."""
    failures = np.maximum(trials - count, 0)
    return np.asarray(comb(trials, count) * chance**count * (1 - chance) ** failures)


def flashes(
    bursts: Sequence[Bursts], target: Target, duration_s: float, rng: Generator
) -> Iterator[Flashes]:
    """Yield the flashes of each stream in a stretch of time, in no order.

    Parameters
    ----------
    bursts
        The particles that head for the cells.
    target
        The cells.
    duration_s
        The length of the stretch, from whose start times are counted.
    rng
        The source of random numbers.
    """
    index = 0
    for each in bursts:
        repeats = rng.poisson(each.rates_per_s * duration_s)
        burst_ns = rng.random(repeats.sum()) * duration_s * 1e9
        for stream, possible in zip(each.streams, each.numbers, strict=True):
            numbers = np.repeat(possible, repeats)
            energy_mev, hits = stream.follow(numbers, target, rng)
            seen = np.flatnonzero(hits.light_mevee > FAINTEST_MEVEE)
            particle, records = hits.history[seen], np.empty(len(seen), FLASH)
            emitted_ns = np.repeat(burst_ns, numbers)[particle]
            records["time_ns"] = emitted_ns + hits.time_ns[seen]
            records["light_mevee"] = hits.light_mevee[seen]
            records["ionisation"] = hits.ionisation[seen]
            records["energy_mev"], records["stream"] = energy_mev[particle], index
            index += 1
            yield Flashes(
                stream, records, hits.cell[seen], hits.place_cm[seen], particle, emitted_ns
            )
