import subprocess
import sys

import numpy as np
import pytest

from tests.test_tuning.simulated import simulated_problem
from tuning.registry import TUNERS, TunerType
from tuning.settings import Tuning
from tuning.tuners import tuner_named

calls = []


def recording_tuner(problem, settings):
    calls.append(problem.sentence_count)
    return np.ones_like(problem.start)


@pytest.mark.parametrize(("method", "sentences"), [("auto", [9, 9, 9, 9]), ("average", [12])])
def test_one_line_adds_a_tuner_to_those_that_combine_others(method, sentences, monkeypatch):
    monkeypatch.setitem(TUNERS, "new", TunerType(f"{__name__}:recording_tuner", "a new tuner"))
    calls.clear()
    tuner_named(method)(simulated_problem(0, sentences=12), Tuning(restarts=0))
    assert calls[: len(sentences)] == sentences


def test_the_registry_imports_nothing_slow():
    code = "import sys, tuning.registry; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numpy", "numba", "tuning.settings"}.isdisjoint(modules)
