"""BLEU with a paired test, chrF3 and METEOR, of one test set's translations."""

from functools import cache
from statistics import fmean
from types import SimpleNamespace

import numpy as np
from nltk.stem import SnowballStemmer
from nltk.translate.meteor_score import single_meteor_score
from sacrebleu.metrics import CHRF

from rescoring.arrays import Bools, Floats
from rescoring.metrics.references import References
from rescoring.settings import Matching
from rescoring.text.conventions import Conventions
from rescoring.text.tokens import Tokens
from tuning.significance import bootstrap_p, bootstrap_scores

SNOWBALL_LANGUAGES = {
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


class QualityMetrics:
    """Scores translations of one test set. Each method takes one translation for each reference.

    Attributes:
        name: The test set's name, for messages.
        reference_lines: The reference translations.
        matching: How text is cased and tokenised before it is compared.
        references: The references, prepared for BLEU.
        bleu_metric: The BLEU metric.
    """

    def __init__(self, name: str, reference_lines: list[str], matching: Matching) -> None:
        self.name = name
        self.reference_lines = reference_lines
        self.matching = matching
        conventions = Conventions.of(Tokens.from_lines(reference_lines))
        self.references = References.of(
            [(name, reference_lines)], [conventions], len(reference_lines), name, matching
        )
        self.bleu_metric = self.references.metric("bleu")

    @property
    def signature(self) -> str:
        """BLEU's signature, which says how it was computed."""
        return self.references.signature(self.bleu_metric)

    def bleu(self, translations: list[str], subset: Bools | None = None) -> float:
        """Return the corpus BLEU of `translations`, or of those in the mask `subset`."""
        counts = self.references.counts(self.bleu_metric, Tokens.from_lines(translations))
        if subset is not None:
            counts = counts[subset]
        return self.bleu_metric.score(counts.sum(0, np.float64))

    def p_value(self, translations: list[str], baseline: list[str]) -> float:
        """Return the paired bootstrap's p-value for BLEU of `translations` against `baseline`."""
        resampled_differences = self._resample_bleu(translations) - self._resample_bleu(baseline)
        return bootstrap_p(resampled_differences, self.bleu(translations) - self.bleu(baseline))

    def chrf3(self, translations: list[str]) -> float:
        """Return the corpus chrF3 of `translations`."""
        metric = CHRF(beta=3, lowercase=self.matching.lowercase)
        return metric.corpus_score(translations, [self.reference_lines]).score

    def meteor(self, translations: list[str]) -> float:
        """Return the mean sentence METEOR of `translations`, from exact and stem matches."""
        language = SNOWBALL_LANGUAGES.get(self.matching.language or "en")
        stem = cache(SnowballStemmer(language).stem) if language else str
        stemmer = SimpleNamespace(stem=stem)
        references = self._tokenise(self.reference_lines)
        hypotheses = self._tokenise(translations)
        sentence_scores = [
            single_meteor_score(
                reference.split(), hypothesis.split(), stemmer=stemmer, wordnet=NO_SYNONYMS
            )
            for reference, hypothesis in zip(references, hypotheses, strict=True)
        ]
        return 100 * fmean(sentence_scores)

    def _resample_bleu(self, translations: list[str]) -> Floats:
        """The seed is fixed, so that every system is scored on the same resamples."""
        counts = self.references.counts(self.bleu_metric, Tokens.from_lines(translations))
        return bootstrap_scores(self.bleu_metric, counts, seed=1)

    def _tokenise(self, lines: list[str]) -> list[str]:
        return self.bleu_metric.words(Tokens.from_lines(lines)).lines()
