"""Time to the validation perplexity of a plain full-softmax loop, on part of the news text.

The other loop gets the same network, batches, optimiser and schedule. Ours gets more of the text
until it does as well.
"""

import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from benchmarks.support.common import parser, show, timed
from lm.corpus import Corpus
from lm.factors.learn import learn_lexicon
from lm.network import Network
from lm.training import softmax
from lm.training.task import Prediction
from rescoring.neural.distributed import ProcessGroup
from rescoring.neural.trainer import Trainer
from rescoring.runtime.devices import has_bfloat16, torch_device
from wikirescore import Architecture, Factoring, Training


def host_loop(task, settings, loss):
    """Batches made with numpy, and each kernel launched from Python."""
    network, classes = task.network, task.classes["word"].cpu().numpy()
    groups = [
        {"params": [w for w in network.parameters() if w.dim() > 1]},
        {"params": [w for w in network.parameters() if w.dim() == 1], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(
        groups, betas=(0.9, 0.99), weight_decay=settings.weight_decay, fused=True
    )
    rng = np.random.default_rng(0)
    batches = [rows for _ in range(settings.epochs) for rows in task.batches(rng)]
    for step, rows in enumerate(batches):
        done = (step + 0.5) / len(batches)
        for group in optimiser.param_groups:
            group["lr"] = settings.learning_rate * min(done / settings.warm_up, 1 - done)
        sentences = task.tokens.take(rows)
        steps = np.arange(sentences.lengths.max() + 1)
        ids = np.zeros((len(steps) + 1, len(rows)), np.int64)
        ids[1:].T[steps < sentences.lengths[:, None]] = classes[sentences.ids]
        places = np.flatnonzero(steps[:, None] <= sentences.lengths)
        arrays = (ids[:-1], places, ids[1:].ravel()[places])
        optimiser.zero_grad()
        loss(*(torch.from_numpy(array).to(task.device) for array in arrays)).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimiser.step()


def plain_loop(task, settings):
    """float32 and the full softmax."""

    def loss(inputs, places, targets):
        hidden = task.network({"word": inputs}).flatten(0, 1)[places]
        return torch.nn.functional.cross_entropy(task.outputs["word"](hidden), targets)

    host_loop(task, settings, loss)


def sampled_loop(task, settings):
    """Autocast and the sampled softmax, which is how version 0.1.0 trains on a GPU."""
    counts = np.bincount(task.classes["word"].cpu().numpy()[task.tokens.ids])
    counts[0] = len(task.tokens)
    with mock.patch.dict(softmax.MIN_CLASSES_PER_SAMPLE, cuda=1.5):
        sampled = softmax.SampledSoftmax(counts, settings.samples, task.device)
    is_mixed = has_bfloat16(task.device)

    def loss(inputs, places, targets):
        with torch.autocast(task.device.type, torch.bfloat16, enabled=is_mixed):
            hidden = task.network({"word": inputs}).flatten(0, 1).index_select(0, places)
            return sampled(task.outputs["word"], hidden, targets)[0].sum() / task.batch_words

    host_loop(task, settings, loss)


def our_loop(task, settings):
    with tempfile.TemporaryDirectory() as folder:
        team = ProcessGroup(task.device.type)
        Trainer(task.network, task, settings, Path(folder, "checkpoint"), team).run()


class Race:
    """Loops that start from the same weights, with settings for the first `sentences`."""

    def __init__(self, corpus, sentences, device, epochs=None):
        self.corpus, self.sentences, self.device = corpus, sentences, device
        self.lexicon, _ = learn_lexicon(corpus, ["word"], Factoring(), None)
        self.settings = Training(epochs=epochs).for_text(int(corpus.tokens.offsets[sentences]))
        self.ours = {}

    def run(self, loop, share=1):
        """The seconds that a loop takes, without validation, and the perplexity that it reaches."""
        torch.manual_seed(1)
        network = Network(Architecture(), self.lexicon, dropout=self.settings.dropout)
        task = Prediction(network.to(self.device), self.corpus, self.lexicon, self.settings)
        task.training_rows = task.training_rows[: max(2, int(share * self.sentences))]
        validate = task.perplexity
        task.perplexity = iter({"": -n} for n in range(-99, 0)).__next__

        def train():
            loop(task, self.settings)
            network.outputs["word"].bias[0].item()  # waits for the device

        seconds = timed(train)[0]
        network.eval()
        with torch.no_grad():
            return seconds, validate()["word"]

    def against(self, loop):
        """Their seconds and perplexity; then ours, and the share of the text that we needed."""
        for each in (loop, our_loop):  # libraries load and set themselves up
            self.run(each, 0.002)
        theirs, target = self.run(loop)
        for share in (1, 1.1, 1.25, 1.5, 2):
            if share not in self.ours:
                self.ours[share] = self.run(our_loop, share)
            if self.ours[share][1] <= target:
                break
        return theirs, target, *self.ours[share], share


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--device", default="auto")
    arguments.add_argument("--sentences", type=int, default=40_000)
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        text = options.data / "fr-en-news/news.en.xz"
        corpus = Corpus.read(text, Factoring(), Path(folder, "ids"))
        race = Race(corpus, options.sentences, torch_device(options.device), epochs=1)
        theirs, target, ours, reached, share = race.against(plain_loop)
    show("plain loop", f"{theirs:.0f} s", f"perplexity {target:.1f}")
    name = f"wikirescore, {share} of the text"
    show(name, f"{ours:.0f} s", f"perplexity {reached:.1f}", f"{theirs / ours:.1f}x")


if __name__ == "__main__":
    main()
