"""A sample of double scatters to the places that they point at."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from neutronid.coincidences.direction.cones import Cones, centre_and_radius_cm, cones_of
from neutronid.coincidences.direction.fit import PlacesFit
from neutronid.coincidences.direction.result import (
    CONVENTION,
    Direction,
    Sky,
    angles_deg,
    apart_deg,
)
from neutronid.coincidences.direction.sample import lots_of
from neutronid.coincidences.direction.search import DECISIVE, Search, pointing_sigmas
from neutronid.coincidences.direction.spectra import place_spectra
from neutronid.core.arrays import Floats, Ints
from neutronid.core.coincidences import Pairs
from neutronid.core.detector.spectrometer import Spectrometer
from neutronid.core.spectra import Spectrum
from neutronid.physics import kinematics

_FEWEST_PAIRS, _FITTED_PAIRS = 20, 4000
"""Beyond the second, the systematic error is over three times that of counting."""
_SYSTEMATIC_PAIRS = 400
"""The model of the cones and of the acceptance is as far off as counting is with so many pairs.
It is set by the biases in simulations of two arrays; ``studies/directions.py`` checks it."""
_ALIGNMENT_DEG = 0.5
"""How well an array is built and set up: about 1 mm in 10 cm. A judgement."""
_LEAST_POINTING_SIGMAS = 3.0
_ANY_NEARNESS = (0.1, 0.15)
"""Mean and sigma of the array's radius over an unknown distance. A judgement."""
_DISTANCE_ERROR, _NEARNESS_ERROR = 0.5, 0.02
"""A stated distance is only a start, since it need not be that of every place. Judgements."""
_WIDEST_RING, _LEAST_RING_SHARE = 1.5, 0.75
"""A ring's pairs scatter by little more than their errors, and mostly fly one way. Judgements."""
_OFF_AXIS_DEG = 20.0
"""Nearer to where the detector file puts the source, the templates hold. A judgement."""
_FRONT = np.array([0.0, 0.0, -1.0])
_NOWHERE = "No direction is claimed: the cones of {:,} double scatters do not meet in any place."


def locate(pairs: Pairs, whole: Spectrum, distance_cm: float | None) -> Sky:
    """Return the places that double scatters point at, with their errors and their spectra.

    Parameters
    ----------
    pairs
        Accepted pairs, on time and off time.
    whole
        Their time-of-flight spectrum, with its spectrometer and the live time of these pairs.
    distance_cm
        From the source to the array's front, if it is known.
    """
    spectrometer = whole.spectrometer
    assert spectrometer is not None
    count = np.count_nonzero(pairs.weight > 0)
    if count < _FEWEST_PAIRS:
        return Sky(note=f"A direction takes {_FEWEST_PAIRS} double scatters, and there are fewer.")
    if _surrounds_source(spectrometer):
        return Sky(note="No direction is sought: source_cm puts the source among the cells.")
    rng = np.random.default_rng(0)
    on_time = pairs.select(pairs.weight > 0)
    fitted = on_time.select(np.argsort(lots_of(on_time), kind="stable")[:_FITTED_PAIRS])
    cones = cones_of(fitted, spectrometer, rng)
    stated, nearness = _as_stated(spectrometer, distance_cm)
    if _lie_in_line(cones):
        return Sky(note=_ring(cones) or _NOWHERE.format(count))
    search = Search(PlacesFit.empty(cones, nearness))
    fit = search.best()
    if not len(fit.directions) or pointing_sigmas(fit, rng) < _LEAST_POINTING_SIGMAS:
        return Sky(note=_NOWHERE.format(count))
    alternatives = []
    for place in range(len(fit.directions)):
        fit, alternative = _with_alternative(search, fit, place, fitted.cell, stated)
        alternatives.append(alternative)
    spectra: list[Spectrum | None] = [None]
    if len(fit.directions) > 1:
        every = replace(fit, cones=cones_of(pairs, spectrometer, rng))
        energy_mev = kinematics.double_scatter(pairs, spectrometer).energy_mev
        spectra = place_spectra(every, energy_mev, pairs.weight, whole)
    shares = np.mean(fit.weights[:, :, 0] / fit.weights[:, :, 0].sum(axis=0), axis=1)
    directions = tuple(
        Direction(
            azimuth_deg=angles_deg(fit.directions[place])[0],
            elevation_deg=angles_deg(fit.directions[place])[1],
            error_deg=round(_error_deg(fit, place, fitted.cell), 2),
            share=float(shares[place]),
            alternative_deg=alternatives[place],
            spectrum=spectra[place],
        )
        for place in np.argsort(-shares).tolist()
    )
    notes = [f"From the cones of {count:,} double scatters.", CONVENTION]
    if any(alternatives):
        notes.append(
            "The array cannot tell a direction from its alternative, as when its cells stand in "
            "one plane. Turn it and count again."
        )
    if (off_deg := max(apart_deg(each, stated) for each in fit.directions)) > _OFF_AXIS_DEG:
        notes.append(
            f"A place is {off_deg:.0f} degrees from where the detector file puts the source. "
            "Templates and emission rates from physics are for that position (source_cm)."
        )
    return Sky(note=" ".join(notes), directions=directions, image=search.image(fit))


