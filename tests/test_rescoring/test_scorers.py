import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from rescoring.text.normalisation import TextHandling, detokenised
from rescoring.text.tokens import Tokens
from tests.helpers import table_of, table_of_texts, write
from wikirescore import InputError, Scoring, score


def ngrams(text, n):
    words = text.split()
    return Counter(tuple(words[i : i + n]) for i in range(len(words) - n + 1))


def test_consensus_equals_comparing_every_pair():
    rng = random.Random(0)
    lists = [
        [" ".join(rng.choices("abc", k=rng.randrange(9))) for _ in range(size)]
        for size in (1, 7, 12)
    ]
    table = score(table_of_texts(*lists), "consensus")
    for n in range(1, 5):
        expected = [
            np.mean([(ngrams(text, n) & ngrams(other, n)).total() for other in texts])
            / max(1, ngrams(text, n).total())
            for texts in lists
            for text in texts
        ]
        assert table.column(f"Consensus0.{n}gram") == pytest.approx(expected)


def test_length_features():
    table = score(
        table_of(["0 ||| ab c ||| F= 0", "0 ||| abcdefg ||| F= 0"], source=write("src", "xy z")),
        "length",
    )
    assert table.features.matrix[:, 1:] == pytest.approx(np.array([[2, 3, 0], [1, 7, -np.log(2)]]))


def test_own_columns_follow_the_files_order():
    lines = ["1 ||| b ||| F= 0", "0 ||| a ||| F= 0"]
    table = table_of(lines, columns=write("own", "\ufeffcomet_qe\tother\r\n1\t2\r\n3\t4\r\n\r\n"))
    assert table.features.of_row(0) == {"F": 0, "File0.comet-qe": 3, "File0.other": 4}
    with pytest.raises(InputError, match="own:2: expected 1 finite"):
        table_of(lines, columns=write("own", ["1", "2,5"]))
    with pytest.raises(InputError, match="1 lines, but list has 2"):
        table_of(lines, columns=write("own", ["1"]))


def test_a_function_is_a_scorer_and_its_faults_are_named():
    table = table_of_texts(["a", "bb"])
    assert score(table, lambda texts: list(map(len, texts))).column("Function0.score").tolist() == [
        1,
        2,
    ]
    with pytest.raises(InputError, match="list:2: Function0.x scores it nan"):
        score(table, lambda texts: {"x": [1, np.nan]})


class Counting:
    kind, fingerprint, calls = "Counting", "1", 0

    def score(self, table):
        self.calls += 1
        return {"words": table.tokens.lengths / 3}


def test_scores_are_cached_by_content_and_model(caplog):
    scorer = Counting()

    def calls_after(*texts, **scoring):
        found = score(table_of_texts(texts), scorer, scoring=Scoring(**scoring))
        assert found.column("Counting0.words").tolist() == [len(text.split()) / 3 for text in texts]
        return scorer.calls

    assert [
        calls_after("a", "b c"),
        calls_after("a", "b c"),
        calls_after("a", "b c", cache=False),
    ] == [1, 1, 2]
    (entry,) = Path(".cache").iterdir()
    write(entry, entry.read_bytes()[:-1] + b"\1")
    assert (calls_after("a", "b c"), "damaged cache entry" in caplog.text) == (3, True)
    assert calls_after("a b", "c") == 4
    scorer.fingerprint = "2"
    assert calls_after("a b", "c") == 5


def test_runs_can_share_a_cache(caplog):
    table = table_of_texts(["a b c"] * 500)
    with ThreadPoolExecutor(8) as pool:
        results = list(
            pool.map(lambda _: score(table, Counting()).column("Counting0.words"), range(40))
        )
    assert (np.array(results) == 1).all() and not caplog.text


@pytest.mark.parametrize(
    ("handling", "expected"),
    [
        (TextHandling(), 'Mr. Brown doesn \'t pay $ 3.50 , " sorry " .'),
        (TextHandling(lowercase=True, penn=True), 'mr. brown does n\'t pay $ 3.50 , " sorry " .'),
    ],
)
def test_raw_text_is_made_like_the_models(handling, expected):
    raw = Tokens.from_lines(['Mr. Brown doesn’t pay $3.50, "sorry".'])
    assert handling.apply(Tokens.from_lines(["cafe\u0301"]), tokenised=True).words == ["café"]
    assert handling.apply(raw, tokenised=False).lines() == [expected]


def test_detokenising_undoes_penn_marks_and_elisions():
    lines = ["he did n't -LRB- `` ever '' -rrb- .", "l' eau d' ici"]
    assert detokenised(Tokens.from_lines(lines), "en") == ['he didn\'t ("ever").', "l'eau d'ici"]


def test_a_slow_scorers_finished_shards_are_cached(monkeypatch):
    class Slow(Counting):
        expected, stops_at = 0, 3

        def expect(self, table):
            self.expected = len(table)

        def score(self, table):
            if self.calls + 1 == self.stops_at:
                raise KeyboardInterrupt
            return super().score(table)

    monkeypatch.setattr("rescoring.scorers.protocol.SHARD_ROWS", 2)
    table, scorer = table_of_texts(*(["a " * n, "b"] for n in range(1, 6))), Slow()
    with pytest.raises(KeyboardInterrupt):
        score(table, scorer)
    scorer.stops_at = None
    assert (score(table, scorer).column("Counting0.words") == table.tokens.lengths / 3).all()
    assert (scorer.calls, scorer.expected) == (5, 10)
