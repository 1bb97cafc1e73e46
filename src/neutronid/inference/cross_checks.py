"""The verdict again, with the band's limits moved and with each kind of spectrum alone."""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from neutronid.core.bank import Bank
from neutronid.core.errors import NeutronidError
from neutronid.core.options.fit import FitOptions
from neutronid.core.spectra import UNITS, Measurement
from neutronid.inference.cases import Model, ModelSpace
from neutronid.inference.claims import claim
from neutronid.inference.comparison import QUICK, Ranking, rank
from neutronid.inference.result import CrossCheck, Identification
from neutronid.inference.weighing import model_space
from neutronid.model.arrays import Block, ForwardModel
from neutronid.model.fit_range import Band
from neutronid.model.forward import KIND_NAMES, build_forward, fitted_bands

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
    tried = [_limits(forward.blocks)]
    for label, settings in _shifted(forward, options):
        # A narrowed band may be empty.
        with suppress(NeutronidError):
            bands = fitted_bands(measurements, bank, settings)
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
    for kind in kinds if len(kinds) > 1 else ():
        parts = [
            replace(m, spectra=tuple(s for s in m.spectra if s.kind == kind)) for m in measurements
        ]
        with suppress(NeutronidError):
            space = model_space(build_forward(parts, bank, options), options)
            yield from _outcome(KIND_NAMES[kind], space, ranking.exponent, space.cases)


def _outcome(
    label: str, space: ModelSpace, exponent: float, models: Container[Model]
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
    """Settings with one limit of one band moved."""
    for kind in forward.kinds:
        blocks = [block for block in forward.blocks if block.kind == kind]
        low, high = max(b.edges[0] for b in blocks), min(b.edges[-1] for b in blocks)
        for factor in (1 - _BAND_SHIFT, 1 + _BAND_SHIFT):
            for label, band in (
                (f"the low limit at {low * factor:.3g} {UNITS[kind]}", (low * factor, high)),
                (f"the high limit at {high * factor:.3g} {UNITS[kind]}", (low, high * factor)),
            ):
                if (band[0] < low or band[1] > high) and any(block.is_trimmed for block in blocks):
                    continue
                if kind == "recoil":
                    yield label, replace(options, band_mevee=band)
                else:
                    yield label, replace(options, tof_band_mev=band)


def _limits(bands: Sequence[Band | Block]) -> list[list[float]]:
    return [band.edges[[0, -1]].tolist() for band in bands]
