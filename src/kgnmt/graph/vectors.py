"""Vectors in the fastText manner: each token of a line is predicted from the mean of the others."""

from collections.abc import Sequence

import numpy as np

from kgnmt.graph.triples import Graph
from rescoring.arrays import Floats
from rescoring.errors import InputError
from rescoring.storage.files import AnyPath, read_utf8_blocks

WHOLE_LINE, TEXT_WINDOW = 50, 5  # the paper's window, and fastText's own
TOKENS_TO_SEE = 3e6


def learn(
    lines: list[list[str]], size: int, window: int, subwords: bool, seed: int
) -> dict[str, Floats]:
    """One thread, because with more the result would differ from run to run."""
    from gensim.models import FastText, Word2Vec

    tokens = sum(map(len, lines))
    order = np.random.default_rng(seed).permutation(len(lines))
    shared = {
        "sentences": [lines[row] for row in order],
        "vector_size": size,
        "window": window,
        "shrink_windows": window != WHOLE_LINE,
        "epochs": min(30, max(3, round(TOKENS_TO_SEE / tokens))),
        "alpha": 0.1,
        "hs": 1,
        "negative": 0,
        "sample": 0,
        "min_count": 1,
        "seed": seed % (1 << 32),
        "workers": 1,
    }
    buckets = min(2_000_000, max(10_000, tokens // 4))
    model = FastText(min_n=2, max_n=5, bucket=buckets, **shared) if subwords else Word2Vec(**shared)
    return dict(zip(model.wv.index_to_key, standardised(model.wv.vectors, size), strict=True))


def entity_vectors(graph: Graph, size: int, seed: int) -> Floats:
    """From the structure alone: each entity and relation is one token."""
    lines = [[f"e{head}", f"r{r}", f"e{tail}"] for head, r, tail in graph.triples.tolist()]
    found, absent = learn(lines, size, WHOLE_LINE, False, seed), np.zeros(size, np.float32)
    return np.stack([found.get(f"e{number}", absent) for number in range(len(graph.names))])


def standardised(vectors: Floats, size: int) -> Floats:
    """Centred and of length 1. Wider ones keep their main axes; narrower ones are padded."""
    vectors = vectors - vectors.mean(0)
    if vectors.shape[1] > size:
        vectors = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -size:]
    vectors = np.pad(vectors, ((0, 0), (0, size - vectors.shape[1])))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)).astype(np.float32)


def read_vectors(path: AnyPath, size: int, limit: int) -> dict[str, Floats]:
    """The first words of a text file as fastText, word2vec and GloVe write it."""
    found: dict[str, Sequence[float]] = {}
    lines = (line for block in read_utf8_blocks(path) for line in block.splitlines())
    width = 0
    for number, line in enumerate(lines, 1):
        cells = line.split()
        if not cells or (number == 1 and len(cells) == 2 and cells[0].isdigit()):
            continue
        try:
            vector = [float(cell) for cell in cells[1:]]
        except ValueError:
            vector = []
        width = width or len(vector)
        if not vector or len(vector) != width or not np.isfinite(vector).all():
            raise InputError.at(path, number, f"expected a word and {width or 'some'} numbers")
        found.setdefault(cells[0].decode(), vector)
        if len(found) == limit:
            break
    if len(found) < 2:
        raise InputError(f"{path}: holds fewer than two vectors; check the file")
    return dict(zip(found, standardised(np.array(list(found.values())), size), strict=True))
