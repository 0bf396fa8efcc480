import numpy as np
import pytest
import sacrebleu
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from tests.helpers import table_of, write
from tests.test_tuning.simulated import simulated_list, simulated_problem
from tuning.methods.listnet import fit_softmax
from tuning.methods.pro import sample_pairs
from tuning.registry import TUNERS
from wikirescore import InputError, Tuning, Weights, export, rescore, set_threads, tune


def quick(**settings):
    return Tuning(**{"restarts": 3, "folds": 0} | settings)


def held_out_bleu(weights, **options):
    """Return the BLEU of the weights and of the decoder, on a list that was not tuned on."""
    table, references = simulated_list(99, sentences=150, **options)
    outputs = [rescore(table, weights).translations, table.texts(table.first_choices())]
    return [
        sacrebleu.corpus_bleu(output, [references.lines()], tokenize="none").score
        for output in outputs
    ]


@pytest.mark.parametrize("method", TUNERS)
def test_every_method_finds_a_planted_feature_whatever_the_threads(method):
    table, references = simulated_list(0)
    set_threads(1)
    single_threaded = tune(table, "ref", tuning=quick(method=method, directions=2))
    set_threads(3)
    assert tune(table, "ref", tuning=quick(method=method, directions=2)) == single_threaded
    expected = sacrebleu.corpus_bleu(
        rescore(table, single_threaded.weights).translations, [references.lines()], tokenize="none"
    )
    assert single_threaded.figures.tuned == pytest.approx(expected.score)
    tuned, decoder = held_out_bleu(single_threaded.weights)
    assert tuned > decoder + 6


def test_threads_change_nothing_on_a_list_large_enough_to_be_split():
    table, _ = simulated_list(0, sentences=350, depth=220)
    weights = []
    for threads in (1, 4):
        set_threads(threads)
        weights.append(tune(table, "ref", tuning=quick()).weights)
    assert len(table) > 1 << 15 and weights[0] == weights[1]


@pytest.mark.parametrize("metric", ["chrf", "ter", "wer"])
@pytest.mark.parametrize("method", ["listnet", "mert", "mira"])
def test_other_metrics_improve_in_their_own_direction(metric, method):
    figures = tune(simulated_list(0)[0], "ref", tuning=quick(metric=metric, method=method)).figures
    sign = 1 if metric == "chrf" else -1
    assert sign * figures.oracle >= sign * figures.tuned > sign * figures.decoder + 2


@pytest.mark.parametrize("sparse", [0, 60])
def test_listnet_reaches_the_minimum_that_scipy_finds(sparse):
    problem = simulated_problem(1, sparse=sparse)
    lists = problem.lists
    rows = np.arange(len(problem.sentence_scores))
    features = np.zeros((len(rows), len(problem.start)))
    features[:, : len(lists.dense)] = lists.dense.T
    features[np.repeat(rows, np.diff(lists.sparse.offsets)), lists.sparse.columns] = (
        lists.sparse.values
    )
    groups = [slice(*pair) for pair in zip(lists.starts, lists.ends, strict=True)]

    def loss(weights):
        scores = features @ weights
        return weights @ weights / 2 - sum(
            softmax(problem.sentence_scores[g]) @ log_softmax(scores[g]) for g in groups
        )

    expected = minimize(loss, np.zeros(len(problem.start)), method="L-BFGS-B", tol=1e-12).x
    assert fit_softmax(problem, 1.0) == pytest.approx(expected, abs=2e-3)


def test_pro_pairs_are_of_one_sentence_and_clearly_ordered():
    problem = simulated_problem(0)
    pairs = sample_pairs(problem, np.random.default_rng(0))
    sentences = np.searchsorted(problem.lists.ends, pairs, "right")
    assert (sentences[:, 0] == sentences[:, 1]).all() and np.bincount(sentences[:, 0]).max() == 50
    differences = problem.sentence_scores[pairs[:, 0]] - problem.sentence_scores[pairs[:, 1]]
    assert differences.min() >= 0.05


@pytest.mark.parametrize("method", ["listnet", "mira", "pro"])
def test_sparse_features_are_learnt(method):
    weights = tune(
        simulated_list(0, 300, signal=0, sparse=100)[0], "ref", tuning=quick(method=method)
    ).weights
    tuned, decoder = held_out_bleu(weights, signal=0, sparse=120)
    assert len(weights.sparse) == 100 and tuned > decoder + 2


def test_cross_validation_exposes_overfitting():
    figures = tune(simulated_list(3, 24, signal=0)[0], "ref", tuning=Tuning(method="mert")).figures
    assert figures.cross_validated < figures.tuned - 1


