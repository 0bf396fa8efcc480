"""The paper's rule: climb from a word's article until a category has more than N pages."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rescoring.arrays import Bools, Ints, offsets_from_lengths
from rescoring.kernels.jit import kernel
from rescoring.storage.folders import StoredFolder
from rescoring.text.tokens import Tokens
from wiki.categories.labels import WordLabels, find_words
from wiki.categories.linker import Linker, SenseLabels
from wiki.categories.phrases import hash_phrase
from wiki.index import PARTS
from wiki.settings import LEAST_MIN_PAGES, Labelling

GRAPH = PARTS["categories"]
# For each value of Labelling.prefer, the factor that turns a category's size into its priority.
SIZE_SIGNS = {"largest": 1, "smallest": -1, "first": 0}


@dataclass(frozen=True)
class Explanation:
    """How a word got its category label, or why it has none.

    Attributes:
        word: The word.
        label: Its category label, or None.
        article: The title of the article that the word was matched with, or None.
        climb: The categories from that article up to the label, each with its number of pages.
        reason: Why there is no label, or None if there is one.
    """

    word: str
    label: str | None = None
    article: str | None = None
    climb: tuple[tuple[str, int], ...] = ()
    reason: str | None = None


class CategoryGraph:
    """The category graph that is stored in the folder `path`.

    Nodes are the categories, followed by the words and then the senses. Their parents
    are their articles' categories.

    Attributes:
        language: The language of the words.
        labelling: How a word's label is chosen.
        words: A row for each word: its match key, its article's title and categories, and why it
            is refused a label, if it is.
        senses: A row for each meaning of a word or phrase. See senses.py.
        names: Each category's name.
        sizes: Each category's number of pages.
        offsets: Node n's parents are `parents[offsets[n]:offsets[n + 1]]`.
        parents: All nodes' parent categories.
    """

    def __init__(self, path: Path, language: str, labelling: Labelling) -> None:
        folder = StoredFolder(path, GRAPH)
        self.language = language
        self.labelling = labelling
        categories = pq.ParquetFile(folder.file("categories.parquet")).read()
        self.words = pq.ParquetFile(folder.file("words.parquet")).read()
        if "senses.parquet" in folder.manifest.files:
            self.senses = pq.ParquetFile(folder.file("senses.parquet")).read()
        else:
            self.senses = _senses_of_words(self.words, language)
        self.names = categories["name"]
        self.sizes = categories["size"].to_numpy()

        is_accepted = self.words["refusal"].is_null()
        word_parents = pc.if_else(is_accepted, self.words["categories"], None)
        parent_lists = (categories["parents"], word_parents, self.senses["categories"])
        lengths = [pc.list_value_length(lists).fill_null(0).to_numpy() for lists in parent_lists]
        self.offsets = offsets_from_lengths(np.concatenate(lengths))
        self.parents = np.concatenate([pc.list_flatten(lists).to_numpy() for lists in parent_lists])

    def min_pages(self, words: Sequence[str]) -> int:
        """Return the threshold N: a category must have more than N pages to be a label.

        It is the index's setting, or else the lowest that gives `words` at most max_classes labels.
        """
        if self.labelling.min_pages is not None:
            return self.labelling.min_pages
        rows = find_words(words, self.words["key"], self.language)
        word_nodes = len(self.sizes) + rows[rows >= 0]

        def gives_few_enough_classes(threshold: int) -> bool:
            labels = self._label_nodes(threshold)[0][word_nodes]
            class_count = len(np.unique(labels[labels >= 0]))
            return class_count <= self.labelling.max_classes

        # The labels change only where the threshold reaches some category's size.
        thresholds = np.unique(np.append(self.sizes, 0).clip(min=LEAST_MIN_PAGES)).tolist()
        if gives_few_enough_classes(thresholds[0]):
            return thresholds[0]
        return thresholds[bisect_left(thresholds, True, key=gives_few_enough_classes)]

    def word_labels(self, min_pages: int) -> WordLabels:
        """Return every word's label: its nearest category with more than `min_pages` pages."""
        labels = self._label_nodes(min_pages)[0][len(self.sizes) : self._first_sense]
        names = self._names_of(labels)
        return WordLabels(pa.table({"key": self.words["key"], "label": names}), self.language)

    def named_articles(self, tokens: Tokens, cased: bool) -> list[str | None]:
        """Return the title of the article that each token names, if it is part of a name."""
        if not len(self.senses):
            return [None] * len(tokens.ids)
        linker = Linker(self.senses, self.language)
        senses = linker.link(tokens, cased=cased).spread()
        is_other = (senses < 0) | ~linker.is_name[senses]
        return self.senses["title"].take(pa.array(senses, mask=is_other)).to_pylist()

    def explain(self, tokens: Tokens, min_pages: int, cased: bool) -> list[Explanation]:
        """Return how each token gets its label at the threshold `min_pages`, or why it gets none.

        `cased` says whether capitals show which words are names.
        """
        labels, next_nodes = self._label_nodes(min_pages)
        rows = find_words(tokens.words, self.words["key"], self.language).tolist()

        @cache
        def explain_word(word_id: int, sense: int) -> Explanation:
            word = tokens.words[word_id]
            if sense < 0 and rows[word_id] < 0:
                return Explanation(word, reason="no article")
            if sense < 0:
                article = self.words["title"][rows[word_id]].as_py()
                refusal = self.words["refusal"][rows[word_id]].as_py()
                return Explanation(word, article=article, reason=refusal or "not its sense here")
            node = self._first_sense + sense
            article = self.senses["title"][sense].as_py()
            if labels[node] < 0:
                reason = f"no category of more than {min_pages} pages within reach"
                if self.offsets[node] == self.offsets[node + 1]:
                    reason = "its article has no category"
                return Explanation(word, article=article, reason=reason)
            climb = []
            while node != labels[node]:
                node = next_nodes[node]
                climb.append((self.names[node].as_py(), int(self.sizes[node])))
            label, _ = climb[-1]
            return Explanation(word, label=label, article=article, climb=tuple(climb))

        senses = Linker(self.senses, self.language).link(tokens, cased=cased).spread()
        return list(map(explain_word, tokens.ids.tolist(), senses.tolist()))

    def sense_labels(self, min_pages: int) -> SenseLabels:
        """Return every sense's label: its nearest category with more than `min_pages` pages."""
        labels = self._label_nodes(min_pages)[0][self._first_sense :]
        table = self.senses.drop_columns(["title", "categories"])
        return SenseLabels(table.append_column("label", self._names_of(labels)), self.language)

    @property
    def _first_sense(self) -> int:
        return len(self.sizes) + len(self.words)

    def _names_of(self, labels: Ints) -> pa.ChunkedArray:
        return self.names.take(pa.array(labels, mask=labels < 0)).dictionary_encode()

    def _label_nodes(self, min_pages: int) -> tuple[Ints, Ints]:
        is_large = self.sizes > min_pages
        priorities = self.sizes * SIZE_SIGNS[self.labelling.prefer]
        return _propagate_labels(
            self.offsets, self.parents, is_large, priorities, self.labelling.max_climb
        )


