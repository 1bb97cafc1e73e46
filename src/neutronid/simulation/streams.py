"""From sources to flashes of light in a cell, at their true rates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from neutronid.core.arrays import Array, Floats
from neutronid.core.sources import EnergySpectrum
from neutronid.physics import shields
from neutronid.physics.sources import AMBIENT_GAMMA_FLUX, COSMIC_FLUX, SECONDARY_GAMMAS, Source
from neutronid.physics.transport import Hits, Kind, Target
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


@dataclass(frozen=True, kw_only=True, eq=False)
class Stream:
    """Particles of one kind and origin that head for the cells."""

    source: str
    kind: Kind
    spectrum: EnergySpectrum
    rate_per_s: float
    origin_cm: Floats | None = None
    """None for a field from all sides."""

    def follow(self, count: int, target: Target, rng: Generator) -> tuple[Floats, Hits]:
        """Draw particles and transport them; return their energies in MeV and their hits.

        Parameters
        ----------
        count
            How many to draw.
        target
            The cells.
        rng
            The source of random numbers.
        """
        energy_mev = self.spectrum.quantiles(rng.random(count))
        if self.origin_cm is None:
            particles = target.from_all_sides(self.kind, energy_mev, rng)
        else:
            particles = target.from_point(self.kind, energy_mev, self.origin_cm, rng)
        return energy_mev, target.follow(particles, rng)


def streams_of(
    scene: Scene, sources: Sequence[Source], target: Target, origins_cm: Sequence[Floats]
) -> list[Stream]:
    """Return a stream for each kind and origin of particle that heads for the cells.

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
    streams = []
    room = target.field_area_cm2 / (4 * np.pi * shields.ROOM_DISTANCE_CM**2)

    def add(
        name: str, kind: Kind, spectrum: EnergySpectrum, scale: float, origin: Floats | None = None
    ) -> None:
        rate_per_s = scale * spectrum.total
        if rate_per_s > 0:
            streams.append(
                Stream(
                    source=name,
                    kind=kind,
                    spectrum=spectrum,
                    rate_per_s=rate_per_s,
                    origin_cm=origin,
                )
            )

    rates = scene.sources.values()
    for source, rate_per_s, origin_cm in zip(sources, rates, origins_cm, strict=True):
        aimed = target.aimed_share(origin_cm)
        for kind, spectrum, share in _leaving(source, scene):
            add(source.name, kind, spectrum, rate_per_s * share * aimed, origin_cm)
            if scene.room_scatter and kind == "neutron":
                scattered = shields.transmitted(spectrum, shields.ROOM)
                add(source.name, kind, scattered, rate_per_s * room)
    if scene.cosmic:
        add("cosmic", "neutron", COSMIC_FLUX, target.field_area_cm2)
    if scene.ambient_gammas:
        for spectrum in AMBIENT_GAMMA_FLUX:
            add("ambient", "gamma", spectrum, target.field_area_cm2)
    return streams


def _leaving(source: Source, scene: Scene) -> Iterator[tuple[Kind, EnergySpectrum, float]]:
    """What comes out of the shield, each with a factor on its number."""
    share = shields.gamma_transmission(scene.shield) if scene.shield else 1.0
    gammas = source.gammas
    if source.neutrons is not None:
        gammas += SECONDARY_GAMMAS
        behind = (
            shields.transmitted(source.neutrons, scene.shield) if scene.shield else source.neutrons
        )
        yield "neutron", behind, 1.0
        if scene.gammas_per_neutron is not None:
            share *= scene.gammas_per_neutron / sum(spectrum.total for spectrum in gammas)
    for spectrum in gammas:
        yield "gamma", spectrum, share


def flashes(streams: Sequence[Stream], target: Target, duration_s: float, rng: Generator) -> Array:
    """Return the `FLASH` records of one cell in order of time, for independent particles.

    Parameters
    ----------
    streams
        The particles that head for it.
    target
        The cells.
    duration_s
        The length of the stretch, from whose start times are counted.
    rng
        The source of random numbers.
    """
    parts = []
    for index, stream in enumerate(streams):
        energy_mev, hits = stream.follow(rng.poisson(stream.rate_per_s * duration_s), target, rng)
        seen = np.flatnonzero(hits.light_mevee > FAINTEST_MEVEE)
        part = np.empty(len(seen), FLASH)
        part["light_mevee"], part["ionisation"] = hits.light_mevee[seen], hits.ionisation[seen]
        part["energy_mev"], part["stream"] = energy_mev[hits.history[seen]], index
        parts.append(part)
    mixed = np.concatenate(parts)
    mixed = mixed.take(rng.permutation(len(mixed)))
    mixed["time_ns"] = np.sort(rng.random(len(mixed))) * duration_s * 1e9
    return mixed
