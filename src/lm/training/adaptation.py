"""Starting from a trained model: its lexicon and weights, extended to a new text's words."""

from collections import Counter
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa

from lm.corpus import Corpus
from lm.factors.learn import count_words
from lm.factors.lexicon import COUNT_COLUMN, RESERVED_CLASSES, Lexicon
from lm.factors.rare_words import RARE_PREFIX
from lm.model import Model
from rescoring.arrays import Floats

MIN_NEW_WORD_COUNT = 3  # rarer words are better left to their class
WORD_ARRAYS = ("embeddings.word.weight", "outputs.word.weight", "outputs.word.bias")


def extend_model(base: Model, corpus: Corpus, vocabulary: int) -> tuple[Lexicon, dict[str, Floats]]:
    """Return the base's lexicon and parameters, with classes for the corpus's frequent words.

    A new word starts as a copy of its OOV class, with its own share of that class's probability.
    If the corpus is lower-cased and the base is not, a word starts as its commonest spelling.

    Args:
        base: The trained model.
        corpus: The text to adapt to.
        vocabulary: Only this many of the corpus's most frequent words can be added.
    """
    old = base.lexicon
    spell = str.lower if corpus.text.lowercase else str
    old_rows: dict[str, int] = {}
    for row, name in enumerate(old.rules.classes["word"], RESERVED_CLASSES):
        old_rows.setdefault(name if name.startswith(RARE_PREFIX) else spell(name), row)
    word_counts = count_words(corpus)
    new_words = [
        word
        for word, count in word_counts.most_common(vocabulary)
        if count >= MIN_NEW_WORD_COUNT and word not in old_rows
    ]

    rules = msgspec.structs.replace(old.rules, text=corpus.text)
    training_words = _merge_words(old, word_counts, corpus.text.lowercase)
    lexicon = replace(old, rules=rules, training_words=training_words)
    lexicon = lexicon.with_classes(old.rules.classes | {"word": [*old_rows, *new_words]})

    rows = np.r_[range(RESERVED_CLASSES), list(old_rows.values()), old.encode(new_words)["word"]]
    arrays = dict(base.arrays)
    for name in set(WORD_ARRAYS).intersection(arrays):
        arrays[name] = arrays[name][rows.astype(int)]
    if new_words and "outputs.word.bias" in arrays:
        if old.is_open:
            shares = old.rare_log_probs(new_words)
        else:
            shares = np.full(len(new_words), -np.log(len(new_words) + 1))
        arrays["outputs.word.bias"][-len(new_words) :] += shares
    return lexicon, arrays


def _merge_words(old: Lexicon, word_counts: Counter[str], lowercase: bool) -> pa.Table:
    """The new text's words come first, with the base's labels for them, and then the base's."""
    table = old.training_words
    old_words = table["word"].to_pylist()
    spellings: dict[str, str] = {}  # the base's commonest, for each word
    for word in old_words:
        spellings.setdefault(word.lower() if lowercase else word, word)
    words = list(dict.fromkeys([*(word for word, _ in word_counts.most_common()), *spellings]))
    labels = old.stored_labels([spellings.get(word, word) for word in words]) | {"word": words}
    columns = {factor: pa.array(values, pa.string()) for factor, values in labels.items()}
    if old.is_open:
        counts = Counter(word_counts)
        for word, count in zip(old_words, table[COUNT_COLUMN].to_pylist(), strict=True):
            counts[word.lower() if lowercase else word] += count
        columns[COUNT_COLUMN] = pa.array([counts[word] for word in words], pa.int64())
    return pa.table(columns)
