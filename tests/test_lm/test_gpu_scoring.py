"""The GPU's scoring path. Without a GPU, the kernels run in Triton's interpreter."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from lm.model import Model
from lm.scoring.cpu import CpuBackend
from lm.scoring.gpu import choose
from lm.scoring.gpu.tiles import choose_tiles, padded_width
from lm.scoring.gpu.torch_backend import TorchBackend
from lm.scoring.gpu.tree import TorchPrefixTree
from lm.scoring.walk import SentenceTopics, TreeWalker
from rescoring.text.tokens import Tokens
from wikirescore import Architecture, Retrieval, Training, read_nbest, train_lm

pytest.importorskip("triton")
from lm.scoring.gpu.triton_backend import TritonBackend  # noqa: E402

# The most shared memory that one block can have, from NVIDIA's programming guide.
SHARED_BYTES = {80: 163 * 1024, 86: 99 * 1024, 90: 227 * 1024}
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fused():
    return TritonBackend(DEVICE, SHARED_BYTES[86])


@pytest.mark.parametrize("reverse", [False, True])
def test_the_devices_tree_has_one_edge_per_distinct_prefix(reverse):
    rng = np.random.default_rng(0)
    rows = [(rng.integers(3), *rng.integers(1, 3, rng.integers(6))) for _ in range(200)]
    step = -1 if reverse else 1
    tree = TorchPrefixTree.build(
        torch.tensor([symbol for row in rows for symbol in row[1:][::step]], device=DEVICE),
        torch.tensor(np.cumsum([0, *(len(row) - 1 for row in rows)]), device=DEVICE),
        torch.tensor([row[0] for row in rows], device=DEVICE),
        reverse,
    )
    prefixes = {(*row, 0)[:end] for row in rows for end in range(2, len(row) + 2)}
    assert len(tree.parents) == len(prefixes)
    digits = tree.symbols.clone()
    for depth, (edges, _) in enumerate(tree.levels()):
        digits[edges] *= 10**depth
    expected = [sum(symbol * 10**depth for depth, symbol in enumerate(row[1:])) for row in rows]
    assert tree.path_sums(digits[:, None])[:, 0].tolist() == expected


@pytest.mark.parametrize(
    "architecture",
    [
        {"layers": (9, 40), "inputs": ("word", "category"), "outputs": ("category", "word")},
        {"layers": (20, 5, 17), "topic": Retrieval(), "topic_connections": 2, "reverse": True},
        {"layers": (260,)},
    ],
    ids=["factors", "topics", "wide"],
)
def test_every_kind_of_model_scores_as_on_the_cpu(toy, architecture):
    settings = Architecture(embedding=7, factor_embedding=5, **architecture)
    training = Training(epochs=1, batch_words=400)
    train_lm(toy / "text", "lm", wiki=toy / "index", architecture=settings, training=training)
    model = Model.load("lm")
    lines = read_nbest(toy / "dev.nbest").tokens.lines()[:8]
    tokens = Tokens.from_lines([*lines, "", lines[0], "zzz feeds the kulox"])
    topics = None
    if index := model.settings.index:
        vectors = np.random.default_rng(0).normal(size=(3, index.dimensions)).astype(np.float32)
        topics = SentenceTopics(np.arange(len(tokens)) % 3, vectors.__getitem__)
    exact, plain, half = (
        TreeWalker(model, backend).log_probabilities(
            tokens, model.lexicon.encode(tokens.words), topics
        )
        for backend in (CpuBackend(), TorchBackend(DEVICE), fused())
    )
    np.testing.assert_allclose(plain, exact, atol=1e-3)
    np.testing.assert_allclose(half, exact, atol=0.05)
    assert (half != plain).any()


@pytest.mark.parametrize(("size", "scale"), [(37, 1), (200, 60), (300, 1)])
def test_normalisers_over_many_tiles_and_huge_logits(size, scale):
    backend, rng = fused(), np.random.default_rng(0)
    hidden = rng.uniform(-1, 1, (150, size)).astype(np.float32)
    weights = rng.normal(0, 0.3, (700, size)).astype(np.float32)
    biases = rng.normal(0, scale, 700).astype(np.float32)
    found = backend.log_normalisers(
        backend.prepare_matrix(hidden)[:150], backend.prepare_output_layer(weights, biases)
    )
    expected = torch.tensor(hidden.astype(float) @ weights.T + biases).logsumexp(1)
    np.testing.assert_allclose(found.cpu(), expected, atol=0.01)


def test_every_size_has_tiles_that_cover_it():
    for size in range(1, 1100):
        width = padded_width(size)
        assert size <= width < size + 64 and padded_width(width) == width
        for shared_bytes in SHARED_BYTES.values():
            *_, k0, k1, k2 = choose_tiles(width, shared_bytes)
            assert k0 + k1 + k2 == width or (k1 == k2 == width % k0 == 0)


@pytest.mark.parametrize("capability", SHARED_BYTES)
def test_each_kernel_compiles_and_fits_the_cards_shared_memory(capability):
    limit, sizes = SHARED_BYTES[capability], (200, 256, 512)
    done = subprocess.run(
        [sys.executable, "-m", "tests.gpu.compile_kernels", *map(str, (capability, limit, *sizes))],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TRITON_INTERPRET": "0"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    kernels = json.loads(done.stdout)
    assert len(kernels) == 3 * len(sizes)
    assert max(kernel["shared"] for kernel in kernels) <= limit
    assert {kernel["kernel"] for kernel in kernels if kernel["mma"]} == {"log_normalisers"}


def test_a_batch_is_bounded_by_its_words_and_by_its_sentences():
    backend = TorchBackend(DEVICE)
    backend.batch_bytes = 1 << 24
    for length in (0, 3, 500):
        parts = backend.split_batches(np.arange(5001) * length, units=300)
        assert np.array_equal(np.r_[tuple(parts)], np.arange(5000))
        most = max(part.stop - part.start for part in parts) - 1
        assert 1 << 23 < most * (300 * backend.bytes_per_unit + 128 * length) <= 1 << 24


class TestTheCheckAtFirstUse:
    @pytest.fixture
    def chosen(self, toy, monkeypatch):
        monkeypatch.setattr(choose, "_shared_memory_bytes", lambda device: SHARED_BYTES[86])
        monkeypatch.setattr(choose, "PROBE_SENTENCES", 10)
        return lambda: type(choose.gpu_walker(Model.load(toy / "lm"), DEVICE, True).backend)

    def test_passes_the_kernels(self, chosen, caplog):
        assert chosen() is TritonBackend and not caplog.text

    def test_without_triton(self, chosen, monkeypatch, caplog):
        monkeypatch.delitem(sys.modules, "lm.scoring.gpu.triton_backend")
        monkeypatch.setitem(sys.modules, "triton", None)
        assert chosen() is TorchBackend and "triton" in caplog.text

    def test_without_a_compiler(self, chosen, monkeypatch, caplog):
        def launch(*arguments, **constants):
            raise RuntimeError("Failed to find C compiler.")

        monkeypatch.setattr(TritonBackend, "launch", launch)
        assert chosen() is TorchBackend and "C compiler" in caplog.text

    @pytest.mark.parametrize("error", [0.1, np.nan])
    def test_catches_a_wrong_kernel(self, chosen, monkeypatch, caplog, error):
        right = TritonBackend.log_normalisers
        monkeypatch.setattr(TritonBackend, "log_normalisers", lambda *given: right(*given) + error)
        assert chosen() is TorchBackend and "off by" in caplog.text
