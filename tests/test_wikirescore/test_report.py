import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
import sacrebleu

import wikirescore
from rescoring.text.result_tables import ResultTable, latex_document, signed
from tests.helpers import write
from tests.test_wikirescore.test_experiments import EXPERIMENT
from wikirescore.report.differences import diff_segments

HOSTILE = "</script><script>window.hacked=1</script> <img src=x onerror=window.hacked=1> {{7*7}}"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
# Each card as a reader sees it, with both translations put together again from the marks.
READ_CARDS = """cards => cards.map(card => {
  const rows = name => [...card.querySelectorAll("dt")]
    .filter(term => term.innerText === name).map(term => term.nextElementSibling);
  const texts = elements => [...elements].map(element => element.innerText);
  const without = tag => {
    const copy = rows("change")[0].cloneNode(true);
    copy.querySelectorAll(`${tag}, small`).forEach(element => element.remove());
    return copy.textContent.replace(/ +/g, " ").trim();
  };
  return {
    id: card.querySelector("dt").innerText,
    facts: card.querySelector("dd").innerText,
    before: without("ins"),
    after: without("del"),
    visible: rows("change")[0].offsetHeight > 0,
    marked: texts(card.querySelectorAll("del, ins")),
    source: texts(rows("source")),
    references: texts(rows("reference")),
    directions: ["source", "change", "reference"].flatMap(rows)
      .map(row => getComputedStyle(row).direction),
  };
})"""
LONG_NAME = "a_system_with_a_very_long_name_" * 3


@pytest.fixture(autouse=True)
def here(toy, tmp_path):
    shutil.copytree(toy, tmp_path, dirs_exist_ok=True)


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=QUIET, chromium_sandbox=not is_root
        )


@pytest.fixture
def opened(browser):
    page = browser.new_page()
    faults = []

    def record_request(request):
        if not request.is_navigation_request():
            faults.append(request.url)

    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", record_request)

    def open_file(path):
        page.goto(Path(path).resolve().as_uri())
        return page

    yield open_file
    page.close()
    assert not faults


def cards_of(page):
    while page.is_visible("#more"):
        page.click("#more")
    return page.eval_on_selector_all("#sentences dl", READ_CARDS)


def write_pairs(pairs, first_id=0, name="list"):
    """A list in which the decoder has the first of each pair, and F prefers the second."""
    lines = [
        f"{number} ||| {text} ||| F= {rank} G= {-rank} ||| {-rank}"
        for number, pair in enumerate(pairs, first_id)
        for rank, text in enumerate(pair)
    ]
    return write(name, lines)


@pytest.fixture
def rescored_page(command, opened):
    def rescore_and_open(*options):
        status, _, error = command("rescore", "list", "--by", "F", "--report", "r.html", *options)
        assert status == 0, error
        return opened("r.html")

    return rescore_and_open


def run_three_systems(command, metric="bleu", both_ways="false"):
    """F fixes 9 of each list's 12 sentences by one word in five, and breaks one. G changes none."""
    right = [f"we saw the number n{n}" for n in range(12)]
    wrong = [line.replace("saw", "was") for line in right]
    pairs = [*zip(wrong[:9], right[:9], strict=True), (right[9], wrong[9])]
    pairs += [(line, line) for line in right[10:]]
    write_pairs(pairs, name="one")
    write_pairs(pairs, name="other")
    write("ref", right)
    experiment = f"""
        both-ways = {both_ways}
        tune = {{ nbest = "one", ref = "ref", metric = "{metric}" }}
        test = {{ nbest = "other", ref = "ref" }}
        [systems]
        {LONG_NAME} = {{ by = "F" }}
        tuned = {{ model = ["length", "consensus"], against = "{LONG_NAME}" }}
        same = {{ by = "G", against = "{LONG_NAME}" }}
    """
    status, _, error = command("run", write("b.toml", experiment))
    assert status == 0, error
    return "b-results/report.html"


def test_the_page_of_a_rescoring(command, opened):
    command("tune", "dev.nbest", "--ref", "dev.ref", "--model", "lm")
    output = command(
        *["rescore", "test.nbest", "--ref", "test.ref", "--report", "r.html", "--wiki", "index"]
    )[1]
    changes = json.loads(command("rescore", "test.nbest", "--explain", "--json")[1])
    page = opened("r.html")
    references = [Path("test.ref").read_text().splitlines()]
    bleu = sacrebleu.corpus_bleu(output.splitlines(), references, tokenize="none", force=True).score
    assert page.locator("#gains tbody tr").nth(1).locator("td").first.inner_text() == f"{bleu:.2f}"
    assert len(changes) > 10
    assert [(c["id"], c["before"], c["after"]) for c in cards_of(page)] == [
        (f"id {c['id']}", c["before"], c["after"]) for c in changes
    ]
    assert page.locator("#training polyline").count() == 1
    assert "articles" in page.locator("#sentences dl").first.inner_text()
    page.fill("#search", "CITIES")  # a category, which no sentence has as a word
    assert 0 < page.locator("#sentences dl").count() == sum("lia" in c["after"] for c in changes)


