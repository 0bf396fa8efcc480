"""Time to the validation perplexity of a plain full-softmax loop, on part of the news text.

The plain loop gets the same network, batches, optimiser and schedule. Ours gets more of the text
until it does as well.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import parser, show, timed
from lm.corpus import Corpus
from lm.factors.learn import learn_lexicon
from lm.network import Network
from lm.training.batches import Batch
from lm.training.loop import Trainer
from lm.training.task import Prediction
from lm.training.team import Team
from rescoring.devices import torch_device
from wikirescore import Architecture, Factoring, Training


def plain_loop(task, settings):
    network, batches = task.network, task.batches(np.random.default_rng(0))
    optimiser = torch.optim.AdamW(
        network.parameters(), betas=(0.9, 0.99), weight_decay=settings.weight_decay, fused=True
    )
    for step, rows in enumerate(batches):
        done = (step + 0.5) / len(batches)
        optimiser.param_groups[0]["lr"] = settings.learning_rate * min(done / 0.02, 1 - done)
        batch = Batch.of(task.tokens.take(rows), task.classes, task.device)
        logits = network.outputs["word"](network(batch.inputs).flatten(0, 1)[batch.positions])
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits, batch.targets["word"]).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--device", default="auto")
    arguments.add_argument("--sentences", type=int, default=40_000)
    options = arguments.parse_args()
    device = torch_device(options.device)
    with tempfile.TemporaryDirectory() as folder:
        corpus = Corpus.read(
            options.data / "fr-en-news/news.en.xz", Factoring(), Path(folder, "ids")
        )
        lexicon = learn_lexicon(corpus, ["word"], Factoring(), None)
        settings = Training(epochs=1).for_text(corpus.tokens.offsets[options.sentences])

        def perplexity_after(train, share):
            torch.manual_seed(1)
            task = Prediction(
                Network(Architecture(), lexicon).to(device), corpus, lexicon, settings
            )
            task.training_rows = task.training_rows[: int(share * options.sentences)]
            validate, task.perplexity = (
                task.perplexity,
                iter({"": -n} for n in range(-99, 0)).__next__,
            )
            seconds = timed(lambda: train(task))[0]  # neither side's validation is timed
            with torch.no_grad():
                return seconds, validate()["word"]

        theirs, target = perplexity_after(lambda task: plain_loop(task, settings), 1)
        show("plain loop", f"{theirs:.0f} s", f"perplexity {target:.1f}")
        for share in (1, 1.1, 1.25, 1.5, 2):
            checkpoint = Path(folder, f"checkpoint{share}")
            ours, reached = perplexity_after(
                lambda task, to=checkpoint: Trainer(
                    task.network, task, settings, to, Team(device)
                ).run(),
                share,
            )
            show(
                f"wikirescore, {share} of the text",
                f"{ours:.0f} s",
                f"perplexity {reached:.1f}",
                f"{theirs / ours:.1f}x",
            )
            if reached <= target:
                break


if __name__ == "__main__":
    main()
