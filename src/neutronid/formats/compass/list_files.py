"""One file of CoMPASS events, whichever kind it is, and what its two ends show."""

from collections.abc import Iterable
from pathlib import Path

from neutronid.core.runs import Segment
from neutronid.formats.compass import binary as compass_bin
from neutronid.formats.compass import text as compass_csv
from neutronid.formats.compass.events import ListFile
from neutronid.formats.containers.records import first_bytes
from neutronid.formats.failures import reading
from neutronid.formats.signatures import is_compass_csv

OUT_OF_STEP_PS = 5 * 10**12
"""An allowance for streams that are flushed at different times while a run is still recorded."""
SCAN_EVENTS = 1 << 14
"""Read at a time. It bounds memory, and changes no result."""
_TAIL_EVENTS = 1024
"""A board sends a channel's events in aggregates of at most 1023."""


def open_list(path: Path, first_part: Path) -> ListFile:
    """Open one part of a list in binary, text or ROOT.

    Parameters
    ----------
    path
        The file.
    first_part
        The first file of the same input, which may hold the only header.
    """
    with reading(path):
        head = first_bytes(path, 256)
        if head.startswith(b"root"):
            from neutronid.formats.compass.root import open_root_list

            return open_root_list(path)
        is_text = path.suffix.lower() == ".csv" or is_compass_csv(head)
        opener = compass_csv.open_csv if is_text else compass_bin.open_bin
        return opener(path, first_part)


def end_ps(segments: Iterable[Segment]) -> int:
    """Return the latest time stamp, which need not be the last: channels are saved in turns.

    Parameters
    ----------
    segments
        The events.
    """
    tails = (each.read(max(each.events - _TAIL_EVENTS, 0), each.events) for each in segments)
    return max((int(tail.marks.max()) for tail in tails if len(tail)), default=0)
