import gzip
import itertools

import numpy as np
import pytest

from kgnmt.graph.embeddings import read_embeddings
from kgnmt.graph.linker import NONE, EntityLinker, common_words
from kgnmt.graph.triples import read_graph
from kgnmt.text.words import split_words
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
DBR = "http://dbpedia.org/resource/"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
N_TRIPLES = [
    "# started 2016-06-16T01:23:53Z",
    f"<{DBR}Kiwi_(people)> <http://dbpedia.org/ontology/livesIn> <{DBR}New_Zealand> .",
    f"<{DBR}Kiwi> <http://dbpedia.org/ontology/family> <{DBR}Bird> .",
    f"<{DBR}Kiwi> <http://dbpedia.org/property/eats> <{DBR}Worm> .",
    f'<{DBR}Kiwi> <http://dbpedia.org/ontology/height> "0.4"^^<http://www.w3.org/2001/XMLSchema#double> .',  # noqa: E501
    f"<{DBR}AC/DC> <http://dbpedia.org/ontology/genre> <{DBR}Hard_rock> .",
    f"<{DBR}It> <http://dbpedia.org/ontology/author> <{DBR}%C3%89mile_Roux> .",
]


def facts(graph):
    return {
        (graph.names[head], graph.relations[relation], graph.names[tail])
        for head, relation, tail in graph.triples
    }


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
        ("IRIs", [f"<{DBR}" + row.replace("\t", f">\t<{DBR}") + ">" for row in TSV]),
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
    expected = {tuple(line.split("\t")) for line in lines}
    assert facts(read_graph([write("graph", lines)])) == expected


def labels_of(graph):
    return dict(zip(graph.names, graph.labels, strict=True))


@pytest.mark.parametrize("form", ["N-Triples", "TSV"])
def test_only_rdfs_and_skos_labels_name_an_entity(form):
    skos = "http://www.w3.org/2004/02/skos/core#"
    lines = [
        f"<{DBR}The_Beatles> <http://dbpedia.org/property/label> <{DBR}Parlophone> .",
        f'<{DBR}The_Beatles> <{skos}altLabel> "Fab Four"@en .',
        f'<{DBR}The_Beatles> <{skos}prefLabel> "Beatles"@en .',
    ]
    if form == "TSV":
        lines = [line.removesuffix(" .").replace("> ", ">\t") for line in lines]
    else:
        lines.append(f'<{DBR}Parlophone> <http://dbpedia.org/property/label> "Apple"@en .')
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


def test_dbpedias_escapes_in_iris_are_read():
    lines = [
        rf"<{DBR}Van__\"Mark_II\"__1> <{DBR}maker> <{DBR}A\nB\\n> .",
        rf'<{DBR}A\nB\\n> <{RDFS}label> "\"C\" \\u0041" .',
    ]
    graph = read_graph([write("graph", lines)])
    assert labels_of(graph) == {'Van "Mark II" 1': ['Van "Mark II" 1'], r"A B\n": [r'"C" \u0041']}


def test_labels_may_come_in_their_own_file():
    labels = write(
        "labels", [f'<{DBR}Bird> <{RDFS}label> "{name}"@fr .' for name in ("Oiseau", r"\u00C9")]
    )
    graph = read_graph([write("facts", N_TRIPLES), labels])
    assert graph.labels[graph.names.index("Bird")] == ["Oiseau", "É"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([*TSV, "a\tb"], "graph:6: expected a head, a relation and a tail"),
        ([*TSV, "a b c"], "graph:6: expected a head"),
        (["a\t\tc"], "graph:1: expected a head"),
        ([*N_TRIPLES, f"<{DBR}a> <{DBR}b> ."], "graph:8: not N-Triples"),
        ([f"h{n}\tt{n}\tr{n % 3}" for n in range(60)], "last column seems to hold the relations"),
        (["", "# nothing"], "graph: holds no triple"),
    ],
)
def test_bad_triples_name_their_line(content, message):
    with pytest.raises(InputError, match=message):
        read_graph([write("graph", content)])


def test_scrambling_keeps_the_counts_and_loses_the_facts():
    graph = read_graph([write("graph", [f"h{n}\tr\tt{n % 20}" for n in range(200)])])
    scrambled = graph.scrambled(seed=1)
    assert sorted(scrambled.triples[:, 2]) == sorted(graph.triples[:, 2])
    assert len(facts(scrambled) & facts(graph)) < 30


def linked_names(line, lowercase=False, common=()):
    graph = read_graph([write("graph", TSV)])
    words = split_words(Tokens.from_lines([line]), lowercase)
    entities = EntityLinker(graph, lowercase, common).link(words)
    return [graph.names[entity] for entity in entities if entity != NONE]


def test_the_graph_disambiguates_entities_that_share_a_label():
    assert linked_names("A kiwi from New Zealand.") == [
        "Kiwi (people)",
        "New Zealand",
        "New Zealand",
    ]
    assert linked_names("The kiwi is a bird.") == ["Kiwi", "Bird"]
    assert linked_names("Kiwi!") == ["Kiwi"]  # the better connected
    assert linked_names("new zealand") == []
    assert linked_names("ac / dc", lowercase=True) == ["AC/DC"] * 3


def test_common_words_are_not_entities():
    common = common_words(Tokens.from_lines(["it is in Zealand"] * 60))
    assert linked_names("It is") == ["It"]
    assert linked_names("It is", common=common) == []
    assert "Zealand" not in common


def test_embeddings_are_read_with_or_without_a_header():
    lines = ["a 1 0 0 ", "b 0.9 0.1 0", "c 0 0 1"]
    embeddings = read_embeddings(write("with-header", ["3 3", *lines]), 2, 10)
    np.testing.assert_array_equal(
        embeddings["a"], read_embeddings(write("bare", lines), 2, 10)["a"]
    )
    assert embeddings["a"] @ embeddings["b"] > 0.9 > 0 > embeddings["a"] @ embeddings["c"]
    with pytest.raises(InputError, match="short:4: expected a word and 3 numbers"):
        read_embeddings(write("short", [*lines, "d 1"]), 2, 10)


def test_quotes_inside_a_name_stay():
    rows = ['"Weird Al" Yankovic\tsang\t"The ""Hot"" Song"']
    assert read_graph([write("graph", rows)]).names == ['"Weird Al" Yankovic', 'The "Hot" Song']
