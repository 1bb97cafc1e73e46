"""Spectra that CoMPASS saves as text: a count a line, or channel, counts and energy."""

import re
from pathlib import Path

import numpy as np

from neutronid.core.errors import InputError
from neutronid.formats.contents import Axis, Histogram, Histograms
from neutronid.formats.limits import MAX_BINS, read_document
from neutronid.formats.signatures import COMPASS_SPECTRUM_NAME

AXES: dict[str, Axis] = {"E": "pulse height", "PSD": "PSD", "T": "time", "TOF": "time"}
_ROW = re.compile(rb"\d{1,18}|\d+\s+\d{1,18}(\s+[-+.,\dEe]+)?")


def open_text_spectrum(path: Path) -> Histograms:
    """Open a spectrum in text. The unit of its energy column is not recorded, so it has no scale.

    Parameters
    ----------
    path
        The file.
    """
    lines = read_document(path).removeprefix(b"\xef\xbb\xbf").rstrip().splitlines()
    if len(lines) > MAX_BINS:
        raise InputError(f"has more than {MAX_BINS} channels")
    if not all(map(bytes.isdigit, lines)):
        lines = _counts(lines, titled=path.suffix.lower() == ".txt3")
    if not lines:
        raise InputError("holds no counts")
    kind = COMPASS_SPECTRUM_NAME.fullmatch(path.name)
    counts = np.array(list(map(float, lines)))
    axis = AXES[kind[1].upper()] if kind else "pulse height"
    return Histograms("compass-txt", (Histogram(name="1", counts=counts, axis=axis),))


def _counts(lines: list[bytes], titled: bool) -> list[bytes]:
    counts: list[bytes] = []
    for number, line in enumerate(lines, 1):
        cells = line.split()
        if _ROW.fullmatch(line.strip()) and (len(cells) == 1 or int(cells[0]) == len(counts)):
            counts.append(cells[:2][-1])
        elif counts or not titled:
            raise InputError(f"is damaged in line {number}, which is not the next channel's count")
    return counts
