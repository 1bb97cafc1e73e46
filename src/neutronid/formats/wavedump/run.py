"""A WaveDump run, from its folder or from one channel's file."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from neutronid.core.errors import InputError, MissingFactError, concerning
from neutronid.core.events import Waveforms
from neutronid.core.options.read import ReadOptions
from neutronid.core.runs import Run
from neutronid.formats.containers.records import first_bytes
from neutronid.formats.contents import Unresolved
from neutronid.formats.growing import is_growing
from neutronid.formats.limits import MAX_SAMPLES
from neutronid.formats.signatures import WAVEDUMP_NAME, WAVEDUMP_TEXT_START
from neutronid.formats.unread_files import stray_files, with_unread
from neutronid.formats.wavedump import binary as wavedump_bin
from neutronid.formats.wavedump import text as wavedump_text
from neutronid.formats.wavedump.bare import looks_like_samples, with_checked_length

_TABLES = (".csv", ".tsv", ".gz")


def named_channel(path: Path) -> int | None:
    """Return the channel that a file's name gives, or None if WaveDump does not name files so.

    Parameters
    ----------
    path
        The file.
    """
    if not (name := WAVEDUMP_NAME.fullmatch(path.name)):
        return None
    return int(name[1] or wavedump_text.TRIGGER_CHANNELS + 2 * int(name[2]) + int(name[3]))


def open_file(
    path: Path, options: ReadOptions, channel: int | None = None
) -> Run | Unresolved | None:
    """Open one channel's file, or return None if it is not WaveDump's.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    channel
        The channel, if it is to overrule the headers.
    """
    head, named = first_bytes(path, 4096), named_channel(path)
    if head.startswith(WAVEDUMP_TEXT_START):
        return wavedump_text.open_with_headers(path, options, channel)
    if wavedump_bin.has_second_header(path) if named is None else wavedump_bin.has_headers(path):
        return wavedump_bin.open_with_headers(path, options, channel)
    if layout := wavedump_bin.version_2_layout(path):
        return wavedump_bin.open_version_2(path, options, layout, named or 0)
    if named is None and (options.record_samples is None or path.suffix.lower() in _TABLES):
        return None
    if not head:
        return Run(path=path, format="wavedump-bin", files=(path,), segments=())
    is_text = re.fullmatch(rb"[-+.\d\s]*", head) and b"\n" in head
    if named is None and not (is_text or looks_like_samples(head)):
        return None
    if options.record_samples is None:
        return Unresolved(
            format="wavedump-ascii" if is_text else "wavedump-bin",
            need="does not start with a valid WaveDump header; if it was saved without headers, "
            "give the length of its records with --record-samples N",
        )
    if not 0 < options.record_samples <= MAX_SAMPLES:
        raise InputError(f"--record-samples must be from 1 to {MAX_SAMPLES}")
    if is_text:
        run = wavedump_text.open_bare(path, options.record_samples, named or 0)
    else:
        run = wavedump_bin.open_bare(path, options, options.record_samples, named or 0)
    return run if is_growing() else with_checked_length(run)


def open_folder(folder: Path, options: ReadOptions) -> Run | None:
    """Open the WaveDump run in a folder, or return None if no file is named as WaveDump's are.

    Parameters
    ----------
    folder
        The folder.
    options
        What the user said about how to read it.
    """
    named: dict[int, list[Path]] = {}
    for path in sorted(folder.iterdir()):
        if (channel := named_channel(path)) is not None:
            named.setdefault(channel, []).append(path)
    if not named:
        return None
    files = {channel: _only_file(named[channel], options) for channel in sorted(named)}
    runs = [_open_channel(path, options, None) for path in files.values()]
    firsts = [run.segments[0].read(0, 1) for run in runs if run.events]
    # The x742 numbers its channels within each group, so their headers can agree.
    if len({(int(first.board[0]), int(first.channel[0])) for first in firsts}) < len(firsts):
        runs = [_open_channel(path, options, channel) for channel, path in files.items()]
    strays = stray_files([folder], [path for paths in named.values() for path in paths])
    for path in strays:
        if further := _further_channel(path, runs, options):
            runs.append(further)
    read = tuple(path for run in runs for path in run.files)
    whole = replace(
        max(runs, key=lambda run: run.samples_per_event or 0),
        path=folder,
        files=read,
        segments=tuple(segment for run in runs for segment in run.segments),
        warnings=tuple(dict.fromkeys(warning for run in runs for warning in run.warnings)),
    )
    return with_unread(whole, [path for path in strays if path not in read])


def _further_channel(path: Path, runs: list[Run], options: ReadOptions) -> Run | None:
    """Open a renamed file if its headers show another channel of the same triggers."""
    with suppress(InputError):
        run = open_file(path, replace(options, record_samples=None))
        if isinstance(run, Run) and run.events and any(run.events == each.events for each in runs):
            own, *others = (each.segments[0].read(0, 1) for each in (run, *runs) if each.events)
            is_new = all(own.by_channel().keys() != each.by_channel().keys() for each in others)
            is_with = any(np.array_equal(own.marks, each.marks) for each in others)
            return run if is_new and is_with and own.time_ps is not None else None
    return None


def _only_file(paths: list[Path], options: ReadOptions) -> Path:
    """Return the one file to read of those named for a channel: the binary one among copies."""
    filled = [path for path in paths if path.stat().st_size] or paths[:1]
    chosen, *others = sorted(filled, key=lambda path: path.suffix.lower() != ".dat")
    for other in others:
        if not _is_copy(other, _open_channel(chosen, options, None), options):
            raise InputError(
                f"holds {chosen.name} and {other.name}, which are named for one channel but hold "
                "different events; name the file to read, or keep each run in a folder of its own"
            )
    return chosen


def _is_copy(path: Path, original: Run, options: ReadOptions) -> bool:
    """Return whether a file starts with the record that ``original`` does, and is no longer."""
    run = _open_channel(path, replace(options, record_samples=original.samples_per_event), None)
    if not 0 < run.events <= original.events:
        return not run.events
    one, other = (each.segments[0].read(0, 1) for each in (run, original))
    assert isinstance(one, Waveforms)
    assert isinstance(other, Waveforms)
    # The x742's samples are rounded in text.
    return one.samples.shape == other.samples.shape and np.allclose(
        one.samples, other.samples, rtol=0, atol=0.5
    )


def _open_channel(path: Path, options: ReadOptions, channel: int | None) -> Run:
    with concerning(path):
        run = open_file(path, options, channel)
        if isinstance(run, Unresolved):
            raise MissingFactError(run.need)
        assert run is not None, "a file with one of WaveDump's names is taken for one"
        return run
