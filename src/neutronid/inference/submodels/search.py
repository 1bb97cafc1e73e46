"""Finds the sub-models that carry the posterior, of far too many to try them all."""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.progress import Progress
from neutronid.inference.engine.evidence import Integral
from neutronid.inference.submodels.cases import ModelSpace, Sources, SubModel
from neutronid.inference.submodels.conditions import Condition
from neutronid.model.arrays import GAMMAS, LINE, UNKNOWN

_OUT_OF_REACH = 11.0
"""No other sound state of the set-up makes up this much log evidence on the most forgiving one, and
then reaches a probability that matters (studies/evidence_accuracy.py)."""
_SEARCH_DEPTH, _SEARCH_WIDTH = 3.0, 3
"""Sources are added to the sets within this log probability of the best, and to no more than this
many of each size. The best two single sources are always built on."""
_EACH_SHIELD_FROM = math.log(0.02)
"""Below this probability, a sub-model's typical shield stands for the others."""
_STAND_IN_ERROR = 5.0
"""By how much a shield's log evidence may exceed that of its stand-in where there are companions,
as concrete's does beside polyethylene's. A judgement from studies/scenes.py."""


def log_sum(values: Iterable[float]) -> float:
    """Return the log of a sum, which is minus infinity for no terms.

    Parameters
    ----------
    values
        The logs of the terms.
    """
    return float(np.logaddexp.reduce(list(values), initial=-np.inf))


class Search:
    """Laplace's estimates of the sub-models that matter.

    Sets of sources grow and shrink from the best so far, each in a forgiving state. Those within
    reach are then tried in every state, and the likely ones behind every shield.

    Parameters
    ----------
    space, counts
        The models, and the counts in their bins.
    exponent
        lambda in the model prior.
    progress
        Told of the work done.
    """

    def __init__(
        self, space: ModelSpace, counts: Floats, exponent: float, progress: Progress
    ) -> None:
        self._space, self._counts, self._progress = space, counts, progress
        self._log_priors = dict(zip(space.models, space.log_priors(exponent).tolist(), strict=True))
        self.integrals: dict[SubModel, Integral] = {}
        self._states: dict[Sources, dict[Condition, SubModel]] = {}

    def run(self, sets: Iterable[Sources]) -> None:
        """Fill `integrals`.

        Parameters
        ----------
        sets
            The sets of sources to start from.
        """
        for sources in sets:
            self._scout(sources, None)
        for scout in list(self.integrals) if self._space.forward.companions else ():
            # Another metal, or a companion in doubt, can make up any amount of evidence.
            alike = (
                case
                for state, case in self._states[scout.sources].items()
                if state.is_forgiving and bool(state.shield) == bool(scout.condition.shield)
            )
            self._try(alike, scout)
        self._grow()
        # A fault can make up any amount of evidence, so each single source is tried with one.
        for sources, best in self._best_of_each().items():
            if len(sources) == 1 and GAMMAS not in best.model:
                self._try(
                    [c for c in self._states[sources].values() if c.condition.faulty][-1:], best
                )
        for sources, best in self._best_of_each(-_OUT_OF_REACH).items():
            states = self._states[sources].values()
            self._try(
                (c for c in states if c.condition.is_forgiving or c.condition.is_distorted), best
            )
        for case, log_weight in self.log_weights().items():
            if log_weight > -_OUT_OF_REACH and not case.condition.doubted:
                states = self._states[case.sources].values()
                self._try((c for c in states if c.condition.shield == case.condition.shield), case)
        self._try_each_shield()

    def compute(self, case: SubModel, near: SubModel | None, depth: float = 0) -> None:
        """Put one sub-model in `integrals`.

        Parameters
        ----------
        case, near
            The sub-model, and a like one whose mode is the first guess.
        depth
            As for `Integral`.
        """
        start = _start_from(case, near, self.integrals[near]) if near else None
        self.integrals[case] = Integral(case.problem, self._counts, depth, start)

    def log_weights(self) -> dict[SubModel, float]:
        """Return the log posterior probability of each sub-model so far, the highest first."""
        raw = {
            case: integral.log_evidence + case.log_chance + self._log_priors[case.model]
            for case, integral in self.integrals.items()
        }
        total = log_sum(raw.values())
        return {case: raw[case] - total for case in sorted(raw, key=raw.__getitem__, reverse=True)}

    def _best_of_each(self, least: float = -math.inf) -> dict[Sources, SubModel]:
        best: dict[Sources, SubModel] = {}
        for case, log_weight in self.log_weights().items():
            if log_weight >= least:
                best.setdefault(case.sources, case)
        return best

    def _try(self, cases: Iterable[SubModel], near: SubModel) -> None:
        for case in cases:
            if case not in self.integrals:
                self.compute(case, near)

    def _try_each_shield(self) -> None:
        weights = self.log_weights()
        likely = {case.sources for case, w in weights.items() if w > _EACH_SHIELD_FROM}
        for case, log_weight in weights.items():
            state = case.condition
            if self._space.forward.companions and case.sources in likely and state.is_forgiving:
                log_weight += _STAND_IN_ERROR * (not state.doubted)
            if state.is_any_shield and log_weight > _EACH_SHIELD_FROM:
                self._try(self._space.each_shield(case), case)
                del self.integrals[case]

    def _grow(self) -> None:
        grown: list[Sources] = []
        while True:
            weights = self.log_weights()
            ranked = list(self._best_of_each().values())
            mixable = [c for c in ranked if c.sources and c.model[0] not in (LINE, UNKNOWN)]
            # Gamma spectra imitate a mixture, and must not crowd out the sources that make it.
            named = [case for case in mixable if GAMMAS not in case.model] or mixable
            leading = mixable[:1] + named[:1]
            likely = [c for c in named if weights[c] > weights[named[0]] - _SEARCH_DEPTH]
            sizes = Counter(map(len, grown))
            waiting = [
                case
                for case in (*leading, *[c for c in named if len(c.sources) == 1][:2], *likely)
                if case.sources not in grown
                and (case in leading or sizes[len(case.sources)] < _SEARCH_WIDTH)
            ]
            if not waiting:
                return
            grown.append(waiting[0].sources)
            for sources in self._space.neighbours(waiting[0].sources):
                self._scout(sources, waiting[0])

    def _scout(self, sources: Sources, near: SubModel | None) -> None:
        """Try a set in the state of a like one, or else in the first."""
        if sources not in self._states:
            self._progress("Evidence", len(self._states), len(self._states) + 20)
            states = self._states[sources] = {
                c.condition: c for c in self._space.sub_models(sources)
            }
            first = next(iter(states.values()))
            self.compute(states.get(near.condition, first) if near else first, near)


def _start_from(case: SubModel, near: SubModel, known: Integral) -> tuple[Floats, Floats]:
    """Return a first guess at a sub-model's parameters and log dispersions."""
    x, log_dispersion = known.mode
    counts = dict(zip(near.components, x.tolist(), strict=False))
    total = sum(counts[source] for source in near.sources) + 1
    is_same = case.sources == near.sources
    if not is_same:
        kept = sum(counts.get(source, 0.0) for source in case.sources) + 1e-9
        counts |= {
            s: counts.get(s, 0.0) / kept * 0.8 * total + 0.2 * total / len(case.sources)
            for s in case.sources
        }
    nuisances = np.where(np.arange(len(case.space.nuisances)) < case.space.borders[0], 0.5, 0.0)
    nuisances[near.places] = x[len(near.components) :]
    start = np.append([counts[each] for each in case.components], nuisances[case.places])
    return start, log_dispersion + (case is not near) + (not is_same)
