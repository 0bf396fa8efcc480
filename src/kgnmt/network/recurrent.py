"""A two-layer bidirectional LSTM encoder, and a two-layer LSTM decoder with attention.

The names of the modules' attributes are keys in stored weights.
"""

import torch
from torch import Tensor, nn

from kgnmt.network.parts import Dropout, Step, output_norm
from kgnmt.settings import Size
from rescoring.neural.lstm import Lstm
from rescoring.neural.source_cache import Sources

LAYERS = 2


class LstmEncoder(nn.Module):
    """A bidirectional LSTM with residual connections, of the given size and dropout rate.

    Each direction is a separate LSTM, because torch's packed sequences are slow on a CPU.

    Attributes:
        forwards: Each layer's left-to-right LSTM.
        backwards: Each layer's right-to-left LSTM.
        norm: The final layer normalisation.
    """

    def __init__(self, size: Size, dropout: float) -> None:
        super().__init__()
        self.forwards = nn.ModuleList(Lstm(size.width, size.width // 2) for _ in range(LAYERS))
        self.backwards = nn.ModuleList(Lstm(size.width, size.width // 2) for _ in range(LAYERS))
        self.norm = nn.LayerNorm(size.width)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """Encode the embeddings `x`, (batch, time, width), into states of the same shape.

        `mask` is (batch, time), and False at padding.
        """
        reversal = _reversal_indices(mask)

        def reverse(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, reversal).view(states.shape)

        x = self.dropout(x.transpose(0, 1))  # (time, batch, width)
        for forward_lstm, backward_lstm in zip(self.forwards, self.backwards, strict=True):
            forward_states = forward_lstm(x)[0]
            backward_states = reverse(backward_lstm(reverse(x))[0])
            x = x + self.dropout(torch.cat([forward_states, backward_states], -1))
        return self.norm(x).transpose(0, 1)


def _reversal_indices(mask: Tensor) -> Tensor:
    """Indices into a flattened (time, batch) that reverse each sentence but not its padding."""
    batch_size, length = mask.shape
    times = torch.arange(length, device=mask.device)
    last_times = mask.sum(1, keepdim=True) - 1
    reversed_times = torch.where(mask, last_times - times, times).T  # (time, batch)
    return (reversed_times * batch_size + torch.arange(batch_size, device=mask.device)).flatten()


class LstmDecoder(nn.Module):
    """Two LSTM layers with dot-product attention, of the given size and dropout rate.

    Attention lies between the layers, so each can run over a whole sentence at once.

    Attributes:
        first_state: Maps the mean encoder state to each layer's first hidden and cell state.
        query: Projects the lower layer's output, after `query_norm`, to attention queries.
        lower: The LSTM before attention.
        upper: The LSTM after attention.
        context: Projects the context vector.
        norm: The final layer normalisation.
    """

    def __init__(self, size: Size, dropout: float) -> None:
        super().__init__()
        width = size.width
        self.first_state = nn.Linear(width, 2 * LAYERS * width)
        self.query = nn.Linear(width, width)
        self.lower = Lstm(width, width, batch_first=True)
        self.upper = Lstm(width, width, batch_first=True)
        self.context = nn.Linear(width, width)
        self.query_norm = nn.LayerNorm(width)
        self.norm = output_norm(width)
        self.dropout = Dropout(dropout)

    def start(self, encoded: Tensor, mask: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Prepare to decode from the encoder's states and their mask.

        Returns:
            The memory that attention reads, and the first `past`: each layer's hidden state and
            cell state, as (1, batch, width).
        """
        mean_state = (encoded * mask[:, :, None]).sum(1) / mask.sum(1, keepdim=True)
        first_states = self.first_state(mean_state).tanh().to(encoded.dtype).chunk(2 * LAYERS, 1)
        return [encoded], [state[None].contiguous() for state in first_states]

    def forward(self, x: Tensor, encoded: Tensor, mask: Tensor) -> Tensor:
        """Return the states for whole target embeddings `x`, both (batch, time, width).

        `encoded` and `mask` are the encoder's states and their mask.
        """
        x = self.dropout(x)
        _, past = self.start(encoded, mask)
        return self._run_layers(x, past, encoded, mask).states

    def step(
        self, x: Tensor, past: list[Tensor], parents: Tensor, sources: Sources, need_attention: bool
    ) -> Step:
        """Decode one more unit of each row.

        Args:
            x: The embedding of each row's newest unit, (rows, width).
            past: The state from the previous step, or from `start`.
            parents: For each row, the row of `past` that it continues.
            sources: The memory from `start`, and which source each row translates.
            need_attention: Unused, because this decoder always computes its attention weights.

        Returns:
            The output states, the next `past`, and the attention over the source.
        """
        past = [state[:, parents] for state in past]
        output = self._run_layers(x[:, None], past, sources.memories[0], sources.mask, sources)
        return output._replace(states=output.states[:, 0])

    def _run_layers(
        self,
        x: Tensor,
        past: list[Tensor],
        encoded: Tensor,
        mask: Tensor,
        sources: Sources | None = None,
    ) -> Step:
        """With `sources`, `x` is one step of rows that share sentences; without, one row each."""
        lower_output, lower_state = self.lower(x, tuple(past[:2]))
        x = x + self.dropout(lower_output)

        queries = self.query(self.query_norm(x)) * x.shape[2] ** -0.5
        if sources is not None:
            queries = sources.spread(queries[:, 0])  # (sentences, their rows, width)
        scores = queries @ encoded.mT
        attention = scores.masked_fill(~mask[:, None], -torch.inf).softmax(-1)
        context = attention @ encoded
        if sources is not None:
            context = sources.gather(context)[:, None]  # (rows, 1, width)
            attention = sources.gather(attention)
        x = x + self.dropout(self.context(context))

        upper_output, upper_state = self.upper(x, tuple(past[2:]))
        states = self.norm(x + self.dropout(upper_output))
        return Step(states, [*lower_state, *upper_state], attention)
