from pathlib import Path

import pytest

from tests.helpers import table_of, write
from wikirescore import InputError, Weights, rescore

LIST = ["0 ||| a ||| LM0= -1 TM0= 1 2 ||| 0", "0 ||| b ||| LM0= -2 TM0= 5 1 w_b= 1 ||| -1"]
INI = "# tuned\n[feature]\nKENLM\n\n[weight]\nUnknownWordPenalty0= 1\nLM0= 0.5\nTM0= 0.25 2\n"


@pytest.mark.parametrize(
    "text",
    [
        INI,
        "\ufeff" + INI.replace("\n", " \r\n"),
        INI.replace("[weight]", "[Weight]").replace("= ", " =\t"),
    ],
)
def test_moses_ini(text):
    assert rescore(table_of(LIST), write("moses.ini", text)).scores.tolist() == [3.75, 2.25]


def test_cdec_and_old_moses_weights():
    assert Weights.load(write("w", "# c\nLm 0.5\nWp=-1\nOther\t2\n")).values == {
        "Lm": 0.5,
        "Wp": -1,
        "Other": 2,
    }
    old = "[weight-l]\n0.5\n[weight-t]\n1\n2\n"
    assert Weights.load(write("w", old)).values == {"lm": 0.5, "tm[0]": 1, "tm[1]": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (INI + "LM0= 1\n", "w:9: LM0 is on line 7 too"),
        (INI.replace("0.25 2", "1"), r"1 weight\(s\) for the 2 value\(s\) of TM0"),
        (INI.replace("LM0= 0.5\n", ""), r"no weight\(s\) for the 1 value\(s\) of LM0"),
        (INI.replace("0.5", "0,5"), "w:7: the weight '0,5'"),
        ("[feature]\n", "not a weights.json"),
        ('{"weights": {"LM0": 1,\n"LM0": 2}}', "LM0 is given 2 times"),
        ('{"weights":\n{"LM0": 1,}}', "w:2: not valid JSON"),
        ('{"kind": "wikirescore weights file", "format": 3}', "format 3 is newer"),
        ('{"kind": "wikirescore weights file", "format": 1}', "damaged"),
    ],
)
def test_weights_that_do_not_fit_are_named(text, message):
    with pytest.raises(InputError, match=message):
        rescore(table_of(LIST), write("w", text))


def test_a_list_may_lack_a_sparse_feature_but_no_other():
    values = {"LM0": 1, "TM0[0]": 0, "TM0[1]": 0, "Gone": 1}
    assert rescore(table_of(LIST), Weights(values, frozenset(["Gone"]))).translations == ["a"]
    with pytest.raises(InputError, match="has no Gone"):
        rescore(table_of(LIST), Weights(values))


def test_saving_changes_nothing_and_keeps_the_previous_file():
    first = Weights({"a": 0.1 + 0.2, "s_1": -1e-300}, frozenset(["s_1"]))
    second = Weights({"a": 2.0})
    first.save("weights.json")
    second.save("weights.json")
    assert Weights.load("weights.previous.json") == first
    assert Weights.load("weights.json") == second
    assert len(list(Path().iterdir())) == 2
