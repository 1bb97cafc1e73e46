"""What the posterior says of shares, rates and nuisances, and the fit that it predicts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.inference.cases import SubModel
from neutronid.inference.comparison import Ranking, log_sum
from neutronid.inference.counting import signal_upper_limit
from neutronid.inference.engine import density
from neutronid.inference.result import NuisanceResult, SourceResult, SpectrumFit

_MOST_CASES = 4
_LEAST_CASE_SHARE = 0.03
_EXACT_DRAWS, _BEST_DRAWS, _OTHER_DRAWS = 4096, 2048, 512
_KEPT_SAMPLES = 2000
_EFFICIENCY_SAMPLES = 256
_MOST_VALUES = 4_000_000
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
        return np.asarray(self.x[:, : len(self.case.sources)].sum(axis=1))

    def share(self, family: str) -> Floats:
        return self.x[:, self.case.model.index(family)] / np.maximum(self.signal, 1e-300)

    def mean(self, values: Floats) -> Floats:
        return self.weights @ values

    def resampled(self, number: int) -> "PosteriorSamples":
        """Equally weighted draws, by systematic resampling in a shuffled order."""
        order = np.random.default_rng(0).permutation(len(self.weights))
        places = (np.arange(number) + 0.5) / number
        kept = order[np.searchsorted(np.cumsum(self.weights[order]), places)]
        return PosteriorSamples(
            self.case, self.x[kept], self.dispersion[kept], np.full(number, 1 / number)
        )

    @cached_property
    def rated(self) -> tuple["PosteriorSamples", Floats]:
        """Some draws with their emission rates, by source; NaN where a rate cannot be known."""
        problem, sources = self.case.problem, self.case.sources
        per_rate = np.array([source.counts_per_rate or np.nan for source in sources])
        if not len(problem.terms):
            return self, self.x[:, : len(sources)] / per_rate
        some = self.resampled(_EFFICIENCY_SAMPLES)
        efficiency = _efficiency(some)
        return some, (some.x[:, : len(sources)] / efficiency[:, : len(sources)]) / per_rate


class Posterior:
    """Draws from a ranking's cases, made when they are first needed."""

    def __init__(self, ranking: Ranking) -> None:
        self.ranking = ranking
        self._samples: dict[SubModel, PosteriorSamples] = {}

    def samples(self, case: SubModel) -> PosteriorSamples:
        if case not in self._samples:
            draws = self.ranking.integrals[case].sample(self._draws_for(case))
            weights = np.exp(draws.log_weight - draws.log_weight.max())
            # One draw of outsize weight would set a limit alone (Ionides, JCGS 17 (2008) 295).
            weights = np.minimum(weights, weights.mean() * math.sqrt(len(weights)))
            dispersion = np.exp(draws.log_dispersion)
            self._samples[case] = PosteriorSamples(
                case, draws.x, dispersion, weights / weights.sum()
            )
        return self._samples[case]

    def _draws_for(self, case: SubModel) -> int:
        """The best case is plotted; the others give only means and limits."""
        if self.ranking.space.is_exact:
            return _EXACT_DRAWS
        return _BEST_DRAWS if case is self._best_case else _OTHER_DRAWS

    @cached_property
    def _best_case(self) -> SubModel:
        model = self.ranking.models[0].sources
        return next(case for case in self.ranking.log_weights if case.model == model)

    @property
    def best(self) -> PosteriorSamples:
        """The leading case of the most probable model."""
        return self.samples(self._best_case)

    def given(self, condition: Callable[[SubModel], bool]) -> list[tuple[PosteriorSamples, float]]:
        """The main cases that meet a condition, with their probabilities if it holds."""
        log_weights = {c: w for c, w in self.ranking.log_weights.items() if condition(c)}
        total = log_sum(log_weights.values())
        shares = [(c, math.exp(w - total)) for c, w in log_weights.items()][:_MOST_CASES]
        main = shares[:1] + [pair for pair in shares[1:] if pair[1] > _LEAST_CASE_SHARE]
        return [(self.samples(c), share / sum(s for _, s in main)) for c, share in main]

    def source(self, family: str, beside: Sequence[str], certainty: float = 1.0) -> SourceResult:
        """Limits and rates hold if it is present ``beside`` those claimed, however unlikely."""
        wanted = {family, *beside}
        mixture = self.given(lambda case: wanted <= set(case.model))
        mixture = mixture or self.given(lambda case: family in case.model)
        if not mixture:
            return SourceResult(name=family, probability=0.0, share=0.0, share_upper=0.0)
        probability = certainty * self.ranking.probability([family])
        share = sum(chance * float(drawn.mean(drawn.share(family))) for drawn, chance in mixture)
        shares = [(drawn.share(family), chance * drawn.weights) for drawn, chance in mixture]
        result = SourceResult(
            name=family,
            probability=probability,
            share=probability * share,
            share_upper=self._limit(shares),
        )
        rates = [
            (of_source[:, drawn.case.model.index(family)], chance * some.weights)
            for drawn, chance in mixture
            for some, of_source in [drawn.rated]
        ]
        if any(np.isnan(values[0]) for values, _ in rates):
            return result
        rate_upper_per_s = self._limit(rates)
        if not beside:
            # The log-uniform prior crowds towards zero, and the backgrounds take a faint source.
            some, of_source = mixture[0][0].rated
            at = some.case.model.index(family)
            per_count = np.median(of_source[:, at] / np.maximum(some.x[:, at], 1e-300))
            limit = signal_upper_limit(self.ranking.space.forward)
            rate_upper_per_s = max(rate_upper_per_s, float(per_count * limit))
        result = replace(result, rate_upper_per_s=rate_upper_per_s)
        if probability < 0.5:
            return result
        low, middle, high = quantiles(rates, (0.05, 0.5, 0.95))
        return replace(result, rate_per_s=middle, rate_interval_per_s=(low, high))

    def _limit(self, samples: Sequence[tuple[Floats, Floats]]) -> float:
        """The 95 % limit.

        The tolerant model's must hold whether or not there is a shield, and for sources that go
        unclaimed just because the templates' errors hide them. So it is the highest of its main
        cases' quantiles, taken with a margin.
        """
        if self.ranking.space.is_exact:
            return quantiles(samples, (0.95,))[0]
        return max(quantiles([of_case], (0.98,))[0] for of_case in samples)

    def signal(self) -> float:
        """The mean counts from sources."""
        mixture = self.given(lambda case: bool(case.sources))
        present = self.ranking.probability(self.ranking.space.forward.families)
        return present * sum(chance * float(drawn.mean(drawn.signal)) for drawn, chance in mixture)


