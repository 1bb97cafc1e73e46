"""Ambient dose equivalent H*(10) from neutron fluence."""

import numpy as np

from neutronid.core.arrays import Floats

USV_PER_H_IN_PSV_PER_S = 3600e-6
_H10_PSV_CM2 = {
    0.01: 10.5, 0.02: 16.6, 0.03: 23.7, 0.05: 41.1, 0.07: 60, 0.1: 88, 0.15: 132, 0.2: 170,
    0.3: 233, 0.5: 322, 0.7: 375, 0.9: 400, 1: 416, 1.2: 425, 2: 420, 3: 412, 4: 408, 5: 405,
    6: 400, 7: 405, 8: 409, 9: 420, 10: 440, 12: 480, 14: 520, 15: 540, 16: 555, 18: 570, 20: 600,
}  # fmt: skip
"""By energy in MeV, from ICRP Publication 74 (1996), table A.42."""


def dose_psv_cm2(energies_mev: Floats) -> Floats:
    """Return H*(10) for one neutron per cm2, interpolated on logarithmic axes.

    Parameters
    ----------
    energies_mev
        From 0.01 to 20 MeV. Beyond those the nearest value is held.

    Examples
    --------
    >>> dose_psv_cm2(np.array([1.0, 14.0])).round()
    array([416., 520.])
    """
    energies, doses = np.log(list(_H10_PSV_CM2.items())).T
    return np.asarray(np.exp(np.interp(np.log(energies_mev), energies, doses)))
