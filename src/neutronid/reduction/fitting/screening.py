"""Checks that what a channel's bands count as neutrons are neutrons, and that none are missed."""

from dataclasses import replace

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.detector.bands import Bands, Spot
from neutronid.core.errors import FitError, NeutronidError
from neutronid.core.flags import Flag
from neutronid.psd.bands.fit import MOVED_SHIFT, PsdSample, band_shift, fit_bands
from neutronid.psd.bands.probability import LogOdds, band_at, neutron_log_odds
from neutronid.psd.screening.foreign import count_foreign, find_ridge, find_spots, late_gate_ns
from neutronid.psd.screening.reference import (
    falls_like_protons,
    is_level,
    passes_cut,
    raised_stretches,
)
from neutronid.psd.screening.saturation import saturation_onset
from neutronid.pulses.survey import OnlyNoiseError
from neutronid.reduction.fitting.channel_sample import ChannelSample

NOT_JUDGED = "may hold neutrons"
_NEUTRON_BAND = "shows a neutron band"
_NARROW_RIDGE = 0.7
"""The width of a ridge in sigmas of the gamma band. As a judgement, it is half that of a neutron
band."""
_WIDE_RIDGES = (0.006, 0.02, 0.06)
"""In PSD. Pile-up spreads over 0.3 or more."""
_MOST_IN_RIDGE = 0.03
"""Of the brighter neutrons: about their counting error in a run of a thousand."""
_WIDTH_RATIOS = (0.6, 2.8)
"""Of the neutron band to the gamma band. Measured in stilbene and liquids, it is 1.4 to 1.8."""
_MOST_STRAYS = 1e-3
"""Of a gamma run's events, above its band. Measured with Na-22 in EJ-309, there are 1e-4."""
_ENOUGH_EVENTS = 30_000
"""To follow the gamma band through the run: more only take longer."""
_SWITCH_OFF = "switch it off, or leave out its time with --time-s or --events"
_TOO_ALIKE = (
    "pulses above the neutron cut are too alike in PSD to be scintillation light, so they come "
    f"from a pulser or LED; {_SWITCH_OFF}"
)


def without_pulsers(measured: ChannelSample) -> ChannelSample:
    """Return the sample to fit bands to: without the sizes at which a pulser makes a spot.

    Parameters
    ----------
    measured
        One channel's share of the run's sample.
    """
    events = measured.psd_sample(measured.first_tail_ns)
    spots = _spots(events) if events else ()
    return replace(measured, pulsers=spots) if spots else measured


def screened(measured: ChannelSample, bands: Bands, has_spots: bool) -> Bands:
    """Return ``bands`` with a box around each pulser whose pulses would not count as gammas.

    Parameters
    ----------
    measured
        The whole sample, with any pulser's events.
    bands
        Those that were fitted to it, or adapted to it.
    has_spots
        Whether `without_pulsers` found any.

    Raises
    ------
    FitError
        If pulses that are no neutrons would count as such, and cannot be flagged.
    """
    events = measured.psd_sample(bands.tail_ns)
    assert events
    spots = _spots(events) if has_spots else ()
    # Saturation heaps pulses up as a pulser does. The usable range deals with it.
    sound = saturation_onset(bands, events.size[events.usable], events.psd[events.usable])
    pulsers = tuple(s for s in spots if np.mean(s.size) < sound and _needs_flag(s, bands))
    bands = bands.model_copy(update={"pulsers": pulsers, "pulser_beyond": False})
    none = np.zeros(len(events.size), np.uint16)
    log_odds, flags = neutron_log_odds(bands, events.size, events.psd, none)
    is_known = np.isfinite(log_odds) & events.usable
    neutrons = events.select(is_known & (log_odds >= 0))
    if _is_pulser(events.psd[(flags == Flag.BEYOND_BANDS) & (events.size < sound)], neutrons):
        bands = bands.model_copy(update={"pulser_beyond": True})
    if bands.gamma and is_known.any():
        _require_steady_shape(bands, events.select(events.usable & (flags != Flag.PULSER)))
        _require_photon_statistics(bands, neutrons, is_list=not measured.has_waveforms)
        if (profiles := measured.profiles) and (gates := measured.channel.gates):
            late = profiles.psd(late_gate_ns(gates))[measured.flags == 0][is_known]
            pile_ups = int(np.count_nonzero(measured.flags == Flag.PILE_UP))
            _require_late_light(bands, events.select(is_known), late, log_odds[is_known], pile_ups)
    return bands


def neutron_content(measured: ChannelSample, bands: Bands | None) -> str | None:
    """Return what a channel shows of neutrons, in case it is left out; None for gammas or noise.

    Parameters
    ----------
    measured
        One channel's share of the run's sample.
    bands
        The bands that were fitted to it, if any were.
    """
    if bands and bands.neutron:
        return _NEUTRON_BAND
    try:
        events = measured.psd_sample(bands.tail_ns if bands else measured.first_tail_ns)
        if events is None:
            return NOT_JUDGED
        fitted = bands or fit_bands(events, lone_band="gamma")
    except OnlyNoiseError:
        return None
    except NeutronidError:
        return NOT_JUDGED
    if fitted.neutron or (not bands and falls_like_protons(fitted, events.size, events.psd)):
        return _NEUTRON_BAND
    none = np.zeros(len(events.size), np.uint16)
    strays = np.count_nonzero(neutron_log_odds(fitted, events.size, events.psd, none)[0] >= 0)
    is_gammas = bool(bands) or is_level(fitted, events.size, events.psd)
    return None if is_gammas and strays <= 2 + _MOST_STRAYS * len(none) else NOT_JUDGED


