"""Running the LSTM down prefix trees, one depth at a time, on any backend."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lm.scoring.backend import Array, Backend
from rescoring.arrays import Floats, Ints, blocks
from rescoring.runtime.progress import progress
from rescoring.scorers.prefix_tree import END, Tree
from rescoring.text.tokens import Tokens

if TYPE_CHECKING:
    from lm.model import Model

TOPIC_BLOCK_VALUES = 1 << 24  # a TF-IDF vector has a value for every term


class Layer(NamedTuple):
    """One LSTM layer, prepared for a backend."""

    size: int
    input_matrix: Any
    recurrent_matrix: Any
    bias_matrix: Any  # takes a 1, and then the projected topic vector if the model has one


class Symbols(NamedTuple):
    """The distinct combinations of classes in a text. Words with the same one share nodes."""

    of_words: Array
    gates: Array  # what each adds to the first layer's gates
    classes: Mapping[str, Array]


class Topics(NamedTuple):
    """Sentences share prefixes only where they have the same topic."""

    of_sentences: Ints
    vectors: Callable[[Ints], Floats]


class TreeWalker:
    """A model's weights on a backend. Without `normalise`, logits stand for log-probabilities."""

    def __init__(self, model: "Model", backend: Backend, normalise: bool = True) -> None:
        self.backend = backend
        self.arrays = model.arrays
        self.normalise = normalise
        self.architecture = model.settings.architecture
        self.layers = [self._layer(n, size) for n, size in enumerate(self.architecture.layers)]
        self.softmaxes = {
            f: backend.softmax(self.arrays[f"outputs.{f}.weight"], self.arrays[f"outputs.{f}.bias"])
            for f in self.architecture.outputs
        }

    def _layer(self, number: int, size: int) -> Layer:
        def array(name: str) -> Floats:
            return self.arrays[f"layers.{number}.{name}_l0"]

        topic_size = self.architecture.topic_size(number)
        cut = array("weight_ih").shape[1] - topic_size
        biases = np.zeros((4 * size, 1 + self.architecture.topic_size(0)), np.float32)
        biases[:, 0] = array("bias_ih") + array("bias_hh")
        biases[:, 1 : 1 + topic_size] = array("weight_ih")[:, cut:]
        matrix = self.backend.matrix
        return Layer(
            size, matrix(array("weight_ih")[:, :cut]), matrix(array("weight_hh")), matrix(biases)
        )

    def log_probabilities(
        self, tokens: Tokens, classes: Mapping[str, Ints], topics: Topics | None = None
    ) -> Floats:
        """(sentences, output factors). `classes` holds, by factor, the class of each word."""
        backend = self.backend
        symbols = self._symbols(classes)

        def score(rows: slice) -> Floats:
            roots = None
            root_inputs: Floats = np.ones((1, 1), np.float32)
            if topics:
                distinct, roots = np.unique(topics.of_sentences[rows], return_inverse=True)
                root_inputs = self._topic_inputs(topics, distinct)
            reverse = self.architecture.reverse
            tree = backend.tree(tokens.take(rows), symbols.of_words, roots, reverse)
            widest = rows.stop - rows.start
            return tree.path_sums(self._edge_scores(tree, symbols, root_inputs, widest))

        parts = backend.batches(tokens.offsets, sum(self.architecture.layers))
        scores = np.empty((len(tokens), len(self.softmaxes)))
        with progress("scoring", len(tokens), " hypotheses") as bar:
            for rows, part_scores in zip(parts, backend.map(score, parts), strict=True):
                scores[rows] = part_scores
                bar.update(len(part_scores))
        return scores

    def _topic_inputs(self, topics: Topics, numbers: Ints) -> Floats:
        """For each of these topics, a 1 and its projected vector."""
        projection = self.arrays["topic.weight"]
        size, dimensions = projection.shape
        inputs = np.ones((len(numbers), 1 + size), np.float32)
        for part in blocks(len(numbers), max(1, TOPIC_BLOCK_VALUES // dimensions)):
            # BLAS would round a row differently in another batch.
            inputs[part, 1:] = np.einsum("rd,sd->rs", topics.vectors(numbers[part]), projection)
        return inputs

    def _symbols(self, classes: Mapping[str, Ints]) -> Symbols:
        backend = self.backend
        by_word = {factor: np.append(END, classes[factor]) for factor in self.architecture.factors}
        numbers = np.zeros(1, np.int64)
        for column in by_word.values():  # far quicker than np.unique over rows
            keys = numbers * (column.max() + 1) + column
            _, examples, numbers = np.unique(keys, return_index=True, return_inverse=True)
        embeddings = [
            self.arrays[f"embeddings.{factor}.weight"][by_word[factor][examples]]
            for factor in self.architecture.inputs
        ]
        return Symbols(
            backend.put(numbers[1:].astype(np.int32)),
            backend.product(backend.put(np.hstack(embeddings)), self.layers[0].input_matrix),
            {factor: backend.put(by_word[factor][examples]) for factor in self.softmaxes},
        )

    def _edge_scores(self, tree: Tree, symbols: Symbols, root_inputs: Floats, widest: int) -> Array:
        """(edges, output factors). No depth has more than `widest` nodes."""
        backend = self.backend
        root_count = len(root_inputs)
        on_device = backend.put(root_inputs)
        biases = [backend.product(on_device, layer.bias_matrix) for layer in self.layers]
        states = [(backend.zeros(root_count, layer.size),) * 2 for layer in self.layers]
        targets = {factor: table[tree.symbols] for factor, table in symbols.classes.items()}
        scores = backend.zeros(len(tree.parents), len(self.softmaxes))
        in_order = backend.arange(widest)
        node_parents = node_roots = in_order[:root_count]
        node_symbols = node_roots * 0 + END
        for edges, onward in tree.levels():
            inputs = symbols.gates
            rows = node_symbols
            for number, layer in enumerate(self.layers):
                if number:
                    inputs = backend.product(states[number - 1][0], layer.input_matrix)
                    rows = in_order[: len(inputs)]
                hidden, cells = states[number]
                recurrent = backend.product(hidden, layer.recurrent_matrix)
                terms = (inputs, rows, biases[number], node_roots, recurrent, node_parents)
                states[number] = backend.cell(terms, cells)
            top = states[-1][0]
            sources = tree.parents[edges]
            for column, (factor, softmax) in enumerate(self.softmaxes.items()):
                logits = backend.logits(top, sources, softmax, targets[factor][edges])
                if self.normalise:
                    logits -= backend.normalisers(top, softmax)[sources]
                scores[edges, column] = logits
            node_parents = tree.parents[onward]
            node_symbols = tree.symbols[onward]
            node_roots = node_roots[node_parents]
        return scores
