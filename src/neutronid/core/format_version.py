"""The format version of the files that we store."""

from neutronid.core.errors import InputError

FORMAT_VERSION = 1


def check_version(version: object) -> None:
    """Raise `InputError` unless this release reads a stored file's format version.

    Parameters
    ----------
    version
        The version that the file states, as a number or as text.
    """
    if version not in (FORMAT_VERSION, str(FORMAT_VERSION)):
        raise InputError(
            f"has format version {version}, and this neutronid reads version {FORMAT_VERSION}"
        )
