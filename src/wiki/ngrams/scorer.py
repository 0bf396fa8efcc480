"""An index as a scorer, which needs no training."""

from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np

from rescoring.arrays import Bools, Floats, Ints, blocks
from rescoring.nbest.table import Table
from rescoring.runtime.progress import log
from rescoring.runtime.threads import parallel_map
from rescoring.scorers.protocol import OOV_COLUMN, TokenScores
from rescoring.storage.files import AnyPath
from rescoring.storage.folders import digest
from rescoring.storage.npy import load_mapped
from rescoring.text.tokens import Tokens
from wiki.editions import canonical_language
from wiki.index import Index
from wiki.ngrams import context
from wiki.ngrams.postings import Postings
from wiki.ngrams.tokeniser import tokenise
from wiki.ngrams.trie import OUTPUTS, Trie, score_ngrams
from wiki.ngrams.vocabulary import UNKNOWN, Vocabulary

BLOCK_ROWS = 1 << 15
MAX_SERIAL_ROWS = 1000  # starting threads would take longer
MIN_SENTENCES_FOR_LANGUAGE = 5
NO_WORDS = np.empty(0)
WORD_OUTPUTS = ("unigram", "articles", "document", OOV_COLUMN)


class IndexScorer:
    """Scores hypotheses by what an encyclopedia's articles say, and how they say it.

    Args:
        path: The folder that build-wikicat wrote.
        unrelated: Whether the list's sentences are unrelated, and not a talk or a document.
    """

    kind = "Wiki"
    needs_whole_list = True

    def __init__(self, path: AnyPath, unrelated: bool = False) -> None:
        index = Index(path)
        self.index = index
        self.folder = index.part("ngrams")
        self.unrelated = unrelated
        self.vocabulary = Vocabulary(self.folder)
        self.fingerprint = digest([self.folder.fingerprint, unrelated])
        self._trie = cache(partial(Trie.load, self.folder))
        self._last_list: tuple[Table, Tokens, Ints] | None = None

    def words(self, table: Table) -> tuple[Tokens, Bools]:
        """Return the hypotheses in the index's tokens, and which distinct ones no article has."""
        tokens, index_ids = self._tokenise(table)
        return tokens, index_ids == UNKNOWN

    def score(self, table: Table) -> dict[str, Floats]:
        """Return the columns that docs/wikipedia.md describes."""
        tokens, index_ids = self._tokenise(table)
        trie = self._trie(table.is_punctuated)
        ngram_scores = np.empty((len(table), len(OUTPUTS)))
        columns = dict(zip(OUTPUTS, ngram_scores.T, strict=True))

        def add_word_scores() -> None:
            sums = self._word_scores(tokens, index_ids, table.offsets)
            columns.update(zip(WORD_OUTPUTS, sums.T, strict=True))

        jobs: list[Callable[[], None]] = [add_word_scores]
        for rows in blocks(len(table), BLOCK_ROWS):
            offsets = tokens.offsets[rows.start : rows.stop + 1]
            scores = ngram_scores[rows]
            jobs.append(
                partial(score_ngrams, trie, index_ids, tokens.ids, offsets, scores, NO_WORDS)
            )
        run_all = parallel_map if len(table) > MAX_SERIAL_ROWS else map
        for _ in run_all(lambda job: job(), jobs):
            pass
        if self.unrelated:
            del columns["document"]
        # The stored probabilities are quantised, so more digits would only lengthen a scored list.
        return {name: values.round(3) for name, values in columns.items()}

    def token_scores(self, table: Table) -> TokenScores:
        """Return the n-gram model's log-probability of each token, and of each sentence end."""
        tokens, index_ids = self._tokenise(table)
        sums = np.empty((len(table), len(OUTPUTS)))
        log_probs = np.empty(len(tokens.ids) + len(table))
        trie = self._trie(table.is_punctuated)
        score_ngrams(trie, index_ids, tokens.ids, tokens.offsets, sums, log_probs)
        return TokenScores(tokens, log_probs, index_ids == UNKNOWN)

    @cached_property
    def _articles(self) -> tuple[Postings, int]:
        """Which articles have each word, and the number of articles."""
        return Postings.load(self.folder), len(load_mapped(self.folder.file("article-lengths.npy")))

    def _tokenise(self, table: Table) -> tuple[Tokens, Ints]:
        """The result is kept, because a list's words are checked just before it is scored."""
        if self._last_list is None or self._last_list[0] is not table:
            self._warn_of_another_language(table)
            penn = table.hypotheses.conventions.is_penn
            tokens = tokenise(table.tokens, self.index.language, table.is_punctuated, penn)
            self._last_list = (table, tokens, self.vocabulary.ids(tokens.words))
        return self._last_list[1:]

    def _warn_of_another_language(self, table: Table) -> None:
        """An encyclopedia quotes so many foreign words that the OOV rate would not show it."""
        if table.sentence_count < MIN_SENTENCES_FOR_LANGUAGE:
            return
        language = table.hypotheses.conventions.language
        if language not in ("en", canonical_language(self.index.language)):
            log.warning(
                f"{table.path}: seems to be in {language!r}, but {self.index.path} is in "
                f"{self.index.language!r}; use an index of the list's language"
            )

    def _word_scores(self, tokens: Tokens, index_ids: Ints, list_offsets: Ints) -> Floats:
        """Return WORD_OUTPUTS for each hypothesis."""
        word_count = len(tokens.words)
        bags = context.collect_bags(tokens.ids, tokens.offsets, list_offsets, word_count)
        unigram_probs = self.vocabulary.unigram_probs(index_ids)[bags.words]
        neighbours = 0 if self.unrelated else context.NEIGHBOURS
        postings, article_count = self._articles
        in_articles = context.article_probs(bags, index_ids, postings, article_count, neighbours)
        in_document = context.document_probs(bags, word_count)
        values = np.column_stack(
            [
                np.log(unigram_probs),
                context.log_ratios(in_articles, unigram_probs, context.ARTICLE_WEIGHT),
                context.log_ratios(in_document, unigram_probs, context.DOCUMENT_WEIGHT),
                index_ids[bags.words] == UNKNOWN,
            ]
        )
        return context.sum_entries(
            bags, values, tokens.ids, tokens.offsets, list_offsets, word_count
        )
