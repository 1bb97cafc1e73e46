"""The likelihood of a set of places, and its mode, curvature and evidence.

A flight's weight is ``f = sum over places of strength x (cone + wrong pairs)``, where a cone is
Student's t in the angle by which it misses the place. A pair's likelihood is ``f`` of its own
flight over the mean ``f`` of all that it is compared with: a conditional logit (McFadden, 1974).
It holds for any spectrum, and for any cuts on light, time and length.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import null_space

from neutronid.coincidences.direction.cones import Cones
from neutronid.core.arrays import Floats

_DEGREES_OF_FREEDOM = 4
_PEAK = 3 / 8
"""Of Student's t with those degrees. Its tails hold neutrons that also scattered unseen."""
SHAPE_PRIOR = np.array([(0.0, 0.1), (0.0, 0.3), (0.0, 0.3), (-1.0, 1.5)])
"""Mean and sigma of what all cones share: an offset of their angles in radians, as from a wrong
light curve; how far the angles are drawn towards 45 degrees; the log of a factor on their widths;
and the log of wrong pairs over right ones. All are judgements."""
_LOG_STRENGTH_SIGMA, _TURN_SIGMA = 1.5, 0.7
"""The second bounds a step of direction, in radians. A direction's prior is even on the sphere."""
_MODEL_PAIRS = 1000
"""Evidence grows as if there were never more pairs than this, since the shape of the cones is a
model. With more, its misfit could pass for a place; see ``studies/directions.py``."""
_STEP, _MOST_STEPS, _MOST_HALVINGS, _CONVERGED = 1e-3, 30, 6, 0.02
_SHARED, _OWN = len(SHAPE_PRIOR), 4


def cone_weights(cones: Cones, seen: tuple[Floats, Floats], shape: Floats) -> Floats:
    """Return how well each flight fits a place, where 1 is the mean over all directions.

    Parameters
    ----------
    cones, seen
        The cones, and what `Cones.seen_from` gives for the place.
    shape
        The values that `SHAPE_PRIOR` describes.
    """
    offset, pull, log_width, _ = shape.tolist()
    width = seen[1] * math.exp(log_width)
    miss = (cones.angle + offset - pull * (cones.angle - math.pi / 4) - seen[0]) / width
    base = 1 + miss**2 / _DEGREES_OF_FREEDOM
    return np.asarray(2 * _PEAK / (base**2 * np.sqrt(base) * width * np.sin(cones.angle)))


