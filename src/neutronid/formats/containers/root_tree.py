"""Any ROOT tree as a source of columns."""

import math
import threading
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import uproot

from neutronid.core.arrays import Array, Ints
from neutronid.core.errors import InputError
from neutronid.formats.containers.blocks import Blocks, merged_edges
from neutronid.formats.containers.container import ROWS_FOR_LENGTH, as_matrix, usual_length

_USUAL_VALUE_BYTES = 4


def _check_key_list(path: Path) -> None:
    """uproot believes any number of keys, and fills the memory with them."""

    def field(offset: int, size: int) -> int:
        file.seek(offset)
        return int.from_bytes(file.read(size), "big")

    with path.open("rb") as file:
        # Large files, and large directories, have offsets of eight bytes.
        directory = field(8, 4) + field(36 if field(4, 4) >= 1_000_000 else 28, 4)
        width = 8 if field(directory, 2) > 1000 else 4
        list_bytes, keys = field(directory + 10, 4), field(directory + 18 + 2 * width, width)
        if directory + 18 + 3 * width > (size := path.stat().st_size):
            raise InputError("is damaged or cut off: it ends within its header", path)
        inside = keys + list_bytes <= size
        if keys and not (inside and field(keys + field(keys + 14, 2), 4) <= list_bytes):
            raise InputError(f"is damaged or cut off: its list of contents at byte {keys}", path)


def open_root(path: Path) -> Any:
    """Return a ROOT file as uproot opens it, once its list of contents is known to be sound.

    Parameters
    ----------
    path
        The file.
    """
    _check_key_list(path)
    # Our own handle: uproot would map the whole file, and leave a damaged one to the collector.
    with ExitStack() as on_failure:
        file = on_failure.enter_context(path.open("rb"))
        opened = uproot.open(file, handler=uproot.ObjectSource, use_threads=False, array_cache=None)
        on_failure.pop_all()
    return opened


def names_of_class(file: Any, *classes: str) -> list[str]:
    """Return the names of a ROOT file's objects of some classes.

    Parameters
    ----------
    file
        The open file.
    *classes
        ROOT's names of the classes.
    """
    return [name for name, kind in file.classnames(cycle=False).items() if kind in classes]


class Tree:
    """A ROOT tree as columns. It keeps its file open, since opening costs more than reading.

    Parameters
    ----------
    path, name
        The file, and the tree in it.
    """

    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name = path, name
        file = open_root(path)
        weakref.finalize(self, file.close)
        self._tree, self._lock = file[name], threading.Lock()
        self.rows = int(self._tree.num_entries)
        stored = [b.num_entries for b in self._tree.values() if isinstance(b, uproot.TBranch)]
        if not 0 <= self.rows <= max(stored, default=self.rows):
            raise InputError(f"is damaged: it claims {self.rows} entries, which no branch has")
        self.shapes = {
            name: shape
            for name, branch in self._tree.items(recursive=True)
            if (shape := self._shape(branch))
        }
        self._baskets: dict[str, Blocks] = {}

    def __reduce__(self) -> tuple[type["Tree"], tuple[Path, str]]:
        return Tree, (self._path, self._name)

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, Array]:
        """Return a range of rows of some columns, by name.

        Parameters
        ----------
        names
            The columns.
        start, stop
            The first row and one past the last, counted from 0.
        """
        return {name: self._read(name, start, stop) for name in names}

    def read_lists(self, name: str, start: int, stop: int) -> tuple[Array, Ints]:
        """Return the values in a range of entries, end to end, and how many each entry has.

        Parameters
        ----------
        name
            A branch of arrays.
        start, stop
            The first row and one past the last, counted from 0.
        """
        parts = self._entries(name, start, stop)
        values = [ak.to_numpy(ak.flatten(part, axis=None)) for part in parts]
        return np.concatenate(values), np.concatenate(list(map(_lengths, parts)))

    def _read(self, name: str, start: int, stop: int) -> Array:
        if len(shape := self.shapes[name]) == 2:
            return as_matrix(name, *self.read_lists(name, start, stop), shape[1])
        return np.concatenate(self._entries(name, start, stop)).reshape(-1, *shape[1:])

    def _entries(self, name: str, start: int, stop: int) -> list[Any]:
        with self._lock:
            if name not in self._baskets:
                branch, shape = self._tree[name], self.shapes[name]
                decode = partial(_decode, branch, self._lock, len(shape) == 2)
                self._baskets[name] = Blocks(self._edges(branch, shape), decode)
        return self._baskets[name].read([name], start, stop)[name]

    def _edges(self, branch: Any, shape: tuple[int, ...]) -> Ints:
        """The entries at which a branch's baskets start, or an RNTuple's clusters."""
        if isinstance(branch, uproot.TBranch):
            starts = branch.entry_offsets
        else:
            starts = [cluster.num_first_entry for cluster in self._tree.cluster_summaries]
        edges = np.unique(np.clip([0, *starts, self.rows], 0, self.rows))
        return merged_edges(edges, _USUAL_VALUE_BYTES * math.prod(shape))

    def _shape(self, branch: Any) -> tuple[int, ...] | None:
        """None for a branch of branches, and for one that does not hold numbers."""
        if branch.keys():
            return None
        kind = getattr(branch, "interpretation", None)
        if isinstance(kind, uproot.AsDtype):
            return (self.rows, *kind.inner_shape) if not kind.to_dtype.names else None
        if kind and not isinstance(kind, uproot.AsJagged) and "TArray" not in branch.typename:
            return None
        first = _entries(branch, 0, min(self.rows, ROWS_FOR_LENGTH))
        if first.ndim == 2:
            return self.rows, usual_length(_lengths(first))
        return (self.rows,) if first.ndim == 1 and len(first) else None


def _decode(
    branch: Any, lock: threading.Lock, has_lists: bool, names: Sequence[str], start: int, stop: int
) -> dict[str, Any]:
    with lock:
        values = _entries(branch, start, stop)
    if len(values) != stop - start:
        raise InputError(f"is damaged: {names[0]!r} lacks entries after {start}")
    return {names[0]: values if has_lists else np.asarray(ak.to_numpy(values))}


def _lengths(entries: Any) -> Ints:
    return np.asarray(ak.to_numpy(ak.num(entries)) if len(entries) else (), np.int64)


def _entries(branch: Any, start: int, stop: int) -> Any:
    if "TArray" in branch.typename:
        objects = branch.array(entry_start=start, entry_stop=stop, library="np")
        rows = [np.asarray(row, np.asarray(row).dtype.newbyteorder("=")) for row in objects]
        return ak.unflatten(np.concatenate(rows), list(map(len, rows))) if rows else ak.Array([])
    return branch.array(entry_start=start, entry_stop=stop)
