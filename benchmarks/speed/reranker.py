"""One sentence of 16 candidates through a loaded `Reranker`."""

import resource
from pathlib import Path

import numpy as np

from benchmarks.support.common import parser, show, side_by_side, timed
from benchmarks.support.plain_transformers import PlainCausal
from wikirescore import Reranker, Scoring, read_nbest, set_threads

DEPTH = 16
GPT = "distilbert/distilgpt2"
CPU = Scoring(device="cpu")


def sentences(path, count):
    table = read_nbest(path).to_depth(DEPTH)
    full = table.offsets[:-1][np.diff(table.offsets) == DEPTH][:count]
    rows = [np.arange(start, start + DEPTH) for start in full]
    return [table.texts(own) for own in rows], [table.totals[own].tolist() for own in rows]


def one_by_one(reranker, lists, scores):
    return lambda: [reranker.rerank(*pair) for pair in zip(lists, scores, strict=True)]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("model", nargs="*", help="LSTMs or indexes of English")
    arguments.add_argument("--calls", type=int, default=100_000)
    arguments.add_argument("--threads", type=int)
    options = arguments.parse_args()
    set_threads(options.threads)
    lists, scores = sentences(options.data / "fr-en-moses/dev.nbest.xz", 300)

    for name in ("consensus", "mbr:chrf", *options.model):
        reranker = Reranker(name, {"decoder total": 1, name: 0.5}, scoring=CPU)
        reranker.rerank(lists[0], scores[0])
        batch = lambda: reranker.rerank_batch(lists, scores)  # noqa: B023, E731
        times = side_by_side({"alone": one_by_one(reranker, lists, scores), "batch": batch})
        alone, share = (1000 * seconds / len(lists) for seconds in times.values())
        show(name, f"{alone:.2f} ms", f"{share:.2f} ms in a batch", f"{alone / share:.2f}x")

    reranker = Reranker(weights={"decoder total": 1, "consensus": 0.5})
    sizes = []
    for tenth in range(10 if options.calls else 0):
        for call in range(options.calls // 10):
            number = call % len(lists)
            reranker.rerank([f"{text} {tenth}-{call}" for text in lists[number]], scores[number])
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        sizes.append(pages * resource.getpagesize() >> 20)
    show(f"resident MB after each tenth of {options.calls:,} calls", *sizes)

    lists, scores = lists[:20], scores[:20]
    reranker = Reranker(f"hf:{GPT}", scoring=CPU)
    plain = PlainCausal(GPT)
    raw = [plain.detokenised(texts) for texts in lists]
    _, ranked = timed(one_by_one(reranker, raw, scores))
    ours = [
        r.features["HF0.text"] for ranking in ranked for r in sorted(ranking, key=lambda r: r.index)
    ]
    error = abs(np.array(ours) - np.concatenate([plain.score(texts) for texts in raw])).max()
    times = side_by_side(
        {"ours": one_by_one(reranker, raw, scores), "padded": lambda: list(map(plain.score, raw))}
    )
    ours, padded = (1000 * seconds / len(lists) for seconds in times.values())
    show(
        GPT,
        f"{ours:.0f} ms",
        f"padded {padded:.0f} ms",
        f"{padded / ours:.1f}x",
        f"within {error:.5f}",
    )


if __name__ == "__main__":
    main()
