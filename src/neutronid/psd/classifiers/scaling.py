"""Variables in standard units, which noise in a ratio cannot throw far."""

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.detector.classifiers import Scaling

REACH = 5.0
"""Standard units are held within this."""
_QUARTILES_IN_SIGMAS = 1.349


def fit_scaling(variables: Floats) -> Scaling:
    low, middle, high = np.quantile(variables, [0.25, 0.5, 0.75], axis=0)
    spread = np.where(high > low, (high - low) / _QUARTILES_IN_SIGMAS, variables.std(axis=0))
    return Scaling(centre=middle.tolist(), spread=tuple(np.where(spread > 0, spread, 1).tolist()))


def standardised(scaling: Scaling, variables: Floats) -> Floats:
    """(variables, events) as float32, from (events, variables)."""
    units = np.array(variables.T, np.float32, order="C")
    units -= np.array(scaling.centre, np.float32)[:, None]
    units /= np.array(scaling.spread, np.float32)[:, None]
    return units.clip(-REACH, REACH, out=units)