def test_the_page_of_an_experiment(command, opened):
    command("run", write("a.toml", EXPERIMENT))
    page = opened("a-results/report.html")
    assert page.locator(".intervals circle").count() == 5
    page.select_option("#system", "both")
    assert page.locator(".weights:visible h2").all_inner_texts() == [
        "both: weights",
        "both: what dropping a scorer costs",
    ]
    page.select_option("#system", "word")
    assert "the first of 2 runs" in page.inner_text("#count")


@pytest.mark.parametrize("first_id", [0, 1])
def test_every_card_shows_both_translations(rescored_page, first_id):
    rng = random.Random(first_id)
    lines = [" ".join(rng.choices(["a", "bb", "0", "."], k=rng.randrange(6))) for _ in range(240)]
    pairs = list(zip(lines[::2], lines[1::2], strict=True))
    write_pairs(pairs, first_id)
    cards = cards_of(rescored_page("--first-id", first_id))
    assert [(c["id"], c["before"], c["after"]) for c in cards] == [
        (f"id {number}", before, after)
        for number, (before, after) in enumerate(pairs, first_id)
        if before != after
    ]
    assert all(card["visible"] for card in cards)
    assert all(("the winner is empty" in c["facts"]) == (not c["after"]) for c in cards)


def test_sources_and_all_references_are_plain_text(rescored_page):
    write_pairs([("it &apos;s a café .", "it &apos;s the cafe\u0301 .")])
    write("source", ["c&apos; est la bibli@@ oth@@ èque &amp; le bis@@ tro ."])
    write("ref", ["it &apos;s the café ."])
    write("ref2", ["that &apos;s the café ."])
    page = rescored_page("--source", "source", "--ref", "ref", "ref2")
    page.fill("#search", "THE  café . ")
    [card] = cards_of(page)
    assert card["source"] == ["c' est la bibliothèque & le bistro ."]
    assert card["references"] == ["it 's the café .", "that 's the café ."]


def test_chinese_is_marked_by_character(rescored_page):
    write_pairs(
        [("我今天不去图书馆。", "我今天不去图书室了。"), ("他用iPhone拍照", "他用iPad拍照")]
    )
    page = rescored_page()
    assert [card["marked"] for card in cards_of(page)] == [["馆", "室了"], ["iPhone", "iPad"]]
    page.fill("#search", "图书室")
    assert [card["after"] for card in cards_of(page)] == ["我今天不去图书室了。"]


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        ("これはペンです", "これはパンです", [("ペ", "パ")]),
        ("ฉันกินข้าว", "ฉันกินขาว", [("ข้", "ข")]),  # a tone mark stays on its letter
        ("北京是首都", "北京 是首都", [("", " ")]),
        ("한국어 문장", "한국어 문서", [("문장 ", "문서 ")]),
        ("去 中国", "去 美国", [("中国 ", "美国 ")]),  # 美国 has a label to show
    ],
)
def test_what_counts_as_changed(before, after, changed):
    assert [(a, b) for a, b in diff_segments(before, after, {"美国"}) if a != b] == changed


def test_the_segments_of_a_diff_add_up_to_both_lines():
    rng = random.Random(1)
    for _ in range(500):
        lines = ["".join(rng.choices("ab 中国。ก้\u0301\u200d", k=rng.randrange(12))) for _ in "12"]
        segments = diff_segments(*lines)
        for side, line in enumerate(lines):
            assert "".join(segment[side] for segment in segments).split() == line.split()


def test_arabic_runs_right_to_left_whatever_its_first_word(rescored_page):
    winners = ["Google أعلنت عن منتج جديد اليوم في المدينة", "Microsoft Windows Server جيد", "OK ."]
    write_pairs([(f"{line} x", line) for line in winners])
    write("ref", winners)
    write("source", ["Google announced a product", "سلام is what the server said", "OK ."])
    cards = cards_of(rescored_page("--source", "source", "--ref", "ref"))
    assert [card["directions"] for card in cards] == [
        ["ltr", "rtl", "rtl"],
        ["ltr", "rtl", "rtl"],
        ["ltr", "ltr", "ltr"],
    ]


