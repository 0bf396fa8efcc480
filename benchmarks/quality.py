"""Held-out BLEU: tune on each half of a list, rescore the other, and score both together."""

import tempfile
from pathlib import Path

import numpy as np
import sacrebleu

from benchmarks.common import LISTS, parser, show
from benchmarks.moses import Moses
from rescoring.arrays import group_of, group_sums
from rescoring.files import read_lines
from rescoring.metrics.bleu import Bleu
from rescoring.progress import log
from rescoring.table import best_rows
from rescoring.tokens import Tokens
from wikirescore import Tuning, Weights, read_nbest, rescore, score, tune

HALVES = ("dev", "test")


class Halves:
    def __init__(self, folder, tables):
        self.folder, self.tables = folder, tables
        self.references = [read_lines(folder / f"{half}.ref") for half in HALVES]

    def gains(self, half):
        table = self.tables[half]
        return Bleu().gains(
            Bleu().counts(table.tokens, table.offsets, [Tokens.from_lines(self.references[half])])
        )

    def bleu(self, translate):
        output = [line for half in (0, 1) for line in translate(half)]
        return sacrebleu.corpus_bleu(
            output, [sum(self.references, [])], tokenize="none", force=True
        ).score

    def held_out(self, tuner):
        def translate(half):
            return rescore(
                self.tables[half],
                tuner(self.tables[1 - half], self.folder / f"{HALVES[1 - half]}.ref"),
            ).translations

        return self.bleu(translate)

    def planted(self):
        """With one more feature: sentence BLEU, plus noise of its own deviation in the list."""
        tables = []
        for half, table in enumerate(self.tables):
            gains, sizes, sentences = (
                self.gains(half),
                np.diff(table.offsets),
                group_of(table.offsets),
            )
            centred = gains - (group_sums(gains, table.offsets) / sizes)[sentences]
            noise = np.sqrt(group_sums(centred**2, table.offsets) / sizes)[
                sentences
            ] * np.random.default_rng(half).normal(size=len(gains))
            tables.append(table.with_columns({"Planted0": gains + noise}))
        return Halves(self.folder, tables)


def moses_tuner(moses, method, seed, known):
    """Starts from the decoder's weights where the data has them, else from equal ones."""

    def tuner(table, references):
        rows = zip(
            group_of(table.offsets),
            table.tokens.lines(),
            table.features.matrix.tolist(),
            strict=True,
        )
        (moses.folder / "list").write_text(
            "".join(
                f"{n} ||| {text} ||| F= {' '.join(map(str, row))} ||| 0\n" for n, text, row in rows
            )
        )
        moses.extract("list", references)
        start = [
            known.get(name, 0 if known or name in table.added else 0.1) for name in table.names
        ]
        return Weights(dict(zip(table.names, getattr(moses, method)(start, seed), strict=True)))

    return tuner


def main():
    arguments = parser(__doc__)
    arguments.add_argument("list", choices=LISTS)
    arguments.add_argument("model", help="of the list's language")
    arguments.add_argument("--methods", nargs="+", default=["listnet", "mert", "mira", "pro"])
    arguments.add_argument("--moses", type=Path, help="a Moses folder, to compare with its tuners")
    options = arguments.parse_args()
    name, model, log.disabled = options.list, options.model, True
    folder = options.data.resolve() / name
    plain = Halves(folder, [read_nbest(folder / f"{half}.nbest.xz") for half in HALVES])
    decoder = plain.bleu(lambda half: plain.tables[half].texts(plain.tables[half].first_choices()))
    oracle = plain.bleu(
        lambda half: plain.tables[half].texts(
            best_rows(plain.gains(half), plain.tables[half].offsets)
        )
    )
    planted = plain.planted().held_out(
        lambda table, refs: tune(table, refs, tuning=Tuning(folds=0)).weights
    )
    show(
        name,
        f"decoder {decoder:.2f}",
        f"oracle {oracle:.2f}",
        f"planted feature {planted:.2f}",
        f"{(planted - decoder) / (oracle - decoder):.0%} of the gap",
    )
    known = Weights.load(folder / "moses.ini").values if (folder / "moses.ini").exists() else {}
    for label, halves in (
        ("decoder's features", plain),
        ("with the LSTM", Halves(folder, [score(t, model) for t in plain.tables])),
    ):
        found = {
            method: halves.held_out(
                lambda table, refs, m=method: (
                    tune(table, refs, tuning=Tuning(method=m, folds=0)).weights
                )
            )
            for method in options.methods
        }
        with tempfile.TemporaryDirectory() as work:
            for method in ("mert", "kbmira") if options.moses else ():
                moses = Moses(options.moses.resolve() / "bin", Path(work), threads=2)
                found[f"Moses {method}"] = np.mean(
                    [halves.held_out(moses_tuner(moses, method, seed, known)) for seed in (1, 2, 3)]
                )
        show(name, label, *(f"{method} {value:.2f}" for method, value in found.items()))


if __name__ == "__main__":
    main()
