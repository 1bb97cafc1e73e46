"""Keeps Numba from loading stored kernels that are stale, damaged or half written.

Numba watches only a kernel's own file, though it compiles in constants and helpers from others. It
runs stored machine code unchecked. It also numbers its files through a shared index, so that two
processes that save at once can each leave their code under the other's number.

Each folder of kernels therefore has a lock, and a seal: a record of the package's source and of
every file's checksum. A folder that does not match its seal is emptied before it is used.
"""

import hashlib
import json
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from neutronid.core.errors import InputError

_PACKAGE = Path(__file__).parents[1]
_PATIENCE_S = 30
"""The longest wait for a lock; a judgement. A lock is held for some seconds at most, unless its
holder has been suspended."""


@cache
def package_digest() -> str:
    """Return the SHA-256 digest of the names and contents of all the package's source files."""
    digest = hashlib.sha256()
    # An editor may leave a dangling link beside a file that is open.
    for path in filter(Path.is_file, sorted(_PACKAGE.rglob("*.py"))):
        digest.update(path.relative_to(_PACKAGE).as_posix().encode(errors="replace") + b"\0")
        digest.update(path.read_bytes() + b"\0")
    return digest.hexdigest()


class KernelFolder:
    """A folder in which Numba stores kernels. Only one thread may use it at a time.

    Parameters
    ----------
    path
        The folder, which Numba has chosen.
    """

    def __init__(self, path: Path) -> None:
        # Imported late, so that a cached bank can use `package_digest` without loading Numba.
        import numba
        from filelock import FileLock

        self._path, self._seal_path = path, path / "kernels.seal"
        self._lock = FileLock(path / "kernels.lock", timeout=_PATIENCE_S)
        self._origin = f"{package_digest()} numba {numba.__version__}"
        self._may_change = False

    def acquire(self, *, to_save: bool = False) -> None:
        """Lock the folder, and empty it unless it matches its seal.

        Parameters
        ----------
        to_save
            Whether a kernel is about to be saved, so that `release` must seal the folder anew.
        """
        # Some network file systems have no locks.
        with suppress(OSError):
            self._lock.acquire()
        if not self._is_intact():
            self._empty()
        self._may_change = to_save

    def release(self) -> None:
        """Seal what has been saved, and unlock the folder. Without a lock this does nothing."""
        try:
            if self._may_change:
                # What a full disk leaves unsealed is compiled again at the next start.
                with suppress(OSError):
                    self._seal_path.write_bytes(self._seal())
        finally:
            self._may_change = False
            self._lock.release(force=True)

    @contextmanager
    def turn_at(self, job: str) -> Iterator[None]:
        """Wait for any process that is compiling a kernel, so as to load it and not repeat it.

        Parameters
        ----------
        job
            The kernel's name and signature.
        """
        from filelock import FileLock

        path = self._path / f"kernel-{zlib.crc32(job.encode()):08x}.lock"
        with ExitStack() as held:
            with suppress(OSError):
                held.enter_context(FileLock(path, timeout=_PATIENCE_S))
            yield

    def holds(self, name: str) -> bool:
        """Return whether a kernel is stored here, and up to date.

        Parameters
        ----------
        name
            The kernel's name.
        """
        try:
            self.acquire()
            return any(self._path.glob(f"*.{name}-*.nbi"))
        finally:
            self.release()

    def _files(self) -> list[Path]:
        """Numba's indexes (.nbi) and machine code (.nbc)."""
        return sorted(self._path.glob("*.nb[ic]"))

    def _seal(self) -> bytes:
        checksums = {path.name: zlib.crc32(path.read_bytes()) for path in self._files()}
        return json.dumps({"origin": self._origin, "crc32": checksums}).encode()

    def _is_intact(self) -> bool:
        try:
            return self._seal_path.read_bytes() == self._seal()
        except OSError:
            return False

    def _empty(self) -> None:
        try:
            for path in self._files():
                path.unlink(missing_ok=True)
        except OSError as error:
            cause = (
                f"holds outdated or damaged compiled code that cannot be removed ({error.strerror})"
                "; delete this folder, or name another in NUMBA_CACHE_DIR"
            )
            raise InputError(cause, self._path) from error
