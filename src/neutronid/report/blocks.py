"""What a page is made of. The same blocks go to HTML (``page``) and to the terminal.

Every string is plain text. Nothing here loads Matplotlib: a `Plot` is only drawn for a page::

    table = Table(("Source", "Share"), [("fission", "71 %")], title="Sources")
    plot = Plot("probability", lambda ax: ax.plot(seconds, probability), "Against time.")
    html = render_page("Plan", [Section("How long to count", [plot, table])])
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal, TypeAlias

from neutronid.core.text import in_prose

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Tone: TypeAlias = Literal["plain", "good", "caution", "bad"]
Draw: TypeAlias = Callable[["Axes"], object]


@dataclass(frozen=True)
class Banner:
    """The answer, which stands before anything else."""

    headline: str
    lines: Sequence[str] = ()
    tone: Tone = "plain"


@dataclass(frozen=True)
class Text:
    """A paragraph of plain text."""

    text: str


@dataclass(frozen=True)
class Bullets:
    """A list of sentences. It is left out when it has no items."""

    items: Sequence[str]
    _: KW_ONLY
    title: str = ""
    tone: Tone = "plain"


@dataclass(frozen=True)
class Facts:
    """A list of names, each with its value."""

    pairs: Sequence[tuple[str, str]]
    _: KW_ONLY
    title: str = ""


@dataclass(frozen=True)
class Entry:
    """A table cell that stands out, or that has a bar (0 to 1) under its text."""

    text: str
    _: KW_ONLY
    strong: bool = False
    bar: float | None = None
    is_code: bool = False
    """Set in a fixed width, and broken anywhere, as a path or a checksum must be."""
    link: str = ""
    """The relative address, already quoted, of another page that it opens."""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Table:
    """A table of text. It is left out when it has no rows, as is any empty column."""

    header: Sequence[str]
    rows: Sequence[Sequence[str | Entry]]
    _: KW_ONLY
    title: str = ""
    caption: str = ""
    text_columns: int = 1
    """So many columns are words, set left; the rest are numbers, set right."""
    wide: bool = False
    """Takes the whole width of the page, and not half."""

    @property
    def filled_columns(self) -> list[int]:
        """Return the indices of the columns in which some row has text."""
        columns = range(len(self.header))
        return [column for column in columns if any(str(row[column]) for row in self.rows)]


@dataclass(frozen=True)
class Plot:
    """A figure as wide as a phone, or half a desktop page."""

    name: str
    """What a user asks for it by, as in ``plot(figure=name)``. See `named_figures`."""
    draw: Draw
    caption: str
    _: KW_ONLY
    title: str = ""
    aspect: float = 0.7
    """Height over width."""


@dataclass(frozen=True)
class Gallery:
    """Many small figures with their titles, such as one for each channel."""

    name: str
    """The name that its figures share. See `named_figures`."""
    plots: Sequence[tuple[str, Callable[..., object]]]
    """Each title and its drawing function, which omits its legend if given ``small=True``."""
    caption: str

    @property
    def thumbnails(self) -> list[tuple[str, Draw]]:
        """Return each title with the function that draws its figure small."""
        return [(title, partial(draw, small=True)) for title, draw in self.plots]


@dataclass(frozen=True)
class Stack:
    """Blocks that stay one above the other in half of the page."""

    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Folded:
    """Blocks that stay out of the way until they are asked for."""

    title: str
    blocks: Sequence["Block"]
    _: KW_ONLY
    is_printed: bool = True
    """Whether it goes on paper even if the reader has not unfolded it."""


Block: TypeAlias = Banner | Text | Bullets | Facts | Table | Plot | Gallery | Stack | Folded


@dataclass(frozen=True)
class Section:
    """Plots, tables and facts stand two abreast where there is room. Left out when empty."""

    title: str
    blocks: Sequence[Block]


def shown(blocks: Sequence[Block]) -> list[Block]:
    """Return those blocks that have something in them.

    Parameters
    ----------
    blocks
        The blocks, in their order on the page.
    """
    return [block for block in blocks if _has_content(block)]


def warning_list(warnings: Sequence[str]) -> Bullets:
    """Return the list of a result's warnings, without repeats.

    Parameters
    ----------
    warnings
        The warnings, each a whole sentence.
    """
    return Bullets([*map(in_prose, dict.fromkeys(warnings))], title="Warnings", tone="caution")


def banner_and_warnings(
    headline: str, lines: Sequence[str], warnings: Sequence[str]
) -> list[Block]:
    """Return a result's banner, coloured by whether it has warnings, and their list.

    Parameters
    ----------
    headline
        The result in one line.
    lines
        Further sentences for the banner.
    warnings
        The warnings, each a whole sentence.
    """
    return [Banner(headline, lines, "caution" if warnings else "good"), warning_list(warnings)]


def named_figures(blocks: Sequence[Block | Section]) -> dict[str, Plot]:
    """Return every figure among the blocks, by a unique name.

    Names are put in lower case, with underscores between their words. The second figure of a name
    gets the ending ``_2``, the third ``_3``, and so on.

    Parameters
    ----------
    blocks
        Blocks or sections. Those nested in them are searched too.
    """
    figures: dict[str, Plot] = {}
    for plot in _figures(blocks):
        name = stem = "_".join(re.findall(r"\w+", plot.name.lower()))
        number = 1
        while name in figures:
            number += 1
            name = f"{stem}_{number}"
        figures[name] = plot
    return figures


def _figures(blocks: Sequence[Block | Section]) -> Iterator[Plot]:
    for block in blocks:
        match block:
            case Plot():
                yield block
            case Gallery(name, plots, caption):
                yield from (Plot(name, draw, caption, title=title) for title, draw in plots)
            case Stack(inner) | Folded(_, inner) | Section(_, inner):
                yield from _figures(inner)


def _has_content(block: Block) -> bool:
    match block:
        case Bullets(items) | Facts(items) | Table(_, items) | Gallery(_, items) | Text(items):
            return bool(items)
        case Stack(blocks) | Folded(_, blocks):
            return bool(shown(blocks))
    return True
