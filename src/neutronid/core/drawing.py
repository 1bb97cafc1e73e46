"""Lets results draw themselves, without loading Matplotlib until they do."""

from typing import TYPE_CHECKING

from neutronid.core.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Drawable:
    """For a dataclass with ``repr=False`` whose view is registered in ``report.views``."""

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the main figure on ``ax``, or on a new pyplot figure, and return the axes."""
        from neutronid.report.figures.style import draw_on
        from neutronid.report.views import view_of

        draw = view_of(self).draw
        if draw is None:
            raise InputError(f"there is nothing to plot in {self!r}")
        return draw_on(ax, draw)

    def _repr_html_(self) -> str:
        from neutronid.report.page import render_fragment
        from neutronid.report.views import view_of

        return render_fragment(view_of(self).blocks)

    def __str__(self) -> str:
        from neutronid.report.views import view_of

        return view_of(self).line

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"
