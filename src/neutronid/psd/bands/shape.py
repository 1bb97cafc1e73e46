"""The distribution of PSD values in a band: a Gaussian that may be skewed."""

from dataclasses import dataclass, replace

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.detector.bands import Band, Bands


@dataclass(frozen=True, eq=False)
class Shape:
    """A band at some pulse sizes. Arrays are (sizes, 1), to meet PSD values of (sizes, any)."""

    mean: Floats
    sigma: Floats
    skew: Floats

    @classmethod
    def of(cls, bands: Bands, band: Band, size: Floats) -> "Shape":
        """Return one band at some pulse sizes.

        Parameters
        ----------
        bands
            The channel's fitted bands.
        band
            One of the two.
        size
            Pulse sizes on the axis of the bands: charge in ADC units, or light in MeVee.
        """
        curves = band.mean, band.sigma, band.skew or (0.0,) * len(band.mean)
        return cls(*(bands.at(curve, size)[:, None] for curve in curves))

    def shifted(self, distance: Floats) -> "Shape":
        """Return a band of the same width and no skew, at a higher PSD value.

        Parameters
        ----------
        distance
            How much higher it lies in PSD, in the shape (sizes, 1).
        """
        return replace(self, mean=self.mean + distance, skew=0 * self.skew)

    def pull(self, psd: Floats) -> Floats:
        """Return PSD values transformed so that the band is a standard normal distribution.

        The pull is z - skew (sqrt(1 + z²) - 1), with z = (psd - mean) / sigma.

        Parameters
        ----------
        psd
            PSD values, in the shape (sizes, any).
        """
        z = (psd - self.mean) / self.sigma
        return np.asarray(z - self.skew * (np.sqrt(1 + z * z) - 1))

    def log_density(self, psd: Floats) -> Floats:
        """Return the logarithm of the band's density, plus ln(2π) / 2.

        Parameters
        ----------
        psd
            PSD values, in the shape (sizes, any).
        """
        z = (psd - self.mean) / self.sigma
        stretch = (1 - self.skew * z / np.sqrt(1 + z * z)) / self.sigma
        return np.asarray(np.log(stretch) - self.pull(psd) ** 2 / 2)
