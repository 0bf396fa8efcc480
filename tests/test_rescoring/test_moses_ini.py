from pathlib import Path

import pytest

import wikirescore as wr
from tests.helpers import table_of, write
from tests.simulated_lists import write_list

FULL = """# made by hand\r
[feature]\r
PhraseDictionaryMemory name=TM0 num-features=4 tuneable-components=1,0,1,1 path=/a/b\r
KENLM name=LM0\r
\r
[weight]\r
UnknownWordPenalty0= 1\r
LM0= 0.5 # tuned once\r
TM0= 0.2 0.9 0.3 0.4\r
\r
[distortion-limit]\r
6\r
"""
LINES = ["0 ||| a ||| LM0= -5 TM0= -1 -2 -3 ||| -1", "0 ||| b ||| LM0= -6 TM0= -1 -1 -3 ||| -2"]
OLD_LINE = "0 ||| a ||| d: 0 lm: -5 w: -1 tm: -1 -2 g: -0.5 ||| -1"
OLD = "[weight-d]\n0.3\n[weight-l]\n0.5\n[weight-t]\n0.2\n0.2\n"
OLD += "[weight-generation]\n0.3\n[weight-w]\n-1\n"


@pytest.mark.parametrize("text", [FULL, "[weight]\nLM0= 0.5\nTM0= 0.2 x 0.3 0.4"])
def test_a_value_that_moses_does_not_print_has_no_column(text):
    assert wr.rescore(table_of(LINES), write("ini", text)).scores == pytest.approx([-4.5, -4.7])


def test_a_weight_file():
    Path("run").mkdir()
    write("run/ini", "[weight-file]\n/moved/away/sparse\n[weight]\nLM0= 0.5")
    table = table_of(["0 ||| the ||| LM0= -5 WT_a~the= 1", "0 ||| that ||| LM0= -6 WT_a~that= 1"])
    with pytest.raises(wr.InputError, match="ini:2: there is no"):
        wr.rescore(table, "run/ini")
    write("run/sparse", "WT_a~that 1.0\n")
    assert wr.rescore(table, "run/ini").translations == ["that"]


def test_old_sections_are_read_and_written():
    rescored = wr.rescore(table_of([OLD_LINE]), write("ini", OLD))
    assert rescored.scores == pytest.approx([-2.25])
    exported = wr.export("list", "ini")
    assert "[weight]" not in exported.text
    assert "[weight-generation]\n0.12\n" in exported.text
    again = wr.Weights.load(write("again", exported.text)).values
    assert again == pytest.approx(
        {name: value / 2.5 for name, value in rescored.weights.values.items()}
    )
    exported.save(write("full", "[ttable-file]\n0 0 5 /a/b\n" + OLD))
    assert wr.Weights.load("full").values == again
    assert "/a/b" in Path("full").read_text()


def test_exporting_into_a_configuration_changes_only_its_weights(command):
    write("list", LINES)
    write("moses.ini", FULL)
    wr.Weights({"LM0": 4, "TM0[0]": 1, "TM0[1]": 1, "TM0[2]": -2}).save("weights.json")
    write("moses.ini", FULL.replace("0.5", "0.7"))
    assert command("export", "list", "--out", "moses.ini")[0] == 0
    expected = FULL.replace("0.2 0.9 0.3 0.4", "0.125 0.9 0.125 -0.25")
    assert Path("moses.ini").read_bytes().decode() == expected
    assert b"LM0= 0.7" in Path("moses.previous.ini").read_bytes()
    write("other.ini", FULL.replace("LM0", "LM1"))
    assert "no line for the weight of LM0" in command("export", "list", "--out", "other.ini")[2]


@pytest.mark.parametrize("scored_first", [False, True])
def test_a_decoder_gets_only_its_own_features_and_the_true_agreement(scored_first):
    write_list("dev", 1)
    nbest = "dev.nbest"
    models = ["consensus"]
    if scored_first:
        wr.write_nbest(wr.score(nbest, models), "scored")
        nbest = "scored"
        models = []
    tuning = wr.Tuning(bounds={"*.bleu": (900, 900)})
    weights = wr.tune(nbest, "dev.ref", models, tuning=tuning).weights
    exported = wr.export(nbest, weights)
    assert wr.Weights.load(write("ini", exported.text)).values.keys() == {"LM0", "TM0"}
    same = wr.rescore("dev.nbest", "ini").winners == wr.rescore(nbest, weights).winners
    assert exported.agreement == same.mean() < 1
