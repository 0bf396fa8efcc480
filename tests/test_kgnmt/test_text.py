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
    pairs, graph = Pairs.of(lines, lines), read_graph([write("graph", GRAPH)])
    material = Dataset(pairs, pairs, {side: graph}, annotated=annotated)
    return prepare(side, material, System.named(system), Recipe(size=Size(width=8, pieces=60)))


def units(side, line):
    return [side.spelling.units[n % len(side)] for n in side.encode(Tokens.from_lines([line])).ids]


@pytest.mark.parametrize("system", ["bpe", "word", "character", "hybrid", "entity", "el-kge"])
def test_units_give_the_text_back(system):
    rng = random.Random(0)
    noise = ["".join(rng.choices("ab1 '.-é猫🙂", k=12)) for _ in range(100)]
    lines = LINES + [" ".join(line.split()) for line in noise]
    side = prepared(system, lines * 2, "target").side
    for line in lines:
        assert side.decode(side.encode(Tokens.from_lines([line])).ids.tolist()) == line


def test_the_granularities():
    assert units(prepared("word").side, "New York bon Zz") == ["▁New", "▁York", "▁bon", "▁<unk>"]
    assert units(prepared("character").side, "New bon") == ["▁N", "e", "w", "▁b", "o", "n"]
    assert units(prepared("hybrid").side, "New Yo") == ["▁New", "▁Y", "o"]
    assert units(prepared("entity+multitask").side, "New York Zzyzx") == ["▁New▁York", "▁Zzyzx"]


def test_joint_pieces_cover_the_graph():
    plain, joint = (prepared(system).side for system in ("bpe", "multitask"))
    assert UNKNOWN in plain.encode(Tokens.from_lines(["Zzyzx"])).ids
    assert UNKNOWN not in joint.encode(Tokens.from_lines(["Zzyzx"])).ids


def test_the_constraint_has_only_triples_whose_entities_the_text_holds():
    graph = prepared("rc").constrained
    assert [[graph.names[h], graph.names[t]] for h, _, t in graph.triples] == [
        ["Jean-Paul", "New York"]
    ]


def test_annotations_replace_the_linker():
    side = prepared("el-kge", ["voici NYC|dbr_New_York ."] * 2, annotated=True).side
    ids = side.encode(Tokens.from_lines(["NYC|dbr:New_York America x|Nowhere"])).ids
    assert (ids // len(side)).tolist() == [side.graph.names.index("New York") + 1, 0, 0]
    assert units(side, "voici NYC|New_York") == ["▁voici", "▁NYC"]


@pytest.mark.parametrize(
    "name", ["rnn+transformer", "bpe+el-kge", "multi", "source", "mono+scrambled"]
)
def test_a_system_that_cannot_exist_is_refused(name):
    with pytest.raises(InputError):
        System.named(name)
