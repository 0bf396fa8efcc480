import gzip
import lzma
import random
from pathlib import Path

import numpy as np
import pytest

from rescoring.formats.writing import write_nbest
from rescoring.kernels.spans import parse_floats
from tests.helpers import features_of, table_of, write
from wikirescore import InputError, Reading, Weights, read_nbest, rescore

GOOD = "0 ||| a b ||| LM0= -1 TM0= 1 2 ||| -3"


def texts(table):
    return table.texts(np.arange(len(table)))


@pytest.mark.parametrize(
    ("line", "features", "total"),
    [
        (
            "0 ||| a b  ||| LM0= -14.2 TM0= -1.1 2e-05 ||| -5.3",
            {"LM0": -14.2, "TM0[0]": -1.1, "TM0[1]": 2e-5},
            -5.3,
        ),
        (
            "0||| a b  ||| d: 0 -1.2 lm: -14 d: 7 ||| -5",
            {"d[0]": 0, "d[1]": -1.2, "d[2]": 7, "lm": -14},
            -5,
        ),
        ("0 ||| a b ||| LM0= -9 ||| -2 ||| 0=0 1=1 ||| 0-0 1-1 ", {"LM0": -9}, -2),
        ("0 ||| a b ||| Lm=-6.2 Lm_OOV=1 ||| -4.9 ||| 0.3", {"Lm": -6.2, "Lm_OOV": 1}, -4.9),
        (
            "0 ||| a b ||| lm_0=-6.200 tm_pt_0=-1.100 ||| -4.900",
            {"lm_0": -6.2, "tm_pt_0": -1.1},
            -4.9,
        ),
        (
            "0 ||| a b ||| 0-0 1-1 ||| WordScores= -1 -2 -3 ||| F0= -2.4 ||| -0.6",
            {"F0": -2.4},
            -0.6,
        ),
        ("0 ||| a b ||| WordScores= -1 -2 -3 F0= -2.4 ||| -0.6", {"F0": -2.4}, -0.6),
        ("0 ||| a b ||| F0=-2.4 ||| -0.6", {"F0": -2.4}, -0.6),
    ],
)
def test_layouts(line, features, total):
    table = table_of([line])
    assert texts(table) == ["a b"]
    assert features_of(table, 0) == features
    assert table.totals[0] == total


def test_unnamed_features_keep_their_signs_and_have_no_total():
    table = table_of(["0 ||| a ||| -9 4", "0 ||| b ||| -3 5"])
    assert table.totals is None
    assert table.features.matrix.tolist() == [[-9, 4], [-3, 5]]


def test_nematus_costs_are_negated():
    table = table_of(["0 ||| a ||| 0.2 2.9", "0 ||| b ||| 0.3 1.0"])
    assert table.totals.tolist() == [-0.2, -0.3]
    assert table.column("unnamed[1]").tolist() == [-2.9, -1.0]


def test_a_list_that_only_happens_to_look_like_nematus_is_read_as_the_tuning_list_was():
    table = table_of(["0 ||| a ||| -1 4", "0 ||| b ||| -3 5"], fallback=Reading(format="unnamed"))
    assert table.column("unnamed[1]").tolist() == [4, 5]


def test_sparse_features_are_stored_sparsely_and_absent_means_zero():
    table = table_of([f"0 ||| a ||| LM0= 1 w_{n}= {n} ||| 0" for n in range(3000)])
    assert table.features.matrix.shape == (3000, 1)
    assert len(table.features.sparse.values) == 3000
    assert table.column("w_7")[6:9].tolist() == [0, 7, 0]


def test_ids_out_of_order_gaps_and_ragged_groups(caplog):
    table = table_of(
        ["3 ||| d ||| F= 0", "0 ||| a ||| F= 0", "1 |||  ||| F= 0", "0 ||| z ||| F= 1"]
    )
    assert rescore(table, Weights({"F": 1})).translations == ["z", "", "", "d"]
    assert "1 sentence(s) have no hypotheses" in caplog.text


def test_ties_go_to_the_earlier_hypothesis():
    table = table_of([f"0 ||| {text} ||| F= 0.1 0.7" for text in "abcdefghijk"])
    assert rescore(table, Weights({"F[0]": 0.3, "F[1]": 1 / 3})).translations == ["a"]


