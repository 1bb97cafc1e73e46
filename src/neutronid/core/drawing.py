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

    def html(self) -> str:
        """Return the result as HTML for a notebook."""

    def plot(self, ax: "Axes | None") -> "Axes":
        """Draw one figure, as `Drawable.plot` does."""


class Drawable:
    """A result that prints as one line, shows itself in a notebook and draws its figures.

    A subclass is a dataclass with ``repr=False``, and has its view in ``report.views``.
    """

    _viewer: ClassVar[Callable[["Drawable"], View]]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the main figure on ``ax``, or on a new pyplot figure, and return the axes."""
        return Drawable._viewer(self).plot(ax)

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
