"""A look at a file or a run folder."""

from neutronid.api.keywords import optional_path, run_options, takes
from neutronid.core.options.commands import InspectArguments
from neutronid.formats.memory import as_input
from neutronid.measurement.inspect import inspect_path
from neutronid.measurement.inspection import Inspection


@takes(InspectArguments, uses_blas=False)
def inspect(given: InspectArguments) -> Inspection:
    """Say what a file or a run folder holds, and what must be added before it can be identified.

    Every event is read, so damage anywhere in the input is found.

    Returns
    -------
    Inspection
        Its ``to_dict`` gives what the command prints as JSON.
    """
    run, draft = as_input(given.path), optional_path(given.output)
    return inspect_path(run, draft, run_options(given), given.progress, given.overwrite)