@pytest.mark.parametrize(
    ("text", "words", "output"),
    [
        ("a | b", "a | b", "a | b"),
        ("boats|NNS sink|VBP", "boats sink", "boats|NNS sink|VBP"),
        ("the red |0-1| boat |2-2|", "the red boat", "the red boat"),
        ("a ||| b", "a ||| b", "a ||| b"),
        ("a\u2028b\x0cc\rd", "a b c d", "a\u2028b\x0cc\rd"),
    ],
)
def test_bars_and_odd_spaces_in_the_text(text, words, output):
    table = table_of(["0 ||| x|X ||| F= 1 ||| 1", f"1 ||| {text} ||| F= 1 ||| 1"])
    assert table.tokens.lines()[1] == words
    assert texts(table)[1] == output


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 ||| a b", "2 of 4 fields"),
        ("0 ||| a b ||| LM0= -1 TM0= 1", "3 of 4 fields"),
        ("0 ||| a ||| LM0= nan TM0= 1 2 ||| -3", "'nan' is not a finite"),
        ("0 ||| a ||| LM0= 1 TM0= -inf 2 ||| -3", "'-inf' is not a finite"),
        ("0 ||| a ||| LM0= 1e999 TM0= 1 2 ||| -3", "'1e999' is not a finite"),
        ("0 ||| a ||| LM0= 1,5 TM0= 1 2 ||| -3", "'1,5' is not a finite"),
        ("0 ||| a ||| LM0= 1 TM0= 1 2 ||| x", "total 'x'"),
        ("0 ||| a ||| LM0= 1 TM0= 1 ||| -3", "1 values under 'TM0', where other lines have 2"),
        ("0 ||| a ||| TM0= 1 2 ||| -3", "0 values under 'LM0'"),
        ("0 ||| a ||| LM0= TM0= 1 2 ||| -3", "'LM0' has no value"),
        ("x ||| a ||| LM0= 1 TM0= 1 2 ||| -3", "sentence id 'x'"),
        ("-1 ||| a ||| LM0= 1 TM0= 1 2 ||| -3", "sentence id must be"),
        ("2000000000 ||| a ||| LM0= 1 TM0= 1 2 ||| -3", "from 0 to 10,000,000"),
        (GOOD + GOOD, "7 fields, where other lines have 4"),
        pytest.param(
            f"0 ||| {'a' * 1_000_000} ||| LM0= 1 TM0= 1 2 ||| -3", "over the limit", id="long line"
        ),
        pytest.param(
            f"0 ||| {'a ' * 10_001} ||| LM0= 1 TM0= 1 2 ||| -3", "10,000 tokens", id="long text"
        ),
    ],
)
def test_a_bad_line_is_named(line, message):
    with pytest.raises(InputError, match=f"^list:4: .*{message}"):
        len(table_of([GOOD, "", GOOD, line, GOOD]).tokens)


def test_too_many_features_are_refused():
    with pytest.raises(InputError, match="more than 2,000 dense"):
        table_of(["0 ||| a ||| " + "1 " * 2001])


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress])
def test_compressed_lists_are_read_whole_or_not_at_all(compress):
    data = compress("".join(f"{n} ||| a ||| F= {n}\n" for n in range(2000)).encode())
    assert len(table_of(data)) == 2000
    with pytest.raises(InputError, match="cut off"):
        table_of(data[:-40])


def test_a_byte_order_mark_and_stray_white_space_are_ignored():
    clean = table_of([GOOD, GOOD.replace("a b", "é")])
    saved = table_of(f"\ufeff{GOOD} \r\n\r\n\t{GOOD.replace('a b', 'é').replace(' |', '  |')}")
    assert texts(saved) == texts(clean)
    assert features_of(saved, 1) == features_of(clean, 1)


def test_lines_that_end_in_a_carriage_return_alone():
    assert texts(table_of(f"{GOOD}\r{GOOD}\r")) == ["a b", "a b"]


@pytest.mark.parametrize("bad", ["0 ||| a", "0 ||| a ||| LM0= 1 TM0= 1 ||| 0"])
def test_a_bad_line_far_into_a_list_is_named(bad):
    with pytest.raises(InputError, match="^list:140001: "):
        table_of([GOOD, ""] * 70_000 + [bad])


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named(encoding):
    with pytest.raises(InputError, match="list:1: not UTF-8"):
        table_of(GOOD.replace("a b", "é").encode(encoding))


def random_number(rng):
    value = rng.choice(
        [
            rng.uniform(-1, 1) * 10.0 ** rng.randint(-30, 30),
            rng.uniform(-300, 300),
            rng.randint(-99, 99),
            -0.0,
        ]
    )
    return rng.choice(["%r", "%g", "%.3f", "%.15g", "%.17g", "%e", "%+.4E"]) % value


