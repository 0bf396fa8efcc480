"""Running the LSTM down prefix trees, one depth at a time, on any backend."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lm.scoring.backend import Array, LstmBackend
from rescoring.arrays import Floats, Ints, blocks
from rescoring.runtime.progress import progress
from rescoring.scorers.prefix_tree import END, Tree
from rescoring.text.tokens import Tokens

if TYPE_CHECKING:
    from lm.model import Model

MIN_SOFTMAX_ROWS = 512  # narrow depths wait for others, so that its weights are read less often
TOPIC_BLOCK_VALUES = 1 << 24  # a TF-IDF vector has a value for every term


class BackendLstmLayer(NamedTuple):
    """One LSTM layer's weights, prepared for a backend.

    Attributes:
        size: The number of hidden units.
        input_matrix: Maps the layer's input, without any topic vector, to its gates.
        recurrent_matrix: Maps the previous hidden state to the gates.
        bias_matrix: Maps a 1, followed by the projected topic vector if the model has one, to
            the gates' biases.
    """

    size: int
    input_matrix: Any
    recurrent_matrix: Any
    bias_matrix: Any


class EdgeSymbols(NamedTuple):
    """The distinct combinations of classes in a text. Words with the same one share tree nodes.

    Attributes:
        of_words: The symbol of each distinct word.
        gate_inputs: What each symbol adds to the first layer's gates.
        classes: By output factor, the class of each symbol.
    """

    of_words: Array
    gate_inputs: Array
    classes: Mapping[str, Array]


class SentenceTopics(NamedTuple):
    """The topic input of some sentences. They share prefixes only where they share a topic.

    Attributes:
        ids: The topic of each sentence.
        get_vectors: Takes topic ids and returns their vectors.
    """

    ids: Ints
    get_vectors: Callable[[Ints], Floats]


class TreeWalker:
    """Computes sentence log-probabilities, running the LSTM once for each distinct prefix.

    Args:
        model: The language model.
        backend: The device that holds its weights and does the arithmetic.
        normalise: Whether to compute the softmax's normaliser. Without it, logits stand for
            log-probabilities.
    """

    def __init__(self, model: "Model", backend: LstmBackend, normalise: bool = True) -> None:
        self.backend = backend
        self.parameters = model.arrays
        self.normalise = normalise
        self.architecture = model.settings.architecture
        self.layers = [
            self._prepare_layer(index, size) for index, size in enumerate(self.architecture.layers)
        ]
        self.output_layers = {}
        for factor in self.architecture.outputs:
            weights = self.parameters[f"outputs.{factor}.weight"]
            biases = self.parameters[f"outputs.{factor}.bias"]
            self.output_layers[factor] = backend.prepare_output_layer(weights, biases)

    def log_probabilities(
        self, tokens: Tokens, classes: Mapping[str, Ints], topics: SentenceTopics | None = None
    ) -> Floats:
        """Score sentences, each with its end of sentence.

        Args:
            tokens: The sentences.
            classes: By factor, the class id of each distinct word.
            topics: The sentences' topics, if the model has a topic input.

        Returns:
            Natural log-probabilities, with the shape (sentences, output factors).
        """
        return self._walk(tokens, classes, topics, lambda tree, values, _: tree.path_sums(values))

    def token_log_probabilities(
        self, tokens: Tokens, classes: Mapping[str, Ints], topics: SentenceTopics | None = None
    ) -> Floats:
        """Like `log_probabilities` on the CPU, with a row for each word and then for the end."""

        def by_token(tree: Any, values: Floats, batch: Tokens) -> Floats:
            edges = tree.token_edges(batch.offsets)
            if self.architecture.reverse:
                is_word = tree.symbols[edges] != END
                edges[is_word] = replace(batch, ids=edges[is_word]).reversed().ids
            return values[edges]

        return self._walk(tokens, classes, topics, by_token)

    def _walk(
        self,
        tokens: Tokens,
        classes: Mapping[str, Ints],
        topics: SentenceTopics | None,
        collect: Callable[[Tree, Array, Tokens], Floats],
    ) -> Floats:
        """Join what `collect` makes of each batch's tree, its edges' scores and its sentences."""
        backend = self.backend
        symbols = self._make_symbols(classes)

        def score_batch(rows: slice) -> Floats:
            roots = None
            root_inputs: Floats = np.ones((1, 1), np.float32)
            if topics:
                topic_ids, roots = np.unique(topics.ids[rows], return_inverse=True)
                root_inputs = self._project_topics(topics, topic_ids)
            batch = tokens.take(rows)
            tree = backend.build_tree(batch, symbols.of_words, roots, self.architecture.reverse)
            return collect(tree, self._score_edges(tree, symbols, root_inputs, len(batch)), batch)

        batches = backend.split_batches(tokens.offsets, sum(self.architecture.layers))
        parts: list[Floats] = [np.empty((0, len(self.output_layers)))]
        with progress("scoring", len(tokens), " hypotheses") as bar:
            for rows, part in zip(batches, backend.map(score_batch, batches), strict=True):
                parts.append(part)
                bar.update(rows.stop - rows.start)
        return np.concatenate(parts)

    def _prepare_layer(self, index: int, size: int) -> BackendLstmLayer:
        """The topic is the same at every step, so its weights are moved to the biases."""

        def parameter(name: str) -> Floats:
            return self.parameters[f"layers.{index}.{name}_l0"]

        input_weights = parameter("weight_ih")
        topic_size = self.architecture.topic_size(index)
        input_size = input_weights.shape[1] - topic_size
        bias_weights = np.zeros((4 * size, 1 + self.architecture.topic_size(0)), np.float32)
        bias_weights[:, 0] = parameter("bias_ih") + parameter("bias_hh")
        bias_weights[:, 1 : 1 + topic_size] = input_weights[:, input_size:]
        return BackendLstmLayer(
            size=size,
            input_matrix=self.backend.prepare_matrix(input_weights[:, :input_size]),
            recurrent_matrix=self.backend.prepare_matrix(parameter("weight_hh")),
            bias_matrix=self.backend.prepare_matrix(bias_weights),
        )

    def _project_topics(self, topics: SentenceTopics, topic_ids: Ints) -> Floats:
        """Return a row for each of these topics: a 1, and then its projected vector."""
        projection = self.parameters["topic.weight"]
        size, dimensions = projection.shape
        inputs = np.ones((len(topic_ids), 1 + size), np.float32)
        for rows in blocks(len(topic_ids), max(1, TOPIC_BLOCK_VALUES // dimensions)):
            # BLAS would round a row differently in another batch.
            inputs[rows, 1:] = np.einsum(
                "rd,sd->rs", topics.get_vectors(topic_ids[rows]), projection
            )
        return inputs

    def _make_symbols(self, classes: Mapping[str, Ints]) -> EdgeSymbols:
        """Number the distinct combinations of classes. The sentence boundary's is END."""
        backend = self.backend
        word_classes = {
            factor: np.append(END, classes[factor]) for factor in self.architecture.factors
        }
        symbol_ids = np.zeros(1, np.int64)
        for class_ids in word_classes.values():  # far quicker than np.unique over rows
            keys = symbol_ids * (class_ids.max() + 1) + class_ids
            _, first_words, symbol_ids = np.unique(keys, return_index=True, return_inverse=True)
        symbol_classes = {factor: ids[first_words] for factor, ids in word_classes.items()}

        embeddings = [
            self.parameters[f"embeddings.{factor}.weight"][symbol_classes[factor]]
            for factor in self.architecture.inputs
        ]
        first_layer_inputs = backend.to_device(np.hstack(embeddings))
        output_classes = {
            factor: backend.to_device(symbol_classes[factor]) for factor in self.output_layers
        }
        return EdgeSymbols(
            of_words=backend.to_device(symbol_ids[1:].astype(np.int32)),
            gate_inputs=backend.linear(first_layer_inputs, self.layers[0].input_matrix),
            classes=output_classes,
        )

    def _score_edges(
        self, tree: Tree, symbols: EdgeSymbols, root_inputs: Floats, max_nodes: int
    ) -> Array:
        """Return log-probabilities as (edges, output factors). No depth exceeds `max_nodes`."""
        backend = self.backend
        root_count = len(root_inputs)
        device_root_inputs = backend.to_device(root_inputs)
        biases = [backend.linear(device_root_inputs, layer.bias_matrix) for layer in self.layers]
        hidden = [backend.zeros(root_count, layer.size) for layer in self.layers]
        cells = list(hidden)  # no step writes in place, so both can start from the same zeros
        targets = {factor: classes[tree.symbols] for factor, classes in symbols.classes.items()}
        log_probs = backend.zeros(len(tree.parents), len(self.output_layers))

        # The nodes of the first depth are the roots, which read the sentence boundary.
        node_ids = backend.arange(max_nodes)
        node_parents = node_ids[:root_count]
        node_roots = node_ids[:root_count]
        node_symbols = node_roots * 0 + END
        waiting: list[tuple[slice, Array]] = []
        waiting_states = 0
        for edges, continuing_edges in tree.levels():
            inputs = symbols.gate_inputs
            input_rows = node_symbols
            for index, layer in enumerate(self.layers):
                if index > 0:
                    inputs = backend.linear(hidden[index - 1], layer.input_matrix)
                    input_rows = node_ids[: len(inputs)]
                recurrent = backend.linear(hidden[index], layer.recurrent_matrix)
                terms = (inputs, input_rows, biases[index], node_roots, recurrent, node_parents)
                hidden[index], cells[index] = backend.lstm_cell(terms, cells[index])

            waiting.append((edges, hidden[-1]))
            waiting_states += len(hidden[-1])
            if waiting_states >= MIN_SOFTMAX_ROWS or edges.stop == len(tree.parents):
                self._predict(tree, waiting, targets, log_probs)
                waiting = []
                waiting_states = 0

            node_parents = tree.parents[continuing_edges]
            node_symbols = tree.symbols[continuing_edges]
            node_roots = node_roots[node_parents]
        return log_probs

    def _predict(
        self,
        tree: Tree,
        depths: list[tuple[slice, Array]],
        targets: Mapping[str, Array],
        log_probs: Array,
    ) -> None:
        """Fill in the log-probabilities of some depths' edges, from the states that they leave."""
        backend = self.backend
        edges = slice(depths[0][0].start, depths[-1][0].stop)
        states, nodes = depths[0][1], tree.parents[edges]
        if len(depths) > 1:
            firsts = accumulate((len(depth_states) for _, depth_states in depths), initial=0)
            nodes = backend.concatenate(
                [tree.parents[own] + first for (own, _), first in zip(depths, firsts, strict=False)]
            )
            states = backend.concatenate([depth_states for _, depth_states in depths])
        for column, (factor, output_layer) in enumerate(self.output_layers.items()):
            scores = backend.logits(states, nodes, output_layer, targets[factor][edges])
            if self.normalise:
                scores -= backend.log_normalisers(states, output_layer)[nodes]
            log_probs[edges, column] = scores
