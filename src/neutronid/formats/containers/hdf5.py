"""Any HDF5 file as a source of columns: a data set each, or the fields of a compound one."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from neutronid.core.arrays import Array
from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.columns import find_name
from neutronid.formats.containers.container import Arrays, Container
from neutronid.formats.limits import MAX_LOADED_BYTES
from neutronid.formats.lists.events import SAMPLE_PERIOD_NAMES


@dataclass(frozen=True)
class _DataSet:
    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    stored_bytes: int

    def __getitem__(self, rows: slice) -> Array:
        # HDF5 makes up whatever was never written, however much that is.
        claimed_bytes = np.prod(self.shape, dtype=float) * self.dtype.itemsize
        if claimed_bytes > (1e5 * self.stored_bytes if self.stored_bytes else 0):
            raise InputError(f"{self.name} claims the shape {self.shape}, but holds no such data")
        with h5py.File(self.path, "r", locking=False) as file:
            return np.asarray(file[self.name][rows])


def open_hdf5(path: Path, options: ReadOptions) -> Container:
    """Open the data sets of an HDF5 file, or of one of its groups, as columns of events.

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
        periods = [
            np.asarray(item.attrs[key])
            for item in (file, *items.values())
            for key in SAMPLE_PERIOD_NAMES
            if key in item.attrs
        ]
        arrays = {}
        for name, item in items.items():
            if not isinstance(item, h5py.Dataset) or item.shape is None:
                continue
            if name.rpartition("/")[2] in SAMPLE_PERIOD_NAMES and item.nbytes < MAX_LOADED_BYTES:
                periods.append(np.asarray(item[()]))
            else:
                stored = item.nbytes if item.is_virtual else item.id.get_storage_size()
                arrays[name] = _DataSet(path, item.name, item.shape, item.dtype, stored)
    source = Arrays({name: array for name, array in arrays.items() if array.shape})
    return Container("hdf5", source, attributes=[("sample_ns", each) for each in periods])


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
