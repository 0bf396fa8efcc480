"""The GPU's training path. Without a GPU, graphs are simulated and CUDA tensors are fake."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from lm.training.task import Prediction
from rescoring.neural import batches, cuda_graphs
from rescoring.neural.trainer import Trainer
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
def runners(monkeypatch):
    """Make training use graphs, real or simulated, and list every GraphRunner that it makes."""
    if DEVICE == "cpu":
        simulated_graphs.simulate(monkeypatch)
    instances = []

    class ListedRunner(cuda_graphs.GraphRunner):
        def __init__(self, device):
            super().__init__(device)
            instances.append(self)

    monkeypatch.setattr(cuda_graphs, "GraphRunner", ListedRunner)
    return instances


@pytest.mark.parametrize("name", trainings.ALL)
def test_replays_train_the_model_that_eager_steps_do(toy, runners, monkeypatch, name):
    trainings.ALL[name](toy, Path("replayed"), DEVICE)
    monkeypatch.setattr(cuda_graphs, "MAX_GRAPHS", 0)
    trainings.ALL[name](toy, Path("eager"), DEVICE)
    assert not runners[0].has_failed and not runners[1].captured
    assert sum(graph.is_checked for graph in runners[0].captured.values()) >= 2
    assert same_weights("replayed", "eager", DEVICE)


@pytest.mark.parametrize("name", ["full-softmax", "multitask", "rnn-constraint"])
def test_padding_to_few_shapes_changes_no_gradient(toy, monkeypatch, name):
    trainer = autocast_losses.capture_trainer(
        lambda: trainings.ALL[name](toy, Path("out"), dropout=0)
    )
    rows = trainer.task.batches(np.random.default_rng(0))[0]

    def size_and_gradients():
        trainer.step.seed(0)
        trainer.module.zero_grad()
        batch = trainer.task.batch(rows)
        for loss_name, inputs in batch.items():
            trainer.step.backward(loss_name, *inputs)
        size = sum(inputs[0].numel() for inputs in batch.values())
        return size, [weight.grad for weight in trainer.module.parameters()]

    size, exact = size_and_gradients()
    monkeypatch.setattr(cuda_graphs, "are_supported", lambda device: True)
    monkeypatch.setattr(batches, "SIZE_BITS", 1)
    padded_size, padded = size_and_gradients()
    assert padded_size > size
    torch.testing.assert_close(padded, exact)


def test_a_text_has_few_shapes_and_little_padding(monkeypatch):
    monkeypatch.setattr(cuda_graphs, "are_supported", lambda device: True)
    lengths = np.random.default_rng(0).gamma(4, 6, 40_000).astype(int) + 1
    shapes = []
    for rows in batches.group_by_length(lengths, np.arange(len(lengths)), 1200):
        width = int(lengths[rows].max()) + 1
        shapes.append((batches.padded_size(len(rows), DEVICE), batches.padded_size(width, DEVICE)))
    assert len(shapes) > 800
    assert len(set(shapes)) < 60
    assert np.prod(shapes, axis=1).sum() < 1.25 * (lengths + 1).sum()


@pytest.mark.parametrize("fits", [True, False])
def test_a_batch_holds_its_sentences_wherever_the_text_is(monkeypatch, fits):
    monkeypatch.setattr(batches, "_fits_on_device", lambda size, device: fits)
    text = batches.DeviceText(Tokens.from_lines(["a b", "", "c a b"]), torch.device(DEVICE), 9)
    ids, mask = text.padded(np.array([2, 1, 0]))
    assert ids.tolist() == [[2, 0, 1, 9], [9, 9, 9, 9], [0, 1, 9, 9]]
    assert mask.sum(1).tolist() == [4, 1, 3] and ids.device.type == DEVICE
    assert text.padded(np.array([0, 2]), reverse=True).ids.tolist() == [[1, 0, 9, 9], [1, 0, 2, 9]]


@pytest.mark.parametrize("fault", ["reads a value back", "keeps a host number"])
def test_a_graph_that_fails_leaves_eager_steps(toy, runners, monkeypatch, caplog, fault):
    original_loss = Prediction.loss
    original_batch = Prediction.batch
    host_numbers = []

    def batch(task, rows):
        host_numbers.append(1 + len(host_numbers) % 7)
        return original_batch(task, rows)

    def loss(task, name, *inputs):
        scale = inputs[1].max().item() if fault == "reads a value back" else host_numbers[-1]
        return original_loss(task, name, *inputs) * scale

    monkeypatch.setattr(Prediction, "batch", batch)
    monkeypatch.setattr(Prediction, "loss", loss)
    trainings.train_language_model(toy, "fallback", DEVICE)
    assert runners[0].has_failed and caplog.text.count("without CUDA graphs") == 1
    monkeypatch.setattr(cuda_graphs, "MAX_GRAPHS", 0)
    host_numbers.clear()
    trainings.train_language_model(toy, "eager", DEVICE)
    assert same_weights("fallback", "eager", DEVICE)


def test_resuming_with_graphs(toy, runners, monkeypatch):
    trainings.train_language_model(toy, "unbroken", DEVICE)
    original_step = Trainer._step

    def interrupted_step(trainer, rows):
        if trainer.position.step == 12:
            raise KeyboardInterrupt
        original_step(trainer, rows)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("rescoring.neural.trainer.CHECKPOINT_SECONDS", 0)
        patch.setattr(Trainer, "_step", interrupted_step)
        trainings.train_language_model(toy, "resumed", DEVICE)
    trainings.train_language_model(toy, "resumed", DEVICE)
    assert not runners[-1].has_failed
    assert same_weights("resumed", "unbroken", DEVICE)


@pytest.mark.parametrize("name", trainings.ALL)
def test_mixed_precision_learns(toy, device, name):
    history = trainings.ALL[name](toy, Path("out"), device.name, mixed_precision=True).history
    main_output = next(iter(history[0].perplexity))
    assert history[-1].perplexity[main_output] < history[0].perplexity[main_output]


@pytest.mark.skipif(bool(torch.version.cuda), reason="the stand-in is for torch's CPU build")
def test_each_loss_under_cudas_autocast_rules(toy):
    torch_folder = Path(torch.__file__).parent
    build = ["c++", "-std=c++20", "-shared", "-fPIC", ROOT / "tests/gpu/fake_cuda.cpp"]
    build += [
        f"-I{torch_folder}/include",
        f"-L{torch_folder}/lib",
        f"-Wl,-rpath,{torch_folder}/lib",
    ]
    subprocess.run([*build, "-lc10", "-ltorch_cpu", "-o", "fake_cuda.so"], check=True)
    program = (
        "import ctypes, runpy; ctypes.CDLL('./fake_cuda.so');"
        "runpy.run_module('tests.gpu.autocast_losses', run_name='__main__')"
    )
    process = subprocess.run(
        [sys.executable, "-c", program, toy],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "src"), str(ROOT)])},
        capture_output=True,
        text=True,
    )
    assert process.stdout.split() == list(trainings.ALL), process.stderr
