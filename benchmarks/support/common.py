"""Timing, and the arguments that benchmarks share."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

LISTS = ("fr-en-news", "en-sw-moses")
SCRIPTS = Path(sys.executable).parent
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

# These would slow the Python programs on both sides of a comparison.
for variable in ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"):
    os.environ.pop(variable, None)


def parser(description, data=True):
    arguments = argparse.ArgumentParser(description=description)
    if data:
        arguments.add_argument("data", type=Path, help="the data folder (see docs/results.md)")
    return arguments


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def side_by_side(functions, repeats=3):
    """Each function's median time. They take turns, so that drift affects all alike."""
    rounds = [
        {name: timed(function)[0] for name, function in functions.items()} for _ in range(repeats)
    ]
    return {name: median(times[name] for times in rounds) for name in functions}


def run(*words, cwd=None):
    done = subprocess.run(
        list(map(str, words)), cwd=cwd, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise SystemExit(f"failed: {done.args}\n{done.stderr[-2000:]}")
    return done.stdout


def wikirescore(*words):
    return SCRIPTS / "wikirescore", *words, "--quiet"


def seconds_and_memory(*words, cwd=None):
    """Of a whole command, with the peak of its largest process in GB.

    A small process starts it, because a child inherits its parent's peak.
    """
    seconds, output = timed(lambda: run(sys.executable, "-S", "-c", MEASURE, *words, cwd=cwd))
    return seconds, int(output.split()[-1]) * 1024 / 1e9


def show(*cells):
    print(" | ".join(map(str, cells)), flush=True)
