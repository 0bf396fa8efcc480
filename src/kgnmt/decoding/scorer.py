"""A translation system as a scorer, in its own direction or against it."""

from functools import cached_property

import numpy as np

from kgnmt.decoding.forced import paired_scores
from kgnmt.decoding.translator import Translator, encode
from kgnmt.model import MODEL
from kgnmt.text.side import UNKNOWN, Side
from rescoring.arrays import Floats, group_of, group_sums
from rescoring.errors import InputError
from rescoring.files import AnyPath
from rescoring.scorers import protocol
from rescoring.store import Folder, digest
from rescoring.subwords import whole_words
from rescoring.table import Table
from rescoring.text import TextHandling, detokenised, is_tokenised
from rescoring.tokens import Tokens


class NmtScorer:
    """log p(hypothesis | source). The prefixes of a sentence's hypotheses are scored once."""

    kind = "NMT"

    def __init__(
        self, path: AnyPath, device: str = "auto", language: str = "en", bfloat16: bool = False
    ) -> None:
        self.path, self.device, self.language, self.bfloat16 = path, device, language, bfloat16
        self.fingerprint = digest([Folder(path, MODEL).fingerprint, language, bfloat16])

    @cached_property
    def translator(self) -> Translator:
        return Translator(self.path, self.device, self.bfloat16)

    def score(self, table: Table) -> dict[str, Floats]:
        model = self.translator.model
        sources, targets = self._sources(table, model.source), self._hypotheses(table, model.target)
        return {
            "text": self.translator.score(sources, targets, group_of(table.offsets)),
            "units": targets.lengths.astype(np.float64),
            protocol.UNKNOWN: group_sums(targets.ids == UNKNOWN, targets.offsets),
        }

    def _hypotheses(self, table: Table, side: Side) -> Tokens:
        text = _as_trained(table.tokens, table.is_tokenised, side, self.language)
        return encode(side, text, table.path, table.hypotheses.line_numbers)

    def _sources(self, table: Table, side: Side) -> Tokens:
        if table.sources is None:
            raise InputError(f"{self.path} translates, so it needs the source text; give --source")
        text = Tokens.from_lines(table.sources)
        text = text if side.spelling.annotated else whole_words(text)
        tokenised = is_tokenised(text, side.spelling.tokenised)
        return encode(side, _as_trained(text, tokenised, side, "en"), "--source")


class InverseScorer(NmtScorer):
    """log p(source | hypothesis), by a system that translates the other way. It sees omissions."""

    kind = "Inverse"

    def score(self, table: Table) -> dict[str, Floats]:
        translator, model = self.translator, self.translator.model
        outputs = self._sources(table, model.target).take(group_of(table.offsets))
        outputs = outputs.reversed() if translator.reverse else outputs
        ready = translator.ready(len(outputs.ids))
        return {"text": paired_scores(ready, self._hypotheses(table, model.source), outputs)}


def _as_trained(text: Tokens, tokenised: bool, side: Side, language: str) -> Tokens:
    if tokenised == side.spelling.tokenised:
        return text
    if tokenised:
        return Tokens.from_lines(detokenised(text, language))
    return TextHandling(language).apply(text, tokenised=False)
