import numpy as np
import pytest

from kgnmt.graph.triples import read_graph
from kgnmt.measures.entities import ReferenceEntities
from kgnmt.measures.link_prediction import split_graph
from kgnmt.measures.quality import QualityMetrics
from rescoring.settings import Matching
from rescoring.text.tokens import Tokens
from tests.helpers import write


def test_entities_are_split_by_where_they_occur():
    references = ["Then Anna saw New York and Oslo.", "We met Bo Li in Oslo, by the tundra."]
    training = Tokens.from_lines(["Anna lives in Oslo."])
    entities = ReferenceEntities(references, training, ["Oslo", "New York", "Paris"], ["Tundra"])
    assert entities.count_by_group() == [2, 1, 1, 2]
    is_translated = entities.are_translated(["Anna saw York and oslo.", "We met Bo Li in Oslon."])
    assert entities.count_by_group(is_translated) == [1, 0, 1, 1]


def test_meteor_by_hand():
    """Three matches, one by its stem, in one chunk; precision 1 and recall 3/4."""
    metrics = QualityMetrics("test", ["the cats sat down"], Matching())
    f_mean = 0.75 / (0.9 + 0.1 * 0.75)
    penalty = 0.5 * (1 / 3) ** 3
    assert metrics.meteor(["the cat sat"]) == pytest.approx(100 * f_mean * (1 - penalty))


def test_held_out_triples_and_heads_stay_out_of_training():
    rng = np.random.default_rng(0)
    triples = rng.integers(300, size=(2000, 3))
    lines = [f"e{head}\tr{relation % 5}\te{tail}" for head, relation, tail in triples]
    split = split_graph(read_graph([write("graph", lines)]), test_size=50)
    training, seen, unseen = (part.triples for part in split)
    assert (len(seen), len(unseen)) == (50, 50)
    assert not set(map(tuple, training)) & set(map(tuple, [*seen, *unseen]))
    assert np.isin(seen[:, 0], training[:, [0, 2]]).all()
    assert not np.isin(unseen[:, 0], training[:, [0, 2]]).any()
