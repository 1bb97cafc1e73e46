"""Particles that leave a source together: how many, and at what angles to each other."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legval
from scipy.special import perm

from neutronid.core.arrays import Floats

GAMMA_SHAPE = 26.0
"""The prompt gammas of a fission are negative binomial with this shape parameter (Valentine, Ann.
Nucl. Energy 28 (2001) 191)."""
PAIR_LEGENDRE = (1.0, -0.07, 0.266)
"""The Legendre series of the angle between two neutrons of one fission. It is fitted from 30 to 180
degrees to Cf-252 neutrons of 1-4 MeV (Schuster et al., Phys. Rev. C 100 (2019) 014605)."""
BERYLLIUM_PAIRED_SHARE = 0.05
"""The share of a beryllium source's neutrons that leave two at a time. Be(n,2n) adds about 3 % more
neutrons for each centimetre of radius, so sources differ by as much as this value."""


@dataclass(frozen=True)
class Fission:
    """The prompt neutrons and gammas of one nuclide's fission."""

    weights: tuple[float, ...]
    """The chances of 0, 1, 2, ... neutrons, on any scale."""
    prompt_gammas: float
    """Their mean number."""

    @property
    def probabilities(self) -> Floats:
        """The chances of 0, 1, 2, ... neutrons, which add up to one."""
        return np.array(self.weights) / sum(self.weights)

    def moment(self, order: int) -> float:
        """Return a factorial moment of the number of neutrons.

        Parameters
        ----------
        order
            1 for the mean of n, 2 for that of n (n - 1), and so on.
        """
        return float(perm(np.arange(len(self.weights)), order) @ self.probabilities)

    @property
    def gamma_pairs(self) -> float:
        """The mean of g (g - 1), for g prompt gammas."""
        return self.prompt_gammas**2 * (1 + 1 / GAMMA_SHAPE)


# The neutrons are by Boldeman (Cf-252) and by Holden and Zucker, as Verbeke, Hagmann and Wright
# give them (UCRL-AR-228518), in fissions per 10,000. The gammas are from Valentine's systematics.
FISSIONS = {
    "Cf-252": Fission((20.9, 262.1, 1262, 2752, 3018, 1846, 668, 150, 21), 8.1),
    "Cm-244": Fission((150.1, 1161.7, 2998.4, 3331.6, 1837.8, 429.8, 87.9, 2.7), 7.0),
    "Pu-240": Fission((631.9, 2319.6, 3333.2, 2528.2, 986.5, 180.2, 20.4), 6.5),
    "U-238": Fission((481.7, 2485.2, 4253.0, 2284.1, 423.4, 72.5), 6.5),
}
"""Spontaneous fission, by the name of the source."""
INDUCED_FISSION = Fission((62.6, 611.9, 2265.6, 3260.6, 2588.4, 956.1, 224.7, 25.9, 4.2), 7.2)
"""Pu-239 and neutrons of 2 MeV, which is what multiplies the neutrons in plutonium."""


def pair_correlation(cosine: Floats) -> Floats:
    """Return how common pairs of fission neutrons are at some angles, over isotropic pairs.

    Parameters
    ----------
    cosine
        Of the angle between the two neutrons.
    """
    return np.asarray(legval(cosine, PAIR_LEGENDRE))
