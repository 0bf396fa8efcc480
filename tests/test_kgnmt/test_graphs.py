import gzip
import itertools

import numpy as np
import pytest

from kgnmt.graph.linker import NONE, Linker, common_words
from kgnmt.graph.triples import read_graph
from kgnmt.graph.vectors import read_vectors
from kgnmt.text.words import words_of
from rescoring.text.tokens import Tokens
from tests.helpers import write
from wikirescore import InputError

TSV = [
    "Kiwi (people)\tlivesIn\tNew Zealand",
    "Kiwi\tfamily\tBird",
    "Kiwi\teats\tWorm",
    "AC/DC\tgenre\tHard rock",
    "It\tauthor\tÉmile Roux",
]
R, RDFS = "http://dbpedia.org/resource/", "http://www.w3.org/2000/01/rdf-schema#"
N_TRIPLES = [
    "# started 2016-06-16T01:23:53Z",
    f"<{R}Kiwi_(people)> <http://dbpedia.org/ontology/livesIn> <{R}New_Zealand> .",
    f"<{R}Kiwi> <http://dbpedia.org/ontology/family> <{R}Bird> .",
    f"<{R}Kiwi> <http://dbpedia.org/property/eats> <{R}Worm> .",
    f'<{R}Kiwi> <http://dbpedia.org/ontology/height> "0.4"^^<http://www.w3.org/2001/XMLSchema#double> .',  # noqa: E501
    f"<{R}AC/DC> <http://dbpedia.org/ontology/genre> <{R}Hard_rock> .",
    f"<{R}It> <http://dbpedia.org/ontology/author> <{R}%C3%89mile_Roux> .",
]


def facts(graph):
    return {(graph.names[h], graph.relations[r], graph.names[t]) for h, r, t in graph.triples}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain", TSV),
        (
            "untidy",
            "\ufeffHead\tRelation\tTail\r\n\r\n" + "\t\r\n".join(TSV + TSV).replace("\t", " \t"),
        ),
        (
            "quoted",
            ['"' + row.replace("\t", '"\t"') + '"' for row in ["head\trelation\ttail", *TSV]],
        ),
        ("late header", ["# exported", "", "head\trelation\ttail", *TSV]),
        ("indented", [f"\t{row}" for row in TSV]),
        ("joined", ["head\trelation\ttail", *TSV[:2], "subject\tpredicate\tobject", *TSV[2:]]),
        ("more columns", ["\tnode1\tlabel\tnode2\tweight", *(f"0\t{row}\t1" for row in TSV)]),
        ("addresses", [f"<{R}" + row.replace("\t", f">\t<{R}") + ">" for row in TSV]),
        ("tabs.nt", [line.replace("> <", ">\t<") for line in N_TRIPLES]),
        ("dbpedia.tql", [line.replace(" .", " <http://x.org/source> .") for line in N_TRIPLES]),
        ("dbpedia.ttl", N_TRIPLES),
        ("dbpedia.nt.gz", gzip.compress("\r\n".join(N_TRIPLES).encode())),
    ],
)
def test_every_way_of_writing_a_graph_reads_alike(name, content):
    graph = read_graph([write(name, content)])
    assert facts(graph) == {tuple(line.split("\t")) for line in TSV}
    assert len(graph.triples) == len(TSV)
    assert graph.labels[graph.names.index("Kiwi (people)")] == ["Kiwi"]


@pytest.mark.parametrize(
    "header",
    ["head relation tail", "Subject Predicate Object", "?s ?p ?o", "#source_id rel target_id"],
)
def test_a_header_gives_the_order_of_the_columns(header):
    rows = [header.split(), *(line.split("\t") for line in TSV)]
    for order in itertools.permutations(range(3)):
        lines = ["\t".join(row[column] for column in order) for row in rows]
        assert facts(read_graph([write("graph", lines)])) == set(map(tuple, rows[1:]))


def test_a_triple_that_resembles_a_header_changes_no_other():
    lines = [TSV[0], "Object\ttype\tSource", *TSV[1:]]
    assert facts(read_graph([write("graph", lines)])) == {tuple(n.split("\t")) for n in lines}


def labels_of(graph):
    return dict(zip(graph.names, graph.labels, strict=True))


@pytest.mark.parametrize("form", ["N-Triples", "TSV"])
def test_only_rdfs_and_skos_labels_name_an_entity(form):
    skos = "http://www.w3.org/2004/02/skos/core#"
    lines = [
        f"<{R}The_Beatles> <http://dbpedia.org/property/label> <{R}Parlophone> .",
        f'<{R}The_Beatles> <{skos}altLabel> "Fab Four"@en .',
        f'<{R}The_Beatles> <{skos}prefLabel> "Beatles"@en .',
    ]
    if form == "TSV":
        lines = [line.removesuffix(" .").replace("> ", ">\t") for line in lines]
    else:
        lines.append(f'<{R}Parlophone> <http://dbpedia.org/property/label> "Apple"@en .')
    graph = read_graph([write("graph", lines)])
    assert facts(graph) == {("The Beatles", "label", "Parlophone")}
    assert labels_of(graph) == {
        "The Beatles": ["Beatles", "Fab Four"],
        "Parlophone": ["Parlophone"],
    }


