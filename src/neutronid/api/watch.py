"""A running verdict while a run's files grow."""

import math
from pathlib import Path

from neutronid.api.identify import request_of, result_text
from neutronid.api.keywords import optional_path, takes
from neutronid.core.options.commands import WatchArguments
from neutronid.core.options.fit import WatchOptions
from neutronid.watching.loop import Publisher, watch_path
from neutronid.watching.result import Watch

_LEAST_REFRESH_S = 5
"""A judgement: a page that reloads more often is hard to read."""


@takes(WatchArguments)
def watch(given: WatchArguments) -> Watch:
    """Follow a run while it is written, until the verdict is sure or the run is over.

    An interrupt (Ctrl-C) ends the watch too, with the result so far.

    Returns
    -------
    Watch
        ``identification`` is the verdict, ``ending`` why it stopped, and ``hiding`` what could
        still be there.
    """
    publisher = Publisher(
        output=optional_path(given.output),
        overwrite=given.overwrite,
        page=_page,
        result=lambda state: result_text(state.to_dict()),
        on_update=given.on_update or (lambda state: None),
    )
    request, options = request_of(given), given.part(WatchOptions)
    return watch_path(Path(given.path), request, options, publisher, given.progress)


def _page(state: Watch) -> str:
    from neutronid.report.sections.watch import watch_page

    return watch_page(state, max(math.ceil(state.options.interval_s), _LEAST_REFRESH_S))
