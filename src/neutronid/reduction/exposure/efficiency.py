"""How the efficiency of one spectrum's cells compares with another's, or with a template's."""

import math

from neutronid.core.bank import Template
from neutronid.core.detector.placement import (
    are_placed,
    front_distance_cm,
    mean_distance_cm,
    stopping_area_cm2,
)
from neutronid.core.spectra import Spectrum

_SAME_PLACE_CM = 0.05
"""Positions that differ by less are one position, rounded differently."""


def relative_efficiency(spectrum: Spectrum, other: Spectrum) -> float:
    """Return the efficiency of the cells that gave ``spectrum``, over those that gave ``other``.

    It holds in a field that is the same at every cell, as a background is.

    Parameters
    ----------
    spectrum, other
        One that does not say which cells gave it is taken to be from the whole detector.
    """
    sizes = [len(each.cells) + len(each.idle_cells) for each in (spectrum, other)]
    if all(sizes) and sizes[0] != sizes[1]:
        return len(spectrum.cells) / len(other.cells)
    return counted_share(spectrum) / counted_share(other)


def counted_share(spectrum: Spectrum) -> float:
    """Return the part of the whole detector's efficiency that is in the cells which gave counts.

    Parameters
    ----------
    spectrum
        One that does not say which cells gave it has all of it.
    """
    if not (spectrum.cells and spectrum.idle_cells):
        return 1.0
    whole = (*spectrum.cells, *spectrum.idle_cells)
    return stopping_area_cm2(spectrum.cells) / stopping_area_cm2(whole)


def cell_factor(spectrum: Spectrum, template: Template) -> float:
    """Return the efficiency of the cells that gave the counts, over that of a template's cells.

    The template is taken to be scaled already, by the inverse square, to the distance of the
    nearest front face. One that does not say how many cells it is for is for all of them.

    Parameters
    ----------
    spectrum
        The spectrum, whose cells count by their own distances if they are placed.
    template
        The template.
    """
    whole = (*spectrum.cells, *spectrum.idle_cells)
    front_cm = front_distance_cm(whole)
    if not (front_cm and spectrum.cells) or template.is_background:
        return _in_even_field(spectrum, template)
    depth_cm, made_at_cm = template.depth_cm, template.distance_cm
    if made_at_cm and (share := _transported_share(spectrum, template)) is not None:
        return share * ((front_cm + depth_cm) / (made_at_cm + depth_cm)) ** 2
    # The mean distance for which the scaled template holds.
    holds_cm = mean_distance_cm(whole)
    if template.normalisation == "per_fluence":
        holds_cm = front_cm + depth_cm
    elif made_at_cm and template.data and are_placed(template.data.cells):
        holds_cm = mean_distance_cm(template.data.cells) * front_cm / made_at_cm
    elif made_at_cm:
        nearest_cm = min(mean_distance_cm([cell]) for cell in whole)
        holds_cm = (made_at_cm + nearest_cm - front_cm) * front_cm / made_at_cm
    return _in_even_field(spectrum, template) * (holds_cm / mean_distance_cm(spectrum.cells)) ** 2


def _in_even_field(spectrum: Spectrum, template: Template) -> float:
    if template.data is not None:
        return relative_efficiency(spectrum, template.data)
    own, theirs = len(spectrum.cells), len(template.provenance.get("cells", ()))
    if own and theirs and theirs != own + len(spectrum.idle_cells):
        return own / theirs
    return counted_share(spectrum)


def _transported_share(spectrum: Spectrum, template: Template) -> float | None:
    """Return the counted cells' share of a template that was simulated with them in place."""
    simulated = [each for each in template.provenance.get("cells", ()) if "share" in each]
    total = 0.0
    for cell in spectrum.cells:
        shares = [
            each["share"]
            for each in simulated
            if math.dist(each["offset_cm"], cell.offset_cm) < _SAME_PLACE_CM
        ]
        if not shares:
            return None
        total += sum(shares) / len(shares)
    return total
