"""The energy scale, checked against a run's own Compton edges and corrected where it is wrong.

The gamma band gives the scales that are possible. Where several remain, the neutrons are fitted on
each, in the same bins, and the sources that they suggest must also explain the gamma lines.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar, cast

import numpy as np
from scipy.special import softmax

from neutronid.core.bank import Bank
from neutronid.core.errors import NeutronidError
from neutronid.core.options.fit import FitOptions
from neutronid.core.spectra import Measurement, Spectrum
from neutronid.inference.claims import CLAIM_PROBABILITY
from neutronid.inference.cross_checks import without_companions
from neutronid.inference.result import EnergyScale, Identification
from neutronid.inference.submodels.cases import Families
from neutronid.inference.submodels.comparison import QUICK, Ranking
from neutronid.inference.submodels.search import log_sum
from neutronid.inference.unfolding.result import Unfolding
from neutronid.inference.weighing import compute_evidences
from neutronid.model.arrays import UNKNOWN
from neutronid.model.fit_range import FitRange
from neutronid.model.forward import build_forward, observe
from neutronid.model.gamma_band.band import cells_of, gamma_band
from neutronid.model.gamma_band.scales import Scale, possible_scales
from neutronid.model.models import model_of
from neutronid.model.observables.recoil import Recoil
from neutronid.reduction.spectrum.trimming import (
    FEWEST_BINS,
    RECOIL_BIN_MEVEE,
    edges_inside,
    merged_edges,
    merged_spectrum,
)

Result = TypeVar("Result", Identification, Unfolding)

_MOST_FROM_NEUTRONS = 9.0
"""In log evidence: the most that neutrons add to a scale. On a wrong scale the free spectrum still
fits, and the names beat that by 5 to 13 in the measured runs and the scenes."""
_MOST_FROM_COMPANIONS = 6.0
"""The same for gamma lines and pairs, as the fitted sources predict them. This is a judgement."""
_FAR_APART = 0.45
"""In log gain. Closer scales are less well told apart, for the templates' tolerances span them."""
_MOST_SCALES = 4
"""That the neutrons are fitted on. Each takes about as long as half a verdict."""
_RELATIVE_BIN = 0.06
"""Of the bins in which scales are compared: a little wider than those of a fit."""
_LEAST_RIVAL = 0.02
"""A scale that is less probable than this is not followed up."""
_LEAST_TO_STAY = 0.15
"""The stated scale is kept while it is this probable: a wrong correction does more harm than a
missed one, which the rivals' warning covers. This is a judgement."""
_SHARED_WITH_BANK = 0.8
"""The chance that measured templates are on the same wrong scale as a run. This is a judgement."""


@dataclass(frozen=True, eq=False)
class ScaleCheck:
    """Measurements on their most probable energy scales, and what is known of those scales."""

    measurements: tuple[Measurement, ...]
    scales: tuple[EnergyScale, ...] = ()
    """One for each run whose gamma band has an edge that could be placed."""
    warnings: tuple[str, ...] = ()
    rival_models: Mapping[Families, float] = field(default_factory=dict)
    """The probability of each model together with a scale other than the one taken."""

    @property
    def scale(self) -> EnergyScale | None:
        """That of the run which is farthest off."""
        return max(self.scales, key=lambda each: abs(math.log(each.factor)), default=None)

    def hedged(self, ranking: Ranking) -> Ranking:
        """Return a ranking whose models' probabilities allow for the scales that are still open.

        Parameters
        ----------
        ranking
            The fit of `measurements`.
        """
        if not (rivals := self.rival_models):
            return ranking
        log_left = math.log(max(1 - sum(rivals.values()), _LEAST_RIVAL))
        log_own: dict[Families, float] = {}
        for case, log_weight in ranking.log_weights.items():
            log_own[case.claimed] = np.logaddexp(log_own.get(case.claimed, -math.inf), log_weight)
        log_changes = {
            model: float(np.logaddexp(log_left, math.log(rivals[model]) - own))
            for model, own in log_own.items()
            if rivals.get(model) and own > -math.inf
        }
        changes = {
            case: ranking.changes.get(case, 0.0) + log_changes.get(case.claimed, log_left)
            for case in ranking.log_weights
        }
        return replace(ranking, changes=changes)

    def stated_in(self, result: Result) -> Result:
        """Return a result that says what was found of its energy scale.

        Parameters
        ----------
        result
            The verdict or the unfolding of `measurements`.
        """
        scale, sentence, notes = self.scale, result.sentence, result.notes
        if scale and scale.corrected:
            sentence += (
                f" The energy scale read {_factor(scale)} the true light, and was corrected."
            )
        elif scale and not self.warnings:
            notes += (
                f"By {_edges(scale)}, the energy scale reads {_factor(scale)} the true light.",
            )
        warnings = (*self.warnings, *result.warnings)
        return replace(
            result, energy_scale=scale, sentence=sentence, notes=notes, warnings=warnings
        )


