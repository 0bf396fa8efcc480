"""Machines unlike a developer's: nowhere to write, other Pythons, and files named like ours."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from rescoring import errors
from tests.helpers import write
from wikirescore import InputError
from wikirescore.shadowing import shadowing_message

KERNEL = """
import logging
from rescoring.kernels.jit import kernel

logging.basicConfig(level=logging.INFO)

@kernel
def double(x):
    return 2 * x

@kernel
def half(x):
    return x / 2

print(double(21), bool(double.stats.cache_hits))
"""


def python(*words, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_"))}
    return subprocess.run(
        [sys.executable, *words], capture_output=True, text=True, env=environment | variables
    )


def test_kernels_run_with_nowhere_to_cache_them():
    write("script.py", KERNEL)
    write("__pycache__", "a file, so that not even root can make the folder")
    done = python("script.py", HOME=str(write("home", "").resolve()))
    assert done.stdout == "42 False\n"
    assert done.stderr.count("NUMBA_CACHE_DIR") == 1


def test_kernels_run_when_the_caches_disk_is_full():
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    write("script.py", limit + KERNEL)
    assert python("script.py").stdout == "42 False\n"


def test_a_damaged_kernel_cache_mends_itself():
    write("script.py", KERNEL)
    python("script.py")
    [index] = Path("__pycache__").glob("*.nbi")
    index.write_bytes(index.read_bytes()[:40])
    assert python("script.py").stdout == "42 False\n"
    assert python("script.py").stdout == "42 True\n"


def test_scores_are_the_same_with_nowhere_to_cache_them(toy, command, monkeypatch):
    words = ("score", toy / "dev.nbest", "--model", toy / "lm", "--device", "cpu")
    expected = command(*words)[1]
    monkeypatch.setenv("WIKIRESCORE_CACHE", str(write("file", "") / "cache"))
    assert command(*words)[:2] == (0, expected)


@pytest.mark.parametrize(
    ("version", "remedy"), [((3, 12), "run pip install kenlm$"), ((3, 13), "cython .*kenlm.pyx")]
)
def test_the_remedy_for_a_missing_kenlm_suits_the_python(version, remedy, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(InputError, match=remedy):
        patch.setitem(sys.modules, "kenlm", None)
        patch.setattr(sys, "version_info", version)
        errors.import_extra("kenlm")


@pytest.mark.parametrize(
    ("file", "use", "named"),
    [
        ("wiki.py", "wikirescore.Index", "wiki.py"),
        ("tuning.py", "from wikirescore import Tuning", "tuning.py"),
        ("rescoring.py", "wikirescore.Reading", "rescoring.py"),
        ("lm/__init__.py", "wikirescore.Architecture", "lm"),
        ("lm.py", "wikirescore.score('list', '.')", "lm.py"),  # imported only during the call
    ],
)
def test_a_file_that_hides_a_package_is_named(file, use, named):
    Path(file).parent.mkdir(exist_ok=True)
    write(file, "")
    write("list", ["0 ||| a ||| F= 0"])
    done = python(write("script.py", ["import wikirescore", use]))
    assert done.stderr.splitlines()[-1].startswith(f"ImportError: {Path(named).resolve()}: hides")


def test_a_script_that_itself_hides_a_package_is_named():
    script = write("tuning.py", ["import wikirescore", "wikirescore.tune"]).resolve()
    assert python(script).stderr.splitlines()[-1].startswith(f"ImportError: {script}: hides")


def test_a_program_that_needs_no_hidden_package_still_runs():
    write("wiki.py", "raise SystemExit('was run')")
    done = python(write("script.py", ["import wikirescore", "print(wikirescore.Tuning().folds)"]))
    assert done.stdout == "4\n"
    assert "wiki.py: hides" in done.stderr


def test_a_model_folder_hides_nothing():
    Path("lm").mkdir()
    assert python("-W", "error", "-c", "import wikirescore; wikirescore.Training").returncode == 0
    assert shadowing_message() == ""
