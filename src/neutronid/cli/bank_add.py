"""``neutronid bank add``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from neutronid.cli import console
from neutronid.cli.options import (
    background_options,
    digitizer_options,
    run_options,
    stretch_options,
    with_options,
)
from neutronid.cli.reading import file_options


@with_options(digitizer_options, run_options, background_options, stretch_options, file_options)
def add(
    bank: Annotated[
        Path, typer.Argument(metavar="BANK", help="The bank's file, which is made if it is absent.")
    ],
    path: Annotated[
        Path,
        typer.Argument(metavar="PATH", help="A raw run, event list or spectrum of one source."),
    ],
    name: Annotated[str, typer.Option(help="What to call the source.")],
    emission_rate: Annotated[
        float | None, typer.Option(help="Neutrons a second, so that fits can give rates.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a template of the same name.")
    ] = False,
    **options: Any,
) -> None:
    """Add a template from a measured run to a bank.

    Example: neutronid bank add bank.json cf252/ --name Cf-252 --detector detector.toml
    """
    from neutronid.api.bank_add import bank_add
    from neutronid.report.terminal import show_bank

    with console.progress_bars() as progress:
        result = bank_add(
            bank,
            path,
            name=name,
            emission_rate_per_s=emission_rate,
            replace=replace,
            progress=progress,
            **options,
        )
    show_bank(console.output, result)
    console.show_written([bank])
