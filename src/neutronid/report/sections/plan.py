"""A plan: the answer, and Figs. 4 to 6 of arXiv:2512.10044 for the user's own bank."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.text import in_prose
from neutronid.planning.result import EXPONENTS, Plan, PlanCurve
from neutronid.report.blocks import Banner, Block, Bullets, Draw, Plot, Section, Table
from neutronid.report.figures.style import GREY, label_log_axis, legend, line_style
from neutronid.report.numbers import duration, quantity
from neutronid.report.page import render_page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 16
"""A judgement: the table and the answer below it should fit one screen of a terminal."""


def plan_page(plan: Plan) -> str:
    """Return the HTML report of a plan.

    Parameters
    ----------
    plan
        The result of `plan`.
    """
    return render_page("Plan", plan_sections(plan), lead=[_banner(plan)], record=plan.record)


def plan_sections(plan: Plan) -> list[Section]:
    """Return the sections of a plan's page.

    Parameters
    ----------
    plan
        The result of `plan`.
    """
    numbers: list[Block] = [_needs_table(plan), _curve_table(plan), _notes(plan)]
    return [Section("How the verdict firms up", plan_plots(plan)), Section("Numbers", numbers)]


def plan_summary(plan: Plan) -> list[Block]:
    """Return a plan's tables and then its answer, which a terminal thus leaves in sight.

    Parameters
    ----------
    plan
        The result of `plan`.
    """
    return [_curve_table(plan), _needs_table(plan), _notes(plan), _banner(plan)]


def plan_plots(plan: Plan) -> list[Block]:
    """Return the figures of how the verdict improves with the number of events.

    Parameters
    ----------
    plan
        The result of `plan`.
    """

    def plot(name: str, draw: Draw, title: str, caption: str) -> Block:
        return Plot(name, draw, f"{caption} Shading is one standard error.", title=title)

    caption = f"Runs that claim the true sources and no other, with λ = {plan.exponent:g}."
    plots = [plot("success", partial(_draw_success, plan=plan), "Runs that succeed", caption)]
    draw = partial(_draw_priors, curve=plan.curves[0], information=False)
    caption = "The mean over the trial runs. Each further source multiplies the prior by 2^λ."
    plots.append(plot("probability", draw, "Probability of the true model", caption))
    draw = partial(_draw_priors, curve=plan.curves[0], information=True)
    caption = "It cannot pass -log₂ of the true model's prior."
    plots.append(plot("information", draw, "Information gained about the true model", caption))
    if len(_mixtures(plan)) > 1:
        caption = "The first source over each of the others, with λ = 0."
        plots.append(plot("ratios", partial(_draw_ratios, plan=plan), "Emission ratios", caption))
    return plots


def _mixtures(plan: Plan) -> list[PlanCurve]:
    return [curve for curve in plan.curves if curve.truth == plan.curves[0].truth]


def _banner(plan: Plan) -> Banner:
    return Banner(in_prose(plan.sentence), tone="caution" if plan.events_needed is None else "good")


def _notes(plan: Plan) -> Bullets:
    return Bullets([*map(in_prose, plan.notes)], title="Assumed")


def _needs_table(plan: Plan) -> Table:
    rows = [
        (
            in_prose(curve.label),
            f"more than {quantity(curve.events[-1], 2)}"
            if curve.events_needed is None
            else f"{quantity(curve.events_needed, 2)} ± {_relative_error(curve)}",
            duration(curve.seconds_needed) if curve.seconds_needed else "",
        )
        for curve in plan.curves
    ]
    title = f"To succeed in {100 * plan.options.success:g} % of runs"
    return Table(("Mixture", "Events", "Time"), rows, title=title)


def _relative_error(curve: PlanCurve) -> str:
    return f"{np.ceil(100 * (curve.events_needed_error or 0) / (curve.events_needed or 1)):.0f} %"


def _curve_table(plan: Plan) -> Table:
    curve, rate = plan.curves[0], plan.curves[0].count_rate_per_s
    row = int(np.argmin(np.abs(np.array(EXPONENTS) - plan.exponent)))
    shown = np.unique(np.linspace(0, len(curve.events) - 1, _MOST_ROWS).round().astype(int))
    rows = [
        (
            f"{curve.events[i]:,.0f}",
            duration(float(curve.events[i]) / rate) if rate else "",
            f"{100 * curve.success[i]:.0f} % of {curve.replicates[i]:.0f}",
            f"{curve.probability[row, i]:.3f} ± {curve.probability_error[row, i]:.3f}",
            f"{curve.information_bits[row, i]:z.2f}",
        )
        for i in shown
    ]
    header = "Events", "Time", "Runs that succeed", "Chance of true model", "Bits learnt"
    return Table(
        header,
        rows,
        title=f"{in_prose(curve.label)}, with the prior exponent λ = {EXPONENTS[row]:g}",
        text_columns=0,
    )


def _draw_success(ax: "Axes", plan: Plan) -> None:
    for index, curve in enumerate(plan.curves):
        _draw_with_errors(ax, curve.events, curve.success, curve.success_error, curve.label, index)
    ax.axhline(plan.options.success, color=GREY, linewidth=0.8)
    ax.set(ylabel="Share of runs", ylim=(0, 1.02))
    _label_events_axis(ax, plan.curves[0] if len(plan.curves) == 1 else None)


def _draw_priors(ax: "Axes", curve: PlanCurve, information: bool) -> None:
    means, errors = curve.probability, curve.probability_error
    if information:
        means, errors = curve.information_bits, curve.information_error
    for index, exponent in enumerate(EXPONENTS):
        _draw_with_errors(ax, curve.events, means[index], errors[index], f"λ = {exponent:g}", index)
    label, limits = ("Information (bits)", None) if information else ("Probability", (0, 1.02))
    ax.set(ylabel=label, ylim=limits)
    _label_events_axis(ax, curve)


def _draw_ratios(ax: "Axes", plan: Plan) -> None:
    row = EXPONENTS.index(0.0)
    for index, curve in enumerate(_mixtures(plan)):
        means, errors = curve.probability[row], curve.probability_error[row]
        _draw_with_errors(ax, curve.events, means, errors, curve.label, index)
    ax.set(ylabel="Probability of the true model", ylim=(0, 1.02))
    _label_events_axis(ax, None)


def _draw_with_errors(
    ax: "Axes", events: Floats, means: Floats, errors: Floats, label: str, index: int
) -> None:
    style = line_style(index)
    ax.fill_between(events, means - errors, means + errors, color=style["color"], alpha=0.15, lw=0)
    ax.plot(events, means, label=label, **style)


def _label_events_axis(ax: "Axes", timed: PlanCurve | None) -> None:
    """Label the events, and add an axis of time if one count rate holds for every curve."""
    ax.set(xscale="log", xlabel="Neutron events")
    if timed is not None and (rate := timed.count_rate_per_s):
        axis = ax.secondary_xaxis(
            -0.22, functions=(lambda n: np.asarray(n) / rate, lambda s: np.asarray(s) * rate)
        )
        axis.set(xlabel="Time (s)", xlim=np.divide(ax.get_xlim(), rate))
        label_log_axis(axis.xaxis)
    legend(ax)
