"""What an unfolding says in words."""

from collections.abc import Iterator

import numpy as np

from neutronid.inference.unfolding.posterior import SpectrumPosterior
from neutronid.inference.unfolding.response import DetectorResponse
from neutronid.inference.unfolding.result import Unfolding
from neutronid.model.forward import range_flag
from neutronid.physics.dose import dose_psv_cm2
from neutronid.physics.sources import NEUTRON_SOURCES

MAY_BE_GAMMAS = (
    "The verdict's best fit holds gammas. This spectrum takes every count for a neutron, so it is "
    "right only if the gammas were removed."
)
_NOTICEABLE_SHARE = 0.03
"""Less than this share of the counts or the fluence moves no total by as much as its interval."""
_FAR_MORE = 10
"""Times its prediction. A background's prior allows that in under 1 % of runs."""
_BEYOND_SHARE, _STRAY_COUNTS = 0.005, 10
"""Pile-up and cosmic neutrons seldom put more than both above the response; a judgement."""
_FINE_EDGES_MEV = np.arange(0, 20.01, 0.05)


def sentence(result: Unfolding) -> str:
    """Return the result in plain words, with what it leaves out.

    Parameters
    ----------
    result
        The unfolding.
    """
    above, limit = f"{result.threshold_mev:g} MeV", result.dose_rate_interval_usv_per_h
    unseen = f"Neutrons below {above} are not included"
    if not result.has_neutrons:
        under = f" Their dose rate is under {_rounded(limit[1])} µSv/h." if limit else ""
        return f"No neutrons above {above} stand out from the background.{under} {unseen}."
    text = f"Above {above} the neutrons have a mean energy of {result.mean_energy_mev:.2f} MeV"
    if result.fluence_rate_per_cm2_s is not None and result.dose_rate_usv_per_h is not None:
        text += (
            f", a fluence rate of {_rounded(result.fluence_rate_per_cm2_s)} per cm² and second, "
            f"and a dose rate H*(10) of {_rounded(result.dose_rate_usv_per_h)} µSv/h"
        )
    return (
        f"{text}. {unseen}: they carry {100 * _dose_share_below(result.threshold_mev):.0f} % of "
        "the dose of bare Cf-252, and can carry most of it behind a shield."
    )


def low_threshold(asked_mev: float, lowest_mev: float, usual_mev: float) -> str:
    """Return the warning for a threshold below the energies that are well seen.

    Parameters
    ----------
    asked_mev, lowest_mev, usual_mev
        The threshold that was asked for, the lowest that is allowed, and the default.
    """
    text = f"Few neutrons below {usual_mev:g} MeV are counted, so that part leans on the prior."
    if asked_mev >= lowest_mev:
        return text
    return (
        f"The threshold is {lowest_mev:g} MeV, not the {asked_mev:g} of --above-mev: slower "
        f"neutrons give almost no counts in the fit range. {text}"
    )


def warnings(result: Unfolding, posterior: SpectrumPosterior) -> Iterator[str]:
    """Yield the reasons to doubt an unfolding.

    Parameters
    ----------
    result, posterior
        The unfolding, and the posterior behind it.
    """
    response = posterior.response
    first = response.observables[0]
    for clause in dict.fromkeys(c for each in response.observables for c in each.blind_spots):
        yield f"Neutrons may have gone uncounted, so the rates may be too low: {clause}."
    if result.has_neutrons and posterior.misfit > max(
        response.tolerances.shape[1], _NOTICEABLE_SHARE
    ):
        causes = "a wrong jitter_ns or cell position"
        if first.is_light:
            causes = "gammas left in, clipping or a trigger threshold in the fit range"
        yield (
            f"No neutron spectrum explains these counts, which are {100 * posterior.misfit:.0f} % "
            "off the best fit, so do not rely on the result. "
            f"Look for {causes}, or narrow {range_flag(first)}."
        )
    for each, counts in zip(posterior.backgrounds, posterior.background_counts, strict=True):
        share = counts / (1 + posterior.counts.sum())
        if counts > _FAR_MORE * max(each.counts, 1) and share > _NOTICEABLE_SHARE:
            yield (
                f"The fit puts {100 * share:.0f} % of the counts down to {each.name}, far more "
                "than was expected. If they are the source's neutrons, the spectrum lacks them."
            )
    beyond = float(posterior.counts[response.is_beyond].sum())
    if beyond > max(_BEYOND_SHARE * posterior.counts.sum(), _STRAY_COUNTS):
        yield (
            f"{beyond:,.0f} counts lie above those of {result.edges_mev[-1]:g} MeV neutrons, where "
            "the response ends. Faster neutrons are there, or the energy scale reads too high."
        )
    resolved_mev = max(result.resolved_mev, result.threshold_mev + 1e-3)
    if result.has_neutrons and resolved_mev < result.edges_mev[-1]:
        share = result.shares([result.threshold_mev, resolved_mev, result.edges_mev[-1]]).value[1]
        if share > _NOTICEABLE_SHARE:
            yield (
                f"The fit range ends at {first.edges[-1]:.3g} {first.unit}, which neutrons of "
                f"{result.resolved_mev:g} MeV reach. About {100 * share:.0f} % are faster. Their "
                "energies rest on the prior, so the mean energy and the rates may be far off."
            )


def notes(result: Unfolding, response: DetectorResponse) -> Iterator[str]:
    """Yield what was assumed.

    Parameters
    ----------
    result, response
        The unfolding, and the response that it used.
    """
    first, tolerances = response.observables[0], response.tolerances
    yield from (note for each in response.observables for note in each.notes)
    errors = {
        "energy scale": np.hypot(tolerances.gain, first.spectrum.gain_drift),
        "proton light at 1 MeVee": response.light_curve_error,
        "resolution": tolerances.resolution,
        "efficiency": response.efficiency_error,
        "the response's shape": tolerances.shape[0],
    }
    listed = ", ".join(f"{100 * size:.2g} % in {name}" for name, size in errors.items() if size)
    yield (
        f"Intervals are 90 %, and include errors of {listed}. --gain-tolerance and "
        "--shape-tolerance narrow them, for a detector that is better known."
    )
    yield (
        f"Neutrons above {result.edges_mev[-1]:g} MeV are beyond the response, and are not "
        "included."
    )
    if not first.live_time_s:
        yield "Rates need a live time: give --live-time-s."
    if response.template.normalisation == "per_fluence":
        yield (
            "The fluence is that at the cell's effective centre, of neutrons that come from the "
            "source's side. For several cells it is that at the nearest."
        )
    elif first.is_light:
        yield "Rates need an absolute response: give --response-area-cm2."
    else:
        yield "This is the spectrum of the tagged neutrons alone, and it gives no rates."
    if first.is_light and first.spectrum.gamma_counts is None:
        yield "The counts are taken to be neutrons. Gammas that were left in would pass for them."
    if others := {each.kind for each in first.run.spectra} - {first.kind}:
        yield f"Only the {first.name} spectrum is used; --kind {min(others)} unfolds the other."
    if len(response.observables) > 1:
        yield f"All runs give the spectrum's shape, and {first.label} gives the rates."


def _dose_share_below(energy_mev: float) -> float:
    neutrons = next(each.neutrons for each in NEUTRON_SOURCES if each.name == "Cf-252")
    assert neutrons
    doses = neutrons.regrouped(_FINE_EDGES_MEV) * dose_psv_cm2(_FINE_EDGES_MEV[1:] - 0.025)
    return float(np.interp(energy_mev, _FINE_EDGES_MEV[1:], np.cumsum(doses)) / doses.sum())


def _rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"
