"""Labels from the bands alone: Eq. 4 of arXiv:2506.13802."""

import numpy as np

from neutronid.core import binning
from neutronid.core.arrays import Floats
from neutronid.core.detector.bands import Bands
from neutronid.core.errors import FitError
from neutronid.psd.results import CubicBands

LABEL_SIGMAS = 3.0
"""How far from one band an event must lie to be labelled as the other particle, by that
equation."""


def fit_cubics(bands: Bands, size: Floats) -> CubicBands:
    """Fit a cubic in log size to the mean and the sigma of each band.

    Parameters
    ----------
    bands
        The channel's fitted bands.
    size
        The events' sizes. Each knot is weighted by how well the events near it fix it.
    """
    if not (bands.gamma and bands.neutron):
        raise FitError("the events form one band, and kSigma labels need both")
    knots = np.log(bands.knots)
    events = np.histogram(np.log(size), [-np.inf, *binning.centres(knots), np.inf])[0]
    coefficients = np.zeros((2, 2, 4))
    degree = min(3, len(knots) - 1)
    for particle, band in enumerate((bands.gamma, bands.neutron)):
        weights = np.sqrt(events + 1) / band.sigma
        for row, curve in enumerate((band.mean, band.sigma)):
            coefficients[particle, row, 3 - degree :] = np.polyfit(knots, curve, degree, w=weights)
    return CubicBands(coefficients=coefficients, size_range=(bands.knots[0], bands.knots[-1]))


def k_sigmas(cubics: CubicBands, size: Floats, psd: Floats) -> Floats:
    """Return k = (psd - mean) / sigma for the gamma and neutron bands, in the shape (2, events).

    Parameters
    ----------
    cubics
        Each band's mean and sigma against size.
    size
        Pulse sizes on the axis of the bands: charge in ADC units, or light in MeVee.
    psd
        Each event's PSD value, which is the tail's share of the charge.
    """
    log_size = np.log(size.clip(*cubics.size_range))
    mean, sigma = np.moveaxis(cubics.coefficients @ np.vander(log_size, 4).T, 1, 0)
    return np.asarray((psd - mean) / np.maximum(sigma, 1e-4))


def k_sigma_labels(cubics: CubicBands, size: Floats, psd: Floats) -> Floats:
    """Return each event's weight as a gamma and as a neutron, in the shape (2, events).

    An event that is far from both bands, or near to both, gets no weight.

    Parameters
    ----------
    cubics
        Each band's mean and sigma against size.
    size
        Pulse sizes on the axis of the bands: charge in ADC units, or light in MeVee.
    psd
        Each event's PSD value, which is the tail's share of the charge.
    """
    from_gammas, from_neutrons = k_sigmas(cubics, size, psd)
    is_gamma, is_neutron = from_neutrons < -LABEL_SIGMAS, from_gammas > LABEL_SIGMAS
    return np.array([is_gamma & ~is_neutron, is_neutron & ~is_gamma], np.float64)
