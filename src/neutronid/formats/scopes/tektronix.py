"""Tektronix's ``.wfm`` traces, single or FastFrame, as RigolWFM describes the format."""

from pathlib import Path

import numpy as np
from RigolWFM.tektronix_wfm_001_be_wfm import TektronixWfm001BeWfm
from RigolWFM.tektronix_wfm_001_le_wfm import TektronixWfm001LeWfm
from RigolWFM.tektronix_wfm_002_be_wfm import TektronixWfm002BeWfm
from RigolWFM.tektronix_wfm_002_le_wfm import TektronixWfm002LeWfm

from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.core.runs import Run
from neutronid.formats.limits import MAX_LOADED_BYTES, refuse_above
from neutronid.formats.scopes.traces import Traces, as_run, named_channel

_PARSERS = {
    ("<", True): TektronixWfm001LeWfm,
    (">", True): TektronixWfm001BeWfm,
    ("<", False): TektronixWfm002LeWfm,
    (">", False): TektronixWfm002BeWfm,
}
"""By the byte order, and by whether the file is of version 1."""
_SAMPLE_TYPES = dict(enumerate(("i2", "i4", "u4", "u8", "f4", "f8", "u1", "i1")))
_VECTOR = 2
"""The data type of a voltage against time. Others are digital lines and pixel maps."""


def open_wfm(path: Path, options: ReadOptions) -> Run:
    """Open a ``.wfm`` file, with each frame as an event.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    """
    refuse_above(path.stat().st_size, MAX_LOADED_BYTES // 4)
    content = path.read_bytes()
    order = "<" if content.startswith(b"\x0f") else ">"
    file = _PARSERS[order, content.startswith(b"WFM#001", 3)].from_bytes(content)
    info, header = file.static_file_info, file.wfm_header
    volts, time, curve = header.exp_dim1, header.imp_dim1, header.curve
    if header.data_type != _VECTOR or not time.units.lower().startswith(b"s"):
        raise InputError("is a Tektronix waveform, but not of a voltage against time")
    kind = np.dtype(order + _SAMPLE_TYPES[volts.format])
    if kind.itemsize != info.num_bytes_per_point:
        raise InputError("is damaged: it declares two sizes of a sample")
    frames = info.n_fast_frames_minus_1 + 1
    size = frames * curve.end_of_curve_buffer_offset // kind.itemsize
    codes = np.frombuffer(content, kind, size, info.byte_offset_to_curve_buffer).reshape(frames, -1)
    # Each frame is padded for the scope's own interpolation.
    first, stop = curve.data_start_offset, curve.postcharge_start_offset
    # A summary frame is the mean or the envelope of those before it.
    events = frames - bool(frames > 1 and getattr(header, "summary_frame_type", 0))
    stamps = [header.update_spec, *getattr(file, "frame_update_specs", ())][:events]
    traces = Traces(
        codes=codes[:events, first // kind.itemsize : stop // kind.itemsize],
        channel=np.full(events, named_channel(path)),
        mv_per_code=1000 * volts.dim_scale,
        offset_mv=1000 * volts.dim_offset,
        time_s=np.array([each.gmt_sec - stamps[0].gmt_sec + each.frac_sec for each in stamps]),
    )
    return as_run(path, "tektronix-wfm", traces, time.dim_scale)
