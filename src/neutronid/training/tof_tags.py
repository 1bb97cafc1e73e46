"""Labels from time of flight, for training and testing classifiers."""

from neutronid.core.coincidences import Tags
from neutronid.core.errors import FitError, MissingFactError, concerning
from neutronid.core.options.run import RunOptions
from neutronid.core.progress import Progress
from neutronid.core.runs import Run
from neutronid.measurement.reduce import reduce_run


def time_of_flight_tags(run: Run, options: RunOptions, progress: Progress) -> Tags:
    """They rest on times alone: no pulse shape enters, but for finding the gamma flash."""
    with concerning(run.path):
        found = reduce_run(run, options, progress).reduction.coincidences
        if found is None or found.kind != "start_stop":
            raise MissingFactError(
                "tags need a start: give --start-channel, or the list's time of flight with "
                "--column tof_ns=NAME"
            )
        if found.tags is None:
            raise FitError(
                f"the gamma flash was not found among {found.found:,} coincidences, so there are "
                "no tags; count longer, or give the cell's time_offset_ns in the detector file"
            )
        return found.tags
