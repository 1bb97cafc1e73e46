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


@dataclass(frozen=True)
class Receipt:
    command: str = ""
    digests: tuple[str, ...] = ()
    """Of the file, and of the one that it replaced: a kill may fall between receipt and file."""


def read_receipt(folder: Path, name: str) -> Receipt:
    """A receipt that is missing or damaged vouches for nothing."""
    try:
        stored = json.loads((folder / (name + _SUFFIX)).read_bytes())
        return Receipt(stored["command"], tuple(stored["digests"]))
    except (OSError, ValueError, KeyError, TypeError):
        return Receipt()


def write_receipt(folder: Path, name: str, receipt: Receipt) -> None:
    stored = {"format_version": FORMAT_VERSION, "neutronid": VERSION, **vars(receipt)}
    write_text(folder / (name + _SUFFIX), json.dumps(stored))


def receipted_names(folder: Path) -> list[str]:
    return [path.stem for path in folder.glob("*" + _SUFFIX)]


def digest(path: Path) -> str:
    """Of the contents alone, so that a copied folder is still ours.

    Events are known by their size and their last bytes: no editor changes them in place.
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
