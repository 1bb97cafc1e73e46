"""From a template's scale to the counts of one measurement: its cells and its distance."""

import math
from collections.abc import Sequence

from neutronid.core.bank import Template
from neutronid.core.detector.cells import Cell
from neutronid.core.spectra import Spectrum

_MEAN_FREE_PATH_CM = 6.0
"""Of 2 MeV neutrons in EJ-309: 2.9 b on 5.4e22 H and 1.7 b on 4.4e22 C per cm3 give 4.3 cm, and
hydrogen alone gives 6.4 cm. It only weighs cells of different depth against each other."""


def geometry_factor(template: Template, distance_cm: float | None) -> float | None:
    """Return the factor from a template's values to counts per emitted neutron, if it is known.

    Parameters
    ----------
    template
        A template of any normalisation.
    distance_cm
        From the source to the detector's front face, if that is known.
    """
    if template.normalisation == "per_emitted":
        moved = distance_cm and template.distance_cm
        return ((template.distance_cm or 1.0) / (distance_cm or 1.0)) ** 2 if moved else 1.0
    if template.normalisation == "per_fluence" and distance_cm:
        return 1 / (4 * math.pi * (distance_cm + template.depth_cm) ** 2)
    return None


def cell_factor(template: Template, spectrum: Spectrum) -> float:
    """Return the efficiency of the cells that gave a spectrum, over that of a template's cells.

    Parameters
    ----------
    template
        One that does not say how many cells it is for is taken to be for the whole detector.
    spectrum
        One that does not say which cells gave it is taken to be from the template's.
    """
    if template.data is not None:
        return relative_efficiency(spectrum, template.data)
    own, theirs = len(spectrum.cells), len(template.provenance.get("cells", ()))
    if own and theirs and theirs != own + len(spectrum.idle_cells):
        return own / theirs
    return _counted_share(spectrum)


def relative_efficiency(spectrum: Spectrum, other: Spectrum) -> float:
    """Return the efficiency of the cells that gave ``spectrum``, over those that gave ``other``."""
    sizes = [len(each.cells) + len(each.idle_cells) for each in (spectrum, other)]
    if all(sizes) and sizes[0] != sizes[1]:
        return len(spectrum.cells) / len(other.cells)
    return _counted_share(spectrum) / _counted_share(other)


def cell_notes(spectrum: Spectrum) -> list[str]:
    """Say which cells an emission rate rests on, unless there is only one."""
    own, idle = len(spectrum.cells), len(spectrum.idle_cells)
    if idle:
        return [f"The counts are from {own} of the detector's {own + idle} cells."]
    return [f"The counts are from {own} cells, one for each channel or bar."] * (own > 1)


def _counted_share(spectrum: Spectrum) -> float:
    if not (spectrum.cells and spectrum.idle_cells):
        return 1.0
    return _stopping_area_cm2(spectrum.cells) / _stopping_area_cm2(
        (*spectrum.cells, *spectrum.idle_cells)
    )


def _stopping_area_cm2(cells: Sequence[Cell]) -> float:
    """Return the cells' faces, each weighed by the chance that a neutron scatters behind it."""
    return sum(
        (math.pi / 4 if cell.shape == "cylinder" else 1)
        * width_cm
        * height_cm
        * -math.expm1(-depth_cm / _MEAN_FREE_PATH_CM)
        for cell in cells
        for width_cm, height_cm, depth_cm in [cell.extent_cm]
    )
