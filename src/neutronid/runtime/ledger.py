"""The files and dates behind each input, with checksums that are taken on a spare thread.

A digest is of a whole file, from its first byte to its last, so that ``sha256sum`` can check it.
The thread keeps close to the place that the reduction has reached. The two then share the system's
file cache, and a run of any size comes off the disk once.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from threading import Event

from neutronid.core.origin import FileChecksum, InputRecord, Origin, RunDates

_BLOCK_BYTES = 1 << 20
"""Hashed at a time. It bounds memory and the wait after Ctrl-C, and changes no result."""
_STEP_BYTES = 1 << 27
"""The thread stays within this of the reduction: a judgement, well inside any file cache."""

_CURRENT: ContextVar["Ledger | None"] = ContextVar("ledger", default=None)


def _state(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


class _Digest:
    """One file's digest so far."""

    def __init__(self, path: Path) -> None:
        self.path, self.state = path, _state(path)
        self.size = self.state[0] if self.state else 0
        self._hash, self._done = hashlib.sha256(), 0

    def extend(self, end: int, stopped: Event) -> None:
        if self._done >= (end := min(end, self.size)):
            return
        # The reduction reports a file that cannot be read. Here it only goes without a digest.
        with suppress(OSError), self.path.open("rb", buffering=0) as file:
            file.seek(self._done)
            while not stopped.is_set() and (
                block := file.read(min(_BLOCK_BYTES, end - self._done))
            ):
                self._hash.update(block)
                self._done += len(block)

    def checksum(self, name: Path) -> FileChecksum:
        is_sound = self.state and self._done == self.size and _state(self.path) == self.state
        return FileChecksum(str(name), self.size, self._hash.hexdigest() if is_sound else None)


class Ledger:
    """What has been opened for one command."""

    def __init__(self, hashes: bool, is_growing: bool) -> None:
        self._hashes, self._is_growing = hashes, is_growing
        self._opened: dict[Origin, tuple[Sequence[Path], RunDates | None]] = {}
        self._digests: dict[str, _Digest] = {}
        self._asked: dict[Origin, tuple[int, Future[None]]] = {}
        self._thread, self._stopped = ThreadPoolExecutor(1, "checksums"), Event()

    def note(self, origin: Origin, files: Sequence[Path], dates: RunDates | None = None) -> None:
        """Note an input that has just been opened, and begin on its checksums.

        Parameters
        ----------
        origin, files, dates
            The input, the files that are read for it, and when they say that it was taken.
        """
        self._opened[_key(origin)] = files, dates
        self.follow(origin, 0)

    def follow(self, origin: Origin, share: float) -> None:
        """Let the checksums go a step beyond the reduction, which waits if they lag by a step.

        Parameters
        ----------
        origin, share
            An input, and how much of it has been read, from 0 to 1.
        """
        if self._is_growing:
            return
        digests = self._digests_of(origin)
        read = int(share * sum(each.size for each in digests))
        asked, task = self._asked.get(_key(origin), (0, None))
        if not self._hashes or read < asked:
            return
        if task:
            task.result()
        end = read + _STEP_BYTES
        self._asked[_key(origin)] = end, self._thread.submit(self._extend, digests, end)

    def record(self, role: str, origin: Origin) -> InputRecord:
        """Finish an input's checksums, and return its record.

        Parameters
        ----------
        role, origin
            What the input was given as, and the input.
        """
        digests = self._digests_of(origin)
        if self._hashes:
            self._thread.submit(self._extend, digests, sum(each.size for each in digests)).result()
        dates = self._opened.get(_key(origin), ((), None))[1]
        files = tuple(each.checksum(_spelt_as(origin, each.path)) for each in digests)
        return InputRecord(role=role, path=str(origin), dates=dates, files=files)

    def _digests_of(self, origin: Origin) -> list[_Digest]:
        alone = [origin] if isinstance(origin, Path) and origin.is_file() else []
        files = self._opened.get(_key(origin), (alone, None))[0]
        paths = {os.path.abspath(path): path for path in files}
        self._digests |= {key: _Digest(p) for key, p in paths.items() if key not in self._digests}
        return [self._digests[key] for key in paths]

    def _extend(self, digests: Sequence[_Digest], end: int) -> None:
        for digest in digests:
            digest.extend(end, self._stopped)
            end -= digest.size


def _spelt_as(origin: Origin, file: Path) -> Path:
    """Name a file in a run's folder by the path that the user gave for the folder."""
    if isinstance(origin, Path) and file.is_relative_to(folder := origin.resolve()):
        return origin / file.relative_to(folder)
    return file


def _key(origin: Origin) -> Origin:
    return origin.absolute() if isinstance(origin, Path) else origin


@contextmanager
def keeping_ledger(*, hashes: bool, is_growing: bool = False) -> Iterator[Ledger]:
    """Yield the ledger in which every input is noted that this thread opens meanwhile.

    Parameters
    ----------
    hashes
        Whether to take checksums, or only to list the files.
    is_growing
        Whether files are still being written, so that checksums must wait until the end.
    """
    ledger = Ledger(hashes, is_growing)
    token = _CURRENT.set(ledger)
    try:
        yield ledger
    finally:
        _CURRENT.reset(token)
        ledger._stopped.set()
        ledger._thread.shutdown()


def current_ledger() -> Ledger | None:
    """Return the ledger that is being kept, if any is."""
    return _CURRENT.get()
