"""Why categories can or cannot help on fr-en-news: how much of the choice they bear on."""

import numpy as np

from benchmarks.support.common import parser, show
from lm.factors.lexicon import OTHER
from lm.model import Model
from rescoring.arrays import group_ids
from wikirescore import read_nbest


def main():
    arguments = parser(__doc__)
    arguments.add_argument("models", nargs="+", help="with a category factor")
    options = arguments.parse_args()
    tables = [read_nbest(options.data / f"fr-en-news/{half}.nbest.xz") for half in ("dev", "test")]
    show("model", "classes", "labelled", "of the contested words", "and outside the vocabulary")
    for path in options.models:
        lexicon, flags = Model.load(path).lexicon, []
        for table in tables:
            tokens = lexicon.tokens_of(table)
            classes = {f: ids[tokens.ids] for f, ids in lexicon.encode(tokens.words).items()}
            flags.append(
                [classes["category"] != OTHER, classes["word"] == OTHER, _contested(table, tokens)]
            )
        labelled, unknown, contested = np.hstack(flags)
        shares = (labelled, labelled[contested], (labelled & unknown)[contested])
        show(path, lexicon.size("category"), *(f"{share.mean():.1%}" for share in shares))


def _contested(table, tokens):
    """Whether some hypothesis of the same sentence lacks each word."""
    rows = group_ids(tokens.offsets)
    sentences = group_ids(table.offsets)[rows]
    _, words = np.unique(sentences * len(tokens.words) + tokens.ids, return_inverse=True)
    holders = np.bincount(np.unique(words * len(table) + rows) // len(table))
    return holders[words] < np.diff(table.offsets)[sentences]


if __name__ == "__main__":
    main()
