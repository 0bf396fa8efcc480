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
    return [
        f"{n} ||| {'w ' * rng.randrange(4)}{rank} ||| "
        f"F= {rng.randrange(3)}{' s_a= 1' * (rank % 3 == 1)} ||| 0"
        for n in range(1, 60)
        for rank in range(rng.choice([0, 1, 5, 40]))
    ]


def shortlisted(lines):
    return shortlist.read_shortlist(write("list", lines), VALUES, Reading(), Reading())


def test_gives_the_whole_lists_results(lines, command):
    table, weights = (
        shortlisted(["\ufeff" + lines[0], *(f"{line}\r\n" for line in lines[1:])]),
        Weights(VALUES, frozenset(["s_a"]), reading=Reading(first_id=1)),
    )
    short, whole = rescore(table, weights), rescore("list", weights)
    assert len(table) < len(lines) / 4
    assert (short.translations, short.changes()) == (whole.translations, whole.changes())
    weights.save("weights.json")
    assert (
        command("rescore", "list", "--source", write("source", ["x"] * (table.sentence_count - 1)))[
            1
        ].split("\n")[:-1]
        == whole.translations
    )


@pytest.mark.parametrize(
    "extra", ["1 ||| back ||| F= 9 ||| 0", "70 ||| cut", "70 ||| a ||| G= 1 ||| 0"]
)
@pytest.mark.parametrize("copies", [1, 40])
def test_leaves_an_odd_list_to_the_whole_reader(lines, extra, copies):
    assert shortlisted(lines + [extra] * copies) is None
