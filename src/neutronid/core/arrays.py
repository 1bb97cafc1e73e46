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
    """Those fields of a dataclass that are arrays, by name."""
    values = {field.name: getattr(table, field.name) for field in fields(table)}
    return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def select_rows(table: Any, rows: Bools | Ints | slice) -> dict[str, Any]:
    """The same with only ``rows``."""
    return {name: values[rows] for name, values in columns_of(table).items()}
