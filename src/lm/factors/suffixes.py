"""Guessing an OOV word's tag or cluster from its shape and its suffix."""

from collections import Counter, defaultdict
from collections.abc import Mapping

MAX_SUFFIX_LENGTH = 4
MIN_WORDS_PER_RULE = 5


def learn_suffix_rules(labels: Mapping[str, str]) -> dict[str, str]:
    """From each known word's label, return the most common label for each word signature.

    Each distinct word has one vote, so that rare words, which OOV words resemble, decide.
    """
    votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for word, label in labels.items():
        for signature in _signatures(word):
            votes[signature][label] += 1

    rules = {}
    for signature, label_counts in votes.items():
        if label_counts.total() >= MIN_WORDS_PER_RULE:
            best_label, _ = label_counts.most_common(1)[0]
            rules[signature] = best_label
    return rules


def guess_label(word: str, rules: Mapping[str, str]) -> str | None:
    """Return the label of the most specific of `rules` that matches `word`, or None."""
    for signature in _signatures(word):
        if signature in rules:
            return rules[signature]
    return None


def _signatures(word: str) -> list[str]:
    """Return the word's shape with ever shorter suffixes, then its shape alone, then ""."""
    if any(map(str.isdigit, word)):
        shape = "0"
    elif word[:1].isupper():
        shape = "A"
    else:
        shape = "a"
    longest = min(MAX_SUFFIX_LENGTH, len(word) - 1)
    with_suffixes = [shape + word[-length:].lower() for length in range(longest, 0, -1)]
    return [*with_suffixes, shape, ""]
