"""What is said of pulse-shape methods side by side."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise

from neutronid.psd.results import ChannelEvaluation, MethodResult, PsdEvaluation
from neutronid.report.blocks import Banner, Block, Bullets, Plot, Section, Table
from neutronid.report.figures import psd as plots
from neutronid.report.numbers import quantity
from neutronid.report.page import render_page
from neutronid.report.sections.psd.metrics import confusion_table, heading, metrics_table, share


def evaluation_line(result: PsdEvaluation) -> str:
    return f"Pulse-shape methods, on events labelled by {result.labelled_by}"


def evaluation_summary(result: PsdEvaluation) -> list[Block]:
    """For the terminal; a page has the same tables with their intervals."""
    blocks = _lead(result)
    for each in result.channels:
        suffix = _suffix(result, each)
        blocks += [*_share_tables(each, suffix, False), _merit_table(each, suffix)]
    return blocks


def size_plots(result: ChannelEvaluation) -> list[Block]:
    methods = result.methods.values()
    efficiencies = (
        _by_size(
            result,
            [method.efficiencies[leakage] for method in methods],
            "Neutron efficiency",
            f"At {100 * leakage:g} % gamma leakage",
        )
        for leakage in _measured_leakages(result)
    )
    errors, merits = [each.errors for each in methods], [each.figure_of_merit for each in methods]
    return [
        *efficiencies,
        _by_size(result, errors, "Share called wrongly", "At each method's own cut"),
        _by_size(result, merits, "Figure of merit", "Separation"),
    ]


def evaluation_page(result: PsdEvaluation) -> str:
    sections = []
    for each in result.channels:
        suffix = _suffix(result, each)
        by_size = [*size_plots(each), *_share_tables(each, "", True), _merit_table(each, "")]
        sections += [
            Section(f"By energy{suffix}", by_size),
            Section(f"Faint pulses{suffix}", _faint_blocks(each)),
            Section(f"Pulses{suffix}", _pulse_blocks(each)),
        ]
    return render_page(f"Pulse shapes of {result.name}", sections, lead=_lead(result))


def _measured_leakages(result: ChannelEvaluation) -> list[float]:
    """Those at which some bin has gammas enough to set a cut."""
    by_leakage = result.methods["bands"].efficiencies
    return [key for key, bins in by_leakage.items() if any(map(share, bins))]


def _lowest_usable(result: ChannelEvaluation, method: MethodResult) -> str:
    if method.lowest_usable is not None:
        return _size(result, method.lowest_usable)
    return "not reached" if _measured_leakages(result) else "too few gammas to tell"


def _suffix(result: PsdEvaluation, channel: ChannelEvaluation) -> str:
    return f": {channel.channel.label}" if len(result.channels) > 1 else ""


def _size(result: ChannelEvaluation, value: float) -> str:
    return (
        f"{quantity(1000 * value)} keVee"
        if result.axis == "light_mevee"
        else f"a charge of {quantity(value)}"
    )


def _lead(result: PsdEvaluation) -> list[Block]:
    lines = ["Charge comparison has tuned gates and a cut that follows the energy."]
    if any(each.pulses for each in result.channels):
        lines.append("The filter is the default. The MLP and SVM learn from kSigma labels.")
    if any("stated" in each.methods for each in result.channels):
        lines.append("The given classifier is flattered if it was trained on these events.")
    rows = [
        [
            each.channel.label if len(result.channels) > 1 else "",
            heading(method.name),
            _lowest_usable(each, method),
        ]
        for each in result.channels
        for method in each.methods.values()
    ]
    title = "Lowest usable energy: 90 % of neutrons at 1 % of gammas"
    return [
        Banner(evaluation_line(result), lines, "caution" if result.warnings else "good"),
        Bullets(result.warnings, title="Warnings", tone="caution"),
        Table(("Channel", "Method", "From"), rows, title=title, text_columns=2),
    ]


def _by_size(
    result: ChannelEvaluation, curves: Sequence[plots.Curve], label: str, title: str
) -> Plot:
    names = (heading(method.name) for method in result.methods.values())
    named = dict(zip(names, curves, strict=True))
    draw = partial(plots.draw_by_size, result=result, curves=named, label=label)
    return Plot(
        draw, "Each event is judged by classifiers that were fitted to others.", title=title
    )


def _table(
    result: ChannelEvaluation,
    cells: Callable[[MethodResult], Iterable[str]],
    title: str,
    caption: str,
) -> Table:
    scale, unit = (1000, "keVee") if result.axis == "light_mevee" else (1, "Charge")
    bins = (f"{scale * low:g}-{scale * high:g}" for low, high in pairwise(result.edges))
    rows = zip(bins, *map(cells, result.methods.values()), strict=True)
    header = unit, *(heading(method.name) for method in result.methods.values())
    filled = [row for row in rows if any(row[1:])]
    return Table(header, filled, title=title, caption=caption, wide=True)


def _share_tables(result: ChannelEvaluation, suffix: str, intervals: bool) -> list[Block]:
    def cells(leakage: float, method: MethodResult) -> list[str]:
        return [share(each, intervals) for each in method.efficiencies[leakage]]

    wrong = _table(
        result,
        lambda method: [share(each, intervals) for each in method.errors],
        f"Share called wrongly, at each method's own cut{suffix}",
        "With 95 % intervals.",
    )
    tables: list[Block] = [
        _table(
            result,
            partial(cells, leakage),
            f"Neutron efficiency at {100 * leakage:g} % gamma leakage{suffix}",
            "With 95 % intervals. Bins with too few gammas to set such a cut are left out.",
        )
        for leakage in result.methods["bands"].efficiencies
    ]
    return [*tables, wrong]


def _merit_table(result: ChannelEvaluation, suffix: str) -> Table:
    return _table(
        result,
        lambda method: ["" if math.isnan(v) else f"{v:.2f}" for v in method.figure_of_merit],
        f"Figure of merit{suffix}",
        "The distance between the particles' medians over the sum of their FWHM, across the whole "
        "bin. The MLP's and SVM's responses are far from Gaussian, so theirs say little.",
    )


def _faint_blocks(result: ChannelEvaluation) -> list[Block]:
    scope = f"Below {_size(result, result.faint_below)}"
    methods = {heading(method.name): method for method in result.methods.values()}
    rocs = {name: method.roc for name, method in methods.items()}
    confusions = {name: method.confusion for name, method in methods.items()}
    return [
        Plot(partial(plots.draw_rocs, rocs=rocs), f"{scope}.", title="ROC curves"),
        metrics_table(confusions, scope),
        confusion_table(confusions, scope),
    ]


def _pulse_blocks(result: ChannelEvaluation) -> list[Block]:
    if not (pulses := result.pulses):
        return []
    return [
        Plot(
            partial(plots.draw_mean_pulses, pulses=pulses, tail_ns=result.channel.tail_ns),
            "Bright pulses by their labels, over the total gate.",
            title="Mean pulses",
        ),
        Plot(
            partial(plots.draw_near_cut, pulses=pulses),
            "Faint pulses with odds of about three to one, by the default.",
            title="Each side of the cut",
        ),
    ]
