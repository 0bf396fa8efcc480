"""JSON, CSV, Parquet and frames, as people save them."""

import json

import numpy as np
import pyarrow as pa
import pytest

from tests import shapes
from tests.helpers import table_of, write
from wikirescore import InputError, Reading, Reranker, read_nbest, rescore, tune, write_nbest

WORDS = ["the", "red", "boat", "sinks", ",", '"no"', "café", "猫", "a;b", "it's", "7", "NA", "'"]
WEIGHTS = {"decoder total": 1, "consensus": 0.7, "word count": -0.1}


def contents(table):
    texts = table.texts(np.arange(len(table)))
    return list(table.sentence_ids()), np.diff(table.offsets).tolist(), texts, table.totals.tolist()


@pytest.mark.parametrize("seed", range(6))
def test_every_shape_gives_the_winners_of_the_moses_form(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr("rescoring.formats.readers.json_lines.LARGE_BYTES", 0)
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 7, size=8)
    lists = [[" ".join(rng.choice(WORDS, rng.integers(6))) for _ in range(n)] for n in sizes]
    scores = [(-rng.integers(1, 8, size) / 4).tolist() for size in sizes]  # unsorted, with ties
    expected = rescore(shapes.moses(lists, scores), WEIGHTS)
    for name, save in shapes.SHAPES.items():
        found = rescore(save(lists, scores), WEIGHTS)
        assert (found.translations, found.indices) == (expected.translations, expected.indices), (
            name
        )
        assert found.scores == pytest.approx(expected.scores), name
    assert rescore(lists, WEIGHTS, scores=scores).indices == expected.indices
    reranker = Reranker(weights=WEIGHTS)
    assert [r[0].index for r in reranker.rerank_batch(lists, scores)] == expected.indices
    alone = [reranker.rerank(*pair)[0].index for pair in zip(lists, scores, strict=True)]
    assert alone == expected.indices
    assert [lists[n][index] for n, index in enumerate(expected.indices)] == expected.translations


@pytest.mark.parametrize(
    "text",
    [
        'id,text,score\na,"x, y",-1.5\na,"""z"" w",-2\nb,,-3\n',
        '\ufeff ID , Hypothesis , Score \r\na, "x, y" , -1.5\r\n\r\n'
        'a ,"""z"" w",-2\r\nb, ,-3\r\n,,\r\n',
        'sep=;\r\n;;;\r\nid;text;score;\r\na;x, y;-1,5;\r\n;"""z"" w";−2;\r\nb;;-3;\r\n  \r\n',
        ',Sentence ID,hyp,logprob\n0,a,"x, y",-1.5\n1,a,"""z"" w",-2\n2,b,,-3',
        'id\ttext\tcost\na\tx, y\t1.5\na\t"z" w\t2\nb\t\t3\n',
        'id\ttext\tscore\na\t"x, y"\t-1.5\na\t"""z"" w"\t-2\nb\t\t-3\n',
        'id,text,score\ra,"x, y",-1.5\ra,"""z"" w",-2\rb,,-3\r',
        'utt,rank,text,score\na,2,"""z"" w",-2\nb,1,,-3\na,1,"x, y",-1.5\n',
    ],
)
def test_a_sheet_is_read_as_it_was_meant(text):
    assert contents(table_of(text)) == (["a", "b"], [2, 1], ["x, y", '"z" w', ""], [-1.5, -2, -3])


@pytest.mark.parametrize(
    "content, message",
    [
        ("id,text,score\na,x, y,-1\n", "list:2: 4 cells, but the header has 3"),
        ('id,text\na,b\na,"No," he said\n', "list:3: a cell starts with a quotation mark"),
        ("id,text,score\na,x,-1\n\na,y,low\n", "list:4: the score is 'low'"),
        ("seg,system_out,lp\n1,x,-1\n", "--fields text=NAME"),
        ("text,score\nx,-1\n", "--fields id=NAME, or give --per-sentence"),
        ("id,text,output\n1,x,y\n", "any of 'text', 'output' could be the text"),
        ("id,text,text\n1,x,y\n", "two columns are named 'text'"),
        ("id,source,text\n1,a,x\n1,b,y\n", "list:3: another source"),
        ("id,text\n", "holds no hypotheses"),
        (b"PK\x03\x04\x14\x00", "save the sheet as CSV UTF-8"),
        (b"PAR1\x15\x00\x15", "not a whole Parquet file"),
        ('{"candidates": ["a"], "scores": [1, 2]}\n', "list:1: 2 scores for 1 hypotheses"),
        ('{"candidates": ["a"]}\n{"candidates": ["a", 7]}\n', "list:2: the candidate is 7"),
        (
            '{"candidates": ["a"]}\n{"candidates": ["a"\n{"candidates": []}\n',
            "list:2: not valid JSON",
        ),
        ('[{"candidates": ["a"], "scores": [NaN]}]', "item:1: the score is nan"),
    ],
)
def test_a_wrong_shape_gets_its_own_remedy(content, message):
    with pytest.raises(InputError, match=message):
        table_of(content)


def test_fields_are_mapped_and_the_weights_remember_them(caplog):
    lines = ["seg,out,lp,LM score,gold", "7,a b c d,-1,-9,a b c e", "7,a b c e,-2,-1,"]
    fields = {"id": "seg", "candidates": "out", "score": "lp", "reference": "gold"}
    table_of(lines, reading=Reading(fields=fields))
    assert "'LM score' are not used" in caplog.text
    table = table_of(lines, reading=Reading(fields=fields | {"features": ["lm score"]}))
    assert table.names == ("Score", "LM-score")
    assert rescore("list", tune(table)).table.names == table.names
    with pytest.raises(InputError, match="has no field 'hyp'; it has 'seg'"):
        table_of(lines, reading=Reading(fields={"text": "hyp"}))


