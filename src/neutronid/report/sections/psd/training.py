"""The tables and figures of trained classifiers."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

from neutronid.core.detector.classifiers import METHOD_NAMES, VARIABLES, Trained
from neutronid.psd.results import ChannelTraining, Distribution, PsdTraining, TrainedMethod
from neutronid.report.blocks import Block, Gallery, Plot, Section, Stack, Table, banner_and_warnings
from neutronid.report.figures import psd as plots
from neutronid.report.numbers import counted, percent
from neutronid.report.page import render_page
from neutronid.report.sections.psd.metrics import confusion_table, heading, metrics_table, share

_TESTED = "On the events that were kept from training"


def training_line(result: PsdTraining) -> str:
    """Return how many classifiers were trained and on which labels, in one line.

    Parameters
    ----------
    result
        The result of `psd_train`.
    """
    trained = sum(len(each.methods) for each in result.channels)
    return f"{counted(trained, 'classifier')} trained, on events labelled by {result.labelled_by}"


def training_summary(result: PsdTraining) -> list[Block]:
    """Return a training's banner and warnings, and a table of each channel's classifiers.

    Parameters
    ----------
    result
        The result of `psd_train`.
    """
    lines = [
        f"{heading(each.channel.label)}: {each.trained_events[1]:,} neutrons and "
        f"{each.trained_events[0]:,} gammas to train on; {sum(each.tested_events):,} to test on."
        for each in result.channels
    ]
    if result.labelled_by == "kSigma":
        lines.append(
            "Labels from the PSD bands (kSigma) leave out the events that are hard to tell, so "
            "these figures flatter every method; `psd evaluate` gives fair ones."
        )
    if result.labelled_by.startswith("the gamma run"):
        lines.append(
            "Whatever else differs between the two runs can be learnt in place of the particle."
        )
    lead = banner_and_warnings(training_line(result), lines, result.warnings)
    return [*lead, *map(_overview, result.channels)]


def roc_plot(training: ChannelTraining) -> Plot:
    """Return the figure of the classifiers' ROC curves on the test events.

    Parameters
    ----------
    training
        The training result of one channel.
    """
    rocs = {_name(method): method.roc for method in training.methods}
    return Plot("roc", partial(plots.draw_rocs, rocs=rocs), f"{_TESTED}.", title="ROC curves")


def training_sections(result: PsdTraining) -> list[Section]:
    """Return the sections of a training's page, channel by channel.

    Parameters
    ----------
    result
        The result of `psd_train`.
    """
    sections = []
    for each in result.channels:
        suffix = f": {each.channel.label}" if len(result.channels) > 1 else ""
        confusions = {_name(method): method.confusion for method in each.methods}
        results = [Stack([roc_plot(each), confusion_table(confusions, _TESTED)])]
        metrics = metrics_table(confusions, _TESTED)
        sections += [
            Section(f"Results{suffix}", [*results, metrics] if each.methods else []),
            *(Section(_name(method) + suffix, _method_blocks(method)) for method in each.methods),
            Section(f"Variables{suffix}", _variable_blocks(each)),
            Section(f"Bands and kSigma labels{suffix}", _band_blocks(each)),
        ]
    return sections


def training_page(result: PsdTraining) -> str:
    """Return the HTML report of a training.

    Parameters
    ----------
    result
        The result of `psd_train`.
    """
    sections = training_sections(result)
    return render_page(
        f"Classifiers of {result.name}",
        sections,
        lead=training_summary(result),
        record=result.record,
    )


def _name(method: TrainedMethod) -> str:
    return heading(METHOD_NAMES[method.classifier.method])


def _overview(training: ChannelTraining) -> Table:
    return Table(
        ("Method", "ROC area", "Accuracy", "Best cut", "S / √(S+B)", "Over-training p"),
        [
            [
                _name(method),
                f"{method.roc.area:.4f}",
                share(method.confusion.accuracy, interval=False),
                f"{method.classifier.cut:.3f}" if isinstance(method.classifier, Trained) else "",
                f"{method.roc.significance:.2f}",
                "{:.2f}, {:.2f}".format(*method.over_training),
            ]
            for method in training.methods
        ],
        title=heading(training.channel.label),
        caption=(
            "The cut maximises the significance, S / √(S+B), for 1,000 of each particle; the "
            "MLP's is in log odds. The p values, for gammas and for neutrons, compare the response "
            "in training and in the test; below 0.001 a classifier is over-trained."
        ),
        wide=True,
    )


def _gallery(name: str, distributions: Sequence[Distribution], caption: str) -> Gallery:
    draws = [(each.title, partial(plots.draw_distribution, shown=each)) for each in distributions]
    return Gallery(name, draws, caption)


def _distribution_plot(name: str, shown: Distribution, caption: str) -> Plot:
    draw = partial(plots.draw_distribution, shown=shown)
    return Plot(name, draw, caption, title=shown.title)


def _method_blocks(method: TrainedMethod) -> list[Block]:
    name = method.classifier.method
    draw = partial(plots.draw_distribution, shown=method.responses, log=True)
    caption = "Training and test agree unless it is over-trained."
    blocks: list[Block] = [Plot(f"{name} response", draw, caption, title="Response")]
    caption = "All events, by what they are called."
    blocks += [_distribution_plot(f"{name} split", each, caption) for each in method.splits]
    if method.uncertainty is not None:
        draw = partial(plots.draw_uncertainty, uncertainty=method.uncertainty)
        caption = "The median over events, from the posterior of the weights."
        blocks.append(Plot(f"{name} uncertainty", draw, caption, title="Uncertainty"))
    if method.importance is not None:
        ranked = sorted(zip(VARIABLES, *method.importance, strict=True), key=lambda row: -row[2])
        rows = [[variable, *map(percent, shares)] for variable, *shares in ranked]
        caption = (
            "Eq. 5 of arXiv:2506.13802 weighs a variable by its mean, which moves with its "
            "origin; its spread does not."
        )
        header = ("Variable", "By its mean", "By its spread")
        blocks.append(Table(header, rows, title="Importance", caption=caption))
    rows = [[t.setting, f"{t.area:.4f}", "chosen" * t.is_chosen] for t in method.trials]
    caption = "The first is kept unless another gains 0.0025, on a quarter of the training events."
    return [*blocks, Table(("Setting", "ROC area", ""), rows, title="Tuning", caption=caption)]


def _variable_blocks(training: ChannelTraining) -> list[Block]:
    correlations = [
        [
            f"{VARIABLES[first]} with {VARIABLES[second].lower()}",
            *(f"{value:+.2f}" for value in training.correlations[:, first, second]),
        ]
        for first, second in combinations(range(len(VARIABLES)), 2)
    ]
    return [
        *(_distribution_plot("variable", each, "By label.") for each in training.variables),
        Table(("", "Gammas", "Neutrons"), correlations, title="Rank correlations"),
    ]


def _band_blocks(training: ChannelTraining) -> list[Block]:
    caption = "Slices, with the gamma band and the neutron band (dashed)."
    blocks: list[Block] = [_gallery("slice_fit", training.slice_fits, caption)]
    caption = "Points are the fitted bands, and lines the cubics that kSigma uses."
    for row, title in enumerate(("Band means", "Band widths")):
        draw = partial(plots.draw_band_curves, training=training, row=row)
        blocks.append(Plot(title, draw, caption, title=title))
    caption = (
        "Events three sigmas below the neutron band are labelled as gammas, and those three "
        "above the gamma band as neutrons (dashed)."
    )
    return [*blocks, _gallery("k_sigma", training.k_sigmas, caption)]
