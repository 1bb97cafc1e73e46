"""``neutronid calibrate``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from neutronid.cli import console
from neutronid.cli.options import (
    Overwrite,
    digitizer_options,
    nuclide_runs,
    with_options,
)
from neutronid.cli.reading import file_options


@with_options(digitizer_options, file_options)
def calibrate(
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="NUCLIDE=PATH", help="Runs of Na-22, Cs-137, Co-60 or Am-Be."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="A .toml file, or a folder for detector.toml and a report."
        ),
    ] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Find the energy scale and resolution from the Compton edges of check sources.

    Example: neutronid calibrate Na-22=na22/ -o detector.toml
    """
    from neutronid.api.calibrate import calibrate
    from neutronid.report.terminal import show_calibration

    sources = [*nuclide_runs(runs), *options.pop("calibration")]
    result = calibrate(sources, output=output, overwrite=overwrite, **options)
    show_calibration(console.output, result)
    console.show_written(result.written)
