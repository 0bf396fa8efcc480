import random

import numpy as np
import pytest
import sacrebleu
from sacrebleu.metrics import BLEU, CHRF, TER

from rescoring.metrics.bleu import Bleu
from rescoring.metrics.chrf import Chrf
from rescoring.metrics.error_rates import Ter, Wer
from rescoring.text.tokens import Tokens
from tests.helpers import write
from wikirescore import InputError, Matching, evaluate

WORDS = [
    "a",
    "b",
    "The",
    "the",
    "cat.",
    "3.5",
    "4-",
    ",",
    "&amp;",
    "(é)",
    "x\u00a0y",
    "猫狗。",
    "it's",
    ".5",
]


def random_case(seed, references, longest=14, words=WORDS):
    rng = random.Random(seed)

    def line():
        return " ".join(rng.choices(words[: rng.randint(2, len(words))], k=rng.randrange(longest)))

    return [line() for _ in range(120)], [[line() for _ in range(40)] for _ in range(references)]


def both_counts(ours, theirs, hypotheses, references):
    """Check that the scores and signatures agree, and return our counts and sacrebleu's."""
    counts = ours.counts(
        Tokens.from_lines(hypotheses),
        np.arange(0, 121, 3),
        list(map(Tokens.from_lines, references)),
    )
    repeated = [[line for line in lines for _ in range(3)] for lines in references]
    expected = theirs._extract_corpus_statistics(hypotheses, repeated)
    assert ours.score(counts.sum(0, np.float64)) == pytest.approx(
        theirs._aggregate_and_compute(expected).score
    )
    assert f"{theirs.get_signature()}".startswith(ours.signature(len(references)))
    return counts, np.array(expected)


@pytest.mark.parametrize("tokeniser", ["none", "13a", "intl", "zh", "char"])
@pytest.mark.parametrize(("references", "lowercase"), [(1, False), (3, True)])
def test_bleu_equals_sacrebleus(tokeniser, references, lowercase):
    theirs = BLEU(lowercase=lowercase, force=True, tokenize=tokeniser)
    case = random_case(seed=references, references=references)
    counts, expected = both_counts(Bleu(tokeniser, lowercase), theirs, *case)
    np.testing.assert_array_equal(counts, expected)


def test_smoothed_and_sentence_bleu_equal_sacrebleus():
    hypotheses, (references,) = random_case(0, 1)
    counts = Bleu().counts(
        Tokens.from_lines(hypotheses[:40]), np.arange(41), [Tokens.from_lines(references)]
    )
    pairs = list(zip(hypotheses, references, strict=False))
    plain = BLEU(tokenize="none")
    plus_one = BLEU(tokenize="none", smooth_method="add-k")
    assert Bleu().scores(counts) == pytest.approx(
        [plain.corpus_score([h], [[r]]).score for h, r in pairs]
    )
    assert 100 * Bleu().sentence_scores(counts) == pytest.approx(
        [plus_one.corpus_score([h], [[r]]).score for h, r in pairs]
    )


def test_an_empty_hypothesis_has_a_sentence_bleu_of_zero():
    counts = Bleu().counts(
        Tokens.from_lines(["", "a x"]), np.array([0, 2]), [Tokens.from_lines(["a b c"])]
    )
    assert Bleu().sentence_scores(counts)[0] == 0 < Bleu().sentence_scores(counts)[1]


@pytest.mark.parametrize(("references", "lowercase"), [(1, False), (3, True)])
def test_chrf_equals_sacrebleus(references, lowercase):
    case = random_case(seed=1, references=references, longest=5)
    counts, expected = both_counts(Chrf("13a", lowercase), CHRF(lowercase=lowercase), *case)
    np.testing.assert_array_equal(counts, expected)


@pytest.mark.parametrize(
    ("references", "longest", "words", "tokeniser"),
    [(1, 14, WORDS, "none"), (2, 14, WORDS, "zh"), (1, 70, list(map(str, range(60))), "none")],
)
def test_ter_equals_sacrebleus(references, longest, words, tokeniser):
    theirs = TER(normalized=tokeniser == "zh", asian_support=tokeniser == "zh")
    counts, expected = both_counts(
        Ter(tokeniser), theirs, *random_case(2, references, longest, words)
    )
    np.testing.assert_array_equal(counts, expected * references)


def test_wer_by_hand():
    hypotheses = Tokens.from_lines(["c d a b", "a b c d", "a x c", ""])
    counts = Wer().counts(hypotheses, np.array([0, 4]), [Tokens.from_lines(["a b c d"])])
    assert counts.tolist() == [[4, 4], [0, 4], [2, 4], [4, 4]]
    assert Wer().score(counts.sum(0, np.float64)) == 62.5


def bleu_of(hypotheses, references, **matching):
    return evaluate(
        write("out", hypotheses), write("ref", references), matching=Matching(**matching)
    )[0]


@pytest.mark.parametrize(
    "text",
    [
        "the bo@@ at 's red , I think .",
        "▁the ▁bo at ▁'s ▁red ▁, ▁I ▁think ▁. </s>",
        "the bo ##at 's red , I think .",
        "the bo￭ at 's red , I think .",
        "the Ġbo at Ġ' s Ġred Ġ, ĠI Ġthink Ġ.",
        "the boat &apos;s red , I think .",
    ],
)
def test_subwords_and_escapes_on_one_side_do_not_count(text):
    assert bleu_of([text], ["the boat 's red , I think ."]).score == pytest.approx(100)


def test_case_and_tokenisation_on_one_side_are_named(caplog):
    evaluation = bleu_of(["the boat is red ."], ["The boat is red."])
    assert "has capitals" in caplog.text and "is tokenised" in caplog.text
    assert evaluation.score == pytest.approx(
        sacrebleu.corpus_bleu(["the boat is red ."], [["The boat is red."]]).score
    )


def test_the_default_tokeniser_follows_the_text():
    assert "tok:none" in bleu_of(["a b ."], ["a b ."]).signature
    assert "tok:13a" in bleu_of(["a b."], ["a b."]).signature
    assert "tok:zh" in bleu_of(["我喜欢猫。"], ["我喜欢狗。"]).signature


def test_only_a_line_feed_ends_a_reference():
    saved = "\ufeffa\rb\u2028c\x0cd\r\ne f g h\r\n\r\n"
    assert bleu_of(["a b c d", "e f g h"], saved).score == pytest.approx(100)


@pytest.mark.parametrize("count", [1, 3])
def test_a_wrong_reference_count_gives_both(count):
    with pytest.raises(InputError, match=f"ref:\\d: {count} lines, but out has 2"):
        bleu_of(["a", "b"], ["a"] * count)
