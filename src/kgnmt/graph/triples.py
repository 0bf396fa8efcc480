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

STATEMENT = re.compile(rb"^[ \t]*([^#\s].*)", re.MULTILINE)  # not empty, and no comment
QUALIFIER = re.compile(r"(?<=\S) \([^()]*\)$")  # as in "Kiwi (people)"
IDENTIFIER = re.compile(r"[A-Za-z:]{0,5} ?\d+|/\w/.+")  # Q42, 7 or /m/02mjmr
CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class Graph:
    """Entities, relations, and the triples that connect them.

    Attributes:
        names: The name of each entity, by id.
        labels: For each entity, the ways that text writes it, the preferred one first.
        relations: The name of each relation, by id.
        triples: The ids of each head, relation and tail, as (triples, 3).
    """

    names: list[str]
    labels: list[list[str]]
    relations: list[str]
    triples: Ints

    def preferred_labels(self) -> list[str]:
        """Return the first label of each entity."""
        return [labels[0] for labels in self.labels]

    def scrambled(self, seed: int) -> "Graph":
        """Return a control with the same entities and counts, and the tails shuffled by `seed`."""
        triples = self.triples.copy()
        np.random.default_rng(seed).shuffle(triples[:, 2])
        return replace(self, triples=triples)

    def triples_as_text(self) -> tuple[list[str], list[str]]:
        """Return each triple's query, "head ‖ relation", and its answer, the tail's label."""
        relations = [CAMEL_CASE_BOUNDARY.sub(" ", name).lower() for name in self.relations]
        queries = []
        answers = []
        for head, relation, tail in self.triples.tolist():
            queries.append(f"{self.labels[head][0]} ‖ {relations[relation]}")
            answers.append(self.labels[tail][0])
        return queries, answers


def read_graph(paths: Sequence[AnyPath]) -> Graph:
    """Return the graph of all the distinct triples in the files `paths`.

    Several files make one graph, as DBpedia keeps facts and labels apart.
    """
    entity_ids = Numbering()
    relation_ids = Numbering()
    flat_triples = array("i")
    # By relation, in order of preference.
    label_facts: dict[str, list[Fact]] = {LABEL: [], BARE_LABEL: [], ALT_LABEL: []}
    for fact in chain.from_iterable(map(_read_facts, paths)):
        head, relation, tail = fact
        if relation in label_facts:
            label_facts[relation].append(fact)
        else:
            flat_triples.extend((entity_ids[head], relation_ids[relation], entity_ids[tail]))
    if _is_label_a_relation(label_facts[BARE_LABEL], entity_ids):
        for head, _, tail in label_facts.pop(BARE_LABEL):
            flat_triples.extend((entity_ids[head], relation_ids["label"], entity_ids[tail]))
    if not flat_triples:
        raise InputError(f"{paths[0]}: holds no triple between two entities; check the file")
    return Graph(
        names=list(entity_ids),
        labels=_entity_labels(entity_ids, label_facts),
        relations=list(relation_ids),
        triples=np.unique(np.array(flat_triples, np.int32).reshape(-1, 3), axis=0),
    )


def _is_label_a_relation(facts: list[Fact], entities: Collection[str]) -> bool:
    """Whether most `label` triples are facts, such as a band's record label, and not names.

    A record label is an entity elsewhere in the graph, or the tail of several heads.
    """
    distinct_facts = set(facts)
    heads_per_tail = Counter(fact.tail for fact in distinct_facts)
    link_count = 0
    for head, _, tail in distinct_facts:
        is_name = IDENTIFIER.fullmatch(head) or tail.lower() in head.lower()
        if not is_name and (tail in entities or heads_per_tail[tail] > 1):
            link_count += 1
    return 2 * link_count > len(distinct_facts)


def _entity_labels(
    entities: Collection[str], label_facts: dict[str, list[Fact]]
) -> list[list[str]]:
    """Each entity's distinct labels without their qualifiers. The default is its name."""
    stated_labels: dict[str, list[str]] = {}
    for head, _, tail in chain.from_iterable(label_facts.values()):
        stated_labels.setdefault(head, []).append(tail)
    entity_labels = []
    for name in entities:
        labels = [QUALIFIER.sub("", label) for label in stated_labels.get(name, [name])]
        entity_labels.append(list(dict.fromkeys(labels)))
    return entity_labels


def _read_facts(path: AnyPath) -> Iterator[Fact]:
    """Read a file as N-Triples or as TSV, whichever its first statement looks like."""
    blocks = read_utf8_blocks(path)
    consumed_blocks = []
    for block in blocks:
        consumed_blocks.append(block)
        if statement := STATEMENT.search(block):
            reader = read_n_triples if N_TRIPLE.match(statement[1]) else read_tsv
            return reader(chain(consumed_blocks, blocks), path)
    return iter(())
