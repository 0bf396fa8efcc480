"""hf: scoring against padded batches and minicons (pip install minicons), on distilgpt2."""

import numpy as np
import torch
from minicons.scorer import IncrementalLMScorer

from benchmarks.support.common import LISTS, parser, show, timed
from lm.hf.batch import Batch
from lm.hf.framing import CausalFraming
from lm.hf.loading import Checkpoint
from lm.hf.model import ScoringModel
from rescoring.arrays import concatenated_ranges
from rescoring.text.normalisation import detokenised
from wikirescore import read_nbest

NAME = "distilbert/distilgpt2"


@torch.inference_mode()
def padded_scores(model, pieces, rows, end):
    part = pieces.take(rows)
    steps = np.arange(part.lengths.max() + 1)
    ids = np.full((len(rows), len(steps) + 1), end)
    ids[:, 1:][steps < part.lengths[:, None]] = part.ids
    ids = torch.from_numpy(ids)
    found = (
        model(ids[:, :-1], use_cache=False)
        .logits.log_softmax(2)
        .gather(2, ids[:, 1:, None])[..., 0]
    )
    return (found.double().numpy() * (steps <= part.lengths[:, None])).sum(1)


def measure(table, framing, model, minicons):
    sentences = np.arange(0, table.sentence_count, len(table) // 1000)
    tokens = table.tokens.take(
        concatenated_ranges(table.offsets[sentences], np.diff(table.offsets)[sentences])
    )
    texts = detokenised(tokens, "en")
    pieces = framing.encode(texts)
    order, work = np.argsort(pieces.lengths, kind="stable"), pieces.lengths + 1

    def seconds(score, size, count):
        batches = np.split(order, range(size, len(order), size))
        batches = batches[len(batches) // count // 2 :: max(1, len(batches) // count)]
        return (
            timed(lambda: list(map(score, batches)))[0]
            * work.sum()
            / work[np.concatenate(batches)].sum()
        )

    def padded(rows):
        return padded_scores(minicons.model, pieces, rows, framing.end)

    def by_minicons(rows):
        return minicons.sequence_score([texts[row] for row in rows], bos_token=True, eos_token=True)

    expected = padded(order[::100])
    batch = Batch(pieces, framing.start, framing.end, np.zeros(len(pieces), int))
    model.log_probabilities(batch.take(order[:2]), lambda count: None)
    theirs = {}
    for name, score in (("padded", padded), ("minicons", by_minicons)):
        size = min([4, 8, 16], key=lambda size: seconds(score, size, 2))
        theirs[name] = seconds(score, size, 96 // size)
    ours, scores = timed(lambda: model.log_probabilities(batch, lambda count: None))
    error = (abs(scores[order[::100]] - expected) / work[order[::100]]).max()
    ratios = (f"{name} {taken:.0f} s, {taken / ours:.1f}x" for name, taken in theirs.items())
    show(
        f"{len(pieces)} hypotheses of {len(sentences)} sentences",
        f"tree {ours:.0f} s",
        *ratios,
        f"within {error:.6f} nats a token",
    )


def main():
    data = parser(__doc__).parse_args().data
    checkpoint = Checkpoint(NAME)
    framing = CausalFraming(checkpoint, prompt="")
    model = ScoringModel(checkpoint, framing, "cpu", steps=0, bfloat16=False)
    minicons = IncrementalLMScorer(NAME, "cpu")
    for name in LISTS:
        measure(read_nbest(data / name / "dev.nbest.xz"), framing, model, minicons)


if __name__ == "__main__":
    main()
