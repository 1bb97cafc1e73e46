"""Writing that either finishes or leaves what was there."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from neutronid.core.errors import InputError
from neutronid.core.text import encodable


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, and move that file into place if no error is raised.

    Parameters
    ----------
    path
        The file to make or replace. Its folder is made if it is missing.
    """
    # The name is cut short, since it may be as long already as the file system allows.
    scratch = path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            os.replace(scratch, path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"cannot be written: {cause}", path) from error


def write_text(path: Path, text: str) -> None:
    """Write a text file in UTF-8, either whole or not at all.

    Parameters
    ----------
    path, text
        The file to make or replace, and its contents.
    """
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.write(encodable(text))
        # Or a power cut could leave the new name on an empty file.
        file.flush()
        os.fsync(file.fileno())


def remove(path: Path) -> None:
    """Remove a file, a link or a whole folder, if it is there.

    Parameters
    ----------
    path
        What to remove. A link is not followed.
    """
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