@dataclass(frozen=True, eq=False)
class PlacesFit:
    """Some places, and how well they explain the cones.

    Its parameters are the shape of the cones and then, for each place, two turns of its direction
    in radians, its nearness and the log of its strength.
    """

    cones: Cones
    nearness_prior: tuple[float, float]
    """Mean and sigma of the array's radius over a source's distance."""
    shape: Floats
    directions: Floats
    """Unit vectors, (places, 3)."""
    nearness: Floats
    log_strengths: Floats

    @classmethod
    def empty(cls, cones: Cones, nearness_prior: tuple[float, float]) -> "PlacesFit":
        """Return the fit with no place.

        Parameters
        ----------
        cones, nearness_prior
            As the fields of those names.
        """
        none = np.empty(0)
        return cls(cones, nearness_prior, SHAPE_PRIOR[:, 0], np.empty((0, 3)), none, none)

    def with_place(self, direction: Floats, log_strength: float) -> "PlacesFit":
        """Return it with one more place.

        Parameters
        ----------
        direction, log_strength
            Those of the place.
        """
        return replace(
            self,
            directions=np.vstack([self.directions, direction]),
            nearness=np.r_[self.nearness, self.nearness_prior[0]],
            log_strengths=np.r_[self.log_strengths, log_strength],
        )

    def without_place(self, place: int) -> "PlacesFit":
        """Return it with one place fewer.

        Parameters
        ----------
        place
            The index of that place.
        """
        return replace(
            self,
            directions=np.delete(self.directions, place, axis=0),
            nearness=np.delete(self.nearness, place),
            log_strengths=np.delete(self.log_strengths, place),
        )

    @cached_property
    def weights(self) -> Floats:
        """Each place's weight of each flight, wrong pairs included, (places, pairs, flights)."""
        return self._weights(self._seen, self.shape)

    @cached_property
    def log_likelihoods(self) -> Floats:
        """Of each pair, against flights that favour no direction."""
        total = self.weights.sum(axis=0, dtype=float)
        return np.asarray(np.log(total[:, 0] / total.mean(axis=1)))

    @property
    def support(self) -> float:
        """The log of the tempered likelihood times the prior, by which two modes are compared."""
        pulls = self._prior[0]
        return float(self._power * self.log_likelihoods.sum() - pulls @ pulls / 2)

    @property
    def log_evidence(self) -> float:
        """The log Bayes factor against no place, by Laplace's method on the tempered likelihood."""
        if not (places := len(self.directions)):
            return 0.0
        power, sigmas = self._power, self._prior[1]
        curvature = np.eye(len(sigmas)) + power * self._derivatives[1] * np.outer(sigmas, sigmas)
        occam = places * math.log(_TURN_SIGMA**2 / 2) - np.linalg.slogdet(curvature)[1] / 2
        return float(self.support + occam + math.log(math.factorial(places)))

    def covariance(self, most_pairs: float = math.inf) -> Floats:
        """Return the parameters' covariance, from counting and from their priors.

        Parameters
        ----------
        most_pairs
            The information grows as if there were never more pairs than this.
        """
        information = self._derivatives[1] / (1 + len(self.cones) / most_pairs)
        return np.linalg.inv(information + np.diag(self._prior[1] ** -2))

    @property
    def influences(self) -> Floats:
        """How far each pair moves each parameter, (pairs, parameters)."""
        return np.asarray(self._derivatives[0] @ self.covariance())

    def cones_and_wrong_pairs(self) -> Floats:
        """Return `weights` without the wrong pairs, which follow as one more row for all places."""
        wrong = np.exp(self.log_strengths + self.shape[-1], dtype=np.float32)[:, None, None]
        flat = np.full_like(self.weights[:1], wrong.sum())
        return np.vstack([(self.weights - wrong).clip(0), flat])

    def turns_of(self, place: int) -> slice:
        """Return where a place's two turns of direction stand among the parameters.

        Parameters
        ----------
        place
            Its index.
        """
        return slice(_SHARED + _OWN * place, _SHARED + _OWN * place + 2)

    def optimised(self) -> "PlacesFit":
        """Return the nearest mode of the posterior, by Fisher's scoring."""
        fit = self
        for _ in range(_MOST_STEPS):
            pulls, sigmas = fit._prior
            gradient = fit._derivatives[0].sum(axis=0) - pulls / sigmas
            step = fit.covariance() @ gradient
            if step @ gradient < _CONVERGED:
                break
            step /= max(1, np.abs(step / sigmas).max())
            tried = (fit._moved(step / 2**halvings) for halvings in range(_MOST_HALVINGS))
            better = next((each for each in tried if each._height > fit._height), None)
            if better is None:
                break
            fit = better
        return fit

    @property
    def _power(self) -> float:
        return 1 / (1 + len(self.cones) / _MODEL_PAIRS)

    @cached_property
    def _seen(self) -> list[tuple[Floats, Floats]]:
        return list(map(self.cones.seen_from, self.directions, self.nearness))

    def _weights(self, seen: list[tuple[Floats, Floats]], shape: Floats) -> Floats:
        on_cone = np.array([cone_weights(self.cones, each, shape) for each in seen])
        strengths = np.exp(self.log_strengths, dtype=np.float32)[:, None, None]
        return np.asarray(strengths * (on_cone + math.exp(shape[-1])))

    @cached_property
    def _prior(self) -> tuple[Floats, Floats]:
        """Each parameter's distance from its prior's mean in sigmas, and those sigmas."""
        mean, sigma = self.nearness_prior
        still = np.zeros(len(self.directions))
        own = np.column_stack([still, still, self.nearness - mean, self.log_strengths])
        own_sigmas = [_TURN_SIGMA, _TURN_SIGMA, sigma, _LOG_STRENGTH_SIGMA] * len(own)
        sigmas = np.r_[SHAPE_PRIOR[:, 1], own_sigmas]
        return np.r_[self.shape - SHAPE_PRIOR[:, 0], own.ravel()] / sigmas, sigmas

    @property
    def _height(self) -> float:
        return float(self.log_likelihoods.sum() - self._prior[0] @ self._prior[0] / 2)

    def _moved(self, step: Floats) -> "PlacesFit":
        own = step[_SHARED:].reshape(-1, _OWN)
        return replace(
            self,
            shape=self.shape + step[:_SHARED],
            directions=np.array(list(map(_turned, self.directions, own[:, :2]))),
            nearness=self.nearness + own[:, 2],
            log_strengths=self.log_strengths + own[:, 3],
        )

    @cached_property
    def _derivatives(self) -> tuple[Floats, Floats]:
        """Each pair's score, and Fisher's information, by finite differences of the weights."""
        total = self.weights.sum(axis=0)
        changes = [
            self._weights(self._seen, self.shape + step).sum(axis=0) - total
            for step in _STEP * np.eye(_SHARED)
        ]
        for place, direction in enumerate(self.directions):
            strength = math.exp(self.log_strengths[place])
            here = cone_weights(self.cones, self._seen[place], self.shape)
            for step in _STEP * np.eye(3):
                turned, nearness = _turned(direction, step[:2]), self.nearness[place] + step[2]
                moved = cone_weights(self.cones, self.cones.seen_from(turned, nearness), self.shape)
                changes.append(strength * (moved - here))
            changes.append(_STEP * self.weights[place])
        slopes, chances = np.array(changes) / (_STEP * total), total / total.sum(1, keepdims=True)
        slopes -= np.einsum("pnf,nf->pn", slopes, chances)[..., None]
        spread = (slopes * np.sqrt(chances)).reshape(len(slopes), -1).astype(float)
        return slopes[:, :, 0].T.astype(float), spread @ spread.T


def _turned(direction: Floats, turns: Floats) -> Floats:
    moved = direction + null_space(direction[None]) @ turns
    return np.asarray(moved / np.linalg.norm(moved))
