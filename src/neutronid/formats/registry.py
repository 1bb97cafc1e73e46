"""The formats that are told by a signature or a suffix, and the function that opens each.

To add a format:

1. Write one module with a function ``(path: Path, options: ReadOptions) -> Container``. It hands
   over the file's named arrays and attributes as they are stored. `recognition.recognise` then
   finds the waveforms, the event list or the spectrum in them, as it does for every other format.
   A format that says itself what it holds may return its `Contents` instead.
2. Add one line to `FORMATS`. If the module needs a library that is not always installed, import
   it at the top of the module, and name the extra that brings it.

A module is imported only for a file of its own: together they take as long as a small job does.
"""

import re
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from pkgutil import resolve_name

from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.containers.container import Container
from neutronid.formats.contents import Contents


@dataclass(frozen=True)
class Format:
    """A file format, and how to tell and open it.

    Parameters
    ----------
    name
        What a message calls it.
    opener
        ``module:function``, with the module counted from ``neutronid.formats``.
    signature
        A regular expression that the file's first 4096 bytes start with. A dot matches any byte.
    suffixes
        The endings of its file names, in lower case. If a signature is given too, both must fit.
    extra
        The extra that installs the opener's library.
    """

    name: str
    opener: str
    signature: bytes = b""
    _: KW_ONLY
    suffixes: tuple[str, ...] = ()
    extra: str | None = None

    def open(self, path: Path, options: ReadOptions) -> Container | Contents:
        """Return what the format's opener makes of a file.

        Parameters
        ----------
        path
            The file.
        options
            What the user said about how to read it.
        """
        try:
            opener = resolve_name(f"neutronid.formats.{self.opener}")
        except ImportError:
            if self.extra is None:
                raise
            raise InputError(
                f'{self.name} files need an extra: in the checkout, pip install ".[{self.extra}]"'
            ) from None
        opened: Container | Contents = opener(path, options)
        return opened


_BOM = rb"(?:\xef\xbb\xbf)?"
# A list of events may have columns named so too, but not under a scope's header.
_SCOPE_TEXT = _BOM + (
    rb'((?![^\n]*Histogram)(.*\n)?"?Segments\W+\d+\W+SegmentSize|"?Time"?[,;\t ]"?Ampl"?\r?\n'
    rb'|(.*\n)?"?Sample Interval\b.*\n"?TIME"?[,;\t])'
)
_HEPROW = rb"[^\n]*\n\s*\d([ \t,]+\d)?[ \t\r]*\n\s*\S+([ \t,]+\d+){2}[ \t,]+\S+\s*\n"

FORMATS = (
    Format("NumPy", "containers.numpy_files:open_npy", rb"\x93NUMPY"),
    Format(
        "Excel",
        "containers.workbook:open_workbook",
        rb"PK|\xd0\xcf\x11\xe0",
        suffixes=(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
        extra="excel",
    ),
    Format("NumPy", "containers.numpy_files:open_npz", rb"PK\x03\x04"),
    Format("Parquet", "containers.parquet:open_parquet", rb"PAR1"),
    Format("ROOT", "containers.root_file:open_root_file", rb"root\0"),
    # MATLAB puts a block of its own first.
    Format("HDF5", "containers.hdf5:open_hdf5", rb"(.{512})?\x89HDF\r\n\x1a\n"),
    Format("MATLAB", "containers.matlab:open_mat", rb"MATLAB 5\.0 MAT-file"),
    Format("LeCroy", "scopes.lecroy:open_trc", rb".{0,32}WAVEDESC", extra="scopes"),
    Format(
        "Tektronix", "scopes.tektronix:open_wfm", rb"(\x0f\x0f|\xf0\xf0):WFM#00", extra="scopes"
    ),
    Format("Tektronix", "scopes.isf:open_isf", rb":WFM(P|PRE|O|OUTPRE):"),
    Format(
        "Tektronix",
        "scopes.text:open_side_by_side",
        _BOM + rb'"?Record Length"?([,;\t])([^\n]*?\1){3}',
    ),
    Format("Oscilloscope", "scopes.text:open_text_traces", _SCOPE_TEXT),
    Format("ABCD", "lists.abcd:open_ade", suffixes=(".ade",)),
    Format("CAEN", "lists.caen_text:open_caen_list", _BOM + rb"\s*HEADER0:\d"),
    Format("HEPROW", "spectra.heprow:open_heprow", _HEPROW, suffixes=(".phs",)),
)
"""The first that fits is taken, so a special kind of zip or HDF5 file stands above the general."""


def format_of(path: Path, head: bytes) -> Format | None:
    """Return the first of `FORMATS` that a file fits, or None.

    Parameters
    ----------
    path
        The file.
    head
        The file's first bytes.
    """
    fitting = (
        each
        for each in FORMATS
        if re.match(each.signature, head, re.DOTALL)
        and path.name.lower().endswith(each.suffixes or "")
    )
    return next(fitting, None)
