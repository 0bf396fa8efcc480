"""The paper's rule: climb from a word's article until a category has more than N pages."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rescoring.arrays import Bools, Ints, offsets_from_lengths
from rescoring.kernels.jit import kernel
from rescoring.storage.folders import StoredFolder
from wiki.categories.labels import WordLabels, find_words
from wiki.index import PARTS
from wiki.settings import LEAST_MIN_PAGES, Labelling

GRAPH = PARTS["categories"]


@dataclass(frozen=True)
class Explanation:
    word: str
    label: str | None = None
    article: str | None = None
    climb: tuple[tuple[str, int], ...] = ()  # categories and their sizes, ending with the label
    reason: str | None = None  # why there is no label


class CategoryGraph:
    """Nodes are the categories, followed by the words; a word's parents are its article's."""

    def __init__(self, path: Path, language: str, labelling: Labelling) -> None:
        folder = StoredFolder(path, GRAPH)
        self.language, self.labelling = language, labelling
        categories = pq.ParquetFile(folder.file("categories.parquet")).read()
        self.words = pq.ParquetFile(folder.file("words.parquet")).read()
        self.names, self.sizes = categories["name"], categories["size"].to_numpy()
        accepted = pc.if_else(self.words["refusal"].is_null(), self.words["categories"], None)
        lists = (categories["parents"], accepted)
        lengths = [pc.list_value_length(part).fill_null(0).to_numpy() for part in lists]
        self.offsets = offsets_from_lengths(np.concatenate(lengths))
        self.parents = np.concatenate([pc.list_flatten(part).to_numpy() for part in lists])

    def min_pages(self, words: Sequence[str]) -> int:
        """N: the index's own, or else the least that keeps these words within max_classes."""
        if self.labelling.min_pages is not None:
            return self.labelling.min_pages
        rows = find_words(words, self.words["key"], self.language)
        nodes = len(self.sizes) + rows[rows >= 0]

        def few_enough(threshold: int) -> bool:
            labels = self._climb(threshold)[0][nodes]
            return len(np.unique(labels[labels >= 0])) <= self.labelling.max_classes

        thresholds = np.unique(np.append(self.sizes, 0).clip(min=LEAST_MIN_PAGES)).tolist()
        if few_enough(thresholds[0]):
            return thresholds[0]
        return thresholds[bisect_left(thresholds, True, key=few_enough)]

    def word_labels(self, min_pages: int) -> WordLabels:
        labels = self._climb(min_pages)[0][len(self.sizes) :]
        names = self.names.take(pa.array(labels, mask=labels < 0)).dictionary_encode()
        return WordLabels(pa.table({"key": self.words["key"], "label": names}), self.language)

    def explain(self, words: Sequence[str], min_pages: int) -> list[Explanation]:
        labels, next_nodes = self._climb(min_pages)

        def explain(word: str, row: int) -> Explanation:
            if row < 0:
                return Explanation(word, reason="no article")
            node, article = len(self.sizes) + row, self.words["title"][row].as_py()
            if labels[node] < 0:
                too_small = f"no category of more than {min_pages} pages within reach"
                return Explanation(
                    word, None, article, (), self.words["refusal"][row].as_py() or too_small
                )
            climb = []
            while node != labels[node]:
                node = next_nodes[node]
                climb.append((self.names[node].as_py(), int(self.sizes[node])))
            return Explanation(word, climb[-1][0], article, tuple(climb))

        return list(
            map(explain, words, find_words(words, self.words["key"], self.language).tolist())
        )

    def _climb(self, min_pages: int) -> tuple[Ints, Ints]:
        sign = {"largest": 1, "smallest": -1, "first": 0}[self.labelling.prefer]
        large, merits = self.sizes > min_pages, self.sizes * sign
        return _climb(self.offsets, self.parents, large, merits, self.labelling.max_climb)


@kernel
def _climb(
    offsets: Ints, parents: Ints, large: Bools, merits: Ints, steps: int
) -> tuple[Ints, Ints]:
    """Each node's nearest large category, and the next node on the way there.

    Labels spread downwards one step per round, so cycles do no harm.
    """
    labels, next_nodes = np.full(len(offsets) - 1, -1), np.full(len(offsets) - 1, -1)
    for category in np.flatnonzero(large):
        labels[category] = category
    for _ in range(steps + 1):  # the first step, from an article to its categories, is no climb
        before = labels.copy()
        for node in np.flatnonzero(before < 0):
            for parent in parents[offsets[node] : offsets[node + 1]]:
                label = before[parent]
                if label >= 0 and (labels[node] < 0 or merits[label] > merits[labels[node]]):
                    labels[node], next_nodes[node] = label, parent
        if (labels == before).all():
            break
    return labels, next_nodes
