"""Nuclear materials, as mixtures of the built-in sources.

Alpha is the ratio of (alpha,n) neutrons to those of spontaneous fission. It is calculated for the
pure compound from the yields of SOURCES 4C (Wilson et al., LA-UR-02-1839), with no multiplication.
"""

from dataclasses import replace

from neutronid.core.sources import EnergySpectrum
from neutronid.physics.scintillators import spelling_key
from neutronid.physics.shields import GROUP_EDGES_MEV
from neutronid.physics.sources import NEUTRON_SOURCES, Source, source_named

TRACE = 0.01
"""A part of an item that emits less than this share does not count as there; a judgement."""


def _compound(fission: str, target: str, alpha: float) -> dict[str, float]:
    return {fission: 1 / (1 + alpha), target: alpha / (1 + alpha)}


ITEM_SHARES = {
    # Plutonium with 6 % of Pu-240, ten years after its separation.
    "Pu-metal": {"Pu-240": 1.0},
    "PuO2": _compound("Pu-240", "alpha-O", 0.8),
    "PuF4": _compound("Pu-240", "alpha-F", 112),
    # Uranium with 4.5 % of U-235 and 0.04 % of U-234, whose alphas give most (alpha,n) neutrons.
    "U-metal": {"U-238": 1.0},
    "UO2": _compound("U-238", "alpha-O", 0.104),
    "UF6": _compound("U-238", "alpha-F", 14.3),
    "AmO2": {"alpha-O": 1.0},
}
"""Each item's sources, with their shares of the neutrons that it emits."""


def _scaled(parts: list[tuple[tuple[EnergySpectrum, ...], float]]) -> tuple[EnergySpectrum, ...]:
    return tuple(
        replace(spectrum, weights=share * spectrum.weights)
        for spectra, share in parts
        for spectrum in spectra
    )


def _mixture(name: str, shares: dict[str, float]) -> Source:
    """Return an item as one source, which is its own family unless it holds only one."""
    parts = {source_named(part, NEUTRON_SOURCES): share for part, share in shares.items()}
    main, *others = (part for part, share in parts.items() if share >= TRACE)
    weights = 0 * GROUP_EDGES_MEV[1:]
    for part, share in parts.items():
        weights += share * part.neutrons.regrouped(GROUP_EDGES_MEV) if part.neutrons else 0
    return Source(
        name=name,
        family=name if others else main.family,
        neutrons=EnergySpectrum(edges_mev=GROUP_EDGES_MEV, weights=weights),
        parts=tuple(parts.items()),
        prompt_gammas=_scaled([(part.prompt_gammas, share) for part, share in parts.items()]),
        other_gammas=_scaled([(part.other_gammas, share) for part, share in parts.items()]),
    )


def item_parts(name: str) -> tuple[str | None, dict[str, float]]:
    """Return the item of a name and its sources' shares, or else None and the name alone.

    Parameters
    ----------
    name
        In any spelling.
    """
    for item, shares in ITEM_SHARES.items():
        if spelling_key(item) == spelling_key(name):
            return item, shares
    return None, {name: 1.0}


ITEMS = tuple(_mixture(name, shares) for name, shares in ITEM_SHARES.items())
