"""``neutronid plan``."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from neutronid.cli import console
from neutronid.cli import options as groups
from neutronid.cli.panels import panel
from neutronid.cli.reading import file_options

_option = panel("The plan")


def plan_options(
    source: Annotated[
        list[str] | None,
        _option("What is there, with its neutrons a second. Repeatable.", metavar="NAME[=RATE]"),
    ] = None,
    ratios: Annotated[
        list[float] | None,
        _option("A further emission ratio; 10 and 100 if not given. Repeatable.", "--ratio"),
    ] = None,
    count_rate_per_s: Annotated[
        float | None, _option("Neutrons counted in the band each second.", "--count-rate")
    ] = None,
    kind: Annotated[Literal["recoil", "tof"] | None, _option("The kind of spectrum.")] = None,
    success: Annotated[float | None, _option("The share of runs to succeed; 0.95.")] = None,
    most_events: Annotated[float | None, _option("The longest run to try; 1e6.")] = None,
    points: Annotated[int | None, _option("How many lengths of run to try.")] = None,
    replicates: Annotated[int | None, _option("How many runs of each length.")] = None,
    seed: Annotated[int | None, _option("For the random runs.")] = None,
) -> groups.Keywords:
    return locals() | {"source": source or ()}


@groups.with_options(
    plan_options,
    groups.candidate_options,
    groups.fit_options,
    groups.digitizer_options,
    groups.run_options,
    groups.background_options,
    groups.stretch_options,
    file_options,
)
def plan(
    path: Annotated[
        Path | None,
        typer.Argument(help="A run or a spectrum to resample, in place of the templates."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="For plan.html and plan.json."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON line.")] = False,
    overwrite: groups.Overwrite = False,
    scheduler: groups.Scheduler = None,
    **options: Any,
) -> None:
    """Say how many events and seconds it takes to tell sources apart.

    Example: neutronid plan --scintillator EJ-309 --source Cf-252=2e4 --distance-cm 100
    """
    from neutronid.api.plan import plan
    from neutronid.report.sections.plan import plan_summary
    from neutronid.report.terminal import show_blocks

    options |= {"output": output, "overwrite": overwrite, "scheduler": scheduler}
    with console.progress_bars() as progress:
        result = plan(path, progress=progress, **options)
    if as_json:
        console.print_json(result.to_dict())
    else:
        console.show_written(result.written)
        show_blocks(console.output, plan_summary(result))
