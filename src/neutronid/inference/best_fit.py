"""What a result shows of the most probable sub-model: its draws, nuisances and spectra."""

import math

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.inference.engine import density
from neutronid.inference.goodness import goodness_of_fit
from neutronid.inference.posterior import KEPT_SAMPLES, MOST_VALUES, PosteriorSamples
from neutronid.inference.result import CompanionFit, NuisanceResult, SpectrumFit

_COMPANION_DRAWS = 200
"""Enough for a mean that is good to a tenth of its error."""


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
    for c, each in enumerate(case.space.forward.backgrounds, start=len(case.sources)):
        if not each.is_unrelated:
            add(each.name, drawn.x[:, c], each.counts_error or each.counts, "counts")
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
    parts = parts[:, :, : problem.neutron_bins]
    alpha = some.dispersion[:, problem.bin_kinds] + problem.extra_dispersion[: problem.neutron_bins]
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
            goodness=goodness_of_fit(
                forward.counts[bins],
                parts[:, :, bins].sum(axis=1),
                problem.extra_dispersion[bins],
                some.dispersion[:, problem.bin_kinds[bins]].mean(axis=0),
            ),
        )
        for each, bins in forward.layout.items()
    )


def companion_fits(drawn: PosteriorSamples) -> tuple[CompanionFit, ...]:
    """Return what each companion measured, beside what the sources would give.

    Parameters
    ----------
    drawn
        A sub-model's draws.
    """
    case, forward = drawn.case, drawn.case.space.forward
    if not forward.companions:
        return ()
    some, sources = drawn.resampled(_COMPANION_DRAWS), len(case.sources)
    amplitudes = some.x[:, : len(case.components), None]
    # What is expected must not rest on the parameters that let a contradicted bin take any value.
    x = some.x.copy()
    x[:, len(case.components) :] *= [not each.doubted for each in case.nuisances]
    draws = density.predict(case.problem, x)[0] * amplitudes
    parts = draws.mean(axis=0)
    emitted = some.emitted.mean(axis=0)
    fits = []
    for each, bins in forward.companions.items():
        own = {name: part[bins] for name, part in zip(case.model, parts[:sources], strict=True)}
        own |= {"unrelated": parts[sources:, bins].sum(axis=0)} if each.unrelated.any() else {}
        at = forward.layout[each.neutrons]
        neutrons = {
            s.name: n * s.shape[at].sum() for s, n in zip(case.sources, emitted, strict=True)
        }
        unit, per_count = each.display_unit(neutrons)
        fits.append(
            CompanionFit(
                label=each.neutrons.label,
                kind=each.kind,
                name=each.name,
                bins=each.labels,
                unit=unit,
                measured=per_count * (each.counts - each.known_counts),
                error=per_count * np.sqrt(np.maximum(each.counts, 1) + each.known_variance),
                components={name: per_count * part for name, part in own.items()},
                nominal=per_count * (emitted @ case.problem.shapes[:sources, bins]),
                detail=each.detail,
                goodness=goodness_of_fit(
                    each.counts,
                    draws[:, :, bins].sum(axis=1) + each.known_counts,
                    case.problem.extra_dispersion[bins],
                ),
            )
        )
    return tuple(fits)
