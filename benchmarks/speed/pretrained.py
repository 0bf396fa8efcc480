"""The pretrained scorers against plain transformers, which scores each distinct text once too."""

from functools import partial

import numpy as np

from benchmarks.support import plain_transformers as plain
from benchmarks.support.common import parser, show, side_by_side, timed
from rescoring.storage.files import read_lines
from wikirescore import Reranker, Scoring, set_threads

SYSTEMS = ("greedy", "smp1", "smp2", "smp3", "demo", "kw", "topic")
PROMPT = "translate English to German: "
BATCH_SIZES = (8, 32)
# Each scorer's model, peer, column and number of sentences.
SCORERS = {
    "inverse:hf:": ("google-t5/t5-small", plain.PlainInverse, "InverseHF0.source", 24),
    "mlm:": ("distilbert/distilbert-base-uncased", plain.PlainMasked, "MLM0.text", 4),
    "embed:": (
        "sentence-transformers/all-MiniLM-L6-v2",
        plain.PlainEmbedding,
        "Embedding0.mbr",
        100,
    ),
    "qe:": ("cross-encoder/ms-marco-MiniLM-L6-v2", plain.PlainQuality, "QE0.score", 60),
}


def plain_scores(peer, lists, sources, batch_size):
    pairs = [(text, source) for texts, source in zip(lists, sources, strict=True) for text in texts]
    places = {pair: place for place, pair in enumerate(dict.fromkeys(pairs))}
    texts, own_sources = map(list, zip(*places, strict=True))
    if isinstance(peer, plain.PlainInverse):
        texts = [PROMPT + text for text in texts]
    scores = peer.score(texts, own_sources, batch_size)[[places[pair] for pair in pairs]]
    if isinstance(peer, plain.PlainEmbedding):
        vectors = scores.reshape(len(lists), len(SYSTEMS), -1)
        return (vectors * vectors.mean(1, keepdims=True)).sum(2).ravel()
    return scores


def compare(prefix, all_lists, all_sources):
    name, peer_type, column, count = SCORERS[prefix]
    lists, sources = all_lists[:count], all_sources[:count]
    prompt = PROMPT if peer_type is plain.PlainInverse else ""
    reranker = Reranker(prefix + name, scoring=Scoring(device="cpu", prompt=prompt))
    ours = partial(reranker.rerank_batch, lists, sources=None if prefix == "embed:" else sources)
    theirs = partial(plain_scores, peer_type(name), lists, sources)
    found = [
        r.features[column] for ranking in ours() for r in sorted(ranking, key=lambda r: r.index)
    ]
    trials = {size: timed(partial(theirs, size)) for size in BATCH_SIZES}
    best = min(trials, key=lambda size: trials[size][0])
    times = side_by_side({"ours": ours, "plain": partial(theirs, best)}, repeats=2)
    error = abs(np.array(found) - trials[best][1]).max()
    ratio = times["plain"] / times["ours"]
    show(
        prefix + name,
        *(f"{k} {v:.2f} s" for k, v in times.items()),
        f"{ratio:.2f}x",
        f"within {error:.5f}",
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=SCORERS, default=SCORERS)
    arguments.add_argument("--threads", type=int)
    options = arguments.parse_args()
    set_threads(options.threads)
    folder = options.data / "llm-de-en"
    outputs = [read_lines(folder / f"alpaca-7b.{name}.xz") for name in SYSTEMS]
    for prefix in options.only:
        compare(prefix, list(zip(*outputs, strict=True)), read_lines(folder / "src.xz"))


if __name__ == "__main__":
    main()
