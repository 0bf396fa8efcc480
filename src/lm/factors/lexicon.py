"""Each word's class under each factor. Training and scoring both label text through it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lm.factors.endings import guess
from lm.factors.tags import in_context, is_noun, tag_of, with_own_tags, word_of
from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.nbest.table import Table
from rescoring.storage.folders import StoredFolder
from rescoring.text.normalisation import TextHandling, with_hyphens
from rescoring.text.subwords import has_factors, without_markers
from rescoring.text.tokens import Tokens
from wiki.categories.labels import WordLabels

# Every factor has these two classes first. BOUNDARY both starts and ends a sentence.
BOUNDARY, OTHER = 0, 1
RESERVED = 2
FREQUENT_WORDS = 1000

Labels = list[str | None]


class Rules(msgspec.Struct, frozen=True):
    text: TextHandling
    tags: str | None  # where they came from: "tagger", "user" or "clusters"
    tag_in_context: bool
    categories_on: str
    endings: dict[str, dict[str, str]]  # by factor, for words that training did not see
    classes: dict[str, list[str]]  # by factor: the names of the classes after RESERVED


@dataclass(frozen=True)
class Lexicon:
    rules: Rules
    seen: pa.Table  # the training words by frequency, with a column of labels for each factor
    word_labels: WordLabels | None = None  # categories for other words

    def size(self, factor: str) -> int:
        return RESERVED + len(self.rules.classes[factor])

    def tokens_of(self, table: Table) -> Tokens:
        """A list's words, prepared as the training text's were."""
        rules = self.rules
        if rules.tag_in_context and rules.tags == "user":
            tagged = without_markers(table.hypotheses.raw_tokens)
            if tagged.words and not has_factors(tagged):
                raise InputError(
                    f"{table.path}: the model takes its tags from the text; write word|TAG"
                )
            return with_own_tags(tagged, rules.text)
        tokens = self.words_of(table)
        return in_context(tokens, rules.text.language) if rules.tag_in_context else tokens

    def words_of(self, table: Table) -> Tokens:
        """The same without any tags."""
        tokens = self.rules.text.apply(table.tokens, table.is_tokenised)
        frequent = self.seen["word"][:FREQUENT_WORDS].to_pylist()
        return with_hyphens(tokens, split="@-@" in frequent)

    def labels(self, tokens: Sequence[str]) -> dict[str, Labels]:
        """For each factor, the name of each word's class."""
        words = list(map(word_of, tokens))
        rows = pc.index_in(pa.array(words, pa.string()), value_set=self.seen["word"])
        found: dict[str, Labels] = {
            f: self.seen[f].take(rows).to_pylist() for f in self.seen.column_names
        }
        found["word"] = list(words)
        for factor, endings in self.rules.endings.items():
            found[factor] = [
                known or guess(w, endings) for w, known in zip(words, found[factor], strict=True)
            ]
        if self.rules.tag_in_context:
            found["pos"] = list(map(tag_of, tokens))
        if self.word_labels:
            unseen = np.flatnonzero(rows.is_null().to_numpy(zero_copy_only=False)).tolist()
            for row, label in zip(
                unseen, self.word_labels.lookup([words[i] for i in unseen]), strict=True
            ):
                found["category"][row] = label
        if self.word_labels and self.rules.categories_on == "nouns":
            # Clusters do not say which words are nouns, so there any labelled word counts as one.
            found["category"] = [
                label if label and (is_noun(tag) or self.rules.tags == "clusters") else f"tag {tag}"
                for label, tag in zip(found["category"], found["pos"], strict=True)
            ]
        return found

    def encode(self, tokens: Sequence[str]) -> dict[str, Ints]:
        """For each factor, the number of each word's class."""
        labels = self.labels(tokens)
        return {
            factor: _numbers(labels[factor], names) for factor, names in self.rules.classes.items()
        }

    def with_classes(self, classes: Mapping[str, list[str]]) -> "Lexicon":
        return Lexicon(
            msgspec.structs.replace(self.rules, classes=dict(classes)), self.seen, self.word_labels
        )

    def save(self, folder: Path) -> None:
        (folder / "lexicon.json").write_bytes(msgspec.json.encode(self.rules))
        pq.write_table(self.seen, folder / "lexicon.parquet", compression="zstd")
        if self.word_labels:
            self.word_labels.save(folder / "categories.parquet")

    @classmethod
    def load(cls, folder: StoredFolder) -> "Lexicon":
        rules = msgspec.json.decode(folder.file("lexicon.json").read_bytes(), type=Rules)
        labels = (
            WordLabels.load(folder.file("categories.parquet"))
            if "category" in rules.classes
            else None
        )
        return cls(rules, pq.ParquetFile(folder.file("lexicon.parquet")).read(), labels)


def _numbers(labels: Labels, names: list[str]) -> Ints:
    found = pc.index_in(pa.array(labels, pa.string()), value_set=pa.array(names, pa.string()))
    return (found.fill_null(OTHER - RESERVED).to_numpy() + RESERVED).astype(np.int32)