def _surrounds_source(spectrometer: Spectrometer) -> bool:
    low_cm, high_cm = kinematics.bounds_cm(spectrometer.cells)
    source_cm = spectrometer.cells[0].source_cm
    return bool(source_cm and np.all((low_cm < source_cm) & (source_cm < high_cm)))


def _as_stated(
    spectrometer: Spectrometer, distance_cm: float | None
) -> tuple[Floats, tuple[float, float]]:
    """Return the direction in which the detector file has the source, and a prior of nearness."""
    centre_cm, radius_cm = centre_and_radius_cm(spectrometer)
    if source_cm := spectrometer.cells[0].source_cm:
        offset_cm = np.array(source_cm) - centre_cm
    elif distance_cm:
        front_cm = kinematics.bounds_cm(spectrometer.cells)[0][2]
        offset_cm = (distance_cm + centre_cm[2] - front_cm) * _FRONT
    else:
        return _FRONT, _ANY_NEARNESS
    length_cm = float(np.linalg.norm(offset_cm))
    nearness = radius_cm / length_cm
    return offset_cm / length_cm, (nearness, _DISTANCE_ERROR * nearness + _NEARNESS_ERROR)


def _error_deg(fit: PlacesFit, place: int, cell: Ints) -> float:
    """Return a direction's error from counting, the cells' calibrations, the model and alignment.

    A cell with a wrong gain, clock or position moves all its pairs together. That shows in the
    sum of their influences, as in a jackknife over the cells.
    """
    turns = fit.turns_of(place)
    counting, with_model = (
        np.trace(fit.covariance(pairs)[turns, turns]) for pairs in (math.inf, _SYSTEMATIC_PAIRS)
    )
    influences = fit.influences[:, turns]
    by_cell = max(sum(np.sum(np.bincount(hit, x) ** 2) for x in influences.T) for hit in cell)
    variance = with_model + max(by_cell - counting, 0)
    return math.hypot(math.degrees(math.sqrt(variance)), _ALIGNMENT_DEG)


def _with_alternative(
    search: Search, fit: PlacesFit, place: int, cell: Ints, stated: Floats
) -> tuple[PlacesFit, tuple[float, float] | None]:
    """Return the fit, and another direction for a place if the pairs do not rule that out.

    Of two such directions, the fit has the one that is nearer to the stated one.
    """
    fits = sorted([fit, *search.rivals(fit, place)], key=lambda each: -each.support)
    best, reach_deg = fits[0], 2 * _error_deg(fits[0], place, cell)
    for rival in fits[1:]:
        # A rival in which two places have merely changed their numbers is none.
        apart = min(apart_deg(rival.directions[place], each) for each in best.directions)
        if apart > reach_deg and rival.support > best.support - DECISIVE:
            best, rival = sorted((best, rival), key=lambda each: -each.directions[place] @ stated)
            return best, angles_deg(rival.directions[place])
    return best, None


def _lie_in_line(cones: Cones) -> bool:
    """Return whether the flights' directions differ by less than a cone is wide."""
    spread = 1 - cones.principal_axes()[0][-1]
    return bool(
        spread < np.median(cones.angle_variance[:, 0] + cones.axis_variance[..., 0].mean(0))
    )


def _ring(cones: Cones) -> str | None:
    """Describe the ring on which cells in a line put the source, if their pairs agree on one."""
    _, (across, _, line) = cones.principal_axes()
    along = line @ cones.axis[:, :, 0]
    sign = np.sign(np.median(along))
    is_onward = along * sign > 0
    if is_onward.mean() < _LEAST_RING_SHARE:
        return None
    angles = cones.angle[is_onward, 0]
    angle = np.median(angles)
    spread = np.median(np.abs(angles - angle)) / ndtri(0.75)
    axis = -sign * line
    width = cones.seen_from(np.cos(angle) * axis + np.sin(angle) * across, 0)[1][is_onward, 0]
    if spread > _WIDEST_RING * np.median(width):
        return None
    azimuth_deg, elevation_deg = angles_deg(axis)
    return (
        "The cells stand in one line, so they give a ring and no direction. The source is "
        f"{math.degrees(angle):.0f} degrees from azimuth {azimuth_deg:.0f}, elevation "
        f"{elevation_deg:.0f}, on any side; the cones scatter by {math.degrees(spread):.0f} "
        f"degrees. A cell off that line would tell more. {CONVENTION.rpartition(' The error')[0]}"
    )
