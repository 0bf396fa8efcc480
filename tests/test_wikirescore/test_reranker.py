"""Reranking inside a program, and as a stream."""

import json
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import write
from wikirescore import InputError, Reading, Reranker, Tuning, evaluate, read_nbest, rescore, tune

TEXTS = ["a red boat", " the red boat\n", "the red boat sinks"]


def test_a_ranking_worked_by_hand():
    reranker = Reranker("length", {"decoder total": 1, "length.words": 0.75, "LM": 2})
    ranked = reranker.rerank(TEXTS, np.array([-1, -2, -1.5]), features={"LM": [0, 1, 0]})
    assert [(r.text, r.index, r.total) for r in ranked] == [
        (TEXTS[1], 1, 2.25),
        (TEXTS[2], 2, 1.5),
        (TEXTS[0], 0, 1.25),
    ]
    assert ranked[0].features == {
        "Score": -2,
        "LM": 1,
        "Length0.words": 3,
        "Length0.characters": 10,
    }
    assert reranker.rerank([]) == []


@pytest.mark.parametrize(
    "arguments, message",
    [
        (("one text", [1]), "must be a list, not str"),
        ((TEXTS, [1]), "1 values of scores for 3 candidates"),
        ((TEXTS, [1, 2, float("nan")]), "the score is nan"),
        ((["a", None], [1, 2]), "the candidate is missing"),
        ((TEXTS,), "has no scores from the decoder"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Reranker(weights={"decoder total": 1}).rerank(*arguments)


def test_tuned_weights_choose_as_rescore_does_from_many_threads_and_write_nothing(toy, tmp_path):
    models = [toy / "lm", "consensus"]
    tune(toy / "dev.nbest", toy / "dev.ref", models).weights.save("weights.json")
    expected = rescore(toy / "test.nbest")
    table = read_nbest(toy / "test.nbest")
    before = sorted(tmp_path.rglob("*"))
    reranker = Reranker.load()

    def best(sentence):
        rows = np.arange(*table.offsets[sentence : sentence + 2])
        features = {"TM0": table.features.matrix[rows]}
        return reranker.rerank(table.texts(rows), table.totals[rows], features=features)[0]

    with ThreadPoolExecutor(4) as pool:
        winners = list(pool.map(best, range(table.sentence_count)))
    assert [winner.text for winner in winners] == expected.translations
    assert [w.total for w in winners] == pytest.approx(expected.scores[expected.winners], abs=1e-4)
    assert sorted(tmp_path.rglob("*")) == before


def test_memory_does_not_grow_with_calls():
    reranker = Reranker(["consensus", "mbr:chrf"])
    reranker.rerank(TEXTS)
    tracemalloc.start()
    sizes = []
    for part in range(2):
        for call in range(150):
            reranker.rerank([f"{text} {part} {call}" for text in TEXTS])
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 30_000


def test_a_function_can_ask_for_the_sources_and_the_groups():
    def copied(texts, sources, groups):
        assert groups == [0, 0, 1]
        return [text == source for text, source in zip(texts, sources, strict=True)]

    lists = [["a", "b"], ["c"]]
    assert rescore(lists, by="copied", models=copied, source=["b", "c"]).indices == [1, 0]
    with pytest.raises(InputError, match="needs the source text"):
        Reranker(copied).rerank_batch(lists)


def test_the_whole_chain_takes_python_lists(toy):
    table = read_nbest(toy / "dev.nbest")
    lists = np.reshape(table.tokens.lines(), (-1, 6)).tolist()
    scores = table.totals.reshape(-1, 6)
    references = (toy / "dev.ref").read_text().splitlines()
    tuned = tune(lists, references, toy / "lm", scores=scores)
    rescored = rescore(lists, tuned, scores=scores)
    for refs in (references, [references], [[line, line] for line in references]):
        (result,) = evaluate(rescored, refs)
        assert result.score == pytest.approx(tuned.figures.tuned)
        assert result.comparison.baseline == pytest.approx(tuned.figures.decoder)
    with pytest.raises(InputError, match=r"as in \[candidates\]"):
        rescore(lists[0], tuned)


def test_weights_by_hand_name_a_model_as_it_was_given(toy, command):
    start = ["rescore", toy / "test.nbest", "--model", toy / "lm", "--weight", "decoder total=1"]
    by_column = command(*start, "--weight", "LSTM0.word=0.5", "--weight", "LSTM0.category=0.5")
    assert (
        command(*start, "--weight", "lm=0.5") == command(*start, "--weight", "lstm=.5") == by_column
    )
    assert by_column[1] != command(*start)[1]
    assert "no feature is named 'ln'" in command(*start, "--weight", "ln=1")[2]


def test_a_stream_answers_each_line_before_the_next_and_outlives_bad_ones():
    words = ["rescore", "-", "--stream", "--weight", "decoder total=1", "--top", "2"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-m", "wikirescore", *words], **pipes) as process:

        def ask(line):
            process.stdin.write(line + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        good = b'{"id": "a7", "candidates": ["x", "y"], "scores": [-2, -1]}'
        answer = ask(b"\xef\xbb\xbf" + good + b"\r")
        assert (answer["id"], answer["index"], answer["scores"]) == ("a7", 1, [-2, -1])
        assert [ranked["text"] for ranked in answer["top"]] == ["y", "x"]
        for bad in (b"{", b"\xff", b"7", b"[]", b'{"text": "x"}', b'["\\ud800", 1, 2]'):
            assert "error" in ask(bad)
        assert ask(b'{"id": 9, "candidates": ["x"], "scores": []}')["id"] == 9
        assert ask(b"\n" + good) == answer
        process.stdin.close()
        assert process.wait() == 0


def test_a_stream_takes_no_other_files(command):
    assert (
        "--stream reads only"
        in command("rescore", write("a", "[]"), "--stream", "--by", "x", "--out", "b")[2]
    )
    assert not Path("b").exists()


def test_a_costly_model_sees_only_what_pruning_keeps(toy):
    seen = []

    class Costly:
        kind, fingerprint = "Costly", None

        def expect(self, table):
            pass

        def score(self, table):
            seen.append(np.diff(table.offsets).max())
            return {"noise": np.cos(np.arange(len(table)))}

    models = [Costly(), toy / "index"]
    tuned = tune(toy / "dev.nbest", toy / "dev.ref", models, tuning=Tuning(prune=2, method="risk"))
    tuned.weights.save("weights.json")
    rescored = rescore(toy / "dev.nbest", models=Costly())
    assert seen == [3, 3]  # with the decoder's own choice
    (result,) = evaluate(rescored, toy / "dev.ref")
    assert (result.score, result.comparison.baseline) == (
        tuned.figures.tuned,
        tuned.figures.decoder,
    )
    texts = np.reshape(read_nbest(toy / "dev.nbest").tokens.lines(), (-1, 6))
    for sentence, answer in enumerate(rescored.answers()):
        assert texts[sentence, answer.index] == answer.text
        assert answer.scores[answer.index] == answer.total


def test_indices_are_the_given_ones_after_a_cut_to_depth():
    reranker = Reranker(weights={"Score": -1}, reading=Reading(depth=2))
    assert [ranked.index for ranked in reranker.rerank(TEXTS, [-3, -1, -2])] == [2, 1]


def test_a_scorer_without_any_weight_is_not_even_loaded(toy):
    tuning = Tuning(bounds={"Function0": (0, 0)})
    tuned = tune(
        toy / "dev.nbest", toy / "dev.ref", lambda texts: list(map(len, texts)), tuning=tuning
    )
    assert rescore(toy / "test.nbest", tuned).table.added == ()
