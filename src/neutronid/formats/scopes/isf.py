"""Tektronix's ``.isf`` traces: the scope's reply to ``WFMPre?`` and ``CURVe?``, saved as it is.

RigolWFM is not used here. It drops a last sample that looks like a line end, and takes unsigned
samples for signed.
"""

import re
from pathlib import Path

import numpy as np

from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.core.runs import Run
from neutronid.formats.limits import read_document
from neutronid.formats.scopes.traces import Traces, as_run, named_channel

_KINDS = {"RI": "i", "RP": "u", "FP": "f"}


def open_isf(path: Path, options: ReadOptions) -> Run:
    """Open an ``.isf`` file as one event.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    """
    content = read_document(path)
    if not (block := re.search(rb":CURVE? #([1-9])", content)):
        raise InputError("is a Tektronix trace without binary samples; save it as ISF or CSV")
    header = content[: block.start()].decode("latin-1")

    def field(short_name: str) -> str:
        if not (found := re.search(rf"[:;]{short_name}\w* ([^;]+)", header)):
            raise InputError(f"is damaged: its header lacks {short_name}")
        return found[1].strip()

    if field("PT_F") != "Y":
        raise InputError("is a Tektronix envelope, not a trace; acquire in the mode Sample")
    start = block.end() + int(block[1])
    order = ">" if field("BYT_O") == "MSB" else "<"
    kind = np.dtype(f"{order}{_KINDS[field('BN_F')]}{int(field('BYT_N'))}")
    codes = np.frombuffer(content, kind, int(content[block.end() : start]) // kind.itemsize, start)
    volts_per_code = float(field("YMU"))
    source = re.search(r'WFID? "Ch(\d)', header, re.IGNORECASE)
    traces = Traces(
        codes=codes[None],
        channel=np.array([int(source[1]) if source else named_channel(path)]),
        mv_per_code=1000 * volts_per_code,
        offset_mv=1000 * (float(field("YZE")) - volts_per_code * float(field("YOF"))),
    )
    return as_run(path, "tektronix-isf", traces, float(field("XIN")))
