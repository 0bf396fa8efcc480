"""Settings are inferred from the evidence; flags override them, and weights carry them on."""

import random
from pathlib import Path

import numpy as np
import pytest

import wikirescore as wr
from rescoring.nbest.constant_features import is_constant
from rescoring.text.conventions import Conventions
from rescoring.text.tokens import Tokens
from tests.helpers import table_of, table_of_texts, write
from tests.simulated_lists import lines_of, write_list


def conventions(*lines):
    return Conventions.of(Tokens.from_lines(lines))


def corpus_bleu(hypotheses, references, **matching):
    write("out", hypotheses)
    write("ref", references)
    return wr.evaluate("out", "ref", matching=wr.Matching(**matching))[0].score


@pytest.mark.parametrize(
    ("raw", "tokenised"),
    [
        ("یہ ایک کتاب ہے۔", "یہ ایک کتاب ہے ۔"),
        ("यह किताब है।", "यह किताब है ।"),
        ("هل هذا كتاب، نعم؟", "هل هذا كتاب ، نعم ؟"),
        ("这是一本书。", "这 是 一 本 书 。"),
        ("Vraiment ? Oui, merci.", "Vraiment ? Oui , M. Roy ."),
    ],
)
def test_raw_text_in_any_script(raw, tokenised):
    assert not conventions(raw).is_tokenised()
    assert conventions(tokenised).is_tokenised()


def test_split_evidence_on_tokenisation_is_refused_until_something_settles_it(command):
    texts = ["a b , c. d,", "a b , c . d,"] * 20
    lines = [f"{n} ||| {text} ||| F= 0" for n, text in enumerate(texts)]
    assert "--no-tokenised" in command("check", write("list", lines))[2]
    assert "text is raw" in command("check", "list", "--no-tokenised")[1]
    assert table_of(lines, fallback=wr.Reading(tokenised=True)).is_tokenised


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "the water of the river is not as cold as it was"),
        ("fr", "je ne sais pas si l'eau de la rivière est froide pour nous"),
        ("de", "ich weiß nicht , ob das wasser in dem fluss noch kalt ist"),
        ("ja", "川の 水は とても 冷たい"),
        ("en", "bala dere kiso"),
    ],
)
def test_languages(language, text):
    assert conventions(text).language == language


def test_a_model_tokenises_lists_by_its_own_language():
    text = ["je ne sais pas si l' eau est dans la rue ."] * 30
    architecture = wr.Architecture(embedding=4, layers=(4,))
    wr.train_lm(
        write("text", text), "lm", architecture=architecture, training=wr.Training(epochs=1)
    )
    table = wr.score(table_of_texts(["L'eau est dans la rue."]), "lm")
    assert table.column("LSTM0.unknown").tolist() == [0]


def test_one_stray_token_changes_no_matching():
    write_list("dev", 1)
    plain = [f"{line} 's \" x" for line in lines_of("dev.ref")]
    escaped = [line.replace("'", "&apos;").replace('"', "&quot;") for line in plain]
    assert corpus_bleu(escaped, plain) == pytest.approx(100)
    assert corpus_bleu(escaped, [*plain[:-1], plain[-1] + " &amp;"]) > 99.8
    assert corpus_bleu(escaped, plain, unescape=False) < 90
    assert conventions(*plain, "UNK Stray").case == "lower"
    assert table_of_texts([*plain, "odd@@ one"]).tokens.lines()[-1] == "odd@@ one"


@pytest.mark.parametrize(
    ("hypothesis", "reference"),
    [
        ("▁the ▁caf <0xC3> <0xA9> ▁is ▁open ▁today", "the café is open today"),
        ("a well @-@ known man sat down .", "a well-known man sat down ."),
        ("<s> a man sat down . </s>", "a man sat down ."),
        ("a well-known man sat down .", "a well @-@ known man sat down ."),
        ("a well @-@ kno@@ wn man sat down .", "a well @-@ known man sat down ."),
    ],
)
def test_a_tokenisers_markup_costs_no_bleu(hypothesis, reference):
    assert corpus_bleu([hypothesis], [reference]) == pytest.approx(100)


@pytest.mark.parametrize("text", ["วันนี้อากาศดีมากเลยครับ", "きょうはとてもいいてんきですね。"])
def test_unspaced_text_is_scored_by_character(text):
    import sacrebleu

    expected = sacrebleu.corpus_bleu([text[1:]], [[text]], tokenize="char").score
    assert corpus_bleu([text[1:]], [text]) == pytest.approx(expected)


def test_for_wer_an_empty_reference_among_several_is_missing():
    references = [write("one", ["a b c d", "e f"]), write("two", ["", "e g"])]
    results = wr.evaluate(write("out", ["a b c x", "e g"]), references, metrics="wer")
    assert results[0].score == pytest.approx(100 / 6)


def test_split_hyphens_on_both_sides_count_as_in_sacrebleu():
    import sacrebleu

    hypotheses = ["a well @-@ known man sat down ."]
    references = ["a little @-@ known man sat down ."]
    expected = sacrebleu.corpus_bleu(hypotheses, [references], tokenize="none", force=True).score
    assert corpus_bleu(hypotheses, references) == pytest.approx(expected)


