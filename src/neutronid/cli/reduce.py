"""``neutronid reduce``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from neutronid.cli import console
from neutronid.cli import options as groups
from neutronid.cli.reading import file_options


@groups.with_options(
    groups.digitizer_options, groups.run_options, groups.stretch_options, file_options
)
def reduce(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Raw runs or event lists.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")
    ],
    report: Annotated[bool, typer.Option("--report", help="Write report.html too.")] = False,
    overwrite: groups.Overwrite = False,
    scheduler: groups.Scheduler = None,
    **options: Any,
) -> None:
    """Turn a run into events, a neutron spectrum and the detector file that was used.

    If it is interrupted, the same command goes on from where it stopped.

    Example: neutronid reduce run/ --calibration Na-22=na22/ -o out
    """
    from neutronid.api.reduce import reduce, reduce_each
    from neutronid.core.outcomes import Outcome
    from neutronid.report.sections.outcomes import reductions_table
    from neutronid.report.terminal import show_blocks, show_reduction

    def announce(run: Outcome[Any]) -> None:
        if run.error:
            console.complain(run.error)

    options |= {"output": output, "report": report, "overwrite": overwrite, "scheduler": scheduler}
    if len(paths) == 1:
        with console.progress_bars() as progress:
            result = reduce(paths[0], progress=progress, **options)
        show_reduction(console.output, result)
        return
    with console.progress_bars() as progress:
        outcomes = reduce_each(
            paths, progress=progress, on_each=announce, keep_details=False, **options
        )
    show_blocks(console.output, [reductions_table(outcomes)])
    console.show_written(outcomes.written)
    if outcomes.errors:
        raise typer.Exit(console.BAD_INPUT)
