"""The sizes of input that are read. Each is a judgement, far beyond what instruments write."""

from pathlib import Path

from neutronid.core.errors import InputError

SHORTEST_WAVEFORM = 16
"""In samples. A narrower array is taken for other values, such as the columns of a list."""
MAX_SAMPLES = 1 << 24
"""In one record."""
MAX_LENGTH_CHANGES = 20_000
"""Of the record length, in one file."""
MAX_BINS = 1 << 20
MAX_LINE_BYTES = 1 << 22
MAX_DOCUMENT_BYTES = 1 << 27
"""Of a spectrum, bank, detector or settings file."""
MAX_LOADED_BYTES = 1 << 32
"""Of what cannot be read a range at a time: a table in text, a compressed NumPy array."""


def refuse_above(size_bytes: int, limit_bytes: int, advice: str = "") -> None:
    """Refuse an input that is past a limit.

    Parameters
    ----------
    size_bytes, limit_bytes
        The input's size, and the largest that is read.
    advice
        A clause that ends the message.
    """
    if size_bytes > limit_bytes:
        raise InputError(f"is past the limit of {limit_bytes >> 20} MiB for its kind{advice}")


def read_document(path: Path) -> bytes:
    """Return the bytes of a file that is read whole, if it is within `MAX_DOCUMENT_BYTES`.

    Parameters
    ----------
    path
        The file.
    """
    refuse_above(path.stat().st_size, MAX_DOCUMENT_BYTES)
    return path.read_bytes()
