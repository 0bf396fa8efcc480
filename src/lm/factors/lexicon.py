"""Each word's class under each factor. Training and scoring both label text through it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lm.factors.rare_words import class_of, log_shares
from lm.factors.suffixes import guess_label
from lm.factors.tags import (
    category_of,
    is_noun,
    parse_user_tags,
    tag_of,
    tag_sentences,
    with_category,
    word_of,
)
from rescoring.arrays import Bools, Floats, Ints
from rescoring.errors import InputError
from rescoring.nbest.table import Table
from rescoring.storage.folders import StoredFolder
from rescoring.text.normalisation import TextHandling, with_hyphens
from rescoring.text.subwords import has_factors, without_markers
from rescoring.text.tokens import Tokens
from wiki.categories.labels import WordLabels
from wiki.categories.linker import SenseLabels

# Every factor has these two classes first.
BOUNDARY = 0  # both starts and ends a sentence
OTHER = 1  # an OOV word, or a word whose label is missing or has no class
RESERVED_CLASSES = 2

FREQUENT_WORDS = 1000  # if @-@ is among this many, the training text splits its hyphens

COUNT_COLUMN = "count"

RULES_FILE = "lexicon.json"
WORDS_FILE = "lexicon.parquet"
CATEGORIES_FILE = "categories.parquet"
SENSES_FILE = "senses.parquet"
LEXICON_FILES = (RULES_FILE, WORDS_FILE, CATEGORIES_FILE, SENSES_FILE)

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
        class_totals: With an open vocabulary, the uses of each word class's words, by its id.
    """

    text: TextHandling
    tags: str | None
    tag_in_context: bool
    categories_on: str
    endings: dict[str, dict[str, str]]
    classes: dict[str, list[str]]
    class_totals: list[int] = []


