import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch

from lm.model import Model
from lm.network import Network
from lm.scoring.cpu import CpuBackend
from lm.scoring.gpu.torch_backend import TorchBackend
from lm.scoring.scorer import LstmScorer
from lm.scoring.walk import TreeWalker
from rescoring.scorers.prefix_tree import PrefixTree
from rescoring.text.tokens import Tokens
from tests import toy_language
from tests.helpers import features_of, table_of_texts
from wikirescore import (
    Architecture,
    Index,
    InputError,
    Retrieval,
    Scoring,
    Training,
    read_nbest,
    score,
    set_threads,
    train_lm,
)

pytestmark = pytest.mark.usefixtures("device")

ODD_TEXTS = ["", "anna", "anna", "anna feeds", "zzz feeds the kulox .", "anna " * 200]


def plain_scores(model, line, topic=None):
    """One sentence through torch's own LSTM and softmax."""
    network, architecture = Network.from_model(model), model.settings.architecture
    words = line.split()[:: -1 if architecture.reverse else 1]
    classes = {
        f: torch.tensor([0, *ids.tolist(), 0]) for f, ids in model.lexicon.encode(words).items()
    }
    with torch.no_grad():
        hidden = network({f: ids[:-1, None] for f, ids in classes.items()}, topic)[:, 0]
        return [
            layer(hidden).log_softmax(1).gather(1, classes[f][1:, None]).double().sum().item()
            for f, layer in network.outputs.items()
        ]


@pytest.fixture(scope="module")
def tokens(toy):
    return Tokens.concatenate(
        [read_nbest(toy / "dev.nbest").tokens.take(np.arange(40)), Tokens.from_lines(ODD_TEXTS)]
    )


@pytest.mark.parametrize("batch_words", [1, 50, 1 << 16])
@pytest.mark.parametrize("kind", ["numba", "torch"])
def test_the_tree_equals_a_plain_forward_pass(toy, tokens, device, kind, batch_words):
    model = Model.load(toy / "lm")
    backend = CpuBackend() if kind == "numba" else TorchBackend(torch.device(device.name))
    backend.batch_words, backend.batch_bytes = batch_words, 256 * batch_words
    found = TreeWalker(model, backend).log_probabilities(tokens, model.lexicon.encode(tokens.words))
    np.testing.assert_allclose(
        found, [plain_scores(model, line) for line in tokens.lines()], atol=1e-3
    )


@pytest.mark.parametrize("scale", [1, 60])
def test_normalisers_over_many_tiles_and_huge_logits(scale):
    backend, rng = CpuBackend(), np.random.default_rng(0)
    hidden, weights = (rng.normal(size=(n, 37)).astype(np.float32) for n in (301, 1300))
    biases = (rng.normal(size=1300) * scale).astype(np.float32)
    found = backend.log_normalisers(hidden, backend.prepare_output_layer(weights, biases))
    expected = torch.tensor(hidden.astype(float) @ weights.T + biases).logsumexp(1)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_tree_has_one_edge_per_distinct_prefix():
    rng = np.random.default_rng(0)
    rows = [(rng.integers(3), *rng.integers(1, 3, rng.integers(6))) for _ in range(200)]
    offsets = np.cumsum([0, *(len(row) - 1 for row in rows)])
    tree = PrefixTree.build(
        np.array([s for row in rows for s in row[1:]], np.int32),
        offsets,
        np.array([row[0] for row in rows]),
    )
    assert len(tree.parents) == len(
        {(*row, 0)[:end] for row in rows for end in range(2, len(row) + 2)}
    )
    assert tree.path_sums(tree.symbols[:, None])[:, 0].tolist() == [sum(row[1:]) for row in rows]


def test_memory_follows_the_batch_not_the_list(toy):
    model, rng = Model.load(toy / "lm"), np.random.default_rng(0)
    words, walker = model.lexicon.rules.classes["word"], TreeWalker(model, CpuBackend())
    set_threads(1)

    def peak(depth):
        ids = rng.integers(len(words), size=200 * depth, dtype=np.int32)
        tracemalloc.start()
        walker.log_probabilities(
            Tokens(words, ids, np.arange(depth + 1) * 200), model.lexicon.encode(words)
        )
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(1)
    assert 1e6 < peak(3000) < 1.2 * peak(400)


def test_columns_and_unknown_words(toy):
    table = score(table_of_texts(["anna feeds the balox .", "zzz feeds the kulox ."]), toy / "lm")
    assert table.added == ("LSTM0.word", "LSTM0.category", "LSTM0.unknown")
    assert table.column("LSTM0.unknown").tolist() == [0, 2]


