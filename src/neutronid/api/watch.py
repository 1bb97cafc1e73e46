"""A running verdict while a run's files grow."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from neutronid.api.identify import VERDICT, request_of, result_text
from neutronid.api.keywords import names_of, taken, takes
from neutronid.core.options.run import PathText
from neutronid.core.progress import Progress, silent
from neutronid.runtime.blas import one_blas_thread
from neutronid.watching.loop import Publisher, watch_path
from neutronid.watching.result import Watch, WatchOptions

_LEAST_REFRESH_S = 5


@takes(names_of(WatchOptions), VERDICT)
@one_blas_thread
def watch(
    path: PathText,
    *,
    output: PathText | None = None,
    overwrite: bool = False,
    on_update: Callable[[Watch], None] | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Watch:
    """Follow a run while it is written, until the verdict is sure or the run is over.

    An interrupt (Ctrl-C) ends the watch too, with the result so far.

    Parameters
    ----------
    path
        The folder that CoMPASS or WaveDump is writing.
    output
        A folder for ``report.html``, which refreshes itself; and at the end for ``result.json``
        and the files of `neutronid.reduce`.
    overwrite
        Whether to replace even files that are not neutronid's, or were edited since.
    on_update
        Called with how things stand, after each look at the files.
    **options
        Those of `neutronid.identify`, and the fields of `neutronid.watching.result.WatchOptions`,
        such as ``confidence=0.999``, ``keep_going=True`` or ``idle_s=60``.

    Returns
    -------
    Watch
        ``identification`` is the verdict, ``ending`` why it stopped, and ``hiding`` what could
        still be there.
    """
    watch_options = WatchOptions(**taken(options, WatchOptions))
    publisher = Publisher(
        output=None if output is None else Path(output),
        overwrite=overwrite,
        page=_page,
        result=lambda state: result_text(state.to_dict()),
        on_update=on_update or (lambda state: None),
    )
    return watch_path(Path(path), request_of(**options), watch_options, publisher, progress)


def _page(state: Watch) -> str:
    from neutronid.report.sections.watch import watch_page

    return watch_page(state, max(math.ceil(state.options.interval_s), _LEAST_REFRESH_S))
