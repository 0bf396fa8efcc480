"""Graphs in TSV: head, relation and tail, or the order that a header gives."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice

from kgnmt.graph.facts import ALT_LABEL, BARE_LABEL, LABEL, LABEL_RELATIONS, Fact, local_name
from rescoring.errors import InputError
from rescoring.storage.files import AnyPath

# What headers call the head, the relation and the tail, the surest names first.
COLUMN_NAMES = (
    ("head", "subject", "subj", "node1", "entity1", "e1", "source", "src", "from", "h", "s"),
    ("relation", "predicate", "rel", "pred", "property", "relationship", "label", "type", "r", "p"),
    ("tail", "object", "obj", "node2", "entity2", "e2", "target", "dst", "to", "t", "o"),
)
# A header that joined files repeat in the middle must use these, so that no triple passes for one.
SURE_NAMES = {name for names in COLUMN_NAMES for name in names[:2]}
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
ADDRESS = re.compile(r"<([^\s<>]+|\w+://[^<>]+)>")
SAMPLE_ROWS = 10_000
MIN_SAMPLE_ROWS = 50

Row = tuple[int, list[str]]  # a line's number and its cells


def read_tsv(blocks: Iterable[bytes], path: AnyPath) -> Iterator[Fact]:
    """The triples of a file, given as blocks of whole lines."""
    rows = _rows(blocks)
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        return
    header = sample[0][1]
    order = _column_order(header)
    width = len(header)
    if order is None:
        _check_order(sample, path)
        header = []
        order = [0, 1, 2]
        width = 3
    relation_of = cache(_relation)
    for number, cells in chain(sample, rows):
        if cells == header:
            continue
        if cells[0].lower() in SURE_NAMES and (later := _later_header(cells)):
            order = later
            width = len(cells)
            continue
        while not header and len(cells) > width and not cells[0]:  # indented
            del cells[0]
        if max(order) < len(cells) <= width:
            head, relation, tail = cells[order[0]], cells[order[1]], cells[order[2]]
            fact = Fact(local_name(head), relation_of(relation), local_name(tail))
            if all(fact):
                yield fact
                continue
        raise InputError.at(path, number, "expected a head, a relation and a tail, between tabs")


def _rows(blocks: Iterable[bytes]) -> Iterator[Row]:
    lines = (line for block in blocks for line in block.decode().removesuffix("\n").split("\n"))
    for number, line in enumerate(lines, 1):
        cells = [cell.strip() for cell in line.rstrip().split("\t")]
        if len(cells) < 3 and line.lstrip()[:1] in ("", "#"):
            continue
        if '"' in line or "<" in line:
            cells = list(map(_unquoted, cells))
        yield number, cells


def _unquoted(cell: str) -> str:
    """R and spreadsheets quote whole cells. A CSV reader would spoil '"Weird Al" Yankovic'."""
    if whole := QUOTED.fullmatch(cell):
        return whole[1].replace('""', '"')
    return address[1] if (address := ADDRESS.fullmatch(cell)) else cell


def _column_order(cells: list[str]) -> list[int] | None:
    """Where a header puts the head, the relation and the tail; None if it is no header."""
    titles = [HEADER_EXTRAS.sub("", cell.lower()) for cell in cells]
    order = []
    for names in COLUMN_NAMES:
        name = next((name for name in names if name in titles), None)
        if name is None:
            return None
        order.append(titles.index(name))
    return order


def _later_header(cells: list[str]) -> list[int] | None:
    return _column_order(cells) if all(cell.lower() in SURE_NAMES for cell in cells) else None


def _check_order(sample: list[Row], path: AnyPath) -> None:
    """A graph has few relations and many entities, which shows a relation in the last column."""
    triples = [cells for _, cells in sample if len(cells) == 3]
    in_middle = len({cells[1] for cells in triples})
    at_end = len({cells[2] for cells in triples})
    if len(triples) >= MIN_SAMPLE_ROWS and in_middle > max(5 * at_end, len(triples) / 5):
        raise InputError(
            f"{path}: its last column seems to hold the relations; name the columns in a first "
            "line, with head, relation and tail"
        )


def _relation(cell: str) -> str:
    return LABEL_RELATIONS.get(cell) or LABEL_NAMES.get(cell.lower()) or local_name(cell)
