"""Turns the many ways in which libraries give up on a damaged file into one error."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from neutronid.core.errors import InputError, NeutronidError, concerning
from neutronid.core.origin import Origin


@contextmanager
def reading(path: Origin) -> Iterator[None]:
    """Turn whatever a library raises while an input is read into an `InputError` that names it.

    Parameters
    ----------
    path
        A path, or data in memory.
    """
    with concerning(path):
        try:
            yield
        except (NeutronidError, OSError):
            raise
        except MemoryError as error:
            raise InputError("needs more memory than there is") from error
        except Exception as error:
            # uproot, h5py, zipfile and zlib share no base class, and raise built-in ones too.
            cause = " ".join(str(error).split())[:200] or type(error).__name__
            hint = ", and may be damaged or cut off" * isinstance(path, Path)
            raise InputError(f"cannot be read{hint}: {cause}") from error
