"""A verdict's directions, and a verdict for each place where there are several."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from neutronid.coincidences.direction.result import Direction
from neutronid.core.bank import Bank
from neutronid.core.errors import NeutronidError
from neutronid.core.options.fit import FitOptions
from neutronid.core.progress import Progress
from neutronid.core.spectra import Measurement
from neutronid.inference.result import Identification, Place
from neutronid.inference.verdict import identify_measurements

_SHARED_OPTIONS = (
    "model",
    "tof_band_mev",
    "shield",
    "max_sources",
    "prior_exponent",
    "gain_tolerance",
    "shape_tolerance",
)
"""Those of the whole scene's fit that hold for one place too."""
_OTHER_ARRAYS = "No direction is sought: the runs' arrays differ, so identify each alone."
_WITH_BACKGROUND = "The background run is not taken out of the places."
_TOO_NEAR = "It is too near another place to have a spectrum of its own."


def with_places(
    result: Identification, measurements: Sequence[Measurement], bank: Bank, progress: Progress
) -> Identification:
    """Return a verdict with the places that its runs' double scatters point at.

    Parameters
    ----------
    result
        The verdict on the whole scene.
    measurements
        Its runs, whose pairs are pooled.
    bank
        The candidates, with their time-of-flight templates.
    progress
        Called as the work advances.
    """
    runs = [
        (run.double_scatters, spectrum, run)
        for run in measurements
        for spectrum in run.spectra
        if run.double_scatters and spectrum.spectrometer
    ]
    if not runs or result.verdict == "no_neutrons":
        return result
    if len({spectrum.spectrometer and spectrum.spectrometer.cells for _, spectrum, _ in runs}) > 1:
        return replace(result, direction_note=_OTHER_ARRAYS)
    # Late, so that a detector of one cell does not wait for it to load.
    from neutronid.coincidences.direction.locate import locate

    (sample, spectrum, run), *others = runs
    pairs = sample.pairs.followed_by(*(each.pairs for each, _, _ in others))
    times_s = [kept.share * (whole.live_time_s or 0) for kept, whole, _ in runs]
    spectrum = replace(spectrum, live_time_s=sum(times_s) if all(times_s) else None)
    sky = locate(pairs, spectrum, run.distance_cm)
    shared = {name: getattr(result.options, name) for name in _SHARED_OPTIONS}
    options = FitOptions(**shared, cross_checks=False)
    places = tuple(
        _judged(each, bank, options, progress) if sky.directions[1:] else Place(**vars(each))
        for each in sky.directions
    )
    notes = [sky.note, *[_WITH_BACKGROUND] * bool(places and run.background)]
    return replace(
        result,
        sentence=" ".join([result.sentence, *_sentences(places)]),
        warnings=(*result.warnings, *_disagreements(result, places)),
        directions=places,
        direction_note=" ".join(notes),
        sky_image=sky.image,
    )


def _sentences(places: Sequence[Place]) -> Iterator[str]:
    if len(places) > 1:
        each = (
            f"{' + '.join(_named(place)) or 'no sure name'} at {_at(place)}" for place in places
        )
        yield f"The double scatters show {len(places)} places: {'; '.join(each)}."


def _disagreements(result: Identification, places: Sequence[Place]) -> Iterator[str]:
    for place in places:
        if more := [name for name in _named(place) if name not in result.present]:
            yield (
                f"The place at {_at(place)} is named {' + '.join(more)} by its own spectrum, "
                "though the spectra of all places together do not show that. Their shares and "
                "limits make no use of directions."
            )


def _named(place: Place) -> tuple[str, ...]:
    return place.identification.present if place.identification else ()


def _at(place: Direction) -> str:
    return f"azimuth {round(place.azimuth_deg)}°, elevation {round(place.elevation_deg)}°"


def _judged(direction: Direction, bank: Bank, options: FitOptions, progress: Progress) -> Place:
    """With no distance, since the efficiency off the array's axis is not in the templates."""
    if direction.spectrum is None:
        return Place(**vars(direction), sentence=_TOO_NEAR)
    alone = Measurement(name=_at(direction), spectra=(direction.spectrum,))
    try:
        own = identify_measurements([alone], bank, options, progress)
    except NeutronidError as error:
        return Place(**vars(direction), sentence=f"Its spectrum cannot be fitted: {error}.")
    own = replace(own, measurements=(alone,), bank=bank)
    return Place(**vars(direction), sentence=own.sentence, identification=own)
