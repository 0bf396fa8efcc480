"""The demo's data: n-best lists that are simulated by corrupting real news sentences."""

import re
from enum import IntEnum
from pathlib import Path

import numpy as np

from rescoring.storage.files import write_atomically
from rescoring.storage.folders import json_line
from rescoring.text.normalisation import TextHandling
from rescoring.text.tokens import Tokens

SENTENCES_PER_LIST = 200
LIST_DEPTH = 30
ERROR_SITES = 7  # the positions in a sentence where its hypotheses can differ
DECODER_NOISE = 2.0  # the deviation of the decoder's score, in errors
SENTENCE_END = re.compile(r"(?<=[a-z]{2}\.)\s+(?=[A-Z\"])")
# Made-up mistakes of the kind that speech recognisers make: an id, the first choice, the second.
EXAMPLES = (
    ("moon", "kneel armstrong walked on the moon .", "neil armstrong walked on the moon ."),
    (
        "physics",
        "einstein wrote about general relatively .",
        "einstein wrote about general relativity .",
    ),
    (
        "alaska",
        "the ferry sails to the illusion islands .",
        "the ferry sails to the aleutian islands .",
    ),
)


class _WordError(IntEnum):
    SWAP = 0
    SUBSTITUTION = 1
    DELETION = 2
    INSERTION = 3


def write_demo_data(news: Path, folder: Path) -> None:
    """Write the demo's files to a folder, from the stories in the file `news`.

    They are the training text `text.en`, for `dev` and `test` a `.simulated.nbest` list and its
    `.ref` references, and `examples.jsonl`. The training text has none of the references.
    """
    rng = np.random.default_rng(0)
    sentences = SENTENCE_END.split(news.read_text("utf-8"))
    tokens = TextHandling(lowercase=True).apply(Tokens.from_lines(sentences), tokenised=False)
    lines = list(dict.fromkeys(line for line in tokens.lines() if line.endswith(" .")))
    held_out = [line for line in lines if 10 <= len(line.split()) <= 30][: 2 * SENTENCES_PER_LIST]
    _write_lines(folder / "text.en", sorted(set(lines) - set(held_out)))
    write_atomically(folder / "examples.jsonl", map(_example_line, EXAMPLES))

    noise_words = [tokens.words[word_id] for word_id in rng.choice(tokens.ids, 10_000)]
    splits = {"dev": held_out[:SENTENCES_PER_LIST], "test": held_out[SENTENCES_PER_LIST:]}
    for name, references in splits.items():
        nbest_lines = []
        for sentence_id, reference in enumerate(references):
            for line in simulated_list(reference.split(), noise_words, rng, LIST_DEPTH):
                nbest_lines.append(f"{sentence_id} ||| {line}")
        _write_lines(folder / f"{name}.ref", references)
        _write_lines(folder / f"{name}.simulated.nbest", nbest_lines)


def _example_line(example: tuple[str, str, str]) -> bytes:
    name, *candidates = example
    return json_line({"id": name, "candidates": candidates, "scores": [-1.0, -1.5]})


def simulated_list(
    reference: list[str], noise_words: list[str], rng: np.random.Generator, depth: int
) -> list[str]:
    """Simulate one sentence's n-best list.

    As in a decoder's list, the hypotheses differ at a few positions, and the score is a noisy
    guide to their errors.

    Args:
        reference: The words of the correct sentence. There must be more than ERROR_SITES.
        noise_words: The words to draw substitutions and insertions from.
        rng: The source of randomness.
        depth: How many hypotheses to draw. Duplicates are dropped, so the list can be shorter.

    Returns:
        The list's lines in Moses's format without the sentence id, the highest score first.
    """
    possible_errors = []
    for position in rng.choice(len(reference) - 1, ERROR_SITES, replace=False).tolist():
        noise_word = noise_words[rng.integers(len(noise_words))]
        error = _WordError(int(rng.integers(len(_WordError))))
        possible_errors.append((position, error, noise_word))

    scores: dict[str, float] = {}
    for _ in range(depth):
        slots = list(reference)
        error_count = 0
        for position, error, noise_word in possible_errors:
            if rng.random() < 0.5:
                _apply_error(slots, position, error, noise_word)
                error_count += 1
        hypothesis = " ".join(" ".join(slots).split())
        scores[hypothesis] = -error_count + DECODER_NOISE * rng.normal()
    ranked = sorted(scores.items(), key=lambda item: -item[1])
    return [f"{text} ||| Score= {score:.4f} ||| {score:.4f}" for text, score in ranked]


def _apply_error(slots: list[str], position: int, error: _WordError, noise_word: str) -> None:
    """Corrupt a sentence in place. A slot can hold no word or two, so positions never move."""
    if error is _WordError.SWAP:
        slots[position], slots[position + 1] = slots[position + 1], slots[position]
    elif error is _WordError.SUBSTITUTION:
        slots[position] = noise_word
    elif error is _WordError.DELETION:
        slots[position] = ""
    else:
        slots[position] = f"{slots[position]} {noise_word}"


def _write_lines(path: Path, lines: list[str]) -> None:
    write_atomically(path, [f"{line}\n".encode() for line in lines])
