"""BLEU with a paired test, chrF3 and METEOR, of one test set's translations."""

from functools import cache
from statistics import fmean
from types import SimpleNamespace

import numpy as np
from nltk.stem import SnowballStemmer
from nltk.translate.meteor_score import single_meteor_score
from sacrebleu.metrics import CHRF

from rescoring.arrays import Bools
from rescoring.metrics.references import References
from rescoring.settings import Matching
from rescoring.text.conventions import Conventions
from rescoring.text.tokens import Tokens
from tuning.significance import bootstrap_p, bootstrap_scores

STEMMERS = {
    "ar": "arabic",
    "da": "danish",
    "de": "german",
    "en": "english",
    "es": "spanish",
    "fi": "finnish",
    "fr": "french",
    "hu": "hungarian",
    "it": "italian",
    "nl": "dutch",
    "no": "norwegian",
    "pt": "portuguese",
    "ro": "romanian",
    "ru": "russian",
    "sv": "swedish",
}
NO_SYNONYMS = SimpleNamespace(synsets=lambda word: [])  # WordNet is a download, and only English


class Judge:
    def __init__(self, name: str, lines: list[str], matching: Matching) -> None:
        self.lines, self.matching = lines, matching
        tokens = Tokens.from_lines(lines)
        self.references = References.of(
            [(name, lines)], [Conventions.of(tokens)], len(lines), name, matching
        )
        self.metric = self.references.metric("bleu")

    @property
    def signature(self) -> str:
        return self.references.signature(self.metric)

    def bleu(self, translations: list[str], chosen: Bools | None = None) -> float:
        counts = self.references.counts(self.metric, Tokens.from_lines(translations))
        return self.metric.score((counts if chosen is None else counts[chosen]).sum(0, np.float64))

    def p_value(self, translations: list[str], baseline: list[str]) -> float:
        ours, theirs = (
            bootstrap_scores(self.metric, self.references.counts(self.metric, tokens), seed=1)
            for tokens in map(Tokens.from_lines, (translations, baseline))
        )
        return bootstrap_p(ours - theirs, self.bleu(translations) - self.bleu(baseline))

    def chrf3(self, translations: list[str]) -> float:
        metric = CHRF(beta=3, lowercase=self.matching.lowercase)
        return metric.corpus_score(translations, [self.lines]).score

    def meteor(self, translations: list[str]) -> float:
        """The mean over sentences, from exact and stem matches."""
        language = STEMMERS.get(self.matching.language or "en")
        stemmer = SimpleNamespace(stem=cache(SnowballStemmer(language).stem) if language else str)
        texts = (
            self.metric.words(Tokens.from_lines(t)).lines() for t in (self.lines, translations)
        )
        return 100 * fmean(
            single_meteor_score(wanted.split(), given.split(), stemmer=stemmer, wordnet=NO_SYNONYMS)
            for wanted, given in zip(*texts, strict=True)
        )
