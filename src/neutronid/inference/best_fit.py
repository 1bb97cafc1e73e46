"""What a result shows of the most probable sub-model: its draws, nuisances and spectra."""

import math

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.inference.engine import density
from neutronid.inference.posterior import KEPT_SAMPLES, MOST_VALUES, PosteriorSamples
from neutronid.inference.result import NuisanceResult, SpectrumFit


def labelled_samples(drawn: PosteriorSamples, as_rates: bool) -> dict[str, Floats]:
    """Return equally weighted draws of the strengths, main nuisances and dispersions, by label.

    Parameters
    ----------
    drawn, as_rates
        A sub-model's draws, and whether strengths are rates where they can be, or counts.
    """
    some, case = drawn.resampled(KEPT_SAMPLES), drawn.case
    samples = {}
    for c, source in enumerate(case.sources):
        if as_rates and source.counts_per_rate:
            samples[f"{source.family} (neutrons/s)"] = some.rate(source.family)
        else:
            samples[f"{source.family} (counts)"] = some.x[:, c]
    for k, nuisance in enumerate(case.nuisances, start=len(case.components)):
        if (nuisance.name == "gain" or nuisance.shield) and nuisance.tolerance:
            samples[f"{nuisance.name} ({nuisance.unit})"] = nuisance.tolerance * some.x[:, k]
    for k, kind in enumerate(case.space.forward.kinds):
        samples[f"log10 dispersion, {kind}"] = np.log10(some.dispersion[:, k])
    return samples


def fitted_nuisances(drawn: PosteriorSamples) -> tuple[NuisanceResult, ...]:
    """Return the mean and error of each nuisance parameter and background.

    Parameters
    ----------
    drawn
        A sub-model's draws.
    """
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
    """Return each component's posterior mean, and the central 99 % of replicated spectra.

    Parameters
    ----------
    drawn
        A sub-model's draws.
    """
    case, forward, problem = drawn.case, drawn.case.space.forward, drawn.case.problem
    some = drawn.resampled(min(KEPT_SAMPLES, 200 + MOST_VALUES // problem.shapes.size))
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