@dataclass(frozen=True)
class Lexicon:
    """Maps any word to its class under each of a model's factors.

    Attributes:
        rules: The preprocessing, the suffix rules and the class names.
        training_words: The training text's words, most frequent first, with a column of labels
            for each factor. With an open vocabulary, it has their counts too.
        word_labels: The categories of other words, if the model uses categories.
        sense_labels: The categories in context, for the category factor. Format 1 has none.
    """

    rules: LexiconRules
    training_words: pa.Table
    word_labels: WordLabels | None = None
    sense_labels: SenseLabels | None = None

    @property
    def is_open(self) -> bool:
        """Whether an OOV word has a probability of its own. See rare_words.py."""
        return COUNT_COLUMN in self.training_words.column_names

    def size(self, factor: str) -> int:
        """Return the number of classes of `factor`, including the reserved ones."""
        return RESERVED_CLASSES + len(self.rules.classes[factor])

    def tokens_of(self, table: Table) -> Tokens:
        """Return the hypotheses, preprocessed, tagged and linked as the training text was."""
        return self.link(self._tagged_tokens(table), table.offsets)

    def link(self, tokens: Tokens, groups: Ints | None = None) -> Tokens:
        """Give each token its category in context, if the model has those. See `Linker.link`."""
        if self.sense_labels is None:
            return tokens
        words = replace(tokens, words=[word_of(token) for token in tokens.words])
        labels, names = self.sense_labels.label(words, groups, not self.rules.text.lowercase)
        keys = tokens.ids.astype(np.int64) * len(names) + labels
        pairs, ids = np.unique(keys, return_inverse=True)
        linked = [
            with_category(tokens.words[pair // len(names)], names[pair % len(names)])
            for pair in pairs.tolist()
        ]
        return Tokens(linked, ids.astype(np.int32), tokens.offsets)

    def _tagged_tokens(self, table: Table) -> Tokens:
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
        return with_hyphens(
            tokens, split=self._word_rows.get("@-@", FREQUENT_WORDS) < FREQUENT_WORDS
        )

    def stored_labels(self, words: Sequence[str]) -> dict[str, Labels]:
        """Return, by factor, each word's label from training, or else its category or None."""
        rows = self._rows_of(words)
        labels: dict[str, Labels] = {}
        for factor in self.training_words.column_names:
            if factor not in ("word", COUNT_COLUMN):
                labels[factor] = self._columns[factor].take(rows).to_pylist()
        labels["word"] = list(words)
        if self.word_labels and rows.null_count:
            unseen = np.flatnonzero(rows.is_null().to_numpy(zero_copy_only=False)).tolist()
            categories = self.word_labels.lookup([words[position] for position in unseen])
            for position, category in zip(unseen, categories, strict=True):
                labels["category"][position] = category
        return labels

    def labels(self, tokens: Sequence[str]) -> dict[str, Labels]:
        """Return, by factor, the label of each of `tokens`, which may carry tags."""
        words = [word_of(token) for token in tokens]
        labels = self.stored_labels(words)
        for factor, suffix_rules in self.rules.endings.items():
            labels[factor] = [
                label or guess_label(word, suffix_rules)
                for word, label in zip(words, labels[factor], strict=True)
            ]
        if self.rules.tag_in_context:
            labels["pos"] = [tag_of(token) for token in tokens]
        if self.is_open:
            classes = self._class_ids["word"].keys()
            pairs = zip(words, labels["category"], strict=True)
            labels["word"] = [class_of(word, category, classes) for word, category in pairs]
        if self.sense_labels:
            labels["category"] = list(map(category_of, tokens, labels["category"]))
        if "pos" in labels and self.word_labels and self.rules.categories_on == "nouns":
            labels["category"] = self._keep_noun_categories(labels["category"], labels["pos"])
        return labels

    def counts(self, tokens: Sequence[str]) -> Ints:
        """Return how often training saw each token's word. It needs an open vocabulary."""
        rows = self._rows_of([word_of(token) for token in tokens])
        return self._columns[COUNT_COLUMN].take(rows).fill_null(0).to_numpy()

    def is_oov(self, tokens: Sequence[str]) -> Bools:
        """Return which tokens' words have no class; in an open vocabulary, which are unseen."""
        known = self._word_rows if self.is_open else self._class_ids["word"]
        return np.array([word_of(token) not in known for token in tokens], bool)

    def rare_log_probs(self, tokens: Sequence[str], word_classes: Ints | None = None) -> Floats:
        """Return each token's log-probability within its word class, in an open vocabulary."""
        if word_classes is None:
            word_classes = self.encode(tokens)["word"]
        return log_shares(word_classes, self.counts(tokens), self.rules.class_totals)

    def _rows_of(self, words: Sequence[str]) -> pa.Array:
        return pa.array(list(map(self._word_rows.get, words)), pa.int32())

    # These are made once, since a call may have only one sentence to repay them.
    @cached_property
    def _word_rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.training_words["word"].to_pylist())}

    @cached_property
    def _columns(self) -> dict[str, pa.Array]:
        return {
            name: self.training_words[name].combine_chunks()
            for name in self.training_words.column_names
        }

    @cached_property
    def _class_ids(self) -> dict[str, dict[Any, int]]:
        return {
            factor: {name: number for number, name in enumerate(names, RESERVED_CLASSES)}
            for factor, names in self.rules.classes.items()
        }

    def encode(self, tokens: Sequence[str]) -> dict[str, Ints]:
        """Return, by factor, the class id of each of `tokens`, which may carry tags."""
        labels = self.labels(tokens)
        return {
            factor: np.array([ids.get(label, OTHER) for label in labels[factor]], np.int32)
            for factor, ids in self._class_ids.items()
        }

    def with_classes(self, classes: Mapping[str, list[str]]) -> "Lexicon":
        """Return a copy that has these class names for each factor."""
        lexicon = replace(self, rules=msgspec.structs.replace(self.rules, classes=dict(classes)))
        if not self.is_open:
            return lexicon
        class_ids = lexicon.encode(self.training_words["word"].to_pylist())["word"]
        counts = self.training_words[COUNT_COLUMN].to_numpy()
        totals = np.bincount(class_ids, counts, lexicon.size("word")).astype(int).tolist()
        return replace(self, rules=msgspec.structs.replace(lexicon.rules, class_totals=totals))

    def save(self, folder: Path) -> None:
        """Write the lexicon's files into the existing `folder`."""
        (folder / RULES_FILE).write_bytes(msgspec.json.encode(self.rules))
        pq.write_table(self.training_words, folder / WORDS_FILE, compression="zstd")
        if self.word_labels:
            self.word_labels.save(folder / CATEGORIES_FILE)
        if self.sense_labels:
            self.sense_labels.save(folder / SENSES_FILE)

    @classmethod
    def load(cls, folder: StoredFolder) -> "Lexicon":
        """Return the lexicon that is stored in a model's `folder`."""
        rules = msgspec.json.decode(folder.file(RULES_FILE).read_bytes(), type=LexiconRules)
        word_labels = None
        if CATEGORIES_FILE in folder.manifest.files:
            word_labels = WordLabels.load(folder.file(CATEGORIES_FILE))
        sense_labels = None
        if SENSES_FILE in folder.manifest.files:
            sense_labels = SenseLabels.load(folder.file(SENSES_FILE))
        training_words = pq.ParquetFile(folder.file(WORDS_FILE)).read()
        return cls(rules, training_words, word_labels, sense_labels)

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
