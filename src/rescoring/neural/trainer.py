"""A training loop with validation, early stopping and checkpoints, for any torch module."""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import msgspec
import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.neural.checkpoint import TrainingCheckpoint, TrainingState
from rescoring.neural.distributed import ProcessGroup
from rescoring.neural.settings import Training, Validation
from rescoring.neural.step import LossInputs, TrainingStep
from rescoring.runtime.progress import log, progress
from rescoring.storage.files import write_atomically

CHECKPOINT_SECONDS = 30
MIN_VALIDATIONS = 6
SEED_LIMIT = 1 << 63  # torch refuses very large seeds, so they wrap round here
SEED_STRIDE = 1_000_003  # between the first steps' seeds of two consecutive `Training.seed`s


class TrainingTask(Protocol):
    """The data and the losses that a `Trainer` trains a module on."""

    def batches(self, rng: np.random.Generator) -> Sequence[Ints]:
        """Return the rows of each batch of an epoch, shuffled by `rng`.

        Every epoch must have the same number of batches.
        """

    def batch(self, rows: Ints) -> LossInputs:
        """Return the inputs of each loss for `rows`, on the device."""

    def loss(self, name: str, *inputs: Tensor) -> Tensor:
        """Return the loss called `name` on `inputs`. Training minimises the sum of the losses."""

    def perplexity(self) -> dict[str, float]:
        """Return named validation perplexities. The weights with their lowest product are kept."""


def estimate_multiply_adds(module: nn.Module, word_count: int, settings: Training) -> float:
    """Return about how much arithmetic it takes to train `module` on a text of `word_count` words.

    `settings` gives the epochs. The backward pass counts as twice the forward one.
    """
    weight_count = sum(weight.numel() for weight in module.parameters())
    return 3.0 * weight_count * word_count * (settings.epochs or 1)


