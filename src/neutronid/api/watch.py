"""A running verdict while a run's files grow."""

import math
from dataclasses import replace
from pathlib import Path

from neutronid.api.filing import filing, stage_figures
from neutronid.api.identify import request_of, result_text
from neutronid.api.keywords import optional_path, takes
from neutronid.core.options.commands import WatchArguments
from neutronid.core.options.fit import WatchOptions
from neutronid.runtime.outputs import REPORT_NAME, RESULT_NAME, Outputs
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
    path, request, options = Path(given.path), request_of(given), given.part(WatchOptions)

    def finish(state: Watch, outputs: Outputs | None) -> Watch:
        result = state.identification and filed.recorded(state.identification, [path])
        state = replace(state, identification=result)
        if outputs and result:
            outputs.text(RESULT_NAME, result_text(state.to_dict()))
            stage_figures(given, state, outputs, REPORT_NAME)
            filed.stage_exports(result, outputs)
        return state

    publisher = Publisher(
        output=optional_path(given.output),
        overwrite=given.overwrite,
        page=_page,
        finish=finish,
        on_update=given.on_update or (lambda state: None),
    )
    with filing(given, writes=given.output is not None, is_growing=True) as filed:
        return watch_path(path, request, options, publisher, given.progress)


def _page(state: Watch) -> str:
    from neutronid.report.sections.watch import watch_page

    return watch_page(state, max(math.ceil(state.options.interval_s), _LEAST_REFRESH_S))
