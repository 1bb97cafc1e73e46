"""The search for places over the whole sphere, and for other directions that fit as well."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from neutronid.coincidences.direction.fit import SHAPE_PRIOR, PlacesFit, cone_weights
from neutronid.coincidences.direction.result import GRID_DEG, GRID_STEP_DEG, unit_vector
from neutronid.core.arrays import Floats

DECISIVE = math.log(100)
"""The log Bayes factor that a place needs, and that rules out a rival direction (Jeffreys)."""
_MOST_PLACES = 3
_GRID_PAIRS = 600
"""Enough to start a fit from. A judgement of weak sources against time."""
_START_SHARES = (0.1, 0.5)
_GRID = unit_vector(*GRID_DEG).reshape(-1, 3)
_FAR_COSINE = math.cos(math.radians(30))
"""A rival direction is sought from the best point beyond this angle."""
_SHUFFLES, _SHUFFLED_PAIRS = 8, 1000


class Search:
    """The weights of some cones at every point of a coarse grid.

    Parameters
    ----------
    empty
        The fit with no place, whose cones are in random order.
    """

    def __init__(self, empty: PlacesFit) -> None:
        self._empty, cones = empty, empty.cones.select(slice(_GRID_PAIRS))
        blur = np.float32(math.radians(GRID_STEP_DEG) ** 2 / 12)
        cones = replace(cones, angle_variance=cones.angle_variance + blur)
        shape, nearness = SHAPE_PRIOR[:, 0], empty.nearness_prior[0]
        weights = (cone_weights(cones, cones.seen_from(each, nearness), shape) for each in _GRID)
        own_and_mean = np.array([(each[:, 0].copy(), each.mean(axis=1)) for each in weights])
        self._own, self._mean = own_and_mean.transpose(1, 0, 2) + math.exp(shape[-1])

    def best(self) -> PlacesFit:
        """Return the fit to which no further place can be added with decisive evidence."""
        fit = self._empty
        while len(fit.directions) < _MOST_PLACES:
            scans = {share: self.scan(fit, share) for share in _START_SHARES}
            starts = [
                fit.with_place(_GRID[scan.argmax()], _log_strength(fit, share))
                for share, scan in scans.items()
            ]
            more = max((each.optimised() for each in starts), key=lambda each: each.log_evidence)
            if not more.log_evidence > fit.log_evidence + DECISIVE:
                break
            fit = more
        return fit

    def scan(self, fit: PlacesFit, share: float) -> Floats:
        """Return the log likelihood that one more place would gain, at each point of the grid.

        Parameters
        ----------
        fit
            The places so far.
        share
            The new place's share of the strength.
        """
        own, mean = self._own, self._mean
        if not len(fit.directions):
            return np.asarray(np.log(own / mean).sum(axis=1))
        total = fit.weights[:, :_GRID_PAIRS].sum(axis=0) / math.exp(_log_strength(fit, share))
        gains = np.log1p(own / total[:, 0]) - np.log1p(mean / total.mean(axis=1))
        return np.asarray(gains.sum(axis=1))

    def scan_of(self, fit: PlacesFit, place: int) -> Floats:
        """Return the gain of one of a fit's places, if it stood at each point of the grid.

        Parameters
        ----------
        fit, place
            The fit, and the index of the place.
        """
        strengths = np.exp(fit.log_strengths)
        return self.scan(fit.without_place(place), strengths[place] / strengths.sum())

    def image(self, fit: PlacesFit) -> Floats:
        """Return the best of the places' gains on `GRID_DEG`, each scaled from 0 to 1.

        Parameters
        ----------
        fit
            The places, of which there is at least one.
        """
        scans = [self.scan_of(fit, place).clip(0) for place in range(len(fit.directions))]
        image = np.max([each / (each.max() or 1) for each in scans], axis=0)
        return np.asarray(image.reshape(GRID_DEG.shape[1:]))

    def rivals(self, fit: PlacesFit, place: int) -> list[PlacesFit]:
        """Return the fits that start with a place at its mirror image, and at its next best point.

        Parameters
        ----------
        fit, place
            The fit, and the index of the place.
        """
        direction, normal = fit.directions[place], fit.cones.principal_axes()[1][0]
        far = np.where(_GRID @ direction < _FAR_COSINE, self.scan_of(fit, place), -np.inf)
        starts = direction - 2 * (direction @ normal) * normal, _GRID[far.argmax()]
        is_moved = np.arange(len(fit.directions))[:, None] == place
        return [
            replace(fit, directions=np.where(is_moved, start, fit.directions)).optimised()
            for start in starts
        ]


def pointing_sigmas(fit: PlacesFit, rng: Generator) -> float:
    """Return by how many standard errors the fit worsens when the pairs swap their angles.

    Two neutrons of one fission may favour some cells and some order, but the angle that is
    reckoned from them has nothing to do with their flight's direction. Swapping the angles of
    equally long flights then costs nothing.

    Parameters
    ----------
    fit
        The places.
    rng
        Draws the swaps.
    """
    cones = fit.cones.select(slice(_SHUFFLED_PAIRS))
    classes = cones.length_class[:, 0]
    loss = fit.log_likelihoods[: len(cones)].copy()
    for _ in range(_SHUFFLES):
        swap = np.empty(len(cones), int)
        swap[np.argsort(classes)] = np.lexsort((rng.random(len(cones)), classes))
        swapped = replace(cones, angle=cones.angle[swap], angle_variance=cones.angle_variance[swap])
        loss -= replace(fit, cones=swapped).log_likelihoods / _SHUFFLES
    return float(loss.sum() / (np.linalg.norm(loss) or 1))


def _log_strength(fit: PlacesFit, share: float) -> float:
    others = np.exp(fit.log_strengths).sum()
    return math.log(others * share / (1 - share)) if others else 0.0
