"""The check sources that are known, and the names that people give them."""

import re
import unicodedata

from neutronid.core.errors import InputError

ELECTRON_MEV = 0.510999
NA22, CS137, CO60, CARBON_LINE = "Na-22", "Cs-137", "Co-60", "Am-Be"

# Gamma energies in MeV for each edge that is fitted, lowest edge first. The lines of Co-60 are
# equally strong and too close to resolve, so they share a fit.
EDGE_LINES_MEV: dict[str, tuple[tuple[float, ...], ...]] = {
    CS137: ((0.661657,),),
    NA22: ((ELECTRON_MEV,), (1.274537,)),
    CO60: ((1.173228, 1.332492),),
    CARBON_LINE: ((4.439,),),
    "Pu-Be": ((4.439,),),
}

_SPELLINGS = {
    CS137: r"(cs|ca?esium)137|137cs",
    NA22: r"(na|sodium)22|22na",
    CO60: r"(co|cobalt)60|60co",
    CARBON_LINE: r"(241am|am(241)?)9?be|4[.,]4(4|3[89]?)?(mev)?|c12|12c",
    "Pu-Be": r"(23[89]pu|pu(23[89])?)9?be",
}


def canonical_nuclide(text: str) -> str:
    """Return the usual name of a check source: ``22Na`` gives ``Na-22``.

    Parameters
    ----------
    text
        The name, however it is spelt.
    """
    bare = re.sub(r"[^a-z0-9.,]", "", unicodedata.normalize("NFKC", text).lower())
    for nuclide, spelling in _SPELLINGS.items():
        if re.fullmatch(spelling, bare):
            return nuclide
    raise InputError(
        f"{text!r} is not a known check source; use Cs-137, Na-22, Co-60, "
        "or Am-Be, Pu-Be or 4.44 for the 4.44 MeV line"
    )


def emits_neutrons(nuclide: str) -> bool:
    """Return whether a source's run also holds neutrons, so that only its gammas show the edge.

    Parameters
    ----------
    nuclide
        The name of a check source, however it is spelt.
    """
    return EDGE_LINES_MEV[canonical_nuclide(nuclide)] == EDGE_LINES_MEV[CARBON_LINE]


def compton_edge_mev(gamma_mev: float) -> float:
    """Return the most energy that one scatter gives an electron, ``2 E^2 / (m c^2 + 2 E)``.

    Parameters
    ----------
    gamma_mev
        The photon's energy, E.
    """
    return 2 * gamma_mev**2 / (ELECTRON_MEV + 2 * gamma_mev)
