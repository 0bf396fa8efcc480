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
    """Each function's median time. They take turns, so that a drifting machine affects all alike."""
    rounds = [
        {name: timed(function)[0] for name, function in functions.items()} for _ in range(repeats)
    ]
    return {name: median(times[name] for times in rounds) for name in functions}


def run(*words, cwd=None):
    """Run a whole process. Returns its output, and the peak memory of its largest part in GB."""
    command = [str(word) for word in words]
    with subprocess.Popen(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    return output.decode(), usage.ru_maxrss * 1024 / 1e9


def wikirescore(*words, cwd=None):
    return run(SCRIPTS / "wikirescore", *words, "--quiet", cwd=cwd)


def show(*cells):
    print(" | ".join(map(str, cells)), flush=True)
