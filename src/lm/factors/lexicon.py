"""Each word's class under each factor. Training and scoring both label text through it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lm.factors.suffixes import guess_label
from lm.factors.tags import is_noun, parse_user_tags, tag_of, tag_sentences, word_of
from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.nbest.table import Table
from rescoring.storage.folders import StoredFolder
from rescoring.text.normalisation import TextHandling, with_hyphens
from rescoring.text.subwords import has_factors, without_markers
from rescoring.text.tokens import Tokens
from wiki.categories.labels import WordLabels

# Every factor has these two classes first.
BOUNDARY = 0  # both starts and ends a sentence
OTHER = 1  # an OOV word, or a word whose label is missing or has no class
RESERVED_CLASSES = 2

FREQUENT_WORDS = 1000  # if @-@ is among this many, the training text splits its hyphens

RULES_FILE = "lexicon.json"
WORDS_FILE = "lexicon.parquet"
CATEGORIES_FILE = "categories.parquet"
LEXICON_FILES = (RULES_FILE, WORDS_FILE, CATEGORIES_FILE)

# The name of each word's class under one factor, or None where it has none.
Labels = list[str | None]


class LexiconRules(msgspec.Struct, frozen=True):
    """The part of a lexicon that is stored as JSON.

    Attributes:
        text: The preprocessing that makes other text look like the training text.
        tags: Where the tags came from: "tagger", "user" or "clusters". None without tags.
        tag_in_context: Whether a word is tagged in its sentence, not with its most frequent tag.
        categories_on: "all", or "nouns" if other words have their tag as their category.
        endings: By factor, the suffix rules that label words which training did not see.
        classes: By factor, the names of the classes that follow the reserved ones.
    """

    text: TextHandling
    tags: str | None
    tag_in_context: bool
    categories_on: str
    endings: dict[str, dict[str, str]]
    classes: dict[str, list[str]]


@dataclass(frozen=True)
class Lexicon:
    """Maps any word to its class under each of a model's factors.

    Attributes:
        rules: The preprocessing, the suffix rules and the class names.
        training_words: The training text's words, most frequent first, with a column of labels
            for each factor.
        word_labels: The categories of other words, if the model has the category factor.
    """

    rules: LexiconRules
    training_words: pa.Table
    word_labels: WordLabels | None = None

    def size(self, factor: str) -> int:
        """Return the number of classes of `factor`, including the reserved ones."""
        return RESERVED_CLASSES + len(self.rules.classes[factor])

    def tokens_of(self, table: Table) -> Tokens:
        """Return the table's hypotheses, preprocessed and tagged as the training text was."""
        rules = self.rules
        if not rules.tag_in_context:
            return self.prepare_words(table)
        if rules.tags != "user":
            return tag_sentences(self.prepare_words(table), rules.text.language)
        tagged = without_markers(table.hypotheses.raw_tokens)
        if tagged.words and not has_factors(tagged):
            raise InputError(
                f"{table.path}: the model takes its tags from the text; write word|TAG"
            )
        return parse_user_tags(tagged, rules.text)

    def prepare_words(self, table: Table) -> Tokens:
        """Return the table's hypotheses, preprocessed as the training text was, without tags."""
        tokens = self.rules.text.apply(table.tokens, table.is_tokenised)
        frequent_words = self.training_words["word"][:FREQUENT_WORDS].to_pylist()
        return with_hyphens(tokens, split="@-@" in frequent_words)

    def labels(self, tokens: Sequence[str]) -> dict[str, Labels]:
        """Return, by factor, the label of each of `tokens`, which may carry tags."""
        words = [word_of(token) for token in tokens]
        rows = pc.index_in(pa.array(words, pa.string()), value_set=self.training_words["word"])
        labels: dict[str, Labels] = {}
        for factor in self.training_words.column_names:
            labels[factor] = self.training_words[factor].take(rows).to_pylist()
        labels["word"] = list(words)

        for factor, suffix_rules in self.rules.endings.items():
            labels[factor] = [
                label or guess_label(word, suffix_rules)
                for word, label in zip(words, labels[factor], strict=True)
            ]
        if self.rules.tag_in_context:
            labels["pos"] = [tag_of(token) for token in tokens]

        if self.word_labels:
            is_unseen = rows.is_null().to_numpy(zero_copy_only=False)
            unseen = np.flatnonzero(is_unseen).tolist()
            categories = self.word_labels.lookup([words[position] for position in unseen])
            for position, category in zip(unseen, categories, strict=True):
                labels["category"][position] = category
            if self.rules.categories_on == "nouns":
                labels["category"] = self._keep_noun_categories(labels["category"], labels["pos"])
        return labels

    def encode(self, tokens: Sequence[str]) -> dict[str, Ints]:
        """Return, by factor, the class id of each of `tokens`, which may carry tags."""
        labels = self.labels(tokens)
        return {
            factor: _class_ids(labels[factor], class_names)
            for factor, class_names in self.rules.classes.items()
        }

    def with_classes(self, classes: Mapping[str, list[str]]) -> "Lexicon":
        """Return a copy that has these class names for each factor."""
        rules = msgspec.structs.replace(self.rules, classes=dict(classes))
        return Lexicon(rules, self.training_words, self.word_labels)

    def save(self, folder: Path) -> None:
        """Write the lexicon's files into the existing `folder`."""
        (folder / RULES_FILE).write_bytes(msgspec.json.encode(self.rules))
        pq.write_table(self.training_words, folder / WORDS_FILE, compression="zstd")
        if self.word_labels:
            self.word_labels.save(folder / CATEGORIES_FILE)

    @classmethod
    def load(cls, folder: StoredFolder) -> "Lexicon":
        """Return the lexicon that is stored in a model's `folder`."""
        rules = msgspec.json.decode(folder.file(RULES_FILE).read_bytes(), type=LexiconRules)
        word_labels = None
        if "category" in rules.classes:
            word_labels = WordLabels.load(folder.file(CATEGORIES_FILE))
        training_words = pq.ParquetFile(folder.file(WORDS_FILE)).read()
        return cls(rules, training_words, word_labels)

    def _keep_noun_categories(self, categories: Labels, tags: Labels) -> Labels:
        """Keep the category of each noun that has one, and label other words by their tags."""
        # Clusters do not say which words are nouns, so there any labelled word counts as one.
        tags_are_clusters = self.rules.tags == "clusters"
        labels: Labels = []
        for category, tag in zip(categories, tags, strict=True):
            if category and (tags_are_clusters or is_noun(tag)):
                labels.append(category)
            else:
                labels.append(f"tag {tag}")
        return labels


def _class_ids(labels: Labels, class_names: list[str]) -> Ints:
    """Number the labels. One that is not among `class_names` gets the unknown class."""
    names = pa.array(class_names, pa.string())
    positions = pc.index_in(pa.array(labels, pa.string()), value_set=names)
    positions = positions.fill_null(OTHER - RESERVED_CLASSES)
    return (positions.to_numpy() + RESERVED_CLASSES).astype(np.int32)