def test_the_category_speaks_for_a_word_that_training_never_saw(toy):
    table = score(table_of_texts(["anna feeds the kulox .", "anna feeds the kulia ."]), toy / "lm")
    assert np.diff(table.column("LSTM0.category"))[0] < -2


def test_raw_cased_text_scores_like_the_models_own(toy):
    raw, own = (
        score(table_of_texts([text]), toy / "lm")
        for text in ("Anna feeds the Bal@@ ox.", "anna feeds the balox .")
    )
    assert features_of(raw, 0) == features_of(own, 0)


def test_a_list_in_another_language_is_refused(toy):
    words = [f"mot{a}{b}" for a in "abcdefghijk" for b in "abcdefghijk"]
    with pytest.raises(InputError, match="100% of its words are unknown to LSTM0"):
        score(table_of_texts([" ".join(words)]), toy / "lm")


def tiny(toy, out, epochs=1, wiki=None, **architecture):
    settings = Architecture(embedding=8, factor_embedding=4, layers=(9, 11), **architecture)
    train_lm(
        toy / "text",
        out,
        wiki=wiki,
        architecture=settings,
        training=Training(epochs=epochs, batch_words=200),
    )
    return Model.load(out)


def test_right_to_left(toy, tokens, device):
    model = tiny(toy, "lm", 3, reverse=True)
    found = score(table_of_texts(tokens.lines()), "lm").column("LSTM0.word")
    np.testing.assert_allclose(
        found, [plain_scores(model, line)[0] for line in tokens.lines()], atol=device.tolerance
    )
    assert (
        np.diff(
            score(table_of_texts(["anna oils the balum .", ". balum the oils anna"]), "lm").column(
                "LSTM0.word"
            )
        )
        < -5
    )


@pytest.mark.parametrize(("connections", "space"), [(1, "tfidf"), (2, "lsa")])
def test_topic_input(toy, tokens, device, connections, space):
    shutil.copytree(toy / "index", "index")
    retrieval = Retrieval(rank=space, vectors=space)
    model = tiny(toy, "lm", 3, "index", topic=retrieval, topic_connections=connections)
    retriever, table = (
        Index("index").retriever(retrieval),
        table_of_texts(tokens.lines()[:6], tokens.lines()[6:]),
    )
    topics = {
        "hypothesis": retriever.topic_vectors(tokens),
        "list": retriever.mean_vectors(retriever.nearest(tokens, table.offsets).articles).repeat(
            np.diff(table.offsets), 0
        ),
    }
    for unit, vectors in topics.items():
        expected = [
            plain_scores(model, line, torch.tensor(v[None]))[0]
            for line, v in zip(tokens.lines(), vectors, strict=True)
        ]
        np.testing.assert_allclose(
            score(table, "lm", scoring=Scoring(topic_per=unit)).column("LSTM0.word"),
            expected,
            atol=device.tolerance,
        )
    assert (
        model.settings.best.perplexity["word"]
        < tiny(toy, "plain", 3).settings.best.perplexity["word"]
    )

    manifest = Path("index", space, "manifest.json")
    manifest.write_text(manifest.read_text().replace('"settings": {}', '"settings": {"x": 1}'))
    with pytest.raises(InputError, match="has changed since"):
        LstmScorer("lm")


def test_a_self_normalised_model_can_skip_its_normaliser(toy):
    skip = Scoring(skip_normaliser=True)
    rng = np.random.default_rng(1)
    table = table_of_texts([toy_language.sentence(rng) for _ in range(30)])
    with pytest.raises(InputError, match="--self-normalise"):
        score(table, toy / "lm", scoring=skip)
    small = Architecture(embedding=16, layers=(24, 24))
    train_lm(
        toy / "text",
        "lm",
        architecture=small,
        training=Training(epochs=3, dropout=0, self_normalise=0.1),
    )
    errors = score(table, "lm", scoring=skip).column("LSTM0.word") - score(table, "lm").column(
        "LSTM0.word"
    )
    assert 0 < abs(errors).max() < 0.5


def test_a_damaged_model_is_named(toy):
    shutil.copytree(toy / "lm", "lm")
    Path("lm/network.safetensors").write_bytes(
        Path("lm/network.safetensors").read_bytes()[:-4] + b"\0\0\0\1"
    )
    with pytest.raises(InputError, match="lm: damaged .network.safetensors"):
        LstmScorer("lm")
