import sys

import pytest
import torch

from lm.scoring.scorer import LstmScorer
from rescoring.runtime import devices
from rescoring.text.tokens import Tokens
from wikirescore import Scoring, score, set_threads

# One hypothesis of 25 words with the default model, where prefixes are shared 3 to 1.
HYPOTHESIS = 2_330_000 * 26 / 3


@pytest.fixture
def idle_gpu(monkeypatch):
    monkeypatch.setattr(devices, "_has_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)


@pytest.mark.parametrize(
    ("threads", "hypotheses", "takes_gpu"),
    [(2, 100, False), (16, 50_000, False), (2, 50_000, True), (16, 1_000_000, True)],
)
def test_auto_takes_a_gpu_that_repays_its_start(
    idle_gpu, monkeypatch, threads, hypotheses, takes_gpu
):
    monkeypatch.delitem(sys.modules, "torch")
    set_threads(threads)
    assert devices.wants_gpu("auto", hypotheses * HYPOTHESIS) == takes_gpu
    assert not devices.wants_gpu("cpu", hypotheses * HYPOTHESIS)
    assert "torch" not in sys.modules


def test_a_started_gpu_is_taken_for_smaller_jobs(idle_gpu, monkeypatch):
    set_threads(16)
    assert not devices.wants_gpu("auto", 50_000 * HYPOTHESIS)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    assert devices.wants_gpu("auto", 50_000 * HYPOTHESIS)


def test_a_jobs_size_counts_shared_prefixes_once(toy):
    scorer = LstmScorer(toy / "lm")
    one, copies, distinct = (
        scorer.multiply_adds(Tokens.from_lines(lines))
        for lines in (["a b c"], ["a b c"] * 50, [f"{n} b c" for n in range(50)])
    )
    assert copies == pytest.approx(one) and distinct == pytest.approx(50 * one)


def test_scores_that_a_gpu_may_have_rounded_are_not_served_for_the_cpu(toy, tmp_path):
    for device in ("auto", "cpu", "auto", "cpu"):
        score(toy / "dev.nbest", toy / "lm", scoring=Scoring(device=device))
    assert len(list(tmp_path.glob(".cache/*"))) == 2
