"""What the gamma lines and the coincidences show, and how much each observable weighs."""

from dataclasses import replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from neutronid.core.text import in_prose
from neutronid.inference.result import CompanionFit, Identification, SpectrumFit
from neutronid.report.blocks import Block, Entry, Plot, Stack, Table
from neutronid.report.figures.spectrum import FIT_ASPECT, draw_fit
from neutronid.report.figures.style import GREY, INK, legend, line_style
from neutronid.report.numbers import plus_minus, quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from neutronid.model.gamma_band.edges import EdgeFit

_KINDS = {"recoil": "Recoils", "tof": "Time of flight", "gamma": "Gammas"}
_LEAST_PROBABILITY = 0.01
"""Less probable sources are left out of the table of evidence, unless one observable favours them.
"""
_STRONG = 2.3
"""A log Bayes factor of ten to one, which Jeffreys calls strong."""
_PLAIN_SIGMAS = 3.0
"""A line of this significance is drawn, and listed in the terminal."""
_MOST_LINES = 4
"""Drawn in one figure; judged by eye."""


def weight_table(result: Identification) -> Table:
    """Return how much each kind of observable weighs for each source that matters.

    Parameters
    ----------
    result
        The result of `identify`. With only one kind, the table is empty.
    """
    factors = {(each.source, each.observable): each.log_bayes_factor for each in result.evidence}
    kinds = list(dict.fromkeys(kind for _, kind in factors))

    def entry(factor: float | None) -> Entry:
        return Entry("" if factor is None else f"{factor:+.1f}", strong=abs(factor or 0) > _STRONG)

    rows: list[list[str | Entry]] = [
        [in_prose(each.name), *(entry(factors.get((each.name, kind))) for kind in kinds)]
        for each in result.sources
        if each.probability > _LEAST_PROBABILITY
        or any(factors.get((each.name, kind), 0) > _STRONG for kind in kinds[:1])
    ]
    return Table(
        ("Source", *(_KINDS.get(kind, kind.capitalize()) for kind in kinds)),
        rows if len(kinds) > 1 and result.verdict != "no_fit" else [],
        title="Weight of each kind of evidence (ln Bayes factor)",
        caption="+2.3 makes the odds on a source ten times higher, and -2.3 ten times lower. The "
        "first column of numbers is that spectrum alone. Each other column is what that evidence "
        "adds to all the rest.",
    )


def companion_blocks(result: Identification) -> list[Block]:
    """Return a figure and a table for the gamma lines and for the coincidences of each run.

    Parameters
    ----------
    result
        The result of `identify`.
    """
    # Imported late, since every command prints through this module and few need the model.
    from neutronid.model.gamma_band.edges import EdgeFit

    blocks: list[Block] = []
    for fit in result.companion_fits:
        title = _title(fit, result)
        if isinstance(fit.detail, EdgeFit):
            caption = "The gammas, as Compton edges over a free continuum. The strongest lines are "
            caption += "drawn, whatever their origin."
            draw = partial(draw_fit, fit=_as_spectrum(fit.detail))
            blocks.append(Plot(fit.kind, draw, caption, title=title, aspect=FIT_ASPECT))
        else:
            caption = "The counts less accidentals, and what each source of the most probable "
            caption += "model adds to them. Prompt pairs are too early for one neutron to have "
            caption += "crossed from one cell to the other."
            blocks.append(Plot(fit.kind, partial(_draw_bins, fit=fit), caption, title=title))
        blocks.append(_table(fit, result))
    return [*blocks[:-1], Stack([*blocks[-1:], weight_table(result)])]


