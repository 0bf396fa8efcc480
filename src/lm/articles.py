"""An encyclopedia's articles as a text to learn from, before a model adapts to the user's own."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from lm.corpus import Corpus
from lm.factors.tags import word_of
from rescoring.arrays import Floats, group_sums
from rescoring.text.conventions import Conventions
from rescoring.text.normalisation import with_hyphens
from rescoring.text.tokens import Tokens
from wiki.articles import Pages
from wiki.index import Index

CANDIDATES_PER_WORD = 4  # at most this many words are read for each that is selected
CHARACTERS_PER_WORD = 5.3
TEXT_REPEATS = 2  # how often the user's own text is mixed in
MAX_TEXT_FRACTION = 0.25  # of the mixture
TEXT_WEIGHT = 0.7  # of the text's unigram model, which the articles' smooths
SPACE_BEFORE_CLITIC = re.compile(r" (?='(?:s|t|re|ve|ll|d|m)\b)", re.IGNORECASE)
LENGTH_PRIOR = 5  # words, so that a heading is not selected for its one word


def articles_like(text: Corpus, index: Index, word_count: int, file: Path) -> Corpus:
    """Read articles, write them as the text is written, and mix the text in.

    Args:
        text: The user's own text. Its validation sentences stay out of the mixture.
        index: The index whose articles are read.
        word_count: About how many words to train on.
        file: Where to write the word ids. It must outlive the corpus.

    Returns:
        A corpus that has counted all that was read. Its selected sentences are those that are
        most like the text, by the difference in unigram cross-entropy (Moore and Lewis 2010).
    """
    pages = Pages(index.path / "pages")
    wanted_characters = CANDIDATES_PER_WORD * CHARACTERS_PER_WORD * word_count
    shards = pages.shards[:: math.ceil(pages.character_count() / wanted_characters)]
    own = text.tokens.rewritten(lambda token: [word_of(token)])
    conventions = Conventions.of(own)
    own_rows = np.tile(text.split()[0], TEXT_REPEATS)
    fitting = np.cumsum(own.lengths[own_rows]) <= MAX_TEXT_FRACTION * word_count

    def blocks() -> Iterator[Tokens]:
        yield own.take(own_rows[fitting])
        for shard in shards:
            sentences = text.text.apply(pages.read_sentences(shard)[0], tokenised=False)
            if not conventions.is_punctuated:
                sentences = _as_transcript(sentences, conventions)
            yield with_hyphens(sentences, split=True) if conventions.splits_hyphens else sentences

    corpus = Corpus.from_blocks(blocks(), file, text.text)
    scores = _likeness(corpus, conventions)
    scores[: fitting.sum()] = np.inf
    best_first = np.argsort(-scores, kind="stable")
    is_selected = np.cumsum(corpus.tokens.lengths[best_first]) <= word_count
    is_selected[0] = True
    return replace(corpus, selected=np.sort(best_first[is_selected]))


def _as_transcript(sentences: Tokens, conventions: Conventions) -> Tokens:
    """Drop punctuation, and join "it 's" if the transcripts write "it's"."""
    if conventions.count(lambda word: "'" in word[1:]) > conventions.word_counts.get("'s", 0):
        sentences = Tokens.from_lines(SPACE_BEFORE_CLITIC.sub("", x) for x in sentences.lines())
    return sentences.rewritten(
        lambda word: [part for part in word.split("-") if any(map(str.isalnum, part))]
    )


def _likeness(corpus: Corpus, text: Conventions) -> Floats:
    """Return how much likelier each sentence's words are, on average, in the text."""
    text_probs = np.array([text.word_counts.get(word, 0) for word in corpus.tokens.words])
    ratios = text_probs / text.total / (corpus.counts.clip(min=1) / corpus.counts.sum())
    log_ratios = np.log(TEXT_WEIGHT * ratios + 1 - TEXT_WEIGHT).astype(np.float32)
    sums = group_sums(log_ratios[corpus.tokens.ids], corpus.tokens.offsets)
    return (sums - LENGTH_PRIOR) / (corpus.tokens.lengths + LENGTH_PRIOR)
