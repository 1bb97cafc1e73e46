"""How the efficiency of one spectrum's cells compares with another's."""

import math
from collections.abc import Sequence

from neutronid.core.detector.cells import Cell
from neutronid.core.spectra import Spectrum

_MEAN_FREE_PATH_CM = 6.0
"""Of 2 MeV neutrons among the hydrogen of EJ-309: 2.9 b on 5.4e22 atoms per cm3. It only weighs
cells of different depth against each other."""


def relative_efficiency(spectrum: Spectrum, other: Spectrum) -> float:
    """Return the efficiency of the cells that gave ``spectrum``, over those that gave ``other``.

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
