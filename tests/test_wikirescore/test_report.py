import json
import os
import shutil
from pathlib import Path

import pytest
import sacrebleu

import wikirescore
from rescoring.sheets import Sheet
from tests.helpers import write
from tests.test_wikirescore.test_experiments import EXPERIMENT

HOSTILE = "</script><script>window.hacked=1</script> <img src=x onerror=window.hacked=1> {{7*7}}"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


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
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on(
        "request", lambda request: request.is_navigation_request() or faults.append(request.url)
    )

    def open_file(path):
        page.goto(Path(path).resolve().as_uri())
        return page

    yield open_file
    page.close()
    assert not faults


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
    assert page.locator("#sentences dl").count() == len(changes) > 10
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
    sheet = Sheet("a\nb", ["name", "x"], [["a|<b>_%&\\", "1"]])
    assert r"a\|\<b\>\_%\&\\" in sheet.rendered("markdown")
    assert r"\_\%\&\textbackslash{}" in sheet.rendered("latex")
    assert sheet.rendered("latex").startswith("% a b\n")
