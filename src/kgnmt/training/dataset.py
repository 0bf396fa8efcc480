"""Reading and checking all that a system learns from, before any long work."""

from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from kgnmt.graph.triples import Graph, read_graph
from kgnmt.settings import SIDES, Data, System
from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.runtime.progress import log
from rescoring.storage.files import AnyPath, checksum, read_lines
from rescoring.storage.folders import digest
from rescoring.text.tokens import Tokens

VALIDATION_FRACTION = 0.02
MAX_VALIDATION_PAIRS = 1000
# A line of few words can still be too long to attend over. This many characters are allowed at
# a limit of DEFAULT_MAX_WORDS, and proportionally more at a higher one.
MAX_TRAINING_CHARACTERS = 1000
DEFAULT_MAX_WORDS = 80

Value = TypeVar("Value")


@dataclass(frozen=True)
class Pairs:
    """Sentence pairs: row n of `target` translates row n of `source`."""

    source: Tokens
    target: Tokens

    @classmethod
    def from_lines(cls, sources: list[str], targets: list[str]) -> "Pairs":
        """Return the pairs of these source and target lines, split at white space."""
        return cls(Tokens.from_lines(sources), Tokens.from_lines(targets))

    def __len__(self) -> int:
        return len(self.source)

    def text_of(self, side: str) -> Tokens:
        """Return the sentences of a side, "source" or "target"."""
        return self.source if side == "source" else self.target

    def take(self, rows: Ints) -> "Pairs":
        """Return the pairs at `rows`, in that order."""
        return Pairs(self.source.take(rows), self.target.take(rows))


def read_parallel(source: AnyPath, target: AnyPath) -> tuple[list[str], list[str]]:
    """Return the lines of a source file and of a target file, which must have equally many.

    Empty lines at the end of only one file are an editor's doing, and are dropped.
    """
    source_lines = read_lines(source)
    target_lines = read_lines(target)
    pair_count = min(len(source_lines), len(target_lines))
    if any(source_lines[pair_count:]) or any(target_lines[pair_count:]):
        raise InputError(
            f"{source} has {len(source_lines):,} lines but {target} has {len(target_lines):,}; "
            "line n of one must translate line n of the other"
        )
    del source_lines[pair_count:]
    del target_lines[pair_count:]
    return source_lines, target_lines


@dataclass(frozen=True)
class Dataset:
    """All that systems learn from. The dictionaries have the sides for which something was given.

    Attributes:
        training: The training pairs.
        validation: The validation pairs.
        graphs: Each side's knowledge graph.
        embedding_files: Each side's file of pretrained word embeddings.
        annotated: Whether the text marks its entities, as in word|Entity.
        languages: Each side's language.
    """

    training: Pairs
    validation: Pairs
    graphs: dict[str, Graph] = field(default_factory=dict)
    embedding_files: dict[str, AnyPath] = field(default_factory=dict)
    annotated: bool = False
    languages: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, data: Data, max_words: int) -> "Dataset":
        """Return the dataset in the files that `data` names.

        Pairs with an empty side, or one of more than `max_words`, are left out. Without validation
        files, some training pairs are held out.
        """
        if bool(data.valid_source) != bool(data.valid_target):
            raise InputError("give both --valid-source and --valid-target, or neither")
        training = _read_usable_pairs(data.source, data.target, max_words)
        if data.valid_source and data.valid_target:
            validation = _read_usable_pairs(data.valid_source, data.valid_target, max_words)
        else:
            training, validation = split_off_validation(training)
        graph_files = _by_side(data.source_graph, data.target_graph)
        return cls(
            training=training,
            validation=validation,
            graphs={side: read_graph(paths) for side, paths in graph_files.items()},
            embedding_files=_by_side(data.source_vectors, data.target_vectors),
            annotated=data.annotated,
            languages=_by_side(data.source_language, data.language),
        )

    def sides_for(self, system: System) -> list[str]:
        """Return the sides on which `system` uses its knowledge.

        Raises:
            InputError: If the system needs a graph and none of its sides has one.
        """
        allowed_sides = [system.side] if system.side else list(SIDES)
        if not system.needs_graph:
            return allowed_sides if system.knowledge else []
        sides = [side for side in self.graphs if side in allowed_sides]
        if not sides:
            flags = " or ".join(f"--{side}-graph" for side in allowed_sides)
            raise InputError(f"{system.name} needs a knowledge graph; give {flags}")
        return sides

    def fingerprint(self, system: System) -> str:
        """Return a digest of just the data that `system` reads."""
        parts: list[object] = []
        for pairs in (self.training, self.validation):
            for text in (pairs.source, pairs.target):
                parts.append([text.words, text.ids.tobytes(), text.offsets.tobytes()])
        for side in self.sides_for(system):
            if system.needs_graph:
                graph = self.graphs[side]
                parts.append([side, graph.labels, graph.relations, graph.triples.tobytes()])
            elif side in self.embedding_files:
                parts.append([side, checksum(self.embedding_files[side])])
        if self.languages:
            parts.append(self.languages)
        return digest([parts, self.annotated])


def split_off_validation(pairs: Pairs) -> tuple[Pairs, Pairs]:
    """Split `pairs` at random, the same way each time. Returns training and validation pairs."""
    validation_size = min(MAX_VALIDATION_PAIRS, max(1, round(VALIDATION_FRACTION * len(pairs))))
    rows = np.random.default_rng(0).permutation(len(pairs))
    training = pairs.take(np.sort(rows[validation_size:]))
    validation = pairs.take(np.sort(rows[:validation_size]))
    return training, validation


def _by_side(source: Value | None, target: Value | None) -> dict[str, Value]:
    """The values that were given, under the names of their sides."""
    return {side: value for side, value in zip(SIDES, (source, target), strict=True) if value}


def _read_usable_pairs(source: AnyPath, target: AnyPath, max_words: int) -> Pairs:
    source_lines, target_lines = read_parallel(source, target)
    pairs = Pairs.from_lines(source_lines, target_lines)
    max_characters = MAX_TRAINING_CHARACTERS * max(1, max_words / DEFAULT_MAX_WORDS)
    is_usable = np.ones(len(pairs), bool)
    for text, lines in ((pairs.source, source_lines), (pairs.target, target_lines)):
        is_usable &= (text.lengths > 0) & (text.lengths <= max_words)
        is_usable &= np.array(list(map(len, lines))) <= max_characters
    rows = np.flatnonzero(is_usable)
    if len(rows) < 2:
        raise InputError(f"{source}: fewer than two pairs of 1 to {max_words} words; give more")
    if len(rows) < len(pairs):
        log.info(f"{source}: left out {len(pairs) - len(rows):,} empty or overlong pairs")
    return pairs.take(rows)
