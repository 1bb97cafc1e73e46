"""Probabilities rest on counts of events, so rates and densities are turned back into those."""

from collections.abc import Mapping

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.errors import MissingFactError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.columns import Column, conversion_for, our_name

_FORMS = ("counts", "counts_per_s", "counts_per_mevee")
_FEWEST_BINS = 12
"""Fewer filled bins give too rough a median of their scatter. The value is a judgement."""
_FEWEST_VALUES = 20
"""So many different counts share a divisor by chance once in a million."""
_MOST_SCALE = 20.0
"""Rebinning and corrections change the variance of counts by less than this."""
# The sum of the squares of (1, 3, 3, 1), and the median of chi-square with one degree of freedom.
_THIRD_DIFFERENCE_VARIANCE, _MEDIAN_CHI_SQUARE = 20.0, 0.455


def form_of_counts(columns: Mapping[str, Column], options: ReadOptions) -> str | None:
    """Return our name for the column that fills the bins: the one asked for, or else the best.

    Parameters
    ----------
    columns
        The table's columns, by our names.
    options
        What the user said about how to read it.
    """
    asked = [our_name(given)[0] for given in options.columns]
    return next((name for name in (*asked, *_FORMS) if name in _FORMS and name in columns), None)


def as_events(form: str, values: Floats, edges: Floats, live_time_s: float | None) -> Floats:
    """Return counts of events from counts, rates or densities.

    Parameters
    ----------
    form
        ``counts``, ``counts_per_s`` or ``counts_per_mevee``.
    values
        One value a bin.
    edges
        The bin edges, in MeVee or MeV.
    live_time_s
        The live time, which a rate needs.
    """
    if form == "counts":
        return values
    if form == "counts_per_mevee":
        counts: Floats = values * np.diff(edges)
    elif live_time_s:
        counts = values * live_time_s
    else:
        raise MissingFactError(
            "holds counts per second, which need their live time: give --live-time-s "
            "(--background-live-time-s for a background), or put '# live_time_s: ...' at its top"
        )
    whole = np.rint(counts)
    return whole if np.allclose(counts, whole, rtol=5e-3, atol=0.05) else counts


def doubt_of_scale(counts: Floats, options: ReadOptions) -> str | None:
    """Return why these are not counts of events; None if they are, or the user says so.

    Parameters
    ----------
    counts
        One value a bin.
    options
        What the user said about how to read it.
    """
    stated = conversion_for("counts", options)
    sign = None if stated and stated.scale == 1 else _sign_of_scaling(counts)
    return sign and (
        f"does not hold counts of events: {sign}. Name a rate with --column counts_per_s=COLUMN "
        "and a density with --column counts_per_mevee=COLUMN, or undo another scaling with "
        "--convert counts=FACTOR; a FACTOR of 1 takes the values as they are"
    )


def _sign_of_scaling(counts: Floats) -> str | None:
    if np.allclose(counts, np.rint(counts), rtol=0, atol=1e-6):
        values = np.unique(np.rint(np.minimum(counts, 2.0**62)).astype(np.int64))
        divisor = np.gcd.reduce(values) if len(values) > _FEWEST_VALUES else 1
        return f"all its values are multiples of {divisor}" if divisor > 1 else None
    if counts.max() < 1:
        return "all its values are below 1"
    # Third differences take out the spectrum's own shape, and leave a variance equal to the mean.
    level = (counts[1:-2] + counts[2:-1]) / 2
    filled = level > 0
    if np.count_nonzero(filled) < _FEWEST_BINS:
        return None
    squares = np.diff(counts, 3)[filled] ** 2 / (_THIRD_DIFFERENCE_VARIANCE * level[filled])
    scale = np.median(squares) / _MEDIAN_CHI_SQUARE
    if 1 / _MOST_SCALE < scale < _MOST_SCALE:
        return None
    return f"its values are not whole, and scatter {'less' if scale < 1 else 'more'} than counts"
