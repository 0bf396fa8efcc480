"""Tuning and rescoring against Moses's programs, as whole processes."""

import json
import shutil
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

from benchmarks.accuracy.quality import start_weights
from benchmarks.support.common import (
    SCRIPTS,
    parser,
    run,
    show,
    side_by_side,
    wikirescore,
)
from benchmarks.support.lists import join_halves
from benchmarks.support.moses import Moses
from wikirescore import Weights, evaluate, read_nbest, rescore, score, write_nbest


def with_lstm(nbest, model):
    """The list with the model's columns, which start at 0. Scoring is not part of the timing."""
    path = nbest.with_name("lstm.nbest")
    write_nbest(score(nbest, model), path)
    return path


def tuners(label, nbest, references, decoder, programs, threads):
    folder = nbest.parent
    moses = Moses(programs, folder, threads)
    table = read_nbest(nbest)
    found = {}
    weights = start_weights(table, Weights.load(decoder).values)
    Weights(weights).save(folder / "start.json")
    start = list(weights.values())

    def theirs(method):
        moses.extract(nbest, references)
        found[method] = getattr(moses, method)(start, 1)

    def ours(name, *options):
        words = ["tune", nbest, "--ref", references, "--threads", threads, "--json", *options]
        found[name] = json.loads(run(*wikirescore(*words), cwd=folder))["tuned"]

    def bleu(method):
        best = rescore(
            table, Weights(dict(zip(table.names, found[method], strict=True)))
        ).translations
        (folder / "best").write_text("".join(f"{line}\n" for line in best))
        return evaluate(folder / "best", references)[0].score

    alike = ["--start", folder / "start.json", "--folds", 0]
    quick = {
        "our mert": lambda: ours("our mert", "--method", "mert", *alike),
        "our mira": lambda: ours("our mira", "--method", "mira", *alike),
        "our listnet": lambda: ours("our listnet"),
        "kbmira": lambda: theirs("kbmira"),
    }
    side_by_side(quick, 1)
    times = side_by_side(quick, 5) | side_by_side({"mert": lambda: theirs("mert")}, 1)
    for own, peer in (("our mert", "mert"), ("our mira", "kbmira"), ("our listnet", "kbmira")):
        show(
            label,
            f"{threads} thread(s)",
            f"{own} {times[own]:.2f} s, BLEU {found[own]:.2f}",
            f"extractor + {peer} {times[peer]:.2f} s, BLEU {bleu(peer):.2f}",
            f"{times[peer] / times[own]:.1f}x",
        )


def rescoring(data, scripts, folder):
    lines = join_halves(data, folder)[0].read_bytes().splitlines(keepends=True)
    shutil.copy(data / "moses.ini", folder / "weights")
    for count in (1_000_000, 100):
        with (folder / "list").open("wb") as file:
            for row in range(count):
                number, _, rest = lines[row % len(lines)].partition(b" ")
                file.write(b"%d %b" % (int(number) + 999 * (row // len(lines)), rest))
        python = sys.executable
        commands = {
            "ours": f"'{SCRIPTS}/rescore' list --weights weights > ours",
            "theirs": f"'{python}' '{scripts}/rescore.py' weights < list | "
            f"'{python}' '{scripts}/topbest.py' > theirs",
        }
        times = side_by_side(
            {
                name: lambda c=c: subprocess.run(c, shell=True, cwd=folder, check=True)
                for name, c in commands.items()
            }
        )
        outputs = [(folder / name).read_text().splitlines() for name in commands]
        same = sum(a.strip() == b.strip() for a, b in zip(*outputs, strict=True)) / len(outputs[0])
        show(
            f"{count:,} hypotheses",
            f"rescore {times['ours']:.2f} s",
            f"rescore.py | topbest.py {times['theirs']:.2f} s",
            f"{times['theirs'] / times['ours']:.1f}x",
            f"{same:.1%} the same",
        )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("moses", type=Path, help="a Moses folder, with bin/ and scripts/")
    arguments.add_argument("model", help="a Swahili LSTM")
    options = arguments.parse_args()
    data, moses = options.data.resolve() / "en-sw-moses", options.moses.resolve()
    with tempfile.TemporaryDirectory() as folder:
        nbest, references = join_halves(data, Path(folder))
        # The decoder's weights are the optimum of its own features, which leaves little to search.
        lists = {"with the LSTM": with_lstm(nbest, options.model), "decoder's features": nbest}
        for (label, path), threads in product(lists.items(), (1, 2)):
            tuners(label, path, references, data / "moses.ini", moses / "bin", threads)
        rescoring(data, moses / "scripts/nbest-rescore", Path(folder))


if __name__ == "__main__":
    main()
