"""A look at a file or a run folder."""

from pathlib import Path
from typing import Any

from neutronid.api.keywords import names_of, takes
from neutronid.core.options.run import PathText, RunOptions
from neutronid.core.progress import Progress, silent
from neutronid.core.runs import ReadOptions
from neutronid.measurement.inspect import inspect_path
from neutronid.measurement.inspection import Inspection


@takes(names_of(ReadOptions), ("sample_ns", "channel", "events", "time_s"))
def inspect(
    path: PathText,
    *,
    output: PathText | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Inspection:
    """Say what a file or a run folder holds, and what must be added before it can be identified.

    Every event is read, so damage anywhere in the input is found.

    Parameters
    ----------
    path
        A raw run, an event list or a spectrum.
    output
        A ``.toml`` file for a draft of the detector, or a folder for ``detector.toml``.
    overwrite
        Whether to replace even a file that is not neutronid's, or was edited since.
    **options
        The fields of `neutronid.core.runs.ReadOptions`, such as ``columns={"psd": "ratio"}``;
        and ``sample_ns``, ``channel``, ``events``, ``time_s`` and ``live_time_s``.

    Returns
    -------
    Inspection
        Its ``to_dict`` gives what ``inspect --json`` prints.
    """
    draft = None if output is None else Path(output)
    return inspect_path(Path(path), draft, RunOptions(**options), progress, overwrite)
