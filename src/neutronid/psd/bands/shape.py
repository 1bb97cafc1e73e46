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
        curves = band.mean, band.sigma, band.skew or (0.0,) * len(band.mean)
        return cls(*(bands.at(curve, size)[:, None] for curve in curves))

    def shifted(self, distance: Floats) -> "Shape":
        """An upright band of the same width, ``distance`` higher."""
        return replace(self, mean=self.mean + distance, skew=0 * self.skew)

    def pull(self, psd: Floats) -> Floats:
        """PSD values as those of a standard normal distribution."""
        z = (psd - self.mean) / self.sigma
        return np.asarray(z - self.skew * (np.sqrt(1 + z * z) - 1))

    def log_density(self, psd: Floats) -> Floats:
        """Up to a constant."""
        z = (psd - self.mean) / self.sigma
        stretch = (1 - self.skew * z / np.sqrt(1 + z * z)) / self.sigma
        return np.asarray(np.log(stretch) - self.pull(psd) ** 2 / 2)
