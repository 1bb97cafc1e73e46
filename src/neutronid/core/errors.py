"""Errors that a user can act on. The command line prints them and exits with status 2."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

from neutronid.core.origin import InMemory


class NeutronidError(Exception):
    """The base of all errors in which something in the input stops the job.

    Parameters
    ----------
    cause
        What is wrong, and what to do about it.
    path
        The file concerned, if there is one.
    """

    def __init__(self, cause: str, path: str | PathLike[str] | InMemory | None = None) -> None:
        super().__init__(cause, _kept(path))
        self.cause = cause
        self.path = _kept(path)

    def __str__(self) -> str:
        return self.cause if self.path is None else f"{self.path}: {self.cause}"


class InputError(NeutronidError):
    """A file or a setting is malformed, contradictory or past a limit."""


class AbsentNameError(InputError):
    """An option names a column, a quantity or a data set that a file does not have."""

    name = ""

    @classmethod
    def of(cls, name: str, cause: str) -> "AbsentNameError":
        """Return the error for a name that is absent.

        Parameters
        ----------
        name
            The name that was asked for.
        cause
            What is wrong, and what to do about it.
        """
        error = cls(cause)
        error.name = name
        return error


class MissingFactError(NeutronidError):
    """A fact that the data cannot tell is needed; the message names the option that gives it."""


class FitError(NeutronidError):
    """The data are readable but do not hold what a fit needs."""


@contextmanager
def concerning(path: str | PathLike[str] | InMemory) -> Iterator[None]:
    """Name a file in the errors raised within, and turn an `OSError` into an `InputError`.

    Parameters
    ----------
    path
        The file, or the data in memory. An error that already names a file keeps it.
    """
    try:
        yield
    except NeutronidError as error:
        if error.path is None:
            error.path = _kept(path)
        raise
    except OSError as error:
        raise InputError(error.strerror or str(error), error.filename or path) from error


def _kept(path: str | PathLike[str] | InMemory | None) -> str | PathLike[str] | None:
    """An error outlives the call and may cross to another process, so it holds no data."""
    return path.name if isinstance(path, InMemory) else path
