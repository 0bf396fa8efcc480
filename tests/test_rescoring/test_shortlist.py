import random

import pytest

from rescoring.formats import shortlist
from tests.helpers import write
from wikirescore import Reading, Weights, rescore

VALUES = {"F": 1, "s_a": -1, "decoder rank": 0.7, "word count": 0.2}


@pytest.fixture
def lines(monkeypatch):
    monkeypatch.setattr(shortlist, "BLOCK_BYTES", 300)
    rng = random.Random(0)
    lines = []
    for sentence in range(1, 60):
        for rank in range(rng.choice([0, 1, 5, 40])):
            text = "w " * rng.randrange(4) + str(rank)
            features = f"F= {rng.randrange(3)}"
            if rank % 3 == 1:
                features += " s_a= 1"
            lines.append(f"{sentence} ||| {text} ||| {features} ||| 0")
    return lines


def shortlisted(lines):
    return shortlist.read_shortlist(write("list", lines), VALUES, Reading(), Reading())


def test_gives_the_whole_lists_results(lines, command):
    table = shortlisted(["\ufeff" + lines[0], *(f"{line}\r\n" for line in lines[1:])])
    assert len(table) < len(lines) / 4
    weights = Weights(VALUES, frozenset(["s_a"]), reading=Reading(first_id=1))
    short = rescore(table, weights)
    whole = rescore("list", weights)
    assert short.translations == whole.translations
    assert short.changes() == whole.changes()

    weights.save("weights.json")
    source = write("source", ["x"] * (table.sentence_count - 1))
    output = command("rescore", "list", "--source", source)[1]
    assert output.split("\n")[:-1] == whole.translations


@pytest.mark.parametrize(
    "extra", ["1 ||| back ||| F= 9 ||| 0", "70 ||| cut", "70 ||| a ||| G= 1 ||| 0"]
)
@pytest.mark.parametrize("copies", [1, 40])
def test_leaves_an_odd_list_to_the_whole_reader(lines, extra, copies):
    assert shortlisted(lines + [extra] * copies) is None