class Trainer:
    """Trains a module on a task, and resumes from a checkpoint if there is one.

    Every step's randomness follows from its number, so a resumed run equals an unbroken one.

    Args:
        module: The network, already on its device.
        task: Its batches, losses and validation.
        settings: The optimisation.
        checkpoint_path: The file that the main process writes now and then, and resumes from.
        process_group: The processes that divide each epoch's batches between them.
    """

    def __init__(
        self,
        module: nn.Module,
        task: TrainingTask,
        settings: Training,
        checkpoint_path: Path,
        process_group: ProcessGroup,
    ) -> None:
        self.module = module
        self.task = task
        self.settings = settings
        self.checkpoint_path = checkpoint_path
        self.process_group = process_group
        self.step = TrainingStep(module, task.loss, settings, process_group)
        self.position = TrainingState()
        self.has_diverged = False
        self.best_weights: dict[str, Tensor] = {}
        self.steps_per_epoch = math.ceil(len(self._epoch_batches(0)) / process_group.world_size)
        self.total_steps = self.steps_per_epoch * (settings.epochs or 1)

    def run(self) -> TrainingState:
        """Train, leave the module with the weights that validated best, and return the state."""
        self._load_checkpoint()
        saved_at = time.monotonic()
        batches: Sequence[Ints] = ()
        with progress("training", self.total_steps, " batches", self.position.step) as bar:
            while not self._should_stop():
                epoch, step_in_epoch = divmod(self.position.step, self.steps_per_epoch)
                if step_in_epoch == 0 or not batches:
                    batches = self._epoch_batches(epoch)
                self._step(batches[self._batch_number(step_in_epoch) % len(batches)])
                self.position.step += 1
                if self._should_validate():
                    perplexities = self._validate()
                    bar.set_postfix(_format_perplexities(perplexities), False)  # no redraw
                if self.process_group.is_main and time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                    self._save_checkpoint()
                    saved_at = time.monotonic()
                bar.update()
        if self.process_group.is_main and self.checkpoint_path.exists():
            self._save_checkpoint()  # so that a later stage's interruption repeats none of this
        self.module.load_state_dict(self.best_weights)
        return self.position

    def _epoch_batches(self, epoch: int) -> Sequence[Ints]:
        return self.task.batches(np.random.default_rng([self.settings.seed, epoch]))

    def _batch_number(self, step: int) -> int:
        """Return which batch this process takes at `step`, counting all the processes' batches."""
        return step * self.process_group.world_size + self.process_group.rank

    def _step(self, rows: Ints) -> None:
        seed = self.settings.seed * SEED_STRIDE + self._batch_number(self.position.step)
        self.step.seed(seed % SEED_LIMIT)
        self.step(self.task.batch(rows), self._learning_rate())

    def _learning_rate(self) -> float:
        """Return this step's rate, on a linear warm-up and then a linear decay to 0."""
        fraction_done = (self.position.step + 0.5) / self.total_steps
        scale = min(fraction_done / self.settings.warm_up, 1 - fraction_done)
        return self.settings.learning_rate * scale

    def _should_stop(self) -> bool:
        if self.position.step >= self.total_steps or self.has_diverged:
            return True
        history = self.position.history
        patience = self.settings.patience
        return len(history) > patience and self.position.best not in history[-patience:]

    def _should_validate(self) -> bool:
        """Count back from the last step, and skip the first half of an interval."""
        interval = max(1, min(self.steps_per_epoch, self.total_steps // MIN_VALIDATIONS))
        steps_left = self.total_steps - self.position.step
        return steps_left % interval == 0 and 2 * self.position.step >= interval

    def _validate(self) -> dict[str, float]:
        """Record and return the perplexities. There are none if training has diverged."""
        self.module.eval()
        with torch.no_grad():
            local_perplexities = self.task.perplexity()
        self.module.train()
        # All processes must stop at the same step, so all take the main one's figures.
        message = self.process_group.broadcast(msgspec.json.encode(local_perplexities))
        perplexities: dict[str, float] = msgspec.json.decode(message)
        if not all(perplexities.values()):  # NaN and infinity come out of JSON as None
            self._stop_after_divergence()
            return {}
        validation = Validation(self.position.step / self.steps_per_epoch, perplexities)
        self.position.history.append(validation)
        if self.position.best is validation:
            weights = self.module.state_dict()
            self.best_weights = {name: tensor.clone() for name, tensor in weights.items()}
        return perplexities

    def _stop_after_divergence(self) -> None:
        if not self.position.history:
            raise InputError("training diverged; lower --learning-rate")
        self.has_diverged = True
        log.warning(
            f"training diverged, so the model is that of epoch {self.position.best.epoch:.2g}; "
            "a lower --learning-rate may give a better one"
        )

    def _save_checkpoint(self) -> None:
        checkpoint = TrainingCheckpoint(
            state=self.position,
            weights=self.module.state_dict(),
            best_weights=self.best_weights,
            optimiser_state=self.step.optimiser.state,
        )
        write_atomically(self.checkpoint_path, [checkpoint.to_bytes()])

    def _load_checkpoint(self) -> None:
        data = self.checkpoint_path.read_bytes() if self.checkpoint_path.exists() else b""
        data = self.process_group.broadcast(data)
        if not data:
            return
        try:
            checkpoint = TrainingCheckpoint.from_bytes(data)
        except SafetensorError:
            log.warning(f"{self.checkpoint_path}: damaged, so training starts again")
            return
        self.position = checkpoint.state
        self.module.load_state_dict(checkpoint.weights)
        self.best_weights = checkpoint.best_weights
        self.step.optimiser.load_state(checkpoint.optimiser_state)
        log.info(f"resuming at {self.position.step / self.total_steps:.0%} of the training")


def _format_perplexities(perplexities: dict[str, float]) -> dict[str, str]:
    return {f"{name} perplexity": f"{value:.1f}" for name, value in perplexities.items()}
