"""Detecting how a text is written: its tokenisation, case, escapes, hyphens and language.

Each is decided by the weight of all the evidence, so that no single token can decide it.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rescoring.text.normalisation import ESCAPE, HAN, SPLIT_HYPHENS, unescape
from rescoring.text.tokens import Tokens

SAMPLE_TOKENS = 200_000
INVERSE_GOLDEN_RATIO = 0.6180339887498949

# Full stops, commas and the like in Latin, Chinese, Arabic, Indic, Armenian, Ethiopic and Burmese.
PUNCTUATION = ".,?!。，、？！۔،؟।॥։።፣။၊"
UNTOKENISED_CJK = re.compile("[。，、？！]|[\u3040-\u30ff\u3400-\u9fff]{12}")
# Thai, Lao, Tibetan, Burmese and Khmer; and kana and Han, whose words have fewer letters.
UNSPACED_RUN = re.compile("[\u0e00-\u109f\u1780-\u17ff]{12}|[\u3040-\u30ff\u3400-\u9fff]{6}")
ESCAPABLE = re.compile("['\"&<>\\[\\]|]")
HYPHENATED = re.compile(r"\w-\w")
PLACEHOLDER = re.compile(r"UNK|<\w+>|\[\w+\]|-[A-Z]{3}-")
KANA = re.compile("[\u3040-\u30ff]")
HANGUL = re.compile("[\uac00-\ud7a3]")

MIN_PUNCTUATION_COUNT = 20  # fewer marks are weak evidence on tokenisation
STRAY_PUNCTUATION_FRACTION = 0.005
MIN_CASED_SHARE = 0.005  # cased text has ten times as many capitals
MIN_SCRIPT_FRACTION = 0.2
MIN_STOP_WORD_FRACTION = 0.25
# Those that Moses's tokeniser has rules or abbreviations for, and that have a list of stop words.
LANGUAGES = "en ca cs de el es et fi fr ga hi hu it lt lv nl pl pt ro ru sk sl sv"


@dataclass(frozen=True)
class Conventions:
    """How a text is written, as inferred from its unigram counts.

    Attributes:
        word_counts: How often each word occurs, or any numbers in proportion to that, such as a
            language model's unigram probabilities.
    """

    word_counts: Mapping[str, float]

    @classmethod
    def of(cls, tokens: Tokens) -> "Conventions":
        """Return the conventions of a text. Of a long one, an evenly spread sample is counted."""
        ids = tokens.ids
        if len(ids) > SAMPLE_TOKENS:
            # Not a fixed stride, which could fall in step with the sentences.
            fractions = np.arange(SAMPLE_TOKENS) * INVERSE_GOLDEN_RATIO % 1
            positions = np.sort(fractions * len(ids)).astype(np.int64)
            ids = ids[positions]
        counts = np.bincount(ids)
        occurring_ids = np.flatnonzero(counts).tolist()
        return cls({tokens.words[i]: int(counts[i]) for i in occurring_ids})

    @cached_property
    def total(self) -> float:
        """The number of tokens: the sum of all the counts."""
        return sum(self.word_counts.values())

    def count(self, predicate: Callable[[str], object]) -> float:
        """Return the number of tokens for which the predicate is true."""
        return sum(count for word, count in self.word_counts.items() if predicate(word))

    def fraction(self, predicate: Callable[[str], object]) -> float:
        """Return the fraction of the tokens for which the predicate is true."""
        return self.count(predicate) / (self.total or 1)

    @cached_property
    def punctuation(self) -> tuple[float, float]:
        """How often punctuation stands alone, and how often it is attached to a word."""
        alone = sum(self.word_counts.get(mark, 0) for mark in PUNCTUATION)
        attached = self.count(_has_attached_punctuation)
        return alone, attached

    @property
    def is_punctuated(self) -> bool:
        """Whether it has more than stray punctuation, as written text has and transcripts lack."""
        return sum(self.punctuation) > STRAY_PUNCTUATION_FRACTION * self.total

    def is_tokenised(self, prior: bool | None = None) -> bool:
        """Return whether punctuation mostly stands alone.

        Where the evidence is weak or split, the answer is `prior`, if one is given. Without one,
        text that has next to no punctuation counts as tokenised.
        """
        alone, attached = self.punctuation
        if not self.is_punctuated:
            return prior is not False
        is_unclear = alone + attached < MIN_PUNCTUATION_COUNT or self.is_half_tokenised
        if is_unclear and prior is not None:
            return prior
        return alone >= attached

    @property
    def is_half_tokenised(self) -> bool:
        """Whether the evidence on tokenisation is split, with neither side twice the other."""
        alone, attached = self.punctuation
        return 2 * min(alone, attached) > max(alone, attached)

    @cached_property
    def is_unspaced(self) -> bool:
        """Whether it is mostly in a script such as Thai or Japanese, and not split into words."""
        counts = self.word_counts.items()
        unspaced = sum(len(word) * count for word, count in counts if UNSPACED_RUN.search(word))
        characters = sum(len(word) * count for word, count in counts)
        return 2 * unspaced > characters

    @cached_property
    def capital_share(self) -> float:
        """The fraction of the tokens that have a capital, not counting placeholders such as UNK."""
        return self.fraction(lambda word: word != word.lower() and not PLACEHOLDER.fullmatch(word))

    @cached_property
    def case(self) -> str:
        """The text's casing: 'lower', 'upper' or 'mixed'."""
        if self.capital_share < MIN_CASED_SHARE:
            return "lower"
        lower_case_fraction = self.fraction(lambda word: word != word.upper())
        if self.capital_share > 0.5 and lower_case_fraction < 0.05:
            return "upper"
        return "mixed"

    @cached_property
    def is_escaped(self) -> bool | None:
        """Whether it has Moses's escapes, or None if it has nothing to escape."""
        escaped = self.count(lambda word: "&" in word and ESCAPE.search(word))
        not_escaped = self.count(lambda word: ESCAPABLE.search(word) and not ESCAPE.search(word))
        if not escaped and not not_escaped:
            return None
        return escaped > not_escaped

    @cached_property
    def splits_hyphens(self) -> bool | None:
        """Whether it writes "well @-@ known" for "well-known", or None if it has no hyphens."""
        split = sum(self.word_counts.get(mark, 0) for mark in SPLIT_HYPHENS)
        joined = self.count(lambda word: "-" in word and HYPHENATED.search(word))
        if not split and not joined:
            return None
        return split > joined

    @cached_property
    def is_penn(self) -> bool:
        """Whether it writes "do n't" as the Penn Treebank does, where Moses writes "don 't"."""
        candidates = [word for word in self.word_counts if word.endswith(("t", "T"))]
        normalised = {word: unescape(word).lower() for word in candidates}
        penn_count = self.count(lambda word: normalised.get(word) == "n't")
        moses_count = self.count(lambda word: normalised.get(word) == "'t")
        return penn_count > moses_count

    @cached_property
    def language(self) -> str:
        """The language whose rules should tokenise it: 'en' unless another clearly fits."""
        for language, script in (("ja", KANA), ("ko", HANGUL), ("zh", HAN)):
            if self.fraction(script.search) > MIN_SCRIPT_FRACTION:
                return language
        return self._language_by_stop_words()

    def _language_by_stop_words(self) -> str:
        from stopwordsiso import stopwords

        counts: dict[str, float] = {}
        for word, count in self.word_counts.items():
            if word.isalpha():
                lowered = word.lower()
                counts[lowered] = counts.get(lowered, 0.0) + count
        stop_word_counts = {}
        for language in LANGUAGES.split():
            stop_word_counts[language] = sum(counts.get(word, 0) for word in stopwords(language))
        best = max(stop_word_counts, key=stop_word_counts.__getitem__)
        if stop_word_counts[best] > MIN_STOP_WORD_FRACTION * sum(counts.values()):
            return best
        return "en"


def _has_attached_punctuation(word: str) -> bool:
    if not word.strip(PUNCTUATION):
        return False
    if word[-1] in PUNCTUATION:
        return True
    return not word.isascii() and bool(UNTOKENISED_CJK.search(word))


def is_tokenised(tokens: Tokens, prior: bool | None = None) -> bool:
    """Return whether the text's punctuation mostly stands alone. `prior` settles unclear cases."""
    return Conventions.of(tokens).is_tokenised(prior)


def is_cased(tokens: Tokens) -> bool:
    """Return whether more than a few stray words of the text have capitals."""
    return Conventions.of(tokens).case != "lower"
