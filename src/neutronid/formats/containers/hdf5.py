"""Any HDF5 file as a source of columns: a data set each, or the fields of a compound one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from neutronid.core.arrays import Array, Ints
from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.columns import find_name
from neutronid.formats.containers.blocks import SMALLEST_BLOCK_BYTES, Blocks
from neutronid.formats.containers.container import (
    ROWS_FOR_LENGTH,
    Arrays,
    Container,
    as_lists,
    as_matrix,
    usual_length,
)
from neutronid.formats.layouts.attributes import is_attribute
from neutronid.formats.limits import MAX_LOADED_BYTES


@dataclass(frozen=True)
class _DataSet:
    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    stored_bytes: int
    column: int | None = None
    chunks: Blocks | None = None
    """Where the data set is compressed."""

    def __getitem__(self, rows: slice) -> Array:
        # HDF5 makes up whatever was never written, however much that is.
        claimed_bytes = np.prod(self.shape, dtype=float) * self.dtype.itemsize
        if claimed_bytes > (1e5 * self.stored_bytes if self.stored_bytes else 0):
            raise InputError(f"{self.name} claims the shape {self.shape}, but holds no such data")
        if self.chunks is None:
            return _read(self.path, self.name, rows if self.column is None else (rows, self.column))
        start, stop, _ = rows.indices(self.shape[0])
        parts = self.chunks.read([self.name], start, stop)[self.name]
        return np.concatenate([p if self.column is None else p[:, self.column] for p in parts])


def _read(path: Path, name: str, place: Any) -> Array:
    with h5py.File(path, "r", locking=False) as file:
        return np.asarray(file[name][place])


def _decode(path: Path, names: Sequence[str], start: int, stop: int) -> dict[str, Array]:
    return {name: _read(path, name, slice(start, stop)) for name in names}


def _chunks(path: Path, item: Any) -> Blocks | None:
    """Whole rows of the chunks of a compressed data set, unless one would not fit in memory."""
    if not (item.size and item.id.get_create_plist().get_nfilters()) or item.dtype.hasobject:
        return None
    rows, chunk_rows = item.shape[0], item.chunks[0]
    block_bytes = item.nbytes // rows * chunk_rows
    # A shape beyond any real file's is refused when it is read.
    if block_bytes > MAX_LOADED_BYTES // 4 or item.nbytes > SMALLEST_BLOCK_BYTES << 24:
        return None
    step = chunk_rows * -(-SMALLEST_BLOCK_BYTES // block_bytes)
    return Blocks(np.r_[0:rows:step, rows], partial(_decode, path))


@dataclass(frozen=True)
class _Lists:
    """A data set of arrays of variable length."""

    data_set: _DataSet
    shape: tuple[int, int]

    def lists(self, rows: slice) -> tuple[Array, Ints]:
        return as_lists(self.data_set[rows])

    def __getitem__(self, rows: slice) -> Array:
        return as_matrix(self.data_set.name, *self.lists(rows), self.shape[1])


def open_hdf5(path: Path, options: ReadOptions) -> Container:
    """Open the data sets of an HDF5 file, or of one of its groups, with their attributes.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    """
    with h5py.File(path, "r", locking=False) as file:
        every = list(_names(file, {file.id}))
        top = find_name(options.dataset, every, "group or data set") if options.dataset else ""
        items = {
            name.removeprefix(top).strip("/") or name: file[name]
            for name in every
            if not top or f"{name}/".startswith(f"{top}/")
        }
        # What is said of a file or a group holds for all that is in it.
        above = {f"/{name}": file[name] for name in every if top.startswith(f"{name}/")}
        attributes = [
            (f"{name}/{key}", item.attrs[key])
            for name, item in {"/": file, **above, **items}.items()
            for key in item.attrs
            if is_attribute(key)
        ]
        arrays = {
            name: _data_set(path, item)
            for name, item in items.items()
            if isinstance(item, h5py.Dataset) and item.shape is not None
        }
        for name, item in items.items():
            if "pandas_type" in item.attrs and name + "/block0_items" in arrays:
                arrays = _with_frame(arrays, name)
    has_lists = any(isinstance(array, _Lists) for array in arrays.values())
    return Container("hdf5", Arrays(arrays), attributes=attributes, rows_are_events=has_lists)


def _data_set(path: Path, item: Any) -> _DataSet | _Lists:
    stored = item.nbytes if item.is_virtual else item.id.get_storage_size()
    data_set = _DataSet(path, item.name, item.shape, item.dtype, stored, None, _chunks(path, item))
    if item.ndim != 1 or not isinstance(h5py.check_vlen_dtype(item.dtype), np.dtype):
        return data_set
    return _Lists(data_set, (len(item), usual_length(as_lists(item[:ROWS_FOR_LENGTH])[1])))


def _with_frame(arrays: dict[str, Any], group: str) -> dict[str, Any]:
    """pandas stores the columns of each type as one matrix, with their names beside it."""
    kept = {name: array for name, array in arrays.items() if not name.startswith(f"{group}/")}
    for name, titles in arrays.items():
        if re.fullmatch(re.escape(group) + r"/block\d+_items", name):
            block = arrays[name.removesuffix("items") + "values"]
            for place, title in enumerate(titles[:].astype(str) if len(block.shape) == 2 else ()):
                kept[f"{group}/{title}"] = replace(block, shape=block.shape[:1], column=place)
    return kept


def _names(group: Any, seen: set[Any]) -> Iterator[str]:
    """Each object once, and none in other files. HDF5's own walk can hang on a damaged index."""
    for name in list(group):
        if isinstance(group.get(name, getlink=True), h5py.HardLink):
            item = group[name]
            if item.id not in seen:
                seen.add(item.id)
                yield name
                if isinstance(item, h5py.Group):
                    yield from (f"{name}/{inner}" for inner in _names(item, seen))
