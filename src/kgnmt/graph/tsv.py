"""Graphs in TSV: head, relation and tail, or the order that a header gives."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice

from kgnmt.graph.facts import ALT_LABEL, BARE_LABEL, LABEL, LABEL_RELATIONS, Fact, local_name
from rescoring.errors import InputError
from rescoring.storage.files import AnyPath

# What headers call the head, the relation and the tail, the least ambiguous names first.
COLUMN_NAMES = (
    ("head", "subject", "subj", "node1", "entity1", "e1", "source", "src", "from", "h", "s"),
    ("relation", "predicate", "rel", "pred", "property", "relationship", "label", "type", "r", "p"),
    ("tail", "object", "obj", "node2", "entity2", "e2", "target", "dst", "to", "t", "o"),
)
# A header that joined files repeat in the middle must use these, so that no triple passes for one.
UNAMBIGUOUS_NAMES = {name for names in COLUMN_NAMES for name in names[:2]}
# What a column's title may have besides its name, as in #source_id.
HEADER_EXTRAS = re.compile(r"[\W_]|(?<=.)(?:id|name|entity|label|type)$")
LABEL_NAMES = {
    "label": BARE_LABEL,
    "rdfs:label": LABEL,
    "preflabel": LABEL,
    "skos:preflabel": LABEL,
    "altlabel": ALT_LABEL,
    "skos:altlabel": ALT_LABEL,
}
QUOTED = re.compile(r'"((?:[^"]|"")*)"(?:@[a-zA-Z-]+)?')
IRI = re.compile(r"<([^\s<>]+|\w+://[^<>]+)>")
SAMPLE_ROWS = 10_000
MIN_SAMPLE_ROWS = 50

TsvRow = tuple[int, list[str]]  # a line's number and its cells


def read_tsv(blocks: Iterable[bytes], path: AnyPath) -> Iterator[Fact]:
    """Yield the triples in `blocks` of whole lines. Errors name the file `path`."""
    rows = _split_rows(blocks)
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        return
    _, header = sample[0]
    order = _column_order(header)
    column_count = len(header)
    if order is None:
        _check_relation_column(sample, path)
        header = []
        order = [0, 1, 2]
        column_count = 3
    relation_name = cache(_relation_name)
    for line_number, cells in chain(sample, rows):
        if cells == header:
            continue
        # Testing the first cell here saves a call for nearly every row.
        if cells[0].lower() in UNAMBIGUOUS_NAMES and (new_order := _later_header_order(cells)):
            order = new_order
            column_count = len(cells)
            continue
        while not header and len(cells) > column_count and not cells[0]:  # indented
            del cells[0]
        if max(order) < len(cells) <= column_count:
            head = local_name(cells[order[0]])
            relation = relation_name(cells[order[1]])
            tail = local_name(cells[order[2]])
            if head and relation and tail:
                yield Fact(head, relation, tail)
                continue
        problem = "expected a head, a relation and a tail, between tabs"
        raise InputError.at(path, line_number, problem)


def _split_rows(blocks: Iterable[bytes]) -> Iterator[TsvRow]:
    """Yield every line but the empty ones and the comments."""
    lines = chain.from_iterable(block.decode().removesuffix("\n").split("\n") for block in blocks)
    for line_number, line in enumerate(lines, 1):
        cells = [cell.strip() for cell in line.rstrip().split("\t")]
        if len(cells) < 3 and line.lstrip()[:1] in ("", "#"):
            continue
        if '"' in line or "<" in line:
            cells = list(map(_unquote, cells))
        yield line_number, cells


def _unquote(cell: str) -> str:
    """R and spreadsheets quote whole cells. A CSV reader would spoil '"Weird Al" Yankovic'."""
    if quoted := QUOTED.fullmatch(cell):
        return quoted[1].replace('""', '"')
    if iri := IRI.fullmatch(cell):
        return iri[1]
    return cell


def _column_order(cells: list[str]) -> list[int] | None:
    """Where a header puts the head, the relation and the tail; None if it is no header."""
    titles = [HEADER_EXTRAS.sub("", cell.lower()) for cell in cells]
    order = []
    for names in COLUMN_NAMES:
        columns = [titles.index(name) for name in names if name in titles]
        if not columns:
            return None
        order.append(columns[0])
    return order


def _later_header_order(cells: list[str]) -> list[int] | None:
    """The same for a row after the first, which is a header only if all its names are clear."""
    if all(cell.lower() in UNAMBIGUOUS_NAMES for cell in cells):
        return _column_order(cells)
    return None


def _check_relation_column(sample: list[TsvRow], path: AnyPath) -> None:
    """A graph has few relations and many entities, which shows a relation in the last column."""
    triples = [cells for _, cells in sample if len(cells) == 3]
    distinct_middle = len({cells[1] for cells in triples})
    distinct_last = len({cells[2] for cells in triples})
    middle_holds_entities = distinct_middle > max(5 * distinct_last, len(triples) / 5)
    if len(triples) >= MIN_SAMPLE_ROWS and middle_holds_entities:
        raise InputError(
            f"{path}: its last column seems to hold the relations; name the columns in a first "
            "line, with head, relation and tail"
        )


def _relation_name(cell: str) -> str:
    return LABEL_RELATIONS.get(cell) or LABEL_NAMES.get(cell.lower()) or local_name(cell)
