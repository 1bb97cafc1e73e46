"""The geometry that a bank keeps, if it was built for a detector with a ``source_cm``."""

import math
from dataclasses import replace

from neutronid.core.bank import Bank, Template
from neutronid.core.spectra import Measurement

_ALIKE = 1.1
"""Cells whose shares of the counts differ by less than this factor stand in for each other."""


def placed_distance_cm(bank: Bank) -> float | None:
    """Return the distance to the nearest cell that all the physics templates were made for.

    Parameters
    ----------
    bank
        The bank. The result is None unless it was built for one place of the source.
    """
    distances_cm = {each.distance_cm for each in _from_physics(bank)}
    return distances_cm.pop() if len(distances_cm) == 1 else None


def at_banks_distance(measurement: Measurement, bank: Bank) -> Measurement:
    """Return a run of unknown distance as one of the set-up that the bank was built for.

    A run of only some of the cells stays as it is, unless it makes no difference which they are.

    Parameters
    ----------
    measurement
        The run.
    bank
        The candidates.
    """
    distance_cm = placed_distance_cm(bank)
    if measurement.distance_cm or not distance_cm:
        return measurement
    cells = _from_physics(bank)[0].provenance.get("cells", ())
    shares = [cell.get("share", math.nan) for cell in cells] or [math.nan]
    is_whole = all(len(each.cells) in (0, len(shares)) for each in measurement.spectra)
    if is_whole or max(shares) < _ALIKE * min(shares):
        return replace(measurement, distance_cm=distance_cm)
    return measurement


def _from_physics(bank: Bank) -> list[Template]:
    return [
        each
        for each in bank.templates
        if each.normalisation == "per_fluence" and not each.is_background
    ]
