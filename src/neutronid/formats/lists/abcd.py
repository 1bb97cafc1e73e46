"""The event lists of the ABCD acquisition system: records of 16 bytes, with no header."""

from pathlib import Path

import numpy as np

from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.containers.container import Arrays, Container
from neutronid.formats.containers.numpy_files import OnDisk
from neutronid.formats.containers.records import cut_off

_EVENT = np.dtype(
    [
        ("timestamp", "<u8"),
        ("qshort", "<u2"),
        ("qlong", "<u2"),
        ("baseline", "<u2"),
        ("channel", "u1"),
        ("group_counter", "u1"),
    ]
)
_EVENTS_CHECKED, _LONGEST_STEP = 256, 1 << 50
"""Stamps in the finest unit in use, 2 ps, step so far in 40 minutes. Other bytes step further."""
_NO_UNIT = (
    "ABCD does not record the unit of its time stamps, so they are not used. For a rate, give "
    "--live-time-s, or --column time_ps=timestamp with --convert time_ps=SCALE. The scale is "
    "usually the sample period in ps over 1024."
)


def open_ade(path: Path, options: ReadOptions) -> Container:
    """Open an ``.ade`` file as columns of events, under ABCD's own names.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    """
    events, left_bytes = divmod(path.stat().st_size, _EVENT.itemsize)
    records = OnDisk(path, 0, (events,), _EVENT)
    for start in (0, max(events - _EVENTS_CHECKED, 0)):
        stamps = records[start : min(start + _EVENTS_CHECKED, events)]["timestamp"]
        if len(stamps) > 1 and np.median(np.abs(np.diff(stamps.astype(float)))) > _LONGEST_STEP:
            raise InputError("is damaged, or is not ABCD's: its time stamps leap about")
    is_timed = "timestamp" in options.columns.values() or options.live_time_s
    warnings = cut_off(path, left_bytes) + (() if is_timed else (_NO_UNIT,))
    return Container("abcd", Arrays({"": records}), warnings=warnings)
