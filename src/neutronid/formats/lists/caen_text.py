"""The text lists of CAEN's MC2 Analyzer and DPP-PSD Control Software, from before CoMPASS."""

import io
import re
from pathlib import Path

import numpy as np

from neutronid.core.errors import InputError
from neutronid.core.flags import Flag
from neutronid.core.options.read import ReadOptions
from neutronid.formats.containers.container import Arrays, Container
from neutronid.formats.containers.records import cut_off, first_bytes
from neutronid.formats.limits import MAX_LOADED_BYTES, refuse_above

_COLUMNS = {0: "timetag", 1: "charge", 2: "extras", 3: "charge_short"}
"""By the low byte of a header word. A further word names the firmware, and has no column."""


def open_caen_list(path: Path, options: ReadOptions) -> Container:
    """Open a list whose lines ``HEADER1`` and on say what each column holds.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    """
    words = re.findall(rb"HEADER\d+:(\d+)", first_bytes(path, 4096))
    names = [_COLUMNS[code] for word in words[1:] if (code := int(word) & 0xFF) in _COLUMNS]
    refuse_above(path.stat().st_size, MAX_LOADED_BYTES // 4)
    text, _, cut = path.read_bytes().rpartition(b"\n")
    body = text.partition(b"HEADER%d:" % (len(words) - 1))[2].partition(b"\n")[2]
    if not body.strip():
        raise InputError("holds no events")
    rows = np.loadtxt(io.BytesIO(body), np.int64, comments=None, ndmin=2)
    if not len(set(names)) == len(names) == rows.shape[1] or "charge" not in names:
        raise InputError(f"its HEADER lines do not describe its {rows.shape[1]} columns")
    columns = dict(zip(names, rows.T, strict=True))
    # The top bit is the pile-up mark of a pulse height, or the overflow of a charge.
    flag = Flag.CLIPPED if "charge_short" in columns else Flag.PILE_UP
    columns["flags"] = (columns["charge"] < 0) * np.uint16(flag)
    warnings = cut_off(path, len(cut.strip()))
    return Container("caen-list", Arrays(columns), warnings=warnings)
