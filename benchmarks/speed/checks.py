"""The share of rescore's and tune's time that goes to guesses and checks, on a million hypotheses.

The list is fr-en-moses's two halves, repeated. Each command runs with those steps timed, so the
share does not depend on the noise between two runs.
"""

import sys
import tempfile
import time
from functools import wraps
from pathlib import Path
from pkgutil import resolve_name
from statistics import median

from benchmarks.support.common import parser, run, show, timed
from benchmarks.support.lists import join_halves

HYPOTHESES = 1_000_000
# Where each is looked up. The checks are generators, so they run inside `enforce`.
STEPS = [
    "wikirescore.inputs.lists:enforce",
    "wikirescore.api.rescore:enforce",
    "rescoring.formats.dialects:with_order",
    "rescoring.formats.shortlist:enforce",
    "rescoring.nbest.hypotheses:subword_scheme",
    "rescoring.nbest.table:Table.guesses",
    "rescoring.metrics.references:Conventions.of",
    "tuning.columns:is_constant",
]


def run_timed(words):
    """Run a command in this process, and print the seconds that the steps took."""
    spent, depth = [0], [0]

    def timing(function):
        @wraps(function)
        def timed_function(*arguments):
            start = time.perf_counter()
            depth[0] += 1
            result = function(*arguments)
            depth[0] -= 1
            spent[0] += (time.perf_counter() - start) * (depth[0] == 0)
            return result

        return timed_function

    for step in STEPS:
        cut = max(step.rfind(":"), step.rfind(".", step.index(":")))
        owner, name = resolve_name(step[:cut]), step[cut + 1 :]
        setattr(owner, name, timing(getattr(owner, name)))
    assert resolve_name("wikirescore.cli:run")(words) == 0
    print(spent[0])


def write_million(data, folder):
    nbest, references = join_halves(data / "fr-en-moses", folder)
    lines = [line.split(b" ", 1) for line in nbest.read_bytes().splitlines(keepends=True)]
    texts = references.read_bytes().splitlines(keepends=True)
    lines += [(int(number) + len(texts), rest) for number, rest in lines]
    count = int(lines[HYPOTHESES][0])
    nbest.write_bytes(b"".join(b"%d %b" % (int(n), rest) for n, rest in lines if int(n) < count))
    references.write_bytes(b"".join((2 * texts)[:count]))


def main():
    data = parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as name:
        write_million(data.resolve(), Path(name))
        nbest, references, weights = (
            Path(name, each) for each in ("all.nbest", "all.ref", "w.json")
        )
        for label, words in {
            "tune": ["tune", nbest, "--ref", references, "--out", weights],
            "rescore": ["rescore", nbest, "--weights", weights],
            "rescore --ref": ["rescore", nbest, "--weights", weights, "--ref", references],
        }.items():
            # On one thread, so that the steps' times add up.
            command = [
                sys.executable,
                "-m",
                "benchmarks.speed.checks",
                "--",
                *words,
                "--threads",
                1,
            ]
            runs = [timed(lambda command=command: run(*command)) for _ in range(3)]
            whole = median(seconds for seconds, _ in runs)
            steps = median(float(output.split()[-1]) for _, output in runs)
            show(
                label, f"{whole:.2f} s", f"guesses and checks {steps:.3f} s", f"{steps / whole:.1%}"
            )


if __name__ == "__main__":
    run_timed(sys.argv[2:]) if sys.argv[1:2] == ["--"] else main()
