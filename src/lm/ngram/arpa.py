"""Writing the ARPA format."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lm.ngram.kneser_ney import SPECIAL_WORDS, START, Order
from rescoring.arrays import Floats, blocks
from rescoring.runtime.progress import progress
from rescoring.runtime.threads import parallel_map


def arpa_chunks(orders: list[Order], words: list[str]) -> Iterator[bytes]:
    names = pa.array([*SPECIAL_WORDS, *words], pa.string())
    sizes = [len(order.words) for order in orders]
    yield (
        "\\data\\\n" + "".join(f"ngram {n}={size}\n" for n, size in enumerate(sizes, 1))
    ).encode()

    def lines(job: tuple[int, slice]) -> bytes:
        n, rows = job
        order, parts, numbers = orders[n], [], np.arange(rows.start, rows.stop)
        for lower in orders[n::-1]:
            parts.append(names.take(lower.words[numbers]))
            numbers = lower.contexts[numbers]
        assert order.probabilities is not None
        probabilities = order.probabilities[rows]
        if n == 0:
            probabilities = np.where(order.words[rows] == START, 1, probabilities)
        fields = [_log10(probabilities), pc.binary_join_element_wise(*parts[::-1], " ")]
        if order.backoffs is not None:
            fields.append(_log10(order.backoffs[rows]))
        joined = pc.binary_join_element_wise(*fields, "\t")
        whole = pc.binary_join(pa.ListArray.from_arrays([0, len(joined)], joined), "\n")
        return whole[0].as_buffer().to_pybytes() + b"\n"

    with progress("writing", sum(sizes), " n-grams") as bar:
        for n, size in enumerate(sizes):
            yield b"\n\\%d-grams:\n" % (n + 1)
            parts = blocks(size, 1 << 16)
            for rows, chunk in zip(
                parts, parallel_map(lines, ((n, rows) for rows in parts)), strict=True
            ):
                yield chunk
                bar.update(rows.stop - rows.start)
    yield b"\n\\end\\\n"


def _log10(values: Floats) -> pa.Array:
    return pa.array(np.log10(values).clip(max=0).astype(np.float32)).cast(pa.string())
