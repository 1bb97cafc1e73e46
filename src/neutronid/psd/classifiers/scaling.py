"""Variables in standard units, which noise in a ratio cannot throw far."""

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.detector.classifiers import Scaling

REACH = 5.0
"""Standard units are held within this. It is a judgement that keeps both bands and bounds
outliers."""
_QUARTILES_IN_SIGMAS = 1.349
"""The interquartile range of a standard normal distribution."""


def fit_scaling(variables: Floats) -> Scaling:
    """Return the scaling by each feature's median and interquartile range.

    Parameters
    ----------
    variables
        The features, in the shape (events, features).
    """
    low, middle, high = np.quantile(variables, [0.25, 0.5, 0.75], axis=0)
    spread = np.where(high > low, (high - low) / _QUARTILES_IN_SIGMAS, variables.std(axis=0))
    return Scaling(centre=middle.tolist(), spread=tuple(np.where(spread > 0, spread, 1).tolist()))


def standardised(scaling: Scaling, variables: Floats) -> Floats:
    """Return the features in standard units, as float32 in the shape (features, events).

    Parameters
    ----------
    scaling
        Each feature's centre and spread.
    variables
        The features, in the shape (events, features).
    """
    units = np.array(variables.T, np.float32, order="C")
    units -= np.array(scaling.centre, np.float32)[:, None]
    units /= np.array(scaling.spread, np.float32)[:, None]
    return units.clip(-REACH, REACH, out=units)
