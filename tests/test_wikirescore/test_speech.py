"""ESPnet's and Kaldi's lists, references by utterance id, and WER's details."""

from pathlib import Path

import numpy as np
import pytest

from tests import shapes
from tests.helpers import write
from wikirescore import InputError, Matching, evaluate, read_nbest, rescore, tune

LISTS = [["A RED BOAT", "THE RED BOAT"], ["IT SINKS", "", "IT THINKS"]]
SCORES = [[-1, -2], [-1, -2, -3]]


@pytest.fixture
def kaldi():
    Path("nbest").mkdir()
    write("nbest/text", ["s-2-1 a boat", "s-2-10 a goat", "s-2-2", "s-1-1 it sinks"])
    write("nbest/ac_cost", ["s-1-1 4", "s-2-2 3", "s-2-10 1", "s-2-1 2"])
    write("nbest/lm_cost", "s-2-1 5\r\ns-2-10 9\r\ns-2-2 7\r\ns-1-1 8\r\n\r\n")


@pytest.mark.parametrize("path", ["nbest", "nbest/text"])
def test_kaldis_costs_are_joined_by_key_and_negated(kaldi, command, path):
    table = read_nbest(path)
    assert table.ids == ["s-2", "s-1"]
    assert table.tokens.lines() == ["a boat", "", "a goat", "it sinks"]
    assert table.features.matrix.tolist() == [[-2, -5], [-3, -7], [-1, -9], [-4, -8]]
    assert command("rescore", path, "--by", "ac_cost")[1] == "s-2 a goat\ns-1 it sinks\n"
    assert "is also the input" not in command("rescore", path, "--by", "*_cost")[2]


def test_a_missing_cost_or_a_repeated_key_is_refused(kaldi):
    write("nbest/ac_cost", ["s-1-1 4"])
    with pytest.raises(InputError, match="ac_cost: has no line for s-2-1"):
        read_nbest("nbest")
    with pytest.raises(InputError, match="has hypothesis 1 of u twice"):
        read_nbest(write("other", ["u-1 a", "u-1 b"]))


def test_any_keyed_file_is_a_column():
    table = read_nbest(write("a", ["u-1 x", "u-2 y"]), columns=write("b", ["u-2 7", "u-1 5"]))
    assert table.column("File0.1").tolist() == [5, 7]


@pytest.mark.parametrize(
    "references",
    [
        ["utt-1a IT SINKS", "utt-0a THE RED BOAT"],
        ["IT SINKS (utt-1a)", "", "THE RED BOAT (utt-0a)"],
        ["THE RED BOAT", "IT SINKS"],
    ],
)
def test_references_are_joined_by_id(references, command):
    folder = shapes.espnet(LISTS, SCORES)
    write("text", references)
    command("rescore", folder, "--by", "Score", "--out", "best")
    assert Path("best").read_text() == "utt-0a A RED BOAT\nutt-1a IT SINKS\n"
    (result,) = evaluate("best", "text", nbest=folder, metrics="wer")
    assert (result.score, result.oracle, result.errors.substitutions) == (20, 0, 1)
    if "utt" in references[0]:
        assert evaluate("best", "text", metrics="wer")[0].score == 20


def test_an_utterance_without_a_reference_is_refused_and_one_without_hypotheses_named(caplog):
    folder = shapes.espnet([*LISTS, ["YES"]], [*SCORES, [0]])
    with pytest.raises(InputError, match="has no line for utt-2a"):
        tune(folder, write("text", ["utt-0a A", "utt-1a B"]))
    rescore(folder, by="Score", refs=[f"utt-{n}a YES" for n in range(4)])
    assert "1 of its ids, such as utt-3a" in caplog.text


def test_the_kinds_of_error_and_the_normalisation_are_jiwers():
    jiwer = pytest.importorskip("jiwer")
    rng = np.random.default_rng(0)
    words = ["A", "a", "b,", "it's", "its", "c-d", "“b”", "?", "$5"]
    references, lines = (
        [" ".join(["x", *rng.choice(words, n)]) for n in rng.integers(9, size=200)] for _ in "rh"
    )
    steps = [jiwer.ToLowerCase(), jiwer.RemovePunctuation(), jiwer.RemoveMultipleSpaces()]
    usual = jiwer.Compose([*steps, jiwer.Strip(), jiwer.ReduceToListOfListOfWords()])
    for settings, transform in (
        ({"tokeniser": "none"}, jiwer.wer_default),
        ({"normalise": True}, usual),
    ):
        expected = jiwer.process_words(references, lines, transform, transform)
        matching = Matching(trusted=True, **settings)
        (result,) = evaluate(lines, references, metrics="wer", matching=matching)
        assert result.score == pytest.approx(100 * expected.wer)
        for kind in ("substitutions", "deletions", "insertions"):
            assert getattr(result.errors, kind) == getattr(expected, kind)


def test_a_job_without_its_best_hypotheses_is_refused():
    folder = shapes.espnet(LISTS * 2, SCORES * 2)
    (folder / "output.10/1best_recog/text").unlink()
    with pytest.raises(InputError, match="lacks the first hypothesis of utt-3a"):
        read_nbest(folder)


def test_a_decoding_that_wrote_nothing_is_refused():
    Path("decode/1best_recog").mkdir(parents=True)
    for name in ("text", "score"):
        write(f"decode/1best_recog/{name}", "")
    with pytest.raises(InputError, match="decode: has no hypotheses"):
        read_nbest("decode")
