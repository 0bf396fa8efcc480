"""The real lists joined, and large simulated ones."""

import lzma

import numpy as np

from rescoring.arrays import offsets_from_lengths
from rescoring.text.tokens import Tokens


def join_halves(folder, out):
    """Write dev and test as one plain list and one reference file."""
    first = 0
    with (out / "all.nbest").open("wb") as nbest, (out / "all.ref").open("wb") as references:
        for half in ("dev", "test"):
            for line in lzma.decompress((folder / f"{half}.nbest.xz").read_bytes()).splitlines(
                keepends=True
            ):
                number, _, rest = line.partition(b" ")
                nbest.write(b"%d %b" % (int(number) + first, rest))
            references.write(text := (folder / f"{half}.ref").read_bytes())
            first += text.count(b"\n")
    return out / "all.nbest", out / "all.ref"


def write_list(path, tokens, depth=100):
    """Hypotheses as a Moses list with one empty feature."""
    lines = tokens.lines()
    path.write_text("".join(f"{n // depth} ||| {line} ||| F= 0\n" for n, line in enumerate(lines)))


def simulated_text(sentences, classes=100, class_words=150):
    """A made-up language with a news text's lengths: Zipfian words, in a chain of classes."""
    rng = np.random.default_rng(0)
    successors = rng.integers(classes, size=(classes, 4))
    lengths = rng.gamma(3.5, 6.6, sentences).astype(int) + 1
    chains = np.empty((sentences, lengths.max()), np.int64)
    chains[:, 0] = rng.integers(classes, size=sentences)
    for step in range(1, lengths.max()):
        chains[:, step] = successors[chains[:, step - 1], rng.integers(4, size=sentences)]
    chosen = chains[np.arange(lengths.max()) < lengths[:, None]]
    chances = 1 / np.arange(1, 1 + class_words)
    ids = chosen * class_words + rng.choice(class_words, len(chosen), p=chances / chances.sum())
    spelling = str.maketrans("0123456789", "bdkmtaeiou")
    words = [str(number).translate(spelling) for number in range(classes * class_words)]
    return Tokens(words, ids.astype(np.int32), offsets_from_lengths(lengths))


def branching_list(words, sentences=10_000, depth=100, length=20, seed=0):
    """Distinct hypotheses. Each leaves an earlier one part-way, sharing prefixes about 3 to 1."""
    rng = np.random.default_rng(seed)
    chances = 1 / np.arange(10, 10 + len(words))
    ids = rng.choice(len(words), (sentences, depth, length), p=chances / chances.sum()).astype(
        np.int32
    )
    ids[:, :, -1] = np.arange(depth) % len(words)
    for rank in range(1, depth):
        earlier = ids[np.arange(sentences), rng.integers(rank, size=sentences)]
        shared = np.arange(length) < rng.integers(round(0.47 * length), length, (sentences, 1))
        ids[:, rank] = np.where(shared, earlier, ids[:, rank])
    return Tokens(
        list(words), ids.ravel(), offsets_from_lengths(np.full(sentences * depth, length))
    )
