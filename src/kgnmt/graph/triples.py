"""A knowledge graph, read from TSV or N-Triples."""

import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from kgnmt.graph.facts import ALT_LABEL, BARE_LABEL, LABEL, Fact
from kgnmt.graph.n_triples import N_TRIPLE, read_n_triples
from kgnmt.graph.tsv import read_tsv
from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.storage.files import AnyPath, read_utf8_blocks
from rescoring.text.tokens import Numbering

STATEMENT = re.compile(rb"^[ \t]*([^#\s].*)", re.MULTILINE)
QUALIFIER = re.compile(r"(?<=\S) \([^()]*\)$")
IDENTIFIER = re.compile(r"[A-Za-z:]{0,5} ?\d+|/\w/.+")  # Q42, 7 or /m/02mjmr


@dataclass(frozen=True)
class Graph:
    names: list[str]
    labels: list[list[str]]  # of each entity: how text writes it, the usual way first
    relations: list[str]
    triples: Ints  # (triples, 3): head, relation, tail

    def scrambled(self, seed: int) -> "Graph":
        """The same entities and counts with the tails shuffled: a control that knows nothing."""
        triples = self.triples.copy()
        np.random.default_rng(seed).shuffle(triples[:, 2])
        return replace(self, triples=triples)

    def questions(self) -> tuple[list[str], list[str]]:
        """Each triple as text: its head and relation, and its tail."""
        relations = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower() for name in self.relations]
        rows = self.triples.tolist()
        asked = [f"{self.labels[head][0]} ‖ {relations[relation]}" for head, relation, _ in rows]
        return asked, [self.labels[tail][0] for _, _, tail in rows]


def read_graph(paths: Sequence[AnyPath]) -> Graph:
    """Several files make one graph, as DBpedia keeps facts and labels apart."""
    entities = Numbering()
    relations = Numbering()
    numbers = array("i")
    labelling: dict[str, list[Fact]] = {LABEL: [], BARE_LABEL: [], ALT_LABEL: []}
    for fact in chain.from_iterable(map(_facts, paths)):
        head, relation, tail = fact
        if relation in labelling:
            labelling[relation].append(fact)
        else:
            numbers.extend((entities[head], relations[relation], entities[tail]))
    if _link_entities(labelling[BARE_LABEL], entities):
        for head, _, tail in labelling.pop(BARE_LABEL):
            numbers.extend((entities[head], relations["label"], entities[tail]))
    if not numbers:
        raise InputError(f"{paths[0]}: holds no triple between two entities; check the file")
    labels = _labels(entities, labelling)
    triples = np.unique(np.array(numbers, np.int32).reshape(-1, 3), axis=0)
    return Graph(list(entities), labels, list(relations), triples)


def _link_entities(facts: list[Fact], entities: Collection[str]) -> bool:
    """Whether most `label` triples are facts, such as a band's record label, and not names.

    A record label is an entity elsewhere in the graph, or the tail of several heads.
    """
    distinct = set(facts)
    head_counts = Counter(fact.tail for fact in distinct)
    links = 0
    for head, _, tail in distinct:
        is_name = IDENTIFIER.fullmatch(head) or tail.lower() in head.lower()
        links += not is_name and (tail in entities or head_counts[tail] > 1)
    return 2 * links > len(distinct)


def _labels(entities: Collection[str], labelling: dict[str, list[Fact]]) -> list[list[str]]:
    given: dict[str, list[str]] = {}
    for head, _, tail in chain.from_iterable(labelling.values()):
        given.setdefault(head, []).append(tail)
    return [
        list(dict.fromkeys(QUALIFIER.sub("", label) for label in given.get(name, [name])))
        for name in entities
    ]


def _facts(path: AnyPath) -> Iterator[Fact]:
    blocks = read_utf8_blocks(path)
    start = []
    for block in blocks:
        start.append(block)
        if first := STATEMENT.search(block):
            read = read_n_triples if N_TRIPLE.match(first[1]) else read_tsv
            return read(chain(start, blocks), path)
    return iter(())
