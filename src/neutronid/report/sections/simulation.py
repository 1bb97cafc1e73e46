"""What a simulated run holds."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from neutronid.core.text import printable
from neutronid.report.blocks import Plot
from neutronid.report.figures.style import BLUE
from neutronid.simulation.scene import Simulation

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def simulation_lines(result: Simulation) -> list[str]:
    """Return the lines that say what a simulated run holds and where it is.

    Parameters
    ----------
    result
        The result of `simulate`.
    """
    return [
        f"Simulated {result.events:,} events in {result.real_time_s:.4g} s "
        f"({result.live_time_s:.4g} s live).",
        f"Neutrons: {_by_source(result.neutrons)}",
        f"Gammas: {_by_source(result.gammas)}",
        f"Piled up: {result.piled_up:,}. Clipped: {result.clipped:,}.",
        *([f"Run: {result.path}", f"Truth: {result.truth_path}"] if result.path else []),
    ]


def origin_plot(result: Simulation) -> Plot:
    """Return the bar chart of the simulated events by source and particle.

    Parameters
    ----------
    result
        The result of `simulate`.
    """
    events = {f"{name} neutrons": count for name, count in result.neutrons.items()}
    events |= {f"{name} gammas": count for name, count in result.gammas.items()}
    return Plot(
        "origins", partial(_draw_events, events=events), "What caused the simulated events."
    )


def _draw_events(ax: "Axes", events: Mapping[str, int]) -> None:
    ax.barh([*map(printable, events)], list(events.values()), color=BLUE)
    ax.invert_yaxis()
    ax.set_xlabel("Events")


def _by_source(events: Mapping[str, int]) -> str:
    return "; ".join(f"{name} {count:,}" for name, count in events.items()) or "none"
