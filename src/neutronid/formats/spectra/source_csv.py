"""A user's neutron spectrum."""

import re
from pathlib import Path

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.errors import InputError, concerning
from neutronid.core.options.read import ReadOptions
from neutronid.core.sources import EnergySpectrum
from neutronid.formats.columns import QUANTITIES, Column, find_columns, listing
from neutronid.formats.spectra.checks import check_values
from neutronid.formats.spectra.csv_file import read_binned
from neutronid.formats.text.tables import Table, key_of, open_table

_ACCEPTED = (
    "a source spectrum has the columns low_mev, high_mev and one of neutrons in each bin, or "
    "energy_mev and one of neutrons per MeV (named as neutrons_per_mev)"
)
_UNCERTAINTY = re.compile(r"err|unc|sigma|std")
_PER_ENERGY = re.compile(r"(per|/)[ _(]*[km]?ev|[km]?ev\^?-1|/de\b|dnde|density", re.IGNORECASE)


def energy_columns(names: list[str]) -> dict[str, Column]:
    """Return the ``low``, ``high`` or ``centre`` columns of energy. A plain energy is a centre.

    Parameters
    ----------
    names
        The table's columns.
    """
    found = find_columns([name for name in names if "ev" in key_of(name)], ReadOptions())
    sides = {
        side: found[f"{side}_mev"] for side in ("low", "high", "centre") if f"{side}_mev" in found
    }
    for name in () if sides else names:
        plain = re.fullmatch(r"(?:neutron)?(?:energy|en?)([km]?ev)", key_of(name))
        if plain and (scale := QUANTITIES["centre_mev"].scale_of(f"centre_{plain[1]}")):
            return {"centre": Column(name, scale)}
    return sides


def read_source_spectrum(path: Path) -> EnergySpectrum:
    """Read the energy spectrum of the neutrons that a source emits.

    Parameters
    ----------
    path
        The file.
    """
    with concerning(path):
        table = open_table(path)
        sides = energy_columns(list(table.names))
        name = _value_column(table, sides)
        edges, columns = read_binned(table, sides, [name])
        check_values(name, columns[name], edges)
        if edges[1] <= 0 or not columns[name].any():
            raise InputError("holds no neutrons, or some of negative energy")
        widths = _widths(name, np.maximum(edges, 0))
        if (
            widths is None
            and len(sides) == 1
            and np.ptp(np.diff(edges)) > 0.05 * (edges[1] - edges[0])
        ):
            raise InputError(
                f"has uneven steps of energy, so {name!r} could be per bin or per MeV; {_ACCEPTED}"
            )
        weights = columns[name] / columns[name].max() * (1 if widths is None else widths)
        return EnergySpectrum(edges_mev=np.maximum(edges, 0), weights=weights)


def _value_column(table: Table, sides: dict[str, Column]) -> str:
    taken = {column.name for column in sides.values()}
    names = [
        name
        for name in table.names
        if name not in taken and table.holds_numbers(name) and not _UNCERTAINTY.search(key_of(name))
    ]
    if not sides or len(names) != 1:
        raise InputError(f"has the columns {listing(table.names)}; {_ACCEPTED}")
    return names[0]


def _widths(name: str, edges: Floats) -> Floats | None:
    """What turns a density into neutrons per bin; None if the name tells of no density."""
    if "lethargy" in key_of(name):
        return np.asarray(np.diff(np.log(np.maximum(edges, edges[1] / 10))))
    return np.diff(edges) if _PER_ENERGY.search(name) else None
