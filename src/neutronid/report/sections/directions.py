"""Where a verdict's sources stand: a table, an image, and each place's own fit."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from neutronid.coincidences.direction.result import GRID_DEG, unit_vector
from neutronid.core.arrays import Floats
from neutronid.inference.result import Identification, Place
from neutronid.report.blocks import Block, Bullets, Entry, Plot, Table, Text
from neutronid.report.figures.style import INK, VERMILION, legend
from neutronid.report.numbers import percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FRONT_DEG = 80.0
"""If every place has a smaller azimuth, the image shows only the array's front."""
_IMAGE_CAPTION = (
    "The shade is how much a source in each direction would explain of the cones, beside the other "
    "places and allowing for the array's acceptance. It is as wide as the cones. Each ring is two "
    "errors from its place, and held the source in 95 % or more of simulated runs."
)


def direction_summary(
    result: Identification, headline: Callable[[Identification], str]
) -> list[Block]:
    """Return the table of places and the note on it, or the reason why there is none.

    Parameters
    ----------
    result
        The result of `identify`.
    headline
        Puts a place's own verdict in a few words.
    """
    rows = [
        [
            str(number),
            Entry(headline(place.identification), strong=True) if place.identification else "",
            _degrees(place.azimuth_deg),
            _degrees(place.elevation_deg),
            _degrees(place.error_deg),
            percent(place.share) if result.directions[1:] else "",
            ", ".join(map(_degrees, place.alternative_deg or ())),
        ]
        for number, place in enumerate(result.directions, 1)
    ]
    header = ("Place", "Verdict", "Azimuth", "Elevation", "Error", "Pairs", "Or else at")
    sentences = [
        " ".join([f"Place {number}: {place.sentence}", *_warnings(place)])
        for number, place in enumerate(result.directions, 1)
        if place.sentence
    ]
    return [
        Table(header, rows, title="Directions", text_columns=2, wide=True),
        Bullets(sentences),
        Text(result.direction_note or ""),
    ]


def sky_plots(result: Identification) -> list[Block]:
    """Return the image of the places, if there are any.

    Parameters
    ----------
    result
        The result of `identify`.
    """
    if result.sky_image is None:
        return []
    draw = partial(_draw_sky, image=result.sky_image, places=result.directions)
    return [Plot("directions", draw, _IMAGE_CAPTION, title="Image", aspect=0.8)]


def _warnings(place: Place) -> tuple[str, ...]:
    return place.identification.warnings if place.identification else ()


def _degrees(angle_deg: float) -> str:
    return f"{round(angle_deg, 1) + 0.0:.1f}°"


def _draw_sky(ax: "Axes", image: Floats, places: tuple[Place, ...]) -> None:
    shade = ax.contourf(*GRID_DEG, image, np.linspace(0, 1, 11), cmap="Blues", vmax=1.6)
    ax.figure.colorbar(shade, ax=ax, label="Gain in likelihood, over the best", shrink=0.7)
    fine_deg = np.meshgrid(np.linspace(-180, 180, 721), np.linspace(-90, 90, 361))
    fine, azimuths_deg = unit_vector(*fine_deg), []
    for number, place in enumerate(places, 1):
        own = (place.azimuth_deg, place.elevation_deg), "+", "Place"
        for at, marker, label in own, (place.alternative_deg, "x", "Its alternative"):
            if at is None:
                continue
            off_deg = np.degrees(np.arccos((fine @ unit_vector(*at)).clip(-1, 1)))
            ax.contour(*fine_deg, off_deg, [2 * place.error_deg], colors=VERMILION, linewidths=1)
            ax.plot(*at, marker, color=INK, markersize=4, markeredgewidth=0.8, label=label)
            ax.annotate(str(number), at, (7, 7), textcoords="offset points")
            azimuths_deg.append(abs(at[0]))
    reach_deg = 90 if max(azimuths_deg) < _FRONT_DEG else 180
    ax.set(xlim=(-reach_deg, reach_deg), ylim=(-90, 90), aspect="equal")
    ax.set(xticks=np.linspace(-reach_deg, reach_deg, 7), yticks=np.linspace(-90, 90, 7))
    ax.set(xlabel="Azimuth (degrees, towards +x)", ylabel="Elevation (degrees, towards +y)")
    legend(ax)
