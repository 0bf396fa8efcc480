import re
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_python_examples_run(toy, tmp_path, capsys):
    shutil.copytree(toy, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("lm", "index"))
    exec(
        "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)),
        {},
    )
    assert "Commas0.count" in capsys.readouterr().out


def test_every_option_in_the_docs_exists():
    commands = "".join(path.read_text() for path in ROOT.glob("src/wikirescore/**/*.py"))
    pages = [
        ROOT / "README.md",
        *(page for page in ROOT.glob("docs/*.md") if page.stem != "results"),
    ]
    named = {
        option
        for page in pages
        for option in re.findall(r"(?<![\w-])--[a-z][a-z-]+", page.read_text())
    }
    assert {option for option in named if f'"{option}"' not in commands} == {
        "--nproc-per-node",
    }
