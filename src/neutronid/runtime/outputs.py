"""The one way to write results: all of them or none, and never over the user's files unasked."""

import filecmp
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from neutronid.core.errors import InputError, NeutronidError, concerning
from neutronid.runtime import receipts
from neutronid.runtime.atomic import remove, write_text
from neutronid.runtime.receipts import Receipt, digest, read_receipt, write_receipt
from neutronid.runtime.rollback import JOURNAL_SUFFIX, Journal

DETECTOR_NAME = "detector.toml"
USED_DETECTOR_NAME = "detector-used.toml"
"""In place of `DETECTOR_NAME`, where that is the file given as input."""
EVENTS_NAME = "events.parquet"
COINCIDENCES_NAME = "coincidences.parquet"
PAIRS_NAME = "pairs.csv"
REPORT_NAME = "report.html"
RESULT_NAME = "result.json"
SUMMARY_NAME = "summary.csv"
INDEX_NAME = "index.html"
SPECTRUM_NAMES = {"recoil": "recoil.csv", "tof": "tof.csv"}
OWN_FOLDER = ".neutronid"
"""In an output folder: receipts, locks and unfinished work."""


@dataclass(frozen=True, eq=False)
class Outputs:
    """Files are staged under their own names, and `commit` puts them in place together."""

    folder: Path
    names: Sequence[str]
    """All that the command may write there."""
    command: str
    inputs: Sequence[Path]
    overwrite: bool
    _staged: dict[str, Path] = field(default_factory=dict)
    _spent: list[Path] = field(default_factory=list)
    _committed: list[str] = field(default_factory=list)

    @property
    def own(self) -> Path:
        """The hidden folder for receipts, locks and unfinished work."""
        return self.folder / OWN_FOLDER

    @property
    def staging(self) -> Path:
        """The folder in which files wait for `commit`."""
        return self.own / f"{self.command}.staged"

    @property
    def scratch(self) -> Path:
        """For work that is of no use once the command has ended."""
        return self.own / f"{self.command}.scratch"

    def path(self, name: str) -> Path:
        """Stage a file, and return the path at which to write it.

        Parameters
        ----------
        name
            The file's name in the output folder.
        """
        return self._staged.setdefault(name, self.staging / name)

    def text(self, name: str, text: str) -> None:
        """Stage a text file and write it.

        Parameters
        ----------
        name
            The file's name in the output folder.
        text
            Its contents.
        """
        write_text(self.path(name), text)

    def adopt(self, name: str, finished: Path, spent: Path) -> None:
        """Stage a file or folder that has already been written somewhere in `own`.

        Parameters
        ----------
        name
            The file's name in the output folder.
        finished
            Where it is now.
        spent
            Work that is kept until the commit has succeeded, and is then removed.
        """
        self._staged[name] = finished
        self._spent.append(spent)

    def is_ours(self, name: str) -> bool:
        """Return whether a file is in the output folder just as neutronid wrote it.

        Parameters
        ----------
        name
            The file's name in the output folder.
        """
        path, digests = self.folder / name, read_receipt(self.own, name).digests
        return bool(digests) and path.exists() and not path.is_symlink() and digest(path) in digests

    def check(self, names: Iterable[str]) -> None:
        """Raise `InputError` if writing any of these files would destroy one of the user's.

        Parameters
        ----------
        names
            The files' names in the output folder.
        """
        for name in names:
            path, receipt = self.folder / name, read_receipt(self.own, name)
            # A verdict and an unfolded spectrum share this name, but neither renews the other.
            is_other = name == RESULT_NAME and (receipt.command, self.command).count("unfold") == 1
            is_renewed = self.is_ours(name) and not (self._is_input(path) or is_other)
            if not os.path.lexists(path) or is_renewed:
                continue
            was_ours = bool(receipt.digests)
            if path.is_dir() and not (was_ours or path.suffix == ".parquet"):
                raise InputError("is a folder that neutronid did not make; choose another -o", path)
            if self.overwrite:
                continue
            if self._is_input(path):
                cause = "is an input"
            elif was_ours and is_other:
                cause = f"holds the result of `{receipt.command}`"
            elif was_ours:
                cause = "has been changed since neutronid wrote it"
            else:
                cause = "was not written by neutronid"
            raise InputError(f"{cause}; choose another -o, or give --overwrite to replace it", path)

    def commit(self) -> tuple[Path, ...]:
        """Move in what is staged, and remove what an earlier run wrote and this one did not.

        All that is old goes before anything new comes, so that a kill cannot leave a mixture.
        A failure puts the old files back at once, and a kill at the next start.
        """
        journal = Journal(self.own, self.command)
        with concerning(self.folder):
            journal.roll_back()
            self.check(self._staged)
            try:
                self._exchange(journal)
            except BaseException:
                # If this fails too, the journal stays for the next start.
                with suppress(OSError):
                    journal.roll_back()
                raise
        with suppress(OSError):
            for path in (*self._spent, *self.staging.iterdir()):
                remove(path)
        written = tuple(self.folder / name for name in self._staged)
        self._committed[:] = self._staged
        self._staged.clear()
        return written

    def _exchange(self, journal: Journal) -> None:
        new = {name: path for name, path in self._staged.items() if not self._is_there(name)}
        displaced = [name for name in (*self._stale(), *new) if os.path.lexists(self.folder / name)]
        journal.begin(new, displaced)
        for name, path in self._staged.items():
            earlier = (digest(self.folder / name),) if self.is_ours(name) else ()
            write_receipt(self.own, name, Receipt(self.command, (digest(path), *earlier)))
        for name in displaced:
            # A page that is being refreshed must be there at every moment.
            is_live = name == REPORT_NAME and name in self._committed and name in new
            journal.set_aside(name, keep_in_place=is_live)
        for name, path in new.items():
            path.replace(self.folder / name)
        journal.finish()

    def _is_there(self, name: str) -> bool:
        path = self.folder / name
        return self.is_ours(name) and filecmp.cmp(path, self._staged[name], shallow=False)

    def _is_input(self, path: Path) -> bool:
        return any(each.resolve().is_relative_to(path.resolve()) for each in self.inputs)

    def _stale(self) -> list[str]:
        earlier = receipts.receipted_names(self.own, self.command)
        return [
            name
            for name in {*self.names, *earlier} - self._staged.keys()
            if (self.is_ours(name) or (self.overwrite and name in self.names))
            and not self._is_input(self.folder / name)
        ]


