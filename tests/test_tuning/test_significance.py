import pytest
from sacrebleu.metrics import BLEU
from sacrebleu.significance import PairedTest

from tests.helpers import write
from tests.test_tuning.simulated import simulated_list
from wikirescore import evaluate, rescore


@pytest.fixture
def systems():
    table, references = simulated_list(5, 200, signal=0.13)
    ours, baseline = (
        rescore(table, by="Good0").translations,
        rescore(table, by="Noise0").translations,
    )
    write("ours", ours)
    write("baseline", baseline)
    return table, [("baseline", baseline), ("ours", ours)], references.lines()


def test_agrees_with_sacrebleu(systems):
    _, named, references = systems
    found = evaluate("ours", "ref", baseline="baseline")[0]
    theirs = {
        kind: PairedTest(named, {"BLEU": BLEU(tokenize="none")}, [references], kind, samples)()[1][
            "BLEU"
        ][1]
        for kind, samples in (("bs", 1000), ("ar", 3000))
    }
    assert 0.01 < theirs["ar"].p_value < 0.9
    assert found.score == pytest.approx(theirs["bs"].score)
    assert (found.interval[1] - found.interval[0]) / 2 == pytest.approx(theirs["bs"].ci, rel=0.15)
    assert found.comparison.bootstrap_p == pytest.approx(theirs["bs"].p_value, abs=0.04)
    assert found.comparison.randomisation_p == pytest.approx(theirs["ar"].p_value, abs=0.04)


def test_a_system_does_not_differ_from_itself(systems):
    compared = evaluate("ours", "ref", baseline="ours")[0].comparison
    assert (compared.difference, compared.bootstrap_p, compared.randomisation_p) == (0, 1, 1)


def test_spread_over_runs_and_the_oracle(systems):
    found = evaluate(["ours", "baseline"], "ref", nbest=systems[0])[0]
    assert found.score == pytest.approx(sum(found.runs) / 2)
    assert found.deviation == pytest.approx(abs(found.runs[0] - found.runs[1]) / 2**0.5)
    assert found.oracle > max(*found.runs, found.comparison.baseline) + 5
