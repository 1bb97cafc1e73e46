"""Finds files of events that lie in a run's folder and are not read with it."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from neutronid.core.errors import InputError
from neutronid.core.runs import Run
from neutronid.formats import signatures
from neutronid.formats.columns import listing
from neutronid.formats.compass import binary as compass_bin
from neutronid.formats.containers.records import first_bytes
from neutronid.formats.failures import reading
from neutronid.formats.wavedump import binary as wavedump_bin

# Files without headers and packed files can only be told by their names.
_NAMED_AS_EVENTS = re.compile(
    r"(wave_?\d|TR_\d_\d).*\.(dat|txt)\b.*"
    r"|(.*@.*_Data_|S?Data[RF]_|S?Data_.*@).*\.(bin|csv|root)\b.*",
    re.IGNORECASE,
)
_COMPASS_HEADER_BYTES = 2


def stray_files(folders: Iterable[Path], known: Collection[Path]) -> list[Path]:
    """Return the files of CoMPASS or WaveDump events that no reader has accounted for.

    Parameters
    ----------
    folders
        Where to look. Their subfolders are not searched.
    known
        The files that were read, or passed over as copies or as other runs.
    """
    paths = {path for folder in folders for path in folder.iterdir()} - set(known)
    return [path for path in sorted(paths) if not path.name.startswith(".") and _has_events(path)]


def with_unread(run: Run, unread: Sequence[Path]) -> Run:
    """Return the run with a blind spot and a warning for files whose events it lacks.

    Parameters
    ----------
    run
        The run, as opened from its folder.
    unread
        The files that hold other events than those of ``run``.
    """
    if not unread:
        return run
    clause = f"the events in {listing([path.name for path in unread])} were not read"
    warning = (
        f"In this folder, {clause}. Name such a file to analyse it, and move it out of the folder "
        "if it is no part of this run."
    )
    return replace(run, blind_spots=(*run.blind_spots, clause), warnings=(*run.warnings, warning))


def _root_events(path: Path) -> int:
    from neutronid.formats.compass.root import open_root_list

    with reading(path):
        return open_root_list(path).events


def _has_events(path: Path) -> bool:
    with suppress(OSError, InputError):
        if not path.is_file() or path.stat().st_size <= _COMPASS_HEADER_BYTES:
            return False
        head = first_bytes(path, 256)
        if _NAMED_AS_EVENTS.fullmatch(path.name) or signatures.is_compass_list(path, head):
            return True
        if head.startswith(b"root\0"):
            return not path.name.startswith("Hcompass") and _root_events(path) > 0
        if not signatures.is_binary(head):
            return head.startswith(signatures.WAVEDUMP_TEXT_START)
        return not signatures.spectrum_format(path, head) and bool(
            wavedump_bin.has_headers(path)
            or wavedump_bin.version_2_layout(path)
            or compass_bin.recognise(path)
        )
    return False
