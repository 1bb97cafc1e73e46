"""What the posterior says of shares, rates and the shield."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.inference.counting import signal_upper_limit
from neutronid.inference.engine import density
from neutronid.inference.result import (
    ShieldLayer,
    ShieldResult,
    SourceResult,
)
from neutronid.inference.submodels.cases import SubModel
from neutronid.inference.submodels.comparison import Ranking
from neutronid.inference.submodels.search import log_sum
from neutronid.model.arrays import LINE, UNKNOWN
from neutronid.physics.shields import MATERIALS

_EXACT_DRAWS, _DRAWS, _FEWEST_DRAWS = 4096, 3000, 96
"""For each of the paper's models; for all the sub-models of a posterior, shared by their
probabilities; and for any one. They leave a 5 % quantile good to about a tenth of a sigma."""
_UNCLAIMED_DRAWS = 500
_LEAST_SHARE = 0.003
"""Sub-models with less of a posterior are not drawn from."""
_SHIELD_SHAPE_ERROR = 0.2
"""In log rate. How many scattered neutrons reach a cell depends on the shield's shape, which the
counts cannot show, so it is left out of the fit. A judgement: rates behind the stated shields of
studies/scenes.py, which are hollow and near the cells, are off by up to this much."""
KEPT_SAMPLES = 2000
"""Of the most probable sub-model, for its figures."""
MOST_VALUES = 4_000_000
"""Of predicted spectra in memory at once."""


@dataclass(frozen=True, eq=False)
class PosteriorSamples:
    """Weighted draws from one case's posterior; the weights add up to one."""

    case: SubModel
    x: Floats
    dispersion: Floats
    weights: Floats

    @cached_property
    def signal(self) -> Floats:
        """The counts from all sources, at each draw."""
        return np.asarray(self.x[:, : len(self.case.sources)].sum(axis=1))

    def share(self, family: str) -> Floats:
        """Return a source's share of the counts from sources, at each draw.

        Parameters
        ----------
        family
            One of the sub-model's.
        """
        return self.x[:, self.case.model.index(family)] / np.maximum(self.signal, 1e-300)

    def mean(self, values: Floats) -> Floats:
        """Return the posterior mean of some values.

        Parameters
        ----------
        values
            One value, or one row, for each draw.
        """
        return self.weights @ values

    def resampled(self, number: int) -> "PosteriorSamples":
        """Return equally weighted draws, by systematic resampling in a shuffled order.

        Parameters
        ----------
        number
            How many are wanted.
        """
        order = np.random.default_rng(0).permutation(len(self.weights))
        places = (np.arange(number) + 0.5) / number
        kept = order[np.searchsorted(np.cumsum(self.weights[order]), places)]
        return PosteriorSamples(
            self.case, self.x[kept], self.dispersion[kept], np.full(number, 1 / number)
        )

    @cached_property
    def emitted(self) -> Floats:
        """(draws, sources): the counts that each source would give with nominal templates."""
        sources = len(self.case.sources)
        if not len(self.case.problem.terms):
            return self.x[:, :sources]
        return np.asarray(self.x[:, :sources] / _efficiency(self)[:, :sources])

    def rate(self, family: str) -> Floats:
        """Return a source's emission rate at each draw; NaN if it cannot be known.

        Parameters
        ----------
        family
            One of the sub-model's.
        """
        at = self.case.model.index(family)
        rates = self.emitted[:, at] / (self.case.sources[at].counts_per_rate or np.nan)
        is_shielded = bool(self.case.condition.shield or self.case.space.forward.layers)
        errors = np.random.default_rng(0).standard_normal(len(rates))
        return np.asarray(rates * np.exp(is_shielded * _SHIELD_SHAPE_ERROR * errors))

    def parameter(self, name: str) -> Floats:
        """Return a nuisance parameter at each draw, in its unit; zero if the sub-model lacks it.

        Parameters
        ----------
        name
            The parameter's name, or its first words.
        """
        for k, each in enumerate(self.case.nuisances, start=len(self.case.components)):
            if each.name.startswith(name):
                return (each.tolerance or 1.0) * self.x[:, k]
        return np.zeros(len(self.weights))


Mixture: TypeAlias = list[tuple[PosteriorSamples, float]]
"""The draws of some sub-models, each with its probability."""


