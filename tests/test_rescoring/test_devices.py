import sys

import pytest
import torch

from lm.scoring.scorer import LstmScorer
from rescoring.runtime import devices
from rescoring.text.tokens import Tokens
from wikirescore import Scoring, score, set_threads

# Multiply-adds for a hypothesis of 25 words with the default model, if prefixes are shared 3 to 1.
HYPOTHESIS_COST = 2_330_000 * 26 / 3


@pytest.fixture
def idle_gpu(monkeypatch):
    monkeypatch.setattr(devices, "_has_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)


@pytest.mark.parametrize(
    ("threads", "hypotheses", "takes_gpu"),
    [(2, 100, False), (16, 50_000, False), (2, 50_000, True), (16, 1_000_000, True)],
)
def test_auto_takes_a_gpu_only_if_it_is_worth_its_start_up(
    idle_gpu, monkeypatch, threads, hypotheses, takes_gpu
):
    monkeypatch.delitem(sys.modules, "torch")
    set_threads(threads)
    assert devices.wants_gpu("auto", hypotheses * HYPOTHESIS_COST) == takes_gpu
    assert not devices.wants_gpu("cpu", hypotheses * HYPOTHESIS_COST)
    assert "torch" not in sys.modules


def test_a_started_gpu_is_taken_for_smaller_jobs(idle_gpu, monkeypatch):
    set_threads(16)
    assert not devices.wants_gpu("auto", 50_000 * HYPOTHESIS_COST)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    assert devices.wants_gpu("auto", 50_000 * HYPOTHESIS_COST)


def test_a_jobs_size_counts_shared_prefixes_once(toy):
    scorer = LstmScorer(toy / "lm")

    def cost(lines):
        return scorer.multiply_adds(Tokens.from_lines(lines))

    single = cost(["a b c"])
    assert cost(["a b c"] * 50) == pytest.approx(single)
    assert cost([f"{n} b c" for n in range(50)]) == pytest.approx(50 * single)


def test_scores_that_a_gpu_may_have_rounded_are_not_served_for_the_cpu(toy, tmp_path):
    for device in ("auto", "cpu", "auto", "cpu"):
        score(toy / "dev.nbest", toy / "lm", scoring=Scoring(device=device))
    assert len(list(tmp_path.glob(".cache/*"))) == 2
