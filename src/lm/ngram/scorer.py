"""n-gram models as scorers, through KenLM."""

import math
import os
import re
from functools import cache, cached_property
from typing import Any

import msgspec
import numpy as np

from lm.factors.lexicon import Lexicon
from rescoring.arrays import Bools, Floats, blocks, group_sums
from rescoring.errors import InputError, import_extra
from rescoring.files import AnyPath, checksum, reading
from rescoring.progress import progress
from rescoring.scorers.protocol import UNKNOWN
from rescoring.store import Folder, Kind
from rescoring.table import Table
from rescoring.text import TextHandling, escape
from rescoring.tokens import Tokens

FACTOR_NGRAMS = Kind("wikirescore n-gram model", 1, "wikirescore train-ngram")
ARPA = "model.arpa"
BINARY_MAGIC = b"mmap lm "
ORDER_LINE = re.compile(rb"^ngram +(\d+) *=", re.MULTILINE)


class KenlmScorer:
    """An ARPA or KenLM binary file over words."""

    kind, factor = "KenLM", "word"

    def __init__(self, path: AnyPath, language: str = "en") -> None:
        _check_header(path)
        self.kenlm = import_extra("kenlm")
        self.path, self.language, self.fingerprint = path, language, f"{checksum(path)}/{language}"

    @cached_property
    def model(self) -> Any:
        config = self.kenlm.Config()
        config.show_progress = False
        config.arpa_complain = self.kenlm.ARPALoadComplain.NONE
        try:
            return self.kenlm.Model(os.fspath(self.path), config)
        except OSError as error:
            if order := re.search(r"This model has order (\d+)", str(error)):
                raise InputError(
                    f"{self.path}: kenlm was built for orders below {order[1]}; "
                    "build it again with "
                    f"MAX_ORDER={order[1]} pip install --force-reinstall --no-cache-dir kenlm"
                ) from error
            reason = " ".join(str(error).rpartition("Exception")[2].split())
            raise InputError(
                f"{self.path}: KenLM cannot read it: {reason}; write it again"
            ) from error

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
        return {self.factor: log10 * math.log(10), UNKNOWN: counts}

    def words(self, table: Table) -> tuple[Tokens, Bools]:
        tokens = self._in_own_forms(table)
        return tokens, np.array(
            [w not in self.model or w in ("<s>", "</s>") for w in tokens.words], bool
        )

    def _in_own_forms(self, table: Table) -> Tokens:
        """The file does not say how its text was handled, but its words show it."""
        model = self.model
        text = TextHandling(self.language, penn="n't" in model)
        tokens = text.apply(table.tokens, table.is_tokenised or "." not in model)
        cased = any(word != word.lower() and word in model for word in tokens.words)

        def known_form(word: str) -> list[str]:
            word = word if cased else word.lower()
            return [word if word in model else escape(word)]

        return tokens.rewritten(known_form)


class FactorSettings(msgspec.Struct):
    factor: str


def as_classes(tokens: Tokens, lexicon: Lexicon, factor: str) -> Tokens:
    classes = dict(zip(tokens.words, lexicon.encode(tokens.words)[factor].tolist(), strict=True))
    return tokens.rewritten(lambda word: [str(classes[word])])


class FactorKenlmScorer(KenlmScorer):
    """A folder from train-ngram, over tags, clusters or categories."""

    def __init__(self, path: AnyPath) -> None:
        folder = Folder(path, FACTOR_NGRAMS)
        super().__init__(folder.file(ARPA))
        self.factor, self.lexicon = folder.settings(FactorSettings).factor, Lexicon.load(folder)
        self.fingerprint = folder.fingerprint

    def _in_own_forms(self, table: Table) -> Tokens:
        return as_classes(self.lexicon.tokens_of(table), self.lexicon, self.factor)


def _check_header(path: AnyPath) -> None:
    with reading(path) as file:
        start = file.read(1 << 16)
    if start.startswith(BINARY_MAGIC):
        return
    orders = [int(order) for order in ORDER_LINE.findall(start)]
    if b"\\data\\" not in start or not orders:
        raise InputError(
            f"{path}: not an ARPA or KenLM binary file; if it is text, train a model on it with "
            "wikirescore train-ngram"
        )
    if max(orders) == 1:
        raise InputError(f"{path}: holds only unigrams; KenLM needs an order of 2 or more")
