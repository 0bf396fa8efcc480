import gzip
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import table_of_texts, write
from wikirescore import InputError, score, train_ngram

kenlm = pytest.importorskip("kenlm")


def arpa_entries(path):
    rows = [line.split("\t") for line in Path(path).read_text().splitlines() if "\t" in line]
    return {tuple(row[1].split()): 10 ** float(row[0]) for row in rows}


def textbook_kneser_ney(lines, order):
    """Chen and Goodman's recursion, with a dictionary per order."""
    sentences = [("<s>", *line.split(), "</s>") for line in lines]
    counts = {
        n: Counter(s[i : i + n] for s in sentences for i in range(len(s) - n + 1))
        for n in range(1, order + 1)
    }
    for n in range(1, order):
        preceded = Counter(gram[1:] for gram in counts[n + 1])
        counts[n] = {
            gram: count if gram[0] == "<s>" else preceded[gram] for gram, count in counts[n].items()
        }
    del counts[1]["<s>",]
    probabilities = {(): 1 / (len(counts[1]) + 1)}
    for grams in counts.values():
        t = Counter(grams.values())
        discounts = {k: k - (k + 1) * t[1] / (t[1] + 2 * t[2]) * t[k + 1] / t[k] for k in (1, 2, 3)}
        totals, spare = Counter(), Counter()
        for gram, count in grams.items():
            totals[gram[:-1]] += count
            spare[gram[:-1]] += discounts[min(count, 3)]
        for gram, count in grams.items():
            own = count - discounts[min(count, 3)]
            probabilities[gram] = (own + spare[gram[:-1]] * probabilities[gram[1:]]) / totals[
                gram[:-1]
            ]
    del probabilities[()]
    return probabilities


def test_equals_the_textbook_recursion():
    rng = np.random.default_rng(0)
    lines = [
        " ".join(f"w{n}" for n in rng.zipf(1.5, rng.integers(1, 9)) % 900) for _ in range(1500)
    ]
    train_ngram(write("text", lines), "model.arpa", order=3)
    found = arpa_entries("model.arpa")
    del found["<s>",], found["<unk>",]
    assert found == pytest.approx(textbook_kneser_ney(lines, 3), rel=1e-5)


@pytest.mark.parametrize("order", [2, 6])
def test_a_four_line_text_gives_a_model_whose_probabilities_sum_to_one(order):
    train_ngram(
        write("text", ["a b c", "a b <s> d", "b", "c a b c a"]), "model.arpa.gz", order=order
    )
    model = kenlm.Model(
        str(write("plain.arpa", gzip.decompress(Path("model.arpa.gz").read_bytes())))
    )
    for context in ("", "a", "a b", "c a b c", "d d", "x"):
        last = [
            list(model.full_scores(f"{context} {word}", eos=False))[-1][0]
            for word in ["a", "b", "c", "d", "</s>", "x"]
        ]
        assert sum(10**value for value in last) == pytest.approx(1, abs=1e-5)


def test_scores_are_kenlms_in_natural_logs_with_unknown_words_counted(toy):
    train_ngram(toy / "text", "model.arpa", order=3)
    texts = ["anna feeds the balox .", "", "qq zz the ."]
    table, model = (
        score(table_of_texts([*texts, "Anna feeds the Balox .", "</s> the"]), "model.arpa"),
        kenlm.Model("model.arpa"),
    )
    expected = [model.score(text) * math.log(10) for text in [*texts, texts[0], "qq the"]]
    assert table.column("KenLM0.word") == pytest.approx(expected)
    assert table.column("KenLM0.unknown").tolist() == [0, 0, 2, 0, 1]


def test_ngrams_over_another_factor(toy):
    train_ngram(toy / "text", "classes", factor="category", wiki=toy / "index")
    texts = ["anna feeds the balox .", "anna feeds the kulox .", "kulox kulox anna feeds ."]
    seen, unseen, muddled = score(table_of_texts(texts), "classes").column("KenLM0.category")
    assert seen == unseen > muddled


def arpa_of_order(order):
    counts = "".join(f"ngram {n}={3 if n == 1 else 0}\n" for n in range(1, order + 1))
    sections = "".join(f"\\{n}-grams:\n\n" for n in range(2, order + 1))
    return f"\\data\\\n{counts}\n\\1-grams:\n-1\t<unk>\n-1\t<s>\n-1\t</s>\n\n{sections}\\end\\\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (arpa_of_order(1), "only unigrams"),
        (arpa_of_order(7), "MAX_ORDER=7"),
        ("just some text\n", "not an ARPA"),
        (arpa_of_order(2)[:-40], "model.arpa:6: expected a log-probability"),
    ],
    ids=range(4),
)
def test_a_model_that_kenlm_cannot_use_gets_advice(content, message):
    with pytest.raises(InputError, match=message):
        score(table_of_texts(["a"]), write("model.arpa", content))


def unigrams(*words):
    entries = "".join(f"-1\t{word}\t0\n" for word in ["<unk>", "<s>", "</s>", *words])
    return (
        f"\\data\\\nngram 1={len(words) + 3}\nngram 2=1\n\n\\1-grams:\n{entries}\n"
        f"\\2-grams:\n-0.5\t<s> {words[0]}\n\n\\end\\\n"
    )


@pytest.mark.parametrize(
    ("words", "texts"),
    [
        ("I don't know. .", ["I don't know.", "I don 't know ."]),
        ("i do n&apos;t know .", ["I don't know.", "i do n't know ."]),
        ("I DON'T KNOW", ["i don't know"]),
        ("well @-@ known .", ["well-known .", "well @-@ known ."]),
        ("well-known .", ["well-known .", "well @-@ known ."]),
    ],
)
def test_a_list_is_written_as_the_models_own_words_are(words, texts):
    write("model.arpa", unigrams(*words.split()))
    for text in texts:
        assert score(table_of_texts([text]), "model.arpa").column("KenLM0.unknown") == [0]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("=", "=\t").replace("\t<unk>", " <unk>"),
        lambda text: "A model made by a toolkit.\n\n" + text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\t", "  ").replace("\n\n", "\n"),
    ],
    ids=["irstlm", "preamble", "windows", "spaces"],
)
def test_a_loosely_laid_out_model(change):
    table = score(table_of_texts(["cat"]), write("model.arpa", change(unigrams("cat"))))
    assert table.column("KenLM0.word") == pytest.approx([-1.5 * math.log(10)])


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zst"])
def test_every_compression_that_is_written_can_be_scored(toy, ending):
    for name in ("model.arpa", f"model.arpa.{ending}"):
        train_ngram(toy / "dev.ref", name, order=2)
    table = score(toy / "test.nbest", ["model.arpa", name])
    assert (table.column("KenLM0.word") == table.column("KenLM1.word")).all()