def test_numbers_equal_pythons_to_the_last_bit():
    rng = random.Random(0)
    words = [random_number(rng) for _ in range(50_000)] + [
        "5.",
        ".5",
        "9007199254740993",
        "1e22",
        "1e-22",
        "4.9e-324",
    ]
    ends = np.cumsum([len(word) for word in words])
    parsed = parse_floats("".join(words).encode(), np.append(0, ends[:-1]), ends)
    assert parsed.tobytes() == np.array([float(word) for word in words]).tobytes()


def plain_parse(line):
    sentence, text, field, total = (part.strip() for part in line.split("|||")[:4])
    groups = {}
    for word in field.split():
        if word.endswith("="):
            values = groups.setdefault(word[:-1], [])
        else:
            values.append(float(word))
    features = {}
    for label, values in groups.items():
        for position, value in enumerate(values):
            name = label if len(values) == 1 else f"{label}[{position}]"
            features[name] = value
    return int(sentence), text, features, float(total)


def random_line(rng):
    text = " ".join(rng.choices(["a", "ü", "|", "日本", "x=", "7"], k=rng.randrange(6)))
    widths = {"A0": 1, "B0": 3}
    for index in rng.sample(range(50), rng.randrange(3)):
        widths[f"s_{index}"] = 1
    words = []
    for label, width in widths.items():
        words.append(f"{label}=")
        words += [random_number(rng) for _ in range(width)]
    features = " ".join(words)
    return f"{rng.randrange(40)} ||| {text} ||| {features} ||| {random_number(rng)} ||| 0-0 kept"


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_a_plain_parser_and_survives_writing(seed):
    rng = random.Random(seed)
    lines = [random_line(rng) for _ in range(rng.choice([5, 3000]))]
    as_written = Reading(order="file")
    table = table_of(lines, reading=as_written)
    sentences = np.repeat(np.arange(table.sentence_count), np.diff(table.offsets))
    features = [features_of(table, row) for row in range(len(table))]
    parsed = list(zip(sentences, texts(table), features, table.totals, strict=True))
    assert parsed == sorted(map(plain_parse, lines), key=lambda row: row[0])

    added = np.array([rng.gauss(0, 1) for _ in lines])
    write_nbest(table.with_columns({"New0.x": added}), "again.gz")
    again = read_nbest("again.gz", reading=as_written)
    assert texts(again) == texts(table)
    for row in range(len(table)):
        assert features_of(again, row) == features[row] | {"New0.x": added[row]}
    assert gzip.decompress(Path("again.gz").read_bytes()).count(b"||| 0-0 kept\n") == len(lines)


def test_merged_lists_keep_one_of_each_duplicate():
    write(
        "a",
        [
            "0 ||| x ||| F= 1 s_a= 1 ||| 5",
            "0 ||| y ||| F= 2 ||| 4",
            "1 ||| x ||| F= 1 s_a= 1 ||| 0",
        ],
    )
    write(
        "b",
        [
            "0 ||| y ||| F= 2 ||| 9",
            "0 ||| x ||| F= 1 s_b= 1 ||| 8",
            "1 ||| x ||| F= 1 s_a= 1 ||| 0",
        ],
    )
    table = read_nbest(["a", "b"])
    assert texts(table) == ["x", "y", "x", "x"]
    assert table.offsets.tolist() == [0, 3, 4]
    assert table.decoder_ranks().tolist() == [0, 0, 1, 0]
    assert table.column("s_b").tolist() == [0, 0, 1, 0]
    with pytest.raises(InputError, match="1 sentences, but a has 2"):
        read_nbest(["a", write("c", ["0 ||| x ||| F= 1 ||| 0"])])


def test_a_depth_is_kept_with_the_weights(command):
    write("list", [f"{n} ||| a b c {w} ||| F= {f}" for n in (0, 1) for f, w in enumerate("xyz")])
    write("ref", ["a b c z"] * 2)
    assert len(table_of(Path("list").read_text(), reading=Reading(depth=2))) == 4
    assert command("rescore", "list", "--by", "F", "--depth", 2)[1] == "a b c y\n" * 2
    command("tune", "list", "--ref", "ref", "--depth", "2", "--features", "F", "--fix", "F=1")
    assert command("rescore", "list")[1] == "a b c y\n" * 2
    assert command("rescore", "list", "--depth", 3)[1] == "a b c z\n" * 2


def test_a_column_that_is_not_there_is_named():
    with pytest.raises(InputError, match="list: has no feature LM1"):
        table_of(["0 ||| a ||| LM0= -1"]).column("LM1")
