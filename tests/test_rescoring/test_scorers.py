import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from rescoring.text.normalisation import TextHandling, detokenised
from rescoring.text.tokens import Tokens
from tests.helpers import features_of, table_of, table_of_texts, write
from wikirescore import InputError, Scoring, score


def ngrams(text, n):
    words = text.split()
    return Counter(tuple(words[i : i + n]) for i in range(len(words) - n + 1))


def mean_precision(hypothesis, references, n):
    counts = ngrams(hypothesis, n)
    matches = [(counts & ngrams(reference, n)).total() for reference in references]
    return np.mean(matches) / max(1, counts.total())


def test_consensus_equals_comparing_every_pair():
    rng = random.Random(0)
    lists = []
    for size in (1, 7, 12):
        lists.append([" ".join(rng.choices("abc", k=rng.randrange(9))) for _ in range(size)])
    table = score(table_of_texts(*lists), "consensus")
    for n in range(1, 5):
        expected = []
        for hypotheses in lists:
            expected += [mean_precision(text, hypotheses, n) for text in hypotheses]
        assert table.column(f"Consensus0.{n}gram") == pytest.approx(expected)


def test_length_features():
    lines = ["0 ||| ab c ||| F= 0", "0 ||| abcdefg ||| F= 0"]
    table = score(table_of(lines, source=write("src", "xy z")), "length")
    assert table.features.matrix[:, 1:] == pytest.approx(np.array([[2, 3, 0], [1, 7, -np.log(2)]]))


def test_a_score_file_follows_the_order_of_the_lists_file():
    lines = ["1 ||| b ||| F= 0", "0 ||| a ||| F= 0"]
    table = table_of(lines, columns=write("own", "\ufeffcomet_qe\tother\r\n1\t2\r\n3\t4\r\n\r\n"))
    assert features_of(table, 0) == {
        "F": 0,
        "File0.comet-qe": 3,
        "File0.other": 4,
    }
    with pytest.raises(InputError, match="own:2: expected 1 finite"):
        table_of(lines, columns=write("own", ["1", "2,5"]))
    with pytest.raises(InputError, match="1 lines, but list has 2"):
        table_of(lines, columns=write("own", ["1"]))


def test_a_function_is_a_scorer_and_its_faults_are_named():
    table = table_of_texts(["a", "bb"])
    scored = score(table, lambda texts: [len(text) for text in texts])
    assert scored.column("Function0.score").tolist() == [1, 2]
    with pytest.raises(InputError, match="list:2: Function0.x scores it nan"):
        score(table, lambda texts: {"x": [1, np.nan]})


class Counting:
    kind = "Counting"
    fingerprint = "1"
    calls = 0

    def score(self, table):
        self.calls += 1
        return {"words": table.tokens.lengths / 3}


class SlowCounting(Counting):
    prepared_rows = 0
    interrupted_call = 3

    def expect(self, table):
        self.prepared_rows = len(table)

    def score(self, table):
        if self.calls + 1 == self.interrupted_call:
            raise KeyboardInterrupt
        return super().score(table)


def test_scores_are_cached_by_content_and_model(caplog):
    scorer = Counting()

    def calls_after(*texts, **scoring):
        table = score(table_of_texts(texts), scorer, scoring=Scoring(**scoring))
        assert table.column("Counting0.words").tolist() == [len(text.split()) / 3 for text in texts]
        return scorer.calls

    assert calls_after("a", "b c") == 1
    assert calls_after("a", "b c") == 1
    assert calls_after("a", "b c", cache=False) == 2
    (entry,) = Path(".cache").iterdir()
    write(entry, entry.read_bytes()[:-1] + b"\1")
    assert calls_after("a", "b c") == 3
    assert "damaged cache entry" in caplog.text
    assert calls_after("a b", "c") == 4
    scorer.fingerprint = "2"
    assert calls_after("a b", "c") == 5


def test_runs_can_share_a_cache(caplog):
    table = table_of_texts(["a b c"] * 500)
    with ThreadPoolExecutor(8) as pool:
        results = list(
            pool.map(lambda _: score(table, Counting()).column("Counting0.words"), range(40))
        )
    assert (np.array(results) == 1).all()
    assert not caplog.text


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
    monkeypatch.setattr("rescoring.scorers.protocol.SHARD_ROWS", 2)
    lists = [["a " * n, "b"] for n in range(1, 6)]
    table = table_of_texts(*lists)
    scorer = SlowCounting()
    with pytest.raises(KeyboardInterrupt):
        score(table, scorer)
    scorer.interrupted_call = None
    assert (score(table, scorer).column("Counting0.words") == table.tokens.lengths / 3).all()
    assert scorer.calls == 5
    assert scorer.prepared_rows == 10


def test_surface_features_worked_by_hand():
    lists = [["„Anna“ has 12, has 7.", ""], ["it&apos;s"]]
    table = score(lists, "surface", source=["Anna 有12个, 8", "x"])
    found = {name.removeprefix("Surface0."): value for name, value in features_of(table, 0).items()}
    expected = {
        "commas": 1,
        "stops": 1,
        "curly-quotes": 2,
        "repeats": 1,
        "copied": 2,
        "numbers": -2,
    }
    assert {name: value for name, value in found.items() if value} == expected
    assert table.column("Surface0.apostrophes").tolist() == [0, 0, 1]
