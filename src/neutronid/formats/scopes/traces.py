"""An oscilloscope's traces as a run of waveforms in mV, from one file or from a folder of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from neutronid.core.arrays import Array, Bools, Floats, Ints
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.events import Waveforms
from neutronid.core.flags import Flag
from neutronid.core.options.read import ReadOptions
from neutronid.core.runs import Run
from neutronid.formats.columns import find_name, listing
from neutronid.formats.containers.records import first_bytes
from neutronid.formats.failures import reading
from neutronid.formats.limits import MAX_LOADED_BYTES, MAX_SAMPLES, refuse_above
from neutronid.formats.registry import format_of

_CHANNEL_TAG = re.compile(r"^C(\d)(?!\d)|(?<![a-z])ch(\d)(?!\d)|(?<=\d{3})ch(\d)(?!\d)", re.I)
_COUNTER = re.compile(r"\d{3,}(?=\D*$)")
_FULL_SCALE = 127 / 128
"""An 8-bit scope that saves 16-bit words clips at this share of their range."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Traces:
    """Traces of equal length, one a row, whose voltage is ``mv_per_code * codes + offset_mv``."""

    codes: Array
    channel: Ints
    """The number of each trace's input, as on the scope's front panel."""
    mv_per_code: float = 1.0
    offset_mv: float = 0.0
    clipped: Bools | None = None
    """None where the codes show it."""
    time_s: Floats | None = None

    @property
    def events(self) -> int:
        """The number of traces."""
        return len(self.codes)

    def read(self, start: int, stop: int) -> Waveforms:
        """Return the traces from ``start`` up to ``stop``, in mV.

        Parameters
        ----------
        start, stop
            The first row and one past the last, counted from 0.
        """
        rows = slice(start, stop)
        codes, times_s = self.codes[rows], self.time_s
        clipped = _is_clipped(codes) if self.clipped is None else self.clipped[rows]
        with np.errstate(over="ignore", invalid="ignore"):
            samples = codes.astype(np.float32) * self.mv_per_code + self.offset_mv
        return Waveforms(
            event_index=np.arange(start, stop, dtype=np.int64),
            board=np.zeros(len(codes), np.uint16),
            channel=self.channel[rows].astype(np.uint16),
            flags=clipped * np.uint16(Flag.CLIPPED),
            time_ps=None if times_s is None else np.rint(times_s[rows] * 1e12).astype(np.int64),
            samples=np.nan_to_num(samples, nan=np.nan, posinf=0, neginf=0),
        )


def _is_clipped(codes: Array) -> Bools:
    if codes.dtype.kind == "f":
        # Tektronix writes an infinity for a sample beyond the screen.
        return np.asarray(np.isinf(codes).any(axis=1))
    limits = np.iinfo(codes.dtype)
    margin = int((limits.max - limits.min + 1) / 2 * (1 - _FULL_SCALE))
    highest, lowest = limits.max + 1 - margin, limits.min + margin
    return np.asarray((codes.max(axis=1) >= highest) | (codes.min(axis=1) <= lowest))


def as_run(path: Path, maker: str, traces: Traces, period_s: float, *warnings: str) -> Run:
    """Return the run that some traces make, or refuse them if their header is impossible.

    Parameters
    ----------
    path
        The file.
    maker
        The maker and the kind of file, as in ``lecroy-trc``.
    traces
        The traces. Their times are kept only if there are several, and they rise.
    period_s
        The time between samples.
    *warnings
        Sentences for the user.
    """
    if not (traces.codes.size and traces.codes.shape[1] <= MAX_SAMPLES):
        raise InputError(f"needs a trace of 1 to {MAX_SAMPLES} samples")
    if not (0 < period_s < 1 and 0 < abs(traces.mv_per_code) + abs(traces.offset_mv) < 1e30):
        raise InputError("is damaged: its scale of time or of voltage is impossible")
    times_s = traces.time_s
    # A 64-bit count of ps ends after 9e6 s.
    if times_s is not None and not (
        len(times_s) == traces.events > 1
        and (np.abs(times_s) < 9e6).all()
        and (np.diff(times_s) > 0).all()
    ):
        traces = replace(traces, time_s=None)
    return Run(
        path=path,
        format=f"scope-{maker}",
        files=(path,),
        segments=(traces,),
        samples_per_event=traces.codes.shape[1],
        # Headers hold the period in single precision.
        sample_ns=float(f"{period_s * 1e9:.6g}"),
        warnings=warnings,
    )


def named_channel(path: Path) -> int:
    """Return the input that a file's name gives, as in ``C2Trace`` or ``run_Ch2``, or else 1.

    Parameters
    ----------
    path
        The file.
    """
    tag = _CHANNEL_TAG.search(path.stem)
    return int(tag[tag.lastindex or 0]) if tag else 1


def open_folder(folder: Path, options: ReadOptions) -> Run | None:
    """Open a folder with a numbered file for each trigger or sequence.

    The result is None unless most of its files are traces.

    Parameters
    ----------
    folder
        The folder.
    options
        Which series of files is meant, if there are several.
    """
    series: dict[str, list[Path]] = {}
    files = [path for path in folder.iterdir() if path.is_file() and path.name[0] != "."]
    for path in sorted(files, key=lambda path: (len(path.name), path.name)):
        format = format_of(path, first_bytes(path, 4096))
        if format and format.opener.startswith("scopes."):
            name = _COUNTER.sub("", _CHANNEL_TAG.sub("", path.stem)).strip("-_ ") + path.suffix
            series.setdefault(name, []).append(path)
    if 2 * sum(map(len, series.values())) <= len(files):
        return None
    names = sorted(series)
    if len(names) > 1 and not options.dataset:
        raise MissingFactError(
            f"holds several series of traces ({listing(names)}); choose one with --dataset NAME"
        )
    paths = series[find_name(options.dataset, names, "series") if options.dataset else names[0]]
    refuse_above(sum(path.stat().st_size for path in paths), MAX_LOADED_BYTES // 4)
    runs = [_open_file(path, options) for path in paths]
    return replace(runs[0], path=folder) if len(runs) == 1 else _joined(folder, runs)


def _open_file(path: Path, options: ReadOptions) -> Run:
    with reading(path):
        format = format_of(path, first_bytes(path, 4096))
        run = format and format.open(path, options)
        if not isinstance(run, Run):
            raise InputError("holds no traces")
        return run


def _joined(folder: Path, runs: Sequence[Run]) -> Run:
    """A scope is blind while it saves a file, so the times of the triggers give no live time."""
    first = runs[0]
    for run in runs:
        if (run.samples_per_event, run.sample_ns) != (first.samples_per_event, first.sample_ns):
            raise InputError(
                f"has {run.samples_per_event} samples of {run.sample_ns:g} ns, but "
                f"{first.path.name} has {first.samples_per_event} of {first.sample_ns:g} ns; "
                "keep the traces of each setting in a folder of their own",
                run.path,
            )
    traces = [each for run in runs for each in run.segments if isinstance(each, Traces)]
    head, *rest = (replace(each.read(0, each.events), time_ps=None) for each in traces)
    whole = head.followed_by(*rest)
    return replace(
        first,
        path=folder,
        files=tuple(path for run in runs for path in run.files),
        segments=(Traces(codes=whole.samples, channel=whole.channel, clipped=whole.flags != 0),),
        warnings=tuple(warning for run in runs for warning in run.warnings),
    )
