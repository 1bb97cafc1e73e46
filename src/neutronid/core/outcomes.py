"""What a command gives for many runs, of which some may be bad."""

from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from neutronid.core.drawing import Drawable
from neutronid.core.errors import NeutronidError
from neutronid.core.origin import Origin

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Outcome(Generic[Result]):
    """What became of one run. Exactly one of ``result`` and ``error`` is None."""

    path: Origin
    result: Result | None = None
    error: NeutronidError | None = None

    @classmethod
    def failed(cls, path: Origin, error: NeutronidError) -> "Outcome[Result]":
        """Return the outcome of a failed run, with an error that names the run.

        Parameters
        ----------
        path
            The path of the run, or its data in memory.
        error
            What went wrong, which may concern another file, such as a calibration run.
        """
        own = Path(path if isinstance(path, Path) else path.name).absolute()
        if error.path is None or not Path(error.path).absolute().is_relative_to(own):
            error = type(error)(str(error), path)
        # A copy has no traceback, whose frames would keep the run's arrays alive.
        return cls(path, error=copy(error))


@dataclass(frozen=True, eq=False, repr=False)
class Outcomes(Drawable, Generic[Result]):
    """The outcomes of many runs, each processed by itself."""

    runs: tuple[Outcome[Result], ...]
    """In the order of the paths."""
    written: tuple[Path, ...] = ()

    @property
    def results(self) -> list[Result]:
        """Return the results of the runs that succeeded, in the order of the paths."""
        return [run.result for run in self.runs if run.result is not None]

    @property
    def errors(self) -> list[NeutronidError]:
        """Return the errors of the runs that failed, in the order of the paths."""
        return [run.error for run in self.runs if run.error]
