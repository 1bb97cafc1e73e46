"""The look of every figure. Matplotlib is loaded only when one is drawn."""

import base64
import io
import math
import warnings
from typing import TYPE_CHECKING, Any

from neutronid.core.text import in_prose, printable
from neutronid.report.blocks import Draw
from neutronid.report.numbers import power_of_ten

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, VERMILION, GREEN = "#0072B2", "#D55E00", "#009E73"
PURPLE, ORANGE, SKY = "#CC79A7", "#E69F00", "#56B4E9"
INK, GREY = "#1c2430", "#66707d"
# Green, purple and grey look much alike without green cones, so they come last.
_COLOURS = (VERMILION, SKY, INK, ORANGE, PURPLE, BLUE, GREEN)
_DASHES = (
    (4, 1.6),
    (9, 1.2),
    (1, 1.5),
    (6, 1.5, 1, 1.5),
    (2, 2.5),
    (4, 1.2, 1, 1.2, 1, 1.2),
    (4, 1.2, 4, 4),
)

CHARGE_LABEL = "Charge (ADC units)"
SIZE_LABELS = {"charge": CHARGE_LABEL, "light_mevee": "Light (MeVee)"}

PLOT_WIDTH_IN = 4.7
"""At this width, labels can still be read on a phone, as the browser tests check."""
THUMBNAIL_WIDTH_IN = 2.4
"""About half of ``PLOT_WIDTH_IN``, so that two thumbnails take the room of one figure."""
_LEGEND_CHARACTERS = 62
"""About as many characters of a legend as fit across a figure; judged by eye."""

_FORMATS = {
    "svg": (150, ("Date", "Creator", "Format", "Type")),
    "pdf": (300, ("CreationDate",)),
    "png": (300, ()),
}
"""The dots an inch of each format's bitmaps, and the metadata that would differ between runs."""

_PLAIN_TEXT: dict[Any, Any] = {"text.parse_math": False, "text.usetex": False}
_STYLE = _PLAIN_TEXT | {
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.handlelength": 2.4,
    "legend.labelspacing": 0.3,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "legend.borderaxespad": 0.1,
    "lines.linewidth": 1.4,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "neutronid",
}


def line_style(index: int) -> dict[str, Any]:
    """Return the colour and dashes of one curve, so that colour is never the only clue.

    Parameters
    ----------
    index
        The curve's place among those of its figure, from 0.
    """
    rounds, place = divmod(index, len(_COLOURS))
    return {"color": _COLOURS[place], "linestyle": (0, _DASHES[(place + rounds) % len(_DASHES)])}


def legend(ax: "Axes", **options: Any) -> None:
    """Add a legend above the axes, clear of the data.

    Unlike Matplotlib's own, it keeps names that start with an underscore, and merges repeats.

    Parameters
    ----------
    ax
        The axes whose labelled curves are listed.
    **options
        Passed to ``Axes.legend``. With ``loc``, the legend goes there instead.
    """
    artists = [*ax.lines, *ax.patches, *ax.collections]
    labels = {str(artist.get_label()): artist for artist in artists}
    named = {k: v for k, v in labels.items() if k and not k.startswith(("_child", "_nolegend_"))}
    names = [name if len(name) <= 32 else f"{name[:20]}…{name[-11:]}" for name in named]
    columns = min(max(_LEGEND_CHARACTERS // (max(map(len, names), default=0) + 7), 1), 4)
    rows = math.ceil(len(names) / columns) or 1
    if "loc" not in options:
        columns = math.ceil(len(names) / rows) or 1
        options = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": columns} | options
    ax.legend(list(named.values()), names, **options)


def draw_on(ax: "Axes | None", draw: Draw) -> "Axes":
    """Draw a figure in the user's own Matplotlib style, and return its axes.

    Parameters
    ----------
    ax
        The axes to draw on, or None for a new pyplot figure.
    draw
        A function that draws the figure on the axes that it is given.
    """
    import matplotlib

    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure().add_subplot()
    others = set(ax.figure.axes) - {ax}
    with matplotlib.rc_context(_PLAIN_TEXT):
        draw(ax)
        for drawn in set(ax.figure.axes) - others:
            _label_log_axes(drawn)
            _escape_names(drawn)
    return ax


def image_uri(draw: Draw, width_in: float, aspect: float) -> str:
    """Return a figure in the report's style, as the data URI of an SVG image.

    Parameters
    ----------
    draw
        A function that draws the figure on the axes that it is given.
    width_in
        The width of the figure in inches.
    aspect
        Its height over its width.
    """
    svg = image_bytes(draw, "svg", width_in, aspect)
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def image_bytes(draw: Draw, format: str, width_in: float, aspect: float) -> bytes:
    """Return the contents of a figure's file, in the report's style.

    Parameters
    ----------
    draw, width_in, aspect
        As for `image_uri`.
    format
        ``svg``, ``pdf`` or ``png``.
    """
    from matplotlib import style
    from matplotlib.figure import Figure

    image, (dpi, dated) = io.BytesIO(), _FORMATS[format]
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser sets the text, with fonts for scripts that Matplotlib's own lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(width_in, width_in * aspect), dpi=72)
        draw_on(figure.add_axes((0.13, 0.13, 0.85, 0.85)), draw)
        blank = dict.fromkeys(dated)
        figure.savefig(
            image, format=format, dpi=dpi, bbox_inches="tight", pad_inches=0.06, metadata=blank
        )
    return image.getvalue()


def _escape_names(ax: "Axes") -> None:
    """No font takes an undecodable byte, and no SVG file a control code."""
    key = ax.get_legend()
    labels = [ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts]
    for label in [*labels, *([key.get_title(), *key.get_texts()] if key else [])]:
        label.set_text(printable(in_prose(label.get_text()), multiline=True))


def _label_log_axes(ax: "Axes") -> None:
    """Matplotlib's own labels are mathtext, which is off, and slow."""
    # Numbers side by side need more room than one above the other.
    for axis, decades in (ax.xaxis, ax.bbox.width / 1.35), (ax.yaxis, ax.bbox.height / 0.9):
        if axis.get_scale() == "log":
            label_log_axis(axis, decades / ax.figure.dpi)
        elif axis.get_scale() == "symlog":
            axis.set_major_formatter("{x:,.0f}")


def label_log_axis(axis: "Axis", fine_decades: float = 0) -> None:
    """Put plain-text tick labels on a logarithmic axis.

    Parameters
    ----------
    axis
        The axis, whose limits are already set.
    fine_decades
        The most decades for which there is room to label 2 and 5 as well as 1.
    """
    from matplotlib import ticker

    low, high = sorted(axis.get_view_interval())
    decades = math.log10(high / low)
    in_full = low > 1e-4 and high < 1e5
    fine = decades < 1.2 or decades < min(fine_decades, 2.6 if in_full else 2)

    def label(value: float, _position: float) -> str:
        if in_full or fine:
            return f"{value:g}"
        return power_of_ten(round(math.log10(value)))

    steps = (1.0, 2.0, 5.0) if fine else (1.0,)
    axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=8))
    axis.set_major_formatter(label)
    # Ticks are most of the time that a figure takes.
    axis.set_minor_locator(ticker.NullLocator())
