"""exp and log in float32. Unlike libm's they have no call or branch, so loops vectorise."""

import numpy as np

from rescoring.kernels.jit import scalar_helper

_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127
_LOG2_E = np.float32(1 / np.log(2))
_LN_2 = np.float32(np.log(2))
_EXP_LIMIT = np.float32(80)
_HALF_ROOT_2_BITS = int(np.float32(np.sqrt(0.5)).view(np.int32))
# The Taylor coefficients of e**x and of 2 * atanh(z) / z, from the highest power down.
_EXP_SERIES = tuple(np.float32(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))
_ATANH_SERIES = tuple(np.float32(2 / odd) for odd in (7, 5, 3, 1))


@scalar_helper
def exp(x: np.float32) -> np.float32:
    """Return e**x, with x clamped to ±80."""
    x = min(max(x, -_EXP_LIMIT), _EXP_LIMIT)
    # e**x = 2**exponent * e**remainder, and the remainder is small enough for a short series.
    exponent = np.rint(x * _LOG2_E)
    remainder = x - exponent * _LN_2
    series = _EXP_SERIES[0] * remainder + _EXP_SERIES[1]
    series = series * remainder + _EXP_SERIES[2]
    series = series * remainder + _EXP_SERIES[3]
    series = series * remainder + _EXP_SERIES[4]
    series = series * remainder + _EXP_SERIES[5]
    series = series * remainder + _EXP_SERIES[6]
    power_of_two_bits = (np.int32(exponent) + _EXPONENT_BIAS) << _MANTISSA_BITS
    return series * np.int32(power_of_two_bits).view(np.float32)


@scalar_helper
def log(x: np.float32) -> np.float32:
    """Return the natural log of x, which must be positive."""
    # x = 2**exponent * mantissa, with the mantissa from 0.707 to 1.414.
    bits = np.float32(x).view(np.int32)
    exponent = np.int32((bits - _HALF_ROOT_2_BITS) >> _MANTISSA_BITS)
    mantissa = np.int32(bits - (exponent << _MANTISSA_BITS)).view(np.float32)
    # log(mantissa) = 2 * atanh(z).
    z = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    series = _ATANH_SERIES[0] * z * z + _ATANH_SERIES[1]
    series = series * z * z + _ATANH_SERIES[2]
    series = series * z * z + _ATANH_SERIES[3]
    return np.float32(exponent) * _LN_2 + z * series
