"""Results in the terminal: plain words, the verdict first, and no Matplotlib."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text as Styled

from neutronid.core.bank import Bank
from neutronid.core.text import printable
from neutronid.inference.result import Identification
from neutronid.reduction.result import CalibratedDetector, Reduction
from neutronid.report.blocks import Banner, Block, Bullets, Entry, Facts, Table, Text, shown
from neutronid.report.sections import identification
from neutronid.report.sections.bank import bank_summary
from neutronid.report.sections.detector import calibration_summary, merit_table
from neutronid.report.sections.pairs import multiplicity_table
from neutronid.report.sections.reduction import cut_table, reduction_summary
from neutronid.report.sections.time_of_flight import health_table, pair_table

_COLOURS = {"plain": "", "good": "cyan", "caution": "yellow", "bad": "red"}


def show_identification(console: Console, result: Identification) -> None:
    """Print a verdict, its sources and its assumptions.

    Parameters
    ----------
    console
        The terminal to print to.
    result
        The result of `identify`.
    """
    show_blocks(console, identification.terminal_summary(result))


def show_reduction(console: Console, result: Reduction) -> None:
    """Print a run's counts, its cuts and the files that were written.

    Parameters
    ----------
    console
        The terminal to print to.
    result
        The result of `reduce`.
    """
    written = Bullets([str(path) for path in result.written], title="Written")
    tables = [cut_table(result), merit_table(result.psd_maps)]
    tables += [health_table(result.coincidences, result.detector), pair_table(result.coincidences)]
    tables.append(multiplicity_table(result.measurement.pairs))
    show_blocks(console, [*reduction_summary(result), *tables, written])


def show_calibration(console: Console, result: CalibratedDetector) -> None:
    """Print a calibration's energy scales and Compton edges.

    Parameters
    ----------
    console
        The terminal to print to.
    result
        The result of `calibrate`.
    """
    show_blocks(console, calibration_summary(result))


def show_bank(console: Console, bank: Bank) -> None:
    """Print a bank's templates and assumptions.

    Parameters
    ----------
    console
        The terminal to print to.
    bank
        The bank of templates.
    """
    show_blocks(console, bank_summary(bank))


def show_blocks(console: Console, blocks: Sequence[Block]) -> None:
    """Print banners, text, lists and tables. Captions and figures are left to pages.

    Parameters
    ----------
    console
        The terminal to print to.
    blocks
        The blocks, in their order on the page.
    """
    for block in shown(blocks):
        if parts := list(renderables(block)):
            for part in parts:
                # Left to the terminal to wrap, a sentence or a path can be searched for and copied.
                console.print(part, soft_wrap=isinstance(part, Styled))
            console.print()


def renderables(block: Block) -> Iterator[RenderableType]:
    """Yield the Rich objects that print one block, or none if only a page can show it.

    Parameters
    ----------
    block
        The block to print.
    """
    if isinstance(block, Bullets | Facts | Table) and block.title:
        colour = _COLOURS[block.tone] if isinstance(block, Bullets) else ""
        yield _text(block.title, f"bold {colour}")
    match block:
        case Banner(headline, lines, tone):
            yield _text(headline, f"bold {_COLOURS[tone]}")
            yield from map(_text, lines)
        case Text(text):
            yield _text(text)
        case Bullets(items):
            yield from (_text(f"- {item}") for item in items)
        case Facts(pairs):
            yield from (_text(f"{name}: {value}") for name, value in pairs)
        case Table():
            yield _grid(block)


def _grid(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
    columns = table.filled_columns
    for column in columns:
        words = column < table.text_columns
        header = _text(table.header[column])
        grid.add_column(header, justify="left" if words else "right", overflow="fold")
    for row in table.rows:
        cells = ((column, row[column]) for column in columns)
        grid.add_row(*(_cell(c, place >= table.text_columns) for place, c in cells))
    return grid


def _cell(cell: str | Entry, is_number: bool) -> Styled:
    """A number may have its interval on a second line."""
    return _text(str(cell), "bold" * (isinstance(cell, Entry) and cell.strong), multiline=is_number)


def _text(text: str, style: str = "", *, multiline: bool = False) -> Styled:
    """As it is written: no markup, and no codes that would steer the terminal."""
    return Styled(printable(text, multiline=multiline), style=style.strip())