def plain_line_tables(result: Identification) -> list[Block]:
    """Return each run's gamma lines that are plainly seen or expected, beside their expected size.

    Parameters
    ----------
    result
        The result of `identify`.
    """
    tables: list[Block] = []
    for fit in result.companion_fits:
        if fit.kind == "gamma":
            table = _table(fit, result)
            is_plain = np.maximum(fit.measured, fit.nominal) > _PLAIN_SIGMAS * fit.error
            is_plain &= [name[0].isdigit() for name in fit.bins]  # Lines are named by energy.
            tables.append(replace(table, rows=list(compress(table.rows, is_plain)), caption=""))
    return tables


def _title(fit: CompanionFit, result: Identification) -> str:
    is_one_of_several = len({each.label for each in result.companion_fits}) > 1
    return fit.name.removeprefix("the ").capitalize() + f" of {fit.label}" * is_one_of_several


def _table(fit: CompanionFit, result: Identification) -> Table:
    from neutronid.model.observables.gamma import LEAST_YIELD, GammaLines

    title, is_bare_shown = _title(fit, result), not (result.shield and result.shield.is_stated)
    of_sources = sum(
        (p for name, p in fit.components.items() if name != "unrelated"), 0 * fit.error
    )
    rows = [
        [
            name,
            plus_minus(fit.measured[k], fit.error[k]),
            quantity(of_sources[k], 2),
            quantity(fit.nominal[k], 2) if is_bare_shown else "",
        ]
        for k, name in enumerate(fit.bins)
    ]
    caption = "Fitted is what the sources of the most probable model give behind its shield"
    caption += ", and If bare is what they would give without it" * is_bare_shown
    caption += ". An excess may have an unrelated cause, so a deficit says more."
    if fit.kind == GammaLines.kind:
        columns = "Fitted and If bare both include" if is_bare_shown else "Fitted includes"
        caption += (
            f" {columns} a floor of {LEAST_YIELD:g} gammas per neutron in every line, which allows "
            "for the room and the cell itself. A value at that floor means that the sources give "
            "no such line."
        )
    header = ("", "Measured", "Fitted", "If bare")
    return Table(header, rows, title=f"{title}, in {fit.unit}", caption=caption)


def _as_spectrum(fit: "EdgeFit") -> SpectrumFit:
    plain = tuple(
        f"{mev:.2f} MeV"
        for mev, line in fit.lines.items()
        if line.fluence_per_cm2 > _PLAIN_SIGMAS * line.error_per_cm2
    )
    lines = {name: part for name, part in fit.components.items() if name.startswith(plain)}
    # A line stands out by its share of the bins at its edge, and not by its total.
    shown = sorted(lines, key=lambda name: -np.max(lines[name] / (fit.expected + 30)))[:_MOST_LINES]
    spread = 2.6 * np.sqrt(fit.expected)
    return SpectrumFit(
        label="gammas",
        kind="gamma",
        axis_label="Light (MeVee)",
        unit="MeVee",
        edges=fit.edges,
        counts=fit.counts,
        expected=fit.expected,
        components={name: lines[name] for name in sorted(shown)},
        lower=np.maximum(fit.expected - spread, 0),
        upper=fit.expected + spread + 1,
    )


def _draw_bins(ax: "Axes", fit: CompanionFit) -> None:
    places, fitted = np.arange(len(fit.bins)), sum(fit.components.values(), 0 * fit.error)
    whole, left = np.maximum(fitted, fit.error) / 100, 0 * fitted
    for index, (name, part) in enumerate(fit.components.items()):
        colour = GREY if name == "unrelated" else line_style(index)["color"]
        ax.barh(places, part / whole, 0.7, left, color=colour, alpha=0.5, ec="white")[0].set_label(
            name
        )
        left = left + part / whole
    ax.errorbar(fit.measured / whole, places, xerr=fit.error / whole, fmt="none", ecolor=INK)
    ax.plot(fit.measured / whole, places, "o", color=INK, markersize=3, label="Measured")
    ax.set_yticks(places, fit.bins)
    ax.set(xlabel="Share of the fitted counts (%)", ylim=(len(places) - 0.5, -0.5))
    legend(ax)
