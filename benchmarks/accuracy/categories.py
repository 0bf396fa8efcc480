"""Whether categories tell a model where a word outside its vocabulary belongs.

Two held-out sentences each have such a word, of different categories. The model should prefer
the true pair to the pair with those words exchanged; a tie counts as half.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.support.common import parser, show
from lm.corpus import Corpus
from lm.factors.lexicon import OTHER
from lm.model import Model
from lm.scoring.cpu import CpuBackend
from lm.scoring.walk import TreeWalker
from rescoring.arrays import group_ids
from rescoring.storage.folders import write_manifest
from wiki.categories.graph import GRAPH
from wikirescore import Factoring, Index

PAIRS = 1000


def draw_pairs(held_out, classes, seed):
    """Positions in held_out.ids: (pairs, 2)."""
    categories, sentences = classes["category"][held_out.ids], group_ids(held_out.offsets)
    usable = np.flatnonzero((classes["word"][held_out.ids] == OTHER) & (categories != OTHER))
    pairs = np.random.default_rng(seed).choice(usable, (3 * PAIRS, 2))
    differ = np.diff(categories[pairs]).ravel().astype(bool) & np.diff(
        sentences[pairs]
    ).ravel().astype(bool)
    return pairs[differ][:PAIRS]


def accuracy(model, held_out, pairs):
    sentences = group_ids(held_out.offsets)[pairs.ravel()]
    true, exchanged = held_out.take(sentences), held_out.take(sentences)
    exchanged.ids[true.offsets[:-1] + pairs.ravel() - held_out.offsets[sentences]] = held_out.ids[
        pairs[:, ::-1].ravel()
    ]
    walker, classes = TreeWalker(model, CpuBackend()), model.lexicon.encode(held_out.words)
    margins = walker.log_probabilities(true, classes) - walker.log_probabilities(exchanged, classes)
    margins = margins.sum(1).reshape(-1, 2).sum(1)
    return np.mean(np.where(abs(margins) < 1e-4, 0.5, margins > 0))


def write_shuffled_index(index, out):
    """The control: the same words are labelled, each as some other word is."""
    shutil.copytree(index, out)
    path, rows = (
        out / "categories/words.parquet",
        Index(index).graph.word_labels(10).table["label"].is_valid().to_numpy(),
    )
    words, order = pq.read_table(path), np.arange(len(rows))
    order[rows] = np.random.default_rng(0).permutation(order[rows])
    pq.write_table(
        words.set_column(
            words.column_names.index("categories"), "categories", words["categories"].take(order)
        ),
        path,
    )
    write_manifest(out / "categories", GRAPH, {})


def main():
    arguments = parser(__doc__)
    arguments.add_argument(
        "models", nargs="*", help="trained on news.en; the first one's labels choose the pairs"
    )
    arguments.add_argument(
        "--shuffle",
        nargs=2,
        type=Path,
        metavar=("INDEX", "OUT"),
        help="only write the control's index",
    )
    options = arguments.parse_args()
    if options.shuffle:
        write_shuffled_index(*options.shuffle)
        return
    with tempfile.TemporaryDirectory() as folder:
        corpus = Corpus.read(
            options.data / "fr-en-news/news.en.xz", Factoring(), Path(folder, "ids")
        )
        held_out = corpus.tokens.take(corpus.split()[1])
    pairs = draw_pairs(held_out, Model.load(options.models[0]).lexicon.encode(held_out.words), 0)
    for path in options.models:
        show(
            path,
            f"{accuracy(Model.load(path), held_out, pairs):.1%} of {len(pairs)} pairs",
            f"{len(np.unique(pairs))} words",
        )


if __name__ == "__main__":
    main()
