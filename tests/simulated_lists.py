"""Seeded lists in a made-up language, whose features follow each hypothesis's errors."""

import random
from itertools import accumulate
from pathlib import Path

from tests.helpers import write

WORDS = [a + b + c + d for a in "bdgkmnpt" for b in "aeiou" for c in "lrsz" for d in "aeiou"]
FREQUENCIES = list(accumulate(1 / rank for rank in range(3, 3 + len(WORDS))))
FOREIGN = str.maketrans("bdgkmnptlrsz", "fhjqvwxycfhj")


def write_list(name, seed, sentences=60, depth=6, labelled=True, most_errors=0.4):
    """Writes NAME.nbest, NAME.ref and NAME.src, and returns the list's lines."""
    rng, lines, references = random.Random(seed), [], []
    for number in range(sentences):
        words = rng.choices(WORDS, cum_weights=FREQUENCIES, k=rng.randrange(5, 30))
        references.append(" ".join([*words, "."]))
        rows = []
        for _ in range(depth):
            share = rng.uniform(most_errors - 0.4, most_errors)
            text = [rng.choice(WORDS) if rng.random() < share else word for word in words]
            errors = sum(a != b for a, b in zip(text, words, strict=True))
            total = -20 - errors + rng.gauss(0, 3)
            rows.append((total, " ".join([*text, "."]), 40 - errors + rng.gauss(0, 0.5)))
        for total, text, quality in sorted(rows, reverse=True):
            scores = f"LM0= {total:.3f} TM0= {quality:.3f} ||| {total:.3f}"
            scores = scores if labelled else f"{total:.3f} {quality:.3f}"
            lines.append(f"{number} ||| {text} ||| {scores}")
    write(f"{name}.nbest", lines)
    write(f"{name}.ref", references)
    write(f"{name}.src", [reference.translate(FOREIGN) for reference in references])
    return lines


def lines_of(path):
    return Path(path).read_text().splitlines()


def renumbered(lines, shift):
    return [f"{int(n) + shift} {rest}" for n, rest in (line.split(" ", 1) for line in lines)]
