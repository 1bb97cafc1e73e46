"""LeCroy's binary traces, single or in sequence, through RigolWFM's description of the format."""

from pathlib import Path

import numpy as np
from RigolWFM.lecroy_2_3_be_trc import Lecroy23BeTrc
from RigolWFM.lecroy_2_3_le_trc import Lecroy23LeTrc

from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.core.runs import Run
from neutronid.formats.limits import MAX_LOADED_BYTES, refuse_above
from neutronid.formats.scopes.traces import Traces, as_run, named_channel

_BYTE_ORDER = 34
_AGAINST_TIME = (0, 1, 7, 8)
"""The record types of one voltage against time. Others are histograms, spectra and envelopes."""
_INPUTS = 8
"""Higher numbers of a trace's source stand for a memory or a function."""


def open_trc(path: Path, options: ReadOptions) -> Run:
    """Open a ``.trc`` file, with each segment of a sequence as an event.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    """
    refuse_above(path.stat().st_size, MAX_LOADED_BYTES // 4)
    content = path.read_bytes()
    content = content[content.index(b"WAVEDESC") :]
    if not content.startswith(b"LECROY_2_", 16):
        raise InputError("is a LeCroy trace of a template other than LECROY_2; save it as text")
    order, parser = ("<", Lecroy23LeTrc) if content[_BYTE_ORDER] else (">", Lecroy23BeTrc)
    file = parser.from_bytes(content)
    header = file.wavedesc
    if header.record_type not in _AGAINST_TIME or not header.hor_unit.upper().startswith(b"S"):
        raise InputError("is a LeCroy histogram, spectrum or envelope, not a trace against time")
    codes = np.frombuffer(file.wave_array_1, order + ("i2" if header.is_16bit else "i1"))
    if len(codes) != header.wave_array_count:
        raise InputError(f"is damaged: it declares {header.wave_array_count} samples")
    segments, source = max(header.subarray_count, 1), int(header.wave_source)
    traces = Traces(
        codes=codes.reshape(segments, -1),
        channel=np.full(segments, source + 1 if 0 <= source < _INPUTS else named_channel(path)),
        mv_per_code=1000 * header.vertical_gain,
        offset_mv=-1000 * header.vertical_offset,
        time_s=np.array([entry.trigger_time for entry in file.trigtime_array or ()]),
    )
    return as_run(path, "lecroy-trc", traces, header.horiz_interval)