def _efficiency(drawn: PosteriorSamples) -> Floats:
    """Of each component over its nominal one, at each draw."""
    problem = drawn.case.problem
    parts = np.array_split(drawn.x, 1 + len(drawn.x) * problem.shapes.size // _MOST_VALUES)
    return np.concatenate([density.predict(problem, part)[1] for part in parts])


def quantiles(samples: Sequence[tuple[Floats, Floats]], levels: Sequence[float]) -> list[float]:
    """Of several sets of values with their weights."""
    values, weights = (np.concatenate(part) for part in zip(*samples, strict=True))
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order]) - weights[order] / 2
    return [float(np.interp(level * weights.sum(), cumulative, values[order])) for level in levels]


def labelled_samples(drawn: PosteriorSamples, as_rates: bool) -> dict[str, Floats]:
    """Rates or counts, the main scale errors, and the dispersions."""
    some, case = drawn.resampled(_KEPT_SAMPLES), drawn.case
    efficiency = _efficiency(some)
    samples = {}
    for c, source in enumerate(case.sources):
        if as_rates and source.counts_per_rate:
            rates = some.x[:, c] / (efficiency[:, c] * source.counts_per_rate)
            samples[f"{source.family} (neutrons/s)"] = rates
        else:
            samples[f"{source.family} (counts)"] = some.x[:, c]
    for k, nuisance in enumerate(case.nuisances, start=len(case.components)):
        if nuisance.name == "gain" and nuisance.tolerance:
            samples["gain (%)"] = nuisance.tolerance * some.x[:, k]
    for k, kind in enumerate(case.space.forward.kinds):
        samples[f"log10 dispersion, {kind}"] = np.log10(some.dispersion[:, k])
    return samples


def fitted_nuisances(drawn: PosteriorSamples) -> tuple[NuisanceResult, ...]:
    case, results = drawn.case, []

    def add(name: str, values: Floats, tolerance: float, unit: str = "%") -> None:
        mean = float(drawn.mean(values))
        error = math.sqrt(drawn.mean((values - mean) ** 2))
        results.append(
            NuisanceResult(name=name, value=mean, error=error, tolerance=tolerance, unit=unit)
        )

    shape = []
    for k, nuisance in enumerate(case.nuisances, start=len(case.components)):
        if nuisance.tolerance:
            add(
                nuisance.name, nuisance.tolerance * drawn.x[:, k], nuisance.tolerance, nuisance.unit
            )
        if nuisance.role == "shape":
            shape.append(k)
    if shape:
        limit = 100 * max(source.dispersion_limit for source in case.sources)
        add("smooth shape error", limit * np.sqrt(np.mean(drawn.x[:, shape] ** 2, axis=1)), limit)
        for k, kind in enumerate(case.space.forward.kinds):
            add(f"scatter between {kind} bins", 100 * np.sqrt(drawn.dispersion[:, k]), limit)
    for c, background in enumerate(case.space.forward.backgrounds, start=len(case.sources)):
        add(background.name, drawn.x[:, c], background.counts_error or background.counts, "counts")
    return tuple(results)


def spectrum_fits(drawn: PosteriorSamples) -> tuple[SpectrumFit, ...]:
    """The posterior mean of each component, and the central 99 % of replicated spectra."""
    case, forward, problem = drawn.case, drawn.case.space.forward, drawn.case.problem
    some = drawn.resampled(min(_KEPT_SAMPLES, 200 + _MOST_VALUES // problem.shapes.size))
    parts = density.predict(problem, some.x)[0] * some.x[:, : len(case.components), None]
    alpha = some.dispersion[:, problem.bin_kinds] + problem.extra_dispersion
    random = np.random.default_rng(0)
    replicas = random.poisson(np.minimum(random.gamma(1 / alpha, alpha * parts.sum(axis=1)), 1e15))
    lower, upper = np.quantile(replicas, (0.005, 0.995), axis=0)
    means, names = parts.mean(axis=0), (*case.model, *(b.name for b in forward.backgrounds))
    return tuple(
        SpectrumFit(
            label=each.label,
            kind=each.kind,
            axis_label=each.axis_label,
            unit=each.unit,
            draw=each.draw,
            edges=each.edges,
            counts=forward.counts[bins],
            expected=means[:, bins].sum(axis=0),
            components={
                name: mean[bins]
                for name, mean in zip(names, means, strict=True)
                if mean[bins].any()
            },
            lower=lower[bins],
            upper=upper[bins],
        )
        for each, bins in forward.layout.items()
    )
