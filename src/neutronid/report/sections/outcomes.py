"""One table of many runs."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from neutronid.core.outcomes import Outcomes
from neutronid.core.text import in_prose
from neutronid.inference.result import Identification
from neutronid.reduction.result import Reduction
from neutronid.report.blocks import Block, Entry, Plot, Table
from neutronid.report.figures.style import legend, line_style
from neutronid.report.numbers import duration
from neutronid.report.sections.identification import runs_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def verdicts_table(outcomes: Outcomes[Identification]) -> Table:
    """Return a table with the verdict of each run, or the word "Error".

    Parameters
    ----------
    outcomes
        The results and errors of the runs.
    """
    return _with_failures(runs_table(outcomes.results), outcomes)


def reductions_table(outcomes: Outcomes[Reduction]) -> Table:
    """Return a table with the counts and live time of each run, or the word "Error".

    Parameters
    ----------
    outcomes
        The results and errors of the runs.
    """
    rows = [
        [
            result.measurement.name,
            "Reduced" if result.measurement.spectra else "No spectrum",
            f"{result.events:,}",
            f"{result.neutrons:,}",
            duration(result.live_time_s) if result.live_time_s else "",
            str(len(result.warnings) or ""),
        ]
        for result in outcomes.results
    ]
    header = ("Run", "", "Events", "Neutrons", "Live time", "Warnings")
    return _with_failures(Table(header, rows, text_columns=2), outcomes)


def outcome_blocks(outcomes: Outcomes[Any]) -> list[Block]:
    """Return the table of many runs, and a figure of what changes from run to run.

    Parameters
    ----------
    outcomes
        The results and errors of the runs.
    """
    curves: dict[str, dict[int, float]] = {}
    are_verdicts = any(isinstance(result, Identification) for result in outcomes.results)
    for number, run in enumerate(outcomes.runs, 1):
        if isinstance(run.result, Identification):
            for source in run.result.sources:
                curves.setdefault(in_prose(source.name), {})[number] = source.probability
        elif run.result:
            curves.setdefault("Neutrons", {})[number] = run.result.neutrons
    quantity = "Probability" if are_verdicts else "Events"
    draw = partial(_draw_by_run, curves=curves, quantity=quantity)
    table = verdicts_table(outcomes) if are_verdicts else reductions_table(outcomes)
    return [table, Plot("runs", draw, "In the table's order.")] if curves else [table]


def _draw_by_run(ax: "Axes", curves: dict[str, dict[int, float]], quantity: str) -> None:
    for index, (name, values) in enumerate(curves.items()):
        ax.plot(list(values), list(values.values()), marker="o", label=name, **line_style(index))
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.set(xlabel="Run", ylabel=quantity)
    legend(ax)


def _with_failures(table: Table, outcomes: Outcomes[Any]) -> Table:
    """Return the table with failed runs in their places, and paths for names, which may repeat."""
    good, blanks = iter(table.rows), [""] * (len(table.header) - 2)
    rows = [
        [str(run.path), *([Entry("Error", strong=True), *blanks] if run.error else next(good)[1:])]
        for run in outcomes.runs
    ]
    return replace(table, rows=rows)