def check_energy_scale(
    measurements: Sequence[Measurement], bank: Bank | None = None, options: FitOptions | None = None
) -> ScaleCheck:
    """Check each run's energy scale against its Compton edges, and correct it if it is wrong.

    A scale that is off by less than 8 % is left as it is, and so is every scale under the paper's
    model or where the options ignore the gamma band.

    Parameters
    ----------
    measurements
        The runs. Their recoil spectra and those of their backgrounds are corrected.
    bank
        The candidates, by which the neutrons help to choose. Without one, the gammas choose alone.
    options
        How the neutrons are fitted.
    """
    options = options or FitOptions()
    if model_of(options).is_exact or "gamma" in options.ignore:
        return ScaleCheck(tuple(measurements))
    checks = [_checked(each, bank, options) for each in measurements]
    return ScaleCheck(
        tuple(each.measurements[0] for each in checks),
        tuple(scale for each in checks for scale in each.scales),
        tuple(
            f"{run.name}: " * (len(checks) > 1) + text
            for run, each in zip(measurements, checks, strict=True)
            for text in each.warnings
        ),
        # Runs of one scene must agree, so any run on a sure scale settles the sources.
        min((each.rival_models for each in checks), key=lambda r: sum(r.values()), default={}),
    )


def rescaled(run: Measurement, factor: float) -> Measurement:
    """Return a run whose light, and its background's, is divided by a factor.

    Parameters
    ----------
    run
        Its time-of-flight spectra are left as they are.
    factor
        The light that it reads, over the true light.
    """

    def corrected(spectrum: Spectrum) -> Spectrum:
        if spectrum.kind != "recoil":
            return spectrum
        band, resolution = spectrum.usable_band, spectrum.resolution
        return replace(
            spectrum,
            edges=spectrum.edges / factor,
            usable_band=band and (band[0] / factor, band[1] / factor),
            # The voltage leaves the statistics of the light alone, but not the noise beside it.
            resolution=resolution
            and resolution.model_copy(update={"gamma": resolution.gamma / factor}),
        )

    spectra, background = (tuple(map(corrected, each)) for each in (run.spectra, run.background))
    return replace(run, spectra=spectra, background=background)


@dataclass(frozen=True, eq=False)
class _Reading:
    """One way to read a run: its true scale, and the factor that its light is divided by."""

    scale: Scale
    factor: float
    log_weight: float
    ranking: Ranking | None = None


