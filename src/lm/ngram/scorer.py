"""n-gram models as scorers, through KenLM."""

import math
from functools import cache, cached_property
from typing import Any

import msgspec
import numpy as np

from lm.factors.lexicon import LEXICON_FILES, Lexicon
from lm.ngram.loading import check_header, load_model, sample_unigram_probs
from rescoring.arrays import Bools, Floats, blocks, group_sums
from rescoring.errors import import_extra
from rescoring.nbest.table import Table
from rescoring.runtime.progress import progress
from rescoring.scorers.protocol import OOV_COLUMN, TokenScores
from rescoring.storage.files import AnyPath, checksum
from rescoring.storage.folders import FolderKind, StoredFolder
from rescoring.text.conventions import Conventions
from rescoring.text.normalisation import TextHandling, detokenised, escape, with_hyphens
from rescoring.text.tokens import Tokens

ARPA_FILE = "model.arpa"
FILES = (ARPA_FILE, *LEXICON_FILES)
FACTOR_NGRAMS = FolderKind("wikirescore n-gram model", 2, "wikirescore train-ngram", FILES)
BATCH_HYPOTHESES = 50_000
# In a hypothesis, these are OOV words and not sentence boundaries.
BOUNDARY_WORDS = ("<s>", "</s>")


class KenlmScorer:
    """Scores hypotheses with an n-gram model over words.

    Args:
        path: An ARPA or KenLM binary file. It is loaded on first use.
        language: Whose rules tokenise or detokenise the hypotheses. By default it is detected
            from the model's vocabulary.
    """

    kind = "KenLM"
    factor = "word"

    def __init__(self, path: AnyPath, language: str | None = None) -> None:
        check_header(path)
        self.kenlm = import_extra("kenlm")
        self.path = path
        self.given_language = language
        self.fingerprint = f"{checksum(path)}/{language or 'en'}"

    @cached_property
    def model(self) -> Any:
        """The loaded `kenlm.Model`."""
        return load_model(self.kenlm, self.path)

    @cached_property
    def conventions(self) -> Conventions:
        """How the training text was written. The file does not say, but its unigrams show it."""
        return Conventions(sample_unigram_probs(self.model, self.path))

    @property
    def language(self) -> str:
        """The language that was given, or else the one that the vocabulary suggests."""
        return self.given_language or self.conventions.language

    def score(self, table: Table) -> dict[str, Floats]:
        """Return two columns for `table`: the natural log-probability and the OOV count."""
        tokens, is_oov = self.words(table)
        oov_counts = group_sums(is_oov[tokens.ids], tokens.offsets)
        tokens = _without_boundaries(tokens)
        log10_probs = np.empty(len(tokens))
        with progress("scoring", len(tokens), " hypotheses") as bar:
            for rows in blocks(len(tokens), BATCH_HYPOTHESES):
                lines = tokens.take(np.arange(rows.start, rows.stop)).lines()
                score_line = cache(self.model.score)  # n-best lists repeat hypotheses
                log10_probs[rows] = list(map(score_line, lines))
                bar.update(len(lines))
        return {self.factor: log10_probs * math.log(10), OOV_COLUMN: oov_counts}

    def token_scores(self, table: Table) -> TokenScores:
        """Return each token's log-probability, and each sentence end's."""
        tokens, is_oov = self.words(table)
        lines = _without_boundaries(tokens).lines()
        log10_probs = [score for line in lines for score, _, _ in self.model.full_scores(line)]
        return TokenScores(tokens, np.array(log10_probs) * math.log(10), is_oov)

    def words(self, table: Table) -> tuple[Tokens, Bools]:
        """Return the hypotheses as the model reads them, and which distinct words are OOV."""
        tokens = self._preprocess(table)
        is_oov = [word not in self.model or word in BOUNDARY_WORDS for word in tokens.words]
        return tokens, np.array(is_oov, bool)

    def _preprocess(self, table: Table) -> Tokens:
        """Give the hypotheses the training text's tokenisation, hyphens, case and escapes."""
        conventions = self.conventions
        tokens = self._match_tokenisation(table)
        tokens = with_hyphens(tokens, split=bool(conventions.splits_hyphens))

        def match_case_and_escapes(word: str) -> list[str]:
            if conventions.case == "lower":
                word = word.lower()
            elif conventions.case == "upper":
                word = word.upper()
            return [word if word in self.model else escape(word)]

        return tokens.rewritten(match_case_and_escapes)

    def _match_tokenisation(self, table: Table) -> Tokens:
        conventions = self.conventions
        alone, attached = conventions.punctuation
        # Raw text has a few lone marks, and tokenised text a few abbreviations.
        model_is_raw = conventions.is_punctuated and alone <= attached
        model_is_tokenised = conventions.is_punctuated and not model_is_raw

        tokens = table.tokens
        if model_is_tokenised and not table.is_tokenised:
            handling = TextHandling(self.language, penn=conventions.is_penn)
            return handling.apply(tokens, tokenised=False)
        if model_is_raw and table.is_tokenised:
            tokens = Tokens.from_lines(detokenised(tokens, self.language))
        return TextHandling().apply(tokens, tokenised=True)


def _without_boundaries(tokens: Tokens) -> Tokens:
    return tokens.rewritten(lambda word: ["<unk>" if word in BOUNDARY_WORDS else word])


class FactorNgramSettings(msgspec.Struct):
    """The manifest settings of an n-gram model's folder. `factor` is the one that it models."""

    factor: str


def words_to_classes(tokens: Tokens, lexicon: Lexicon, factor: str) -> Tokens:
    """Return `tokens` with each word replaced by its class id under `factor` in `lexicon`."""
    class_ids = lexicon.encode(tokens.words)[factor].tolist()
    class_of_word = dict(zip(tokens.words, class_ids, strict=True))
    return tokens.rewritten(lambda word: [str(class_of_word[word])])


class FactorKenlmScorer(KenlmScorer):
    """Scores hypotheses with an n-gram model over tags, clusters or categories.

    Args:
        path: The folder that train-ngram wrote.
    """

    def __init__(self, path: AnyPath) -> None:
        folder = StoredFolder(path, FACTOR_NGRAMS)
        super().__init__(folder.file(ARPA_FILE))
        self.factor = folder.settings(FactorNgramSettings).factor
        self.lexicon = Lexicon.load(folder)
        self.fingerprint = folder.fingerprint
        self.given_language = self.lexicon.rules.text.language

    def _preprocess(self, table: Table) -> Tokens:
        return words_to_classes(self.lexicon.tokens_of(table), self.lexicon, self.factor)