def _spots(events: PsdSample) -> tuple[Spot, ...]:
    events = events.select(events.usable)
    return find_spots(events.size, events.psd)


def _needs_flag(spot: Spot, bands: Bands) -> bool:
    """A spot among the gammas does no harm, and one among the neutrons cannot be cut out."""
    size = np.sqrt([spot.size[0] * spot.size[1]])
    if spot.psd[1] < LogOdds.of(bands, size).cut()[0]:
        return False
    if bands.neutron:
        mean, sigma = band_at(bands, bands.neutron, size)
        is_among = spot.psd[0] < mean[0] + 1.5 * sigma[0] and spot.psd[1] > mean[0] - 1.5 * sigma[0]
        if is_among and size[0] < bands.knots[-1]:
            unit = "MeVee" if bands.axis == "light_mevee" else "in charge"
            raise FitError(
                f"a pulser or LED lies in the neutron band, at {size[0]:.3g} {unit} and "
                f"{np.mean(spot.psd):.2f} in PSD; {_SWITCH_OFF}"
            )
    return True


def _require_steady_shape(bands: Bands, events: PsdSample) -> None:
    events = events.select(slice(None, None, len(events.size) // _ENOUGH_EVENTS + 1))
    raised = raised_stretches(bands, events.size, events.psd)
    if not raised.any():
        return
    part = events.select(raised)
    later = fit_bands(part, lone_band="gamma")
    typical = np.quantile(part.size, [0.6, 0.75, 0.9])
    usual = fit_bands(events.select(~raised), lone_band="gamma")
    matters = passes_cut(later, bands) or band_shift(later, usual, typical) > MOVED_SHIFT
    if matters and not falls_like_protons(later, part.size, part.psd):
        share = np.argmax(raised != raised[0]) / len(raised)
        raise FitError(
            f"the pulses change shape about {share:.0%} of the way through the run, where the "
            "gamma band moves in PSD. A loose cable or termination does this, as does a pulser "
            "or LED that takes over; take one part with --time-s or --events"
        )


def _is_pulser(beyond_psd: Floats, neutrons: PsdSample) -> bool:
    """Whether the events beyond the bands form a ridge, as pile-up does not.

    Left as pile-up, they would be charged to the acceptance and the leakage.
    """
    ridges = filter(None, (find_ridge(beyond_psd, window) for window in _WIDE_RIDGES))
    if not (ridge := next(ridges, None)):
        return False
    bright = neutrons.psd[np.argsort(neutrons.size)[len(neutrons.size) // 2 :]]
    if np.count_nonzero(bright > ridge[0]) > 3 + _MOST_IN_RIDGE * len(bright):
        raise FitError(_TOO_ALIKE)
    return True


def _require_photon_statistics(bands: Bands, neutrons: PsdSample, is_list: bool) -> None:
    """Both bands owe their width to the number of photons, so neither is much the narrower."""
    assert bands.gamma
    if len(neutrons.size) < 30:
        return
    if bands.neutron and len(neutrons.size) >= 100:
        size = np.quantile(neutrons.size, [0.5, 0.6, 0.7, 0.8, 0.9])
        sigma = bands.at(bands.neutron.sigma, size)
        if np.median(sigma / _least_sigma(bands, size)) < _WIDTH_RATIOS[0]:
            raise FitError(_TOO_ALIKE)
        if is_list and np.median(sigma / bands.at(bands.gamma.sigma, size)) > _WIDTH_RATIOS[1]:
            raise FitError(
                "the lower band is too narrow beside the upper one to be gammas, so it comes from "
                f"a pulser or LED; {_SWITCH_OFF}"
            )
    for lowest, typical in np.quantile(neutrons.size, [[0, 0.5], [0.5, 0.75], [0.8, 0.9]]):
        window = _NARROW_RIDGE * _least_sigma(bands, np.array([typical]))[0]
        window = float(np.clip(window, 1e-3, 0.012))
        if find_ridge(neutrons.psd[neutrons.size >= lowest], window):
            raise FitError(_TOO_ALIKE)


def _least_sigma(bands: Bands, size: Floats) -> Floats:
    """The gamma band's width, carried up by photon statistics since bright gammas are few."""
    knots = np.array(bands.knots)
    scaled = np.minimum.accumulate(bands.lone.sigma * np.sqrt(knots))
    return np.asarray(bands.at(scaled, size) / np.sqrt(size))


def _require_late_light(
    bands: Bands, events: PsdSample, late: Floats, log_odds: Floats, pile_ups: int
) -> None:
    if foreign := count_foreign(bands, events.size, events.psd, late, log_odds >= 0, pile_ups):
        raise FitError(
            f"{foreign / np.count_nonzero(log_odds >= 0):.0%} or more of the pulses above the "
            "neutron cut lack a neutron's delayed light. They come from a pulser or LED, or are "
            "gammas whose shape a cable or an echo has changed; remove the cause, or leave out "
            "its time with --time-s or --events"
        )
