"""The real lists joined, and large simulated ones."""

import lzma

import numpy as np

from rescoring.arrays import offsets_of
from rescoring.tokens import Tokens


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


def branching_list(words, sentences=10_000, depth=100, length=20):
    """Distinct hypotheses. Each leaves an earlier one part-way, sharing prefixes about 3 to 1."""
    rng = np.random.default_rng(0)
    chances = 1 / np.arange(10, 10 + len(words))
    ids = rng.choice(len(words), (sentences, depth, length), p=chances / chances.sum()).astype(
        np.int32
    )
    ids[:, :, -1] = np.arange(depth)
    for rank in range(1, depth):
        earlier = ids[np.arange(sentences), rng.integers(rank, size=sentences)]
        shared = np.arange(length) < rng.integers(round(0.47 * length), length, (sentences, 1))
        ids[:, rank] = np.where(shared, earlier, ids[:, rank])
    return Tokens(list(words), ids.ravel(), offsets_of(np.full(sentences * depth, length)))
