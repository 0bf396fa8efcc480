"""A whole training step with each hand-written piece, against the same step with torch's own.

It needs no data: the text is simulated, and the networks have their default sizes. Each process
uses one thread. The variants take turns on the same batches, so that drift affects all alike.
"""

import os
import socket
import tempfile
import time
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from statistics import median
from unittest import mock

import numpy as np
import torch
from torch import nn
from torch.nn.attention import SDPBackend
from torch.nn.parallel import DistributedDataParallel

import wikirescore as wr
from benchmarks.support.common import parser, show
from benchmarks.support.lists import simulated_text
from kgnmt.network.parts import Dropout
from kgnmt.training.loss import SmoothedLoss
from lm.training import softmax
from rescoring.neural.distributed import ProcessGroup
from rescoring.neural.trainer import Trainer
from wikirescore import nmt

SENTENCES = 20_000  # about 480,000 words
LEARNING_RATE = 1e-4
PROCESSES = 2
# How many batches each comparison times. A language model's step is far shorter.
LM_BATCHES = 80
NMT_BATCHES = 10
OURS = "hand-written"


class TrainerCaptured(Exception):
    """Stops a training before its first step. Its argument is the trainer."""


def capture_trainer(train):
    """Return the trainer that calling `train` sets up."""

    def stop(trainer):
        raise TrainerCaptured(trainer)

    try:
        with mock.patch.object(Trainer, "run", stop):
            train()
    except TrainerCaptured as captured:
        return captured.args[0]


def lm_trainer(text, name):
    """Return the trainer of the default language model. `name` is its folder, beside the text."""
    return capture_trainer(partial(wr.train_lm, text, text.with_name(name), device="cpu"))


def nmt_trainer(text):
    """Return the trainer of the default Transformer, which learns to copy the text."""
    data = nmt.Data(source=text, target=text)
    return capture_trainer(partial(nmt.train, data, text.with_name("nmt"), device="cpu"))


def torch_dropout(module, x):
    return nn.functional.dropout(x, module.threshold / 256, module.training)


def torch_smoothed_cross_entropy(states, output_weight, targets, loss_weights, label_smoothing):
    logits = states @ output_weight.T
    losses = nn.functional.cross_entropy(
        logits, targets, reduction="none", label_smoothing=label_smoothing
    )
    return (losses * loss_weights).sum()


def mask_sampled_targets(logits, target_columns, target_was_sampled):
    """Return the logits in float32, the precision of our log-normaliser, without the targets."""
    offsets = (target_was_sampled * softmax.MASKED_LOGIT_OFFSET).to(logits.dtype)
    return logits.scatter_add_(1, target_columns[:, None], offsets[:, None]).float()


def log_normaliser_by_logsumexp(logits, target_logits, target_columns, target_was_sampled):
    logits = mask_sampled_targets(logits, target_columns, target_was_sampled)
    return torch.logaddexp(logits.logsumexp(1), target_logits)


def log_normaliser_by_cross_entropy(logits, target_logits, target_columns, target_was_sampled):
    logits = mask_sampled_targets(logits, target_columns, target_was_sampled)
    logits = torch.cat([target_logits[:, None], logits], 1)
    first_column = torch.zeros_like(target_columns)
    return nn.functional.cross_entropy(logits, first_column, reduction="none") + target_logits


def replacing(owner, name, replacement):
    """Return a function that makes a context in which `owner` has the replacement."""
    return partial(mock.patch.object, owner, name, replacement)


@contextmanager
def torch_attention(trainer, backend):
    """Attention calls torch's kernel when it is not training, and has no dropout of its own."""
    with ExitStack() as patches:
        patches.enter_context(mock.patch("rescoring.neural.step.ATTENTION_KERNELS", [backend]))
        for module in trainer.module.modules():
            if hasattr(module, "key_value"):
                patches.enter_context(mock.patch.object(module, "training", False))
        yield


def time_steps(variants, batches, clock):
    """Return each variant's seconds for each batch.

    `variants` maps a name to a trainer, and a function that makes the context to step in.
    """
    names = list(variants)
    seconds = {name: [] for name in names}
    rng = np.random.default_rng(0)
    for rows in batches:
        # The first step on a shape compiles its products, and is not counted.
        for turn, name in enumerate([OURS, *rng.permutation(names)]):
            trainer, make_context = variants[name]
            with make_context():
                start = clock()
                trainer.step(trainer.task.batch(rows), LEARNING_RATE)
                elapsed = clock() - start
            if turn > 0:
                seconds[name].append(elapsed)
    return seconds


