"""MATLAB files of versions 5 to 7, through SciPy. Version 7.3 is HDF5."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from neutronid.core.arrays import Array
from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.columns import find_name
from neutronid.formats.containers.container import Arrays, Container
from neutronid.formats.limits import MAX_LOADED_BYTES, refuse_above


def open_mat(path: Path, options: ReadOptions) -> Container:
    """Open the numeric variables of a MATLAB file, or the fields of one of its structures.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    """
    refuse_above(path.stat().st_size, MAX_LOADED_BYTES // 4, "; save it with -v7.3")
    variables = loadmat(path, simplify_cells=True)
    variables = {name: value for name, value in variables.items() if not name.startswith("__")}
    if options.dataset:
        name = find_name(options.dataset, list(variables), "variable")
        is_structure = isinstance(variables[name], Mapping)
        variables = variables[name] if is_structure else {name: variables[name]}
    if not (arrays := dict(_numeric(variables))):
        raise InputError("holds no numeric array; save a table with table2struct or table2array")
    return Container(
        "matlab",
        Arrays({name: array for name, array in arrays.items() if array.shape}),
        attributes=[
            (n.rpartition("/")[2], array) for n, array in arrays.items() if not array.shape
        ],
    )


def _numeric(variables: Mapping[str, Any], folder: str = "") -> Iterator[tuple[str, Array]]:
    for name, value in variables.items():
        if isinstance(value, list) and value and all(isinstance(each, Mapping) for each in value):
            # An array of structures has one for each event.
            value = {field: _cells([each[field] for each in value]) for field in value[0]}
        elif isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
            value = _cells(list(value))
        if isinstance(value, Mapping):
            yield from _numeric(value, f"{folder}{name}/")
        elif isinstance(value, np.ndarray | int | float):
            array = np.asarray(value)
            if array.dtype.kind in "biuf" and array.size:
                yield folder + name, array


def _cells(cells: list[Any]) -> Array | None:
    """Cells of one shape are the rows of an array."""
    is_plain = all(isinstance(cell, np.ndarray | int | float) for cell in cells)
    return np.array(cells) if is_plain and len({np.shape(cell) for cell in cells}) == 1 else None
