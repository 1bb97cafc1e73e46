"""Receipts for the files that we wrote, by which they are told from the user's."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from neutronid.core.format_version import FORMAT_VERSION
from neutronid.core.version import VERSION
from neutronid.runtime.atomic import write_text

_SUFFIX = ".receipt"
_BULK_SUFFIXES = (".parquet", ".bin")
_BULK_END_BYTES = 1 << 16
"""How much of a file of events is hashed: a judgement, enough to tell runs apart at once."""


@dataclass(frozen=True)
class Receipt:
    """The record of which command wrote a file, and of what it wrote."""

    command: str = ""
    digests: tuple[str, ...] = ()
    """Of the file, and of the one that it replaced: a kill may fall between receipt and file."""


def read_receipt(folder: Path, name: str) -> Receipt:
    """Return a file's receipt, or an empty one if it is missing or damaged.

    Parameters
    ----------
    folder
        The hidden folder that holds the receipts.
    name
        The file's name in the output folder.
    """
    try:
        stored = json.loads((folder / (name + _SUFFIX)).read_bytes())
        return Receipt(stored["command"], tuple(stored["digests"]))
    except (OSError, ValueError, KeyError, TypeError):
        return Receipt()


def write_receipt(folder: Path, name: str, receipt: Receipt) -> None:
    """Store a file's receipt, in place of any earlier one.

    Parameters
    ----------
    folder
        The hidden folder that holds the receipts.
    name
        The file's name in the output folder.
    receipt
        The command and the digests.
    """
    stored = {"format_version": FORMAT_VERSION, "neutronid": VERSION, **vars(receipt)}
    write_text(folder / (name + _SUFFIX), json.dumps(stored))


def receipted_names(folder: Path, command: str) -> list[str]:
    """Return the names of the files for which a command has left receipts.

    Parameters
    ----------
    folder
        The hidden folder that holds the receipts.
    command
        The command's name.
    """
    names = (path.stem for path in folder.glob("*" + _SUFFIX))
    return [name for name in names if read_receipt(folder, name).command == command]


def digest(path: Path) -> str:
    """Return the SHA-256 digest of the contents alone, so that a copy is still recognised.

    Files of events are known by their size and last bytes, since no editor changes them in place.

    Parameters
    ----------
    path
        A file, or a folder, whose hidden files are left out.
    """
    if path.is_dir():
        inside = sorted(each for each in path.iterdir() if not each.name.startswith("."))
        content = repr([(each.name, digest(each)) for each in inside]).encode()
    elif path.suffix.lower() in _BULK_SUFFIXES:
        with path.open("rb") as file:
            start = file.seek(max(path.stat().st_size - _BULK_END_BYTES, 0))
            content = b"%d:" % start + file.read()
    else:
        content = path.read_bytes()
    return hashlib.sha256(content).hexdigest()