def test_a_plain_label_column_holds_names_or_record_labels_as_most_of_it_does():
    records = ["Blur\tlabel\tEMI", "Queen\tlabel\tEMI", "Oasis\tlabel\tCreation"]
    graph = read_graph([write("graph", [*TSV, *records])])
    assert len(graph.triples) == len(TSV) + 3 and labels_of(graph)["Blur"] == ["Blur"]
    names = ["Bird\tlabel\tOiseau", "Worm\tlabel\tVer", "It\tlabel\tWorm"]
    graph = read_graph([write("graph", [*TSV, *names])])
    assert len(graph.triples) == len(TSV) and labels_of(graph)["Bird"] == ["Oiseau"]
    namesakes = ["Q1\ttwin\tQ2", "Q1\tlabel\tParis", "Q2\tlabel\tParis"]
    assert read_graph([write("graph", namesakes)]).labels == [["Paris"], ["Paris"]]


def test_dbpedias_escapes_in_addresses_are_read():
    lines = [
        rf"<{R}Van__\"Mark_II\"__1> <{R}maker> <{R}A\nB\\n> .",
        rf'<{R}A\nB\\n> <{RDFS}label> "\"C\" \\u0041" .',
    ]
    graph = read_graph([write("graph", lines)])
    assert labels_of(graph) == {'Van "Mark II" 1': ['Van "Mark II" 1'], r"A B\n": [r'"C" \u0041']}


def test_labels_may_come_in_their_own_file():
    labels = write(
        "labels", [f'<{R}Bird> <{RDFS}label> "{name}"@fr .' for name in ("Oiseau", r"\u00C9")]
    )
    graph = read_graph([write("facts", N_TRIPLES), labels])
    assert graph.labels[graph.names.index("Bird")] == ["Oiseau", "É"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([*TSV, "a\tb"], "graph:6: expected a head, a relation and a tail"),
        ([*TSV, "a b c"], "graph:6: expected a head"),
        (["a\t\tc"], "graph:1: expected a head"),
        ([*N_TRIPLES, f"<{R}a> <{R}b> ."], "graph:8: not N-Triples"),
        ([f"h{n}\tt{n}\tr{n % 3}" for n in range(60)], "last column seems to hold the relations"),
        (["", "# nothing"], "graph: holds no triple"),
    ],
)
def test_bad_triples_name_their_line(content, message):
    with pytest.raises(InputError, match=message):
        read_graph([write("graph", content)])


def test_scrambling_keeps_the_counts_and_loses_the_facts():
    graph = read_graph([write("graph", [f"h{n}\tr\tt{n % 20}" for n in range(200)])])
    other = graph.scrambled(seed=1)
    assert sorted(other.triples[:, 2]) == sorted(graph.triples[:, 2])
    assert len(facts(other) & facts(graph)) < 30


def linked(line, lowercase=False, common=()):
    graph = read_graph([write("graph", TSV)])
    found = Linker(graph, lowercase, common).link(words_of(Tokens.from_lines([line]), lowercase))
    return [graph.names[entity] for entity in found if entity != NONE]


def test_the_graph_tells_namesakes_apart():
    assert linked("A kiwi from New Zealand.") == ["Kiwi (people)", "New Zealand", "New Zealand"]
    assert linked("The kiwi is a bird.") == ["Kiwi", "Bird"]
    assert linked("Kiwi!") == ["Kiwi"]  # the better connected
    assert linked("new zealand") == []
    assert linked("ac / dc", lowercase=True) == ["AC/DC"] * 3


def test_common_words_are_not_entities():
    common = common_words(Tokens.from_lines(["it is in Zealand"] * 60))
    assert (linked("It is"), linked("It is", common=common)) == (["It"], [])
    assert "Zealand" not in common


def test_vectors_are_read_with_or_without_a_header():
    lines = ["a 1 0 0 ", "b 0.9 0.1 0", "c 0 0 1"]
    found = read_vectors(write("own", ["3 3", *lines]), 2, 10)
    np.testing.assert_array_equal(found["a"], read_vectors(write("bare", lines), 2, 10)["a"])
    assert found["a"] @ found["b"] > 0.9 > 0 > found["a"] @ found["c"]
    with pytest.raises(InputError, match="short:4: expected a word and 3 numbers"):
        read_vectors(write("short", [*lines, "d 1"]), 2, 10)


def test_quotes_inside_a_name_stay():
    rows = ['"Weird Al" Yankovic\tsang\t"The ""Hot"" Song"']
    assert read_graph([write("graph", rows)]).names == ['"Weird Al" Yankovic', 'The "Hot" Song']
