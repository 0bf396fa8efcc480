from pathlib import Path

import numpy as np
import pytest

from lm.corpus import Corpus
from lm.factors.clusters import cluster_words
from lm.factors.learn import learn_lexicon
from lm.model import Model
from rescoring.text.tokens import Tokens
from tests.helpers import table_of_texts, write
from wikirescore import Architecture, Factoring, InputError, Training, score, train_lm


def lexicon_of(lines, factors, index=None, **factoring):
    settings = Factoring(**factoring)
    return learn_lexicon(
        Corpus.read(write("text", lines), settings, Path("ids")), factors, settings, index
    )[0]


def test_clusters_recover_planted_classes():
    rng = np.random.default_rng(0)
    lines = [" ".join(f"{kind}{rng.integers(12)}" for kind in "abcd") for _ in range(1500)]
    clusters = cluster_words(Tokens.from_lines(lines), 8)
    kinds = [
        {word[0] for word, number in clusters.items() if number == cluster}
        for cluster in set(clusters.values())
    ]
    assert len(clusters) == 48 and all(len(found) == 1 for found in kinds)


def test_a_word_gets_its_most_frequent_own_tag_and_an_unseen_one_a_guess():
    lines = [
        "we|PRP run|VB",
        "we|PRP run|VB",
        "a|DT run|NN",
        *(f"{stem}ly|RB {stem}ness|NN" for stem in ("sad", "bad", "mad", "kind", "fond")),
    ]
    lexicon = lexicon_of(lines, ["word", "pos"], vocabulary=1)
    assert lexicon.labels(["run", "a", "gladly", "gladness"])["pos"] == ["VB", "DT", "RB", "NN"]
    classes = lexicon.encode(["sadly", "sadness"])
    assert classes["word"].tolist() == [1, 1] and len(set(classes["pos"])) == 2


def test_the_papers_labelling_of_nouns(german_index):
    lines = ["Der Autor betreibt Forschung für seine Kolumne .", "Die Säule steht ."]
    lexicon = lexicon_of(lines, ["category"], german_index, language="de", categories_on="nouns")
    labels = lexicon.labels(["Der", "Autor", "Kolumne", "Säule"])["category"]
    assert labels == ["tag ART", "tag NN", "Journalismus", "Bauwesen nach Bauteil"]


def test_tagging_in_context():
    lines = ["they book a room .", "she reads the book ."]
    lexicon = lexicon_of(lines, ["word", "pos"], language="en", tag_in_context=True)
    tokens = lexicon.tokens_of(table_of_texts(lines))
    tags = np.array(lexicon.labels(tokens.words)["pos"])[tokens.ids]
    assert (tags[1][0], tags[8][0]) == ("V", "N")


def test_own_tags_in_context_must_come_with_the_list():
    lexicon = lexicon_of(["a|X b|Y", "a|Y"], ["pos"], tag_in_context=True)
    assert lexicon.labels(lexicon.tokens_of(table_of_texts(["a|Y a|X"])).words)["pos"] == ["Y", "X"]
    with pytest.raises(InputError, match=r"write word\|TAG"):
        lexicon.tokens_of(table_of_texts(["a b"]))


def test_any_inputs_and_outputs_with_clusters_for_tags(toy):
    inputs, outputs = ("word", "pos", "cluster100", "category"), ("cluster1000", "pos")
    architecture = Architecture(
        inputs=inputs, outputs=outputs, embedding=8, factor_embedding=8, layers=(16,)
    )
    factoring = Factoring(language="sw", categories_on="nouns")
    train_lm(
        toy / "text",
        "lm",
        wiki=toy / "index",
        architecture=architecture,
        factoring=factoring,
        training=Training(epochs=1),
    )
    table = score(table_of_texts(["anna feeds the balox .", "the feeds . anna balox"]), "lm")
    assert Model.load("lm").lexicon.rules.tags == "clusters"
    assert table.added == ("LSTM0.cluster1000", "LSTM0.pos", "LSTM0.unknown")
    assert (np.diff(table.features.matrix[:, 1:3], axis=0) < -3).all()
