"""Word and entity embeddings: learnt by CBOW as fastText does, or read from a text file."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from kgnmt.graph.triples import Graph
from rescoring.arrays import Floats
from rescoring.errors import InputError
from rescoring.storage.files import AnyPath, read_utf8_blocks

TRIPLE_WINDOW = 50  # the paper's window, which covers a whole line
TEXT_WINDOW = 5  # fastText's default
TRAINING_TOKENS = 3e6  # over all epochs, as far as their limits allow


def learn_embeddings(
    sentences: list[list[str]], width: int, window: int, use_subwords: bool, seed: int
) -> dict[str, Floats]:
    """Learn CBOW embeddings: each token is predicted from the mean of the others near it.

    Args:
        sentences: The tokens of each sentence.
        width: The size of an embedding.
        window: TEXT_WINDOW, or TRIPLE_WINDOW to use every other token of the sentence.
        use_subwords: Whether to use character n-grams, as fastText does.
        seed: Seeds the order of the sentences and the training.

    Returns:
        The embedding of each token, centred and of length 1.
    """
    from gensim.models import FastText, Word2Vec

    token_count = sum(map(len, sentences))
    order = np.random.default_rng(seed).permutation(len(sentences))
    arguments = {
        "sentences": [sentences[row] for row in order],
        "vector_size": width,
        "window": window,
        "shrink_windows": window != TRIPLE_WINDOW,
        "epochs": min(30, max(3, round(TRAINING_TOKENS / token_count))),
        "alpha": 0.1,
        "hs": 1,
        "negative": 0,
        "sample": 0,
        "min_count": 1,
        "seed": seed % (1 << 32),
        "workers": 1,  # with more, the result would differ from run to run
    }
    if use_subwords:
        buckets = min(2_000_000, max(10_000, token_count // 4))
        model = FastText(min_n=2, max_n=5, bucket=buckets, **arguments)
    else:
        model = Word2Vec(**arguments)
    return dict(zip(model.wv.index_to_key, _normalise(model.wv.vectors, width), strict=True))


def learn_entity_embeddings(graph: Graph, width: int, seed: int) -> Floats:
    """Return an embedding of size `width` for each entity of `graph`, learnt with `seed`.

    They come from the structure alone: a triple is a sentence of three tokens. An entity that is
    in no triple gets zeros.
    """
    sentences = [
        [f"e{head}", f"r{relation}", f"e{tail}"] for head, relation, tail in graph.triples.tolist()
    ]
    embeddings = learn_embeddings(sentences, width, TRIPLE_WINDOW, use_subwords=False, seed=seed)
    zeros = np.zeros(width, np.float32)
    return np.stack([embeddings.get(f"e{entity}", zeros) for entity in range(len(graph.names))])


def read_embeddings(path: AnyPath, width: int, max_words: int) -> dict[str, Floats]:
    """Read a text file of embeddings, as fastText, word2vec and GloVe write it.

    Args:
        path: The file. It may start with a line that gives its dimensions.
        width: The size that the embeddings are reduced or padded to.
        max_words: How many words to read from the top.

    Returns:
        The embedding of each word, centred and of length 1, in the file's order.
    """
    vectors: dict[str, Sequence[float]] = {}
    lines = chain.from_iterable(block.splitlines() for block in read_utf8_blocks(path))
    file_width = 0
    for line_number, line in enumerate(lines, 1):
        cells = line.split()
        is_header = line_number == 1 and len(cells) == 2 and cells[0].isdigit()
        if not cells or is_header:
            continue
        try:
            vector = [float(cell) for cell in cells[1:]]
        except ValueError:
            vector = []
        file_width = file_width or len(vector)
        if not vector or len(vector) != file_width or not np.isfinite(vector).all():
            problem = f"expected a word and {file_width or 'some'} numbers"
            raise InputError.at(path, line_number, problem)
        vectors.setdefault(cells[0].decode(), vector)
        if len(vectors) == max_words:
            break
    if len(vectors) < 2:
        raise InputError(f"{path}: holds fewer than two vectors; check the file")
    return dict(zip(vectors, _normalise(np.array(list(vectors.values())), width), strict=True))


def _normalise(vectors: Floats, width: int) -> Floats:
    """Centre the rows, reduce them by PCA or pad them to `width`, and scale them to length 1."""
    vectors = vectors - vectors.mean(0)
    if vectors.shape[1] > width:
        _, eigenvectors = np.linalg.eigh(vectors.T @ vectors)
        vectors = vectors @ eigenvectors[:, -width:]
    vectors = np.pad(vectors, ((0, 0), (0, width - vectors.shape[1])))
    norms = np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    return (vectors / norms).astype(np.float32)
