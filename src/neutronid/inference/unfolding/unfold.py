"""From measurements and a response to the spectrum, its totals, and what must be said of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import cast

import numpy as np
from numpy.random import Generator

from neutronid.core.arrays import Floats
from neutronid.core.bank import Bank
from neutronid.core.binning import centres
from neutronid.core.errors import FitError, InputError, MissingFactError, NeutronidError
from neutronid.core.options.fit import FitOptions
from neutronid.core.spectra import Measurement, SpectrumKind
from neutronid.inference.counting import signal_upper_limit
from neutronid.inference.result import Identification, SpectrumFit
from neutronid.inference.unfolding import wording
from neutronid.inference.unfolding.posterior import SpectrumPosterior
from neutronid.inference.unfolding.response import DetectorResponse, in_fine_groups
from neutronid.inference.unfolding.result import Interval, Unfolding, regrouped, with_interval
from neutronid.model.arrays import GAMMAS, ForwardModel
from neutronid.model.forward import SPECTRA, observe, range_flag
from neutronid.model.observables.spectrum import SpectrumObservable
from neutronid.model.sources import stated_tolerances
from neutronid.physics.dose import USV_PER_H_IN_PSV_PER_S, dose_psv_cm2
from neutronid.physics.shields import COARSE_EDGES_MEV, GROUP_EDGES_MEV

_DRAWS, _SCALES_A_DRAW = 100, 6
"""The limits of an interval then repeat to about a tenth of its half-width."""
_WELL_SEEN, _BARELY_SEEN = 0.3, 0.03
"""Shares of the highest efficiency. The first sets the threshold, and the second the lowest that
may be asked for. Below the first, 10 % in light changes the efficiency by more than half."""
_SURE = 0.95
_EDGES_MEV = np.r_[0:5:0.25, 5:20.1:0.5]
"""Of the reported groups, which are about as wide as a liquid cell resolves."""


def unfolding_of(verdict: Identification) -> Unfolding | None:
    """Return the spectrum that goes with a verdict, if it has neutrons and a known response.

    Parameters
    ----------
    verdict
        The result of `identify`.
    """
    if verdict.bank is None or verdict.verdict == "no_neutrons":
        return None
    try:
        result = unfold_measurements(verdict.measurements, verdict.bank, verdict.options)
    except NeutronidError:
        return None  # The verdict stands without it, as for a bank of measured templates.
    if any(GAMMAS in fit.components for fit in verdict.fits):
        return replace(result, doubts=(wording.MAY_BE_GAMMAS, *result.doubts))
    return result


def unfold_measurements(
    measurements: Sequence[Measurement],
    bank: Bank,
    options: FitOptions,
    above_mev: float | None = None,
    kind: SpectrumKind | None = None,
) -> Unfolding:
    """Find the one neutron spectrum that gave these measurements.

    Parameters
    ----------
    measurements, bank
        The spectra of one field, and templates that hold the response.
    options
        Of these, the fit ranges and the tolerances apply.
    above_mev
        The threshold, if not the lowest energy that is well seen.
    kind
        The kind of spectrum to use, if not pulse heights wherever there are any.
    """
    response = response_of(measurements, bank, options, kind)
    first, random = response.observables[0], np.random.default_rng(0)
    edges_mev, warnings = _reported_edges(response, above_mev)
    posterior = SpectrumPosterior(response)
    has_neutrons = posterior.neutron_probability >= _SURE
    draws, counts = (
        posterior.draws(_DRAWS, random) if has_neutrons else (_at_limit(posterior), None)
    )
    draws = response.on_other_scales(np.repeat(draws, _SCALES_A_DRAW, axis=0), random)
    draws *= np.exp(response.efficiency_error * random.standard_normal((len(draws), 1)))
    samples = np.vstack([posterior.neutrons * has_neutrons, draws]) / (first.live_time_s or 1)

    fine = np.unique(GROUP_EDGES_MEV.clip(*edges_mev[[0, -1]]))
    above, energies_mev = regrouped(samples, fine), centres(fine)
    fluence = above.sum(axis=1)
    is_absolute = bool(first.live_time_s) and response.template.normalisation == "per_fluence"
    mean = _summary((above @ energies_mev + 1e-300 * fine[0]) / (fluence + 1e-300), has_neutrons)
    rate = _summary(fluence, is_absolute)
    dose = _summary(above @ dose_psv_cm2(energies_mev) * USV_PER_H_IN_PSV_PER_S, is_absolute)
    result = Unfolding(
        name=" + ".join(measurement.name for measurement in measurements),
        sentence="",
        has_neutrons=has_neutrons,
        threshold_mev=float(edges_mev[0]),
        resolved_mev=round(min(response.resolved_mev, float(edges_mev[-1])), 1),
        mean_energy_mev=mean[0],
        mean_energy_interval_mev=mean[1],
        fluence_rate_per_cm2_s=rate[0],
        fluence_rate_interval_per_cm2_s=rate[1],
        dose_rate_usv_per_h=dose[0],
        dose_rate_interval_usv_per_h=dose[1],
        edges_mev=edges_mev,
        samples=samples,
        fits=tuple(_fits(posterior, counts, random)),
    )
    doubts = [*wording.warnings(result, posterior), *warnings]
    warnings = [w for m in measurements for spectrum in m.spectra for w in spectrum.warnings]
    warnings += [w for each in response.observables for w in each.warnings]
    return replace(
        result,
        sentence=wording.sentence(result),
        warnings=tuple(dict.fromkeys([*doubts, *warnings])),
        doubts=tuple(doubts),
        notes=tuple(dict.fromkeys([*wording.notes(result, response), *bank.notes])),
    )


def response_of(
    measurements: Sequence[Measurement], bank: Bank, options: FitOptions, kind: SpectrumKind | None
) -> DetectorResponse:
    """Return the response for one kind of spectrum, since a tagged one is of other neutrons.

    Parameters
    ----------
    measurements, bank, options, kind
        As for `unfold_measurements`.
    """
    measured = {spectrum.kind for each in measurements for spectrum in each.spectra}
    if not measured:
        raise MissingFactError("unfolding needs an energy scale: give --calibration NUCLIDE=PATH")
    if kind and kind not in measured:
        raise InputError(f"there is no {SPECTRA[kind].name} spectrum to unfold; leave out --kind")
    usable = [t for t in bank.templates if t.response and t.kind in ({kind} - {None} or measured)]
    if not usable:
        lack = ", which this bank does not hold" * bool(bank.templates)
        raise MissingFactError(
            f"unfolding needs the detector's response{lack}: give --scintillator NAME, or your own "
            "matrix with --response FILE"
        )
    kind = min(template.kind for template in usable)
    usable = [template for template in usable if template.kind == kind]
    cosmic = [template for template in bank.templates if template.is_background]
    # Only the fit ranges are passed on, so that no other evidence joins the spectra.
    ranges = FitOptions(band_mevee=options.band_mevee, tof_band_mev=options.tof_band_mev)
    observables = observe(measurements, Bank(templates=(*usable, *cosmic)), ranges)[1]
    spectra = cast(list[SpectrumObservable], [each for each in observables if each.kind == kind])
    return DetectorResponse(spectra, usable[0], stated_tolerances(usable[0], options))


def _reported_edges(
    response: DetectorResponse, above_mev: float | None
) -> tuple[Floats, list[str]]:
    """Return the groups from the threshold to the response's end, and any warning about it."""
    efficiency, flag = response.efficiency_cm2, range_flag(response.observables[0])
    if not efficiency.any():
        raise FitError(f"no neutron gives counts in the fit range; check {flag}")
    usual, lowest = (
        math.ceil(10 * COARSE_EDGES_MEV[np.argmax(efficiency > share * efficiency.max())] - 1e-6)
        / 10
        for share in (_WELL_SEEN, _BARELY_SEEN)
    )
    low, warnings = usual if above_mev is None else max(above_mev, lowest), []
    if above_mev is not None and above_mev < usual:
        warnings.append(wording.low_threshold(above_mev, lowest, usual))
    high = float(COARSE_EDGES_MEV[np.flatnonzero(efficiency)[-1] + 1])
    if low >= high:
        raise InputError(f"--above-mev must be below {high:g}, where the response ends")
    inner = _EDGES_MEV[(low + 0.1 < _EDGES_MEV) & (high - 0.1 > _EDGES_MEV)]
    return np.r_[low, inner, high], warnings


