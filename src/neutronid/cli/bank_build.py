"""``neutronid bank build``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from neutronid.cli import console
from neutronid.cli.cell_options import cell_options
from neutronid.cli.options import Keywords, Overwrite, with_options
from neutronid.cli.panels import panel

_own = panel("Your own response matrix")


def _response_options(
    response: Annotated[
        Path | None,
        _own("CSV: a row for each energy, a column for each light bin.", metavar="FILE"),
    ] = None,
    response_area_cm2: Annotated[
        float | None, _own("The beam's area if the values are per neutron; 1 if they are in cm2.")
    ] = None,
    response_smeared: Annotated[
        bool, _own("The matrix already includes the resolution.", "--response-smeared")
    ] = False,
) -> Keywords:
    return locals()


@with_options(cell_options, _response_options)
def build(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="The bank: .json, or .csv without the shields."
        ),
    ] = None,
    source: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Cf-252, Am-Be, Pu-Be, Am-B, Am-Li, D-D, D-T, an energy (5MeV) or a spectrum "
            "(.csv). Repeatable; all seven unless given.",
        ),
    ] = None,
    bank: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Templates to mix in. Repeatable.")
    ] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Make templates from physics, for sources that you have not measured.

    Example: neutronid bank build --scintillator EJ-309 --cell-mm 76 76 -o bank.json
    """
    from neutronid.api.bank_build import bank_build
    from neutronid.report.terminal import show_bank

    with console.progress_bars() as progress:
        built = bank_build(
            source=source or (),
            bank=bank or (),
            output=output,
            overwrite=overwrite,
            progress=progress,
            **options,
        )
    show_bank(console.output, built)
    if output is not None:
        console.say(f"Bank: {output}")
