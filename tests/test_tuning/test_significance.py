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
    ours = rescore(table, by="Good0").translations
    baseline = rescore(table, by="Noise0").translations
    write("ours", ours)
    write("baseline", baseline)
    return table, [("baseline", baseline), ("ours", ours)], references.lines()


def sacrebleu_paired_test(named_outputs, references, test_type, samples):
    """Return sacrebleu's result for the second system against the first."""
    metrics = {"BLEU": BLEU(tokenize="none")}
    _, results = PairedTest(named_outputs, metrics, [references], test_type, samples)()
    return results["BLEU"][1]


def test_agrees_with_sacrebleu(systems):
    _, named_outputs, references = systems
    evaluation = evaluate("ours", "ref", baseline="baseline")[0]
    bootstrap = sacrebleu_paired_test(named_outputs, references, "bs", 1000)
    randomisation = sacrebleu_paired_test(named_outputs, references, "ar", 3000)
    assert 0.01 < randomisation.p_value < 0.9
    assert evaluation.score == pytest.approx(bootstrap.score)
    assert (evaluation.interval[1] - evaluation.interval[0]) / 2 == pytest.approx(
        bootstrap.ci, rel=0.15
    )
    assert evaluation.comparison.bootstrap_p == pytest.approx(bootstrap.p_value, abs=0.04)
    assert evaluation.comparison.randomisation_p == pytest.approx(randomisation.p_value, abs=0.04)


def test_a_system_does_not_differ_from_itself(systems):
    comparison = evaluate("ours", "ref", baseline="ours")[0].comparison
    assert (comparison.difference, comparison.bootstrap_p, comparison.randomisation_p) == (0, 1, 1)
    assert comparison.p == 1


@pytest.mark.parametrize("runs", [3, 5, 7])
def test_equal_runs_do_not_differ_by_rounding(systems, runs):
    comparison = evaluate(["ours"] * runs, "ref", baseline="ours")[0].comparison
    assert (comparison.difference, comparison.interval, comparison.p) == (0, (0, 0), 1)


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
    comparison = evaluate(["baseline", "baseline", "ref"], "ref", baseline="baseline")[0].comparison
    assert comparison.interval[0] > 0
    assert (comparison.p, comparison.bootstrap_p) == (0.001, 1)


@pytest.mark.parametrize(
    ("fixed", "broken", "difference", "direction", "verdict"),
    [
        (40, 0, "-20.00", "better", "significant"),
        (0, 40, "+20.00", "worse", "significant"),
        (30, 18, "-5.00", "better", "not significant"),
    ],
)
def test_evaluate_gives_one_verdict_in_words(
    command, fixed, broken, difference, direction, verdict
):
    right = "we saw the big number"
    wrong = "we saw the big lumber"
    write("ref", [right] * (fixed + broken))
    write("ours", [right] * fixed + [wrong] * broken)
    write("theirs", [wrong] * fixed + [right] * broken)
    options = ["--ref", "ref", "--baseline", "theirs", "--metric", "wer"]
    _, output, _ = command("evaluate", "ours", *options)
    rows = dict(line.split(maxsplit=1) for line in output.splitlines())
    assert rows["difference"].startswith(difference)
    assert rows["difference"].endswith(direction)
    assert rows["p"].partition(", ")[2] == verdict


def test_spread_over_runs_and_the_oracle(systems):
    evaluation = evaluate(["ours", "baseline"], "ref", nbest=systems[0])[0]
    assert evaluation.score == pytest.approx(sum(evaluation.runs) / 2)
    assert evaluation.deviation == pytest.approx(
        abs(evaluation.runs[0] - evaluation.runs[1]) / 2**0.5
    )
    assert evaluation.oracle > max(*evaluation.runs, evaluation.comparison.baseline) + 5
