import numpy as np
import pytest

from kgnmt.graph.triples import read_graph
from kgnmt.measures.entities import TestEntities
from kgnmt.measures.quality import Judge
from kgnmt.measures.reasoning import split
from rescoring.settings import Matching
from rescoring.text.tokens import Tokens
from tests.helpers import write


def test_entities_are_split_by_where_they_occur():
    references = ["Then Anna saw New York and Oslo.", "We met Bo Li in Oslo, by the tundra."]
    training = Tokens.from_lines(["Anna lives in Oslo."])
    entities = TestEntities(references, training, ["Oslo", "New York", "Paris"], ["Tundra"])
    assert entities.totals() == [2, 1, 1, 2]
    correct = entities.correct(["Anna saw York and oslo.", "We met Bo Li in Oslon."])
    assert entities.totals(correct) == [1, 0, 1, 1]


def test_meteor_by_hand():
    """Three matches, one by its stem, in one chunk; precision 1 and recall 3/4."""
    judge = Judge("test", ["the cats sat down"], Matching())
    mean, penalty = 0.75 / (0.9 + 0.1 * 0.75), 0.5 * (1 / 3) ** 3
    assert judge.meteor(["the cat sat"]) == pytest.approx(100 * mean * (1 - penalty))


def test_held_out_triples_and_heads_stay_out_of_training():
    rng = np.random.default_rng(0)
    lines = [f"e{h}\tr{r % 5}\te{t}" for h, r, t in rng.integers(300, size=(2000, 3))]
    kept, seen, unseen = (part.triples for part in split(read_graph([write("graph", lines)]), 50))
    assert (len(seen), len(unseen)) == (50, 50)
    assert not set(map(tuple, kept)) & set(map(tuple, [*seen, *unseen]))
    assert np.isin(seen[:, 0], kept[:, [0, 2]]).all()
    assert not np.isin(unseen[:, 0], kept[:, [0, 2]]).any()
