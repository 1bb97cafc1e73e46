"""The comparison of pulse-shape methods."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise

from neutronid.psd.results import ChannelEvaluation, MethodResult, Proportion, PsdEvaluation
from neutronid.report.blocks import Block, Plot, Section, Table, banner_and_warnings
from neutronid.report.figures import psd as plots
from neutronid.report.numbers import quantity
from neutronid.report.page import render_page
from neutronid.report.sections.psd.metrics import confusion_table, heading, metrics_table, share


def evaluation_line(result: PsdEvaluation) -> str:
    """Return the heading of an evaluation, which says where its labels came from.

    Parameters
    ----------
    result
        The result of `psd_evaluate`.
    """
    return f"Pulse-shape methods, on events labelled by {result.labelled_by}"


def evaluation_summary(result: PsdEvaluation) -> list[Block]:
    """Return an evaluation's banner and tables, without the intervals that its page has.

    Parameters
    ----------
    result
        The result of `psd_evaluate`.
    """
    blocks = _lead(result)
    for each in result.channels:
        suffix = _suffix(result, each)
        blocks += [*_share_tables(each, suffix, False), _merit_table(each, suffix)]
    return blocks


def size_plots(result: ChannelEvaluation) -> list[Block]:
    """Return the figures of efficiency, error rate and figure of merit against pulse size.

    Parameters
    ----------
    result
        The evaluation of one channel.
    """
    methods = result.methods.values()
    blocks: list[Block] = []
    for leakage in _measured_leakages(result):
        curves = [method.efficiencies[leakage] for method in methods]
        name, title = (
            f"efficiency {100 * leakage:g} percent",
            f"At {100 * leakage:g} % gamma leakage",
        )
        blocks.append(_by_size(name, result, curves, "Neutron efficiency", title))
    errors, merits = [each.errors for each in methods], [each.figure_of_merit for each in methods]
    return [
        *blocks,
        _by_size("errors", result, errors, "Share called wrongly", "At each method's own cut"),
        _by_size("figure_of_merit", result, merits, "Figure of merit", "Separation"),
    ]


def evaluation_sections(result: PsdEvaluation) -> list[Section]:
    """Return the sections of an evaluation's page, channel by channel.

    Parameters
    ----------
    result
        The result of `psd_evaluate`.
    """
    sections = []
    for each in result.channels:
        suffix = _suffix(result, each)
        by_size = [*size_plots(each), *_share_tables(each, "", True), _merit_table(each, "")]
        sections += [
            Section(f"By energy{suffix}", by_size),
            Section(f"Faint pulses{suffix}", _faint_blocks(each)),
            Section(f"Pulses{suffix}", _pulse_blocks(each)),
        ]
    return sections


def evaluation_page(result: PsdEvaluation) -> str:
    """Return the HTML report of an evaluation.

    Parameters
    ----------
    result
        The result of `psd_evaluate`.
    """
    sections = evaluation_sections(result)
    return render_page(
        f"Pulse shapes of {result.name}", sections, lead=_lead(result), record=result.record
    )


def _measured_leakages(result: ChannelEvaluation) -> list[float]:
    """Return the gamma leakages at which some bin has enough gammas to set a cut."""
    by_leakage = result.methods["bands"].efficiencies
    return [key for key, bins in by_leakage.items() if any(map(share, bins))]


def _lowest_usable(result: ChannelEvaluation, method: MethodResult) -> str:
    if method.lowest_usable is not None:
        return _size(result, method.lowest_usable)
    return "not reached" if _measured_leakages(result) else "too few gammas to tell"


def _suffix(result: PsdEvaluation, channel: ChannelEvaluation) -> str:
    return f": {channel.channel.label}" if len(result.channels) > 1 else ""


def _size(result: ChannelEvaluation, value: float) -> str:
    is_light = result.axis == "light_mevee"
    return f"{quantity(1000 * value)} keVee" if is_light else f"a charge of {quantity(value)}"


def _lead(result: PsdEvaluation) -> list[Block]:
    lines = ["Charge comparison has tuned gates and a cut that follows the energy."]
    if any(each.pulses for each in result.channels):
        lines.append(
            "The filter is the default. The neural network (MLP) and the support vector machine "
            "(SVM) learn from the events that lie clearly in one PSD band."
        )
    if any("stated" in each.methods for each in result.channels):
        lines.append("The given classifier is flattered if it was trained on these events.")
    several = len(result.channels) > 1
    rows = [
        [each.channel.label if several else "", heading(method.name), _lowest_usable(each, method)]
        for each in result.channels
        for method in each.methods.values()
    ]
    title = "Lowest usable energy: 90 % of neutrons at 1 % of gammas"
    return [
        *banner_and_warnings(evaluation_line(result), lines, result.warnings),
        Table(("Channel", "Method", "From"), rows, title=title, text_columns=2),
    ]


def _by_size(
    name: str, result: ChannelEvaluation, curves: Sequence[plots.Curve], label: str, title: str
) -> Plot:
    named = dict(zip(_methods(result), curves, strict=True))
    draw = partial(plots.draw_by_size, result=result, curves=named, label=label)
    caption = "Each event is judged by classifiers that were fitted to others."
    return Plot(name, draw, caption, title=title)


def _methods(result: ChannelEvaluation) -> dict[str, MethodResult]:
    return {heading(method.name): method for method in result.methods.values()}


def _table(result: ChannelEvaluation, columns: list[list[str]], title: str, caption: str) -> Table:
    scale, unit = (1000, "keVee") if result.axis == "light_mevee" else (1, "Charge")
    bins = (f"{scale * low:g}-{scale * high:g}" for low, high in pairwise(result.edges))
    rows = [row for row in zip(bins, *columns, strict=True) if any(row[1:])]
    return Table((unit, *_methods(result)), rows, title=title, caption=caption, wide=True)


def _share_tables(result: ChannelEvaluation, suffix: str, intervals: bool) -> list[Block]:
    def cells(shares: Iterable[Proportion]) -> list[str]:
        return [share(each, intervals) for each in shares]

    methods, tables = result.methods.values(), list[Block]()
    caption = "With 95 % intervals. Bins with too few gammas to set such a cut are left out."
    for leakage in result.methods["bands"].efficiencies:
        title = f"Neutron efficiency at {100 * leakage:g} % gamma leakage{suffix}"
        columns = [cells(method.efficiencies[leakage]) for method in methods]
        tables.append(_table(result, columns, title, caption))
    title = f"Share called wrongly, at each method's own cut{suffix}"
    columns = [cells(method.errors) for method in methods]
    return [*tables, _table(result, columns, title, "With 95 % intervals.")]


def _merit_table(result: ChannelEvaluation, suffix: str) -> Table:
    merits = [method.figure_of_merit for method in result.methods.values()]
    return _table(
        result,
        [["" if math.isnan(value) else f"{value:.2f}" for value in merit] for merit in merits],
        f"Figure of merit{suffix}",
        "The distance between the particles' medians over the sum of their FWHM, across the whole "
        "bin. The MLP's and SVM's responses are far from Gaussian, so theirs say little.",
    )


def _faint_blocks(result: ChannelEvaluation) -> list[Block]:
    scope, methods = f"Below {_size(result, result.faint_below)}", _methods(result)
    rocs = {name: method.roc for name, method in methods.items()}
    confusions = {name: method.confusion for name, method in methods.items()}
    return [
        Plot("roc", partial(plots.draw_rocs, rocs=rocs), f"{scope}.", title="ROC curves"),
        metrics_table(confusions, scope),
        confusion_table(confusions, scope),
    ]


def _pulse_blocks(result: ChannelEvaluation) -> list[Block]:
    if not (pulses := result.pulses):
        return []
    means = partial(plots.draw_mean_pulses, pulses=pulses, tail_ns=result.channel.tail_ns)
    near_cut = partial(plots.draw_near_cut, pulses=pulses)
    bright = "Bright pulses by their labels, over the total gate."
    faint = "Faint pulses with odds of about three to one, by the default."
    return [
        Plot("mean_pulses", means, bright, title="Mean pulses"),
        Plot("pulses_near_cut", near_cut, faint, title="Each side of the cut"),
    ]