class Posterior:
    """Draws from a ranking's sub-models, made when they are first needed.

    Parameters
    ----------
    ranking
        The sub-models with their evidences.
    """

    def __init__(self, ranking: Ranking) -> None:
        self.ranking = ranking
        self._samples: dict[SubModel, PosteriorSamples] = {}

    def samples(self, case: SubModel, draws: float = _DRAWS) -> PosteriorSamples:
        """Return draws from one sub-model.

        Parameters
        ----------
        case
            The sub-model.
        draws
            How many are wanted, unless some have been made already.
        """
        if case not in self._samples:
            number = _EXACT_DRAWS if self.ranking.space.is_exact else max(int(draws), _FEWEST_DRAWS)
            made = self.ranking.integrals[case].sample(number)
            weights = np.exp(made.log_weight - made.log_weight.max())
            # One draw of outsize weight would set a limit alone (Ionides, JCGS 17 (2008) 295).
            weights = np.minimum(weights, weights.mean() * math.sqrt(len(weights)))
            dispersion = np.exp(made.log_dispersion)
            self._samples[case] = PosteriorSamples(
                case, made.x, dispersion, weights / weights.sum()
            )
        return self._samples[case]

    @cached_property
    def best(self) -> PosteriorSamples:
        """The draws of the leading sub-model of the most probable model."""
        model = self.ranking.models[0].sources
        return self.samples(
            next(c for c in self.ranking.log_weights if c.claimed == model), KEPT_SAMPLES
        )

    def given(self, condition: Callable[[SubModel], bool]) -> Mixture:
        """Return the posterior if a condition holds.

        Parameters
        ----------
        condition
            Says whether a sub-model meets it.
        """
        log_weights = {c: w for c, w in self.ranking.log_weights.items() if condition(c)}
        total = log_sum(log_weights.values())
        draws, least = (
            (_DRAWS, _LEAST_SHARE) if total > -3 else (_UNCLAIMED_DRAWS, 10 * _LEAST_SHARE)
        )
        shares = [(c, math.exp(w - total)) for c, w in log_weights.items()]
        main = shares[:1] + [pair for pair in shares[1:] if pair[1] > least]
        kept = sum(share for _, share in main)
        return [(self.samples(case, draws * share), share / kept) for case, share in main]

    def source(self, family: str, beside: Sequence[str], certainty: float = 1.0) -> SourceResult:
        """Return a family's probability, share and rate.

        Parameters
        ----------
        family
            Its limits and rates hold if it is present, however unlikely that is.
        beside
            The families that are claimed, and that it would be present beside.
        certainty
            The probability that there is any source, where the ranking cannot tell.
        """
        wanted = {family, *beside}
        mixture = self.given(lambda case: wanted <= set(case.claimed))
        probability = certainty * self.ranking.probability([family])
        if not mixture and beside:
            # A line is never tried beside other sources, nor are more sources than the most.
            if family == LINE or LINE in beside:
                return SourceResult(
                    name=family, probability=probability, share=probability, share_upper=0.0
                )
            mixture = self.given(lambda case: family in case.claimed)
        if not mixture:
            return SourceResult(name=family, probability=0.0, share=0.0, share_upper=0.0)
        share = sum(chance * float(each.mean(each.share(family))) for each, chance in mixture)
        least, _, most = interval(mixture, lambda each: each.share(family))
        result = SourceResult(
            name=family, probability=probability, share=probability * share, share_upper=most
        )
        low, middle, high = interval(mixture, lambda each: each.rate(family))
        if not math.isnan(high):
            result = replace(
                result,
                rate_upper_per_s=max(high, 0.0 if beside else self._counted_limit(mixture, family)),
            )
        if probability < 0.5:
            return result
        result = replace(result, share_interval=(least, most))
        if family == "fission" and self._counts_multiplicity:
            result = replace(result, members=self._members(family))
        if family == LINE:
            result = replace(result, energy_mev=interval(mixture, _line_energy_mev)[1])
        if math.isnan(high):
            return result
        return replace(result, rate_per_s=middle, rate_interval_per_s=(low, high))

    def signal(self) -> float:
        """Return the mean counts from sources."""
        mixture = self.given(lambda case: bool(case.sources))
        present = self.ranking.probability(self.ranking.space.forward.families)
        return present * sum(chance * float(each.mean(each.signal)) for each, chance in mixture)

    def emission_ratio(
        self, families: Sequence[str], other: str
    ) -> tuple[float, float, float] | None:
        """Return the `interval` of some families' emission over another's, if it can be known.

        Parameters
        ----------
        families
            They may be absent, and then emit nothing.
        other
            A family that some sub-model holds.
        """

        def emission(each: PosteriorSamples, names: Sequence[str]) -> Floats:
            own = [(s.family in names) / (s.efficiency or np.nan) for s in each.case.sources]
            return np.asarray(each.emitted @ own)

        mixture = self.given(lambda case: other in case.claimed)
        found = interval(mixture, lambda each: emission(each, families) / emission(each, [other]))
        return None if math.isnan(found[1]) else found

    def shield(self) -> ShieldResult | None:
        """Return the shield, if any named source is there; None where no shield was looked for."""
        layers, weights = self.ranking.space.forward.layers, self.ranking.log_weights
        if layers is not None:
            stated = (ShieldLayer(name, 1.0, cm, (cm, cm)) for name, cm in layers)
            return ShieldResult(float(bool(layers)), tuple(stated), is_stated=True)
        named = {case: w for case, w in weights.items() if case.claimed not in ((), (UNKNOWN,))}
        if not any(case.condition.shield for case in named):
            return None
        total = log_sum(named.values())

        def chance(cases: Iterable[SubModel]) -> float:
            return min(sum(math.exp(named[case] - total) for case in cases), 1.0)

        shielded = [case for case in named if case.condition.shield]
        # A shield that stands for all says nothing of the materials.
        known = [case for case in shielded if not case.condition.is_any_shield] or shielded
        found = []
        for name, material in MATERIALS.items():
            cases = [
                c for c in known if any(n.shield and n.name.startswith(name) for n in c.nuisances)
            ]
            if probability := chance(shielded) * chance(cases) / max(chance(known), 1e-300):
                mixture = self.given(set(cases).__contains__)
                thickness_cm = interval(mixture, partial(PosteriorSamples.parameter, name=name))
                low, middle, high = np.minimum(thickness_cm, material.thicknesses_cm[-1]).tolist()
                found.append(ShieldLayer(name, probability, middle, (low, high)))
        return ShieldResult(
            chance(shielded), tuple(sorted(found, key=lambda each: -each.probability))
        )

    @property
    def _counts_multiplicity(self) -> bool:
        """Whether nuclides can be told apart. Their spectra alone differ less than light curves."""
        space = self.ranking.space
        has_pairs = any(each.tells_nuclides for each in space.forward.companions)
        return has_pairs and len(space.members["fission"]) > 1

    def _members(self, family: str) -> dict[str, float]:
        """Return the probability of each member, if the family is there."""
        weights = {c: w for c, w in self.ranking.log_weights.items() if family in c.claimed}
        total = log_sum(weights.values())
        return {
            each.name: math.exp(log_sum(w for c, w in weights.items() if each in c.sources) - total)
            for each in self.ranking.space.members[family]
        }

    def _counted_limit(self, mixture: Mixture, family: str) -> float:
        """Turn the limit on all counts into a rate: the fit gives a faint source to background."""
        counts = signal_upper_limit(self.ranking.space.forward)
        return (
            counts
            * interval(mixture, lambda s: s.rate(family) / (s.share(family) * s.signal + 1e-300))[1]
        )


