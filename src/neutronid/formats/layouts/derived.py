"""A source whose arrays are cut, joined or turned, without reading more than is asked for."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from neutronid.core.arrays import Array, Ints
from neutronid.formats.containers.container import Source, as_lists, lists_of


@dataclass(frozen=True)
class Made:
    """An array of which each row is made from the same row of others, by a picklable function."""

    shape: tuple[int, ...]
    bases: tuple[str, ...]
    make: Callable[..., Array]


@dataclass(frozen=True, eq=False)
class Derived:
    """A `Source` with some arrays added, which are `Made` or held in memory, and others hidden."""

    source: Source
    added: Mapping[str, Made | Array]
    hidden: Collection[str] = ()

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each array."""
        kept = {n: shape for n, shape in self.source.shapes.items() if n not in self.hidden}
        return kept | {name: array.shape for name, array in self.added.items()}

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, Array]:
        """Return a range of rows of some columns, by name.

        Parameters
        ----------
        names
            The columns.
        start, stop
            The first row and one past the last, counted from 0.
        """
        added = {name: self.added[name] for name in names if name in self.added}
        own = [name for name in names if name not in added]
        bases = [base for each in added.values() if isinstance(each, Made) for base in each.bases]
        wanted = list(dict.fromkeys(own + bases))
        read = self.source.read(wanted, start, stop) if wanted else {}
        return {name: read[name] for name in own} | {
            name: each.make(*map(read.get, each.bases))
            if isinstance(each, Made)
            else each[start:stop]
            for name, each in added.items()
        }

    def read_lists(self, name: str, start: int, stop: int) -> tuple[Array, Ints]:
        """Return the values in a range of rows, end to end, and how many each row has.

        Parameters
        ----------
        name
            A column with several values a row.
        start, stop
            The first row and one past the last, counted from 0.
        """
        if name in self.added:
            return as_lists(self.read([name], start, stop)[name])
        return lists_of(self.source, name, start, stop)
