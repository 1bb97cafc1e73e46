"""What CoMPASS's file names say, and which files of a folder make one run."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from neutronid.core.errors import MissingFactError
from neutronid.formats.columns import find_name, listing
from neutronid.formats.containers.records import first_bytes
from neutronid.formats.signatures import COMPASS_1_LIST_NAME, COMPASS_LIST_NAME

STREAMS = {"RAW": "R", "UNFILTERED": "", "FILTERED": "F"}
"""Folders and the letter in their files' names, from the most complete to the least."""
_KINDS = ("bin", "csv", "root")


@dataclass(frozen=True)
class ListName:
    """What the name of a CoMPASS list says about it."""

    path: Path
    stream: str | None
    """None where neither the name nor the folder tells."""
    input: str = ""
    """Label, model and serial number; empty for a file of all channels."""
    model: str = ""
    run: str = ""
    part: int = 0
    copy: tuple[int, bool] = (0, False)
    """Kind of file and whether it is sorted: the same events may be saved in several ways."""

    @property
    def channel(self) -> int | None:
        """The channel's number, unless the file is of all channels or has the user's own label."""
        # CoMPASS 1 writes CH_3 or 3.
        prefix = "(?:CH_?)?" if COMPASS_1_LIST_NAME.fullmatch(self.path.name) else "CH"
        label = re.match(prefix + r"(\d{1,3})@", self.input)
        return int(label[1]) if label else None

    @property
    def is_filled(self) -> bool:
        """Whether the file holds more than a header."""
        if self.path.suffix.lower() == ".csv":
            return b"0x" in first_bytes(self.path, 512).lower()
        return self.path.stat().st_size > 2


def parse_name(path: Path) -> ListName | None:
    """Return what a file's name says, or None if CoMPASS does not name its lists so.

    Parameters
    ----------
    path
        The file.
    """
    if match := COMPASS_LIST_NAME.fullmatch(path.name):
        stream, is_sorted = match["stream"], bool(match["sorted"])
    elif match := COMPASS_1_LIST_NAME.fullmatch(path.name):
        # Only the folder tells the stream.
        stream, is_sorted = STREAMS.get(path.absolute().parent.name.upper()), False
    else:
        return None
    copy = _KINDS.index(match["kind"].lower()), is_sorted
    return ListName(path, stream, match["input"] or "", match["model"] or "", match["run"], 0, copy)


def subfolder(folder: Path, name: str) -> Path | None:
    """Return the subfolder of a name, whatever its case, or None.

    Parameters
    ----------
    folder
        The folder.
    name
        The name in capitals.
    """
    return next((p for p in folder.iterdir() if p.name.upper() == name and p.is_dir()), None)


def lists_in(folder: Path, run_id: str | None) -> list[ListName]:
    """Return the lists in a folder, each with its run and the number of its part.

    Run names may end in a number too, so one marks a part only if its run is known.

    Parameters
    ----------
    folder
        The folder.
    run_id
        The run's name in ``run.info``, if there is one.
    """
    names = [name for path in sorted(folder.iterdir()) if (name := parse_name(path))]
    runs = {name.run for name in names} | {run_id}
    for place, name in enumerate(names):
        run, _, number = name.run.rpartition("_")
        if run in runs and number.isdecimal() and name.run != run_id:
            names[place] = replace(name, run=run, part=int(number))
    return names


def one_run(names: list[ListName], wanted: str | None) -> list[list[ListName]]:
    """Return the parts of each input of one run in order, with no event in more than one file.

    Parameters
    ----------
    names
        Every list that was found.
    wanted
        The run that the user chose, if any.
    """
    runs = sorted({name.run for name in names})
    if len(runs) > 1 and not wanted:
        raise MissingFactError(f"holds the runs {listing(runs)}; choose one with --dataset NAME")
    run = find_name(wanted, runs, "run") if wanted else runs[0]
    names = [name for name in names if name.run == run]
    filled = {name for name in names if name.is_filled} or set(names)
    stream = next(s for s in (*STREAMS.values(), None) if any(n.stream == s for n in filled))
    inputs = defaultdict(list)
    for name in names:
        if name.stream == stream:
            inputs[name.input].append(name)
    chosen = []
    if filled.isdisjoint(inputs.get("", ())):
        inputs.pop("", None)
    for copies in [inputs[""]] if "" in inputs else inputs.values():
        best = min((name not in filled, name.copy) for name in copies)[1]
        chosen.append(sorted((n for n in copies if n.copy == best), key=lambda name: name.part))
    return chosen