@contextmanager
def writing(
    folder: Path,
    names: Sequence[str],
    command: str,
    *,
    inputs: Iterable[Path] = (),
    overwrite: bool = False,
) -> Iterator[Outputs]:
    """Lock an output folder, and yield the `Outputs` through which to write to it.

    Enter it before the work, so that a refusal comes at once.

    Parameters
    ----------
    folder
        The output folder, which is made if it is missing.
    names
        All the files that the command may write there.
    command
        The command's name, under which its lock and receipts are kept.
    inputs
        The files that the command reads, which are not replaced unless ``overwrite`` is set.
    overwrite
        Whether to replace files that neutronid did not write, or that have been changed since.
    """
    from filelock import FileLock, Timeout

    outputs = Outputs(folder, names, command, tuple(inputs), overwrite)
    made = [each for each in (outputs.own, folder, *folder.parents) if not each.exists()]
    lock_path = outputs.own / f"{command}.lock"
    lock = FileLock(lock_path, timeout=0)
    with concerning(folder):
        if folder.exists() and not folder.is_dir():
            raise InputError("is a file, and -o takes a folder")
        if not folder.exists() and folder.suffix.lower() in {Path(n).suffix for n in names} - {""}:
            raise InputError(f"names a file, and -o takes a folder for {', '.join(names)}")
        _roll_back_abandoned(outputs.own)
        outputs.check(names)
        try:
            outputs.own.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError("is being written by another neutronid; choose another -o") from None
        except OSError as error:
            raise InputError(f"cannot be written: {error.strerror or error}") from error
    try:
        with concerning(folder):
            remove(outputs.staging)
            remove(outputs.scratch)
            outputs.staging.mkdir()
        yield outputs
    except NeutronidError as error:
        if error.path and Path(error.path).parent == outputs.staging:
            error.path = folder / Path(error.path).name
        raise
    finally:
        with suppress(OSError):
            remove(outputs.staging)
            remove(outputs.scratch)
        lock.release()
        # A failure leaves no empty folder behind.
        if made and not any(path != lock_path for path in outputs.own.iterdir()):
            with suppress(OSError):
                lock_path.unlink(missing_ok=True)
                for empty in made:
                    empty.rmdir()


def _roll_back_abandoned(own: Path) -> None:
    """Undo the commits of killed processes, whichever command they ran."""
    from filelock import FileLock, Timeout

    for path in own.glob("*" + JOURNAL_SUFFIX):
        with suppress(Timeout), FileLock(own / f"{path.stem}.lock", timeout=0):
            Journal(own, path.stem).roll_back()


def writing_file(
    path: Path, *, inputs: Iterable[Path] = (), overwrite: bool = False
) -> AbstractContextManager[Outputs]:
    """Return the context of `writing` for a single file, whose neighbours are left alone.

    Parameters
    ----------
    path
        The file to write.
    inputs
        The files that the command reads, which are not replaced unless ``overwrite`` is set.
    overwrite
        Whether to replace files that neutronid did not write, or that have been changed since.
    """
    if path.is_dir():
        raise InputError("is a folder, and -o takes a file here", path)
    return writing(path.parent, [path.name], path.name, inputs=inputs, overwrite=overwrite)
