"""Running the LSTM down prefix trees, one depth at a time, on any backend."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lm.scoring.backend import Array, Backend
from lm.scoring.tree import END, PrefixTree, batches
from rescoring.arrays import Floats, Ints
from rescoring.progress import progress
from rescoring.threads import thread_count
from rescoring.tokens import Tokens

if TYPE_CHECKING:
    from lm.model import Model


class Layer(NamedTuple):
    size: int
    input_matrix: Any
    recurrent_matrix: Any
    biases: Floats
    topic_weights: Floats  # (gates, topic size), which may be 0


class Symbols(NamedTuple):
    """The distinct combinations of classes in a text. Words with the same one share nodes."""

    of_words: Ints
    gates: Array  # what each adds to the first layer's gates
    classes: Mapping[str, Array]


class Topics(NamedTuple):
    """Sentences share prefixes only where they have the same topic."""

    of_sentences: Ints
    vectors: Callable[[Ints], Floats]


class TreeWalker:
    def __init__(self, model: "Model", backend: Backend, normalise: bool = True) -> None:
        self.backend, self.arrays, self.normalise = backend, model.arrays, normalise
        self.architecture = model.settings.architecture
        self.layers = [self._layer(n, size) for n, size in enumerate(self.architecture.layers)]
        self.softmaxes = {
            f: backend.softmax(self.arrays[f"outputs.{f}.weight"], self.arrays[f"outputs.{f}.bias"])
            for f in self.architecture.outputs
        }

    def _layer(self, number: int, size: int) -> Layer:
        def array(name: str) -> Floats:
            return self.arrays[f"layers.{number}.{name}_l0"]

        cut = array("weight_ih").shape[1] - self.architecture.topic_size(number)
        matrices = map(self.backend.matrix, (array("weight_ih")[:, :cut], array("weight_hh")))
        return Layer(
            size, *matrices, array("bias_ih") + array("bias_hh"), array("weight_ih")[:, cut:]
        )  # type: ignore[call-arg]

    def log_probabilities(
        self, tokens: Tokens, classes: Mapping[str, Ints], topics: Topics | None = None
    ) -> Floats:
        """(sentences, output factors). `classes` holds, by factor, the class of each word."""
        symbols = self._symbols(classes)

        def score(rows: Ints) -> Floats:
            sentences = (
                tokens.take(rows).reversed() if self.architecture.reverse else tokens.take(rows)
            )
            roots, vectors = np.zeros(len(rows), np.int64), None
            if topics:
                distinct, roots = np.unique(topics.of_sentences[rows], return_inverse=True)
                vectors = np.einsum(
                    "rd,sd->rs", topics.vectors(distinct), self.arrays["topic.weight"]
                )
            tree = PrefixTree.build(symbols.of_words[sentences.ids], sentences.offsets, roots)
            return tree.path_sums(self._edge_scores(tree, symbols, vectors))

        share = max(1 << 14, (len(tokens.ids) + len(tokens)) // thread_count() + 1)
        parts = batches(tokens.offsets, min(self.backend.batch_words, share))
        scores = np.empty((len(tokens), len(self.softmaxes)))
        with progress("scoring", len(tokens), " hypotheses") as bar:
            for rows, found in zip(parts, self.backend.map(score, parts), strict=True):
                scores[rows] = found
                bar.update(len(rows))
        return scores

    def _symbols(self, classes: Mapping[str, Ints]) -> Symbols:
        factors = self.architecture.factors
        rows = np.column_stack([np.append(END, classes[factor]) for factor in factors])
        distinct, numbers = np.unique(rows, axis=0, return_inverse=True)
        columns = dict(zip(factors, np.ascontiguousarray(distinct.T), strict=True))
        embedded = np.hstack(
            [self.arrays[f"embeddings.{f}.weight"][columns[f]] for f in self.architecture.inputs]
        )
        gates = self.backend.product(self.backend.put(embedded), self.layers[0].input_matrix)
        outputs = {factor: self.backend.put(columns[factor]) for factor in self.softmaxes}
        return Symbols(numbers[1:].astype(np.int32), gates, outputs)

    def _edge_scores(self, tree: PrefixTree, symbols: Symbols, topics: Floats | None) -> Floats:
        """`topics` has a row for each root."""
        backend, root_count = self.backend, 1 if topics is None else len(topics)
        parents, edge_symbols = backend.put(tree.parents), backend.put(tree.symbols)
        scores = backend.put(np.zeros((len(tree.parents), len(self.softmaxes)), np.float32))
        in_order = backend.put(np.arange(len(tree.last_edges)))
        biases, states = [], []
        for layer in self.layers:
            by_root = np.tile(layer.biases, (root_count, 1))
            if topics is not None and layer.topic_weights.size:
                by_root += np.einsum("rs,gs->rg", topics, layer.topic_weights)
            biases.append(backend.put(by_root))
            states.append((backend.put(np.zeros((root_count, layer.size), np.float32)),) * 2)
        node_parents = node_roots = in_order[:root_count]
        node_symbols = backend.put(np.full(root_count, END))
        for edges, onward in tree.levels():
            inputs, rows = symbols.gates, node_symbols
            for number, layer in enumerate(self.layers):
                if number:
                    inputs = backend.product(states[number - 1][0], layer.input_matrix)
                    rows = in_order[: len(inputs)]
                hidden, cells = states[number]
                recurrent = backend.product(hidden, layer.recurrent_matrix)
                terms = (inputs, rows, biases[number], node_roots, recurrent, node_parents)
                states[number] = backend.cell(terms, cells)
            top, sources = states[-1][0], parents[edges]
            for column, (factor, softmax) in enumerate(self.softmaxes.items()):
                logits = backend.logits(
                    top, sources, softmax, symbols.classes[factor][edge_symbols[edges]]
                )
                if self.normalise:
                    logits -= backend.normalisers(top, softmax)[sources]
                scores[edges, column] = logits
            node_parents, node_symbols = parents[onward], edge_symbols[onward]
            node_roots = node_roots[node_parents]
        return backend.get(scores)
