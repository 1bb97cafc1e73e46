"""Which of a detector's cells gave a spectrum's counts."""

from collections.abc import Collection
from dataclasses import replace
from itertools import cycle, islice

from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Detector
from neutronid.core.detector.placement import are_equally_far
from neutronid.core.errors import InputError
from neutronid.core.spectra import Spectrum


def counted_cells(
    detector: Detector, counted: Collection[tuple[int, int]], read: Collection[tuple[int, int]]
) -> tuple[tuple[Cell, ...], tuple[Cell, ...]]:
    """Return the cells that gave counts, and the detector's other cells.

    A channel that the detector does not wire to a cell is a cell like its first. Cells that name
    no channels take the run's channels in order.

    Parameters
    ----------
    detector
        The detector, which may describe no cells at all.
    counted
        The (board, channel) of each channel that is in the spectrum. A bar's is its first.
    read
        Those of every channel of which events were read.
    """
    idle = tuple(cell for cell, address in _wired(detector, read) if address not in counted)
    return tuple(cells_by_channel(detector, counted, read).values()), idle


def cells_by_channel(
    detector: Detector, counted: Collection[tuple[int, int]], read: Collection[tuple[int, int]]
) -> dict[tuple[int, int], Cell]:
    """Return the cell of each (board, channel) that gave counts.

    Parameters
    ----------
    detector, counted, read
        As for `counted_cells`.
    """
    wired = _wired(detector, read)
    own = {address: cell for cell, address in wired if address and address in counted}
    return own | {address: wired[0][0] for address in counted if address not in own}


def _wired(
    detector: Detector, read: Collection[tuple[int, int]]
) -> list[tuple[Cell, tuple[int, int] | None]]:
    cells = detector.cells or (Cell(),)
    if any(cell.channels for cell in cells):
        addresses = [cell.channels[0] if cell.channels else None for cell in cells]
    elif max(channel for _, channel in read) < len(cells) and len({b for b, _ in read}) == 1:
        addresses = [(next(iter(read))[0], channel) for channel in range(len(cells))]
    else:
        addresses = [*sorted(read), *[None] * len(cells)][: len(cells)]
    return list(zip(cells, addresses, strict=True))


def placed_as(detector: Detector, spectrum: Spectrum) -> Spectrum:
    """Return a stored spectrum with its cells where a detector with a ``source_cm`` puts them.

    Parameters
    ----------
    detector
        The detector that the user stated.
    spectrum
        The spectrum. Its cells are known by their channels, or else by their positions.
    """
    if not spectrum.cells:
        return spectrum

    def stated(cell: Cell) -> Cell | None:
        wired = [
            each for each in detector.cells if cell.channels and _numbers(each) == _numbers(cell)
        ]
        there = [each for each in wired or detector.cells if each.position_cm == cell.position_cm]
        return next(iter(there or wired), None)

    cells = [found for cell in spectrum.cells if (found := stated(cell))]
    if len(spectrum.cells) == len(detector.cells):
        cells = list(detector.cells)
    elif len(cells) < len(spectrum.cells):
        if not are_equally_far(detector.cells):
            raise InputError(
                "does not say which of the detector's cells gave its counts, and they stand at "
                "different distances; reduce the run again with this --detector"
            )
        cells = list(islice(cycle(detector.cells), len(spectrum.cells)))
    idle = tuple(cell for cell in detector.cells if cell not in cells)
    return replace(spectrum, cells=tuple(cells), idle_cells=idle)


def _numbers(cell: Cell) -> list[int]:
    """Return its channels without their board, which a detector file may leave out."""
    return [channel for _, channel in cell.channels]
