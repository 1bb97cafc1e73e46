"""NumPy files: a plain array, a structured array, or an archive of named arrays."""

import math
import struct
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from neutronid.core.arrays import Array
from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.containers.container import Arrays, Container
from neutronid.formats.containers.records import byte_range, cut_off
from neutronid.formats.limits import MAX_LOADED_BYTES, refuse_above

_ZIP_HEADER_BYTES = 30
"""The fixed part of a local file header, by the ZIP specification (APPNOTE 4.3.7)."""


@dataclass(frozen=True)
class OnDisk:
    """An array that lies in a file row after row."""

    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, rows: slice) -> Array:
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        count = rows.stop - rows.start
        raw = byte_range(self.path, self.offset + rows.start * row_bytes, count * row_bytes)
        return np.frombuffer(raw, self.dtype).reshape(count, *self.shape[1:])


def open_npy(path: Path, options: ReadOptions) -> Container:
    """Open one array, plain or structured.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    """
    with path.open("rb") as file:
        array, left_bytes = _array(path, file, 0, path.stat().st_size)
    name = "" if array.dtype.names else "waveforms"
    warnings = () if left_bytes is None else (_shortened(path, array, left_bytes),)
    return Container("npy", Arrays({name: array} if array.shape else {}), warnings=warnings)


def open_npz(path: Path, options: ReadOptions) -> Container:
    """Open the arrays of an archive.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    """
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        if not members:
            raise InputError("is a zip archive; unpack it, and name the file or folder in it")
        packed = sum(member.file_size for member in members if member.compress_type)
        refuse_above(packed, MAX_LOADED_BYTES, "; save it with numpy.savez, uncompressed")
        for member in members:
            offset = None if member.compress_type else _data_offset(path, member)
            with archive.open(member) as file:
                array, left_bytes = _array(path, file, offset, member.file_size)
            if left_bytes is not None:
                raise InputError(f"{member.filename} is shorter than its header says")
            arrays[member.filename.removesuffix(".npy")] = array
    return Container("npz", Arrays(arrays))


def _data_offset(path: Path, member: zipfile.ZipInfo) -> int:
    header = byte_range(path, member.header_offset, _ZIP_HEADER_BYTES)
    name_bytes, extra_bytes = struct.unpack("<HH", header[-4:])
    return int(member.header_offset + _ZIP_HEADER_BYTES + name_bytes + extra_bytes)


def _array(path: Path, file: IO[bytes], offset: int | None, size: int) -> tuple[Any, int | None]:
    """The array, left on disk if it can be; and the bytes of a row cut off, if it is short."""
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, by_column, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError("holds pickled objects, which are not read; save plain arrays")
    start, row_bytes = file.tell(), math.prod(shape[1:]) * dtype.itemsize
    short = math.prod(shape) * dtype.itemsize > size - start
    if offset is not None and shape and not by_column and 0 < row_bytes <= size - start:
        rows, left_bytes = divmod(size - start, row_bytes)
        array = OnDisk(path, offset + start, (min(rows, shape[0]), *shape[1:]), dtype)
        return array, left_bytes if short else None
    if short:
        raise InputError(f"claims an array of shape {shape}, which it is too short to hold")
    refuse_above(size, MAX_LOADED_BYTES, "; save it in row order")
    file.seek(0)
    return npy.read_array(file), None


def _shortened(path: Path, array: OnDisk, left_bytes: int) -> str:
    fewer = f"{path.name} holds only {array.shape[0]} of the events that its header claims."
    return " ".join((fewer, *cut_off(path, left_bytes)))
