"""A user's response matrix, from Geant4, MCNP or NRESP."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from neutronid.core.arrays import Array, Floats
from neutronid.core.binning import centres
from neutronid.core.errors import InputError, concerning
from neutronid.core.sources import Response
from neutronid.formats.spectra.checks import check_edges, check_values
from neutronid.formats.spectra.csv_file import read_binned
from neutronid.formats.spectra.source_csv import energy_columns
from neutronid.formats.text.numbers import is_number, parse_number
from neutronid.formats.text.tables import Table, open_table

_ACCEPTED = (
    "a response matrix has a row for each neutron energy, which starts with energy_mev or with "
    "low_mev and high_mev, and a column for each bin of light, headed by its lower edge in MeVee"
)
_MAX_LIGHT_BINS, _MAX_MEV = 10_000, 200
"""Bounds that catch a wrong table or unit, chosen far above any scintillator's matrix."""


def read_response(path: Path, area_cm2: float) -> Response:
    """Read a response matrix, with a row for each neutron energy and a column for each light.

    Parameters
    ----------
    path
        The file.
    area_cm2
        The factor that turns the file's values into counts for one neutron per cm2.
    """
    with concerning(path):
        try:
            return _read(open_table(path), area_cm2)
        except InputError as error:
            raise InputError(f"{error.cause}; {_ACCEPTED}") from None


def _read(table: Table, area_cm2: float) -> Response:
    table = _with_heading(table)
    lights = [name for name in table.names if is_number(name)]
    sides = energy_columns([name for name in table.names if name not in lights])
    if not sides or not 10 <= len(lights) <= _MAX_LIGHT_BINS:
        raise InputError(f"needs a column of energy and from 10 to {_MAX_LIGHT_BINS} of light")
    light_edges = _light_edges(np.array([parse_number(name, table.mark) for name in lights], float))
    energy_edges, columns = read_binned(table, sides, lights)
    counts = np.column_stack(list(columns.values()))
    for low_mev, row in zip(energy_edges, counts, strict=False):
        check_values(f"the row from {low_mev:g} MeV", row, light_edges)
    if not counts.any() or not 1 < energy_edges[-1] <= _MAX_MEV:
        raise InputError(
            f"holds no counts, or its energies do not end between 1 and {_MAX_MEV} MeV"
        )
    too_bright = light_edges[:-1] > 1.2 * energy_edges[1:, None] + 0.3
    if counts[too_bright].sum() > 0.01 * counts.sum():
        raise InputError(
            "has more light than its neutrons have energy: it may be transposed, or in keVee"
        )
    return Response(
        energy_edges_mev=np.maximum(energy_edges, 0),
        light_edges_mevee=light_edges,
        counts_cm2=counts * area_cm2,
    )


class _Matrix(Table):
    """A table whose heading holds numbers, and was therefore taken for its first row."""

    def read(self, names: Sequence[str], text: Sequence[str] = ()) -> dict[str, Array]:
        labels = [name for name in names if not is_number(name)]
        columns = {name: values[1:] for name, values in super().read(names, labels).items()}
        for name in labels:
            columns[name] = np.array(
                [parse_number(cell, self.mark) for cell in columns[name]], float
            )
        return columns


def _with_heading(table: Table) -> Table:
    if table.has_header and not is_number(table.names[0]) and is_number(table.names[-1]):
        return table  # Even steps of light are known for a heading when the table is opened.
    heading = table.first_rows[0]
    if table.has_header or is_number(heading[0]) or len(table.first_rows) < 3:
        raise InputError("has no heading of light edges above its rows")
    return replace(_Matrix(**vars(table)), names=heading)


def _light_edges(marks: Floats) -> Floats:
    if np.isclose(3 * marks[0], marks[1], rtol=0.02):  # centres, of bins that start at zero
        marks = np.r_[0, centres(marks)]
    edges: Floats = np.r_[marks, 2 * marks[-1] - marks[-2]]
    check_edges(edges)
    if edges[0] < 0:
        raise InputError("has negative light")
    return edges
