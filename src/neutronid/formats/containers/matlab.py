"""MATLAB files of versions 5 to 7, through SciPy. Version 7.3 is HDF5."""

import io
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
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

# The codes of the MAT-File Format, tables 1-1 and 1-3.
_HEADER_BYTES, _MATRIX, _COMPRESSED, _COMPLEX = 128, 14, 15, 0x800
_PLAIN_TYPES = {*range(1, 8), 9, 12, 13, 16, 17, 18}
_PLAIN_PARTS = {1: 3, 2: 5, 3: 6, 4: 4, 5: 6, **dict.fromkeys(range(6, 16), 4), 16: 3, 17: 4}
"""By an array's class, how many plain elements it starts with. Any after them are arrays."""
_DAMAGED = "is damaged or cut off: its variables are not laid out as MATLAB writes them"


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
    # SciPy documents open files as input, though its type stubs take only paths.
    file: Any = _checked_and_unpacked(path.read_bytes())
    variables = loadmat(file, simplify_cells=True)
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


def _checked_and_unpacked(content: bytes) -> io.BytesIO:
    """The file without its compression, so that SciPy need not unpack it a second time."""
    order = "<" if content.startswith(b"IM", _HEADER_BYTES - 2) else ">"
    unpacked = io.BytesIO()
    unpacked.write(content[:_HEADER_BYTES])
    for kind, body in _elements(memoryview(content)[_HEADER_BYTES:], order):
        _check_arrays([(kind, body)], order)
        unpacked.write(struct.pack(order + "II", kind, len(body)))
        unpacked.write(body)
    unpacked.seek(0)
    return unpacked


def _elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Yield the type and the bytes of each data element, unpacked."""
    while content:
        kind, size = struct.unpack_from(order + "II", content)
        # Up to four bytes of data may share a word with their type and size.
        kind, size, start = (kind & 0xFFFF, kind >> 16, 4) if kind >> 16 else (kind, size, 8)
        body, end = content[start : start + size], start + size
        if len(body) < size or (start == 4 and (size > 4 or kind not in _PLAIN_TYPES)):
            raise InputError(_DAMAGED)
        if kind == _COMPRESSED:
            unpacked = zlib.decompressobj().decompress(body, MAX_LOADED_BYTES)
            yield from _elements(memoryview(unpacked), order)
        else:
            yield kind, body
            end += -end % 8
        content = content[end:]


def _check_arrays(elements: Iterable[tuple[int, memoryview]], order: str) -> None:
    """SciPy ends the process with a segmentation fault at an element of an unexpected type."""
    for kind, body in elements:
        if kind != _MATRIX:
            raise InputError(_DAMAGED)
        if parts := list(_elements(body, order)):
            flags, _ = struct.unpack(order + "II", parts[0][1])
            plain = _PLAIN_PARTS.get(flags & 0xFF, len(parts) + 1) + bool(flags & _COMPLEX)
            if sum(kind in _PLAIN_TYPES for kind, _ in parts[:plain]) < plain:
                raise InputError(_DAMAGED)
            _check_arrays(parts[plain:], order)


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