def test_columns_side_by_side_are_one_sentences_candidates():
    fields = {"text": "a,b", "score": "sa,sb"}
    table = table_of(["a,b,sa,sb", "x,y,-2,-1"], reading=Reading(fields=fields))
    assert contents(table) == ([0], [2], ["y", "x"], [-1, -2])


@pytest.mark.parametrize(
    "ids, expected",
    [([1, 2], [1, 2]), ([2, 0], [0, 1, 2]), ([907, 41], [907, 41]), (["007", "x"], ["007", "x"])],
)
def test_numbers_from_0_or_1_count_the_sentences_and_others_are_names(ids, expected):
    path = write("list.csv", ["id,text", *(f"{name},a" for name in ids)])
    assert [answer.id for answer in rescore(path, by="consensus").answers()] == expected


def test_translations_with_an_id_or_log_probabilities_are_not_sockeyes():
    for start in ('"id": "a", ', ""):
        table = table_of([f'{{{start}"translations": ["x", "y"], "scores": [-1, -2]}}'])
        assert (table.reading.format, table.totals.tolist()) == ("jsonl", [-1, -2])


def test_a_few_rising_scores_are_not_taken_for_costs():
    rescored = rescore([["a", "b"]], by="decoder rank", scores=[[0.1, 0.9]])
    assert rescored.translations == ["b"]


def test_a_list_is_written_again_with_all_that_it_had(command):
    line = {
        "id": "a7",
        "source": "s",
        "references": ["r", "q"],
        "candidates": [
            {"text": "x\ny", "score": -1, "features": {"TM": [1, 2], "w_x": 3}},
            {"text": "z", "score": -2, "features": {"TM": [4, 5]}},
        ],
    }
    table = table_of([json.dumps(line)])
    write_nbest(table, "moses")
    again = read_nbest("moses")
    assert again.all_names == table.all_names
    assert again.features.of_rows(np.arange(2)) == table.features.of_rows(np.arange(2))
    assert '"id": "a7"' in again.hypotheses.data.decode()

    command("score", "list", "--model", "length", "--out-format", "jsonl", "--out", "scored")
    again = read_nbest("scored")
    assert (again.ids, again.sources, again.references) == (["a7"], ["s"], (["r"], ["q"]))
    assert again.column("Length0.words").tolist() == [2, 1]
    assert command("rescore", "list", "--by", "Score")[1] == "x y\n"
    answer = json.loads(command("rescore", "list", "--by", "TM", "--out-format", "jsonl")[1])
    assert [answer[key] for key in ("id", "text", "index", "scores")] == ["a7", "z", 1, [3, 9]]


def test_a_data_frame_with_categories_and_an_index():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(
        {"utt_id": ["b", "a", "b"], "hyp": ["x", "y", "z"], "score": [1, 2, 3]}
    )
    frame = frame.astype({"utt_id": "category"}).set_index("utt_id")
    assert rescore(frame, by="Score").translations == ["z", "y"]
    with pytest.raises(InputError, match="the candidate is missing"):
        read_nbest(pa.table({"id": [0, 0], "text": ["x", None]}))


def test_a_large_file_keeps_dates_as_text_and_long_ids_whole(monkeypatch):
    monkeypatch.setattr("rescoring.formats.readers.json_lines.LARGE_BYTES", 0)
    for name, text in ((10**20 + 1, "a"), (7, "2020-01-02")):
        table = table_of([json.dumps({"id": name, "text": text, "score": 0})])
        assert contents(table) == ([name], [1], [text], [0])


ROWS = [{"id": name, "text": text} for name, text in ("ax", "ay", "bz", "bw")]
CHOICES = [
    [{"message": {"content": text}, "logprobs": None} for text in pair] for pair in ("xy", "zw")
]


@pytest.mark.parametrize(
    "content",
    [
        'id,candidates,scores\na,"[""x"", ""y""]","[-1, -2]"\nb,"[\'z\', \'w\']","[-1, -2e0]"\n',
        "source,text\nA,x\nB,z\nA,y\nB,w\n",
        "id,hyp,hyp_2,score1,score2\na,x,y,2,1\nb,z,w,2,1\n",
        json.dumps({"data": ROWS, "version": 2}),
        json.dumps({"columns": ["id", "text"], "data": [[*row.values()] for row in ROWS]}),
        json.dumps({key: dict(enumerate(row[key] for row in ROWS)) for key in ROWS[0]}),
        json.dumps({"a": ["x", "y"], "b": ["z", "w"]}, indent=1),
        [json.dumps({"choices": choices}) for choices in CHOICES],
    ],
)
def test_other_programs_ways_of_saving_the_same(content):
    table = table_of(content)
    assert (table.tokens.lines(), table.offsets.tolist()) == (["x", "y", "z", "w"], [0, 2, 4])


def test_rows_that_would_leave_nothing_to_choose(caplog):
    with pytest.raises(InputError, match="--fields id=none"):
        table_of("id,source,text\n1,A,x\n2,A,y\n")
    with pytest.raises(InputError, match="list:2: the candidates is not a list"):
        table_of("id,candidates\na,['x' 'y']\n")
    rescore([["a"], ["b"]], by="consensus")
    assert "nothing to choose" in caplog.text
