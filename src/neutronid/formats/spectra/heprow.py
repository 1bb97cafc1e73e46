"""Pulse-height spectra in the format of PTB's unfolding programs, HEPROW and UMG."""

from pathlib import Path

import numpy as np

from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.contents import Histogram, Histograms
from neutronid.formats.limits import read_document
from neutronid.formats.spectra.checks import check_edges, check_values

_DENSITY, _COUNTS = 1, 2
_MEV_PER_UNIT = {0: 1e-6, 1: 1.0, 2: 1e-3}


def open_heprow(path: Path, options: ReadOptions) -> Histograms:
    """Open a ``.phs`` file.

    It has a title, a line with the mode and the unit, and one that ends in the number of bins and
    the last edge. Each row then starts with a bin's lower edge and its content.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    """
    title, *lines = read_document(path).decode("latin-1").splitlines()
    form, size, *rows = (line.replace(",", " ").split() for line in lines if line.strip())
    mode, unit = map(int, [*form, "1"][:2])
    if mode not in (_DENSITY, _COUNTS) or unit not in _MEV_PER_UNIT:
        raise InputError(f"is a HEPROW file of mode {mode} and unit {unit}, which is not of bins")
    bins, last_edge = int(size[-2]), float(size[-1])
    # Some programs close the table with a row for the last edge.
    closed = len(rows) == bins + 1 and float(rows[-1][0]) == last_edge
    if len(rows) - closed != bins or len({len(row) for row in rows[:bins]}) > 1:
        raise InputError(f"is damaged or cut off: it does not hold the {bins} bins it declares")
    lower, values = np.array([row[:2] for row in rows[:bins]], float).T
    edges = np.append(lower, last_edge)
    check_edges(edges)
    check_values("counts", values, edges)
    histogram = Histogram(
        name="1",
        title=title.strip(),
        counts=values * np.diff(edges) if mode == _DENSITY else values,
        raw_edges=edges,
        edges_mevee=edges * _MEV_PER_UNIT[unit],
    )
    return Histograms("heprow", (histogram,))
