"""exp and log in float32. Unlike libm's they have no call or branch, so loops vectorise."""

import numpy as np

from rescoring.kernels.jit import scalar_helper

_LOG2_E, _LN_2 = np.float32(1 / np.log(2)), np.float32(np.log(2))
_TAYLOR = tuple(np.float32(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))
_EXP_LIMIT = np.float32(80)


@scalar_helper
def exp(x: np.float32) -> np.float32:
    """e**x, with x clamped to ±80."""
    x = min(max(x, -_EXP_LIMIT), _EXP_LIMIT)
    power = np.rint(x * _LOG2_E)
    rest = x - power * _LN_2
    series = _TAYLOR[0] * rest + _TAYLOR[1]
    series = (series * rest + _TAYLOR[2]) * rest + _TAYLOR[3]
    series = ((series * rest + _TAYLOR[4]) * rest + _TAYLOR[5]) * rest + _TAYLOR[6]
    return series * np.int32((np.int32(power) + 127) << 23).view(np.float32)


_ATANH = tuple(np.float32(2 / odd) for odd in (7, 5, 3, 1))
_HALF_ROOT_2_BITS = int(np.float32(np.sqrt(0.5)).view(np.int32))


@scalar_helper
def log(x: np.float32) -> np.float32:
    """The natural log of a positive number."""
    bits = np.float32(x).view(np.int32)
    power = np.int32((bits - _HALF_ROOT_2_BITS) >> 23)
    mantissa = np.int32(bits - (power << 23)).view(np.float32)  # from 0.707 to 1.414
    z = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    series = ((_ATANH[0] * z * z + _ATANH[1]) * z * z + _ATANH[2]) * z * z + _ATANH[3]
    return np.float32(power) * _LN_2 + z * series
