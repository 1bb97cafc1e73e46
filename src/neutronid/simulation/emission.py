"""What leaves a source and its shield, and which of it leaves at the same moment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import comb, factorial

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres
from neutronid.core.sources import EnergySpectrum
from neutronid.physics import shield_gammas
from neutronid.physics.gammas import ELECTRON_MEV
from neutronid.physics.multiplicity import BERYLLIUM_PAIRED_SHARE, FISSIONS, GAMMA_SHAPE
from neutronid.physics.shields import COARSE_EDGES_MEV, GROUP_EDGES_MEV, Layer, transfer_matrix
from neutronid.physics.sources import SECONDARY_GAMMAS, Source
from neutronid.physics.tagging import beryllium_share
from neutronid.physics.transport import Kind

_ONE, _TWO = np.array([0.0, 1.0]), np.array([0.0, 0.0, 1.0])
"""The chances of 0, 1, ... particles, where their number is certain."""
_GAMMAS = np.arange(32)
"""The possible numbers of prompt gammas; about one fission in a million has more."""
_BERYLLIUM_PAIRS_BELOW_MEV = 2.2
"""A model value: Be(n,2n) takes 1.7 MeV from a neutron of about 4 MeV, and two share the rest."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Member:
    """The particles of one kind and spectrum in an emission."""

    kind: Kind
    spectrum: EnergySpectrum
    """Its total is the chance that each of the particles leaves the shield."""
    numbers: Floats
    """The chances of 0, 1, ... particles. Rows, if it has them, are by the number of neutrons."""
    anisotropy: float = 0.0
    """How much of `multiplicity.pair_correlation` the particles keep, from 0 to 1."""
    is_back_to_back: bool = False


@dataclass(frozen=True, eq=False)
class Emission:
    """Particles that leave together, such as those of one fission."""

    frequency: float
    """For each neutron of the source, or each decay of a check source."""
    members: tuple[Member, ...]
    neutrons: Floats | None = None
    """The chances of 0, 1, ... neutrons at the source."""


def emissions_of(
    source: Source, layers: Sequence[Layer], gammas_per_neutron: float | None = None
) -> list[Emission]:
    """Return all that leaves a shielded source. The room's gammas come last, as if from it.

    Parameters
    ----------
    source
        The source, or an item of several.
    layers
        The shield, from the source outwards.
    gammas_per_neutron
        The source's and the room's gammas together, in place of their own number. Any beyond that
        number are unrelated in time to the neutrons. What a shield makes is not changed.
    """
    if source.neutrons is None:
        return [_decay(source, layers)]
    scale = 1.0
    if gammas_per_neutron is not None:
        scale = gammas_per_neutron / sum(each.total for each in source.gammas + SECONDARY_GAMMAS)
    emissions = [
        replace(emission, frequency=share * emission.frequency)
        for part, share in source.parts or ((source, 1.0),)
        for emission in _reactions(part, layers, scale)
    ]
    leaving = sum(spectrum.total for spectrum in _passing(source.neutrons, layers)[:2])
    return emissions + [lone("gamma", each, scale * leaving) for each in SECONDARY_GAMMAS]


def lone(kind: Kind, spectrum: EnergySpectrum, scale: float = 1.0) -> Emission:
    """Return particles that leave one at a time.

    Parameters
    ----------
    kind
        Whether the particles are neutrons or gammas.
    spectrum, scale
        Their product is the number of particles.
    """
    member = Member(kind=kind, spectrum=_unit(spectrum), numbers=_ONE)
    return Emission(scale * spectrum.total, (member,))


def _decay(source: Source, layers: Sequence[Layer]) -> Emission:
    """Return a check source's cascade. Its gammas are isotropic, but for those of annihilation."""
    members = []
    for line in source.gammas:
        if np.isclose(line.edges_mev[0], ELECTRON_MEV):
            numbers = np.array([1 - line.total / 2, 0, line.total / 2])
            members.append(replace(_gammas(line, layers, numbers), is_back_to_back=True))
        else:
            members.append(_gammas(line, layers, np.array([1 - line.total, line.total])))
    return Emission(1.0, tuple(members))


def _reactions(source: Source, layers: Sequence[Layer], scale: float) -> Iterator[Emission]:
    """Yield the emissions of one nuclide or reaction, with `scale` times its gammas."""
    neutrons, in_time = source.neutrons, min(scale, 1.0)
    assert neutrons is not None
    if source.family == "fission":
        fission = FISSIONS[source.name]
        odds = in_time * fission.prompt_gammas / GAMMA_SHAPE
        numbers = comb(_GAMMAS + GAMMA_SHAPE - 1, _GAMMAS) * odds**_GAMMAS
        numbers /= (1 + odds) ** (_GAMMAS + GAMMA_SHAPE)
        gammas = [_gammas(each, layers, numbers) for each in source.prompt_gammas]
        yield from _with_neutrons(neutrons, fission.probabilities, gammas, layers, anisotropy=1.0)
    else:
        if source.family == "alpha-Be":
            neutrons, paired, single = _beryllium_branches(neutrons, source.prompt_gammas[0].total)
            yield from _with_neutrons(paired, _TWO, [], layers)
            yield from _with_neutrons(single, _ONE, [], layers)
        chances = [min(in_time * line.total / neutrons.total, 1) for line in source.prompt_gammas]
        gammas = [
            _gammas(line, layers, np.array([1 - chance, chance]))
            for line, chance in zip(source.prompt_gammas, chances, strict=True)
        ]
        yield from _with_neutrons(neutrons, _ONE, gammas, layers)
    for spectra, share in ((source.prompt_gammas, scale - in_time), (source.other_gammas, scale)):
        yield from (lone("gamma", _shielded(each, layers), share) for each in spectra)


