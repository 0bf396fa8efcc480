"""The arithmetic that scoring needs from a device."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

from numpy.typing import NDArray

from rescoring.arrays import Floats, Ints

Array = Any  # a numpy array or a torch tensor: both can be indexed, added and sliced


class Backend(Protocol):
    batch_words: int  # how many words of hypotheses one tree may hold

    def put(self, array: NDArray[Any]) -> Array: ...

    def get(self, array: Array) -> Floats: ...

    def map(self, function: Callable[[Ints], Floats], parts: Iterable[Ints]) -> Iterator[Floats]:
        """Run the function on each part, in parallel where that helps."""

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
