import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from rescoring.kernels import fast_math, jit, simd
from tests.helpers import write

# It prints a kernel's result, whether that was cached, and whether numba's private API was used.
SUM_SCRIPT = """
import numpy as np
from rescoring.kernels import jit

@jit.array_helper
def add_ends(values):
    return values[0] + values[-1]

@jit.kernel
def run(values):
    return add_ends(values)

print(run(np.array([40, 2])), bool(run.stats.cache_hits), jit.HAS_PRIVATE_API)
"""

# numba itself needs the attribute, so it is missing only while the decorators are imported.
HIDE_ATTRIBUTE = """
import numba.core.caching, numba.core.cpu
hidden = {owner}.{name}
del {owner}.{name}
import rescoring.kernels.jit
{owner}.{name} = hidden
"""

# The kernel's signature names a class, so the cache index holds a pickle of that name.
PAIR_SCRIPT = """
import importlib, sys
import kernels

pair = getattr(importlib.import_module(sys.argv[1]), sys.argv[2])(40, 2)
print(kernels.add(pair), bool(kernels.add.stats.cache_hits))
"""
PAIR_KERNEL = """
from rescoring.kernels.jit import kernel

@kernel
def add(pair):
    return pair.left + pair.right
"""


def run_python(*arguments, **variables):
    """Run Python with numba's cache in the test's folder, and return the words that it prints."""
    environment = os.environ | {"NUMBA_CACHE_DIR": "cache", "PYTHONDONTWRITEBYTECODE": "1"}
    process = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=environment | variables
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.split()


def test_the_installed_numba_has_the_private_api():
    assert jit.HAS_PRIVATE_API


def test_kernels_are_compiled_and_cached_without_numbas_private_api():
    no_class = HIDE_ATTRIBUTE.format(owner="numba.core.caching", name="FunctionCache")
    no_option = HIDE_ATTRIBUTE.format(owner="numba.core.cpu._options_mixin", name="_nrt")
    write("summing.py", SUM_SCRIPT)
    assert run_python("-c", no_class + "import summing") == ["42", "False", "False"]
    assert run_python("-c", no_option + "import summing") == ["42", "True", "False"]


def test_the_fallback_runs_with_nowhere_to_cache():
    no_class = HIDE_ATTRIBUTE.format(owner="numba.core.caching", name="FunctionCache")
    write("script.py", no_class + SUM_SCRIPT)
    write("__pycache__", "a file, so that not even root can make a folder in it")
    unwritable = str(Path("__pycache__").resolve())
    output = run_python(
        "script.py", NUMBA_CACHE_DIR=unwritable, XDG_CACHE_HOME=unwritable, HOME=unwritable
    )
    assert output == ["42", "False", "False"]


def test_a_cache_index_that_names_a_lost_class_or_module_is_compiled_again():
    def run_with(module, name):
        definition = f"{name} = collections.namedtuple('{name}', 'left right')"
        write(f"{module}.py", ["import collections", definition])
        return run_python("script.py", module, name)

    write("kernels.py", PAIR_KERNEL)
    write("script.py", PAIR_SCRIPT)
    assert run_with("old_module", "OldPair") == ["42", "False"]
    [index] = Path("cache").rglob("*.nbi")

    assert b"OldPair" in index.read_bytes()
    assert run_with("old_module", "NewPair") == ["42", "False"]

    assert b"old_module" in index.read_bytes()
    Path("old_module.py").unlink()
    assert run_with("new_module", "NewPair") == ["42", "False"]
    assert run_with("new_module", "NewPair") == ["42", "True"]


@pytest.mark.parametrize("shape", [(1, 1, 1), (13, 7, 33), (50, 200, 95), (0, 4, 4)])
def test_the_product_equals_numpys(shape):
    rows, inputs, outputs = shape
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, inputs)).astype(np.float32)
    weights = rng.normal(size=(outputs, inputs)).astype(np.float32)
    panels = simd.pack(weights)
    out = np.full((rows + 1, len(panels) * simd.PANEL + 3), 7, np.float32)
    simd.multiply(x, panels, out)
    np.testing.assert_allclose(out[:rows, :outputs], x @ weights.T, atol=1e-4)
    assert (out[rows] == 7).all()
    assert (out[:, -3:] == 7).all()


def test_the_product_of_int16_pairs_is_exact():
    rng = np.random.default_rng(0)
    x = rng.integers(-3000, 3000, (14, 50), np.int16)
    weights = rng.integers(-3000, 3000, (64, 50), np.int16)
    out = np.zeros((14, 64), np.int32)
    simd.multiply(x.view(np.int32), simd.pack(weights.view(np.int32)), out)
    np.testing.assert_array_equal(out, x.astype(int) @ weights.T)


def test_exp_and_log_are_as_close_as_float32_allows():
    x = np.linspace(-20, 20, 5001, dtype=np.float32)
    powers = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(list(map(fast_math.exp, x)), powers, rtol=2e-6)
    np.testing.assert_allclose(list(map(fast_math.log, powers.astype(np.float32))), x, atol=4e-6)
