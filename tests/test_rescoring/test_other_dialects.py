import math
import subprocess
import sys
from pkgutil import resolve_name

import numpy as np
import pytest

from rescoring.formats.detection import detect_dialect
from rescoring.formats.registry import DIALECTS, Dialect
from tests.helpers import features_of, table_of, write
from wikirescore import InputError, Reading, Weights, read_nbest, rescore, write_nbest

FAIRSEQ = [
    "2024-01-01 | INFO | loading",
    "S-10\tzehn",
    "H-10\t-1.0\tt@@ en",
    "D-10\t-1.0\tten",
    "P-10\t-1.5 -1.0 -0.5",
    "H-2\t-0.5\ttwo",
    "D-2\t-0.5\ttwo",
    "P-2\t-0.5 -0.5",
    "Generate test with beam=5: BLEU4 = 6.26",
]
TWO_EACH = Reading(per_sentence=2)
EXAMPLES = {
    "sockeye": [
        '{"score": 0.6, "scores": [[0.6], [0.9]], "sentence_id": 1, '
        '"translation": "a", "translations": ["a", "b"]}',
        '{"score": 0.1, "scores": [0.1, 0.2], "sentence_id": 2, '
        '"translation": "c", "translations": ["c", "d"]}',
    ],
    "jsonl": [
        '{"id": 0, "text": "a", "score": -0.6}',
        '{"id": 0, "text": "b", "score": -0.9}',
        '{"id": 1, "hypotheses": [{"text": "c", "score": -0.1}, {"text": "d", "score": -0.2}]}',
    ],
    "opennmt": ["a\t-0.6", "b\t-0.9", "c\t-0.1", "d\t-0.2"],
    "ctranslate2": [
        "-0.6 ||| a ||| -1 -0.2",
        "-0.9 ||| b ||| -1 -0.8",
        "-0.1 ||| c ||| 0 0",
        "-0.2 ||| d ||| 0 0",
    ],
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("dialect", EXAMPLES)
def test_each_is_recognised_and_higher_is_better(dialect, ending):
    table = table_of(ending.join([*EXAMPLES[dialect], "", "", ""]), reading=TWO_EACH)
    assert table.reading.format == dialect
    assert table.tokens.lines() == list("abcd")
    assert table.offsets.tolist() == [0, 2, 4]
    assert table.totals.tolist() == [-0.6, -0.9, -0.1, -0.2]


def test_fairseq_is_sorted_by_id_and_converted_to_natural_logs():
    table = table_of(FAIRSEQ)
    assert table.texts(table.first_choices()) == ["", "", "two", *[""] * 7, "ten"]
    assert table.totals == pytest.approx(np.log([2**-0.5, 0.5]))
    assert table.column("LogProbability") == pytest.approx([-math.log(2), -3 * math.log(2)])
    assert table_of(FAIRSEQ, reading=Reading(format="fairseq-ln")).totals.tolist() == [-0.5, -1]


def test_sockeyes_empty_output_never_wins_but_keeps_its_line():
    lines = [
        '{"score": -Infinity, "sentence_id": 1, "translation": ""}',
        '{"score": 1, "scores": [[1], [Infinity]], "sentence_id": 2, '
        '"translation": "a", "translations": ["a", ""]}',
    ]
    for sign in (1, -1):
        assert rescore(table_of(lines), Weights({"Score": sign})).translations == ["", "a"]
    with pytest.raises(InputError, match="list:1: .*not a finite"):
        table_of(['{"score": NaN, "translation": "a"}'])


def test_plain_text_needs_a_group_size_that_fits():
    table = table_of(["a", "", "c ||| x", "d"], reading=Reading(per_sentence=2, format="plain"))
    assert table.tokens.lines() == ["a", "", "c ||| x", "d"]
    assert table.names == ()
    assert table.totals is None
    with pytest.raises(InputError, match="--per-sentence"):
        table_of(["a", "b"])
    with pytest.raises(InputError, match="3 lines do not make groups of 2"):
        table_of(["a", "b", "c"], reading=TWO_EACH)


def test_unknown_fields_are_written_back():
    table = table_of(
        ['{"id": 0, "text": "a", "score": -1, "features": {"TM": [1, 2]}, "note": "é ||| x"}']
    )
    write_nbest(table, "again")
    again = read_nbest("again")
    assert features_of(again, 0) == {"Score": -1, "TM[0]": 1, "TM[1]": 2}
    assert again.hypotheses.data.decode().endswith('{"note": "é \\u007c\\u007c\\u007c x"}\n')


def test_ids_from_one_are_settled_by_the_source_or_a_flag(caplog):
    lines = ["1 ||| a ||| F= 0", "2 ||| b ||| F= 0", "2 ||| c ||| F= -1"]
    weights = Weights({"F": 1})

    def output(**options):
        return rescore(table_of(lines, **options), weights).translations

    assert output(source=write("two", ["x", "y", ""])) == ["a", "b"]
    assert output(reading=Reading(first_id=1)) == ["a", "b"]
    assert not caplog.text
    assert output(source=write("three", ["w", "x", "y"])) == ["", "a", "b"]
    assert output(reading=Reading(first_id=0)) == ["", "a", "b"]
    with pytest.raises(InputError, match="give --first-id 1"):
        output()


@pytest.mark.parametrize(
    "line",
    [
        "das Haus\t{text}\t{score}",
        "{text}\t{score}\t1.0",
        "{text} ||| 0-0 1-1\t{score}",
        "das Haus\t{text}\t{score}\t1.0",
    ],
    ids=["nemo", "eole", "aligned", "source and estimate"],
)
def test_more_fields_between_tabs(line):
    rows = [("a house", -0.9), ("the house", -0.1), ("7", -0.2), ("", -0.8)]
    table = table_of(
        [line.format(text=text, score=score) for text, score in rows], reading=TWO_EACH
    )
    assert rescore(table, by="decoder total").translations == ["the house", "7"]
    assert sorted(table.tokens.lines()) == sorted(text for text, _ in rows)
    assert ("Estimate" in table.names) == line.endswith("1.0")


def test_moses_with_its_phrases_scores_in_the_text():
    text = "the |0-0,wa=0-0 ,total=-1.2, LM0= -2| house |1-1,wa=0-0 ,total=-1.5, LM0= -3|"
    table = table_of([f"0 ||| {text}  ||| LM0= -5 ||| -2.7"])
    assert table.tokens.lines() == table.texts(table.first_choices()) == ["the house"]


@pytest.mark.parametrize("third", ["0-0 1-1", "WordScores= -0.1 -0.2", "0-0 R2L= 1", ""])
def test_a_score_that_marian_scorer_put_in_the_third_field(third):
    lines = [
        f"0 ||| {t} ||| {third} Score= {s} ||| F0= -1 ||| -1" for t, s in (("a", -7), ("b", -5))
    ]
    assert table_of(lines).column("Score").tolist() == [-7, -5]
    assert rescore("list", by="Score").translations == ["b"]


@pytest.mark.parametrize(
    ("line", "totals"),
    [
        ('{"id": 0, "hypotheses": ["a", "b"], "scores": [-1, -2]}', [-1, -2]),
        ('{"translations": ["a", "b"], "scores": [1, 2]}', [-1, -2]),
    ],
)
def test_scores_beside_the_hypotheses(line, totals, caplog):
    assert table_of([line]).totals.tolist() == totals
    assert not caplog.text


def test_an_unused_number_is_named_and_a_missing_score_refused(caplog):
    table_of(['{"id": 0, "text": "a", "comet": -1.5, "note": "x"}'])
    assert "'comet' are not used" in caplog.text
    with pytest.raises(InputError, match="list:2: the score is missing"):
        table_of(
            [f'{{"id": 0, "text": "a"{end}}}' for end in (', "score": -1', "", ', "score": -2')]
        )


def test_every_dialect_has_help_and_a_reader():
    for dialect in DIALECTS.values():
        assert dialect.help
        assert callable(resolve_name(dialect.reader))


@pytest.mark.parametrize(
    ("line", "pattern", "builtin"),
    [
        ("seg7\ta house\t-0.5", r"seg\d+\t", "opennmt"),
        ('{"utterance": 7}', r'\{"utterance"', "jsonl"),
        ("7 ||| a ||| <s> ||| -1", r".*\| <s> \|", "moses"),
        ("<7> a house", r"<\d+> ", "plain"),
    ],
)
def test_a_dialect_appended_last_is_detected_before_broader_ones(
    monkeypatch, line, pattern, builtin
):
    assert detect_dialect("list", line.encode(), Reading(), None) == builtin
    monkeypatch.setitem(DIALECTS, "new", Dialect("a new dialect", "new:read", pattern))
    assert detect_dialect("list", line.encode(), Reading(), None) == "new"
    for name, lines in EXAMPLES.items():
        assert detect_dialect("list", "\n".join(lines).encode(), Reading(), None) == name


def test_the_registry_imports_nothing_slow():
    script = "import sys, rescoring.formats.registry; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "numba", "rescoring.settings"} & set(modules)
