"""Masked language models as scorers, by pseudo-log-likelihood (Salazar et al. 2020)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lm.hf.encoder import EncoderScorer
from lm.hf.framing import special_tokens_around
from lm.hf.texts import distinct_rows, hypothesis_texts
from rescoring.arrays import Floats, Ints, group_ids, group_sums, offsets_from_lengths
from rescoring.kernels.spans import as_array, intern
from rescoring.nbest.table import Table
from rescoring.scorers.prefix_tree import tree_batches
from rescoring.text.tokens import Tokens

BLOCK_TOKENS = 1 << 22  # of masked copies, whose number grows with the square of a text's length


class MaskedScorer(EncoderScorer):
    """Sums each token's log-probability when it alone is masked. See `EncoderScorer`."""

    kind = "MLM"
    prefix = "mlm:"
    auto_class = "AutoModelForMaskedLM"

    def expect(self, table: Table) -> None:
        """Size the job before `table` comes in shards. A text is read once for each token."""
        self.expected_tokens = int((table.tokens.lengths**2).sum())

    def score(self, table: Table) -> dict[str, Floats]:
        """Return the pseudo-log-likelihood `text`, and the length `tokens`."""
        if self.tokenizer.mask_token_id is None:
            raise self.checkpoint.error("has no mask token; give a masked language model")
        rows, places = distinct_rows(table)
        texts = hypothesis_texts(table, self.text_language, rows)
        line_numbers = table.hypotheses.line_numbers[rows]
        tokens = self.encode(table.path, line_numbers, texts)["input_ids"]
        prefix, suffix = special_tokens_around(self.tokenizer, "text")
        lengths = tokens.lengths - len(prefix) - len(suffix)
        sums = np.zeros(len(texts))
        for block in tree_batches(offsets_from_lengths(lengths * tokens.lengths), BLOCK_TOKENS):
            offsets = offsets_from_lengths(lengths[block])
            if offsets[-1]:
                log_probs = self._token_log_probs(tokens.take(block), offsets, len(prefix))
                sums[block] = group_sums(log_probs, offsets)
        return {"text": sums[places], "tokens": lengths[places].astype(np.float64)}

    def _token_log_probs(self, texts: Tokens, offsets: Ints, first_position: int) -> Floats:
        """Text t has the tokens from offsets[t] to offsets[t + 1] to predict."""
        rows = group_ids(offsets)
        positions = np.arange(len(rows)) - offsets[rows] + first_position
        copies = texts.take(rows)
        labels = copies.ids[copies.offsets[:-1] + positions].astype(np.int64)
        copies.ids[copies.offsets[:-1] + positions] = self.tokenizer.mask_token_id
        # Hypotheses that differ only in the masked token have the same input.
        spans = copies.offsets * copies.ids.itemsize
        inputs, firsts = intern(as_array(copies.ids.tobytes()), spans[:-1], spans[1:])
        is_shared = positions == positions[firsts][inputs]  # not so if a text has a mask already
        inputs[~is_shared] = len(firsts) + np.arange(np.count_nonzero(~is_shared))
        firsts = np.append(firsts, np.flatnonzero(~is_shared))

        # Each input's labels are a row of a matrix.
        order = np.argsort(inputs, stable=True)
        columns = np.empty(len(order), np.int64)
        columns[order] = (
            np.arange(len(order)) - offsets_from_lengths(np.bincount(inputs))[inputs[order]]
        )
        input_labels = np.zeros((len(firsts), columns.max() + 1), np.int64)
        input_labels[inputs, columns] = labels

        def compute(model: Any, padded: dict[str, Tensor], batch: Ints) -> Tensor:
            masked = torch.as_tensor(positions[firsts[batch]], device=model.device)
            log_probs = _masked_logits(model, padded, masked).float().log_softmax(1)
            return log_probs.gather(1, torch.as_tensor(input_labels[batch], device=model.device))

        return self.run({"input_ids": copies.take(firsts)}, compute)[inputs, columns]


def _masked_logits(model: Any, inputs: dict[str, Tensor], positions: Tensor) -> Tensor:
    """Only the masked position's state goes on to the output layer."""
    rows = torch.arange(len(positions), device=positions.device)

    def keep_masked(module: Any, arguments: Any, output: Any) -> Any:
        output["last_hidden_state"] = output["last_hidden_state"][rows, positions][:, None]
        return output

    with model.base_model.register_forward_hook(keep_masked):
        logits = model(**inputs).logits
    return logits[:, 0] if logits.shape[1] == 1 else logits[rows, positions]
