import numpy as np
import pytest

from rescoring.kernels import fast_math, simd


@pytest.mark.parametrize("shape", [(1, 1, 1), (13, 7, 33), (50, 200, 95), (0, 4, 4)])
def test_the_product_equals_numpys(shape):
    rows, depth, outputs = shape
    rng = np.random.default_rng(0)
    x, weights = (rng.normal(size=(n, depth)).astype(np.float32) for n in (rows, outputs))
    panels = simd.pack(weights)
    out = np.full((rows + 1, len(panels) * simd.PANEL + 3), 7, np.float32)
    simd.multiply(x, panels, out)
    np.testing.assert_allclose(out[:rows, :outputs], x @ weights.T, atol=1e-4)
    assert (out[rows] == 7).all() and (out[:, -3:] == 7).all()


def test_the_product_of_int16_pairs_is_exact():
    rng = np.random.default_rng(0)
    x, weights = (rng.integers(-3000, 3000, (n, 50), np.int16) for n in (14, 64))
    out = np.zeros((14, 64), np.int32)
    simd.multiply(x.view(np.int32), simd.pack(weights.view(np.int32)), out)
    np.testing.assert_array_equal(out, x.astype(int) @ weights.T)


def test_exp_and_log_are_as_close_as_float32_allows():
    x = np.linspace(-20, 20, 5001, dtype=np.float32)
    powers = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(list(map(fast_math.exp, x)), powers, rtol=2e-6)
    np.testing.assert_allclose(list(map(fast_math.log, powers.astype(np.float32))), x, atol=4e-6)
