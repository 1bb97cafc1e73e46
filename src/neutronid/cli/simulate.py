"""``neutronid simulate``."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from neutronid.cli import console
from neutronid.cli.cell_options import cell_options
from neutronid.cli.options import Keywords, Overwrite, with_options
from neutronid.cli.panels import panel

_scene = panel("Sources and surroundings")
_board = panel("The digitizer")


def _scene_options(
    source: Annotated[
        list[str] | None,
        _scene(
            "Cf-252, Am-Be, Pu-Be, Am-B, Am-Li, D-D, D-T, an energy (5MeV), a spectrum (.csv), "
            "or the gammas Na-22, Cs-137, Co-60, C-12 (4.44 MeV). RATE is neutrons or decays a "
            "second, 1e6 unless given. Repeatable.",
            metavar="NAME[=RATE]",
        ),
    ] = None,
    distance_cm: Annotated[float | None, _scene("To the front face.", show_default="50")] = None,
    shield: Annotated[
        str | None, _scene("Lead, iron or polyethylene, as lead:5.", metavar="MATERIAL:CM")
    ] = None,
    room_scatter: Annotated[
        bool, _scene("Add the neutrons that concrete walls send back.", "--room-scatter")
    ] = False,
    gammas_per_neutron: Annotated[
        float | None, _scene("Emitted, in place of each neutron source's own number.")
    ] = None,
    cosmic: Annotated[bool, _scene("Cosmic neutrons at sea level.")] = True,
    ambient_gammas: Annotated[bool, _scene("A room's own gammas.", "--ambient-gammas")] = False,
) -> Keywords:
    return locals() | {"source": source or ()}


def _board_options(
    waveforms: Annotated[bool, _board("Or only the board's two charges.")] = True,
    sample_ns: Annotated[float | None, _board("Sample period.", show_default="2")] = None,
    samples: Annotated[int | None, _board("In a record.", show_default="400")] = None,
    pre_trigger_samples: Annotated[
        int | None, _board("Before the pulse.", show_default="a fifth")
    ] = None,
    polarity: Annotated[Literal["negative", "positive"], _board("Of the pulses.")] = "negative",
    adc_bits: Annotated[
        int | None, _board("Pulses beyond the range are clipped.", show_default="14")
    ] = None,
    adc_per_mevee: Annotated[
        float | None, _board("Height of a 1 MeVee gamma pulse.", show_default="1200")
    ] = None,
    noise_adc: Annotated[float | None, _board("Rms of a sample.", show_default="2.5")] = None,
    threshold_mevee: Annotated[float | None, _board("Of the trigger.", show_default="0.05")] = None,
    photoelectrons_per_mevee: Annotated[
        float | None, _board("Light collected.", show_default="a tenth of the photons")
    ] = None,
    gain_drift: Annotated[float, _board("Relative change from start to end, as -0.03.")] = 0.0,
    pile_up: Annotated[bool, _board("Records hold the other pulses that fall in them.")] = True,
) -> Keywords:
    return locals()


@with_options(_scene_options, cell_options, _board_options)
def simulate(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The run folder to write.")
    ],
    events: Annotated[
        int | None, typer.Option(help="Events to write.", show_default="20000")
    ] = None,
    duration_s: Annotated[float | None, typer.Option(help="Or the run's real time.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same run.")] = 0,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Write a simulated CoMPASS run with a table of the truth; EJ-309 unless stated.

    Example: neutronid simulate --source Cf-252=2e5 --shield lead:5 --events 50000 -o run
    """
    from neutronid.api.simulate import simulate
    from neutronid.report.sections.simulation import simulation_lines

    with console.progress_bars() as progress:
        result = simulate(
            output=output,
            events=events,
            duration_s=duration_s,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
            **options,
        )
    console.say(*simulation_lines(result))
