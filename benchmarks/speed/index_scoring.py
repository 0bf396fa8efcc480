"""score --model INDEX against KenLM's Python module, with a trigram of the same articles.

Each is a whole command that reads fr-en-moses's 600,000 hypotheses and writes them with scores.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path

import wikirescore as wr
from benchmarks.support.common import parser, run, show, side_by_side, wikirescore
from benchmarks.support.lists import join_halves

# The least that a script can do. It neither checks the list nor tokenises it.
SCRIPT = """
import sys, kenlm
model = kenlm.Model(sys.argv[1])
score, full_scores, write = model.score, model.full_scores, sys.stdout.write
for line in open(sys.argv[2]):
    number, text, features, total = line.split(" ||| ")
    %s
    write(f"{number} ||| {text} ||| {features} {new} ||| {total}")
"""
ONE_COLUMN = 'new = f"LM= {score(text):.3f}"'
# As near as KenLM comes to the index's columns: OOV words, and the n-grams found of each order.
FOUR_COLUMNS = """logs, orders, oov = zip(*full_scores(text))
    new = f"LM= {sum(logs):.3f} {sum(oov)} {orders.count(2)} {orders.count(3)}" """.strip()
OPEN = "import sys; from wiki.ngrams.scorer import IndexScorer; IndexScorer(sys.argv[1])"


def discarding_output(*words):
    subprocess.run(list(map(str, words)), stdout=subprocess.DEVNULL, check=True)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("build_binary", help="KenLM's program")
    arguments.add_argument("--work", type=Path, default=Path("work"), help="kept, to resume from")
    arguments.add_argument("--also", type=Path, nargs="*", default=[], help="more indexes to time")
    options = arguments.parse_args()
    work = options.work
    index = wr.build_index(work / "size-all", options.data / "wiki/en-large.xml.xz", topics=()).path
    arpa, binary = work / "articles.arpa", work / "articles.binary"
    if not binary.exists():
        run(*wikirescore("train-ngram", index, "--order", 3, "--lowercase", "--out", arpa))
        run(options.build_binary, "probing", arpa, binary)
    nbest, _ = join_halves(options.data / "fr-en-moses", work)

    def score(model, *words):
        return wikirescore("score", nbest, "--model", model, "--no-cache", *words)

    commands = {
        "the index, nine columns": score(index),
        "the index, one thread": score(index, "--threads", 1),
        **{str(other): score(other) for other in options.also},
        "a script, one column": (sys.executable, "-c", SCRIPT % ONE_COLUMN, binary, nbest),
        "a script, four columns": (sys.executable, "-c", SCRIPT % FOUR_COLUMNS, binary, nbest),
        "score --model trigram": score(binary),
        **{
            f"opening {path}": (sys.executable, "-c", OPEN, path) for path in [index, *options.also]
        },
    }
    times = side_by_side(
        {n: partial(discarding_output, *words) for n, words in commands.items()}, 5
    )
    for name, seconds in times.items():
        show(name, f"{seconds:.2f} s", f"{seconds / times['the index, nine columns']:.2f}x")


if __name__ == "__main__":
    main()
