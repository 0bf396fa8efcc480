"""Reading and checking all that a system learns from, before any long work."""

from dataclasses import dataclass, field

import numpy as np

from kgnmt.graph.triples import Graph, read_graph
from kgnmt.settings import SIDES, Data, System
from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.runtime.progress import log
from rescoring.storage.files import AnyPath, checksum, read_lines
from rescoring.storage.folders import digest
from rescoring.text.tokens import Tokens

HELD_OUT_SHARE, MOST_HELD_OUT = 0.02, 1000
MAX_TRAINING_LETTERS = 1000  # a line of few words can still be too long to attend over


@dataclass(frozen=True)
class Pairs:
    source: Tokens
    target: Tokens

    @classmethod
    def of(cls, sources: list[str], targets: list[str]) -> "Pairs":
        return cls(Tokens.from_lines(sources), Tokens.from_lines(targets))

    def __len__(self) -> int:
        return len(self.source)

    def side(self, name: str) -> Tokens:
        return self.source if name == "source" else self.target

    def take(self, rows: Ints) -> "Pairs":
        return Pairs(self.source.take(rows), self.target.take(rows))


def read_parallel(source: AnyPath, target: AnyPath) -> tuple[list[str], list[str]]:
    """Empty lines at the end of only one file are an editor's doing, and are dropped."""
    sides = read_lines(source), read_lines(target)
    shorter, longer = sorted(sides, key=len)
    if any(longer[len(shorter) :]):
        raise InputError(
            f"{source} has {len(sides[0]):,} lines but {target} has {len(sides[1]):,}; "
            "line n of one must translate line n of the other"
        )
    del longer[len(shorter) :]
    return sides


@dataclass(frozen=True)
class Dataset:
    training: Pairs
    validation: Pairs
    graphs: dict[str, Graph] = field(default_factory=dict)
    vectors: dict[str, AnyPath] = field(default_factory=dict)
    annotated: bool = False
    languages: dict[str, str] = field(default_factory=dict)  # those that were given

    @classmethod
    def read(cls, data: Data, max_words: int) -> "Dataset":
        if bool(data.valid_source) != bool(data.valid_target):
            raise InputError("give both --valid-source and --valid-target, or neither")
        pairs = _usable(data.source, data.target, max_words)
        if data.valid_source and data.valid_target:
            held_out = _usable(data.valid_source, data.valid_target, max_words)
        else:
            pairs, held_out = hold_out(pairs)
        files = dict(zip(SIDES, (data.source_graph, data.target_graph), strict=True))
        vectors = dict(zip(SIDES, (data.source_vectors, data.target_vectors), strict=True))
        languages = dict(zip(SIDES, (data.source_language, data.language), strict=True))
        return cls(
            pairs,
            held_out,
            {side: read_graph(paths) for side, paths in files.items() if paths},
            {side: path for side, path in vectors.items() if path},
            data.annotated,
            {side: language for side, language in languages.items() if language},
        )

    def sides_for(self, system: System) -> list[str]:
        """Where the system's knowledge applies."""
        if not system.needs_graph:
            return [side for side in SIDES if system.knowledge and system.side in (None, side)]
        sides = [side for side in self.graphs if system.side in (None, side)]
        if not sides:
            wanted = " or ".join(f"--{s}-graph" for s in SIDES if system.side in (None, s))
            raise InputError(f"{system.name} needs a knowledge graph; give {wanted}")
        return sides

    def fingerprint(self, system: System) -> str:
        """Of just what the system reads."""
        texts = [pairs.side(side) for pairs in (self.training, self.validation) for side in SIDES]
        parts: list[object] = [[t.words, t.ids.tobytes(), t.offsets.tobytes()] for t in texts]
        for side in self.sides_for(system):
            if system.needs_graph:
                graph = self.graphs[side]
                parts.append([side, graph.labels, graph.relations, graph.triples.tobytes()])
            elif side in self.vectors:
                parts.append([side, checksum(self.vectors[side])])
        if self.languages:
            parts.append(self.languages)
        return digest([parts, self.annotated])


def hold_out(pairs: Pairs) -> tuple[Pairs, Pairs]:
    count = min(MOST_HELD_OUT, max(1, round(HELD_OUT_SHARE * len(pairs))))
    rows = np.random.default_rng(0).permutation(len(pairs))
    return pairs.take(np.sort(rows[count:])), pairs.take(np.sort(rows[:count]))


def _usable(source: AnyPath, target: AnyPath, max_words: int) -> Pairs:
    lines = read_parallel(source, target)
    pairs = Pairs.of(*lines)
    lengths = np.stack([pairs.source.lengths, pairs.target.lengths])
    letters = np.array([list(map(len, side)) for side in lines]).reshape(lengths.shape)
    fits = (lengths <= max_words) & (letters <= MAX_TRAINING_LETTERS * max(1, max_words / 80))
    rows = np.flatnonzero((fits & (lengths > 0)).all(0))
    if len(rows) < 2:
        raise InputError(f"{source}: fewer than two pairs of 1 to {max_words} words; give more")
    if len(rows) < len(pairs):
        log.info(f"{source}: left out {len(pairs) - len(rows):,} empty or overlong pairs")
    return pairs.take(rows)
