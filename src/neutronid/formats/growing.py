"""Opening a run again and again while it is written, without reading it all each time."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_CURRENT: ContextVar["Growth | None"] = ContextVar("growth", default=None)


@dataclass(eq=False)
class Growth:
    """What readers have learnt of one run's files."""

    is_over: bool = False
    notes: dict[tuple[Path, str], tuple[int, list[Any]]] = field(default_factory=dict)

    @contextmanager
    def opening(self) -> Iterator[None]:
        """Let the readers that run inside the block use and add to these notes."""
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)


def is_growing() -> bool:
    """Return whether the rest of a half-written event is still to come."""
    growth = _CURRENT.get()
    return growth is not None and not growth.is_over


def notes_on(path: Path, topic: str) -> list[Any]:
    """Return a list that the next opening finds as it was left, unless the file has shrunk.

    Parameters
    ----------
    path
        The file.
    topic
        What the list is about, which keeps different readers' notes apart.
    """
    growth = _CURRENT.get()
    if growth is None:
        return []
    size = path.stat().st_size
    known_size, notes = growth.notes.get((path, topic), (0, []))
    growth.notes[path, topic] = size, notes if size >= known_size else []
    return growth.notes[path, topic][1]