def _checked(run: Measurement, bank: Bank | None, options: FitOptions) -> ScaleCheck:
    cells = next(filter(None, map(cells_of, bank.templates if bank else ())), ())
    band = next(filter(None, (gamma_band(each, cells) for each in run.spectra)), None)
    if not (scales := possible_scales(band) if band else []):
        return ScaleCheck((run,))
    readings = _by_gammas(scales, bank)
    if bank is not None:
        readings = _by_neutrons(run, readings, bank, options)
    weights = softmax([each.log_weight for each in readings]).tolist()
    as_stated = np.multiply(weights, [each.factor == 1 for each in readings])
    chosen = int(np.argmax(as_stated if as_stated.sum() >= _LEAST_TO_STAY else weights))
    best = readings[chosen]
    others = [
        (each, weight)
        for each, weight in zip(readings, weights, strict=True)
        if each.factor != best.factor and weight >= _LEAST_RIVAL
    ]
    scale = EnergyScale(
        run=run.name,
        factor=best.scale.gain,
        error=best.scale.error,
        lines_mev=best.scale.lines_mev,
        corrected=best.factor != 1,
        probability=weights[chosen],
    )
    rival_models = defaultdict[Families, float](float)
    for each, weight in others:
        for model in each.ranking.models if each.ranking else ():
            rival_models[model.sources] += weight * model.probability
    return ScaleCheck(
        (rescaled(run, best.factor) if scale.corrected else run,),
        (scale,) * bool(scale.lines_mev),
        tuple(_warnings(scale, best.scale is scales[0], others)),
        rival_models,
    )


def _by_gammas(scales: Sequence[Scale], bank: Bank | None) -> list[_Reading]:
    """Return the readings that the gammas allow, the most probable first."""
    stated, *rivals = scales
    is_measured = bank is not None and any(t.origin != "physics" for t in bank.templates)
    shared = _SHARED_WITH_BANK * is_measured
    priors = [(stated, 1.0, 1.0), *((each, each.gain, 1 - shared) for each in rivals)]
    priors += [(each, 1.0, shared) for each in rivals if is_measured]
    readings = [
        _Reading(scale, factor, math.log(scale.probability * chance + 1e-300))
        for scale, factor, chance in priors
    ]
    return sorted(readings, key=lambda each: -each.log_weight)


def _by_neutrons(
    run: Measurement, readings: list[_Reading], bank: Bank, options: FitOptions
) -> list[_Reading]:
    """Add the evidence of the neutrons, where it might change the choice."""
    # A stated scale that leads is put to the neutrons only if they could overturn it.
    to_overturn = math.log((1 / _LEAST_TO_STAY - 1) / _LEAST_RIVAL) * (readings[0].factor == 1)
    if len(_open_factors(readings, _MOST_FROM_NEUTRONS - to_overturn)) == 1:
        return readings
    factors = _open_factors(readings, _MOST_FROM_NEUTRONS)
    evidences = _log_evidences(run, list(dict.fromkeys([1.0, *factors])), bank, options)
    if len(evidences) < 2:
        return readings
    best = max(evidences.values())
    # However badly the stated scale fits, the source may be one that no fit here can follow.
    evidences[1.0] = max(evidences[1.0], best - _MOST_FROM_NEUTRONS)
    readings = [
        replace(each, log_weight=each.log_weight + evidences[each.factor] - best)
        for each in readings
        if each.factor in evidences
    ]
    readings.sort(key=lambda each: -each.log_weight)
    factors = _open_factors(readings, _MOST_FROM_COMPANIONS / 2)
    if len(factors) == 1:
        return readings
    rankings = {factor: _ranking(rescaled(run, factor), bank, options) for factor in factors}
    added = {factor: _from_companions(ranking) for factor, ranking in rankings.items()}
    return [
        _Reading(
            each.scale, each.factor, each.log_weight + added[each.factor], rankings[each.factor]
        )
        for each in readings
        if each.factor in rankings
    ]


def _open_factors(readings: Sequence[_Reading], reach: float) -> list[float]:
    """Return the leading factors that so much more log evidence would make worth following up."""
    best = readings[0]
    least = best.log_weight + math.log(_LEAST_RIVAL)
    factors = dict.fromkeys(
        each.factor
        for each in readings
        for apart in [math.log(each.factor / best.factor) / _FAR_APART]
        if each.log_weight + reach * min(apart**2, 1) > least
    )
    return list(factors)[:_MOST_SCALES]


