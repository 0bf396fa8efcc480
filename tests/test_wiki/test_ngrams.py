"""The index as a scorer, against KenLM, brute force and hand-worked cases."""

import math
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import wikirescore as wr
from tests.helpers import page, table_of, table_of_texts, write
from tests.test_wiki.helpers import build_test_index
from wiki.ngrams import build_trie, postings
from wiki.ngrams.tokeniser import split_word

WORDS = [first + second for first in "bcdfghjk" for second in ("a", "e", "i", "o", "u", "ar")]
ARTICLES = [
    page(
        "New York", "New York is a city. It isn't small, and it's well-known. It has 8.4 million."
    ),
    page("Violin", "A violin has strings and a bow. The bow needs rosin."),
    page("Ship", "A ship has a bow and a stern. The stern has a rudder."),
]


def random_sentences(seed, count):
    rng = np.random.default_rng(seed)
    return [
        " ".join(WORDS[min(rank, len(WORDS)) - 1] for rank in rng.zipf(1.4, rng.integers(1, 9)))
        for _ in range(count)
    ]


def index_of(sentences):
    starts = range(0, len(sentences), 50)
    return build_test_index([page(f"T{n}", "\n".join(sentences[n : n + 50])) for n in starts])


def columns(table, **settings):
    table = wr.score(table, "index", scoring=wr.Scoring(cache=False, **settings))
    return {name.removeprefix("Wiki0."): table.column(name) for name in table.added}


def test_probabilities_are_those_of_a_kneser_ney_4_gram():
    kenlm = pytest.importorskip("kenlm")
    sentences = random_sentences(0, 3000)
    index_of(sentences)
    wr.train_ngram(write("text", sentences), "model.arpa", order=4)
    queries = random_sentences(1, 300)
    model = kenlm.Model("model.arpa")
    expected = np.array([model.score(query) * math.log(10) for query in queries])
    errors = (columns(table_of_texts(queries))["ngram"] - expected) / [
        len(query.split()) + 1 for query in queries
    ]
    assert abs(errors).max() < 0.1 and abs(errors.mean()) < 0.02  # what 8 bits lose


@pytest.mark.parametrize("chunk", [200, 1 << 21])
def test_counts_equal_brute_force_however_the_text_is_divided(chunk, monkeypatch):
    monkeypatch.setattr(build_trie, "CHUNK_POSITIONS", chunk)
    sentences = random_sentences(2, 1000)
    index_of(sentences)
    queries = [*random_sentences(3, 200), "", "ba zzz ba"]
    found = columns(table_of_texts(queries))

    def ngrams(sentence, n):
        words = ["<s>", *sentence.split(), "</s>"]
        return [tuple(words[i : i + n]) for i in range(len(words) - n + 1)]

    for n, name in enumerate(["bigrams", "trigrams", "fourgrams"], 2):
        counts = Counter(ngram for sentence in sentences for ngram in ngrams(sentence, n))
        expected = [
            sum(round(4 * math.log2(1 + counts[g])) for g in ngrams(query, n)) * math.log(2) / 4
            for query in queries
        ]
        assert found[name] == pytest.approx(expected, abs=1e-3)
    assert found["unknown"][-2:].tolist() == [0, 1]
    assert np.isfinite(found["ngram"]).all()


def test_words_past_the_vocabularys_limit_become_unknown(monkeypatch):
    monkeypatch.setattr("wiki.ngrams.build.MAX_WORDS", 4)
    index_of(["a a a b b c d"])
    assert columns(table_of_texts(["a b", "c d a"]))["unknown"].tolist() == [0, 2]


@pytest.mark.parametrize(
    "written",
    [
        "It isn't small, and it's well-known.",
        "IT ISN’T SMALL, AND IT’S WELL-KNOWN.",
        "it isn &apos;t small , and it &apos;s well @-@ known .",
        "it is n't small , and it 's well-known .",
        "It is@@ n't sm@@ all, and it's well-known.",
    ],
)
def test_a_text_scores_the_same_however_it_is_written(written):
    build_test_index(ARTICLES)
    expected = columns(table_of_texts(["it isn 't small , and it 's well-known ."]))
    assert expected["unknown"] == 0 and expected["fourgrams"] > 7
    assert columns(table_of_texts([written])) == expected


