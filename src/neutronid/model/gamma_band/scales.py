"""The energy scales that a run's own Compton edges allow.

Edges are first found wherever they lie, with no list of lines. Each gain is then weighed by how
well it puts them on common lines, and by their shapes: a harder line has a flatter top, a sharper
fall and a peak of double escape. A single edge may still leave several gains open.
"""

from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
from scipy.special import logsumexp, softmax

from neutronid.core.arrays import Floats
from neutronid.model.gamma_band.band import GammaBand
from neutronid.model.gamma_band.edges import positive_fit
from neutronid.model.gamma_band.lines import known_shapes
from neutronid.model.gamma_band.response import ENERGIES_MEV, WIDTHS, edges_of

TOLERATED = 0.08
"""A log gain within this is left as it is. The templates allow for it, and an edge is no better a
guide: the light of electrons is not quite linear, and labs place an edge in different ways."""


def _normal(x: Floats, sigma: Floats | float) -> Floats:
    """Return the normal density; importing scipy.stats would cost more than a verdict does."""
    return np.asarray(np.exp(-0.5 * (x / sigma) ** 2) / (np.sqrt(2 * np.pi) * sigma))


_LOG_GAINS = np.arange(np.log(0.35), np.log(2.8), 0.005)
_GAIN_PRIOR = (
    0.9 * _normal(_LOG_GAINS, 0.04) + 0.07 * _normal(_LOG_GAINS, 0.2) + 0.03 / np.ptp(_LOG_GAINS)
)
"""A sound calibration, a drift, or a change of voltage or range. The shares are judgements."""
_CHANCES = {
    0.511: 0.2, 0.6: 0.05, 0.662: 0.15, 0.847: 0.05, 0.935: 0.03, 1.173: 0.03, 1.275: 0.15,
    1.332: 0.03, 1.461: 0.3, 1.764: 0.03, 2.223: 0.4, 2.615: 0.2, 4.439: 0.5, 4.945: 0.1,
    6.129: 0.03, 7.5: 0.03,
}  # fmt: skip
"""That a run with neutrons shows the edge of each line, by its energy in MeV. Judgements."""
_CARBON_CAPTURE_MEV, _HYDROGEN_CAPTURE_MEV = 4.945, 2.223
"""A plastic moderator gives both, and the second far more often, so the first is never alone."""
_ANCHORS_MEV = {1.461, 2.223, 2.615, 4.439}
"""The lines of neutrons and of rooms. A rival scale must rest on one: the others come from sources
that lie about, which may as well be ones that are not listed."""
_UNLISTED = (0.9, 0.1), (0.09, 1.0), (0.01, 4.0)
"""The chance of a run with no unlisted source, with a simple one and with one as rich as Eu-152,
and its edges for each e-fold of light. Judgements."""
_HARDEST_DECAY_MEVEE, _HARD_SHARE = 2.7, 0.1
"""Above this light only reactions give edges, so unlisted ones are rarer by this factor."""
_EDGE_ERROR, _OFFSET_ERROR_MEVEE = 0.01, 0.015
"""Of an edge's place: relative, from the cell's size and the gammas' scatter, and from the
calibration's offset. Judgements."""
_LEAST_SIGMAS, _MOST_EDGES = 4.0, 6
"""Noise gives an edge of this significance in about one band of 500."""
_LEAST_APART = 0.12
"""In log light. An edge closer than this to a plainer one only mends that one's shape."""
_SHAPE_GAINS = 1.2 ** np.arange(-6, 7)
"""The gains at which shapes are compared. They change little from one to the next."""
_MOST_FROM_SHAPES = 10.0
"""In log evidence, for an edge that stands alone. No more is trusted, for the cell may not be of
the size that is assumed."""
_MOST_FOR_AN_ANCHOR = 2.0
"""In log evidence: what a better fit may add to a rival for each anchor after its first. With one,
an unlisted source can fit as well. A judgement, checked by studies/gamma_edges.py."""
_CONTINUUM_SPREAD = 0.5
"""The prior sigma of each shape of the continuum, over the most that the counts allow."""
_LEAST_PROBABILITY = 1e-5
"""Of a rival that is kept. The neutrons could not make up for less."""


