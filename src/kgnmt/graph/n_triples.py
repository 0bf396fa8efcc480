"""Graphs in N-Triples or N-Quads, as DBpedia and Wikidata publish them."""

import re
from collections.abc import Iterable, Iterator

from kgnmt.graph.facts import LABEL_RELATIONS, Fact, local_name
from rescoring.errors import InputError
from rescoring.storage.files import AnyPath

# A line of addresses between tabs is TSV unless it ends in a full stop.
N_TRIPLE = re.compile(rb"(?:<[^\t<>]+>|_:\S+)\s*<\w+:[^\s<>]+>(?:(?!\t)|.*\.\s*$)")
# Valid in a literal, but DBpedia also writes them in addresses, where only \uXXXX is.
SHORT_ESCAPE = re.compile(rb"\\([tbnrf\"'\\])")
CONTROLS = {b"t": b"\t", b"b": b"\b", b"n": b"\n", b"r": b"\r", b"f": b"\f"}


def read_n_triples(blocks: Iterable[bytes], path: AnyPath) -> Iterator[Fact]:
    """Dates, numbers and abstracts are not entities, so the only literals kept are labels."""
    first_line = 1
    for block in blocks:
        try:
            try:
                facts = list(_facts(block))
            except SyntaxError:
                facts = list(_facts(SHORT_ESCAPE.sub(_long_escape, block)))
        except SyntaxError as error:
            problem = f"not N-Triples ({error.msg.rpartition(': ')[2]}); mend or delete the line"
            raise InputError.at(path, first_line + (error.lineno or 1) - 1, problem) from error
        yield from facts
        first_line += block.count(b"\n")


def _long_escape(escape: re.Match[bytes]) -> bytes:
    return rb"\u%04X" % ord(CONTROLS.get(escape[1], escape[1]))


def _facts(block: bytes) -> Iterator[Fact]:
    from pyoxigraph import Literal, NamedNode, RdfFormat, parse

    # Lenient, because DBpedia's addresses hold characters that the standard forbids.
    for quad in parse(block, RdfFormat.N_QUADS, lenient=True):
        head = quad.subject
        tail = quad.object
        label = LABEL_RELATIONS.get(quad.predicate.value)
        if isinstance(head, NamedNode) and isinstance(tail, Literal if label else NamedNode):
            relation = label or local_name(quad.predicate.value)
            fact = Fact(local_name(head.value), relation, local_name(tail.value))
            if all(fact):
                yield fact
