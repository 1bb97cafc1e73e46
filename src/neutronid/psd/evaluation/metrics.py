"""How well a score tells neutrons from gammas.

``weights`` are (2, events): those of each event as a gamma and as a neutron. They may be negative,
to subtract a background.
"""

import numpy as np
from scipy.special import kolmogorov

from neutronid.core.arrays import Bools, Floats
from neutronid.psd.results import Confusion, Proportion, Roc

_HALF_MAXIMUM_QUANTILES = (0.1195, 0.8805)
"""Of a Gaussian."""
_BALANCED_EVENTS = 1000
"""Of each particle, as in Table 2 of arXiv:2506.13802."""
_ROC_POINTS = 200


def effective_events(weight: Floats) -> float:
    """Return Kish's effective sample size, (Σw)² / Σw².

    Parameters
    ----------
    weight
        Each event's weight, which may be negative.
    """
    return max(float(weight.sum()), 0) ** 2 / max(float(weight @ weight), 1e-300)


def proportion(is_counted: Bools, weight: Floats) -> Proportion:
    """Return a weighted share, with Wilson's score interval of 95 %.

    Parameters
    ----------
    is_counted
        Which events make up the share.
    weight
        Each event's weight, which may be negative.
    """
    total, events = float(weight.sum()), effective_events(weight)
    if total <= 0:
        return Proportion(np.nan, 0.0, 1.0)
    value = float(np.clip(weight @ is_counted / total, 0, 1))
    # A subtracted background adds noise that the binomial variance knows nothing of.
    variance = float(weight**2 @ (is_counted - value) ** 2) / total**2
    pad = 1.96**2 / events
    centre, reach = value + pad / 2, np.sqrt(1.96**2 * variance + pad**2 / 4)
    low, high = np.clip((centre + np.array([-reach, reach])) / (1 + pad), 0, 1)
    return Proportion(value, float(min(low, value)), float(max(high, value)))


def passing_curves(score: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return each distinct score in falling order, and the shares (2, scores) that reach it.

    Parameters
    ----------
    score
        Each event's score, which is higher for neutrons.
    weights
        Each event's weight as a gamma and as a neutron, in the shape (2, events).
    """
    order = np.argsort(score)[::-1]
    score, running = score[order], weights.take(order, axis=1).cumsum(axis=1)
    is_last = np.append(score[1:] < score[:-1], True)
    return score[is_last], running.compress(is_last, axis=1) / np.maximum(running[:, -1:], 1e-300)


def roc(score: Floats, weights: Floats) -> Roc:
    """Return the ROC curve, and the cut that maximises S / sqrt(S + B) for equal numbers of both.

    Parameters
    ----------
    score
        Each event's score, which is higher for neutrons.
    weights
        Each event's weight as a gamma and as a neutron, in the shape (2, events).
    """
    levels, (gammas, neutrons) = passing_curves(score, weights)
    significance = neutrons * np.sqrt(_BALANCED_EVENTS / np.maximum(neutrons + gammas, 1e-9))
    best = int(significance.argmax())
    leakage, efficiency = (np.append(0, curve) for curve in (gammas, neutrons))
    rising = np.maximum.accumulate(leakage)
    shown = np.unique(np.searchsorted(rising, np.geomspace(1e-5, 1, _ROC_POINTS), "right") - 1)
    return Roc(
        leakage=rising[shown].clip(0, 1),
        efficiency=efficiency[shown].clip(0, 1),
        area=float(np.trapezoid(efficiency, leakage)),
        cut=float(levels[best : best + 2].mean()),
        significance=float(significance[best]),
    )


def efficiency_at(leakage: float, score: Floats, weights: Floats) -> Proportion:
    """Return the share of neutrons that pass a cut set at a given gamma leakage.

    The interval allows for the error of that cut. Three gammas at least must pass it.

    Parameters
    ----------
    leakage
        The share of gammas that pass.
    score
        Each event's score, which is higher for neutrons.
    weights
        Each event's weight as a gamma and as a neutron, in the shape (2, events).
    """
    expected = leakage * effective_events(weights[0])
    if expected < 3 or weights[1].sum() <= 0:
        return Proportion(np.nan, 0.0, 1.0)
    levels, (gammas, _) = passing_curves(score, weights)
    shares = leakage * np.exp(np.array([0, -1.96, 1.96]) / np.sqrt(expected))
    rows = np.searchsorted(np.maximum.accumulate(gammas), shares, "right").clip(max=len(levels) - 1)
    found, tight, loose = (proportion(score > cut, weights[1]) for cut in levels[rows])
    below = np.hypot(found.value - found.low, found.value - tight.value)
    above = np.hypot(found.high - found.value, loose.value - found.value)
    return Proportion(found.value, max(found.value - below, 0), min(found.value + above, 1))


def figure_of_merit(score: Floats, weights: Floats) -> float:
    """Return the distance between the medians over the sum of the FWHM, taken from quantiles.

    Parameters
    ----------
    score
        Each event's score, which is higher for neutrons.
    weights
        Each event's weight as a gamma and as a neutron, in the shape (2, events).
    """
    if min(map(effective_events, weights)) < 20:
        return np.nan
    levels, curves = passing_curves(score, weights)
    shares = [0.5, *_HALF_MAXIMUM_QUANTILES]
    gamma, neutron = (np.interp(shares, np.maximum.accumulate(each), levels) for each in curves)
    return float(
        (neutron[0] - gamma[0]) / max(gamma[1] - gamma[2] + neutron[1] - neutron[2], 1e-12)
    )


def confusion(is_called_neutron: Bools, weights: Floats) -> Confusion:
    """Return the confusion matrix and its metrics.

    Gamma is the positive class, as in Table 3 of arXiv:2506.13802.

    Parameters
    ----------
    is_called_neutron
        Which events pass the cut.
    weights
        Each event's weight as a gamma and as a neutron, in the shape (2, events).
    """
    is_called_gamma = np.tile(~is_called_neutron, 2)
    is_gamma, weight = np.repeat([True, False], len(is_called_neutron)), weights.ravel()
    is_right = is_called_gamma == is_gamma

    def right_among(rows: Bools) -> Proportion:
        return proportion(is_right[rows], weight[rows])

    # F1 rises with the share of true positives among all but the true negatives.
    overlap = right_among(is_gamma | is_called_gamma)
    return Confusion(
        counts=np.column_stack([weights @ ~is_called_neutron, weights @ is_called_neutron]),
        accuracy=proportion(is_right, weight),
        precision=right_among(is_called_gamma),
        recall=right_among(is_gamma),
        specificity=right_among(~is_gamma),
        f1=Proportion(*(2 * each / (1 + each) for each in overlap)),
        type_one=proportion(is_called_gamma[~is_gamma], weight[~is_gamma]),
        type_two=proportion(~is_called_gamma[is_gamma], weight[is_gamma]),
    )


def same_distribution(score: Floats, weights: Floats) -> float:
    """Return the p value of the Kolmogorov-Smirnov test that two samples have one distribution.

    Parameters
    ----------
    score
        Each event's score, which is higher for neutrons.
    weights
        Each event's weight in the first sample and in the second, in the shape (2, events).
    """
    first, second = map(effective_events, weights)
    if not (first and second):
        return np.nan
    distance = np.abs(np.diff(passing_curves(score, weights)[1], axis=0)).max()
    return float(kolmogorov(distance * np.sqrt(first * second / (first + second))))
