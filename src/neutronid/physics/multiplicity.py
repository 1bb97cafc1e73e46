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
        return np.asarray(np.divide(self.weights, sum(self.weights)))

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


def multiplied_moments(fission: Fission, multiplication: float) -> tuple[float, float]:
    """Return the pairs and the triples that leave a body of plutonium, for each neutron that does.

    They are the point model's (Ensslin et al., LA-13422-M), with no (alpha,n) neutrons.

    Parameters
    ----------
    fission
        The spontaneous fission.
    multiplication
        The neutrons that leave for each one of spontaneous fission; 1 in a small source.
    """
    (own_1, own_2, own_3), (induced_1, induced_2, induced_3) = (
        map(each.moment, (1, 2, 3)) for each in (fission, INDUCED_FISSION)
    )
    fissions = (multiplication - 1) / (induced_1 - 1)
    pairs = own_2 + fissions * own_1 * induced_2
    triples = own_3 + fissions * (3 * own_2 * induced_2 + own_1 * induced_3)
    triples += 3 * fissions**2 * own_1 * induced_2**2
    return multiplication * pairs / (2 * own_1), multiplication**2 * triples / (6 * own_1)


# A metal's atoms on each cm2 of 1 cm, per barn; the threshold of (n,2n) in MeV; its cross section
# at 14 MeV in barn; and the temperature of the neutrons then, in MeV. These are round figures for
# the natural element, which studies/pairs.py checks against Geant4 scenes.
_N_2N = {
    "lead": (0.033, 7.4, 2.2, 0.9),
    "tungsten": (0.063, 7.0, 2.1, 0.7),
    "iron": (0.085, 11.4, 0.45, 0.5),
}
_NONELASTIC_BARN = 1.35
"""Iron's at 14 MeV. In the heavy metals nearly all of it is (n,2n)."""


def doubling_chance(material: str, thickness_cm: float, energy_mev: Floats) -> Floats:
    """Return the chance that a neutron makes two in a layer, by (n,2n).

    The cross section rises from its threshold as the statistical model has it.

    Parameters
    ----------
    material, thickness_cm
        The layer. Light materials make none.
    energy_mev
        The neutrons' energies.
    """
    if material not in _N_2N:
        return 0 * energy_mev
    atoms, threshold_mev, barn, temperature_mev = _N_2N[material]
    excess = np.maximum(np.r_[energy_mev, 14.0] - threshold_mev, 0) / (1.5 * temperature_mev)
    rise = 1 - (1 + excess) * np.exp(-excess)
    # Other inelastic collisions take the neutron below the threshold first.
    removal_barn = max(barn, _NONELASTIC_BARN)
    removed = -np.expm1(-atoms * removal_barn * thickness_cm)
    return np.asarray(removed * barn / removal_barn * rise[:-1] / rise[-1])


def doubled_spectrum(material: str, mean_mev: float, energy_mev: Floats) -> Floats:
    """Return the density of the neutrons that (n,2n) gives, on any scale.

    Parameters
    ----------
    material
        A metal.
    mean_mev
        The mean energy of the neutrons that cause it. The two share what the threshold leaves.
    energy_mev
        Where the density is wanted.
    """
    _, threshold_mev, _, temperature_mev = _N_2N[material]
    temperature_mev = min(temperature_mev, max(mean_mev - threshold_mev, 0.5) / 5)
    return np.asarray(energy_mev * np.exp(-energy_mev / temperature_mev))
