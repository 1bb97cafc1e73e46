"""Where an input comes from: a path, or a value in memory."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeAlias


@dataclass(frozen=True, eq=False, repr=False)
class InMemory:
    """Data that were given in place of a path. It is named and compared as a path is."""

    value: Any
    """The caller's own object, which is neither copied nor changed."""
    name: str
    """What messages and results call it."""

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InMemory) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)

    def __reduce__(self) -> tuple[Any, ...]:
        # A result that is saved, or a task for a cluster, must not drag the raw data along.
        return InMemory, (None, self.name)

    @property
    def stem(self) -> str:
        """The name, which has no suffix."""
        return self.name

    def resolve(self) -> Self:
        """Return itself: unlike a path, it has only one spelling."""
        return self


Origin: TypeAlias = Path | InMemory
