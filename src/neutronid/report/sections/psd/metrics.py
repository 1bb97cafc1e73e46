"""Tables of how well classifiers do."""

import math
from collections.abc import Mapping

from neutronid.psd.results import Confusion, Proportion
from neutronid.report.blocks import Table

_MOST_IN_HALF_A_PAGE = 3
_METRICS = {
    "Accuracy": "accuracy",
    "Precision": "precision",
    "Recall": "recall",
    "Specificity": "specificity",
    "F1 score": "f1",
    "Type I error": "type_one",
    "Type II error": "type_two",
}


def heading(name: str) -> str:
    return name[:1].upper() + name[1:]


def share(proportion: Proportion, interval: bool = True) -> str:
    value, low, high = proportion
    if math.isnan(value):
        return ""
    return f"{value:.3f}" + (f"\n{low:.3f} to {high:.3f}" if interval else "")


def metrics_table(confusions: Mapping[str, Confusion], scope: str) -> Table:
    return Table(
        ("", *confusions),
        [
            [title, *(share(getattr(each, field)) for each in confusions.values())]
            for title, field in _METRICS.items()
        ],
        title="Metrics",
        caption=f"{scope}, with 95 % intervals. Gamma is the positive class.",
        wide=len(confusions) > _MOST_IN_HALF_A_PAGE,
    )


def confusion_table(confusions: Mapping[str, Confusion], scope: str) -> Table:
    particles = "gamma", "neutron"
    is_net = any((each.counts.round() < 0).any() for each in confusions.values())
    return Table(
        ("", *confusions),
        [
            [
                f"{true.capitalize()}s called {called}s",
                *(f"{round(each.counts[row, column]):,}" for each in confusions.values()),
            ]
            for row, true in enumerate(particles)
            for column, called in enumerate(particles)
        ],
        title="Confusion matrix",
        caption=f"{scope}." + " Wrong labels are subtracted, so a count can be negative." * is_net,
        wide=len(confusions) > _MOST_IN_HALF_A_PAGE,
    )