def _log_evidences(
    run: Measurement, factors: Sequence[float], bank: Bank, options: FitOptions
) -> dict[float, float]:
    """Return ln Z of the same recoil counts under each factor, or nothing without neutrons."""
    options = replace(options, ignore=("gamma", "coincidences"), observables=())
    run = replace(run, spectra=tuple(each for each in run.spectra if each.kind == "recoil"))
    ranges: dict[float, FitRange] = {}
    for factor in factors:
        # On some scales the templates do not reach the counts, or there are no templates.
        with suppress(NeutronidError):
            recoil = observe([rescaled(run, factor)], bank, options)[1][0]
            ranges[factor] = cast(Recoil, recoil).fit_range
    if 1.0 not in ranges:
        return {}
    lows, highs = np.transpose([factor * each.edges[[0, -1]] for factor, each in ranges.items()])
    spectrum = ranges[1.0].spectrum
    cuts = edges_inside(spectrum.edges, (lows.max(), highs.min()))
    if len(cuts) <= FEWEST_BINS:
        return {}
    # Wide enough that the fit joins no more of them on any scale.
    cuts = merged_edges(spectrum.edges, cuts, 1.2 * RECOIL_BIN_MEVEE * max(ranges), _RELATIVE_BIN)
    run, evidences = replace(run, spectra=(merged_spectrum(spectrum, cuts),)), {}
    for factor in ranges:
        low, high = (spectrum.edges[cuts[[0, -1]]] / factor).tolist()
        ranking = _ranking(rescaled(run, factor), bank, replace(options, band_mevee=(low, high)))
        if factor == 1 and ranking.probability(ranking.space.forward.families) < CLAIM_PROBABILITY:
            return {}
        evidences[factor] = log_sum(each.log_evidence + each.log_prior for each in ranking.models)
    return evidences


def _from_companions(ranking: Ranking) -> float:
    """Return how much better the fitted sources predict lines and pairs than an unknown one."""
    if not ranking.space.forward.companions:
        return 0.0
    alone, together = (
        each.probability([UNKNOWN]) + 1e-300 for each in (without_companions(ranking), ranking)
    )
    return float(np.clip(math.log(alone / together), -_MOST_FROM_COMPANIONS, _MOST_FROM_COMPANIONS))


def _ranking(run: Measurement, bank: Bank, options: FitOptions) -> Ranking:
    return compute_evidences(build_forward([run], bank, options), options, QUICK)


def _warnings(
    scale: EnergyScale, is_stated: bool, others: Sequence[tuple[_Reading, float]]
) -> list[str]:
    warnings = []
    if not is_stated:
        done = (
            "The light was divided by that"
            if scale.corrected
            else "It was left, since the measured templates seem to be on the same scale"
        )
        warnings.append(
            f"By {_edges(scale)}, the energy scale reads {_factor(scale)} the true light. {done}. "
            "Check the voltage and the calibration; --ignore gamma takes the scale as it is stated."
        )
    if others := [(each, weight) for each, weight in others if weight > 1 - CLAIM_PROBABILITY]:
        listed = " or ".join(
            f"{'be right' if each.factor == 1 else f'read {each.factor:.2f} times the true light'} "
            f"({100 * weight:.0f} %)"
            for each, weight in others
        )
        warnings.append(
            f"The gamma band leaves the energy scale open: it may also {listed}. "
            "Calibrate at the run's voltage, and give --ignore gamma if the scale is sure."
        )
    return warnings


def _factor(scale: EnergyScale) -> str:
    return f"{scale.factor:.2f} ± {max(scale.error, 0.01):.2f} times"


def _edges(scale: EnergyScale) -> str:
    lines = " and ".join(f"{mev:.2f}" for mev in scale.lines_mev)
    return f"the Compton edge{'s' * (len(scale.lines_mev) > 1)} of {lines} MeV"