def _senses_of_words(words: pa.Table, language: str) -> pa.Table:
    """Format 1 has one sense for each word, and none for phrases."""
    words = words.filter(words["refusal"].is_null())
    hashes = [hash_phrase(key, language) for key in words["key"].to_pylist()]
    columns = {
        "hash": pa.array(hashes, pa.int64()),
        "prior": np.ones(len(words), np.float32),
        "is_name": np.zeros(len(words), bool),
        "is_common": np.zeros(len(words), bool),
        "cues": pa.repeat("", len(words)),
        "title": words["title"],
        "categories": words["categories"],
    }
    return pa.table(columns).sort_by("hash")


@kernel
def _propagate_labels(
    offsets: Ints, parents: Ints, is_large: Bools, priorities: Ints, max_climb: int
) -> tuple[Ints, Ints]:
    """Return each node's nearest large category, and the next node on the way there, or -1.

    Of equally near categories, the one with the highest priority wins, and then the first.
    Labels spread downwards one step per round, so cycles do no harm.
    """
    node_count = len(offsets) - 1
    labels = np.full(node_count, -1)
    next_nodes = np.full(node_count, -1)
    for category in np.flatnonzero(is_large):
        labels[category] = category
    # The first step, from an article to its categories, is no climb.
    for _ in range(max_climb + 1):
        previous_labels = labels.copy()
        for node in np.flatnonzero(previous_labels < 0):
            for parent in parents[offsets[node] : offsets[node + 1]]:
                label = previous_labels[parent]
                if label < 0:
                    continue
                if labels[node] < 0 or priorities[label] > priorities[labels[node]]:
                    labels[node] = label
                    next_nodes[node] = parent
        if (labels == previous_labels).all():
            break
    return labels, next_nodes
