"""Sources of neutrons and gammas. docs/methods/physics.md gives the origin of each spectrum."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres
from neutronid.core.errors import InputError
from neutronid.core.sources import EnergySpectrum
from neutronid.physics import alpha_n
from neutronid.physics.multiplicity import FISSIONS
from neutronid.physics.scintillators import spelling_key

_TOP_MEV = 20
"""Where the evaluated reaction channels on carbon, and the shields' tables, end."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Source:
    """What is emitted for each neutron, or for each decay of a check source."""

    name: str
    family: str | None = None
    neutrons: EnergySpectrum | None = None
    prompt_gammas: tuple[EnergySpectrum, ...] = ()
    """Those that leave in time with its neutrons, or with each other in a check source."""
    other_gammas: tuple[EnergySpectrum, ...] = ()
    approximation: str | None = None
    """What to tell users, where the neutron spectrum is less sure than a standard's."""
    parts: tuple[tuple["Source", float], ...] = ()
    """An item's sources, with their shares of its neutrons."""

    @property
    def gammas(self) -> tuple[EnergySpectrum, ...]:
        """All gammas of its own, without those of its actinides' decay or of its surroundings."""
        return self.prompt_gammas + self.other_gammas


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


def _prompt_fission_gammas(energy_mev: Floats) -> Floats:
    """Return the fit to Maienschein's spectrum (Valentine, Ann. Nucl. Energy 28 (2001) 191)."""
    rising = 38.13 * (energy_mev - 0.085) * np.exp(1.648 * energy_mev)
    falling = np.where(
        energy_mev < 1, 26.8 * np.exp(-2.3 * energy_mev), 8 * np.exp(-1.1 * energy_mev)
    )
    return np.asarray(np.where(energy_mev < 0.3, rising, falling))


def _fission(name: str, neutrons: EnergySpectrum) -> Source:
    fissions = 1 / FISSIONS[name].moment(1)
    prompt = FISSIONS[name].prompt_gammas * fissions
    return Source(
        name=name,
        family="fission",
        neutrons=neutrons,
        prompt_gammas=(_from_density(_prompt_fission_gammas, np.geomspace(0.1, 8, 80), prompt),),
        other_gammas=(_continuum(_DELAYED_SLOPE_PER_MEV, _DELAYED_GAMMAS * fissions),),
    )


_DELAYED_GAMMAS = 6.7
"""From the products of one fission, above 0.1 MeV. Calculated for Cf-252, and used for all."""
_DELAYED_SLOPE_PER_MEV = 1.25
"""A model, whose mean energy of 0.9 MeV gives the fission products about 6 MeV of gammas."""

SECONDARY_GAMMAS = (_continuum(1.5, 0.5), _line(2.223, 0.05))
"""A model, for simulated runs, of the gammas that one neutron makes in the cells and the room."""

# Beryllium's yield is measured, to 5 % (doi 10.7538/yzk.2008.42.04.0300). The other targets' are
# calculated from the levels that americium's or plutonium's alphas populate in SOURCES 4C and
# JENDL-5, and are good to a factor of 2. Lines of (alpha,p) reactions are left out.
_BERYLLIUM_GAMMAS = (_line(4.439, 0.575),)
_SODIUM_22_GAMMAS = (_line(0.510999, 1.807), _line(1.274537, 0.9994))

NEUTRON_SOURCES = (
    _fission(
        "Cf-252",
        _from_density(lambda mev: np.sqrt(mev) * np.exp(-mev / 1.42), np.linspace(0, 20, 401)),
    ),
    _fission("Pu-240", _watt(0.79493, 4.68927)),
    _fission("Cm-244", _watt(0.902523, 3.72033)),
    _fission("U-238", _watt(0.648318, 6.81057)),
    Source(
        name="Am-Be",
        family="alpha-Be",
        neutrons=_groups(_AM_BE_EDGES, _AM_BE),
        prompt_gammas=_BERYLLIUM_GAMMAS,
    ),
    Source(
        name="Pu-Be",
        family="alpha-Be",
        neutrons=_alpha_n(alpha_n.PU_BE),
        prompt_gammas=_BERYLLIUM_GAMMAS,
        approximation="Am-Be's standard spectrum, times a calculated ratio",
    ),
    Source(
        name="Am-B",
        family="alpha-B",
        neutrons=_alpha_n(alpha_n.BORON),
        prompt_gammas=(_line(2.313, 0.08),),
        approximation="a thick target's spectrum; a sealed source's is about 6 % softer",
    ),
    Source(
        name="Am-Li",
        family="alpha-Li",
        neutrons=_groups(_AM_LI_EDGES, _AM_LI),
        # From the alphas' inelastic scattering. The yield is a guess.
        other_gammas=(_line(0.478, 1.0),),
        approximation="one source's spectrum; the tail above 1.5 MeV differs between sources",
    ),
    Source(
        name="alpha-O",
        family="alpha-O",
        neutrons=_alpha_n(alpha_n.OXYGEN),
        prompt_gammas=tuple(map(_line, (0.350, 1.395, 1.634, 2.438), (0.5, 0.08, 0.06, 0.04))),
    ),
    Source(
        name="alpha-F",
        family="alpha-F",
        neutrons=_alpha_n(alpha_n.FLUORINE),
        prompt_gammas=(_line(0.891, 0.12), _line(1.528, 0.025)),
        # The first is from a level that lives for 0.35 us. Each neutron also leaves an atom of
        # Na-22, whose decays keep pace once the item is several years old.
        other_gammas=(_line(0.583, 0.45), *_SODIUM_22_GAMMAS),
    ),
    Source(
        name="alpha-C",
        family="alpha-C",
        neutrons=_alpha_n(alpha_n.CARBON),
        # The slower alphas of Pu-239 give under 0.001.
        prompt_gammas=(_line(6.129, 0.07),),
    ),
    Source(name="D-D", family="D-D", neutrons=_peak(2.45, 0.06)),
    Source(name="D-T", family="D-T", neutrons=_peak(14.1, 0.2)),
)
GAMMA_SOURCES = (
    Source(name="Na-22", prompt_gammas=_SODIUM_22_GAMMAS),
    Source(name="Cs-137", prompt_gammas=(_line(0.661657, 0.851),)),
    Source(name="Co-60", prompt_gammas=(_line(1.173228, 0.9985), _line(1.332492, 0.9998))),
    Source(name="C-12", prompt_gammas=(_line(4.439, 1.0),)),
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
    return Source(name=name, family=name, neutrons=neutrons)


def _mass_first(name: str) -> str:
    return re.sub(r"(\D+)(\d+)", r"\2\1", spelling_key(name))
