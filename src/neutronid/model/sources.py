"""Candidates as the sources of a fit, in its bins and on one scale."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.bank import Template, Tolerances
from neutronid.core.options.fit import FitOptions
from neutronid.model import unknown
from neutronid.model.arrays import LINE, Source
from neutronid.model.companions import Companions
from neutronid.model.folding import ENERGIES_MEV
from neutronid.model.models import model_of
from neutronid.model.nuisances.surroundings import log_transmission
from neutronid.model.observables.base import Candidate, Observable
from neutronid.physics.shields import COARSE_EDGES_MEV

_TAIL_SHARE, _BEYOND_SHARE = 0.03, 0.005
"""A range that holds less of a source's counts than the first sees only its tail, as with Am-Li
above 0.2 MeVee. With more than the second above it, it misses the end point."""
_LEAST_SHAPE_ERROR = 3e-4
"""Keeps the prior on the dispersion proper for a template that states no error."""


def sources_of(
    candidates: Sequence[Candidate], companions: Companions, options: FitOptions
) -> tuple[dict[Candidate, Source], list[Observable]]:
    """Return each candidate in the bins of the fit, and the observables of unknown exposure.

    Parameters
    ----------
    candidates, companions, options
        Those of the fit.
    """
    spectra = list(companions.spectra)
    passing = {
        c: [np.exp(log_transmission(c, each, companions.layers)) for each in spectra]
        for c in candidates
    }
    expected = {
        c: [np.asarray(o.expected(c), float) * part for o, part in zip(spectra, parts, strict=True)]
        for c, parts in passing.items()
    }
    loose, sources = _tie_exposures(expected, spectra), {}
    for c, counts in expected.items():
        total = sum(map(np.sum, counts))
        bare = [each / part / total for each, part in zip(counts, passing[c], strict=True)]
        sources[c] = companions.named(_source(c, counts, spectra, options, not loose), c, bare)
    return sources, loose


def _tie_exposures(
    expected: Mapping[Candidate, list[Floats]], observables: Sequence[Observable]
) -> list[Observable]:
    """Scale to their counts the observables whose exposure is unknown beside the first's."""
    first, loose = observables[0], []
    for index, other in enumerate(observables[1:], start=1):
        is_timed = other.run is first.run or bool(other.live_time_s and first.live_time_s)
        is_comparable = other.kind == first.kind or all(
            other.scale(each) == first.scale(each) != "shape" for each in expected
        )
        if is_comparable and is_timed:
            continue
        loose.append(other)
        wanted = (1 + other.counts.sum()) / (1 + first.counts.sum())
        ratios = [(c[index].sum() + 1e-300) / (c[0].sum() + 1e-300) for c in expected.values()]
        for counts, ratio in zip(expected.values(), ratios, strict=True):
            counts[index] = counts[index] * wanted / (np.median(ratios) if is_comparable else ratio)
    return loose


def _source(
    candidate: Candidate,
    expected: Sequence[Floats],
    observables: Sequence[Observable],
    options: FitOptions,
    is_tied: bool,
) -> Source:
    counts, model = np.concatenate(expected), model_of(options)
    is_absolute = all(o.live_time_s and o.scale(candidate) == "per_emitted" for o in observables)
    coverages = [each.coverage(candidate) for each in observables]
    moves = model.nuisances or not model.is_exact
    return Source(
        name=candidate.name,
        family=candidate.family,
        shape=counts / counts.sum(),
        response=np.concatenate([o.response(candidate) for o in observables]) if moves else None,
        counts_per_rate=float(counts.sum()) if is_tied and is_absolute else None,
        efficiency=None if "shape" in {o.scale(candidate) for o in observables} else counts.sum(),
        energy_mev=_mean_energy_mev(candidate) if candidate.family == LINE else None,
        commonness=model.rarity.get(candidate.family, 1.0)
        * (unknown.LINE_PRIOR_FACTOR if candidate.family == LINE else 1.0),
        # A line is known by its edge, and without that it is only a flat spectrum.
        tail_only=all(inside < _TAIL_SHARE for inside, _ in coverages)
        or (candidate.family == LINE and all(above > _TAIL_SHARE * i for i, above in coverages)),
        outruns_range=all(above > _BEYOND_SHARE * inside for inside, above in coverages),
        dispersion_limit=max(
            tolerances_of(candidate, o.kind, options).shape[1] for o in observables
        ),
    )


def tolerances_of(candidate: Candidate, kind: str, options: FitOptions) -> Tolerances:
    """Return those of the template of this kind, or else of the first, under the options.

    Parameters
    ----------
    candidate, kind, options
        The candidate, the kind of observable, and the options of the fit.
    """
    template = candidate.templates.get(kind) or next(iter(candidate.templates.values()))
    return stated_tolerances(template, options)


def stated_tolerances(template: Template, options: FitOptions) -> Tolerances:
    """Return a template's tolerances, with those that the user stated in their place.

    Parameters
    ----------
    template, options
        The template, and the options of the fit.
    """
    least, most = sorted(max(size, _LEAST_SHAPE_ERROR) for size in template.tolerances.shape)
    tolerances = replace(template.tolerances, shape=(least, most))
    if options.gain_tolerance is not None:
        tolerances = replace(tolerances, gain=options.gain_tolerance)
    if options.shape_tolerance is not None:
        size = options.shape_tolerance
        # The light curve and the spread within a family are errors of shape too.
        narrowing = min(size / tolerances.shape[1], 1.0)
        tolerances = replace(
            tolerances,
            shape=(size / 3, size),
            light_curve=narrowing * tolerances.light_curve,
            source_energy=narrowing * tolerances.source_energy,
        )
    return tolerances


def _mean_energy_mev(candidate: Candidate) -> float:
    neutrons = next(iter(candidate.templates.values())).neutrons
    assert neutrons
    return float(np.average(ENERGIES_MEV, weights=neutrons.regrouped(COARSE_EDGES_MEV)))