def interval(
    mixture: Mixture, value: Callable[[PosteriorSamples], Floats]
) -> tuple[float, float, float]:
    """Return the 5 % quantile of a value, its median, and its 95 % quantile.

    Parameters
    ----------
    mixture
        The posterior.
    value
        Gives the value at each draw of a sub-model.
    """
    samples = [(value(each), chance * each.weights) for each, chance in mixture]
    low, middle, high = quantiles(samples, (0.05, 0.5, 0.95))
    return low, middle, high


def _line_energy_mev(drawn: PosteriorSamples) -> Floats:
    """Turn the fitted scale of a line into its energy. Light grows faster than energy does."""
    energy_mev = drawn.case.sources[0].energy_mev or np.nan
    is_light = all(getattr(each, "is_light", True) for each in drawn.case.space.forward.layout)
    power = 1 + is_light * 0.75 / (1 + energy_mev / 6)  # The slope of published light curves.
    return np.asarray(energy_mev * np.exp(drawn.parameter(f"{LINE} energy scale") / 100 / power))


def _efficiency(drawn: PosteriorSamples) -> Floats:
    """Return each component's efficiency over its nominal one, at each draw."""
    problem = drawn.case.problem
    parts = np.array_split(drawn.x, 1 + len(drawn.x) * problem.shapes.size // MOST_VALUES)
    return np.concatenate([density.predict(problem, part)[1] for part in parts])


def quantiles(samples: Sequence[tuple[Floats, Floats]], levels: Sequence[float]) -> list[float]:
    """Return the quantiles of several sets of weighted values, taken together.

    Parameters
    ----------
    samples, levels
        Pairs of values and their weights, and the levels from 0 to 1.
    """
    values, weights = (np.concatenate(part) for part in zip(*samples, strict=True))
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order]) - weights[order] / 2
    return [float(np.interp(level * weights.sum(), cumulative, values[order])) for level in levels]