def test_of_too_many_changes_the_worst_and_the_best_are_kept(rescored_page, monkeypatch):
    monkeypatch.setattr("wikirescore.report.changes.MAX_CARDS", 4)
    right = "a b c d e f"
    pairs = [("a b c d e x", "a b c d e y")] * 8 + [(right, "x y z"), ("x y z", right)]
    write_pairs(pairs)
    write("ref", [right] * 10)
    page = rescored_page("--ref", "ref")
    assert page.inner_text("#count").startswith("4 of 10 changed. The page holds the 2 worst")
    page.select_option("#order", label="worst first")
    worst, _, _, best = cards_of(page)
    assert (worst["id"], best["id"]) == ("id 8", "id 9")
    assert worst["facts"].endswith("BLEU -100.00 (worse)")


def test_after_back_and_reload_the_cards_are_the_named_systems(command, opened):
    page = opened(run_three_systems(command))

    def leave_and_go_back():
        page.goto("about:blank")
        page.go_back()

    for leave_and_return in (leave_and_go_back, page.reload):
        page.select_option("#system", LONG_NAME)
        page.fill("#search", "n3")
        leave_and_return()
        page.wait_for_timeout(100)  # a browser refills its controls after the page has loaded
        name = page.input_value("#system")
        if name == "same":
            expected = 0
        elif page.input_value("#search"):
            expected = 1
        else:
            expected = 10
        assert len(cards_of(page)) == expected
        assert page.inner_text(".weights:visible h2") == f"{name}: weights"


@pytest.mark.parametrize("metric", ["wer", "ter"])
def test_an_error_rate_has_one_sign_and_a_word(command, opened, metric):
    page = opened(run_three_systems(command, metric))
    rows = [row.locator("td").all_inner_texts() for row in page.locator("#gains tbody tr").all()]
    assert rows[0][0] == "15.00"  # 9 of 60 words
    assert rows[1][:2] == ["1.67", "-13.33 (better)"]
    assert (rows[3][1], rows[3][-2]) == ("0.00 (equal)", "+13.33 (worse)")
    assert "Cross-validated scores are of the tuning list" in page.inner_text("#gains")
    page.select_option("#system", "same")
    assert page.inner_text("#count").strip() == "No sentence changed."
    page.select_option("#system", LONG_NAME)
    page.select_option("#order", label="worst first")
    verdicts = [card["facts"].partition(metric.upper())[2] for card in cards_of(page)]
    assert verdicts == [" +20.00 (worse)"] + [" -20.00 (better)"] * 9


@pytest.mark.parametrize(("metric", "sign"), [("bleu", "-"), ("wer", "+")])
def test_dropping_a_useful_scorer_is_worse(metric, sign):
    tuned = wikirescore.tune("dev.nbest", "dev.ref", "lm", tuning=wikirescore.Tuning(metric=metric))
    *_, costs = wikirescore.write_html(tuned, "r.html").result_tables()
    [[_, change]] = costs.rows
    assert change.startswith(sign) and change.endswith("(worse)")


def test_cards_of_two_lists_have_each_lists_own_ids(command, opened):
    page = opened(run_three_systems(command, both_ways="true"))
    page.select_option("#system", LONG_NAME)
    assert [(card["facts"].partition(";")[0], card["id"]) for card in cards_of(page)] == [
        (f"in {name}", f"id {number}") for name in ("other", "one") for number in range(10)
    ]


@pytest.mark.parametrize("width", [320, 1100])
def test_every_figure_is_on_the_screen(command, opened, width):
    page = opened(run_three_systems(command))
    page.set_viewport_size({"width": width, "height": 700})
    page.select_option("#system", LONG_NAME)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    hidden = "boxes => boxes.map(box => box.scrollWidth - box.clientWidth)"
    assert not any(page.eval_on_selector_all(".scroll", hidden))
    assert page.locator(".intervals svg").first.bounding_box()["width"] > 100


def test_the_tables_p_agrees_with_its_interval():
    """sacrebleu's bootstrap passes this gain, whose interval includes zero."""
    right = "we saw the big number"
    wrong = "we saw the big lumber"
    write_pairs([(wrong, right)] * 30 + [(right, wrong)] * 18)
    write("ref", [right] * 48)
    results = wikirescore.write_html(wikirescore.rescore("list", by="F"), "r.html", refs="ref")
    assert results.systems[0].evaluation.comparison.bootstrap_p < 0.05
    *_, interval, p = results.summary().rows[1]
    assert interval.startswith("-") and " to +" in interval
    assert float(p) > 0.05


def test_a_report_is_in_the_metric_that_the_weights_were_tuned_for():
    pairs = write_pairs([("a b c x", "a b c d")] * 2, first_id=1)
    weights = wikirescore.Weights({"F": 1, "G": 0}, metric="wer")
    rescored = wikirescore.rescore(pairs, weights, refs=write("ref", ["a b c d", "a b c x"]))
    write("ref", "")  # as a pipe is, once it has been read
    results = wikirescore.write_html(rescored, "r.html")
    assert (results.sentences, results.systems[0].evaluation.score) == (2, pytest.approx(12.5))