def test_tokens():
    assert split_word("(U.S.)", "en") == tuple("(u.s.)")
    assert split_word("$1,250.5", "en") == ("$", "0,000.0")
    assert split_word("l'eau", "fr") == (*split_word("l'", "fr"), "eau")
    assert split_word("臺灣是island", "zh") == ("台", "湾", "是", "island")


def test_a_transcript_is_scored_without_the_articles_punctuation():
    build_test_index(ARTICLES)
    line = "0 ||| it isn't small and it's well known ||| F= 0"
    spoken = columns(table_of([line]))
    # <s> it isn 't small and it 's well known </s> has eight 4-grams, each used once.
    assert spoken["fourgrams"] == pytest.approx(8 * math.log(2), abs=1e-3)
    assert columns(table_of([line], reading=wr.Reading(punctuated=True)))["ngram"] < spoken["ngram"]


def test_a_later_list_is_taken_to_be_punctuated_as_the_tuning_list_was():
    build_test_index(ARTICLES)
    write("dev", ["0 ||| a ship has a rosin . ||| F= 0", "0 ||| a ship has a bow . ||| F= 0"])
    weights = wr.tune("dev", write("ref", ["a ship has a bow ."]), "index").weights
    write("test", ["0 ||| a ship ||| F= 0"])
    written = columns(wr.read_nbest("test", reading=wr.Reading(punctuated=True)))["ngram"]
    assert wr.rescore("test", weights).table.column("Wiki0.ngram") == written
    assert columns("test")["ngram"] != written


def test_names_of_several_words_are_counted():
    build_test_index(ARTICLES)
    found = columns(table_of_texts(["new york is new york .", "york is a city ."]))
    assert found["names"].tolist() == [2, 0]


def test_neighbouring_sentences_give_context_unless_they_are_unrelated():
    build_test_index(ARTICLES)
    choices = ["it needs rosin .", "it needs rudder ."]

    def leads(context, **settings):
        found = columns(table_of_texts([context], choices), **settings)
        return {name: values[1] - values[2] for name, values in found.items()}

    violin, ship = "a violin has strings .", "a ship has a stern ."
    assert leads(violin)["articles"] > leads(ship)["articles"]
    assert leads(violin, unrelated=True) == leads(ship, unrelated=True)
    assert leads("rosin .")["document"] > 0 > leads("rudder .")["document"]


def test_postings_keep_each_words_best_articles(monkeypatch):
    monkeypatch.setattr(postings, "ARTICLES_PER_WORD", 5)
    text = np.random.default_rng(0).integers(0, 6, 18 * 30).astype(np.int32)
    built = postings.Postings.build(text, np.arange(19) * 30, np.ones(6, bool))
    for word in range(6):
        probs = (text.reshape(18, 30) == word).sum(1) / (30 + postings.LENGTH_PRIOR)
        kept = slice(built.offsets[word], built.offsets[word + 1])
        assert sorted(built.probs[kept]) == pytest.approx(sorted(probs)[-5:])
        assert built.probs[kept] == pytest.approx(probs[built.articles[kept]])


def test_an_index_of_format_1_gains_the_new_parts_without_its_dump(command):
    shutil.copytree(Path(__file__).parents[1] / "stored/format-1/index", "index")
    write("list", ["0 ||| Säule aus Stein ||| F= 0"])
    status, _, error = command("score", "list", "--model", "index")
    assert status == 2 and "build-wikicat index" in error
    before = wr.label("index", "Säulen aus Stein").sentences
    assert command("build-wikicat", "index")[0] == 0
    assert columns("list")["unknown"] == 0
    assert Path("index/categories/senses.parquet").exists()
    assert wr.label("index", "Säulen aus Stein").sentences == before


def test_a_list_in_another_language_is_warned_of(caplog):
    index = build_test_index(ARTICLES)
    wr.score(table_of_texts(*[["der Bogen ist a bow und die Geige a violin ."]] * 5), index)
    assert "seems to be in 'de'" in caplog.text


def test_a_plain_sum_leaves_the_counts_out():
    build_test_index(ARTICLES)
    weights = wr.rescore(table_of_texts(["a ship ."]), models="index", by="Wiki0").weights.values
    summed = {name for name, weight in weights.items() if weight}
    assert summed == {"Wiki0.ngram", "Wiki0.articles", "Wiki0.document"}
