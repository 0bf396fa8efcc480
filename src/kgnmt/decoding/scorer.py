"""A translation system as a scorer, in the list's direction or in the inverse one."""

from functools import cached_property

import numpy as np

from kgnmt.decoding.forced import score_pairs
from kgnmt.decoding.translator import Translator, encode_within_limit
from kgnmt.model import MODEL
from kgnmt.text.side import UNKNOWN, Side
from rescoring.arrays import Bools, Floats, group_ids, group_sums
from rescoring.errors import InputError
from rescoring.nbest.table import Table
from rescoring.scorers import protocol
from rescoring.scorers.prefix_tree import estimate_sharing
from rescoring.storage.files import AnyPath
from rescoring.storage.folders import StoredFolder, digest
from rescoring.text.conventions import Conventions
from rescoring.text.normalisation import TextHandling, detokenised
from rescoring.text.subwords import merge_subwords
from rescoring.text.tokens import Tokens

# The wrong language's tokeniser needs this many times as many units as the right one, or more.
WRONG_LANGUAGE_UNIT_RATIO = 1.15


class NmtScorer:
    """Scores log p(hypothesis | source). The prefixes of a sentence's hypotheses are scored once.

    Args:
        path: The folder of a trained system. Its weights are loaded on first use.
        device: A torch device, or "auto".
        language: The hypotheses' language, for tokenising or detokenising them to match the
            training text. By default, the one that the system stores.
        source_language: The same for the source text.
        bfloat16: Whether to round matrix products to bfloat16 where the device supports it.
    """

    kind = "NMT"

    def __init__(
        self,
        path: AnyPath,
        device: str = "auto",
        language: str | None = None,
        source_language: str | None = None,
        bfloat16: bool = False,
    ) -> None:
        self.path = path
        self.device = device
        self.given_language = language
        self.source_language = source_language
        self.bfloat16 = bfloat16
        fingerprint_parts = [StoredFolder(path, MODEL).fingerprint, language or "en", bfloat16]
        if source_language:
            fingerprint_parts.append(source_language)
        self.fingerprint = digest(fingerprint_parts)

    @cached_property
    def translator(self) -> Translator:
        """The loaded system."""
        return Translator(self.path, self.device, self.bfloat16)

    @property
    def source_tokeniser(self) -> Side:
        """The tokeniser for the list's source text."""
        return self.translator.model.source

    @property
    def hypothesis_tokeniser(self) -> Side:
        """The tokeniser for the list's hypotheses."""
        return self.translator.model.target

    @property
    def language(self) -> str | None:
        """The hypotheses' language: the one that was given, or else the system's."""
        return self.given_language or self.hypothesis_tokeniser.spelling.language

    def words(self, table: Table) -> tuple[Tokens, Bools]:
        """Return the table's hypotheses as the model's words, and which distinct ones are OOV."""
        words = self.hypothesis_tokeniser.words(self._hypothesis_text(table))
        return words, _oov_mask(self.hypothesis_tokeniser, words)

    def expect(self, table: Table) -> None:
        """Check the whole table and choose a device for it, before any scoring.

        Raises:
            InputError: If the source is missing or in another language, a sentence is too long,
                or the system translates in the other direction.
        """
        source_tokeniser = self.source_tokeniser
        hypothesis_tokeniser = self.hypothesis_tokeniser
        self._encode_sources(table)  # raises if the source is missing or too long
        self.translator.prepare_inference(self._decoder_steps(self._encode_hypotheses(table)))

        source_words = source_tokeniser.words(self._source_text(table))
        is_oov = _oov_mask(source_tokeniser, source_words)
        source_oov_rate, distinct_words = protocol.text_oov_rate(source_words, is_oov)
        if distinct_words < protocol.MIN_WORDS_TO_REFUSE or table.hypotheses.given.trusted:
            return
        hypothesis_words = hypothesis_tokeniser.words(self._hypothesis_text(table))
        is_wrong_direction = _fits_better(
            hypothesis_words, source_tokeniser, than=hypothesis_tokeniser
        ) and _fits_better(source_words, hypothesis_tokeniser, than=source_tokeniser)
        if is_wrong_direction:
            suggestion = self.path if self.kind == "Inverse" else f"inverse:{self.path}"
            raise InputError(f"{self.path}: translates the other way; give --model {suggestion}")
        if source_oov_rate > protocol.MAX_OOV_RATE:
            raise InputError(
                f"--source: {source_oov_rate:.0%} of its words are unknown to {self.path}; use a "
                "system for its language"
            )

    def score(self, table: Table) -> dict[str, Floats]:
        """Return the log-probability, length in units and OOV count of each row of `table`."""
        hypotheses = self._encode_hypotheses(table)
        sources = self._encode_sources(table)
        return {
            "text": self.translator.score(sources, hypotheses, group_ids(table.offsets)),
            "units": hypotheses.lengths.astype(np.float64),
            protocol.OOV_COLUMN: group_sums(hypotheses.ids == UNKNOWN, hypotheses.offsets),
        }

    def _decoder_steps(self, hypotheses: Tokens) -> float:
        """Estimate how many units the decoder must process to score these hypotheses."""
        return len(hypotheses.ids) / estimate_sharing(hypotheses)

    def _encode_hypotheses(self, table: Table) -> Tokens:
        return encode_within_limit(
            self.hypothesis_tokeniser,
            self._hypothesis_text(table),
            origin=table.path,
            line_numbers=table.hypotheses.line_numbers,
        )

    def _encode_sources(self, table: Table) -> Tokens:
        return encode_within_limit(self.source_tokeniser, self._source_text(table), "--source")

    def _hypothesis_text(self, table: Table) -> Tokens:
        return _match_training_tokenisation(
            table.tokens,
            conventions=table.hypotheses.conventions,
            is_tokenised=table.is_tokenised,
            tokeniser=self.hypothesis_tokeniser,
            language=self.given_language,
        )

    def _source_text(self, table: Table) -> Tokens:
        if table.sources is None:
            raise InputError(f"{self.path} translates, so it needs the source text; give --source")
        tokeniser = self.source_tokeniser
        text = Tokens.from_lines(table.sources)
        if not tokeniser.spelling.annotated:
            text = merge_subwords(text)
        conventions = table.source_conventions
        return _match_training_tokenisation(
            text,
            conventions=conventions,
            is_tokenised=conventions.is_tokenised(tokeniser.spelling.tokenised),
            tokeniser=tokeniser,
            language=self.source_language,
        )


