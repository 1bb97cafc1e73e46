"""Formats that are not read, so that a sound file of one is named and never called damaged."""

import gzip
import re
from pathlib import Path

from neutronid.core.errors import InputError
from neutronid.formats.signatures import GZIP_MAGIC, is_binary

_UNPACK = "unpack it, and name the file or folder that it holds"
_EXPORT = "export its waveforms or events as HDF5, NumPy, Parquet or CSV"
_NO_DATA = "name the file that holds the measurement"
_SIGNATURES = (
    (rb"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", _UNPACK),
    (rb"Rar!\x1a\x07", "a RAR archive", _UNPACK),
    (rb".{257}ustar", "a tar archive", _UNPACK),
    (rb"BZh[1-9]1AY&SY", "packed with bzip2", _UNPACK),
    (rb"\xfd7zXZ\0", "packed with xz", _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "packed with Zstandard", _UNPACK),
    (rb"\x04\x22\x4d\x18", "packed with LZ4", _UNPACK),
    (rb"TDS[mh]", "a LabVIEW TDMS file", _EXPORT),
    (rb"DRS[2-9]TIME|TIMEB#", "a file of the DRS4 evaluation board", _EXPORT),
    (rb"AG(01|03|10).{4}.\0\0\0", "a Keysight or Agilent oscilloscope's binary file", _EXPORT),
    (rb"RG0[1-3].{4}.\0\0\0", "a Rigol oscilloscope's binary file", _EXPORT),
    (rb"\0\x80MI", "a MIDAS event file", _EXPORT),
    (rb"\xf3\xff\xff\xff[\0-\x09]\0\0\0", "an ORTEC list-mode file", _EXPORT),
    (rb"ARROW1|FEA1", "an Arrow or Feather file", _EXPORT),
    (rb"SQLite format 3\0", "an SQLite database", _EXPORT),
    (rb"CDF[\x01\x02\x05]", "a classic NetCDF file", _EXPORT),
    (rb"\x0e\x03\x13\x01", "an HDF4 file", _EXPORT),
    (rb"SIMPLE  = +T", "a FITS file", _EXPORT),
    (rb"RIFF.{4}WAVE", "a WAV file", _EXPORT),
    (rb"CPY[AU]A? \d", "an Origin project", _EXPORT),
    (rb"\x80[\x04\x05]\x95.{4}\0{4}|\x80[\x02\x03]c\w+[.\w]*\n", "a Python pickle", _EXPORT),
    (rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "an Office document of before 2007", _EXPORT),
    (rb"%PDF-", "a PDF document", _NO_DATA),
    (rb"\x89PNG\r\n|\xff\xd8\xff[\xdb\xe0-\xef]|GIF8[79]a|II\*\0\x08\0\0\0", "a picture", _NO_DATA),
    (rb"version https://git-lfs", "a Git LFS pointer", "fetch the data with `git lfs pull`"),
)


def refuse_foreign(path: Path, head: bytes) -> None:
    """Refuse a file whose signature shows a format that is not read, and name that format.

    Parameters
    ----------
    path
        The file.
    head
        The file's first bytes.
    """
    for signature, kind, advice in _SIGNATURES:
        if re.match(signature, head, re.DOTALL):
            raise InputError(f"is {kind}, which is not read; {advice}")
    if head.startswith(GZIP_MAGIC + b"\x08"):
        with gzip.open(path) as file:
            if is_binary(file.read(len(head))):
                raise InputError(f"is packed with gzip, which is read only for tables; {_UNPACK}")