@pytest.mark.parametrize("method", TUNERS)
def test_fixed_and_bounded_weights_hold(method):
    bounds = {"LM0": (0.3, 0.3), "Good0": (-1.0, 0.002), "Noise0": (0.0, np.inf)}
    tuned = tune(simulated_list(0)[0], "ref", tuning=quick(method=method, bounds=bounds))
    values = tuned.weights.values
    assert values["LM0"] == 0.3 and 0 < values["Good0"] <= 0.002
    assert min(values["Noise0[0]"], values["Noise0[1]"]) >= 0


def test_named_features_alone():
    table, _ = simulated_list(0)
    values = tune(table, "ref", tuning=quick(features=("Good*",))).weights.values
    assert [name for name, value in values.items() if value] == ["Good0"]
    assert rescore(table, by="Noise0").scores == pytest.approx(
        table.column("Noise0[0]") + table.column("Noise0[1]")
    )
    with pytest.raises(InputError, match="no feature is named 'God0'"):
        tune(table, "ref", tuning=quick(features=("God0",)))


def test_start_weights_replace_the_decoders_ranking():
    table, _ = simulated_list(0)
    tuned = tune(
        table, "ref", tuning=quick(method="mert"), start=write("moses.ini", "[weight]\nLM0= 1\n")
    )
    assert tuple(tuned.weights.values) == table.names
    assert tuned.figures.tuned > tuned.figures.decoder


@pytest.mark.parametrize("method", TUNERS)
@pytest.mark.parametrize("values", [("0 0", "0 0"), ("0.1 7", "0.1 7"), ("1 2", "2 1")])
def test_degenerate_lists_give_finite_weights_no_worse_than_the_decoder(method, values, caplog):
    caplog.set_level("INFO", "wikirescore")
    table = table_of([f"0 ||| a b c d ||| F= {values[0]}", f"0 ||| a b c x ||| F= {values[1]}"])
    tuned = tune(table, write("ref", ["a b c d"]), tuning=Tuning(method=method))
    assert np.isfinite(list(tuned.weights.values.values())).all()
    assert rescore(table, tuned.weights).translations == ["a b c d"]
    assert tuned.weights.values["F[0]"] == tuned.weights.values["F[1]"] == 0
    assert "no more sentences than features" in caplog.text
    assert ("constant within every list" in caplog.text) == (values[0] == values[1])


def test_a_missing_sentence_counts_as_an_empty_translation():
    table = table_of(["0 ||| a b c d ||| F= 1", "2 ||| e f g h ||| F= 1"])
    references = ["a b c d", "w x y z", "e f g h"]
    expected = sacrebleu.corpus_bleu(["a b c d", "", "e f g h"], [references]).score
    assert tune(table, write("ref", references)).figures.tuned == pytest.approx(expected)


def test_runs_differ_by_seed():
    figures = tune(
        simulated_list(0, signal=0.2)[0], "ref", tuning=quick(method="mert", runs=3)
    ).figures
    assert len(set(figures.runs)) > 1 and figures.tuned >= figures.decoder


def test_export_folds_the_decoders_total_into_its_features():
    table, _ = simulated_list(0)
    weights = Weights(
        {"decoder total": 2, "LM0": 1, "Good0": 0.01, "Noise0[0]": 0.99, "Noise0[1]": 0}
    )
    exported = export(table, weights)
    read_back = Weights.load(write("moses.ini", exported.text))
    assert list(read_back.values.values()) == pytest.approx([0.75, 0.0025, 0.2475, 0], abs=1e-9)
    assert exported.agreement == 1
    with pytest.raises(InputError, match="Noise0 has several"):
        export(table, weights, format="cdec")


def test_equal_columns_are_tuned_and_explained_as_one():
    table, _ = simulated_list(0)
    expected = tune(table, "ref", tuning=quick()).weights.values
    table = table.with_columns({"Score": table.totals})
    weights = tune(table, "ref", tuning=quick()).weights
    assert weights.values == expected | {"Score": 0}
    assert not any("Score" in change.contributions for change in rescore(table, weights).changes())


def test_auto_says_once_which_method_it_saved(caplog):
    caplog.set_level("INFO", "wikirescore")
    table, _ = simulated_list(0, 30)
    tuned = tune(table, "ref", tuning=quick(method="auto", folds=2, restarts=0))
    (message,) = [text for text in caplog.messages if "cross-validates" in text]
    assert message.startswith(tuned.figures.method)
    alone = tune(table, "ref", tuning=quick(method=tuned.figures.method, restarts=0))
    assert alone.weights == tuned.weights
