"""A translation system as a scorer, in its own direction or against it."""

from functools import cached_property

import numpy as np

from kgnmt.decoding.forced import paired_scores
from kgnmt.decoding.translator import Translator, encode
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

# The wrong language takes this many times as many pieces as the right one, or more.
WRONG_PIECES_RATIO = 1.15


class NmtScorer:
    """log p(hypothesis | source). The prefixes of a sentence's hypotheses are scored once."""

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
        settings = [language or "en", bfloat16, *filter(None, [source_language])]
        self.fingerprint = digest([StoredFolder(path, MODEL).fingerprint, *settings])

    @cached_property
    def translator(self) -> Translator:
        return Translator(self.path, self.device, self.bfloat16)

    @property
    def sides(self) -> tuple[Side, Side]:
        """Those for the list's source text and for its hypotheses."""
        return self.translator.model.source, self.translator.model.target

    @property
    def language(self) -> str | None:
        return self.given_language or self.sides[1].spelling.language

    def words(self, table: Table) -> tuple[Tokens, Bools]:
        side = self.sides[1]
        words = side.words(self._hypothesis_text(table))
        return words, _are_unknown(side, words)

    def expect(self, table: Table) -> None:
        """Refuse a source in another language, and a system for the other direction."""
        source_side, side = self.sides
        self._sources(table)
        self.translator.ready(self._steps(self._hypotheses(table)))
        source_words = source_side.words(self._source_text(table))
        share, distinct = protocol.share_of(source_words, _are_unknown(source_side, source_words))
        if distinct < protocol.MIN_WORDS_TO_REFUSE or table.hypotheses.given.trusted:
            return
        words = side.words(self._hypothesis_text(table))
        if _fits_better(source_side, side, words) and _fits_better(side, source_side, source_words):
            other = self.path if self.kind == "Inverse" else f"inverse:{self.path}"
            raise InputError(f"{self.path}: translates the other way; give --model {other}")
        if share > protocol.MAX_UNKNOWN_SHARE:
            raise InputError(
                f"--source: {share:.0%} of its words are unknown to {self.path}; use a system "
                "for its language"
            )

    def score(self, table: Table) -> dict[str, Floats]:
        targets = self._hypotheses(table)
        return {
            "text": self.translator.score(self._sources(table), targets, group_ids(table.offsets)),
            "units": targets.lengths.astype(np.float64),
            protocol.OOV_COLUMN: group_sums(targets.ids == UNKNOWN, targets.offsets),
        }

    def _steps(self, hypotheses: Tokens) -> float:
        return len(hypotheses.ids) / estimate_sharing(hypotheses)

    def _hypotheses(self, table: Table) -> Tokens:
        lines = table.hypotheses.line_numbers
        return encode(self.sides[1], self._hypothesis_text(table), table.path, lines)

    def _sources(self, table: Table) -> Tokens:
        return encode(self.sides[0], self._source_text(table), "--source")

    def _hypothesis_text(self, table: Table) -> Tokens:
        side = self.sides[1]
        written = table.hypotheses.conventions
        return _as_trained(table.tokens, written, table.is_tokenised, side, self.given_language)

    def _source_text(self, table: Table) -> Tokens:
        if table.sources is None:
            raise InputError(f"{self.path} translates, so it needs the source text; give --source")
        side = self.sides[0]
        text = Tokens.from_lines(table.sources)
        text = text if side.spelling.annotated else merge_subwords(text)
        written = table.source_conventions
        tokenised = written.is_tokenised(side.spelling.tokenised)
        return _as_trained(text, written, tokenised, side, self.source_language)


class InverseScorer(NmtScorer):
    """log p(source | hypothesis), by a system that translates the other way. It sees omissions."""

    kind = "Inverse"

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.translator.model.target, self.translator.model.source

    def score(self, table: Table) -> dict[str, Floats]:
        translator = self.translator
        outputs = self._sources(table).take(group_ids(table.offsets))
        outputs = outputs.reversed() if translator.reverse else outputs
        ready = translator.ready(len(outputs.ids))
        return {"text": paired_scores(ready, self._hypotheses(table), outputs)}

    def _steps(self, hypotheses: Tokens) -> float:
        return len(hypotheses.ids)


def _as_trained(
    text: Tokens, written: Conventions, tokenised: bool, side: Side, language: str | None
) -> Tokens:
    if tokenised == side.spelling.tokenised:
        return text
    language = language or side.spelling.language or written.language
    if tokenised:
        return Tokens.from_lines(detokenised(text, language))
    return TextHandling(language).apply(text, tokenised=False)


def _are_unknown(side: Side, words: Tokens) -> Bools:
    """For each distinct word, whether any of its units is."""
    return np.array(
        [any(unit not in side.numbers for unit in side.split(word)) for word in words.words], bool
    )


def _fits_better(side: Side, other: Side, words: Tokens) -> bool:
    """Whether one side spells these words in clearly fewer pieces than the other."""
    uses = words.word_counts()
    own, others = (uses @ [len(each.split(word)) for word in words.words] for each in (side, other))
    return bool(others > WRONG_PIECES_RATIO * own)