def test_a_small_difference_is_not_shown_as_zero():
    shown = [signed(value) for value in (0.0, -0.0, 0.004, -0.00031, 0.006, -12.3)]
    assert shown == ["0.00", "0.00", "+0.004", "-0.0003", "+0.01", "-12.30"]


def test_users_text_stays_text(command, opened):
    name = "<b>F</b>"
    write("list", [f"0 ||| plain ||| {name}= 0", f"0 ||| {HOSTILE} __proto__ ||| {name}= 1"])
    write("source", [HOSTILE])
    assert (
        command("rescore", "list", "--by", name, "--source", "source", "--report", "r.html")[0] == 0
    )
    page = opened("r.html")
    assert page.evaluate("window.hacked") is None
    assert page.locator("ins").last.inner_text() == f"{HOSTILE} __proto__"
    assert (page.locator("img, b").count(), page.locator("script").count()) == (0, 2)
    assert name in page.locator(".weights").inner_text()


def test_tunings_report_is_cross_validated_and_its_oracle_grows():
    tuned = wikirescore.tune("dev.nbest", "dev.ref", "lm")
    results = wikirescore.write_html(tuned, "r.html")
    assert results.systems[0].evaluation.score == pytest.approx(tuned.figures.cross_validated)
    assert results.oracle[0] == (1, pytest.approx(tuned.figures.decoder))
    assert results.oracle[-1] == (6, pytest.approx(100))
    alone = wikirescore.tune("dev.nbest", "dev.ref").figures.cross_validated
    assert results.systems[0].costs["LSTM0 (lm)"] == pytest.approx(
        tuned.figures.cross_validated - alone
    )


@pytest.mark.parametrize("name", ["dev.ref", "weights.json", "lm/manifest.json", "index"])
def test_a_report_replaces_nothing(command, name):
    status, _, error = command(*f"tune dev.nbest --ref dev.ref --model lm --report {name}".split())
    assert (status, Path("weights.json").exists()) == (2, False), error


def test_tables_escape_their_cells():
    result_table = ResultTable("a\nb", ["name", "x"], [["a|<b>_%&\\", "1"]])
    assert r"a\|\<b\>\_%\&\\" in result_table.render("markdown")
    assert r"\_\%\&\textbackslash{}" in result_table.render("latex")
    assert r"\textbf{a b}" in result_table.render("latex")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_the_latex_compiles():
    rows = [[f"{mark}a", "2, ± 0.1"] for mark in "[*\\^~#$%&_{}<>|é"]
    write("t.tex", latex_document([ResultTable("50% of_it", ["a", "b"], rows, "tok:13a|x")] * 60))
    subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], check=True, stdin=subprocess.DEVNULL)


def test_a_card_says_why_and_search_takes_several_words(command, opened, monkeypatch):
    monkeypatch.setattr("wiki.ngrams.evidence.MIN_SHARED_WORDS", 1)  # a toy article has one noun
    write_pairs([("anna rides the zebu", "one feeds and strokes the balox"), ("a b", "a c")])
    arguments = ["--model", "index", "--weight", "F=50", "G=2", "index=0.1", "--report", "r.html"]
    command("rescore", "list", *arguments, "--ref", write("ref", ["one feeds the balox", "a b"]))
    page = opened("r.html")
    better, worse = page.locator("#sentences dl").all_inner_texts()
    for expected in ("F +50", "G -2", "BLEU +", "(better)", "never has “anna”", "Balox"):
        assert expected in better
    assert "(worse)" in worse
    page.fill("#search", "BALOX anna")
    assert set(page.locator("mark").all_inner_texts()) == {"anna", "balox", "Balox"}
    assert len(cards_of(page)) == 1
    page.fill("#search", '"balox anna"')
    assert not cards_of(page)


def test_the_best_system_is_marked_and_opens_first_and_tables_are_copied(command, opened):
    write("a.toml", EXPERIMENT + '\nworst = { by = "word count" }\n')
    results = wikirescore.run("a.toml")
    best = max(reversed(results.systems), key=lambda system: system.evaluation.score).name
    page = opened("a-results/report.html")
    assert page.input_value("#system") == best != "worst"
    assert page.inner_text("tr.best th") == f"{best} best"
    page.evaluate("navigator.clipboard.writeText = async (text) => { window.copied = text; }; 0")
    page.click("#gains >> text=Copy LaTeX")
    assert page.evaluate("window.copied") == results.summary().render("latex")
