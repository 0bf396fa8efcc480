"""Memory stays in proportion to the list, whatever its shape."""

import random
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from sacrebleu.metrics import TER

from rescoring.metrics.error_rates import Ter, Wer
from rescoring.scorers.consensus import Consensus
from rescoring.text.tokens import Tokens
from tests.helpers import table_of_texts
from tests.test_tuning.simulated import simulated_problem
from tuning.methods import pro
from tuning.methods.listnet import fit_softmax
from tuning.registry import single_tuner_names
from tuning.settings import Tuning
from tuning.tuners import tuner_named


def peak_bytes(function):
    function()  # compiling takes memory too
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("method", single_tuner_names())
def test_tuning_short_lists_takes_little_memory_a_sentence(method, monkeypatch):
    monkeypatch.setattr("tuning.problem.BATCH_CELLS", 4000)  # as if the list were far longer
    monkeypatch.setattr(pro, "SENTENCES_AT_ONCE", 16)
    problem = simulated_problem(0, sentences=1000, depth=2)
    assert peak_bytes(lambda: tuner_named(method)(problem, Tuning())) < 700 * 1000


@pytest.mark.parametrize("method", single_tuner_names())
def test_the_size_of_a_batch_changes_no_weight(method, monkeypatch):
    problem = simulated_problem(1, sparse=60)
    expected = tuner_named(method)(problem, Tuning())
    monkeypatch.setattr("tuning.problem.BATCH_CELLS", 500)
    monkeypatch.setattr(pro, "SENTENCES_AT_ONCE", 7)
    assert (tuner_named(method)(problem, Tuning()) == expected).all()


def test_a_list_that_counts_several_times_equals_copies_of_it():
    problem = simulated_problem(2, sparse=60)
    times = np.random.default_rng(0).integers(1, 5, problem.sentence_count)
    copies = problem.subset(np.arange(problem.sentence_count).repeat(times))
    repeats = times.repeat(problem.lists.ends - problem.lists.starts).astype(np.float64)
    assert fit_softmax(problem, 1.0, repeats) == pytest.approx(fit_softmax(copies, 1.0), abs=1e-9)


def test_pro_counts_a_pair_as_often_as_it_was_kept(monkeypatch):
    problem = simulated_problem(3)
    fitted_repeats = []

    def record_repeats(pairs, penalty, repeats):
        fitted_repeats.append(repeats)
        return problem.start

    monkeypatch.setattr(pro, "fit_softmax", record_repeats)
    pro.tune_pro(problem, Tuning(seed=5))
    kept = Counter(map(tuple, pro.sample_pairs(problem, np.random.default_rng(5)).tolist()))
    assert fitted_repeats[0][::2].tolist() == [kept[pair] for pair in sorted(kept)]


def test_consensus_on_one_long_varied_list_takes_little_memory_a_word():
    rng = random.Random(0)
    words = [f"w{number}" for number in range(5000)]
    table = table_of_texts([" ".join(rng.choices(words, k=25)) for _ in range(4000)])
    assert peak_bytes(lambda: Consensus().score(table)) < 20 * 25 * 4000


def test_consensus_does_not_depend_on_the_other_lists():
    rng = random.Random(1)
    lists = [
        [" ".join(rng.choices("abcd", k=rng.randrange(12))) for _ in range(rng.randrange(1, 9))]
        for _ in range(20)
    ]
    alone = [Consensus().score(table_of_texts(texts)) for texts in lists]
    for name, column in Consensus().score(table_of_texts(*lists)).items():
        assert (column == np.concatenate([columns[name] for columns in alone])).all()


@pytest.mark.parametrize("metric", [Wer(), Ter()], ids=["wer", "ter"])
def test_edits_of_a_long_segment_need_no_square_matrix(metric):
    words = [f"w{number}" for number in range(3000)]
    reference = Tokens.from_lines([" ".join(words)])
    hypothesis = Tokens.from_lines([" ".join(["x", *words[1:1000], *words[1002:]])])

    def counts():
        return metric.counts(hypothesis, np.arange(2), [reference])

    assert counts().tolist() == [[3, 3000]]
    assert peak_bytes(counts) < 1000 * len(words)


@pytest.mark.parametrize("lengths", [(70, 70), (100, 30), (30, 100), (2, 150), (150, 2), (0, 70)])
def test_ter_is_sacrebleus_where_the_band_is_narrower_than_the_reference(lengths):
    rng = random.Random(0)
    words = [f"w{number}" for number in range(150)]
    hypothesis, reference = (" ".join(rng.choices(words, k=length)) for length in lengths)
    references = [Tokens.from_lines([reference])]
    counts = Ter().counts(Tokens.from_lines([hypothesis]), np.arange(2), references)
    assert counts[0, 0] == TER().sentence_score(hypothesis, [reference]).num_edits
