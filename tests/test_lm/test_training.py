"""Training the LSTM language model, on a toy language whose perplexity is known."""

import math
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
import safetensors.torch
import torch

from lm.model import Model
from lm.settings import PRESETS
from lm.training.softmax import SampledSoftmax, full_softmax
from rescoring.neural.checkpoint import TrainingCheckpoint
from rescoring.neural.optimiser import Optimiser
from rescoring.neural.trainer import Trainer
from tests.helpers import same_weights, write
from wikirescore import Architecture, InputError, Training, train_lm

pytestmark = pytest.mark.usefixtures("device")

SMALL = Architecture(embedding=16, layers=(16, 16))
# The toy language chooses among 4 subjects, 6 verbs and 20 nouns, and predicts 6.75 tokens.
TRUE_PERPLEXITY = math.exp(math.log(4 * 6 * 20) / 6.75)


def train(toy, out="lm", **training):
    return train_lm(
        toy / "text", out, architecture=SMALL, training=Training(**{"epochs": 2} | training)
    )


def test_perplexity_nears_the_true_perplexity(toy):
    perplexity = Model.load(toy / "lm").settings.best.perplexity
    assert perplexity["word"] == pytest.approx(TRUE_PERPLEXITY, rel=0.06)
    assert perplexity["category"] < 1.05


def test_the_papers_preset_learns(toy):
    architecture, training = PRESETS["paper"]
    training = msgspec.structs.replace(training, epochs=8, batch_words=128)
    settings = train_lm(toy / "text", "lm", architecture=architecture, training=training)
    assert settings.best.perplexity["word"] < 1.3 * TRUE_PERPLEXITY


