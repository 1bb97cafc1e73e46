"""``neutronid identify``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from neutronid.cli import console
from neutronid.cli import options as groups
from neutronid.cli.reading import file_options


@groups.with_options(
    groups.candidate_options,
    groups.digitizer_options,
    groups.run_options,
    groups.background_options,
    groups.stretch_options,
    groups.fit_options,
    file_options,
)
def identify(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH", help="Raw runs, event lists or spectra.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="For report.html and result.json."),
    ] = None,
    as_json: groups.JsonVerdicts = False,
    combine: Annotated[
        bool, typer.Option("--combine", help="Fit all the paths together, for one verdict.")
    ] = False,
    overwrite: groups.Overwrite = False,
    scheduler: groups.Scheduler = None,
    **options: Any,
) -> None:
    """Say which neutron sources are there.

    Example: neutronid identify run/ --calibration Na-22=na22/ --scintillator EJ-309 -o out
    """
    from neutronid.api.identify import identify, identify_each
    from neutronid.core.outcomes import Outcome
    from neutronid.inference.result import Identification
    from neutronid.report.sections.outcomes import verdicts_table
    from neutronid.report.terminal import show_blocks, show_identification

    def announce(run: Outcome[Identification]) -> None:
        if run.error:
            console.complain(run.error)
        elif as_json and run.result:
            console.print_json(run.result.to_dict())

    options |= {"output": output, "overwrite": overwrite, "scheduler": scheduler}
    if combine or len(paths) == 1:
        with console.progress_bars() as progress:
            result = identify(paths, progress=progress, **options)
        if as_json:
            console.print_json(result.to_dict())
        else:
            show_identification(console.output, result)
            console.show_written(result.written)
        return
    with console.progress_bars() as progress:
        outcomes = identify_each(
            paths, progress=progress, on_each=announce, keep_details=False, **options
        )
    if not as_json:
        show_blocks(console.output, [verdicts_table(outcomes)])
        console.show_written(path for result in outcomes.results for path in result.written[:1])
        console.show_written(outcomes.written)
    if outcomes.errors:
        raise typer.Exit(console.BAD_INPUT)
