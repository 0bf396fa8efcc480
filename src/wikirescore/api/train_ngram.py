"""Estimating an n-gram language model."""

from pathlib import Path

from lm.settings import DEFAULT_NGRAM_ORDER, Factoring
from rescoring.storage.files import AnyPath
from wikirescore.inputs.training_text import index_for_text


def train_ngram(
    text: AnyPath,
    out: AnyPath,
    *,
    order: int = DEFAULT_NGRAM_ORDER,
    factor: str = "word",
    wiki: AnyPath | None = None,
    factoring: Factoring | None = None,
    overwrite: bool = False,
) -> list[int]:
    """Estimate a modified Kneser-Ney n-gram model.

    Args:
        text: A file of one sentence per line, or an index, for its articles.
        out: The ARPA file to write; or a folder, for a factor other than the word.
        order: The longest n-grams, from 2 to 6.
        factor: What the n-grams are of.
        wiki: The index that gives words their categories.
        factoring: How words get their classes.
        overwrite: Replace an earlier model in `out`, which is otherwise kept beside the new one.

    Returns:
        The number of n-grams of each order, from the unigrams up.
    """
    index = index_for_text(text, wiki)
    from lm.ngram.train import train_ngrams

    return train_ngrams(text, Path(out), order, factor, factoring or Factoring(), index, overwrite)