def show_ratios(network, seconds):
    """Print each variant's median step, and its median ratio to ours on the same batch."""
    ours = np.array(seconds[OURS])
    for name, theirs in seconds.items():
        if name != OURS:
            ratio = median(theirs / ours)
            times = f"{1000 * median(ours):.1f} ms", f"{1000 * median(theirs):.1f} ms"
            show(network, name, *times, f"{ratio:.2f}x")


def first_batches(trainer, count):
    return trainer.task.batches(np.random.default_rng(0))[:count]


def compare_pieces(network, trainer, replacements, batch_count):
    """Time steps by CPU time, as they are and within each of the replacements' contexts."""
    variants = {OURS: (trainer, nullcontext)}
    for name, make_context in replacements.items():
        variants[name] = (trainer, make_context)
    batches = first_batches(trainer, batch_count)
    show_ratios(network, time_steps(variants, batches, time.process_time))


class LossModule(nn.Module):
    """A trainer's loss as a module's forward pass, which is what DistributedDataParallel wraps."""

    def __init__(self, trainer):
        super().__init__()
        self.module = trainer.module
        self.loss = trainer.task.loss

    def forward(self, name, *inputs):
        return self.loss(name, *inputs)


def compare_gradient_averaging(rank, text, batch_count):
    """Run one of the processes. Waiting for the other is part of a step, so this is wall time."""
    wr.set_threads(1)
    alone = lm_trainer(text, f"all-reduce-{rank}")
    theirs = lm_trainer(text, f"ddp-{rank}")
    store = text.with_name("store").as_uri()
    torch.distributed.init_process_group("gloo", store, rank=rank, world_size=PROCESSES)
    process_group = ProcessGroup("cpu", rank, PROCESSES)
    ours = Trainer(alone.module, alone.task, alone.settings, alone.checkpoint_path, process_group)
    theirs.step.loss = DistributedDataParallel(LossModule(theirs), gradient_as_bucket_view=True)
    variants = {OURS: (ours, nullcontext), "DistributedDataParallel": (theirs, nullcontext)}
    batches = first_batches(ours, PROCESSES * batch_count)[rank::PROCESSES]
    seconds = time_steps(variants, batches, time.perf_counter)
    if rank == 0:
        show_ratios(f"LSTM, {PROCESSES} processes", seconds)
    torch.distributed.destroy_process_group()


def main():
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--scale", default=1, type=int, help="of the number of batches timed")
    arguments.add_argument("--float32", action="store_true", help="even where there is bfloat16")
    options = arguments.parse_args()
    wr.set_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, "text")
        text.write_text("\n".join(simulated_text(SENTENCES).lines()))
        lm = lm_trainer(text, "lm")
        translator = nmt_trainer(text)
        if options.float32:
            lm.step.mixed_precision = False
            translator.step.mixed_precision = False
        precision = "bfloat16" if lm.step.mixed_precision else "float32"
        show(f"network, in {precision}", "torch's piece", "our step", "with torch's", "ratio")

        log_normaliser = softmax.InPlaceLogSumExp
        lm_pieces = {
            "logsumexp": replacing(log_normaliser, "apply", log_normaliser_by_logsumexp),
            "cross_entropy": replacing(log_normaliser, "apply", log_normaliser_by_cross_entropy),
        }
        compare_pieces("LSTM", lm, lm_pieces, options.scale * LM_BATCHES)
        nmt_pieces = {
            "dropout": replacing(Dropout, "forward", torch_dropout),
            "cross_entropy": replacing(SmoothedLoss, "apply", torch_smoothed_cross_entropy),
            "fused attention": partial(torch_attention, translator, SDPBackend.FLASH_ATTENTION),
            "math attention": partial(torch_attention, translator, SDPBackend.MATH),
        }
        compare_pieces("Transformer", translator, nmt_pieces, options.scale * NMT_BATCHES)

        os.environ.setdefault("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))  # the loopback
        job = (text, options.scale * LM_BATCHES)
        torch.multiprocessing.spawn(compare_gradient_averaging, job, nprocs=PROCESSES)


if __name__ == "__main__":
    main()