def test_a_resumed_run_equals_an_unbroken_one_and_seeds_differ(toy, device, monkeypatch):
    settings = {"batch_words": 400, "samples": 20, "dropout": 0.1}
    train(toy, "unbroken", **settings)
    train(toy, "other", seed=2, **settings)
    steps = []
    original_step = Trainer._step

    def interrupted_step(trainer, rows):
        steps.append(trainer.position.step)
        if len(steps) == 30:
            raise KeyboardInterrupt
        original_step(trainer, rows)

    monkeypatch.setattr("rescoring.neural.trainer.CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Trainer, "_step", interrupted_step)
    with pytest.raises(KeyboardInterrupt):
        train(toy, **settings)
    assert not Path("lm").exists()
    train(toy, **settings)
    assert steps[29] == steps[30] == 29
    assert same_weights("lm", "unbroken", device.name)
    assert not same_weights("lm", "other", device.name)
    assert not Path("lm.partial").exists()


def test_training_stops_early_and_keeps_the_best_weights():
    rng = np.random.default_rng(0)
    write("noise", [" ".join(map(str, rng.integers(60, size=8))) for _ in range(150)])
    training = Training(epochs=200, dropout=0, weight_decay=0, patience=3)
    settings = train_lm("noise", "lm", architecture=SMALL, training=training)
    assert settings.best == settings.history[-4] and len(settings.history) < 100


def test_two_processes_under_torchrun(toy, device):
    if device.name == "cuda" and torch.cuda.device_count() < 2:
        pytest.skip("each process needs its own GPU")
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--master-addr",
        "127.0.0.1",
    ]
    options = ["--out", "lm", "--layers", "16,16", "--epochs", "3", "--device", device.name]
    process = subprocess.run(
        [*launch, "-m", "wikirescore", "train-lm", toy / "text", *options],
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.count("word perplexity") == 1
    assert Model.load("lm").settings.best.perplexity["word"] == pytest.approx(
        TRUE_PERPLEXITY, rel=0.1
    )


def test_a_checkpoint_keeps_its_stored_keys():
    state_json = b'{"step":3,"history":[{"epoch":0.5,"perplexity":{"word":9.0}}]}'
    stored = safetensors.torch.save(
        {
            "now/layer.weight": torch.tensor(1.0),
            "best/layer.weight": torch.tensor(2.0),
            "position/": torch.tensor(list(state_json), dtype=torch.uint8),
            "0/exp_avg": torch.tensor(4.0),
        }
    )
    checkpoint = TrainingCheckpoint.from_bytes(stored)
    assert checkpoint.state.step == 3
    assert checkpoint.weights == {"layer.weight": 1}
    assert checkpoint.best_weights == {"layer.weight": 2}
    assert checkpoint.optimiser_state == {0: {"exp_avg": 4}}
    assert checkpoint.to_bytes() == stored


def test_the_sampled_normaliser_and_its_gradient_are_right_on_average():
    torch.manual_seed(0)
    layer = torch.nn.Linear(5, 200)
    hidden = torch.randn(6, 5, requires_grad=True)
    targets = torch.tensor([0, 1, 50, 199, 199, 7])
    sampled = SampledSoftmax(10_000 // np.arange(1, 201), 40, torch.device("cpu"))

    def normalisers_and_gradient(softmax):
        losses, log_normalisers = softmax(layer, hidden, targets)
        target_logits = log_normalisers - losses
        normalisers = log_normalisers.exp()
        (gradient,) = torch.autograd.grad(normalisers.sum() + 50 * target_logits.sum(), hidden)
        return torch.cat([normalisers.detach(), gradient.flatten()])

    mean = torch.stack([normalisers_and_gradient(sampled) for _ in range(1500)]).mean(0)
    assert not sampled.uses_full_softmax
    torch.testing.assert_close(mean, normalisers_and_gradient(full_softmax), rtol=0.02, atol=2)


def test_text_as_editors_save_it_trains_the_same_model(toy, device):
    lines = (toy / "text").read_text().splitlines()[:100]
    for name, text in (
        ("clean", "\n".join(lines) + "\n"),
        ("saved", "\ufeff" + " \r\n\r\n".join(lines).replace(" the", "\t the")),
    ):
        train_lm(write(f"{name}.txt", text), name, architecture=SMALL, training=Training(epochs=1))
    assert same_weights("clean", "saved", device.name)


def test_an_index_can_be_the_text(toy):
    train_lm(toy / "index", "lm", training=Training(epochs=1))
    classes = Model.load("lm").lexicon.rules.classes
    assert {".", "feeds"} < set(classes["word"])
    assert sorted(classes["category"]) == ["Animals", "Cities", "Tools"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("\n \n", {}, "holds no words"),
        (b"a\nb\n\xe9\n", {}, "text:3: not UTF-8"),
        ("a b", {"factors": ["category"]}, "needs --wiki"),
        ("a b", {"factors": ["wrod"]}, "no factor 'wrod'"),
        ("a b", {"device": "cuda:99"}, "no device"),
    ],
)
def test_bad_input_leaves_nothing_behind(text, options, message):
    with pytest.raises(InputError, match=message):
        train_lm(write("text", text), "lm", **options)
    assert [path.name for path in Path().iterdir()] == ["text"]


@pytest.mark.parametrize("name", ["adam", "sgd"])
def test_the_optimiser_takes_the_steps_that_torchs_classes_do(name):
    ours, theirs = ([torch.ones(shape, requires_grad=True) for shape in (3, (2, 2))] for _ in "ab")
    optimiser = Optimiser(ours, Training(optimiser=name, learning_rate=0.1, weight_decay=0.2))
    groups = [
        {"params": theirs[:1], "weight_decay": 0},
        {"params": theirs[1:], "weight_decay": 0.2},
    ]
    peer = (
        torch.optim.AdamW(groups, 0.1, (0.9, 0.99))
        if name == "adam"
        else torch.optim.SGD(groups, 0.1)
    )
    for weights, stepper in ((ours, optimiser), (theirs, peer)):
        for step in range(3):
            sum((weight * step).sin().sum() for weight in weights).backward()
            stepper.step()
            stepper.zero_grad(set_to_none=step == 1)
    torch.testing.assert_close(ours, theirs)


def test_a_tiny_training_does_not_import_torchs_compiler():
    write("text", ["a b c"] * 30)
    program = "import sys, wikirescore as wr; wr.train_lm('text', 'lm'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "torch.optim" in modules and "torch._dynamo" not in modules
