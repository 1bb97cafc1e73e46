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
from neutronid.physics.shields import COARSE_EDGES_MEV, ROOM, transmitted
from neutronid.physics.sources import COSMIC_FLUX, Source

VARIANTS = ("lead:5", "iron:5", "polyethylene:10", ROOM)
COSMIC = "cosmic"
# A D-D generator's line moves by 15 % with angle; the others' spectra are approximations.
_SOURCE_ENERGY = {"D-D": 0.08, "Pu-Be": 0.07, "Am-B": 0.07, "Am-Li": 0.10}
_WIDER = 1.5
"""The factor on the tolerance of a value that was not traced to a measurement; a judgement."""


def fold(response: Response, sources: Sequence[Source]) -> dict[str, Floats]:
    """Fold a response with each source's spectrum, bare and shielded, and with the cosmic flux.

    Parameters
    ----------
    response
        The detector's response to neutrons of each energy.
    sources
        The neutron sources.

    Returns
    -------
    folded
        The light ``edges``; the spectra ``bare`` (sources, bins), ``variants`` (sources, variants,
        bins) and ``cosmic`` (bins,); and the mean ``depth_cm`` of interaction.
    """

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
        "neutrons": np.array([spectrum.regrouped(COARSE_EDGES_MEV) for spectrum in spectra]),
        "response": np.array(
            [
                light(EnergySpectrum(edges_mev=COARSE_EDGES_MEV, weights=group))
                for group in np.eye(len(COARSE_EDGES_MEV) - 1)
            ]
        ),
        "depth_cm": np.array(response.depth_cm),
    }


def templates_of(
    folded: Mapping[str, Floats],
    sources: Sequence[Source],
    resolution: Resolution | None,
    tolerances: Tolerances,
    provenance: Mapping[str, Any],
) -> tuple[Template, ...]:
    """Return each source's template, in counts per neutron/cm2, and last the cosmic one.

    Parameters
    ----------
    folded
        The result of `fold` for these sources.
    sources
        The neutron sources.
    resolution
        The resolution that a fit must apply, or None if the response includes it.
    tolerances
        How far the templates may be off.
    provenance
        How they were made, which each template records.
    """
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
    response = Response(
        energy_edges_mev=COARSE_EDGES_MEV,
        light_edges_mevee=folded["edges"],
        counts_cm2=folded["response"],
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
            neutrons=EnergySpectrum(edges_mev=COARSE_EDGES_MEV, weights=neutrons),
            response=response,
            is_background=False,
            provenance={**provenance, "approximation": source.approximation}
            if source.approximation
            else provenance,
        )
        for source, values, variants, neutrons in zip(
            sources, folded["bare"], folded["variants"], folded["neutrons"], strict=True
        )
    )
    return (*templates, cosmic)


def resolution_of(cells: Sequence[Cell]) -> Resolution:
    """Return the resolution whose terms are the root mean squares of the cells' terms.

    Parameters
    ----------
    cells
        The detector's cells.
    """
    resolutions = (scintillator_of(cell).resolution for cell in cells)
    terms = [(each.alpha, each.beta, each.gamma) for each in resolutions]
    alpha, beta, gamma = np.sqrt(np.mean(np.square(terms), axis=0)).round(6).tolist()
    return Resolution(alpha=alpha, beta=beta, gamma=gamma)


def tolerances_of(cells: Sequence[Cell]) -> Tolerances:
    """Return the tolerances of templates from physics, widened for each unverified value.

    Parameters
    ----------
    cells
        The detector's cells.
    """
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
    """Return sentences on what is assumed of the cells, which every result repeats.

    Parameters
    ----------
    cells
        The detector's cells.
    """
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
