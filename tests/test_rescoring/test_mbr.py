"""Exact MBR against sacrebleu and jiwer, pair by pair."""

import numpy as np
import pytest
from sacrebleu import sentence_bleu, sentence_chrf, sentence_ter

from rescoring.scorers import mbr
from tests.helpers import write
from wikirescore import InputError, Reading, Scoring, read_nbest, rescore, score

WORDS = ["a", "aa", "aab", "The", "the", "boat,", "boats", "é", "猫", "😀", "it's."]
RAW = Reading(tokenised=False)


def wer(hypothesis, reference):
    jiwer = pytest.importorskip("jiwer")
    return -100 * (jiwer.wer(reference, hypothesis) if reference else bool(hypothesis))


PEERS = {
    mbr.MbrChrf: lambda hypothesis, reference: sentence_chrf(hypothesis, [reference]).score,
    mbr.MbrBleu: lambda hypothesis, reference: sentence_bleu(hypothesis, [reference]).score,
    mbr.MbrTer: lambda hypothesis, reference: -sentence_ter(hypothesis, [reference]).score,
    mbr.MbrWer: wer,
}


def random_lists(rng, sizes):
    return [
        [" ".join(rng.choice(WORDS, rng.choice([0, 1, 2, 5, 9, 14]))) for _ in range(n)]
        for n in sizes
    ]


@pytest.mark.parametrize("scorer", PEERS, ids=lambda scorer: scorer.metric)
@pytest.mark.parametrize("is_separate", [False, True])
def test_every_pair_and_the_expectation(scorer, is_separate, monkeypatch):
    monkeypatch.setattr(mbr, "BLOCK_WORK", 300)
    rng = np.random.default_rng(1)
    lists = random_lists(rng, [5, 1, 0, 12, 3])
    samples = random_lists(rng, [2, 7, 1, 4, 3]) if is_separate else lists
    table = read_nbest(lists, reading=RAW, pseudo_refs=samples if is_separate else None)
    pairs = zip(lists, samples, strict=True)
    rows = [
        [PEERS[scorer](text, other) for other in others]
        for texts, others in pairs
        for text in texts
    ]
    found = np.concatenate([utilities for _, utilities in scorer().pairwise(table)])
    assert found == pytest.approx(np.concatenate(rows), abs=1e-10)
    assert scorer().score(table)[scorer.metric] == pytest.approx(
        list(map(np.mean, rows)), abs=1e-10
    )


def test_the_decoders_probabilities_weigh_the_expectation():
    scoring = Scoring(mbr_temperature=2)
    scores = [[-1000, -1000 - 2 * np.log(3)]]  # 3 to 1
    table = score([["a b", "a c"]], "mbr:wer", scores=scores, scoring=scoring)
    assert table.column("MBR0.wer") == pytest.approx([-12.5, -37.5])
    with pytest.raises(InputError, match="has no scores, which --mbr-temperature needs"):
        score([["a"]], "mbr:wer", scoring=scoring)


def test_agreement_with_each_system_is_a_column_but_no_part_of_the_sum():
    rescored = rescore(
        systems={"x": ["a b"], "y": ["a c"], "z": ["d c"]}, by="mbr", models="mbr:wer"
    )
    assert rescored.table.column("MBR0.with-x").tolist() == [0, -50, -100]
    assert rescored.scores == pytest.approx([-50, -100 / 3, -50])


def test_the_command_needs_no_references_and_takes_plain_samples(command):
    write(
        "list", ["0 ||| a b ||| F= 0", "0 ||| c d ||| F= 0", "1 ||| e ||| F= 0", "1 ||| f ||| F= 0"]
    )
    write("samples", ["c d", "c d", "a b", "f", "e", "f"])
    assert (
        command("rescore", "list", "--by", "mbr:chrf", "--pseudo-refs", "samples")[1] == "c d\nf\n"
    )


def test_too_many_pairs_are_refused_at_once():
    with pytest.raises(InputError, match="over the limit of 16,777,216"):
        score([["a"] * 4097], "mbr:chrf")
