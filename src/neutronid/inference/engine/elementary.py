"""A logarithm and an exponential that the compiler can spread over SIMD lanes.

Calls to the C library's cannot be, and they would be most of the cost of an evidence.
"""

import math

import numpy as np

from neutronid.runtime.compiled import vectorised

_LN2 = math.log(2.0)
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@vectorised
def log(x: float) -> float:
    """Return the natural logarithm, with a relative error of about 1e-15.

    The mantissa m is expanded as ``ln(m) = 2 artanh((m - 1) / (m + 1))``.

    Parameters
    ----------
    x
        A positive, finite number that is not subnormal.
    """
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    z = s * s
    series = 2 / 11 + z * (2 / 13 + z * (2 / 15 + z * (2 / 17 + z * (2 / 19))))
    series = 2.0 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * (2 / 9 + z * series))))
    return float(np.int32(exponent) * _LN2 + s * series)


@vectorised
def exp(x: float) -> float:
    """Return the exponential, by a Taylor series with a relative error of about 1e-11.

    Parameters
    ----------
    x
        The exponent, which is clipped to the range from -200 to 200.
    """
    x = min(max(x, -200.0), 200.0)
    exponent = np.floor(x * (1 / _LN2) + 0.5)
    r = x - exponent * _LN2
    series = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * (1 / 362880))))
    series = 1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * series))))
    bits = (np.int64(np.int32(exponent)) + _EXPONENT_BIAS) << _MANTISSA_BITS
    return float(series * np.int64(bits).view(np.float64))
