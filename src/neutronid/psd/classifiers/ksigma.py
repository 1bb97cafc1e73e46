"""Labels from the bands alone: Eq. 4 of arXiv:2506.13802."""

import numpy as np

from neutronid.core import binning
from neutronid.core.arrays import Floats
from neutronid.core.detector.bands import Bands
from neutronid.core.errors import FitError
from neutronid.psd.results import CubicBands

LABEL_SIGMAS = 3.0


def fit_cubics(bands: Bands, size: Floats) -> CubicBands:
    """Through the bands' knots, each weighted by how well the events of ``size`` fix it."""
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
    """(particles, events): how many of each band's sigmas an event lies above its mean."""
    log_size = np.log(size.clip(*cubics.size_range))
    mean, sigma = np.moveaxis(cubics.coefficients @ np.vander(log_size, 4).T, 1, 0)
    return np.asarray((psd - mean) / np.maximum(sigma, 1e-4))


def k_sigma_labels(cubics: CubicBands, size: Floats, psd: Floats) -> Floats:
    """Weights (particles, events). An event that is far from both bands gets none."""
    from_gammas, from_neutrons = k_sigmas(cubics, size, psd)
    is_gamma, is_neutron = from_neutrons < -LABEL_SIGMAS, from_gammas > LABEL_SIGMAS
    return np.array([is_gamma & ~is_neutron, is_neutron & ~is_gamma], np.float64)
