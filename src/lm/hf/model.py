"""A loaded model on its device, with the pass that scores it."""

from collections.abc import Callable

import numpy as np
import torch

from lm.hf.batch import Batch
from lm.hf.framing import Framing
from lm.hf.loading import CHOOSE_ANOTHER, Checkpoint
from lm.hf.trial import choose_pass, sees_ahead, trial_batch
from rescoring.arrays import Floats
from rescoring.neural.packed_linear import pack_products
from rescoring.runtime.devices import torch_device
from rescoring.scorers.prefix_tree import tree_batches

BATCH_BYTES = {"cpu": 1 << 30, "cuda": 1 << 32}  # of keys and values, if no prefix were shared
STATE_TOKENS = 128  # whose keys and values are as large as a recurrent state, such as Mamba's


class ScoringModel:
    """`steps` is about how many tokens it will compute in all, which decides the device."""

    def __init__(
        self, checkpoint: Checkpoint, framing: Framing, device: str, steps: float, bfloat16: bool
    ) -> None:
        self._checkpoint = checkpoint
        self._model = model = checkpoint.load_model()
        model.to(torch_device(device, steps * model.num_parameters()))
        output = model.get_output_embeddings()
        self._vocabulary_size = len(output.weight)
        self._check_tokens(max(framing.start, framing.end))
        with torch.inference_mode():  # in float32, where any disagreement shows
            trial = trial_batch(framing, self._vocabulary_size, model.config.is_encoder_decoder)
            if sees_ahead(model, trial):
                raise checkpoint.error(f"sees the words that it would predict; {CHOOSE_ANOTHER}")
            self._scoring_pass = choose_pass(model, trial)
        pack_products(model, output, bfloat16, checkpoint.caps_logits)

    @torch.inference_mode()
    def log_probabilities(self, batch: Batch, advance: Callable[[int], object]) -> Floats:
        """Of each hypothesis. `advance` is told how many more are done, as it goes."""
        self._check_tokens(batch.hypotheses.ids.max(initial=0))
        scores = np.empty(len(batch))
        for rows in self._batches(batch):
            scores[rows] = self._scoring_pass(self._model, batch.take(rows), advance)
        return scores

    def _check_tokens(self, highest: int) -> None:
        if highest >= self._vocabulary_size:
            raise self._checkpoint.error(
                f"its tokeniser gives token {highest}, but it has only {self._vocabulary_size}; "
                "save the tokeniser that it was trained with beside it"
            )

    def _batches(self, batch: Batch) -> list[slice]:
        config = self._checkpoint.text_config("decoder")
        layers = getattr(config, "num_hidden_layers", 1)
        token_bytes = 8 * layers * self._model.get_output_embeddings().weight.shape[1]
        # A hypothesis also needs a row of logits.
        row_tokens = 1 + 4 * self._vocabulary_size // token_bytes
        if "linear_attention" in (getattr(config, "layer_types", None) or ()):
            row_tokens += STATE_TOKENS
        budget = BATCH_BYTES[self._model.device.type] // token_bytes
        return tree_batches(batch.hypotheses.offsets, budget, row_tokens)
