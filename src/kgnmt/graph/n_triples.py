"""Graphs in N-Triples or N-Quads, as DBpedia and Wikidata publish them."""

import re
from collections.abc import Iterable, Iterator

from kgnmt.graph.facts import LABEL_RELATIONS, Fact, local_name
from rescoring.errors import InputError
from rescoring.storage.files import AnyPath

# A line of IRIs between tabs is TSV unless it ends in a full stop.
N_TRIPLE = re.compile(rb"(?:<[^\t<>]+>|_:\S+)\s*<\w+:[^\s<>]+>(?:(?!\t)|.*\.\s*$)")
# Valid in a literal, but DBpedia also writes them in IRIs, where only \uXXXX is.
SHORT_ESCAPE = re.compile(rb"\\([tbnrf\"'\\])")
CONTROL_CHARACTERS = {b"t": b"\t", b"b": b"\b", b"n": b"\n", b"r": b"\r", b"f": b"\f"}


def read_n_triples(blocks: Iterable[bytes], path: AnyPath) -> Iterator[Fact]:
    """Yield the triples in `blocks` of whole lines. Errors name the file `path`.

    Dates, numbers and abstracts are not entities, so the only literals kept are labels.
    """
    first_line = 1
    for block in blocks:
        try:
            facts = _parse_block(block)
        except SyntaxError as error:
            reason = error.msg.rpartition(": ")[2]
            line_number = first_line + (error.lineno or 1) - 1
            problem = f"not N-Triples ({reason}); fix or delete the line"
            raise InputError.at(path, line_number, problem) from error
        yield from facts
        first_line += block.count(b"\n")


def _parse_block(block: bytes) -> list[Fact]:
    """Parse a block as it is, or if that fails, with its short escapes rewritten."""
    try:
        return list(_parse_facts(block))
    except SyntaxError:
        return list(_parse_facts(SHORT_ESCAPE.sub(_to_unicode_escape, block)))


def _to_unicode_escape(escape: re.Match[bytes]) -> bytes:
    character = CONTROL_CHARACTERS.get(escape[1], escape[1])
    return rb"\u%04X" % ord(character)


def _parse_facts(block: bytes) -> Iterator[Fact]:
    from pyoxigraph import Literal, NamedNode, RdfFormat, parse

    # Lenient, because DBpedia's IRIs hold characters that the standard forbids.
    for quad in parse(block, RdfFormat.N_QUADS, lenient=True):
        head = quad.subject
        tail = quad.object
        label_relation = LABEL_RELATIONS.get(quad.predicate.value)
        tail_type: type[Literal | NamedNode] = Literal if label_relation else NamedNode
        if isinstance(head, NamedNode) and isinstance(tail, tail_type):
            relation = label_relation or local_name(quad.predicate.value)
            fact = Fact(local_name(head.value), relation, local_name(tail.value))
            if all(fact):
                yield fact
