"""What opening a container gives: named arrays and attributes, with no word on what they mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from neutronid.core.arrays import Array


class Source(Protocol):
    """Named arrays that are read a range of rows at a time. Picklable, and safe across threads."""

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

    @property
    def _places(self) -> dict[str, tuple[str, str | None]]:
        return {
            f"{name}/{part}".lstrip("/") if part else name: (name, part)
            for name, array in self.arrays.items()
            for part in getattr(getattr(array, "dtype", None), "names", None) or [None]
        }

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each column."""
        return {
            column: self.arrays[name].shape + (self.arrays[name].dtype[part].shape if part else ())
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
        places = {column: place for column, place in self._places.items() if column in names}
        rows = {name: self.arrays[name][start:stop] for name in {n for n, _ in places.values()}}
        return {
            column: rows[name][part] if part else rows[name]
            for column, (name, part) in places.items()
        }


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
        Whether the format itself says that each row of a matrix is one event.
    warnings
        Sentences for the user, such as that the file was cut off.
    """

    format: str
    source: Source
    attributes: Sequence[tuple[str, Any]] = field(default=(), kw_only=True)
    rows_are_events: bool = field(default=False, kw_only=True)
    warnings: tuple[str, ...] = field(default=(), kw_only=True)
