"""``neutronid psd train`` and ``neutronid psd evaluate``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from neutronid.cli import console
from neutronid.cli import options as groups
from neutronid.cli.reading import file_options
from neutronid.core.errors import InputError

psd = typer.Typer(no_args_is_help=True, help="Train and compare pulse-shape classifiers.")

Run = Annotated[Path, typer.Argument(metavar="PATH", help="A run with neutrons and gammas.")]


def label_options(
    labels: Annotated[
        str | None,
        typer.Option(
            help="A table with a column label (1 neutron, 0 gamma), a column of the run, or tof.",
            metavar="FILE|COLUMN|tof",
        ),
    ] = None,
    gamma_run: Annotated[
        Path | None, typer.Option(help="A run of gammas alone, in place of labels.", metavar="PATH")
    ] = None,
) -> groups.Keywords:
    return locals()


_shared = groups.with_options(
    label_options,
    groups.digitizer_options,
    groups.run_options,
    groups.stretch_options,
    file_options,
)


@psd.command()
@_shared
def train(
    path: Run,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="DIR", help="For the classifiers and a report."),
    ],
    method: Annotated[
        list[str] | None,
        typer.Option(help="Repeatable; by default all.", metavar="filter|mlp|svm"),
    ] = None,
    layers: Annotated[
        str | None, typer.Option(help="The MLP's hidden nodes; 7,7,5 if not given.", metavar="N,N")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="The MLP's; 200 if not given.")] = None,
    gamma: Annotated[float | None, typer.Option(help="The SVM's; 0.25 if not given.")] = None,
    tune: Annotated[bool, typer.Option("--tune", help="Try others for those not given.")] = False,
    seed: Annotated[int, typer.Option(help="For the choice of events and first weights.")] = 0,
    overwrite: groups.Overwrite = False,
    **options: Any,
) -> None:
    """Train classifiers, which --psd FILE then applies. Without labels, it makes its own.

    Example: neutronid psd train ambe/ -o classifiers
    """
    from neutronid.api.psd_train import psd_train
    from neutronid.report.sections.psd.training import training_summary
    from neutronid.report.terminal import show_blocks

    try:
        nodes = None if layers is None else [int(each) for each in layers.split(",")]
    except ValueError:
        raise InputError(f"--layers takes numbers as in 7,7,5, not {layers!r}") from None
    options |= {"method": method or (), "layers": nodes, "epochs": epochs, "gamma": gamma}
    options |= {"tune": tune, "seed": seed, "output": output, "overwrite": overwrite}
    with console.progress_bars() as progress:
        result = psd_train(path, progress=progress, **options)
    show_blocks(console.output, training_summary(result))
    console.show_written(result.written)


@psd.command()
@_shared
def evaluate(
    path: Run,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="For a report and a table.")
    ] = None,
    overwrite: groups.Overwrite = False,
    **options: Any,
) -> None:
    """Compare every way of telling neutrons from gammas, by energy.

    Example: neutronid psd evaluate ambe/ --gamma-run na22/ --calibration Na-22=na22/ -o out
    """
    from neutronid.api.psd_evaluate import psd_evaluate
    from neutronid.report.sections.psd.evaluation import evaluation_summary
    from neutronid.report.terminal import show_blocks

    with console.progress_bars() as progress:
        result = psd_evaluate(
            path, output=output, overwrite=overwrite, progress=progress, **options
        )
    show_blocks(console.output, evaluation_summary(result))
    console.show_written(result.written)
