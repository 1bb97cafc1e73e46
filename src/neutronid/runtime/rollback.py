"""Undoing a commit of outputs that did not finish, whether it failed or its process was killed.

A commit first writes a journal, then moves the earlier files into a folder beside it, then moves
the new ones in. It is complete once the journal is removed. Until then `roll_back` restores all.
"""

import json
import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from neutronid.core.errors import InputError
from neutronid.runtime.atomic import remove, replacing, write_text
from neutronid.runtime.receipts import Receipt, digest, read_receipt, write_receipt

JOURNAL_SUFFIX = ".journal"


@dataclass(frozen=True)
class Journal:
    """The record of one command's commit. Use it only while holding that command's lock.

    Attributes
    ----------
    own
        The hidden folder inside the output folder.
    command
        The command that commits.
    """

    own: Path
    command: str

    @property
    def _path(self) -> Path:
        return self.own / (self.command + JOURNAL_SUFFIX)

    @property
    def _earlier(self) -> Path:
        return self.own / f"{self.command}.earlier"

    def begin(self, new: Mapping[str, Path], displaced: Iterable[str]) -> None:
        """Record what is about to change.

        Parameters
        ----------
        new
            Each name that gets a new file, and where in `own` that file is now.
        displaced
            The names whose present files will be set aside.
        """
        remove(self._earlier)
        self._earlier.mkdir()
        entries = {
            name: {
                "digest": digest(path),
                "source": path.name,
                "receipt": vars(read_receipt(self.own, name)),
            }
            for name, path in new.items()
        }
        write_text(self._path, json.dumps({"new": entries, "displaced": list(displaced)}))

    def set_aside(self, name: str, *, keep_in_place: bool = False) -> None:
        """Move an earlier file to where `roll_back` can restore it from.

        Parameters
        ----------
        name
            The file's name in the output folder.
        keep_in_place
            Whether to copy it there instead, so that it is never missing.
        """
        if keep_in_place:
            with replacing(self._earlier / name) as scratch:
                shutil.copy2(self.own.parent / name, scratch)
        else:
            (self.own.parent / name).rename(self._earlier / name)

    def finish(self) -> None:
        """Make the commit final, and discard the earlier files."""
        self._path.unlink()
        with suppress(OSError):
            remove(self._earlier)

    def roll_back(self) -> None:
        """Undo an unfinished commit, if there is one. This may itself be cut short and repeated."""
        if not self._path.exists():
            return
        try:
            record = json.loads(self._path.read_bytes())
        except ValueError:
            record = {"new": {}, "displaced": [path.name for path in self._earlier.glob("*")]}
        for name, entry in record["new"].items():
            if name not in record["displaced"] or os.path.lexists(self._earlier / name):
                self._withdraw(name, entry["digest"], self.own / Path(entry["source"]).name)
        for name in record["displaced"]:
            self._restore(name)
        for name, entry in record["new"].items():
            earlier = Receipt(entry["receipt"]["command"], tuple(entry["receipt"]["digests"]))
            # On a full disk the newer receipt stays, and it vouches for the earlier file too.
            if read_receipt(self.own, name) != earlier:
                with suppress(InputError):
                    write_receipt(self.own, name, earlier)
        self.finish()

    def _withdraw(self, name: str, new_digest: str, parts: Path) -> None:
        path = self.own.parent / name
        if path.exists() and digest(path) == new_digest:
            # A folder of parts goes back whole, for the next run to resume from.
            if path.is_dir():
                remove(parts)
                path.rename(parts)
            else:
                path.unlink()

    def _restore(self, name: str) -> None:
        earlier, path = self._earlier / name, self.own.parent / name
        if not os.path.lexists(earlier):
            return
        if path.exists() and earlier.exists() and digest(path) == digest(earlier):
            return
        # A file that the user has put there since is kept too.
        names = (f"earlier-{number}-{name}" if number else name for number in count())
        earlier.rename(next(p for p in map(path.with_name, names) if not os.path.lexists(p)))
