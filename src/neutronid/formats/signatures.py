"""What a file's name and first bytes say of its format, without loading any reader."""

import re
from pathlib import Path

GZIP_MAGIC = b"\x1f\x8b"
COMPASS_MAGIC = 0xCAE0
WAVEDUMP_TEXT_START = b"Record Length:"
COMPASS_LIST_NAME = re.compile(
    r"(?-i:(?P<sorted>S?)Data(?P<stream>[RF]?)_)"
    r"(?:(?P<input>[^@]*@(?P<model>[A-Z0-9]+)(?:_\d+)?)_)?(?P<run>.*)\.(?P<kind>bin|csv|root)",
    re.IGNORECASE,
)
COMPASS_1_LIST_NAME = re.compile(
    r"(?P<input>[^@]*@(?P<model>[A-Z0-9]+)[ _][-#\d]+)_Data_(?P<run>.*)\.(?P<kind>bin|csv|root)",
    re.IGNORECASE,
)
COMPASS_SPECTRUM_STEM = re.compile(
    r".*@.*?_(?P<kind>E|PSD|T|TOF)spectrum(?P<stream>[RF]?)", re.IGNORECASE
)
COMPASS_SPECTRUM_NAME = re.compile(COMPASS_SPECTRUM_STEM.pattern + r".*\.txt3?", re.IGNORECASE)
WAVEDUMP_NAME = re.compile(r"(?:wave_?(\d{1,3})|TR_(\d)_(\d))\.(?:dat|txt)", re.IGNORECASE)

_COMPASS_CSV_START = re.compile(
    rb"(\xef\xbb\xbf)?(BOARD([;,\t])CHANNEL\3TIMETAG|TIMETAG[;,\t]ENERGY\b[^\n]*FLAGS"
    rb"|\d+;\d+;\d+;([^;\n]*;){0,3}0x)",
    re.IGNORECASE,
)
_UTF_16 = (b"\xff\xfe", b"\xfe\xff")
_CONTROL_BYTES = bytes(range(9))


def is_binary(head: bytes) -> bool:
    """Return whether a file is binary. Text that is gzipped or in UTF-16 is not.

    Parameters
    ----------
    head
        The file's first bytes.
    """
    return any(byte in head for byte in _CONTROL_BYTES) and not head.startswith(
        (GZIP_MAGIC, *_UTF_16)
    )


def is_compass_list(path: Path, head: bytes) -> bool:
    """Return whether a file is a CoMPASS list, by its header or else by its name.

    Parameters
    ----------
    path
        The file.
    head
        The file's first bytes.
    """
    if int.from_bytes(head[:2], "little") & 0xFFF0 == COMPASS_MAGIC or is_compass_csv(head):
        return True
    is_named = any(form.fullmatch(path.name) for form in (COMPASS_LIST_NAME, COMPASS_1_LIST_NAME))
    return is_named and (not head or (is_binary(head) and path.suffix.lower() == ".bin"))


def is_compass_csv(head: bytes) -> bool:
    """Return whether a file starts as a CoMPASS list in text does.

    Parameters
    ----------
    head
        The file's first bytes.
    """
    return bool(_COMPASS_CSV_START.match(head))


def is_compass_spectrum(path: Path) -> bool:
    """Return whether a file is named as CoMPASS names a spectrum in text.

    Parameters
    ----------
    path
        The file.
    """
    return bool(COMPASS_SPECTRUM_NAME.fullmatch(path.name)) or path.suffix.lower() == ".txt3"


def may_be_wavedump(path: Path, head: bytes) -> bool:
    """Return whether WaveDump's readers are worth trying on a file.

    Parameters
    ----------
    path
        The file.
    head
        The file's first bytes.
    """
    is_named = bool(WAVEDUMP_NAME.fullmatch(path.name))
    # The words of either binary header hold small numbers.
    return is_named or head.startswith(WAVEDUMP_TEXT_START) or b"\0" in head


def document_kind(path: Path, head: bytes) -> str | None:
    """Return what a file is that is easily named in place of the data beside it, or None.

    Parameters
    ----------
    path
        The file.
    head
        The file's first bytes.
    """
    if re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', head):
        return "a bank (for --bank)" if b'"templates"' in head else "JSON"
    if re.match(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|\?xml)", head, re.IGNORECASE):
        return "a page or an XML document"
    return "a detector file (for --detector)" if path.suffix.lower() == ".toml" else None


def spectrum_format(path: Path, head: bytes) -> str | None:
    """Return the format of an instrument's spectrum file, or None for any other file.

    Parameters
    ----------
    path
        The file.
    head
        The file's first bytes.
    """
    if re.search(rb"<(\w+:)?(Rad|N42)InstrumentData\b(?!\")", head):
        return "n42"
    if re.match(rb"(\xef\xbb\xbf)?\s*\$[A-Z_]+:", head):
        return "spe"
    if re.match(rb"(\xef\xbb\xbf)?\s*<<PMCA SPECTRUM>>", head):
        return "mca"
    if head[2:5] == b"DHS":
        return "pcf"
    suffix = path.suffix.lower()[1:]
    return suffix if suffix in ("n42", "spe", "chn", "cnf", "pcf", "spc", "tka") else None
