"""Templates from a response and the spectra of sources."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.bank import PHYSICS_TOLERANCES, Template, Tolerances
from neutronid.core.detector.calibration import Resolution
from neutronid.core.detector.cells import DEFAULT_SIZE_MM, Cell
from neutronid.core.sources import EnergySpectrum, Response
from neutronid.physics.scintillators import scintillator_of
from neutronid.physics.shields import ROOM, SHIELDS, transmitted
from neutronid.physics.sources import COSMIC_FLUX, Source

VARIANTS = (*SHIELDS, ROOM)
COSMIC = "cosmic"
# A D-D generator's line moves by 15 % with angle; the others' spectra are approximations.
_SOURCE_ENERGY = {"D-D": 0.12, "Pu-Be": 0.07, "Am-B": 0.07, "Am-Li": 0.10}
_WIDER = 1.5


def fold(response: Response, sources: Sequence[Source]) -> dict[str, Floats]:
    """The arrays that `templates_of` needs; they are what is worth caching."""

    def light(spectrum: EnergySpectrum) -> Floats:
        return spectrum.regrouped(response.energy_edges_mev) @ response.counts_cm2

    spectra = [source.neutrons for source in sources if source.neutrons]
    return {
        "edges": response.light_edges_mevee,
        "bare": np.array([light(spectrum) for spectrum in spectra]),
        "variants": np.array(
            [[light(transmitted(spectrum, name)) for name in VARIANTS] for spectrum in spectra]
        ),
        "cosmic": light(COSMIC_FLUX),
        "depth_cm": np.array(response.depth_cm),
    }


def templates_of(
    folded: Mapping[str, Floats],
    sources: Sequence[Source],
    resolution: Resolution | None,
    tolerances: Tolerances,
    provenance: Mapping[str, Any],
) -> tuple[Template, ...]:
    """One for each source, in counts per neutron/cm2, and last the cosmic background's."""
    cosmic = Template(
        name=COSMIC,
        family=COSMIC,
        origin="physics",
        edges=folded["edges"],
        values=folded["cosmic"],
        normalisation="per_fluence",
        resolution=resolution,
        tolerances=tolerances,
        is_background=True,
        provenance=provenance,
    )
    templates = (
        replace(
            cosmic,
            name=source.name,
            family=source.family or source.name,
            values=values,
            depth_cm=round(float(folded["depth_cm"]), 2),
            tolerances=replace(
                tolerances, source_energy=_SOURCE_ENERGY.get(source.name, tolerances.source_energy)
            ),
            variants=dict(zip(VARIANTS, variants, strict=True)),
            is_background=False,
            provenance={**provenance, "approximation": source.approximation}
            if source.approximation
            else provenance,
        )
        for source, values, variants in zip(
            sources, folded["bare"], folded["variants"], strict=True
        )
    )
    return (*templates, cosmic)


def resolution_of(cells: Sequence[Cell]) -> Resolution:
    """The root mean square over the cells."""
    terms = [
        (each.alpha, each.beta, each.gamma)
        for each in (scintillator_of(cell).resolution for cell in cells)
    ]
    alpha, beta, gamma = np.sqrt(np.mean(np.square(terms), axis=0)).round(6).tolist()
    return Resolution(alpha=alpha, beta=beta, gamma=gamma)


def tolerances_of(cells: Sequence[Cell]) -> Tolerances:
    """Wider wherever a value is unverified."""
    unverified = {name for cell in cells for name in scintillator_of(cell).unverified}
    curve, resolution, density = (
        _WIDER if name in unverified else 1 for name in ("light_curve", "resolution", "density")
    )
    usual = PHYSICS_TOLERANCES
    return replace(
        usual,
        light_curve=usual.light_curve * curve,
        resolution=usual.resolution * resolution,
        shape=(usual.shape[0] * density, usual.shape[1]),
    )


def assumptions_of(cells: Sequence[Cell]) -> tuple[str, ...]:
    """What a result from these cells' templates must repeat."""
    notes = []
    if any(cell.size_mm is None for cell in cells):
        diameter, depth = DEFAULT_SIZE_MM
        notes.append(
            f"The cell is taken to be {diameter:g} x {depth:g} mm; --cell-mm states another size."
        )
    for material in map(scintillator_of, cells):
        if material.unverified:
            values = ", ".join(name.replace("_", " ") for name in material.unverified)
            notes.append(f"Unverified for {material.name}, and so given more tolerance: {values}.")
    return tuple(dict.fromkeys(notes))
