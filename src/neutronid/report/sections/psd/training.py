"""What is said of trained classifiers."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

from neutronid.core.detector.classifiers import METHOD_NAMES, VARIABLES, Trained
from neutronid.psd.results import ChannelTraining, Distribution, PsdTraining, TrainedMethod
from neutronid.report.blocks import Banner, Block, Bullets, Gallery, Plot, Section, Stack, Table
from neutronid.report.figures import psd as plots
from neutronid.report.numbers import counted, percent
from neutronid.report.page import render_page
from neutronid.report.sections.psd.metrics import confusion_table, heading, metrics_table, share

_TESTED = "On the events that were kept from training"


def training_line(result: PsdTraining) -> str:
    trained = sum(len(each.methods) for each in result.channels)
    return f"{counted(trained, 'classifier')} trained, on events labelled by {result.labelled_by}"


def training_summary(result: PsdTraining) -> list[Block]:
    lines = [
        f"{heading(each.channel.label)}: {each.trained_events[1]:,} neutrons and "
        f"{each.trained_events[0]:,} gammas to train on; {sum(each.tested_events):,} to test on."
        for each in result.channels
    ]
    if result.labelled_by == "kSigma":
        lines.append(
            "kSigma labels leave out the events that are hard to tell, so these figures flatter "
            "every method; `psd evaluate` gives fair ones."
        )
    if result.labelled_by.startswith("the gamma run"):
        lines.append(
            "Whatever else differs between the two runs can be learnt in place of the particle."
        )
    return [
        Banner(training_line(result), lines, "caution" if result.warnings else "good"),
        Bullets(result.warnings, title="Warnings", tone="caution"),
        *map(_overview, result.channels),
    ]


def roc_plot(training: ChannelTraining) -> Plot:
    rocs = {_name(method): method.roc for method in training.methods}
    return Plot(partial(plots.draw_rocs, rocs=rocs), f"{_TESTED}.", title="ROC curves")


def training_page(result: PsdTraining) -> str:
    sections = []
    for each in result.channels:
        suffix = f": {each.channel.label}" if len(result.channels) > 1 else ""
        confusions = {_name(method): method.confusion for method in each.methods}
        metrics, confusion = (
            metrics_table(confusions, _TESTED),
            confusion_table(confusions, _TESTED),
        )
        sections += [
            Section(
                f"Results{suffix}",
                [Stack([roc_plot(each), confusion]), metrics] if each.methods else [],
            ),
            *(Section(_name(method) + suffix, _method_blocks(method)) for method in each.methods),
            Section(f"Variables{suffix}", _variable_blocks(each)),
            Section(f"Bands and kSigma labels{suffix}", _band_blocks(each)),
        ]
    return render_page(f"Classifiers of {result.name}", sections, lead=training_summary(result))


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


def _gallery(distributions: Sequence[Distribution], caption: str) -> Gallery:
    draw = plots.draw_distribution
    return Gallery([(d.title, partial(draw, shown=d, small=True)) for d in distributions], caption)


def _method_blocks(method: TrainedMethod) -> list[Block]:
    draw = plots.draw_distribution
    blocks: list[Block] = [
        Plot(
            partial(draw, shown=method.responses, log=True),
            "Training and test agree unless it is over-trained.",
            title="Response",
        ),
        *(
            Plot(
                partial(draw, shown=each), "All events, by what they are called.", title=each.title
            )
            for each in method.splits
        ),
    ]
    if method.uncertainty is not None:
        caption = "The median over events, from the posterior of the weights."
        blocks.append(
            Plot(
                partial(plots.draw_uncertainty, uncertainty=method.uncertainty),
                caption,
                title="Uncertainty",
            )
        )
    if method.importance is not None:
        ranked = sorted(zip(VARIABLES, *method.importance, strict=True), key=lambda row: -row[2])
        blocks.append(
            Table(
                ("Variable", "By its mean", "By its spread"),
                [[name, *map(percent, shares)] for name, *shares in ranked],
                title="Importance",
                caption=(
                    "Eq. 5 of arXiv:2506.13802 weighs a variable by its mean, which moves with its "
                    "origin; its spread does not."
                ),
            )
        )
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
        *(
            Plot(partial(plots.draw_distribution, shown=each), "By label.", title=each.title)
            for each in training.variables
        ),
        Table(("", "Gammas", "Neutrons"), correlations, title="Rank correlations"),
    ]


def _band_blocks(training: ChannelTraining) -> list[Block]:
    caption = "Points are the fitted bands, and lines the cubics that kSigma uses."
    return [
        _gallery(training.slice_fits, "Slices, with the gamma band and the neutron band (dashed)."),
        *(
            Plot(partial(plots.draw_band_curves, training=training, row=row), caption, title=title)
            for row, title in enumerate(("Band means", "Band widths"))
        ),
        _gallery(
            training.k_sigmas,
            "Events three sigmas below the neutron band are labelled as gammas, and those three "
            "above the gamma band as neutrons (dashed).",
        ),
    ]
