import bz2
import re
import shlex
import shutil
from pathlib import Path

import pytest

import wikirescore
from wikirescore.cli import parse
from wikirescore.reference import reference_lines

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


@pytest.fixture
def here(toy, tmp_path):
    shutil.copytree(toy, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("lm", "index"))
    wikirescore.set_threads(1)


def test_the_python_examples_run(here, capsys):
    exec("\n".join(blocks("python.md", "python")), {})
    assert "Commas0.count" in capsys.readouterr().out


@pytest.mark.parametrize("page", ["production.md", "../README.md"])
def test_the_reranker_examples_run(page, capsys):
    exec("\n".join(blocks(page, "python")), {})
    assert "a red boat" in capsys.readouterr().out


def test_the_experiment_example_runs(here):
    Path("wikipedia.xml.bz2").write_bytes(bz2.compress(Path("wiki.xml").read_bytes()))
    Path("text.en").write_text("".join(Path("text").read_text().splitlines(True)[:30]))
    Path("experiment.toml").write_text(blocks("experiments.md", "toml")[0])
    assert len(wikirescore.run("experiment.toml").systems[-1].evaluation.runs) == 2


def test_the_reference_page_is_current():
    assert (ROOT / "docs/reference.md").read_text() == "\n".join([*reference_lines(), ""])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    text = page.read_text()
    for line in re.findall(
        r"^    (?:wikirescore |(?=rescore |build-wikicat ))([^>|\n]*)", text, re.M
    ):
        assert callable(parse(shlex.split(line, comments=True))[0].run)
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_every_option_in_the_docs_exists(command, capsys):
    helps = ""
    for words in (
        *([name] for name in wikirescore.cli.COMMANDS),
        *(["nmt", name] for name in ("train", "translate", "compare", "reason")),
    ):
        with pytest.raises(SystemExit):
            command(*words, "--help")
        helps += capsys.readouterr().out
    option = r"(?<![\w-])--[a-z][a-z-]+"
    named = {
        o for page in PAGES if page.stem != "results" for o in re.findall(option, page.read_text())
    }
    assert named - set(re.findall(option, helps)) == {"--nproc-per-node"}
