"""Sources of neutrons and gammas. docs/physics.md gives the origin of each spectrum."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres
from neutronid.core.errors import InputError
from neutronid.core.sources import EnergySpectrum
from neutronid.physics import alpha_n
from neutronid.physics.scintillators import spelling_key

_TOP_MEV = 20
"""Where the evaluated reaction channels on carbon, and the shields' tables, end."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Source:
    """What is emitted for each neutron, or for each decay of a check source."""

    name: str
    family: str | None = None
    neutrons: EnergySpectrum | None = None
    gammas: tuple[EnergySpectrum, ...] = ()
    approximation: str | None = None
    """What to tell users, where the neutron spectrum is less sure than a standard's."""


def _from_density(
    density: Callable[[Floats], Floats], edges: Floats, total: float | None = 1.0
) -> EnergySpectrum:
    return _groups(edges, density(centres(edges)) * np.diff(edges), total)


def _groups(edges: Floats, weights: Floats, total: float | None = 1.0) -> EnergySpectrum:
    scale = 1.0 if total is None else total / weights.sum()
    return EnergySpectrum(edges_mev=edges, weights=weights * scale)


def _line(energy_mev: float, intensity: float) -> EnergySpectrum:
    return EnergySpectrum(edges_mev=np.array([energy_mev] * 2), weights=np.array([intensity]))


def _peak(centre_mev: float, sigma_mev: float) -> EnergySpectrum:
    edges = centre_mev + sigma_mev * np.linspace(-3, 3, 25)
    return _from_density(lambda mev: np.exp(-0.5 * ((mev - centre_mev) / sigma_mev) ** 2), edges)


def _cosmic_flux(energy_mev: Floats) -> Floats:
    """Return the flux per cm2 s MeV at sea level (Gordon et al., IEEE TNS 51 (2004) 3427)."""
    log = np.log(energy_mev)
    cascade = 1.006e-6 * np.exp(-0.35 * log**2 + 2.1451 * log)
    return np.asarray(cascade + 1.011e-3 * np.exp(-0.4106 * log**2 - 0.667 * log))


# ISO 8529-1:2001, in neutrons per 10,000. After the first, its groups are 0.2143 MeV wide.
_AM_BE_EDGES = np.r_[0, np.linspace(0.11, 11.03, 52)]
_AM_BE = np.array([
    144, 334, 313, 281, 250, 214, 198, 175, 192, 223, 215, 225, 228, 295, 356, 369, 346, 307,
    300, 269, 286, 318, 307, 333, 304, 274, 233, 206, 182, 177, 204, 183, 163, 168, 168, 188,
    184, 169, 144, 96.8, 65.2, 42.6, 36.7, 38.1, 50.6, 62.5, 55.2, 46.8, 37.0, 27.8, 15.1, 3.63,
])  # fmt: skip
# The IAEA's 2014 fit to a Gammatron source, regrouped, in neutrons per 1,000.
_AM_LI_EDGES = np.array(
    [0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.5, 2, 2.5, 3, 3.5]
)
_AM_LI = np.array([
    48.7, 79.2, 132.2, 178.7, 148.1, 84.4, 71.1, 56.0, 44.8, 36.2, 25.4, 16.8, 9.0, 10.3, 28.0,
    23.7, 4.3, 3.0,
])  # fmt: skip


def _alpha_n(weights: tuple[int, ...]) -> EnergySpectrum:
    return _groups(alpha_n.GROUP_MEV * np.arange(len(weights) + 1), np.array(weights))


def _watt(a_mev: float, b_per_mev: float) -> EnergySpectrum:
    """Return exp(-E / a) sinh(sqrt(b E)). The parameters are from Ensslin et al., LA-13422-M."""
    return _from_density(
        lambda energy: np.exp(-energy / a_mev) * np.sinh(np.sqrt(b_per_mev * energy)),
        np.linspace(0, _TOP_MEV, 401),
    )


def _continuum(slope_per_mev: float, total: float) -> EnergySpectrum:
    return _from_density(lambda mev: np.exp(-slope_per_mev * mev), np.geomspace(0.1, 8, 80), total)


# A model of the gammas that neutrons make in the capsule and the room.
_SECONDARY_GAMMAS = (_continuum(1.5, 0.5), _line(2.223, 0.05))
_BERYLLIUM_GAMMAS = (_line(4.439, 0.58), *_SECONDARY_GAMMAS)

