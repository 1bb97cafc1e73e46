"""The values that the stages take, from a public function's arguments."""

from pathlib import Path

from neutronid.core.options.run import Data, RunOptions, SelectionOptions
from neutronid.core.options.values import PathText
from neutronid.formats.memory import Origin, as_input


def run_options(arguments: SelectionOptions) -> RunOptions:
    """Return the options of a run, with each check source's data marked as in memory.

    Parameters
    ----------
    arguments
        Those of a command that reads runs.
    """
    runs = {
        name: [(nuclide, as_input(run)) for nuclide, run in getattr(arguments, name, ())]
        for name in ("calibration", "calibration_end")
    }
    return arguments.part(RunOptions, **runs)


def optional_input(given: Data | None) -> Origin | None:
    """Return `as_input` of a run that may be left out.

    Parameters
    ----------
    given
        A path, data in memory, or None.
    """
    return None if given is None else as_input(given)


def optional_path(given: PathText | None) -> Path | None:
    """Return a path that may be left out as a `Path`.

    Parameters
    ----------
    given
        A path, or None.
    """
    return None if given is None else Path(given)
