"""Tables of how well classifiers do."""

import math
from collections.abc import Mapping
from itertools import product

from neutronid.psd.results import Confusion, Proportion
from neutronid.report.blocks import Table

_MOST_IN_HALF_A_PAGE = 3
"""The most classifiers whose columns fit in half a page; judged by eye."""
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
    """Return a name with its first letter in upper case, and the others as they are.

    Parameters
    ----------
    name
        The name of a method or a channel.
    """
    return name[:1].upper() + name[1:]


def share(proportion: Proportion, interval: bool = True) -> str:
    """Return a proportion as the text of a table cell, which is empty if it is unknown.

    Parameters
    ----------
    proportion
        The value and the ends of its interval, from 0 to 1.
    interval
        Whether the interval follows on a second line.
    """
    value, low, high = proportion
    if math.isnan(value):
        return ""
    return f"{value:.3f}" + (f"\n{low:.3f} to {high:.3f}" if interval else "")


def metrics_table(confusions: Mapping[str, Confusion], scope: str) -> Table:
    """Return the table of accuracy, precision and the like, with a column for each classifier.

    Parameters
    ----------
    confusions
        The confusion matrix of each classifier, by its name.
    scope
        The words that say which events were counted. They start the caption.
    """
    rows = [
        [title, *(share(getattr(each, field)) for each in confusions.values())]
        for title, field in _METRICS.items()
    ]
    caption = f"{scope}, with 95 % intervals. Gamma is the positive class."
    wide = len(confusions) > _MOST_IN_HALF_A_PAGE
    return Table(("", *confusions), rows, title="Metrics", caption=caption, wide=wide)


def confusion_table(confusions: Mapping[str, Confusion], scope: str) -> Table:
    """Return the table of right and wrong calls, with a column for each classifier.

    Parameters
    ----------
    confusions
        The confusion matrix of each classifier, by its name.
    scope
        The words that say which events were counted. They start the caption.
    """
    counts = [each.counts.round() for each in confusions.values()]
    rows = [
        [f"{true.capitalize()}s called {called}s", *(f"{int(c[row, column]):,}" for c in counts)]
        for (row, true), (column, called) in product(enumerate(("gamma", "neutron")), repeat=2)
    ]
    caption = f"{scope}."
    if any((each < 0).any() for each in counts):
        caption += " Wrong labels are subtracted, so a count can be negative."
    wide = len(confusions) > _MOST_IN_HALF_A_PAGE
    return Table(("", *confusions), rows, title="Confusion matrix", caption=caption, wide=wide)