def _at_limit(posterior: SpectrumPosterior) -> Floats:
    """Return spectra whose counts are at their upper limit, from soft to as hard as D-T."""
    observables = posterior.response.observables
    known = [part.known for each in observables for part in each.backgrounds().values()]
    counted = ForwardModel(
        layout={each: slice(None) for each in observables},
        counts=posterior.counts,
        extra_dispersion=0 * posterior.counts,
        sources=(),
        known_backgrounds=tuple(filter(None, known)),
    )
    falls_mev = np.geomspace(1, 20, _DRAWS)[:, None]
    spectra = np.diff(COARSE_EDGES_MEV) * np.exp(-centres(COARSE_EDGES_MEV) / falls_mev)
    counts = spectra @ posterior.response.matrix.sum(axis=1, keepdims=True)
    return in_fine_groups(spectra * signal_upper_limit(counted) / counts)


def _summary(samples: Floats, is_known: bool) -> tuple[float | None, Interval | None]:
    value, lower, upper = map(float, with_interval(samples))
    return (value, (lower, upper)) if is_known else (None, None)


def _fits(
    posterior: SpectrumPosterior, drawn_counts: Floats | None, random: Generator
) -> Iterator[SpectrumFit]:
    """Yield the spectrum folded again, with the central 99 % of the counts that it would give."""
    observables, dispersion = posterior.response.observables, posterior.scatter**2
    expected = posterior.expected
    shapes = np.reshape([each.shape for each in posterior.backgrounds], (-1, len(expected)))
    background = posterior.background_counts @ shapes
    means = random.gamma(1 / dispersion, dispersion * expected, (2000, len(expected)))
    lower, upper = np.quantile(random.poisson(means), (0.005, 0.995), axis=0)
    ends = list(accumulate((len(each.counts) for each in observables), initial=0))
    for each, bins in zip(observables, map(slice, ends, ends[1:]), strict=True):
        yield SpectrumFit(
            label=each.label,
            kind=each.kind,
            axis_label=each.axis_label,
            unit=each.unit,
            edges=each.edges,
            counts=each.counts,
            expected=expected[bins],
            components={"neutrons": (expected - background)[bins], "background": background[bins]},
            lower=lower[bins],
            upper=upper[bins],
            goodness=None if drawn_counts is None else posterior.goodness(drawn_counts, bins),
        )
