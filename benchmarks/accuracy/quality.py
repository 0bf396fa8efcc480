"""Held-out BLEU: tune on each half of a list, rescore the other, and score both together."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import sacrebleu

from benchmarks.support.common import LISTS, parser, show
from benchmarks.support.moses import Moses
from rescoring.arrays import group_ids, group_sums
from rescoring.metrics.bleu import Bleu
from rescoring.nbest.table import best_rows
from rescoring.runtime.progress import log
from rescoring.storage.files import read_lines
from rescoring.text.tokens import Tokens
from wikirescore import Tuning, Weights, read_nbest, rescore, score, tune

HALVES = ("dev", "test")
SEEDS = (1, 2, 3)


class Halves:
    def __init__(self, folder, tables):
        self.folder, self.tables = folder, tables
        self.references = [read_lines(folder / f"{half}.ref") for half in HALVES]

    def sentence_scores(self, half):
        table = self.tables[half]
        return Bleu().sentence_scores(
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
                self.sentence_scores(half),
                np.diff(table.offsets),
                group_ids(table.offsets),
            )
            centred = gains - (group_sums(gains, table.offsets) / sizes)[sentences]
            noise = np.sqrt(group_sums(centred**2, table.offsets) / sizes)[
                sentences
            ] * np.random.default_rng(half).normal(size=len(gains))
            tables.append(table.with_columns({"Planted0": gains + noise}))
        return Halves(self.folder, tables)


def start_weights(table, known):
    """The decoder's weights where the data has them, else equal ones. A model starts at 0."""
    return {
        name: known.get(name, 0 if known or name in table.added else 0.1) for name in table.names
    }


def own_tuner(method):
    """As `tune` runs by default: from the decoder's ranking, which is a feature, as is length."""
    return lambda table, refs: tune(table, refs, tuning=Tuning(method=method, folds=0)).weights


def own_tuner_like_moses(method, seed, known):
    """With only the features and the start that Moses's tuners get."""

    def tuner(table, references):
        start = Weights(start_weights(table, known))
        tuning = Tuning(method=method, folds=0, seed=seed)
        weights = tune(table, references, tuning=tuning, start=start).weights
        if weights.values.keys() != set(table.names):
            raise SystemExit(f"not the features that Moses gets: {list(weights.values)}")
        return weights

    return tuner


def moses_tuner(moses, method, seed, known):
    def tuner(table, references):
        moses.extract(write_features(moses.folder / "list", table), references)
        start = list(start_weights(table, known).values())
        return Weights(dict(zip(table.names, getattr(moses, method)(start, seed), strict=True)))

    return tuner


def write_features(path, table):
    """A list in which Moses's tuners see each of the table's columns as a dense feature."""
    rows = zip(
        group_ids(table.offsets), table.tokens.lines(), table.features.matrix.tolist(), strict=True
    )
    path.write_text(
        "".join(f"{n} ||| {text} ||| F= {' '.join(map(str, row))} ||| 0\n" for n, text, row in rows)
    )
    return path


def compare(halves, methods, known, moses):
    """Yields each comparison's name and its tuners' scores, as a mean over seeds and its range."""

    def over_seeds(make_tuner, names):
        for name in names:
            scores = [halves.held_out(make_tuner(name, seed, known)) for seed in SEEDS]
            yield f"{name} {np.mean(scores):.2f} ({min(scores):.2f} to {max(scores):.2f})"

    yield "ours by default", [f"{name} {halves.held_out(own_tuner(name)):.2f}" for name in methods]
    yield "ours with Moses's features and start", over_seeds(own_tuner_like_moses, methods)
    if moses:
        with tempfile.TemporaryDirectory() as work:
            programs = Moses(moses.resolve() / "bin", Path(work), threads=2)
            yield "Moses", over_seeds(partial(moses_tuner, programs), ("mert", "kbmira"))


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
            best_rows(plain.sentence_scores(half), plain.tables[half].offsets)
        )
    )
    planted = plain.planted().held_out(own_tuner("listnet"))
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
        for tuners, scores in compare(halves, options.methods, known, options.moses):
            show(name, label, tuners, *scores)


if __name__ == "__main__":
    main()
