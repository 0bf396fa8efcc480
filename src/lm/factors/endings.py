"""Guessing an unseen word's tag or cluster from its shape and ending."""

from collections import Counter, defaultdict
from collections.abc import Mapping

LONGEST_ENDING, MIN_WORDS = 4, 5


def _clues(word: str) -> list[str]:
    """From the most telling to the least."""
    shape = "0" if any(map(str.isdigit, word)) else "A" if word[:1].isupper() else "a"
    sizes = range(min(LONGEST_ENDING, len(word) - 1), 0, -1)
    return [*(shape + word[-size:].lower() for size in sizes), shape, ""]


def learn_endings(labels: Mapping[str, str]) -> dict[str, str]:
    """Each distinct word has one vote, so that rare words, which unseen ones resemble, decide."""
    votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for word, label in labels.items():
        for clue in _clues(word):
            votes[clue][label] += 1
    return {
        clue: found.most_common(1)[0][0]
        for clue, found in votes.items()
        if found.total() >= MIN_WORDS
    }


def guess(word: str, endings: Mapping[str, str]) -> str | None:
    return next((endings[clue] for clue in _clues(word) if clue in endings), None)
