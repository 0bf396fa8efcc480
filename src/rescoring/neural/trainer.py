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
from safetensors.torch import load, save
from torch import Tensor, nn

from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.neural.distributed import ProcessGroup
from rescoring.neural.settings import Training, Validation
from rescoring.neural.step import Batch, Step
from rescoring.runtime.progress import log, progress
from rescoring.storage.files import write_atomically

CHECKPOINT_SECONDS = 30
MIN_VALIDATIONS = 6


class Task(Protocol):
    def batches(self, rng: np.random.Generator) -> Sequence[Ints]:
        """One pass over the training rows. Every pass has the same number of batches."""

    def batch(self, rows: Ints) -> Batch:
        """The inputs of each loss for these rows, on the device."""

    def loss(self, name: str, *inputs: Tensor) -> Tensor:
        """One of the losses, whose sum is minimised."""

    def perplexity(self) -> dict[str, float]:
        """On held-out data. The weights with the least product of these are kept."""


def multiply_adds(module: nn.Module, words: int, settings: Training) -> float:
    """About how much arithmetic training takes. The backward pass is twice the forward one."""
    weights = sum(weight.numel() for weight in module.parameters())
    return 3.0 * weights * words * (settings.epochs or 1)


class Position(msgspec.Struct):
    step: int = 0
    history: list[Validation] = []

    @property
    def best(self) -> Validation:
        return min(self.history, key=lambda validation: math.prod(validation.perplexity.values()))


class Trainer:
    """Every step's randomness follows from its number, so a resumed run equals an unbroken one."""

    def __init__(
        self,
        module: nn.Module,
        task: Task,
        settings: Training,
        checkpoint: Path,
        team: ProcessGroup,
    ) -> None:
        self.module, self.task, self.settings = module, task, settings
        self.checkpoint, self.team = checkpoint, team
        self.step = Step(module, task.loss, settings, team)
        self.optimiser = self.step.optimiser
        self.position = Position()
        self.has_diverged = False
        self.best_weights: dict[str, Tensor] = {}
        self.epoch_steps = math.ceil(len(self._batches(0)) / team.size)
        self.steps = self.epoch_steps * (settings.epochs or 1)

    def run(self) -> Position:
        """Train, and leave the module with the weights that validated best."""
        self._restore()
        position, saved_at = self.position, time.monotonic()
        interval = max(1, min(self.epoch_steps, self.steps // MIN_VALIDATIONS))
        batches: Sequence[Ints] = ()
        with progress("training", self.steps, " batches", position.step) as bar:
            while position.step < self.steps and not (self.has_diverged or self._has_stalled()):
                epoch, number = divmod(position.step, self.epoch_steps)
                if number == 0 or not batches:
                    batches = self._batches(epoch)
                self._step(batches[(number * self.team.size + self.team.rank) % len(batches)])
                position.step += 1
                if (self.steps - position.step) % interval == 0 and 2 * position.step >= interval:
                    found = self._validate()
                    bar.set_postfix(
                        {f"{k} perplexity": f"{v:.1f}" for k, v in found.items()}, False
                    )
                if self.team.leads and time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                    self._save()
                    saved_at = time.monotonic()
                bar.update()
        self.module.load_state_dict(self.best_weights)
        return position

    def _batches(self, epoch: int) -> Sequence[Ints]:
        return self.task.batches(np.random.default_rng([self.settings.seed, epoch]))

    def _step(self, rows: Ints) -> None:
        turn = self.position.step * self.team.size + self.team.rank
        self.step.seed((self.settings.seed * 1_000_003 + turn) % (1 << 63))
        done = (self.position.step + 0.5) / self.steps
        rate = self.settings.learning_rate * min(done / self.settings.warm_up, 1 - done)
        self.step(self.task.batch(rows), rate)

    def _validate(self) -> dict[str, float]:
        self.module.eval()
        with torch.no_grad():
            found = {k: v if math.isfinite(v) else 0 for k, v in self.task.perplexity().items()}
        self.module.train()
        # All processes must stop at the same step, so all take the leader's figures.
        perplexity: dict[str, float] = msgspec.json.decode(
            self.team.leaders(msgspec.json.encode(found))
        )
        if not all(perplexity.values()):
            self._stop_diverged()
            return {}
        validation = Validation(self.position.step / self.epoch_steps, perplexity)
        self.position.history.append(validation)
        if self.position.best is validation:
            self.best_weights = {k: v.clone() for k, v in self.module.state_dict().items()}
        return perplexity

    def _stop_diverged(self) -> None:
        if not self.position.history:
            raise InputError("training diverged; lower --learning-rate")
        self.has_diverged = True
        log.warning(
            f"training diverged, so the model is that of epoch {self.position.best.epoch:.2g}; "
            "a lower --learning-rate may give a better one"
        )

    def _has_stalled(self) -> bool:
        history, patience = self.position.history, self.settings.patience
        return len(history) > patience and self.position.best not in history[-patience:]

    def _save(self) -> None:
        position = torch.tensor(list(msgspec.json.encode(self.position)), dtype=torch.uint8)
        groups = {
            "now": self.module.state_dict(),
            "best": self.best_weights,
            "position": {"": position},
        }
        groups.update({str(n): state for n, state in self.optimiser.state_dict()["state"].items()})
        tensors = {f"{g}/{k}": v.cpu().clone() for g in groups for k, v in groups[g].items()}
        write_atomically(self.checkpoint, [save(tensors)])

    def _restore(self) -> None:
        data = self.team.leaders(self.checkpoint.read_bytes() if self.checkpoint.exists() else b"")
        if not data:
            return
        try:
            tensors = load(data)
        except SafetensorError:
            log.warning(f"{self.checkpoint}: damaged, so training starts again")
            return
        groups: dict[str, dict[str, Tensor]] = {"best": {}}
        for name, tensor in tensors.items():
            group, _, key = name.partition("/")
            groups.setdefault(group, {})[key] = tensor
        self.position = msgspec.json.decode(
            bytes(groups.pop("position")[""].tolist()), type=Position
        )
        self.module.load_state_dict(groups.pop("now"))
        self.best_weights = groups.pop("best")
        states = {int(number): state for number, state in groups.items()}
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": states})
        log.info(f"resuming at {self.position.step / self.steps:.0%} of the training")
