"""Learning from the articles, adapting to a text, and the open vocabulary."""

import itertools
from pathlib import Path

import numpy as np
import pytest

import wikirescore as wr
from lm.articles import articles_like
from lm.corpus import Corpus
from lm.model import Model
from lm.training.adaptation import extend_model
from rescoring.neural.trainer import Trainer
from tests.helpers import page, same_weights, table_of_texts, write
from tests.test_wiki.helpers import build_test_index

SMALL = wr.Architecture(embedding=16, layers=(24,))
ANIMALS = ["otter", "heron", "badger", "marten", "stoat"]
TOWNS = ["Arden", "Bexley", "Corby", "Derby", "Epsom"]


@pytest.fixture(autouse=True)
def index():
    """Animals eat, and towns grow. Each of those words is rarer than the last."""
    wr.set_threads(1)
    pages = []
    for count, animal, town in zip(range(30, 5, -5), ANIMALS, TOWNS, strict=True):
        pages.append(page(animal, f"The {animal} eats here.\n" * count + "[[Category:Animals]]"))
        pages.append(page(town, f"Old {town} grows, it's said.\n" * count + "[[Category:Towns]]"))
    return build_test_index(pages)


def log_probs(model, texts):
    table = wr.score(table_of_texts(texts), model, scoring=wr.Scoring(cache=False, device="cpu"))
    names = [name for name in table.added if not name.endswith("unknown")]
    return sum(table.column(name) for name in names)


def train_base(vocabulary=10):
    factoring = wr.Factoring(vocabulary=vocabulary)
    return wr.train_lm("index", "base", architecture=SMALL, factoring=factoring, device="cpu")


def test_a_rare_word_gets_its_categorys_probability_in_proportion_to_its_count():
    train_base()
    assert {"rare: Animals", "rare: Towns"} <= set(Model.load("base").lexicon.rules.classes["word"])
    marten, stoat, epsom = log_probs(
        "base", [f"The {w} eats here ." for w in ["marten", "stoat", "Epsom"]]
    )
    assert marten - stoat == pytest.approx(np.log(15 / 10), abs=1e-4)
    assert stoat > epsom + 1  # which is as frequent, but a town


def test_the_words_of_each_class_share_all_of_it():
    train_base()
    lexicon = Model.load("base").lexicon
    words = lexicon.training_words["word"].to_pylist()
    sums = np.bincount(lexicon.encode(words)["word"], np.exp(lexicon.rare_log_probs(words)))
    assert sums[sums > 0] == pytest.approx(1)


def test_a_new_word_starts_with_the_probability_that_it_had():
    train_base()
    base = Model.load("base")
    text = write("text", ["The stoat eats here ."] * 4)
    lexicon, arrays = extend_model(base, Corpus.read(text, wr.Factoring(), Path("ids")), 100)
    new, old = lexicon.encode(["stoat"])["word"][0], base.lexicon.encode(["stoat"])["word"][0]
    assert new == base.lexicon.size("word")
    biases = arrays["outputs.word.bias"]
    assert np.exp(biases[new] - biases[old]) == pytest.approx(10 / sum(range(10, 31, 5)), rel=1e-4)
    assert (arrays["embeddings.word.weight"][new] == arrays["embeddings.word.weight"][old]).all()


def test_adapting_to_lower_case_text_keeps_what_the_articles_taught(command):
    train_base(vocabulary=100)
    write("text", ["the otter sleeps here ."] * 40)
    assert command("train-lm", "text", "--init", "base", "--out", "lm", "--epochs", 12)[0] == 0
    sleeps, other, town, animal = log_probs(
        "lm",
        ["the otter sleeps here .", "the otter zz here .", "old corby grows", "old heron grows"],
    )
    assert sleeps > other + 1 and town > animal + 1


def test_a_large_index_is_learnt_from_by_default(command, monkeypatch):
    monkeypatch.setattr("wikirescore.inputs.training_text.MIN_PRETRAINING_CHARACTERS", 100)
    write("text", ["we sleep here ."] * 30)
    train = [
        "train-lm",
        "text",
        "--wiki",
        "index",
        "--layers",
        "24",
        "--embedding",
        "16",
        "--device",
        "cpu",
        "--out",
    ]
    assert command(*train, "lm")[0] == 0
    eats, grows = log_probs("lm", ["the heron eats here .", "the heron grows here ."])
    assert eats > grows + 1
    assert command(*train, "paper", "--factors", "word,category", "--epochs", 1)[0] == 0
    assert "heron" not in Model.load("paper").lexicon.rules.classes["word"]


def test_an_interrupted_adaptation_resumes_without_pretraining_again(monkeypatch):
    monkeypatch.setattr("rescoring.neural.trainer.CHECKPOINT_SECONDS", 0)
    write("text", ["we sleep here ."] * 30)
    options = {"wiki": "index", "pretrain": 200, "architecture": SMALL, "device": "cpu"}
    wr.train_lm("text", "whole", **options)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("lm.training.train.extend_model", lambda *_: 1 / 0)
        wr.train_lm("text", "lm", **options)

    steps, step = itertools.count(), Trainer._step
    monkeypatch.setattr(Trainer, "_step", lambda *given: (next(steps), step(*given)))
    wr.train_lm("text", "lm", **options)
    assert same_weights("whole", "lm", "cpu")
    assert next(steps) == 2 * 3  # two passes over the text's three batches


def test_articles_are_written_and_selected_like_the_text(index):
    write("text", ["the dog eats here", "it's the dog's"] * 30)
    text = Corpus.read("text", wr.Factoring(), Path("ids"))
    corpus = articles_like(text, index, 200, Path("articles"))
    assert "old corby grows it's said" in corpus.tokens.lines()
    selected = corpus.tokens.take(corpus.selected).lines()
    assert "the otter eats here" in selected and "old corby grows it's said" not in selected
    assert corpus.word_count <= 200


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--init base --layers 8", "its factors and sizes stay"),
        ("--init index", "not a wikirescore language model"),
        ("--pretrain 100", "--pretrain needs --wiki"),
    ],
)
def test_options_that_do_not_fit_get_one_message(command, options, message):
    write("text", ["a b"])
    status, _, error = command("train-lm", "text", "--out", "lm", *options.split())
    assert (status, error.count("\n")) == (2, 1) and message in error


def test_a_transcript_in_capitals_gains_as_one_in_lower_case_does():
    options = {"wiki": "index", "pretrain": 500, "architecture": SMALL, "device": "cpu"}
    for name, line in (("upper", "WE SLEEP HERE"), ("lower", "we sleep here")):
        wr.train_lm(write("text", [line] * 30), name, **options)
    assert log_probs("upper", ["THE OTTER EATS"]) == log_probs("lower", ["the otter eats"])
