"""What an interrupted training needs to resume, as the bytes of one safetensors file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
import safetensors.torch
import torch
from torch import Tensor

from rescoring.neural.settings import Validation

# A tensor's key is "section/name". The other sections are the optimiser's parameter numbers.
WEIGHTS_SECTION = "now"
BEST_WEIGHTS_SECTION = "best"
STATE_SECTION = "position"


class TrainingState(msgspec.Struct):
    """How far a training has come.

    Attributes:
        step: The number of steps taken.
        history: Every validation so far.
    """

    step: int = 0
    history: list[Validation] = []

    @property
    def best(self) -> Validation:
        """The validation with the lowest product of perplexities."""
        return min(self.history, key=lambda validation: math.prod(validation.perplexity.values()))


@dataclass(frozen=True)
class TrainingCheckpoint:
    """A training between two steps.

    Attributes:
        state: How far it has come.
        weights: The module's state_dict.
        best_weights: The state_dict at the best validation. It is empty before the first.
        optimiser_state: The optimiser's tensors, by parameter number and then by name.
    """

    state: TrainingState
    weights: dict[str, Tensor]
    best_weights: dict[str, Tensor]
    optimiser_state: Mapping[int, dict[str, Tensor]]

    def to_bytes(self) -> bytes:
        """Return the contents of the checkpoint's file."""
        state_json = torch.tensor(list(msgspec.json.encode(self.state)), dtype=torch.uint8)
        sections = {
            WEIGHTS_SECTION: self.weights,
            BEST_WEIGHTS_SECTION: self.best_weights,
            STATE_SECTION: {"": state_json},
        }
        for number, parameter_state in self.optimiser_state.items():
            sections[str(number)] = parameter_state
        tensors = {}
        for section, section_tensors in sections.items():
            for name, tensor in section_tensors.items():
                tensors[f"{section}/{name}"] = tensor.cpu().clone()
        return safetensors.torch.save(tensors)

    @classmethod
    def from_bytes(cls, data: bytes) -> "TrainingCheckpoint":
        """Return the checkpoint in a file's `data`. Raises SafetensorError if that is damaged."""
        sections: dict[str, dict[str, Tensor]] = {}
        for key, tensor in safetensors.torch.load(data).items():
            section, _, name = key.partition("/")
            sections.setdefault(section, {})[name] = tensor
        state_json = bytes(sections.pop(STATE_SECTION)[""].tolist())
        weights = sections.pop(WEIGHTS_SECTION)
        best_weights = sections.pop(BEST_WEIGHTS_SECTION, {})
        return cls(
            state=msgspec.json.decode(state_json, type=TrainingState),
            weights=weights,
            best_weights=best_weights,
            optimiser_state={int(number): tensors for number, tensors in sections.items()},
        )
