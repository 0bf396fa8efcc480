"""A knowledge graph, read from TSV or N-Triples."""

import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.files import AnyPath, read_utf8_blocks
from rescoring.text import plain
from rescoring.tokens import Numbering

LABEL_RELATIONS = {"label", "rdfs:label", "preflabel", "altlabel"}
HEADERS = {("head", "relation", "tail"), ("subject", "predicate", "object")}
N_TRIPLE = re.compile(rb"(<[^\s<>]+>|_:\S+)\s*<\w+:[^\s<>]+>")
STATEMENT = re.compile(rb"^[ \t]*([^#\s].*)", re.MULTILINE)
NAMESPACE = re.compile(r"^(dbr[_:]|\w+://[^/]+/(resource/|.*[/#])?)")
QUOTED = re.compile(r'"((?:[^"]|"")*)"')
QUALIFIER = re.compile(r"(?<=\S) \([^()]*\)$")


class Fact(NamedTuple):
    head: str
    relation: str
    tail: str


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


def local_name(name: str) -> str:
    """One spelling for Kiwi_(people), dbr:Kiwi_(people) and their address."""
    short = NAMESPACE.sub("", name)
    return plain(" ".join((name if short == name else unquote(short)).replace("_", " ").split()))


def read_graph(paths: Sequence[AnyPath]) -> Graph:
    """Several files make one graph, as DBpedia keeps facts and labels apart."""
    entities, relations = Numbering(), Numbering()
    numbers = array("i")
    given: dict[str, list[str]] = {}
    for path in paths:
        for head, relation, tail in _facts(path):
            if relation.lower() in LABEL_RELATIONS:
                given.setdefault(head, []).append(tail)
            else:
                numbers.extend((entities[head], relations[relation], entities[tail]))
    if not numbers:
        raise InputError(f"{paths[0]}: holds no triple between two entities; check the file")
    labels = [
        list(dict.fromkeys(QUALIFIER.sub("", label) for label in given.get(name, [name])))
        for name in entities
    ]
    triples = np.unique(np.array(numbers, np.int32).reshape(-1, 3), axis=0)
    return Graph(list(entities), labels, list(relations), triples)


def _facts(path: AnyPath) -> Iterator[Fact]:
    line, parse = 1, None
    for block in read_utf8_blocks(path):
        if parse is None and (first := STATEMENT.search(block)):
            parse = _n_triples if N_TRIPLE.match(first[1]) else _tab_separated
        if parse:
            yield from parse(block, path, line)
        line += block.count(b"\n")


def _tab_separated(block: bytes, path: AnyPath, first_line: int) -> Iterator[Fact]:
    for number, line in enumerate(block.decode().split("\n"), first_line):
        cells = [cell.strip() for cell in line.strip().split("\t")]
        if len(cells) < 3 and cells[0][:1] in ("", "#"):
            continue
        names = [local_name(_unquoted(cell)) for cell in cells]
        if len(names) != 3 or not all(names):
            raise InputError.at(
                path, number, "expected a head, a relation and a tail, between tabs"
            )
        if tuple(name.lower() for name in names) not in HEADERS:
            yield Fact(*names)


def _unquoted(cell: str) -> str:
    """R and spreadsheets quote whole cells. A CSV reader would spoil '"Weird Al" Yankovic'."""
    return whole[1].replace('""', '"') if (whole := QUOTED.fullmatch(cell)) else cell


def _n_triples(block: bytes, path: AnyPath, first_line: int) -> Iterator[Fact]:
    """Dates, numbers and abstracts are not entities, so the only literals kept are labels."""
    from pyoxigraph import Literal, NamedNode, RdfFormat, parse

    try:
        # Lenient, because DBpedia's addresses hold characters that the standard forbids.
        for quad in parse(block, RdfFormat.N_TRIPLES, lenient=True):
            head, relation, tail = quad.subject, local_name(quad.predicate.value), quad.object
            wanted = Literal if relation.lower() in LABEL_RELATIONS else NamedNode
            if isinstance(head, NamedNode) and isinstance(tail, wanted):
                fact = Fact(local_name(head.value), relation, local_name(tail.value))
                if all(fact):
                    yield fact
    except SyntaxError as error:
        problem = f"not N-Triples ({error.msg.rpartition(': ')[2]}); mend or delete the line"
        raise InputError.at(path, first_line + (error.lineno or 1) - 1, problem) from error
