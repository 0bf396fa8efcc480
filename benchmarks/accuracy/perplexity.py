"""Word perplexity on held-out text: LSTMs against Kneser-Ney, and train-ngram against lmplz."""

import math
import tempfile
from pathlib import Path

import kenlm

from benchmarks.support.common import parser, seconds_and_memory, show, wikirescore
from lm.corpus import Corpus
from lm.model import Model
from wikirescore import Factoring, train_ngram


def ngram_perplexity(path, tokens):
    model = kenlm.Model(str(path))
    return math.pow(10, -sum(map(model.score, tokens.lines())) / (len(tokens.ids) + len(tokens)))


def write_text(path, tokens):
    path.write_text("".join(f"{line}\n" for line in tokens.lines()))
    return path


def main():
    arguments = parser(__doc__, data=False)
    arguments.add_argument("text", type=Path)
    arguments.add_argument(
        "--model", nargs="*", default=[], help="folders from train-lm on that text"
    )
    arguments.add_argument("--lmplz", help="KenLM's program")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        corpus = Corpus.read(options.text, Factoring(), folder / "ids")
        training, held_out = map(corpus.tokens.take, corpus.split())
        for path in options.model:
            show(path, f"{Model.load(path).settings.best.perplexity['word']:.1f}")
        if options.model:
            known = set(Model.load(options.model[0]).lexicon.rules.classes["word"])
            limited = [
                t.rewritten(lambda w: [w if w in known else "<rare>"]) for t in (training, held_out)
            ]
            for order in (2, 4):
                train_ngram(write_text(folder / "text", limited[0]), folder / "arpa", order=order)
                show(
                    f"Kneser-Ney {order}-gram, same vocabulary",
                    f"{ngram_perplexity(folder / 'arpa', limited[1]):.1f}",
                )
        if options.lmplz:
            text, arpa = write_text(folder / "text", training), folder / "arpa"
            commands = {
                "train-ngram": wikirescore("train-ngram", text, "--out", arpa),
                "lmplz": (
                    options.lmplz,
                    "-o",
                    5,
                    "-S",
                    "2G",
                    "-T",
                    folder,
                    "--text",
                    text,
                    "--arpa",
                    arpa,
                ),
            }
            for tool, command in commands.items():
                seconds, memory = seconds_and_memory(*command)
                show(
                    f"{tool} 5-gram",
                    f"{ngram_perplexity(arpa, held_out):.3f}",
                    f"{seconds:.1f} s",
                    f"{memory:.1f} GB",
                )


if __name__ == "__main__":
    main()
