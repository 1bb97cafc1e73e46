"""Traces that an oscilloscope saved as text: seconds in one column, and volts in those after it."""

import re
from pathlib import Path

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.core.runs import Run
from neutronid.formats.limits import read_document
from neutronid.formats.scopes.traces import Traces, as_run, named_channel
from neutronid.formats.text.numbers import parse_number
from neutronid.formats.text.tables import Table, key_of, open_table

_INPUT = re.compile(r"ampl\d?|(?:ch|ref|math)\d")


def open_text_traces(path: Path, options: ReadOptions) -> Run:
    """Open traces under LeCroy's or Tektronix's header, with each segment or frame as an event.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    """
    table = open_table(path)
    inputs = [name for name in table.names[1:] if _INPUT.fullmatch(key_of(name))]
    if key_of(table.names[0]) != "time" or not inputs:
        raise InputError("has an oscilloscope's header, but no columns of time and voltage")
    if any(unit.lower().strip(",;\t ")[:1] != "s" for unit in table.noted("horizontalunits")):
        raise InputError("is an oscilloscope's, but not of a voltage against time")
    read = table.read([table.names[0], *inputs])
    channels = [int(n) if n.isdigit() else named_channel(path) for n in (i[-1] for i in inputs)]
    if len(set(channels)) < len(channels):
        raise InputError(f"has several traces of one number: {', '.join(inputs)}")
    volts = np.array([read[name] for name in inputs], float)
    return _cut(path, read[table.names[0]].astype(float), volts, channels, _stated_length(table))


def open_side_by_side(path: Path, options: ReadOptions) -> Run:
    """Open the text of older Tektronix scopes, whose settings stand left of the first samples.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    """
    text = read_document(path).decode("latin-1")
    separator = re.findall(r"[,;\t]", text[:30])[0]
    text = text if separator == "," else text.replace(",", ".")
    lines = [line for line in text.splitlines() if line.strip(f'{separator}" ')]
    rows = np.loadtxt(lines, delimiter=separator, quotechar='"', usecols=(3, 4), ndmin=2)
    length = float(lines[0].split(separator)[1].strip('" '))
    return _cut(path, rows[:, 0], rows.T[1:], [named_channel(path)], int(length))


def _stated_length(table: Table) -> int | None:
    for note in table.noted("recordlength", "segments"):
        # LeCroy's line reads "Segments,20,SegmentSize,502".
        cells = re.split(r"[,;\s]+", note.rpartition("SegmentSize")[2].strip(",;\t "))
        if 1 <= (length := parse_number(cells[0], table.mark) or 0) < np.inf:
            return int(length)
    return None


def _cut(path: Path, time_s: Floats, volts: Floats, channels: list[int], stated: int | None) -> Run:
    """A frame ends where the time starts again, or else at the length that the header states."""
    if len(time_s) < 2 or not np.isfinite(time_s).all() or np.isnan(volts).any():
        raise InputError("needs a time and a voltage in each of at least two rows")
    restarts = np.flatnonzero(time_s[1:] < time_s[:-1]) + 1
    length = int(restarts[0]) if len(restarts) else min(stated or len(time_s), len(time_s))
    frames, left = divmod(len(time_s), max(length, 2))
    times_s = time_s[: len(time_s) - left].reshape(frames, -1)
    with np.errstate(over="ignore", invalid="ignore"):
        period_s = float(np.mean(times_s[:, -1] - times_s[:, 0])) / (times_s.shape[1] - 1)
        is_even = np.abs(np.diff(times_s) - period_s) < period_s / 2
    if not is_even.all():
        row = np.unravel_index(is_even.argmin(), is_even.shape)
        raise InputError(f"its samples are not evenly spaced after {times_s[row]:g} s")
    by_frame = volts[:, : times_s.size].reshape(len(channels), frames, -1).swapaxes(0, 1)
    traces = Traces(
        codes=by_frame.reshape(-1, times_s.shape[1]),
        channel=np.tile(channels, frames),
        mv_per_code=1000.0,
    )
    warning = f"{path.name} ends inside a trace: its last {left} rows were left out."
    return as_run(path, "text", traces, period_s, *[warning] * bool(left))
