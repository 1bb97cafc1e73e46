"""What a shield does to gammas, and the gammas that neutrons make in it, from Geant4's tables.

Gammas are counted in slots: the groups of a continuum, and then one slot for each line. A gamma
stays in a line's slot only until it collides. As for neutrons, each layer is a solid sphere around
the source. The tables leave out bremsstrahlung, and treat hydrogen as a free gas.
"""

from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.binning import centres
from neutronid.core.sources import EnergySpectrum
from neutronid.physics.shields import COARSE_EDGES_MEV
from neutronid.physics.sources import Source

GAMMA_EDGES_MEV = np.linspace(0.1**0.5, 10**0.5, 41) ** 2
"""The continuum's groups, whose widths grow as a detector's resolution does."""
_LINES_MEV = np.array([
    0.350, 0.478, 0.511, 0.583, 0.662, 0.803, 0.847, 0.891, 1.173, 1.238, 1.275, 1.332, 1.461,
    1.528, 1.634, 2.082, 2.223, 2.313, 2.615, 3.684, 3.853, 4.439, 6.129, 7.368, 7.64,
])  # fmt: skip
_GROUPS = len(GAMMA_EDGES_MEV) - 1
GAMMA_ENERGIES_MEV = np.r_[centres(GAMMA_EDGES_MEV), _LINES_MEV]
"""The energy of each slot."""
LINE_SLOTS = {float(mev): _GROUPS + index for index, mev in enumerate(_LINES_MEV)}
"""The slot of each line, by its energy in MeV."""
PROMPT_NS = 50.0
"""A gamma that leaves within this time of its neutron's emission is prompt."""
_LINE_HALF_WIDTH = 0.01
"""A share of the energy. It holds the Doppler broadening of carbon's line, and iron's doublet."""


def slots_of(energies_mev: Floats, is_uncollided: Bools | bool = True) -> Ints:
    """Return the slot of each gamma.

    Parameters
    ----------
    energies_mev
        The gammas' energies. Those beyond the continuum count in its first or last group.
    is_uncollided
        Whether each may count as a line.
    """
    group = np.searchsorted(GAMMA_EDGES_MEV[1:-1], energies_mev)
    line = np.searchsorted(centres(_LINES_MEV), energies_mev)
    is_line = is_uncollided & (abs(energies_mev / _LINES_MEV[line] - 1) < _LINE_HALF_WIDTH)
    return np.where(is_line, _GROUPS + line, group)


def in_slots(spectra: tuple[EnergySpectrum, ...]) -> Floats:
    """Return the gammas in each slot.

    Parameters
    ----------
    spectra
        Lines and continua, which are summed. A line without a slot counts in its group.
    """
    gammas = np.zeros(len(GAMMA_ENERGIES_MEV))
    for spectrum in spectra:
        if spectrum.edges_mev[0] == spectrum.edges_mev[-1]:
            gammas[slots_of(spectrum.edges_mev[:1])] += spectrum.total
        else:
            gammas[:_GROUPS] += spectrum.regrouped(GAMMA_EDGES_MEV)
    return gammas


def as_spectrum(gammas: Floats) -> EnergySpectrum:
    """Return the gammas of all slots as one spectrum, whose lines are groups of no width.

    Parameters
    ----------
    gammas
        The gammas in each slot.
    """
    edges_mev = np.sort(np.r_[GAMMA_EDGES_MEV, _LINES_MEV, _LINES_MEV])
    continuum = EnergySpectrum(edges_mev=GAMMA_EDGES_MEV, weights=gammas[:_GROUPS])
    weights = continuum.regrouped(edges_mev)
    weights[np.searchsorted(edges_mev, _LINES_MEV)] = gammas[_GROUPS:]
    return EnergySpectrum(edges_mev=edges_mev, weights=weights)


def emitted_gammas(source: Source, prompt_only: bool = False) -> Floats:
    """Return the gammas in each slot that a bare source emits for each neutron.

    Parameters
    ----------
    source
        The source. What its neutrons make in a capsule or a room is not included.
    prompt_only
        Whether to count only the gammas that are in time with its neutrons.
    """
    return in_slots(source.prompt_gammas if prompt_only else source.gammas)


@lru_cache(maxsize=1024)
def gamma_transfer(material: str, thickness_cm: float) -> Floats:
    """Return the gammas that leave a layer in each slot, for one that enters in each (the rows).

    Uncollided gammas fall exponentially. The build-up of each slot, which is the ratio of its
    scattered gammas to the uncollided ones, is interpolated linearly in thickness.

    Parameters
    ----------
    material, thickness_cm
        The layer.
    """
    attenuation_per_cm = _stored()[f"{material}_attenuation"]
    build_up = _at_thickness(_build_up(material), material, thickness_cm)
    uncollided = np.exp(-attenuation_per_cm * thickness_cm)
    return np.asarray(uncollided[:, None] * (np.eye(len(uncollided)) + build_up))


@lru_cache(maxsize=1024)
def gamma_production(material: str, thickness_cm: float, prompt_only: bool = False) -> Floats:
    """Return the gammas that leave a layer in each slot, for one neutron that enters it.

    The rows are the groups of `COARSE_EDGES_MEV`. The tables are interpolated linearly.

    Parameters
    ----------
    material, thickness_cm
        The layer.
    prompt_only
        Whether to leave out the gammas that come after `PROMPT_NS`, mostly from capture.
    """
    tables = _stored()[f"{material}_prompt"]
    if not prompt_only:
        tables = tables + _stored()[f"{material}_delayed"]
    return np.asarray(_to_coarse_groups() @ _at_thickness(tables, material, thickness_cm))


def _at_thickness(tables: Floats, material: str, thickness_cm: float) -> Floats:
    """Return the interpolation between a material's tables, which are zero at no thickness."""
    radii_cm = _stored()[f"{material}_radii_cm"]
    return np.tensordot(_weights(np.r_[0, radii_cm], thickness_cm)[1:], tables, 1)


def _weights(nodes: Floats, at: float) -> Floats:
    """Return the weight of each node in a linear interpolation, which is flat beyond them."""
    index = np.arange(len(nodes))
    return np.asarray(np.maximum(1 - abs(index - np.interp(at, nodes, index)), 0))


@cache
def _to_coarse_groups() -> Floats:
    tabulated_mev = centres(_stored()["neutron_edges_mev"])
    return np.array([_weights(tabulated_mev, mev) for mev in centres(COARSE_EDGES_MEV)])


@cache
def _build_up(material: str) -> Floats:
    stored = _stored()
    free_paths = np.outer(stored[f"{material}_radii_cm"], stored[f"{material}_attenuation"])
    return np.asarray(
        stored[f"{material}_scattered"] * np.exp(np.minimum(free_paths, 100))[..., None]
    )


@cache
def _stored() -> dict[str, Floats]:
    with np.load(Path(__file__).parent / "data" / "gammas.npz") as stored:
        return {name: stored[name].astype(float) for name in stored if name != "source"}
