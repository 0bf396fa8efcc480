"""A short training for each kind of loss. Each takes the toy folder and where to write."""

from functools import partial

import wikirescore as wr
from tests.entity_world import recipe, write_world
from wikirescore import nmt


def train_language_model(toy, out, device="cpu", factors=("word",), topic=None, **training):
    """Train a tiny LSTM on the toy text. `training` overrides its settings."""
    architecture = wr.Architecture(embedding=8, factor_embedding=4, layers=(9, 11), topic=topic)
    settings = {"epochs": 1, "batch_words": 400, "dropout": 0.1, "mixed_precision": False}
    return wr.train_lm(
        toy / "text",
        out,
        wiki=toy / "index",
        factors=factors,
        architecture=architecture,
        training=wr.Training(**settings | training),
        device=device,
    )


def train_translation(system, toy, out, device="cpu", **training):
    """Train a tiny `system` on a made-up parallel text, which is written beside `out`."""
    folder = out.with_suffix(".world")
    folder.mkdir()
    write_world(folder, size=8)
    needs_graph = nmt.System.named(system).needs_graph
    data = nmt.Data(
        source=folder / "train.fr",
        target=folder / "train.en",
        source_graph=(folder / "graph.tsv",) if needs_graph else (),
    )
    return nmt.train(data, out, system, recipe(**{"epochs": 3} | training), device=device)


ALL = {
    "full-softmax": partial(train_language_model, samples=0, optimiser="sgd", learning_rate=1.0),
    "sampled-factors-topic": partial(
        train_language_model,
        samples=2,
        self_normalise=0.1,
        factors=("word", "category"),
        topic=wr.Retrieval(),
    ),
    "multitask": partial(train_translation, "multitask"),
    "rnn-constraint": partial(train_translation, "rnn+word+rc"),
    "linked": partial(train_translation, "word+el-kge"),
}
