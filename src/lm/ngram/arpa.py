"""Writing the ARPA format."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lm.ngram.kneser_ney import BOS_ID, SPECIAL_WORDS, NgramTable
from rescoring.arrays import Floats, blocks
from rescoring.runtime.progress import progress
from rescoring.runtime.threads import parallel_map

CHUNK_NGRAMS = 1 << 16


def format_arpa(tables: list[NgramTable], words: list[str]) -> Iterator[bytes]:
    """Yield an ARPA file in chunks.

    `tables` holds the estimated n-grams of each order, and `words` the training text's vocabulary.
    """
    vocabulary = pa.array([*SPECIAL_WORDS, *words], pa.string())
    sizes = [len(table) for table in tables]
    count_lines = [b"ngram %d=%d\n" % (order, size) for order, size in enumerate(sizes, 1)]
    yield b"\\data\\\n" + b"".join(count_lines)

    with progress("writing", sum(sizes), " n-grams") as bar:
        for order, size in enumerate(sizes, 1):
            yield b"\n\\%d-grams:\n" % order
            row_blocks = blocks(size, CHUNK_NGRAMS)
            chunks = parallel_map(partial(_format_ngrams, tables[:order], vocabulary), row_blocks)
            for rows, chunk in zip(row_blocks, chunks, strict=True):
                yield chunk
                bar.update(rows.stop - rows.start)
    yield b"\n\\end\\\n"


def _format_ngrams(tables: list[NgramTable], vocabulary: pa.Array, rows: slice) -> bytes:
    """Return the lines for these rows of the last of `tables`."""
    # Following the contexts down through the orders gives the words from last to first.
    word_columns = []
    ngram_ids = np.arange(rows.start, rows.stop)
    for lower in reversed(tables):
        word_columns.append(vocabulary.take(lower.words[ngram_ids]))
        ngram_ids = lower.contexts[ngram_ids]
    word_columns.reverse()

    table = tables[-1]
    assert table.probs is not None
    probs = table.probs[rows]
    if len(tables) == 1:  # <s> is never predicted, and lmplz gives it a log-probability of 0
        probs = np.where(table.words[rows] == BOS_ID, 1, probs)
    fields = [_format_log10(probs), pc.binary_join_element_wise(*word_columns, " ")]
    if table.backoffs is not None:
        fields.append(_format_log10(table.backoffs[rows]))

    lines = pc.binary_join_element_wise(*fields, "\t")
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
    return text[0].as_buffer().to_pybytes() + b"\n"


def _format_log10(values: Floats) -> pa.Array:
    return pa.array(np.log10(values).clip(max=0).astype(np.float32)).cast(pa.string())
