"""What scoring needs from a device: prefix trees, and the LSTM's arithmetic."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

from numpy.typing import NDArray

from rescoring.arrays import Floats, Ints
from rescoring.scorers.prefix_tree import Tree
from rescoring.text.tokens import Tokens

Array = Any  # a numpy array or a torch tensor: both can be indexed, added and sliced


class Backend(Protocol):
    """A device's arrays stay there from `put` or `tree` until the tree sums them."""

    def put(self, array: NDArray[Any]) -> Array:
        """Copy an array to the device."""

    def zeros(self, rows: int, columns: int) -> Array:
        """A float32 matrix."""

    def arange(self, count: int) -> Array:
        """The numbers below `count`."""

    def batches(self, offsets: Ints, units: int) -> list[slice]:
        """Runs of sentences that fit in memory together. `units` is the sum of the layer sizes."""

    def map(self, function: Callable[[slice], Floats], parts: Iterable[slice]) -> Iterator[Floats]:
        """Run the function on each batch, in parallel where that helps."""

    def tree(self, sentences: Tokens, symbols: Array, roots: Ints | None, reverse: bool) -> Tree:
        """The prefix tree. `symbols` has each word's, and `roots` each sentence's root."""

    def matrix(self, weights: Floats) -> Any:
        """Prepare an (outputs, inputs) matrix for `product`."""

    def product(self, x: Array, matrix: Any) -> Array:
        """x @ weights.T, perhaps with surplus columns on the right."""

    def cell(self, terms: tuple[Array, ...], cells: Array) -> tuple[Array, Array]:
        """The LSTM's new hidden and cell states, in torch's gate order.

        `terms` is (inputs, rows, biases, roots, recurrent, parents). Node i has the gates
        inputs[rows[i]] + biases[roots[i]] + recurrent[parents[i]], and follows cells[parents[i]].
        """

    def softmax(self, weights: Floats, biases: Floats) -> Any:
        """Prepare an output layer for `logits` and `normalisers`."""

    def logits(self, hidden: Array, rows: Array, softmax: Any, classes: Array) -> Array:
        """The logit of classes[i] in the state hidden[rows[i]]."""

    def normalisers(self, hidden: Array, softmax: Any) -> Array:
        """Each state's log-sum-exp over all classes."""
