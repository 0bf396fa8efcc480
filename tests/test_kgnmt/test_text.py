import random

import pytest

from kgnmt.graph.triples import read_graph
from kgnmt.settings import Recipe, Size, System
from kgnmt.text.side import UNKNOWN
from kgnmt.training.dataset import Dataset, Pairs
from kgnmt.training.prepare import prepare
from rescoring.text.tokens import Tokens
from tests.helpers import write
from wikirescore import InputError

LINES = ["L'eau de New York, c'est (très) bon!", "Jean-Paul a dit: «3,5 €».", "我爱北京。 New York"]
GRAPH = ["New York\tin\tAmerica", "Jean-Paul\tbornIn\tNew York", "Zzyzx\tin\tAmerica"]


def prepared(system, lines=LINES * 2, side="source", annotated=False):
    pairs = Pairs.from_lines(lines, lines)
    graph = read_graph([write("graph", GRAPH)])
    dataset = Dataset(pairs, pairs, graphs={side: graph}, annotated=annotated)
    return prepare(side, dataset, System.named(system), Recipe(size=Size(width=8, pieces=60)))


def encode(tokeniser, line):
    return tokeniser.encode(Tokens.from_lines([line])).ids


def units(tokeniser, line):
    unit_ids = encode(tokeniser, line) % len(tokeniser)  # without any linked entity
    return [tokeniser.spelling.units[unit_id] for unit_id in unit_ids]


@pytest.mark.parametrize("system", ["bpe", "word", "character", "hybrid", "entity", "el-kge"])
def test_decoding_undoes_encoding(system):
    rng = random.Random(0)
    noise = ["".join(rng.choices("ab1 '.-é猫🙂", k=12)) for _ in range(100)]
    lines = LINES + [" ".join(line.split()) for line in noise]
    tokeniser = prepared(system, lines * 2, "target").side
    for line in lines:
        assert tokeniser.decode(encode(tokeniser, line).tolist()) == line


def test_the_granularities():
    assert units(prepared("word").side, "New York bon Zz") == ["▁New", "▁York", "▁bon", "▁<unk>"]
    assert units(prepared("character").side, "New bon") == ["▁N", "e", "w", "▁b", "o", "n"]
    assert units(prepared("hybrid").side, "New Yo") == ["▁New", "▁Y", "o"]
    assert units(prepared("entity+multitask").side, "New York Zzyzx") == ["▁New▁York", "▁Zzyzx"]


def test_a_joint_vocabulary_covers_the_graph():
    assert UNKNOWN in encode(prepared("bpe").side, "Zzyzx")
    assert UNKNOWN not in encode(prepared("multitask").side, "Zzyzx")


def test_the_constraint_has_only_triples_whose_entities_the_text_holds():
    graph = prepared("rc").constrained
    entity_pairs = [(graph.names[head], graph.names[tail]) for head, _, tail in graph.triples]
    assert entity_pairs == [("Jean-Paul", "New York")]


def test_annotations_replace_the_linker():
    tokeniser = prepared("el-kge", ["voici NYC|dbr_New_York ."] * 2, annotated=True).side
    ids = encode(tokeniser, "NYC|dbr:New_York America x|Nowhere")
    assert (ids // len(tokeniser)).tolist() == [tokeniser.graph.names.index("New York") + 1, 0, 0]
    assert units(tokeniser, "voici NYC|New_York") == ["▁voici", "▁NYC"]


@pytest.mark.parametrize(
    "name", ["rnn+transformer", "bpe+el-kge", "multi", "source", "mono+scrambled"]
)
def test_a_system_that_cannot_exist_is_refused(name):
    with pytest.raises(InputError):
        System.named(name)
