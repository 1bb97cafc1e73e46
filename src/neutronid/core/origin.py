"""Where an input comes from, a path or a value in memory, and the record that is kept of it."""

from dataclasses import asdict, dataclass
from datetime import datetime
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


@dataclass(frozen=True)
class RunDates:
    """When a run was taken, as its own files state. A file's time of change is never used."""

    start: str
    stop: str | None = None
    """Both are in ISO 8601, by the acquisition's clock, with its time zone if that is stated."""
    stated_in: str = ""
    """The name of the file that gives them."""
    real_time_s: float | None = None
    """The run's length by the clock; None if that is unknown, or only a part of it was used."""


@dataclass(frozen=True)
class FileChecksum:
    """The SHA-256 digest of a whole file, as ``sha256sum`` prints it."""

    path: str
    bytes: int
    sha256: str | None
    """None if it was not asked for, or if the file changed while it was in use."""


@dataclass(frozen=True, kw_only=True)
class InputRecord:
    """One input of an analysis, with the files that were read for it."""

    role: str
    """``run``, or the name of the option that gave it, such as ``background``."""
    path: str
    dates: RunDates | None = None
    files: tuple[FileChecksum, ...] = ()
    """Empty for data in memory."""


@dataclass(frozen=True, kw_only=True)
class Record:
    """What a filed report states beside its result: what was analysed, when and by whom."""

    item: str | None = None
    operator: str | None = None
    analysed_at: str
    """In ISO 8601, with the time zone."""
    inputs: tuple[InputRecord, ...] = ()

    @property
    def runs(self) -> list[InputRecord]:
        """The inputs that were analysed, without their backgrounds, calibrations and banks."""
        return [each for each in self.inputs if each.role == "run"]

    def to_dict(self) -> dict[str, Any]:
        """Return it as JSON values."""
        return asdict(self)


def now() -> str:
    """Return the date and time in ISO 8601, with this computer's time zone."""
    return datetime.now().astimezone().isoformat(timespec="seconds")
