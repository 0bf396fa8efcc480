"""The demo's data: real training text, and n-best lists simulated by damaging real sentences."""

from pathlib import Path

import numpy as np

from rescoring.storage.files import write_atomically
from rescoring.text.normalisation import TextHandling
from rescoring.text.tokens import Tokens
from wiki.index import Index

SENTENCES, DEPTH = 200, 30
DECODER_NOISE = 2.0


def write_demo_data(index: Path, folder: Path) -> None:
    rng = np.random.default_rng(0)
    tokens = TextHandling(lowercase=True).apply(
        Tokens.concatenate(Index(index).sentences()), tokenised=False
    )
    lines = list(dict.fromkeys(line for line in tokens.lines() if line.endswith(" .")))
    usable = [line for line in lines if 10 <= len(line.split()) <= 30]
    held_out = [usable[i] for i in rng.permutation(len(usable))[: 2 * SENTENCES]]
    _write(folder / "text.en", sorted(set(lines) - set(held_out)))
    stock = [tokens.words[word] for word in rng.choice(tokens.ids, 10_000)]
    for name, references in (("dev", held_out[:SENTENCES]), ("test", held_out[SENTENCES:])):
        rows = [
            f"{n} ||| {row}"
            for n, line in enumerate(references)
            for row in simulated_list(line.split(), stock, rng, DEPTH)
        ]
        _write(folder / f"{name}.ref", references)
        _write(folder / f"{name}.simulated.nbest", rows)


def simulated_list(
    words: list[str], stock: list[str], rng: np.random.Generator, depth: int
) -> list[str]:
    """Like a decoder's, the hypotheses differ at a few places, and its score is a noisy guide."""
    places = rng.choice(len(words) - 1, 7, replace=False)
    wrong = {place: (stock[rng.integers(len(stock))], rng.integers(4)) for place in places.tolist()}
    scores: dict[str, float] = {}
    for _ in range(depth):
        hypothesis, errors = list(words), 0
        for place, (word, kind) in wrong.items():
            if rng.random() < 0.5:
                errors += 1
                if kind == 0:
                    hypothesis[place], hypothesis[place + 1] = (
                        hypothesis[place + 1],
                        hypothesis[place],
                    )
                else:
                    hypothesis[place] = (word, "", f"{hypothesis[place]} {word}")[kind - 1]
        scores[" ".join(" ".join(hypothesis).split())] = -errors + DECODER_NOISE * rng.normal()
    ranked = sorted(scores.items(), key=lambda item: -item[1])
    return [f"{text} ||| Simulated0= {score:.4f} ||| {score:.4f}" for text, score in ranked]


def _write(path: Path, lines: list[str]) -> None:
    write_atomically(path, [f"{line}\n".encode() for line in lines])
