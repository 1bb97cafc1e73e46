"""``neutronid inspect``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from neutronid.cli import console
from neutronid.cli.options import Channels, Overwrite, SamplePeriod, stretch_options, with_options
from neutronid.cli.reading import file_options


@with_options(stretch_options, file_options)
def inspect(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A file or a run folder.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="Draft this .toml detector file, or DIR/detector.toml."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON.")] = False,
    sample_ns: SamplePeriod = None,
    channel: Channels = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Say what a file or a run folder holds, and check all of it for damage.

    Example: neutronid inspect run/ -o detector.toml
    """
    from neutronid.api.inspect import inspect

    with console.progress_bars() as progress:
        result = inspect(
            path,
            output=output,
            overwrite=overwrite,
            progress=progress,
            sample_ns=sample_ns,
            channel=channel,
            **options,
        )
    if as_json:
        console.print_json(result.to_dict())
        return
    from neutronid.report.sections.inspection import inspection_summary
    from neutronid.report.terminal import show_blocks

    show_blocks(console.output, inspection_summary(result))
