"""How a text is written: its tokenisation, case, escapes, hyphens and language.

Each is judged by the weight of all the evidence, so that no single token can decide it.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rescoring.text.normalisation import ESCAPE, HAN, SPLIT_HYPHENS, unescape
from rescoring.text.tokens import Tokens

SAMPLE_TOKENS = 200_000
# Full stops, commas and the like in Latin, Chinese, Arabic, Indic, Armenian, Ethiopic and Burmese.
PUNCTUATION = ".,?!。，、？！۔،؟।॥։።፣။၊"
UNSPACED = re.compile("[。，、？！]|[\u3040-\u30ff\u3400-\u9fff]{12}")
# Thai, Lao, Tibetan, Burmese and Khmer; and kana and Han, whose words have fewer letters.
UNSPACED_RUN = re.compile("[\u0e00-\u109f\u1780-\u17ff]{12}|[\u3040-\u30ff\u3400-\u9fff]{6}")
BARE = re.compile("['\"&<>\\[\\]|]")
HYPHENATED = re.compile(r"\w-\w")
PLACEHOLDER = re.compile(r"UNK|<\w+>|\[\w+\]|-[A-Z]{3}-")
KANA, HANGUL = re.compile("[\u3040-\u30ff]"), re.compile("[\uac00-\ud7a3]")
CLEAR_MARKS = 20
STRAY_SHARE = 0.005
MIN_CASED_SHARE = 0.005  # cased text has ten times as many capitals
# Those that Moses's tokeniser has rules or abbreviations for, and that have a list of stop words.
LANGUAGES = "en ca cs de el es et fi fr ga hi hu it lt lv nl pl pt ro ru sk sl sv"
MIN_STOP_WORD_SHARE = 0.25


@dataclass(frozen=True)
class Conventions:
    """`uses` holds how often each word occurs, or any numbers in proportion to that."""

    uses: Mapping[str, float]

    @classmethod
    def of(cls, tokens: Tokens) -> "Conventions":
        """Judged from evenly spread tokens, if there are many."""
        ids = tokens.ids
        if len(ids) > SAMPLE_TOKENS:
            # Not a fixed stride, which could fall in step with the sentences.
            golden_steps = np.arange(SAMPLE_TOKENS) * 0.6180339887498949 % 1
            ids = ids[np.sort(golden_steps * len(ids)).astype(np.int64)]
        counts = np.bincount(ids)
        return cls({tokens.words[i]: int(counts[i]) for i in np.flatnonzero(counts).tolist()})

    @cached_property
    def total(self) -> float:
        """Of all uses."""
        return sum(self.uses.values())

    def count(self, test: Callable[[str], object]) -> float:
        """The uses of the words that pass the test."""
        return sum(uses for word, uses in self.uses.items() if test(word))

    def share(self, test: Callable[[str], object]) -> float:
        """Their share of all uses."""
        return self.count(test) / (self.total or 1)

    @cached_property
    def punctuation(self) -> tuple[float, float]:
        """How often it stands alone, and how often it is attached to a word."""
        alone = sum(self.uses.get(mark, 0) for mark in PUNCTUATION)
        return alone, self.count(_has_attached_punctuation)

    def is_tokenised(self, usually: bool | None = None) -> bool:
        """Whether punctuation mostly stands alone. `usually` settles an unclear case."""
        alone, attached = self.punctuation
        if alone + attached <= STRAY_SHARE * self.total:  # as in speech transcripts
            return usually is not False
        if usually is not None and (alone + attached < CLEAR_MARKS or self.is_half_tokenised):
            return usually
        return alone >= attached

    @property
    def is_half_tokenised(self) -> bool:
        """Whether the evidence on tokenisation is split."""
        alone, attached = self.punctuation
        return 2 * min(alone, attached) > max(alone, attached)

    @cached_property
    def is_unspaced(self) -> bool:
        """Whether it is mostly in a script such as Thai or Japanese, and not split into words."""
        runs = sum(
            len(word) * uses for word, uses in self.uses.items() if UNSPACED_RUN.search(word)
        )
        return 2 * runs > sum(len(word) * uses for word, uses in self.uses.items())

    @cached_property
    def capital_share(self) -> float:
        """Of the words that have a capital, leaving out placeholders such as UNK."""
        return self.share(lambda word: word != word.lower() and not PLACEHOLDER.fullmatch(word))

    @cached_property
    def case(self) -> str:
        """'lower', 'upper' or 'mixed'."""
        if self.capital_share < MIN_CASED_SHARE:
            return "lower"
        small_share = self.share(lambda word: word != word.upper())
        return "upper" if self.capital_share > 0.5 and small_share < 0.05 else "mixed"

    @cached_property
    def is_escaped(self) -> bool | None:
        """Whether it has Moses's escapes, or None if it has nothing to escape."""
        escaped = self.count(lambda word: "&" in word and ESCAPE.search(word))
        bare = self.count(lambda word: BARE.search(word) and not ESCAPE.search(word))
        return escaped > bare if escaped or bare else None

    @cached_property
    def splits_hyphens(self) -> bool | None:
        """Whether it writes well @-@ known, or None if it has no hyphens."""
        split = sum(self.uses.get(mark, 0) for mark in SPLIT_HYPHENS)
        joined = self.count(lambda word: "-" in word and HYPHENATED.search(word))
        return split > joined if split or joined else None

    @cached_property
    def is_penn(self) -> bool:
        """Whether it writes do n't, where Moses writes don 't."""
        apostrophes = {w: unescape(w).lower() for w in self.uses if w.endswith(("t", "T"))}
        penn = self.count(lambda word: apostrophes.get(word) == "n't")
        return penn > self.count(lambda word: apostrophes.get(word) == "'t")

    @cached_property
    def language(self) -> str:
        """The language whose rules should tokenise it: 'en' unless another clearly fits."""
        for language, script in (("ja", KANA), ("ko", HANGUL), ("zh", HAN)):
            if self.share(script.search) > 0.2:
                return language
        from stopwordsiso import stopwords

        words = {word.lower(): 0.0 for word in self.uses if word.isalpha()}
        for word, uses in self.uses.items():
            if word.isalpha():
                words[word.lower()] += uses
        fits = {
            language: sum(words.get(word, 0) for word in stopwords(language))
            for language in LANGUAGES.split()
        }
        best = max(fits, key=fits.__getitem__)
        return best if fits[best] > MIN_STOP_WORD_SHARE * sum(words.values()) else "en"


def _has_attached_punctuation(word: str) -> bool:
    if not word.strip(PUNCTUATION):
        return False
    return word[-1] in PUNCTUATION or (not word.isascii() and bool(UNSPACED.search(word)))


def is_tokenised(tokens: Tokens, usually: bool | None = None) -> bool:
    """Whether punctuation mostly stands alone. `usually` settles an unclear case."""
    return Conventions.of(tokens).is_tokenised(usually)


def is_cased(tokens: Tokens) -> bool:
    """Whether more than a few stray words have capitals."""
    return Conventions.of(tokens).case != "lower"
