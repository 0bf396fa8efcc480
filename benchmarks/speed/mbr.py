"""Exact MBR against fastchrf, jiwer and mbrs: from Python strings to expected utilities."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.support.common import parser, run, show, side_by_side, timed, wikirescore
from rescoring.arrays import group_ids
from wikirescore import Reading, Scoring, read_nbest, score, set_threads

MBRS_BLEU = """
import sys, time
from mbrs.metrics import MetricBLEU
lines, size = open(sys.argv[1]).read().splitlines(), int(sys.argv[2])
metric = MetricBLEU(MetricBLEU.Config(tokenize="none", num_workers=int(sys.argv[3])))
start = time.perf_counter()
for n in range(0, len(lines), size):
    print(*metric.expected_scores(lines[n : n + size], lines[n : n + size]).tolist())
print(time.perf_counter() - start)
"""


def real_lists(data, size):
    table = read_nbest(data / f"en-de-nmt/beam{size}.dev.nbest.xz")
    texts = np.array(table.texts(np.arange(len(table))), object)
    is_full = (np.diff(table.offsets) == size)[group_ids(table.offsets)]
    return texts[is_full].reshape(-1, size).tolist()


def simulated_lists(lists, size):
    """Each text is the start of one real hypothesis and the end of another, with a foreign word."""
    rng = np.random.default_rng(0)
    vocabulary = sorted({word for texts in lists for word in texts[0].split()})

    def mix(texts):
        first, second = (texts[n].split() for n in rng.integers(len(texts), size=2))
        cut = rng.integers(len(first) + 1)
        return " ".join([*first[:cut], vocabulary[rng.integers(len(vocabulary))], *second[cut:]])

    return [[mix(texts) for _ in range(size)] for texts in lists[:4]]


def ours(metric, lists):
    table = read_nbest(lists, reading=Reading(tokenised=True))
    return score(table, f"mbr:{metric}", scoring=Scoring(cache=False)).column(f"MBR0.{metric}")


def by_fastchrf(lists):
    import fastchrf

    return np.mean(fastchrf.pairwise_chrf(lists, lists), axis=2).ravel()


def by_jiwer(lists):
    import jiwer

    return [-100 * np.mean([jiwer.wer(r, h) for r in texts]) for texts in lists for h in texts]


def compare(metric, peer, lists):
    error = abs(ours(metric, lists) - peer(lists)).max()
    times = side_by_side({"ours": partial(ours, metric, lists), "peer": partial(peer, lists)})
    report(f"{metric} {peer.__name__}", lists, *times.values(), f"within {error:.0e}")


def report(name, lists, own_seconds, peer_seconds, note):
    size = f"{len(lists)} x {len(lists[0])}"
    show(
        name,
        size,
        f"{own_seconds:.3f} s",
        f"{peer_seconds:.2f} s",
        f"{peer_seconds / own_seconds:.0f}x",
        note,
    )


def against_mbrs(programs, lists, threads):
    size = len(lists[0])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "hypotheses")
        path.write_text("".join(f"{text}\n" for texts in lists for text in texts))
        *scores, seconds = run(programs / "python", "-c", MBRS_BLEU, path, size, threads).split()
        error = abs(ours("bleu", lists) - np.array(scores, float)).max()
        own = side_by_side({"ours": partial(ours, "bleu", lists)})["ours"]
        report("bleu by_mbrs", lists, own, float(seconds), f"within {error:.0e}")

        command = wikirescore(
            "rescore", path, "--per-sentence", size, "--by", "mbr:chrf", "--threads", threads
        )
        peer = [
            programs / "mbrs-decode",
            path,
            "-n",
            size,
            "--metric",
            "chrf",
            "--metric.fastchrf",
            "true",
        ]
        run(*command)
        (own, own_lines), (seconds, lines) = (
            timed(partial(run, *command)),
            timed(partial(run, *peer)),
        )
        lines = lines.split("\n")[: len(lists)]  # its timings follow
        same = np.mean([a == b for a, b in zip(own_lines.split("\n"), lines, strict=False)])
        report("whole commands, chrf by_mbrs", lists, own, seconds, f"{same:.1%} the same")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--threads", type=int, default=1)
    arguments.add_argument("--mbrs", type=Path, help="the bin folder of an environment with mbrs")
    options = arguments.parse_args()
    os.environ["RAYON_NUM_THREADS"] = str(options.threads)
    set_threads(options.threads)
    tens, fifties = real_lists(options.data, 10), real_lists(options.data, 50)
    for lists in (tens, fifties[:100], simulated_lists(fifties[5:], 1000)[:1]):
        compare("chrf", by_fastchrf, lists)
    if options.threads == 1:  # jiwer has only one
        compare("wer", by_jiwer, tens[:500])
    if options.mbrs:
        against_mbrs(options.mbrs, tens, options.threads)


if __name__ == "__main__":
    main()
