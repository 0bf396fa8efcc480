"""The GPU's training path. Without a GPU, graphs are simulated and CUDA tensors are fake."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from lm.training.task import Prediction
from rescoring.neural import batches
from rescoring.neural import cuda_graphs as graphs
from rescoring.neural import trainer as loop
from rescoring.text.tokens import Tokens
from tests.gpu import autocast_losses, simulated_graphs, trainings
from tests.helpers import same_weights
from wikirescore import set_threads

ROOT = Path(__file__).parents[2]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(autouse=True)
def one_thread():
    set_threads(1)


@pytest.fixture
def recorded(monkeypatch):
    """Training uses graphs, real or simulated. This lists every Graphs that it makes."""
    if DEVICE == "cpu":
        simulated_graphs.simulate(monkeypatch)
    made, make = [], graphs.Graphs
    monkeypatch.setattr(graphs, "Graphs", lambda device: made.append(make(device)) or made[-1])
    return made


@pytest.mark.parametrize("name", trainings.ALL)
def test_replays_train_the_model_that_plain_steps_do(toy, recorded, monkeypatch, name):
    trainings.ALL[name](toy, Path("replayed"), DEVICE)
    monkeypatch.setattr(graphs, "MAX_GRAPHS", 0)
    trainings.ALL[name](toy, Path("plain"), DEVICE)
    assert not recorded[0].has_failed and not recorded[1].recorded
    assert sum(graph.is_checked for graph in recorded[0].recorded.values()) >= 2
    assert same_weights("replayed", "plain", DEVICE)


@pytest.mark.parametrize("name", ["full-softmax", "multitask", "rnn-constraint"])
def test_padding_to_few_shapes_changes_no_gradient(toy, monkeypatch, name):
    trainer = autocast_losses.trainer_of(lambda: trainings.ALL[name](toy, Path("out"), dropout=0))
    rows = trainer.task.batches(np.random.default_rng(0))[0]

    def gradients():
        trainer.step.seed(0)
        trainer.module.zero_grad()
        batch = trainer.task.batch(rows)
        for loss, inputs in batch.items():
            trainer.step.backward(loss, *inputs)
        size = sum(inputs[0].numel() for inputs in batch.values())
        return size, [weight.grad for weight in trainer.module.parameters()]

    size, exact = gradients()
    monkeypatch.setattr(graphs, "are_supported", lambda device: True)
    monkeypatch.setattr(batches, "SIZE_BITS", 1)
    padded_size, padded = gradients()
    assert padded_size > size
    torch.testing.assert_close(padded, exact)


def test_a_text_has_few_shapes_and_little_padding(monkeypatch):
    monkeypatch.setattr(graphs, "are_supported", lambda device: True)
    lengths = np.random.default_rng(0).gamma(4, 6, 40_000).astype(int) + 1
    parts = batches.group_by_length(lengths, np.arange(len(lengths)), 1200)
    shapes = [
        tuple(batches.padded_size(int(n), DEVICE) for n in (len(rows), lengths[rows].max() + 1))
        for rows in parts
    ]
    assert len(parts) > 800 and len(set(shapes)) < 60
    assert np.prod(shapes, axis=1).sum() < 1.25 * (lengths + 1).sum()


@pytest.mark.parametrize("fits", [True, False])
def test_a_batch_holds_its_sentences_wherever_the_text_is(monkeypatch, fits):
    monkeypatch.setattr(batches, "_fits", lambda size, device: fits)
    text = batches.DeviceText(Tokens.from_lines(["a b", "", "c a b"]), torch.device(DEVICE), 9)
    ids, mask = text.padded(np.array([2, 1, 0]))
    assert ids.tolist() == [[2, 0, 1, 9], [9, 9, 9, 9], [0, 1, 9, 9]]
    assert mask.sum(1).tolist() == [4, 1, 3] and ids.device.type == DEVICE
    assert text.padded(np.array([0, 2]), reverse=True).ids.tolist() == [[1, 0, 9, 9], [1, 0, 2, 9]]


@pytest.mark.parametrize("fault", ["reads a value back", "keeps a host number"])
def test_a_graph_that_fails_leaves_plain_steps(toy, recorded, monkeypatch, caplog, fault):
    right_loss, right_batch, sizes = Prediction.loss, Prediction.batch, []

    def batch(task, rows):
        sizes.append(1 + len(sizes) % 7)
        return right_batch(task, rows)

    def loss(task, name, *inputs):
        scale = inputs[1].max().item() if fault == "reads a value back" else sizes[-1]
        return right_loss(task, name, *inputs) * scale

    monkeypatch.setattr(Prediction, "batch", batch)
    monkeypatch.setattr(Prediction, "loss", loss)
    trainings.language_model(toy, "fallen", DEVICE)
    assert recorded[0].has_failed and caplog.text.count("without CUDA graphs") == 1
    monkeypatch.setattr(graphs, "MAX_GRAPHS", 0)
    sizes.clear()
    trainings.language_model(toy, "plain", DEVICE)
    assert same_weights("fallen", "plain", DEVICE)


def test_resuming_with_graphs(toy, recorded, monkeypatch):
    trainings.language_model(toy, "unbroken", DEVICE)
    step = loop.Trainer._step

    def breaking(trainer, rows):
        if trainer.position.step == 12:
            raise KeyboardInterrupt
        step(trainer, rows)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(loop.Trainer, "_step", breaking)
        trainings.language_model(toy, "resumed", DEVICE)
    trainings.language_model(toy, "resumed", DEVICE)
    assert not recorded[-1].has_failed
    assert same_weights("resumed", "unbroken", DEVICE)


@pytest.mark.parametrize("name", trainings.ALL)
def test_mixed_precision_learns(toy, device, name):
    history = trainings.ALL[name](toy, Path("out"), device.name, mixed_precision=True).history
    first, last = (next(iter(history[n].perplexity.values())) for n in (0, -1))
    assert last < first


@pytest.mark.skipif(bool(torch.version.cuda), reason="the stand-in is for torch's CPU build")
def test_each_loss_under_cudas_autocast_rules(toy):
    installed = Path(torch.__file__).parent
    build = ["c++", "-std=c++20", "-shared", "-fPIC", ROOT / "tests/gpu/fake_cuda.cpp"]
    build += [f"-I{installed}/include", f"-L{installed}/lib", f"-Wl,-rpath,{installed}/lib"]
    subprocess.run([*build, "-lc10", "-ltorch_cpu", "-o", "fake_cuda.so"], check=True)
    program = (
        "import ctypes, runpy; ctypes.CDLL('./fake_cuda.so');"
        "runpy.run_module('tests.gpu.autocast_losses', run_name='__main__')"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, toy],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == list(trainings.ALL), done.stderr