@dataclass(frozen=True, kw_only=True)
class Scale:
    """One gain that the edges allow."""

    gain: float
    """The spectrum's light over the true light."""
    error: float
    probability: float
    """From the gamma band and the prior alone."""
    lines_mev: tuple[float, ...]
    """The lines whose edges are seen, on this scale."""


def possible_scales(band: GammaBand) -> list[Scale]:
    """Return the stated scale and then its rivals, or nothing if the band shows no edge.

    Parameters
    ----------
    band
        The gamma band of a run.
    """
    places, errors, log_shapes = _found_edges(band)
    if not len(places):
        return []
    lines_mev = np.array(list(_CHANCES))
    true = places - _LOG_GAINS[:, None]
    errors = np.sqrt(errors**2 + _EDGE_ERROR**2 + (_OFFSET_ERROR_MEVEE / np.exp(places)) ** 2)
    # The density of edges at each one that was found, (gains, edges, lines).
    listed = _normal(true[..., None] - np.log(edges_of(lines_mev)), errors[:, None])
    best_match = _normal(np.zeros_like(errors), errors)[:, None]
    hydrogen = listed[..., lines_mev == _HYDROGEN_CAPTURE_MEV] / best_match
    listed[..., lines_mev == _CARBON_CAPTURE_MEV] *= hydrogen.max(axis=1, keepdims=True)
    listed *= list(_CHANCES.values())
    rarity = np.where(true > np.log(_HARDEST_DECAY_MEVEE), _HARD_SHARE, 1.0)
    likelihood = sum(
        chance * (listed.sum(axis=2) + density * rarity).prod(axis=1)
        for chance, density in _UNLISTED
    )
    likelihood *= np.exp(np.interp(_LOG_GAINS, np.log(_SHAPE_GAINS), log_shapes))
    posterior = _GAIN_PRIOR * likelihood / (_GAIN_PRIOR @ likelihood)

    def scale(weights: Floats) -> Scale:
        peak = int(weights.argmax())
        is_matched = listed[peak].max(axis=1) > _UNLISTED[0][1]
        mean = np.average(_LOG_GAINS, weights=weights)
        spread = np.sqrt(np.average((_LOG_GAINS - mean) ** 2, weights=weights))
        return Scale(
            gain=float(np.exp(mean)),
            error=float(np.exp(mean) * spread),
            probability=float(weights.sum()),
            lines_mev=tuple(np.unique(lines_mev[listed[peak].argmax(axis=1)[is_matched]]).tolist()),
        )

    # Each peak is a scale.
    slopes = np.diff(posterior)
    dips = np.flatnonzero((slopes[:-1] < 0) & (slopes[1:] >= 0)) + 1
    stated, rivals = np.zeros(len(posterior)), []
    for start, stop in pairwise([0, *dips, len(posterior)]):
        weights = np.pad(posterior[start:stop], (start, len(posterior) - stop))
        if abs(_LOG_GAINS[weights.argmax()]) <= TOLERATED:
            stated += weights
        elif weights.sum() > _LEAST_PROBABILITY:
            rivals.append(scale(weights))
    rivals = [each for each in rivals if _ANCHORS_MEV.intersection(each.lines_mev)]
    stated = stated if stated.any() else posterior * (np.abs(_LOG_GAINS) <= TOLERATED)
    return _by_known_shapes(band, [scale(stated), *rivals])


