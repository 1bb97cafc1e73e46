"""``neutronid watch``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from neutronid.cli import console
from neutronid.cli import options as groups
from neutronid.cli.panels import panel
from neutronid.cli.reading import file_options

_stopping = panel("When to stop")


def stopping_options(
    confidence: Annotated[
        float, _stopping("Stop once the sources are this sure. Many looks make 0.95 unsafe.")
    ] = 0.995,
    keep_going: Annotated[
        bool, _stopping("Go on to the end of the run all the same.", "--keep-going")
    ] = False,
    idle_s: Annotated[float, _stopping("A run that has not grown for this long is over.")] = 300.0,
    interval_s: Annotated[float, _stopping("How often to look for new events.")] = 1.0,
) -> groups.Keywords:
    return locals()


@groups.with_options(
    stopping_options,
    groups.candidate_options,
    groups.digitizer_options,
    groups.run_options,
    groups.background_options,
    groups.stretch_options,
    groups.fit_options,
    file_options,
)
def watch(
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="The folder that CoMPASS or WaveDump writes.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="For a live report.html, and the results."
        ),
    ] = None,
    as_json: groups.JsonVerdicts = False,
    overwrite: groups.Overwrite = False,
    **options: Any,
) -> None:
    """Give a running verdict while a run is being written. Ctrl-C ends it with the result so far.

    Example: neutronid watch run/ --detector detector.toml --scintillator EJ-309 -o out
    """
    from neutronid.api.watch import watch
    from neutronid.report.sections.watch import ending_blocks
    from neutronid.report.terminal import show_blocks
    from neutronid.report.watch_terminal import live_display
    from neutronid.watching.result import Watch

    printed: list[object] = [None]
    options |= {"output": output, "overwrite": overwrite}
    with live_display(console.messages) as display:

        def show(state: Watch) -> None:
            display.update(state)
            if as_json and state.identification and state.identification is not printed[0]:
                printed[0] = state.identification
                console.print_json(state.to_dict())

        state = watch(path, on_update=show, progress=display.progress, **options)
    if as_json:
        console.print_json(state.to_dict())
    else:
        show_blocks(console.output, ending_blocks(state))
        console.show_written(state.written)
