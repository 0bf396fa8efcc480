"""What scoring needs from a device: prefix trees, and the LSTM's arithmetic."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

from numpy.typing import NDArray

from rescoring.arrays import Floats, Ints
from rescoring.scorers.prefix_tree import Tree
from rescoring.text.tokens import Tokens

Array = Any  # a numpy array or a torch tensor: both can be indexed, added and sliced


class LstmBackend(Protocol):
    """The operations that a tree walk runs on a device.

    Arrays stay on the device from `to_device` or `build_tree` until the tree sums them.
    """

    def to_device(self, array: NDArray[Any]) -> Array:
        """Return `array` on the device."""

    def zeros(self, rows: int, columns: int) -> Array:
        """Return a float32 matrix of zeros with this shape."""

    def arange(self, count: int) -> Array:
        """Return the integers from 0 to `count` - 1."""

    def concatenate(self, arrays: list[Array]) -> Array:
        """Return the arrays' rows, one after another."""

    def split_batches(self, offsets: Ints, units: int) -> list[slice]:
        """Return runs of sentences that fit in memory together.

        `offsets` are the sentences' word offsets, and `units` is the sum of the layer sizes.
        """

    def map(
        self, function: Callable[[slice], Floats], batches: Iterable[slice]
    ) -> Iterator[Floats]:
        """Yield the result of `function` for each batch in order, in parallel where that helps."""

    def build_tree(
        self, sentences: Tokens, symbols: Array, roots: Ints | None, reverse: bool
    ) -> Tree:
        """Return the prefix tree of a batch.

        Args:
            sentences: The batch.
            symbols: The edge symbol of each distinct word.
            roots: The root of each sentence, or None if all have the same one.
            reverse: Whether to read the sentences from right to left.
        """

    def prepare_matrix(self, weights: Floats) -> Any:
        """Return an (outputs, inputs) weight matrix in the form that `linear` takes."""

    def linear(self, x: Array, matrix: Any) -> Array:
        """Return x @ weights.T for a prepared `matrix`, perhaps padded with more columns."""

    def lstm_cell(self, gate_terms: tuple[Array, ...], cells: Array) -> tuple[Array, Array]:
        """Run one LSTM step for each node of a depth.

        Args:
            gate_terms: The tuple (inputs, input_rows, biases, roots, recurrent, parents). Node i
                has the pre-activations inputs[input_rows[i]] + biases[roots[i]] +
                recurrent[parents[i]], in torch's gate order.
            cells: The previous depth's cell states. Node i follows cells[parents[i]].

        Returns:
            The nodes' hidden states and cell states.
        """

    def prepare_output_layer(self, weights: Floats, biases: Floats) -> Any:
        """Return a softmax's parameters in the form that `logits` and `log_normalisers` take."""

    def logits(self, hidden: Array, rows: Array, output_layer: Any, classes: Array) -> Array:
        """Return, for each i, the logit of classes[i] in the state hidden[rows[i]]."""

    def log_normalisers(self, hidden: Array, output_layer: Any) -> Array:
        """Return each hidden state's log-sum-exp over all the classes of `output_layer`."""
