"""What opening a container gives: named arrays and attributes, with no word on what they mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from neutronid.core.arrays import Array, Ints
from neutronid.core.errors import InputError

ROWS_FOR_LENGTH = 100
"""They tell the length of a column's lists. Reading checks all the others against it."""


class Source(Protocol):
    """Named arrays that are read a range of rows at a time. Picklable, and safe across threads.

    One whose rows may differ in length also has ``read_lists``, which `lists_of` calls. The shape
    of such a column has the usual length.
    """

    @property
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        """The shape of each array: (rows,) for a column, and (rows, samples) for waveforms."""
        ...

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, Array]:
        """Return a range of rows of some columns, by name.

        Parameters
        ----------
        names
            The columns.
        start, stop
            The first row and one past the last, counted from 0.
        """
        ...


@dataclass(frozen=True, eq=False)
class Arrays:
    """A `Source` of things that have a ``shape`` and are sliced as arrays are.

    Each field of a structured array is a column of its own.
    """

    arrays: Mapping[str, Any]

    @cached_property
    def _places(self) -> dict[str, tuple[str, str | None]]:
        return {
            f"{name}/{part}".lstrip("/") if part else name: (name, part)
            for name, array in self.arrays.items()
            for part in getattr(getattr(array, "dtype", None), "names", None) or [None]
        }

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each column. A lone number is a column of one row."""
        return {
            column: (self.arrays[name].shape or (1,))
            + (self.arrays[name].dtype[part].shape if part else ())
            for column, (name, part) in self._places.items()
        }

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, Array]:
        """Return a range of rows of some columns, by name.

        Parameters
        ----------
        names
            The columns.
        start, stop
            The first row and one past the last, counted from 0.
        """
        places = {column: self._places[column] for column in names}
        arrays = {name: self.arrays[name] for name, _ in places.values()}
        rows = {
            name: array[start:stop] if array.shape else np.ravel(array[()])[start:stop]
            for name, array in arrays.items()
        }
        return {
            column: rows[name][part] if part else rows[name]
            for column, (name, part) in places.items()
        }

    def read_lists(self, name: str, start: int, stop: int) -> tuple[Array, Ints]:
        """Return the values in a range of rows, end to end, and how many each row has.

        Parameters
        ----------
        name
            A column with several values a row. If they differ in number, it has ``lists``.
        start, stop
            The first row and one past the last, counted from 0.
        """
        if lists := getattr(self.arrays.get(name), "lists", None):
            return lists(slice(start, stop))  # type: ignore[no-any-return]
        return as_lists(self.read([name], start, stop)[name])


def lists_of(source: Source, name: str, start: int, stop: int) -> tuple[Array, Ints]:
    """Return the values in a range of rows, end to end, and how many each row has.

    Parameters
    ----------
    source
        The arrays.
    name
        A column with several values a row.
    start, stop
        The first row and one past the last, counted from 0.
    """
    if read_lists := getattr(source, "read_lists", None):
        return read_lists(name, start, stop)  # type: ignore[no-any-return]
    return as_lists(source.read([name], start, stop)[name])


def as_lists(rows: Array) -> tuple[Array, Ints]:
    """Return the values of some rows end to end, and how many each row has.

    Parameters
    ----------
    rows
        A matrix, or an array of arrays.
    """
    if rows.ndim == 2:
        return rows.ravel(), np.full(len(rows), rows.shape[1])
    filled = [row for row in rows if len(row)]
    return np.concatenate(filled or [np.empty(0)]), np.array([len(row) for row in rows], np.int64)


def as_matrix(name: str, values: Array, lengths: Ints, length: int) -> Array:
    """Return lists as the rows of a matrix, or refuse them if any has another length.

    Parameters
    ----------
    name
        The column, for the message.
    values, lengths
        As `as_lists` gives them.
    length
        The length that each must have.
    """
    if (other := lengths != length).any():
        raise InputError(
            f"the waveforms in {name!r} differ in length: one has {lengths[other.argmax()]} "
            f"samples, where the first have {length}"
        )
    return values.reshape(len(lengths), length)


def usual_length(lengths: Ints) -> int:
    """Return the median length of the lists that are not empty, or 0 if all are.

    Parameters
    ----------
    lengths
        Those of the first `ROWS_FOR_LENGTH` rows.
    """
    filled = np.sort(lengths[lengths > 0])
    return int(filled[len(filled) // 2]) if len(filled) else 0


@dataclass(frozen=True, eq=False)
class Container:
    """An opened file, whose content is yet to be recognised.

    Parameters
    ----------
    format
        The name that `inspect` gives the format.
    source
        The arrays, as they are stored: ``Arrays({name: array})`` will do for most formats. Those
        of one row or one column count as columns, and those of one number as attributes. A matrix
        may lie either way, unless ``rows_are_events``.
    attributes
        Pairs of a name and a value. The sample period and the live time are found among them by
        name, as ``sample_ns`` and ``live_time_s``, or in other units.
    rows_are_events
        Whether the format itself says which way a matrix lies: a row is one event, or one bin of
        the first axis.
    warnings
        Sentences for the user, such as that the file was cut off.
    """

    format: str
    source: Source
    attributes: Sequence[tuple[str, Any]] = field(default=(), kw_only=True)
    rows_are_events: bool = field(default=False, kw_only=True)
    warnings: tuple[str, ...] = field(default=(), kw_only=True)
