"""Lets results show themselves, through a viewer that the top-level package registers.

The viewer lives in ``report``, which imports every kind of result, so results cannot import it.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, Protocol

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class View(Protocol):
    """What a viewer makes of one result. See `neutronid.report.views.View`."""

    @property
    def line(self) -> str:
        """Return the result in one line of text."""

    @property
    def figure_names(self) -> tuple[str, ...]:
        """Return the names of the figures, as `Drawable.figure_names` does."""

    def html(self) -> str:
        """Return the result as HTML for a notebook."""

    def plot(self, ax: "Axes | None", figure: str | None) -> "Axes":
        """Draw one figure, and return its axes.

        Parameters
        ----------
        ax
            The axes to draw on, or None for a new pyplot figure.
        figure
            One of `figure_names`, or None for the main figure.
        """


class Drawable:
    """A result that prints as one line, shows itself in a notebook and draws its figures.

    A subclass is a dataclass with ``repr=False``, and has its view in ``report.views``.
    """

    _viewer: ClassVar[Callable[["Drawable"], View]]

    @property
    def figure_names(self) -> tuple[str, ...]:
        """Return the name of every figure that `plot` can draw, in the order of the report.

        Where a figure comes several times, such as once for each channel, the first has the
        plain name and the others are numbered: ``psd_map``, ``psd_map_2`` and so on.
        """
        return Drawable._viewer(self).figure_names

    def plot(self, ax: "Axes | None" = None, figure: str | None = None) -> "Axes":
        """Draw one figure of this result's report, and return the axes that hold it.

        Parameters
        ----------
        ax
            The Matplotlib axes to draw on. By default a new pyplot figure is made.
        figure
            One of `figure_names`. By default the result's main figure is drawn.

        Raises
        ------
        NeutronidError
            If the result has no such figure.
        """
        return Drawable._viewer(self).plot(ax, figure)

    def _repr_html_(self) -> str:
        return Drawable._viewer(self).html()

    def __str__(self) -> str:
        return Drawable._viewer(self).line

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"


def register_viewer(viewer: Callable[[Drawable], View]) -> None:
    """Set the function through which every result shows itself.

    Parameters
    ----------
    viewer
        Returns the view of a result. It is first called when a result is shown.
    """
    Drawable._viewer = viewer