NEUTRON_SOURCES = (
    Source(
        name="Cf-252",
        family="fission",
        neutrons=_from_density(
            lambda energy: np.sqrt(energy) * np.exp(-energy / 1.42), np.linspace(0, 20, 401)
        ),
        gammas=(_continuum(1.25, 2.2), *_SECONDARY_GAMMAS),
    ),
    # The prompt gammas for each neutron are by Valentine, Ann. Nucl. Energy 28 (2001) 191.
    *(
        Source(
            name=name,
            family="fission",
            neutrons=_watt(a_mev, b_per_mev),
            gammas=(_continuum(1.25, gammas), *_SECONDARY_GAMMAS),
        )
        for name, a_mev, b_per_mev, gammas in (
            ("Pu-240", 0.79493, 4.68927, 3.0),
            ("Cm-244", 0.902523, 3.72033, 2.6),
            ("U-238", 0.648318, 6.81057, 3.2),
        )
    ),
    Source(
        name="Am-Be",
        family="alpha-Be",
        neutrons=_groups(_AM_BE_EDGES, _AM_BE),
        gammas=_BERYLLIUM_GAMMAS,
    ),
    Source(
        name="Pu-Be",
        family="alpha-Be",
        neutrons=_alpha_n(alpha_n.PU_BE),
        gammas=_BERYLLIUM_GAMMAS,
        approximation="Am-Be's standard spectrum, times a calculated ratio",
    ),
    Source(
        name="Am-B",
        family="alpha-B",
        neutrons=_alpha_n(alpha_n.BORON),
        gammas=_SECONDARY_GAMMAS,
        approximation="a thick target's spectrum; a sealed source's is about 6 % softer",
    ),
    Source(
        name="Am-Li",
        family="alpha-Li",
        neutrons=_groups(_AM_LI_EDGES, _AM_LI),
        gammas=(_line(0.478, 1.0), *_SECONDARY_GAMMAS),
        approximation="one source's spectrum; the tail above 1.5 MeV differs between sources",
    ),
    *(
        Source(name=name, family=name, neutrons=_alpha_n(weights), gammas=_SECONDARY_GAMMAS)
        for name, weights in (
            ("alpha-O", alpha_n.OXYGEN),
            ("alpha-F", alpha_n.FLUORINE),
            ("alpha-C", alpha_n.CARBON),
        )
    ),
    Source(name="D-D", family="D-D", neutrons=_peak(2.45, 0.06), gammas=_SECONDARY_GAMMAS),
    Source(name="D-T", family="D-T", neutrons=_peak(14.1, 0.2), gammas=_SECONDARY_GAMMAS),
)
GAMMA_SOURCES = (
    Source(name="Na-22", gammas=(_line(0.510999, 1.807), _line(1.274537, 0.9994))),
    Source(name="Cs-137", gammas=(_line(0.661657, 0.851),)),
    Source(name="Co-60", gammas=(_line(1.173228, 0.9985), _line(1.332492, 0.9998))),
    Source(name="C-12", gammas=(_line(4.439, 1.0),)),
)
# Fields, per cm2 and second. The gammas are a model of a room's own: K-40, Tl-208 and a continuum.
COSMIC_FLUX = _from_density(_cosmic_flux, np.geomspace(0.1, 150, 241), None)
AMBIENT_GAMMA_FLUX = (_continuum(3.0, 3.0), _line(1.4608, 0.3), _line(2.6145, 0.06))


def source_named(name: str, among: tuple[Source, ...]) -> Source:
    """Return the source of a name, or raise `InputError` if there is none.

    Parameters
    ----------
    name
        A source's name in any spelling (``Cf-252``, ``252cf``), or one neutron energy (``5MeV``).
    among
        The sources that may be named.
    """
    for source in among:
        if spelling_key(name) in (spelling_key(source.name), _mass_first(source.name)):
            return source
    line = re.fullmatch(r"(\d{1,2}(?:\.\d+)?) ?mev", name.strip().lower())
    if line and 0.1 <= float(line[1]) < _TOP_MEV:
        return own_source(f"{float(line[1]):g}MeV", _peak(float(line[1]), 1e-4))
    raise InputError(
        f"unknown source {name!r}; --source takes {', '.join(source.name for source in among)}, "
        f"neutrons of one energy under {_TOP_MEV} MeV (as 5MeV), or a spectrum in a .csv file"
    )


def own_source(name: str, spectrum: EnergySpectrum) -> Source:
    """Return a source with a user's spectrum, normalised to one neutron.

    Parameters
    ----------
    name
        The name of the source, and of the family that it forms alone.
    spectrum
        Its neutrons, on any scale. At most 1 % may lie above 20 MeV.
    """
    above = 1 - spectrum.regrouped(np.array([0.0, _TOP_MEV]))[0] / spectrum.total
    if above > 0.01:
        raise InputError(
            f"{above:.0%} of the neutrons lie above {_TOP_MEV} MeV, where the model ends; "
            "if the energies are in keV, say so in the column names (low_kev, high_kev)"
        )
    neutrons = _groups(spectrum.edges_mev, spectrum.weights)
    return Source(name=name, family=name, neutrons=neutrons, gammas=_SECONDARY_GAMMAS)


def _mass_first(name: str) -> str:
    return re.sub(r"(\D+)(\d+)", r"\2\1", spelling_key(name))
