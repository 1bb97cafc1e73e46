"""Names for the array types in signatures, and the arrays of a table."""

from dataclasses import fields
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]


def columns_of(table: Any) -> dict[str, Any]:
    """Return those fields of a table that are arrays, by name.

    Parameters
    ----------
    table
        A dataclass whose arrays have one row for each entry.
    """
    values = {field.name: getattr(table, field.name) for field in fields(table)}
    return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def select_rows(table: Any, rows: Bools | Ints | slice) -> dict[str, Any]:
    """Return some rows of each of a table's arrays, by name.

    Parameters
    ----------
    table
        A dataclass whose arrays have one row for each entry.
    rows
        A mask, indices or a slice.
    """
    return {name: values[rows] for name, values in columns_of(table).items()}
