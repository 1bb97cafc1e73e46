"""Which of a detector's cells gave a spectrum's counts."""

from collections.abc import Collection

from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Detector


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
    cells = detector.cells or (Cell(),)
    if any(cell.channels for cell in cells):
        addresses = [cell.channels[0] if cell.channels else None for cell in cells]
    elif max(channel for _, channel in read) < len(cells) and len({b for b, _ in read}) == 1:
        addresses = [(next(iter(read))[0], channel) for channel in range(len(cells))]
    else:
        addresses = [*sorted(read), *[None] * len(cells)][: len(cells)]
    wired = list(zip(cells, addresses, strict=True))
    others = [cells[0]] * len(set(counted) - set(addresses))
    return (
        (*(cell for cell, address in wired if address in counted), *others),
        tuple(cell for cell, address in wired if address not in counted),
    )
