"""Parts outlive the process that wrote them, and serve again for the very same job alone."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from neutronid.core.errors import InputError, concerning
from neutronid.core.version import VERSION
from neutronid.formats.stored.events import recover_parts
from neutronid.reduction.selection import Selection
from neutronid.reduction.streaming.stream import Job
from neutronid.runtime.atomic import remove
from neutronid.runtime.outputs import EVENTS_NAME, Outputs


def job_key(selection: Selection, job: Job) -> str:
    """Return a digest of all that decides a run's events.

    The fitted detector stands for its own inputs, such as the check-source runs.

    Parameters
    ----------
    selection
        The run, and the events of it that were asked for.
    job
        The work that is done on each piece.
    """
    with concerning(selection.run.path):
        states = {str(path.resolve()): path.stat() for path in selection.run.files}
    # The time of the last change as well, which a copy that keeps dates cannot set back.
    files = {path: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in states.items()}
    ranges = [(piece.events.start, piece.events.stop) for piece in selection.pieces()]
    settings = selection.options.stated(), job.detector.model_dump(mode="json"), repr(job.span)
    text = json.dumps([VERSION, files, ranges, settings], default=str)
    return hashlib.sha256(text.encode()).hexdigest()


@contextmanager
def parts_folder(outputs: Outputs, key: str) -> Iterator[Path]:
    """Yield a folder that holds the parts which this job has finished before.

    The parts of other jobs are deleted.

    Parameters
    ----------
    outputs
        The command's output folder.
    key
        The job's digest, from `job_key`.
    """
    folder = (outputs.own / f"{outputs.command}.parts-{key[:16]}").absolute()
    with concerning(outputs.folder):
        for other in outputs.own.glob(f"{outputs.command}.parts-*"):
            if other.name != folder.name:
                remove(other)
        folder.mkdir(exist_ok=True)
        if outputs.is_ours(EVENTS_NAME):
            recover_parts(outputs.folder / EVENTS_NAME, key, folder)
    try:
        yield folder
    except InputError as error:
        if error.path and Path(error.path).parent == folder:
            cause = f"{error.cause}; the finished parts are kept: make room, and run this again"
            raise InputError(cause, outputs.folder / EVENTS_NAME) from error
        raise
    finally:
        with suppress(OSError):
            folder.rmdir()
