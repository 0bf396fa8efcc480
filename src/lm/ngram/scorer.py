"""n-gram models as scorers, through KenLM."""

import math
from functools import cache, cached_property
from typing import Any

import msgspec
import numpy as np

from lm.factors.lexicon import Lexicon
from lm.ngram.loading import check_header, load_model, word_probabilities
from rescoring.arrays import Bools, Floats, blocks, group_sums
from rescoring.errors import import_extra
from rescoring.nbest.table import Table
from rescoring.runtime.progress import progress
from rescoring.scorers.protocol import OOV_COLUMN
from rescoring.storage.files import AnyPath, checksum
from rescoring.storage.folders import FolderKind, StoredFolder
from rescoring.text.conventions import Conventions
from rescoring.text.normalisation import TextHandling, detokenised, escape, with_hyphens
from rescoring.text.tokens import Tokens

ARPA = "model.arpa"
FILES = (ARPA, "lexicon.json", "lexicon.parquet", "categories.parquet")
FACTOR_NGRAMS = FolderKind("wikirescore n-gram model", 1, "wikirescore train-ngram", FILES)
MIN_PUNCTUATION_SHARE = 0.005


class KenlmScorer:
    """An ARPA or KenLM binary file over words."""

    kind, factor = "KenLM", "word"

    def __init__(self, path: AnyPath, language: str | None = None) -> None:
        check_header(path)
        self.kenlm = import_extra("kenlm")
        self.path = path
        self.given_language = language
        self.fingerprint = f"{checksum(path)}/{language or 'en'}"

    @cached_property
    def model(self) -> Any:
        return load_model(self.kenlm, self.path)

    @cached_property
    def conventions(self) -> Conventions:
        """The file does not say how its text was written, but its words' probabilities show it."""
        return Conventions(word_probabilities(self.model, self.path))

    @property
    def language(self) -> str:
        return self.given_language or self.conventions.language

    def score(self, table: Table) -> dict[str, Floats]:
        tokens, unknown = self.words(table)
        counts, log10 = group_sums(unknown[tokens.ids], tokens.offsets), np.empty(len(tokens))
        # A literal <s> or </s> is an unknown word, not a sentence boundary.
        tokens = tokens.rewritten(lambda word: ["<unk>" if word in ("<s>", "</s>") else word])
        with progress("scoring", len(tokens), " hypotheses") as bar:
            for rows in blocks(len(tokens), 50_000):
                lines = tokens.take(np.arange(rows.start, rows.stop)).lines()
                log10[rows] = list(map(cache(self.model.score), lines))
                bar.update(len(lines))
        return {self.factor: log10 * math.log(10), OOV_COLUMN: counts}

    def words(self, table: Table) -> tuple[Tokens, Bools]:
        tokens = self._in_own_forms(table)
        return tokens, np.array(
            [w not in self.model or w in ("<s>", "</s>") for w in tokens.words], bool
        )

    def _in_own_forms(self, table: Table) -> Tokens:
        own = self.conventions
        alone, attached = own.punctuation
        is_punctuated = alone + attached > MIN_PUNCTUATION_SHARE * own.total
        # Raw text has a few lone marks, and tokenised text a few abbreviations.
        is_raw = is_punctuated and alone <= attached
        tokens = table.tokens
        if is_raw and table.is_tokenised:
            tokens = Tokens.from_lines(detokenised(tokens, self.language))
        if is_punctuated and not is_raw and not table.is_tokenised:
            tokens = TextHandling(self.language, penn=own.is_penn).apply(tokens, tokenised=False)
        else:
            tokens = TextHandling().apply(tokens, tokenised=True)
        tokens = with_hyphens(tokens, split=bool(own.splits_hyphens))

        def known_form(word: str) -> list[str]:
            if own.case != "mixed":
                word = word.lower() if own.case == "lower" else word.upper()
            return [word if word in self.model else escape(word)]

        return tokens.rewritten(known_form)


class FactorSettings(msgspec.Struct):
    factor: str


def as_classes(tokens: Tokens, lexicon: Lexicon, factor: str) -> Tokens:
    classes = dict(zip(tokens.words, lexicon.encode(tokens.words)[factor].tolist(), strict=True))
    return tokens.rewritten(lambda word: [str(classes[word])])


class FactorKenlmScorer(KenlmScorer):
    """A folder from train-ngram, over tags, clusters or categories."""

    def __init__(self, path: AnyPath) -> None:
        folder = StoredFolder(path, FACTOR_NGRAMS)
        super().__init__(folder.file(ARPA))
        self.factor, self.lexicon = folder.settings(FactorSettings).factor, Lexicon.load(folder)
        self.fingerprint = folder.fingerprint
        self.given_language = self.lexicon.rules.text.language

    def _in_own_forms(self, table: Table) -> Tokens:
        return as_classes(self.lexicon.tokens_of(table), self.lexicon, self.factor)
