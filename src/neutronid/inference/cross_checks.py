"""The verdict again, with the band's limits moved and with each kind of spectrum alone."""

import math
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from neutronid.core.bank import Bank
from neutronid.core.errors import NeutronidError
from neutronid.core.options.fit import FitOptions
from neutronid.core.spectra import Measurement
from neutronid.inference.cases import Families, ModelSpace
from neutronid.inference.claims import claim
from neutronid.inference.comparison import QUICK, Ranking, rank
from neutronid.inference.result import CrossCheck, Identification
from neutronid.inference.weighing import model_space
from neutronid.model.arrays import ForwardModel
from neutronid.model.forward import SPECTRA, build_forward, observe
from neutronid.model.observables.base import Observable

_BAND_SHIFT = 0.1
_REACH = math.log(1e-3)
"""Models less probable than this are not tried again in a band that is nearly the same."""


def cross_checked(
    describe: Callable[[], Identification],
    ranking: Ranking,
    measurements: Sequence[Measurement],
    bank: Bank,
    options: FitOptions,
) -> Identification:
    """The result that ``describe`` gives, with the checks, which are made beside it."""
    with ThreadPoolExecutor(1) as second_core:
        described = second_core.submit(describe)
        band_checks = tuple(_band_checks(ranking, measurements, bank, options))
        kind_checks = tuple(_kind_checks(ranking, measurements, bank, options))
    result = replace(described.result(), band_checks=band_checks, kind_checks=kind_checks)
    if moved := [check.label for check in band_checks if check.present != result.present]:
        warning = f"The verdict depends on the band: it changes with {' and with '.join(moved)}."
        result = replace(result, warnings=(*result.warnings, warning))
    return result


def _band_checks(
    ranking: Ranking, measurements: Sequence[Measurement], bank: Bank, options: FitOptions
) -> Iterator[CrossCheck]:
    rivals = {case.model for case, weight in ranking.log_weights.items() if weight > _REACH}
    rivals |= {model.sources for model in ranking.models[:3]} | {()}
    forward = ranking.space.forward
    tried = [_limits(forward.layout)]
    for label, settings in _shifted(forward, options):
        # A narrowed band may be empty.
        with suppress(NeutronidError):
            bands = observe(measurements, bank, settings)[1]
            # A new warning says that the band has left what the run or the templates are good for.
            is_sound = all(set(band.warnings) <= set(forward.warnings) for band in bands)
            if not is_sound or _limits(bands) in tried:
                continue
            tried.append(_limits(bands))
            space = model_space(build_forward(measurements, bank, settings), settings)
            if space.forward.families == forward.families:
                yield from _outcome(label, space, ranking.exponent, rivals)


def _kind_checks(
    ranking: Ranking, measurements: Sequence[Measurement], bank: Bank, options: FitOptions
) -> Iterator[CrossCheck]:
    kinds = ranking.space.forward.kinds
    for kind in (kind for kind in kinds if kind in SPECTRA) if len(kinds) > 1 else ():
        parts = [
            replace(m, spectra=tuple(s for s in m.spectra if s.kind == kind)) for m in measurements
        ]
        with suppress(NeutronidError):
            space = model_space(
                build_forward(parts, bank, replace(options, observables=())), options
            )
            yield from _outcome(SPECTRA[kind].name, space, ranking.exponent, space.cases)


def _outcome(
    label: str, space: ModelSpace, exponent: float, models: Container[Families]
) -> Iterator[CrossCheck]:
    cases = [case for model in space.cases if model in models for case in space.cases[model]]
    ranking = rank(space, space.forward.counts, exponent, QUICK, cases=cases)
    if ranking.fast:
        claimed, best = claim(ranking), ranking.models[0]
        yield CrossCheck(
            label=label,
            verdict=claimed.verdict,
            present=claimed.present,
            best_model=best.sources,
            probability=best.probability,
        )


def _shifted(forward: ForwardModel, options: FitOptions) -> Iterator[tuple[str, FitOptions]]:
    """Yield settings with one limit of one fit range moved."""
    for option in forward.ranges:
        own = [each for each in forward.layout if each.range_option == option]
        low, high = max(each.edges[0] for each in own), min(each.edges[-1] for each in own)
        is_trimmed, unit = any(each.fit_range.notes for each in own), own[0].unit
        for factor in (1 - _BAND_SHIFT, 1 + _BAND_SHIFT):
            for label, limits in (
                (f"the low limit at {low * factor:.3g} {unit}", (low * factor, high)),
                (f"the high limit at {high * factor:.3g} {unit}", (low, high * factor)),
            ):
                if not (is_trimmed and (limits[0] < low or limits[1] > high)):
                    yield label, replace(options, **{option: limits})  # type: ignore[arg-type]


def _limits(observables: Iterable[Observable]) -> list[list[float]]:
    return [each.edges[[0, -1]].tolist() for each in observables]
