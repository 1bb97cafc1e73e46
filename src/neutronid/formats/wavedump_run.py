"""A WaveDump run, from its folder or from one channel's file."""

import re
from dataclasses import replace
from pathlib import Path

from neutronid.core.errors import InputError, MissingFactError, concerning
from neutronid.core.runs import ReadOptions, Run
from neutronid.formats import wavedump_bin, wavedump_text
from neutronid.formats.contents import Unresolved
from neutronid.formats.limits import MAX_SAMPLES
from neutronid.formats.records import first_bytes
from neutronid.formats.signatures import WAVEDUMP_NAME, WAVEDUMP_TEXT_START

_TABLES = (".csv", ".tsv", ".gz")


def named_channel(path: Path) -> int | None:
    if not (name := WAVEDUMP_NAME.fullmatch(path.name)):
        return None
    return int(name[1] or wavedump_text.TRIGGER_CHANNELS + 2 * int(name[2]) + int(name[3]))


def open_file(
    path: Path, options: ReadOptions, channel: int | None = None
) -> Run | Unresolved | None:
    """None if it is not WaveDump's. ``channel`` overrules what its headers say."""
    head, named = first_bytes(path, 4096), named_channel(path)
    if head.startswith(WAVEDUMP_TEXT_START):
        return wavedump_text.open_with_headers(path, options, channel)
    if wavedump_bin.has_headers(path):
        return wavedump_bin.open_with_headers(path, options, channel)
    if layout := wavedump_bin.version_2_layout(path):
        return wavedump_bin.open_version_2(path, options, layout, named or 0)
    if named is None and (options.record_samples is None or path.suffix.lower() in _TABLES):
        return None
    if not head:
        return Run(path=path, format="wavedump-bin", files=(path,), segments=())
    is_text = re.fullmatch(rb"[-+.\d\s]*", head) and b"\n" in head
    if options.record_samples is None:
        return Unresolved(
            format="wavedump-ascii" if is_text else "wavedump-bin",
            need="does not start with a valid WaveDump header; if it was saved without headers, "
            "give the length of its records with --record-samples N",
        )
    if not 0 < options.record_samples <= MAX_SAMPLES:
        raise InputError(f"--record-samples must be from 1 to {MAX_SAMPLES}")
    if is_text:
        return wavedump_text.open_bare(path, options.record_samples, named or 0)
    return wavedump_bin.open_bare(path, options, options.record_samples, named or 0)


def open_folder(folder: Path, options: ReadOptions) -> Run | None:
    """None if the folder holds no file named as WaveDump names them."""
    files: dict[int, Path] = {}
    # Where a channel was saved both ways, the binary file comes later and stays.
    for path in sorted(folder.iterdir(), key=lambda path: path.suffix.lower() == ".dat"):
        if (channel := named_channel(path)) is not None:
            files[channel] = path
    if not files:
        return None
    files = dict(sorted(files.items()))
    runs = [_open_channel(path, options, None) for path in files.values()]
    firsts = [run.segments[0].read(0, 1) for run in runs if run.events]
    # The x742 numbers its channels within each group, so their headers can agree.
    if len({(int(first.board[0]), int(first.channel[0])) for first in firsts}) < len(firsts):
        runs = [_open_channel(path, options, channel) for channel, path in files.items()]
    return replace(
        max(runs, key=lambda run: run.samples_per_event or 0),
        path=folder,
        files=tuple(files.values()),
        segments=tuple(segment for run in runs for segment in run.segments),
        warnings=tuple(dict.fromkeys(warning for run in runs for warning in run.warnings)),
    )


def _open_channel(path: Path, options: ReadOptions, channel: int | None) -> Run:
    with concerning(path):
        run = open_file(path, options, channel)
        if isinstance(run, Unresolved):
            raise MissingFactError(run.need)
        assert run is not None, "a file with one of WaveDump's names is taken for one"
        return run
