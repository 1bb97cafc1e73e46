"""What the double scatters say of where the sources stand."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.spectra import Spectrum

CONVENTION = (
    "Angles are seen from the array's centre. Azimuth 0 is the -z axis of the detector file, from "
    "which its neutrons come, and 90 is +x; elevation is towards +y. The error is a root mean "
    "square angle, with systematic errors."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Direction:
    """One place from which neutrons come, as seen from the centre of the array."""

    azimuth_deg: float
    """From the -z axis, towards +x."""
    elevation_deg: float
    """Towards +y."""
    error_deg: float
    """The root mean square angle to the true direction, with systematic errors."""
    share: float
    """Of the double scatters."""
    alternative_deg: tuple[float, float] | None = None
    """The azimuth and elevation of another direction that fits about as well, such as the mirror
    image in a planar array. ``error_deg`` does not reach to it."""
    spectrum: Spectrum | None = None
    """Its own time-of-flight spectrum, where there are other places and they can be told apart.
    ``accidentals`` holds what leaks in from those."""

    def to_dict(self) -> dict[str, Any]:
        """Return it as JSON values."""
        names = "azimuth_deg", "elevation_deg"
        entry = {name: getattr(self, name) for name in (*names, "error_deg", "share")}
        other = self.alternative_deg
        entry["alternative"] = other and dict(zip(names, other, strict=True))
        if own := self.spectrum:
            arrays = {"edges_mev": own.edges, "counts": own.counts}
            given = arrays | {"acceptance": own.acceptance, "background": own.accidentals}
            entry["spectrum"] = {
                k: np.round(v, 4).tolist() for k, v in given.items() if v is not None
            }
        return entry


@dataclass(frozen=True, kw_only=True, eq=False)
class Sky:
    """The places that an array sees, and its image of them."""

    note: str
    """How the directions are to be read, or why there are none."""
    directions: tuple[Direction, ...] = ()
    """The strongest first."""
    image: Floats | None = None
    """On `GRID_DEG`: how well a place there would explain the pairs, from 0 to 1 for the best."""


GRID_STEP_DEG = 7.5
GRID_DEG = np.array(
    np.meshgrid(
        np.arange(-180, 181, GRID_STEP_DEG), np.arange(GRID_STEP_DEG / 2 - 90, 90, GRID_STEP_DEG)
    )
)
"""Azimuths and elevations, (2, rows, columns)."""


def unit_vector(azimuth_deg: Floats | float, elevation_deg: Floats | float) -> Floats:
    """Return the unit vectors of directions, with x, y and z on a last axis.

    Parameters
    ----------
    azimuth_deg, elevation_deg
        As in `Direction`.
    """
    azimuth, elevation = np.radians(azimuth_deg), np.radians(elevation_deg)
    level = np.cos(elevation)
    return np.stack([level * np.sin(azimuth), np.sin(elevation), -level * np.cos(azimuth)], -1)


def angles_deg(vector: Floats) -> tuple[float, float]:
    """Return the azimuth and the elevation of a vector, to a hundredth of a degree.

    Parameters
    ----------
    vector
        Its x, y and z.
    """
    x, y, z = vector
    azimuth, elevation = math.atan2(x, -z), math.atan2(y, math.hypot(x, z))
    return round(math.degrees(azimuth), 2) + 0.0, round(math.degrees(elevation), 2) + 0.0


def apart_deg(one: Floats, other: Floats) -> float:
    """Return the angle between two unit vectors.

    Parameters
    ----------
    one, other
        The vectors.
    """
    return math.degrees(math.acos(np.clip(one @ other, -1, 1)))