def _beryllium_branches(neutrons: EnergySpectrum, gammas: float) -> list[EnergySpectrum]:
    """Return the neutrons that leave with a 4.44 MeV gamma, in pairs, and alone."""
    energy_mev = centres(neutrons.edges_mev)
    tagged = neutrons.weights * beryllium_share(energy_mev)
    others = neutrons.weights - tagged
    # The measured yield of gammas sets the total, and the model only the shape.
    tagged += others * max(gammas - tagged.sum(), 0) / others.sum()
    paired = (neutrons.weights - tagged) * (energy_mev < _BERYLLIUM_PAIRS_BELOW_MEV)
    paired *= BERYLLIUM_PAIRED_SHARE / paired.sum()
    branches = tagged, paired, neutrons.weights - tagged - paired
    return [replace(neutrons, weights=weights) for weights in branches]


def _with_neutrons(
    spectrum: EnergySpectrum,
    chances: Floats,
    gammas: list[Member],
    layers: Sequence[Layer],
    anisotropy: float = 0.0,
) -> Iterator[Emission]:
    """Yield neutrons with their gammas, and then what they make in the shield on its own."""
    count = np.arange(len(chances))
    single, doubled, undeflected = _passing(_unit(spectrum), layers)
    members = [
        Member(
            kind="neutron",
            spectrum=single,
            numbers=np.eye(len(chances)),
            anisotropy=anisotropy * undeflected**2,
        ),
        *gammas,
    ]
    if layers:
        prompt, every = (_made(spectrum, layers, prompt_only) for prompt_only in (True, False))
        mean = count[:, None] * prompt.sum() / spectrum.total
        numbers = np.exp(-mean) * mean**_GAMMAS / factorial(_GAMMAS)
        inelastic = _unit(shield_gammas.as_spectrum(prompt))
        members.append(Member(kind="gamma", spectrum=inelastic, numbers=numbers))
        pair = Member(kind="neutron", spectrum=_unit(doubled), numbers=_TWO)
        yield Emission(spectrum.total * doubled.total / 2, (pair,))
        # Capture comes about 0.1 ms later, so its gammas are alone in any coincidence window.
        yield lone("gamma", shield_gammas.as_spectrum(every - prompt))
    yield Emission(spectrum.total / float(count @ chances), tuple(members), chances)


def _passing(
    neutrons: EnergySpectrum, layers: Sequence[Layer]
) -> tuple[EnergySpectrum, EnergySpectrum, float]:
    """Return the neutrons that leave singly and from (n,2n), and the share that keep their energy.

    Where more neutrons leave than enter, the softest are taken to be those of (n,2n).
    """
    if not layers:
        return neutrons, replace(neutrons, weights=0 * neutrons.weights), 1.0
    entering = neutrons.regrouped(GROUP_EDGES_MEV)
    matrix = transfer_matrix(*layers[0], is_fine=True)
    for layer in layers[1:]:
        matrix = matrix @ transfer_matrix(*layer, is_fine=True)
    gained = np.clip(matrix.sum(axis=1, keepdims=True) - 1, 0, 1)
    doubled = entering @ np.diff(np.minimum(matrix.cumsum(axis=1), 2 * gained), prepend=0)
    single = np.maximum(entering @ matrix - doubled, 0)
    return (
        EnergySpectrum(edges_mev=GROUP_EDGES_MEV, weights=single),
        EnergySpectrum(edges_mev=GROUP_EDGES_MEV, weights=doubled),
        float(entering @ matrix.diagonal() / (single.sum() or 1)),
    )


def _made(neutrons: EnergySpectrum, layers: Sequence[Layer], prompt_only: bool) -> Floats:
    """Return the gammas in each slot that neutrons make in a shield, and that leave it."""
    entering = neutrons.regrouped(COARSE_EDGES_MEV)
    gammas = np.zeros(len(shield_gammas.GAMMA_ENERGIES_MEV))
    for layer in layers:
        gammas = gammas @ shield_gammas.gamma_transfer(*layer)
        gammas += entering @ shield_gammas.gamma_production(*layer, prompt_only)
        entering = entering @ transfer_matrix(*layer)
    return gammas


def _gammas(spectrum: EnergySpectrum, layers: Sequence[Layer], numbers: Floats) -> Member:
    return Member(kind="gamma", spectrum=_shielded(_unit(spectrum), layers), numbers=numbers)


def _shielded(spectrum: EnergySpectrum, layers: Sequence[Layer]) -> EnergySpectrum:
    if not layers:
        return spectrum
    gammas = shield_gammas.in_slots((spectrum,))
    for layer in layers:
        gammas = gammas @ shield_gammas.gamma_transfer(*layer)
    return shield_gammas.as_spectrum(gammas)


def _unit(spectrum: EnergySpectrum) -> EnergySpectrum:
    return replace(spectrum, weights=spectrum.weights / (spectrum.total or 1))