def test_subwords_follow_a_flag_and_then_the_tuning_list():
    lines = [f"{n} ||| {'a b c ' * 20} ||| F= 0" for n in range(9)] + ["9 ||| x@@ y ||| F= 0"]

    def last(**options):
        return table_of(lines, **options).tokens.lines()[-1]

    bpe = wr.Reading(subwords="@@")
    assert last() == "x@@ y"
    assert last(reading=wr.Reading(subwords="none"), fallback=bpe) == "x@@ y"
    assert last(reading=bpe) == "xy"
    assert last(fallback=bpe) == "xy"


def test_unspaced_pieces_and_a_word_without_its_factor():
    assert table_of_texts(["▁这 是 一 本 很 好 的 书 。"]).tokens.lines() == ["这是一本很好的书。"]
    assert table_of_texts(["a|X " * 20 + "bare"]).tokens.lines() == ["a " * 20 + "bare"]


def test_costs_are_stored_shown_and_overridden(command):
    write_list("dev", 1, labelled=False)
    assert "negated: unnamed[1] (--costs)" in command("check", "dev.nbest")[1]
    assert "negated: none" in command("check", "dev.nbest", "--costs", "none")[1]
    command("tune", "dev.nbest", "--ref", "dev.ref")
    assert wr.Weights.load("weights.json").reading.costs == (1,)
    parts = [line.rpartition(" ") for line in lines_of("dev.nbest")]
    write("negated", [f"{start} -{value}" for start, _, value in parts])
    assert "--costs" in command("rescore", "negated")[2]
    assert command("rescore", "negated", "--costs", "none")[1] == command("rescore", "dev.nbest")[1]


def test_an_order_of_the_decoders_own_is_kept(command):
    """Here its total is another score, or a cost, or not yet divided by the length."""
    rng = random.Random(0)
    noisy = []
    costs = []
    for line in write_list("dev", 1, sentences=100):
        start, _, total = line.rpartition(" ||| ")
        noisy.append(f"{start} ||| {float(total) + rng.gauss(0, 2):.3f}")
        costs.append(f"{start} ||| {total.lstrip('-')}")
    normalised = []
    for sentence in range(50):
        hypotheses = [(rng.randrange(3, 30), rng.uniform(1, 9)) for _ in range(6)]
        for length, cost_per_word in sorted(hypotheses, key=lambda hypothesis: hypothesis[1]):
            total = -cost_per_word * (length + 1)
            normalised.append(f"{sentence} ||| {'a ' * length}||| F= {total} ||| {total}")

    for lines, order in ((noisy, "file"), (costs, "cost"), (normalised, "file")):
        table = table_of(lines)
        assert table.reading.order == order
        assert (table.first_choices() % 6 == 0).all()
        assert (np.diff(table.hypotheses.line_numbers) == 1).all()
    by_total = table_of(noisy, reading=wr.Reading(order="total"))
    best_totals = by_total.totals.reshape(-1, 6).max(axis=1)
    assert (by_total.totals[by_total.first_choices()] == best_totals).all()


def test_score_keeps_the_files_own_order(command):
    lines = ["0 ||| a ||| F= 0 ||| -2", "0 ||| b ||| F= 0 ||| -1"]
    output = command("score", write("list", lines), "--columns", write("scores", [5, 7]))[1]
    assert output.splitlines() == [
        "0 ||| a ||| F= 0 File0.1= 5.0 ||| -2",
        "0 ||| b ||| F= 0 File0.1= 7.0 ||| -1",
    ]


@pytest.mark.parametrize("dialect", ["plain", "opennmt"])
def test_the_tuning_lists_group_size_is_used_where_it_fits(command, dialect):
    def write_without_ids(name, depth):
        lines = []
        for line in write_list(name, 1, depth=depth):
            _, text, _, total = line.split(" ||| ")
            lines.append(text if dialect == "plain" else f"{text}\t{total}")
        write(name, lines)

    write_without_ids("dev", 6)
    command("tune", "dev", "--ref", "dev.ref", "--per-sentence", 6)
    assert command("rescore", "dev")[1].count("\n") == 60
    for depth in (2, 3, 4, 12):
        write_without_ids("test", depth)
        assert "give --per-sentence" in command("rescore", "test")[2]
    assert command("rescore", "test", "--per-sentence", 12)[1].count("\n") == 60


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([7.99917, 7.99918, 12.9987, 12.9986], True),
        ([-3.0, -3.0, 0.1 + 0.2, 0.3], True),
        ([0, 0, 0, 0], True),
        ([7.99917, 7.99918, 1, 2], False),
        ([-9, -10, -3, -3], False),
        ([0.001, 0.002, 0.001, 0.001], False),
        ([1e6 + 0.00012345, 1e6, 5, 5], False),
    ],
)
def test_a_feature_that_differs_only_in_its_last_printed_digit_is_constant(values, expected):
    assert is_constant(np.array(values, float), np.array([0, 2])) == expected


def test_rounding_noise_gets_no_weight(command):
    rng = random.Random(0)
    noise = [f"P0= {rng.choice([7.99917, 7.99918])} TM0" for _ in range(360)]
    lines = write_list("dev", 1)
    write("dev.nbest", [line.replace("TM0", new) for line, new in zip(lines, noise, strict=True)])
    assert "not tuned: P0" in command("tune", "dev.nbest", "--ref", "dev.ref")[2]
    command("export", "dev.nbest", "--out", "ini")
    assert "P0= 0.0\n" in Path("ini").read_text()
