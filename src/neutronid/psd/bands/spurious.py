"""What passes for a band and is none: pile-up, alphas, and protons that leave the cell.

A proton that leaves is still fast, so its pulse is nearly an electron's. Such pulses form a faint
band at all sizes, just above the gammas, which meets the protons' own band at its end point.
"""

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.psd.bands.mixture import LOG_SIGMA, MEAN, SKEW, Mixture, find_mode
from neutronid.psd.bands.shape import Shape
from neutronid.psd.bands.slices import Histograms, Slices

_LEAST_CONTRAST = 3.5
"""Of a neutron band over what lies just above it. Its own tail and alphas make it 6 or more."""
_MOST_ESCAPING = 1 / 3
"""Of a slice's events. In a cell 3 mm thick, a quarter of those from 14 MeV neutrons leave."""
_FEWEST_PASSED_OVER = 6
"""The excess of events between the bands at which a second fit is tried. It is a judgement, and
costs only time, since the likelier fit is kept."""


def is_pile_up(mixture: Mixture, slices: Slices) -> bool:
    """Return whether the upper of two bands is only part of a cloud that runs on above it.

    Parameters
    ----------
    mixture
        The bands in each slice.
    slices
        The events, sliced by size.
    """
    lower, upper = mixture.shapes
    is_clear = upper.mean - 1.5 * upper.sigma > lower.mean + 3 * lower.sigma
    pull = (slices.psd - upper.mean) / upper.sigma
    inside, above = (np.sum(slices.counts * is_clear * (abs(pull - at) < 1.5)) for at in (0, 3))
    return bool(inside < _LEAST_CONTRAST * above)


def is_escaping(mixture: Mixture, slices: Slices, gamma_psd: float | None) -> bool:
    """Return whether all of the lower band is protons that left the cell.

    Parameters
    ----------
    mixture
        The bands in each slice.
    slices
        The events, sliced by size.
    gamma_psd
        Where gammas would lie, if a calibration shows that.
    """
    everything = slices.counts.sum(axis=1)
    events = mixture.shares[0] * everything
    if gamma_psd is not None:
        is_few = events.sum() < _MOST_ESCAPING * everything.sum()
        if is_few and _levels_off_near_protons(mixture, slices, gamma_psd):
            return True
    if events.sum() > 0.05 * everything.sum():
        return False
    # Gammas keep their shape at any size, and when bright they form the narrower band.
    lower, upper = mixture.shapes
    wander = np.sqrt(_typical((lower.mean - _typical(lower.mean, events)) ** 2, events))
    is_bright = _typical(slices.log_size, events) > _typical(slices.log_size, everything)
    is_wide = _typical(lower.sigma / upper.sigma, events) > 0.9
    return (is_bright and is_wide) or bool(wander > 0.2 * _typical(upper.mean - lower.mean, events))


def without_escaping(mixture: Mixture, slices: Slices) -> Mixture:
    """Return the mixture with the gamma band held level where it followed escaping protons.

    Parameters
    ----------
    mixture
        The bands in each slice.
    slices
        The events, sliced by size.
    """
    if len(mixture.shapes) < 2:
        return mixture
    everything, (lower, upper) = slices.counts.sum(axis=1), mixture.shapes
    events, end = mixture.shares[0] * everything, _proton_end(mixture, everything)
    surest = int(np.argmax(events / lower.sigma[:, 0]))
    gamma_psd = lower.mean[surest, 0]
    is_few = mixture.shares[0, end] < _MOST_ESCAPING
    if not (surest < end and is_few and _levels_off_near_protons(mixture, slices, gamma_psd)):
        return mixture
    is_level = lower.mean < gamma_psd + 0.3 * lower.sigma
    last = surest + int(np.argmin(is_level[surest + 1 :]))
    held = mixture.curves[[MEAN, LOG_SIGMA, SKEW], :, None]
    held[:, last:] = held[:, [last]]
    mean, sigma, skew = held[0], np.exp(held[1]), held[2]
    sigma[last:] = np.minimum(sigma, upper.sigma)[last:]
    level = Mixture.of(Shape(mean, sigma, skew), upper, mixture.shares[1])
    return Mixture(level.curves, mixture.stray)


def without_alphas(mixture: Mixture, seen: Histograms) -> Mixture:
    """Return the mixture with its upper band on the protons, if it had followed the alphas.

    A short run of 14 MeV neutrons shows its clearest gap where the alphas are.

    Parameters
    ----------
    mixture
        The bands in each slice.
    seen
        The histograms of PSD value that are fitted, one for each slice.
    """
    if len(mixture.shapes) < 2:
        return mixture
    lower, upper = mixture.shapes
    is_upper = seen.psd > upper.mean - 2.5 * upper.sigma
    between = seen.counts * (seen.psd > lower.mean + 3 * lower.sigma) * ~is_upper
    passed_over = between.sum(axis=1)
    lead = np.cumsum((passed_over - (seen.counts * is_upper).sum(axis=1))[::-1])[::-1]
    if lead.max() < _FEWEST_PASSED_OVER:
        return mixture
    is_bright = np.arange(len(lead)) >= lead.argmax()
    filled = is_bright & (passed_over > 0)
    centres = (between * seen.psd).sum(axis=1)[filled] / passed_over[filled]
    protons = np.interp(seen.log_size, seen.log_size[filled], centres)
    mean = np.where(is_bright, protons, upper.mean[:, 0])[:, None]
    share = np.where(
        is_bright, (passed_over + 1) / (seen.counts.sum(axis=1) + 2), mixture.shares[1]
    )
    sigma = np.where(is_bright[:, None], 2 * lower.sigma, upper.sigma)
    moved = find_mode(Mixture.of(lower, Shape(mean, sigma, upper.skew), share), seen)
    return max(mixture, moved, key=lambda each: each.log_likelihood(seen))


def _proton_end(mixture: Mixture, events: Floats) -> int:
    """The slice that holds the brightest of the upper band, but for a stray few."""
    running = (mixture.shares[1] * events).cumsum()
    return int(np.searchsorted(running, 0.97 * running[-1]))


def _levels_off_near_protons(mixture: Mixture, slices: Slices, gamma_psd: float) -> bool:
    """Saturation lifts gammas too, but ever faster: most of that rise is in the last factor e."""
    end = _proton_end(mixture, slices.counts.sum(axis=1))
    lower, upper = (shape.mean[:, 0] - gamma_psd for shape in mixture.shapes)
    earlier = np.interp(slices.log_size[end] - 1, slices.log_size, lower)
    return bool(lower[end] > 0.4 * upper[end] and earlier > 0.55 * lower[end])


def _typical(values: Floats, events: Floats) -> float:
    return float(np.average(values.ravel(), weights=events + 1e-12))
