"""Scoring, training and whole commands on a GPU, each against its baseline and its target.

It needs no data: the text and the lists are simulated. With --data, the list of 300,000 is
fr-en-moses's, scored by a model of that system's text.
"""

import copy
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from tabulate import tabulate

import wikirescore as wr
from benchmarks.speed.training import Race, plain_loop, sampled_loop
from benchmarks.support.common import parser, run, side_by_side, timed
from benchmarks.support.lists import branching_list, simulated_text, write_list
from benchmarks.support.padded import Padded
from lm.corpus import Corpus
from lm.model import Model
from lm.network import Network
from lm.scoring.gpu.choose import gpu_walker
from rescoring.neural import trainer as loop
from rescoring.runtime.devices import torch_device
from rescoring.text.tokens import Tokens
from wikirescore import nmt

TEXT_SENTENCES = 20_000  # about 480,000 words


def scoring(name, model, tokens, device, target):
    """From word numbers on the host to scores on the host, tree building included."""
    network = Network.from_model(model)
    classes = model.lexicon.encode(tokens.words)
    on_gpu = device.type == "cuda"
    half = copy.deepcopy(network).to(device, torch.float16 if on_gpu else torch.float32)
    padded = Padded(half, tokens, classes)
    size = padded.best_size([256, 1024, 2048, 4096, 8192] if on_gpu else [16], 2_000_000)
    score = partial(gpu_walker(model, device, normalise=True).log_probabilities, tokens, classes)
    error = Padded(network, tokens, classes).largest_error(score(), 50_000)
    batches = padded.batches(size, len(tokens.ids))
    seconds = side_by_side({"ours": score, "theirs": lambda: list(map(padded.score, batches))})
    against = f"padded cuDNN, batch {size}"
    work = f"{name}, within {error:.4f} nats"
    return ratio_row(work, against, seconds["ours"], seconds["theirs"], target, error <= 0.05)


def lm_training(text, sentences, device):
    corpus = Corpus.read(text, wr.Factoring(), text.with_name("ids"))
    race = Race(corpus, sentences, device)
    baselines = (("0.1.0's loop", sampled_loop, 5), ("plain full softmax", plain_loop, 3))
    for name, baseline, target in baselines:
        theirs, wanted, ours, reached, share = race.against(baseline)
        work = f"train-lm to perplexity {reached:.1f}, on {share} of the text"
        yield ratio_row(work, f"{name}, {wanted:.1f}", ours, theirs, target, reached <= wanted)


def nmt_training(text, device):
    """A pass over the text's steps, after two that record and check the graphs."""
    seconds = {}

    def time_passes(trainer):
        batches = trainer.task.batches(np.random.default_rng(0))

        def one_pass():
            for rows in batches:
                trainer.step(trainer.task.batch(rows), 1e-4)
            trainer.step.weights[0].sum().item()  # waits for the device

        def plain_pass():
            with mock.patch.object(trainer.step, "graphs", None):
                one_pass()

        for _ in range(2):
            one_pass()
        seconds["ours"] = timed(one_pass)[0]
        plain_pass()
        seconds["theirs"] = timed(plain_pass)[0]
        seconds["steps"] = len(batches)
        raise StopIteration

    try:
        with mock.patch.object(loop.Trainer, "run", time_passes):
            nmt.train(nmt.Data(source=text, target=text), text.with_name("nmt"), device=str(device))
    except StopIteration:
        work = f"nmt train, small preset, {seconds['steps']} steps"
    return ratio_row(work, "the same without graphs", seconds["ours"], seconds["theirs"], 2)


def whole_command(tokens, model_path, device):
    path = model_path.with_name("list")
    write_list(path, tokens)
    words = [sys.executable, "-m", "wikirescore", "score", path, "--model", model_path]
    words += ["--no-cache", "--quiet", "--out", "/dev/null", "--device"]
    names = dict.fromkeys(["auto", "cpu", device.type])
    seconds = side_by_side({name: partial(run, *words, name) for name in names})
    ours = seconds.pop("auto")
    against = ", ".join(f"--device {name} {taken:.1f} s" for name, taken in seconds.items())
    work = f"score, {len(tokens):,} hypotheses"
    return ratio_row(work, against, ours, min(seconds.values()), 1 / 1.15)


def ratio_row(work, against, ours, theirs, target, is_right=True):
    ratio = theirs / ours
    verdict = "met" if is_right and ratio >= target else "MISSED"
    return work, against, f"{ours:.3f}", f"{theirs:.3f}", f"{ratio:.2f}x", f"{target:.2g}x", verdict


def rows(folder, device, scale, data):
    def scaled(count):
        return max(1, round(count * scale))

    sentences = max(20, scaled(TEXT_SENTENCES))
    lines = simulated_text(2 * sentences + sentences // 10).lines()
    for name, count in (("text", sentences), ("longer", len(lines))):
        (folder / name).write_text("\n".join(lines[:count]))
    wr.train_lm(folder / "text", folder / "lm", device=str(device))
    model = Model.load(folder / "lm")
    words = model.lexicon.rules.classes["word"]
    million = branching_list(words, scaled(10_000))
    yield scoring(f"{len(million):,} simulated hypotheses", model, million, device, 10)
    if data:
        wr.train_lm(data / "fr-en-moses/train.en.xz", folder / "real", device=str(device))
        real = Model.load(folder / "real")
        tokens = real.lexicon.tokens_of(wr.read_nbest(data / "fr-en-moses/dev.nbest.xz"))
        yield scoring(f"fr-en-moses, {len(tokens):,} hypotheses", real, tokens, device, 5)
    else:
        counts = Counter(simulated_text(scaled(3000)).lengths.clip(min=2).tolist())
        parts = (branching_list(words, count, length=n, seed=n) for n, count in counts.items())
        tokens = Tokens.concatenate(parts)
        yield scoring(f"{len(tokens):,} simulated, of many lengths", model, tokens, device, 5)
    yield from lm_training(folder / "longer", sentences, device)
    yield nmt_training(folder / "text", device)
    for count in dict.fromkeys([1, scaled(500), scaled(10_000)]):
        yield whole_command(million.take(slice(0, 100 * count)), folder / "lm", device)


def main():
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--data", type=Path, help="the data folder (see docs/results.md)")
    arguments.add_argument("--device", default="cuda", help="cpu only tries the benchmark out")
    arguments.add_argument("--scale", default=1.0, type=float, help="of every input's size")
    options = arguments.parse_args()
    device = torch_device(options.device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "No GPU"
    print(f"{name}, {torch.get_num_threads()} threads, torch {torch.__version__}", flush=True)
    table = []
    with tempfile.TemporaryDirectory() as folder:
        for row in rows(Path(folder), device, options.scale, options.data):
            print(*row, sep=" | ", file=sys.stderr, flush=True)
            table.append(row)
    print(
        tabulate(table, ["work", "against", "ours, s", "theirs, s", "ratio", "target", ""], "pipe")
    )


if __name__ == "__main__":
    main()
