import numpy as np
import pytest
from sacrebleu.metrics import BLEU
from sacrebleu.significance import PairedTest
from scipy.stats import norm

from tests.helpers import write
from tests.test_tuning.simulated import simulated_list
from tuning.significance import RESAMPLES, interval, percentile_p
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
    assert compared.p == 1


@pytest.mark.parametrize("runs", [3, 5, 7])
def test_equal_runs_do_not_differ_by_rounding(systems, runs):
    compared = evaluate(["ours"] * runs, "ref", baseline="ours")[0].comparison
    assert (compared.difference, compared.interval, compared.p) == (0, (0, 0), 1)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("others", [0, -1])
def test_p_is_under_5_per_cent_exactly_when_the_interval_excludes_zero(sign, others):
    for count in range(RESAMPLES + 1):
        differences = sign * np.where(np.arange(RESAMPLES) < count, others, 1.0)
        low, high = interval(differences)
        shown = round(percentile_p(differences), 3)
        assert (shown < 0.05) == (low > 0 or high < 0)
        assert 0 < shown <= 1 and shown != 0.05


@pytest.mark.parametrize("z", [0, 0.5, 1.7, -2.2])
def test_p_of_normal_resamples_is_the_two_sided_z_tests(z):
    differences = norm.ppf((np.arange(RESAMPLES) + 0.5) / RESAMPLES, loc=z)
    assert percentile_p(differences) == pytest.approx(2 * norm.sf(abs(z)), abs=0.002)


def test_with_several_runs_p_is_of_their_mean_as_the_interval_is(systems):
    """The median run is the baseline itself, but the mean is far better."""
    compared = evaluate(["baseline", "baseline", "ref"], "ref", baseline="baseline")[0].comparison
    assert compared.interval[0] > 0
    assert (compared.p, compared.bootstrap_p) == (0.001, 1)


@pytest.mark.parametrize(
    ("mended", "spoilt", "difference", "direction", "verdict"),
    [
        (40, 0, "-20.00", "better", "significant"),
        (0, 40, "+20.00", "worse", "significant"),
        (30, 18, "-5.00", "better", "not significant"),
    ],
)
def test_evaluate_gives_one_verdict_in_words(
    command, mended, spoilt, difference, direction, verdict
):
    right, wrong = "we saw the big number", "we saw the big lumber"
    write("ref", [right] * (mended + spoilt))
    write("ours", [right] * mended + [wrong] * spoilt)
    write("theirs", [wrong] * mended + [right] * spoilt)
    output = command(
        *["evaluate", "ours", "--ref", "ref", "--baseline", "theirs", "--metric", "wer"]
    )[1]
    rows = dict(line.split(maxsplit=1) for line in output.splitlines())
    assert rows["difference"].startswith(difference)
    assert rows["difference"].endswith(direction)
    assert rows["p"].partition(", ")[2] == verdict


def test_spread_over_runs_and_the_oracle(systems):
    found = evaluate(["ours", "baseline"], "ref", nbest=systems[0])[0]
    assert found.score == pytest.approx(sum(found.runs) / 2)
    assert found.deviation == pytest.approx(abs(found.runs[0] - found.runs[1]) / 2**0.5)
    assert found.oracle > max(*found.runs, found.comparison.baseline) + 5