class InverseScorer(NmtScorer):
    """Scores log p(source | hypothesis), which penalises omissions.

    It takes the same arguments as `NmtScorer`, for a system that translates the other way.
    """

    kind = "Inverse"

    @property
    def source_tokeniser(self) -> Side:
        """The tokeniser for the list's source text, which is the system's target."""
        return self.translator.model.target

    @property
    def hypothesis_tokeniser(self) -> Side:
        """The tokeniser for the list's hypotheses, which are the system's source."""
        return self.translator.model.source

    def score(self, table: Table) -> dict[str, Floats]:
        """Return, for each row of `table`, the log-probability of its source sentence."""
        translator = self.translator
        targets = self._encode_sources(table).take(group_ids(table.offsets))
        if translator.reverse:
            targets = targets.reversed()
        model = translator.prepare_inference(len(targets.ids))
        return {"text": score_pairs(model, self._encode_hypotheses(table), targets)}

    def _decoder_steps(self, hypotheses: Tokens) -> float:
        return len(hypotheses.ids)


def _match_training_tokenisation(
    text: Tokens,
    conventions: Conventions,
    is_tokenised: bool,
    tokeniser: Side,
    language: str | None,
) -> Tokens:
    """Tokenise or detokenise the text if the system's training text was written the other way."""
    if is_tokenised == tokeniser.spelling.tokenised:
        return text
    language = language or tokeniser.spelling.language or conventions.language
    if is_tokenised:
        return Tokens.from_lines(detokenised(text, language))
    return TextHandling(language).apply(text, tokenised=False)


def _oov_mask(tokeniser: Side, words: Tokens) -> Bools:
    """For each distinct word, whether any of its units is out of the vocabulary."""
    is_oov = [
        any(unit not in tokeniser.unit_ids for unit in tokeniser.split_word(word))
        for word in words.words
    ]
    return np.array(is_oov, bool)


def _fits_better(words: Tokens, tokeniser: Side, than: Side) -> bool:
    """Whether `tokeniser` splits the words into clearly fewer units than the other one does."""
    word_counts = words.word_counts()
    unit_count = word_counts @ [len(tokeniser.split_word(word)) for word in words.words]
    other_unit_count = word_counts @ [len(than.split_word(word)) for word in words.words]
    return bool(other_unit_count > WRONG_LANGUAGE_UNIT_RATIO * unit_count)