def _by_known_shapes(band: GammaBand, scales: list[Scale]) -> list[Scale]:
    """Weigh each rival by how the known lines and series fit on it, beside the stated scale.

    The edges of a series can fall on other lines by chance, but their heights then betray it.
    """
    whitener = band.whitener(band.level)
    counts, continuum = whitener @ (band.counts - band.failed_neutrons), whitener @ band.continuum

    def misfit(scale: Scale) -> float:
        return min(
            positive_fit(np.c_[whitener @ known_shapes(band, gain, width), continuum], counts)[1]
            for gain in scale.gain + scale.error * np.array([-1, 0, 1])
            for width in range(0, len(WIDTHS), 2)
        )

    misfits = np.array([misfit(each) for each in scales]) if scales[1:] else np.zeros(1)
    anchors = np.array([len(_ANCHORS_MEV.intersection(each.lines_mev)) for each in scales])
    most = _MOST_FOR_AN_ANCHOR * (anchors - 1).clip(0)
    log_factors = ((misfits[0] - misfits) / 2).clip(-_MOST_FROM_SHAPES, most)
    weights = np.exp(log_factors) * [each.probability for each in scales]
    stated, *rivals = (
        replace(each, probability=float(weight / weights.sum()))
        for each, weight in zip(scales, weights, strict=True)
    )
    return [stated, *sorted(rivals, key=lambda rival: -rival.probability)]


def _found_edges(band: GammaBand) -> tuple[Floats, Floats, Floats]:
    """Return the plain edges' log light and its error, and how well each gain's shapes fit."""
    low, high = np.log(band.edges[[0, -1]])
    whitener = band.whitener(band.level)
    smooth = whitener @ band.continuum * band.most(band.continuum) * _CONTINUUM_SPREAD
    variances, axes = np.linalg.eigh(smooth @ smooth.T)
    whitener = (axes / np.sqrt(1 + variances.clip(0))).T @ whitener
    counts = whitener @ (band.counts - band.failed_neutrons)

    def lines(gain: float, width: int) -> tuple[Floats, Floats]:
        places = np.log(gain * edges_of(ENERGIES_MEV))
        # Lines just outside the range are fitted too, but their places are not known well.
        is_tried = (places > low - 0.1) & (places < high + 0.2)
        shapes = band.response.matrix(band.edges / gain, width)[:, is_tried]
        return places[is_tried], whitener @ shapes

    trials = list(product(_SHAPE_GAINS, range(len(WIDTHS))))
    gained = [_plainest(lines(*trial)[1], counts)[1] for trial in trials]
    log_fits = np.reshape(gained, (-1, len(WIDTHS))) / 2 + band.log_width_prior
    places, shapes = lines(*trials[int(log_fits.argmax())])
    chosen, _ = _plainest(shapes, counts)
    found: list[tuple[float, float]] = []
    for own in chosen:
        if any(abs(places[own] - place) < _LEAST_APART for place, _ in found):
            continue
        others = [other for other in chosen if abs(places[other] - places[own]) >= _LEAST_APART]
        is_near = np.abs(places - places[own]) < _LEAST_APART
        weights = softmax(_sigmas(shapes, counts, others)[is_near].clip(0) ** 2 / 2)
        mean = float(weights @ places[is_near])
        found.append((mean, float(np.sqrt(weights @ (places[is_near] - mean) ** 2))))
    inside = [(place, error) for place, error in found if low + 0.15 < place < high - 0.08]
    means, errors = np.reshape(inside, (-1, 2)).T
    log_shapes = logsumexp(log_fits - log_fits.max(), axis=1)
    # Among several edges each may be a blend of lines, which can take the shape of any other.
    trusted = _MOST_FROM_SHAPES / max(len(found), 1) ** 2
    return means, errors, (log_shapes - log_shapes.max()).clip(-trusted)


def _plainest(shapes: Floats, counts: Floats) -> tuple[list[int], float]:
    """Return the lines that stand out, taken one by one, and the chi-square that they gain."""
    chosen: list[int] = []
    gained = 0.0
    while len(chosen) < _MOST_EDGES:
        sigmas = _sigmas(shapes, counts, chosen)
        if sigmas.max() < _LEAST_SIGMAS:
            break
        chosen.append(int(sigmas.argmax()))
        gained += sigmas.max() ** 2 - _LEAST_SIGMAS**2
    return chosen, gained


def _sigmas(shapes: Floats, counts: Floats, others: list[int]) -> Floats:
    """Return the significance of each shape, when some are already in the fit."""
    basis = np.linalg.qr(shapes[:, others])[0]
    left = shapes - basis @ (basis.T @ shapes)
    return np.asarray(counts @ left / (np.linalg.norm(left, axis=0) + 1e-9))
