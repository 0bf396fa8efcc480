"""A loaded model on its device, with the pass that scores it."""

import numpy as np
import torch

from lm.hf.batch import Batch, ProgressCallback, ScoringPass
from lm.hf.framing import HypothesisTokenizer
from lm.hf.loading import CHOOSE_ANOTHER, Checkpoint
from lm.hf.padded import score_padded
from lm.hf.probe import choose_scoring_pass, make_probe_batch, sees_future_tokens, takes_tree_masks
from lm.hf.tree_mask import max_nodes, score_masked_tree
from rescoring.arrays import Floats, offsets_from_lengths
from rescoring.neural.packed_linear import pack_products
from rescoring.scorers.prefix_tree import tree_batches

BATCH_BYTES = {"cpu": 1 << 30, "cuda": 1 << 32}  # of keys and values, if no prefix were shared
STATE_TOKENS = 128  # whose keys and values are as large as a recurrent state, such as Mamba's
FLOAT_BYTES = 4
MIN_SOURCE_SHARING = 1.25  # hypotheses for each source, below which a tree is not worth walking


class ScoringModel:
    """A Hugging Face model, loaded and checked, that gives log-probabilities to token ids.

    Args:
        checkpoint: The model's files.
        tokenizer: Its tokeniser, which gives the BOS and EOS ids.
        device: Where to run it, or "auto".
        steps: About how many tokens it will compute in all, which decides an "auto" device.
        bfloat16: Whether to multiply in bfloat16 where the hardware has it.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        tokenizer: HypothesisTokenizer,
        device: str,
        steps: float,
        bfloat16: bool,
    ) -> None:
        model = checkpoint.load_model(device, steps)
        output_layer = model.get_output_embeddings()
        self._checkpoint = checkpoint
        self._model = model
        self._vocabulary_size = len(output_layer.weight)
        self._check_token_id(max(tokenizer.start, tokenizer.end))

        with torch.inference_mode():  # before any rounding of ours, so that a disagreement shows
            has_sources = model.config.is_encoder_decoder
            probe = make_probe_batch(tokenizer, self._vocabulary_size, has_sources)
            if sees_future_tokens(model, probe):
                raise checkpoint.error(f"sees the words that it would predict; {CHOOSE_ANOTHER}")
            self._scoring_pass = choose_scoring_pass(model, probe)
            self._max_masked_nodes = 0
            if takes_tree_masks(model, probe):
                self._max_masked_nodes = max_nodes(checkpoint.text_config("decoder"))
        pack_products(model, output_layer, bfloat16, checkpoint.caps_logits)

    @torch.inference_mode()
    def log_probabilities(self, batch: Batch, on_progress: ProgressCallback) -> Floats:
        """Return the log-probability of each label of `batch`.

        `on_progress` is called along the way with the number of newly finished hypotheses.
        """
        self._check_token_id(batch.hypotheses.ids.max(initial=0))
        parts = []
        for rows in self._split_batch(batch):
            part = batch.take(rows)
            parts.append(self._pass_for(part)(self._model, part, on_progress))
        return np.concatenate(parts, dtype=np.float64)

    def _pass_for(self, batch: Batch) -> ScoringPass:
        edge_count = len(batch.prefix_tree.parents)
        if edge_count <= self._max_masked_nodes:
            return score_masked_tree
        # With little to share, whole sentences make larger products than one depth does.
        has_own_sources = batch.sources is not None and MIN_SOURCE_SHARING * len(
            batch.sources
        ) > len(batch)
        return score_padded if has_own_sources else self._scoring_pass

    def _check_token_id(self, token_id: int) -> None:
        if token_id >= self._vocabulary_size:
            raise self._checkpoint.error(
                f"its tokeniser gives token {token_id}, but it has only {self._vocabulary_size}; "
                "save the tokeniser that it was trained with beside it"
            )

    def _split_batch(self, batch: Batch) -> list[slice]:
        """Return runs of hypotheses whose key-value cache fits in BATCH_BYTES."""
        config = self._checkpoint.text_config("decoder")
        layer_count = getattr(config, "num_hidden_layers", 1)
        hidden_size = self._model.get_output_embeddings().weight.shape[1]
        bytes_per_token = 2 * FLOAT_BYTES * layer_count * hidden_size  # a key and a value
        # A hypothesis also needs a row of logits.
        overhead_tokens = 1 + FLOAT_BYTES * self._vocabulary_size // bytes_per_token
        layer_types = getattr(config, "layer_types", None) or ()
        if "linear_attention" in layer_types:
            overhead_tokens += STATE_TOKENS
        max_tokens = BATCH_BYTES[self._model.device.type] // bytes_per_token
        sizes = batch.hypotheses.lengths
        if batch.sources is not None:  # each is kept once, but padded to the longest
            sizes = (
                sizes + (np.diff(batch.source_rows, prepend=-1) != 0) * batch.sources.lengths.max()
            )
        return tree_batches(offsets_from_lengths(sizes), max_tokens, overhead_tokens)
